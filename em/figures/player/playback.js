// The playback clock: which frame is shown, and how far its transition has come.

/** @import { Playhead, Scene } from "./types.js" */
import { prefersReducedMotion } from "./dom.js";
import { clamp } from "./geometry.js";

/** The rest of a frame's duration is for reading its caption. */
const MAX_TRANSITION_SECONDS = 0.7;
const STEP_TRANSITION_SECONDS = 0.45;
const LOOP_DELAY_SECONDS = 6;

/** @type {(frame: number) => Playhead} */
export const createPlayhead = (frame) => ({ from: frame, to: frame, progress: 1 });

/** @type {(time: number) => number} */
export const smoothStep = (time) => time * time * (3 - 2 * time);

export class Playback {
  #elapsedSeconds = 0;
  #transitionSeconds = 0;
  #frameSeconds;

  /**
   * @param {Scene} scene
   * @param {{ frame: number, isPlaying: boolean, loop: boolean }} options
   */
  constructor(scene, { frame, isPlaying, loop }) {
    this.scene = scene;
    this.lastFrame = scene.frames.length - 1;
    this.playhead = createPlayhead(frame);
    this.isPlaying = isPlaying;
    this.loop = loop;
    this.#frameSeconds = scene.frames[frame].seconds;
  }

  get isAtEnd() {
    return this.playhead.to === this.lastFrame;
  }

  get isMoving() {
    return this.isPlaying || this.playhead.progress < 1;
  }

  togglePlaying() {
    this.isPlaying = !this.isPlaying;
    if (!this.isPlaying) return;
    if (this.isAtEnd) this.#startTransition(0, 0, this.scene.frames[0].seconds / 2);
    else if (this.playhead.progress === 1) this.#elapsedSeconds = Infinity;
  }

  /** @param {number} offset In frames. */
  stepBy(offset) {
    this.isPlaying = false;
    const frame = clamp(this.playhead.to + offset, 0, this.lastFrame);
    this.#startTransition(frame, STEP_TRANSITION_SECONDS, STEP_TRANSITION_SECONDS);
  }

  /** @param {number} frame */
  seekTo(frame) {
    this.isPlaying = false;
    this.#startTransition(frame, 0, 0);
  }

  /** @param {number} seconds Elapsed time, already multiplied by the speed. */
  advanceClock(seconds) {
    this.#elapsedSeconds += seconds;
    // Brief frames run linearly and carry their surplus time over, which avoids a stutter.
    const isBrief = this.#frameSeconds < this.scene.style.minCaptionSeconds;
    if (this.playhead.progress < 1) {
      const time = Math.min(1, this.#elapsedSeconds / this.#transitionSeconds);
      this.playhead.progress = isBrief ? time : smoothStep(time);
    }
    const delay = this.isAtEnd && this.loop ? LOOP_DELAY_SECONDS : 0;
    const surplus = this.#elapsedSeconds - this.#frameSeconds - delay;
    if (!this.isPlaying || surplus < 0) return;
    if (this.isAtEnd && !this.loop) {
      this.isPlaying = false;
      return;
    }
    const next = this.isAtEnd ? 0 : this.playhead.to + 1;
    const duration = this.scene.frames[next].seconds;
    this.#startTransition(next, Math.min(MAX_TRANSITION_SECONDS, duration), duration);
    if (isBrief && this.playhead.progress < 1) {
      this.#elapsedSeconds = Math.min(surplus, duration / 2);
      this.playhead.progress = Math.min(1, this.#elapsedSeconds / this.#transitionSeconds);
    }
  }

  /**
   * @param {number} frame
   * @param {number} transitionSeconds
   * @param {number} frameSeconds The time until the next frame, including the transition.
   */
  #startTransition(frame, transitionSeconds, frameSeconds) {
    const isInstant = transitionSeconds === 0 || prefersReducedMotion();
    this.playhead = isInstant
      ? createPlayhead(frame)
      : { from: this.playhead.to, to: frame, progress: 0 };
    this.#elapsedSeconds = 0;
    this.#transitionSeconds = transitionSeconds;
    this.#frameSeconds = frameSeconds;
  }
}
