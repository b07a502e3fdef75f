"""Detection of the columns that give each row's time and identify its series."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from em.data import names
from em.data.ordering import encode_series
from em.data.table import Table, cache_per_table
from em.data.timestamps import TimePart, classify_time_part, parse_times
from em.errors import DataError

MAX_DUPLICATE_FRACTION = 0.1
"""Of the rows, that may share their time and series with an earlier row."""
MIN_STEP_COUNT = 3
"""The mean length below which a column's values are not taken for series."""
MIN_SERIES_STEP_COUNT = 20
"""The mean length from which a table is recommended for the analysis of sequences."""
MIN_REGULAR_FRACTION = 0.8
"""Of a counter's increments, that must equal the smallest."""
MIN_EVEN_FRACTION = 0.55
"""Of the intervals, that must lie within 50% of the median. Random arrivals give 0.35."""
MAX_CANDIDATE_COUNT = 10
MAX_PAIRED_CANDIDATE_COUNT = 5
SAMPLE_ROW_COUNT = 50_000

# The ways to build a time, most specific first: (required parts, optional parts).
_TIME_RECIPES: tuple[tuple[tuple[TimePart, ...], tuple[TimePart, ...]], ...] = (
    (("date", "clock"), ()),
    (("date", "hour"), ("minute",)),
    (("date",), ()),
    (("year", "month", "day", "clock"), ()),
    (("year", "month", "day", "hour"), ("minute",)),
    (("year", "month"), ("day",)),
    (("year", "week"), ()),
    (("year", "quarter"), ()),
    (("month", "day"), ("hour",)),
    (("day", "clock"), ()),
    (("day", "hour"), ()),
)


@dataclass(frozen=True)
class SeriesLayout:
    """The columns that order a table's rows. None of them is data to be fitted."""

    time: tuple[str, ...] = ()
    sequence: tuple[str, ...] = ()
    is_series: bool = False
    """Whether each series has distinct, evenly spaced times, and is long enough to analyse."""


@cache_per_table
def find_series_layout(table: Table, /) -> SeriesLayout:
    """Return the first time columns of `table` that, with at most two series columns, give nearly
    every row a distinct time. A counter within each series serves where there is no date."""
    frame = table.frame.head(SAMPLE_ROW_COUNT)
    repeated = _list_repeated_columns(table, frame)
    identifiers = [
        name for name in repeated if table.kinds[name] == "id" or names.is_named(name, "unit")
    ]
    fallback = SeriesLayout(sequence=tuple(identifiers[:1]))
    for time in _list_time_columns(table, frame):
        times = _parse_for_comparison(frame, time)
        others = [name for name in repeated if name not in time and table.kinds[name] != "date"]
        keys: list[tuple[str, ...]] = [(name,) for name in others if name in identifiers]
        del keys[1:]
        keys += [(), *((name,) for name in others)]
        keys += combinations(others[:MAX_PAIRED_CANDIDATE_COUNT], 2)
        for sequence in keys:
            if layout := _check_layout(frame, times, time, sequence):
                return layout
        if not fallback.time and times.nunique() >= MIN_SERIES_STEP_COUNT:
            fallback = SeriesLayout(time, fallback.sequence)
    return _find_counter_layout(table, frame, repeated) or fallback


def _list_items(table: Table) -> set[str]:
    """Return the ratings of a long questionnaire, which are neither times nor series."""
    ratings = {name for name, kind in table.kinds.items() if kind == "rating"}
    return ratings if len(ratings) > MAX_PAIRED_CANDIDATE_COUNT else set()


def _list_repeated_columns(table: Table, frame: pd.DataFrame) -> list[str]:
    """Return the columns that could identify a series, from the fewest distinct values up."""
    items = _list_items(table)
    distinct_counts = {
        name: frame[name].nunique()
        for name in frame.columns
        if name not in items and not _has_fractions(frame[name]) and not names.is_result(name)
    }
    repeated = [
        name for name, count in distinct_counts.items() if 1 < count <= len(frame) / MIN_STEP_COUNT
    ]
    repeated.sort(key=lambda name: (table.kinds[name] != "id", distinct_counts[name]))
    return repeated[:MAX_CANDIDATE_COUNT]


