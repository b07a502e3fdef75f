"""CSV and xlsx writers, in whose output a user's text never runs as a formula."""

import codecs
import datetime
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from em.data.metadata import Reading
from em.data.summary import format_dates
from em.engine.progress import Progress, ignore_progress
from em.text import make_unique_name

MAX_SHEET_ROWS = 1_048_575
"""The data rows that Excel allows below a header. A longer table continues on further sheets."""
_CSV_CHUNK_ROWS = 20_000
_PROGRESS_INTERVAL_ROWS = 1000
_MAX_TITLE_LENGTH = 24
"""Excel allows 31 characters, of which a suffix that makes the title unique may need seven."""
_WIDTH_SAMPLE_ROWS, _MAX_COLUMN_WIDTH = 50, 100
# A spreadsheet runs text with a leading = + - or @, unless it is a lone sign or a number.
_FORMULA = r"\s*[=@+-]"
_SIGNED_NUMBER = r"\s*[+-][\d.,\s]*(?:[eE][+-]?\d+)?%?"
_WORKBOOK_OPTIONS = {
    "constant_memory": True,
    "use_zip64": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}


def encode_csv(
    frame: pd.DataFrame,
    progress: Progress = ignore_progress,
    for_r: bool = False,
    *,
    like: Reading | None = None,
) -> bytes:
    """Return `frame` as UTF-8 CSV. Text that resembles a formula gets a leading apostrophe.

    Args:
        frame: The table to write, without its index.
        progress: Called with the fraction of rows written.
        for_r: Write NA for a missing value, and omit the byte-order mark that Excel needs.
        like: The reading of a file whose separator and decimal mark to use.
    """
    decimal = like.decimal if like else "."
    separator = like.separator if like else None
    if separator not in (",", ";", "\t", "|"):
        separator = ";" if decimal == "," else ","
    header = _format_column(pd.Series(frame.columns, dtype="str"), separator, decimal)
    parts = [b"" if for_r else codecs.BOM_UTF8, f"{separator.join(header.to_pylist())}\n".encode()]
    # A lone empty field is quoted, so that its row is not an empty line.
    missing = "NA" if for_r else '""' if frame.shape[1] == 1 else ""
    columns = [format_dates(column) for _, column in frame.items()]
    for start in range(0, len(frame), _CSV_CHUNK_ROWS):
        progress(start / len(frame), "")
        fields = [
            _format_column(column.iloc[start : start + _CSV_CHUNK_ROWS], separator, decimal)
            for column in columns
        ]
        lines = pc.binary_join_element_wise(
            *fields, separator, null_handling="replace", null_replacement=missing
        )
        parts.append("\n".join([*lines.to_pylist(), ""]).encode())
    return b"".join(parts)


def _format_column(column: pd.Series, separator: str, decimal: str) -> pa.Array:
    """Return the CSV field of each cell, null where it is missing."""
    if pd.api.types.is_numeric_dtype(column):
        text = pa.array(column).cast(pa.string())
        if decimal == ".":
            return text
        text = pc.replace_substring(text, ".", decimal)
        if separator != decimal:
            return text
    else:
        if column.dtype == object:  # Numbers beside restored cells such as “<0.5”.
            column = column.map(lambda cell: _format_number(cell, decimal), na_action="ignore")
        cells = column.astype("str")
        is_formula = cells.str.match(_FORMULA) & ~cells.str.fullmatch(_SIGNED_NUMBER)
        text = pa.array(cells.mask(is_formula, "'" + cells[is_formula]), pa.string())
    # Other separators are quoted too, because a spreadsheet may split at its own.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    is_plain_number = pc.match_substring_regex(text, "^$" if separator == "," else "^-?[0-9,]+$")
    needs_quotes = pc.and_not(pc.match_substring_regex(text, '[",;\t|\r\n]'), is_plain_number)
    return pc.if_else(needs_quotes, quoted, text)


def _format_number(cell: object, decimal: str) -> str:
    return f"{cell:.15g}".replace(".", decimal) if isinstance(cell, float) else str(cell)


def encode_xlsx(
    sheets: Mapping[str, pd.DataFrame],
    progress: Progress = ignore_progress,
    number_formats: Mapping[str, Mapping[str, str | int]] | None = None,
) -> bytes:
    """Return a workbook with one sheet per entry of `sheets`.

    Args:
        sheets: The frames by title. Titles are shortened and made valid and unique.
        progress: Called with the fraction of rows written.
        number_formats: By title and column name, a format string or a built-in format's index.
    """
    file = io.BytesIO()
    total_count, written_count = sum(map(len, sheets.values())) or 1, 0
    with xlsxwriter.Workbook(file, _WORKBOOK_OPTIONS) as book:
        date_format = book.add_format({"num_format": "yyyy-mm-dd"})
        for title, frame in sheets.items():
            codes = (number_formats or {}).get(title, {})
            column_formats = [
                book.add_format({"num_format": codes[name]}) if name in codes else None
                for name in frame.columns
            ]
            for page, start in enumerate(range(0, max(len(frame), 1), MAX_SHEET_ROWS), 1):
                sheet = _add_sheet(book, title, page, frame)
                rows = frame.iloc[start : start + MAX_SHEET_ROWS].itertuples(index=False, name=None)
                for row, cells in enumerate(rows, 1):
                    _write_row(sheet, row, zip(cells, column_formats, strict=True), date_format)
                    written_count += 1
                    if written_count % _PROGRESS_INTERVAL_ROWS == 0:
                        progress(written_count / total_count, title)
    return file.getvalue()


def _add_sheet(book: Any, title: str, page: int, frame: pd.DataFrame) -> Any:
    """Add a sheet with the header and column widths of `frame`. `page` counts from 1."""
    title = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", title)[:31].strip("' ") or "Sheet"
    taken = ["History", *book.sheetnames]  # Excel reserves the title History.
    if page > 1:
        title = f"{title[:_MAX_TITLE_LENGTH]} {page}"
    if make_unique_name(title, taken) != title:
        title = make_unique_name(title[:_MAX_TITLE_LENGTH], taken)
    sheet = book.add_worksheet(title)
    sheet.freeze_panes(1, 0)
    bold, wrapped = book.add_format({"bold": True}), book.add_format({"text_wrap": True})
    for index, name in enumerate(frame.columns):
        width = max(len(str(cell)) for cell in [name, *frame.iloc[:_WIDTH_SAMPLE_ROWS, index]])
        column_format = wrapped if width > _MAX_COLUMN_WIDTH else None
        sheet.set_column(index, index, min(width, _MAX_COLUMN_WIDTH) + 2, column_format)
        sheet.write_string(0, index, str(name), bold)
    return sheet


def _write_row(sheet: Any, row: int, cells: Iterable[tuple[Any, Any]], date_format: Any) -> None:
    # XlsxWriter's own `write` takes the text "{=...}" for an array formula, whatever its options.
    for column, (cell, cell_format) in enumerate(cells):
        if isinstance(cell, float) and math.isfinite(cell):
            sheet.write_number(row, column, cell, cell_format)
        elif pd.isna(cell) or cell == "":
            continue
        elif isinstance(cell, datetime.datetime):
            default_format = None if cell.time() > datetime.time() else date_format
            sheet.write_datetime(row, column, cell, cell_format or default_format)
        elif isinstance(cell, int):
            sheet.write(row, column, cell, cell_format)
        else:
            sheet.write_string(row, column, str(cell))
