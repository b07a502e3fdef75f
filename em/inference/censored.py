"""Censored cells under a model whose E-step takes only exact and missing ones: stochastic EM
(Celeux and Diebolt 1985), which alternates between drawing those cells and refitting.

Bounds come as two frames with the columns and rows of the data. Both are NaN where a cell is not
censored, and one is infinite where it is.
"""

from collections.abc import Hashable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from em.engine.cells import SCALES
from em.engine.censored_cells import format_censored_cells
from em.engine.fitting import fit as fit_model
from em.engine.params import Array
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.errors import DataError
from em.models.copula import GaussianCopula

STOCHASTIC_ITERATIONS = 20
SWEEPS_PER_ITERATION = 3
EM_STEPS = 2
PROPOSAL_SD = 1.5
MAX_CENSORED_SHARE = 0.9
BURN_IN_SWEEPS, AVERAGED_SWEEPS = 10, 30
MAX_CHAINS, MAX_CHAIN_ROWS = 50, 10_000
PROGRESS_TEXT = "Allowing for the limits"


def mark_censored_cells(
    data: pd.DataFrame, lower: pd.DataFrame, upper: pd.DataFrame
) -> pd.DataFrame:
    """Return `data` with its censored cells written as `GaussianCopula` reads them."""
    marked = data.copy(deep=False)
    for name in lower.columns[lower.notna().any()]:
        marked[name] = format_censored_cells(
            data[name], lower[name].to_numpy(), upper[name].to_numpy()
        )
    return marked


def draw_initial_values(
    data: pd.DataFrame, lower: pd.DataFrame, upper: pd.DataFrame, seed: int = 0
) -> pd.DataFrame:
    """Return `data` with each censored cell drawn, given its row, from a Gaussian copula.

    That is one population, so the draws keep the correlations and do not create groups.
    """
    marked = mark_censored_cells(data, lower, upper)
    fit = fit_model(GaussianCopula(), marked, seed=seed)
    completion = fit.start_completion(marked)
    drawn = completion.complete(fit.draw(completion.evidence, 1, seed)[0])
    completed = data.copy(deep=False)
    for name in lower.columns.intersection(drawn.columns):
        completed[name] = data[name].mask(lower[name].notna(), drawn[name])
    return completed


@numerical_context()
def redraw_from_fit(
    fit: Fit, lower: pd.DataFrame, upper: pd.DataFrame, progress: Progress = ignore_progress
) -> pd.DataFrame:
    """Return `fit.data` with each censored cell drawn at the censored-data optimum of its model.

    The cells to redraw are those that hold a value inside their interval.
    """
    rng, data = make_rng(fit.seed), fit.data
    fit = _drop_censored_components(fit, lower.notna().any(axis=1).to_numpy())
    nonnegative = _list_nonnegative_columns(fit)
    for iteration in range(STOCHASTIC_ITERATIONS):
        progress(iteration / STOCHASTIC_ITERATIONS, PROGRESS_TEXT)
        for _ in range(SWEEPS_PER_ITERATION):
            data = _sweep(fit, data, lower, upper, nonnegative, rng)
        arguments: dict[str, Any] = fit.get_fit_arguments() | {"data": data}
        try:
            fit = fit_model(fit.model, start=fit.params, max_iter=EM_STEPS, tol=0, **arguments)
        except DataError:  # A component that lies wholly beyond a limit can collapse.
            break
    return data


