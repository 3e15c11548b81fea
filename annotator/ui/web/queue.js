// The rater's items and answers, kept in step with the server by one request at a time.

import { afterPaint } from "./dom.js";
import { Heard } from "./heard.js";
import { Kept } from "./kept.js";
import { Outbox } from "./outbox.js";
import { loadPicturesAhead } from "./pictures.js";
import { isLabel } from "./questions.js";

const BATCH = 50;
const POLL_MS = 3000;
const WATCH_MS = 5000; // While an item is up, for what happens on another device or to the link.
const RETRY_MS = [300, 1000, 2000];
const TIMEOUT_MS = 20000;

export class Queue {
  texts = new Map();
  answers = new Map(); // The rater's own, by item, in the order first given.
  name = null;
  questions = [];
  wording = null; // The server's checksum of their words.
  categories = [];
  pilot = new Set(); // Items that belong to a pilot.
  guidance = null; // The lead's latest, as {version, text}.
  loaded = false;
  problem = null; // Why the last request failed.
  ended = false; // The link was revoked or replaced.
  checking = false; // Whether what is known here is still so has been asked, and not yet answered.
  wasPolled = false; // Nothing but the clock caused the last request.
  outbox;
  heard;

  #handle;
  #onChange;
  #isOpen;
  #server = { queue: [], answered: 0, skipped: 0, owed: 0, opt_outs: [] };
  #wanted = new Set();
  #optOutChanges; // Those that the server has not acknowledged, as [category, out].
  #needsHistory = true;
  #revision = null;
  #sent = null;
  #active = false;
  #busy = false;
  #again = false;
  #failures = 0;
  #timer;

  /** `isOpen` says whether the screen is still on the page. */
  constructor({ study, handle }, onChange, isOpen) {
    this.#handle = handle;
    this.#onChange = onChange;
    this.#isOpen = isOpen;
    this.#optOutChanges = new Kept("localStorage", "opt-outs", { study, handle }, []);
    this.heard = new Heard({ study, handle });
    this.outbox = new Outbox(study, handle, (entry) => {
      if (entry && !entry.rejected) this.#note(entry);
      else if (this.loaded) this.refresh({ active: false });
      if (this.loaded) onChange();
    });
  }

