"""A fast path for large files that hold a header and then only unformatted numbers.

The first lines go through the general reader. If it has no notes, Arrow parses the rest directly
to numbers. On any irregularity the fast path returns None and the general reader takes the whole
file, so both give the same table.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from em.data.metadata import Reading
from em.data.reading import limits
from em.data.reading.columns import Column, ParsedCells, parse_cells
from em.data.reading.layout import find_layout
from em.data.reading.summary_rows import is_last_row_sum
from em.data.reading.text_files import count_byte, read_text, strip_trailing_newlines
from em.data.series import downcast_integers
from em.errors import DataError

MIN_FILE_BYTES = 2_000_000
_FIRST_LINES = re.compile(rb"(?:[^\n]{1,100000}\n){50}")
_BLOCK_BYTES = 1 << 20
_SCAN_BYTES = 1 << 17
_MAX_EXACT_INTEGER = 1e15


def read_plain_numbers(data: bytes, code_page: str) -> tuple[dict[str, Column], Reading] | None:
    """Return the columns of such a file, or None for any other file."""
    if len(data) < MIN_FILE_BYTES or not (first_lines := _FIRST_LINES.match(data)):
        return None
    try:
        grid = read_text(first_lines[0], None, code_page)
        layout = find_layout(grid, None)
    except DataError:
        return None
    full_shape = (first_lines[0].count(b"\n") - 1, len(grid.columns))
    if layout.notes or (len(layout.file_rows), len(layout.columns)) != full_shape:
        return None
    if grid.separator not in (",", ";", "\t", "|"):
        return None
    parsed = [parse_cells(*pair, ()) for pair in zip(layout.names, layout.columns, strict=True)]
    types = {column.name: _get_arrow_type(column) for column in parsed}
    marks = {mark for column in parsed if column.numbers for mark in column.numbers.decimal_marks}
    if None in types.values() or len(marks) > 1:
        return None
    if count_byte(data, "\n") > min(limits.MAX_ROWS, len(data) / len(types)):
        return None
    if pa.int64() in types.values() and _has_leading_zeros(data, grid.separator):
        return None
    (decimal,) = marks or {"."}
    try:
        table = csv.read_csv(
            pa.BufferReader(strip_trailing_newlines(data)[data.index(b"\n") + 1 :]),
            csv.ReadOptions(column_names=layout.names, block_size=_BLOCK_BYTES),
            csv.ParseOptions(delimiter=grid.separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        return None
    frame = table.to_pandas()
    if not _is_regular(table, frame):
        return None
    columns = {name: Column(downcast_integers(frame[name].to_numpy())) for name in frame.columns}
    return columns, Reading(None, 1, grid.separator, decimal, grid.encoding)


def _get_arrow_type(column: ParsedCells) -> pa.DataType | None:
    """Return float64 if the column proves its decimal mark, int64 if it has none, else None."""
    if column.numbers is None or column.numbers.ambiguous_rows:
        return None
    return pa.float64() if column.numbers.decimal_marks else pa.int64()


def _has_leading_zeros(data: bytes, separator: str) -> bool:
    """Return whether a cell begins like 007 or 0x1F, both of which Arrow parses as integers."""
    codes = np.frombuffer(data, np.uint8)
    for start in range(0, len(codes), _SCAN_BYTES):
        block = codes[start : start + _SCAN_BYTES + 2]
        previous, following = block[:-2], block[2:]
        is_cell_start = (previous == ord(separator)) | (previous <= ord('"'))
        is_continued = (following >= ord("0")) & (following != ord(separator))
        if (is_cell_start & (block[1:-1] == ord("0")) & is_continued).any():
            return True
    return False


def _is_regular(table: pa.Table, frame: pd.DataFrame) -> bool:
    """Return whether there is no literal NaN or infinity, long ID, empty row or total."""
    arrays = [frame[name].to_numpy() for name in frame.columns]
    for cells, values in zip(table.columns, arrays, strict=True):
        if np.count_nonzero(np.isfinite(values)) != len(values) - cells.null_count:
            return False
        if cells.type == pa.int64() and np.nanmax(np.abs(values)) >= _MAX_EXACT_INTEGER:
            return False
    if all(cells.null_count for cells in table.columns) and frame.isna().all(axis=1).any():
        return False
    return not is_last_row_sum(arrays)
