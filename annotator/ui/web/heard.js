// What this browser last heard that the study holds, which a backup put in its place may lack.

import { Kept } from "./kept.js";

/** @typedef {{newest: string, optOuts: string[], lostOptOuts: string[]}} Held */

export class Heard {
  /** @type {Kept<Held>} */
  #kept;
  #held; // This tab's own: another tab may hear of a loss first.
  /** @type {Kept<boolean>} */
  #wentBack;

  /** @param {{study: string, handle: string}} rater */
  constructor(rater) {
    const nothing = /** @type {Held} */ ({ newest: "", optOuts: [], lostOptOuts: [] });
    this.#kept = new Kept("localStorage", "heard", rater, nothing);
    this.#held = this.#kept.value;
    this.#wentBack = new Kept("localStorage", "went-back", rater, /** @type {boolean} */ (false));
  }

  /** The server's name for the rater's latest stored answer. */
  get newest() {
    return this.#held.newest;
  }

  /** Whether answers were lost, until the rater dismisses the news. */
  get wentBack() {
    return this.#wentBack.value;
  }

  dismiss() {
    this.#wentBack.value = false;
  }

  /**
   * Returns the lost opt-outs to make again. Each waits until the sample has its category.
   * @param {{newest: string, went_back: boolean, opt_outs: string[]}} reply
   * @param {string[]} categories
   */
  note({ newest, went_back, opt_outs }, categories) {
    if (went_back) this.#wentBack.value = true;
    const { optOuts, lostOptOuts } = this.#held;
    const lost = [...lostOptOuts, ...(went_back ? optOuts : [])];
    const waiting = lost.filter((category) => !categories.includes(category));
    this.#held = { newest, optOuts: opt_outs, lostOptOuts: waiting };
    this.#kept.value = this.#held;
    return lost.filter((category) => categories.includes(category) && !opt_outs.includes(category));
  }
}
