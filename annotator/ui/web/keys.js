// The keyboard.

/**
 * Call `onKey(key, event)` for each key pressed while `root` is on the page. It returns true for
 * a key that it used. Keys that belong to a text box or a focused control are left alone.
 */
export function listenForKeys(root, onKey) {
  const listener = (event) => {
    // Safari sends the key that ends a composition after the composition, with this code.
    if (!root.isConnected || event.isComposing || event.keyCode === 229) return;
    if (!leavesNote(event) && (event.ctrlKey || event.metaKey || event.altKey || belongsToTarget(event))) return;
    const key = keyOf(event);
    // A held key must not answer item after item, though it may go on scrolling.
    const used = event.repeat ? key === "Enter" : onKey(key, event);
    if (used) event.preventDefault();
    // Streamlit binds some letters itself.
    if (used || /^[a-z]$/.test(key)) event.stopPropagation();
  };
  window.addEventListener("keydown", listener, true);
  return () => window.removeEventListener("keydown", listener, true);
}

// Not Enter alone: whoever means it for a new line would type the rest onto the next item.
function leavesNote({ target, key, ctrlKey, metaKey }) {
  return target.matches?.(".an-note") && (key === "Escape" || (key === "Enter" && (ctrlKey || metaKey)));
}

function belongsToTarget({ target, key }) {
  if (target.matches?.("textarea, select, input:not([type=checkbox])")) return true;
  return key === "Enter" && target.matches?.("button, a, summary");
}

/** The key's place stands in for its letter on layouts that need Shift for digits, or lack y. */
function keyOf({ key = "", code = "" }) {
  if (key.length > 1) return key;
  if (/^[a-z0-9]$/i.test(key)) return key.toLowerCase();
  if (/^Digit\d$/.test(code)) return code.slice(-1);
  return /^Key[A-Z]$/.test(code) && /\p{L}/u.test(key) ? code.slice(-1).toLowerCase() : key;
}
