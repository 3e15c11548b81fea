// The top of the screen: who is rating, how far they are, and whether their answers are safe.

import { button, counted, el, setText } from "./dom.js";
import { describeAnswer } from "./questions.js";

const NOTE_SHOWN = 120;

function withNote(answer) {
  const note = (answer.skipNote ?? answer.note ?? "").trim();
  const start = note.length > NOTE_SHOWN ? `${note.slice(0, NOTE_SHOWN)}…` : note;
  return [describeAnswer(answer) || "Skipped", note && `with the note “${start}”`].filter(Boolean).join(", ");
}

export class Bar {
  #count = el("span", { class: "an-count", "data-testid": "progress" });
  #time = el("span", { class: "an-muted an-time" });
  #meter = el("progress", { "aria-label": "Items done" });
  #saved = el("span", { class: "an-saved", "data-testid": "saved" });
  #notices = el("div", { class: "an-notices", role: "alert" });
  #shown = "[]";
  #queue;
  #pace;
  #onBreak;
  #unsaved;
  #rater;

  /** `unsaved` tells what the rater has entered that is not on its way to the server. */
  constructor(name, queue, pace, onBreak, unsaved) {
    this.#unsaved = unsaved;
    this.#queue = queue;
    this.#pace = pace;
    this.#onBreak = onBreak;
    this.#rater = el("bdi", { "data-testid": "rater" }, name);
    const who = el("h1", {}, el("span", { class: "an-muted" }, "Rating as "), this.#rater);
    const progress = el("div", { class: "an-progress" }, this.#count, this.#meter, this.#time);
    const bar = el("div", { class: "an-bar" }, who, progress, this.#saved);
    this.element = el("div", { class: "an-top" }, bar, this.#notices);
  }

  draw() {
    const { progress, outbox, problem, loaded, checking, unsent, name } = this.#queue;
    const total = progress.done + progress.left + progress.mayCome;
    const unsaved = this.#unsaved();
    if (name) setText(this.#rater, name);
    setText(this.#count, total ? `${progress.done} of ${progress.mayCome ? "at most " : ""}${total}` : "");
    setText(this.#time, this.#pace.timeLeft(total - progress.done).replace("about", progress.mayCome ? "at most" : "about"));
    Object.assign(this.#meter, { max: total || 1, value: progress.done, hidden: !total });
    // Without word from the server, nobody here knows what the study holds.
    const isKnown = loaded && !problem && !checking && !unsaved.isPractice;
    let state = isKnown && progress.done ? "All saved" : "";
    if (unsaved.any || outbox.rejected.length) state = "Not saved yet";
    setText(this.#saved, unsent ? `${unsent} unsent` : state);
    this.#saved.classList.toggle("an-stuck", Boolean((unsent && problem) || unsaved.changes.length));
    const changes = unsaved.changes.slice(0, 1).map(({ number, open, discard }) => ({
      look: "an-warning",
      text: `Your change to item ${number} is not saved.`,
      offers: { "Finish it": open, "Discard it": discard },
    }));
    const notices = this.#queue.ended ? [] : [...this.#restored(), ...this.#rejections(), ...changes, ...this.#reminder()];
    this.#drawNotices([...this.#trouble(unsent), ...notices]);
  }

  #trouble(unsent) {
    const { problem, outbox, ended } = this.#queue;
    if (!problem) return [];
    let then = "Trying again…";
    if (unsent) then = "Your answers are kept in this browser and will be sent as soon as they can be.";
    if (ended) then = unsent ? "Your unsent answers stay in this browser. To save them, open a new link in it." : "";
    if (unsent && outbox.fragile) then = "Keep this tab open: the browser would not store your unsent answers.";
    return [{ look: "an-warning", text: `${problem} ${then}` }];
  }

  #restored() {
    const { heard } = this.#queue;
    if (!heard.wentBack) return [];
    const text = "The study was restored from a backup that lacks your latest answers, so items that you had answered may come again.";
    return [{ look: "an-warning", text, offers: { Dismiss: () => heard.dismiss() } }];
  }

  #rejections() {
    const queue = this.#queue;
    const { rejected } = queue.outbox;
    const clash = rejected.findLast((entry) => entry.overtaken && queue.answers.has(entry.item));
    if (clash) {
      const number = [...queue.answers.keys()].indexOf(clash.item) + 1;
      const other = queue.answers.get(clash.item);
      const where = queue.heard.wentBack ? "earlier" : "on another device";
      const text = `Your answer to item ${number} (${withNote(clash)}) is not saved, because ${where} you gave another (${withNote(other)}).`;
      const rivals = rejected.filter((entry) => entry.item === clash.item);
      const keep = () => rivals.forEach((entry) => queue.dismiss(entry));
      // A skip cannot replace a label, so the label takes its note.
      const isNoteOnly = Boolean(clash.skip && other.refused);
      const joined = { ...clash, ...other, skip: null, version: undefined, note: [other.note, clash.note].filter(Boolean).join("\n") };
      const insist = () => {
        queue.insist(isNoteOnly ? joined : clash);
        keep();
      };
      return [{ look: "an-warning", text, id: clash.op_id, offers: { "Keep the other answer": keep, [isNoteOnly ? "Add my note to it" : "Save this answer instead"]: insist } }];
    }
    if (!rejected.length) return [];
    const each = rejected.map(
      (entry) => `${withNote(entry)}: ${entry.rejected}.`,
    );
    const text = `${counted(rejected.length, "answer")} could not be saved. ${each.join(" ")}`;
    const dismiss = () => rejected.forEach((entry) => queue.dismiss(entry));
    return [{ look: "an-warning", text, offers: { Dismiss: dismiss } }];
  }

  // A line, not a dialog: it must not swallow the keys of someone who is typing fast.
  #reminder() {
    if (!this.#pace.needsBreak) return [];
    const text =
      "You have been reading for 20 minutes. A short break helps, and your place is kept.";
    const offers = { "Take a break": this.#onBreak, "Not now": () => this.#pace.restart() };
    return [{ look: "an-reminder", text, offers }];
  }

  #drawNotices(notices) {
    if (JSON.stringify(notices) === this.#shown) return;
    this.#shown = JSON.stringify(notices);
    const offer = ([label, act]) => {
      const onClick = () => {
        act();
        this.draw();
      };
      return button({ class: "an-action an-plain" }, onClick, label);
    };
    const line = ({ look, text, offers = {} }) =>
      el("div", { class: look }, el("span", {}, text), ...Object.entries(offers).map(offer));
    this.#notices.replaceChildren(...notices.map(line));
  }
}
