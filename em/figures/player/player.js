// The animation player: its parts, its input events and its render loop.

/** @import { Plotly, Scene, ViewContext } from "./types.js" */
import { Caption } from "./caption.js";
import { Controls } from "./controls.js";
import { prefersReducedMotion } from "./dom.js";
import { downloadFrame } from "./frame-export.js";
import { StartHandles } from "./handles.js";
import { PHONE_WIDTH } from "./layout.js";
import { createLegend } from "./legend.js";
import { isPageBusy } from "./page-activity.js";
import { createPlayhead, Playback } from "./playback.js";
import { Stage } from "./stage.js";
import { readTheme } from "./theme.js";
import { Tooltip } from "./tooltip.js";
import { parseScene } from "./track.js";

/** A phone in landscape: too low for panels above one another to share the screen. */
const LOW_SCREEN_QUERY = "(max-height: 450px) and (max-width: 1000px)";
const MAX_ZOOM = { inline: 1.2, fullscreen: 2 };
/** After a stall the clock advances by this much at most, so that no frame is skipped. */
const MAX_TICK_SECONDS = 0.25;

/** @type {(scene: Scene, context: ViewContext) => { frame: number, isPlaying: boolean }} */
function chooseInitialPosition({ frames }, { data, state: { position } }) {
  const lastFrame = frames.length - 1;
  // Renaming or recolouring the groups does not restart playback.
  if (position && position.runId === data.runId && position.frame <= lastFrame) return position;
  if (data.autoplay === false) return { frame: 0, isPlaying: false };
  if (prefersReducedMotion()) return { frame: lastFrame, isPlaying: false };
  return { frame: 0, isPlaying: lastFrame > 0 };
}

export class Player {
  #isStopped = false;
  #needsLayout = true;
  #needsRender = true;
  /** @type {Promise<void> | null} */
  #renderLoop = null;
  #resizeObserver = new ResizeObserver(() => this.refresh());

  /**
   * @param {ViewContext} context
   * @param {Plotly} plotly
   */
  constructor(context, plotly) {
    const { root, data, state, send, toggleFullscreen } = context;
    const scene = parseScene(data.content);
    this.root = root;
    this.data = data;
    this.state = state;
    this.playback = new Playback(scene, {
      ...chooseInitialPosition(scene, context),
      loop: data.loop ?? false,
    });
    this.stage = new Stage(plotly, scene);
    this.tooltip = new Tooltip(this.stage);
    const panelIndex = data.movable ? scene.panels.findIndex(({ handles }) => handles) : -1;
    this.startHandles = panelIndex < 0 ? null : new StartHandles(this.stage, panelIndex, send);
    this.caption = new Caption(scene);
    this.controls = new Controls(this.playback, state, {
      requestRender: () => this.#requestRender(),
      requestLayout: () => this.#requestLayout(),
      toggleFullscreen,
      exportFrame: (format) =>
        downloadFrame(this.stage, createPlayhead(this.playback.playhead.to), format),
    });
  }

  start() {
    const { root, stage, caption, controls } = this;
    Object.assign(root, { tabIndex: 0, role: "group", ariaLabel: "Animation" });
    root.onkeydown = (event) => controls.handleKey(event);
    // A control used by pointer gives up the focus, so that it does not capture the shortcuts.
    root.onpointerup = ({ target }) => {
      if (!(target instanceof HTMLSelectElement || target instanceof HTMLOptionElement)) {
        root.focus({ preventScroll: true });
      }
    };
    stage.root.onpointermove = stage.root.onpointerdown = (event) => this.#handlePointer(event);
    stage.root.onpointerleave = ({ pointerType }) => {
      if (pointerType === "mouse") this.tooltip.hover(null, this.playback.playhead);
    };
    const legend = createLegend(stage.scene, this.startHandles?.handles.hint);
    root.replaceChildren(legend, stage.root, caption.formula, caption.root, controls.root);
    this.#resizeObserver.observe(stage.root);
    this.#requestLayout();
  }

