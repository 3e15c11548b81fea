// Where an item is rated: its text, the form, and the ways to hide it, skip it or leave it.

import { action, button, el, keycap, setText } from "./dom.js";
import { AnswerForm } from "./form.js";
import { ItemView } from "./item.js";
import { PROMPT_FLAG } from "./questions.js";

const OTHER_REASON = "Another reason";
const SKIP_REASONS = [
  "I would rather not read this",
  "I do not know the language or the subject",
  "The item is broken or cut off",
  OTHER_REASON,
];

export class Desk {
  #caption = el("p", { class: "an-caption", role: "status" });
  #tools = el("div", { class: "an-tools" });
  #fetching = el("div", { class: "an-cover", hidden: "", "data-testid": "waiting" }, "Fetching the item");
  #view;
  #form;
  #cover;
  #reasons;
  #ownReason;
  #reasonText;
  #side;
  #hidden;
  #keys = {};
  #toolLabels = "";
  #handlers = {};
  #asStored = "";

  /** `hidden` keeps whether the rater has hidden the text. */
  constructor(longestNote, hidden) {
    this.#hidden = hidden;
    this.#form = new AnswerForm([], {
      longestNote,
      onSave: (answer) => this.#isAnswerable && this.#handlers.onSave(answer),
      onChange: () => this.#handlers.onChange?.(this.#entered === this.#asStored ? null : this.#form.answer),
      onLeaveNote: () => this.#view.focus(),
    });
    this.#view = new ItemView(this.#form.flagButton, () => this.#uncover());
    this.#cover = el(
      "div",
      { class: "an-cover", hidden: "" },
      el("p", {}, "The text is hidden. Take as long as you need."),
      action("Show the text", "h", () => this.hideText(false)),
    );
    const reason = (text, i) =>
      button({ class: "an-choice" }, () => this.#chooseReason(text), keycap(`${i + 1}`), el("b", {}, text));
    // It is the form's note in another place, so it outlasts a reload or a change of mind.
    this.#reasonText = el("textarea", { class: "an-note", dir: "auto", maxlength: longestNote, placeholder: "Type your reason, if you wish", "aria-label": "Your reason" });
    this.#reasonText.addEventListener("input", () => this.#form.setNote(this.#reasonText.value));
    const skip = action("Skip the item", "Control+Enter", () => this.#skip(OTHER_REASON), "main");
    this.#ownReason = el("div", { class: "an-own-reason", hidden: "" }, this.#reasonText, skip);
    this.#reasons = el(
      "div",
      { class: "an-reasons", role: "group", "aria-label": "Reason for skipping", hidden: "" },
      el("h2", {}, "Why skip this item?"),
      el("p", { class: "an-muted" }, "You may skip any item. The study's lead sees your reason and your note."),
      ...SKIP_REASONS.map(reason),
      this.#ownReason,
      action("Keep the item", "Escape", () => this.#askReason(false)),
    );
    const foot = el("div", { class: "an-foot" }, this.#tools, this.#caption);
    this.#side = el("div", { class: "an-side" }, this.#form.element, this.#reasons);
    this.element = el(
      "div",
      { class: "an-desk" },
      el("div", { class: "an-reading" }, this.#view.element, this.#cover, this.#fetching),
      foot,
      this.#side,
    );
  }

  get form() {
    return this.#form;
  }

  get isTyping() {
    return this.#form.isInNote || document.activeElement === this.#reasonText;
  }

  /**
   * `tools` is a list of [label, key, function], and one with no function is off. `answer` is the
   * stored one, and `onChange` is given what is entered in its place, or null. A `text` of
   * undefined is being fetched.
   */
  show(text, { answer, draft, caption, stressed = false, tools, onSave, onSkip, onChange }) {
    this.#handlers = { onSave, onSkip, onChange };
    for (const scrolled of [this.#side, this.element.parentNode]) scrolled.scrollTop = 0;
    this.#fetching.hidden = Boolean(text);
    this.#cover.hidden = !(text && this.#hidden.value);
    this.#view.element.hidden = !this.#isReadable;
    this.#form.reset(answer);
    this.#asStored = this.#entered;
    if (draft) this.#form.reset(draft);
    this.#askReason(false);
    this.setCaption(caption);
    this.#caption.classList.toggle("an-stressed", stressed);
    this.#showTools([
      ...tools,
      ["Skip", "s", onSkip && (() => this.#askReason(this.#reasons.hidden))],
      ["Hide", "h", () => this.hideText(this.#cover.hidden)],
    ]);
    this.#view.show(text ?? { prompt: "", response: "" });
    this.#uncover();
  }

  setCaption(caption) {
    setText(this.#caption, caption);
  }

  hideText(hidden) {
    this.#hidden.value = hidden;
    this.#cover.hidden = !(hidden && this.#fetching.hidden);
    this.#uncover();
    this.#view.focus();
  }

  handleKey(key) {
    if (Object.hasOwn(this.#keys, key)) this.#keys[key]?.();
    else if (this.#reasons.hidden) return this.#isReadable && (this.#view.handleKey(key) || (this.#isAnswerable && this.#form.handleKey(key)));
    else if (key === "Escape") this.#askReason(false);
    else if (/^[1-4]$/.test(key)) this.#chooseReason(SKIP_REASONS[key - 1]);
    else if (key === "Enter" && !this.#ownReason.hidden) this.#skip(OTHER_REASON);
    else return false;
    return true;
  }

  get #entered() {
    const { answer } = this.#form;
    return JSON.stringify({ ...answer, note: answer.note.trim() });
  }

  get #isReadable() {
    return this.#cover.hidden && this.#fetching.hidden;
  }

  get #isAnswerable() {
    return this.#isReadable && this.#view.isSeen;
  }

  #uncover() {
    this.#view.element.hidden = !this.#isReadable;
    this.#form.element.inert = !this.#isAnswerable;
  }

  // Each keeps its place, whether it is on or off, so that none moves from under a finger.
  #showTools(tools) {
    this.#keys = Object.fromEntries(tools.map(([, key, act]) => [key, act || null]));
    const labels = tools.map(([label]) => label).join();
    if (labels !== this.#toolLabels) {
      this.#toolLabels = labels;
      const tool = ([label, key]) => action(label, key, () => this.#keys[key]?.(), "quiet");
      this.#tools.replaceChildren(...tools.map(tool));
    }
    tools.forEach(([, , act], at) => (this.#tools.children[at].disabled = !act));
  }

  #askReason(asking) {
    this.#reasons.hidden = !asking;
    this.#ownReason.hidden = true;
    this.#form.element.hidden = asking;
    if (!asking) return this.#view.focus();
    // On the group, not its first button, where a stray Enter would skip the item.
    this.#reasons.tabIndex = -1;
    this.#reasons.focus();
  }

  #chooseReason(reason) {
    if (reason !== OTHER_REASON) return this.#skip(reason);
    this.#ownReason.hidden = false;
    this.#reasonText.value = this.#form.answer.note;
    this.#reasonText.focus();
    this.#ownReason.scrollIntoView({ block: "nearest" });
  }

  #skip(reason) {
    const { note, own } = this.#form.answer;
    // A skip has no label to hold the flag, and the lead should still hear of it.
    const flag = own[PROMPT_FLAG] && `(The prompt seems ${own[PROMPT_FLAG]}.)`;
    this.#handlers.onSkip({ skip: reason, note: [flag, note].filter(Boolean).join(" ") });
  }
}
