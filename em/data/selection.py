"""The default choice of columns for each mode."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from em.data import names
from em.data.coin_detection import find_coin_layout
from em.data.coins import is_toss_column
from em.data.derived import find_derived_columns
from em.data.frequencies import find_frequency_column
from em.data.kinds import CATEGORICAL_TYPES, QUANTITATIVE_TYPES
from em.data.missingness import find_structural_blanks
from em.data.reserved_columns import (
    find_battery,
    find_label_columns,
    find_sampling_weight,
    list_available_columns,
)
from em.data.series import (
    HEAD_ROW_COUNT,
    MAX_CATEGORIES,
    has_at_most_distinct,
    is_count,
    is_numeric,
)
from em.data.series_layout import find_series_layout
from em.data.table import Mode, Selection, Table, cache_per_table
from em.text import format_list

type CandidateRole = Literal[
    "numeric", "counts", "categorical", "label", "time", "sequence", "tosses", "toss"
]

_MAX_COARSE_LEVELS = 10
_MIN_ROWS_FOR_COARSENESS = 100
_MIN_MIXED_CATEGORICAL_COLUMNS = 2
_MIN_EXPOSURE_CORRELATION = 0.2
_MIN_REPLICATES, _MIN_ROWS_FOR_DESIGN = 5, 40
_REQUIREMENTS: dict[Mode, str] = {
    "coins": "heads and tosses, successes and failures, or runs such as HTTH",
    "counts": "a column of counts",
    "missing": "a column of numbers",
    "clusters": "a column of numbers",
    "survey": "two or more columns of answers or categories",
    "sequences": "a column of numbers or categories",
}


@cache_per_table
def list_candidate_columns(table: Table, role: CandidateRole, /) -> list[str]:
    """Return every column that could have `role`, whether or not it is selected by default."""

    def is_candidate(name: str) -> bool:
        column, kind = table.frame[name], table.kinds[name]
        match role:
            case "numeric":
                return is_numeric(column)
            case "counts":
                return is_count(column)
            case "categorical" | "label":
                return kind != "constant" and has_at_most_distinct(column, MAX_CATEGORIES)
            case "time":
                return kind == "date" or is_numeric(column)
            case "sequence":
                return kind != "measurement" and not column.head(HEAD_ROW_COUNT).is_unique
            case "tosses":
                return kind == "tosses"
            case "toss":
                return is_toss_column(column)

    return [name for name, kind in table.kinds.items() if kind != "empty" and is_candidate(name)]


@cache_per_table
def select_columns(table: Table, mode: Mode, /) -> Selection | None:
    """Return the default selection for `mode`, or None if the table has no suitable column."""
    if mode in table.selections:
        return table.selections[mode]
    selection = _SELECTORS[mode](table)
    if selection is None or not selection.columns:
        return None
    weight = None if mode == "sequences" or selection.frequency else find_sampling_weight(table)
    return replace(selection, label=_select_label(table, selection), sampling_weight=weight)


def explain_unsuitable_mode(table: Table, mode: Mode) -> str:
    """Return page text on what `mode` needs and which columns the table has."""
    columns = format_list((f"“{name}”" for name in table.frame.columns), 7)
    return f"This page needs {_REQUIREMENTS[mode]}, and found none in “{table.name}” ({columns})."


@cache_per_table
def find_misleading_columns(table: Table, /) -> dict[str, str]:
    """Return the columns that would create spurious groups, each with a reason clause."""
    columns = _select_quantities(table).columns
    reasons = {
        name: f"it is worked out from “{x}” and “{y}”"
        for name, (x, y) in find_derived_columns(table, columns).items()
    }
    coarse = [
        name for name in columns if has_at_most_distinct(table.frame[name], _MAX_COARSE_LEVELS)
    ]
    is_minority = len(coarse) <= len(columns) / 2
    if len(table.frame) > _MIN_ROWS_FOR_COARSENESS and is_minority:
        if _is_mixed(table):  # Counts then have their own distribution.
            coarse = [name for name in coarse if table.kinds[name] != "count"]
        reasons |= dict.fromkeys(coarse, "it has only a few different values")
    factors = _find_design_factors(table)
    if not set(columns) <= set(factors):
        reasons |= dict.fromkeys(factors, "its values are equally frequent, so they were planned")
    return reasons


@cache_per_table
def _find_design_factors(table: Table, /) -> list[str]:
    """Return the columns whose few levels are exactly equally frequent, as in an experiment."""
    factors = []
    for name in list_available_columns(table, *QUANTITATIVE_TYPES, *CATEGORICAL_TYPES):
        if has_at_most_distinct(table.frame[name], MAX_CATEGORIES) and name not in find_battery(
            table
        ):
            counts = table.frame[name].value_counts()
            is_balanced = counts.min() == counts.max() >= _MIN_REPLICATES
            if is_balanced and len(table.frame) >= _MIN_ROWS_FOR_DESIGN:
                factors.append(name)
    return factors


@cache_per_table
def list_items(table: Table, /) -> list[str]:
    """Return the categorical columns, without the background questions of a questionnaire."""
    columns = list_available_columns(table, *CATEGORICAL_TYPES)
    if not is_questionnaire(table):
        return columns
    battery = find_battery(table)
    return [
        name
        for name in columns
        if not names.is_named(name, "demographic")
        and (name in battery or table.kinds[name] == "rating" or "?" in name)
    ]


@cache_per_table
def is_questionnaire(table: Table, /) -> bool:
    """Return whether a battery of items outnumbers the measured, non-demographic columns."""
    available = set(list_available_columns(table, *CATEGORICAL_TYPES))
    quantities = [
        name
        for name in list_available_columns(table, *QUANTITATIVE_TYPES)
        if not names.is_named(name, "demographic")
    ]
    item_count = len(available.intersection(find_battery(table)))
    return item_count > 0 and item_count >= 5 * len(quantities)


def _is_mixed(table: Table) -> bool:
    """A single categorical column beside measurements is compared with the groups, not fitted."""
    return len(_list_observed_items(table)) >= _MIN_MIXED_CATEGORICAL_COLUMNS


def _list_observed_items(table: Table) -> list[str]:
    """Sex is a known division that would double every group, so it describes them instead."""
    return [
        name
        for name in list_items(table)
        if name not in _find_design_factors(table) and not names.is_named(name, "sex")
    ]


def _sort_by_position(table: Table, columns: list[str]) -> tuple[str, ...]:
    selected = set(columns)
    return tuple(name for name in table.kinds if name in selected)


def _select_quantities(table: Table) -> Selection:
    """Select measurements and counts; failing those, numeric ratings; failing those, constants."""
    frame = table.frame
    ratings = [name for name in list_items(table) if is_numeric(frame[name])]
    columns = list_available_columns(table, *QUANTITATIVE_TYPES)
    if is_questionnaire(table) and ratings:
        columns = []
    constants = [
        name for name in list_available_columns(table, "constant") if is_numeric(frame[name])
    ]
    columns = columns or ratings or constants
    if (
        len(columns) == 2
        and frame[columns[0]].is_monotonic_increasing
        and frame[columns[0]].is_unique
    ):
        values, counts = columns
        is_named = names.ends_with(counts, "frequency") and is_count(frame[counts])
        if is_named or find_frequency_column(table, [values], by_shape=True) == counts:
            return Selection((values,), frequency=counts)
    return Selection(tuple(columns))


def _select_for_missing(table: Table) -> Selection:
    selection = _select_quantities(table)
    if selection.frequency:
        return selection
    columns = [*selection.columns, *list_available_columns(table, *CATEGORICAL_TYPES)]
    if is_questionnaire(table):
        columns += list_available_columns(table, *QUANTITATIVE_TYPES)
    columns = [name for name in columns if name not in find_structural_blanks(table)] or columns
    return Selection(_sort_by_position(table, columns))


def _select_measurements(table: Table) -> Selection:
    selection, misleading = _select_quantities(table), find_misleading_columns(table)
    return replace(selection, columns=tuple(n for n in selection.columns if n not in misleading))


def _select_for_clusters(table: Table) -> Selection:
    selection = _select_measurements(table)
    if not selection.columns or selection.frequency or not _is_mixed(table):
        return selection
    return Selection(_sort_by_position(table, [*selection.columns, *_list_observed_items(table)]))


def _select_for_counts(table: Table) -> Selection | None:
    columns: list[str] = []
    for kind in ("count", "measurement", "rating", "category"):
        columns += [n for n in list_available_columns(table, kind) if is_count(table.frame[n])]
    if not columns:
        return None
    first = _sort_by_position(table, columns)[0]
    if frequency := find_frequency_column(table, [first], by_shape=True):
        return Selection((first,), frequency=frequency)
    columns.sort(key=lambda n: (names.mentions(n, "exposure"), not names.mentions(n, "count")))
    return Selection((columns[0],), exposure=_find_exposure(table, columns[0]))


def _find_exposure(table: Table, counts: str) -> str | None:
    """Return a positive column, named like an exposure, with which `counts` increases."""
    frame = table.frame.head(HEAD_ROW_COUNT)
    for name in list_available_columns(table, *QUANTITATIVE_TYPES):
        if name == counts or not table.frame[name].min() > 0:
            continue
        if "exposure" in names.split_words(name):
            return name
        if names.mentions(name, "exposure"):
            with np.errstate(all="ignore"):
                if frame[counts].rank().corr(frame[name].rank()) > _MIN_EXPOSURE_CORRELATION:
                    return name
    return None


def _select_for_survey(table: Table) -> Selection | None:
    columns = list_items(table)
    if len(columns) < 2:
        return None
    return Selection(tuple(columns), frequency=find_frequency_column(table, columns))


def _select_for_sequences(table: Table) -> Selection:
    layout = find_series_layout(table)
    index_columns = {*layout.time, *layout.sequence}
    columns = [name for name in _select_measurements(table).columns if name not in index_columns]
    emission = "gaussian"
    if all(table.kinds[name] in CATEGORICAL_TYPES for name in columns):
        columns = [name for name in list_items(table) if name not in index_columns][:1]
        emission = "categorical"
    elif len(columns) == 1 and table.kinds[columns[0]] == "count":
        is_event_count = names.mentions(columns[0], "count") or table.frame[columns[0]].min() <= 2
        emission = "poisson" if is_event_count else emission
    return Selection(
        tuple(columns),
        time=next(iter(layout.time), None),
        sequence=next(iter(layout.sequence), None),
        emission=emission,
    )


def _select_for_coins(table: Table) -> Selection | None:
    layout = find_coin_layout(table)
    if layout is None:
        return None
    frequency = None
    if layout.kind != "long":
        is_fixed = layout.kind != "heads_tosses" or table.kinds[layout.columns[1]] == "constant"
        frequency = find_frequency_column(table, layout.columns, by_shape=is_fixed)
    return Selection(layout.columns, frequency=frequency, coins=layout)


def _select_label(table: Table, selection: Selection) -> str | None:
    """Return a column of known groups to compare the result with."""
    used = {*selection.columns, selection.frequency, selection.sequence, selection.time}
    text_categories = [
        name
        for name in list_available_columns(table, "category")
        if not is_numeric(table.frame[name])
    ]
    candidates = [*find_label_columns(table), *text_categories]
    return next((name for name in candidates if name not in used), None)


_SELECTORS: dict[Mode, Callable[[Table], Selection | None]] = {
    "coins": _select_for_coins,
    "counts": _select_for_counts,
    "missing": _select_for_missing,
    "clusters": _select_for_clusters,
    "survey": _select_for_survey,
    "sequences": _select_for_sequences,
}
