// The drawing: one Plotly figure for all panels, a canvas for their points, a table and labels.

/** @import { Line, Mark, Playhead, Plotly, Point, Scene, Theme } from "./types.js" */
/** @import { PanelMark, RenderContext } from "./traces.js" */
import { buildPlotlyLayout } from "./axes.js";
import { createElement } from "./dom.js";
import { toFractions } from "./geometry.js";
import { GroupLabels } from "./group-labels.js";
import { computeLayout, computeStackedHeight } from "./layout.js";
import { PLOTLY_CONFIG } from "./plotly.js";
import { ScatterPainter } from "./scatter.js";
import { LiveTable } from "./table.js";
import { FOREGROUND } from "./theme.js";
import { buildTrace, getTraceData, getTraceKey } from "./traces.js";
import { Track } from "./track.js";

const NO_TRANSITION = {
  mode: "immediate",
  transition: { duration: 0 },
  frame: { duration: 0, redraw: false },
};

const isAlwaysTraced = (/** @type {Mark} */ mark) => mark.kind !== "ScatterLayer" && !mark.truth;

/**
 * Plotly draws no axes for a panel without a trace, so such a panel gets an empty line.
 * @returns {Line}
 */
function createEmptyLine() {
  const track = new Track({ base64: "", dtype: "float32", size: 0, stateIndices: null });
  return { kind: "Line", x: track, y: track, colour: FOREGROUND, width: 0, dash: "solid", fill: 0 };
}

export class Stage {
  /**
   * Null until the first `updateLayout`.
   * @type {RenderContext | null}
   */
  context = null;
  /** @type {ScatterPainter | null} */
  #painter = null;
  /** @type {string[]} */
  #renderedKeys = [];

  /**
   * @param {Plotly} plotly
   * @param {Scene} scene
   */
  constructor(plotly, scene) {
    this.plotly = plotly;
    this.scene = scene;
    /** @type {PanelMark[]} */
    const entries = scene.panels.flatMap((panel, panelIndex) => {
      const marks = panel.marks.some(isAlwaysTraced)
        ? panel.marks
        : [...panel.marks, createEmptyLine()];
      return marks.map((mark) => ({ mark, panel, panelIndex }));
    });
    this.scatterLayers = entries.flatMap(({ mark, ...rest }) =>
      mark.kind === "ScatterLayer" ? [{ mark, ...rest }] : [],
    );
    this.tracedMarks = entries.filter(({ mark }) => mark.kind !== "ScatterLayer");
    this.canvas = createElement("canvas");
    this.plot = createElement("div", { class: "em-plot" });
    this.table = scene.table && new LiveTable(scene.table);
    this.groupLabels = new GroupLabels(scene.panels);
    const pictureAttributes = { role: "img", "aria-label": scene.title };
    const picture = createElement("div", pictureAttributes, this.canvas, this.plot);
    this.root = createElement("div", { class: "em-stage" }, picture, this.groupLabels.root);
    if (this.table) this.root.append(this.table.root);
  }

  /**
   * Lay out and draw the whole figure at the root's present size.
   * @param {Playhead} playhead
   * @param {{ theme: Theme, showTruth: boolean, isStacked: boolean, maxZoom: number }} options
   */
  async updateLayout(playhead, { theme, showTruth, isStacked, maxZoom }) {
    const { root, scene } = this;
    root.style.minHeight = isStacked ? `${computeStackedHeight(scene)}px` : "";
    const size = { width: root.clientWidth, height: root.clientHeight };
    const layout = computeLayout(scene, { ...size, isStacked, maxZoom });
    const context = (this.context = { scene, layout, theme, showTruth });
    if (layout.table) this.table?.setBounds(layout.table, layout.zoom);
    this.groupLabels.updateLayout(layout);
    const layers = this.scatterLayers.map(({ mark, panelIndex }) => ({
      layer: mark,
      area: layout.panels[panelIndex].area,
    }));
    this.#painter = new ScatterPainter(this.canvas, layers, layout, scene.style, theme);
    this.#renderedKeys = this.tracedMarks.map(({ mark }) => getTraceKey(mark, playhead, scene));
    const traces = this.tracedMarks.map((entry) => buildTrace(entry, playhead, context));
    const config = { ...PLOTLY_CONFIG, staticPlot: true };
    await this.plotly.react(this.plot, traces, buildPlotlyLayout(context), config);
  }

  /**
   * Redraw only what differs from the previous playhead.
   * @param {Playhead} playhead
   */
  async render(playhead) {
    const { scene, tracedMarks } = this;
    this.#painter?.paint(playhead);
    this.table?.render(playhead.to);
    this.root.dataset.final = `${playhead.to === scene.frames.length - 1}`;
    const keys = tracedMarks.map(({ mark }) => getTraceKey(mark, playhead, scene));
    const traces = [...keys.keys()].filter((index) => keys[index] !== this.#renderedKeys[index]);
    this.#renderedKeys = keys;
    if (traces.length === 0) return;
    const data = traces.map((index) => getTraceData(tracedMarks[index], playhead, scene));
    // Plotly clears a panel that has no visible trace in the frame.
    for (const panel of scene.panels) {
      const isInPanel = (/** @type {PanelMark} */ entry) =>
        entry.panel === panel && isAlwaysTraced(entry.mark);
      if (traces.some((index) => isInPanel(tracedMarks[index]))) continue;
      traces.push(tracedMarks.findIndex(isInPanel));
      data.push({});
    }
    await this.plotly.animate(this.plot, { data, traces }, NO_TRANSITION);
  }

  /**
   * Return the position of `event` as fractions of a panel's axes; NaN before the first layout.
   * @param {number} panelIndex
   * @param {MouseEvent} event
   * @returns {Point}
   */
  locateEvent(panelIndex, event) {
    if (!this.context) return [NaN, NaN];
    const { left, top } = this.root.getBoundingClientRect();
    const { area } = this.context.layout.panels[panelIndex];
    return toFractions(area, [event.clientX - left, event.clientY - top]);
  }

  /**
   * @param {number} panelIndex
   * @param {MouseEvent} event
   */
  containsEvent(panelIndex, event) {
    return this.locateEvent(panelIndex, event).every((fraction) => fraction >= 0 && fraction <= 1);
  }

  dispose() {
    this.plotly.purge(this.plot);
  }
}
