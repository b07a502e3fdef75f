"""Numbers in other notations: durations, scores out of a maximum and labelled ratings."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from em.data import names
from em.data.metadata import ColumnMetadata
from em.data.reading import patterns
from em.data.reading.grid import match_cells

_MIN_MATCHING_FRACTION = 0.8
_MAX_RATING_LEVELS = 15
_HOURS_PER_DAY = 24
_MAX_NIGHT_HOUR = 6
"""A column of times of day that all precede this hour is less likely than one of durations."""
_MIN_UNORDERED_ROWS, _MAX_INTERQUARTILE_HOURS = 10, 4
_MINUTES_PER_UNIT = {"d": 1440.0, "h": 60.0, "m": 1.0, "s": 1 / 60}
_LABEL = r"[^\W\d_][^\d()]*"
_LABELLED_NUMBERS = (
    re.compile(rf"\(?(?P<value>-?\d\d?)\s*[-–—=:.)\s]\s*\(?(?P<label>{_LABEL})\)?"),
    re.compile(rf"(?P<label>{_LABEL}?)\s*(?:\(|[=:]|\s[-–]\s)\s*(?P<value>-?\d\d?)\)?"),
)


@dataclass(frozen=True)
class Conversion:
    """A column converted from a notation. `values` is (row_count,), NaN where it does not apply."""

    values: np.ndarray
    metadata: ColumnMetadata


def convert_notation(
    name: str, text: pa.ChunkedArray, sample: pa.ChunkedArray, has_dates: bool
) -> Conversion | None:
    """Convert a column that uses one of the notations; otherwise return None.

    Args:
        name: The column name, which breaks the tie between durations and times of day.
        text: All cells, null where missing.
        sample: Non-missing cells spread over the column, in row order.
        has_dates: Whether the table has a column of dates, to which times of day may belong.
    """
    if _holds_durations(name, sample, has_dates):
        return parse_durations(text)
    if match_cells(sample, patterns.SCORE).mean() >= _MIN_MATCHING_FRACTION:
        return parse_scores(text)
    if len(sample.unique()) <= _MAX_RATING_LEVELS:
        return parse_labelled_ratings(text)
    return None


def _holds_durations(name: str, sample: pa.ChunkedArray, has_dates: bool) -> bool:
    has_colon = match_cells(sample, patterns.COLON_DURATION)
    if has_colon.mean() < _MIN_MATCHING_FRACTION:
        has_units = match_cells(sample, patterns.UNIT_DURATION)
        if has_units.mean() < _MIN_MATCHING_FRACTION:
            return False
        # With a single unit, `5 m` may be metres, and the cells are ordinary numbers.
        units = re.findall(r"\d ?([dhms])", " ".join(sample.filter(has_units).to_pylist()).lower())
        return len(set(units)) > 1
    cells = sample.filter(has_colon)
    leading_fields = [int(cell.partition(":")[0]) for cell in cells.to_pylist()]
    max_leading_field = max(leading_fields)
    if max_leading_field > _HOURS_PER_DAY or match_cells(cells, "[0-9]+:[0-9]+[.,].*").any():
        return True
    steps = np.diff(parse_durations(cells).values)
    is_regular = len(steps) > 1 and np.isclose(steps, np.median(steps)).mean() > 0.5
    if is_regular and np.median(steps) != 0:
        return False
    if max_leading_field < _MAX_NIGHT_HOUR or names.mentions(name, "duration"):
        return True
    # Times of day come with dates, or in order, or spread over the day.
    is_unordered = len(steps) >= _MIN_UNORDERED_ROWS and 0.25 < (steps > 0).mean() < 0.75
    lower, upper = np.quantile(leading_fields, [0.25, 0.75])
    return bool(not has_dates and is_unordered and upper - lower <= _MAX_INTERQUARTILE_HOURS)


def parse_durations(text: pa.ChunkedArray) -> Conversion:
    """Parse `h:mm:ss`, `m:ss` and `1h 20m` as minutes.

    A column with two fields throughout may be `h:mm`, so it is given in its first field's unit.
    """
    pattern = r"^(?P<first>[0-9]+):(?P<second>[0-9.]+)(?::(?P<third>[0-9]+(?:\.[0-9]+)?))?$"
    has_colon = match_cells(text, patterns.COLON_DURATION)
    colon_cells = pc.replace_substring(pc.if_else(has_colon, text, None), ",", ".")
    first, second, third = _extract_numbers(colon_cells, pattern)
    minutes = np.where(np.isnan(third), first + second / 60, first * 60 + second + third / 60)
    has_units = match_cells(text, patterns.UNIT_DURATION)
    if has_units.any():
        cells = text.filter(has_units)
        minutes[has_units] = sum(
            np.nan_to_num(_extract_numbers(cells, rf"(?i)(?P<amount>[0-9.]+) ?{unit}")[0]) * factor
            for unit, factor in _MINUTES_PER_UNIT.items()
        )
    is_in_minutes = has_units.any() or not np.isnan(third).all() or (first > _HOURS_PER_DAY).any()
    metadata = ColumnMetadata(
        "duration", "The cells are lengths of time.", unit="minutes" if is_in_minutes else ""
    )
    return Conversion(minutes, metadata)


def parse_scores(text: pa.ChunkedArray) -> Conversion | None:
    """Parse `18 / 20` as 18. Return None unless all cells have the same maximum."""
    points, maxima = _extract_numbers(pc.replace_substring(text, ",", "."), f"^{patterns.SCORE}$")
    distinct_maxima = np.unique(maxima[~np.isnan(maxima)])
    if len(distinct_maxima) != 1:
        return None
    is_plain = match_cells(text, r"[0-9]+(\.[0-9]+)?")
    points[is_plain] = text.filter(is_plain).cast(pa.float64()).to_numpy()
    unit = f"points out of {distinct_maxima[0]:g}"
    reason, maximum = f"The cells are {unit}.", int(distinct_maxima[0])
    return Conversion(points, ColumnMetadata("measurement", reason, maximum=maximum, unit=unit))


def parse_labelled_ratings(text: pa.ChunkedArray) -> Conversion | None:
    """Parse `1 - Not at all` and `Very much (5)`. Labels and numbers must map one to one."""
    levels = text.drop_null().unique().to_pylist()
    if len(levels) > 2 * _MAX_RATING_LEVELS:
        return None
    values: dict[str, float] = {}
    labels: dict[float, str] = {}
    for level in levels:
        if re.fullmatch(r"-?[0-9]{1,3}(\.0)?", level):
            values[level] = float(level)
        elif match := _match_labelled_number(level):
            values[level], label = float(match["value"]), match["label"].strip()
            if labels.setdefault(values[level], label).casefold() != label.casefold():
                return None
    stems = {label.casefold().removesuffix("s") for label in labels.values()}
    if not labels or len(stems) < len(labels):
        return None
    if len(values) < _MIN_MATCHING_FRACTION * len(levels):
        return None
    numbers = pd.Series(text.to_pandas()).map(values).to_numpy(dtype=float, copy=True)
    return Conversion(numbers, ColumnMetadata(value_labels=dict(sorted(labels.items()))))


def _match_labelled_number(cell: str) -> re.Match[str] | None:
    if patterns.is_number(cell) or len(cell) > 200:
        return None
    return next(filter(None, (pattern.fullmatch(cell) for pattern in _LABELLED_NUMBERS)), None)


def _extract_numbers(text: pa.ChunkedArray, pattern: str) -> list[np.ndarray]:
    """Return one float array (row_count,) per named group of `pattern`, NaN where it is empty."""
    return [
        np.array(pc.if_else(pc.equal(group, ""), None, group).cast(pa.float64()).to_numpy())
        for group in pc.extract_regex(text, pattern).flatten()
    ]
