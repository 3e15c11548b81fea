// Sends a long text to the server whenever typing pauses, so that a reload cannot lose it.
// Streamlit itself sends it only when the box is left, or at Ctrl+Enter.

/** @param {{parentElement: HTMLElement, data: {pauseMs: number}}} component */
export default function sendWhenTypingPauses({ parentElement, data }) {
  let timer = 0;
  /** @param {Event} event */
  function typed({ target }) {
    if (!(target instanceof HTMLTextAreaElement)) return;
    const send = new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true });
    clearTimeout(timer);
    timer = window.setTimeout(() => target.dispatchEvent(send), data.pauseMs);
  }
  document.addEventListener("input", typed);
  parentElement.dataset.sendsTyping = "";
  return () => document.removeEventListener("input", typed);
}
