"""Timestamps from one column, or from several: date and clock time, or year, month and day."""

import calendar
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from em.data import names
from em.data.reading.patterns import WEEKDAY
from em.errors import DataError

type TimePart = Literal[
    "date", "year", "quarter", "month", "week", "day", "clock", "hour", "minute", "number"
]

MAX_INVALID_FRACTION = 0.1
"""Up to this fraction of a column's distinct values may be unparseable; they become NaT."""
SAMPLE_ROW_COUNT = 2000
REFERENCE_DATE = pd.Timestamp("2000-01-01")

_CLOCK = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_NUMERIC_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b[T ,]*(.*)$"
_YEAR_AND_PERIOD = r"(?i)^(\d{4})[- ]?([qw])(\d\d?)$"
_MONTH_NUMBERS = {
    spelling.lower(): month.value
    for month in calendar.Month
    for spelling in (month.name, month.name[:3], month.name[:4])
}
# A small integer is a calendar field only if its column's name says so: (words, minimum, maximum).
_NAMED_PARTS: dict[TimePart, tuple[set[str], int, int]] = {
    "quarter": ({"quarter", "qtr", "quartal", "trimestre"}, 1, 4),
    "month": ({"month", "mo", "mon", "mnth", "monat", "mois", "mes", "mese"}, 1, 12),
    "week": ({"week", "wk", "woche", "kw", "semaine", "semana"}, 1, 53),
    "day": ({"day", "dy", "tag", "jour", "dia", "día", "giorno"}, 1, 31),
    "hour": ({"hour", "hr", "stunde", "heure", "hora"}, 0, 24),
    "minute": ({"minute", "min"}, 0, 59),
}


def classify_time_part(column: pd.Series) -> TimePart | None:
    """Return the part of a timestamp that `column` could hold, or None for other text."""
    if column.dtype.kind == "M":
        return "date"
    if column.dtype.kind == "m":
        return "clock"
    if column.dtype.kind in "iuf":
        return _classify_numbers(column)
    text = column.head(SAMPLE_ROW_COUNT).dropna().astype("str").str.strip()
    patterns: dict[TimePart, pd.Series] = {
        "month": text.str.lower().str.rstrip(".").isin(_MONTH_NUMBERS),
        "quarter": text.str.fullmatch(r"(?i)q[1-4]"),
        "clock": text.str.fullmatch(_CLOCK),
        "number": text.str.fullmatch(r"\d+"),
        "date": text.str.contains(r"\d"),
    }
    return next((part for part, matches in patterns.items() if matches.mean() > 0.5), None)


