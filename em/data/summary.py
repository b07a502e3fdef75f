"""Per-column summaries for previews: range, histogram and missing values."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from em.data.kinds import CATEGORICAL_TYPES, QUANTITATIVE_TYPES
from em.data.series import is_integer_valued, is_numeric
from em.data.table import Table, cache_per_table
from em.text import truncate

_BIN_COUNT = 20
_MAX_ROW_BANDS = 400
_MAX_MAPPED_COLUMNS = 25
_MAX_LISTED_VALUES = 4
_MAX_DESCRIPTION_LENGTH = 60


@dataclass(frozen=True)
class ColumnSummary:
    """`values` is page text on the range or the first values; `histogram` holds bin counts."""

    values: str
    histogram: list[int]
    missing_count: int


@cache_per_table
def summarize_column(table: Table, name: str, scale: str | None, /) -> ColumnSummary:
    """Summarise the column `name`, with its histogram on `scale`: "log", "arcsinh" or None."""
    column, kind = table.frame[name], table.kinds[name]
    if is_numeric(column):
        values, histogram = _summarize_numbers(column, scale)
    elif kind in CATEGORICAL_TYPES:
        counts = column.value_counts().head(_BIN_COUNT)
        values, histogram = _list_values(counts.index.astype("str").tolist()), counts.tolist()
    else:
        first_values = format_dates(column.dropna().head(100)).astype("str").unique().tolist()
        values, histogram = _list_values(first_values), []
    if kind not in (*QUANTITATIVE_TYPES, *CATEGORICAL_TYPES):
        histogram = []
    return ColumnSummary(
        truncate(values, _MAX_DESCRIPTION_LENGTH), histogram, int(column.isna().sum())
    )


def format_dates(column: pd.Series) -> pd.Series:
    """Return a datetime column as text, without times if all are midnight. Others are unchanged."""
    if column.dtype.kind != "M":
        return column
    is_date_only = (column.dropna() == column.dropna().dt.normalize()).all()
    return column.dt.strftime("%Y-%m-%d") if is_date_only else column.astype("str")


@cache_per_table
def compute_missing_fractions(table: Table, /) -> pd.DataFrame:
    """Return the fraction of missing values in bands of rows, for the columns with the most.

    The index is each band's first row number, from 1. A short table has one band per row.
    """
    missing_counts = table.frame.isna().sum()
    mapped = set(missing_counts[missing_counts > 0].nlargest(_MAX_MAPPED_COLUMNS).index)
    row_count = len(table.frame)
    starts = np.arange(0, row_count, math.ceil(row_count / _MAX_ROW_BANDS))
    sizes = np.diff(starts, append=row_count)
    fractions = {
        name: np.add.reduceat(table.frame[name].isna().to_numpy(), starts, dtype=int) / sizes
        for name in table.frame.columns
        if name in mapped
    }
    return pd.DataFrame(fractions, index=starts + 1)


def _list_values(values: list[str]) -> str:
    ellipsis = ["…"] if len(values) > _MAX_LISTED_VALUES else []
    return ", ".join([*values[:_MAX_LISTED_VALUES], *ellipsis])


def _summarize_numbers(column: pd.Series, scale: str | None) -> tuple[str, list[int]]:
    values = column.to_numpy(dtype=float)
    values = values[np.isfinite(values)]
    if not len(values):
        return "", []
    low, high = float(values.min()), float(values.max())
    digit_count = 15 if is_integer_valued(column) else 6
    if low == high:
        return f"{low:.{digit_count}g}", []
    bin_count = _BIN_COUNT
    if scale:
        values = np.log(values) if scale == "log" and low > 0 else np.arcsinh(values)
    elif high - low < _BIN_COUNT and is_integer_valued(column):
        bin_count = int(high - low) + 1
    halves = values / 2  # The range of the largest floats would overflow.
    bins = ((halves - halves.min()) / (np.ptp(halves) or 1) * bin_count).astype(int)
    histogram = np.bincount(np.minimum(bins, bin_count - 1)).tolist()
    return f"{low:.{digit_count}g} to {high:.{digit_count}g}", histogram
