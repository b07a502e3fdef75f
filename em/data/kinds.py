"""Column type inference. The values decide; a name only breaks a tie between plausible types."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from em.data import names
from em.data.metadata import ColumnMetadata, ColumnType
from em.data.reading.patterns import DATE, TOSS_SEQUENCE
from em.data.series import (
    HEAD_ROW_COUNT,
    MAX_CATEGORIES,
    has_at_most_distinct,
    is_count,
    is_integer_valued,
    is_numeric,
)

TYPE_TITLES: dict[ColumnType, str] = {
    "measurement": "Measurement",
    "count": "Count",
    "rating": "Rating",
    "category": "Category",
    "duration": "Duration",
    "date": "Date",
    "id": "ID",
    "text": "Text",
    "tosses": "Runs of tosses",
    "constant": "One value only",
    "empty": "Empty",
}
QUANTITATIVE_TYPES: tuple[ColumnType, ...] = ("measurement", "count", "duration")
CATEGORICAL_TYPES: tuple[ColumnType, ...] = ("rating", "category")

_MIN_ROWS_FOR_LEVELS = 11
"""In a shorter column, few distinct values are no evidence of a category or a rating."""
_MIN_RATING, _MAX_RATING = -5, 10
_MIN_BATTERY_SIZE = 3
_MIN_SCALE_END_FRACTION = 0.02
_MIN_ID_DIGITS, _MIN_PREFIXED_ID_DIGITS, _MIN_SERIAL_DIGITS = 5, 7, 11
_MIN_ROWS_FOR_SHAPE = 50
_MIN_EXPECTED_COLLISIONS = 10
_KS_CRITICAL_VALUE = 1.95
"""The Kolmogorov-Smirnov statistic times sqrt(n) at the 0.1% level."""
_MAX_FREQUENCY_TABLE_ROWS = 200
_DAYS_PER_YEAR = 366
_MIN_EQUAL_REPEAT_FRACTION = 0.7
_MIN_SERIAL_DATE, _MAX_SERIAL_DATE = 18_264, 54_789  # The years 1950 to 2050.
_MAX_SMALLEST_COUNT, _MAX_MEDIAN_COUNT = 5, 200


@dataclass(frozen=True)
class InferredType:
    """A column's type, and page text that explains it."""

    type: ColumnType
    reason: str


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def infer_column_types(
    frame: pd.DataFrame, metadata: Mapping[str, ColumnMetadata]
) -> dict[str, InferredType]:
    """Return the type of each column of `frame`. A type declared in `metadata` is kept."""
    rating_scales = _find_rating_scales(frame)
    types = {}
    for name in frame.columns:
        column, declared = frame[name], metadata.get(name) or ColumnMetadata()
        observed = column.dropna() if column.hasnans else column
        if observed.empty:
            types[name] = InferredType("empty", "Every cell is empty.")
        elif declared.declared_type:
            types[name] = InferredType(declared.declared_type, declared.type_reason)
        elif name in rating_scales:
            low, high = rating_scales[name]
            reason = f"One of several columns on a scale of {low:g} to {high:g}."
            types[name] = InferredType("rating", reason)
        else:
            types[name] = _infer_type(name, observed, declared, has_missing=column.hasnans)
    if _is_frequency_table(frame, types):
        types[frame.columns[0]] = InferredType("count", "The values of a frequency table.")
    return types


@np.errstate(over="ignore", invalid="ignore")
def is_histogram_shaped(counts: pd.Series) -> bool:
    """Return whether `counts` rise and fall smoothly, where a time series would oscillate."""
    values = counts.dropna().to_numpy(dtype=float)
    if not len(values) or not np.isfinite(values).all():
        return False
    total_variation = np.abs(np.diff(values, prepend=0, append=0)).sum()
    return bool(values[-1] <= values.max() / 3 and total_variation <= 3.5 * values.max())


def _infer_type(
    name: str, observed: pd.Series, metadata: ColumnMetadata, has_missing: bool
) -> InferredType:
    if observed.dtype.kind in "mM":
        return InferredType("date", "The cells are stored as dates.")
    if not is_numeric(observed):
        return _infer_text_type(name, observed.astype("str"))
    if len(observed) > 1 and has_at_most_distinct(observed, 1):
        return InferredType("constant", "Every row has the same value.")
    if _is_time_index(name, observed):
        return InferredType("date", "It advances steadily, and is named like a time.")
    if not is_integer_valued(observed):
        return InferredType("measurement", "Numbers with decimals.")
    values = observed.to_numpy(dtype=float)
    if metadata.value_labels and has_at_most_distinct(observed, _MAX_RATING + 1):
        return InferredType("rating", "A few whole numbers, with labels.")
    inferred = None
    if not metadata.unit and np.isfinite(values).all():
        inferred = _infer_calendar_type(name, values) or _infer_id_type(name, values, has_missing)
    return inferred or _infer_integer_type(name, observed, metadata.unit)


