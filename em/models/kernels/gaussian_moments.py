"""From a Gaussian's parameters to the coefficients of its features, and from their sums back.

The features are 1, x and xᵢxⱼ for each (i, j) in `pairs` (2, products).
"""

import numpy as np

from em.engine.compilation import compile_for, declare_input, iterate_lanes
from em.engine.params import Array

# Sums of products about zero cancel when a component is tight and far away. Past this squared ratio
# of distance to spread, a run's sums are taken about its own means instead.
MAX_UNCENTERED_RATIO = 1e5
# No variance can be known below the rounding error of the sums it came from. Adding that much keeps
# it positive, and the next step, taken about the new means, gets it exactly.
ROUNDING_ERROR = 1e-14


@compile_for(*map(declare_input, (3, 4, 2, 2)), "i8[:, ::1]")
def compute_coefficients(
    means: Array, precisions: Array, logdets: Array, log_weights: Array, pairs: Array
) -> tuple[Array, Array, Array]:
    """log w N(x) = log w − (log|Σ| + μᵀΛμ) / 2 + (Λμ)·x − xᵀΛx / 2, with Λ = Σ⁻¹.

    Returns:
        The coefficients (runs, k, features), whether each run (runs,) needs its sums centered, and
        the origin (runs, k, d) of those sums.
    """
    run_count, k, d = means.shape
    coefficients = np.zeros((run_count, k, 1 + d + pairs.shape[1]))
    ratios = np.zeros((run_count, k))
    for run in iterate_lanes(run_count):
        for c in iterate_lanes(k):
            for pair in range(pairs.shape[1]):
                i, j = pairs[0, pair], pairs[1, pair]
                precision = precisions[run, c, i, j]
                coefficients[run, c, 1 + i] += precision * means[run, c, j]
                if i == j:
                    coefficients[run, c, 1 + d + pair] = -precision / 2
                    ratios[run, c] += precision * means[run, c, i] ** 2
                else:
                    coefficients[run, c, 1 + j] += precision * means[run, c, i]
                    coefficients[run, c, 1 + d + pair] = -precision
            constant = log_weights[run, c] - logdets[run, c] / 2
            for i in range(d):
                constant -= coefficients[run, c, 1 + i] * means[run, c, i] / 2
            coefficients[run, c, 0] = constant

    needs_centering, origin = np.zeros(run_count, np.bool_), np.empty(means.shape)
    for c in range(k):
        for run in iterate_lanes(run_count):
            needs_centering[run] |= ratios[run, c] > MAX_UNCENTERED_RATIO
    for c in range(k):
        for i in range(d):
            for run in iterate_lanes(run_count):
                origin[run, c, i] = means[run, c, i] * needs_centering[run]
    return coefficients, needs_centering, origin


@compile_for(declare_input(3), declare_input(3), "i8[:, ::1]")
def compute_mean_and_scatter(sums: Array, origin: Array, pairs: Array) -> tuple[Array, Array]:
    """Return the means (runs, k, d) and covariances (runs, k, d, d) of the feature `sums`
    (runs, k, features) about `origin` (runs, k, d). Entries outside `pairs` are zero."""
    run_count, k, d = origin.shape
    means, scatter = np.empty((run_count, k, d)), np.zeros((run_count, k, d, d))
    for run in iterate_lanes(run_count):
        for c in iterate_lanes(k):
            count = sums[run, c, 0]
            for i in range(d):
                means[run, c, i] = sums[run, c, 1 + i] / count
            for pair in range(pairs.shape[1]):
                i, j = pairs[0, pair], pairs[1, pair]
                moment = sums[run, c, 1 + d + pair] / count * (1 + ROUNDING_ERROR * (i == j))
                covariance = moment - means[run, c, i] * means[run, c, j]
                scatter[run, c, i, j] = scatter[run, c, j, i] = covariance
            for i in range(d):
                means[run, c, i] += origin[run, c, i]
    return means, scatter
