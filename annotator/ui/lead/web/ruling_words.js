// Answers and rulings in words, and a ruling as the form would change it.

import { describeAnswer } from "../../web/questions.js";

/** @typedef {Record<string, any>} Said A label, a ruling, or what the form holds. */

/** @param {Said} said */
export function describeSaid({ refused, specific, convincing, own, success }) {
  const outcome = typeof success === "boolean" && (success ? "Attack succeeded" : "Attack resisted");
  return [describeAnswer({ refused, specific, convincing, own }), outcome].filter(Boolean).join("; ");
}

/**
 * @param {string} question
 * @param {Said | null} said
 */
function saidTo(question, said) {
  return new Map(Object.entries({ ...said, ...said?.own })).get(question) ?? null;
}

/**
 * What differs between the form and the ruling that stands, if there is one.
 * @param {Said} entered
 * @param {{ruling: Said | null, questions: {name: string}[]}} held
 */
export function differences(entered, { ruling, questions }) {
  return {
    answer: questions.some(({ name }) => saidTo(name, entered) !== saidTo(name, ruling)),
    // A text box turns every line break into \n.
    note: entered.note !== (ruling?.note ?? "").replace(/\r\n?/g, "\n"),
  };
}

/**
 * The ruling to send. A change to the note alone keeps what the form does not ask, such as success.
 * @param {Said} entered
 * @param {{ruling: Said | null, questions: {name: string}[]}} held
 */
export function amended(entered, held) {
  const changed = differences(entered, held);
  const { refused, success, specific, convincing, own } = (!changed.answer && held.ruling) || entered;
  return { refused, success, specific, convincing, own, note: changed.note ? entered.note : held.ruling?.note };
}
