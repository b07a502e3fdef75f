"""Columns that are not fitted in any mode, and the reason for each."""

from collections import Counter

import numpy as np
import pandas as pd

from em.data import names
from em.data.kinds import CATEGORICAL_TYPES, QUANTITATIVE_TYPES
from em.data.metadata import ColumnType
from em.data.series import (
    HEAD_ROW_COUNT,
    is_integer_valued,
    is_numeric,
)
from em.data.series_layout import find_series_layout
from em.data.table import Table, cache_per_table

_MIN_BATTERY_SIZE = 4
_MIN_ROWS_FOR_WEIGHTS = 30
_NORMALIZED_MEAN_TOLERANCE, _NAMED_MEAN_TOLERANCE = 2e-4, 0.05
_TYPE_REASONS: dict[ColumnType, str] = {
    "id": "An ID names a row and measures nothing.",
    "date": "A date is not a measurement.",
    "text": "Free text cannot be fitted.",
    "empty": "It is empty.",
}


@cache_per_table
def find_battery(table: Table, /) -> list[str]:
    """Return the columns that share their answers with others, if the table is a questionnaire.

    It is one if at least four such columns outnumber the remaining categorical columns.
    """
    categorical = [name for name, kind in table.kinds.items() if kind in CATEGORICAL_TYPES]
    levels = {name: set(table.frame[name].head(HEAD_ROW_COUNT).dropna()) for name in categorical}
    counts = Counter(level for found in levels.values() for level in found)
    battery = [
        name
        for name in categorical
        if sum(counts[level] > 1 for level in levels[name]) > 1
        or table.get_metadata(name).blank_value is not None
    ]
    return battery if len(battery) >= max(_MIN_BATTERY_SIZE, len(categorical) / 2) else []


@cache_per_table
def find_label_columns(table: Table, /) -> list[str]:
    """Return the columns of known groups, those that are named as the truth first."""
    labels = [
        name
        for name, kind in table.kinds.items()
        if names.is_label_name(name)
        and kind not in ("constant", "empty", "duration", "date")
        and _has_repeated_levels(table.frame[name])
        and not _is_item_of_battery(table, name)
    ]
    return sorted(labels, key=lambda name: "true" not in names.split_words(name))


@cache_per_table
def find_sampling_weight(table: Table, /) -> str | None:
    """Return a positive column that is named as a sampling weight, or normalised to mean 1."""
    for name, kind in table.kinds.items():
        column = table.frame[name]
        if kind not in ("measurement", "count") or not column.head(HEAD_ROW_COUNT).min() >= 0:
            continue
        is_weight_name = names.mentions(name, "weight")
        if names.mentions(name, "sampling_weight"):
            return name
        with np.errstate(over="ignore"):
            deviation = abs(column.mean() - 1)
        # The weight of a sample or a final weight may also be a mass, unless it averages about 1.
        if is_weight_name and (
            names.mentions(name, "sampling") or deviation < _NAMED_MEAN_TOLERANCE
        ):
            return name
        if kind == "measurement" and len(column) >= _MIN_ROWS_FOR_WEIGHTS and column.min() > 0:
            standard_error = column.std() / np.sqrt(len(column))
            is_normalized = deviation < min(_NORMALIZED_MEAN_TOLERANCE, standard_error / 100)
            if is_normalized and _count_quantitative(table) > 1:
                return name
    return None


@cache_per_table
def is_time_series(table: Table, /) -> bool:
    """Return whether the rows are evenly spaced in time. A grid of doses by replicate is not."""
    layout = find_series_layout(table)
    return layout.is_series and any(
        table.kinds[name] in ("date", "id")
        or names.mentions(name, "time")
        or names.mentions(name, "calendar")
        for name in layout.time
    )


@cache_per_table
def find_reserved_columns(table: Table, /) -> dict[str, str]:
    """Return page text for each column that is never an indicator by default."""
    layout = find_series_layout(table)
    is_questionnaire = bool(find_battery(table))
    has_scores = any(metadata.is_scale_score for metadata in table.metadata.values())
    reasons = {}
    for name, kind in table.kinds.items():
        metadata = table.get_metadata(name)
        if metadata.exclusion_reason:
            reasons[name] = metadata.exclusion_reason
        elif name in find_label_columns(table):
            reasons[name] = "Its name says that it holds known groups, to compare the result with."
        elif kind in _TYPE_REASONS:
            reasons[name] = _TYPE_REASONS[kind]
        elif name == find_sampling_weight(table):
            reasons[name] = "It looks like a sampling weight."
        elif is_time_series(table) and name in layout.time:
            reasons[name] = "It gives the order of the rows."
        elif is_time_series(table) and name in layout.sequence:
            reasons[name] = "It tells one series from another."
        elif is_questionnaire and _is_paradata(table, name):
            reasons[name] = "It describes how the questionnaire was filled in."
        elif has_scores and not metadata.is_scale_score:
            reasons[name] = "The scale scores are fitted instead."
        elif names.is_result(name) and not all(map(names.is_result, table.kinds)):
            reasons[name] = "It is a result of an earlier fit."
    return reasons


def list_available_columns(table: Table, *types: ColumnType) -> list[str]:
    """Return the columns of the given `types` that are not reserved, in table order."""
    reserved = find_reserved_columns(table)
    return [name for name, kind in table.kinds.items() if kind in types and name not in reserved]


def _has_repeated_levels(column: pd.Series) -> bool:
    if is_numeric(column) and not is_integer_valued(column):
        return False
    head = column.head(HEAD_ROW_COUNT)
    return head.nunique() <= max(_MIN_BATTERY_SIZE, 0.75 * len(head))


def _count_quantitative(table: Table) -> int:
    return sum(kind in QUANTITATIVE_TYPES for kind in table.kinds.values())


def _is_item_of_battery(table: Table, name: str) -> bool:
    """An item called `Class` or `Treatment` has exactly the ratings of the items around it."""
    others = [other for other in find_battery(table) if other != name]
    if table.kinds[name] != "rating" or name not in find_battery(table):
        return False
    if {"true", "truth", "label", "cluster", "group"} & set(names.split_words(name)):
        return False
    return _get_range(table.frame[name]) in {_get_range(table.frame[other]) for other in others}


def _get_range(column: pd.Series) -> tuple[float, float] | None:
    return (column.min(), column.max()) if is_numeric(column) else None


def _is_paradata(table: Table, name: str) -> bool:
    return table.kinds[name] != "rating" and "?" not in name and names.mentions(name, "paradata")
