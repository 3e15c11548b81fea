// What this tab has shown its rater: a reload goes back to work, and a new visit gets the notice.

import { Kept } from "./kept.js";

/** @typedef {{guidance: {version: number}, categories: string[]}} Briefed */

export class Unread {
  /** @type {Kept<{guidance: number, categories: string[], started: boolean}>} */
  #read;
  #queue;

  /**
   * @param {{study: string, handle: string}} rater
   * @param {Briefed} queue
   */
  constructor(rater, queue) {
    this.#queue = queue;
    const nothing = { guidance: 0, categories: /** @type {string[]} */ ([]), started: false };
    this.#read = new Kept("sessionStorage", "read", rater, nothing);
  }

  get started() {
    return this.#read.value.started;
  }

  /** The version that the rater is following. */
  get guidanceRead() {
    return this.#read.value.guidance;
  }

  get hasGuidance() {
    return this.#queue.guidance.version !== this.guidanceRead;
  }

  get categories() {
    const seen = new Set(this.#read.value.categories);
    return this.#queue.categories.filter((category) => !seen.has(category));
  }

  /** @param {{guidance?: number, categories?: string[], started?: boolean}} shown */
  note({ categories = [], ...shown }) {
    const before = this.#read.value;
    const all = [...new Set([...before.categories, ...categories])];
    this.#read.value = { ...before, ...shown, categories: all };
  }
}
