"""How many groups: fit each K and compare by BIC."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr

from em.engine.cells import Data
from em.engine.fitter import Fitter
from em.engine.model import Model
from em.engine.params import Array
from em.engine.prepare import prepare_data
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.limits import MAX_GROUPS

CLOSE_MARGIN = 2.0  # BIC units within which the data hardly prefer one K to another
UNFINISHED_MARGIN = 20.0  # BIC units behind which a fit to a large table is not run to the end
MIN_K_TRIED = 4
MAX_K_PAST_BEST = 2
SPURIOUS_MESSAGE = (
    "This fit gains only from groups so narrow that chance or rounding explains them."
)


@dataclass(frozen=True, eq=False)
class Choice:
    fits: Mapping[int, Fit]
    problems: Mapping[int, str]  # why the other values of K failed

    @property
    def best(self) -> Fit:
        return min(self.fits.values(), key=lambda fit: fit.bic)

    @property
    def close(self) -> tuple[int, ...]:
        best = self.best
        return tuple(
            k for k, f in self.fits.items() if f is not best and f.bic < best.bic + CLOSE_MARGIN
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [_describe_fit(fit) for fit in self.fits.values()]
        rows += [{"k": k, "converged": False, "problem": why} for k, why in self.problems.items()]
        return pd.DataFrame(rows).sort_values("k", ignore_index=True)


@numerical_context()
def choose_k(
    model: Model,
    data: Data,
    ks: Iterable[int] | None = None,
    weights: ArrayLike | None = None,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    sequences: ArrayLike | None = None,
    scales: Mapping[Any, str] | None = None,
    keep_wild: bool = False,
    exposure: ArrayLike | None = None,
    covariates: Data | None = None,
    sampling_weights: ArrayLike | None = None,
) -> Choice:
    """Fit `model` with each number of groups in `ks`: by default from 1, while BIC still falls."""
    if not model.has_groups:
        raise DataError("A single normal has no groups to count. Use a Gaussian mixture.")
    report = progress or ignore_progress
    prepared = prepare_data(
        model, data, weights, sequences, scales, keep_wild, exposure, covariates, sampling_weights
    )
    bics: dict[int, float] = {}
    fits: dict[int, Fit] = {}
    problems: dict[int, str] = {}
    unfinished: dict[int, Fitter] = {}

    def get_bic_penalty(fitter: Fitter) -> float:
        return fitter.problem.n_params * float(np.log(fitter.problem.n_rows))

    for tried_count, k in enumerate(_iterate_ks(bics) if ks is None else sorted(set(ks))):
        begin, end = (0.9 * (1 - 0.8**count) for count in (tried_count, tried_count + 1))
        stage = scale_progress(report, begin, end, f"Trying {k} {'group' if k == 1 else 'groups'}")
        try:
            fitter = Fitter(prepared.with_k(k), seed, stage)
            bics[k] = get_bic_penalty(fitter) - 2 * fitter.search()
            if fitter.searcher.on_sample:
                unfinished[k] = fitter
            else:
                fits[k] = fitter.finish()
                bics[k] = _compute_penalized_bic(fits[k])
        except DataError as error:
            bics[k], problems[k] = np.inf, str(error)

    for k in sorted(unfinished, key=bics.__getitem__):
        fitter = unfinished[k]
        fitter.progress = scale_progress(report, 0.5, 1, "Finishing on all rows")
        max_bic = min((fit.bic for fit in fits.values()), default=np.inf) + UNFINISHED_MARGIN
        try:
            fits[k] = fitter.finish(rival=(get_bic_penalty(fitter) - max_bic) / 2)
        except DataError as error:
            problems[k] = str(error)
    if not fits:
        raise DataError(next(iter(problems.values()), "Give at least one number of groups."))
    best = min(fits.values(), key=_compute_penalized_bic)
    problems |= {k: SPURIOUS_MESSAGE for k, fit in fits.items() if fit.bic < best.bic}
    return Choice({k: fits[k] for k in sorted(fits.keys() - problems.keys())}, problems)


def _compute_penalized_bic(fit: Fit) -> float:
    return fit.bic + 2 * float(fit.problem.compute_penalty(fit.working_params)[0])


def _iterate_ks(bics: dict[int, float]) -> Iterator[int]:
    """Yield 1, 2, ... until BIC has been worse than its best a few times and is not falling. The
    caller adds each BIC to `bics`."""
    for k in range(1, MAX_GROUPS + 1):
        yield k
        past_best = k - min(bics, key=bics.__getitem__)
        if k >= MIN_K_TRIED and past_best >= MAX_K_PAST_BEST and not bics[k] < bics[k - 1]:
            return


def compute_criteria(
    responsibilities: Array, row_weights: Array, row_count: float, loglik: float, n_params: int
) -> dict[str, Any]:
    """Return the criteria of a solution. Overwrites its `responsibilities` (rows, k), whose rows
    count `row_weights` (rows,) times and `row_count` in all.

    Adjusted BIC is Sclove's, ICL is BIC plus the cost of naming each row's likeliest component, and
    entropy runs from 0 (components cannot be told apart) to 1 (every row is certain).
    """
    k = responsibilities.shape[1]
    smallest = (row_weights @ responsibilities).min()
    log_certainty = row_weights @ np.log(responsibilities.max(axis=1))
    entropy = (row_weights @ entr(responsibilities, out=responsibilities)).sum()
    bic = -2 * loglik + n_params * float(np.log(row_count))
    return {
        "k": k,
        "loglik": loglik,
        "parameters": n_params,
        "aic": -2 * loglik + 2 * n_params,
        "bic": bic,
        "adjusted_bic": -2 * loglik + n_params * np.log((row_count + 2) / 24),
        "icl": bic - 2 * log_certainty,
        "entropy": 1 - entropy / (row_count * np.log(k)) if k > 1 else np.nan,
        "smallest_group": smallest,
    }


@numerical_context()
def _describe_fit(fit: Fit) -> dict[str, Any]:
    responsibilities = fit.prepared.all_rows.compute_responsibilities(fit.working_params)
    criteria = compute_criteria(
        responsibilities, fit.row_weights, fit.n_rows, fit.loglik, fit.n_params
    )
    return criteria | {"converged": fit.converged, "problem": ""}
