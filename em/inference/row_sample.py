"""A fit's rows one by one, for statistics that collapsed duplicates cannot give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.models.mixture import Mixture


@dataclass(frozen=True, eq=False)
class RowSample:
    """Some or all of the fitted rows.

    Attributes:
        indices: Their indices (rows,) in `fit.data`.
        problem: The model bound to them, without weights.
        weights: Frequency × sampling weight (rows,), scaled to the total of all fitted rows.
        sampling_weights: Shape (rows,); ones if the fit has none.
    """

    indices: Array
    problem: Problem
    weights: Array
    sampling_weights: Array


def sample_fitted_rows(fit: Fit, max_count: int) -> RowSample:
    """Return the rows that count in `fit`, or a random `max_count` of them."""
    all_weights = fit.row_weights
    indices = np.flatnonzero(all_weights)
    if len(indices) > max_count:
        indices = np.sort(make_rng(fit.seed).choice(indices, max_count, replace=False))
    frames = [frame for frame in (fit.clean_data, fit.covariates) if frame is not None]
    rows = pd.concat([frame.iloc[indices].reset_index(drop=True) for frame in frames], axis=1)
    weights = all_weights[indices] * all_weights.sum() / all_weights[indices].sum()
    sampling = fit.sampling_weights
    sampling_weights = np.ones(len(indices)) if sampling is None else sampling[indices]
    return RowSample(indices, fit.bind(rows), weights, sampling_weights)


def compute_row_logliks(problem: Problem, params: Params) -> Array:
    """Return each independent row's log-likelihood (rows,) under one run, less a constant."""
    if isinstance(problem, Mixture):
        return problem.compute_row_logliks(params)
    log_weights = np.log(problem.compute_mixing_weights(params))
    return np.logaddexp.reduce(problem.compute_log_densities(params) + log_weights, axis=1)


def compute_average_priors(problem: Problem, params: Params) -> Array:
    """Return one run's component probabilities (k,), averaged over the rows' covariates."""
    if isinstance(problem, Mixture) and problem.rows.covariates is not None:
        return np.average(problem.compute_priors(params), 0, problem.rows.frequencies[0])
    return problem.compute_mixing_weights(params)
