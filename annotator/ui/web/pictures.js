// An item's images: loading them ahead, blurring and enlarging them, and knowing that they are seen.

import { action, button, el, setText } from "./dom.js";
import { Kept } from "./kept.js";

// Beyond those of the items that are still to rate.
const MOST_EARLIER_PICTURES = 20;
const PICTURE_SHARE_OF_HEIGHT = 0.32; // As in pictures.css.
const PICTURE_RETRY_MS = 2000;
const PICTURE_TIMEOUT_MS = 120000;

/** One image, held in memory so that it can be shown offline. It never goes to the disk. */
class Picture {
  /** @type {{whole: HTMLImageElement, small: ImageBitmap} | null} Set once it has loaded. */
  image = null;
  /** @type {Promise<boolean> | null} */
  #loading = null;
  #address;

  /** @param {string} address */
  constructor(address) {
    this.#address = address;
  }

  /** Resolves to whether it has loaded. After a failure, the next call tries again. */
  load() {
    this.#loading ??= this.#fetch();
    return this.#loading;
  }

  release() {
    if (this.image) URL.revokeObjectURL(this.image.whole.src);
  }

  async #fetch() {
    const image = new Image();
    try {
      const response = await fetch(this.#address, { signal: AbortSignal.timeout(PICTURE_TIMEOUT_MS) });
      // An error's page fails to load as an image.
      image.src = URL.createObjectURL(await response.blob());
      await image.decode();
      // Scaled down ahead, since decoding the whole of it would delay the next item's first frame.
      const room = Math.max(innerHeight, 600) * PICTURE_SHARE_OF_HEIGHT * devicePixelRatio;
      const resizeHeight = Math.min(image.naturalHeight, Math.floor(room));
      const small = await createImageBitmap(image, { resizeHeight, resizeQuality: "high" });
      this.image = { whole: image, small };
      return true;
    } catch {
      URL.revokeObjectURL(image.src);
      this.#loading = null;
      return false;
    }
  }
}

/** @type {Map<string, Picture>} By address, with the most recently wanted last. */
const heldPictures = new Map();
/** @type {string[]} */
let comingPictures = [];
let isLoadingAhead = false;
const keptBlur = new Kept("localStorage", "blur", { study: "any", handle: "any" }, false);

/** @param {string} address */
function pictureAt(address) {
  const picture = heldPictures.get(address) ?? new Picture(address);
  heldPictures.delete(address);
  heldPictures.set(address, picture);
  return picture;
}

/** @param {string[]} wanted */
function releasePicturesBut(wanted) {
  const earlier = [...heldPictures].filter(([address]) => !wanted.includes(address));
  for (const [address, picture] of earlier.slice(0, -MOST_EARLIER_PICTURES)) {
    picture.release();
    heldPictures.delete(address);
  }
}

/**
 * Load the images of the coming items. They go one at a time, so that answers are not held up.
 * @param {({images?: string[]} | undefined)[]} texts
 */
export async function loadPicturesAhead(texts) {
  comingPictures = texts.flatMap((text) => text?.images ?? []);
  if (isLoadingAhead) return;
  isLoadingAhead = true;
  const tried = new Set();
  const untried = () => comingPictures.find((address) => !tried.has(address));
  for (let address = untried(); address; address = untried()) {
    tried.add(address);
    await pictureAt(address).load();
  }
  isLoadingAhead = false;
}

/** The choice to blur, for the page before the first item. It is empty if no image is coming. */
export function blurChoice() {
  if (!comingPictures.length) return [];
  const box = el("input", { type: "checkbox" });
  box.checked = keptBlur.value;
  box.addEventListener("change", () => {
    keptBlur.value = box.checked;
  });
  return [el("label", { class: "an-blur-choice" }, box, "Some items have images. Blur each until I ask to see it.")];
}

/** The images of the item on show. */
export class Gallery {
  /** @type {{element: HTMLElement, picture: Picture, note: HTMLElement}[]} */
  #figures = [];
  /** @type {string[]} */
  #addresses = [];
  #isRevealed = false;
  #enlarged = -1;
  #onChange;