  stop() {
    if (this.#isStopped) return;
    this.#isStopped = true;
    const { playhead, isPlaying } = this.playback;
    this.state.position = { runId: this.data.runId, frame: playhead.to, isPlaying };
    this.#resizeObserver.disconnect();
    Promise.resolve(this.#renderLoop).then(() => this.stage.dispose());
  }

  /** Lay out again if the size or the theme has changed. */
  refresh() {
    const { root, context } = this.stage;
    const isCurrent =
      context?.layout.width === root.clientWidth &&
      context.layout.height === root.clientHeight &&
      context.theme.foreground === readTheme(this.root).foreground;
    if (!isCurrent) this.#requestLayout();
  }

  /** @param {PointerEvent} event */
  #handlePointer(event) {
    const { stage, playback, startHandles } = this;
    const panelIndex = stage.scene.panels.findIndex(
      ({ scrubPositions }, index) => scrubPositions.length && stage.containsEvent(index, event),
    );
    const canScrub = panelIndex >= 0;
    const clickCursor = startHandles?.acceptsClick(event) ? "crosshair" : "";
    stage.root.style.cursor = canScrub ? "ew-resize" : clickCursor;
    if (canScrub && event.buttons) {
      const [x] = stage.locateEvent(panelIndex, event);
      const { scrubPositions } = stage.scene.panels[panelIndex];
      const distances = scrubPositions.map((position) => Math.abs(position - x));
      playback.seekTo(distances.indexOf(Math.min(...distances)));
      this.#requestRender();
    }
    this.tooltip.hover(canScrub || startHandles?.isOnRing(event) ? null : event, playback.playhead);
  }

  #requestLayout() {
    this.#needsLayout = true;
    this.#requestRender();
  }

  #requestRender() {
    if (this.#isStopped) return;
    this.#needsRender = true;
    this.#renderControls();
    this.#renderLoop ??= this.#runRenderLoop();
  }

  #renderControls() {
    const { isPlaying, playhead, scene } = this.playback;
    const seconds = isPlaying ? scene.frames[playhead.to].seconds / this.state.speed : Infinity;
    this.caption.render(playhead.to, seconds);
    this.caption.root.ariaLive = isPlaying ? "off" : "polite";
    this.controls.render();
    this.root.dataset.playing = `${isPlaying}`;
  }

  async #updateLayout() {
    const { root, stage, state } = this;
    const theme = readTheme(root);
    const isStacked = stage.root.clientWidth < PHONE_WIDTH || matchMedia(LOW_SCREEN_QUERY).matches;
    const hasFormula = stage.scene.frames.some(({ formula }) => formula);
    this.caption.formula.hidden = !(state.formula && hasFormula);
    Object.assign(root.dataset, { truth: state.truth, stacked: isStacked });
    root.style.setProperty("--background", theme.background);
    const maxZoom = "fullscreen" in root.dataset ? MAX_ZOOM.fullscreen : MAX_ZOOM.inline;
    const options = { theme, showTruth: state.truth, isStacked, maxZoom };
    await stage.updateLayout({ ...this.playback.playhead }, options);
    this.startHandles?.updateLayout();
    this.tooltip.updateLayout();
  }

  /** The only caller of Plotly, so that a resize never interrupts a frame. */
  async #runRenderLoop() {
    const { playback, stage } = this;
    let previousTime = performance.now();
    await null; // Lets #requestRender store the promise before the loop can end.
    try {
      while (
        !this.#isStopped &&
        stage.root.clientWidth &&
        (this.#needsRender || playback.isMoving)
      ) {
        if (!this.#needsRender && isPageBusy(this.root)) {
          await new Promise(requestAnimationFrame);
          previousTime = performance.now();
          continue;
        }
        const time = performance.now();
        const seconds = Math.min(MAX_TICK_SECONDS, (time - previousTime) / 1000);
        previousTime = time;
        playback.advanceClock(seconds * this.state.speed);
        this.#needsRender = false;
        const playhead = { ...playback.playhead };
        const nextPaint = new Promise(requestAnimationFrame);
        this.#renderControls();
        if (this.#needsLayout) {
          this.#needsLayout = false;
          await this.#updateLayout();
        }
        await stage.render(playhead);
        if (this.#isStopped) return;
        this.tooltip.render(playhead);
        const status = { frame: playhead.to, frames: playback.lastFrame + 1 };
        Object.assign(this.root.dataset, status, { animation: this.data.id });
        await nextPaint;
      }
    } finally {
      this.#renderLoop = null;
    }
  }
}
