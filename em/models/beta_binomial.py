"""Beta-binomial counts: binomial, with a probability that is beta-distributed across rows.

With mean p and dispersion θ = 1 / (α + β), y successes and f failures in n trials have

    p(y) = C(n, y) · pʸ R(y, θ/p) · (1 − p)ᶠ R(f, θ/(1 − p)) / R(n, θ),

where R(y, a) = Π_{j<y} (1 + ja).

M-step:  p = Σ r A / Σ r (A + B), with A = Σ_{j<y} p / (p + jθ) and B the same for the failures
         (Zhou and Lange 2010); and one damped Newton step for θ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaincinv, gammaln

from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.models.binomial import TrialDistribution, split_outcomes
from em.models.distribution import StatisticsFunction, Terms
from em.models.kernels.rising_factorial import (
    MIN_DISPERSION,
    compute_log_rising_factorial,
    differentiate_log_rising_factorial,
    update_dispersion,
)
from em.models.kernels.rows import Block
from em.models.rates import describe_dispersion

INITIAL_DISPERSION = 0.2  # of a start as broad as the table
MIN_PROBABILITY = 1e-100
MAX_EXACT_TRIALS = 2000  # Beyond this, the CDF is that of a beta with the same mean and variance.


@dataclass(eq=False)
class BetaBinomialTerms(Terms):
    p: Array  # (runs, k, 1)
    dispersion: Array  # (runs, k, 1)


class BetaBinomial(TrialDistribution[BetaBinomialTerms]):
    """The statistics are Σ r, Σ r A, Σ r B, and the first and second derivatives of the expected
    log-likelihood by log θ."""

    feature_count = 800  # The special functions cost as much as this many linear features.

    def describe_parameters(self, k: int) -> ParameterSpecs:
        return {**super().describe_parameters(k), "dispersion": describe_dispersion(k)}

    def compute_terms(self, params: Params, log_weights: Array) -> BetaBinomialTerms:
        return BetaBinomialTerms(log_weights, params.p[..., None], params.dispersion[..., None])

    def evaluate(self, terms: BetaBinomialTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        successes, failures = (column[:, None] for column in split_outcomes(block.values))
        p, dispersion = terms.p, terms.dispersion
        log_kernel = _compute_log_kernel(successes, failures, p, dispersion)

        def compute_statistics(responsibilities: Array) -> Array:
            differentiate = differentiate_log_rising_factorial
            of_successes = differentiate(successes, dispersion / (p + MIN_PROBABILITY))
            of_failures = differentiate(failures, dispersion / (1 - p + MIN_PROBABILITY))
            of_trials = differentiate(successes + failures, dispersion)
            per_row = (
                np.ones_like(log_kernel),
                successes - of_successes[0],
                failures - of_failures[0],
                of_successes[0] + of_failures[0] - of_trials[0],
                of_successes[1] + of_failures[1] - of_trials[1],
            )
            return np.stack([np.vecdot(responsibilities, each) for each in per_row], axis=-1)

        return terms.log_weights[..., None] + log_kernel, compute_statistics

    def maximize(self, sums: Array, terms: BetaBinomialTerms) -> Params:
        dispersion = update_dispersion(terms.dispersion[..., 0], sums[..., 3], sums[..., 4])
        return self.estimate_probability(sums).replace(dispersion=dispersion)

    def compute_gradient(self, sums: Array, terms: BetaBinomialTerms, params: Params) -> Params:
        gradient = super().compute_gradient(sums, terms, params)
        return gradient.replace(dispersion=sums[..., 3] / params.dispersion)

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        start = super().initialize_at(seeds, breadth)
        # The squared coefficient of variation of a rare outcome's probability is about θ / p.
        dispersion = INITIAL_DISPERSION * breadth**2 * start.p * (1 - start.p)
        return start.replace(dispersion=np.maximum(dispersion, MIN_DISPERSION))

    def compute_rate_variances(self, params: Params) -> Array:
        return params.p * (1 - params.p) * params.dispersion / (1 + params.dispersion)

    def compute_rate_quantiles(self, params: Params, levels: Array) -> Array:
        p, dispersion = params.p[:, None], params.dispersion[:, None]
        return betaincinv(p / dispersion, (1 - p) / dispersion, levels)

    def compute_cdf(self, params: Params, counts: Array, denominators: Array) -> Array:
        p, dispersion = params.p[:, None], params.dispersion[:, None]
        concentration = denominators * (1 + dispersion) / (1 + denominators * dispersion) - 1
        proportions = np.minimum((counts + 0.5) / denominators, 1)
        cdf = betainc(p * concentration, (1 - p) * concentration, proportions)
        trial_counts = np.unique(denominators[denominators <= MAX_EXACT_TRIALS]).astype(int)
        grid = np.arange(trial_counts.max(initial=0) + 1.0)
        of_successes, of_failures, of_trials = (
            _compute_log_factor(grid, probability, dispersion) - gammaln(grid + 1)
            for probability in (p, 1 - p, np.ones_like(p))
        )
        for n in trial_counts:
            masses = np.exp(of_successes[:, : n + 1] + of_failures[:, n::-1] - of_trials[:, [n]])
            rows = denominators == n
            cdf[:, rows] = masses.cumsum(axis=1)[:, np.minimum(counts[rows], n).astype(int)]
        return cdf.clip(0, 1)

    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        p, dispersion = params.p[components], params.dispersion[components]
        return rng.beta((p + MIN_PROBABILITY) / dispersion, (1 - p + MIN_PROBABILITY) / dispersion)


def _compute_log_kernel(successes: Array, failures: Array, p: Array, dispersion: Array) -> Array:
    """Return the log-probability less the binomial coefficient. The arguments broadcast."""
    return (
        _compute_log_factor(successes, p, dispersion)
        + _compute_log_factor(failures, 1 - p, dispersion)
        - compute_log_rising_factorial(successes + failures, dispersion)
    )


def _compute_log_factor(counts: Array, probability: Array, dispersion: Array) -> Array:
    """Return log Π_{j<count} (probability + j · dispersion)."""
    positive = probability + MIN_PROBABILITY
    return counts * np.log(positive) + compute_log_rising_factorial(counts, dispersion / positive)
