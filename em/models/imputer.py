"""The missing cells of a mixture's rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from em.engine.params import Array, Params
from em.engine.problem import Imputer, RowScorer
from em.models.distribution import sample_categorical

if TYPE_CHECKING:
    from em.models.mixture import Mixture

MIN_DEVIATION = 1e-12  # in working units
BRACKET_MARGIN = 1e-6


@dataclass(frozen=True, eq=False)
class MixtureImputer(Imputer):
    """`mixture` holds the rows and the distribution, and `scorer` gives each row's component."""

    mixture: Mixture
    scorer: RowScorer

    def compute_conditional_moments(self, params: Params) -> tuple[Array, Array]:
        mixture = self.mixture
        means = mixture.rows.values.repeat(mixture.k, axis=0)
        variances = np.zeros_like(means)
        terms = mixture.compute_unweighted_terms(params)
        for block in mixture.iterate_blocks():
            if np.isnan(block.values).any():
                moments = mixture.distribution.compute_conditional_moments(terms, block)
                means[..., block.part.rows], variances[..., block.part.rows] = moments
        return means, variances

    def compute_conditional_quantiles(self, params: Params, levels: Array) -> Array:
        """Return each cell's quantiles (levels, columns, rows) given its row, taking each
        component's conditional to be normal."""
        values = self.mixture.rows.values[0]
        columns, rows = np.nonzero(np.isnan(values))
        means, variances = (m[:, columns, rows] for m in self.compute_conditional_moments(params))
        deviations = np.sqrt(variances)
        weights = self.scorer.compute_responsibilities(params)[rows].T
        # A mixture's quantile lies between its components' own.
        own = means + ndtri(levels)[:, None, None] * deviations
        quantiles = np.tile(values, (len(levels), 1, 1))
        if self.mixture.k == 1 or not len(rows):
            quantiles[:, columns, rows] = own[:, 0]
            return quantiles
        from scipy.optimize.elementwise import find_root  # Slow to import.

        def compute_excess(points: Array, cells: Array, targets: Array) -> Array:
            cells = cells.astype(int)
            scores = (points - means[:, cells]) / np.maximum(deviations[:, cells], MIN_DEVIATION)
            return (weights[:, cells] * ndtr(scores)).sum(axis=0) - targets

        bracket = own.min(axis=1) - BRACKET_MARGIN, own.max(axis=1) + BRACKET_MARGIN
        arguments = np.arange(len(rows)), levels[:, None]
        quantiles[:, columns, rows] = find_root(compute_excess, bracket, args=arguments).x
        return quantiles

    def draw_missing(self, params: Params, count: int, rng: Generator) -> Array:
        mixture = self.mixture
        responsibilities = self.scorer.compute_responsibilities(params)
        result = mixture.rows.values.repeat(count, axis=0)
        terms = mixture.compute_unweighted_terms(params)
        for block in mixture.iterate_blocks():
            if np.isnan(block.values).any():
                rows, shape = block.part.rows, (count, block.part.size)
                components = sample_categorical(responsibilities[rows], rng, shape)
                result[..., rows] = mixture.distribution.draw_missing(terms, block, components, rng)
        return result
