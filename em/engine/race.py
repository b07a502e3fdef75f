"""A race between candidates: each number of components under each variant of a model.

Variants share their parameters and differ in the constraints on them, so one candidate's solution
is a good start for its neighbours: the other variants with as many components and, after a split or
a merge, one component more or fewer.

1. `grow` adds components while BIC falls. The leading variant splits its last solution, the
   simplest one tries fresh starts, and the variants that are predicted to come closest get a few
   iterations from those two solutions.
2. `refine` converges the candidates that can still win, tries the neighbours of the best, and gives
   it a multi-start search, until the best stays the same.
3. On a large table both run on a sample, and `promote` carries the leaders over to more rows.

Work is counted in estimated nanoseconds, never by the clock, so a seed fixes the result.
"""

from collections.abc import Collection, Iterable, Sequence
from math import ceil

import numpy as np
from numpy.random import Generator

from em.engine.candidates import (
    MIN_IMPROVEMENT,
    SHORT_ITERATIONS,
    CandidatePool,
    Entry,
    Key,
    Watcher,
)
from em.engine.params import concatenate_params
from em.engine.problem import Problem

MIN_K_TRIED = 9  # A grid of overlapping groups shows no gain until every one has a component.
MAX_K_PAST_BEST = 2
PLATEAU_FRACTION = 0.35  # BIC is on a plateau while it rises by less of its penalty than this.
K_PER_EXTRA_SPLIT = 7  # From twice this many components on, several are added at a time.
PROBE_RATIO = 1.35
MIN_PROBED_BEST_K = 4
MIN_ROWS_PER_PROBED_PARAMETER = 6
SPLIT_STARTS = 2
MERGE_STARTS = 2
FRESH_STARTS = 3
MIN_SHARED_VARIANTS = 2
SHARED_ITERATIONS = 2
SHARING_BUDGET = 4e6  # nanoseconds for trying further variants at each number of components
FULL_SHARING_BUDGET = 2e8  # the same at the best number
MAX_UNPROMISING_COST = 2e7  # nanoseconds for trying a variant that is predicted to lose
MAX_ROUTINE_COST = 1e6  # nanoseconds per step and component; costlier variants must earn their turn
CONTENDER_MARGIN = 10.0  # BIC units behind the best, within which a candidate may still win
MIN_REFINING_BUDGET = 1.2e8  # nanoseconds; refining may also take as much work as growing did
MAX_SEARCHES = 2
CONVERGING_ITERATIONS = 60
WARM_UP_ITERATIONS = 30
STALENESS_DISCOUNT = 0.5  # of a variant's gap, per component from where it was measured
REJECTION_GAP = 50.0  # BIC units for each candidate of a variant whose runs all degenerated


