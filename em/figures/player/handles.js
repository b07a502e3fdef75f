// The rings that set where EM starts, moved by pointer or keyboard.

/** @import { Handles, Point } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { ARROW_DIRECTIONS, createButton } from "./dom.js";
import { clamp, toAxisUnits, toPixels } from "./geometry.js";
import { toCssColour } from "./theme.js";

/** The fraction of an axis that one arrow key press moves a ring. */
const KEY_STEP = 0.02;

export class StartHandles {
  #hasMoved = false;

  /**
   * @param {Stage} stage
   * @param {number} panelIndex A panel that has handles.
   * @param {(points: Point[]) => void} onCommit Receives every ring's position in axis units.
   */
  constructor(stage, panelIndex, onCommit) {
    this.stage = stage;
    this.panelIndex = panelIndex;
    this.onCommit = onCommit;
    this.handles = /** @type {Handles} */ (stage.scene.panels[panelIndex].handles);
    this.rings = this.handles.names.map((name, index) => this.#createRing(name, index));
    stage.root.append(...this.rings);
    stage.root.addEventListener("click", (event) => {
      if (!this.acceptsClick(event)) return;
      this.#moveRing(0, stage.locateEvent(panelIndex, event));
      this.#commit();
    });
  }

  /** @param {MouseEvent} event */
  isOnRing(event) {
    return this.rings.some((ring) => ring === event.target);
  }

  /** @param {MouseEvent} event */
  acceptsClick(event) {
    if (!this.handles.moveOnClick || this.isOnRing(event)) return false;
    return this.stage.containsEvent(this.panelIndex, event);
  }

  updateLayout() {
    const area = this.stage.context?.layout.panels[this.panelIndex].area;
    if (!area) return;
    this.handles.positions.forEach(([x, y], index) => {
      const [left, top] = toPixels(area, [clamp(x, 0, 1), clamp(y, 0, 1)]);
      Object.assign(this.rings[index].style, { left: `${left}px`, top: `${top}px` });
    });
  }

  /**
   * @param {string} name
   * @param {number} index
   */
  #createRing(name, index) {
    const { positions, colours } = this.handles;
    const ring = createButton(`Start of ${name}: drag, or use the arrow keys and Enter`, null, "");
    ring.className = "em-ring";
    ring.style.color = toCssColour(colours[index]);
    /** @type {Point | null} */
    let dragOffset = null;
    ring.onpointerdown = (event) => {
      ring.setPointerCapture(event.pointerId);
      const [x, y] = this.stage.locateEvent(this.panelIndex, event);
      dragOffset = [positions[index][0] - x, positions[index][1] - y];
    };
    ring.onpointermove = (event) => {
      if (!dragOffset) return;
      const [x, y] = this.stage.locateEvent(this.panelIndex, event);
      this.#moveRing(index, [x + dragOffset[0], y + dragOffset[1]]);
    };
    ring.onlostpointercapture = () => {
      dragOffset = null;
      this.#commit();
    };
    ring.onkeydown = (event) => {
      const direction = ARROW_DIRECTIONS[event.key];
      const [x, y] = positions[index];
      if (direction)
        this.#moveRing(index, [x + KEY_STEP * direction[0], y + KEY_STEP * direction[1]]);
      else if (event.key === "Enter") this.#commit();
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    return ring;
  }

  /**
   * @param {number} index
   * @param {Point} fractions
   */
  #moveRing(index, [x, y]) {
    const position = this.handles.positions[index];
    position[0] = clamp(x, 0, 1);
    if (!this.handles.horizontalOnly) position[1] = clamp(y, 0, 1);
    this.#hasMoved = true;
    this.updateLayout();
  }

  #commit() {
    if (!this.#hasMoved) return;
    this.#hasMoved = false;
    const panel = this.stage.scene.panels[this.panelIndex];
    this.onCommit(
      this.handles.positions.map(([x, y]) => [toAxisUnits(panel.x, x), toAxisUnits(panel.y, y)]),
    );
  }
}
