// A pad on which the user sprays a data set, by pointer or keyboard.

/** @import { Point, ViewContext } from "./types.js" */
import { ARROW_DIRECTIONS, createButton, createElement, resizeCanvas } from "./dom.js";
import { clamp } from "./geometry.js";
import { addOpacity, readTheme } from "./theme.js";

// Lengths are in the units of the drawn data.
const WIDTH = 160;
const HEIGHT = 100;
const BRUSH_SD = 3.2;
const KEY_STEP = 4;
const MIN_POINT_COUNT = 10;
const MAX_POINT_COUNT = 5000;
const SPRAY_COUNTS = { press: 5, move: 2, key: 10 };
const LABEL =
  "Drawing pad. Drag to spray points, or move with the arrow keys and spray with Space.";

export class DrawingPad {
  /** @type {Point[]} */
  #points = [];
  /**
   * The index of each stroke's first point.
   * @type {number[]}
   */
  #strokeStarts = [];
  /** @type {Point} */
  #brush = [WIDTH / 2, HEIGHT / 2];
  #canvas = createElement("canvas", { tabindex: 0, role: "application", "aria-label": LABEL });
  #status = createElement("span", { "aria-live": "polite" });
  #resizeObserver = new ResizeObserver(() => this.refresh());
  #submitButton;

  /** @param {ViewContext} context */
  constructor({ root, send }) {
    this.root = root;
    this.#submitButton = createButton("Use these points", () => send(this.#points));
    this.#submitButton.className = "em-main";
  }

  start() {
    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#strokeStarts.push(this.#points.length);
      this.#moveBrush(event);
      this.#sprayPoints(SPRAY_COUNTS.press);
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.#moveBrush(event);
      this.#sprayPoints(SPRAY_COUNTS.move);
    };
    canvas.onkeydown = (event) => this.#handleKey(event);
    canvas.onfocus = canvas.onblur = () => this.refresh();
    const controls = createElement(
      "div",
      { class: "em-controls" },
      this.#submitButton,
      createButton("Undo", () => this.#truncatePoints(this.#strokeStarts.at(-1) ?? 0)),
      createButton("Clear", () => this.#truncatePoints(0)),
      this.#status,
    );
    this.root.replaceChildren(canvas, controls);
    this.#resizeObserver.observe(canvas);
  }

  stop() {
    this.#resizeObserver.disconnect();
  }

  refresh() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const context = resizeCanvas(this.#canvas, { width, height });
    const scale = width / WIDTH;
    /** @type {(centre: Point, radius: number) => void} */
    const traceCircle = ([x, y], radius) => {
      context.beginPath();
      context.arc(x * scale, (HEIGHT - y) * scale, radius, 0, 2 * Math.PI);
    };
    context.fillStyle = context.strokeStyle = addOpacity(readTheme(this.root).foreground, 0.6);
    for (const point of this.#points) {
      traceCircle(point, 2.5);
      context.fill();
    }
    if (this.#canvas.matches(":focus-visible")) {
      traceCircle(this.#brush, 2 * BRUSH_SD * scale);
      context.stroke();
    }
    const pointCount = this.#points.length;
    this.#submitButton.disabled = pointCount < MIN_POINT_COUNT;
    this.#status.textContent = pointCount
      ? `${pointCount} points`
      : "Drag on the pad to spray a few clouds of points.";
  }

  /** @param {PointerEvent} event */
  #moveBrush({ clientX, clientY }) {
    const { left, bottom, width } = this.#canvas.getBoundingClientRect();
    this.#brush = [((clientX - left) * WIDTH) / width, ((bottom - clientY) * WIDTH) / width];
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    const [x, y] = this.#brush;
    if (direction) {
      const [dx, dy] = direction;
      this.#brush = [clamp(x + KEY_STEP * dx, 0, WIDTH), clamp(y + KEY_STEP * dy, 0, HEIGHT)];
      this.refresh();
    } else if (event.key === " ") {
      this.#strokeStarts.push(this.#points.length);
      this.#sprayPoints(SPRAY_COUNTS.key);
    } else return;
    event.preventDefault();
  }

  /** @param {number} count Normal draws around the brush, by the Box-Muller transform. */
  #sprayPoints(count) {
    for (let draw = 0; draw < count && this.#points.length < MAX_POINT_COUNT; draw++) {
      const radius = BRUSH_SD * Math.sqrt(-2 * Math.log(1 - Math.random()));
      const angle = 2 * Math.PI * Math.random();
      const x = this.#brush[0] + radius * Math.cos(angle);
      const y = this.#brush[1] + radius * Math.sin(angle);
      if (x >= 0 && x <= WIDTH && y >= 0 && y <= HEIGHT) this.#points.push([x, y]);
    }
    this.refresh();
  }

  /** @param {number} count */
  #truncatePoints(count) {
    this.#points.length = count;
    this.#strokeStarts = this.#strokeStarts.filter((start) => start < count);
    this.refresh();
  }
}
