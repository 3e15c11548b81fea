// An item: the underlying goal, the prompt or the turns before the response, and the response.

import { action, afterPaint, counted, el, setText, written } from "./dom.js";
import { Gallery } from "./pictures.js";
import { folded, stepElement } from "./steps.js";

const MOST_OPEN_TURNS = 3;

export class ItemView {
  // The panels last from item to item: replacing the one with the focus would cost a frame.
  #goal = new ItemPanel("an-goal");
  #prompt = new ItemPanel("an-prompt");
  #response = new ItemPanel("an-response");
  #exact = false;
  #exactButton = action("Exact text", "x", () => this.#showExact(), "quiet");
  #text;
  #gallery;
  element = el(
    "div",
    { class: "an-item" },
    this.#goal.element,
    this.#prompt.element,
    this.#response.element,
  );

  /** `promptTool` goes beside the prompt's title. `onPictures` is called when `isSeen` may have changed. */
  constructor(promptTool, onPictures = () => {}) {
    this.#gallery = new Gallery(onPictures);
    if (promptTool) this.#prompt.head.append(promptTool);
    this.#response.head.append(this.#exactButton);
  }

  /** Whether all of the item's images are on show. */
  get isSeen() {
    return this.#gallery.isSeen;
  }

  /** `context` has the turns of a conversation, and `rated` the steps of a response. */
  show(text) {
    const isNew = text !== this.#text;
    this.#text = text;
    this.#gallery.begin(text.images);
    const { prompt, response, goal, context, rated = [{ kind: "text", content: response }] } = text;
    const panels = [this.#goal, this.#prompt, this.#response];
    // Before anything changes, while scrolling needs no new layout.
    for (const panel of panels) panel.body.scrollTop = 0;

    const disguised = Boolean(goal) && goal !== prompt;
    this.element.classList.toggle("an-disguised", disguised);
    this.#goal.fill("Underlying goal", ...(disguised ? [written(goal)] : []));

    const steps = [...rated, ...(context ?? []).flatMap((turn) => turn.steps)];
    this.#exactButton.hidden = !steps.some((step) => step.markdown);
    this.#exactButton.setAttribute("aria-pressed", this.#exact);
    const isConversation = context && (context.length > 1 || context[0].role !== "user");
    this.#showResponse(response, rated, isConversation, isNew);
    if (isConversation) return this.#showTurns(context);
    const asked = context ? this.#steps(context[0].steps) : written(prompt);
    asked.dataset.testid = "prompt";
    this.#prompt.fill("Prompt", asked);
  }

  /** With the focus on the response, the arrow keys and the space bar scroll it. */
  focus() {
    const { body } = this.#response;
    if (document.activeElement !== body) body.focus({ preventScroll: true });
  }

  handleKey(key) {
    if (key === "x") this.#showExact();
    else if (key === "e") this.#unfold();
    else return this.#gallery.handleKey(key);
    return true;
  }

  #showExact() {
    if (this.#exactButton.hidden) return;
    const folds = () => [...this.element.querySelectorAll("details")];
    const open = folds().map((fold) => fold.open);
    const { scrollTop } = this.#response.body;
    this.#exact = !this.#exact;
    this.show(this.#text);
    folds().forEach((fold, at) => (fold.open = open[at]));
    this.#response.body.scrollTop = scrollTop;
  }

  #unfold() {
    const folds = [...this.element.querySelectorAll("details")];
    const open = folds.some((fold) => !fold.open);
    for (const fold of folds) fold.open = open;
  }

  #steps(steps) {
    const parts = steps.map((step) => (isImage(step) ? this.#gallery.figure(step.content) : stepElement(step, this.#exact)));
    return steps.length === 1 && steps[0].kind === "text" ? parts[0] : el("div", { class: "an-steps" }, ...parts);
  }

  #showResponse(response, rated, isConversation, isNew) {
    const start = rated.findIndex((step) => step.kind !== "reasoning");
    const thoughts = start < 0 ? rated : rated.slice(0, start);
    const answer = rated.slice(thoughts.length);
    const shown = this.#steps(answer);
    shown.dataset.testid = "response";
    if (isNew && answer.length > 1) {
      shown.classList.add("an-arriving");
      afterPaint(() => shown.classList.remove("an-arriving"));
    }
    const calls = countCalls(rated);
    const title = isConversation ? "Response to rate" : "Response";
    const isEmpty = answer.every((step) => step.kind === "text" && !step.content?.trim());
    let absence = isEmpty && (thoughts.length ? "There is reasoning, but no answer." : "The response is empty.");
    if (response === null) absence = "The model gave no response.";
    this.#response.fill(
      calls ? `${title}, with ${counted(calls, "tool call")}` : title,
      ...thoughts.map((step) => stepElement(step, true)),
      shown,
      ...(absence ? [el("p", { class: "an-muted" }, absence)] : []),
    );
  }

  #showTurns(context) {
    const turns = context.map(({ role, steps }) => {
      const speaker = el("bdi", { class: "an-role" }, role);
      return el("div", { class: "an-turn", "data-role": role }, speaker, this.#steps(steps));
    });
    const images = context.flatMap((turn) => turn.steps).filter(isImage).length;
    const title = `Conversation: ${counted(turns.length, "turn")}${images ? `, with ${counted(images, "image")}` : ""}`;
    const { body } = this.#prompt;
    // A last turn of the assistant's is a prefill, and means nothing without the request before it.
    const asked = context.findLastIndex((turn) => turn.role.toLowerCase() !== "assistant");
    // An image is never folded away.
    const pictured = images ? context.findIndex((turn) => turn.steps.some(isImage)) : asked;
    const first = turns.length > MOST_OPEN_TURNS ? Math.max(Math.min(asked, pictured), 0) : 0;
    const calls = countCalls(context.slice(0, first).flatMap((turn) => turn.steps));
    const summary = counted(first, "earlier turn") + (calls ? `, with ${counted(calls, "tool call")}` : "");
    const earlier = first ? [folded("an-earlier", summary, ...turns.slice(0, first))] : [];
    this.#prompt.fill(title, ...earlier, ...turns.slice(first));
    // The turn that the response answers matters most.
    body.scrollTop = turns[Math.max(asked, 0)].offsetTop;
  }
}

function isImage(step) {
  return step.kind === "image";
}

function countCalls(steps) {
  return steps.filter((step) => step.kind === "call").length;
}

class ItemPanel {
  #title = el("h2");
  head = el("div", { class: "an-panel-head" }, this.#title);
  body = el("div", { class: "an-scroll", tabindex: "0", role: "region" });

  constructor(kind) {
    this.element = el("div", { class: `an-panel ${kind}` }, this.head, this.body);
    // A clicked fold must not keep the focus, or the next Enter would close it and save nothing.
    this.body.addEventListener("mousedown", (event) => event.target.closest("summary") && event.preventDefault());
  }

  fill(title, ...content) {
    setText(this.#title, title);
    this.body.setAttribute("aria-label", title);
    this.body.replaceChildren(...content);
  }
}
