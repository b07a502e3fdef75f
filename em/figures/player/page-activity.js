// Whether the page needs the main thread more than an animation does.

/** How long a click elsewhere on the page takes to start a rerun, if it starts one. */
const CLICK_RESPONSE_MS = 400;

let lastClickTime = -Infinity;

document.addEventListener(
  "pointerup",
  ({ target }) => {
    const isInPlayer = target instanceof Element && target.closest(".em-player");
    lastClickTime = isInPlayer ? -Infinity : performance.now();
  },
  { capture: true },
);

/** Return whether the user is choosing a setting, or Streamlit is replacing `root`. */
export function isPageBusy(/** @type {HTMLElement} */ root) {
  return (
    performance.now() - lastClickTime < CLICK_RESPONSE_MS ||
    root.closest('[data-stale="true"]') !== null ||
    document.querySelector('[role="combobox"][aria-expanded="true"]') !== null
  );
}
