"""What the distributions of counts and of successes have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from em.engine.domains import Positive
from em.engine.marginals import NumericMarginal
from em.engine.parameter_spec import ParameterSpec
from em.engine.params import Array, Params
from em.models.kernels.rising_factorial import MAX_DISPERSION, MIN_DISPERSION
from em.models.kernels.rows import Rows

MAX_DENOMINATOR_COUNT = 100
NEGLIGIBLE_RATE_RATIO = 1e-8


class RateDistribution(ABC):
    """A count, and optionally its denominator: the number of trials or the exposure.

    In every method, `params` is one run without the run axis, and `counts` and `denominators` have
    shape (rows,).
    """

    @abstractmethod
    def get_rates(self, params: Params) -> Array:
        """Return each component's mean rate (k,)."""

    @abstractmethod
    def compute_rate_variances(self, params: Params) -> Array:
        """Return the variance (k,) of the rows' true rates within each component."""

    @abstractmethod
    def compute_count_variances(self, params: Params, denominators: Array) -> Array:
        """Return the variance (k, rows) of a count."""

    @abstractmethod
    def compute_cdf(self, params: Params, counts: Array, denominators: Array) -> Array:
        """Return P(count <= `counts`), shape (k, rows), for whole `counts` >= 0."""

    def compute_rate_quantiles(self, params: Params, levels: Array) -> Array:
        """Return the quantiles (k, levels) of the rows' true rates within each component."""
        return self.get_rates(params)[:, None].repeat(len(levels), axis=1)

    def compute_posterior_rates(self, params: Params, counts: Array, denominators: Array) -> Array:
        """Return E[true rate | row, component], shape (k, rows).

        The prior is conjugate, so this is the credibility-weighted mean of the row's own rate and
        its component's.
        """
        rates = self.get_rates(params)[:, None]
        covariances = self.compute_rate_variances(params)[:, None] * denominators
        variances = self.compute_count_variances(params, denominators)
        slopes = np.divide(covariances, variances, np.zeros_like(variances), where=variances > 0)
        return rates + slopes * (counts - rates * denominators)

    def compute_two_sided_tail(self, params: Params, counts: Array, denominators: Array) -> Array:
        """Return the two-sided tail probability (rows,) of each row in its best component."""
        counts, denominators = np.nan_to_num(counts), np.where(denominators > 0, denominators, 1)
        at_most = self.compute_cdf(params, counts, denominators)
        below = self.compute_cdf(params, np.maximum(counts - 1, 0), denominators)
        return 2 * np.minimum(at_most, np.where(counts > 0, 1 - below, 1)).max(axis=0)

    def build_marginal(self, params: Params, rows: Rows) -> NumericMarginal:
        """Return the marginal of the count, or of the count divided by its denominator."""
        has_denominator = rows.values.shape[1] == 2
        denominators, weights = np.ones(1), np.ones(1)
        if has_denominator:
            denominators, weights = summarize_denominators(rows.values[0, 1], rows.frequencies[0])

        def compute_marginal_cdf(points: Array) -> Array:
            counts = np.floor(points[:, None] * denominators + 1e-9).ravel()
            cdf = self.compute_cdf(params, counts.clip(0), np.tile(denominators, len(points)))
            return np.where(counts < 0, 0, cdf).reshape(len(cdf), len(points), -1) @ weights

        variances = self.compute_count_variances(params, denominators) / denominators**2 @ weights
        return NumericMarginal(
            column=0,
            mean=self.get_rates(params),
            sd=np.sqrt(variances),
            cdf=compute_marginal_cdf,
            kind="rate" if has_denominator else "count",
            denominator=1 if has_denominator else None,
        )


def round_vanishing_rates(params: Params, name: str) -> Params:
    """Return `params` with zero for the rates `name` that are negligible beside the largest. EM
    approaches a rate of zero, but never reaches it."""
    rates = params[name]
    is_negligible = rates < NEGLIGIBLE_RATE_RATIO * np.fmax.reduce(rates, axis=None)
    return params.replace(**{name: np.where(is_negligible, 0, rates)})


def summarize_denominators(denominators: Array, frequencies: Array) -> tuple[Array, Array]:
    """Return the distinct `denominators` and their weights, or quantiles if there are many."""
    is_used = denominators > 0
    distinct, inverse = np.unique(denominators[is_used], return_inverse=True)
    weights = np.bincount(inverse, frequencies[is_used]) / frequencies[is_used].sum()
    if len(distinct) <= MAX_DENOMINATOR_COUNT:
        return distinct, weights
    levels = (np.arange(MAX_DENOMINATOR_COUNT) + 0.5) / MAX_DENOMINATOR_COUNT
    return distinct[weights.cumsum().searchsorted(levels)], np.full_like(levels, 1 / len(levels))


def describe_dispersion(k: int, columns: tuple[int, ...] | None = None) -> ParameterSpec:
    domain = Positive((k,), MIN_DISPERSION, MAX_DISPERSION)
    return ParameterSpec(domain, "Overdispersion", columns=columns, is_usually_on_bound=True)


def find_duplicate_counts(counts: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return the distinct values of `counts` (rows,), each row's index among them, and a function
    that sums an array (..., rows) by distinct value. NaN is one value."""
    distinct, inverse, sizes = np.unique(counts, return_inverse=True, return_counts=True)
    order, offsets = inverse.argsort(), sizes.cumsum() - sizes
    return distinct, inverse, lambda array: np.add.reduceat(array[..., order], offsets, axis=-1)
