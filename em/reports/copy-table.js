// Copies the table below a Copy button: as HTML for slides, and as tab-separated text.
if (!document.documentElement.dataset.emCopyListener) {
  document.documentElement.dataset.emCopyListener = "true";
  const FORMULA = /^\s*[=@+-](?![\d.,]*%?$)/;

  /** @param {HTMLTableElement} source */
  const copyTable = (source) => {
    const table = /** @type {HTMLTableElement} */ (source.cloneNode(true));
    for (const cell of table.querySelectorAll("th, td")) {
      const text = (cell.textContent ?? "").replace(/\s+/g, " ").replace(/^−/, "-");
      // A spreadsheet would run pasted text that looks like a formula.
      cell.textContent = FORMULA.test(text) ? `'${text}` : text;
    }
    const lines = [...table.rows].map((row) =>
      [...row.cells].map((cell) => cell.textContent).join("\t"),
    );
    /** @param {ClipboardEvent} event */
    const write = (event) => {
      event.preventDefault();
      event.clipboardData?.setData("text/html", table.outerHTML);
      event.clipboardData?.setData("text/plain", lines.join("\n"));
    };
    // Unlike navigator.clipboard, this also works on a class's plain HTTP server.
    document.addEventListener("copy", write, { once: true });
    return document.execCommand("copy");
  };

  document.addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest(".em-copy");
    const table = button && button.parentElement?.nextElementSibling?.querySelector("table");
    if (!button || !table) return;
    button.textContent = copyTable(table) ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = "Copy table"), 2000);
  });
}
