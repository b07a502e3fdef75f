"""Negative binomial counts: Poisson, with a rate that varies from row to row as a gamma variable.

With exposure e, mean m = λe and dispersion α, a count y has variance m + αm², and

    p(y) = R(y, α) mʸ / y! / (1 + αm)^(y + 1/α),      R(y, α) = Π_{j<y} (1 + jα).

M-step:  λ = Σ r w y / Σ r w e with w = 1 / (1 + αm), which is exact when all exposures are equal;
         and one damped Newton step for α (Lange's EM gradient algorithm).
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import betaincc, gammaincinv

from em.engine.domains import TINY
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.models.count_distribution import CountDistribution, split_counts
from em.models.distribution import StatisticsFunction, Terms
from em.models.kernels.rising_factorial import (
    compute_log_rising_factorial,
    differentiate_log_rising_factorial,
    update_dispersion,
)
from em.models.kernels.rows import Block
from em.models.rates import describe_dispersion, find_duplicate_counts

INITIAL_DISPERSION = 0.5  # of a start as broad as the table
MIN_ROWS_TO_DEDUPLICATE = 200


@dataclass(eq=False)
class NegativeBinomialTerms(Terms):
    rates: Array  # (runs, k, 1)
    dispersion: Array  # (runs, k, 1)


class NegativeBinomial(CountDistribution[NegativeBinomialTerms]):
    """The statistics are Σ r, Σ r w y, Σ r w e, and the first and second derivatives of the
    expected log-likelihood by log α."""

    def __init__(self, typical_exposure: float | None = None) -> None:
        super().__init__(typical_exposure)
        # The special functions cost as much as this many linear features. Without an exposure,
        # they are evaluated once for each distinct count.
        self.feature_count = 300 if self.has_exposure else 60

    def describe_parameters(self, k: int) -> ParameterSpecs:
        return {**super().describe_parameters(k), "dispersion": describe_dispersion(k, (0,))}

    def compute_terms(self, params: Params, log_weights: Array) -> NegativeBinomialTerms:
        rates, dispersion = params.rates[..., None], params.dispersion[..., None]
        return NegativeBinomialTerms(log_weights, rates, dispersion)

    def evaluate(
        self, terms: NegativeBinomialTerms, block: Block
    ) -> tuple[Array, StatisticsFunction]:
        values = block.values
        if values.shape[:2] != (1, 1) or values.shape[-1] < MIN_ROWS_TO_DEDUPLICATE:
            return self._evaluate_values(terms, values)
        distinct, inverse, sum_by_value = find_duplicate_counts(values[0, 0])
        log_joint, compute_statistics = self._evaluate_values(terms, distinct[None, None])
        return log_joint[..., inverse], lambda weights: compute_statistics(sum_by_value(weights))

    def _evaluate_values(
        self, terms: NegativeBinomialTerms, values: Array
    ) -> tuple[Array, StatisticsFunction]:
        counts, exposures = (column[:, None] for column in split_counts(values))
        dispersion, means = terms.dispersion, terms.rates * exposures
        excess = dispersion * means
        log_inflation = np.log1p(excess)
        log_joint = (
            terms.log_weights[..., None]
            + compute_log_rising_factorial(counts, dispersion)
            + counts * np.log(terms.rates + TINY)
            - (counts + 1 / dispersion) * log_inflation
        )

        def compute_statistics(responsibilities: Array) -> Array:
            weights = 1 / (1 + excess)
            first, second = differentiate_log_rising_factorial(counts, dispersion)
            remainder = log_inflation / dispersion - means * weights
            per_row = (
                np.ones_like(weights),
                weights * counts,
                weights * exposures,
                first - counts * excess * weights + remainder,
                second + (means - counts) * excess * weights**2 - remainder,
            )
            return np.stack([np.vecdot(responsibilities, each) for each in per_row], axis=-1)

        return log_joint, compute_statistics

    def maximize(self, sums: Array, terms: NegativeBinomialTerms) -> Params:
        dispersion = update_dispersion(terms.dispersion[..., 0], sums[..., 3], sums[..., 4])
        return Params(rates=sums[..., 1] / sums[..., 2], dispersion=dispersion)

    def compute_gradient(self, sums: Array, terms: NegativeBinomialTerms, params: Params) -> Params:
        return Params(
            rates=sums[..., 1] / (params.rates + TINY) - sums[..., 2],
            dispersion=sums[..., 3] / params.dispersion,
        )

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        start = super().initialize_at(seeds, breadth)
        return start.replace(dispersion=INITIAL_DISPERSION * breadth**2)

    def compute_rate_variances(self, params: Params) -> Array:
        return params.dispersion * params.rates**2

    def compute_rate_quantiles(self, params: Params, levels: Array) -> Array:
        dispersion = params.dispersion[:, None]
        return params.rates[:, None] * dispersion * gammaincinv(1 / dispersion, levels)

    def compute_cdf(self, params: Params, counts: Array, denominators: Array) -> Array:
        dispersion = params.dispersion[:, None]
        excess = dispersion * params.rates[:, None] * denominators
        return betaincc(counts + 1, 1 / dispersion, excess / (1 + excess))

    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        dispersion = params.dispersion[components]
        return params.rates[components] * rng.gamma(1 / dispersion, dispersion)
