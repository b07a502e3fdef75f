"""Cells such as “<0.5” in the columns of an analysis whose model takes only exact values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from em.analysis.inputs import AnalysisInput
from em.data import Table, find_censored_cells
from em.engine.progress import Progress
from em.engine.result import Fit
from em.inference.censored import average_responsibilities, draw_initial_values, redraw_from_fit
from em.models.mixture import MixtureModel

if TYPE_CHECKING:
    from em.analysis.base import Analysis


def collect_censored_cells(table: Table, columns: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Return the censored cells of each of `columns` that has any."""
    found = {name: find_censored_cells(table, name) for name in columns}
    return {name: cells for name, cells in found.items() if cells is not None}


def get_censoring_bounds(
    table: Table, censored: Mapping[str, pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the `censored` cells' lower and upper bounds, by table row, with NaN elsewhere."""
    lower = {name: c["limit"].mask(c["below"], -np.inf) for name, c in censored.items()}
    upper = {name: c["limit"].where(c["below"], np.inf) for name, c in censored.items()}
    return pd.DataFrame(lower, table.frame.index), pd.DataFrame(upper, table.frame.index)


def fill_censored_cells(
    table: Table, censored: Mapping[str, pd.DataFrame], columns: Sequence[str] = (), seed: int = 0
) -> pd.DataFrame:
    """Return the table's frame with each `censored` cell drawn, given the numeric `columns`."""
    if not censored:
        return table.frame
    data = table.frame[list(dict.fromkeys([*columns, *censored]))].select_dtypes("number")
    drawn = draw_initial_values(data, *get_censoring_bounds(table, censored), seed)
    return table.frame.assign(**{name: drawn[name] for name in censored})


def compute_with_censoring[A: Analysis](
    compute: Callable[[AnalysisInput], A], inputs: AnalysisInput, progress: Progress
) -> A:
    """Return `compute(inputs)`, allowing for the cells that `fill_censored_cells` drew.

    They are redrawn from the model that was found and the analysis is repeated. A mixture's
    memberships are then averaged over the values that those cells may have.
    """
    analysis = compute(inputs)
    if not (bounds := _get_drawn_bounds(inputs, analysis.fit)):
        return analysis
    drawn = redraw_from_fit(analysis.fit, *bounds, progress)
    data = inputs.rows.data.assign(**{str(name): drawn[name].to_numpy() for name in bounds[0]})
    inputs = inputs.with_data(data)
    analysis = compute(inputs)
    fit = analysis.fit
    if (
        isinstance(fit.model, MixtureModel)
        and fit.group_count > 1
        and (bounds := _get_drawn_bounds(inputs, fit))
    ):
        fit = replace(fit, responsibilities=average_responsibilities(fit, *bounds, progress))
        return replace(analysis, estimate=replace(analysis.estimate, fit=fit))
    return analysis


def _get_drawn_bounds(inputs: AnalysisInput, fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Return the bounds, by row of `fit`, of the columns in which it holds drawn cells."""
    data = inputs.rows.data
    names = [
        name
        for name in inputs.censored
        if name in fit.columns
        and data[name].dtype.kind == "f"
        and np.array_equal(fit.data[name], data[name], equal_nan=True)
    ]
    if not (names and inputs.spec.use_censoring):
        return None
    lower, upper = get_censoring_bounds(inputs.table, inputs.censored)
    rows = inputs.rows.table_indices
    return lower[names].iloc[rows], upper[names].iloc[rows]
