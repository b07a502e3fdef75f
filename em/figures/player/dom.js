// DOM helpers. The users' text only ever becomes text nodes.

/** @import { Point } from "./types.js" */

/** @type {Record<string, Point | undefined>} */
export const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/**
 * @param {string} path SVG path data in a 24 × 24 box.
 * @param {string} attributes Markup for the path's other attributes.
 */
export function createIcon(path, attributes = "") {
  const icon = createElement("span", { class: "em-icon", "aria-hidden": "true" });
  icon.innerHTML = `<svg viewBox="0 0 24 24"><path d="${path}" ${attributes}/></svg>`;
  return icon;
}

/**
 * @param {string} label
 * @param {(() => void) | null} onClick
 * @param {Node | string} content
 */
export function createButton(label, onClick, content = label) {
  const attributes = { type: "button", "aria-label": label, title: label };
  const button = createElement("button", attributes, content);
  button.onclick = onClick;
  return button;
}

/** @param {HTMLCanvasElement} canvas */
export function getContext(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * Resize `canvas` for the device pixel ratio, and return a context in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {{ width: number, height: number }} size
 */
export function resizeCanvas(canvas, { width, height }) {
  canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
  const context = getContext(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * @param {string} url
 * @param {string} fileName
 */
export function downloadUrl(url, fileName) {
  createElement("a", { href: url, download: fileName }).click();
}

export function prefersReducedMotion() {
  return matchMedia("(prefers-reduced-motion: reduce)").matches;
}
