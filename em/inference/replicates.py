"""Refitting many bootstrap tables at once."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from em.engine.acceleration import ACCELERATORS
from em.engine.halving import diagnose_runs
from em.engine.loop import make_convergence_check, run_em
from em.engine.params import Params, concatenate_params
from em.engine.problem import Problem
from em.engine.progress import Progress
from em.engine.result import Fit
from em.errors import DataError

MAX_ITER = 500
MAX_ATTEMPTS_PER_REPLICATE = 3
BATCH_CELLS = 2**18  # cells of all the tables that are refitted together
TOLERANCE = 1e-8  # per row: far below the differences between replicates


def iterate_batches(fit: Fit, total: int) -> Iterator[tuple[int, int]]:
    """Yield the number of replicates so far and the size of the next batch, up to `total`."""
    size = max(1, int(BATCH_CELLS / (fit.n_rows * len(fit.columns))))
    return ((done, min(size, total - done)) for done in range(0, total, size))


def prefer_expanded(problem: Problem) -> Problem:
    return problem.with_parameter_expansion() or problem


def fit_bootstrap_replicates(fit: Fit, count: int, rng: Generator, progress: Progress) -> Params:
    """Return non-degenerate fits to `count` bootstrap tables, each started at `fit`."""
    problem = prefer_expanded(fit.problem)
    stop = make_convergence_check(TOLERANCE * problem.n_rows)
    found: list[Params] = []
    valid_count = 0
    for _, size in MAX_ATTEMPTS_PER_REPLICATE * list(iterate_batches(fit, count)):

        def watch(iteration: int, done: int = valid_count) -> None:
            progress(done / count, f"Resampled table {done + 1} of {count}")

        tables = problem.resampler.resample(fit.working_params, size, rng)
        start = fit.working_params.take(np.zeros(size, int))
        runs = run_em(tables, start, MAX_ITER, stop, ACCELERATORS["auto"], watch, record=False)
        found.append(runs.params.take(diagnose_runs(tables, runs) == ""))
        valid_count += found[-1].runs
        if valid_count >= count:
            return concatenate_params(found).take(slice(count))
    raise DataError(
        "Most resampled tables cannot support this fit, so it rests on very few rows. "
        "Choose fewer groups or fewer columns."
    )
