"""The scaled rising factorial R(y, a) = Π_{j<y} (1 + j·a), and the update of a dispersion a.

Negative binomial and beta-binomial densities are products of such terms. Unlike the usual ratios
of gamma functions, R stays accurate as a → 0, the Poisson or binomial limit.
"""

import numpy as np
from scipy.special import digamma, gammaln

from em.engine.params import Array

MIN_DISPERSION = 1e-10
MAX_DISPERSION = 1e4
STIRLING_MIN_SHAPE = 1e3  # Above this 1 / a, two terms of Stirling's series are exact in floats.
MAX_RELATIVE_DECREASE = 0.9


def compute_log_rising_factorial(counts: Array, dispersion: Array) -> Array:
    """Return log R(counts, dispersion). The arguments broadcast against each other."""
    shape = 1 / dispersion
    total = shape + counts
    exact = gammaln(total) - gammaln(shape) - counts * np.log(shape)
    if not (shape > STIRLING_MIN_SHAPE).any():
        return exact
    series = (total - 0.5) * np.log1p(counts * dispersion) - counts + (1 / total - dispersion) / 12
    return np.where(shape > STIRLING_MIN_SHAPE, series, exact)


def differentiate_log_rising_factorial(counts: Array, dispersion: Array) -> tuple[Array, Array]:
    """Return the first and second derivatives of log R(counts, dispersion) by log(dispersion):
    Σ_{j<y} ja / (1 + ja) and Σ_{j<y} ja / (1 + ja)²."""
    shape = 1 / dispersion
    total = shape + counts
    # reciprocals = Σ 1 / (1 + ja) and squares = Σ 1 / (1 + ja)²
    reciprocals = shape * (digamma(total) - digamma(shape))
    squares = shape**2 * (_approximate_trigamma(shape) - _approximate_trigamma(total))
    if (shape > STIRLING_MIN_SHAPE).any():
        ratio = shape / total
        reciprocal_series = (
            shape * np.log1p(counts * dispersion)
            + counts / total / 2
            + dispersion * (1 - ratio**2) / 12
        )
        square_series = counts * ratio + (1 - ratio**2) / 2 + dispersion * (1 - ratio**3) / 6
        reciprocals = np.where(shape > STIRLING_MIN_SHAPE, reciprocal_series, reciprocals)
        squares = np.where(shape > STIRLING_MIN_SHAPE, square_series, squares)
    return counts - reciprocals, reciprocals - squares


def update_dispersion(dispersion: Array, gradient: Array, curvature: Array) -> Array:
    """Return the dispersion after one damped Newton step.

    `gradient` and `curvature` are the first and second derivatives of the objective by
    log(dispersion). Adding |gradient| to the denominator bounds the step by a factor of two and
    keeps it short of the maximum, while convergence near that maximum stays quadratic.
    """
    step = gradient / (np.maximum(-curvature, 0) + abs(gradient) + 1e-300)
    factor = 1 + np.maximum(step, -MAX_RELATIVE_DECREASE)
    return np.clip(dispersion * factor, MIN_DISPERSION, MAX_DISPERSION)


def _approximate_trigamma(x: Array) -> Array:
    """Return ψ′(x) to 1e-6, many times faster than `scipy.special.polygamma`."""
    inverse = 1 / (x + 3)
    series = inverse * (1 + inverse * (1 / 2 + inverse * (1 / 6 - inverse**2 / 30)))
    return 1 / x**2 + 1 / (x + 1) ** 2 + 1 / (x + 2) ** 2 + series
