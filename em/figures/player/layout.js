// The pixel position of each panel and of the table.

/** @import { Panel, Rectangle, Scene, Table } from "./types.js" */
import { clamp } from "./geometry.js";

/**
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {number} zoom The factor for marks and text.
 * @property {{ bounds: Rectangle, area: Rectangle }[]} panels With and without the margins.
 * @property {Rectangle | null} table
 */

export const PHONE_WIDTH = 600;
/** The mean width of a character of tick text at zoom 1, in pixels. */
export const CHARACTER_WIDTH = 6;
const REFERENCE_SIZE = { width: 1050, height: 440 };
const RIGHT_MARGIN = 14;
const MIN_AREA_SIZE = 10;

/** Return the panels and the table from top to bottom, with their heights when stacked. */
function listStackedParts(/** @type {Scene} */ { panels, table }) {
  /** @type {{ part: Panel | Table, height: number }[]} */
  const parts = panels.map((part) => {
    const [, top, , bottom] = part.box;
    return { part, height: clamp((bottom - top) * 400, 170, 310) };
  });
  if (table) {
    parts.splice(1, 0, { part: table, height: Math.min(250, 44 + 21 * table.cells[0].length) });
  }
  return parts;
}

export function computeStackedHeight(/** @type {Scene} */ scene) {
  return listStackedParts(scene).reduce((total, { height }) => total + height, 0);
}

/** Return the pixels that ticks and titles need around a plotting area, at zoom 1. */
function computeMargins(/** @type {Panel} */ { x, y, title }) {
  const [low, high] = y.range;
  const leadingDigits = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / Math.abs(high - low));
  const tickLength = y.ticks
    ? Math.max(0, ...y.ticks.map(([, text]) => text.length))
    : clamp(leadingDigits + 4.5, 4.5, 10);
  const xTickHeight = x.ticks?.length === 0 ? 8 : 22;
  return {
    left: 10 + CHARACTER_WIDTH * tickLength + (y.title ? 16 : 0),
    top: title ? 24 : 8,
    bottom: x.title ? 38 : xTickHeight,
  };
}

/**
 * @param {Scene} scene
 * @param {{ width: number, height: number, isStacked: boolean, maxZoom: number }} options
 * @returns {Layout}
 */
export function computeLayout(scene, { width, height, isStacked, maxZoom }) {
  const scale = Math.min(width / REFERENCE_SIZE.width, height / REFERENCE_SIZE.height, maxZoom);
  const zoom = Math.max(1, scene.zoom * scale);
  const stackedParts = listStackedParts(scene);

  /** @returns {Rectangle} */
  function computeBounds(/** @type {Panel | Table} */ part) {
    if (isStacked) {
      const index = stackedParts.findIndex((entry) => entry.part === part);
      const top = stackedParts.slice(0, index).reduce((total, entry) => total + entry.height, 0);
      return { left: 0, top, width, height: stackedParts[index].height };
    }
    const [left, top, right, bottom] = part.box;
    return {
      left: left * width,
      top: top * height,
      width: (right - left) * width,
      height: (bottom - top) * height,
    };
  }

  const panels = scene.panels.map((panel) => {
    const bounds = computeBounds(panel);
    const { top, bottom } = computeMargins(panel);
    // Panels in one column share their left margin.
    const column = scene.panels.filter(
      ({ box }) => box[0] === panel.box[0] && box[2] === panel.box[2],
    );
    const left = Math.max(...column.map((other) => computeMargins(other).left));
    const area = {
      left: bounds.left + left * zoom,
      top: bounds.top + top * zoom,
      width: Math.max(MIN_AREA_SIZE, bounds.width - (left + RIGHT_MARGIN) * zoom),
      height: Math.max(MIN_AREA_SIZE, bounds.height - (top + bottom) * zoom),
    };
    return { bounds, area };
  });
  return { width, height, zoom, panels, table: scene.table && computeBounds(scene.table) };
}
