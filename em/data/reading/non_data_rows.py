"""Finding repeated headers, comments, footers and further tables among a grid's rows."""

import re

import numpy as np
import pyarrow.compute as pc

from em.data.reading.grid import SAMPLE_SIZE, Grid, match_cells, to_mask
from em.data.reading.header import Row, classify_cell, count_filled, is_value
from em.data.reading.separators import SPACES

_MAX_FOOTER_ROWS = 30
_MAX_BLOCKS = 50
_BLOCK_SAMPLE_ROWS = 10
_MIN_FIRST_TABLE_ROWS, _MIN_FURTHER_TABLE_ROWS = 6, 2
_REMARK = re.compile(r"(?i)[*#†(©`]|(sources?|notes?|quelle|end|exported|generated|printed)\b|.*: ")


def find_further_tables(grid: Grid, is_non_empty: np.ndarray, start: int) -> list[tuple[int, int]]:
    """Return (first row, header row) of each table after the first that begins from `start`.

    A further table follows an empty row, and has a header that differs from the first table's.
    """
    is_block_start = is_non_empty[start:] & ~np.append(False, is_non_empty[start:-1])
    block_starts = start + np.flatnonzero(is_block_start)[:_MAX_BLOCKS]
    if len(block_starts) < 2:
        return []
    first_header, tables = None, []
    for block_start in block_starts.tolist():
        indices = np.arange(block_start, min(block_start + _BLOCK_SAMPLE_ROWS, len(is_non_empty)))
        rows = grid.get_rows(indices[np.logical_and.accumulate(is_non_empty[indices])])
        min_rows = _MIN_FURTHER_TABLE_ROWS if first_header else _MIN_FIRST_TABLE_ROWS
        offset = _find_block_header(rows, min_rows)
        if offset is None:
            continue
        if first_header is None:
            first_header = rows[offset]
        elif rows[offset] != first_header:
            tables.append((block_start, block_start + offset))
    return tables


def find_changed_header(grid: Grid, header: Row, is_data: np.ndarray) -> int | None:
    """Return the first data row that keeps the first name of `header` but changes other names."""
    if len(header) < 2 or classify_cell(header[0]) != "word":
        return None
    matches = np.flatnonzero(to_mask(pc.equal(grid.columns[0].text, header[0])) & is_data)
    for index in matches[:_MAX_BLOCKS].tolist():
        rows = grid.get_rows(np.arange(index, min(index + _BLOCK_SAMPLE_ROWS, len(is_data))))
        if rows[0] != header and _find_block_header(rows, _MIN_FIRST_TABLE_ROWS) == 0:
            return index if is_data[:index].sum() >= _MIN_FIRST_TABLE_ROWS else None
    return None


def _find_block_header(rows: list[Row], min_data_rows: int) -> int | None:
    """Return the index of a row of words with a column of values below it, past any title."""
    for index, row in enumerate(rows[: max(len(rows) - min_data_rows, 0)]):
        if any(map(is_value, row)):
            return None
        below = rows[index + 1 :]
        is_full = count_filled(row) >= max(map(count_filled, below)) - 1
        value_columns = [j for j in range(len(row)) if all(is_value(other[j]) for other in below)]
        if is_full and value_columns and all(classify_cell(row[j]) for j in value_columns[-2:]):
            return index
    return None


def find_interruptions(
    grid: Grid, header: Row, filled_counts: np.ndarray, is_data: np.ndarray
) -> np.ndarray:
    """Return the indices of rows in `is_data` that repeat `header` or are a rule or a comment."""
    first_column = grid.columns[0].text
    mask = np.zeros(len(is_data), dtype=bool)
    if any(classify_cell(name) == "word" for name in header):
        mask = is_data.copy()
        for column, name in zip(grid.columns, header, strict=True):
            if mask.any():
                mask &= to_mask(pc.equal(column.text, name))
    is_narrow = (filled_counts < np.median(filled_counts[:SAMPLE_SIZE])) | (len(header) == 1)
    mask |= to_mask(pc.starts_with(first_column, "# ")) & is_narrow
    has_rules = any(pc.any(pc.starts_with(first_column, rule)).as_py() for rule in ("----", "==="))
    if len(header) > 1 and has_rules:
        for row in np.flatnonzero(match_cells(first_column, "[-=+ ]{3,}"))[:SAMPLE_SIZE]:
            mask[row] |= not any(map(is_value, grid.get_rows([row])[0]))
    return np.flatnonzero(mask & is_data)


def find_footer(grid: Grid, is_data: np.ndarray) -> np.ndarray:
    """Return the indices of the trailing rows of `is_data` that are remarks."""
    indices = np.flatnonzero(is_data)
    leading_rows = grid.get_rows(indices[: np.clip(len(indices) // 2, 1, _BLOCK_SAMPLE_ROWS)])
    value_columns = [
        j
        for j, column in enumerate(zip(*leading_rows, strict=True))
        if sum(map(is_value, column)) > len(column) / 2
    ]
    indices = indices[max(1, len(indices) - _MAX_FOOTER_ROWS) :]
    start = len(indices)
    for position, row in reversed(list(enumerate(grid.get_rows(indices)))):
        cells = [cell for cell in row if cell]
        if classify_cell(cells[0]) != "word":
            break
        follows_blank = not is_data[indices[position] - 1]
        is_remark = bool(_REMARK.match(cells[0] + " "))
        is_prose = 0 in value_columns and len(" ".join(cells).split()) > 2
        if any(is_value(row[j]) for j in value_columns):
            # With values, only a label that cannot belong to its column marks a remark.
            is_misplaced = 0 in value_columns and (" " in cells[0] or grid.separator == SPACES)
            is_key = cells[0].endswith(":") and (
                0 in value_columns
                or len(cells) < len(row)
                or not is_data[indices[0] : indices[position]].all()
            )
            if not (is_remark and (is_misplaced or is_key)):
                break
        else:
            is_lone = len(cells) == 1 and bool(value_columns or len(row) > 2)
            is_full_text_row = not value_columns and len(cells) == len(row) > 1
            if not (is_remark or is_prose or is_lone) or (is_full_text_row and not follows_blank):
                break
        if is_remark or is_prose or follows_blank or len(cells[0].split()) > 3:
            start = position
    return indices[start:]
