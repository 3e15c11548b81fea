// The second half of a double tap must not press whatever the first has put under the finger.

const DOUBLE_TAP_MS = 500;
const FINGER_PX = 24;

/** @param {HTMLElement} root */
export function ignoreStrayTaps(root) {
  /** @type {{pressed: Element, x: number, y: number, at: number} | undefined} */
  let last;
  /** @param {MouseEvent} event */
  const check = (event) => {
    const pressed = /** @type {Element} */ (event.target).closest("button, label, summary");
    // A key's click has no place.
    if (!pressed || !event.detail) return;
    const { clientX: x, clientY: y, timeStamp: at } = event;
    const isSecond =
      last && at - last.at < DOUBLE_TAP_MS && Math.hypot(x - last.x, y - last.y) < FINGER_PX;
    if (last && isSecond && pressed !== last.pressed && !covers(last.pressed, last.x, last.y)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = { pressed, x, y, at };
    }
  };
  root.addEventListener("click", check, true);
}

/**
 * Two neighbours may well be pressed in turn.
 * @param {Element} element
 * @param {number} x
 * @param {number} y
 */
function covers(element, x, y) {
  return element.contains(document.elementFromPoint(x, y));
}
