// Asking before the lead leaves something unsaved behind.

/**
 * Covers closing the tab, reloading and Streamlit's links to other pages, which load no document.
 * @param {() => boolean} isUnsaved
 * @param {() => boolean} mayLeave Asks the lead.
 * @param {AbortSignal} signal
 */
export function guardLeaving(isUnsaved, mayLeave, signal) {
  window.addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault(), { signal });
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    if (!(event.target instanceof Element && event.target.closest("a[href]")) || mayLeave()) return;
    event.preventDefault();
    event.stopPropagation();
  };
  window.addEventListener("click", onClick, { capture: true, signal });
}
