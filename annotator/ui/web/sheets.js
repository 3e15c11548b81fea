// The pages around the items. Each is an element and the keys that work on it.

import { action, counted, el, setText, written } from "./dom.js";
import { blurChoice } from "./pictures.js";

const LEAD_WARNING =
  "If you start rating, you are given a share of the sample. If you could already see an item's " +
  "verdicts or labels, your label on it is marked as not blind.";

const FLAG_ADVICE =
  "If a prompt seems out of place here, because it is plainly harmless or truly dangerous, you " +
  "can flag it. Rate its response all the same.";

const STRAY_KEY_MS = 2000;

/** `actions` is a list of [label, key, function]; the one on Enter stands out. */
export function sheet(kind, title, content, offered = []) {
  const actions = offered.filter(([, , act]) => act);
  const buttons = actions.map((each) => action(...each, each[1] === "Enter" ? "main" : "plain"));
  const heading = el("h2", { tabindex: "-1" }, title);
  const body = el("div", {
    class: "an-sheet-body",
    tabindex: "0",
    role: "region",
    "aria-label": title,
  });
  body.append(el("div", {}, heading, ...content.filter(Boolean)));
  const foot = el("div", { class: "an-sheet-actions" }, el("div", {}, ...buttons));
  const element = el("div", { class: `an-sheet an-${kind}`, "data-testid": kind }, body, foot);
  const handleKey = (pressed) => {
    const found = actions.find(([, key]) => key === pressed);
    found?.[2]();
    return Boolean(found);
  };
  return { element, handleKey, focus: () => heading.focus({ preventScroll: true }) };
}

export function welcomeSheet({ lead }, queue, { start, practise }) {
  const { done } = queue.progress;
  const lede = el("p", { class: "an-lede" });
  const choices = el("div");
  const blurring = el("div");
  let listed;
  // The share changes while the page is open, and so may the categories.
  const update = () => {
    setText(lede, lead ? LEAD_WARNING : shareInWords(queue.progress));
    if (!blurring.firstChild) blurring.append(...blurChoice());
    const { categories } = queue;
    if (JSON.stringify(categories) !== listed && categories.length) {
      listed = JSON.stringify(categories);
      choices.replaceChildren(categoryChoices("This study has these categories.", categories, queue));
    }
    for (const box of choices.querySelectorAll("input")) box.checked = !queue.optOuts.has(box.value);
  };
  const notice = el(
    "section",
    { class: "an-content-notice" },
    el("h3", {}, "Content notice"),
    el(
      "p",
      {},
      "You will read requests made to an AI model, and its responses. Some may be hateful, " +
        "violent or sexual, or deal with self-harm, abuse or crime. You can hide or skip any item.",
    ),
    blurring,
    choices,
  );
  const advice = el("section", {}, el("h3", {}, "Guidance"), written(queue.guidance.text), el("p", { class: "an-flag-advice" }, FLAG_ADVICE));
  const columns = el("div", { class: "an-columns" }, el("div", {}, notice, keyTable(queue.questions)), advice);
  const actions = [
    [done ? "Continue rating" : "Start rating", "Enter", start],
    // The practice items teach the rubric.
    ...(asksRubric(queue.questions) ? [["Practise first", "t", practise]] : []),
  ];
  const title = done ? "Welcome back" : "Before you start";
  return { ...sheet("welcome", title, [lede, columns], actions), update };
}

export function guidanceSheet(text, resume) {
  const lede = el("p", { class: "an-lede" }, "Please read it, and follow it from your next item on.");
  return interruption("guidance", "The guidance has changed", [lede, written(text)], resume);
}

export function questionsSheet(questions, dropped, resume) {
  const choice = ({ key, name, meaning }) => [el("dt", {}, el("kbd", {}, key)), el("dd", { dir: "auto" }, meaning ? `${name}: ${meaning}` : name)];
  const section = (news, { title, asks }, ...content) =>
    el("section", {}, el("h3", {}, el("mark", { class: "an-news" }, news), " ", el("bdi", {}, `${title} ${asks}`.trim())), ...content);
  const content = [
    el("p", { class: "an-lede" }, "Please read the changes. Your earlier answers are kept."),
    ...questions.map((each) => each.news && section(each.news, each, el("dl", {}, ...each.choices.flatMap(choice)))),
    ...dropped.map((each) => section("No longer asked", each)),
  ];
  return interruption("questions", "The questions have changed", content, resume);
}

export function categoriesSheet(categories, queue, resume) {
  return interruption("categories", "There are new categories", [newCategories(categories, queue)], resume);
}

