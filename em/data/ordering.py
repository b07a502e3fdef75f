"""The rows of a table in time order, with numeric times and calendar periods."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from em.data.table import Table, cache_per_table
from em.data.timestamps import parse_times
from em.errors import DataError

DAYS_PER_YEAR = 365.25
# For each time unit, the calendar cycles that a series may follow, and their lengths in that unit.
CALENDAR_PERIODS: dict[str, dict[str, float]] = {
    "second": {"hour": 3600, "day": 86_400},
    "minute": {"hour": 60, "day": 1440, "week": 10_080},
    "hour": {"day": 24, "week": 168, "year": 24 * DAYS_PER_YEAR},
    "day": {"week": 7, "year": DAYS_PER_YEAR},
    "week": {"year": DAYS_PER_YEAR / 7},
    "month": {"year": 12},
}
_UNIT_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_YEAR_SECONDS = DAYS_PER_YEAR * _UNIT_SECONDS["day"]
_EPOCH = pd.Timestamp("1970-01-01")


@dataclass(frozen=True, eq=False)
class Timeline:
    """The steps of one or more series, sorted by series and then by time.

    `order`, `times` and `series_codes` have shape (step_count,).
    """

    order: np.ndarray
    """The table's row index of each step."""
    times: np.ndarray
    """The time of each step in `unit`, from 1970 for a calendar unit."""
    unit: str
    """A key of `CALENDAR_PERIODS`, "year", or "step" for times that are plain numbers."""
    series_codes: np.ndarray
    """An index into `series_names`."""
    series_names: tuple[str, ...]
    """One name per series; a single empty string if the table has no series column."""
    unplaced_rows: np.ndarray
    """Indices of the table's rows that have no time or no series, and so are not steps."""
    time_cells: pd.DataFrame
    """The time columns as the user typed them, in the table's order."""
    source_rows: np.ndarray | None = None
    """For a filtered table, each row's index in the unfiltered one."""

    def to_source_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the table's `rows` as indices in the user's whole table."""
        return rows if self.source_rows is None else self.source_rows[rows]

    @property
    def calendar_periods(self) -> Mapping[str, float]:
        return CALENDAR_PERIODS.get(self.unit, {})

    @property
    def is_first(self) -> np.ndarray:
        """Whether each step (step_count,) begins a series."""
        return np.diff(self.series_codes, prepend=-1) != 0

    @property
    def duplicate_fraction(self) -> float:
        """The fraction of steps that have the same time and series as the step before."""
        return float(((np.diff(self.times, prepend=np.nan) == 0) & ~self.is_first).mean())

    def take(self, steps: np.ndarray) -> Timeline:
        """Return the timeline with only the given `steps`, a mask or increasing indices."""
        order, times, codes = self.order[steps], self.times[steps], self.series_codes[steps]
        return replace(self, order=order, times=times, series_codes=codes)

    def format_times(self, steps: np.ndarray) -> list[str]:
        """Return the time of each of `steps` as text, such as
        "2024-03-01", "July 1962", "trial 26" or "row 91"."""
        rows = self.order[steps]
        if self.time_cells.columns.empty:
            return [f"row {row + 1:,}" for row in self.to_source_rows(rows)]
        if self.unit == "year":
            return [f"{year:.0f}" for year in np.floor(self.years[steps])]
        if self.unit == "month":
            years, months = np.divmod(self.times[steps].astype(int), 12)
            periods = [calendar.month_name[month + 1] for month in months]
            if self._is_quarterly:
                periods = [f"Q{month // 3 + 1}" for month in months]
            return [f"{p} {_EPOCH.year + year}" for p, year in zip(periods, years, strict=True)]
        return _format_keys(self.time_cells.iloc[rows], names_numbers=self.unit == "step")

    @cached_property
    def years(self) -> np.ndarray:
        """Each step's time (step_count,) as a fractional year; NaN if it is not a date."""
        per_year = {"year": 1, "month": 12, "step": np.nan}.get(self.unit)
        return _EPOCH.year + self.times / (per_year or _YEAR_SECONDS / _UNIT_SECONDS[self.unit])

    @cached_property
    def _is_quarterly(self) -> bool:
        return not (np.diff(self.times) % 3).any()


