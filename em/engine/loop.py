"""The EM loop. It advances a batch of runs together and drops each one when it is done."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from time import perf_counter
from typing import NamedTuple

import numpy as np

from em.engine.acceleration import Accelerator, IterationState
from em.engine.params import Array, Params
from em.engine.problem import EMMap

type StoppingRule = Callable[[list[Array]], Array | None]
"""From the log-likelihoods so far, one array (runs,) per iteration, to which runs have converged.
None is a quick way to say that all are finite and go on."""

WINDOW = 3  # Gains are compared over this many iterations, one whole cycle of SQUAREM.
PROJECTED_WINDOWS = 10  # for which a run might keep up its latest gain


class IterationRecord(NamedTuple):
    """One iteration of the runs that were still going."""

    runs: Array
    state: IterationState
    seconds: float


@dataclass(frozen=True, eq=False)
class RunBatch:
    """Where each run ended. A run that degenerated has a log-likelihood of NaN."""

    end: IterationState
    converged: Array
    iterations: Array
    gain_per_iteration: Array  # over the last `WINDOW` iterations
    records: list[IterationRecord]

    @property
    def params(self) -> Params:
        return self.end.params

    @property
    def loglik(self) -> Array:
        return self.end.loglik

    @property
    def evaluations(self) -> int:
        return int(self.end.evaluations.sum())


def run_em(
    problem: EMMap,
    start: Params | IterationState,
    max_iter: int,
    stop: StoppingRule,
    method: type[Accelerator] = Accelerator,
    watch: Callable[[int], None] | None = None,
    record: bool = True,
) -> RunBatch:
    """Iterate each run until it converges, degenerates or reaches `max_iter`.

    Args:
        problem: The EM map.
        start: Each run's starting parameters, or the state in which earlier runs ended.
        max_iter: The maximum number of iterations.
        stop: The test of convergence.
        method: The acceleration; by default none.
        watch: Called with the number of each iteration. It may raise to cancel.
        record: Whether to keep every iteration in `RunBatch.records`.
    """
    start_time = perf_counter()
    accelerator = method(problem)
    state = accelerator.begin(start) if isinstance(start, Params) else accelerator.resume(start)
    count = len(state.loglik)
    runs = np.arange(count)
    converged, iterations, gains = np.zeros(count, bool), np.zeros(count, int), np.zeros(count)
    logliks: list[Array] = []
    records: list[IterationRecord] = []
    ended: list[tuple[Array, IterationState]] = []
    for iteration in range(max_iter + 1):
        if iteration:
            state = accelerator.advance(state)
        logliks.append(state.loglik)
        if record:
            records.append(IterationRecord(runs, state, perf_counter() - start_time))
        if watch:
            watch(iteration)
        verdict = stop(logliks)
        if verdict is None and iteration < max_iter:
            continue

        is_finite = np.isfinite(state.loglik)
        converged[runs] = False if verdict is None else verdict & is_finite
        is_done = converged[runs] | ~is_finite | (iteration == max_iter)
        if not is_done.any():
            continue
        recent = logliks[-1 - WINDOW :]
        iterations[runs] = iteration
        gains[runs] = (recent[-1] - recent[0]) / max(1, len(recent) - 1)
        end = state._replace(loglik=np.where(is_finite, state.loglik, np.nan))
        if is_done.all():
            ended.append((runs, end))
            break
        ended.append((runs[is_done], end.take(is_done)))
        running = np.flatnonzero(~is_done)
        runs, state = runs[running], state.take(running)
        logliks = [loglik[running] for loglik in logliks[-2 * WINDOW - 1 :]]
        accelerator.keep_runs(running)

    if len(ended) > 1:
        indices, states = zip(*ended, strict=True)
        end = IterationState.concatenate(states).take(np.concatenate(indices).argsort())
    return RunBatch(end, converged, iterations, gains, records)


def make_convergence_check(tolerance: float) -> StoppingRule:
    """Return a rule that stops when the estimated remaining log-likelihood gain is below
    `tolerance`. `tolerance=0` disables the check.

    Near an optimum the gains shrink by a steady ratio ρ, so what remains is gain / (1 − ρ). A small
    gain alone proves nothing: where components overlap, ρ is close to one.
    """

    def stop(logliks: list[Array]) -> Array | None:
        latest = logliks[-1]
        if tolerance == 0 or len(logliks) == 1:
            return None if isfinite(np.add.reduce(latest)) else np.zeros(len(latest), bool)
        gain = latest - logliks[-2]
        if tolerance < np.minimum.reduce(gain) < np.inf:
            return None
        converged = gain < tolerance / 1000
        if len(logliks) > WINDOW:
            recent = latest - logliks[-1 - WINDOW]
            earlier = logliks[-1 - WINDOW] - logliks[max(-1 - 2 * WINDOW, -len(logliks))]
            converged |= (recent <= 0) | (recent < tolerance * (1 - recent / abs(earlier)))
        return converged

    return stop


@dataclass
class StopWhenBeaten:
    """A stopping rule for one run, which also gives up once `required_loglik` is out of reach."""

    has_converged: StoppingRule
    required_loglik: float
    gave_up: bool = False

    def __call__(self, logliks: list[Array]) -> Array | None:
        converged = self.has_converged(logliks)
        if len(logliks) > WINDOW and (converged is None or not converged[0]):
            latest, earlier = logliks[-1][0], logliks[-1 - WINDOW][0]
            projected = latest + PROJECTED_WINDOWS * (latest - earlier)
            self.gave_up = bool(projected < self.required_loglik)
        return np.array([True]) if self.gave_up else converged