@numerical_context()
def average_responsibilities(
    fit: Fit, lower: pd.DataFrame, upper: pd.DataFrame, progress: Progress = ignore_progress
) -> Array:
    """Return P(component | row), shape (rows, k), averaged over the values that the censored cells
    may have, where `fit.data` holds one of them. The rows must be independent."""
    rng, nonnegative = make_rng(fit.seed), _list_nonnegative_columns(fit)
    responsibilities = fit.prepared.all_rows.compute_responsibilities(fit.working_params)
    rows = np.flatnonzero(lower.notna().any(axis=1))
    # Copies of the rows run as parallel chains, since a sweep of a small table is all overhead.
    chain_count = int(np.clip(MAX_CHAIN_ROWS // len(rows), 1, MAX_CHAINS))
    copies = np.tile(rows, chain_count)
    data = pd.concat([fit.data, fit.covariates], axis=1).iloc[copies].reset_index(drop=True)
    lower, upper = lower.iloc[copies], upper.iloc[copies]
    total = np.zeros((len(copies), fit.model.k))
    for sweep in range(BURN_IN_SWEEPS + AVERAGED_SWEEPS):
        progress(sweep / (BURN_IN_SWEEPS + AVERAGED_SWEEPS), PROGRESS_TEXT)
        data = _sweep(fit, data, lower, upper, nonnegative, rng)
        if sweep >= BURN_IN_SWEEPS:
            total += fit.bind(_get_evidence(fit, data)).compute_responsibilities(fit.working_params)
    responsibilities[rows] = (
        total.reshape(chain_count, len(rows), -1).mean(axis=0) / AVERAGED_SWEEPS
    )
    return responsibilities


def _list_nonnegative_columns(fit: Fit) -> list[Hashable]:
    columns = zip(fit.support.columns, fit.support.supports, strict=True)
    return [fit.encoding.inputs[index] for index, support in columns if support.limits[0] >= 0]


def _get_evidence(fit: Fit, data: pd.DataFrame) -> pd.DataFrame:
    """Return the fitted columns of `data` without their outliers, and the covariates."""
    evidence = fit.start_completion(data).observed[list(fit.columns)]
    if fit.covariates is None:
        return evidence
    has_own = fit.covariates.columns.isin(data.columns).all()
    return pd.concat(
        [evidence, data[fit.covariates.columns] if has_own else fit.covariates], axis=1
    )


def _sweep(
    fit: Fit,
    data: pd.DataFrame,
    lower: pd.DataFrame,
    upper: pd.DataFrame,
    nonnegative: list[Hashable],
    rng: Generator,
) -> pd.DataFrame:
    """Return `data` after one Metropolis step for each censored cell."""
    data, evidence = data.copy(deep=False), _get_evidence(fit, data)
    for name, parity in product(lower.columns, (0, 1)):
        minimum = 0 if name in nonnegative else -np.inf
        bounds = lower[name].to_numpy(), upper[name].to_numpy()
        evidence[name] = _update_column(fit, evidence, name, *bounds, minimum, parity, rng)
        data[name] = evidence[name].fillna(data[name])
    return data


def _drop_censored_components(fit: Fit, is_censored: Array) -> Fit:
    """Refit without the components that consist of censored rows (`is_censored`, (rows,)).

    Nothing measured locates such a component, so it would only perpetuate the initial draws.
    """
    responsibilities = fit.prepared.all_rows.compute_responsibilities(fit.working_params)
    shares = (
        (fit.row_weights * is_censored) @ responsibilities / (fit.row_weights @ responsibilities)
    )
    count = max(1, int(np.sum(shares < MAX_CENSORED_SHARE)))
    if count == fit.model.k:
        return fit
    try:
        return fit_model(fit.model.with_options(k=count), **fit.get_fit_arguments())
    except DataError:
        return fit


def _update_column(
    fit: Fit,
    evidence: pd.DataFrame,
    name: Hashable,
    lower: Array,
    upper: Array,
    minimum: float,
    parity: int,
    rng: Generator,
) -> Array:
    """Return column `name` after one Metropolis step for its censored cells in every other row.

    The step needs only the model's densities, so it suits any model. It multiplies each cell's
    distance from its limit, which needs no step size in the column's units. In an autoregression
    a cell enters the next row's density too, which is why neighbours are not updated together.
    """
    values = evidence[name].to_numpy(float)
    limits = np.where(np.isinf(lower), upper, lower)
    is_updated = (lower < values) & (values < upper) & (np.arange(len(values)) % 2 == parity)
    log_factors = rng.normal(0, PROPOSAL_SD, len(values))
    proposals = limits + (values - limits) * np.exp(log_factors)
    is_updated &= proposals > minimum
    current, proposed = fit.bind(evidence, fit.sequences), evidence.copy(deep=False)
    proposed[name] = evidence[name].mask(is_updated, proposals)
    changes = fit.bind(proposed, fit.sequences).compute_log_densities(fit.working_params)
    changes = changes - current.compute_log_densities(fit.working_params)
    log_responsibilities = np.log(current.compute_responsibilities(fit.working_params))
    log_ratios = np.logaddexp.reduce(log_responsibilities + changes, axis=1)
    log_ratios = log_ratios + np.append(log_ratios[1:], 0) + log_factors
    if name in fit.scales:
        scale = SCALES[fit.scales[name]]
        log_ratios += scale.log_slope(scale.forward(proposals)) - scale.log_slope(
            scale.forward(values)
        )
    return np.where(is_updated & (np.log(rng.random(len(values))) < log_ratios), proposals, values)
