// The groups' names on the last frame, positioned to avoid each other and the groups' centres.

/** @import { Panel, Point, Rectangle } from "./types.js" */
/** @import { Layout } from "./layout.js" */
import { createElement } from "./dom.js";
import { clamp, computeOverlapArea, toPixels } from "./geometry.js";
import { toCssColour } from "./theme.js";

const FONT_SIZE = 12.5;
/** The distance from a label to its anchor at zoom 1, in pixels. */
const ANCHOR_GAP = 11;
// Directions from the anchor in order of preference, with y downward.
// prettier-ignore
const DIRECTIONS = [[0, -1], [1, 0], [-1, 0], [1, -1], [-1, -1], [0, 1], [1, 1], [-1, 1]];
/** Extra distances from the anchor, in label heights. */
const EXTRA_DISTANCES = [0, 1, 2, 3];

/**
 * Return the first position near `anchor`, within `area`, that least overlaps `obstacles`.
 * @param {HTMLElement} label
 * @param {Point} anchor
 * @param {Rectangle} area
 * @param {Rectangle[]} obstacles
 * @param {number} gap
 */
function chooseBounds(label, [x, y], area, obstacles, gap) {
  const { offsetWidth: width, offsetHeight: height } = label;
  const candidates = EXTRA_DISTANCES.flatMap((extra) =>
    DIRECTIONS.map(([dx, dy]) => {
      const left = x + dx * (width / 2 + gap + extra * height) - width / 2;
      const top = y + dy * (height / 2 + gap + extra * height) - height / 2;
      return {
        left: clamp(left, area.left, area.left + area.width - width),
        top: clamp(top, area.top, area.top + area.height - height),
        width,
        height,
      };
    }),
  );
  const overlaps = candidates.map((bounds) =>
    obstacles.reduce((total, obstacle) => total + computeOverlapArea(bounds, obstacle), 0),
  );
  return candidates[overlaps.indexOf(Math.min(...overlaps))];
}

export class GroupLabels {
  /** @param {Panel[]} panels */
  constructor(panels) {
    this.labelsByPanel = panels.map(({ groupLabels }) =>
      groupLabels.map((label) => {
        const style = `--key:${toCssColour(label.colour)}`;
        return { ...label, element: createElement("span", { style }, label.text) };
      }),
    );
    const elements = this.labelsByPanel.flat().map(({ element }) => element);
    this.root = createElement("div", { class: "em-group-labels" }, ...elements);
  }

  /** @param {Layout} layout */
  updateLayout({ panels, zoom }) {
    const gap = ANCHOR_GAP * zoom;
    this.root.style.fontSize = `${FONT_SIZE * zoom}px`;
    this.labelsByPanel.forEach((labels, panelIndex) => {
      const { area } = panels[panelIndex];
      const anchors = labels.map(({ position }) => toPixels(area, position));
      const size = { width: 1.8 * gap, height: 1.8 * gap };
      const obstacles = anchors.map(([x, y]) => ({
        left: x - 0.9 * gap,
        top: y - 0.9 * gap,
        ...size,
      }));
      labels.forEach(({ element }, index) => {
        element.style.maxWidth = `${0.6 * area.width}px`;
        const bounds = chooseBounds(element, anchors[index], area, obstacles, gap);
        obstacles.push(bounds);
        element.style.translate = `${bounds.left}px ${bounds.top}px`;
      });
    });
  }
}
