"""The search for the best optimum of one model: successive halving from many starts, then
split-and-merge moves. On a large table it runs on a sample."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from em.engine.acceleration import Accelerator
from em.engine.halving import Round, SuccessiveHalving
from em.engine.params import Params, concatenate_params
from em.engine.problem import Problem
from em.engine.progress import Progress
from em.engine.trace import RunSegment
from em.errors import DataError

SECOND_ROUND_ITERATIONS = 20
FINAL_ROUND = Round(survivor_count=3, iterations=150)
FULL_DATA_ITERATIONS = 4  # for a solution that may still be the best on all rows
SEARCH_TOLERANCE = 2e-7  # the gain per row that may remain when solutions are compared
SAME_OPTIMUM_TOLERANCE = 2e-5  # Solutions closer than this per row count as one.

START_BUDGET = 2e6  # nanoseconds for one step of all starts together
MAX_STARTS = 240
ENOUGH_STARTS = 12  # These are tried even at `BUDGET_OVERRUN` times the budget,
BUDGET_OVERRUN = 15
MIN_STARTS = 4  # and these at any cost.
MAX_START_ROUNDS = 3  # of new starts, when every run degenerates
MAX_MOVE_ROUNDS = 40
MIN_AGREEMENT = 3  # Unless this many starts reach the best optimum, there are probably better ones,
RUGGED_FAILED_ROUNDS = 2  # and this many rounds of moves must fail before the search ends.
MAX_RUNNERS_UP = 3


@dataclass(frozen=True)
class Solution:
    """An optimum, and how many starts reached it."""

    loglik: float
    params: Params
    starts: int


@dataclass(frozen=True)
class SearchSummary:
    """Of the starts tried, the most promising were `finished`; `agreed` reached the answer."""

    starts: int
    finished: int
    agreed: int
    runners_up: tuple[Solution, ...]


@dataclass
class MultiStartSearch:
    """One search. It counts the E-steps and keeps the reasons why runs were rejected.

    `effort`, from 0 to 1, scales the number of starts and moves, down to one start alone.
    """

    problem: Problem
    method: type[Accelerator]
    rng: Generator
    progress: Progress
    max_iter: int
    effort: float = 1.0
    fraction_done: float = 0
    start_total: int = 0
    optima: list[list[RunSegment]] = field(default_factory=list)  # the finished starts, by optimum

    def __post_init__(self) -> None:
        self.sample = self.problem.subsample()
        self.on_sample = self.sample.n_rows < self.problem.n_rows * (1 - 1e-9)
        self.start_count = self._choose_start_count()
        self._sample_runs = self._make_halving(self.sample, self.on_sample)
        self._full_runs = self._make_halving(self.problem, False)
        self.rejections = self._full_runs.rejections = self._sample_runs.rejections

    @property
    def evaluations(self) -> int:
        return self._sample_runs.evaluations + self._full_runs.evaluations

    def find_solutions(self, known: Params | None = None) -> list[RunSegment]:
        """Return the most promising solutions on the sample, best first; none if all degenerate.

        `known` are solutions from elsewhere, which compete as moves from the best of the starts.
        """
        finished: list[RunSegment] = []
        for _ in range(MAX_START_ROUNDS if known is None else 1):
            self.start_total += self.start_count
            starts = self.sample.initializer.make_starts(self.start_count, self.rng)
            if finished := self._run_successive_halving(starts, None):
                break
        self.optima = self._group_by_optimum(finished)
        best = self._choose_run_to_show(self.optima[0]) if finished else None
        if known is not None:
            known = match_components(self.sample, known, best.params) if best else known
            found = self._run_successive_halving(known, best)
            best = found[0] if found and (not best or self._is_better(found[0], best)) else best
        if best is None:
            return []
        is_rugged = self.count_agreeing(best) < min(MIN_AGREEMENT, self.start_count // 3)
        best = self._apply_moves(
            best, RUGGED_FAILED_ROUNDS if is_rugged and self.effort == 1 else 1
        )
        return [best, *(same[0] for same in self._list_other_optima(best)[:2])]

    def summarize(self, last: RunSegment) -> SearchSummary:
        """Describe the search that led to the answer `last`."""
        runners_up = tuple(
            Solution(same[0].loglik, same[0].params, len(same))
            for same in self._list_other_optima(last)[:MAX_RUNNERS_UP]
        )
        finished_count = sum(map(len, self.optima))
        return SearchSummary(
            self.start_total, finished_count, self.count_agreeing(last), runners_up
        )

    def count_agreeing(self, last: RunSegment) -> int:
        """Return how many starts reached this solution by themselves: none, if it took a move."""
        chain = last.get_chain()
        if any(segment.before and segment.after_move for segment in chain):
            return 0
        return sum(len(same) for same in self.optima if any(s in same for s in chain))

    def compare_on_full_data(self, segments: list[RunSegment]) -> list[RunSegment]:
        """Rank a sample's solutions on all rows, together with any that have a rare component."""
        starts = concatenate_params([segment.params for segment in segments])
        best = self.run_on_full_data(starts, list(segments), is_move=False)
        for _ in range(self.problem.k - 1 if best else 0):
            starts = self.problem.initializer.propose_rare_components(best[0].params, self.rng)
            found = self.run_on_full_data(starts, [best[0]] * starts.runs, True, best[0].score)
            if not found or found[0].score <= best[0].score:
                break
            best = found + best
        return best

    def run_on_full_data(
        self,
        starts: Params,
        origins: list[RunSegment | None],
        is_move: bool,
        rival_score: float = -np.inf,
    ) -> list[RunSegment]:
        """Return a few iterations on all rows of those `starts` that may beat `rival_score`."""
        if not starts.runs:
            return []
        segments = self._full_runs.start_runs(starts, origins, 1, is_move)
        rival_score = max([rival_score, *(segment.score for segment in segments)])
        promising = [segment for segment in segments if segment.projected_score >= rival_score]
        return self._full_runs.resume_runs(promising, FULL_DATA_ITERATIONS)

    def _choose_start_count(self) -> int:
        if not self.effort:
            return 1
        cost = self.sample.cost
        affordable = int(self.effort * START_BUDGET / cost) if cost else 1
        if self.problem.k == 1:
            # One component has several optima only where gaps leave very few rows to go on.
            min_count = 1 if self.problem.n_rows > 5 * self.problem.n_params else 2
            return 1 if self.on_sample else min(max(affordable, min_count), ENOUGH_STARTS)
        enough = min(int(self.effort * BUDGET_OVERRUN * START_BUDGET / cost), ENOUGH_STARTS)
        return max(min(max(affordable, enough), int(self.effort * MAX_STARTS)), MIN_STARTS)

    def _list_other_optima(self, last: RunSegment) -> list[list[RunSegment]]:
        chain = last.get_chain() if self.count_agreeing(last) else []
        return [same for same in self.optima if not any(segment in same for segment in chain)]

    def _choose_run_to_show(self, segments: list[RunSegment]) -> RunSegment:
        """Return the run that had farthest to go, among the half whose components began most
        clearly apart."""
        firsts = [segment.get_chain()[0] for segment in segments]
        keys = self.sample.compute_sort_key(concatenate_params([first.start for first in firsts]))
        separations = np.diff(np.sort(keys), append=np.inf).min(axis=1)
        clearest = np.argsort(-separations, kind="stable")[: (len(segments) + 1) // 2]
        return segments[min(clearest, key=lambda index: firsts[index].early_loglik)]

    def _run_successive_halving(
        self, starts: Params, origin: RunSegment | None
    ) -> list[RunSegment]:
        """Return the non-degenerate runs that went to the end, best first. Runs that are moves
        from `origin` end as soon as they cannot beat it."""
        survivor_count = max(MIN_STARTS, starts.runs // 3)
        keeps_laggards = survivor_count > 2 * MIN_STARTS and not origin
        rounds = Round(survivor_count, SECOND_ROUND_ITERATIONS, keeps_laggards), FINAL_ROUND
        return self._sample_runs.run_rounds(starts, rounds, origin)

    def _apply_moves(self, best: RunSegment, max_failed_rounds: int) -> RunSegment:
        """Take split-and-merge moves until `max_failed_rounds` in a row have failed."""
        failed_rounds = 0
        move_count = max(min(self.start_count, ENOUGH_STARTS), self.start_count // 4)
        for _ in range(int(self.effort * MAX_MOVE_ROUNDS) if self.problem.k > 1 else 0):
            self.fraction_done += (0.9 - self.fraction_done) / 3
            moves = self.sample.initializer.propose_moves(best.params, move_count, self.rng)
            found = self._run_successive_halving(moves, best)
            if found and self._is_better(found[0], best):
                best, failed_rounds = found[0], 0
            else:
                failed_rounds += 1
            if failed_rounds == max_failed_rounds:
                break
        return best

    def _make_halving(self, problem: Problem, on_sample: bool) -> SuccessiveHalving:
        tolerance = SEARCH_TOLERANCE * problem.n_rows
        return SuccessiveHalving(
            problem, self.method, tolerance, self.max_iter, self._report_progress, on_sample
        )

    def _is_better(self, segment: RunSegment, rival: RunSegment) -> bool:
        return segment.score > rival.score + SAME_OPTIMUM_TOLERANCE * self.sample.n_rows

    def _group_by_optimum(self, ranked: list[RunSegment]) -> list[list[RunSegment]]:
        optima: list[list[RunSegment]] = []
        for segment in ranked:
            if not optima or self._is_better(optima[-1][0], segment):
                optima.append([])
            optima[-1].append(segment)
        return optima

    def _report_progress(self, iteration: int) -> None:
        self.progress(self.fraction_done, f"Trying {self.start_count} starts")


def match_components(problem: Problem, params: Params, reference: Params) -> Params:
    """Return the runs of `params` with their components numbered after those of the one run in
    `reference` with which they share most rows, so that a move between them swaps no labels."""
    expected = problem.compute_responsibilities(reference)
    matched = []
    for run in (params.take([index]) for index in range(params.runs)):
        overlaps = np.nan_to_num(expected.T @ problem.compute_responsibilities(run))
        order = np.zeros(problem.k, int)
        for _ in range(problem.k):
            target, source = np.unravel_index(overlaps.argmax(), overlaps.shape)
            order[target] = source
            overlaps[target] = overlaps[:, source] = -1
        matched.append(problem.reorder(run, order))
    return concatenate_params(matched)


def explain_failure(k: int, rejections: list[str]) -> DataError:
    """Return the error for a search with `k` components whose runs were all rejected."""
    if k == 1:
        return DataError(
            "There are too few rows for this many columns and gaps, or one column can be "
            "worked out from the others. Use fewer columns or more rows."
        )
    reason = max(sorted(set(rejections)), key=rejections.count, default="a group vanished")
    return DataError(
        f"The rows do not support {k} groups: {reason}. Choose fewer groups or fewer columns."
    )
