"""The rows and moments on which the components of a mixture are compared."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from em.engine.params import Array
from em.inference.one_population import score_one_population

MAX_SAMPLE_ROWS = 50_000
# Past either limit, full covariances are too slow or too noisy, and the rows are projected.
MAX_COLUMN_COUNT, MIN_ROWS_PER_COLUMN = 40, 8
MIN_VARIANCE = 1e-10  # of the total variance in a direction
RIDGE = 0.01  # weight, in rows, of the pooled variances in each component's covariance


@dataclass(frozen=True, eq=False)
class ComponentSample:
    """A sample of rows, whitened by its total covariance, with each component's moments in it."""

    values: Array  # (row_count, column_count)
    sample_weight: Array  # (row_count,), the inverse of each row's sampling rate
    responsibilities: Array  # (row_count, k)
    sampling_rates: Array  # (k,)
    counts: Array  # (k,)
    means: Array  # (k, column_count)
    covariances: Array  # (k, column_count, column_count)
    levels: Array  # (k,), the mean log-density of the mixture over each component's rows
    overlaps: Array  # (k, k), the expected share of the smaller component in the other
    beats_one_population: bool


def sample_components(
    values: Array, responsibilities: Array, sample_weight: Array, rng: Generator
) -> ComponentSample:
    """Expand the weights into rows, thinning large components so that rare ones keep all theirs.

    Args:
        values: (row_count, column_count), without NaN.
        responsibilities: (row_count, k).
        sample_weight: The count that each row stands for, (row_count,).
    """
    totals = sample_weight @ responsibilities
    quota = MAX_SAMPLE_ROWS / len(totals) if totals.sum() > MAX_SAMPLE_ROWS else MAX_SAMPLE_ROWS
    sampling_rates = quota / np.maximum(totals, quota)
    row_rates = responsibilities @ sampling_rates
    copy_counts = np.floor(sample_weight * row_rates + rng.random(len(values))).astype(int)
    rows = np.repeat(np.arange(len(values)), copy_counts)
    rows = rows[np.lexsort(values[rows].T)]  # The result must not depend on the row order.
    weights, responsibilities = 1 / row_rates[rows], responsibilities[rows]
    values = np.column_stack([dequantize_column(column, rng) for column in values[rows].T])
    weighted = responsibilities.T * weights
    counts = np.maximum(weighted.sum(axis=1), np.finfo(float).eps)
    if values.shape[1] > min(MAX_COLUMN_COUNT, len(values) / MIN_ROWS_PER_COLUMN):
        values = _project_on_means(values, weighted / counts[:, None], responsibilities)
    columns, values = values, _whiten(values, weights)

    means = weighted @ values / counts[:, None]
    scatters = np.array(
        [((values - mean).T * w) @ (values - mean) for mean, w in zip(means, weighted, strict=True)]
    )
    pooled = scatters.sum(axis=0) / counts.sum() + MIN_VARIANCE * np.eye(values.shape[1])
    covariances = (scatters + RIDGE * pooled) / (counts + RIDGE)[:, None, None]
    log_density = _compute_log_density(values, counts, means, covariances)
    levels = weighted @ log_density / counts
    overlaps = weighted @ responsibilities / np.minimum.outer(counts, counts)
    return ComponentSample(
        values,
        weights,
        responsibilities,
        sampling_rates,
        counts,
        means,
        covariances,
        levels,
        overlaps,
        _beats_one_population(columns, values, weights / weights.sum(), log_density, len(counts)),
    )


def _beats_one_population(
    columns: Array, whitened: Array, weights: Array, log_density: Array, component_count: int
) -> bool:
    """Return whether the mixture, with `log_density` (row_count,) on the `whitened` rows, has a
    lower AIC than one population has on the same rows' `columns`. `weights` sum to 1."""
    row_count, column_count = columns.shape
    if whitened.shape != columns.shape:  # The columns are collinear, and have no joint density.
        return True
    whitening = np.linalg.lstsq(columns - weights @ columns, whitened, rcond=0)[0]
    parameter_count = component_count * (column_count + 1) * (column_count + 2) / 2 - 1
    score = weights @ log_density + np.linalg.slogdet(whitening)[1] - parameter_count / row_count
    return bool(score > score_one_population(columns, weights))


def dequantize_column(column: Array, rng: Generator) -> Array:
    """Spread the rows of a rounded `column` (row_count,) over their rounding intervals, so that
    the space between neighbouring values is no valley. Other columns are returned unchanged."""
    distinct, indices = np.unique(column, return_inverse=True)
    if not 1 < len(distinct) <= len(column) / 2:
        return column
    gaps = np.diff(distinct)
    below, above = np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]
    # The intervals are uneven on a log scale, but a gap twice its neighbour is a real one.
    below, above = np.minimum(below, 2 * above), np.minimum(above, 2 * below)
    return column + rng.uniform(-below[indices], above[indices]) / 2


def _project_on_means(values: Array, averaging: Array, responsibilities: Array) -> Array:
    """Return `values` in the span of the differences between the components' means, with each
    column in units of its pooled SD. Each row of `averaging` (k, row_count) gives one mean."""
    means = averaging @ values
    if len(means) > values.shape[1]:
        return values
    variances = np.var(values - responsibilities @ means, axis=0) + MIN_VARIANCE * values.var(
        axis=0
    )
    return (values - means[0]) @ ((means[1:] - means[0]) / np.where(variances > 0, variances, 1)).T


def _whiten(values: Array, weights: Array) -> Array:
    """Return `values` with identity covariance, without the directions that have no variance."""
    centered = values - np.average(values, axis=0, weights=weights)
    spreads = np.abs(centered).max(axis=0)
    centered /= np.where(spreads > 0, spreads, 1)
    variances, axes = np.linalg.eigh((centered.T * weights) @ centered / weights.sum())
    has_variance = variances > 1e-14 * variances.max()
    return centered @ (axes[:, has_variance] / np.sqrt(variances[has_variance]))


def _compute_log_density(values: Array, counts: Array, means: Array, covariances: Array) -> Array:
    """Return the Gaussian mixture's log-density (row_count,)."""
    log_joint = np.empty((len(counts), len(values)))
    for index, factor in enumerate(np.linalg.cholesky(covariances)):
        scores = (values - means[index]) @ np.linalg.inv(factor).T
        log_height = (
            np.log(counts[index] / counts.sum())
            - np.log(np.sqrt(2 * np.pi) * np.diag(factor)).sum()
        )
        log_joint[index] = log_height - np.vecdot(scores, scores) / 2
    largest = log_joint.max(axis=0)
    return largest + np.log(np.exp(log_joint - largest).sum(axis=0))
