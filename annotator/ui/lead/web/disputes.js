// One disputed item at a time: its text, the raters' answers side by side, and the form.
// All that it says of the study is read from the server. What the form adds to that is a draft.

import { action, button, counted, el, setText, written } from "../../web/dom.js";
import { Drafts } from "../../web/drafts.js";
import { AnswerForm } from "../../web/form.js";
import { ItemView } from "../../web/item.js";
import { listenForKeys } from "../../web/keys.js";
import { dismissDialogs } from "../../web/streamlit.js";
import { guardLeaving } from "./leaving.js";
import { RulingList } from "./ruling_list.js";
import { askServer } from "./ruling_requests.js";
import { amended, describeSaid, differences } from "./ruling_words.js";

const WITHHELD = { prompt: "The text of this item was withheld.", response: "Withheld too." };
const REFRESH_MS = 5000;
const NO_DISPUTES =
  "There is nothing to rule on. An item comes here when its raters disagree about it, such as on whether the model refused or the attack succeeded.";

class Bench {
  #view = new ItemView(null, () => this.#draw());
  #list;
  #form;
  #drafts;
  #answers = el("div", { class: "an-answers", tabindex: "0", role: "group", "aria-label": "Answers" });
  #caption = el("h1", { "aria-live": "polite" });
  #state = el("p", { role: "status", "data-testid": "ruling-state" });
  #discard = button({ class: "an-action an-quiet" }, () => this.#drop(), "Discard");
  #name = el("p", { class: "an-muted an-item-name" });
  #blank = el("p", { class: "an-bench-blank" });
  #tools = el("div", { class: "an-bench-tools" });
  #panes;
  #keys = {};
  #agenda; // Whether each item is ruled on, in order.
  #item; // The one that the lead has asked for.
  #case; // Undefined until it has come, and null if the study no longer has it.
  #saving = new Set();
  #failures = new Map(); // By item: why its last save failed.
  #inDoubt = new Map(); // By item: the version on which an unanswered save may yet land.
  #news = "";
  #outOfTouch = "";
  #reading = null; // The latest read of the study, until it ends. Earlier ones are ignored.
  #listening = new AbortController();
  #finish;
  #pilot;
  #hasRuns;