  /** @param {() => void} onChange Called when `isSeen` may have changed. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Whether every image has loaded and is in the clear. Until then, nobody may answer. */
  get isSeen() {
    return this.#figures.every(({ picture }) => picture.image && !this.#isBlurred);
  }

  get #isBlurred() {
    return keptBlur.value && !this.#isRevealed;
  }

  /**
   * Start on an item, or on the same one again.
   * @param {string[]} addresses
   */
  begin(addresses = []) {
    if (addresses !== this.#addresses) this.#isRevealed = false;
    this.#addresses = addresses;
    this.#figures = [];
    this.#enlarged = -1;
    if (addresses.length) releasePicturesBut([...addresses, ...comingPictures]);
  }

  /** @param {string} address */
  figure(address) {
    const at = this.#figures.length;
    const note = el("span", { class: "an-picture-note", role: "status" });
    const frame = button({ class: "an-picture-frame" }, () => this.#open(at), note);
    const tools = el(
      "div",
      { class: "an-picture-tools" },
      action("Enlarge", "i", () => this.#open(at), "quiet"),
      action("Blur", "v", () => this.#toggleBlur(), "quiet"),
    );
    const element = el("div", { class: "an-picture", "data-testid": "picture" }, frame, tools);
    const figure = { element, picture: pictureAt(address), note };
    this.#figures.push(figure);
    const load = async () => {
      const hasLoaded = await figure.picture.load();
      if (!this.#figures.includes(figure)) return;
      if (hasLoaded) return this.#changed();
      setText(note, "The image has not arrived, so this item cannot be answered yet. Trying again.");
      if (element.isConnected) setTimeout(load, PICTURE_RETRY_MS);
    };
    this.#draw(at);
    if (!figure.picture.image) load();
    return element;
  }

  /** @param {string} key */
  handleKey(key) {
    if (!this.#figures.length) return false;
    if (key === "i") this.#enlarge(this.#isBlurred ? -1 : this.#enlarged + 1);
    else if (key === "v") this.#toggleBlur();
    else if (key === "Escape" && this.#enlarged >= 0) this.#enlarge(-1);
    else return false;
    return true;
  }

  /** @param {number} at */
  #open(at) {
    this.#enlarge(this.#isBlurred || at === this.#enlarged ? -1 : at);
  }

  /** @param {number} at The image to enlarge. With no such image, all are shown in their places. */
  #enlarge(at) {
    this.#isRevealed = true;
    this.#enlarged = this.#figures[at] ? at : -1;
    this.#changed();
  }

  #toggleBlur() {
    keptBlur.value = !keptBlur.value;
    this.#isRevealed = false;
    this.#enlarged = -1;
    this.#changed();
  }

  #changed() {
    for (const at of this.#figures.keys()) this.#draw(at);
    this.#onChange();
  }

  /** @param {number} at */
  #draw(at) {
    const { element, picture, note } = this.#figures[at];
    const { image } = picture;
    const isBlurred = this.#isBlurred;
    const name = `Image ${at + 1} of this item`;
    if (image && !element.querySelector("canvas")) {
      const { width, height } = image.small;
      const canvas = el("canvas", { width, height, role: "img", "aria-label": name });
      canvas.getContext("2d", { willReadFrequently: true }).drawImage(image.small, 0, 0);
      note.before(canvas);
    }
    if (image && at === this.#enlarged && !element.querySelector("img")) {
      const whole = el("img", { src: image.whole.src, alt: name });
      note.before(whole);
    }
    element.classList.toggle("an-blurred", isBlurred);
    element.classList.toggle("an-enlarged", Boolean(image) && at === this.#enlarged);
    const [opening, blurring] = element.querySelectorAll(".an-picture-tools span");
    const sizing = at === this.#enlarged ? "Close" : "Enlarge";
    setText(opening, isBlurred ? "Show" : sizing);
    setText(blurring, keptBlur.value ? "Stop blurring" : "Blur");
    const whenLoaded = isBlurred ? "Show the image to answer" : "";
    setText(note, image ? whenLoaded : "Loading the image");
  }
}
