// The rows of a table, painted on a canvas beneath Plotly's traces.

/** @import { Playhead, Rectangle, ScatterLayer, Style, Theme } from "./types.js" */
import { resizeCanvas } from "./dom.js";
import { clamp } from "./geometry.js";
import { parseColour, resolveColour } from "./theme.js";

/** @typedef {{ offsets: Int32Array, alphas: Float32Array, rgb: number[] }} Sprite */

const MAX_SHADE = 12;
const CHANNEL_COUNT = 4;
const MIN_SPRITE_ALPHA = 8;
/** The furthest vertex of any symbol, in radii. */
const MAX_SYMBOL_EXTENT = 1.6;

/**
 * Return each point's most probable group, and a shade from 0 (ambiguous) to MAX_SHADE (certain).
 * @param {ScatterLayer} layer
 * @param {Playhead} playhead
 * @param {Style} style
 */
export function classifyPoints(layer, playhead, { greyThresholds }) {
  const pointCount = layer.x.size;
  const groups = new Uint8Array(pointCount);
  const shades = new Uint8Array(pointCount);
  if (!layer.responsibilities) return { groups, shades };
  const percents = layer.responsibilities.interpolate(playhead);
  const groupCount = percents.length / pointCount;
  const threshold = greyThresholds[Math.min(groupCount, greyThresholds.length) - 1];
  for (let point = 0; point < pointCount; point++) {
    const offset = point * groupCount;
    let best = 0;
    for (let group = 1; group < groupCount; group++) {
      if (percents[offset + group] > percents[offset + best]) best = group;
    }
    const certainty = clamp((percents[offset + best] - threshold) / (100 - threshold), 0, 1);
    groups[point] = best;
    shades[point] = Math.round(MAX_SHADE * certainty);
  }
  return { groups, shades };
}

/**
 * @param {ScatterLayer} layer
 * @param {number} group
 * @param {number} shade
 * @param {Style} style
 * @param {Theme} theme
 */
export function getPointStyle(layer, group, shade, { colours, symbols, muted }, theme) {
  if (!layer.responsibilities) {
    return { colour: resolveColour(layer.colour, theme), symbol: "circle" };
  }
  const saturated = parseColour(colours[group % colours.length]);
  const blended = parseColour(muted).map((grey, channel) =>
    Math.round(grey + ((saturated[channel] - grey) * shade) / MAX_SHADE),
  );
  return { colour: `rgb(${blended})`, symbol: symbols[group % symbols.length] };
}

/** Writes pixels directly, which takes a few milliseconds for 5,000 points without a GPU. */
export class ScatterPainter {
  /** @type {string | null} */
  #paintedKey = null;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{ layer: ScatterLayer, area: Rectangle }[]} layers
   * @param {{ width: number, height: number, zoom: number }} layout
   * @param {Style} style
   * @param {Theme} theme
   */
  constructor(canvas, layers, layout, style, theme) {
    this.context = resizeCanvas(canvas, layout);
    this.image = this.context.createImageData(canvas.width, canvas.height);
    this.layers = layers.map((entry) => ({ ...entry, sprites: /** @type {Sprite[]} */ ([]) }));
    this.pixelRatio = canvas.width / layout.width;
    this.scale = this.pixelRatio * layout.zoom;
    this.style = style;
    this.theme = theme;
  }

  /** @param {Playhead} playhead */
  paint(playhead) {
    const tracks = this.layers.flatMap(({ layer }) => [layer.x, layer.y, layer.responsibilities]);
    const key = tracks.map((track) => track?.getCacheKey(playhead)).join();
    if (key === this.#paintedKey) return;
    this.#paintedKey = key;
    this.image.data.fill(0);
    for (const { layer, area, sprites } of this.layers) {
      this.#paintLayer(layer, area, sprites, playhead);
    }
    this.context.putImageData(this.image, 0, 0);
  }

  /**
   * @param {ScatterLayer} layer
   * @param {Rectangle} area
   * @param {Sprite[]} sprites A cache, indexed by group and shade.
   * @param {Playhead} playhead
   */
  #paintLayer(layer, area, sprites, playhead) {
    const { data, width } = this.image;
    const [xs, ys] = [layer.x.interpolate(playhead), layer.y.interpolate(playhead)];
    const { groups, shades } = classifyPoints(layer, playhead, this.style);
    for (let point = 0; point < xs.length; point++) {
      const [x, y] = [xs[point], ys[point]];
      if (!(x >= 0 && x <= 1 && y >= 0 && y <= 1)) continue;
      const spriteIndex = groups[point] * (MAX_SHADE + 1) + shades[point];
      sprites[spriteIndex] ??= this.#createSprite(layer, groups[point], shades[point]);
      const { offsets, alphas, rgb } = sprites[spriteIndex];
      const row = Math.floor((area.top + (1 - y) * area.height) * this.pixelRatio);
      const column = Math.floor((area.left + x * area.width) * this.pixelRatio);
      const centre = CHANNEL_COUNT * (row * width + column);
      // Source-over compositing, without premultiplied alpha.
      for (let pixel = 0; pixel < offsets.length; pixel++) {
        const offset = centre + offsets[pixel];
        const alpha = alphas[pixel] + (data[offset + 3] / 255) * (1 - alphas[pixel]);
        const weight = alphas[pixel] / alpha;
        data[offset] += (rgb[0] - data[offset]) * weight;
        data[offset + 1] += (rgb[1] - data[offset + 1]) * weight;
        data[offset + 2] += (rgb[2] - data[offset + 2]) * weight;
        data[offset + 3] = alpha * 255;
      }
    }
  }

  /**
   * Rasterize one point as byte offsets from its centre in the image, and their opacities.
   * @param {ScatterLayer} layer
   * @param {number} group
   * @param {number} shade
   * @returns {Sprite}
   */
  #createSprite(layer, group, shade) {
    const { colour, symbol } = getPointStyle(layer, group, shade, this.style, this.theme);
    const radius = layer.radius * this.scale;
    const margin = Math.ceil(radius * MAX_SYMBOL_EXTENT + this.scale);
    const size = 2 * margin + 1;
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(size, size).getContext("2d", { willReadFrequently: true })
    );
    for (const [x, y] of this.style.outlines[symbol]) {
      context.lineTo(size / 2 + x * radius, size / 2 + y * radius);
    }
    context.closePath();
    context.lineWidth = 1.3 * this.scale;
    if (layer.hollow) context.stroke();
    else context.fill();
    const { data } = context.getImageData(0, 0, size, size);
    const offsets = [];
    const alphas = [];
    for (let pixel = 0; pixel < size * size; pixel++) {
      const alpha = data[CHANNEL_COUNT * pixel + 3];
      if (alpha < MIN_SPRITE_ALPHA) continue;
      const [row, column] = [Math.floor(pixel / size) - margin, (pixel % size) - margin];
      offsets.push(CHANNEL_COUNT * (row * this.image.width + column));
      alphas.push((alpha / 255) * layer.opacity);
    }
    const rgb = parseColour(colour);
    return { offsets: Int32Array.from(offsets), alphas: Float32Array.from(alphas), rgb };
  }
}
