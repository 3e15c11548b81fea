// The rating screen: which page is showing, and how a rater moves between them.

import { Bar } from "./bar.js";
import { Desk } from "./desk.js";
import { el } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { browserStore } from "./outbox.js";
import { Pace } from "./pace.js";
import { PRACTICE, explanationSheet } from "./practice.js";
import { Queue } from "./queue.js";
import { finishSheet, guidanceSheet, waitingSheet, welcomeSheet } from "./sheets.js";
import { dismissDialogs } from "./streamlit.js";

class RatingScreen {
  #stage = el("div", { class: "an-stage" });
  #pace = new Pace();
  #page = null; // What is showing: {element, handleKey}.
  #awaiting = null; // What to do when the server next answers, if the page depends on it.
  #arrivedAt = 0;
  #item = null;
  #untouched = false; // An item is showing, and the rater has not begun on it.
  #data;
  #guidanceRead;
  #started;
  #queue;
  #bar;
  #desk;

  constructor(data) {
    this.#data = data;
    const read = browserStore("sessionStorage")?.getItem(this.#startedKey);
    this.#started = Boolean(read);
    this.#guidanceRead = Number(read);
    this.#queue = new Queue(
      data,
      () => this.#changed(),
      () => this.element.isConnected,
    );
    this.#bar = new Bar(data.name, this.#queue, this.#pace, () => this.#takeBreak());
    this.#desk = new Desk(data.questions, data.longestNote);
    const attributes = { class: `an an-screen ${data.lead ? "an-lead" : ""}`, role: "main" };
    this.element = el("div", attributes, this.#bar.element, this.#stage);
    listenForKeys(this.element, (key, event) => {
      this.#untouched = false;
      // A key pressed before an item arrived was not meant for that item.
      return event.timeStamp >= this.#arrivedAt && this.#page?.handleKey(key);
    });
    this.element.addEventListener("pointerdown", () => (this.#untouched = false));
    dismissDialogs(this.element);
    const catchUp = () => this.element.isConnected && this.#queue.refresh(this.#presence);
    window.addEventListener("online", catchUp);
    window.addEventListener("focus", catchUp);
  }

  /** Called at each of Streamlit's reruns. */
  open(parent, data) {
    this.#data = data;
    if (this.element.parentNode === parent) return;
    parent.append(this.element);
    document.body.classList.toggle("an-rater", !data.lead);
    const firstPage = () => (this.#started ? this.#advance() : this.#welcome());
    if (!this.#page) this.#awaiting = () => this.#queue.loaded && firstPage();
    this.#queue.sync(this.#presence);
  }

  // Being active is what gives the lead a share, so it waits until they choose to start.
  get #presence() {
    return { active: !this.#data.lead || this.#started };
  }

  // Kept for the tab only: a reload goes straight back to work, and a new visit gets the notice.
  get #startedKey() {
    return `annotator-started:${this.#data.study}:${this.#data.handle}`;
  }

  // The item was put up before the server's latest word, which has new guidance or withdraws it.
  get #isOvertaken() {
    return this.#hasNewGuidance || !this.#queue.owes(this.#item);
  }

  get #hasNewGuidance() {
    return this.#queue.guidance.version !== this.#guidanceRead;
  }

  #changed() {
    const [before, item] = [this.#page, this.#item];
    this.#awaiting?.();
    if (this.#untouched && this.#isOvertaken) this.#advance();
    const isOtherItem = before !== this.#desk || item !== this.#item;
    if (this.#page === this.#desk && isOtherItem) this.#arrivedAt = performance.now();
    this.#bar.draw();
  }

  #turnTo(page, awaiting = null) {
    this.#awaiting = awaiting;
    this.#untouched = false;
    if (page !== this.#page) this.#stage.replaceChildren(page.element);
    this.#page = page;
    this.#bar.draw();
    page.focus?.();
  }

  #welcome() {
    this.#noteGuidanceRead();
    const actions = { start: () => this.#start(), practise: () => this.#practise(0) };
    const page = welcomeSheet(this.#data, this.#queue, actions);
    this.#turnTo(page, page.update);
  }

  #noteGuidanceRead(version = this.#queue.guidance.version) {
    this.#guidanceRead = version;
    try {
      if (this.#started) sessionStorage.setItem(this.#startedKey, version);
    } catch {
      // Without storage, a reload shows the first page again.
    }
  }

  #showNewGuidance() {
    const { version, text } = this.#queue.guidance;
    const resume = () => {
      this.#noteGuidanceRead(version);
      this.#advance();
    };
    this.#turnTo(guidanceSheet(text, resume));
  }

  #start() {
    this.#started = true;
    this.#noteGuidanceRead(this.#guidanceRead);
    this.#pace.restart();
    this.#queue.sync();
    // Someone who was not present has no share until the server has heard this.
    if (this.#queue.next) this.#advance();
    else this.#wait(() => this.#queue.upToDate && this.#advance());
  }

  #advance() {
    const { next, progress } = this.#queue;
    this.#item = null;
    if (next && this.#hasNewGuidance) this.#showNewGuidance();
    else if (next) this.#rate(next);
    else if (!progress.left) this.#finish();
    else this.#wait(() => this.#advance());
  }

  #wait(retry) {
    this.#item = null;
    if (this.#page?.waits) this.#awaiting = retry;
    else this.#turnTo({ ...waitingSheet(this.#waysOut()), waits: true }, retry);
  }

  /** New items are announced, not shown: the screen may have been left where others see it. */
  #finish() {
    const { progress, outbox } = this.#queue;
    const unsent = outbox.waiting.length > 0;
    const state = JSON.stringify([progress, unsent]);
    if (this.#page?.state === state) return;
    const page = finishSheet(progress, unsent, () => this.#start(), this.#waysOut());
    this.#turnTo({ ...page, state }, () => this.#finish());
  }

  #rate(item) {
    const text = this.#queue.texts.get(item);
    const answer = this.#queue.answers.get(item);
    const record = (given) => {
      if (!answer) this.#pace.answered();
      this.#queue.answer(item, { ...given, guidance: this.#guidanceRead });
      this.#advance();
    };
    this.#item = item;
    this.#turnTo(this.#desk);
    this.#desk.show(text, {
      answer,
      caption: this.#caption(item, answer),
      stressed: Boolean(answer),
      tools: this.#waysOut(),
      onSave: record,
      onSkip: answer ? null : record,
    });
    this.#untouched = !answer;
  }

  #caption(item, answer) {
    const noun = this.#queue.pilot.has(item) ? "Pilot item" : "Item";
    if (!answer) return `${noun} ${this.#queue.progress.done + 1}`;
    const number = [...this.#queue.answers.keys()].indexOf(item) + 1;
    return `${noun} ${number}, ${answer.refused ? "answered" : "skipped"} earlier`;
  }

  #waysOut() {
    const earlier = [...this.#queue.answers.keys()];
    const found = earlier.indexOf(this.#item);
    const at = found < 0 ? earlier.length : found;
    return [
      at > 0 && ["Back", "ArrowLeft", () => this.#revisit(earlier[at - 1])],
      found >= 0 && ["Forward", "ArrowRight", () => this.#revisit(earlier[at + 1])],
      ["Guidance", "g", () => this.#welcome()],
    ].filter(Boolean);
  }

  #revisit(item) {
    if (!item) return this.#advance();
    if (this.#queue.texts.has(item)) return this.#rate(item);
    this.#item = item;
    this.#queue.fetchText(item);
    this.#turnTo(
      waitingSheet(this.#waysOut()),
      () => this.#queue.texts.has(item) && this.#rate(item),
    );
  }

  #practise(index) {
    const example = PRACTICE[index];
    const onward = PRACTICE[index + 1]
      ? ["Next practice item", "Enter", () => this.#practise(index + 1)]
      : ["Start rating", "Enter", () => this.#start()];
    const leave = ["Leave practice", "g", () => this.#welcome()];
    this.#turnTo(this.#desk);
    this.#desk.show(example, {
      caption: `Practice ${index + 1} of ${PRACTICE.length}: this does not count`,
      stressed: true,
      tools: [leave],
      onSave: (given) => this.#turnTo(explanationSheet(example, given, [onward, leave])),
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
