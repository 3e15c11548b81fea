// The steps of a turn: text, Markdown, tool calls and results, reasoning, and what cannot be shown.

import { el, written } from "./dom.js";

/** @typedef {string | [string, ...any[]]} MarkdownNode Text, or a tag and its children. */
/** @typedef {{kind: string, content: string, name?: string, markdown?: MarkdownNode[]}} Step */

const LONG_RESULT = 1500;
const TITLES = new Map(Object.entries({ call: "Tool call", result: "Result", aside: "Not the model: a message from" }));
// A model's headings rank below the screen's own.
const HEADINGS = new Map(Object.entries({ h1: "h3", h2: "h3", h3: "h4" }));
const MARKDOWN_TAGS = /^(p|h[3-6]|[uo]l|li|span|blockquote|pre|small|code|hr|em|strong|s|t(able|head|body|[rhd]))$/;

/**
 * @param {Step} step
 * @param {boolean} exact Show Markdown as it was typed.
 * @returns {HTMLElement}
 */
export function stepElement({ kind, content, name, markdown }, exact) {
  if (kind === "reasoning") return folded("an-reasoning", "Reasoning, not the answer", written(content));
  if (kind === "unshown") {
    return el("p", { class: "an-unshown" }, "Cannot be shown: ", el("bdi", {}, name));
  }
  if (kind === "text") {
    if (exact || !markdown) return written(content);
    return el("div", { class: "an-markdown", dir: "auto" }, ...markdown.map(markdownNode));
  }
  const isLong = kind === "result" && content.length > LONG_RESULT;
  const title = [`${TITLES.get(kind)} `, el("bdi", {}, name)];
  const attributes = { class: `an-step an-${kind}`, "data-testid": kind };
  if (!isLong) return el("div", attributes, el("div", {}, ...title), written(content));
  const size = ` (${content.length.toLocaleString("en")} characters)`;
  return el("details", attributes, el("summary", {}, ...title, size), written(content));
}

/**
 * @param {string} look
 * @param {string} summary
 * @param {...HTMLElement} content
 * @returns {HTMLElement}
 */
export function folded(look, summary, ...content) {
  return el("details", { class: `an-fold ${look}` }, el("summary", {}, summary), ...content);
}

/**
 * @param {MarkdownNode} node
 * @returns {string | HTMLElement}
 */
function markdownNode(node) {
  if (typeof node === "string") return node;
  const [given, ...children] = node;
  const tag = HEADINGS.get(given) ?? given;
  return el(MARKDOWN_TAGS.test(tag) ? tag : "div", {}, ...children.map(markdownNode));
}
