// What outlives a view: its root element, the player's settings, the focus and full screen.
//
// Streamlit unmounts the player during a refit, and a browser leaves full screen when the
// full-screen element is removed. So the document goes full screen, and the root covers it as a
// child of the body, which Streamlit does not manage.

/** @import { PlayerState, View } from "./types.js" */
import { createElement } from "./dom.js";

/** After this long unmounted, the page's progress bar or error message is uncovered. */
const DETACHED_TIMEOUT_MS = 2500;

export class Host {
  root = createElement("div");
  /** @type {PlayerState} */
  state = { speed: 1, formula: false, truth: false, focusedLabel: null, position: null };
  /** @type {View | null} */
  view = null;
  /** The `id` of the latest data. */
  id = "";
  /** @type {HTMLElement | null} */
  parent = null;
  /** @type {(value: unknown) => void} */
  send = () => {};
  #isFullscreen = false;
  #detachedTimer = 0;

  /** @param {HTMLElement} parent */
  attach(parent) {
    if (parent === this.parent) return;
    clearTimeout(this.#detachedTimer);
    this.parent = parent;
    this.#insertRoot();
  }

  detach() {
    this.parent = null;
    this.root.dataset.detached = "";
    if (!this.#isFullscreen) this.#removeView();
    else this.#detachedTimer = setTimeout(() => this.#removeView(), DETACHED_TIMEOUT_MS);
  }

  /** @param {() => View} createView Called after the previous view has saved its state. */
  replaceView(createView) {
    this.view?.stop();
    this.view = createView();
    this.view.start();
    this.#restoreFocus();
  }

  /**
   * Record where the user last put the focus. Removing an element reports no such event.
   * @param {EventTarget | null} target
   */
  trackFocus(target) {
    const isInside = target instanceof Element && this.root.contains(target);
    this.state.focusedLabel = isInside ? (target.ariaLabel ?? "") : null;
  }

  async toggleFullscreen() {
    if (document.fullscreenElement) return document.exitFullscreen();
    await document.documentElement.requestFullscreen();
    this.setFullscreen(true);
    this.root.focus();
  }

  /** @param {boolean} isFullscreen */
  setFullscreen(isFullscreen) {
    if (isFullscreen === this.#isFullscreen) return;
    this.#isFullscreen = isFullscreen;
    if (this.parent) this.#insertRoot();
    else this.#removeView();
  }

  #insertRoot() {
    const { root, parent } = this;
    if (!parent) return;
    const isFullscreen = this.#isFullscreen;
    // The body is outside the app's theme, so the root takes the inherited values with it.
    const inherited = getComputedStyle(parent);
    for (const name of ["color", "font-family", "color-scheme", "--st-primary-color"]) {
      root.style.setProperty(name, isFullscreen ? inherited.getPropertyValue(name) : "");
    }
    parent.style.minHeight = isFullscreen ? `${parent.offsetHeight}px` : "";
    root.toggleAttribute("data-fullscreen", isFullscreen);
    delete root.dataset.detached;
    (isFullscreen ? document.body : parent).append(root);
    this.#restoreFocus();
  }

  #removeView() {
    this.view?.stop();
    this.view = null;
    this.id = "";
    this.root.remove();
    this.root = createElement("div");
  }

  #restoreFocus() {
    const label = this.state.focusedLabel;
    if (label === null) return;
    const buttons = [...this.root.querySelectorAll("button")];
    const target = buttons.find(({ ariaLabel }) => ariaLabel === label) ?? this.root;
    target.focus({ preventScroll: true });
  }
}
