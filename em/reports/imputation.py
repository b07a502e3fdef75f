"""Filled cells and multiple imputations, as columns, tables and checks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.predictor import Predictor
from em.engine.progress import Progress
from em.engine.result import Fit
from em.errors import DataError
from em.figures.plots.imputed_values import MAX_PANELS, plot_imputed_values
from em.formatting import format_number, format_percent, quote_name
from em.inference.fill_check import fill_check
from em.inference.fit_cache import cache_per_fit
from em.inference.imputation import Imputations
from em.inference.pooling import pool_group_means, pool_regression
from em.reports.blocks import ChartBlock, DiagnosticResult, SlowCheck, TableBlock, TextBlock
from em.text import make_unique_name

MIN_REFILL_GAIN = 0.02
POOLED_TITLES = {
    "mean": "Mean",
    "estimate": "Estimate",
    "se": "Standard error",
    "low": "95% from",
    "high": "95% to",
    "df": "Degrees of freedom",
    "fmi": "Information lost (fmi)",
}


def build_filled_columns(
    model: Predictor, data: pd.DataFrame, bounds: Sequence[pd.DataFrame] = ()
) -> dict[str, Any]:
    """Return the columns to add for each incomplete column of `data`. `bounds` are the lower and
    upper ends of the fills' intervals, which a category does not get."""
    filled, added = model.fill_with_totals(data), {}
    completion = model.start_completion(data)
    inexact = completion.mask_inexact_cells().isna() & completion.original.notna().eq(
        completion.observed.notna()
    )
    for name in filled.columns[inexact.any()]:
        is_filled = inexact[name].to_numpy()
        added[f"{name} filled"] = filled[name].to_numpy()
        added[f"{name} was a gap"] = is_filled
        if name in model.columns and name not in model.categories:
            for side, bound in zip(("from", "to"), bounds, strict=False):
                added[f"{name} 95% {side}"] = np.where(is_filled, bound[name], np.nan)
    return added


def build_completed_tables(analysis: Analysis, imputations: Imputations) -> list[pd.DataFrame]:
    """Return the fitted rows of the whole table once for each imputation, in the table's order."""
    return [_merge_fitted_rows(analysis, table) for table in imputations.tables]


def stack_imputations(analysis: Analysis, imputations: Imputations) -> pd.DataFrame:
    """Return the incomplete table (.imp 0) and then each completed one, for `mice::as.mids`."""
    frame = _merge_fitted_rows(analysis, imputations.incomplete)
    for name, cells in analysis.inputs.censored.items():  # A mixture's fit holds draws for these.
        frame[name] = frame[name].mask(frame.index.isin(cells.index))
    stacked = pd.concat([frame, *build_completed_tables(analysis, imputations)], ignore_index=True)
    table_numbers, row_indices = np.divmod(np.arange(len(stacked)), len(frame))
    index = pd.DataFrame({".imp": table_numbers, ".id": frame.index[row_indices] + 1})
    clashes = {
        name: make_unique_name(name, list(stacked.columns))
        for name in index.columns
        if name in stacked
    }
    return pd.concat([index, stacked.rename(columns=clashes)], axis=1)


def _merge_fitted_rows(analysis: Analysis, completed: pd.DataFrame) -> pd.DataFrame:
    """Filtered rows are dropped, so that pooling the file gives the page's figures."""
    return analysis.inputs.merge_columns(completed)[analysis.inputs.rows.fit_indices >= 0]


def build_pooled_table(imputations: Imputations) -> TableBlock:
    note = (
        f"Pooled over {len(imputations.tables)} completed tables by Rubin's rules. As in R's mice, "
        "fmi is a little above zero even for a column with no gaps."
    )
    return _format_pooled("Pooled means", imputations.pooled, "Column", note)


