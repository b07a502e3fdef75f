"""Detecting binomial data and its layout."""

from itertools import permutations

import numpy as np
import pandas as pd

from em.data import names
from em.data.coins import CoinLayout, is_toss_column
from em.data.kinds import QUANTITATIVE_TYPES
from em.data.reserved_columns import list_available_columns
from em.data.series import HEAD_ROW_COUNT, is_count, is_numeric
from em.data.table import Table, cache_per_table

_MAX_NAMED_COLUMNS, _MAX_UNNAMED_COLUMNS = 100, 10
_MAX_FRACTIONAL_FRACTION = 0.3
_MAX_INVALID_FRACTION = 0.34
_MIN_WIDE_COLUMNS = 3
_MIN_MODAL_FRACTION = 0.2
_MIN_CORRELATION, _MIN_ROWS_FOR_CORRELATION = 0.3, 20
_ROUND_NUMBER = 5
_MAX_SMALLEST_SUCCESS_COUNT = 5


def find_coin_layout(table: Table) -> CoinLayout | None:
    """Return the most likely layout of successes and trials, or None if there is none."""
    return find_named_layout(table) or _find_toss_layout(table) or _find_bounded_layout(table)


@cache_per_table
def find_named_layout(table: Table, /) -> CoinLayout | None:
    """Find columns named as successes and trials. The fit reports any invalid row."""
    frame = table.frame
    if sequences := list_available_columns(table, "tosses"):
        return CoinLayout("strings", (sequences[0],))
    quantities = list_available_columns(table, *QUANTITATIVE_TYPES)
    if len(quantities) == 1 and (maximum := table.get_metadata(quantities[0]).maximum):
        scores = frame[quantities[0]]
        if is_count(scores) and scores.max() <= maximum:
            return CoinLayout("fixed", (quantities[0],), maximum)
    available = list_available_columns(
        table, "count", "measurement", "rating", "category", "constant"
    )
    integer_columns = [
        name
        for name in available[:_MAX_NAMED_COLUMNS]
        if is_numeric(frame[name])
        and (table.kinds[name] != "rating" or len(available) <= 4)
        and (frame[name].head(HEAD_ROW_COUNT) % 1 > 0).mean() < _MAX_FRACTIONAL_FRACTION
    ]

    def list_named(topic: str) -> list[str]:
        return [name for name in integer_columns if names.mentions(name, topic)]

    # Defects are counted out of a total as successes are, but beside good items they are failures.
    outcomes = list_named("heads") + list_named("faults") + list_named("tails")
    # The smallest total comes first: the items inspected, not all that were produced.
    totals = sorted(list_named("tosses"), key=lambda name: frame[name].sum())
    pairs = [
        (outcome, total)
        for outcome in outcomes
        for total in totals
        if total not in outcomes
        and (
            "heads" in names.split_words(outcome)
            or (frame[outcome] > frame[total]).mean() <= _MAX_INVALID_FRACTION
        )
    ]
    failures = list_named("tails") + list_named("faults")
    sides = [(a, b) for a in list_named("heads") for b in failures if a != b]
    if sides and (not pairs or (frame[pairs[0][0]] > frame[pairs[0][1]]).any()):
        return CoinLayout("successes_failures", sides[0])
    return CoinLayout("heads_tosses", pairs[0]) if pairs else None


def _find_toss_layout(table: Table) -> CoinLayout | None:
    frame = table.frame
    available = list_available_columns(table, "category", "count", "constant")
    tosses = [name for name in available if is_toss_column(frame[name])]
    if len(tosses) >= _MIN_WIDE_COLUMNS:
        return CoinLayout("wide", tuple(tosses))
    if not tosses:
        return None
    repeated = [
        name
        for name, kind in table.kinds.items()
        if name not in tosses
        and kind not in ("measurement", "empty")
        and not frame[name].head(HEAD_ROW_COUNT).is_unique
    ]
    batches = [
        name for name in repeated if table.kinds[name] == "id" or names.mentions(name, "unit")
    ]
    if not batches and frame.shape[1] == 2:
        batches = repeated
    return CoinLayout("long", (tosses[0], batches[0])) if batches else None


def _find_bounded_layout(table: Table) -> CoinLayout | None:
    """Find two count columns of which the second behaves as the first one's number of trials."""
    frame = table.frame
    counts = [
        name
        for name in list_available_columns(table, "count", "measurement", "constant")
        if is_count(frame[name])
        and not names.ends_with(name, "calendar")
        and not names.mentions(name, "measure")
    ][:_MAX_UNNAMED_COLUMNS]
    pairs = [
        (successes, trials)
        for successes, trials in permutations(counts, 2)
        if table.kinds[successes] != "constant"
        and not (frame[successes] > frame[trials]).any()
        and not names.ends_with(trials, "frequency")
        and (
            table.kinds[trials] == "constant"
            or names.mentions(trials, "tosses")
            or _behaves_as_trials(frame[successes], frame[trials])
        )
    ]
    pairs.sort(key=lambda pair: table.kinds[pair[1]] != "constant")
    return CoinLayout("heads_tosses", pairs[0]) if pairs else None


def _behaves_as_trials(successes: pd.Series, trials: pd.Series) -> bool:
    """Trials are planned, so one value recurs, or else more of them bring more successes."""
    if successes.min() > _MAX_SMALLEST_SUCCESS_COUNT or successes.is_monotonic_increasing:
        return False
    modal_trials = trials.mode().iloc[0]
    is_planned = successes.min() == 0 or modal_trials % _ROUND_NUMBER == 0
    if (trials == modal_trials).mean() >= _MIN_MODAL_FRACTION and is_planned:
        return True
    # A shop number also correlates with sales, but its levels are equally frequent and never 0.
    frequencies = successes.value_counts()
    if successes.min() > 0 and frequencies.min() > max(2, frequencies.max() / 2):
        return False
    if len(successes) < _MIN_ROWS_FOR_CORRELATION:
        return False
    with np.errstate(all="ignore"):
        return bool(successes.rank().corr(trials.rank()) > _MIN_CORRELATION)
