// Conversions between axis units, axis fractions and the stage's pixels.

/** @import { Axis, Point, Rectangle } from "./types.js" */

/** @type {(value: number, min: number, max: number) => number} */
export const clamp = (value, min, max) => Math.min(max, Math.max(min, value));

/** @type {(axis: Axis, fraction: number) => number} */
export const toAxisUnits = ({ range: [low, high] }, fraction) => low + fraction * (high - low);

/** @type {(area: Rectangle, fractions: Point) => Point} */
export const toPixels = (area, [x, y]) => [
  area.left + x * area.width,
  area.top + (1 - y) * area.height,
];

/** @type {(area: Rectangle, pixels: Point) => Point} */
export const toFractions = (area, [x, y]) => [
  (x - area.left) / area.width,
  1 - (y - area.top) / area.height,
];

/** @type {(first: Rectangle, second: Rectangle) => number} */
export function computeOverlapArea(first, second) {
  const right = Math.min(first.left + first.width, second.left + second.width);
  const bottom = Math.min(first.top + first.height, second.top + second.height);
  const width = right - Math.max(first.left, second.left);
  const height = bottom - Math.max(first.top, second.top);
  return Math.max(0, width) * Math.max(0, height);
}
