"""Telling a real Gaussian component from a degenerate or a spurious one.

A Gaussian likelihood grows without limit as a component shrinks onto a few rows, a hyperplane or
one rounded value, so the highest optimum is often a false one. These devices guard against that:

- Variances have a floor at the columns' rounding, so a column may be constant within a component.
- `diagnose_covariances` rejects what cannot be an answer.
- Two penalties rank the rest, and never move an estimate: `compute_narrowness_penalty`, a weak
  prior against small narrow components, and `compute_rounding_penalty`.
"""

import numpy as np

from em.engine.cells import SCALES, describe_column
from em.engine.covariances import FLOOR_TOLERANCE, CovarianceModel
from em.engine.encoding import Encoding
from em.engine.linalg import get_diagonal, invert_symmetric, pool_covariances, to_diagonal_matrices
from em.engine.params import Array

MIN_UNEXPLAINED_FRACTION = 1e-9  # of a column's variance, given the other columns
MIN_ROUNDING_STEP = 1e-12  # of a column's spread: finer differences are floating-point error
MAX_FLOOR_INFLATION = 1.5  # variance inflation factor of a column that is on its floor
MAX_VARIANCE_FLOOR = 0.5  # of a column's variance, so that the floor never binds on one component
MIN_POINT_MASS_ROWS = 8  # Fewer equal values are ties by chance.
MAX_BACKGROUND_RATIO = 1 / 3  # density of the other components at a point mass, over its own
PRIOR_ROWS = 1.0  # imaginary rows with the pooled covariance that the prior adds to a component
IGNORED_LOSS = 5.0  # per component, so that ordinary optima are ranked by likelihood alone
CHANCE_ROWS_FACTOR = 3  # Up to this many times the minimum rows can be narrow by chance.


def compute_variance_floor(encoding: Encoding) -> Array:
    """Return each column's smallest variance (d,) in working units: that of its rounding error."""
    return np.minimum(np.maximum(encoding.steps, MIN_ROUNDING_STEP) ** 2 / 12, MAX_VARIANCE_FLOOR)


def get_min_component_rows(model: CovarianceModel) -> int:
    """Return the rows that one component needs under the covariance `model`.

    A component whose own shape can be turned, with or without the others, can lie flat on the
    hyperplane through any d rows.
    """
    can_flatten = model.code[2] == "V" or model.code[1:] == "VE"
    return model.d + 2 if can_flatten else 3


def diagnose_covariances(
    means: Array, covariances: Array, counts: Array, model: CovarianceModel, encoding: Encoding
) -> Array:
    """Return, for each run, the first rule that one of its components breaks, or an empty string.

    Args:
        means: (runs, k, d), in working units.
        covariances: (runs, k, d, d), in working units.
        counts: Each component's expected number of rows (runs, k).
        model: The covariance model.
        encoding: The columns' names and rounding steps.
    """
    k = counts.shape[-1]
    min_rows = get_min_component_rows(model)
    variances = get_diagonal(covariances)
    if model.is_diagonal:
        inflations = np.ones_like(variances)
        is_regular = (variances > 0).all(axis=-1)
    else:
        precisions, logdet = invert_symmetric(covariances)
        inflations = variances * get_diagonal(precisions)
        is_regular = np.isfinite(logdet) & (inflations.max(axis=-1) < 1 / MIN_UNEXPLAINED_FRACTION)

    reasons = np.full(len(counts), "", dtype=object)
    reasons[~is_regular.all(axis=-1)] = "a group flattens onto a line"
    steps = _compute_local_steps(means, encoding)
    # A single component has every row, so a coarse column cannot have attracted it.
    coarse_variances = steps**2 / 12 if k > 1 else MIN_ROUNDING_STEP**2
    is_constant = variances <= coarse_variances * (1 + FLOOR_TOLERANCE)
    for run in np.logical_or.reduce(is_constant, axis=(1, 2)).nonzero()[0]:
        is_invalid = variances[run] < compute_variance_floor(encoding) * (1 - FLOOR_TOLERANCE)
        # Rounding error is independent of the other columns, so they must not explain the floor.
        is_invalid |= is_constant[run] & ((k == 1) | (inflations[run] > MAX_FLOOR_INFLATION))
        if not is_invalid.any():
            is_invalid = _find_slices(
                means[run], covariances[run], counts[run], is_constant[run], steps[run]
            )
        if is_invalid.any():
            column = encoding.columns[is_invalid.any(axis=0).argmax()]
            reasons[run] = f"a group shrinks onto one value of {describe_column(column)}"
    reasons[~(counts >= min_rows - 0.5).all(axis=-1)] = f"a group has fewer than {min_rows} rows"
    return reasons