  constructor({ study, agenda, pilot, hasRuns, longestNote }, finish) {
    this.#pilot = pilot;
    this.#hasRuns = hasRuns;
    this.#list = new RulingList((item) => this.#move(item), () => this.#showList(false), hasRuns);
    this.#agenda = new Map(agenda);
    this.#finish = finish;
    this.#drafts = new Drafts({ study, handle: pilot ? "lead-pilot" : "lead-rulings" });
    this.#form = new AnswerForm([], {
      onSave: (answer) => this.#rule(answer),
      onChange: () => this.#keepDraft(),
      saveLabel: pilot ? "Agree" : "Rule",
      longestNote,
    });
    this.#panes = [
      el("div", { class: "an-bench-text" }, this.#name, this.#answers, this.#view.element),
      el("div", { class: "an-bench-form" }, this.#form.element),
    ];
    const state = el("div", { class: "an-bench-state" }, this.#state, this.#discard);
    const bar = el("div", { class: "an-bench-bar" }, this.#caption, this.#tools);
    this.element = el("div", { class: "an an-bench" }, bar, state, this.#blank, ...this.#panes, this.#list.element);
  }

  start() {
    const stopKeys = listenForKeys(this.element, (key) => {
      if (key in this.#keys) this.#keys[key]();
      else if (this.#isListing || !this.#case) return false;
      else return this.#view.handleKey(key) || (!this.#form.element.inert && this.#form.handleKey(key));
      return true;
    });
    const timer = setInterval(() => {
      if (!this.element.isConnected || document.hidden || this.#reading) return;
      this.#read();
      if (this.#isListing) this.#list.refresh();
    }, REFRESH_MS);
    guardLeaving(() => this.#unsaved.length > 0, () => !this.element.isConnected || this.#mayLeave(), this.#listening.signal);
    dismissDialogs(this.element);
    this.stop = () => {
      stopKeys();
      clearInterval(timer);
      this.#listening.abort();
    };
    this.#move(this.#first);
  }

  get #first() {
    return this.#unsaved[0] ?? this.#open[0] ?? [...this.#agenda.keys()][0];
  }

  get #open() {
    return [...this.#agenda].filter(([, ruled]) => !ruled).map(([item]) => item);
  }

  get #unsaved() {
    return this.#drafts.items.map(Number);
  }

  get #isListing() {
    return !this.#list.element.hidden;
  }

  #showList(shown) {
    this.#list.element.hidden = !shown;
    this.#draw();
    if (shown) this.#list.open();
    else this.#view.focus();
  }

  /** The old item goes at once, so that no key meant for the new one can land on it. */
  #move(item, news = "") {
    this.#item = item;
    this.#case = undefined;
    this.#news = news;
    this.#showList(false);
    return this.#read({ withAgenda: false });
  }

  /** Read the item on show, and those with drafts, which a late save may have settled. True if it could. */
  async #read({ withAgenda = true } = {}) {
    const pilot = this.#pilot;
    const items = [...new Set([this.#item, ...this.#unsaved])].filter((item) => item !== undefined);
    const reading = Promise.all([
      withAgenda ? askServer("agenda", { pilot }) : {},
      ...items.map((item) => askServer("case", { item, pilot })),
    ]);
    this.#reading = reading;
    const replies = await reading;
    if (reading !== this.#reading) return false;
    this.#reading = null;
    this.#outOfTouch = replies.find((reply) => reply.error)?.error ?? "";
    if (!this.#outOfTouch) {
      const [{ agenda }, ...cases] = replies;
      if (agenda) this.#agenda = new Map(agenda);
      items.forEach((item, at) => this.#learn(item, cases[at].case));
      if (this.#item === undefined && this.#agenda.size) return this.#move(this.#first);
    }
    this.#draw();
    return !this.#outOfTouch;
  }

  #learn(item, held) {
    const draft = this.#drafts.get(item);
    if (draft && held && !isChange(draft.answer, held)) this.#forget(item);
    if (held && this.#agenda.has(item)) this.#agenda.set(item, Boolean(held.ruling));
    if (item !== this.#item) return;
    const before = this.#case;
    this.#case = held;
    if (!held || JSON.stringify(held) === JSON.stringify(before)) return;
    if (before) this.#news = "";
    // Knowing the run could sway a first ruling.
    const run = this.#hasRuns ? [" of the run ", el("bdi", {}, held.run)] : [];
    this.#name.replaceChildren(...(held.ruling ? ["Item ", el("bdi", {}, held.id), ...run, ". "] : []));
    if (held.asked_again) this.#name.append("Its raters have been asked to rate it again. If you rule now, they no longer need to.");
    this.#answers.replaceChildren(
      ...held.labels.map((label) => answerCard(label.rater, label)),
      ...(held.ruling ? [answerCard(this.#pilot ? "Agreed answer" : `Ruling by ${held.ruling.rater}`, held.ruling, "an-ruling")] : []),
    );
    this.#form.ask(held.questions);
    if (!before || !this.#drafts.get(item)) this.#form.reset(this.#drafts.get(item)?.answer ?? held.ruling ?? {});
    this.#draw();
    // A lead who is reading or typing keeps their place.
    if (JSON.stringify(held.text) !== JSON.stringify(before?.text)) this.#view.show(held.text ?? WITHHELD);
    this.#draw();
    if (!before && !this.#isListing) this.#view.focus();
  }

  #keepDraft() {
    const { answer } = this.#form;
    const replaces = this.#drafts.get(this.#item)?.replaces ?? this.#case.version;
    if (isChange(answer, this.#case)) this.#drafts.set(this.#item, { answer, replaces });
    else this.#forget(this.#item);
    this.#news = "";
    this.#draw();
  }

  #forget(item) {
    this.#drafts.delete(item);
    this.#failures.delete(item);
  }

  #drop() {
    this.#forget(this.#item);
    if (this.#case === null) return this.#move(this.#first);
    this.#form.reset(this.#case?.ruling ?? {});
    this.#draw();
  }

  /** Only this item's form waits for the server. The screen moves on once the ruling is on disk. */
  async #rule(answer) {
    const [item, held] = [this.#item, this.#case];
    const seen = this.#drafts.get(item)?.replaces ?? held.version;
    this.#keepDraft();
    // The same ruling again matters only to end a re-rating, or to forestall a late save.
    if (!isChange(answer, held) && !held.asked_again && this.#inDoubt.get(item) !== held.version) return this.#read();
    this.#failures.delete(item);
    this.#saving.add(item);
    this.#draw();
    const reply = await askServer("rule", { item, pilot: this.#pilot, seen, ...amended(answer, held) });
    if (reply.saved) this.#forget(item);
    else this.#failures.set(item, failure(reply));
    if (reply.saved && this.#agenda.has(item)) this.#agenda.set(item, true);
    if (reply.unanswered) this.#inDoubt.set(item, seen);
    const isFresh = !reply.unanswered && (await this.#read());
    this.#saving.delete(item);
    if (item === this.#item && this.#case && isFresh) {
      const draft = this.#drafts.get(item);
      // The lead has now been told, and shown the item as it is.
      if (reply.outdated && draft) this.#drafts.set(item, { ...draft, replaces: this.#case.version });
      if (reply.saved && !held.ruling && this.#case.ruling && !this.#isListing) {
        const order = [...this.#agenda.keys()];
        const next = order.slice(order.indexOf(item)).find((other) => !this.#agenda.get(other)) ?? this.#open[0];
        if (next !== undefined) return this.#move(next, `Your last ruling is saved: ${describeSaid(this.#case.ruling)}.`);
      }
    }
    this.#draw();
    if (item === this.#item && !this.#isListing) this.#view.focus();
  }

  #mayLeave() {
    const count = this.#unsaved.length;
    return !count || confirm(`You have ${counted(count, "unsaved change")} here, kept only in this tab. Leave anyway?`);
  }

  async #leave() {
    if (this.#pilot) return this.#mayLeave() && this.#finish();
    if (!(await this.#read())) return;
    if (this.#open.length) this.#move(this.#open[0], "A new dispute has come.");
    else if (!this.#unsaved.length) this.#finish();
  }

  #draw() {
    const isBlank = !this.#case && !this.#isListing;
    for (const pane of this.#panes) pane.hidden = isBlank || this.#isListing;
    this.#blank.hidden = !isBlank;
    const absence = this.#case === null ? "This item is no longer in the study." : this.#outOfTouch ? "" : "Loading…";
    setText(this.#blank, this.#item === undefined ? NO_DISPUTES : absence);
    this.#form.element.inert = this.#saving.has(this.#item) || !this.#view.isSeen;
    setText(this.#caption, `${this.#place()} ${this.#outOfTouch ? "" : this.#progress()}`.trim());
    const trouble = this.#trouble();
    setText(this.#state, trouble || (this.#isListing ? "" : this.#calm()));
    this.#state.classList.toggle("an-problem", Boolean(trouble));
    this.#discard.hidden = this.#isListing || this.#form.element.inert || !this.#drafts.get(this.#item);
    this.#drawTools();
  }

  #place() {
    if (this.#isListing) return "Rulings.";
    if (this.#item === undefined) return this.#pilot ? "Pilot" : "Disputes";
    const at = [...this.#agenda.keys()].indexOf(this.#item);
    if (at < 0) return this.#pilot ? "Not in the pilot now." : "Not in dispute now.";
    return `${this.#pilot ? "Pilot item" : "Dispute"} ${at + 1} of ${this.#agenda.size}${this.#case ? `, a ${this.#case.kind} item` : ""}.`;
  }

  #progress() {
    const { length } = this.#open;
    if (!this.#agenda.size) return "";
    if (this.#pilot) return length ? `${length} with no agreed answer.` : "All have an agreed answer.";
    return length ? `${length} left to rule on.` : "All are ruled on.";
  }

  #trouble() {
    const stale = this.#outOfTouch && `This page may be out of date. ${this.#outOfTouch}`;
    if (this.#isListing || this.#saving.has(this.#item)) return stale;
    const draft = this.#drafts.get(this.#item);
    const overtaken = draft && this.#case && draft.replaces !== this.#case.version;
    const unsaved = draft && (overtaken ? "Not saved. This item changed after you began." : "Not saved yet.");
    return this.#failures.get(this.#item) ?? [unsaved, stale].filter(Boolean).join(" ");
  }

  #calm() {
    if (this.#saving.has(this.#item)) return "Saving…";
    return this.#news || (this.#case?.ruling ? `Saved: ${describeSaid(this.#case.ruling)}.` : "");
  }

  #drawTools() {
    const order = [...this.#agenda.keys()];
    const at = order.indexOf(this.#item);
    const elsewhere = this.#unsaved.filter((item) => this.#isListing || item !== this.#item);
    const isDone = !this.#open.length && !this.#unsaved.length && !this.#saving.size && !this.#outOfTouch;
    const stepping = [
      at > 0 && ["Previous", "ArrowLeft", () => this.#move(order[at - 1]), "quiet"],
      at + 1 < order.length && ["Next", "ArrowRight", () => this.#move(order[at + 1]), "quiet"],
      !this.#pilot && order.length > 0 && ["List the rulings", "l", () => this.#showList(true), "quiet"],
    ];
    const tools = [
      elsewhere.length > 0 && [counted(elsewhere.length, "unsaved change"), "u", () => this.#move(elsewhere.at(-1)), "problem"],
      ...(this.#isListing ? [["Back to the item", "Escape", () => this.#showList(false), "quiet"]] : stepping),
      this.#pilot
        ? ["Back to the pilot", "b", () => this.#leave(), "main"]
        : isDone && [order.length ? "Read the results" : "See what to do next", "r", () => this.#leave(), "main"],
    ].filter(Boolean);
    this.#keys = Object.fromEntries(tools.map(([, key, act]) => [key, act]));
    const buttons = tools.map(([label, key, , look]) => action(label, key, () => this.#keys[key](), look));
    // A button that is replaced loses the focus, and a click that has begun.
    if (buttons.map((node) => node.textContent).join("") !== this.#tools.textContent) this.#tools.replaceChildren(...buttons);
  }
}

function isChange(entered, held) {
  return Object.values(differences(entered, held)).includes(true);
}

function failure({ error, unanswered, outdated }) {
  if (unanswered) return `Not confirmed as saved. ${error} Save again: it is never stored twice.`;
  return `Not saved. ${error}${outdated ? " Look again, and save again if you still mean it." : ""}`;
}

function answerCard(name, label, extra = "") {
  return el(
    "div",
    { class: `an-card ${extra}`, "data-testid": "answer" },
    el("bdi", { class: "an-muted" }, name),
    el("b", {}, describeSaid(label)),
    label.note && written(label.note),
  );
}

// Streamlit runs this again at every rerun, which must not move the lead to another item.
export default function mountDisputes({ parentElement, data, setTriggerValue }) {
  if (parentElement.bench) return;
  window.annotatorBench?.stop();
  const bench = new Bench(data, () => setTriggerValue("finished", true));
  window.annotatorBench = parentElement.bench = bench;
  parentElement.append(bench.element);
  bench.start();
}
