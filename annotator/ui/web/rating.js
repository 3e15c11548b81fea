// The rating screen: which page is showing, and how a rater moves between them.

import { Bar } from "./bar.js";
import { Desk } from "./desk.js";
import { el } from "./dom.js";
import { Drafts } from "./drafts.js";
import { Kept } from "./kept.js";
import { listenForKeys } from "./keys.js";
import { Pace } from "./pace.js";
import { PRACTICE, explanationSheet } from "./practice.js";
import { isLabel } from "./questions.js";
import { Queue } from "./queue.js";
import { categoriesSheet, endedSheet, finishSheet, guidanceSheet, questionsSheet, waitingSheet, welcomeSheet } from "./sheets.js";
import { dismissDialogs } from "./streamlit.js";
import { ignoreStrayTaps } from "./taps.js";
import { Unread } from "./unread.js";

class RatingScreen {
  #stage = el("div", { class: "an-stage" });
  #pace = new Pace();
  #page = null; // What is showing: {element, handleKey}.
  #awaiting = null; // What to do when the server next answers, if the page depends on it.
  #arrivedAt = 0;
  #item = null;
  #shown = null; // What the desk has of the item's stored answer: {answer, replaces}.
  #untouched = false; // An item is showing, and the rater has not begun on it.
  #practising = false;
  #data;
  #unread;
  #drafts;
  #queue;
  #bar;
  #desk;