def _infer_text_type(name: str, text: pd.Series) -> InferredType:
    head = text.head(HEAD_ROW_COUNT).str.strip()
    # A few mistyped sequences must not hide the column, because the fit reports their rows.
    is_tosses = head.str.fullmatch(TOSS_SEQUENCE).mean() >= 0.75 and head.str.len().max() > 1
    if is_tosses and not (names.ends_with(name, "id") and head.is_unique):
        return InferredType("tosses", "Runs of H and T, or of 1 and 0.")
    if head.str.fullmatch(DATE).mean() >= 0.9:
        return InferredType("date", "The cells are dates or times of day.")
    if len(text) > 1 and has_at_most_distinct(text, 1):
        return InferredType("constant", "Every row has the same value.")
    if len(head) > 2 and head.is_unique:
        if head.str.count(" ").median() > 3:
            return InferredType("text", "Sentences that differ from row to row.")
        return InferredType("id", "Every row has a different value.")
    is_id_name = names.is_id_name(name)
    if has_at_most_distinct(text, MAX_CATEGORIES):
        if is_id_name and head.str.contains("[0-9]").all():
            return InferredType("id", "Repeated codes, named like an ID.")
        return InferredType("category", f"{text.nunique()} different answers.")
    if is_id_name:
        return InferredType("id", "Repeated codes, named like an ID.")
    return InferredType("text", f"More than {MAX_CATEGORIES} different answers.")