def build_timeline(
    table: Table, time: Sequence[str] = (), sequence: Sequence[str] = (), unit: str | None = None
) -> Timeline:
    """Sort the rows of `table` by series, then by time. Ties keep the table's order.

    Args:
        table: The rows.
        time: The columns that together give each row's time. With none, rows keep their order.
        sequence: The columns that together identify a series.
        unit: The unit of `Timeline.times`; by default the one nearest the typical step.
    """
    frame = table.frame
    series_codes = encode_series(frame, sequence)
    if time:
        times = parse_times(frame, time)
    else:
        times = pd.Series(series_codes).groupby(series_codes).cumcount()
    is_placed = times.notna().to_numpy() & (series_codes >= 0)
    if not is_placed.any():
        columns = " and ".join(f"“{name}”" for name in (*time, *sequence))
        raise DataError(f"No row has a value in {columns}. Choose other columns to order the rows.")
    rows = np.flatnonzero(is_placed)
    order = rows[np.lexsort((times.to_numpy()[rows], series_codes[rows]))]
    _, first_steps, codes = np.unique(series_codes[order], return_index=True, return_inverse=True)

    times = times.iloc[order]
    if times.dtype.kind == "M":
        unit = unit or _choose_unit(times)
        numeric_times = _convert_to_unit(times, unit)
    else:
        unit, numeric_times = "step", times.to_numpy(float)
    keys = frame[list(sequence)].iloc[order[first_steps]]
    return Timeline(
        order=order,
        times=numeric_times,
        unit=unit,
        series_codes=codes,
        series_names=tuple(_format_keys(keys, names_numbers=True)) if sequence else ("",),
        unplaced_rows=np.flatnonzero(~is_placed),
        time_cells=frame[list(time)],
        source_rows=table.source_rows,
    )


def compute_time_order(
    table: Table, time: str | None = None, sequence: str | None = None
) -> np.ndarray:
    """Return the indices of the rows that have a time and a series, sorted by series and time."""
    return build_timeline(table, [time] if time else [], [sequence] if sequence else []).order


@cache_per_table
def list_series_names(table: Table, sequence: tuple[str, ...], /) -> list[str]:
    """Return the name of each series that the columns `sequence` identify, as a timeline has it."""
    return _format_keys(table.frame[list(sequence)].dropna().drop_duplicates(), names_numbers=True)


def encode_series(frame: pd.DataFrame, sequence: Sequence[str]) -> np.ndarray:
    """Return each row's series (row_count,), numbered by first appearance; -1 if it is missing."""
    if not sequence:
        return np.zeros(len(frame), int)
    return frame.groupby(list(sequence), sort=False).ngroup().fillna(-1).to_numpy(int)


def _choose_unit(times: pd.Series) -> str:
    """Return the longest unit that is not much longer than the median step."""
    steps = times.diff().dt.total_seconds()
    step_seconds = steps[steps > 0].median()
    step_days = step_seconds / _UNIT_SECONDS["day"]
    if step_days >= 360:
        return "year"
    if step_days > 30:  # Steps of exactly 28 or 30 days drift against the months.
        return "month"
    units = (unit for unit, seconds in _UNIT_SECONDS.items() if step_seconds >= 0.75 * seconds)
    return next(units, "second")


def _convert_to_unit(times: pd.Series, unit: str) -> np.ndarray:
    if unit in _UNIT_SECONDS:
        return (times - _EPOCH).dt.total_seconds().to_numpy() / _UNIT_SECONDS[unit]
    months = (12 * (times.dt.year - _EPOCH.year) + times.dt.month - 1).to_numpy(float)
    return months if unit == "month" else months / 12


def _format_keys(cells: pd.DataFrame, names_numbers: bool) -> list[str]:
    """Join each row's cells. With `names_numbers`, a number follows its column's name."""
    columns = []
    for name, column in cells.items():
        if column.dtype.kind in "iuf":
            prefix = f"{name} " if names_numbers else ""
            columns.append([f"{prefix}{value:.12g}" for value in column])
        else:
            columns.append(column.astype("str").str.strip().tolist())
    is_numeric_date = not names_numbers and all(dtype.kind in "iuf" for dtype in cells.dtypes)
    if is_numeric_date:
        return ["-".join(text.zfill(2) for text in row) for row in zip(*columns, strict=True)]
    return [" ".join(row) for row in zip(*columns, strict=True)]
