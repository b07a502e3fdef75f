"""Find lone cells that no heavy tail explains, such as 790 typed for 79.

A cell is an outlier if it lies beyond a gap of several times the range of the other values, and a
Pareto tail fitted to the next largest values would rarely leave that gap.
"""

import numpy as np

from em.engine.params import Array

MAX_OUTLIERS_PER_TAIL = 4  # More cells than this are left to form a group.
MIN_ROWS_PER_OUTLIER = 20
MIN_ROW_COUNT = 12
MIN_GAP = 3  # in ranges of the other values
TAIL_SIZE = 20  # order statistics from which the tail index is estimated
SIGNIFICANCE_LEVEL = 0.01
# A tail is measured from the median. A value this many times the next may be a slipped decimal
# point, which is an error of scale, so its tail is also measured from zero.
MIN_SLIP_RATIO = 3


def find_outlier_cells(values: Array, sample_weight: Array | None = None) -> list[int]:
    """Return the row indices of the outliers in one column.

    Args:
        values: (row_count,). NaN is ignored.
        sample_weight: The count that each row stands for, (row_count,). Zero is ignored.
    """
    is_observed = ~np.isnan(values)
    if sample_weight is not None:
        is_observed &= sample_weight > 0
    observed = values if is_observed.all() else values[is_observed]
    weights = None if sample_weight is None else np.ceil(sample_weight[is_observed])
    total = len(observed) if weights is None else int(weights.sum())
    if total < MIN_ROW_COUNT:
        return []
    max_count = min(MAX_OUTLIERS_PER_TAIL, max(1, total // MIN_ROWS_PER_OUTLIER))
    if not _may_have_gap(observed, max_count):
        return []
    tail_size = min(TAIL_SIZE, total // 2)
    tails = {
        sign: _find_extremes(observed, sign, weights, max_count + tail_size + 1) for sign in (-1, 1)
    }
    inner_range = observed[tails[1][max_count]] - observed[tails[-1][max_count]]
    if inner_range <= 0:
        return []

    outliers: set[int] = set()
    for sign, indices in tails.items():
        tail = sign * observed[indices]
        gaps = tail[:max_count] - tail[1 : max_count + 1]
        for count in (np.flatnonzero(gaps > MIN_GAP * inner_range) + 1).tolist():
            origins = [np.quantile(sign * observed, 0.5, weights=weights, method="inverted_cdf")]
            if tail[count - 1] > MIN_SLIP_RATIO * tail[count] > 0:
                origins.append(0.0)
            p_value = min(
                _compute_gap_p_value(tail[: count + tail_size + 1] - origin, count)
                for origin in origins
            )
            if p_value < SIGNIFICANCE_LEVEL / count**2:  # Several cells need stronger evidence.
                outliers.update(np.flatnonzero(is_observed)[indices[:count]].tolist())
    return sorted(outliers)


def _may_have_gap(values: Array, max_count: int) -> bool:
    """Return False if the `max_count` extremes of each tail are too near the rest for a gap."""
    if len(values) <= 2 * max_count:
        return True
    ordered = np.partition(values, max_count)
    lowest, low = ordered[: max_count + 1].min(), ordered[max_count]
    ordered.partition(-1 - max_count)
    highest, high = ordered[-1 - max_count :].max(), ordered[-1 - max_count]
    return bool(max(low - lowest, highest - high) > MIN_GAP * (high - low))


def _find_extremes(values: Array, sign: int, weights: Array | None, count: int) -> Array:
    """Return the indices of the `count` largest of `sign * values`, descending, each repeated by
    its weight. At most one copy of `values` is held at a time."""
    rank = min(count, len(values)) - 1
    position = rank if sign < 0 else -1 - rank
    limit = float(np.partition(values, position)[position])
    beyond = np.flatnonzero(values < limit if sign < 0 else values > limit)
    beyond = beyond[np.argsort(-sign * values[beyond])]
    indices = np.r_[beyond, np.flatnonzero(values == limit)[: count - len(beyond)]]
    if weights is None:
        return indices
    return np.repeat(indices, np.minimum(weights[indices], count).astype(int))[:count]


def _compute_gap_p_value(distances: Array, count: int) -> float:
    """Return the probability of the gap below the `count` largest of the descending `distances`.

    In a Pareto tail of any index, the spacings i · log(xᵢ / xᵢ₊₁) are independent and identically
    exponential (Rényi 1953), so one spacing divided by the mean of m others has an F(2, 2m) law.
    A short column says little about its tail, so none heavier than Cauchy's is considered; there
    the spacings have mean 1.
    """
    distances = distances[distances > 0]
    spacings = -np.diff(np.log(distances)) * np.arange(1, len(distances))
    if len(spacings) <= count:
        return 1.0
    spacing, others = spacings[count - 1], spacings[count:]
    p_value = (others.sum() / (others.sum() + spacing)) ** len(others)
    return float(min(p_value, np.exp(-spacing)))
