"""Candidate state paths, from which EM starts on a series."""

import numpy as np

from em.engine.params import Array
from em.models.initialization import SquaredDistances, step_k_means

SMOOTHING_WINDOWS = (1, 7, 31)
SHIFT_AUTOCORRELATIONS = (0, 0.7, 1)
LLOYD_ITERATION_COUNT = 6


def propose_level_paths(
    responses: Array, design: Array, is_first: Array, path: Array, k: int
) -> list[Array]:
    """Return distinct paths (steps,) with `k` states that differ in level.

    Args:
        responses: The series (d, steps), in working units.
        design: The regressors (p, steps) of the model to be fitted.
        is_first: Whether each step (steps,) begins a series.
        path: A path (steps,) with k − 1 states, which most of the results refine.
        k: The number of states.
    """
    nuisance = np.concatenate([design, path == np.arange(k - 1)[:, None]])
    coefficients = np.linalg.lstsq(nuisance.T, responses.T)[0].T
    levels = _project(responses - coefficients[:, : len(design)] @ design)
    residuals = responses - coefficients @ nuisance
    paths = [
        cluster_values(compute_moving_average(levels, window), k) for window in SMOOTHING_WINDOWS
    ]
    paths.append(
        split_state(compute_moving_average(_project(residuals), SMOOTHING_WINDOWS[1]), path, k - 1)
    )
    for autocorrelation in SHIFT_AUTOCORRELATIONS:
        step = find_mean_shift(responses, nuisance, autocorrelation)
        paths.append(split_at(step, path, k - 1))
    if is_first[1:].any():
        # Where each series has its own baseline, assume that all begin in the same state.
        smoothed = compute_moving_average(levels, SMOOTHING_WINDOWS[1])
        begins = np.maximum.accumulate(np.arange(len(path)) * is_first)
        initial = smoothed[np.minimum(begins + SMOOTHING_WINDOWS[1] // 2, len(path) - 1)]
        paths.append(cluster_values(smoothed - initial, k))
    paths.append(split_at_excursion(residuals, path, k - 1))
    return list({candidate.tobytes(): candidate for candidate in paths}.values())


def propose_variance_paths(innovations: Array, path: Array, k: int) -> list[Array]:
    """Return paths (steps,) with `k` states that differ in the size of `innovations` (d, steps)."""
    sizes = np.sqrt(np.square(innovations).mean(axis=0))
    paths = [
        cluster_values(np.sqrt(compute_moving_average(sizes, window)), k)
        for window in SMOOTHING_WINDOWS[1:]
    ]
    paths.append(split_at(find_mean_shift(sizes[None], np.ones((1, len(sizes))), 0), path, k - 1))
    return paths


def compute_moving_average(values: Array, window: int) -> Array:
    """Return the centred moving average of `values` (steps,)."""
    totals = np.concatenate([[0], values.cumsum()])
    steps = np.arange(len(values))
    begin = np.maximum(steps - window // 2, 0)
    end = np.minimum(steps + window // 2 + 1, len(values))
    return (totals[end] - totals[begin]) / (end - begin)


def cluster_values(values: Array, k: int) -> Array:
    """Return k-means labels of `values` (steps,), from centres spread over their range."""
    low, high = np.quantile(values, [0.05, 0.95])
    centres = np.linspace(low, high, k)[None, :, None]
    distances, weights = SquaredDistances(values[None, None]), np.ones((1, len(values)))
    for _ in range(LLOYD_ITERATION_COUNT):
        is_nearest, centres = step_k_means(distances, weights, centres)
    return is_nearest[0].argmax(axis=0)


def split_state(values: Array, path: Array, new_state: int) -> Array:
    """Move to `new_state` the upper part of the state in which `values` vary most."""
    in_state = path == np.bincount(path, np.square(values)).argmax()
    result = path.copy()
    result[in_state] = np.where(cluster_values(values[in_state], 2), new_state, path[in_state])
    return result


def find_mean_shift(responses: Array, nuisance: Array, autocorrelation: float) -> int:
    """Return the step at which one shift of the mean explains most of `responses` (d, steps), by
    least squares beside the `nuisance` regressors (p, steps), under AR(1) noise."""

    def whiten(values: Array) -> Array:
        return values[:, 1:] - autocorrelation * values[:, :-1]

    def multiply_by_shifts(values: Array) -> Array:
        """The whitened indicator of a shift is 1 at its step and 1 − φ after it."""
        later_totals = values[:, ::-1].cumsum(axis=1)[:, ::-1] - values
        return values + (1 - autocorrelation) * later_totals

    vectors, singular_values, _ = np.linalg.svd(whiten(nuisance).T, full_matrices=False)
    basis = vectors[:, singular_values > 1e-8].T
    residuals = whiten(responses) - whiten(responses) @ basis.T @ basis
    # Decorrelating the columns stops a drift that they share from hiding a shift in one.
    residuals = np.linalg.svd(residuals, full_matrices=False)[2]
    lengths = 1 + (1 - autocorrelation) ** 2 * np.arange(residuals.shape[1])[::-1]
    lengths = lengths - np.square(multiply_by_shifts(basis)).sum(axis=0)
    gains = np.square(multiply_by_shifts(residuals)).sum(axis=0) / np.maximum(lengths, 1e-6)
    return int(gains.argmax()) + 1


def split_at(step: int, path: Array, new_state: int) -> Array:
    """Move to `new_state` the steps from `step` to the next switch of `path`."""
    result = path.copy()
    length = np.append(path[step:] != path[step], True).argmax()
    result[step : step + length] = new_state
    return result


def split_at_excursion(residuals: Array, path: Array, new_state: int) -> Array:
    """Move to `new_state` the steps between the largest jump of `residuals` (d, steps) and the jump
    that most nearly reverses it."""
    jumps = np.diff(residuals, prepend=residuals[:, :1])
    largest = np.square(jumps).sum(axis=0).argmax()
    begin, end = sorted([largest, (jumps[:, largest] @ jumps).argmin()])
    result = path.copy()
    result[begin:end] = new_state
    return result


def find_sharpest_changes(responses: Array, is_first: Array, window: int) -> tuple[int, int]:
    """Return the steps of the largest rise and the largest fall between the means of two adjacent
    windows, in any column of `responses` (d, steps)."""
    averages = np.array([compute_moving_average(column, window) for column in responses])
    changes = averages[:, window:] - averages[:, :-window]
    near_start = compute_moving_average(is_first, 2 * window)[window // 2 :][: changes.shape[1]] > 0
    changes = np.where(near_start, 0, changes / (changes.std(axis=1, keepdims=True) + 1e-300))
    return int(changes.max(axis=0).argmax()), int(changes.min(axis=0).argmin())


def _project(values: Array) -> Array:
    """Return the first principal component (steps,) of `values` (d, steps)."""
    centred = values - values.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
