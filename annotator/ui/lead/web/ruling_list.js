// Every ruling that stands, a page at a time, with a search.

import { button, el, setText, written } from "../../web/dom.js";
import { askServer } from "./ruling_requests.js";
import { describeSaid } from "./ruling_words.js";

const TYPING_PAUSE_MS = 200;

export class RulingList {
  #search = el("input", { type: "search", dir: "auto", class: "an-note" });
  #count = el("p", { class: "an-muted", role: "status" });
  #rows = el("ul", { class: "an-rulings", "aria-label": "Rulings" });
  #newer = button({ class: "an-action an-quiet", hidden: "" }, () => this.#load(this.#start - 1), "Newer");
  #older = button({ class: "an-action an-quiet", hidden: "" }, () => this.#load(this.#end), "Older");
  #start = 0;
  #end = 0;
  #asked = 0;
  #answered = 0;
  #pause = 0;
  #drawn = "";
  #onOpen;
  #hasRuns;

  /**
   * @param {(item: number) => void} onOpen
   * @param {() => void} onClose
   * @param {boolean} hasRuns Whether the study has several.
   */
  constructor(onOpen, onClose, hasRuns) {
    this.#onOpen = onOpen;
    this.#hasRuns = hasRuns;
    this.element = el(
      "div",
      { class: "an-bench-list", hidden: "" },
      el("label", {}, `Search by item id, ${hasRuns ? "run, " : ""}prompt, response or note`, this.#search),
      el("div", { class: "an-bench-bar" }, this.#count, this.#newer, this.#older),
      this.#rows,
    );
    this.#search.addEventListener("input", () => {
      clearTimeout(this.#pause);
      setText(this.#count, "Searching…");
      this.#asked++;
      this.#pause = setTimeout(() => this.#load(0), TYPING_PAUSE_MS);
    });
    this.#search.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.preventDefault(); // Or the browser would clear the search.
      onClose();
    });
  }

  /** With the search and the page that it was left on, but never their old rows. */
  open() {
    this.#clear("Loading…");
    this.#search.focus();
    this.#load(this.#start);
  }

  refresh() {
    if (this.#answered === this.#asked) this.#load(this.#start);
  }

  /** @param {number} from The server gives the page that holds this place. */
  async #load(from) {
    const asked = ++this.#asked;
    const reply = await askServer("rulings", { search: this.#search.value, start: from });
    if (asked !== this.#asked) return;
    this.#answered = asked;
    if (reply.error) return this.#clear(`The rulings cannot be listed. ${reply.error}`);
    const { rulings, start, matching, total } = reply;
    this.#start = start;
    this.#end = start + rulings.length;
    const range = `${start + 1} to ${this.#end} of ${matching}${matching < total ? ` that match, among ${total}` : ""}.`;
    setText(this.#count, matching ? range : total ? `No ruling matches, among ${total}.` : "There is no ruling yet.");
    this.#newer.hidden = start === 0;
    this.#older.hidden = this.#end === matching;
    // Rows that are drawn again lose the focus.
    if (JSON.stringify(rulings) === this.#drawn) return;
    this.#drawn = JSON.stringify(rulings);
    this.#rows.replaceChildren(...rulings.map(this.#row, this));
    this.#rows.scrollTop = 0;
  }

  /** @param {string} reason */
  #clear(reason) {
    setText(this.#count, reason);
    this.#drawn = "";
    this.#rows.replaceChildren();
    this.#newer.hidden = this.#older.hidden = true;
  }

  /** @param {Record<string, any>} listed */
  #row({ item, run, id, prompt, ruling, sampled }) {
    const by = el("span", { class: "an-muted" }, "by ", el("bdi", {}, ruling.rater));
    const where = el("span", { class: "an-muted" }, this.#hasRuns && el("bdi", {}, run), !sampled && " (outside the sample)");
    const cells = [
      el("span", {}, el("b", { dir: "auto" }, id), where),
      el("span", {}, written(prompt, { class: "an-written an-excerpt" })),
      el("span", {}, el("b", {}, describeSaid(ruling)), by, ruling.note && written(ruling.note, { class: "an-written an-excerpt" })),
    ];
    return el("li", {}, button({ "data-testid": "ruling" }, () => this.#onOpen(item), ...cells));
  }
}