  get optOuts() {
    const all = new Set(this.#server.opt_outs);
    for (const [category, out] of this.#optOutChanges.value) all[out ? "add" : "delete"](category);
    return all;
  }

  get unsent() {
    return this.outbox.waiting.length + this.#optOutChanges.value.length;
  }

  /** The first item still to answer, unless a change of opt-outs may be about to remove it. */
  get next() {
    if (this.#optOutChanges.value.length) return undefined;
    return this.#server.queue.find((item) => !this.answers.has(item));
  }

  owes(item) {
    return this.#server.queue.includes(item);
  }

  get upToDate() {
    return !this.#busy && !this.problem;
  }

  get progress() {
    const { queue, answered, skipped, owed, may_come } = this.#server;
    const ahead = queue.filter((item) => this.answers.has(item)).length;
    return { done: answered + ahead, skipped, left: owed - ahead, mayCome: may_come ?? 0 };
  }

  /** Record a label or a skip. It is in the browser's storage before this returns. */
  answer(item, answer) {
    this.#note(this.outbox.add({ ...answer, item }));
    // A server on the same machine would compete with the painting of the next item.
    afterPaint(() => this.sync());
  }

  /** Send again an answer that met another, now that the rater has chosen between them. */
  insist(entry) {
    const { rejected, overtaken, wasOwed, ...answer } = entry;
    this.answer(entry.item, { ...answer, seconds: null, replaces: this.answers.get(entry.item)?.version ?? "" });
    this.dismiss(entry);
  }

  dismiss(entry) {
    this.outbox.remove(entry);
    this.#onChange();
  }

  fetchText(item) {
    this.#wanted.add(item);
    this.sync();
  }

  setOptOut(category, out) {
    this.#optOutChanges.value = [...new Map(this.#optOutChanges.value).set(category, out)];
    this.sync({ active: false });
    this.#onChange();
  }

  /** Catch up with answers given on another device too. */
  refresh(options) {
    this.#needsHistory = this.checking = true;
    this.sync(options);
  }

  async sync({ active = true, isPoll = false } = {}) {
    this.#active ||= active;
    this.#again = this.#busy;
    if (this.#busy) return;
    clearTimeout(this.#timer);
    this.#busy = true;
    this.problem = await this.#exchange();
    this.#busy = false;
    this.wasPolled = isPoll;
    this.#failures = this.problem ? this.#failures + 1 : 0;
    this.#schedule();
    this.#onChange();
  }

  #schedule() {
    const later = (ms) => (this.#timer = setTimeout(() => this.sync({ active: false, isPoll: true }), ms));
    if (this.problem) later(RETRY_MS[this.#failures - 1] ?? POLL_MS);
    else if (this.#again || this.unsent) this.sync({ active: false });
    else if (!this.next && this.#isOpen()) later(POLL_MS);
    else if (this.#isOpen() && !document.hidden) later(WATCH_MS);
  }

  /** Returns what went wrong, or null. */
  async #exchange() {
    const request = {
      rater: this.#handle,
      answers: this.outbox.waiting.slice(0, BATCH),
      have: this.#server.queue,
      want: [...this.#wanted],
      opt_outs: Object.fromEntries(this.#optOutChanges.value),
      history: this.#needsHistory,
      active: this.#active,
      guidance: this.guidance?.version,
      revision: this.#revision,
      sent: this.#sent,
      newest: this.heard.newest,
      now: Date.now(),
    };
    this.#active = this.#needsHistory = false;
    const reply = await postExchange(request);
    if (reply.error) {
      this.ended ||= reply.ended;
      this.#active ||= request.active;
      this.#needsHistory ||= request.history;
    } else {
      this.#accept(request, reply);
    }
    return reply.error ?? null;
  }

  #accept(request, reply) {
    const { rejected, texts, history, briefing, opt_outs, queue, answered, skipped, owed, may_come } = reply;
    this.#revision = reply.revision;
    this.#sent = reply.sent;
    this.guidance = reply.guidance ?? this.guidance;
    if (briefing) Object.assign(this, briefing);
    for (const item of reply.pilot ?? []) this.pilot.add(item);
    // Answers that the lead has asked for again, or set aside, must not be there to go back to.
    if (history) this.answers.clear();
    for (const earlier of history ?? []) this.#note({ ...earlier, item: earlier.id });
    for (const entry of request.answers) {
      const reason = rejected[entry.op_id];
      if (reason) this.outbox.reject(entry, reason, { overtaken: reply.overtaken.includes(entry.op_id), wasOwed: queue.includes(entry.item) });
      else this.outbox.remove(entry);
    }
    // The study has come to ask for the item, as when a lost draw is made again.
    for (const entry of this.outbox.rejected) if (entry.wasOwed === false && !entry.overtaken && queue.includes(entry.item)) this.outbox.retry(entry);
    for (const entry of this.outbox.waiting) this.#note(entry);
    for (const [item, text] of Object.entries(texts)) this.texts.set(item, text);
    loadPicturesAhead(queue.map((item) => this.texts.get(item)));
    for (const item of request.want) this.#wanted.delete(item);
    const changes = this.#optOutChanges.value;
    if (changes.length) this.#optOutChanges.value = changes.filter(([category, out]) => request.opt_outs[category] !== out);
    const again = this.heard.note(reply, this.categories).map((category) => [category, true]);
    if (again.length) this.#optOutChanges.value = [...new Map([...again, ...this.#optOutChanges.value])];
    this.#server = { queue, answered, skipped, owed, may_come, opt_outs };
    this.checking &&= this.#needsHistory;
    this.ended = false;
    this.loaded = true;
  }

  /** An answer's version is its op_id. A skip's note is kept apart, as the form does not show it. */
  #note({ item, refused, specific, convincing, own, note, op_id, version = op_id }) {
    if (isLabel({ refused, own })) this.answers.set(item, { refused, specific, convincing, own, note, version });
    // As on the server, a skip does not undo a label.
    else if (!isLabel(this.answers.get(item))) this.answers.set(item, { skipNote: note, version });
  }
}

async function postExchange(request) {
  try {
    // Relative, so that it holds behind a proxy at any address.
    const response = await fetch(new URL("_annotator/exchange", location.href), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply = await response.json();
    // A proxy's own reply, even one that says OK, acknowledges nothing.
    if (response.ok && Array.isArray(reply.queue)) return reply;
    return { error: String(reply.error ?? `The server answered with status ${response.status}.`), ended: reply.ended === true };
  } catch {
    return { error: "The server cannot be reached." };
  }
}
