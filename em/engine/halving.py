"""Successive halving: every start gets a few iterations, and fewer and fewer runs get more.

Runs are ranked by their score, the log-likelihood less the model's penalty for spurious components.
On a stack of tables, each table's runs compete only with each other.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from em.engine.acceleration import Accelerator, IterationState
from em.engine.loop import RunBatch, make_convergence_check, run_em
from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.engine.trace import RunSegment

SHORT_RUN_ITERATIONS = 8  # without acceleration, for every start


class Round(NamedTuple):
    survivor_count: int  # per table
    iterations: int
    keeps_laggards: bool = False  # Slower starts find other optima, and are good to watch.


@dataclass
class SuccessiveHalving:
    """Runs on one problem. It counts their E-steps and keeps the reasons why any were rejected.

    Attributes:
        problem: One table, or a stack.
        method: The acceleration after the short runs.
        tolerance: The gain in log-likelihood that may remain.
        max_iter: The limit on the iterations of one run, over all rounds.
        watch: Called with the number of each iteration. It may raise to cancel.
        on_sample: Whether `problem` is a sample of the table that is being fitted.
        records: Whether the runs keep their iterations, for a trace.
    """

    problem: Problem
    method: type[Accelerator]
    tolerance: float
    max_iter: int
    watch: Callable[[int], None]
    on_sample: bool = False
    records: bool = True
    evaluations: int = 0
    rejections: list[str] = field(default_factory=list)

    def run_rounds(
        self,
        starts: Params,
        rounds: Sequence[Round],
        origin: RunSegment | None = None,
        tables: Array | None = None,
    ) -> list[RunSegment]:
        """Return the non-degenerate runs that went to the end, best first.

        Args:
            starts: The starting parameters.
            rounds: What follows the short runs.
            origin: The solution from which `starts` are moves. A run ends once it cannot beat it.
            tables: Each start's table (runs,), if the problem is a stack.
        """
        origins = [origin] * starts.runs
        segments = self.start_runs(starts, origins, SHORT_RUN_ITERATIONS, True, tables)
        finished: list[RunSegment] = []
        rival_scores = defaultdict[int, float](lambda: origin.score if origin else -np.inf)
        for survivor_count, iterations, keeps_laggards in rounds:
            running = defaultdict[int, list[RunSegment]](list)
            for segment in segments:
                if segment.converged:
                    finished.append(segment)
                    rival_scores[segment.table] = max(rival_scores[segment.table], segment.score)
                else:
                    running[segment.table].append(segment)
            survivors = []
            for table, ranked in running.items():
                leaders, rival_score = ranked[:survivor_count], rival_scores[table]
                survivors += [leader for leader in leaders if leader.projected_score > rival_score]
                if keeps_laggards:
                    survivors += ranked[survivor_count :: survivor_count // 2]
            segments = self.resume_runs(survivors, iterations)
        return sorted(finished + segments, key=lambda segment: -segment.score)

    def start_runs(
        self,
        starts: Params,
        origins: Sequence[RunSegment | None],
        iterations: int,
        is_move: bool,
        tables: Array | None = None,
    ) -> list[RunSegment]:
        """Return the non-degenerate runs of plain EM from `starts`, best first. Each continues the
        trace of its segment in `origins`, from where that ended unless `is_move`."""
        tables = np.zeros(starts.runs, int) if tables is None else tables
        return self._run(starts, origins, tables, iterations, Accelerator, is_move)

    def resume_runs(self, segments: list[RunSegment], iterations: int) -> list[RunSegment]:
        """Return the non-degenerate, accelerated continuations of `segments`, best first."""
        if not segments:
            return []
        ends = IterationState.concatenate([segment.end for segment in segments])
        tables = np.array([segment.table for segment in segments])
        return self._run(ends, segments, tables, iterations, self.method, False)

    def _run(
        self,
        starts: Params | IterationState,
        origins: Sequence[RunSegment | None],
        tables: Array,
        iterations: int,
        method: type[Accelerator],
        is_move: bool,
    ) -> list[RunSegment]:
        problem, stop = self.problem.select_runs(tables), make_convergence_check(self.tolerance)
        done = max(origin.iterations if origin and not is_move else 0 for origin in origins)
        iterations = min(iterations, max(0, self.max_iter - done))
        runs = run_em(problem, starts, iterations, stop, method, self.watch, self.records)
        self.evaluations += runs.evaluations
        reasons = diagnose_runs(problem, runs)
        self.rejections += reasons[reasons != ""].tolist()
        penalties = problem.compute_penalty(runs.params)
        ranked = np.argsort(penalties - runs.loglik, kind="stable")
        return [
            RunSegment(runs, i, origins[i], is_move, self.on_sample, penalties[i], tables[i])
            for i in ranked[reasons[ranked] == ""]
        ]


def diagnose_runs(problem: Problem, runs: RunBatch) -> Array:
    """Return, for each run, why it cannot be an answer, or an empty string."""
    reasons = problem.diagnose_degeneracy(runs.params)
    return np.where((reasons == "") & np.isnan(runs.loglik), "a group vanished", reasons)
