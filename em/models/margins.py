"""The margins of a Gaussian copula: how each column maps to latent normal variables and back.

A cell is a pair of bounds in the column's units. They are equal for an exact value, one is
infinite for a censored cell, and both are NaN for a missing one. A category is its level's index.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from em.engine.encoding import Encoding
from em.engine.params import Array
from em.errors import DataError

DETAILS_KEY = "margins"


@dataclass(frozen=True)
class PointMass:
    """A smallest or largest `value`, such as zero, that stands for everything past `threshold`."""

    value: float
    threshold: float


@dataclass(frozen=True)
class ContinuousMargin:
    """z = h(x): a Box-Cox `power`, then the polyline from `knots` (in the column's units) to
    `scores`, extended linearly at both ends. Two knots and `power=1` give a normal column."""

    power: float
    knots: tuple[float, ...]
    scores: tuple[float, ...]
    floor: PointMass | None = None
    ceiling: PointMass | None = None

    width = 1

    def __post_init__(self) -> None:
        _require_increasing(self.knots, self.scores)

    @property
    def is_normal(self) -> bool:
        return self.power == 1 and len(self.knots) == 2 and not (self.floor or self.ceiling)

    def to_latent(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Map cell bounds (rows,) to latent bounds (1, rows)."""
        lower, upper = censor_point_masses(lower, upper, self.floor, self.ceiling)
        return _widen_missing(self.transform(lower)[None], self.transform(upper)[None])

    def transform(self, values: Array) -> Array:
        return _interpolate(apply_power(values, self.power), self._power_knots, self.scores)

    def from_latent(self, latent: Array) -> Array:
        """Map latent values (1, ...) to the column's units (...)."""
        values = invert_power(_interpolate(latent[0], self.scores, self._power_knots), self.power)
        if self.floor:
            values = np.where(values <= self.floor.threshold, self.floor.value, values)
        if self.ceiling:
            values = np.where(values >= self.ceiling.threshold, self.ceiling.value, values)
        return values

    def compute_log_slopes(self, values: Array) -> Array:
        """Return log h′(x) at exact `values`."""
        knots = self._power_knots
        slopes = np.diff(self.scores) / np.diff(knots)
        log_slopes = np.log(slopes)[np.searchsorted(self.knots[1:-1], values)]
        return log_slopes if self.power == 1 else log_slopes + (self.power - 1) * np.log(values)

    @property
    def _power_knots(self) -> Array:
        return apply_power(np.array(self.knots), self.power)


@dataclass(frozen=True)
class OrdinalMargin:
    """The column is `levels[k]` where z lies between `thresholds[k - 1]` and `thresholds[k]`."""

    levels: tuple[float, ...]
    thresholds: tuple[float, ...]

    width = 1
    is_normal = False

    def __post_init__(self) -> None:
        _require_increasing(self.levels, (-np.inf, *self.thresholds))

    def to_latent(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Map cell bounds (rows,) to latent bounds (1, rows). Other values than `levels` count as
        the nearest level."""
        edges = np.r_[-np.inf, self.thresholds, np.inf]
        midpoints = np.add(self.levels[:-1], self.levels[1:]) / 2
        first = np.where(np.isnan(lower), 0, midpoints.searchsorted(lower))
        return edges[first][None], edges[midpoints.searchsorted(upper) + 1][None]

    def from_latent(self, latent: Array) -> Array:
        """Map latent values (1, ...) to levels (...)."""
        return np.array(self.levels)[np.searchsorted(self.thresholds, latent[0])]


@dataclass(frozen=True)
class NominalMargin:
    """An unordered column, as one 0/1 indicator for each of `levels` after the first."""

    levels: tuple[float, ...]

    is_normal = False

    def __post_init__(self) -> None:
        _require_increasing(sorted(self.levels))

    @property
    def width(self) -> int:
        return len(self.levels) - 1

    def to_latent(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Map cell bounds (rows,) to latent bounds (width, rows)."""
        indicators = np.where(np.isnan(lower), np.nan, lower == np.c_[list(self.levels[1:])])
        return _widen_missing(indicators, indicators)

    def from_latent(self, latent: Array) -> Array:
        """Map indicators or level probabilities (width, ...) to the likeliest level (...)."""
        probabilities = np.concatenate([1 - latent.sum(axis=0, keepdims=True), latent])
        return np.array(self.levels)[probabilities.argmax(axis=0)]


type Margin = ContinuousMargin | OrdinalMargin | NominalMargin


def dump_margins(margins: Sequence[Margin]) -> dict[str, Any]:
    """Return the entry of `Encoding.details` that holds `margins`."""
    return {DETAILS_KEY: [asdict(margin) for margin in margins]}


def load_margins(encoding: Encoding) -> list[Margin]:
    """Read what `dump_margins` wrote, or raise DataError."""
    try:
        margins = _get_schema().validate_python(encoding.details.get(DETAILS_KEY))
    except ValidationError as error:
        raise DataError("The columns' margins are invalid.", parameter=DETAILS_KEY) from error
    if len(margins) != len(encoding.columns):
        raise DataError("There must be one margin for each column.", parameter=DETAILS_KEY)
    return margins


@cache
def _get_schema() -> TypeAdapter[list[Margin]]:
    return TypeAdapter(list[Margin], config=ConfigDict(extra="forbid", allow_inf_nan=False))


def _require_increasing(*series: Sequence[float] | Array) -> None:
    values = np.array(series)
    if values.shape[1] < 2 or not (np.diff(values) > 0).all():
        raise ValueError(f"Expected at least two increasing values, got {series}.")


def apply_power(values: Array, power: float) -> Array:
    """The Box-Cox transform without its constant. Values below its domain map to −inf."""
    if power == 1:
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        transformed = np.log(values) if power == 0 else values**power / power
    return np.where(values <= 0, -np.inf, transformed)


def invert_power(values: Array, power: float) -> Array:
    if power == 1:
        return values
    return np.exp(values) if power == 0 else (power * values).clip(0) ** (1 / power)


def censor_point_masses(
    lower: Array, upper: Array, floor: PointMass | None, ceiling: PointMass | None
) -> tuple[Array, Array]:
    """Return cell bounds in which cells at `floor` or `ceiling` are censored at its threshold."""
    if floor:
        at_floor = upper <= floor.value
        lower, upper = np.where(at_floor, [[-np.inf], [floor.threshold]], [lower, upper])
    if ceiling:
        at_ceiling = lower >= ceiling.value
        lower, upper = np.where(at_ceiling, [[ceiling.threshold], [np.inf]], [lower, upper])
    return lower, upper


def _widen_missing(lower: Array, upper: Array) -> tuple[Array, Array]:
    return np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)


def _interpolate(
    values: Array, inputs: Array | tuple[float, ...], outputs: Array | tuple[float, ...]
) -> Array:
    """`np.interp` that extends the first and last segments."""
    inputs, outputs = np.asarray(inputs), np.asarray(outputs)
    segments = inputs[1:-1].searchsorted(values) if len(inputs) > 2 else 0
    slopes = np.diff(outputs) / np.diff(inputs)
    return outputs[segments] + slopes[segments] * (values - inputs[segments])
