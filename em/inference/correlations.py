"""Which correlations the missing values leave undetermined."""

import numpy as np
import pandas as pd

from em.engine.params import Array

MAX_MARGIN = 0.2  # from a correlation to the far end of its 95% interval
MAX_RANKED_ROWS = 20_000
NORMAL_QUANTILE = 1.96


def find_undetermined_pairs(values: Array, sample_weight: Array, correlations: Array) -> Array:
    """Return a mask (columns, columns) of the `correlations` that are too uncertain to state, and
    that have lost over half their information to missing values.

    `values` (rows, columns) has NaN for a missing cell. A pair's information is the weight of the
    rows that hold both, reduced where those rows cover only part of either column's range.
    """
    stride = 1 + len(values) // MAX_RANKED_ROWS
    weights = sample_weight[::stride] * stride
    ranks = pd.DataFrame(values[::stride]).rank(pct=True).to_numpy()
    observed = (~np.isnan(ranks)).astype(float)
    ranks = np.nan_to_num(ranks)
    counts, sums, squares = ((observed * ranks**power).T * weights @ observed for power in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = squares / counts - (sums / counts) ** 2
        range_shares = np.nan_to_num(variances / variances.diagonal()[:, None]).clip(0, 1)
        effective_counts = counts * np.minimum(range_shares, range_shares.T)
        errors = 1 / np.sqrt((effective_counts - 3).clip(0))  # of Fisher's z
        sizes = abs(correlations).clip(max=1 - 1e-9)
        margins = sizes - np.tanh(np.arctanh(sizes) - NORMAL_QUANTILE * errors)
    is_undetermined = (margins > MAX_MARGIN) & (2 * effective_counts < weights.sum())
    return is_undetermined & ~np.eye(len(counts), dtype=bool)
