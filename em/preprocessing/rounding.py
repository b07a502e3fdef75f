"""Estimate the step to which a column was rounded."""

import numpy as np

from em.engine.params import Array

MANY_DISTINCT_VALUES = 50  # Among more, the closest two are one step apart.
MAX_DIVISOR = 1000
DIVISOR_TOLERANCE = 1e-3  # in steps


def estimate_rounding_step(values: Array, sample_weight: Array | None = None) -> float:
    """Return the distance between neighbouring values, or 0 for a constant column.

    Where most rows are ties it is the median distance, so that a few finer values do not hide a
    coarse scale.

    Args:
        values: (row_count,). NaN is ignored.
        sample_weight: The count that each row stands for, (row_count,).
    """
    is_observed = ~np.isnan(values)
    counts: Array
    if sample_weight is None:
        distinct, counts = np.unique(values[is_observed], return_counts=True)
    else:
        distinct, indices = np.unique(values[is_observed], return_inverse=True)
        counts = np.bincount(indices, sample_weight[is_observed])
    if len(distinct) < 2:
        return 0.0
    gaps = np.diff(distinct)
    if counts[counts > 1].sum() > counts.sum() / 2:
        nearest = np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps])
        return float(np.quantile(nearest, 0.5, weights=counts, method="inverted_cdf"))
    if len(distinct) > MANY_DISTINCT_VALUES:
        return float(gaps.min())
    return _find_common_divisor(gaps)


def _find_common_divisor(gaps: Array) -> float:
    """Return the largest step of which every gap is a multiple, or the smallest step tried."""
    steps = gaps.min() / np.arange(1, MAX_DIVISOR + 1)
    multiples = gaps / steps[:, None]
    divides = (abs(multiples - multiples.round()) < DIVISOR_TOLERANCE).all(axis=1)
    return float(steps[divides.argmax() if divides.any() else -1])
