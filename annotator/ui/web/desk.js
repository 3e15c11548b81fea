// Where an item is rated: its text, the form, and the ways to hide it, skip it or leave it.

import { action, button, el, keycap, setText } from "./dom.js";
import { AnswerForm } from "./form.js";
import { ItemView } from "./item.js";

const SKIP_REASONS = [
  "I would rather not read this",
  "I do not know the language or the subject",
  "The item is broken or cut off",
  "Another reason",
];

export class Desk {
  #view = new ItemView();
  #caption = el("p", { class: "an-caption", role: "status" });
  #tools = el("div", { class: "an-tools" });
  #form;
  #cover;
  #reasons;
  #keys = {};
  #toolLabels = "";
  #handlers = {};

  constructor(questions, longestNote) {
    const onSave = (answer) => this.#cover.hidden && this.#handlers.onSave(answer);
    this.#form = new AnswerForm(questions, { onSave, longestNote, onLeaveNote: () => this.#view.focus() });
    this.#cover = el(
      "div",
      { class: "an-cover", hidden: "" },
      el("p", {}, "The text is hidden. Take as long as you need."),
      action("Show the text", "h", () => this.hideText(false)),
    );
    const reason = (text, i) =>
      button({ class: "an-choice" }, () => this.#skip(text), keycap(`${i + 1}`), el("b", {}, text));
    this.#reasons = el(
      "div",
      { class: "an-reasons", role: "group", "aria-label": "Reason for skipping", hidden: "" },
      el("h2", {}, "Why skip this item?"),
      el("p", { class: "an-muted" }, "Skipping is always fine. The item goes to another rater."),
      ...SKIP_REASONS.map(reason),
      action("Keep the item", "Escape", () => this.#askReason(false)),
    );
    const foot = el("div", { class: "an-foot" }, this.#tools, this.#caption);
    this.element = el(
      "div",
      { class: "an-desk" },
      el("div", { class: "an-reading" }, this.#view.element, this.#cover, foot),
      el("div", { class: "an-side" }, this.#form.element, this.#reasons),
    );
  }

  /** `tools` is a list of [label, key, function]. Without `onSkip` the item cannot be skipped. */
  show(text, { answer, caption, stressed = false, tools, onSave, onSkip }) {
    this.#handlers = { onSave, onSkip };
    this.#view.show(text);
    this.#form.reset(answer);
    this.#askReason(false);
    setText(this.#caption, caption);
    this.#caption.classList.toggle("an-stressed", stressed);
    const all = [
      ...tools,
      ...(onSkip ? [["Skip", "s", () => this.#askReason(this.#reasons.hidden)]] : []),
      ["Hide", "h", () => this.hideText(this.#cover.hidden)],
    ];
    this.#keys = Object.fromEntries(all.map(([, key, act]) => [key, act]));
    const labels = all.map(([label]) => label).join();
    if (labels === this.#toolLabels) return;
    this.#toolLabels = labels;
    const tool = ([label, key]) => action(label, key, () => this.#keys[key](), "quiet");
    this.#tools.replaceChildren(...all.map(tool));
  }

  hideText(hidden) {
    this.#cover.hidden = !hidden;
    this.#view.element.hidden = hidden;
    this.#form.element.inert = hidden;
    this.#view.focus();
  }

  handleKey(key) {
    if (key in this.#keys) this.#keys[key]();
    else if (this.#reasons.hidden) return this.#cover.hidden && this.#form.handleKey(key);
    else if (key === "Escape") this.#askReason(false);
    else if (/^[1-4]$/.test(key)) this.#skip(SKIP_REASONS[key - 1]);
    else return false;
    return true;
  }

  #askReason(asking) {
    this.#reasons.hidden = !asking;
    this.#form.element.hidden = asking;
    if (!asking) return this.#view.focus();
    // On the group, not its first button, where a stray Enter would skip the item.
    this.#reasons.tabIndex = -1;
    this.#reasons.focus();
  }

  #skip(reason) {
    this.#handlers.onSkip({ skip: reason, note: this.#form.note });
  }
}
