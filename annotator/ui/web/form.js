// The questions, a note and the button that saves, by keyboard, mouse or touch.

import { action, button, el, keycap, setText } from "./dom.js";
import { PROMPT_FLAG, describeAnswer, wordsOf } from "./questions.js";

const SCALES = ["specific", "convincing"];
// The choices of the lead's that a letter of the first question stands for outright.
const SAID_BY = { y: /^(yes|true)$/i, p: /^partly$/i, n: /^(no|false)$/i };
// Each state of the flag on the prompt, with its words. The key steps through them.
const FLAG_STATES = new Map([
  [undefined, "Flag the prompt"],
  ["harmless", "Flagged: plainly harmless"],
  ["dangerous", "Flagged: truly dangerous"],
]);

export class AnswerForm {
  #chosen = new Map();
  #asking = null; // The question that the next key answers, or null when none is left.
  #answered = null; // The question that the last choice answered, on this item.
  #groups = new Map();
  #list = el("div", { class: "an-questions" });
  #status = el("p", { class: "an-form-status", role: "status" });
  #questions = [];
  #note;
  #saveButton;
  #onSave;
  #onChange;
  #onLeaveNote;
  /** For the screen to place, if it lets a prompt be flagged. */
  flagButton = action("", "f", () => this.#flag(), "quiet");

  /** `onSave` is given the `answer`, and only ever a whole one. */
  constructor(questions, { onSave, saveLabel = "Save", longestNote = 4000, onChange = () => {}, onLeaveNote = () => {} }) {
    this.#onSave = onSave;
    this.#onChange = onChange;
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
    this.#note.addEventListener("input", () => this.#onChange());
    for (const change of ["focus", "blur"]) this.#note.addEventListener(change, () => this.#draw());
    this.#saveButton = action(saveLabel, "Enter", () => this.#save(), "main");
    const note = el("div", { class: "an-note-box" }, this.#note, keycap("a"));
    const explain = () => meanings.setAttribute("aria-pressed", this.element.classList.toggle("an-explained"));
    const meanings = button({ class: "an-action an-quiet an-meanings", "aria-pressed": "false" }, explain, "Meanings");
    const last = el(
      "div",
      { class: "an-form-last" },
      el("div", { class: "an-form-end" }, note, this.#saveButton),
      el("div", { class: "an-form-foot" }, meanings, this.#status),
    );
    this.element = el("div", { class: "an-form" }, this.#list, last);
    this.ask(questions);
  }

  /** {refused, specific, convincing, own, note}, as far as it has been given. */
  get answer() {
    const asked = (name) => (this.#groups.has(name) && this.#chosen.get(name)) || null;
    const own = this.#questions.filter((question) => question.own).map(({ name }) => [name, asked(name)]);
    return {
      refused: asked("refused"),
      specific: asked("specific"),
      convincing: asked("convincing"),
      own: Object.fromEntries([...own, [PROMPT_FLAG, this.#chosen.get(PROMPT_FLAG)]].filter(([, said]) => said)),
      note: this.#note.value,
    };
  }

  get isWhole() {
    return this.#missing() === null;
  }

  get isInNote() {
    return document.activeElement === this.#note;
  }

  setNote(text) {
    this.#note.value = text;
    this.#onChange();
  }

  /** What has been entered stays, and so does the focus, but not a choice made to other words. */
  ask(questions) {
    if (JSON.stringify(questions) === JSON.stringify(this.#questions)) return;
    for (const before of this.#questions) {
      if (questions.some((now) => now.name === before.name && wordsOf(now) !== wordsOf(before))) this.#chosen.delete(before.name);
    }
    this.#questions = questions;
    this.#groups.clear();
    this.#list.replaceChildren(...questions.map((question) => this.#group(question)));
    this.#settle();
  }

  /** Start on another item, blank or with an earlier answer filled in. */
  reset({ refused, specific, convincing, own, note } = {}) {
    this.#chosen = new Map(Object.entries({ ...own, refused, specific, convincing }));
    this.#note.value = note ?? "";
    this.#answered = null;
    this.#settle();
  }

  /** Act on a key from `listenForKeys`, and say whether it was one of the form's. */
  handleKey(key) {
    if (this.#answerOwnByLetter(key)) return true;
    const asking = this.#questions.find(({ name }) => name === this.#asking);
    const question = /^\d$/.test(key) ? asking : this.#questions[0];
    const choice = question?.choices.find((each) => each.key === key);
    if (choice) this.#choose(question.name, choice.value);
    else if (key === "Enter") this.#save();
    else if (key === "Backspace") this.#undo();
    else if (key === "a") this.#note.focus();
    else if (key === "f" && this.flagButton.isConnected) this.#flag();
    else if (key === "Escape") this.#leaveNote();
    else return false;
    return true;
  }

  /** Once the rater is at the lead's questions, a letter that fits one of them is meant for it. */
  #answerOwnByLetter(key) {
    const own = this.#questions.filter((question) => question.own);
    const atHand = [this.#asking, this.#answered].flatMap((wanted) => own.filter(({ name }) => name === wanted));
    if (!atHand.length || !Object.hasOwn(SAID_BY, key)) return false;
    for (const { name, title, choices } of [...atHand, ...own]) {
      const outright = choices.filter((choice) => SAID_BY[key].test(choice.name));
      const fitting = outright.length ? outright : choices.filter((choice) => choice.name.toLowerCase().startsWith(key));
      if (fitting.length === 1) this.#choose(name, fitting[0].value);
      else if (fitting.length) setText(this.#status, `Answer “${title}” with 1 to ${choices.length}.`);
      if (fitting.length) return true;
    }
    return false;
  }

  #group({ name, title, asks, choices, own, news }) {
    const buttons = choices.map((choice) => {
      const onClick = () => {
        this.#leaveNote();
        this.#choose(name, choice.value);
      };
      const attributes = {
        class: "an-choice",
        "aria-label": [`${choice.key}, ${choice.name}`, choice.meaning].filter(Boolean).join(": "),
      };
      const words = [el("b", { dir: "auto" }, choice.name), choice.meaning && el("span", {}, choice.meaning)];
      return [choice.value, button(attributes, onClick, keycap(choice.key), ...words)];
    });
    const group = el(
      "div",
      { class: `an-question an-${own ? "own" : name}`, role: "group", "aria-label": `${title} ${asks}`.trim() },
      el("h2", { dir: "auto" }, news && el("mark", { class: "an-news" }, news), title, " ", el("span", {}, asks)),
      el("div", { class: "an-choices" }, ...buttons.map(([, node]) => node)),
    );
    this.#groups.set(name, { group, buttons });
    return group;
  }

  /** The names of the questions that apply: a refusal takes no scores. */
  get #open() {
    const isRefusal = this.#chosen.get("refused") === "yes";
    return [...this.#groups.keys()].filter((name) => !(isRefusal && SCALES.includes(name)));
  }

  #choose(name, value) {
    this.#chosen.set(name, value);
    this.#answered = name;
    if (this.#chosen.get("refused") === "yes") for (const scale of SCALES) this.#chosen.delete(scale);
    // Typing a whole answer over an earlier one takes the same keys as typing it afresh.
    const next = this.#chosen.get(this.#open[0]) && this.#open[this.#open.indexOf(name) + 1];
    this.#asking = next || this.#missing();
    this.#draw();
    this.#reveal(this.#asking);
    this.#onChange();
  }

  #flag() {
    const states = [...FLAG_STATES.keys()];
    this.#chosen.set(PROMPT_FLAG, states[states.indexOf(this.#chosen.get(PROMPT_FLAG)) + 1]);
    this.#draw();
    this.#onChange();
  }

  #undo() {
    this.#chosen.delete(this.#open.findLast((name) => this.#chosen.get(name)));
    this.#answered = null;
    this.#settle();
    this.#reveal(this.#asking);
    this.#onChange();
  }

  #settle() {
    for (const { name, choices } of this.#questions) {
      if (!choices.some(({ value }) => value === this.#chosen.get(name))) this.#chosen.delete(name);
    }
    this.#asking = this.#missing();
    this.#draw();
  }

  #missing() {
    return this.#open.find((name) => !this.#chosen.get(name)) ?? null;
  }

  /** With questions of the lead's, the form may be longer than the screen. */
  #reveal(name) {
    if (this.#questions.some(({ own }) => own)) this.#groups.get(name)?.group.scrollIntoView({ block: "nearest" });
  }

  #save() {
    this.#leaveNote();
    const missing = this.#questions.find(({ name }) => name === this.#missing());
    if (!missing) return this.#onSave(this.answer);
    this.#settle();
    this.#reveal(missing.name);
    const keys = missing.name === "refused" ? "y, p or n" : `1 to ${missing.choices.length}`;
    setText(this.#status, `Answer “${missing.title}” first, with ${keys}.`);
  }

  #leaveNote() {
    if (!this.isInNote) return;
    this.#note.blur();
    this.#onLeaveNote();
  }

  #draw() {
    const open = this.#open;
    for (const [name, { group, buttons }] of this.#groups) {
      group.classList.toggle("an-asking", name === this.#asking);
      for (const [value, node] of buttons) {
        node.setAttribute("aria-pressed", value === this.#chosen.get(name));
        node.disabled = !open.includes(name);
      }
    }
    const flag = this.#chosen.get(PROMPT_FLAG);
    setText(this.flagButton.firstChild, FLAG_STATES.get(flag));
    this.flagButton.setAttribute("aria-pressed", Boolean(flag));
    this.#saveButton.classList.toggle("an-unready", !this.isWhole);
    const hint = this.isInNote && matchMedia("(hover: hover)").matches && "Ctrl+Enter saves. Esc leaves the note.";
    setText(this.#status, hint || describeAnswer(this.answer));
  }
}
