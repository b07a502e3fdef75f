"""Telling missing values from cells that are blank by design."""

import numpy as np
import pandas as pd

from em.data.kinds import CATEGORICAL_TYPES
from em.data.table import Table, cache_per_table

_MIN_ROWS, _MAX_ROWS = 20, 5000
_MIN_PAIR_COVERAGE = 0.95
_MIN_EXPECTED_OVERLAP = 5
_MAX_FILTER_COLUMNS = 30
_MIN_ROWS_PER_LEVEL = 5


@cache_per_table
def find_structural_blanks(table: Table, /) -> dict[str, str]:
    """Return page text for each column whose blanks are determined by another column.

    That is so for a pair of which exactly one is filled in each row, such as debit and credit,
    and for a follow-up question that only some answers lead to.
    """
    frame = table.frame.head(_MAX_ROWS)
    missing = frame.isna()
    missing = missing.loc[:, missing.any() & ~missing.all()]
    if len(frame) < _MIN_ROWS or missing.empty:
        return {}
    observed = (~missing).to_numpy(dtype=np.float32)
    overlap, counts = observed.T @ observed, observed.sum(axis=0)
    is_complementary = (
        (overlap == 0)
        & (counts[:, None] + counts >= _MIN_PAIR_COVERAGE * len(frame))
        & (np.outer(counts, counts) / len(frame) >= _MIN_EXPECTED_OVERLAP)
    )
    reasons = {
        str(missing.columns[i]): f"It is blank exactly where “{missing.columns[j]}” is filled."
        for i, j in np.argwhere(is_complementary)
    }
    filters = [name for name, kind in table.kinds.items() if kind in CATEGORICAL_TYPES]
    for name in filters[:_MAX_FILTER_COLUMNS]:
        levels = pd.get_dummies(frame[name]).to_numpy(dtype=np.float32)
        if levels.shape[1] * _MIN_ROWS_PER_LEVEL > len(frame):
            continue
        observed_counts, level_sizes = levels.T @ observed, levels.sum(axis=0)[:, None]
        is_blank, is_full = observed_counts == 0, observed_counts == level_sizes
        is_determined = (is_blank | is_full).all(axis=0) & is_full.any(axis=0)
        is_determined &= (level_sizes * is_blank).sum(axis=0) >= _MIN_ROWS_PER_LEVEL
        for column in missing.columns[is_determined]:
            reasons.setdefault(column, f"It is blank for exactly some answers to “{name}”.")
    return reasons
