"""Excel and OpenDocument workbooks to a grid, through calamine."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine

from em.data.reading import limits
from em.data.reading.grid import Cells, Grid, format_cell_count, quote
from em.data.reading.patterns import is_number
from em.data.reading.xlsx_parts import (
    BYTES_PER_CELL,
    DAMAGED_MESSAGE,
    SheetDetails,
    check_archive,
    read_sheet_details,
)
from em.errors import DataError
from em.text import format_list

_PASSWORD_MESSAGE = "The workbook has a password. Save a copy without one."
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")
_SCORED_ROWS, _SCORED_COLUMNS = 100, 20
_WORD_SCORE = 0.2


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    """Read `sheet`, a name or an index. If it is None, select the sheet with the data."""
    is_zipped = data.startswith(b"PK")
    if is_zipped:
        check_archive(data)
    elif _ENCRYPTED_STREAM_NAME in data:
        raise DataError(_PASSWORD_MESSAGE)
    try:
        with calamine.load_workbook(io.BytesIO(data)) as book:
            names = tuple(
                entry.name
                for entry in book.sheets_metadata
                if entry.typ == calamine.SheetTypeEnum.WorkSheet
            )
            selected = (
                _select_sheet(book, names) if sheet is None else _load_sheet(book, names, sheet)
            )
            rows = _get_rows(selected)
    except calamine.PasswordError:
        raise DataError(_PASSWORD_MESSAGE) from None
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            limits.check_unpacked_size(limits.MAX_UNPACKED_BYTES + 1)
        raise DataError(DAMAGED_MESSAGE) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # A Rust panic; the class is not importable.
            raise
        raise DataError(DAMAGED_MESSAGE) from None
    notes = []
    if others := [quote(name) for name in names if name != selected.name]:
        notes.append(f"Read the sheet {quote(selected.name)}, not {format_list(others)}.")
    if merged_count := _fill_merged_cells(selected, rows):
        count = format_cell_count(merged_count)
        notes.append(f"Gave each row of a merged cell that cell's value ({count}).")
    details = read_sheet_details(data, selected.name) if is_zipped else SheetDetails()
    first_column = (selected.start or (0, 0))[1]
    return Grid(
        [_convert_column(column) for column in zip(*rows, strict=True)],
        sheet=selected.name,
        sheets=names,
        number_formats={j - first_column: code for j, code in details.number_formats.items()},
        notes=notes + details.notes,
    )


def _load_sheet(
    book: calamine.CalamineWorkbook, names: Sequence[str], sheet: str | int
) -> calamine.CalamineSheet:
    name = dict(enumerate(names)).get(sheet) if isinstance(sheet, int) else sheet
    if name is None or name not in names:
        available = format_list(map(quote, names)) if names else "none"
        raise DataError(f"The workbook has no sheet {quote(sheet)}. Its sheets are {available}.")
    with suppress(calamine.MergedCellsNotSupported):
        return book.get_sheet_by_name(name, load_merged_cells=True)
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _select_sheet(book: calamine.CalamineWorkbook, names: Sequence[str]) -> calamine.CalamineSheet:
    """Return the first visible sheet, unless a later one scores over twice as much."""
    visible_names = [
        entry.name
        for entry in book.sheets_metadata
        if entry.visible == calamine.SheetVisibleEnum.Visible and entry.name in names
    ]
    best, best_score = None, 0.0
    for name in visible_names or names:
        sheet = _load_sheet(book, names, name)
        rows = sheet.to_python(nrows=_SCORED_ROWS)
        cells = [cell for row in rows for cell in row[:_SCORED_COLUMNS] if cell != ""]
        score = sum(1 if is_number(str(cell)) else _WORD_SCORE for cell in cells)
        if score > 2 * best_score:
            best, best_score = sheet, score
        if 2 * best_score >= _SCORED_ROWS * _SCORED_COLUMNS:
            break
    if best is None:
        raise DataError("The workbook is empty.")
    return best


def _get_rows(sheet: calamine.CalamineSheet) -> list[list[Any]]:
    """Return every row from row 1, so that row numbers match the spreadsheet's."""
    limits.check_shape(sheet.height - limits.MAX_NON_DATA_ROWS, sheet.width)
    first_row = (sheet.start or (0, 0))[0]
    limits.check_unpacked_size((first_row + sheet.height) * sheet.width * BYTES_PER_CELL)
    return [[""] * sheet.width] * first_row + sheet.to_python(preserve_errors=True)


def _fill_merged_cells(sheet: calamine.CalamineSheet, rows: list[list[Any]]) -> int:
    """Copy the value of each vertically merged cell down in `rows`. Return the number of copies."""
    try:
        ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded:
        return 0
    copy_count, first_column = 0, (sheet.start or (0, 0))[1]
    for (top, left), (bottom, right) in ranges:
        column = left - first_column
        if left != right or top >= len(rows) or not 0 <= column < sheet.width:
            continue
        for row in rows[top + 1 : bottom + 1] if rows[top][column] != "" else ():
            row[column] = rows[top][column]
            copy_count += 1
    return copy_count


def _convert_column(values: Sequence[Any]) -> Cells:
    types = [type(value) for value in values]
    is_numeric = [cell_type is float or cell_type is int for cell_type in types]
    pairs = list(zip(values, is_numeric, strict=True))
    numbers = np.array([value if numeric else np.nan for value, numeric in pairs], float)
    words = pa.array(
        [None if numeric else _format_cell(value) for value, numeric in pairs], "string"
    )
    is_integer = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**63)
    integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64), mask=~is_integer)
    text = pc.coalesce(words, integers.cast("string"), pa.array(numbers).cast("string"))
    date_mask = np.array([issubclass(cell_type, date) for cell_type in types])
    return Cells(pa.chunked_array([text]), numbers, date_mask)


def _format_cell(value: Any) -> str:
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, timedelta) and value >= timedelta(0):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        fraction = f"{seconds:06.3f}".removesuffix(".000")
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{fraction}"
    return str(value).upper() if isinstance(value, bool) else str(value).strip()
