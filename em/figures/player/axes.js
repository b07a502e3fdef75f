// Panels as a Plotly layout: axes, titles and background images.

/** @import { Attributes, Axis, Panel, Point, Scene, Theme } from "./types.js" */
/** @import { Layout } from "./layout.js" */
import { CHARACTER_WIDTH } from "./layout.js";
import { escapePlotlyText } from "./plotly.js";
import { AXIS_COLOUR, GRID_COLOUR } from "./theme.js";

export const TRANSPARENT = "rgba(0,0,0,0)";
const TICK_SPACING = { x: 70, y: 40 };
const TICK_TEXT_HEIGHT = 14;

/** Plotly names its axes x, x2, x3 and so on. */
export function getAxisSuffix(/** @type {number} */ panelIndex) {
  return panelIndex === 0 ? "" : `${panelIndex + 1}`;
}

/**
 * Return the ticks of a transformed axis, without those whose text would overlap an earlier one's.
 * @type {(axis: Axis, name: "x" | "y", length: number) => NonNullable<Axis["ticks"]>}
 */
function dropOverlappingTicks({ ticks, range: [low, high] }, name, length) {
  const getExtent = (/** @type {string} */ text) =>
    name === "x" ? CHARACTER_WIDTH * (text.length + 2) : TICK_TEXT_HEIGHT;
  /** @type {NonNullable<Axis["ticks"]>} */
  const keptTicks = [];
  for (const [position, text] of ticks ?? []) {
    const overlaps = keptTicks.some(([otherPosition, otherText]) => {
      const distance = Math.abs((position - otherPosition) / (high - low)) * length;
      return distance < (getExtent(text) + getExtent(otherText)) / 2;
    });
    if (!overlaps) keptTicks.push([position, text]);
  }
  return keptTicks.sort(([first], [second]) => first - second);
}

/** @type {(axis: Axis, name: "x" | "y", length: number, zoom: number) => Attributes} */
function buildAxis(axis, name, length, zoom) {
  const ticks = axis.scale ? dropOverlappingTicks(axis, name, length / zoom) : axis.ticks;
  return {
    range: axis.range,
    type: "linear",
    fixedrange: true,
    zeroline: false,
    showgrid: !ticks || axis.scale !== null,
    gridcolor: GRID_COLOUR,
    showline: ticks?.length !== 0,
    linecolor: AXIS_COLOUR,
    nticks: Math.max(5, Math.round(length / TICK_SPACING[name] / zoom)),
    exponentformat: "SI",
    tickfont: { size: 11 * zoom },
    ...(ticks && {
      tickvals: ticks.map(([position]) => position),
      ticktext: ticks.map(([, text]) => escapePlotlyText(text)),
    }),
  };
}

/**
 * Return text at a position in pixels from the stage's top left corner.
 * @type {(text: string, position: Point, options?: Attributes) => Attributes}
 */
export function buildAnnotation(text, [x, y], options) {
  const origin = { xref: "paper", yref: "paper", x: 0, y: 1, xanchor: "center", yanchor: "middle" };
  const offset = { xshift: x, yshift: -y };
  return { ...origin, ...offset, text: escapePlotlyText(text), showarrow: false, ...options };
}

/** @type {(panel: Panel, geometry: Layout["panels"][number], zoom: number) => Attributes[]} */
function buildTitles({ title, x, y }, { bounds, area }, zoom) {
  const truncate = (/** @type {string} */ text, /** @type {number} */ width) => {
    const maxLength = Math.floor((width + 16) / (5.9 * zoom));
    return text.length > maxLength ? `${text.slice(0, Math.max(1, maxLength - 1))}…` : text;
  };
  const { left, top, width, height } = area;
  const titleStyle = { xanchor: "left", font: { weight: 600, size: 12.5 * zoom } };
  return [
    buildAnnotation(truncate(title, width), [left, top - 11 * zoom], titleStyle),
    buildAnnotation(truncate(x.title, width), [left + width / 2, top + height + 26 * zoom]),
    buildAnnotation(truncate(y.title, height + 30), [bounds.left + 9 * zoom, top + height / 2], {
      textangle: -90,
    }),
  ].filter(({ text }) => text);
}

/**
 * A contour trace would be recomputed on every frame, so a surface is an image behind its panel.
 * @type {(panel: Panel, suffix: string) => Attributes}
 */
function buildBackgroundImage({ backgroundImage, x, y }, suffix) {
  return {
    source: backgroundImage,
    xref: `x${suffix}`,
    yref: `y${suffix}`,
    x: x.range[0],
    y: y.range[1],
    sizex: x.range[1] - x.range[0],
    sizey: y.range[1] - y.range[0],
    sizing: "stretch",
    layer: "below",
  };
}

/** @param {{ scene: Scene, layout: Layout, theme: Theme }} context */
export function buildPlotlyLayout({ scene, layout, theme }) {
  const { width, height, zoom } = layout;
  /** @type {Attributes} */
  const axes = {};
  const annotations = [];
  const images = [];
  for (const [index, panel] of scene.panels.entries()) {
    const { area } = layout.panels[index];
    const suffix = getAxisSuffix(index);
    axes[`xaxis${suffix}`] = {
      ...buildAxis(panel.x, "x", area.width, zoom),
      domain: [area.left / width, (area.left + area.width) / width],
      anchor: `y${suffix}`,
    };
    axes[`yaxis${suffix}`] = {
      ...buildAxis(panel.y, "y", area.height, zoom),
      domain: [1 - (area.top + area.height) / height, 1 - area.top / height],
      anchor: `x${suffix}`,
    };
    annotations.push(...buildTitles(panel, layout.panels[index], zoom));
    if (panel.backgroundImage) images.push(buildBackgroundImage(panel, suffix));
  }
  return {
    ...axes,
    width,
    height,
    margin: { l: 0, r: 0, t: 0, b: 0, autoexpand: false },
    font: { family: theme.font, color: theme.foreground, size: 12 * zoom },
    paper_bgcolor: TRANSPARENT,
    plot_bgcolor: TRANSPARENT,
    showlegend: false,
    annotations,
    images,
  };
}
