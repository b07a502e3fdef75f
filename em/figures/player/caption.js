// The frame's title, phase, caption and formula.

/** @import { Scene } from "./types.js" */
import { createElement } from "./dom.js";

export class Caption {
  #title = createElement("b");
  #phase = createElement("span", { class: "em-phase" });
  #text = createElement("p", { class: "em-caption" });
  #renderedKey = "";
  formula = createElement("p", { class: "em-formula" });

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    // The longest caption, hidden, fixes the row's height so that the stage never resizes.
    const longest = scene.frames
      .map(({ caption }) => caption)
      .reduce((first, second) => (second.length > first.length ? second : first));
    const spacerAttributes = { class: "em-spacer", "aria-hidden": "true", "data-text": longest };
    this.root = createElement(
      "div",
      { class: "em-narration" },
      createElement("div", { class: "em-status" }, this.#title, this.#phase),
      createElement("div", {}, this.#text, createElement("p", spacerAttributes)),
    );
  }

  /**
   * @param {number} frameIndex
   * @param {number} seconds How long the frame will be shown.
   */
  render(frameIndex, seconds) {
    const { frames, fastCaption, style } = this.scene;
    const frame = frames[frameIndex];
    const isLast = frameIndex === frames.length - 1;
    const isFast = fastCaption !== "" && !isLast && seconds < style.minCaptionSeconds;
    const key = `${frameIndex} ${isFast}`;
    if (key === this.#renderedKey) return;
    this.#renderedKey = key;
    const phase = isFast ? "" : frame.phase;
    this.#title.textContent = frame.title;
    this.#phase.textContent = style.phases[phase] ?? "";
    this.#phase.dataset.phase = phase;
    this.#text.textContent = isFast ? fastCaption : frame.caption;
    this.formula.textContent = isFast ? "" : frame.formula;
  }
}
