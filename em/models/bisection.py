"""Ways to cut the rows of a component in two, as the start of a split."""

from enum import IntEnum

import numpy as np
from numpy.random import Generator

from em.engine.linalg import compute_cholesky, get_diagonal
from em.engine.params import Array

POWER_ITERATIONS = 4
THRESHOLD_ITERATIONS = 2
RIDGE = 1e-6  # of the mean variance, so that collinear coordinates can be whitened


class Cut(IntEnum):
    PRINCIPAL = 0  # across the direction of greatest variance
    BIMODAL = 1  # across the direction of least kurtosis, however little variance it has
    COLUMN = 2  # across the one coordinate that is nearest to having two values
    CORE = 3  # the rows near the centre from the rest
    RANDOM = 4  # across a random direction


def bisect_rows(positions: Array, weights: Array, cuts: Array, rng: Generator) -> Array:
    """Return on which side of each cut each row lies (cuts, rows).

    Args:
        positions: The rows (coordinates, rows), with no missing values.
        weights: The weight (cuts, rows) of each row in the component that is cut.
        cuts: The kind of each `Cut` (cuts,).
    """
    weights = weights / weights.sum(axis=1, keepdims=True)
    centres = weights @ positions.T

    def project(directions: Array) -> Array:
        return directions @ positions - np.vecdot(directions, centres)[:, None]

    directions = rng.standard_normal(centres.shape)
    for _ in range(POWER_ITERATIONS):
        directions = (weights * project(directions)) @ positions.T
        directions /= abs(directions).max(axis=1, keepdims=True)
    scores = project(directions)
    for index in np.flatnonzero(cuts != Cut.PRINCIPAL):
        residuals = positions - centres[index, :, None]
        if cuts[index] == Cut.COLUMN:
            scores[index] = _score_column(residuals, weights[index])
        else:
            scores[index] = _score_whitened(residuals, weights[index], cuts[index], rng)

    # Two-means along the scores moves each cut into a gap, if there is one.
    sides = scores > 0
    weighted_scores = weights * scores
    for _ in range(THRESHOLD_ITERATIONS):
        upper_weight, upper_sum = np.vecdot(weights, sides), np.vecdot(weighted_scores, sides)
        thresholds = (upper_sum / upper_weight - upper_sum / (1 - upper_weight)) / 2
        sides = scores > np.where(cuts == Cut.CORE, 0, thresholds)[:, None]
    return sides


def _score_column(residuals: Array, weights: Array) -> Array:
    """Return the residuals (rows,) of the coordinate with the least kurtosis less squared skewness,
    which is 3 for a normal distribution and 1 for any with two values."""
    squares = residuals * residuals
    variances = squares @ weights
    kurtosis = (squares * squares) @ weights / variances**2
    squared_skewness = ((squares * residuals) @ weights) ** 2 / variances**3
    return residuals[np.nan_to_num(kurtosis - squared_skewness, nan=np.inf).argmin()]


def _score_whitened(residuals: Array, weights: Array, cut: int, rng: Generator) -> Array:
    """Return a score (rows,) with mean zero, whose sign gives the side of a cut that no linear
    change of the coordinates affects."""
    d = len(residuals)
    covariance = (residuals * weights) @ residuals.T
    covariance += RIDGE * get_diagonal(covariance).mean() * np.eye(d)
    root = compute_cholesky(covariance)
    if not np.isfinite(root).all():
        return np.zeros(len(weights))
    whitened = np.linalg.inv(root) @ residuals
    if cut == Cut.RANDOM:
        return rng.standard_normal(d) @ whitened
    squared_norms = np.square(whitened).sum(axis=0)
    if cut == Cut.CORE:
        return squared_norms - weights @ squared_norms
    # The kurtosis matrix gives a first direction (Peña, Prieto and Viladomat 2010), and the
    # fixed-point iteration of FastICA sharpens it (Hyvärinen and Oja 1997).
    direction = np.linalg.eigh((whitened * (weights * squared_norms)) @ whitened.T)[1][:, 0]
    for _ in range(POWER_ITERATIONS):
        scores = direction @ whitened
        direction = whitened @ (weights * scores * scores * scores) - 3 * direction
        direction /= np.sqrt(direction @ direction)
    return direction @ whitened
