"""Fitting a chain from candidate paths, and scoring it against chains with other states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from em.engine.acceleration import Anderson
from em.engine.halving import SuccessiveHalving
from em.engine.params import Array, Params, concatenate_params
from em.models.markov_chain import ChainCounts, MarkovChain, normalize

SCREENING_ITERATIONS = 2
FINALIST_COUNT = 2
MAX_ITERATIONS = 25
TOLERANCE = 0.2  # in log-likelihood
MIN_USED_COUNT = 0.5  # A transition with a lower expected count is estimated as impossible.


@dataclass(frozen=True, eq=False)
class ChainFit:
    """One run, converged closely enough to be compared. `loglik` is in working units."""

    chain: MarkovChain
    params: Params
    loglik: float
    penalty: float

    @property
    def criterion(self) -> float:
        return self.penalty - 2 * self.loglik

    @cached_property
    def path(self) -> Array:
        return self.chain.decode_steps(self.params)


def fit_from_paths(
    chain: MarkovChain, paths: Sequence[Array], requires_memory: bool = True
) -> ChainFit | None:
    """Return the best sound run from `paths`, each (steps,), or None if there is none.

    With `requires_memory`, a run is sound only if the order of the steps supports all its states.
    """
    usable = [path for path in paths if np.bincount(path, minlength=chain.k).min() > 1]
    if not usable:
        return None
    starts = chain.initialize_from_paths(np.array(usable))
    halving = SuccessiveHalving(
        chain, Anderson, TOLERANCE, MAX_ITERATIONS, lambda _: None, records=False
    )
    screened = halving.start_runs(starts, [None] * starts.runs, SCREENING_ITERATIONS, is_move=True)
    finalists = screened[:FINALIST_COUNT]
    running = [run for run in finalists if not run.converged]
    runs = [run for run in finalists if run.converged] + halving.resume_runs(
        running, MAX_ITERATIONS
    )
    scored = []
    for run in runs:
        counts = chain.count_transitions(run.params) if chain.k > 1 else None
        penalty = compute_penalty(chain, counts)
        scored.append((ChainFit(chain, run.params, run.loglik + chain.constant, penalty), counts))
    for fit, counts in sorted(scored, key=lambda each: each[0].criterion):
        if not requires_memory or counts is None or has_memory(chain, fit.params, counts):
            return fit
    return None


def compute_penalty(chain: MarkovChain, counts: ChainCounts | None) -> float:
    """Return one run's BIC penalty, with the chain's parameters counted by the data behind them.

    A transition that never occurs is on its bound and costs nothing. The start probabilities rest
    on one step per sequence, not on all steps. With one state there are no `counts`.
    """
    k = chain.k
    parameter_count = chain.n_params - (k * k - 1)
    if counts:
        switch_counts = counts.transitions[0, ~np.eye(k, dtype=bool)]
        parameter_count += int((switch_counts > MIN_USED_COUNT).sum())
    return float(
        parameter_count * np.log(chain.n_rows) + (k - 1) * np.log(chain.is_first.sum() + 3)
    )


def has_memory(chain: MarkovChain, params: Params, counts: ChainCounts) -> bool:
    """Return whether every pair of states differs in time, and not only in its values.

    Skewed or rounded noise also gains from a second state, but visits it at random. So each pair
    must beat, by BIC, the chain that treats it as one state and picks between the two afresh at
    every step.
    """
    k = chain.k
    rivals = []
    for pair in combinations(range(k), 2):
        merge = np.eye(k)
        merge[np.ix_(pair, pair)] = 1
        shares = counts.visits / (counts.visits @ merge)
        merged = ChainCounts(
            counts.loglik,
            counts.initial @ merge * shares,
            normalize(merge @ counts.transitions @ merge * shares),
        )
        rivals.append(merged.maximize())
    rival_loglik = chain.score_chains(params, concatenate_params(rivals)).max()
    freed_parameter_count = 2 * (k - 1)
    return bool(
        2 * (counts.loglik[0] - rival_loglik) > freed_parameter_count * np.log(chain.n_rows)
    )
