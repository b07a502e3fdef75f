"""Which steps of one or more series to draw, where along the axis, and under what labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from em.data.ordering import Timeline
from em.engine.cells import format_category
from em.engine.params import Array
from em.engine.result import Fit
from em.models.markov_chain import order_sequences
from em.text import truncate, truncate_distinctly

SERIES_GAP = 0.02  # between two series that lie side by side, as a fraction of their mean length
MAX_TICK_LENGTH = 20
MIN_YEAR_TICK_SPAN = 2.5
YEAR_SPACINGS = (1, 2, 5, 10, 20, 50, 100, 200, 500)
MAX_SWITCH_FRACTION = 0.25  # of the drawn points, that are kept because they are at a switch


@dataclass(frozen=True, eq=False)
class SeriesView:
    """Some steps of `timeline` in one fitted column.

    Attributes:
        steps: The indices (points,) in `timeline` of the drawn steps.
        rows: Their indices (points,) among the rows of `fit`.
        values: Their values (points,) on the fitted scale.
        step_count: The number of steps that they stand for.
    """

    fit: Fit
    timeline: Timeline
    column: int
    steps: Array
    rows: Array
    values: Array
    step_count: int

    @classmethod
    def from_fit(
        cls,
        fit: Fit,
        timeline: Timeline | None,
        column: int,
        max_count: int,
        series: int | None = None,
    ) -> Self:
        """Choose at most about `max_count` steps, of the series with code `series` or of all.
        `timeline` describes the rows of `fit` in their order; with None, they have no times."""
        rows = np.arange(len(fit.data))
        if timeline is None:
            timeline = _make_row_timeline(fit)
            rows = timeline.order
        steps = np.arange(len(rows))
        if series is not None:
            steps = steps[timeline.series_codes == series]
        values = fit.transform(fit.clean_data)[rows[steps], column]
        kept = thin_series(values, fit.labels[rows[steps]], max_count)
        return cls(fit, timeline, column, steps[kept], rows[steps[kept]], values[kept], len(steps))

    @cached_property
    def series_codes(self) -> Array:
        return self.timeline.series_codes[self.steps]

    @property
    def table_rows(self) -> Array:
        return self.timeline.to_source_rows(self.timeline.order[self.steps])

    @cached_property
    def boundaries(self) -> Array:
        """The indices of the points at which another series begins."""
        return np.flatnonzero(np.diff(self.series_codes)) + 1

    @cached_property
    def x(self) -> Array:
        """Each point's position (points,): its time, with the series laid side by side."""
        intervals = np.diff(self.timeline.times[self.steps])
        intervals[self.boundaries - 1] = 0
        length = intervals.sum() / (len(self.boundaries) + 1)
        if not length:
            return np.arange(len(self.steps), dtype=float)
        intervals[self.boundaries - 1] = max(SERIES_GAP * length, intervals.mean())
        return np.concatenate([[0], intervals.cumsum()])

    def break_between_series(self, values: Array) -> Array:
        """Return `values` (..., points) with a NaN between series, which breaks a line."""
        return np.insert(values, self.boundaries, np.nan, axis=-1)

    def list_series_names(self) -> list[str]:
        codes = self.series_codes[np.concatenate([[0], self.boundaries])]
        return [self.timeline.series_names[code] for code in codes]

    def make_ticks(self, count: int) -> dict[float, str]:
        """Return at most `count` times along the axis: round years if one series spans several."""
        years = self.timeline.years[self.steps]
        if not len(self.boundaries) and np.ptp(years) >= MIN_YEAR_TICK_SPAN:
            spacing = next((each for each in YEAR_SPACINGS if np.ptp(years) < each * count), 1000)
            ticks = np.arange(np.ceil(years[0] / spacing - 1e-3) * spacing, years[-1], spacing)
            return {float(np.interp(year, years, self.x)): f"{year:.0f}" for year in ticks}
        positions = (np.arange(count) + 0.5) / count * self.x[-1]
        points = np.unique(self.x.searchsorted(positions).clip(max=len(self.x) - 1))
        labels = truncate_distinctly(
            self.timeline.format_times(self.steps[points]), MAX_TICK_LENGTH
        )
        return dict(zip(self.x[points].tolist(), labels, strict=True))

    def format_tooltips(self) -> list[str]:
        """Return each point's row number, series, time and value."""
        timeline, name = self.timeline, self.fit.columns[self.column]
        lines = [[f"Row {row + 1:,}" for row in self.table_rows]]
        if len(timeline.series_names) > 1:
            lines.append([truncate(timeline.series_names[code], 30) for code in self.series_codes])
        if not timeline.time_cells.columns.empty:
            lines.append(timeline.format_times(self.steps))
        cells = self.fit.clean_data[name].iloc[self.rows]
        return [
            f"{' · '.join(parts)}\n{truncate(name, 30)}: {_format_cell(cell)}"
            for cell, *parts in zip(cells, *lines, strict=True)
        ]


def thin_series(values: Array, states: Array, max_count: int) -> Array:
    """Return the sorted indices of at most about `max_count` of `values` (steps,): the lowest and
    highest of each stretch, so that no spike is lost, and both sides of each rare switch."""
    if len(values) <= max_count:
        return np.arange(len(values))
    switches = np.flatnonzero(np.diff(states))
    if 2 * len(switches) > MAX_SWITCH_FRACTION * max_count:
        switches = switches[:0]
    length = int(np.ceil(len(values) / (max_count // 2 - len(switches))))
    stretches = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    begins = length * np.arange(len(stretches))
    lowest = begins + np.nan_to_num(stretches, nan=np.inf).argmin(axis=1)
    highest = begins + np.nan_to_num(stretches, nan=-np.inf).argmax(axis=1)
    return np.unique(
        np.concatenate([lowest, highest, switches, switches + 1, [0, len(values) - 1]])
    )


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return "missing, so judged by its neighbours" if np.isnan(cell) else f"{cell:,.10g}"
    return format_category(cell)


def _make_row_timeline(fit: Fit) -> Timeline:
    ids = np.zeros(len(fit.data), int) if fit.sequences is None else fit.sequences
    codes, names = pd.factorize(ids)
    order, _ = order_sequences(codes, len(codes))
    return Timeline(
        order=order,
        times=np.arange(len(order), dtype=float),
        unit="step",
        series_codes=codes[order],
        series_names=tuple(map(str, names)),
        unplaced_rows=np.empty(0, int),
        time_cells=pd.DataFrame(),
    )