def compute_narrowness_penalty(covariances: Array, counts: Array, model: CovarianceModel) -> Array:
    """Return the log-likelihood (runs,) that each run may owe to chance alignments of a few rows.

    A conjugate prior would widen each covariance Σ to Σ + `PRIOR_ROWS` · pooled Σ / rows. The
    penalty is the log-likelihood that this would cost, counted on no more rows than chance can
    align. It is near zero for a large component or one of ordinary width, and it grows only with
    the logarithm of narrowness, so a tight component that stands apart keeps most of its gain.
    """
    k, d = counts.shape[-1], model.d
    if model.is_tied or k == 1:
        return np.zeros(len(counts))
    if model.is_diagonal:
        # Each variance is a 1 × 1 covariance matrix of its own.
        variances = get_diagonal(covariances)
        pooled = (counts / counts.sum(axis=-1, keepdims=True))[:, None] @ variances
        ratios = variances / (variances + PRIOR_ROWS * pooled / counts[..., None])
        divergences = (ratios - 1 - np.log(ratios)).sum(axis=-1) / 2
    else:
        pooled = pool_covariances(covariances, counts)
        widened = covariances + PRIOR_ROWS * pooled / counts[..., None, None]
        precisions, logdets = invert_symmetric(np.stack([covariances, widened]))
        traces = (precisions[1] * covariances).sum(axis=(-2, -1))
        divergences = (traces - d + logdets[1] - logdets[0]) / 2
    chance_rows = CHANCE_ROWS_FACTOR * get_min_component_rows(model)
    losses = np.minimum(counts, chance_rows) * divergences
    return np.maximum(losses - IGNORED_LOSS, 0).sum(axis=-1)


def compute_rounding_penalty(
    means: Array, covariances: Array, counts: Array, encoding: Encoding
) -> Array:
    """Return the log-likelihood (runs,) that each run may owe to the rounding of the columns.

    Summed over values a step h apart, h times a normal density is 1 only if σ is well above h / 2.
    For a narrower one centred on a value it is 1 + 2 Σₘ exp(−2π²m²σ²/h²), so that a row of such
    components would beat any smooth density. A constant column is for `diagnose_covariances`.
    """
    ratios = get_diagonal(covariances) / _compute_local_steps(means, encoding) ** 2
    if not np.logical_or.reduce(ratios < 1, axis=None):
        return np.zeros(len(counts))
    first_term = np.exp(-2 * np.pi**2 * ratios)
    is_constant = ratios <= (1 + FLOOR_TOLERANCE) / 12
    totals = np.where(is_constant, 1, 1 + 2 * first_term + 2 * first_term**4)
    return np.vecdot(np.log(totals).sum(axis=-1), counts)


def _compute_local_steps(means: Array, encoding: Encoding) -> Array:
    """Return the rounding steps (runs, k, d) at `means`. On a log scale they widen toward zero."""
    steps = np.empty_like(means)
    steps[:] = np.maximum(encoding.steps, MIN_ROUNDING_STEP)
    for name, scale in encoding.scales.items():
        column, log_slope = encoding.columns.index(name), SCALES[scale].log_slope
        centre = encoding.centre[column]
        scaled_means = centre + means[..., column] * encoding.spread[column]
        steps[..., column] *= np.exp(np.maximum(log_slope(scaled_means) - log_slope(centre), 0))
    return steps


def _find_slices(
    means: Array, covariances: Array, counts: Array, is_constant: Array, steps: Array
) -> Array:
    """Return which of one run's constant variances (k, d) only cut a rounded value out of a
    continuum, as opposed to describing a point mass.

    Each constant column is widened to one rounding step. A point mass then still has a much higher
    density, on average over its own rows, than all components that take other values there.
    """
    widened = covariances + to_diagonal_matrices(is_constant * steps**2)
    tested = np.flatnonzero(is_constant.any(axis=-1))
    differences = means[tested, None] - means
    precisions, logdets = invert_symmetric(widened[tested, None] + widened)
    distances = np.vecdot(differences, np.matvec(precisions, differences))
    log_overlaps = np.log(counts) - (logdets + distances) / 2
    ratios = np.exp(log_overlaps - log_overlaps[np.arange(len(tested)), tested, None])
    has_same_value = is_constant & (abs(differences) < steps[tested, None] / 2)
    background = (ratios[..., None] * ~has_same_value).sum(axis=1)

    is_slice = np.zeros_like(is_constant)
    is_small = counts[tested, None] < MIN_POINT_MASS_ROWS - 0.5
    is_slice[tested] = ~(background < MAX_BACKGROUND_RATIO) | is_small & ~has_same_value.all(axis=1)
    return is_slice & is_constant
