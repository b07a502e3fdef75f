"""The selected columns as a model takes them, and the way back to the table's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from em.analysis.spec import AnalysisSpec
from em.data import Selection, Table, compute_time_order, count_coin_outcomes
from em.engine.params import Array
from em.errors import DataError


@dataclass(frozen=True, eq=False)
class FitRows:
    """The rows that a model is given, which may be sorted or pooled.

    Attributes:
        data: The indicator columns.
        fit_indices: For each row of the table, its index in `data`, or -1 if it has none.
        table_indices: For each row of `data`, the index of its first row in the table.
    """

    data: pd.DataFrame
    fit_indices: Array
    table_indices: Array

    def to_table_order(self, values: Array, fill_value: Any = np.nan) -> Array:
        """Return `values` (fit rows, ...) by table row, with `fill_value` where a row has none."""
        result = np.asarray(values)[self.fit_indices]
        is_absent = self.fit_indices < 0
        if is_absent.any():
            result = np.where(is_absent.reshape(-1, *[1] * (result.ndim - 1)), fill_value, result)
        return result


@dataclass(frozen=True, eq=False)
class AnalysisInput:
    """All that a mode needs to compute its answer.

    Attributes:
        spec: The settings, with the defaults that need no fit filled in.
        censored: The cells such as “<0.5”, by indicator column.
    """

    table: Table
    spec: AnalysisSpec
    selection: Selection
    rows: FitRows
    censored: Mapping[str, pd.DataFrame]

    def get_column(self, name: str) -> pd.Series:
        """Return a column of the table, with one value for each row of the fit."""
        return self.table.frame[name].iloc[self.rows.table_indices].reset_index(drop=True)

    def with_data(self, data: pd.DataFrame) -> Self:
        """Return the inputs with other values in the same rows and columns."""
        return replace(self, rows=replace(self.rows, data=data))

    def merge_columns(self, columns: pd.DataFrame) -> pd.DataFrame:
        """Return the table with `columns`, which have a value for each row of the fit, in place of
        its own. A row that was not fitted keeps its cells."""
        frame, is_fitted = self.table.frame.copy(deep=False), self.rows.fit_indices >= 0
        for name, values in columns.iloc[self.rows.fit_indices].set_axis(frame.index).items():
            if frame[name].dtype.kind in "fiu":
                values = values.astype(
                    float
                    if values.isna().any() or frame[name].dtype.kind == "f"
                    else frame[name].dtype
                )
            frame[name] = values if is_fitted.all() else values.where(is_fitted, frame[name])
        return frame

    def get_fit_arguments(self, **overrides: Any) -> dict[str, Any]:
        """Return the keyword arguments that `em.fit` and `em.choose_k` share, less covariates."""
        selection = self.selection
        columns = {
            "weights": selection.frequency,
            "sampling_weights": selection.sampling_weight,
            "exposure": selection.exposure,
            "sequences": selection.sequence,
        }
        return {
            "data": self.rows.data,
            "scales": {c: s for c, s in self.spec.scales.items() if c in selection.columns},
            "seed": self.spec.seed,
            "keep_wild": self.spec.keep_outliers,
            **{argument: self.get_column(name) for argument, name in columns.items() if name},
            **overrides,
        }


def arrange_rows(table: Table, frame: pd.DataFrame, selection: Selection) -> FitRows:
    """Return the `selection` of `frame`, which holds the cells of `table`, pooled or sorted."""
    if not selection.columns:
        raise DataError("Choose at least one column in the settings.", parameter="roles")
    if selection.coins:
        counts = count_coin_outcomes(frame, selection.coins)
        return FitRows(counts.frame, counts.rows, counts.first_rows)
    data, indices = frame[list(selection.columns)], np.arange(len(frame))
    if not (selection.time or selection.sequence):
        return FitRows(data, indices, indices)
    order = compute_time_order(table, selection.time, selection.sequence)
    fit_indices = np.full(len(frame), -1)
    fit_indices[order] = np.arange(len(order))
    return FitRows(data.iloc[order].reset_index(drop=True), fit_indices, order)
