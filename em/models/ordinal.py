"""Ratings: the components share each column's response curve, and differ by a shift along it.

    log pₖⱼ(c) = aⱼ(c) + βₖⱼ sⱼ(c) − log Zₖⱼ,     where sⱼ(c) is the rank of category c.

This is the adjacent-category logit. A further component costs one parameter for each column, not
one for each category, so BIC detects classes in far fewer rows.

The M-step is one Newton step for the equivalent Poisson log-linear model of the expected counts,
which is a weighted least-squares projection onto the span of a, β and Z.
"""

from dataclasses import dataclass, field

import numpy as np

from em.engine.domains import TINY, Simplex
from em.engine.encoding import Encoding
from em.engine.params import Array, Params
from em.models.categorical import Categorical
from em.models.distribution import LinearTerms
from em.preprocessing.categories import count_ordered_categories

MIN_RELATIVE_WEIGHT = 1e-9  # keeps the projection regular where probabilities tend to 0
MIN_LOG_PROBABILITY = -600.0
# eˣ − 1 − x <= x² up to 1.79, so a Newton step that raises no log-probability by more is an ascent.
MAX_LOG_STEP = 1.5


@dataclass(frozen=True, eq=False)
class ShiftedSimplex(Simplex):
    """Probabilities (k, columns, categories), constrained in the columns at `ordinal_columns`.

    `scores` (ordinal column count, categories) holds the ranks s.
    """

    ordinal_columns: Array = field(kw_only=True)
    scores: Array = field(kw_only=True)

    @property
    def ordinal_mask(self) -> Array:
        """The modelled categories of the ordinal columns, in the shape of `scores`."""
        return np.asarray(self.used)[self.ordinal_columns]

    @property
    def free_count(self) -> int:
        constraints_per_component = int((self.ordinal_mask.sum(axis=1) - 2).sum())
        return super().free_count - (self.shape[0] - 1) * constraints_per_component

    def from_unconstrained(self, coordinates: Array) -> Array:
        return self.constrain_probabilities(super().from_unconstrained(coordinates))

    def find_violation(self, value: Array) -> str:
        if violation := super().find_violation(value):
            return violation
        is_constrained = np.allclose(
            value, self.constrain_probabilities(value[None])[0], atol=0.011
        )
        return "" if is_constrained else "the same up to a shift in every class"

    def normalize(self, value: Array) -> Array:
        return self.constrain_probabilities(super().normalize(value))

    def compute_directions(self, value: Array, params: Params) -> Array:
        free = super().compute_directions(value, params)
        directions = list(free[~free[:, :, self.ordinal_columns].any(axis=(1, 2, 3))])
        k, _, category_count = self.shape
        ordinal = zip(self.ordinal_columns, self.ordinal_mask, self.scores, strict=True)
        for column, mask, scores in ordinal:
            curve_steps = np.eye(category_count)[mask][1:, None].repeat(k, axis=1)
            shift_steps = np.eye(k)[1:, :, None] * scores
            own = value[:, column]
            for log_step in (*curve_steps, *shift_steps):
                direction = np.zeros(self.shape)
                direction[:, column] = own * (log_step - np.vecdot(own, log_step)[:, None])
                directions.append(direction)
        return np.array(directions)

    def constrain_probabilities(self, probabilities: Array) -> Array:
        """Return the valid probabilities (runs, k, columns, categories) nearest to these."""
        own = probabilities[:, :, self.ordinal_columns]
        weights = self.floor_weights(own)
        logs = self.project_targets(weights * np.log(own + TINY), weights)
        return self.replace_ordinal(probabilities, logs)

    def floor_weights(self, weights: Array) -> Array:
        largest = weights.max(axis=(1, 3), keepdims=True)
        return (weights + MIN_RELATIVE_WEIGHT * largest + TINY) * self.ordinal_mask

    def project_targets(self, weighted_targets: Array, weights: Array) -> Array:
        """Return the weighted least-squares fit a(c) + βₖ s(c) + uₖ to each ordinal column.

        Args:
            weighted_targets: (..., runs, k, ordinal column count, categories), times `weights`.
            weights: (runs, k, ordinal column count, categories).
        """
        # 1 and s, made orthonormal under each component's weights, eliminate u and β.
        totals = weights.sum(axis=-1, keepdims=True)
        centred = self.scores - np.vecdot(weights, self.scores)[..., None] / totals
        slope = centred / np.sqrt(np.vecdot(weights, centred**2))[..., None]
        basis = np.stack([np.broadcast_to(totals**-0.5, slope.shape), slope], axis=-2)
        weighted_basis = basis * weights[..., None, :]
        own_coefficients = np.matvec(basis, weighted_targets)
        remainder = (weighted_targets - np.vecmat(own_coefficients, weighted_basis)).sum(axis=-3)

        category_weights = weights.sum(axis=1)
        system = -(weighted_basis.mT @ weighted_basis).sum(axis=1)
        system += (category_weights + ~self.ordinal_mask)[..., None] * np.eye(self.shape[-1])
        # a is determined only up to a line in s. This term selects the a that is orthogonal to it.
        line = np.stack([self.ordinal_mask, self.scores * self.ordinal_mask], axis=1)
        system += line.mT @ line * totals.sum(axis=1)[..., None]
        curve = np.linalg.solve(system, remainder[..., None])[..., None, :, :, 0]
        return curve + np.vecmat(own_coefficients - np.matvec(weighted_basis, curve), basis)

    def replace_ordinal(self, probabilities: Array, logs: Array) -> Array:
        """Return `probabilities` with the softmax of `logs` in the ordinal columns."""
        logs = np.where(self.ordinal_mask, logs, -np.inf)
        logs = np.maximum(logs - logs.max(axis=-1, keepdims=True), MIN_LOG_PROBABILITY)
        odds = np.exp(logs) * self.ordinal_mask
        result = probabilities.copy()
        result[:, :, self.ordinal_columns] = odds / odds.sum(axis=-1, keepdims=True)
        return result