def _infer_calendar_type(name: str, values: np.ndarray) -> InferredType | None:
    low, high = values.min(), values.max()
    if low >= 15000101 and high <= 22001231:
        months, days = values // 100 % 100, values % 100
        if ((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all():
            return InferredType("date", "Dates written as 20240131.")
    if low >= 1900 and high <= 2050 and _is_dense(values) and not names.mentions(name, "count"):
        return InferredType("date", "Consecutive years.")
    if not names.ends_with(name, "calendar"):
        return None
    if low >= 1500 and high <= 2200:
        return InferredType("date", "Years, named like a date.")
    if names.is_named(name, "calendar") and _MIN_SERIAL_DATE <= low <= high <= _MAX_SERIAL_DATE:
        return InferredType("date", "A spreadsheet's day numbers, named like a date.")
    is_date_part = low >= 0 and (high <= _DAYS_PER_YEAR or (np.diff(values) >= 0).mean() > 0.9)
    if names.is_named(name, "calendar") and is_date_part and not _is_bell_shaped(values):
        return InferredType("date", "Whole numbers, named like part of a date.")
    return None


def _infer_id_type(name: str, values: np.ndarray, has_missing: bool) -> InferredType | None:
    if values.min() < 0:
        return None
    if _is_row_counter(values) and not names.is_named(name, "heads"):
        return InferredType("id", "It counts up by one.")
    head = values[:HEAD_ROW_COUNT]
    if _is_cyclic(head):
        return InferredType("id", "It steps through the same numbers in a fixed order.")
    if _has_equal_repeats(head):
        return InferredType("id", "Consecutive numbers that each occur equally often.")
    is_distinct = len(np.unique(head)) == len(head)
    may_be_serial = is_distinct and not has_missing and not names.mentions(name, "measure")
    if may_be_serial and (reason := _explain_serial_numbers(head)):
        return InferredType("id", reason)
    is_long = values.min() >= 1000
    is_id_name = (
        names.is_id_name(name)
        or names.is_named(name, "unit")
        or (is_long and names.is_named(name, "numbered"))
        or (name.lower().endswith("id") and (is_long or (is_distinct and len(head) > 20)))
    )
    is_binary = len(values) >= _MIN_ROWS_FOR_LEVELS and values.max() == 1
    if is_id_name and not is_binary and not names.is_label_name(name) and not _is_bell_shaped(head):
        return InferredType("id", "Whole numbers, named like an ID.")
    return None


def _infer_integer_type(name: str, observed: pd.Series, unit: str) -> InferredType:
    low, high = observed.min(), observed.max()
    is_nominal_name = names.is_label_name(name) or names.ends_with(name, "nominal")
    if (
        is_nominal_name
        and has_at_most_distinct(observed, MAX_CATEGORIES)
        and (high <= MAX_CATEGORIES or not _is_bell_shaped(observed.to_numpy()))
    ):
        return InferredType("category", "A few whole numbers, named like a category.")
    if len(observed) >= _MIN_ROWS_FOR_LEVELS and not unit:
        if low >= -1 and high <= 2 and has_at_most_distinct(observed, 2):
            return InferredType("category", "Two different values.")
        is_count_name = names.mentions(name, "count") or names.mentions(name, "heads")
        if low == 1 and high <= _MAX_RATING and not is_count_name and _ends_abruptly(observed):
            return InferredType("rating", f"Whole numbers from 1 to {high:g}.")
    if low < 0 or unit:
        return InferredType("measurement", f"Numbers in {unit}." if unit else "Signed numbers.")
    if not names.mentions(name, "count") and not has_at_most_distinct(observed, _MAX_RATING):
        if low > max(_MAX_SMALLEST_COUNT, observed.std()):
            return InferredType("measurement", "Whole numbers, all well above zero.")
        if observed.head(HEAD_ROW_COUNT).median() > _MAX_MEDIAN_COUNT:
            return InferredType("measurement", "Large whole numbers.")
    return InferredType("count", "Whole numbers from zero up.")


def _find_rating_scales(frame: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Return the scale's ends for each column of a battery: three or more on the same scale."""
    if len(frame) < _MIN_ROWS_FOR_LEVELS:
        return {}
    ranges = {}
    for name, column in frame.items():
        head = column.head(HEAD_ROW_COUNT)
        if is_numeric(column) and head.max() <= _MAX_RATING and is_integer_valued(column):
            low, high = float(column.min()), float(column.max())
            if low >= _MIN_RATING and low + 2 <= high <= _MAX_RATING and head.nunique() > 2:
                ranges[str(name)] = (low, high)
    # Counts also start at zero, but their upper tails fade out.
    scale_counts = Counter(
        ends for name, ends in ranges.items() if ends[0] != 0 or _ends_abruptly(frame[name])
    )
    scales: dict[str, tuple[float, float]] = {}
    for (low, high), count in reversed(scale_counts.most_common()):
        members = [
            name
            for name, (own_low, own_high) in ranges.items()
            if low <= own_low and own_high <= high and (own_high - own_low) >= 0.6 * (high - low)
        ]
        if count >= _MIN_BATTERY_SIZE or (low == 1 and len(members) >= _MIN_BATTERY_SIZE):
            scales |= dict.fromkeys(members, (low, high))
    return scales


def _ends_abruptly(column: pd.Series) -> bool:
    """Return whether the maximum is frequent, as at the end of a scale and unlike in a tail."""
    count = int((column == column.max()).sum())
    return count >= max(2, _MIN_SCALE_END_FRACTION * column.count())


def _is_dense(values: np.ndarray) -> bool:
    """Return whether most of the distinct values are consecutive integers."""
    steps = np.diff(np.unique(values))
    return bool(len(steps) and np.median(steps) == 1)


def _compute_uniform_advantage(values: np.ndarray) -> float:
    """Return the mean log-likelihood of a fitted uniform minus that of a fitted normal."""
    return float(np.log(values.std() * np.sqrt(2 * np.pi * np.e) / (np.ptp(values) + 1)))


def _is_bell_shaped(values: np.ndarray) -> bool:
    """Return whether repeated consecutive integers form a smooth peak, as identifiers do not."""
    levels, counts = np.unique(values, return_counts=True)
    if len(values) < _MIN_ROWS_FOR_SHAPE or not 5 < len(levels) <= len(values) / 2:
        return False
    is_smooth = np.corrcoef(counts[:-1], counts[1:])[0, 1] > 0.3
    return bool(is_smooth and _is_dense(levels) and _compute_uniform_advantage(values) < 0)


def _is_row_counter(values: np.ndarray) -> bool:
    """Row numbers increase by one, except where rows were deleted."""
    if len(values) < 4 or (np.diff(values[:HEAD_ROW_COUNT]) <= 0).any():
        return False
    if len(values) < 2 * _MIN_ROWS_FOR_LEVELS and values[0] % 100 > 1:  # Such as heights 58 to 72.
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and (steps == 1).mean() >= 0.8)


def _is_cyclic(values: np.ndarray) -> bool:
    """Return whether `values` cycle through consecutive integers: 1, 2, 3, 1, 2, 3."""
    if len(values) < 2 * _MIN_ROWS_FOR_LEVELS or np.ptp(values) < 2:
        return False
    steps = np.diff(values)
    is_restart = (steps < 0) & (values[1:] == values.min())
    return bool(((steps == 1) | is_restart).mean() >= 0.95)


def _has_equal_repeats(values: np.ndarray) -> bool:
    """Return whether many consecutive integers repeat equally often, as subjects' numbers do."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _MAX_RATING or not _is_dense(levels):
        return False
    modal_count = np.bincount(counts).argmax()
    return bool(modal_count > 1 and (counts == modal_count).mean() >= _MIN_EQUAL_REPEAT_FRACTION)


def _explain_serial_numbers(values: np.ndarray) -> str:
    """Return why the distinct integers `values` are serial numbers, or "" if they may be data."""
    count = len(values)
    if count < 2 * _MIN_ROWS_FOR_LEVELS:
        return ""
    ordered = np.sort(values)
    step = np.gcd.reduce(np.diff(ordered).clip(max=2**53).astype(np.int64))
    if step == 1 and count**2 / (2 * np.ptp(values)) > _MIN_EXPECTED_COLLISIONS:
        return "No value repeats, although so many in so small a range would."
    digit_count = len(f"{ordered[0]:.0f}")
    if step != 1 or digit_count != len(f"{ordered[-1]:.0f}") or digit_count < _MIN_ID_DIGITS:
        return ""
    blocks = [ordered]
    if digit_count >= _MIN_PREFIXED_ID_DIGITS:  # A site or year prefix puts IDs in distant blocks.
        blocks = np.split(ordered, np.flatnonzero(np.diff(ordered) > np.ptp(ordered) / 10) + 1)
    is_uniform = count >= _MIN_ROWS_FOR_SHAPE and all(map(_is_uniform, blocks))
    if is_uniform or (digit_count >= _MIN_SERIAL_DIGITS and np.ptp(ordered) < ordered[0] / 100):
        return f"Different {digit_count}-digit numbers, spread evenly like serial numbers."
    return ""


def _is_uniform(ordered: np.ndarray) -> bool:
    """Return whether sorted values fit a uniform distribution, and better than a normal one."""
    if len(ordered) < 2 * _MIN_ROWS_FOR_LEVELS:
        return False
    quantiles = (ordered - ordered[0]) / np.ptp(ordered)
    distance = np.abs(quantiles - np.linspace(0, 1, len(ordered))).max()
    is_close = distance * np.sqrt(len(ordered)) < _KS_CRITICAL_VALUE
    return bool(is_close and _compute_uniform_advantage(ordered) > 0.1)


def _is_time_index(name: str, observed: pd.Series) -> bool:
    """A `time` that advances or repeats evenly orders the rows; a scattered one was measured."""
    if not (
        names.is_named(name, "time") or names.split_words(name)[:1] in (["time"], ["timestamp"])
    ):
        return False
    finite = observed[np.isfinite(observed)]
    steps = np.diff(np.sort(finite.unique()))
    if len(steps) < 2:
        return False
    is_increasing = (np.diff(finite.to_numpy()) > 0).mean() >= 0.8
    repeat_counts = finite.value_counts()
    is_balanced = np.allclose(steps, steps[0]) and repeat_counts.max() - repeat_counts.min() <= 1
    return bool(is_increasing or is_balanced)


def _is_frequency_table(frame: pd.DataFrame, types: dict[str, InferredType]) -> bool:
    """In a frequency table the first column counts up like a row number, but is the data."""
    if not types or len(frame) > _MAX_FREQUENCY_TABLE_ROWS:
        return False
    first, *others = types
    varying = [name for name in others if types[name].type != "constant"]
    if types[first].type != "id" or len(varying) != 1 or not is_count(frame[varying[0]]):
        return False
    if not is_count(frame[first]) or names.is_id_name(first) or names.is_named(first, "unit"):
        return False
    if not frame[first].is_unique:
        return False
    if "freq" in varying[0].lower() or names.mentions(first, "heads"):
        return True
    is_plausible = frame[first].min() == 0 or names.mentions(varying[0], "frequency")
    return bool(is_plausible and is_histogram_shaped(frame[varying[0]]))
