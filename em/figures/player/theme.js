// Colours and fonts, read from the surrounding page.

/** @import { Theme } from "./types.js" */

/** The colour name that animation.py uses for the page's text colour. */
export const FOREGROUND = "ink";
export const GRID_COLOUR = "rgba(128,136,150,0.17)";
export const AXIS_COLOUR = "rgba(128,136,150,0.55)";
/** An exported image has no access to the page's web fonts. */
export const EXPORT_FONT = "Arial, Helvetica, sans-serif";

/**
 * Return red, green and blue from 0 to 255.
 * @param {string} colour "#rrggbb" or "rgb(…)".
 */
export function parseColour(colour) {
  if (colour.startsWith("#")) {
    return [1, 3, 5].map((index) => parseInt(colour.slice(index, index + 2), 16));
  }
  return (colour.match(/[\d.]+/g) ?? []).slice(0, 3).map(Number);
}

/** @type {(colour: string, opacity: number) => string} */
export const addOpacity = (colour, opacity) => `rgba(${parseColour(colour)},${opacity})`;

/** @type {(colour: string, theme: Theme) => string} */
export const resolveColour = (colour, theme) => (colour === FOREGROUND ? theme.foreground : colour);

/** @type {(colour: string) => string} */
export const toCssColour = (colour) => (colour === FOREGROUND ? "currentColor" : colour);

/**
 * Return the text colour and font of `element`, and the nearest opaque background above it.
 * @param {HTMLElement} element
 * @returns {Theme}
 */
export function readTheme(element) {
  // A detached element has no computed style.
  const style = getComputedStyle(element.isConnected ? element : document.body);
  const theme = { foreground: style.color, font: style.fontFamily };
  for (let parent = element.parentElement; parent; parent = parent.parentElement) {
    const background = getComputedStyle(parent).backgroundColor;
    if (background.startsWith("rgb(")) return { ...theme, background };
  }
  const isDark = parseColour(theme.foreground)[1] > 128;
  return { ...theme, background: isDark ? "#11151c" : "#ffffff" };
}
