"""Detecting a frequency column: how many cases each row stands for."""

from collections.abc import Sequence

from em.data import names
from em.data.kinds import is_histogram_shaped
from em.data.reserved_columns import find_label_columns, list_available_columns
from em.data.series import is_count, is_integer_valued, is_numeric
from em.data.table import Table

_MAX_CHECKED_ROWS = 5000


def find_frequency_column(
    table: Table, data_columns: Sequence[str], *, by_shape: bool = False
) -> str | None:
    """Return the column that counts each combination of `data_columns`, if there is one.

    `count` or `n` is as often a measurement, so the rows must be distinct in `data_columns`.
    With `by_shape` no name is needed: the first data column counts up from 0, and the only
    other count column is shaped like a histogram.
    """
    frame = table.frame
    candidates = [
        name
        for name in list_available_columns(table, "count", "measurement", "rating", "category")
        if name not in data_columns and is_count(frame[name])
    ]
    if not data_columns or not candidates:
        return None
    if any(is_numeric(frame[name]) and not is_integer_valued(frame[name]) for name in data_columns):
        return None
    key_columns = list(dict.fromkeys([*data_columns, *find_label_columns(table)]))
    if frame.head(_MAX_CHECKED_ROWS).duplicated(key_columns).any():
        return None
    for name in candidates:
        if names.ends_with(name, "frequency"):
            return name
    first = frame[data_columns[0]]
    counts_from_zero = is_numeric(first) and first.is_monotonic_increasing and first.iloc[0] == 0
    if by_shape and counts_from_zero and len(candidates) == 1:
        return candidates[0] if is_histogram_shaped(frame[candidates[0]]) else None
    return None
