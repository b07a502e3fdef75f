"""Ranking the modes by how likely each is to be the analysis that a table calls for."""

from collections.abc import Callable
from enum import IntEnum

from em.data import names
from em.data.coin_detection import find_named_layout
from em.data.kinds import QUANTITATIVE_TYPES
from em.data.missingness import find_structural_blanks
from em.data.reserved_columns import is_time_series, list_available_columns
from em.data.selection import is_questionnaire, list_items, select_columns
from em.data.table import MODES, Mode, Selection, Table, cache_per_table

_SUBSTANTIAL_MISSING_FRACTION = 1 / 8
"""Of one column's cells. With fewer, missing values are unlikely to be the subject."""
_PERVASIVE_MISSING_FRACTION = 0.15
"""Of all selected cells."""
_MIN_SURVEY_ITEMS = 3
_MAX_SMALLEST_COUNT = 5


class _Priority(IntEnum):
    """How specific the evidence for a mode is. Ties go to the earlier of `MODES`."""

    UNSUITABLE = 0
    COMPLETE_DATA = 1
    UNORDERED_ROWS = 2
    POSSIBLE = 3
    FEW_MISSING_VALUES = 4
    MEASUREMENTS = 5
    SINGLE_COUNT = 6
    TIME_SERIES = 7
    MANY_MISSING_VALUES = 8
    QUESTIONNAIRE = 9
    PERVASIVE_MISSING_VALUES = 10
    EXPLICIT_LAYOUT = 11


@cache_per_table
def rank_modes(table: Table, /) -> tuple[Mode, ...]:
    """Return the modes to recommend, best first."""
    if table.selections:
        return tuple(table.selections)
    priorities = {
        mode: _SCORERS[mode](table, selection)
        for mode in MODES
        if (selection := select_columns(table, mode))
    }
    suitable = [mode for mode, priority in priorities.items() if priority > _Priority.UNSUITABLE]
    return tuple(sorted(suitable, key=lambda mode: -priorities[mode]))


def _has_other_quantities(table: Table, selection: Selection) -> bool:
    used = {*selection.columns, selection.frequency, selection.exposure}
    return not used.issuperset(list_available_columns(table, *QUANTITATIVE_TYPES))


def _score_coins(table: Table, selection: Selection) -> _Priority:
    assert selection.coins is not None
    has_others = _has_other_quantities(table, selection)
    if selection.coins.kind == "wide":
        is_named = all(names.mentions(name, "tosses") for name in selection.columns)
        has_heads = table.frame[list(selection.columns)].head(100).isin(["H", "h"]).any(axis=None)
        return _Priority.EXPLICIT_LAYOUT if is_named or has_heads else _Priority.POSSIBLE
    if selection.coins.kind == "long":
        is_alone = not has_others and len(list_items(table)) < _MIN_SURVEY_ITEMS
        return _Priority.EXPLICIT_LAYOUT if is_alone else _Priority.POSSIBLE
    if find_named_layout(table):
        return _Priority.EXPLICIT_LAYOUT
    if has_others or is_questionnaire(table):
        is_named = names.mentions(selection.columns[1], "tosses")
        return _Priority.POSSIBLE if is_named else _Priority.UNSUITABLE
    counts = select_columns(table, "counts")
    return _Priority.POSSIBLE if counts and counts.exposure else _Priority.SINGLE_COUNT


def _score_counts(table: Table, selection: Selection) -> _Priority:
    (name,) = selection.columns
    is_named = names.mentions(name, "count")
    if _has_other_quantities(table, selection):
        return _Priority.POSSIBLE if is_named else _Priority.UNSUITABLE
    if selection.exposure:
        return _Priority.SINGLE_COUNT
    if len(list_items(table)) >= _MIN_SURVEY_ITEMS:
        return _Priority.POSSIBLE if is_named else _Priority.UNSUITABLE
    is_small = table.kinds[name] != "measurement" and table.frame[name].min() <= _MAX_SMALLEST_COUNT
    return _Priority.SINGLE_COUNT if is_named or is_small else _Priority.POSSIBLE


def _score_survey(table: Table, selection: Selection) -> _Priority:
    if len(selection.columns) < _MIN_SURVEY_ITEMS:
        return (
            _Priority.POSSIBLE
            if not _has_other_quantities(table, selection)
            else _Priority.UNSUITABLE
        )
    if is_questionnaire(table) or not _has_other_quantities(table, selection):
        return _Priority.QUESTIONNAIRE
    return _Priority.POSSIBLE


def _score_missing(table: Table, selection: Selection) -> _Priority:
    columns = [name for name in selection.columns if name not in find_structural_blanks(table)]
    fractions = table.frame[columns].isna().mean()
    if not fractions.any():
        return _Priority.COMPLETE_DATA
    if fractions.mean() >= _PERVASIVE_MISSING_FRACTION:
        return _Priority.PERVASIVE_MISSING_VALUES
    if fractions.max() >= _SUBSTANTIAL_MISSING_FRACTION:
        return _Priority.MANY_MISSING_VALUES
    return _Priority.FEW_MISSING_VALUES


def _score_sequences(table: Table, selection: Selection) -> _Priority:
    clusters = select_columns(table, "clusters")
    if clusters and clusters.frequency:
        return _Priority.UNSUITABLE
    if not is_time_series(table):
        return _Priority.UNORDERED_ROWS
    # Rows with their own IDs are separate cases that happen to be dated.
    has_case_ids = any(
        kind == "id" and table.frame[name].dtype.kind == "O" and table.frame[name].is_unique
        for name, kind in table.kinds.items()
    )
    return _Priority.POSSIBLE if has_case_ids else _Priority.TIME_SERIES


_SCORERS: dict[Mode, Callable[[Table, Selection], _Priority]] = {
    "coins": _score_coins,
    "counts": _score_counts,
    "missing": _score_missing,
    "clusters": lambda table, selection: _Priority.MEASUREMENTS,
    "survey": _score_survey,
    "sequences": _score_sequences,
}
