"""Cells that give only a limit, as a pair of bounds: equal for an exact value, one of them infinite
for a censored cell, and both NaN for a missing one."""

import numpy as np
import pandas as pd

from em.engine.cells import parse_floats, raise_for_invalid_cells
from em.engine.params import Array

CENSORED_PATTERN = r"^\s*(?P<sign>[<>≤≥])=?\s*(?P<limit>\S+)\s*$"


def parse_bounds(column: pd.Series) -> tuple[Array, Array]:
    """Return the lower and upper bounds (rows,) of a column of numbers and censored cells.

    A censored cell is text such as "<0.5" or ">100". Other text raises DataError.
    """
    if column.dtype.kind != "O":
        values = parse_floats(column)
        return values, values
    limits, is_below = _find_limits(column)
    is_censored = ~np.isnan(limits)
    values = parse_floats(column.mask(is_censored))
    raise_for_invalid_cells(np.isinf(limits), column, "A limit must be a finite number.")
    values = np.where(is_censored, limits, values)
    lower = np.where(is_censored & is_below, -np.inf, values)
    return lower, np.where(is_censored & ~is_below, np.inf, values)


def holds_numbers(column: pd.Series) -> bool:
    """Return whether every cell of `column` is a number, a censored cell or missing."""
    if column.dtype.kind != "O":
        return column.dtype.kind != "b"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    cells = pd.Series(column.dropna().unique()).astype(str)
    is_number = pd.to_numeric(cells, errors="coerce").notna().to_numpy()
    return bool((is_number | ~np.isnan(_find_limits(cells)[0])).all())


def format_censored_cells(column: pd.Series, lower: Array, upper: Array) -> pd.Series:
    """Return `column` with "<limit" or ">limit" wherever `lower` or `upper` (rows,) is infinite."""
    cells = column.to_numpy(object, copy=True)
    for sign, mask, limits in (("<", np.isneginf(lower), upper), (">", np.isposinf(upper), lower)):
        cells[mask] = [f"{sign}{limit!r}" for limit in limits[mask].tolist()]
    return pd.Series(cells, column.index, object, column.name)


def _find_limits(column: pd.Series) -> tuple[Array, Array]:
    """Return each cell's limit, NaN if it has none, and whether the value is below it."""
    parts = column.astype(str).str.extract(CENSORED_PATTERN)
    limits = pd.to_numeric(parts["limit"], errors="coerce").to_numpy(float, na_value=np.nan)
    return limits, parts["sign"].isin(["<", "≤"]).to_numpy()
