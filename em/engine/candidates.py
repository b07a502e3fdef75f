"""The candidates of a race: the best solution so far of each, and the runs that improve it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from em.engine.acceleration import ACCELERATORS, IterationState
from em.engine.halving import diagnose_runs
from em.engine.loop import RunBatch, StoppingRule, StopWhenBeaten, make_convergence_check, run_em
from em.engine.params import Params, concatenate_params
from em.engine.problem import Problem
from em.engine.search import MultiStartSearch
from em.engine.trace import RunSegment
from em.errors import DataError

SHORT_ITERATIONS = 4  # without acceleration, for every start
LONG_ITERATIONS = 8  # with acceleration, for the best start
PROJECTED_ITERATIONS = 10  # for which a run might keep up its latest gain
MIN_IMPROVEMENT = 2.0  # BIC units
CLEAR_LEAD = 30.0  # BIC units
TOLERANCE = 1e-4  # the gain in log-likelihood per row that may remain,
MAX_TOLERANCE = 0.5  # and in all
SEARCH_EFFORT = 0.06
SEARCH_ITERATIONS = 30
SEARCH_KNOWN_SOLUTIONS = 6
MAX_SEARCH_COST = 1e6  # nanoseconds per step
TRACE_ITERATIONS = 12
STEP_OVERHEAD = 2e5  # nanoseconds for a step of any size
EXTRAPOLATION_OVERHEAD = 3e5  # more for an accelerated one
PROPOSAL_STEPS = 10  # Proposing splits or merges takes about as much work as this many steps.


class Key(NamedTuple):
    k: int
    variant: int


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate's best solution so far, in working units."""

    key: Key
    params: Params
    loglik: float
    criterion: float  # BIC, plus twice the penalty for spurious components
    gain_per_iteration: float
    is_converged: bool

    def project_criterion(self, iterations: int) -> float:
        """Return the criterion after `iterations` more at the latest gain."""
        return self.criterion - 2 * iterations * self.gain_per_iteration


type Watcher = Callable[[Problem, Key, Entry | None], None]
"""Called as the work on a candidate goes on, with its entry if that is new. It may raise."""


