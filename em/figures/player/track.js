// Arrays that change from frame to frame.

/** @import { EncodedTrack, Playhead, Scene } from "./types.js" */

export class Track {
  /** @param {EncodedTrack} encoded */
  constructor({ base64, dtype, size, stateIndices }) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length);
    for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
    this.values = dtype === "float32" ? new Float32Array(bytes.buffer) : bytes;
    this.size = size;
    this.stateIndices = stateIndices;
  }

  /** @param {number} frame */
  getState(frame) {
    const offset = (this.stateIndices?.[frame] ?? 0) * this.size;
    return this.values.subarray(offset, offset + this.size);
  }

  /**
   * Return a key that is equal for equal values: a state's index, or a string within a transition.
   * @param {Playhead} playhead
   */
  getCacheKey({ from, to, progress }) {
    if (!this.stateIndices) return 0;
    const [start, end] = [this.stateIndices[from], this.stateIndices[to]];
    return start === end || progress === 1 ? end : `${start}-${end}-${progress}`;
  }

  /** @param {Playhead} playhead */
  interpolate(playhead) {
    const end = this.getState(playhead.to);
    if (typeof this.getCacheKey(playhead) === "number") return end;
    const start = this.getState(playhead.from);
    const values = new Float32Array(this.size);
    for (let index = 0; index < this.size; index++) {
      // A point that starts as NaN appears at its end position.
      values[index] = Number.isNaN(start[index])
        ? end[index]
        : start[index] + (end[index] - start[index]) * playhead.progress;
    }
    return values;
  }
}

/**
 * Parse the JSON of an animation, decoding its tracks.
 * @param {string} json
 * @returns {Scene}
 */
export function parseScene(json) {
  const scene = JSON.parse(json);
  const decode = (/** @type {EncodedTrack | null} */ encoded) => encoded && new Track(encoded);
  for (const panel of scene.panels) {
    for (const mark of panel.marks) {
      for (const name of ["x", "y", "responsibilities"]) mark[name] &&= decode(mark[name]);
      mark.sd &&= { x: decode(mark.sd.x), y: decode(mark.sd.y) };
    }
  }
  return scene;
}