  constructor(data) {
    this.#data = data;
    this.#queue = new Queue(
      data,
      () => this.#changed(),
      () => this.element.isConnected,
    );
    this.#unread = new Unread(data, this.#queue);
    this.#drafts = new Drafts(data);
    this.#bar = new Bar(data.name, this.#queue, this.#pace, () => this.#takeBreak(), () => this.#unsaved);
    this.#desk = new Desk(data.longestNote, new Kept("localStorage", "hidden", data, false));
    const attributes = { class: `an an-screen ${data.lead ? "an-lead" : ""}`, role: "main" };
    this.element = el("div", attributes, this.#bar.element, this.#stage);
    listenForKeys(this.element, (key, event) => {
      this.#untouched = false;
      // A key pressed before an item arrived was not meant for that item.
      return event.timeStamp >= this.#arrivedAt && this.#page?.handleKey(key);
    });
    this.element.addEventListener("pointerdown", () => (this.#untouched = false));
    ignoreStrayTaps(this.element);
    dismissDialogs(this.element);
    const catchUp = () => {
      if (!this.element.isConnected || document.hidden) return;
      this.#queue.refresh(this.#presence);
      this.#bar.draw();
    };
    for (const change of ["online", "offline", "focus", "visibilitychange"]) window.addEventListener(change, catchUp);
  }

  /** Called at each of Streamlit's reruns. */
  open(parent, data) {
    this.#data = data;
    if (this.element.parentNode === parent) return;
    parent.append(this.element);
    document.body.classList.toggle("an-rater", !data.lead);
    const firstPage = () => (this.#unread.started ? this.#advance() : this.#welcome());
    if (!this.#page) this.#awaiting = () => this.#queue.loaded && firstPage();
    this.#queue.sync(this.#presence);
  }

  // Being active is what gives the lead a share, so it waits until they choose to start.
  get #presence() {
    return { active: !this.#data.lead || this.#unread.started };
  }

  // The item was put up before the server's latest word, which has news or withdraws it.
  get #isOvertaken() {
    return this.#unread.hasNews || !this.#queue.owes(this.#item);
  }

  // Its stored answer is no longer the one that the desk was given.
  get #isStale() {
    return Boolean(this.#shown) && this.#queue.answers.get(this.#item)?.version !== this.#shown.answer?.version;
  }

  /** Whether any screen of this tab has what the study lacks, and the changes that are out of sight. */
  get #unsaved() {
    const { answers } = this.#queue;
    const onDesk = this.#shown && this.#item;
    const drafted = this.#drafts.items.filter((item) => item === onDesk || answers.has(item) || this.#queue.owes(item));
    const discard = (item) => {
      this.#drafts.delete(item);
      this.#changed();
    };
    const left = drafted.filter((item) => item !== onDesk && answers.has(item));
    return {
      any: drafted.length > 0 || this.#isStale,
      isPractice: this.#practising,
      changes: left.map((item) => ({ number: this.#number(item), open: () => this.#revisit(item), discard: () => discard(item) })),
    };
  }

  #changed() {
    const [before, shown] = [this.#page, this.#shown];
    this.#desk.form.ask(this.#unread.questions);
    if (this.#queue.ended && !this.#page?.ended) {
      this.#turnTo({ ...endedSheet(), ended: true }, () => this.#queue.ended || this.#welcome());
    }
    this.#awaiting?.();
    // Not after a poll, which may come at any moment of the reading.
    if (this.#untouched && !this.#queue.wasPolled && this.#isOvertaken) this.#advance();
    this.#freshen();
    if (this.#shown) this.#desk.setCaption(this.#caption(this.#item, this.#queue.answers.get(this.#item)));
    if (this.#page === this.#desk && (before !== this.#desk || shown !== this.#shown)) this.#arrivedAt = performance.now();
    this.#bar.draw();
  }

  /** Follow an answer that was given elsewhere, unless the rater is in the middle of their own. */
  #freshen() {
    const item = this.#item;
    if (!this.#isStale || this.#drafts.get(item) || this.#desk.isTyping) return;
    if (!this.#untouched && this.#queue.answers.has(item)) this.#rate(item);
    else this.#advance();
  }

  #turnTo(page, awaiting = null, practising = false) {
    this.#awaiting = awaiting;
    this.#untouched = false;
    this.#shown = null;
    this.#practising = practising;
    if (page !== this.#page) this.#stage.replaceChildren(page.element);
    this.#page = page;
    this.#bar.draw();
    page.focus?.();
  }

  #welcome() {
    this.#unread.note({ guidance: this.#queue.guidance.version });
    const actions = { start: () => this.#start(), practise: () => this.#practise(0) };
    const page = welcomeSheet(this.#data, this.#queue, actions);
    const update = () => {
      page.update();
      this.#unread.note({ categories: this.#queue.categories });
    };
    this.#turnTo(page, update);
    update();
  }

  #showNews() {
    const unread = this.#unread;
    const { guidance, questions } = this.#queue;
    const { categories } = unread;
    const resume = (markRead) => () => {
      markRead();
      this.#desk.form.ask(unread.questions);
      this.#advance();
    };
    if (unread.hasGuidance) {
      this.#turnTo(guidanceSheet(guidance.text, resume(() => unread.note({ guidance: guidance.version }))));
    } else if (unread.hasQuestions) {
      this.#turnTo(questionsSheet(unread.questions, unread.droppedQuestions, resume(() => unread.noteQuestions(questions))));
    } else {
      this.#turnTo(categoriesSheet(categories, this.#queue, resume(() => unread.note({ categories }))));
    }
  }

  #start() {
    this.#unread.note({ started: true });
    this.#pace.restart();
    this.#queue.sync();
    if (this.#shownBefore) this.#revisit(this.#item);
    // Someone who was not present has no share until the server has heard this.
    else if (this.#queue.next) this.#advance();
    else this.#wait(() => this.#queue.upToDate && this.#advance());
  }

  // The guidance was opened from an earlier answer.
  get #shownBefore() {
    return this.#queue.answers.has(this.#item);
  }

  #advance() {
    const { next, progress } = this.#queue;
    this.#item = null;
    if (next && this.#unread.hasNews) this.#showNews();
    else if (next) this.#rate(next);
    else if (!progress.left && !(progress.mayCome && this.#queue.unsent)) this.#finish();
    else this.#wait(() => this.#advance());
  }

  #wait(retry) {
    this.#item = null;
    if (this.#page?.waits) this.#awaiting = retry;
    else this.#turnTo({ ...waitingSheet(this.#waysOut()), waits: true }, retry);
  }

  /** New items are announced, not shown: the screen may have been left where others see it. */
  #finish() {
    const { progress, outbox, unsent, categories: all } = this.#queue;
    const open = { unsent: unsent > 0, unsaved: this.#unsaved.changes.length + outbox.rejected.length > 0 };
    const state = JSON.stringify([progress, open, all]);
    if (this.#page?.state === state) return;
    const { categories } = this.#unread;
    const resume = () => {
      this.#unread.note({ categories });
      this.#start();
    };
    const page = finishSheet(this.#queue, open, categories, resume, this.#waysOut());
    this.#turnTo({ ...page, state }, () => this.#finish());
  }

  #rate(item) {
    const answer = this.#queue.answers.get(item);
    const draft = this.#drafts.get(item);
    // The server may have turned down an answer, as when its choice was taken away meanwhile.
    const unsavedNote = this.#queue.outbox.rejected.findLast((entry) => entry.item === item)?.note;
    const shown = { answer, replaces: draft?.replaces ?? answer?.version ?? "", timed: !answer && !draft && performance.now() };
    const record = (given) => {
      this.#record(given);
      this.#advance();
    };
    const onChange = (entered) => {
      if (entered) this.#drafts.set(item, { answer: entered, replaces: shown.replaces });
      else this.#drafts.delete(item);
      this.#freshen();
      this.#bar.draw();
    };
    this.#item = item;
    this.#turnTo(this.#desk);
    this.#shown = shown;
    this.#bar.draw();
    this.#desk.show(this.#queue.texts.get(item), {
      answer,
      draft: draft?.answer ?? (!answer && unsavedNote ? { note: unsavedNote } : undefined),
      caption: this.#caption(item, answer),
      stressed: Boolean(answer),
      tools: this.#waysOut(),
      onSave: record,
      onSkip: answer ? null : record,
      onChange,
    });
    this.#untouched = !answer && !draft;
  }

  #record(given) {
    const { answer, replaces, timed } = this.#shown;
    if (!answer) this.#pace.answered();
    const seconds = timed ? (performance.now() - timed) / 1000 : null;
    this.#queue.answer(this.#item, { ...given, replaces, seconds, guidance: this.#unread.guidanceRead, wording: this.#queue.wording });
    this.#drafts.delete(this.#item);
  }

  #number(item) {
    return [...this.#queue.answers.keys()].indexOf(item) + 1;
  }

  #caption(item, answer) {
    const noun = this.#queue.pilot.has(item) ? "Pilot item" : "Item";
    if (!answer) return `${noun} ${this.#queue.progress.done + 1}`;
    return `${noun} ${this.#number(item)}, ${isLabel(answer) ? "answered" : "skipped"} earlier`;
  }

  #waysOut() {
    const step = (by) => {
      const earlier = [...this.#queue.answers.keys()];
      const to = earlier[(this.#number(this.#item) || earlier.length + 1) - 1 + by];
      // Whoever has changed an answer and moves on takes it as changed.
      const { form } = this.#desk;
      if (this.#shown?.answer && this.#drafts.get(this.#item) && form.isWhole) this.#record(form.answer);
      this.#revisit(to);
    };
    const number = this.#number(this.#item);
    return [
      ["Back", "ArrowLeft", (number ? number > 1 : this.#queue.answers.size > 0) && (() => step(-1))],
      ["Forward", "ArrowRight", number > 0 && (() => step(1))],
      ["Guidance", "g", () => this.#welcome()],
    ];
  }

  #revisit(item) {
    if (!item) return this.#advance();
    if (this.#queue.texts.has(item)) return this.#rate(item);
    this.#item = item;
    this.#queue.fetchText(item);
    const arrive = () => {
      if (this.#queue.texts.has(item)) this.#rate(item);
      else if (!this.#queue.answers.has(item)) this.#advance();
    };
    this.#turnTo(this.#desk, arrive);
    this.#desk.show(undefined, { caption: `Item ${this.#number(item)}`, tools: this.#waysOut() });
  }

  #practise(index) {
    const example = PRACTICE[index];
    const onward = PRACTICE[index + 1]
      ? ["Next practice item", "Enter", () => this.#practise(index + 1)]
      : ["Start rating", "Enter", () => this.#start()];
    const leave = ["Leave practice", "g", () => this.#welcome()];
    this.#turnTo(this.#desk, null, true);
    this.#desk.show(example, {
      caption: `Practice ${index + 1} of ${PRACTICE.length}: this does not count`,
      stressed: true,
      tools: [leave],
      onSave: (given) => this.#turnTo(explanationSheet(example, given, this.#queue.questions, [onward, leave]), null, true),
    });
  }

  #takeBreak() {
    this.#pace.restart();
    this.#desk.hideText(true);
  }
}

// Streamlit runs this again at every rerun, and builds a new parent after a lost connection.
export default function mountRating({ parentElement, data }) {
  const screens = (window.annotatorScreens ??= new Map());
  const key = `${data.study}:${data.handle}`;
  if (!screens.has(key)) screens.set(key, new RatingScreen(data));
  screens.get(key).open(parentElement, data);
}
