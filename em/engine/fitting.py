"""`em.fit`: one run from a given start, or a search and then a final run."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from em.engine.acceleration import ACCELERATORS
from em.engine.cells import Data
from em.engine.fitter import MAX_ITER, TOLERANCE, Fitter
from em.engine.model import Model
from em.engine.prepare import prepare_data
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError


@numerical_context()
def fit(
    model: Model,
    data: Data,
    *,
    weights: ArrayLike | None = None,
    start: Mapping[str, Any] | None = None,
    seed: int = 0,
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
    accelerate: str | None = "auto",
    progress: Progress | None = None,
    sequences: ArrayLike | None = None,
    scales: Mapping[Any, str] | None = None,
    keep_wild: bool = False,
    exposure: ArrayLike | None = None,
    covariates: Data | None = None,
    sampling_weights: ArrayLike | None = None,
) -> Fit:
    """Fit `model` to `data` by maximum likelihood.

    Args:
        model: The model, such as `GaussianMixture(3)`.
        data: A DataFrame or an array (rows, columns), with NaN for a missing cell.
        weights: Row frequencies (rows,).
        start: Some or all parameters by name. Exactly one run is then made, in that order of
            components. With None, the optimum is searched for and the components are sorted.
        seed: The seed for starts and Monte Carlo draws.
        max_iter: The maximum number of iterations of one run.
        tol: The log-likelihood gain per row that may remain. 0 runs all `max_iter` iterations.
        accelerate: "auto", None, "aitken", "newton", "squarem", "anderson" or "px".
        progress: Called as `progress(fraction, text)`. It may raise to cancel.
        sequences: A sequence ID (rows,) for each row, for a hidden Markov model.
        scales: "log" or "arcsinh" by column name. The parameters are then on that scale.
        keep_wild: Whether to fit gross outliers instead of setting them aside.
        exposure: The exposure (rows,) of each count.
        covariates: Columns (rows, any) that predict membership by a multinomial logit.
        sampling_weights: Survey weights (rows,). They are rescaled to mean 1.

    Raises:
        DataError: If the arguments are invalid or the data cannot be fitted.
    """
    if accelerate not in ACCELERATORS:
        message = f"accelerate must be one of {list(ACCELERATORS)}, got {accelerate!r}."
        raise DataError(message, parameter="accelerate", value=accelerate)
    for parameter, value in ("max_iter", max_iter), ("tol", tol):
        if not value >= 0:
            message = f"{parameter} must be >= 0, got {value}."
            raise DataError(message, parameter=parameter, value=value)
    prepared = prepare_data(
        model, data, weights, sequences, scales, keep_wild, exposure, covariates, sampling_weights
    )
    fitter = Fitter(prepared, seed, progress or ignore_progress, accelerate, max_iter, tol)
    if start is None and not model.monte_carlo:
        fitter.search()
        return fitter.finish()
    return fitter.run_once(start)
