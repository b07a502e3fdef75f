"""What the Poisson and negative binomial distributions share: counts with an optional exposure."""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from em.engine.domains import Positive
from em.engine.marginals import Marginal
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.models.distribution import Distribution, Terms
from em.models.kernels.rows import Block, Rows
from em.models.rates import RateDistribution


class CountDistribution[T: Terms](RateDistribution, Distribution[T]):
    """A distribution of one column of counts, with mean `rates` × exposure.

    Args:
        typical_exposure: None if there is no exposure. Otherwise the exposure is a second column,
            and this is its typical value, which scales the starts.
    """

    def __init__(self, typical_exposure: float | None = None) -> None:
        self.has_exposure = typical_exposure is not None
        self.typical_exposure = typical_exposure or 1.0
        self.column_count = 2 if self.has_exposure else 1

    @abstractmethod
    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        """Return a true rate for each entry of `components`."""

    def describe_parameters(self, k: int) -> ParameterSpecs:
        label = "Rate" if self.has_exposure else "Average count"
        return {"rates": ParameterSpec(Positive((k,)), label, units="rate", columns=(0,))}

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        return [self.build_marginal(params, rows)]

    def compute_log_base(self, values: Array) -> Array:
        counts, exposures = split_counts(values)
        return xlogy(counts, exposures) - gammaln(counts + 1)

    def compute_positions(self, values: Array) -> Array:
        counts, exposures = split_counts(values)
        relative_exposures = np.where(exposures > 0, exposures / self.typical_exposure, 1)
        return np.sqrt(counts / relative_exposures)[:, None]

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        return Params(rates=(seeds[..., 0] ** 2 + breadth) / self.typical_exposure)

    def compute_sort_key(self, params: Params) -> Array:
        return params.rates

    def get_rates(self, params: Params) -> Array:
        return params.rates

    def compute_count_variances(self, params: Params, denominators: Array) -> Array:
        rate_variances = self.compute_rate_variances(params)[:, None]
        return denominators * (params.rates[:, None] + denominators * rate_variances)

    def find_empty_rows(self, values: Array) -> Array:
        return split_counts(values[0])[1] == 0

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        exposures = np.broadcast_to(split_counts(values)[1], components.shape)
        counts = rng.poisson(self.draw_rates(params, components, rng) * exposures).astype(float)
        return np.stack([counts, exposures], axis=1) if self.has_exposure else counts[:, None]

    def compute_tail_probabilities(self, params: Params, terms: T, block: Block) -> Array:
        if self.has_exposure:
            return self.compute_two_sided_tail(params.take(0), *split_counts(block.values[0]))
        distinct, inverse = np.unique(block.values[0, 0], return_inverse=True)
        return self.compute_two_sided_tail(params.take(0), *split_counts(distinct[None]))[inverse]


def split_counts(values: Array) -> tuple[Array, Array]:
    """Return the counts and exposures (..., rows) of `values` (..., 1 or 2, rows). The exposure is
    1 if there is no such column, and both are zero in an incomplete row."""
    is_complete = ~np.isnan(values.sum(axis=-2))
    exposures = values[..., 1, :] if values.shape[-2] == 2 else 1.0
    return np.where(is_complete, values[..., 0, :], 0), np.where(is_complete, exposures, 0)
