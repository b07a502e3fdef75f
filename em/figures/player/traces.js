// Marks as Plotly traces.

/** @import { Attributes, Axis, Mark, Panel, Playhead, Scene, Theme, Track } from "./types.js" */
/** @import { Layout } from "./layout.js" */
import { getAxisSuffix } from "./axes.js";
import { toAxisUnits } from "./geometry.js";
import { PHONE_WIDTH } from "./layout.js";
import { escapePlotlyText } from "./plotly.js";
import { classifyPoints, getPointStyle } from "./scatter.js";
import { addOpacity, resolveColour } from "./theme.js";

/**
 * @typedef {{ scene: Scene, layout: Layout, theme: Theme, showTruth: boolean }} RenderContext
 * @typedef {{ mark: Mark, panel: Panel, panelIndex: number }} PanelMark
 */

/** Markers of this size lie among points of their own colour, so their outline contrasts. */
const LARGE_MARKER_SIZE = 14;

/** @type {(mark: Mark, playhead: Playhead, scene: Scene) => boolean} */
const isHidden = (mark, { to }, { frames }) => Boolean(mark.transient) && to === frames.length - 1;

/**
 * Return a key that is equal whenever `getTraceData` returns equal data.
 * @type {(mark: Mark, playhead: Playhead, scene: Scene) => string}
 */
export function getTraceKey(mark, playhead, scene) {
  if (isHidden(mark, playhead, scene)) return "hidden";
  const text = mark.kind === "Labels" ? mark.texts[playhead.to] : "";
  return `${mark.x.getCacheKey(playhead)} ${mark.y.getCacheKey(playhead)} ${text}`;
}

/**
 * Return the attributes of a trace that change from frame to frame.
 * @type {(entry: PanelMark, playhead: Playhead, scene: Scene) => Attributes}
 */
export function getTraceData({ mark, panel }, playhead, scene) {
  const hidden = isHidden(mark, playhead, scene);
  /** @type {(track: Track, axis: Axis) => (number | null)[]} */
  const getCoordinates = (track, axis) =>
    Array.from(track.interpolate(playhead), (fraction) =>
      hidden || Number.isNaN(fraction) ? null : toAxisUnits(axis, fraction),
    );
  const data = { x: getCoordinates(mark.x, panel.x), y: getCoordinates(mark.y, panel.y) };
  if (mark.kind !== "Labels") return data;
  return { ...data, text: (mark.texts[playhead.to] ?? mark.texts[0]).map(escapePlotlyText) };
}

/** @type {(mark: Mark, playhead: Playhead, context: RenderContext) => Attributes} */
function getTraceStyle(mark, playhead, { scene, theme, layout: { zoom, width } }) {
  switch (mark.kind) {
    case "Line": {
      const color = resolveColour(mark.colour, theme);
      return {
        mode: "lines",
        line: { color, width: mark.width * zoom, dash: mark.dash, simplify: false },
        ...(mark.fill > 0 && { fill: "toself", fillcolor: addOpacity(color, mark.fill) }),
      };
    }
    case "Dots": {
      const outlineColours = mark.sizes.map((size) =>
        size >= LARGE_MARKER_SIZE ? theme.foreground : theme.background,
      );
      const marker = {
        color: mark.colours.map((colour) => resolveColour(colour, theme)),
        symbol: mark.symbols,
        size: mark.sizes.map((size) => size * zoom),
        opacity: 1,
        line: { color: outlineColours, width: 1.3 * zoom },
      };
      return { mode: "markers", marker };
    }
    case "Labels": {
      const isShown = !mark.wideOnly || width >= PHONE_WIDTH;
      const color = isShown ? resolveColour(mark.colour, theme) : "transparent";
      const textfont = { color, ...(width < PHONE_WIDTH && { size: 10 }) };
      return { mode: "text", textposition: mark.position, textfont, cliponaxis: false };
    }
    // Only in exported images: on screen a scatter layer is painted on the canvas.
    case "ScatterLayer": {
      const { groups, shades } = classifyPoints(mark, playhead, scene.style);
      const points = Array.from(groups, (group, index) =>
        getPointStyle(mark, group, shades[index], scene.style, theme),
      );
      const marker = {
        color: points.map(({ colour }) => colour),
        symbol: points.map(({ symbol }) => (mark.hollow ? `${symbol}-open` : symbol)),
        size: 2 * mark.radius * zoom,
        opacity: mark.opacity,
      };
      return { mode: "markers", marker };
    }
  }
}

/** @type {(entry: PanelMark, playhead: Playhead, context: RenderContext) => Attributes} */
export function buildTrace(entry, playhead, context) {
  const suffix = getAxisSuffix(entry.panelIndex);
  return {
    type: "scatter",
    xaxis: `x${suffix}`,
    yaxis: `y${suffix}`,
    visible: !entry.mark.truth || context.showTruth,
    showlegend: false,
    ...getTraceData(entry, playhead, context.scene),
    ...getTraceStyle(entry.mark, playhead, context),
  };
}
