// Building elements. Strings only ever become text nodes, so no text can turn into markup.

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

/** Text that a user wrote, exactly as written and in its own direction. */
export function written(text, attributes = {}) {
  return el("div", { class: "an-written", dir: "auto", ...attributes }, text);
}

export function keycap(key) {
  return el("kbd", { "aria-hidden": "true" }, key);
}

export function button(attributes, onClick, ...children) {
  const node = el("button", { type: "button", ...attributes }, ...children);
  // A clicked button must not keep the focus, or the next Enter would press it again.
  node.addEventListener("mousedown", (event) => event.preventDefault());
  node.addEventListener("click", onClick);
  return node;
}

const KEYCAPS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", "Control+Enter": "Ctrl+Enter" };

/** A button that shows its key. `look` is "main", "plain" or "quiet". */
export function action(label, key, onClick, look = "plain") {
  const attributes = { class: `an-action an-${look}`, "aria-keyshortcuts": key };
  return button(attributes, onClick, el("span", {}, label), keycap(KEYCAPS[key] ?? key));
}

/** Screen readers announce a live region again whenever it is written to. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function afterPaint(callback) {
  requestAnimationFrame(() => setTimeout(callback));
}
