"""The history of one run, from its start to the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import isfinite
from typing import NamedTuple

import numpy as np

from em.engine.acceleration import IterationState
from em.engine.loop import IterationRecord, RunBatch
from em.engine.params import Params
from em.engine.problem import Problem

EXTRAPOLATION_ITERATIONS = 100  # for which a run might keep up its latest gain
MAX_SAMPLE_STEPS = 12  # Each costs a pass over a large table, to give its true log-likelihood.
EARLY_ITERATIONS = 3


class Step(NamedTuple):
    """One iteration. `evaluations` and `seconds` count from the start of the run."""

    iteration: int
    params: Params
    loglik: float
    kind: str  # "start", "em", "jump", "move" or "sample"
    evaluations: int
    seconds: float
    draws: int = 0


@dataclass(frozen=True, eq=False)
class RunSegment:
    """Run number `index` of the batch `runs`, and the segment that led to it."""

    runs: RunBatch
    index: int
    before: RunSegment | None = None
    after_move: bool = False  # It began at a neighbour of where the segment before ended.
    on_sample: bool = False
    penalty: float = 0.0  # for spurious components
    table: int = 0  # of a stack

    @property
    def params(self) -> Params:
        return self.runs.params.take([self.index])

    @property
    def end(self) -> IterationState:
        return self.runs.end.take([self.index])

    @property
    def loglik(self) -> float:
        return float(self.runs.loglik[self.index])

    @property
    def score(self) -> float:
        return self.loglik - self.penalty

    @property
    def projected_score(self) -> float:
        """An optimistic estimate of the score that the run could still reach."""
        gain = float(self.runs.gain_per_iteration[self.index])
        return self.score + EXTRAPOLATION_ITERATIONS * gain

    @property
    def converged(self) -> bool:
        return bool(self.runs.converged[self.index])

    @property
    def iterations(self) -> int:
        """Since the start, or since the last move."""
        earlier = self.before.iterations if self.before and not self.after_move else 0
        return earlier + int(self.runs.iterations[self.index])

    @property
    def start(self) -> Params:
        return self.runs.records[0].state.params.take([self.index])

    @property
    def early_loglik(self) -> float:
        """After `EARLY_ITERATIONS`, which tells how far from the answer the run began."""
        *_, (record, index) = islice(self.iterate_records(), EARLY_ITERATIONS + 1)
        return float(record.state.loglik[index])

    def mark_as_sample(self) -> RunSegment:
        """Return the chain as one whose rows were a sample of a larger table."""
        return replace(self, before=self.before and self.before.mark_as_sample(), on_sample=True)

    def get_chain(self) -> list[RunSegment]:
        """Return the segments from the start to this one."""
        return [*(self.before.get_chain() if self.before else []), self]

    def iterate_records(self) -> Iterator[tuple[IterationRecord, int]]:
        """Yield the records in which this run took part, with its index among the runs of each."""
        for record in self.runs.records[: self.runs.iterations[self.index] + 1]:
            yield record, int(record.runs.searchsorted(self.index)) if len(record.runs) > 1 else 0


def join_segments(last: RunSegment) -> list[Step]:
    """Return the chain that ends at `last` as one run, whose parameters keep their axis of runs.

    A move counts as one step, which ends where it first raises the log-likelihood. Steps on a
    sample have a log-likelihood of NaN.
    """
    steps: list[Step] = []
    evaluations, seconds, first_kind, min_loglik = 0, 0.0, "start", -np.inf
    for position, segment in enumerate(_trim_chain(last.get_chain())):
        records = list(segment.iterate_records())
        if position and segment.before and segment.after_move:
            first_kind = "move"
            if segment.before.on_sample == segment.on_sample:
                min_loglik = segment.before.loglik
        elif position:
            del records[0]
        totals = evaluations, seconds
        for (runs, state, elapsed), index in records:
            loglik = float(state.loglik[index])
            totals = evaluations + int(state.evaluations[index]), seconds + elapsed
            if not isfinite(loglik):
                break
            if loglik <= min_loglik:
                continue
            params = state.params.take([index]) if len(runs) > 1 else state.params
            if segment.on_sample:
                kind, loglik = "sample", np.nan
            else:
                kind = "jump" if state.jumped[index] else "em"
            steps.append(Step(len(steps), params, loglik, first_kind or kind, *totals))
            first_kind, min_loglik = "", -np.inf
        evaluations, seconds = totals
    return steps


def _trim_chain(chain: list[RunSegment]) -> list[RunSegment]:
    """Return `chain` from its last move that lowered the penalty but also the log-likelihood."""
    end = chain[-1]
    for position in range(len(chain) - 1, 0, -1):
        before, segment = chain[position - 1], chain[position]
        is_comparable = before.on_sample == segment.on_sample
        if segment.after_move and is_comparable and end.loglik <= before.loglik:
            return chain[position:]
        if segment.after_move or not is_comparable:
            end = before
    return chain


def evaluate_on_full_data(steps: list[Step], problem: Problem) -> list[Step]:
    """Give the `steps` made on a sample their log-likelihood on all rows of `problem`.

    Only some are kept: spaced densely at the start, and only those that raise it.
    """
    sampled = [step for step in steps if np.isnan(step.loglik)]
    if not sampled:
        return steps
    rest = steps[len(sampled) :]
    kept: list[Step] = []
    for index in np.unique(np.geomspace(1, len(sampled), MAX_SAMPLE_STEPS).round().astype(int) - 1):
        loglik = float(problem.step(sampled[index].params)[0][0])
        if not kept or kept[-1].loglik < loglik <= (rest[0].loglik if rest else np.inf):
            kept.append(sampled[index]._replace(loglik=loglik))
    return kept + rest
