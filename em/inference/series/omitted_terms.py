"""What a fit would gain from terms that `MarkovRegression` lacks.

A level that drifts under measurement noise is ARMA(1, 1), an irregular cycle is about AR(2), a
trend may bend, and a season may change its shape. Without those terms, false states pay. Crediting
every model with their gains, net of the BIC penalty, removes that advantage.
"""

import numpy as np

from em.engine.compilation import Kernel
from em.engine.linalg import compute_cholesky
from em.engine.params import Array

DECAYS = np.array([-0.6, -0.3, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.92, 0.96, 0.985])[:, None]
MAX_FACTOR_COUNT = 5
CYCLE_WEIGHTS = (1, 0.5)  # of the last cycle, and the one before
MIN_CHANGING_CYCLE_COUNT = 4


def compute_memory_gain(
    errors: Array, innovations: Array, weights: Array, is_first: Array, has_unit_root: bool
) -> float:
    """Return the fall in BIC from one more term, moving-average or autoregressive, in the noise.

    Several columns are first rotated into uncorrelated factors, from the slowest to the fastest,
    since sensors often share one drift and each add their own noise.

    Args:
        errors: The deviations (d, steps) from the fitted levels.
        innovations: What the AR(1) model leaves of them, shape (d, steps).
        weights: The relative precision (steps,) of each innovation; zero where there is none.
        is_first: Whether each step (steps,) begins a series.
        has_unit_root: Whether the weights of the past must sum to 1.
    """
    column_count, step_count = errors.shape
    whitening = _compute_whitening(innovations, weights)
    if not np.isfinite(whitening).all():
        return 0.0
    whitened = whitening @ errors
    lagged_products = whitened * weights @ np.roll(whitened, 1, axis=1).T
    factors = np.linalg.eigh(lagged_products + lagged_products.T)[1].T @ whitened
    gain = 0.0
    # In these units the present innovations have a weighted sum of squares of 1 in every direction.
    for factor in factors[::-1][:MAX_FACTOR_COUNT]:
        residuals = np.vstack(
            [
                _subtract_moving_averages(factor, weights, is_first, has_unit_root),
                _subtract_two_lags(factor, weights, is_first, has_unit_root),
            ]
        )
        ratio = 1 / np.nanmin(np.square(residuals) @ weights)
        gain += _convert_to_gain(ratio, step_count, column_count)
    return gain


def compute_curvature_gain(errors: Array, weights: Array, times: Array, nuisance: Array) -> float:
    """Return the fall in BIC from a quadratic term in `times` (steps,), beside the `nuisance`
    regressors (p, steps). `errors` (d, steps) have the relative precisions `weights` (steps,)."""
    squares = np.square((times - times.mean()) / times.std())
    term = squares - np.linalg.lstsq(nuisance @ nuisance.T, nuisance @ squares)[0] @ nuisance
    whitened = _compute_whitening(errors, weights) @ errors
    explained = _compute_explained_fractions(whitened, term, weights).sum()
    return _convert_to_gain(1 / (1 - explained), len(times), len(errors))


def compute_changing_season_gain(innovations: Array, weights: Array, cycle_length: int) -> float:
    """Return the fall in BIC from predicting `innovations` (d, steps) by those of the last cycles.
    Any fixed pattern is removed first, so that this cannot stand in for more harmonics."""
    step_count = innovations.shape[1]
    if not 1 < cycle_length <= step_count / MIN_CHANGING_CYCLE_COUNT:
        return 0.0
    phases = np.arange(step_count) % cycle_length
    patterns = np.array([np.bincount(phases, column) for column in innovations]) / np.bincount(
        phases
    )
    deviations = innovations - patterns[:, phases]
    deviations = _compute_whitening(deviations, weights) @ deviations
    past = np.zeros_like(deviations)
    for cycle, weight in enumerate(CYCLE_WEIGHTS, 1):
        past[:, cycle * cycle_length :] += weight * deviations[:, : -cycle * cycle_length]
    is_persistent = np.vecdot(past, deviations) > 0
    explained = _compute_explained_fractions(deviations, past, weights)[is_persistent]
    return sum(_convert_to_gain(1 / (1 - fraction), step_count) for fraction in explained)


def _compute_whitening(values: Array, weights: Array) -> Array:
    """Return the matrix (d, d) that makes the rows of `values` orthonormal under `weights`, so that
    what several columns share is counted once. It is NaN if they are collinear."""
    factor = compute_cholesky(values * weights @ values.T)
    return np.linalg.inv(factor) if np.isfinite(factor).all() else factor


def _compute_explained_fractions(values: Array, terms: Array, weights: Array) -> Array:
    """Return the weighted R² (d,) of each row of `values` on one regressor, `terms`."""
    products = np.vecdot(weights * values, terms)
    return products**2 / (np.vecdot(weights, terms**2) * np.vecdot(weights, values**2))


def _convert_to_gain(variance_ratio: float, step_count: int, parameter_count: int = 1) -> float:
    """Return the fall in BIC from parameters that divide the variance by `variance_ratio`."""
    return float(
        np.fmax(step_count * np.log(variance_ratio) - parameter_count * np.log(step_count), 0)
    )


def compute_exponential_averages(values: Array, is_first: Array) -> Array:
    """Return, for each of `DECAYS`, the weighted mean (decays, steps) up to each step."""
    return _average_recursively(np.ascontiguousarray(values), is_first, DECAYS.ravel())


@Kernel
def _average_recursively(values: Array, is_first: Array, decays: Array) -> Array:
    averages = np.empty((len(decays), len(values)))
    sums, totals = np.zeros(len(decays)), np.zeros(len(decays))
    for t, value in enumerate(values):
        for i, decay in enumerate(decays):
            carried = 0.0 if is_first[t] else decay
            sums[i], totals[i] = value + carried * sums[i], 1 + carried * totals[i]
            averages[i, t] = sums[i] / totals[i]
    return averages


def _subtract_moving_averages(
    error: Array, weight: Array, is_first: Array, has_unit_root: bool
) -> Array:
    predictions = np.roll(compute_exponential_averages(error, is_first), 1, axis=-1)
    if not has_unit_root:
        slopes = predictions @ (weight * error) / (np.square(predictions) @ weight)
        predictions *= slopes[:, None]
    return error - predictions


def _subtract_two_lags(error: Array, weight: Array, is_first: Array, has_unit_root: bool) -> Array:
    previous = np.roll(error, 1)
    momentum = np.roll(np.where(is_first, 0, error - previous), 1)
    target = error - previous
    terms = np.array([momentum] if has_unit_root else [momentum, previous])
    slopes = np.linalg.lstsq(terms * weight @ terms.T, terms * weight @ target)[0]
    return target - slopes @ terms
