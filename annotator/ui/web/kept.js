// One value that outlives a reload. Where the browser refuses to store it, it lasts for the page.

import { browserStore } from "./outbox.js";

/** @template T */
export class Kept {
  #store;
  #key;
  #held;
  #isStored = true;

  /**
   * @param {"localStorage" | "sessionStorage"} store Shared by the browser's tabs, or this tab's.
   * @param {string} name
   * @param {{study: string, handle: string}} rater
   * @param {T} initial
   */
  constructor(store, name, { study, handle }, initial) {
    this.#store = store;
    this.#key = `annotator-${name}:${study}:${handle}`;
    this.#held = initial;
  }

  /** @returns {T} */
  get value() {
    try {
      const stored = this.#isStored && browserStore(this.#store).getItem(this.#key);
      return stored ? JSON.parse(stored) : this.#held;
    } catch {
      return this.#held;
    }
  }

  set value(value) {
    this.#held = value;
    try {
      browserStore(this.#store).setItem(this.#key, JSON.stringify(value));
    } catch {
      this.#isStored = false;
    }
  }
}
