"""The set of values that each parameter may take.

A model lists a domain per parameter, and that is all that acceleration, BIC, the check of a user's
start and standard errors need to know about it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from em.engine.covariances import CovarianceModel
from em.engine.linalg import (
    compute_cholesky,
    compute_outer,
    get_diagonal,
    is_positive_definite,
    to_diagonal_matrices,
)
from em.engine.params import Array, Params

TINY = 1e-300
BOUND_TOLERANCE = 1e-8  # A converged value this close to a bound is on it.
CONSTRAINT_TOLERANCE = 1e-5  # relative error of a covariance matrix that a user gives
MAX_LOGIT_HALF_WIDTH = 4.0  # half of an interval, in log-odds


@dataclass(frozen=True, eq=False)
class Domain(ABC):
    shape: tuple[int, ...]

    @property
    def free_count(self) -> int:
        return prod(self.shape)

    @property
    def coordinate_shape(self) -> tuple[int, ...]:
        return self.shape

    @abstractmethod
    def to_unconstrained(self, value: Array) -> Array:
        """Return coordinates (runs, *coordinate_shape), any point of which gives a valid value."""

    @abstractmethod
    def from_unconstrained(self, coordinates: Array) -> Array: ...

    @abstractmethod
    def find_violation(self, value: Array) -> str:
        """Return the constraint that one run's `value` breaks, or an empty string."""

    @abstractmethod
    def compute_directions(self, value: Array, params: Params) -> Array:
        """Return a basis (m, *shape) of the tangent space at one run's `value`, each vector about
        as long as the distance to a bound. Entries on a bound are held fixed."""

    def compute_curvature(self, value: Array, gradient: Array) -> Array | None:
        """Return what a curved domain adds to a function's Hessian (m, m) along
        `compute_directions`, given its `gradient` (*shape); None if the domain is flat."""
        return None

    def is_on_bound(self, value: Array) -> Array:
        return np.zeros(self.shape, bool)

    def normalize(self, value: Array) -> Array:
        """Return a valid `value` without its rounding error, such as weights given as 0.333."""
        return value

    def compute_interval(self, value: Array, margin: Array) -> tuple[Array, Array]:
        """Return `value` ± `margin`, computed on a scale that respects the bounds."""
        return value - margin, value + margin

    def _make_axis_directions(self, lengths: Array) -> Array:
        """One direction for each entry with a length above zero."""
        return np.diag(lengths.ravel())[lengths.ravel() > 0].reshape(-1, *self.shape)


@dataclass(frozen=True, eq=False)
class Fixed(Domain):
    """A parameter that is known, not estimated."""

    value: Array

    @property
    def free_count(self) -> int:
        return 0

    def to_unconstrained(self, value: Array) -> Array:
        return np.zeros_like(value)

    def from_unconstrained(self, coordinates: Array) -> Array:
        return np.broadcast_to(self.value, coordinates.shape)

    def find_violation(self, value: Array) -> str:
        return "" if np.allclose(value, self.value) else "the value that the model holds fixed"

    def compute_directions(self, value: Array, params: Params) -> Array:
        return np.empty((0, *self.shape))


class Means(Domain):
    """Any real numbers, whose natural scale is that of the covariances beside them."""

    def to_unconstrained(self, value: Array) -> Array:
        return value

    def from_unconstrained(self, coordinates: Array) -> Array:
        return coordinates

    def find_violation(self, value: Array) -> str:
        return ""

    def compute_directions(self, value: Array, params: Params) -> Array:
        return self._make_axis_directions(np.sqrt(get_diagonal(params.covariances)))


@dataclass(frozen=True, eq=False)
class Positive(Domain):
    minimum: float = 0
    maximum: float = np.inf

    def to_unconstrained(self, value: Array) -> Array:
        return np.sqrt(value) if self.minimum == 0 else np.log(value)

    def from_unconstrained(self, coordinates: Array) -> Array:
        value = coordinates**2 if self.minimum == 0 else np.exp(coordinates)
        return np.clip(value, self.minimum, self.maximum)

    def find_violation(self, value: Array) -> str:
        if ((value >= self.minimum) & (value <= self.maximum)).all():
            return ""
        return "positive" if self.minimum == 0 else f"between {self.minimum:g} and {self.maximum:g}"

    def compute_directions(self, value: Array, params: Params) -> Array:
        return self._make_axis_directions(value * ~self.is_on_bound(value))

    def is_on_bound(self, value: Array) -> Array:
        return (value < self.minimum + BOUND_TOLERANCE) | (value > self.maximum - BOUND_TOLERANCE)

    def compute_interval(self, value: Array, margin: Array) -> tuple[Array, Array]:
        low, high = _compute_log_interval(value, margin)
        return np.maximum(low, self.minimum), np.minimum(high, self.maximum)


class Probability(Domain):
    """Numbers from 0 to 1. Square-root coordinates keep a bound at a finite distance, so a run
    can converge onto one, and can come back from one."""

    def to_unconstrained(self, value: Array) -> Array:
        return np.arcsin(np.sqrt(value))

    def from_unconstrained(self, coordinates: Array) -> Array:
        return np.sin(coordinates) ** 2

    def find_violation(self, value: Array) -> str:
        return "" if ((value >= 0) & (value <= 1)).all() else "between 0 and 1"

    def compute_directions(self, value: Array, params: Params) -> Array:
        return self._make_axis_directions(np.minimum(value, 1 - value) * ~self.is_on_bound(value))

    def is_on_bound(self, value: Array) -> Array:
        return np.minimum(value, 1 - value) < BOUND_TOLERANCE

    def compute_interval(self, value: Array, margin: Array) -> tuple[Array, Array]:
        # Very near a bound, a logit interval would stretch to the other bound and say nothing.
        odds = np.where(
            margin > MAX_LOGIT_HALF_WIDTH * value * (1 - value), np.nan, value / (1 - value)
        )
        low, high = _compute_log_interval(odds, margin / (1 - value) ** 2)
        return 1 / (1 + 1 / low), 1 / (1 + 1 / high)


