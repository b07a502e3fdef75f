"""Locating the table in a grid: its column names, its rows and its columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from em.data.metadata import ColumnMetadata, ExcludedRow
from em.data.reading.grid import SAMPLE_SIZE, Cells, Grid, format_row_numbers, match_cells, quote
from em.data.reading.header import (
    HeaderPosition,
    Row,
    classify_cell,
    count_filled,
    find_header,
    make_names_unique,
    merge_header_rows,
)
from em.data.reading.non_data_rows import (
    find_changed_header,
    find_footer,
    find_further_tables,
    find_interruptions,
)
from em.data.reading.separators import SPACES, WIDE_SPACES
from em.errors import DataError
from em.text import format_list, truncate

_HEADER_SEARCH_CELLS = 20_000
_MIN_HEADER_SEARCH_ROWS, _MAX_HEADER_SEARCH_ROWS = 30, 150
_MAX_QUOTED_ROWS = 10
_MAX_RECORDED_ROWS = 1000
_MAX_RECORDED_LENGTH = 200


@dataclass(frozen=True)
class Layout:
    """The table within a grid.

    Attributes:
        file_rows: Shape (row_count,), the index in the file of each data row.
        header_row: The header's row number from 1; 0 if there is none.
        metadata: For each column, what its position in the grid shows.
        other_header_rows: The header row number of each further table.
    """

    names: list[str]
    columns: list[Cells]
    metadata: list[ColumnMetadata]
    file_rows: np.ndarray
    header_row: int
    excluded_rows: list[ExcludedRow]
    other_header_rows: list[int]
    notes: list[str]


def find_layout(grid: Grid, header_row: int | None, kept_rows: Collection[int] = ()) -> Layout:
    """Locate the table, and describe everything around it in the notes.

    Args:
        grid: The file's cells.
        header_row: The header's row number from 1, 0 for no header, or None to detect it.
        kept_rows: Indices of rows to include whatever they hold.
    """
    masks = [column.non_empty_mask for column in grid.columns]
    filled_counts = sum(masks, np.zeros(len(masks[0]) if masks else 0, dtype=np.int16))
    is_non_empty = filled_counts > 0
    if not is_non_empty.any():
        raise DataError("The file is empty.")
    if header_row is not None and not 0 <= header_row <= len(is_non_empty):
        raise DataError(f"The header row must be from 1 to {len(is_non_empty):,}, or 0 for none.")
    further_tables = find_further_tables(grid, is_non_empty, max((header_row or 0) - 1, 0))
    end = further_tables[0][0] if further_tables else len(is_non_empty)
    if header_row is None:
        position = _detect_header(grid, is_non_empty[:end])
    else:
        position = HeaderPosition(header_row - 1 if header_row else None, header_row)
    is_data = is_non_empty.copy()
    is_data[: position.data_start] = is_data[end:] = False
    header, descriptions, header_indices = _build_header(grid, position, is_data)

    exclusions = {
        "above the data": np.setdiff1d(
            np.flatnonzero(is_non_empty[: position.data_start]), header_indices
        )
    }
    first_header = grid.get_rows(header_indices[:1])[0] if header_indices else header
    if (changed_header := find_changed_header(grid, first_header, is_data)) is not None:
        further_tables.insert(0, (changed_header, changed_header))
        end = changed_header
        is_data[end:] = False
    interruptions = find_interruptions(grid, first_header, filled_counts, is_data)
    is_data[interruptions] = False
    footer = find_footer(grid, is_data) if is_data.any() else np.arange(0)
    is_data[footer] = False
    exclusions["that repeats the names or is a comment"] = interruptions
    exclusions["below the data"] = footer
    exclusions["in a second table"] = end + np.flatnonzero(is_non_empty[end:])
    notes: list[str] = []
    excluded_rows: list[ExcludedRow] = []
    if is_data.any():
        header, notes = _align_header(grid, header, position, is_data)
    for reason, rows in exclusions.items():
        is_kept = np.isin(rows, list(kept_rows))
        is_data[rows[is_kept]] = True
        if not is_kept.all():
            note, records = describe_excluded_rows(grid, rows[~is_kept], reason)
            notes.append(note)
            excluded_rows += records
    if not is_data.any():
        raise DataError("The file has no rows of data below its first row.")

    indices = [j for j, mask in enumerate(masks) if header[j] or (mask & is_data).any()]
    if empty := [j + 1 for j in sorted(set(range(indices[-1])) - set(indices))]:
        noun = "column" if len(empty) == 1 else "columns"
        notes.append(f"Left out empty {noun} {format_list(empty, 11)}.")
    if len(masks) > 1 or is_non_empty[np.flatnonzero(is_data)[-1] + 1 :].any():
        end = int(np.flatnonzero(is_data)[-1]) + 1
    start = position.data_start if header_indices else int(is_data.argmax())
    blank_rows = start + np.flatnonzero(~is_non_empty[start:end])
    if len(indices) == 1:
        # In a single column an empty row is a missing value, so results align with the file.
        is_data[blank_rows] = True
    elif len(blank_rows):
        notes.append(f"Left out empty {format_row_numbers(blank_rows)} of the file.")

    file_rows = np.flatnonzero(is_data)
    if header_indices:
        has_row_labels = _are_row_labels(grid.columns[indices[0]][file_rows[:SAMPLE_SIZE]])
        names, name_notes = make_names_unique([header[j] for j in indices], has_row_labels)
        notes += name_notes
    else:
        names = [f"Column {j + 1}" for j in range(len(indices))]
        notes.append("The file has no row of names, so its columns are numbered.")
    side_table = _find_side_table(masks, indices, file_rows)
    metadata = [
        ColumnMetadata(
            description=descriptions[j],
            number_format=grid.number_formats.get(j),
            exclusion_reason="It belongs to a second table, beside the first."
            if j in side_table
            else "",
        )
        for j in indices
    ]
    return Layout(
        names,
        [grid.columns[j][file_rows] for j in indices],
        metadata,
        file_rows,
        0 if position.header_index is None else position.header_index + 1,
        excluded_rows,
        [header_index + 1 for _, header_index in further_tables],
        notes,
    )


def describe_excluded_rows(
    grid: Grid, rows: np.ndarray, reason: str
) -> tuple[str, list[ExcludedRow]]:
    """Return a note on the rows at the ascending indices `rows`, and a record of each."""
    texts = [" ".join(filter(None, row)) for row in grid.get_rows(rows[:_MAX_RECORDED_ROWS])]
    records = [
        ExcludedRow(int(row) + 1, reason, truncate(text, _MAX_RECORDED_LENGTH))
        for row, text in zip(rows, texts, strict=False)
    ]
    if len(rows) > _MAX_QUOTED_ROWS and rows[-1] - rows[0] < 2 * len(rows):
        span = f"rows {rows[0] + 1} to {rows[-1] + 1}"
        return f"Left out {span} of the file, {reason}, from {quote(texts[0])} on.", records
    quoted = format_list(map(quote, texts[:_MAX_QUOTED_ROWS]), total=len(rows))
    return f"Left out {format_row_numbers(rows)} of the file, {reason}: {quoted}.", records


def _detect_header(grid: Grid, is_non_empty: np.ndarray) -> HeaderPosition:
    # A run of empty rows counts as one, so that the searched rows are mostly non-empty.
    indices = np.flatnonzero(is_non_empty | np.append(False, is_non_empty[:-1]))
    row_count = _HEADER_SEARCH_CELLS // len(grid.columns)
    indices = indices[: np.clip(row_count, _MIN_HEADER_SEARCH_ROWS, _MAX_HEADER_SEARCH_ROWS)]
    found = find_header(grid.get_rows(indices))
    return HeaderPosition(
        None if found.header_index is None else int(indices[found.header_index]),
        int(indices[found.data_start - 1]) + 1 if found.data_start else 0,
    )


def _build_header(
    grid: Grid, position: HeaderPosition, is_data: np.ndarray
) -> tuple[Row, Row, list[int]]:
    """Return each column's name and description, and the indices of the rows that hold names."""
    blank = [""] * len(grid.columns)
    if (index := position.header_index) is None:
        return blank, blank, []
    (header,) = grid.get_rows([index])
    below = grid.get_rows(range(index + 1, position.data_start))
    sample = np.flatnonzero(is_data)[:SAMPLE_SIZE]
    occupied = [j for j, column in enumerate(grid.columns) if column[sample].non_empty_mask.any()]

    def count_names(names: Row) -> int:
        return len({names[j] for j in occupied} - {""})

    header_indices, descriptions = [index], below[0] if below else blank
    if count_names(header) < len(occupied):
        merges = {index + 1: merge_header_rows(header, below[0])} if below else {}
        above = grid.get_rows([index - 1])[0] if index else blank
        if count_filled(above) > 1:
            merges[index - 1] = merge_header_rows(above, header)
        for other_index, merged in merges.items():
            if count_names(merged) > count_names(header):
                header, header_indices, descriptions = merged, [index, other_index], blank
    # Below a header of several rows, pandas writes the name of the index on a row of its own.
    if len(below) > 1 and below[-1][0] and count_filled(below[-1]) == 1:
        header = [below[-1][0], *header[1:]]
        header_indices, descriptions = [*header_indices, position.data_start - 1], blank
    return header, descriptions, header_indices