def parse_times(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Return one time per row of `frame`, built from `columns`; NaT or NaN where it is unknown.

    The result has a datetime dtype if the columns make a calendar time. Otherwise it is numeric:
    the values of a single column, or the lexicographic rank of several.
    Raises DataError for a column that is not a time, or whose dates have an ambiguous order.
    """
    parts = [classify_time_part(frame[name]) or "date" for name in columns]
    values = [_parse_part(frame[name], part) for name, part in zip(columns, parts, strict=True)]
    by_part = dict(zip(parts, values, strict=True))
    is_calendar = "date" in by_part or "year" in by_part or parts == ["clock"]
    if is_calendar and "number" not in by_part and len(by_part) == len(parts):
        return _combine_parts(by_part)
    if len(values) == 1:
        return values[0]
    keys = pd.concat(values, axis=1, ignore_index=True)
    return keys.groupby(list(keys.columns)).ngroup().astype(float)


def _classify_numbers(column: pd.Series) -> TimePart:
    low, high = column.min(), column.max()
    if (column.head(SAMPLE_ROW_COUNT) % 1 > 0).any():
        return "number"
    if low >= 1500_01_01 and high <= 2200_12_31:
        return "date"
    if low >= 1500 and high <= 2200:
        return "year"
    words = set(names.split_words(str(column.name)))
    for part, (vocabulary, minimum, maximum) in _NAMED_PARTS.items():
        if words and words <= vocabulary and minimum <= low and high <= maximum:
            return part
    return "number"


def _parse_part(column: pd.Series, part: TimePart) -> pd.Series:
    """Return datetimes for a date, timedeltas for a clock time, and floats for any other part."""
    if column.dtype.kind == "M":
        return column.dt.tz_convert(None) if column.dt.tz else column
    if column.dtype.kind == "m":
        return column
    if column.dtype.kind in "iuf":
        if part == "date":
            return _to_datetime(column.astype("str").str.removesuffix(".0"), "%Y%m%d")
        return column.astype(float).where(np.isfinite)

    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct, name=column.name).astype("str").str.strip()
    match part:
        case "date":
            parsed = _parse_dates(text.str.replace(f"^{WEEKDAY}", "", regex=True))
        case "clock":
            parsed = _parse_clock_times(text)
        case "month":
            parsed = text.str.lower().str.rstrip(".").map(_MONTH_NUMBERS).astype(float)
        case _:
            parsed = pd.to_numeric(text.str.lstrip("Qq"), errors="coerce").astype(float)
    if parsed.isna().mean() > MAX_INVALID_FRACTION:
        code = int(parsed.isna().to_numpy().argmax())
        raise DataError(
            f"Row {(codes == code).argmax() + 1} of “{column.name}” holds "
            f"“{text.iloc[code][:40]}”, which is not a date or a time. Correct it, or choose "
            "another time column."
        )
    return parsed.reindex(codes).set_axis(column.index)


def _combine_parts(parts: dict[TimePart, pd.Series]) -> pd.Series:
    if "date" in parts:
        times = parts["date"]
    elif "year" in parts:
        first_month = 3 * parts["quarter"] - 2 if "quarter" in parts else 1
        fields = {"month": parts.get("month", first_month), "day": parts.get("day", 1)}
        times = pd.to_datetime(pd.DataFrame({"year": parts["year"], **fields}), errors="coerce")
        if "week" in parts and "month" not in parts:
            times += pd.to_timedelta(parts["week"] - 1, unit="W")
    else:
        return parts["clock"] + REFERENCE_DATE
    if "clock" in parts:
        return times.dt.normalize() + parts["clock"]
    if "hour" in parts:
        minutes = 60 * parts["hour"] + parts.get("minute", 0)
        return times.dt.normalize() + pd.to_timedelta(minutes, unit="min")
    return times


def _parse_dates(text: pd.Series) -> pd.Series:
    """Parse distinct strings, given in order of first appearance."""
    if text.head(SAMPLE_ROW_COUNT).str.match(_NUMERIC_DATE).mean() > 0.5:
        return _parse_day_month_dates(text)
    if text.head(SAMPLE_ROW_COUNT).str.match(_YEAR_AND_PERIOD).mean() > 0.5:
        fields = text.str.extract(_YEAR_AND_PERIOD)
        period: TimePart = "quarter" if fields[1].str.lower().eq("q").any() else "week"
        return _combine_parts({"year": fields[0].astype(float), period: fields[2].astype(float)})
    times = _to_datetime(text, "ISO8601")
    if times.isna().mean() > MAX_INVALID_FRACTION:
        # The general parser would read the two digits of “Jan-24” as a day.
        is_month_and_year = text.str.fullmatch(r"[A-Za-z]{3}-\d\d").all()
        return _to_datetime(text, "%b-%y" if is_month_and_year else "mixed")
    return times.fillna(_to_datetime(text[times.isna()], "mixed"))


def _parse_clock_times(text: pd.Series) -> pd.Series:
    return _to_datetime(f"{REFERENCE_DATE:%Y-%m-%d} " + text, "mixed") - REFERENCE_DATE


def _parse_day_month_dates(text: pd.Series) -> pd.Series:
    """Parse dates such as 03/04/2024. Raise DataError if the day-first and month-first readings
    are both valid, neither is sorted, and they order the rows differently."""
    fields = text.str.extract(_NUMERIC_DATE)
    century = pd.Series("20", text.index).where(fields[2] < "69", "19")
    year = fields[2].where(fields[2].str.len() == 4, century + fields[2])
    clock_codes, clock_text = pd.factorize(fields[3])
    clock = _parse_clock_times(pd.Series(clock_text)).reindex(clock_codes).set_axis(text.index)
    readings = [
        _to_datetime(year + "-" + fields[month] + "-" + fields[day], "%Y-%m-%d") + clock
        for day, month in ((0, 1), (1, 0))
    ]

    def is_sorted(times: pd.Series) -> bool:
        return times.dropna().is_monotonic_increasing or times.dropna().is_monotonic_decreasing

    def rank_reading(times: pd.Series) -> tuple[int, bool, pd.Timedelta]:
        return int(times.isna().sum()), not is_sorted(times), times.sort_values().diff().max()

    best, other = sorted(readings, key=rank_reading)
    if other.count() < best.count() or is_sorted(best) or best.rank().equals(other.rank()):
        return best
    raise DataError(
        f"Dates such as “{text.iloc[0]}” in “{text.name}” could have the day or the month first, "
        "which changes their order. Write them as 2024-03-31, or sort the rows and choose no "
        "time column."
    )


def _to_datetime(text: pd.Series, date_format: str) -> pd.Series:
    return pd.to_datetime(text, format=date_format, errors="coerce", utc=True).dt.tz_convert(None)
