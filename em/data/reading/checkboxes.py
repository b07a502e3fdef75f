"""Checkbox columns, in which an empty cell is an answer and not a missing value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from em.data.reading.columns import Column
from em.data.reading.grid import quote
from em.data.series import downcast_integers, has_at_most_distinct, is_numeric
from em.text import format_list

UNCHECKED = "not ticked"
_CHECK_MARKS = frozenset("xX✓✔☑√")
_MIN_BLANK_FRACTION = 0.05
_MIN_TEXT_COLUMNS, _MIN_NUMERIC_COLUMNS = 2, 3
_MIN_ROWS = 10


def fill_checkboxes(columns: dict[str, Column]) -> tuple[dict[str, Column], list[str]]:
    """Return `columns` with the blanks of checkbox columns filled, and the notes.

    A checkbox column holds one value and blanks. The value is a check mark, or part of the
    column's name, or the table has several such columns.
    """
    values = {
        name: value
        for name, column in columns.items()
        if (value := _get_checked_value(column)) is not None
    }
    with_blanks = [
        name
        for name in values
        if len(columns[name].values) >= _MIN_ROWS
        and columns[name].values.isna().mean() >= _MIN_BLANK_FRACTION
    ]
    text_names = [name for name in with_blanks if isinstance(values[name], str)]
    numeric_names = [name for name in with_blanks if name not in text_names]
    selected = set(text_names) if len(text_names) >= _MIN_TEXT_COLUMNS else set()
    if len(numeric_names) >= _MIN_NUMERIC_COLUMNS:
        selected.update(numeric_names)
    names = [
        name
        for name, value in values.items()
        if name in selected
        or value in _CHECK_MARKS
        or (name in text_names and str(value).casefold() in name.casefold())
    ]
    if not names:
        return columns, []
    filled = {name: _fill_blanks(columns[name]) for name in names}
    return columns | filled, [
        f"In {format_list(map(quote, names))}, an empty cell means {UNCHECKED}."
    ]


def _get_checked_value(column: Column) -> float | str | None:
    """Return the single value of a column that also has blanks, or else None."""
    values = column.values
    if values.dtype.kind in "iM" or not has_at_most_distinct(values, 1):
        return None
    observed = values.dropna()
    if observed.empty or len(observed) + len(column.original_cells) >= len(values):
        return None
    value = observed.iloc[0]
    return value if isinstance(value, str) or (value > 0 and value.is_integer()) else None


def _fill_blanks(column: Column) -> Column:
    blank_value = 0.0 if is_numeric(column.values) else UNCHECKED
    rows = np.setdiff1d(np.flatnonzero(column.values.isna()), column.original_cells.index)
    values = column.values.copy()
    values.iloc[rows] = blank_value
    blanks = pd.Series("", index=rows, dtype=object)
    metadata = replace(
        column.metadata,
        declared_type="category",
        type_reason="A tick box: each cell is ticked or empty.",
        blank_value=blank_value,
    )
    return Column(
        downcast_integers(values.to_numpy()) if is_numeric(values) else values,
        pd.concat([column.original_cells, blanks]).sort_index(),
        column.notes,
        metadata,
    )
