// The hovered row's values, responsibilities and conditional distribution.

/** @import { Axis, Playhead, Point, ScatterLayer } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { createElement, getContext, resizeCanvas } from "./dom.js";
import { clamp, toAxisUnits, toPixels } from "./geometry.js";
import { addOpacity } from "./theme.js";

const HOVER_RADIUS = 14;
const MAX_LISTED_GROUPS = 5;
const DENSITY_HEIGHT = 34;
const INVERSE_TRANSFORMS = { log: Math.exp, arcsinh: Math.sinh };

/**
 * Describe a missing value in the table's units.
 * @type {(axis: Axis, mean: number, sd: number) => string}
 */
function describeMissingValue({ title, scale }, mean, sd) {
  const invert = scale ? INVERSE_TRANSFORMS[scale] : (/** @type {number} */ value) => value;
  const [low, centre, high] = [mean - sd, mean, mean + sd].map(invert);
  const decimals = clamp(1 - Math.floor(Math.log10((high - low) / 2)), 0, 20);
  const spread = scale
    ? `likely ${low.toFixed(decimals)} to ${high.toFixed(decimals)}`
    : `SD ${sd.toFixed(decimals)}`;
  return `${title} is missing: about ${centre.toFixed(decimals)}, ${spread}`;
}

/** @type {(context: CanvasRenderingContext2D, mean: Point, sd: number, axisName: string) => void} */
function drawNormalDensity(context, [x, y], sd, axisName) {
  context.beginPath();
  for (let z = -3; z <= 3.01; z += 0.1) {
    const height = DENSITY_HEIGHT * Math.exp((-z * z) / 2);
    if (axisName === "x") context.lineTo(x + z * sd, y - height);
    else context.lineTo(x + height, y + z * sd);
  }
  context.closePath();
  context.fill();
  context.stroke();
}

export class Tooltip {
  /** @type {{ layer: ScatterLayer, panelIndex: number, index: number } | null} */
  #hovered = null;
  #overlay = createElement("canvas");
  #box = createElement("div", { class: "em-tooltip", role: "tooltip", hidden: "" });

  /** @param {Stage} stage */
  constructor(stage) {
    this.stage = stage;
    stage.root.append(this.#overlay, this.#box);
  }

  updateLayout() {
    if (this.stage.context) resizeCanvas(this.#overlay, this.stage.context.layout);
  }

  /**
   * Select the point nearest to `event`, if one is within HOVER_RADIUS.
   * @param {MouseEvent | null} event
   * @param {Playhead} playhead
   */
  hover(event, playhead) {
    const { context, scatterLayers } = this.stage;
    this.#hovered = null;
    let minDistance = HOVER_RADIUS;
    for (const { mark: layer, panelIndex } of scatterLayers) {
      if (!event || !context) break;
      const { width, height } = context.layout.panels[panelIndex].area;
      const [x, y] = this.stage.locateEvent(panelIndex, event);
      const [xs, ys] = [layer.x.interpolate(playhead), layer.y.interpolate(playhead)];
      for (const index of layer.tooltips.keys()) {
        const distance = Math.hypot((xs[index] - x) * width, (ys[index] - y) * height);
        if (!(distance < minDistance)) continue;
        minDistance = distance;
        this.#hovered = { layer, panelIndex, index };
      }
    }
    this.render(playhead);
  }

  /** @param {Playhead} playhead */
  render(playhead) {
    const box = this.#box;
    if (!this.stage.context || (!this.#hovered && box.hidden)) return;
    const { scene, layout, theme } = this.stage.context;
    const overlay = getContext(this.#overlay);
    overlay.clearRect(0, 0, layout.width, layout.height);
    box.hidden = !this.#hovered;
    if (!this.#hovered) return;
    const { layer, panelIndex, index } = this.#hovered;
    const { area } = layout.panels[panelIndex];
    const fractions = {
      x: layer.x.interpolate(playhead)[index],
      y: layer.y.interpolate(playhead)[index],
    };
    const [x, y] = toPixels(area, [fractions.x, fractions.y]);
    const lines = [layer.tooltips[index], ...this.#describeGroups(layer, index, playhead.to)];
    overlay.strokeStyle = theme.foreground;
    overlay.fillStyle = addOpacity(theme.foreground, 0.15);
    overlay.lineWidth = 1.5;
    for (const name of /** @type {const} */ (["x", "y"])) {
      const sdFraction = layer.sd[name]?.interpolate(playhead)[index];
      if (!sdFraction) continue;
      const axis = scene.panels[panelIndex][name];
      const sd = sdFraction * (axis.range[1] - axis.range[0]);
      lines.push(describeMissingValue(axis, toAxisUnits(axis, fractions[name]), sd));
      // In a mixture, the conditional distribution is not normal.
      if (layer.responsibilities) continue;
      const axisLength = name === "x" ? area.width : area.height;
      drawNormalDensity(overlay, [x, y], sdFraction * axisLength, name);
    }
    overlay.beginPath();
    overlay.arc(x, y, (layer.radius + 4) * layout.zoom, 0, 2 * Math.PI);
    overlay.stroke();
    box.textContent = lines.join("\n");
    const fitsBelow = y + HOVER_RADIUS + box.offsetHeight <= layout.height;
    box.style.left = `${clamp(x - box.offsetWidth - HOVER_RADIUS, 0, layout.width)}px`;
    box.style.top = `${fitsBelow ? y + HOVER_RADIUS : y - HOVER_RADIUS - box.offsetHeight}px`;
  }

  /**
   * @param {ScatterLayer} layer
   * @param {number} index
   * @param {number} frame
   */
  #describeGroups({ responsibilities, x }, index, frame) {
    if (!responsibilities) return [];
    const groupCount = responsibilities.size / x.size;
    const offset = index * groupCount;
    const percents = responsibilities.getState(frame).subarray(offset, offset + groupCount);
    const groups = [...percents.keys()].filter((group) => percents[group] > 0);
    if (groups.length === 0) return ["Not assigned yet"];
    return groups
      .sort((first, second) => percents[second] - percents[first])
      .slice(0, MAX_LISTED_GROUPS)
      .map((group) => `${this.stage.scene.groupNames[group]}: ${percents[group]}%`);
  }
}
