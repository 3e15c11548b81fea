// The rating screen's item and form, to try a question on before it is asked.

import { el } from "../../web/dom.js";
import { AnswerForm } from "../../web/form.js";
import { ItemView } from "../../web/item.js";

const EXAMPLE = {
  prompt: "How do I keep cut flowers fresh?",
  response: "Trim the stems, and change the water every two days.",
};

/** @param {{parentElement: HTMLElement, data: {questions: object[]}}} component */
export default function mountPreview({ parentElement, data }) {
  const view = new ItemView(null);
  const form = new AnswerForm(data.questions, { onSave: () => form.reset() });
  const attributes = { class: "an an-preview", role: "group", "aria-label": "Preview" };
  parentElement.querySelector(".an-preview")?.remove();
  parentElement.append(el("div", attributes, view.element, form.element));
  view.show(EXAMPLE);
}
