"""An amount with a point mass, usually at zero, and a normal or log-normal remainder.

With y = x, or y = log(x − spike):   p(x) = π if x = spike, and (1 − π) N(y | μ, σ²) |dy/dx| if not.
M-step:  π = Σ r [x = spike] / Σ r;   μ and σ² are the weighted moments of y over the other rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from pydantic import FiniteFloat, NonNegativeFloat, PositiveFloat
from scipy.special import ndtr

from em.engine.domains import TINY, Domain, Positive, Probability
from em.engine.marginals import Marginal, NumericMarginal
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.models.distribution import LinearDistribution, LinearTerms
from em.models.kernels.rows import Block, Rows
from em.preprocessing.rounding import estimate_rounding_step

# A component that is nearly all spike has a few other rows, onto which σ would collapse.
MIN_RELATIVE_SD = 0.05  # of the SD of y in the whole column
PSEUDO_COUNT = 1e-10  # gives a component with no other rows the whole column's μ and σ
SPIKE_POSITION = 2.0  # the distance of the spike from the other rows, in SDs of y


@dataclass(frozen=True, eq=False)
class Location(Domain):
    """Real numbers whose natural step is `unit`."""

    unit: float

    def to_unconstrained(self, value: Array) -> Array:
        return value / self.unit

    def from_unconstrained(self, coordinates: Array) -> Array:
        return coordinates * self.unit

    def find_violation(self, value: Array) -> str:
        return ""

    def compute_directions(self, value: Array, params: Params) -> Array:
        return self.unit * np.eye(len(value))


class SharedProbability(Probability):
    """One probability, repeated for each component."""

    @property
    def free_count(self) -> int:
        return 1

    def compute_directions(self, value: Array, params: Params) -> Array:
        directions = super().compute_directions(value, params)
        return directions.sum(axis=0, keepdims=True)[: len(directions)]


@dataclass(frozen=True)
class ZeroInflated(LinearDistribution):
    """The features of a row are 1, [x = spike], and 1, z and z² for the other rows.

    Attributes:
        spike: The value of the point mass.
        is_log: Whether y = log(x − spike).
        centre, spread: Of y in the whole column; z = (y − centre) / spread.
        min_sd: The lower bound of σ.
        is_shared: Whether π is the same in all components, as it must be to be identifiable
            when there is no other column.
    """

    spike: FiniteFloat
    is_log: bool
    centre: FiniteFloat
    spread: PositiveFloat
    min_sd: NonNegativeFloat
    is_shared: bool = False

    feature_count = 5
    column_count = 1
    is_discrete = False

    @classmethod
    def from_values(cls, values: Array, weights: Array | None, spike: float, is_log: bool) -> Self:
        """Standardize on `values` (rows,), which must have a weighted row off the `spike`."""
        is_other = ~np.isnan(values) & (values != spike) & (weights is None or weights > 0)
        others = np.log(values[is_other] - spike) if is_log else values[is_other]
        weights = None if weights is None else weights[is_other]
        centre = float(np.average(others, weights=weights))
        spread = float(np.sqrt(np.average((others - centre) ** 2, weights=weights)))
        spread = spread if np.ptp(others) else 1.0
        rounding_sd = estimate_rounding_step(others, weights) / 12**0.5
        return cls(spike, is_log, centre, spread, max(MIN_RELATIVE_SD * spread, rounding_sd))

    def describe_parameters(self, k: int) -> ParameterSpecs:
        spike_domain = SharedProbability((k,)) if self.is_shared else Probability((k,))
        subject = "the log of the other values" if self.is_log else "the other values"
        return {
            "spike": ParameterSpec(
                spike_domain,
                f"Share at exactly {self.spike:g}",
                units="probability",
                is_usually_on_bound=True,
            ),
            "location": ParameterSpec(
                Location((k,), self.spread), f"Mean of {subject}", is_usually_on_bound=True
            ),
            "sd": ParameterSpec(
                Positive((k,), self.min_sd), f"SD of {subject}", is_usually_on_bound=True
            ),
        }

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        at_spike, location, sd = params.spike, params.location, params.sd
        if self.is_log:
            offset = np.exp(location + sd**2 / 2)
            variance = offset**2 * np.expm1(sd**2)
        else:
            offset, variance = location - self.spike, sd**2

        def compute_cdf(points: Array) -> Array:
            y = np.log(np.maximum(points - self.spike, TINY)) if self.is_log else points
            others = ndtr((y - location[:, None]) / sd[:, None])
            return others + at_spike[:, None] * ((points >= self.spike) - others)

        mean = self.spike + (1 - at_spike) * offset
        total_sd = np.sqrt((1 - at_spike) * (variance + at_spike * offset**2))
        return [NumericMarginal(0, mean, total_sd, compute_cdf)]

    def compute_features(self, values: Array) -> Array:
        is_other, y = self.transform_values(values)
        z = (y - self.centre) / self.spread * is_other
        return np.concatenate([np.ones_like(z), values == self.spike, is_other, z, z * z], axis=1)

    def compute_coefficients(self, params: Params) -> Array:
        mean, sd = self._standardize_params(params)
        precision = sd**-2
        constant = np.log(1 - params.spike + TINY) - np.log(sd) - 0.5 * precision * mean**2
        at_spike = np.log(params.spike + TINY)
        return np.stack([0 * mean, at_spike, constant, precision * mean, -precision / 2], axis=-1)

    def compute_log_base(self, values: Array) -> Array:
        is_other, y = self.transform_values(values[0])
        log_base = -np.log(self.spread * np.sqrt(2 * np.pi)) - (y if self.is_log else 0)
        return np.where(is_other, log_base, 0)

    def maximize(self, sums: Array, terms: LinearTerms) -> Params:
        counts = sums[..., 1:3] + TINY
        if self.is_shared:
            counts = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape)
        other_count = sums[..., 2] + PSEUDO_COUNT
        mean = sums[..., 3] / other_count
        variance = np.maximum((sums[..., 4] + PSEUDO_COUNT) / other_count - mean**2, 0)
        return self._make_params(counts[..., 0] / counts.sum(axis=-1), mean, np.sqrt(variance))

    def compute_gradient(self, sums: Array, terms: LinearTerms, params: Params) -> Params:
        _, spike_count, count, first, second = np.moveaxis(sums, -1, 0)
        mean, sd = self._standardize_params(params)
        squares = second - 2 * mean * first + count * mean**2
        return Params(
            spike=spike_count / (params.spike + TINY) - count / (1 - params.spike + TINY),
            location=(first - count * mean) / (sd * params.sd),
            sd=(squares / sd**2 - count) / params.sd,
        )

    def compute_positions(self, values: Array) -> Array:
        _, is_spike, _, z, _ = self.compute_features(values).swapaxes(0, 1)
        return np.stack([SPIKE_POSITION * is_spike, z], axis=1)

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        pseudo_count = 0.1 + breadth
        at_spike = (seeds[..., 0] / SPIKE_POSITION + pseudo_count) / (1 + 2 * pseudo_count)
        at_spike = np.full_like(breadth, 0.5) if self.is_shared else at_spike
        return self._make_params(at_spike, seeds[..., 1], np.sqrt(breadth))

    def compute_sort_key(self, params: Params) -> Array:
        return (1 - params.spike) * ndtr(self._standardize_params(params)[0] / 10)

    def get_min_row_count(self) -> int:
        return 3

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        y = rng.normal(params.location[components], params.sd[components])
        is_spike = rng.random(components.shape) < params.spike[components]
        return np.where(is_spike, self.spike, self.spike + np.exp(y) if self.is_log else y)[:, None]

    def compute_tail_probabilities(self, params: Params, terms: LinearTerms, block: Block) -> Array:
        is_other, y = self.transform_values(block.values[0, 0])
        tails = 2 * ndtr(-abs(y - params.location.T) / params.sd.T)
        return np.where(is_other, tails.max(axis=0), 1)

    def transform_values(self, values: Array) -> tuple[Array, Array]:
        """Return which `values` are observed and off the spike, and y, which is finite."""
        is_other = ~np.isnan(values) & (values != self.spike)
        if self.is_log:
            return is_other, np.log(np.where(is_other, values - self.spike, 1))
        return is_other, np.where(is_other, values, 0)

    def _standardize_params(self, params: Params) -> tuple[Array, Array]:
        return (params.location - self.centre) / self.spread, params.sd / self.spread

    def _make_params(self, at_spike: Array, mean: Array, sd: Array) -> Params:
        """Return the parameters for a `mean` and `sd` of z."""
        location = self.centre + self.spread * mean
        return Params(spike=at_spike, location=location, sd=(self.spread * sd).clip(self.min_sd))
