"""Group means of a column that was not fitted, corrected for uncertain membership.

With responsibilities R and one-hot assignments W, both (row_count, group_count), an outcome y that
depends on the fitted columns only through the group has E[y | fitted columns] = Rμ. The estimator
of Bolck, Croon and Hagenaars (BCH) is the instrumental-variable solution

    μ = (WᵀR)⁻¹ Wᵀy.

Its covariance has two uncorrelated parts: the sandwich of the residuals y − Rμ, and the effect of
the estimated mixture parameters on WᵀR, without which intervals are too short.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

from em.engine.params import Array

type Assignment = Literal["modal", "soft"]

RANK_TOLERANCE = 1e-10
MAX_CONDITION_NUMBER = 1e8


@dataclass(frozen=True, eq=False)
class Classification:
    """The rows' group probabilities and weights.

    Attributes:
        responsibilities: (row_count, group_count).
        frequencies: (row_count,) number of observations that each row stands for.
        sampling_weights: (row_count,) design weight of each of those observations.
        table_covariance: (group_count,) * 4, the covariance of the entries of WᵀR / n that is due
            to the estimated mixture parameters. None treats the parameters as known.
        assignment: "modal" assigns each row to its most probable group; "soft" uses W = R.
    """

    responsibilities: Array
    frequencies: Array
    sampling_weights: Array
    table_covariance: Array | None = None
    assignment: Assignment = "modal"

    @cached_property
    def labels(self) -> Array:
        return self.responsibilities.argmax(axis=1)

    @cached_property
    def assignments(self) -> Array:
        """W, shape (row_count, group_count)."""
        if self.assignment == "soft":
            return self.responsibilities
        return np.eye(self.responsibilities.shape[1])[self.labels]

    def get_weights(self, is_observed: Array) -> tuple[Array, Array]:
        """Return each row's weight in a sum and in that sum's variance, both (row_count,)."""
        weights = self.frequencies * self.sampling_weights * is_observed
        return weights, weights * self.sampling_weights


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Estimates and interval bounds, each (group_count,). NaN where no estimate exists."""

    estimates: Array
    standard_errors: Array
    low: Array
    high: Array


def estimate_group_means(
    values: Array, classification: Classification, is_proportion: bool = False, level: float = 0.95
) -> GroupMeans:
    """Return the BCH mean of `values` (row_count,) in each group. NaN values are omitted.

    With `is_proportion`, `values` are 0 or 1, and estimates and bounds are limited to [0, 1].
    `level` is the intervals' coverage probability. A group with no observed value gets NaN.
    """
    is_observed = ~np.isnan(values)
    values = np.where(is_observed, values, 0)
    weights, variance_weights = classification.get_weights(is_observed)
    group_count = classification.responsibilities.shape[1]
    result = np.full((4, group_count), np.nan)

    present = np.flatnonzero(weights @ classification.assignments > 0)
    assignments = classification.assignments[:, present]
    responsibilities = classification.responsibilities[:, present]
    # Renormalising keeps the estimator location-equivariant when a group is absent.
    totals = responsibilities.sum(axis=1, keepdims=True)
    responsibilities = responsibilities / np.where(totals > 0, totals, 1)
    table = (assignments.T * weights) @ responsibilities
    if not len(present) or np.linalg.cond(table) > MAX_CONDITION_NUMBER:
        return GroupMeans(*result)
    inverse = np.linalg.inv(table)
    means = inverse @ ((weights * values) @ assignments)

    residuals = values - responsibilities @ means
    moment_covariance = (assignments.T * (variance_weights * residuals**2)) @ assignments
    if classification.table_covariance is not None:
        table_covariance = classification.table_covariance[np.ix_(*[present] * 4)]
        contrasts = weights.sum() * (means - means.mean())
        moment_covariance += np.einsum("asbt,s,t->ab", table_covariance, contrasts, contrasts)
    errors = np.sqrt(np.maximum(np.diag(inverse @ moment_covariance @ inverse.T), 0))

    effective_sizes = (weights @ assignments) ** 2 / (variance_weights @ assignments)
    if is_proportion:
        low, high = _compute_proportion_bounds(means, errors, effective_sizes, level)
        means = means.clip(0, 1)
    else:
        degrees_of_freedom = np.where(effective_sizes > 1.5, effective_sizes - 1, np.nan)
        errors = errors * np.sqrt(effective_sizes / degrees_of_freedom)
        margins = stdtrit(degrees_of_freedom, 0.5 + level / 2) * errors
        low, high = means - margins, means + margins
    result[:, present] = means, errors, low, high
    return GroupMeans(*result)


def _compute_proportion_bounds(
    proportions: Array, errors: Array, sizes: Array, level: float
) -> tuple[Array, Array]:
    """Return the Wald interval, widened where needed to Wilson's for known membership.

    The Wald interval alone has zero width in a group with no events.
    """
    z = ndtri(0.5 + level / 2)
    clipped = proportions.clip(0, 1)
    centres = (sizes * clipped + z**2 / 2) / (sizes + z**2)
    margins = z * np.sqrt(sizes * clipped * (1 - clipped) + z**2 / 4) / (sizes + z**2)
    low = np.minimum(proportions - z * errors, centres - margins)
    high = np.maximum(proportions + z * errors, centres + margins)
    return low.clip(0, 1), high.clip(0, 1)


def compute_equality_p_value(values: Array, classification: Classification) -> float:
    """Return the p-value for equal group means of every column of `values` (row_count, m).

    This is the score test of the BCH equations. Under equal means, misclassification and the
    estimated parameters drop out of them. The pooled variance is wrong when groups differ in
    spread, and the sandwich when a small group has no events, so the larger p-value is returned.
    Rows with NaN are omitted.
    """
    is_observed = ~np.isnan(values).any(axis=1)
    weights, variance_weights = classification.get_weights(is_observed)
    if not weights.any():
        return 1.0
    values = np.where(is_observed[:, None], values, 0)
    centred = values - np.average(values, axis=0, weights=weights)
    groups = np.unique(classification.labels[weights > 0])
    sizes, variance_sizes, sums, scatters = [], [], [], []
    for group in groups:
        rows = np.flatnonzero(classification.labels == group)
        sizes.append(weights[rows].sum())
        variance_sizes.append(variance_weights[rows].sum())
        sums.append(weights[rows] @ centred[rows])
        scatters.append((centred[rows].T * variance_weights[rows]) @ centred[rows])

    contrasts = np.eye(len(groups)) - np.array(sizes) / sum(sizes)
    pooled = np.multiply.outer(variance_sizes, sum(scatters) / sum(variance_sizes))
    score = np.ravel(sums)
    p_values = []
    for group_scatters in (pooled, np.array(scatters)):
        covariance = np.einsum("ga,gb,gij->aibj", contrasts, contrasts, group_scatters)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance.reshape(len(score), len(score)))
        kept = eigenvalues > RANK_TOLERANCE * max(eigenvalues[-1], 0)
        statistic = np.sum((score @ eigenvectors[:, kept]) ** 2 / eigenvalues[kept])
        p_values.append(float(chdtrc(kept.sum(), statistic)) if kept.any() else 1.0)
    return max(p_values)


def adjust_p_values(p_values: Array) -> Array:
    """Return Holm's adjustment of `p_values` (test_count,), which bounds the familywise error."""
    order = np.argsort(p_values)
    remaining_counts = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * remaining_counts)
    return np.minimum(adjusted, 1)
