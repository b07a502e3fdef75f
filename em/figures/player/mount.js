// The entry points. Streamlit calls `mount` again on every change of data or theme.

/** @import { ViewData } from "./types.js" */
import { Chart } from "./chart.js";
import { createElement, downloadUrl } from "./dom.js";
import { Host } from "./host.js";
import { DrawingPad } from "./pad.js";
import { Player } from "./player.js";
import { loadPlotly } from "./plotly.js";
import { Recorder } from "./recorder.js";

const PLOTLY_VIEWS = { player: Player, chart: Chart, recorder: Recorder };

/** @type {Map<string | HTMLElement, Host>} */
const hosts = new Map();

for (const type of ["focusin", "pointerdown"]) {
  const trackFocus = (/** @type {Event} */ { target }) =>
    hosts.forEach((host) => host.trackFocus(target));
  document.addEventListener(type, trackFocus, { capture: true });
}
document.addEventListener("fullscreenchange", () => {
  if (!document.fullscreenElement) hosts.forEach((host) => host.setFullscreen(false));
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  hosts.forEach((host) => host.view?.refresh()),
);

/** Add the style sheet to the head, where it stays while a full-screen player is unmounted. */
export function installStyles(/** @type {string} */ css) {
  document.head.append(createElement("style", {}, css));
}

/**
 * Show `data` in `parent`, unless it is already shown there.
 * @param {HTMLElement} parent
 * @param {ViewData} data
 * @param {(value: unknown) => void} send Receives a view's result.
 */
export async function mount(parent, data, send = () => {}) {
  const host = hosts.get(data.key ?? parent) ?? new Host();
  hosts.set(data.key ?? parent, host);
  host.send = send;
  host.attach(parent);
  if (host.id === data.id) {
    requestAnimationFrame(() => host.view?.refresh());
    return;
  }
  host.id = data.id;
  const { root, state } = host;
  // The class reserves the view's height while plotly.js loads, so that the page does not shift.
  root.className = `em-${data.kind}`;
  if (data.height) root.style.setProperty("--height", `${data.height}px`);
  const context = {
    root,
    data,
    state,
    send: (/** @type {unknown} */ value) => host.send(value),
    toggleFullscreen: () => host.toggleFullscreen(),
  };
  if (data.kind === "download") {
    root.replaceChildren();
    downloadUrl(`data:application/octet-stream;base64,${data.content}`, data.name ?? "");
    send("downloaded");
  } else if (data.kind === "pad") {
    host.replaceView(() => new DrawingPad(context));
  } else {
    const View = PLOTLY_VIEWS[data.kind];
    const plotly = await loadPlotly(data.plotlyUrl);
    const isCurrent = host.id === data.id && host.root === root;
    if (isCurrent) host.replaceView(() => new View(context, plotly));
  }
}

/** @param {HTMLElement} parent */
export function unmount(parent) {
  for (const host of hosts.values()) if (host.parent === parent) host.detach();
}
