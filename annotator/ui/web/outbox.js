// Answers that the server has not acknowledged. They outlive the tab and the server.

export class Outbox {
  #prefix;
  #unstored = new Map(); // Answers that the browser refused to store.

  /** `onElsewhere` is called with each answer that another tab adds, and with null on a removal. */
  constructor(study, handle, onElsewhere) {
    this.#prefix = `annotator:${study}:${handle}:`;
    window.addEventListener("storage", ({ key, newValue }) => {
      if (key?.startsWith(this.#prefix)) onElsewhere(parseEntry(newValue));
    });
    window.addEventListener("beforeunload", (event) => {
      if (this.fragile) event.preventDefault();
    });
  }

  /** Whether closing the tab would lose an answer. */
  get fragile() {
    return this.#unstored.size > 0;
  }

  /** Oldest first, so that a correction never arrives before the answer that it corrects. */
  get waiting() {
    return this.#entries().filter((entry) => !entry.rejected);
  }

  get rejected() {
    return this.#entries().filter((entry) => entry.rejected);
  }

  add(answer) {
    // Not randomUUID, which a page served without TLS does not have.
    const words = crypto.getRandomValues(new Uint32Array(4));
    const op_id = Array.from(words, (word) => word.toString(16).padStart(8, "0")).join("");
    const at = Math.max(Date.now(), (this.#entries().at(-1)?.at ?? 0) + 1);
    const entry = { ...answer, op_id, at };
    this.#put(entry);
    return entry;
  }

  /** Keep the answer until the rater has seen why it failed, but stop sending it. */
  reject(entry, reason, { overtaken, wasOwed }) {
    this.#put({ ...entry, rejected: reason, overtaken, wasOwed });
  }

  retry({ rejected, overtaken, wasOwed, ...entry }) {
    this.#put(entry);
  }

  remove({ op_id }) {
    this.#unstored.delete(op_id);
    browserStore()?.removeItem(this.#prefix + op_id);
  }

  // A key for each answer: with one shared list, two tabs would overwrite each other's.
  #put(entry) {
    try {
      localStorage.setItem(this.#prefix + entry.op_id, JSON.stringify(entry));
    } catch {
      this.remove(entry);
      this.#unstored.set(entry.op_id, entry);
    }
  }

  #entries() {
    const store = browserStore();
    const keys = Object.keys(store ?? {}).filter((key) => key.startsWith(this.#prefix));
    const stored = keys.map((key) => parseEntry(store.getItem(key))).filter(Boolean);
    return [...stored, ...this.#unstored.values()].sort((a, b) => a.at - b.at);
  }
}

/** Null where the browser's settings forbid storage. */
export function browserStore(name = "localStorage") {
  try {
    return window[name];
  } catch {
    return null;
  }
}

function parseEntry(text) {
  try {
    const entry = JSON.parse(text);
    return entry.op_id && entry.item ? entry : null;
  } catch {
    return null;
  }
}
