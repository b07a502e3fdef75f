"""Columns computed from two others, such as a margin, a line total or a body-mass index.

With their sources they confine the rows to a curved surface, which a mixture would split into
spurious groups.
"""

from itertools import permutations

import numpy as np

from em.data.table import Table

_MAX_COLUMNS = 16
_MIN_ROWS, _MAX_ROWS = 30, 300
_MAX_RESIDUAL = 0.06
"""As a fraction of the column's standard deviation. It allows for rounding."""
_MIN_IMPROVEMENT_OVER_LINEAR = 5


@np.errstate(all="ignore")
def find_derived_columns(table: Table, columns: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """Return (x, y) for each column that is a + b·xy, a + b·x/y or a + b·x/y² of earlier ones."""
    rows = table.frame[list(columns[:_MAX_COLUMNS])].head(10 * _MAX_ROWS).dropna().head(_MAX_ROWS)
    if len(rows) < _MIN_ROWS:
        return {}
    values = dict(zip(rows.columns, rows.to_numpy(float).T, strict=True))
    derived: dict[str, tuple[str, str]] = {}
    for index, (name, column) in enumerate(values.items()):
        sources = [other for other in columns[:index] if other not in derived]
        if not (pairs := list(permutations(sources, 2))):
            continue
        x, y = np.array([[values[source] for source in pair] for pair in pairs]).swapaxes(0, 1)
        curved = np.fmin.reduce([_compute_residual(column, x * y**power) for power in (1, -1, -2)])
        linear = np.fmin(_compute_residual(column, x), _compute_residual(column, y))
        is_derived = (curved < _MAX_RESIDUAL) & (curved < linear / _MIN_IMPROVEMENT_OVER_LINEAR)
        if is_derived.any():
            derived[name] = pairs[is_derived.argmax()]
    return derived


def _compute_residual(column: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return sqrt(1 - r²) of `column` (row_count,) on each of `features` (count, row_count)."""
    y, x = column - column.mean(), features - features.mean(axis=1, keepdims=True)
    return np.sqrt((1 - (x @ y) ** 2 / np.vecdot(x, x) / (y @ y)).clip(0))
