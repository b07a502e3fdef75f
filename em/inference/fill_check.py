"""Cross-validation of a model's fills: hide some known cells, refit, and fill them."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from em.engine.censored_cells import parse_bounds
from em.engine.fitting import fit as fit_model
from em.engine.params import Array
from em.engine.predictor import require_imputer
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.imputation import fill_intervals
from em.models.gaussian import UNITS_KEY

FOLD_COUNT = 5  # Each row loses one cell in one of this many refits.
MAX_HIDDEN_CELLS = 2000
REFIT_TOLERANCE = 1e-8


@numerical_context()
def fill_check(fit: Fit, seed: int = 0, progress: Progress | None = None) -> pd.DataFrame:
    """Return, for each column, how well hidden cells are filled.

    `cells` counts them. `error` is the root mean squared error of the model's fills, and
    `mean_fill_error` that of the column's mean; for a categorical column both are the share of
    wrong fills, against its commonest category. `coverage` is the share inside the 95% interval.
    """
    require_imputer(fit.problem)
    rng = make_rng(seed)
    known = fit.start_completion(fit.data).mask_inexact_cells()
    is_exact = known[list(fit.columns)].notna().to_numpy()
    has_cells = is_exact.sum(axis=1) >= min(2, len(fit.columns))
    eligible = np.flatnonzero((fit.row_weights > 0) & has_cells)
    if len(eligible) < 2 * FOLD_COUNT:
        raise DataError("There are too few rows to hide some cells and still fit.")
    fold_count = min(FOLD_COUNT, 1 + MAX_HIDDEN_CELLS * FOLD_COUNT // len(eligible))
    outcomes = []
    for index, fold in enumerate(
        np.array_split(rng.permutation(eligible), FOLD_COUNT)[:fold_count]
    ):
        rows = fold[:MAX_HIDDEN_CELLS]
        columns = (rng.random(is_exact[rows].shape) * is_exact[rows]).argmax(axis=1)
        hidden_mask = np.zeros(is_exact.shape, bool)
        hidden_mask[rows, columns] = True
        span = index / fold_count, (index + 1) / fold_count
        outcomes += _refill(fit, hidden_mask, scale_progress(progress or ignore_progress, *span))
    by_column = pd.concat(outcomes).groupby("column")
    table = by_column.mean().assign(cells=by_column.size())
    table.index = pd.Index([fit.columns[index] for index in table.index])
    table.loc[~table.index.isin(fit.categories), ["error", "mean_fill_error"]] **= 0.5
    return table[["cells", "error", "mean_fill_error", "coverage"]]


def _refit(fit: Fit, data: pd.DataFrame, progress: Progress) -> Fit:
    """Return the model of `fit` on `data`, started at its estimate where that is valid there."""
    arguments: dict[str, Any] = fit.get_fit_arguments() | {"data": data}
    refit = partial(fit_model, fit.model, tol=REFIT_TOLERANCE, progress=progress, **arguments)
    # A model that learns its columns' transforms has parameters that depend on the table.
    if fit.encoding.details.keys() <= {UNITS_KEY}:
        with suppress(DataError):
            return refit(start=fit.params)
    return refit()


def _refill(fit: Fit, hidden_mask: Array, progress: Progress) -> list[pd.DataFrame]:
    """Return, for each column's hidden cells, both fills' losses and whether the interval holds."""
    known = fit.encoding.select(fit.clean_data)
    remaining = known.mask(hidden_mask)
    refit = _refit(fit, remaining, progress)
    fills, (lower, upper) = refit.fill(remaining), fill_intervals(refit)
    outcomes = []
    for index, (name, rows) in enumerate(zip(fit.columns, hidden_mask.T, strict=True)):
        if name not in refit.columns or not rows.any():
            continue
        truth, fill = known[name][rows], fills[name][rows]
        if name in fit.categories:
            commonest = remaining[name].mode().iloc[0]
            losses = (fill != truth).to_numpy(float), (truth != commonest).to_numpy(float)
            coverage = np.full(len(truth), np.nan)
        else:
            values, (low, high) = parse_bounds(truth)[0], parse_bounds(remaining[name])
            mean = low[(low == high) & (refit.row_weights > 0)].mean()
            losses = (fill.to_numpy() - values) ** 2, (mean - values) ** 2
            coverage = (lower[name].to_numpy()[rows] <= values) & (
                values <= upper[name].to_numpy()[rows]
            )
        outcome = {"error": losses[0], "mean_fill_error": losses[1], "coverage": coverage}
        outcomes.append(pd.DataFrame(outcome, dtype=float).assign(column=index))
    return outcomes
