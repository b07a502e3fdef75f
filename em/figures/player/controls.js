// The player's buttons, slider and keyboard shortcuts.

/** @import { PlayerState } from "./types.js" */
/** @import { Playback } from "./playback.js" */
import { createButton, createElement, createIcon } from "./dom.js";
import { createExportButtons } from "./plotly.js";

/**
 * @typedef {object} Actions
 * @property {() => void} requestRender
 * @property {() => void} requestLayout
 * @property {() => void} toggleFullscreen
 * @property {(format: string) => void} exportFrame
 */

const ICONS = {
  play: "M8 5v14l11-7z",
  pause: "M6.5 5h4v14h-4zM13.5 5h4v14h-4z",
  replay: "M12 5V2L7 6l5 4V7a6 6 0 1 1-6 6H4a8 8 0 1 0 8-8z",
  back: "M6 6h2v12H6zM18 6v12l-9-6z",
  forward: "M16 6h2v12h-2zM6 6v12l9-6z",
  fullscreen: "M4 4h6v2H6v4H4zM14 4h6v6h-2V6h-4zM4 14h2v4h4v2H4zM18 14h2v6h-6v-2h4z",
};
const SPEEDS = [0.25, 0.5, 1, 2, 4];

export class Controls {
  #playIcon = "";
  #playButton;
  #slider;

  /**
   * @param {Playback} playback
   * @param {PlayerState} state
   * @param {Actions} actions
   */
  constructor(playback, state, actions) {
    this.playback = playback;
    this.state = state;
    this.actions = actions;
    const withRender = (/** @type {() => void} */ command) => () => {
      command();
      actions.requestRender();
    };
    this.commands = {
      togglePlaying: withRender(() => playback.togglePlaying()),
      stepBack: withRender(() => playback.stepBy(-1)),
      stepForward: withRender(() => playback.stepBy(1)),
      seekStart: withRender(() => playback.seekTo(0)),
      seekEnd: withRender(() => playback.seekTo(playback.lastFrame)),
    };
    this.#playButton = createButton("Play", this.commands.togglePlaying);
    this.#playButton.className = "em-main";
    const range = { type: "range", min: 0, max: playback.lastFrame, "aria-label": "Step" };
    this.#slider = createElement("input", range);
    this.#slider.oninput = withRender(() => playback.seekTo(this.#slider.valueAsNumber));
    this.root = createElement(
      "div",
      { class: "em-controls" },
      createButton("Step back", this.commands.stepBack, createIcon(ICONS.back)),
      this.#playButton,
      createButton("Step forward", this.commands.stepForward, createIcon(ICONS.forward)),
      this.#slider,
      createButton("Skip to the end", this.commands.seekEnd, "End"),
      this.#createSpeedMenu(),
      this.#createTools(),
    );
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { togglePlaying, stepBack, stepForward, seekStart, seekEnd } = this.commands;
    // Only the keyboard leaves the focus on a button, which Space must then activate.
    const isOnButton =
      event.target instanceof HTMLButtonElement && !event.target.matches(".em-ring");
    /** @type {Record<string, (() => void) | undefined>} */
    const shortcuts = {
      arrowleft: stepBack,
      arrowright: stepForward,
      // A presenter's remote control sends these two.
      pageup: stepBack,
      pagedown: stepForward,
      home: seekStart,
      end: seekEnd,
      f: this.actions.toggleFullscreen,
      " ": isOnButton ? undefined : togglePlaying,
    };
    const command = shortcuts[event.key.toLowerCase()];
    if (!command) return;
    event.preventDefault();
    command();
  }

  render() {
    const { isPlaying, isAtEnd, playhead, lastFrame, scene } = this.playback;
    const idleIcon = isAtEnd ? ICONS.replay : ICONS.play;
    const icon = isPlaying ? ICONS.pause : idleIcon;
    if (icon !== this.#playIcon) {
      this.#playIcon = icon;
      this.#playButton.title = this.#playButton.ariaLabel = isPlaying ? "Pause" : "Play";
      this.#playButton.replaceChildren(createIcon(icon));
    }
    const { title, phase } = scene.frames[playhead.to];
    this.#slider.valueAsNumber = playhead.to;
    this.#slider.style.setProperty("--progress", `${(100 * playhead.to) / lastFrame}%`);
    this.#slider.ariaValueText = `${title} ${scene.style.phases[phase] ?? ""}`;
  }

  #createSpeedMenu() {
    const options = SPEEDS.map(
      (speed) => new Option(`${speed}×`, `${speed}`, false, speed === this.state.speed),
    );
    const menu = createElement("select", { "aria-label": "Speed", title: "Speed" }, ...options);
    menu.onchange = () => (this.state.speed = Number(menu.value));
    return menu;
  }

  #createTools() {
    const { legend, frames } = this.playback.scene;
    const tools = createElement("span", { class: "em-tools" });
    if (legend.some(({ truth }) => truth)) tools.append(this.#createToggle("Truth", "truth"));
    if (frames.some(({ formula }) => formula))
      tools.append(this.#createToggle("Formula", "formula"));
    tools.append(...createExportButtons(this.actions.exportFrame));
    if (document.fullscreenEnabled) {
      const icon = createIcon(ICONS.fullscreen);
      tools.append(createButton("Full screen", this.actions.toggleFullscreen, icon));
    }
    return tools;
  }

  /**
   * @param {string} label
   * @param {"truth" | "formula"} name
   */
  #createToggle(label, name) {
    const button = createButton(label, () => {
      this.state[name] = !this.state[name];
      button.ariaPressed = `${this.state[name]}`;
      this.actions.requestLayout();
    });
    button.ariaPressed = `${this.state[name]}`;
    return button;
  }
}
