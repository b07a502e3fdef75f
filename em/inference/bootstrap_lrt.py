"""Is another component needed? A parametric bootstrap likelihood-ratio test (McLachlan 1987).

The statistic has no chi-squared law, and its law depends on how hard one searches. So the observed
table and every replicate get exactly the same search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import bdtr, bdtrc

from em.engine.acceleration import ACCELERATORS
from em.engine.halving import SHORT_RUN_ITERATIONS, Round, SuccessiveHalving
from em.engine.params import Array, Params, concatenate_params
from em.engine.problem import Problem
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.replicates import iterate_batches, prefer_expanded

FRESH_STARTS = 4
GROWN_STARTS_PER_COMPONENT = 3
FINAL_ROUND = Round(survivor_count=2, iterations=30)
TOLERANCE = 1e-3  # in log-likelihood

SIGNIFICANCE_LEVEL = 0.05
CHECKPOINTS = (19, 49, 99, 199, 399, 999)  # the numbers of replicates at which the test may stop
MAX_CHECKPOINT_RISK = 0.01  # of stopping at one of them on the wrong side of the level


@dataclass(frozen=True, eq=False)
class GroupTest:
    statistic: float  # twice the gain in log-likelihood
    null: Array  # the same for each table drawn from the fit
    search: str

    @property
    def exceedance_count(self) -> int:
        return int((self.null >= self.statistic - TOLERANCE).sum())

    @property
    def p(self) -> float:
        return (1 + self.exceedance_count) / (1 + len(self.null))

    @property
    def is_settled(self) -> bool:
        """Whether so few or so many exceedances would be unlikely if the exact p-value were
        `SIGNIFICANCE_LEVEL`, so that more replicates would hardly change the verdict."""
        count, total = self.exceedance_count, len(self.null)
        at_most = bdtr(count, total, SIGNIFICANCE_LEVEL)
        at_least = bdtrc(count - 1, total, SIGNIFICANCE_LEVEL)
        return bool(min(at_most, at_least) < MAX_CHECKPOINT_RISK)


@numerical_context()
def another_group_test(
    fit: Fit, replicates: int | None = None, seed: int = 0, progress: Progress | None = None
) -> GroupTest:
    """Test the fit's K components against K + 1.

    Args:
        fit: The null model. Replicates keep its table's missing cells, trials and sequences.
        replicates: The number of simulated tables. By default up to 999, ending as soon as the
            verdict at the 5% level is settled.
        seed: The seed for the tables and the starts.
        progress: Called as `progress(fraction, text)`. It may raise to cancel.
    """
    if not fit.model.has_groups:
        raise DataError("To test for groups, fit a Gaussian mixture with one group.")
    if replicates is not None and replicates < 1:
        message = f"The test needs at least one simulated table, got {replicates}."
        raise DataError(message, parameter="replicates", value=replicates)
    k, problem, params = fit.model.k, prefer_expanded(fit.problem), fit.working_params
    problem.with_k(k + 1).validate()
    rng, checkpoints = make_rng(seed), CHECKPOINTS if replicates is None else (replicates,)

    def report(done: int, iteration: int) -> None:
        fraction = done / replicates if replicates else np.log1p(done) / np.log1p(CHECKPOINTS[-1])
        text = f"Simulated table {done + 1:,} of {replicates or f'at most {CHECKPOINTS[-1]}'}"
        (progress or ignore_progress)(float(fraction), text)

    observed = float(_compute_statistics(problem, 1, params, rng, partial(report, 0))[0])
    search = (
        f"Each table, real or simulated, got {FRESH_STARTS + GROWN_STARTS_PER_COMPONENT * k} "
        f"starts with {k + 1} groups for {SHORT_RUN_ITERATIONS} iterations, and the best "
        f"{FINAL_ROUND.survivor_count} ran for up to {FINAL_ROUND.iterations} more with "
        "acceleration."
    )
    null: list[float] = []
    for checkpoint in checkpoints:
        for _, size in iterate_batches(fit, checkpoint - len(null)):
            tables = problem.resampler.simulate(params, size, rng)
            null.extend(_compute_statistics(tables, size, params, rng, partial(report, len(null))))
        test = GroupTest(observed, np.array(null), search)
        if test.is_settled:
            break
    return test


def _compute_statistics(
    problem: Problem, table_count: int, null: Params, rng: Generator, watch: Callable[[int], None]
) -> Array:
    """Return the statistic (table_count,) of each table in `problem`, given the `null` fit."""

    def find_best(problem: Problem, starts: Params, tables: Array) -> tuple[Array, Params]:
        """Return each table's best log-likelihood, or −∞, and its parameters."""
        max_iter = SHORT_RUN_ITERATIONS + FINAL_ROUND.iterations
        halving = SuccessiveHalving(
            problem, ACCELERATORS["auto"], TOLERANCE, max_iter, watch, records=False
        )
        ranked = halving.run_rounds(starts, [FINAL_ROUND], tables=tables)
        best = {segment.table: segment for segment in reversed(ranked)}
        found = [best.get(table) for table in range(table_count)]
        logliks = np.array([segment.loglik if segment else -np.inf for segment in found])
        return logliks, concatenate_params([s.params if s else starts.take([0]) for s in found])

    tables = np.arange(table_count)
    fresh = tables.repeat(FRESH_STARTS)
    starts, start_tables = null.take(np.zeros(table_count, int)), tables
    if problem.k > 1:
        fresh_starts = problem.select_runs(fresh).initializer.make_starts(len(fresh), rng)
        starts, start_tables = concatenate_params([starts, fresh_starts]), np.r_[tables, fresh]
    smaller_logliks, smaller = find_best(problem, starts, start_tables)

    larger = problem.with_k(problem.k + 1)
    grown = tables.repeat(GROWN_STARTS_PER_COMPONENT * problem.k)
    starts = concatenate_params(
        [
            larger.select_runs(fresh).initializer.make_starts(len(fresh), rng),
            larger.select_runs(grown).initializer.add_component(smaller.take(grown), rng),
        ]
    )
    gains = find_best(larger, starts, np.r_[fresh, grown])[0] - smaller_logliks
    return 2 * np.where(np.isfinite(gains), np.maximum(gains, 0), 0)
