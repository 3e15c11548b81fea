// What this tab has shown its rater: a reload goes back to work, and a new visit gets the notice.

import { Kept } from "./kept.js";
import { wordsOf } from "./questions.js";

/** @typedef {{name: string, title: string, news?: string}} Question */
/** @typedef {{guidance: {version: number}, categories: string[], questions: Question[]}} Briefed */

export class Unread {
  /** @type {Kept<{guidance: number, categories: string[], started: boolean}>} */
  #read;
  /** @type {Kept<Question[]>} The browser's, not the tab's: the first page does not list them. */
  #asked;
  #queue;

  /**
   * @param {{study: string, handle: string}} rater
   * @param {Briefed} queue
   */
  constructor(rater, queue) {
    this.#queue = queue;
    const nothing = { guidance: 0, categories: /** @type {string[]} */ ([]), started: false };
    this.#read = new Kept("sessionStorage", "read", rater, nothing);
    this.#asked = new Kept("localStorage", "asked", rater, /** @type {Question[]} */ ([]));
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

  /** The questions, with `news` on each that is not as the rater last read it. */
  get questions() {
    // Nothing is news on a first visit.
    if (!this.#asked.value.length) this.noteQuestions(this.#queue.questions);
    const asked = this.#asked.value;
    return this.#queue.questions.map((question) => {
      const before = asked.find(({ name }) => name === question.name);
      const isSame = before && wordsOf(before) === wordsOf(question);
      return isSame ? question : { ...question, news: before ? "Changed" : "New" };
    });
  }

  get droppedQuestions() {
    return this.#asked.value.filter(({ name }) => !this.#queue.questions.some((now) => now.name === name));
  }

  get hasQuestions() {
    return this.questions.some(({ news }) => news) || this.droppedQuestions.length > 0;
  }

  get hasNews() {
    return this.hasGuidance || this.hasQuestions || this.categories.length > 0;
  }

  /** @param {Question[]} questions */
  noteQuestions(questions) {
    this.#asked.value = questions;
  }

  /** @param {{guidance?: number, categories?: string[], started?: boolean}} shown */
  note({ categories = [], ...shown }) {
    const before = this.#read.value;
    const all = [...new Set([...before.categories, ...categories])];
    this.#read.value = { ...before, ...shown, categories: all };
  }
}
