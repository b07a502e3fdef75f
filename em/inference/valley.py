"""Test whether the rows thin out between two mixture components.

Rows are projected on Fisher's discriminant of the pair. Each window between the two means is
compared with the window around each mean. Without a valley, the row count per unit length in no
middle window is below that of both outer windows.
"""

import numpy as np
from scipy.special import chdtri, xlogy

from em.engine.params import Array

PEAK_HALF_WIDTH = 0.8  # in standard deviations of the component
MIN_VALLEY_WIDTH = 0.5  # in standard deviations of the narrower component
GRID_POINT_COUNT = 7  # candidate edges of the valley window
NULL_DENSITY_RATIO = 0.9  # valley / peak; a shallower valley is ignored at every sample size
TUBE_COVERAGE = 0.8  # probability mass of the pair inside the tube


def compute_valley_z_score(
    values: Array, sample_weight: Array, responsibility: Array, means: Array, covariances: Array
) -> float:
    """Return the z-score of the deepest valley between two components, or -inf if they coincide.

    The pair's own rows count wherever they are, so a curved group is not cut at a bend. Other rows
    count inside a tube along the line through the means, so the narrow contact between two tiles
    of a flat region is not a valley.

    Args:
        values: All rows, (row_count, column_count), without missing values.
        sample_weight: The count that each row stands for, (row_count,).
        responsibility: The summed responsibility of the two components, (row_count,).
        means: (2, column_count).
        covariances: (2, column_count, column_count).
    """
    precision = np.linalg.inv(covariances.mean(axis=0))
    difference = means[1] - means[0]
    squared_distance = difference @ precision @ difference
    if squared_distance == 0:
        return -np.inf
    direction = precision @ difference / squared_distance  # The means project on 0 and 1.
    sds = np.sqrt(covariances @ direction @ direction)
    left, right = PEAK_HALF_WIDTH * sds
    if left + right >= 1:
        return -np.inf

    residuals = values - means[0]
    positions = residuals @ direction
    off_axis = np.vecdot(residuals @ precision, residuals) - positions**2 * squared_distance
    off_axis_count = values.shape[1] - 1
    tube_radius = chdtri(off_axis_count, 1 - TUBE_COVERAGE) if off_axis_count else np.inf
    weights = sample_weight * np.maximum(responsibility, off_axis < tube_radius)

    grid = np.linspace(left, 1 - right, GRID_POINT_COUNT)
    edges = np.r_[-left, grid, 1 + right]
    bin_counts = np.bincount(np.searchsorted(edges, positions), weights, len(edges) + 1)[1:-1]
    cumulative = np.cumsum(bin_counts[:-1])
    starts, ends = np.triu_indices(GRID_POINT_COUNT, 1)
    counts, widths = cumulative[ends] - cumulative[starts], grid[ends] - grid[starts]
    z_scores = np.minimum(
        _compare_rates(counts, NULL_DENSITY_RATIO * widths, bin_counts[0], 2 * left),
        _compare_rates(counts, NULL_DENSITY_RATIO * widths, bin_counts[-1], 2 * right),
    )
    is_wide_enough = widths >= min(MIN_VALLEY_WIDTH * sds.min(), widths.max())
    return float(z_scores[is_wide_enough].max())


def _compare_rates(
    counts: Array, exposures: Array, peak_count: float, peak_exposure: float
) -> Array:
    """Return the signed root of the likelihood ratio for equal Poisson rates; positive where the
    rate of `counts` is the lower."""
    totals = np.maximum(counts + peak_count, np.finfo(float).eps)
    expected = totals * exposures / (exposures + peak_exposure)
    half_deviance = xlogy(counts, counts / expected)
    half_deviance += xlogy(peak_count, peak_count / (totals - expected))
    return np.sign(expected - counts) * np.sqrt(2 * np.maximum(half_deviance, 0))