class Ordinal(Categorical):
    """Categorical columns, of which those at the indices `ordinal_columns` are ratings."""

    def __init__(self, encoding: Encoding, ordinal_columns: list[int]) -> None:
        super().__init__(encoding)
        self.ordinal_columns = np.array(ordinal_columns)
        self.scores = compute_rank_scores(encoding)[self.ordinal_columns]

    def make_domain(self, k: int) -> ShiftedSimplex:
        shape = (k, *self.is_modelled.shape)
        return ShiftedSimplex(
            shape, self.is_modelled, ordinal_columns=self.ordinal_columns, scores=self.scores
        )

    def maximize(self, sums: Array, terms: LinearTerms) -> Params:
        unconstrained = super().maximize(sums, terms)
        if sums.shape[1] == 1:
            return unconstrained
        domain = self.make_domain(sums.shape[1])
        logs = self.unflatten_features(terms.coefficients)[:, :, self.ordinal_columns]
        expected, residuals = self._compare_counts(sums, np.exp(logs) * domain.ordinal_mask)
        weights = domain.floor_weights(expected)
        # Split-and-merge starts do not meet the constraint, so the current point is projected too.
        current, step = domain.project_targets(np.stack([weights * logs, residuals]), weights)
        largest_rise = (step * domain.ordinal_mask).max(axis=(1, 3), keepdims=True)
        step *= MAX_LOG_STEP / np.maximum(largest_rise, MAX_LOG_STEP)
        probabilities = domain.replace_ordinal(unconstrained.probabilities, current + step)
        return Params(probabilities=probabilities)

    def compute_gradient(self, sums: Array, terms: LinearTerms, params: Params) -> Params:
        """Return the gradient along the constraint. Its normal part would bias the Hessian."""
        domain = self.make_domain(sums.shape[1])
        own = params.probabilities[:, :, self.ordinal_columns]
        weights = domain.floor_weights(own)
        tangent = weights * domain.project_targets(self._compare_counts(sums, own)[1], weights)
        gradient = super().compute_gradient(sums, terms, params).probabilities
        gradient[:, :, self.ordinal_columns] = tangent / (own + TINY)
        return Params(probabilities=gradient)

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        start = super().initialize_at(seeds, breadth).probabilities
        return Params(
            probabilities=self.make_domain(breadth.shape[1]).constrain_probabilities(start)
        )

    def _compare_counts(self, sums: Array, probabilities: Array) -> tuple[Array, Array]:
        """Return the ordinal columns' expected counts, and the observed counts less those."""
        counts = self.unflatten_features(sums)[:, :, self.ordinal_columns]
        expected = counts.sum(axis=-1, keepdims=True) * probabilities
        return expected, counts - expected


def compute_rank_scores(encoding: Encoding) -> Array:
    """Return ranks (columns, max category count) from −1/2 to 1/2. An opt-out answer gets 0.

    Text that matches no known rating scale is ranked in the order of its categories.
    """
    all_categories = [encoding.categories[name] for name in encoding.columns]
    scores = np.zeros((len(all_categories), max(map(len, all_categories))))
    for own, categories in zip(scores, all_categories, strict=True):
        ranked_count = count_ordered_categories(categories)
        ranked_count = ranked_count if ranked_count > 1 else len(categories)
        own[:ranked_count] = np.linspace(-0.5, 0.5, ranked_count)
    return scores


def list_rating_columns(encoding: Encoding) -> list[int]:
    """Return the indices of the columns that have at least three ordered categories."""
    return [
        index
        for index, name in enumerate(encoding.columns)
        if name in encoding.categories and count_ordered_categories(encoding.categories[name]) > 2
    ]