class CandidatePool:
    """`variants` are problems on the same rows, with any number of components. Only the numbers in
    `ks` can win."""

    def __init__(
        self, variants: Sequence[Problem], ks: Collection[int], rng: Generator, watch: Watcher
    ) -> None:
        self.variants, self.ks, self.rng, self.watch = variants, ks, rng, watch
        self.entries: dict[Key, Entry] = {}
        self.rejections: defaultdict[Key, list[str]] = defaultdict(list)
        self.errors: dict[Key, DataError] = {}  # of candidates that the rows cannot identify
        self.searches: dict[Key, tuple[MultiStartSearch, RunSegment] | None] = {}
        self.start_counts = Counter[int]()  # by number of components, outside `searches`
        self.evaluations = 0
        self.work = 0.0  # estimated nanoseconds so far
        self._problems: dict[Key, Problem] = {}
        self._costs: dict[Key, float] = {}
        self._shared: dict[tuple[Key, Key], float] = {}

    def can_win(self, k: int) -> bool:
        return k in self.ks

    def get_problem(self, key: Key) -> Problem | None:
        """Return the candidate's problem, or None if the rows cannot identify it."""
        if key not in self._problems:
            self._problems[key] = problem = self.variants[key.variant].with_k(key.k)
            try:
                problem.validate()
            except DataError as error:
                self.errors[key] = error
        return None if key in self.errors else self._problems[key]

    def rank_entries(
        self, k: int | None = None, variants: Collection[int] | None = None
    ) -> list[Entry]:
        """Return the entries, or only those with `k` components or of `variants`, best first."""
        entries = (
            entry
            for key, entry in self.entries.items()
            if k in (None, key.k) and (variants is None or key.variant in variants)
        )
        return sorted(entries, key=lambda entry: (entry.criterion, entry.key))

    # ---- Bookkeeping

    def estimate_work(self, key: Key, run_count: int, step_count: int) -> float:
        """Return the nanoseconds for `step_count` steps of `run_count` runs together."""
        if key not in self._costs:
            self._costs[key] = self._problems[key].cost
        return step_count * (STEP_OVERHEAD + run_count * self._costs[key])

    def add_proposal_work(self, key: Key) -> None:
        self.work += self.estimate_work(key, 2, PROPOSAL_STEPS)

    def is_new_source(self, key: Key, source: Entry) -> bool:
        """Return whether `key` has yet to start from `source`, or from one about as good."""
        previous = self._shared.get((key, source.key), np.inf)
        return key != source.key and source.criterion < previous - MIN_IMPROVEMENT

    def mark_shared(self, key: Key, sources: Iterable[Entry]) -> None:
        self._shared |= {(key, source.key): source.criterion for source in sources}

    # ---- Runs

    def fit_single_components(self) -> None:
        """Fit one component under each variant. Constraints between components do not bind then,
        so variants with equally many parameters are the same model."""
        first_by_size: dict[int, Key] = {}
        for key in (Key(1, variant) for variant in range(len(self.variants))):
            if problem := self.get_problem(key):
                first = first_by_size.setdefault(problem.n_params, key)
                if first == key or first not in self.entries:
                    first_by_size[problem.n_params] = key
                    self.try_starts(key, problem.initializer.make_starts(1, self.rng), 2)
                else:
                    self.entries[key] = replace(self.entries[first], key=key)

    def try_fresh_starts(self, key: Key, count: int) -> bool:
        """Try `count` new starts, and return whether the candidate then has an entry."""
        if problem := self.get_problem(key):
            self.try_starts(key, problem.initializer.make_starts(count, self.rng))
        return key in self.entries

    def try_foreign_starts(
        self, key: Key, starts: Params, iterations: int = SHORT_ITERATIONS
    ) -> None:
        """`try_starts`, after a step that brings `starts` within the candidate's constraints."""
        if starts.runs:
            self._count_steps(key, starts.runs, 1)
            self.try_starts(key, self._problems[key].step(starts)[1], iterations)

    def try_starts(self, key: Key, starts: Params, iterations: int = SHORT_ITERATIONS) -> None:
        """Run all `starts` for `iterations`. The best of them goes on with acceleration only while
        it is in doubt whether it leads the race."""
        problem = self.get_problem(key)
        if problem is None or not starts.runs:
            return
        self.watch(problem, key, None)
        self.start_counts[key.k] += starts.runs
        runs = run_em(problem, starts, iterations, _make_stopping_rule(problem), record=False)
        entry, index = self._choose_best_run(key, runs)
        rivals = (e.criterion for e in self.entries.values() if self.can_win(e.key.k))
        rival = min(rivals, default=np.inf)
        if entry and not entry.is_converged and self.can_win(key.k):
            projected = entry.project_criterion(PROJECTED_ITERATIONS)
            if projected < rival < entry.criterion + CLEAR_LEAD:
                entry = self._accelerate(entry, runs.end.take([index]), LONG_ITERATIONS, rival)
        self._record(entry)

    def converge(self, entry: Entry, rival: float, iterations: int) -> None:
        """Continue `entry` while it may reach the criterion `rival`; drop it if it degenerates."""
        del self.entries[entry.key]
        if continued := self._accelerate(entry, entry.params, iterations, rival):
            self._record(replace(continued, is_converged=True))

    def search(self, key: Key, is_thorough: bool = True) -> None:
        """Give one candidate a multi-start search, in which all variants' solutions compete.

        Unless it `is_thorough` and affordable, it makes only one start, which supplies a trace.
        """
        problem = self.get_problem(key)
        if problem is None:
            self.searches[key] = None
            return
        is_thorough = (is_thorough and problem.cost < MAX_SEARCH_COST) or key not in self.entries
        search = MultiStartSearch(
            problem,
            ACCELERATORS["auto"],
            self.rng,
            lambda fraction, text: self.watch(problem, key, None),
            SEARCH_ITERATIONS if is_thorough else TRACE_ITERATIONS,
            SEARCH_EFFORT if is_thorough else 0,
        )
        # The simplest variants have the fewest local optima, so their partitions are robust.
        entries = sorted(self.rank_entries(key.k), key=lambda entry: (entry.key != key, entry.key))
        known = [entry.params for entry in entries[: SEARCH_KNOWN_SOLUTIONS if is_thorough else 1]]
        found = search.find_solutions(problem.step(concatenate_params(known))[1] if known else None)
        self.searches[key] = (search, found[0]) if found else None
        self._count_steps(key, search.evaluations // SEARCH_ITERATIONS, SEARCH_ITERATIONS)
        self.rejections[key] += search.rejections
        if found:
            entry = self._make_entry(key, found[0].runs, found[0].index, found[0].score)
            self._record(replace(entry, is_converged=True))

    def _accelerate(
        self, entry: Entry, start: Params | IterationState, iterations: int, rival: float
    ) -> Entry | None:
        key, problem = entry.key, self._problems[entry.key]
        has_converged = _make_stopping_rule(problem)
        stop = StopWhenBeaten(has_converged, entry.loglik + (entry.criterion - rival) / 2)
        runs = run_em(
            problem,
            start,
            iterations,
            stop,
            ACCELERATORS["auto"],
            lambda iteration: self.watch(problem, key, None),
            record=False,
        )
        self.work += EXTRAPOLATION_OVERHEAD * int(runs.iterations[0])
        continued, _ = self._choose_best_run(key, runs)
        return replace(continued, is_converged=False) if continued and stop.gave_up else continued

    def _choose_best_run(self, key: Key, runs: RunBatch) -> tuple[Entry | None, int]:
        """Return the best run that is not degenerate, if there is one, and its index."""
        problem = self._problems[key]
        self._count_steps(key, len(runs.loglik), int(runs.end.evaluations.max()) + 1)
        reasons = diagnose_runs(problem, runs)
        is_valid = reasons == ""
        self.rejections[key] += reasons[~is_valid].tolist()
        if not is_valid.any():
            return None, 0
        scores = np.where(is_valid, runs.loglik - problem.compute_penalty(runs.params), -np.inf)
        index = int(scores.argmax())
        return self._make_entry(key, runs, index, scores[index]), index

    def _make_entry(self, key: Key, runs: RunBatch, index: int, score: float) -> Entry:
        problem = self._problems[key]
        return Entry(
            key,
            runs.params.take([index]),
            float(runs.loglik[index]),
            float(problem.n_params * np.log(problem.n_rows) - 2 * score),
            float(runs.gain_per_iteration[index]),
            bool(runs.converged[index]),
        )

    def _record(self, entry: Entry | None) -> None:
        if entry is None or not np.isfinite(entry.criterion):
            return
        current = self.entries.get(entry.key)
        if current is None or entry.criterion < current.criterion:
            self.entries[entry.key] = entry
            self.watch(self._problems[entry.key], entry.key, entry)

    def _count_steps(self, key: Key, run_count: int, step_count: int) -> None:
        self.evaluations += run_count * step_count
        self.work += self.estimate_work(key, run_count, step_count)


def _make_stopping_rule(problem: Problem) -> StoppingRule:
    return make_convergence_check(min(TOLERANCE * problem.n_rows, MAX_TOLERANCE))
