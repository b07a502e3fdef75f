"""Categories that other columns determine.

A mixture treats categorical columns as independent within a component, so a fact that is recorded
in six columns would be counted six times and would get a component of its own.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from em.engine.params import Array

MAX_SAMPLE_ROWS = 20_000
SCREENED_ROW_COUNT = 100  # Nearly every pair of columns is ruled out on these.
MIN_ROW_COUNT = 50
MIN_CATEGORY_ROW_COUNT = 10  # both inside and outside the category
MIN_OVERLAP = 0.9  # fraction of a column's observed rows in which the parent is observed
MAX_MISMATCH_RATE = 0.01  # of the smaller of those two counts; allows for entry errors
MAX_P_VALUE = 1e-8  # a parent with many small categories determines any column by chance


class Implication(NamedTuple):
    """`column` has code `category` exactly when `parent` has one of `parent_categories`."""

    column: Hashable
    category: int
    parent: Hashable
    parent_categories: tuple[int, ...]


class Redundancy(NamedTuple):
    """`duplicates` maps each fully determined column to the column that determines it.
    `implications` lists the determined categories of the remaining columns."""

    duplicates: dict[Hashable, Hashable]
    implications: list[Implication]


def sample_rows(row_count: int, weights: Array | None) -> tuple[slice, Array]:
    """Return evenly spaced rows, at most MAX_SAMPLE_ROWS of them, and their weights."""
    rows = slice(None, None, 1 + row_count // MAX_SAMPLE_ROWS)
    return rows, (np.ones(row_count) if weights is None else weights)[rows]


def find_redundant_categories(codes: Mapping[Hashable, Array], sample_weight: Array) -> Redundancy:
    """Find the columns and single categories that another categorical column determines.

    Args:
        codes: category codes (row_count,) for each column, from 0, with NaN for a missing value.
        sample_weight: (row_count,) frequency of each row.

    Columns with more categories take precedence, then earlier columns. A parent category is never
    itself implied.
    """
    sizes = {name: int(np.nanmax(values, initial=0)) + 1 for name, values in codes.items()}
    # The code `size` stands for a missing value.
    filled = {name: np.nan_to_num(codes[name], nan=sizes[name]).astype(int) for name in codes}
    result = Redundancy({}, [])
    parents: dict[Hashable, set[int]] = {}  # with their implied categories
    for column in sorted(codes, key=lambda name: -sizes[name]):
        implied: dict[int, Implication] = {}
        for parent, implied_in_parent in parents.items():
            table = count_pairs(
                filled[column],
                filled[parent],
                (sizes[column] + 1, sizes[parent] + 1),
                sample_weight,
            )
            if table[:-1, :-1].sum() < MIN_OVERLAP * table[:-1].sum():
                continue
            for category, sources in _find_determined_categories(table[:-1, :-1]).items():
                if implied_in_parent.isdisjoint(sources):
                    implied.setdefault(category, Implication(column, category, parent, sources))
        if implied and len(implied) >= sizes[column] - 1:
            result.duplicates[column] = next(iter(implied.values())).parent
        else:
            result.implications.extend(implied.values())
            parents[column] = set(implied)
    return result


def count_pairs(first: Array, second: Array, shape: tuple[int, int], sample_weight: Array) -> Array:
    """Return the contingency table of the given `shape` for two integer arrays (row_count,)."""
    cells = first * shape[1] + second
    return np.bincount(cells, sample_weight, shape[0] * shape[1]).reshape(shape)


def _find_determined_categories(table: Array) -> dict[int, tuple[int, ...]]:
    """Map each determined row of a contingency `table` to the columns that make it up."""
    total, parent_totals = table.sum(), table.sum(axis=0)
    if total < MIN_ROW_COUNT:
        return {}
    smaller_sides = np.minimum(table.sum(axis=1), total - table.sum(axis=1))
    mismatches = np.minimum(table, parent_totals - table).sum(axis=1)
    is_exact = mismatches <= MAX_MISMATCH_RATE * smaller_sides
    if not is_exact.any():
        return {}
    # For an exact relation, the likelihood ratio against independence is the indicator's entropy.
    rates = smaller_sides / total
    statistics = -2 * total * (xlogy(rates, rates) + xlogy(1 - rates, 1 - rates))
    p_values = chdtrc(max(1, np.count_nonzero(parent_totals) - 1), statistics)
    is_supported = (smaller_sides >= MIN_CATEGORY_ROW_COUNT) & (p_values < MAX_P_VALUE)
    # When every category is determined, the well-supported ones vouch for the rare ones.
    is_determined = is_exact if is_exact.all() and is_supported.any() else is_exact & is_supported
    return {
        int(category): tuple(np.flatnonzero(2 * table[category] > parent_totals).tolist())
        for category in np.flatnonzero(is_determined)
    }


def is_binned_copy(codes: Array, values: Array) -> bool:
    """Return whether the categories `codes` are adjoining intervals of the numbers `values`.

    Both are (row_count,), with NaN for a missing value. Categories that a real gap in `values`
    separates are not bins.
    """
    if _sort_into_intervals(codes[:SCREENED_ROW_COUNT], values[:SCREENED_ROW_COUNT]) is None:
        return False
    if (intervals := _sort_into_intervals(codes, values)) is None:
        return False
    sorted_codes, steps = intervals
    row_count = len(sorted_codes)
    if row_count < max(MIN_ROW_COUNT, MIN_OVERLAP * np.count_nonzero(~np.isnan(codes))):
        return False
    if row_count - np.bincount(sorted_codes).max() < MIN_CATEGORY_ROW_COUNT:
        return False
    is_boundary = np.diff(sorted_codes) != 0
    return bool(0 < steps[is_boundary].min() <= steps[~is_boundary].max(initial=0))


def _sort_into_intervals(codes: Array, values: Array) -> tuple[Array, Array] | None:
    """Return the observed `codes` in order of `values` and the steps between those values, or None
    if the rows of some category are not adjacent in that order."""
    is_observed = ~np.isnan(codes + values)
    order = np.flatnonzero(is_observed)[np.argsort(values[is_observed])]
    sorted_codes = codes[order].astype(int)
    boundary_count = np.count_nonzero(np.diff(sorted_codes))
    if boundary_count and boundary_count >= np.count_nonzero(np.bincount(sorted_codes)):
        return None
    return sorted_codes, np.diff(values[order])