def build_group_means_table(tables: Sequence[pd.DataFrame], column: str, by: str) -> TableBlock:
    pooled = pool_group_means(tables, column, by)
    pooled.index = pd.Index([f"{g:g}" if isinstance(g, float) else str(g) for g in pooled.index])
    title = f"Mean of {quote_name(column)} by {quote_name(by)}"
    return _format_pooled(title, pooled, "Group", f"Pooled over {len(tables)} completed tables.")


def build_regression_table(
    tables: Sequence[pd.DataFrame], outcome: str, predictors: Sequence[str]
) -> TableBlock:
    pooled = pool_regression(tables, outcome, predictors)
    title = f"Linear regression of {quote_name(outcome)}"
    note = f"Each estimate is the change in {quote_name(outcome)} for one unit, other things equal."
    if (event := pooled.attrs["event"]) is not None:
        title = f"Logistic regression of {quote_name(outcome)}"
        event = f"{event:g}" if isinstance(event, float) else event
        note = f"Each estimate is the change in the log odds of “{event}” for one unit."
    table = _format_pooled(title, pooled, "Term", f"{note} Pooled over {len(tables)} tables.")
    if event is not None:
        table.frame["Odds ratio"] = [format_number(ratio) for ratio in np.exp(pooled["estimate"])]
    table.frame["p"] = ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in pooled["p"]]
    return table


def _format_pooled(title: str, pooled: pd.DataFrame, heading: str, note: str) -> TableBlock:
    frame = pooled[[name for name in POOLED_TITLES if name in pooled]]
    frame = frame.assign(df=frame["df"].round().astype("Int64")).rename(columns=POOLED_TITLES)
    spread, percent = pooled["se"].to_numpy(), (POOLED_TITLES["fmi"],)
    return TableBlock(title, frame.reset_index(names=heading), note, spread, percent)


def build_imputed_values_chart(imputations: Imputations) -> ChartBlock:
    note = (
        "The two need not match: where gaps depend on other columns, the imputed values should "
        "differ in the way that those columns suggest."
    )
    if imputations.incomplete.isna().any().sum() > MAX_PANELS:
        note += f" These are the {MAX_PANELS} columns with most gaps."
    figure = plot_imputed_values(imputations.incomplete, imputations.tables)
    return ChartBlock("Observed and imputed values", "observed-and-imputed", figure, note)


@cache_per_fit
def _cross_validate_fills(fit: Fit, progress: Progress) -> pd.DataFrame:
    return fill_check(fit, fit.seed, progress)


@SlowCheck
def check_refilling(analysis: Analysis, progress: Progress) -> DiagnosticResult | None:
    fit = analysis.fit
    if not analysis.has_fillable_cells:
        return None
    limits = "the error in the real gaps, if they differ in kind from the known cells."
    try:
        table = _cross_validate_fills(fit, progress)
    except DataError as error:
        line = "The filling could not be tried out."
        return DiagnosticResult(None, line, [TextBlock(str(error))], limits)
    ratios = (table["error"] / table["mean_fill_error"]).replace(np.inf, np.nan).dropna()
    missing_counts = fit.data[ratios.index].isna().sum()
    weights = missing_counts if missing_counts.any() else None
    gain = 1 - float(np.average(ratios, weights=weights)) if len(ratios) else 0.0
    is_better = gain >= MIN_REFILL_GAIN
    verdict = f"miss by {format_percent(gain)} less" if is_better else "are no closer"
    line = f"On hidden known cells, EM's fills {verdict} than the column mean."
    titles = {
        "cells": "Cells hidden",
        "error": "EM's error",
        "mean_fill_error": "Mean filling's error",
        "coverage": "Inside the 95% interval",
    }
    note = "Errors are root mean squares."
    if fit.categories:
        note += " For categories they are the share of wrong fills, against the commonest answer's."
    frame = table.rename(columns=titles).reset_index(names="Column")
    block = TableBlock("Refilling", frame, note, percent=(titles["coverage"],))
    return DiagnosticResult(is_better or None, line, [block], limits)