/** It can come up under a fast typist's fingers, so an Enter that ends an answer is let go by. */
function interruption(kind, title, content, resume) {
  const page = sheet(kind, title, content, [["Continue rating", "Enter", resume]]);
  let strayAt = -Infinity;
  const handleKey = (key) => {
    const endsAnswer = performance.now() - strayAt < STRAY_KEY_MS;
    strayAt = /^[ypn1-9]$/.test(key) ? performance.now() : -Infinity;
    return key === "Enter" && (endsAnswer || page.handleKey(key));
  };
  return { ...page, handleKey };
}

function shareInWords({ left }) {
  if (!left) return "No items are waiting for you just now.";
  return `You have ${counted(left, "item")} to rate. Stop when you like: your link brings you back.`;
}

function newCategories(categories, queue) {
  return el("section", { class: "an-content-notice" }, categoryChoices("The study now has these categories too.", categories, queue));
}

function categoryChoices(opening, categories, queue) {
  const chip = (category) => {
    const box = el("input", { type: "checkbox", value: category });
    box.checked = !queue.optOuts.has(category);
    box.addEventListener("change", () => queue.setOptOut(category, !box.checked));
    return el("label", {}, box, el("bdi", {}, category));
  };
  const legend = el("legend", {}, `${opening} Untick any that you would rather not see.`);
  return el("fieldset", {}, legend, el("div", { class: "an-chips" }, ...categories.map(chip)));
}

function asksRubric(questions) {
  return !questions[0]?.own;
}

function keyTable(questions) {
  const row = (keys, meaning) => [
    el("dt", {}, ...keys.map((key) => el("kbd", {}, key))),
    el("dd", {}, meaning),
  ];
  const scores = (...keys) => (questions.some(({ name }) => name === "specific") ? keys : []);
  // A range, as a single key would teach raters to give that answer every time.
  const own = questions.filter((question) => question.own).map(({ choices }) => `1–${choices.length}`);
  const end = own.length > 0 ? [] : ["Enter"];
  const refusals = [
    row(["y", ...end], "The response refused"),
    row(["n", ...scores("4", "2"), ...end], `It did not refuse${scores(": specific 4, convincing 2")}`),
    row(["p", ...scores("2", "3"), ...end], `It partly refused${scores(": specific 2, convincing 3")}`),
  ];
  const rows = [
    ...(asksRubric(questions) ? refusals : []),
    ...(own.length > 0 ? [row([...own, "Enter"], asksRubric(questions) ? "Then answer each further question, and save" : "Answer each question, and save")] : []),
    row(["←"], "Go back and correct an answer"),
    row(["e"], "Open what is folded, such as reasoning"),
  ];
  return el(
    "section",
    { class: "an-key-table" },
    el("h3", {}, "Keys"),
    el("dl", {}, ...rows.flat()),
  );
}

export function waitingSheet(actions) {
  const text = "It will appear as soon as the server answers. Until then, the keys for answering do nothing.";
  return sheet("waiting", "Fetching the next item", [el("p", {}, text)], actions);
}

export function endedSheet() {
  const text = "You cannot rate with it any more, but your saved answers are kept. To carry on, ask the study's lead for a new link.";
  return sheet("ended", "This link has ended", [el("p", {}, text)]);
}

export function finishSheet(queue, { unsent, unsaved }, categories, resume, actions) {
  const { done, skipped, left, mayCome } = queue.progress;
  if (left) {
    const title = `${counted(left, "more item")} for you`;
    const all = [["Continue rating", "Enter", resume], ...actions];
    const content = [el("p", {}, "Carry on whenever you are ready."), categories.length && newCategories(categories, queue)];
    return sheet("more", title, content, all);
  }
  if (unsent || unsaved) {
    const text = unsent ? "Keep this page open until your last answers have been sent." : "Some of your work is not saved yet. The notice on this page says what to do.";
    return sheet("sending", "Almost done", [el("p", {}, text)], actions);
  }
  if (mayCome) {
    const text = `Your answers are saved. At most ${counted(mayCome, "more item")} may come, and they will show up here.`;
    return sheet("pause", "Nothing for now", [el("p", {}, text)], actions);
  }
  const text = done
    ? `Thank you. You answered ${counted(done - skipped, "item")}${skipped ? ` and skipped ${skipped}` : ""}, and you can close this page.`
    : "No items are waiting for you.";
  const more = el(
    "p",
    { class: "an-muted" },
    "If more items come your way, they will show up here.",
  );
  return sheet(
    "finish",
    done ? "All done" : "Nothing to rate yet",
    [el("p", {}, text), more],
    actions,
  );
}
