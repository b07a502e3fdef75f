"""Censored cells such as `<0.5` or `OVRFLW`, which bound a value instead of stating it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from em.data.reading.numbers import parse_numbers
from em.data.table import Table, cache_per_table

_MIN_CENSORED_CELLS = 3
"""Fewer such cells are treated as missing values, not as evidence of an instrument's limit."""
_MIN_DISTINCT_VALUES = 10
_BELOW_RANGE = (
    r"(?i)[<≤].*|b[dq]l|bl[doq]q?|bloq|l?lo[dq]|nd|n\.d\.|not detected|non-?detect|undetect\w*"
    r"|under(flow|range)?|undrflw|below .*"
)
_ABOVE_RANGE = r"(?i)[>≥].*|over(flow|range|load)?|ovr?fl?w?|ovr|sat|saturated|tntc|uloq|above .*"


@cache_per_table
def find_censored_cells(table: Table, column: str, /) -> pd.DataFrame | None:
    """Return the censored cells of `column` by row index, or None if it has none.

    The columns are the cell's `text`, its `limit`, and whether the value is `below` the limit.
    A cell that states no number is bounded by the smallest or largest observed value.
    """
    values = table.frame[column]
    if column not in table.original_cells or values.dtype.kind != "f":
        return None
    text = table.original_cells[column].astype("str")
    text = text[values[text.index].isna() & ~text.isin(table.missing_codes.get(column, ()))]
    is_below = text.str.fullmatch(_BELOW_RANGE)
    text = text[is_below | text.str.fullmatch(_ABOVE_RANGE)]
    if len(text) < _MIN_CENSORED_CELLS or values.nunique() < _MIN_DISTINCT_VALUES:
        return None
    is_below = is_below[text.index]
    stated = text.str.replace(r"^[<>≤≥]=? ?", "", regex=True)
    numbers = parse_numbers(pa.chunked_array([pa.array(stated.tolist(), pa.string())]))
    limits = numbers.resolve(table.reading.decimal if table.reading else ".")[0]
    limits = np.where(np.isnan(limits), np.where(is_below, values.min(), values.max()), limits)
    cells = pd.DataFrame({"text": text, "limit": limits, "below": is_below})
    if values.min() <= 0:  # ND means “no data” in a column that cannot be a concentration.
        cells = cells[~text.str.fullmatch(r"(?i)n\.?d\.?")]
    return cells if len(cells) else None


def get_censoring_intervals(
    table: Table, columns: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the lower and upper bounds, each (row_count, len(columns)).

    Both are NaN for a cell that is not censored. The open side of an interval is infinite.
    """
    lower = pd.DataFrame(np.nan, index=table.frame.index, columns=list(columns))
    upper = lower.copy()
    for name in columns:
        if (cells := find_censored_cells(table, name)) is not None:
            lower.loc[cells.index, name] = cells["limit"].mask(cells["below"], -np.inf)
            upper.loc[cells.index, name] = cells["limit"].where(cells["below"], np.inf)
    return lower, upper
