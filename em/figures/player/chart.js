// A static Plotly figure in the page's colours, with PNG and SVG downloads.

/** @import { Figure, Plotly, Style, ViewContext } from "./types.js" */
import { TRANSPARENT } from "./axes.js";
import { createElement } from "./dom.js";
import { createExportButtons, downloadImage, PLOTLY_CONFIG } from "./plotly.js";
import { AXIS_COLOUR, EXPORT_FONT, GRID_COLOUR, readTheme } from "./theme.js";

export class Chart {
  #queue = Promise.resolve();
  #renderedKey = "";
  // A chart in a closed tab has no width, and is drawn when the tab opens.
  #resizeObserver = new ResizeObserver(() => this.refresh());

  /**
   * @param {ViewContext} context
   * @param {Plotly} plotly
   */
  constructor({ root, data }, plotly) {
    this.root = root;
    this.data = data;
    this.plotly = plotly;
    /** @type {Figure & { style: Style }} */
    this.figure = JSON.parse(data.content);
    this.plot = createElement("div", { style: `height:${data.height}px` });
  }

  start() {
    const buttons = createExportButtons((format) => {
      const figure = { data: this.figure.data, layout: this.#buildLayout({ isExport: true }) };
      downloadImage(this.plotly, figure, this.data.name ?? "chart", format);
    });
    this.root.replaceChildren(this.plot, createElement("div", { class: "em-tools" }, ...buttons));
    this.#resizeObserver.observe(this.root);
  }

  stop() {
    this.#resizeObserver.disconnect();
    this.#queue.then(() => this.plotly.purge(this.plot));
  }

  refresh() {
    this.#queue = this.#queue.then(async () => {
      const key = `${this.root.clientWidth} ${readTheme(this.root).foreground}`;
      if (!this.root.clientWidth || key === this.#renderedKey) return;
      this.#renderedKey = key;
      const layout = this.#buildLayout({ isExport: false });
      await this.plotly.react(this.plot, this.figure.data, layout, PLOTLY_CONFIG);
    });
  }

  /** @param {{ isExport: boolean }} options */
  #buildLayout({ isExport }) {
    const { foreground, background, font } = readTheme(this.root);
    const axis = {
      gridcolor: GRID_COLOUR,
      linecolor: AXIS_COLOUR,
      zeroline: false,
      automargin: true,
      title: { standoff: 8 },
    };
    const defaults = {
      font: { family: isExport ? EXPORT_FONT : font, color: foreground, size: 13 },
      paper_bgcolor: isExport ? background : TRANSPARENT,
      plot_bgcolor: TRANSPARENT,
      colorway: this.figure.style.colours,
      margin: { l: 10, r: 10, t: 40, b: 10 },
      title: { x: 0, xref: "paper", font: { size: 15, weight: 600 } },
      hoverlabel: { bgcolor: background, font: { color: foreground } },
      xaxis: axis,
      yaxis: axis,
    };
    return {
      ...structuredClone(this.figure.layout),
      template: { layout: defaults },
      width: this.root.clientWidth,
      height: this.data.height,
    };
  }
}
