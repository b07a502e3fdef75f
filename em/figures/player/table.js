// The table whose cells follow the frame.

/** @import { Rectangle, Table } from "./types.js" */
import { createElement } from "./dom.js";

const FONT_SIZE = 12.5;
const MIN_FONT_SCALE = 0.82;

/** @type {(tag: "th" | "td", text: string, colour?: string | null) => HTMLTableCellElement} */
const createCell = (tag, text, colour) =>
  createElement(tag, colour ? { class: "em-keyed", style: `--key:${colour}` } : {}, text);

/** @param {Table} table */
function createHeader({ header, cells, columnColours }) {
  const titles = header.map((title) => ["", ...title.split("\n")].slice(-2));
  // A title's first line spans the adjacent columns that share it.
  /** @type {HTMLTableCellElement[]} */
  const spanCells = [];
  titles.forEach(([text], column) => {
    if (column > 0 && text === titles[column - 1][0]) spanCells[spanCells.length - 1].colSpan += 1;
    else spanCells.push(createCell("th", text));
  });
  const titleCells = titles.map(([, text], column) =>
    createCell("th", text, columnColours[column]),
  );
  // A collapsed row of the longest texts keeps the column widths constant across frames.
  const rows = cells.flat();
  const spacerCells = header.map((_, column) =>
    createCell(
      "th",
      rows.reduce((text, row) => (row[column].length > text.length ? row[column] : text), ""),
    ),
  );
  return createElement(
    "thead",
    {},
    createElement("tr", { class: "em-spans" }, ...spanCells),
    createElement("tr", {}, ...titleCells),
    createElement("tr", { class: "em-collapsed" }, ...spacerCells),
  );
}

export class LiveTable {
  #renderedFrame = -1;

  /** @param {Table} table */
  constructor(table) {
    this.cells = table.cells;
    const rows = table.cells[0].map(([name, ...values], row) =>
      createElement(
        "tr",
        {},
        createCell("td", name, table.rowColours[row]),
        ...values.map((text) => createCell("td", text)),
      ),
    );
    this.header = createHeader(table);
    this.footer = createElement("tfoot", {}, ...rows.splice(rows.length - table.footerRowCount));
    this.root = createElement(
      "div",
      { class: "em-table", tabindex: 0 },
      createElement("table", {}, this.header, createElement("tbody", {}, ...rows), this.footer),
    );
  }

  /**
   * Position the table. Its font shrinks to MIN_FONT_SCALE to fit; beyond that it scrolls.
   * @param {Rectangle} bounds
   * @param {number} zoom
   */
  setBounds(bounds, zoom) {
    const { root } = this;
    for (const [name, pixels] of Object.entries(bounds))
      root.style.setProperty(name, `${pixels}px`);
    root.style.fontSize = `${FONT_SIZE * zoom}px`;
    const heightScale = root.clientHeight / root.scrollHeight;
    // A table that must scroll vertically at any font size keeps the larger font.
    const scale = Math.min(
      root.clientWidth / root.scrollWidth,
      heightScale > MIN_FONT_SCALE ? heightScale : 1,
    );
    if (scale < 1) {
      root.style.fontSize = `${FONT_SIZE * zoom * Math.max(MIN_FONT_SCALE, scale - 0.02)}px`;
    }
  }

  /** @param {number} frame */
  render(frame) {
    if (frame === this.#renderedFrame) return;
    this.#renderedFrame = frame;
    const texts = this.cells[frame].flat();
    this.root.querySelectorAll("td").forEach((cell, index) => {
      if (cell.textContent !== texts[index]) cell.textContent = texts[index];
    });
  }

  /** Return the cells that are not scrolled out of view. */
  getVisibleCells() {
    const bounds = this.root.getBoundingClientRect();
    const bodyTop = this.header.getBoundingClientRect().bottom - 1;
    const bodyBottom = Math.min(this.footer.getBoundingClientRect().top, bounds.bottom) + 1;
    return [...this.root.querySelectorAll("tr:not(.em-collapsed) > *")].filter((cell) => {
      const { left, right, top, bottom } = cell.getBoundingClientRect();
      if (cell.closest("tbody") && (top < bodyTop || bottom > bodyBottom)) return false;
      return left >= bounds.left - 1 && right <= bounds.right + 1;
    });
  }
}
