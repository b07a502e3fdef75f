// Loading plotly.js, its configuration and its image export.

/** @import { Figure, Plotly } from "./types.js" */
import { createButton, createElement, downloadUrl } from "./dom.js";

// Without showSendToCloud: false, plotly.js offers to upload the chart.
export const PLOTLY_CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false };

/**
 * Our own reference: the copy that Streamlit bundles also assigns `window.Plotly`.
 * @type {Promise<Plotly> | null}
 */
let library = null;

/** @param {string} [url] Omitted if the page already includes plotly.js. */
export function loadPlotly(url) {
  return (library ??= new Promise((resolve, reject) => {
    const resolveGlobal = () => resolve(Reflect.get(window, "Plotly"));
    if (!url) return resolveGlobal();
    const script = createElement("script", { src: url });
    script.onload = resolveGlobal;
    script.onerror = () => {
      library = null;
      reject(new Error(`Failed to load plotly.js from ${url}.`));
    };
    document.head.append(script);
  }));
}

/** Escape the characters that Plotly reads as tags, hover fields or TeX. */
export function escapePlotlyText(/** @type {string} */ text) {
  return text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * @param {Plotly} plotly
 * @param {Figure} figure Its layout gives the width and height.
 * @param {string} name The file name without its extension.
 * @param {string} format "png" or "svg".
 */
export async function downloadImage(plotly, figure, name, format) {
  const { width, height } = figure.layout;
  const scale = format === "png" ? 2 : 1;
  downloadUrl(await plotly.toImage(figure, { format, width, height, scale }), `${name}.${format}`);
}

/** @param {(format: string) => void} onExport */
export function createExportButtons(onExport) {
  return ["PNG", "SVG"].map((format) =>
    createButton(`Download as ${format}`, () => onExport(format.toLowerCase()), format),
  );
}
