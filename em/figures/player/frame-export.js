// One frame as a pure Plotly figure, with its points, table, labels and legend, for PNG and SVG.

/** @import { Attributes, LegendEntry, Playhead, Theme } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { buildAnnotation, buildPlotlyLayout, TRANSPARENT } from "./axes.js";
import { downloadImage, escapePlotlyText } from "./plotly.js";
import { addOpacity, EXPORT_FONT, resolveColour } from "./theme.js";
import { buildTrace } from "./traces.js";

const HEADER_HEIGHT = 52;

/** @type {(entry: LegendEntry, theme: Theme) => Attributes} */
function buildLegendTrace({ text, colour, glyph }, theme) {
  const color = resolveColour(colour, theme);
  const style = ["line", "dash"].includes(glyph)
    ? { mode: "lines", line: { color, dash: glyph === "dash" ? "dash" : "solid" } }
    : { mode: "markers", marker: { color, size: 9, symbol: glyph === "area" ? "square" : glyph } };
  return { type: "scatter", x: [null], y: [null], name: escapePlotlyText(text), ...style };
}

/**
 * Return the text of `element` as an annotation at the same position in the stage.
 * @type {(stage: Stage, element: Element, xanchor: string, options: Attributes) => Attributes}
 */
function convertToAnnotation(stage, element, xanchor, options) {
  const origin = stage.root.getBoundingClientRect();
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const x = (xanchor === "left" ? left : right - 6) - origin.left;
  const y = (top + bottom) / 2 - origin.top;
  return buildAnnotation(element.textContent, [x, y], { xanchor, ...options });
}

/**
 * @param {Stage} stage
 * @param {Playhead} playhead
 * @param {string} format "png" or "svg".
 */
export async function downloadFrame(stage, playhead, format) {
  const { context } = stage;
  if (!context) return;
  const { scene, theme, layout } = context;
  const headerHeight = HEADER_HEIGHT * layout.zoom;
  const data = [
    ...[...stage.scatterLayers, ...stage.tracedMarks].map((entry) =>
      buildTrace(entry, playhead, context),
    ),
    ...scene.legend
      .filter(({ truth }) => !truth || context.showTruth)
      .map((entry) => buildLegendTrace(entry, theme)),
  ];
  const font = { size: 11 * layout.zoom };
  const cells = (stage.table?.getVisibleCells() ?? []).map((cell) =>
    convertToAnnotation(stage, cell, cell.previousSibling ? "right" : "left", { font }),
  );
  const isFinal = playhead.to === scene.frames.length - 1;
  const labels = (isFinal ? stage.groupLabels.labelsByPanel.flat() : []).map((label) =>
    convertToAnnotation(stage, label.element, "left", {
      font: { ...font, weight: 600 },
      bordercolor: resolveColour(label.colour, theme),
      bgcolor: addOpacity(theme.background, 0.85),
    }),
  );
  const title = `${scene.title}: ${scene.frames[playhead.to].title}`;
  const heading = buildAnnotation(
    scene.note ? `${title}. ${scene.note}` : title,
    [8, 12 * layout.zoom - headerHeight],
    { xanchor: "left", font: { weight: 600 } },
  );
  const base = buildPlotlyLayout(context);
  const exportLayout = {
    ...base,
    height: base.height + headerHeight,
    font: { ...base.font, family: EXPORT_FONT },
    paper_bgcolor: theme.background,
    margin: { ...base.margin, t: headerHeight },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: TRANSPARENT },
    annotations: [...base.annotations, heading, ...cells, ...labels],
  };
  await downloadImage(stage.plotly, { data, layout: exportLayout }, "em-lab-frame", format);
}
