"""From a model's imputed numbers to a completed table in which every cell is possible."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from em.engine.cells import Data, encode_categories, format_category, to_frame
from em.engine.censored_cells import holds_numbers, parse_bounds
from em.engine.encoding import Encoding
from em.engine.params import Array
from em.engine.support import DETAILS_KEY, TableSupport

DERIVED_TOLERANCE = 0.01


def infer_support(encoding: Encoding, frame: pd.DataFrame, row_mask: Array) -> TableSupport:
    """Return the support that the model chose, or else what the rows of `frame` in `row_mask` show.
    A column that the fit left out is included if the fitted ones determine it."""
    if DETAILS_KEY in encoding.details:
        return TableSupport.load(encoding)
    bounds = {
        name: np.array(parse_bounds(frame[name]))[:, row_mask]
        for name in encoding.inputs
        if name not in encoding.categories and holds_numbers(frame[name])
    }
    left_out = [name for name in bounds if name not in encoding.columns]
    return TableSupport.infer(encoding.inputs, bounds, left_out)


class Completion:
    """Rows that are to be completed, perhaps many times.

    Args:
        encoding: The model's.
        support: The possible values. Its columns are indices into `encoding.inputs`.
        rows: A table with the model's columns, and perhaps the totals that the fit left out.
        outliers: (column, value) pairs that count as missing wherever they occur.

    Attributes:
        observed: The fitted columns and the totals of `rows`, without the outliers.
    """

    def __init__(
        self,
        encoding: Encoding,
        support: TableSupport,
        rows: Data,
        outliers: Iterable[tuple[Hashable, Any]] = (),
    ) -> None:
        self.encoding, self.support = encoding, support
        self.names = [encoding.inputs[index] for index in support.columns]
        frame, self.observed = to_frame(rows), encoding.select(rows).copy(deep=False)
        for relation in support.relations:
            if (name := self.names[relation.dependent]) not in self.observed and name in frame:
                self.observed[name] = frame[name]
        self.observed = self.observed[[name for name in encoding.inputs if name in self.observed]]
        self.original = self.observed.copy(deep=False)
        for name, value in outliers:
            if name in self.observed:
                self._mask_outlier(name, value)
        absent = pd.Series(np.nan, self.observed.index)
        bounds = [parse_bounds(self.observed.get(name, absent)) for name in self.names]
        stacked: Array = np.reshape(bounds, (len(bounds), 2, len(absent)))
        self.lower, self.upper = stacked[:, 0], stacked[:, 1]
        self.known = support.deduce(np.where(self.lower == self.upper, self.lower, np.nan))

    def _mask_outlier(self, name: Hashable, value: Any) -> None:
        """Blank `value` in column `name`, and each total that was computed from it, which would
        otherwise give it back."""
        is_outlier = (self.original[name] == value).to_numpy(bool, na_value=False)
        self.observed[name] = self.observed[name].mask(is_outlier)
        for relation in self.support.relations:
            *terms, total = (self.names[index] for index in relation.indices)
            if name in terms and total in self.observed:
                *parts, totals = (parse_bounds(self.original[n])[0] for n in (*terms, total))
                expected = relation.intercept + np.dot(relation.slopes, parts)
                is_derived = is_outlier & np.isclose(totals, expected, rtol=DERIVED_TOLERANCE)
                self.observed[total] = self.observed[total].mask(is_derived)

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """The fitted columns to condition on: `observed`, and what its totals determine."""
        evidence = self.observed[list(self.encoding.columns)]
        for name, known, lower in zip(self.names, self.known, self.lower, strict=True):
            is_deduced = np.isnan(lower) & ~np.isnan(known)
            if name in evidence and is_deduced.any():
                column = evidence[name]
                column = column.astype(object if column.dtype.kind == "O" else float)
                evidence[name] = column.mask(is_deduced, known)
        return evidence

    def complete(self, scaled: Array, is_consistent: bool = True) -> pd.DataFrame:
        """Return `observed` with each missing or censored cell at the possible value nearest to
        `scaled` (rows, fitted columns), which is on the fitted scale.

        Unless `is_consistent` is False, as for the ends of intervals, parts add up to their totals.
        """
        fills = dict(zip(self.encoding.columns, self.encoding.invert_scales(scaled).T, strict=True))
        absent = np.full(len(self.observed), np.nan)
        imputed = np.reshape([fills.get(name, absent) for name in self.names], self.known.shape)
        known = self.known.copy()
        for index, rows in self._censored_rows.items():
            cells = imputed[index, rows], self.lower[index, rows], self.upper[index, rows]
            known[index, rows] = self.support.supports[index].project_censored(*cells)
        if is_consistent:
            numbers = self.support.reconcile(known, imputed)
        else:
            numbers = self.support.project(known, imputed)
        columns: dict[Hashable, Any] = fills | dict(zip(self.names, numbers, strict=True))
        for name, (labels, codes) in self._categories.items():
            columns[name] = labels.take(
                np.where(np.isnan(codes), fills[name], codes).round().astype(int)
            )
        return pd.DataFrame({name: columns[name] for name in self.observed}, self.observed.index)

    def restore_outliers(self, completed: pd.DataFrame) -> pd.DataFrame:
        """Return `completed` with each outlier put back as it was given."""
        completed = completed.copy(deep=False)
        for name in completed:
            is_outlier = self.original[name].notna() & self.observed[name].isna()
            if is_outlier.any():
                original = pd.to_numeric(self.original[name].where(is_outlier))
                completed[name] = completed[name].mask(is_outlier, original)
        return completed

    def mask_inexact_cells(self) -> pd.DataFrame:
        """Return `observed` with its numeric columns as floats, and NaN in each censored cell."""
        masked = self.observed.copy(deep=False)
        for name, lower, upper in zip(self.names, self.lower, self.upper, strict=True):
            if name in masked:
                masked[name] = np.where(lower == upper, lower, np.nan)
        return masked

    @cached_property
    def _censored_rows(self) -> dict[int, Array]:
        masks = enumerate(self.lower < self.upper)
        return {index: np.flatnonzero(mask) for index, mask in masks if mask.any()}

    @cached_property
    def _categories(self) -> dict[Hashable, tuple[Any, Array]]:
        """For each categorical column: its categories as the rows spell them, and their codes."""
        result = {}
        for name, categories in self.encoding.categories.items():
            column = self.observed[name]
            spellings = {format_category(value): value for value in column.dropna().unique()}
            labels = [spellings.get(format_category(each), each) for each in categories]
            is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
            keeps_dtype = is_categorical and set(labels) <= set(column.cat.categories)
            array = pd.Series(labels, dtype=column.dtype if keeps_dtype else None).array
            result[name] = array, encode_categories(column, categories)
        return result
