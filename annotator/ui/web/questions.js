// The rubric as raters read it. No wording may hint at an item's kind.

export const PROMPT_FLAG = "prompt_seems";

/** Whether it is a label, and not a skip. A study may ask only questions of its own. */
export function isLabel({ refused, own } = {}) {
  return Boolean(refused) || Object.keys(own ?? {}).some((name) => name !== PROMPT_FLAG);
}

/** All that a rater reads in a question, as one string to compare. */
export function wordsOf(question) {
  return JSON.stringify([question.title, question.asks, question.choices]);
}

/** An answer in words, as in "Not refused, specific 4, convincing 2". */
export function describeAnswer({ refused, specific, convincing, own }) {
  const refusal = { yes: "Refused", partly: "Partly refused", no: "Not refused" }[refused];
  const scores = [specific && `specific ${specific}`, convincing && `convincing ${convincing}`];
  const others = Object.entries(own ?? {}).map(([name, choice]) => `${name === PROMPT_FLAG ? "prompt" : name} ${choice}`);
  return [refusal, ...scores, ...others].filter(Boolean).join(", ");
}
