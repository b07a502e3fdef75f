// The row of legend entries above the stage.

/** @import { Scene, Style } from "./types.js" */
import { createElement, createIcon } from "./dom.js";
import { toCssColour } from "./theme.js";

const STROKE = 'fill="none" stroke="currentColor" stroke-width="3"';

/** @type {(glyph: string, outlines: Style["outlines"]) => HTMLElement} */
function createSwatch(glyph, outlines) {
  if (glyph === "line") return createIcon("M0 12h24", STROKE);
  if (glyph === "dash") return createIcon("M0 12h6m3 0h6m3 0h6", STROKE);
  if (glyph === "x-thin-open") return createIcon("M4 4l16 16M20 4L4 20", STROKE);
  if (glyph === "area") return createIcon("M2 4h20v16H2z", 'opacity="0.45"');
  const outline = outlines[glyph.replace("-open", "")];
  const vertices = outline.map(([x, y]) => [12 + 7.5 * x, 12 + 7.5 * y]);
  return createIcon(`M${vertices.join("L")}z`, glyph.endsWith("-open") ? STROKE : "");
}

/**
 * @param {Scene} scene
 * @param {string} hint Follows the scene's note.
 */
export function createLegend({ legend, note, style }, hint = "") {
  const entries = legend.map(({ text, colour, glyph, truth }) => {
    const swatch = createSwatch(glyph, style.outlines);
    swatch.style.color = toCssColour(colour);
    return createElement("span", { class: truth ? "em-truth" : "", title: text }, swatch, text);
  });
  const notes = createElement("em", {}, [note, hint].filter(Boolean).join(". "));
  return createElement("div", { class: "em-legend" }, ...entries, notes);
}