@dataclass(frozen=True, eq=False)
class Simplex(Probability):
    """Probabilities that sum to one along the last axis. Entries outside `used` are padding."""

    used: Array | bool = True

    @cached_property
    def free_count(self) -> int:
        return int(np.broadcast_to(self.used, self.shape).sum()) - prod(self.shape[:-1])

    def to_unconstrained(self, value: Array) -> Array:
        return np.sqrt(value)

    def from_unconstrained(self, coordinates: Array) -> Array:
        squares = coordinates**2 * self.used
        return squares / squares.sum(axis=-1, keepdims=True)

    def find_violation(self, value: Array) -> str:
        sums_to_one = (abs((value * self.used).sum(axis=-1) - 1) <= 0.011).all()
        return super().find_violation(value) or (
            "" if sums_to_one else "probabilities that sum to 1"
        )

    def is_on_bound(self, value: Array) -> Array:
        return super().is_on_bound(value) & self.used & (self.free_count > 0)

    def normalize(self, value: Array) -> Array:
        return value * self.used / (value * self.used).sum(axis=-1, keepdims=True)

    def compute_directions(self, value: Array, params: Params) -> Array:
        largest = np.arange(self.shape[-1]) == value.argmax(axis=-1)[..., None]
        rises = self._make_axis_directions(value * ((value > BOUND_TOLERANCE) & ~largest))
        return rises - rises.sum(axis=-1, keepdims=True) * largest


@dataclass(frozen=True, eq=False)
class Covariances(Domain):
    """Positive definite matrices (k, d, d) under the constraints of `CovarianceModel`.

    `units` (d,) are the lengths in which those constraints hold, if they are not the working units.
    """

    code: str = "VVV"
    min_variances: Array | None = None
    units: Array | None = None

    @cached_property
    def model(self) -> CovarianceModel:
        return CovarianceModel(self.code, self.shape[-1], self.min_variances)

    @property
    def free_count(self) -> int:
        return self.model.count_parameters(self.shape[0])

    @property
    def coordinate_shape(self) -> tuple[int, ...]:
        return self.shape[:-1] if self.model.is_diagonal else self.shape

    def to_unconstrained(self, value: Array) -> Array:
        return np.sqrt(get_diagonal(value)) if self.model.is_diagonal else compute_cholesky(value)

    def from_unconstrained(self, coordinates: Array) -> Array:
        if self.model.is_diagonal:
            matrices = to_diagonal_matrices(coordinates**2)
        else:
            matrices = coordinates @ coordinates.mT
        return self.model.restrict(matrices, np.ones(coordinates.shape[:2]))

    def find_violation(self, value: Array) -> str:
        is_symmetric = (abs(value - value.mT) <= 1e-8 + CONSTRAINT_TOLERANCE * abs(value)).all()
        if not (is_symmetric and is_positive_definite(value).all()):
            return "symmetric and positive definite"
        if self.code == "VVV":
            return ""
        value = value if self.units is None else value / compute_outer(self.units)
        restricted = replace(self.model, min_variances=None).restrict(value, np.ones(len(value)))
        tolerance = CONSTRAINT_TOLERANCE * compute_outer(np.sqrt(get_diagonal(value)))
        is_valid = (abs(value - restricted) <= tolerance).all()
        return "" if is_valid else "of the model's covariance shape"

    def compute_directions(self, value: Array, params: Params) -> Array:
        return self.model.compute_directions(value)

    def compute_curvature(self, value: Array, gradient: Array) -> Array | None:
        return None if self.model.is_linear else self.model.compute_curvature(value, gradient)

    def is_on_bound(self, value: Array) -> Array:
        is_floored = self.model.find_floored(value)
        is_estimated = np.eye(self.shape[-1], dtype=bool) | (not self.model.is_diagonal)
        return (is_floored[:, :, None] | is_floored[:, None, :]) & is_estimated

    def compute_interval(self, value: Array, margin: Array) -> tuple[Array, Array]:
        is_variance = np.eye(self.shape[-1], dtype=bool)
        low, high = np.where(
            is_variance,
            _compute_log_interval(value, margin),
            super().compute_interval(value, margin),
        )
        return low, high


type Layout = Mapping[str, Domain]


def to_unconstrained(layout: Layout, params: Params) -> Array:
    """All parameters as one unconstrained vector per run."""
    parts = [
        layout[name].to_unconstrained(params[name]).reshape(params.runs, -1) for name in layout
    ]
    return np.concatenate(parts, axis=1)


def from_unconstrained(layout: Layout, vectors: Array) -> Params:
    fields, begin = {}, 0
    for name, domain in layout.items():
        end = begin + prod(domain.coordinate_shape)
        coordinates = vectors[:, begin:end].reshape(-1, *domain.coordinate_shape)
        fields[name] = domain.from_unconstrained(coordinates)
        begin = end
    return Params(**fields)


def _compute_log_interval(value: Array, margin: Array) -> tuple[Array, Array]:
    factor = np.exp(margin / value)
    return value / factor, value * factor
