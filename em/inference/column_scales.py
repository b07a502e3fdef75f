"""Choose the columns to fit on a log scale, before the search over models.

A long right tail can be one skewed population or a small group with high values. The two are told
apart by fitting the same small mixture to the column on both scales. Log-likelihoods include the
Jacobian, so they compare directly.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from em.engine.cells import SCALES, parse_floats
from em.engine.fitting import fit
from em.engine.params import Array
from em.errors import DataError
from em.models.gaussian import GaussianMixture
from em.preprocessing.outliers import find_outlier_cells

MIN_SKEWNESS = 0.75
MIN_DECILE_RATIO = 50  # Groups that differ by orders of magnitude need not leave much skew.
MAX_ZERO_SHARE = 0.05  # More zeros than this are a point mass on any scale.
MIN_DISTINCT_VALUES = 12  # Fewer are a rating or a small count, whose steps a log makes uneven.
QUANTILE_COUNT = 500  # The column is summarised by at most this many quantiles.
COMPONENT_COUNT = 3
ITERATION_COUNT = 20
MIN_LOGLIK_GAIN = 1.0


def choose_column_scales(
    frame: pd.DataFrame, sample_weight: Array | None = None
) -> dict[Hashable, str]:
    """Return "log", or "arcsinh" if there are a few zeros, for each column that fits better so.

    Args:
        frame: The numeric columns, (row_count, column_count).
        sample_weight: The count that each row stands for, (row_count,).
    """
    scales = {name: _choose_scale(parse_floats(frame[name]), sample_weight) for name in frame}
    return {name: scale for name, scale in scales.items() if scale}


def _choose_scale(values: Array, sample_weight: Array | None) -> str | None:
    is_used = ~np.isnan(values)
    if (values < 0).any() or not is_used.any():
        return None
    scale = "arcsinh" if (values == 0).any() else "log"
    is_used[find_outlier_cells(values, sample_weight)] = False
    weights = None if sample_weight is None else sample_weight[is_used]
    quantiles = _compute_quantiles(values[is_used], weights)
    if len(np.unique(quantiles)) < MIN_DISTINCT_VALUES or np.mean(quantiles == 0) > MAX_ZERO_SHARE:
        return None
    skewness = _compute_skewness(quantiles)
    log_skewness = _compute_skewness(SCALES[scale].forward(quantiles))
    is_skewed = skewness > max(MIN_SKEWNESS, abs(log_skewness))
    low, high = np.quantile(quantiles, [0.1, 0.9])
    if not is_skewed and not (skewness > 0 and high > MIN_DECILE_RATIO * low > 0):
        return None
    try:
        gain = _compute_loglik(quantiles, scale) - _compute_loglik(quantiles, None)
    except DataError:  # A component collapsed onto the far tail, so the skewness decides.
        return scale if is_skewed else None
    return scale if gain > MIN_LOGLIK_GAIN else None


def _compute_quantiles(values: Array, weights: Array | None) -> Array:
    """Return evenly spaced quantiles of `values`: all the values, if there are few."""
    if weights is None:
        ordered, cumulative = np.sort(values), np.arange(1, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered, cumulative = values[order], np.cumsum(weights[order])
    count = int(min(QUANTILE_COUNT, cumulative[-1]))
    return ordered[np.searchsorted(cumulative, (np.arange(count) + 0.5) * cumulative[-1] / count)]


def _compute_skewness(values: Array) -> float:
    residuals = (values - values.mean()) / np.ptp(values)
    return float(np.mean(residuals**3) / np.mean(residuals**2) ** 1.5)


def _compute_loglik(quantiles: Array, scale: str | None) -> float:
    """Return the log-likelihood of a short EM run that starts from equal slices of `quantiles`."""
    scaled = SCALES[scale].forward(quantiles) if scale else quantiles
    slices = np.array_split(scaled, COMPONENT_COUNT)
    min_variance = scaled.var() / 100
    start = {
        "means": [[values.mean()] for values in slices],
        "covariances": [[[values.var() + min_variance]] for values in slices],
    }
    return fit(
        GaussianMixture(COMPONENT_COUNT),
        quantiles,
        start=start,
        scales={0: scale} if scale else None,
        max_iter=ITERATION_COUNT,
        keep_wild=True,
    ).loglik
