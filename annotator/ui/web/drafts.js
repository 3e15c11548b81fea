// What a rater has entered on an item and not saved. It outlives other pages, and a reload.

import { Kept } from "./kept.js";

/** @typedef {{answer: object, replaces: string}} Draft */

export class Drafts {
  /** @type {Kept<Record<string, Draft>>} */
  #kept;

  /** @param {{study: string, handle: string}} rater */
  constructor(rater) {
    this.#kept = new Kept("sessionStorage", "drafts", rater, {});
  }

  get items() {
    return Object.keys(this.#kept.value);
  }

  /**
   * @param {string} item
   * @returns {Draft | undefined}
   */
  get(item) {
    return this.#kept.value[item];
  }

  /**
   * @param {string} item
   * @param {Draft} draft
   */
  set(item, draft) {
    this.#kept.value = { ...this.#kept.value, [item]: draft };
  }

  /** @param {string} item */
  delete(item) {
    const { [item]: gone, ...rest } = this.#kept.value;
    if (gone) this.#kept.value = rest;
  }
}
