"""The user's own rows with results added, each on the row that it belongs to."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.params import Array
from em.inference.diagnostics import find_downweighted_rows, find_misfit_rows
from em.inference.imputation import fill_intervals
from em.reports.imputation import build_filled_columns
from em.text import make_unique_name

MAX_EXCERPT_COLUMNS = 8


def append_columns(table: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Return `table` followed by the `added` columns, renamed where a name is taken."""
    columns: dict[str, Any] = {}
    for name, values in added.items():
        columns[make_unique_name(name, [*table.columns, *columns])] = values
    return pd.concat([table, pd.DataFrame(columns, index=table.index)], axis=1)


def build_membership_columns(
    noun: str, names: Sequence[str], labels: Array, memberships: Array
) -> dict[str, Any]:
    """Return the group and probability columns. A row whose label is -1 gets neither."""
    probabilities = np.where(labels[:, None] < 0, np.nan, memberships)
    columns: dict[str, Any] = {noun: pd.Categorical.from_codes(labels, pd.Index(names))}
    for group, name in enumerate(names):
        columns[f"probability of {name}"] = probabilities[:, group]
    return columns


def build_result_columns(analysis: Analysis) -> dict[str, Any]:
    """Return each table row's group, probabilities, fills and remark, where they apply."""
    fit, rows = analysis.fit, analysis.inputs.rows
    columns: dict[str, Any] = {}
    if analysis.has_groups:
        columns = build_membership_columns(
            analysis.noun, analysis.names, analysis.labels, analysis.memberships
        )
    if analysis.has_fillable_cells:
        fills = build_filled_columns(fit, fit.data, fill_intervals(fit))
        columns |= {name: rows.to_table_order(values) for name, values in fills.items()}
    remarks = _build_remarks(analysis)
    if analysis.inputs.spec.use_censoring:
        for name, cells in analysis.inputs.censored.items():
            if name in fit.columns:
                columns.setdefault(f"{name} filled", rows.to_table_order(fit.data[name].to_numpy()))
            remarks[cells.index[remarks[cells.index] == ""]] = "beyond a limit"
    if remarks.any():
        columns["remark"] = remarks
    return columns


def _build_remarks(analysis: Analysis) -> Array:
    fit = analysis.fit
    remarks = np.full(len(fit.data), "", dtype=object)
    if (downweighted_rows := find_downweighted_rows(fit)) is not None:
        remarks[downweighted_rows] = "discounted as an outlier"
    remarks[find_misfit_rows(fit)] = (
        f"fits no {analysis.noun}" if analysis.has_groups else "unusual"
    )
    remarks[fit.empty_rows] = "empty in the columns used"
    remarks[fit.set_aside] = "set aside as wild"
    for row, column in fit.outlier_cells:
        remarks[row] = f"{column} set aside as wild"
    return analysis.inputs.rows.to_table_order(remarks, "not used")


def build_excerpt(analysis: Analysis, fit_rows: Array, added: Mapping[str, Any]) -> pd.DataFrame:
    """Return some rows of the fit by their numbers, with only columns that the analysis used."""
    selection = analysis.selection
    names = [selection.time, *selection.columns[:MAX_EXCERPT_COLUMNS]]
    columns = [name for name in dict.fromkeys(names) if name]
    numbers = analysis.get_row_numbers(fit_rows)
    excerpt = analysis.table.frame.iloc[numbers - 1][columns].reset_index(drop=True)
    excerpt = excerpt.astype(object).map(format_cell)
    excerpt.insert(0, make_unique_name("Row", columns), numbers)
    return append_columns(excerpt, added)


def format_cell(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)