def _find_side_table(masks: list[np.ndarray], indices: list[int], rows: np.ndarray) -> list[int]:
    """Return the columns past an empty one, if their cells end well above the table's end."""
    for position in range(1, len(indices)):
        if indices[position] - indices[position - 1] > 1:
            is_filled = np.any([masks[j][rows] for j in indices[position:]], axis=0)
            length = int(is_filled.sum())
            if length < 0.9 * len(rows) and is_filled[:length].all():
                return indices[position:]
    return []


def _align_header(
    grid: Grid, header: Row, position: HeaderPosition, is_data: np.ndarray
) -> tuple[Row, list[str]]:
    """Check that each line of a text file has one field per name. Return the header and notes."""
    field_counts = grid.field_counts
    if field_counts is None or (field_counts == field_counts[0]).all():
        return header, []
    rows = np.flatnonzero(is_data)
    modal_count = expected_count = int(np.bincount(field_counts[rows]).argmax())
    if position.header_index is not None:
        expected_count = int(field_counts[position.header_index])
    is_space_separated = grid.separator in (SPACES, WIDE_SPACES)
    if is_space_separated and header[0] == "#" and expected_count == modal_count + 1:
        header, expected_count = [*header[1:], ""], modal_count
    elif modal_count == expected_count + 1:
        first, last = (grid.columns[j][rows[:SAMPLE_SIZE]] for j in (0, expected_count))
        if last.non_empty_mask.any() and _are_row_labels(first):  # R names no row-label column.
            header, expected_count = ["", *header[:-1]], modal_count
        elif grid.separator != "," or not match_cells(last.text, "[0-9]*").all():
            expected_count = modal_count
    long_rows = rows[field_counts[rows] > expected_count]
    if len(long_rows):
        surplus = [column[long_rows].non_empty_mask for column in grid.columns[expected_count:]]
        long_rows = long_rows[np.any(surplus, axis=0)]
    name_count = max((j + 1 for j, name in enumerate(header) if name), default=expected_count)
    short_rows = rows[field_counts[rows] < name_count]
    if len(long_rows) or (is_space_separated and len(short_rows)):
        row = int(long_rows[0] if len(long_rows) else short_rows[0])
        advice = (
            "Write NA in each gap and put quotes around text with spaces, or save the file as CSV."
            if is_space_separated
            else "Put quotes around cells that contain the separator, or choose another one."
        )
        raise DataError(
            f"Row {row + 1} of the file has {field_counts[row]} cells where {expected_count} are "
            f"expected, so its values could land in the wrong columns. {advice}"
        )
    if not len(short_rows):
        return header, []
    row_numbers = format_row_numbers(short_rows)
    return header, [f"The cells missing from the end of {row_numbers} of the file are gaps."]


def _are_row_labels(cells: Cells) -> bool:
    """Row labels are distinct, and are words, or integers that ascend or start at 0 or 1."""
    text = cells.text.to_pylist()
    if len(set(text)) < len(text):
        return False
    if all(re.fullmatch("[0-9]{1,15}", cell) for cell in text):
        numbers = list(map(int, text))
        return min(numbers) <= 1 or numbers == sorted(numbers)
    return not any(classify_cell(cell) == "number" for cell in text)
