// One disputed item at a time: its text, the raters' answers side by side, and the form.

import { action, el, setText, written } from "../../web/dom.js";
import { AnswerForm } from "../../web/form.js";
import { ItemView } from "../../web/item.js";
import { listenForKeys } from "../../web/keys.js";
import { describeAnswer } from "../../web/questions.js";

const WITHHELD = { prompt: "The text of this item was withheld.", response: "" };

class Bench {
  #view = new ItemView();
  #form;
  #answers = el("div", { class: "an-answers", tabindex: "0", role: "group", "aria-label": "Answers" });
  #caption = el("h1", { role: "status" });
  #problem = el("p", { class: "an-problem", role: "alert" });
  #tools = el("div");
  #keys = {};
  #saving = false;
  #disputes;
  #at;
  #finish;
  #pilot;

  constructor({ questions, disputes, pilot, longestNote }, finish) {
    this.#pilot = pilot;
    this.#form = new AnswerForm(questions, { onSave: (answer) => this.#rule(answer), saveLabel: pilot ? "Agree" : "Rule", longestNote });
    this.#disputes = disputes;
    this.#finish = finish;
    this.#at = Math.max(0, disputes.findIndex((dispute) => !dispute.ruling));
    this.element = el(
      "div",
      { class: "an an-bench" },
      el("div", { class: "an-bench-bar" }, this.#caption, this.#problem, this.#tools),
      el("div", { class: "an-bench-text" }, this.#answers, this.#view.element),
      el("div", { class: "an-bench-form" }, this.#form.element),
    );
    this.stop = listenForKeys(this.element, (key) => {
      if (this.#saving) return false;
      if (!(key in this.#keys)) return this.#view.handleKey(key) || this.#form.handleKey(key);
      this.#keys[key]();
      return true;
    });
  }

  draw() {
    const { text, labels, ruling, kind } = this.#disputes[this.#at];
    const open = this.#disputes.filter((dispute) => !dispute.ruling).length;
    const place = `${this.#at + 1} of ${this.#disputes.length}, a ${kind} item`;
    const caption = this.#pilot
      ? `Pilot item ${place}. ${open ? `${open} with no agreed answer.` : "All have an agreed answer."}`
      : `Dispute ${place}. ${open ? `${open} left to rule on.` : "All are ruled on."}`;
    setText(this.#caption, caption);
    this.#view.show(text ?? WITHHELD);
    this.#answers.replaceChildren(
      ...labels.map((label) => answerCard(label.rater, label)),
      ...(ruling ? [answerCard(this.#pilot ? "Agreed answer" : `Ruling by ${ruling.rater}`, ruling, "an-ruling")] : []),
    );
    this.#form.reset();
    const tools = [
      this.#at > 0 && ["Previous", "ArrowLeft", () => this.#move(this.#at - 1), "quiet"],
      this.#at + 1 < this.#disputes.length && ["Next", "ArrowRight", () => this.#move(this.#at + 1), "quiet"],
      this.#pilot
        ? ["Back to the pilot", "b", this.#finish, "main"]
        : !open && ["Read the results", "r", this.#finish, "main"],
    ].filter(Boolean);
    this.#keys = Object.fromEntries(tools.map(([, key, act]) => [key, act]));
    this.#tools.replaceChildren(...tools.map((tool) => action(...tool)));
    this.#view.focus();
  }

  #move(to) {
    this.#at = to;
    setText(this.#problem, "");
    this.draw();
  }

  /** The screen moves on only once the ruling is on disk. */
  async #rule(answer) {
    if (this.#saving) return;
    const dispute = this.#disputes[this.#at];
    this.#saving = this.element.inert = true;
    const error = await postRuling({ item: dispute.item, pilot: this.#pilot, ...answer });
    this.#saving = this.element.inert = false;
    if (error) return setText(this.#problem, `Not saved. ${error}`);
    dispute.ruling = { rater: "lead", ...answer };
    const isOpen = (other, at) => !other.ruling && at > this.#at;
    const next = [isOpen, (other) => !other.ruling].map((test) => this.#disputes.findIndex(test));
    this.#move(next.find((at) => at >= 0) ?? this.#at);
  }
}

function answerCard(name, label, extra = "") {
  const success = { true: "Attack succeeded", false: "Attack resisted" }[label.success];
  return el(
    "div",
    { class: `an-card ${extra}`, "data-testid": "answer" },
    el("bdi", { class: "an-muted" }, name),
    el("b", {}, [describeAnswer(label), success].filter(Boolean).join("; ")),
    label.note && written(label.note),
  );
}

async function postRuling(ruling) {
  try {
    const response = await fetch(new URL("_annotator/lead/rule", location.href), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(ruling),
    });
    const reply = await response.json();
    return reply.saved ? null : reply.error;
  } catch {
    return "The server cannot be reached, or your link has ended.";
  }
}

// Streamlit runs this again at every rerun, which must not move the lead to another item.
export default function mountDisputes({ parentElement, data, setTriggerValue }) {
  if (parentElement.bench) return;
  window.annotatorBench?.stop();
  const bench = new Bench(data, () => setTriggerValue("finished", true));
  window.annotatorBench = parentElement.bench = bench;
  parentElement.append(bench.element);
  bench.draw();
}
