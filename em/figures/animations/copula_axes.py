"""One column of a Gaussian copula as a plot axis, labelled in the table's own units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from em.engine.params import Array
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.figures.animation import Axis
from em.figures.geometry import compute_axis_range
from em.formatting import format_number
from em.models.latent_normal import LatentNormal
from em.models.margins import ContinuousMargin, Margin, NominalMargin, OrdinalMargin
from em.text import truncate

MIN_LOG_AXIS_RATIO = 200  # of the largest value to the smallest
MAX_TICKS = 12
JITTER = 0.35


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    """Column `index` of `problem`, which holds rows of `fit`.

    A discrete column has a band of width 1 for each level, centred on its position.
    """

    fit: Fit
    problem: LatentNormal
    index: int

    @property
    def margin(self) -> Margin:
        return self.problem.margins[self.index]

    @property
    def block(self) -> slice:
        return self.problem.blocks[self.index]

    @property
    def title(self) -> str:
        return str(self.fit.columns[self.index])

    @property
    def categories(self) -> tuple[Any, ...]:
        return self.fit.categories.get(self.fit.columns[self.index], ())

    @property
    def is_nominal(self) -> bool:
        return isinstance(self.margin, NominalMargin)

    @property
    def is_discrete(self) -> bool:
        return not isinstance(self.margin, ContinuousMargin)

    @property
    def rank(self) -> int:
        """How well the column plots: 2 for a measurement, 1 for a rating and 0 for a category."""
        return 0 if self.is_nominal else 1 if self.is_discrete else 2

    @cached_property
    def is_logarithmic(self) -> bool:
        if not isinstance(self.margin, ContinuousMargin) or self.margin.power != 0:
            return False
        values = self.problem.lower[self.index]
        positive = values[values > 0]
        return len(positive) > 0 and positive.max() > MIN_LOG_AXIS_RATIO * positive.min()

    def locate(self, latent: Array) -> Array:
        """Map latent values (width, ...) to coordinates (...)."""
        margin = self.margin
        if isinstance(margin, ContinuousMargin):
            if self.is_logarithmic:
                return np.log10(replace(margin, floor=None).from_latent(latent))
            support, position = (
                self.fit.support,
                self.fit.encoding.inputs.index(self.fit.columns[self.index]),
            )
            limits = support.supports[support.columns.index(position)].limits
            return margin.from_latent(latent).clip(*limits)
        if isinstance(margin, OrdinalMargin):
            return np.interp(ndtr(latent[0]), self._cumulative_shares, self.list_edges())
        positions = np.searchsorted(sorted(margin.levels), margin.from_latent(latent))
        return positions + make_rng(self.index).uniform(-JITTER, JITTER, positions.shape)

    def invert(self, coordinates: Array) -> Array:
        """Invert `locate`, for an ordered column."""
        if isinstance(self.margin, ContinuousMargin):
            return self.margin.transform(10**coordinates if self.is_logarithmic else coordinates)
        return ndtri(np.interp(coordinates, self.list_edges(), self._cumulative_shares))

    @property
    def _cumulative_shares(self) -> Array:
        assert isinstance(self.margin, OrdinalMargin)
        return np.r_[0, ndtr(self.margin.thresholds), 1]

    def list_edges(self) -> Array:
        """Return the coordinates that bound intervals: the bands' edges, or the limits."""
        if not isinstance(self.margin, ContinuousMargin):
            return np.arange(len(self.margin.levels) + 1) - 0.5
        lower, upper = self.problem.lower[self.index], self.problem.upper[self.index]
        limits = np.unique(np.r_[upper[np.isneginf(lower)], lower[np.isposinf(upper)]])[:MAX_TICKS]
        return np.log10(limits[limits > 0]) if self.is_logarithmic else limits

    def build(self, coordinates: Array) -> Axis:
        """Return an axis that holds `coordinates`."""
        if not isinstance(self.margin, ContinuousMargin):
            levels = sorted(self.margin.levels)
            positions = range(0, len(levels), 1 + len(levels) // (MAX_TICKS + 1))
            ticks = {float(i): truncate(self.format_value(levels[i])) for i in positions}
            return Axis((-0.6, len(levels) - 0.4), self.title, ticks)
        low, high = compute_axis_range(coordinates)
        if not self.is_logarithmic:
            return Axis((low, high), self.title)
        exponents = np.arange(np.ceil(low), high, 1 + (high - low) // MAX_TICKS)
        ticks = {float(exponent): format_number(10**exponent, 1) for exponent in exponents}
        return Axis((low, high), f"{self.title} (log scale)", ticks)

    def format_value(self, value: float) -> str:
        if self.categories:
            return str(self.categories[int(value)])
        return f"{value:g}" if self.is_discrete else format_number(value)

    def describe_cell(self, row: int) -> str:
        lower, upper = self.problem.lower[self.index, row], self.problem.upper[self.index, row]
        if np.isnan(lower):
            return "a gap"
        if lower == upper:
            return self.format_value(lower) if self.categories else f"{lower:.10g}"
        return f"below {upper:.10g}" if np.isinf(lower) else f"above {lower:.10g}"

    @cached_property
    def _commonest_code(self) -> int:
        codes = self.problem.lower[self.index]
        return int(np.bincount(codes[~np.isnan(codes)].astype(int), minlength=1).argmax())

    @property
    def summary_title(self) -> str:
        if self.categories:
            return f"{self.title}: “{self.categories[self._commonest_code]}” (%)"
        return f"Mean of {self.title}"

    def summarize(self, values: Array, weights: Array) -> float:
        """Return the mean of `values` (rows,) or the commonest category's percentage."""
        terms = 100.0 * (values == self._commonest_code) if self.categories else values
        return float(np.average(terms, weights=weights))
