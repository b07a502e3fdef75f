"""Filling missing cells with their uncertainty: multiple imputations and intervals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from em.engine.completion import Completion
from em.engine.params import Array
from em.engine.predictor import require_imputer
from em.engine.problem import Imputer
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.pooling import pool_means
from em.inference.replicates import fit_bootstrap_replicates
from em.models.copula_imputer import CopulaImputer

MAX_CELLS = 200_000_000  # in all completed tables together
BOOTSTRAP_PROGRESS = 0.7
# Data augmentation forgets its start at the rate at which EM converges (Schafer 1997). A third of
# a converged run's iterations leaves little of it.
ITERATIONS_PER_AUGMENTATION_STEP = 3


@dataclass(frozen=True, eq=False)
class Imputations:
    """Completed `tables`, and each numeric column's `pooled` mean over all their rows.

    `incomplete` is what they complete: NaN in every missing, censored and set-aside cell.
    """

    tables: list[pd.DataFrame]
    pooled: pd.DataFrame
    incomplete: pd.DataFrame


@numerical_context()
def impute(fit: Fit, m: int = 20, seed: int = 0, progress: Progress | None = None) -> Imputations:
    """Return `m` completed tables of the fitted columns and their totals.

    Each table has parameters of its own, which carries their uncertainty, and then draws every
    missing cell, which carries the noise. `progress(fraction, text)` may raise to cancel.
    """
    require_imputer(fit.problem)
    if fit.weights is not None:
        message = "Each row needs draws of its own. List the rows without frequencies or weights."
        raise DataError(message, parameter="weights")
    if m < 2 or m * fit.data.size > MAX_CELLS:
        message = f"Ask for at least 2 tables, with at most {MAX_CELLS:,} cells in all."
        raise DataError(message, parameter="m", value=m)
    completion = fit.start_completion(fit.data)
    drawn = _draw_tables(fit, completion, m, make_rng(seed), progress or ignore_progress)
    tables = [completion.complete(fit.encoding.unstandardize(values)) for values in drawn]
    return Imputations(tables, pool_means(tables), completion.mask_inexact_cells())


def _draw_tables(
    fit: Fit, completion: Completion, count: int, rng: Generator, progress: Progress
) -> Iterator[Array]:
    """Yield working values (columns, rows). A copula draws its parameters from their posterior,
    and any other model refits a bootstrap table (Honaker and King 2010)."""
    imputer = _bind_imputer(fit, completion)
    if isinstance(imputer, CopulaImputer):
        step_count = fit.n_iter // ITERATIONS_PER_AUGMENTATION_STEP
        yield from imputer.draw_tables(fit.working_params, count, step_count, rng, progress)
        return
    params = fit_bootstrap_replicates(
        fit, count, rng, scale_progress(progress, 0, BOOTSTRAP_PROGRESS)
    )
    report = scale_progress(progress, BOOTSTRAP_PROGRESS, 1)
    for run in range(count):
        report(run / count, f"Completing table {run + 1} of {count}")
        yield imputer.draw_missing(params.take([run]), 1, rng)[0]


@numerical_context()
def fill_intervals(fit: Fit, level: float = 0.95) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the lower and the upper end of each missing or censored cell's interval, as tables of
    the fitted columns whose other cells are unchanged."""
    require_imputer(fit.problem)
    if not 0 < level < 1:
        raise DataError(f"level must be between 0 and 1, got {level}.", parameter="level")
    completion = fit.start_completion(fit.data)
    levels = np.array([1 - level, 1 + level]) / 2
    ends = _bind_imputer(fit, completion).compute_conditional_quantiles(fit.working_params, levels)
    lower, upper = (
        completion.restore_outliers(completion.complete(scaled, is_consistent=False))
        for scaled in fit.encoding.unstandardize(ends)
    )
    return lower[list(fit.columns)], upper[list(fit.columns)]


def _bind_imputer(fit: Fit, completion: Completion) -> Imputer:
    rows = completion.evidence
    if fit.covariates is not None:
        rows = pd.concat([rows, fit.covariates], axis=1)
    return require_imputer(fit.bind(rows, fit.sequences))