class Race:
    """`variants` are problems on the same rows, simplest first. Only the numbers of components in
    `ks` can win. If `stops_early`, larger ones are tried only while BIC falls."""

    def __init__(
        self,
        variants: Sequence[Problem],
        ks: Collection[int],
        stops_early: bool,
        rng: Generator,
        watch: Watcher,
    ) -> None:
        self.pool = CandidatePool(variants, ks, rng, watch)
        self.ks, self.stops_early, self.rng = ks, stops_early, rng
        self.variant_indices = range(len(variants))

    def rank_entries(self) -> list[Entry]:
        """Return the entries that can win, best first."""
        return [entry for entry in self.pool.rank_entries() if self.pool.can_win(entry.key.k)]

    # ---- Growing

    def grow(self) -> None:
        """Give each promising candidate a first solution."""
        pool = self.pool
        pool.fit_single_components()
        costs = [variant.with_k(2).cost / 2 for variant in pool.variants]
        max_cost = max(MAX_ROUTINE_COST, 2 * min(costs))
        routine = [variant for variant in self.variant_indices if costs[variant] <= max_cost]
        self._add_components(routine)
        if self.stops_early:
            self._probe_larger_ks(routine)
        costly = [variant for variant in self.variant_indices if variant not in routine]
        if costly:
            self._descend_with(costly[0], routine)

    def _descend_with(self, variant: int, routine: Sequence[int]) -> None:
        """Start a costly `variant` from the best `routine` solution, and merge its components.

        A simpler variant cuts correlated groups into pieces, which merging puts together again at
        far less cost than splitting would find them.
        """
        pool = self.pool
        source = next((e for e in self.rank_entries() if e.key.variant in routine), None)
        if source and self.stops_early and source.key.k > MIN_K_TRIED:
            source = next(iter(pool.rank_entries(MIN_K_TRIED)), source)
        if not source or source.key.k == 1 or not pool.get_problem(Key(source.key.k, variant)):
            return
        pool.try_foreign_starts(Key(source.key.k, variant), source.params, 1)
        for k in range(source.key.k, 2, -1):
            entry = pool.entries.get(Key(k, variant))
            if not entry or not pool.can_win(k - 1) or entry.criterion > source.criterion:
                return
            if (
                larger := pool.entries.get(Key(k + 1, variant))
            ) and larger.criterion < entry.criterion:
                return
            self._try_merges(entry, start_count=1, iterations=1)

    def _add_components(self, variants: Sequence[int]) -> None:
        pool = self.pool
        visited = [1]
        while visited[-1] < max(self.ks):
            best = next(iter(pool.rank_entries(variants=variants)), None)
            is_falling = not self.stops_early or self._may_fall(best, visited, variants)
            leader = next(iter(pool.rank_entries()), None)
            is_outclassed = leader is not None and leader.key.variant not in variants
            if (
                self.stops_early
                and visited[-1] >= MIN_K_TRIED
                and (is_outclassed or not is_falling)
            ):
                return
            k = self._choose_next_k(visited[-1])
            if is_falling and (smaller := pool.rank_entries(visited[-1], variants)):
                self._try_splits(smaller[0], k)
            fresh = Key(k, variants[0])
            if not pool.try_fresh_starts(fresh, FRESH_STARTS) and best and is_falling:
                fresh = Key(k, best.key.variant)
                pool.try_fresh_starts(fresh, FRESH_STARTS)
            if is_falling:
                self._share_solutions(k, variants, SHARING_BUDGET, fresh)
            elif pool.rank_entries(variants=[fresh.variant])[:1] == [pool.entries.get(fresh)]:
                self._share_solutions(k, variants, 0)
            visited.append(k)

    def _probe_larger_ks(self, variants: Sequence[int]) -> None:
        """Try fresh starts at a few much larger numbers of components, if several were needed.

        On many touching groups or on nested curves, BIC falls again only near the right number.
        """
        pool = self.pool
        k = max((key.k for key in pool.entries), default=max(self.ks))
        while (k := ceil(k * PROBE_RATIO)) <= max(self.ks):
            best, fresh = pool.rank_entries()[0], Key(k, variants[0])
            if best.key.k < MIN_PROBED_BEST_K or best.key.variant not in variants:
                return
            problem = pool.variants[best.key.variant].with_k(k)
            if problem.n_rows < MIN_ROWS_PER_PROBED_PARAMETER * problem.n_params:
                return
            key = Key(k, best.key.variant)
            if (
                pool.try_fresh_starts(fresh, FRESH_STARTS)
                and key != fresh
                and pool.get_problem(key)
            ):
                pool.try_foreign_starts(key, pool.entries[fresh].params)

    def _may_fall(self, best: Entry | None, visited: list[int], variants: Sequence[int]) -> bool:
        """Return whether BIC may still fall below `best` past the last `visited` number: if that is
        only just past it, or if the extra components have earned most of their BIC penalty."""
        if best is None or sum(k > best.key.k for k in visited) < MAX_K_PAST_BEST:
            return best is not None or len(visited) < MAX_K_PAST_BEST
        latest = self.pool.rank_entries(visited[-1], variants)
        if not latest:
            return False
        problem = self.pool.variants[latest[0].key.variant]
        extra_count = problem.with_k(visited[-1]).n_params - problem.with_k(best.key.k).n_params
        extra_penalty = extra_count * np.log(problem.n_rows)
        return bool(latest[0].criterion - best.criterion < PLATEAU_FRACTION * extra_penalty)

    def _choose_next_k(self, k: int) -> int:
        limit = max(self.ks) if self.stops_early else min(later for later in self.ks if later > k)
        return min(k + max(1, k // K_PER_EXTRA_SPLIT), limit)

    # ---- Refining

    def refine(self, may_search: bool = True) -> None:
        """Improve the candidates that can still win. `may_search` allows fresh starts."""
        pool = self.pool
        max_work = pool.work + max(MIN_REFINING_BUDGET, pool.work)
        visited: dict[Key, float] = {}
        while True:
            self._converge_contenders(max_work)
            ranked = self.rank_entries()
            if not ranked:
                # Only a few numbers of components were allowed, and all their runs degenerated.
                untried = [Key(k, v) for v in self.variant_indices for k in self.ks]
                untried = [key for key in untried if key not in pool.searches]
                if not untried or not may_search or self.stops_early:
                    return
                pool.search(untried[0])
                continue
            best = ranked[0]
            if pool.work > max_work:
                return
            if best.criterion < visited.get(best.key, np.inf) - MIN_IMPROVEMENT:
                visited[best.key] = best.criterion
                self._try_neighbours(best)
            elif may_search and best.key not in pool.searches and len(pool.searches) < MAX_SEARCHES:
                pool.search(best.key)
            else:
                return

    def _converge_contenders(self, max_work: float) -> None:
        """Converge the best entry, and then those that may overtake it while work remains."""
        for position, entry in enumerate(self.rank_entries()):
            if position and self.pool.work > max_work:
                return
            if not entry.is_converged:
                target = self.rank_entries()[0].criterion + MIN_IMPROVEMENT
                if entry.project_criterion(CONVERGING_ITERATIONS // 2) < target:
                    self.pool.converge(entry, target, CONVERGING_ITERATIONS)

    def _try_neighbours(self, best: Entry) -> None:
        """Try the neighbours of `best`, the likeliest first, until one of them overtakes it."""
        (k, variant), pool, variants = best.key, self.pool, self.variant_indices
        attempts = (
            (k - 1, lambda: self._try_merges(best)),
            (k, lambda: self._share_solutions(k, variants, FULL_SHARING_BUDGET, Key(k, 0))),
            (k + 1, lambda: self._try_splits(best, k + 1)),
            (k, lambda: self._try_merges(pool.entries.get(Key(k + 1, variant)))),
            (k - 1, lambda: self._share_solutions(k - 1, variants, SHARING_BUDGET)),
            (k + 1, lambda: self._share_solutions(k + 1, variants, 0)),
        )
        for target_k, attempt in attempts:
            if target_k > 1 and pool.can_win(target_k):
                attempt()
                if self.rank_entries()[0].criterion < best.criterion - MIN_IMPROVEMENT:
                    return

    # ---- More rows

    def promote(self, variants: Sequence[Problem]) -> Race:
        """Return a race on the larger table of `variants`, which starts with this one's contenders
        and its best solution for each number of components up to one past the best."""
        race = Race(variants, self.ks, self.stops_early, self.rng, self.pool.watch)
        ranked = self.rank_entries()
        leaders = {entry.key.k: entry for entry in reversed(ranked)}
        for entry in ranked:
            is_leader = leaders[entry.key.k] is entry and entry.key.k <= ranked[0].key.k + 1
            if is_leader or entry in ranked[:2]:
                race.pool.try_starts(entry.key, entry.params, 1)
        return race

    def promote_winner(self, variants: Sequence[Problem], converges: bool) -> Race:
        """Return a race on the larger table of `variants` with only this one's best entry."""
        race = Race(variants, self.ks, self.stops_early, self.rng, self.pool.watch)
        for entry in self.rank_entries():
            race.pool.try_starts(entry.key, entry.params, 0)
            if converges and race.pool.entries:
                race.pool.converge(race.pool.entries[entry.key], np.inf, WARM_UP_ITERATIONS)
            if race.pool.entries:
                break
        return race

    def add_rare_components(self) -> None:
        """Try components for groups that a sample would miss, while they improve the best entry."""
        while ranked := self.rank_entries() or self.pool.rank_entries():
            best = ranked[0]
            for k in filter(self.pool.can_win, (best.key.k + 1, best.key.k)):
                key = Key(k, best.key.variant)
                if k > 1 and (problem := self.pool.get_problem(key)):
                    starts = problem.initializer.propose_rare_components(best.params, self.rng)
                    self.pool.try_starts(key, starts, 0 if k > best.key.k else 2)
                    break
            improved = self.rank_entries()
            if not improved or improved[0].criterion > best.criterion - MIN_IMPROVEMENT:
                return

    # ---- Starts from neighbours

    def _try_splits(self, entry: Entry, k: int) -> None:
        key = Key(k, entry.key.variant)
        if problem := self.pool.get_problem(key):
            starts = problem.initializer.propose_splits(entry.params, SPLIT_STARTS, self.rng)
            self.pool.add_proposal_work(key)
            self.pool.try_foreign_starts(key, starts)

    def _try_merges(
        self,
        entry: Entry | None,
        start_count: int = MERGE_STARTS,
        iterations: int = SHORT_ITERATIONS,
    ) -> None:
        if entry is None:
            return
        key = Key(entry.key.k - 1, entry.key.variant)
        if problem := self.pool.get_problem(key):
            starts = problem.initializer.propose_merges(entry.params, start_count)
            self.pool.add_proposal_work(key)
            self.pool.try_foreign_starts(key, starts, iterations)

    def _share_solutions(
        self, k: int, variants: Iterable[int], budget: float, other: Key | None = None
    ) -> None:
        """Start `variants` from the best solution with `k` components and from that of `other`.

        They go in the order of their predicted BIC, and the most flexible first among the
        untried. After the first few, each must fit in what is left of `budget`.
        """
        pool = self.pool
        ranked = pool.rank_entries(k)
        if not ranked:
            return
        sources = [ranked[0], *(entry for entry in ranked[1:] if entry.key == other)]
        keys = [Key(k, variant) for variant in variants if pool.get_problem(Key(k, variant))]
        gaps = {key: self._predict_gap(key, ranked[0]) for key in keys}
        max_work, tried_count = pool.work + budget, 0
        for key in sorted(keys, key=lambda key: (gaps[key], -key.variant)):
            starts = [source.params for source in sources if pool.is_new_source(key, source)]
            cost = pool.estimate_work(key, len(starts), SHARED_ITERATIONS + 1)
            is_promising = tried_count < MIN_SHARED_VARIANTS and (
                gaps[key] < CONTENDER_MARGIN or cost < MAX_UNPROMISING_COST
            )
            if starts and (is_promising or pool.work + cost <= max_work):
                tried_count += 1
                pool.mark_shared(key, sources)
                pool.try_foreign_starts(key, concatenate_params(starts), SHARED_ITERATIONS)

    def _predict_gap(self, key: Key, leader: Entry) -> float:
        """Return how far the BIC of `key` will be behind `leader`, which has as many components.

        It is the variant's gap at the nearest number of components that it has tried, halved for
        each component between them, as the evidence is then weaker.
        """
        pool = self.pool
        tried_ks = [k for k, variant in pool.entries if variant == key.variant and k > 1]
        failure_count = sum(
            bool(reasons) and other.variant == key.variant and other not in pool.entries
            for other, reasons in pool.rejections.items()
        )
        if not tried_ks:
            return REJECTION_GAP * failure_count
        nearest_k = min(tried_ks, key=lambda k: abs(k - key.k))
        criterion = pool.entries[Key(nearest_k, key.variant)].criterion
        gap = criterion - pool.rank_entries(nearest_k)[0].criterion
        return float(
            gap * STALENESS_DISCOUNT ** abs(key.k - nearest_k) + REJECTION_GAP * failure_count
        )
