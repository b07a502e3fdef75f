"""Binomial counts: the successes of a row's trials, each with the probability of its component.

E-step:  rᵢₖ ∝ wₖ pₖ^successesᵢ (1 − pₖ)^failuresᵢ
M-step:  pₖ = Σᵢ rᵢₖ successesᵢ / Σᵢ rᵢₖ trialsᵢ
"""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator
from scipy.special import betaincc, gammaln

from em.engine.domains import TINY, Probability
from em.engine.marginals import Marginal
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError
from em.models.distribution import Distribution, LinearDistribution, LinearTerms, Terms
from em.models.kernels.rows import Block, Rows
from em.models.rates import RateDistribution


class TrialDistribution[T: Terms](RateDistribution, Distribution[T]):
    """A distribution of two columns, successes and trials, with mean probability `p`. The second
    and third statistics are the weighted successes and failures."""

    column_count = 2

    @abstractmethod
    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        """Return a true probability for each entry of `components`."""

    def describe_parameters(self, k: int) -> ParameterSpecs:
        return {"p": ParameterSpec(Probability((k,)), "Rate", units="rate")}

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        return [self.build_marginal(params, rows)]

    def compute_log_base(self, values: Array) -> Array:
        successes, failures = split_outcomes(values)
        return gammaln(successes + failures + 1) - gammaln(successes + 1) - gammaln(failures + 1)

    def estimate_probability(self, sums: Array) -> Params:
        successes, failures = sums[..., 1].clip(0), sums[..., 2].clip(0)
        return Params(p=successes / (successes + failures))

    def compute_gradient(self, sums: Array, terms: T, params: Params) -> Params:
        return Params(p=sums[..., 1] / (params.p + TINY) - sums[..., 2] / (1 - params.p + TINY))

    def compute_positions(self, values: Array) -> Array:
        return np.arcsin(np.sqrt((values[:, :1] + 0.25) / (values[:, 1:] + 0.5)))

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        return Params(p=np.sin(seeds[..., 0]) ** 2)

    def compute_sort_key(self, params: Params) -> Array:
        return params.p

    def get_rates(self, params: Params) -> Array:
        return params.p

    def compute_count_variances(self, params: Params, denominators: Array) -> Array:
        p, rate_variances = params.p[:, None], self.compute_rate_variances(params)[:, None]
        return denominators * (p * (1 - p) + (denominators - 1) * rate_variances)

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        trials = np.broadcast_to(values[:, 1], components.shape)
        successes = rng.binomial(trials.astype(np.int64), self.draw_rates(params, components, rng))
        return np.stack([successes, trials], axis=1)

    def compute_tail_probabilities(self, params: Params, terms: T, block: Block) -> Array:
        return self.compute_two_sided_tail(params.take(0), *block.values[0])

    def find_empty_rows(self, values: Array) -> Array:
        successes, trials = values[0]
        return np.isnan(successes) | ~(trials > 0)

    def validate(self, k: int, rows: Rows) -> None:
        """A row of n trials determines n moments of the probabilities, so n must reach the number
        of free parameters."""
        max_trials = int(rows.values[0, 1].max())
        required_trials = k * (len(self.describe_parameters(k)) + 1) - 1
        if max_trials < required_trials:
            subject = f"{k} rates cannot be told apart" if k > 1 else "A spread cannot be measured"
            raise DataError(
                f"{subject} when no row has more than {max_trials} "
                f"{'trial' if max_trials == 1 else 'trials'}: many different answers fit equally "
                f"well. Some rows need at least {required_trials} trials. Choose fewer groups, or "
                "put the trials of one batch on one row.",
                parameter="k",
                value=k,
            )


class Binomial(TrialDistribution[LinearTerms], LinearDistribution):
    """The features of a row are 1, its successes and its failures."""

    feature_count = 3

    def compute_features(self, values: Array) -> Array:
        successes, failures = split_outcomes(values)
        return np.stack([np.ones_like(successes), successes, failures], axis=1)

    def compute_coefficients(self, params: Params) -> Array:
        p = params.p
        return np.stack([np.zeros_like(p), np.log(p + TINY), np.log(1 - p + TINY)], axis=-1)

    def maximize(self, sums: Array, terms: LinearTerms) -> Params:
        return self.estimate_probability(sums)

    def compute_rate_variances(self, params: Params) -> Array:
        return np.zeros_like(params.p)

    def compute_cdf(self, params: Params, counts: Array, denominators: Array) -> Array:
        cdf = betaincc(counts + 1, denominators - counts, params.p[:, None])
        return np.where(counts < denominators, cdf, 1)

    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        return params.p[components]


def split_outcomes(values: Array) -> tuple[Array, Array]:
    """Return the successes and failures (..., rows) of `values` (..., 2, rows). Both are zero in
    an incomplete row."""
    successes, trials = values[..., 0, :], values[..., 1, :]
    is_complete = ~np.isnan(trials - successes)
    return np.where(is_complete, successes, 0), np.where(is_complete, trials - successes, 0)