def _list_time_columns(table: Table, frame: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    dates = [name for name, kind in table.kinds.items() if kind == "date"]
    by_part: dict[TimePart | None, str] = {}
    items = _list_items(table)
    for name, kind in table.kinds.items():
        if kind != "empty" and name not in items and not _has_fractions(frame[name]):
            part = classify_time_part(frame[name])
            if name in dates or part not in ("date", "year"):
                by_part.setdefault(part, name)
    for required, optional in _TIME_RECIPES:
        if all(part in by_part for part in required):
            yield tuple(by_part[part] for part in (*required, *optional) if part in by_part)
    yield from ((name,) for name in dates[:MAX_CANDIDATE_COUNT])


def _parse_for_comparison(frame: pd.DataFrame, time: tuple[str, ...]) -> pd.Series:
    """Dates that cannot be parsed are compared as text, so that the analysis reports the cause."""
    try:
        return parse_times(frame, time)
    except DataError:
        return pd.Series(encode_series(frame, time))


def _check_layout(
    frame: pd.DataFrame, times: pd.Series, time: tuple[str, ...], sequence: tuple[str, ...]
) -> SeriesLayout | None:
    steps = pd.DataFrame({"time": times, "series": encode_series(frame, sequence)}).dropna()
    if len(steps) < len(frame) / 2 or steps.duplicated().mean() >= MAX_DUPLICATE_FRACTION:
        return None
    step_count = len(steps) / steps["series"].nunique()
    if sequence and step_count < MIN_STEP_COUNT:
        return None
    # A measured count also separates rows that share a time, but each value covers few times.
    is_sparse = step_count < steps["time"].nunique() / 4
    if is_sparse and any(_is_plain_number(frame[name]) for name in sequence):
        return None
    is_series = step_count >= MIN_SERIES_STEP_COUNT and _is_sampled_evenly(steps)
    return SeriesLayout(time, sequence, is_series)


def _is_sampled_evenly(steps: pd.DataFrame) -> bool:
    """Distinguish readings on a schedule from timestamps of arrivals, such as survey responses."""
    intervals = steps.sort_values("time").groupby("series")["time"].diff().dropna()
    median = intervals.median()
    return bool(intervals.between(0.5 * median, 1.5 * median).mean() >= MIN_EVEN_FRACTION)


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _is_plain_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and not _is_identifier(str(column.name))


def _is_identifier(name: str) -> bool:
    return names.ends_with(name, "id") or names.mentions(name, "unit")


def _find_counter_layout(
    table: Table, frame: pd.DataFrame, repeated: list[str]
) -> SeriesLayout | None:
    """Find a numeric column that advances evenly within each series."""
    if not repeated:
        return None
    items = _list_items(table)
    counters = [
        name
        for name, kind in table.kinds.items()
        if name not in items
        and frame[name].dtype.kind in "iuf"
        and kind != "constant"
        and frame[name].nunique() <= len(frame) * (1 - MAX_DUPLICATE_FRACTION)
    ][:MAX_CANDIDATE_COUNT]

    def rank_counter(name: str) -> tuple[bool, float]:
        """In a full grid either column counts within the other. Prefer the faster to change."""
        return _is_identifier(name), frame[name].diff().eq(0).mean()

    for counter in sorted(counters, key=rank_counter):
        for sequence in repeated:
            is_reversed = _is_identifier(counter) and not _is_identifier(sequence)
            if sequence == counter or is_reversed:
                continue
            if _advances_evenly(frame[counter], frame[sequence]) and (
                layout := _check_layout(frame, frame[counter], (counter,), (sequence,))
            ):
                return layout
    return None


def _advances_evenly(counter: pd.Series, series: pd.Series) -> bool:
    values, codes = counter.to_numpy(float, na_value=np.nan), pd.factorize(series)[0]
    order = np.lexsort((values, codes))
    order = order[(codes[order] >= 0) & ~np.isnan(values[order])]
    increments = np.diff(values[order])[np.diff(codes[order]) == 0]
    if not (increments > 0).any():
        return False
    is_smallest = np.isclose(increments, increments[increments > 0].min())
    return bool(is_smallest.mean() >= MIN_REGULAR_FRACTION)
