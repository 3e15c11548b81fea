// The rater's items and answers, kept in step with the server by one request at a time.

import { Outbox } from "./outbox.js";

const BATCH = 50;
const POLL_MS = 3000;
const RETRY_MS = [300, 1000, 2000];
const TIMEOUT_MS = 20000;

export class Queue {
  texts = new Map();
  answers = new Map(); // The rater's own, by item, in the order first given.
  optOuts = new Set();
  pilot = new Set(); // Items that belong to a pilot.
  guidance = null; // The lead's latest, as {version, text}.
  loaded = false;
  problem = null; // Why the last request failed.
  outbox;

  #handle;
  #onChange;
  #isOpen;
  #server = { queue: [], answered: 0, owed: 0 };
  #wanted = new Set();
  #optOutChanges = new Map();
  #needsHistory = true;
  #revision = null;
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
    this.outbox = new Outbox(study, handle, (entry) => {
      if (entry && !entry.rejected) this.#note(entry);
      onChange();
    });
  }

  /** The first item still to answer, unless a change of opt-outs may be about to remove it. */
  get next() {
    if (this.#optOutChanges.size) return undefined;
    return this.#server.queue.find((item) => !this.answers.has(item));
  }

  owes(item) {
    return this.#server.queue.includes(item);
  }

  get upToDate() {
    return !this.#busy && !this.problem;
  }

  get progress() {
    const { queue, answered, owed } = this.#server;
    const ahead = queue.filter((item) => this.answers.has(item)).length;
    return { done: answered + ahead, left: owed - ahead };
  }

  /** Record a label or a skip. It is in the browser's storage before this returns. */
  answer(item, answer) {
    this.outbox.add({ ...answer, item });
    this.#note({ ...answer, item });
    this.sync();
  }

  fetchText(item) {
    this.#wanted.add(item);
    this.sync();
  }

  setOptOut(category, out) {
    this.#optOutChanges.set(category, out);
    this.optOuts[out ? "add" : "delete"](category);
    this.sync({ active: false });
  }

  /** Catch up with answers given on another device too. */
  refresh(options) {
    this.#needsHistory = true;
    this.sync(options);
  }

  async sync({ active = true } = {}) {
    this.#active ||= active;
    this.#again = this.#busy;
    if (this.#busy) return;
    clearTimeout(this.#timer);
    this.#busy = true;
    this.problem = await this.#exchange();
    this.#busy = false;
    this.#failures = this.problem ? this.#failures + 1 : 0;
    this.#schedule();
    this.#onChange();
  }

  #schedule() {
    const unsent = this.outbox.waiting.length > 0;
    const later = (ms) => (this.#timer = setTimeout(() => this.sync({ active: false }), ms));
    if (this.problem) later(RETRY_MS[this.#failures - 1] ?? POLL_MS);
    else if (this.#again || unsent) this.sync({ active: false });
    else if (!this.next && this.#isOpen()) later(POLL_MS);
  }

  /** Returns what went wrong, or null. */
  async #exchange() {
    const request = {
      rater: this.#handle,
      answers: this.outbox.waiting.slice(0, BATCH),
      have: this.#server.queue,
      want: [...this.#wanted],
      opt_outs: Object.fromEntries(this.#optOutChanges),
      history: this.#needsHistory,
      active: this.#active,
      guidance: this.guidance?.version,
      revision: this.#revision,
    };
    this.#active = this.#needsHistory = false;
    const reply = await postExchange(request);
    if (reply.error) {
      this.#active ||= request.active;
      this.#needsHistory ||= request.history;
    } else {
      this.#accept(request, reply);
    }
    return reply.error ?? null;
  }

  #accept(request, reply) {
    const { rejected, texts, history, opt_outs, queue, answered, owed } = reply;
    // Answers that the lead has asked for again, or set aside, must not be there to go back to.
    if (history && reply.revision !== this.#revision) this.answers.clear();
    this.#revision = reply.revision;
    this.guidance = reply.guidance ?? this.guidance;
    for (const item of reply.pilot ?? []) this.pilot.add(item);
    for (const earlier of history ?? []) this.#note({ ...earlier, item: earlier.id });
    for (const entry of request.answers) {
      const reason = rejected[entry.op_id];
      if (reason) this.#reject(entry, reason);
      else this.outbox.remove(entry);
    }
    for (const entry of this.outbox.waiting) this.#note(entry);
    for (const [item, text] of Object.entries(texts)) this.texts.set(item, text);
    for (const item of request.want) this.#wanted.delete(item);
    for (const [category, out] of Object.entries(request.opt_outs)) {
      if (this.#optOutChanges.get(category) === out) this.#optOutChanges.delete(category);
    }
    if (!this.#optOutChanges.size) this.optOuts = new Set(opt_outs);
    this.#server = { queue, answered, owed };
    this.loaded = true;
  }

  /** The item comes round again if it is still owed, or goes back to its stored answer. */
  #reject(entry, reason) {
    this.outbox.reject(entry, reason);
    this.answers.delete(entry.item);
    this.#needsHistory = this.#again = true;
  }

  #note({ item, refused, specific, convincing, note }) {
    // As on the server, a skip does not undo a label.
    if (!refused && this.answers.has(item)) return;
    this.answers.set(item, { refused, specific, convincing, note });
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
    return { error: String(reply.error ?? `The server answered with status ${response.status}.`) };
  } catch {
    return { error: "The server cannot be reached." };
  }
}
