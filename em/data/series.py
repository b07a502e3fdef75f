"""Predicates and conversions on a single column."""

import numpy as np
import pandas as pd

MAX_CATEGORIES = 30
HEAD_ROW_COUNT = 2000
"""The number of leading rows that are tested first, because they usually decide a predicate."""
_MAX_EXACT_INTEGER = 2**53


def is_numeric(column: pd.Series) -> bool:
    """Return whether the column has a real numeric dtype."""
    return column.dtype.kind in "iuf"


def is_integer_valued(column: pd.Series) -> bool:
    """Return whether the column is numeric and every observed value is an integer."""
    if column.dtype.kind != "f":
        return is_numeric(column)
    values = column.to_numpy()
    return all(
        ((part == np.floor(part)) | np.isnan(part)).all()
        for part in (values[:HEAD_ROW_COUNT], values)
    )


def is_count(column: pd.Series) -> bool:
    """Return whether every observed value is a non-negative integer."""
    return is_integer_valued(column) and bool(column.min() >= 0)


def has_at_most_distinct(column: pd.Series, max_count: int) -> bool:
    """Return whether the column has at most `max_count` distinct observed values."""
    return column.head(HEAD_ROW_COUNT).nunique() <= max_count and column.nunique() <= max_count


def downcast_integers(values: np.ndarray) -> pd.Series:
    """Return `values` as a Series, of int64 if all are integers and none is missing."""
    column = pd.Series(values, copy=False)
    is_integer = values.dtype.kind == "f" and is_integer_valued(column)
    if is_integer and np.abs(values).max(initial=0) < _MAX_EXACT_INTEGER:
        return column.astype(np.int64)
    return column
