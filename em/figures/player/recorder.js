// Draws an animation off screen and sends its frames to Python, which encodes them as a GIF.

/** @import { Frame, Playhead, Plotly, ViewContext } from "./types.js" */
import { Caption } from "./caption.js";
import { createButton, createElement, getContext } from "./dom.js";
import { createLegend } from "./legend.js";
import { createPlayhead, smoothStep } from "./playback.js";
import { Stage } from "./stage.js";
import { EXPORT_FONT } from "./theme.js";
import { parseScene } from "./track.js";

const WIDTH = 1000;
const HEIGHT = 540;
const THEME = { foreground: "#1d2430", background: "#ffffff", font: EXPORT_FONT };
const TARGET_IMAGE_COUNT = 60;
const MAX_SLOW_FRAME_COUNT = 24;
const SLOW_FRAME_SECONDS = 0.5;
const MAX_TRANSITION_IMAGES = 4;
const IMAGE_SECONDS = 0.09;
const FINAL_IMAGE_SECONDS = 4;

/**
 * Return the images to record. A slow frame gets a transition; brief frames are subsampled.
 * @param {Frame[]} frames
 * @returns {{ playhead: Playhead, seconds: number }[]}
 */
function buildTimeline(frames) {
  const lastFrame = frames.length - 1;
  const slowFrames = [...frames.keys()]
    .filter((index) => frames[index].seconds >= SLOW_FRAME_SECONDS)
    .slice(0, MAX_SLOW_FRAME_COUNT);
  const sampleCount = Math.max(12, TARGET_IMAGE_COUNT - MAX_TRANSITION_IMAGES * slowFrames.length);
  const sampledFrames = Array.from({ length: sampleCount }, (_, index) =>
    Math.round((index * lastFrame) / (sampleCount - 1)),
  );
  const shownFrames = [...new Set([...slowFrames, ...sampledFrames])].sort((a, b) => a - b);
  return shownFrames.flatMap((to, index) => {
    const { seconds } = frames[to];
    const imageCount =
      index === 0 || !slowFrames.includes(to) || to === lastFrame
        ? 0
        : Math.min(MAX_TRANSITION_IMAGES, Math.floor(seconds / (2 * IMAGE_SECONDS)));
    const transition = Array.from({ length: imageCount }, (_, image) => {
      const progress = smoothStep((image + 1) / (imageCount + 1));
      return { playhead: { from: shownFrames[index - 1], to, progress }, seconds: IMAGE_SECONDS };
    });
    const holdSeconds =
      to === lastFrame
        ? FINAL_IMAGE_SECONDS
        : Math.max(IMAGE_SECONDS, seconds - IMAGE_SECONDS * imageCount);
    return [...transition, { playhead: createPlayhead(to), seconds: holdSeconds }];
  });
}

/**
 * Rasterize `element` through an SVG image. A canvas inside it comes out transparent.
 * @param {HTMLElement} element
 * @param {string} css
 */
async function rasterizeElement(element, css) {
  const serializer = new XMLSerializer();
  const markup = [createElement("style", {}, css), element]
    .map((node) => serializer.serializeToString(node))
    .join("")
    // Users' text may hold control characters, which XML forbids.
    .replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, (found) => (found === "\n" ? found : " "));
  const size = `width="${WIDTH}" height="${HEIGHT}"`;
  const content = `<foreignObject ${size}>${markup}</foreignObject>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size}>${content}</svg>`;
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg.toWellFormed())}`;
  await image.decode();
  return image;
}

export class Recorder {
  #isStopped = false;
  #progress = createElement("progress", { "aria-label": "Drawing the GIF" });

  /**
   * @param {ViewContext} context `send` receives `{ images, seconds }`; no images if cancelled.
   * @param {Plotly} plotly
   */
  constructor({ root, data, send }, plotly) {
    const scene = parseScene(data.content);
    // A GIF cannot be paused, so only the first sentence applies.
    scene.fastCaption = scene.fastCaption.replace(/\s*Pause.*/, " ");
    this.root = root;
    this.css = data.css ?? "";
    this.send = send;
    this.stage = new Stage(plotly, scene);
    this.caption = new Caption(scene);
    const style =
      `width:${WIDTH}px;height:${HEIGHT}px;--background:${THEME.background};` +
      `color:${THEME.foreground};font-family:${THEME.font}`;
    const attributes = { class: "em-recording", "data-truth": "false", style };
    const parts = [createLegend(scene), this.stage.root, this.caption.root];
    this.picture = createElement("div", attributes, ...parts);
  }

  start() {
    const cancel = () => {
      this.stop();
      this.send({ images: [], seconds: [] });
    };
    const tools = createElement("div", { class: "em-tools" }, this.#progress);
    tools.append(createButton("Cancel", cancel));
    this.root.replaceChildren(tools);
    const host = createElement("div", { class: "em-offscreen", inert: "" }, this.picture);
    document.body.append(host);
    this.#recordFrames()
      .catch((error) => {
        this.#progress.replaceWith("This browser could not draw the GIF.");
        throw error;
      })
      .finally(() => {
        this.stage.dispose();
        host.remove();
      });
  }

  stop() {
    this.#isStopped = true;
  }

  refresh() {}

  async #recordFrames() {
    const { stage, picture } = this;
    const timeline = buildTimeline(stage.scene.frames);
    const canvas = createElement("canvas", { width: WIDTH, height: HEIGHT });
    const context = getContext(canvas);
    context.fillStyle = THEME.background;
    this.caption.render(0, Infinity);
    const options = { theme: THEME, showTruth: false, isStacked: false, maxZoom: 1.2 };
    await stage.updateLayout(createPlayhead(0), options);
    const images = [];
    for (const { playhead } of timeline) {
      this.caption.render(playhead.to, stage.scene.frames[playhead.to].seconds);
      await stage.render(playhead);
      const overlay = await rasterizeElement(picture, this.css);
      if (this.#isStopped) return;
      const { offsetLeft, offsetTop, clientWidth, clientHeight } = stage.root;
      context.fillRect(0, 0, WIDTH, HEIGHT);
      context.drawImage(stage.canvas, offsetLeft, offsetTop, clientWidth, clientHeight);
      context.drawImage(overlay, 0, 0);
      images.push(canvas.toDataURL("image/png").split(",")[1]);
      this.#progress.value = images.length / timeline.length;
    }
    this.#progress.removeAttribute("value");
    this.send({ images, seconds: timeline.map(({ seconds }) => seconds) });
  }
}
