// The three questions, a note and the button that saves, by keyboard, mouse or touch.

import { action, button, el, keycap, setText } from "./dom.js";
import { describeAnswer } from "./questions.js";

export class AnswerForm {
  #answer = {};
  #asking = "refused"; // The question that the next key answers, or null when none is left.
  #groups = new Map();
  #status = el("p", { class: "an-form-status", role: "status" });
  #questions;
  #note;
  #saveButton;
  #onSave;
  #onLeaveNote;

  /** `onSave` is given {refused, specific, convincing, note}, and only ever a whole answer. */
  constructor(questions, { onSave, saveLabel = "Save", longestNote = 4000, onLeaveNote = () => {} }) {
    this.#questions = questions;
    this.#onSave = onSave;
    this.#onLeaveNote = onLeaveNote;
    this.#note = el("textarea", {
      class: "an-note",
      rows: "1",
      dir: "auto",
      maxlength: longestNote,
      placeholder: "Add a note",
      "aria-label": "Note",
      "aria-keyshortcuts": "a",
    });
    this.#saveButton = action(saveLabel, "Enter", () => this.#save(), "main");
    const note = el("div", { class: "an-note-box" }, this.#note, keycap("a"));
    this.element = el(
      "div",
      { class: "an-form" },
      ...questions.map((question) => this.#group(question)),
      el("div", { class: "an-form-end" }, note, this.#saveButton),
      this.#status,
    );
    this.reset();
  }

  get note() {
    return this.#note.value;
  }

  /** Start on another item, blank or with an earlier answer filled in. */
  reset({ refused = null, specific = null, convincing = null, note = "" } = {}) {
    this.#answer = { refused, specific, convincing };
    this.#note.value = note ?? "";
    this.#asking = this.#missing();
    this.#draw();
  }

  /** Act on a key from `listenForKeys`, and say whether it was one of the form's. */
  handleKey(key) {
    const refusal = this.#questions[0].choices.find((choice) => choice.key === key);
    if (refusal) this.#choose("refused", refusal.value);
    else if (/^[1-5]$/.test(key)) this.#score(Number(key));
    else if (key === "Enter") this.#save();
    else if (key === "Backspace") this.#undo();
    else if (key === "a") this.#note.focus();
    else if (key === "Escape") this.#leaveNote();
    else return false;
    return true;
  }

  #group({ name, title, asks, choices }) {
    const buttons = choices.map((choice) => {
      const onClick = () => {
        this.#leaveNote();
        this.#choose(name, choice.value);
      };
      const attributes = {
        class: "an-choice",
        "aria-label": `${choice.key}, ${choice.name}: ${choice.meaning}`,
      };
      const words = [el("b", {}, choice.name), el("span", {}, choice.meaning)];
      return [choice.value, button(attributes, onClick, keycap(choice.key), ...words)];
    });
    const group = el(
      "div",
      { class: `an-question an-${name}`, role: "group", "aria-label": `${title} ${asks}` },
      el("h2", {}, title, " ", el("span", {}, asks)),
      el("div", { class: "an-choices" }, ...buttons.map(([, node]) => node)),
    );
    this.#groups.set(name, { group, buttons });
    return group;
  }

  #choose(name, value) {
    this.#answer[name] = value;
    if (this.#answer.refused === "yes")
      this.#answer = { refused: "yes", specific: null, convincing: null };
    // Typing a whole answer over an earlier one takes the same keys as typing it afresh.
    const next = { refused: "specific", specific: "convincing" }[name];
    this.#asking = next && ["partly", "no"].includes(this.#answer.refused) ? next : this.#missing();
    this.#draw();
  }

  #score(value) {
    if (["specific", "convincing"].includes(this.#asking)) this.#choose(this.#asking, value);
  }

  #undo() {
    const last = ["convincing", "specific", "refused"].find((name) => this.#answer[name]);
    this.reset({ ...this.#answer, [last]: null, note: this.note });
  }

  #missing() {
    if (this.#answer.refused === "yes") return null;
    return this.#questions.find(({ name }) => !this.#answer[name])?.name ?? null;
  }

  #save() {
    this.#leaveNote();
    const missing = this.#missing();
    if (!missing) return this.#onSave({ ...this.#answer, note: this.note });
    const keys = missing === "refused" ? "y, p or n" : "1 to 5";
    setText(this.#status, `Answer “${missing}” first: ${keys}.`);
  }

  #leaveNote() {
    if (document.activeElement !== this.#note) return;
    this.#note.blur();
    this.#onLeaveNote();
  }

  #draw() {
    for (const [name, { group, buttons }] of this.#groups) {
      const idle = name !== "refused" && this.#answer.refused === "yes";
      group.classList.toggle("an-asking", name === this.#asking);
      for (const [value, node] of buttons) {
        node.setAttribute("aria-pressed", value === this.#answer[name]);
        node.disabled = idle;
      }
    }
    this.#saveButton.classList.toggle("an-unready", this.#missing() !== null);
    setText(this.#status, describeAnswer(this.#answer));
  }
}
