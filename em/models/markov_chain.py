"""What every hidden Markov model shares, whatever its emission: the chain of states.

E-step:  forward-backward gives γₜ(i) = P(sₜ = i | data) and the expected transition counts ξ(i, j).
M-step:  start ∝ γ at the first steps, and transitions(i, j) ∝ ξ(i, j).
"""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from em.engine.domains import TINY, Simplex
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.errors import DataError
from em.models.kernels import forward_backward
from em.models.kernels.posterior import run_exponentiation

MAX_BATCH_CELLS = 2**21  # runs × states × rows that an E-step holds at once
TRANSITION_PSEUDOCOUNT = 0.5
STRETCH_COUNT = 12  # A subsample of a long series is this many contiguous stretches.


class ChainCounts(NamedTuple):
    """The chain's part of an E-step."""

    loglik: Array  # (runs,)
    initial: Array  # (runs, k): the expected number of sequences that begin in each state
    transitions: Array  # (runs, k, k): the expected number of each transition

    @property
    def visits(self) -> Array:
        """The expected number of steps (runs, k) in each state."""
        return self.initial + self.transitions.sum(axis=1)

    def maximize(self) -> Params:
        return Params(start=normalize(self.initial), transitions=normalize(self.transitions))

    def compute_gradient(self, params: Params) -> Params:
        return Params(
            start=self.initial / (params.start + TINY),
            transitions=self.transitions / (params.transitions + TINY),
        )


class MarkovChain(Problem):
    """Rows in time order, each emitted by a hidden state.

    Attributes:
        time_order: The row index (steps,) of each step, sequence by sequence.
        is_first: Whether each step (steps,) begins a sequence.
    """

    time_order: Array
    is_first: Array

    @abstractmethod
    def count_transitions(self, params: Params) -> ChainCounts: ...

    def score_chains(self, params: Params, chains: Params) -> Array:
        """Return the log-likelihoods (runs,) of the one run in `params` with the `start` and
        `transitions` of each run in `chains`."""
        return self.count_transitions(params.take([0] * chains.runs) | chains).loglik

    @abstractmethod
    def describe_emission(self) -> ParameterSpecs: ...

    @abstractmethod
    def initialize_emission(self, states: Array, pairs: Array) -> Params:
        """Return the emission's estimates given indicators of each step's state (runs, k, steps),
        and of its previous and current state (runs, k, k, steps)."""

    def initialize_from_paths(self, paths: Array) -> Params:
        """Return a start for each of `paths` (runs, steps), in which no transition is impossible.
        A step whose state is -1 is ignored."""
        states = (paths[:, None] == np.arange(self.k)[:, None]).astype(float)
        previous = np.where(self.is_first, 1 / self.k, np.roll(states, 1, axis=-1))
        pairs = previous[:, :, None] * states[:, None]
        transitions = normalize(pairs @ ~self.is_first + TRANSITION_PSEUDOCOUNT / self.k)
        start = np.full((len(paths), self.k), 1 / self.k)
        return Params(start=start, transitions=transitions) | self.initialize_emission(
            states, pairs
        )

    def decode_steps(self, params: Params) -> Array:
        """Return the state (steps,) of each step on the most likely path of one run."""
        return self.assign_components(params)[self.time_order]

    @cached_property
    def parameter_specs(self) -> ParameterSpecs:
        # One series begins in one state, so its start probabilities are 0 or 1.
        start = ParameterSpec(
            Simplex((self.k,)),
            "Chance of starting here",
            units="probability",
            is_detail=True,
            is_usually_on_bound=True,
        )
        transitions = ParameterSpec(
            Simplex((self.k, self.k)),
            "Chance of moving to",
            ("component", "next_component"),
            "probability",
            is_detail=True,
            is_usually_on_bound=True,
        )
        return {"start": start, "transitions": transitions, **self.describe_emission()}

    def reorder(self, params: Params, order: Array) -> Params:
        specs = self.parameter_specs
        by_state = [name for name in params if specs[name].axes[:1] == ("component",)]
        params = params | params.only(by_state).map(lambda value: value[:, order])
        return params.replace(transitions=params.transitions[:, :, order])

    def get_transitions(self, params: Params) -> Array:
        """Return P(next state | state), shape (runs, k, k)."""
        return params.transitions

    def compute_mixing_weights(self, params: Params) -> Array:
        """Return the long-run share of steps in each state. Staying put half the time leaves that
        unchanged, and makes a periodic chain converge."""
        lazy = (params.transitions[0] + np.eye(self.k)) / 2
        return normalize(np.linalg.matrix_power(lazy, 2**14).mean(axis=0) + 1e-9)

    def validate_sequence_lengths(self) -> None:
        if self.k > 1 and self.is_first.all():
            message = "Every sequence has one row, so no switch can be seen. Check the IDs."
            raise DataError(message, parameter="sequences")


def order_sequences(sequences: Array | None, row_count: int) -> tuple[Array, Array]:
    """Return `time_order` and `is_first` for the sequence numbers (row_count,), or one sequence."""
    codes = np.zeros(row_count, int) if sequences is None else sequences
    time_order = np.argsort(codes, kind="stable")
    return time_order, np.diff(codes[time_order], prepend=-1) != 0


def choose_stretches(
    is_first: Array, step_count: int, centres: Array | None = None
) -> tuple[Array, Array]:
    """Return the indices and `is_first` of about `step_count` steps in evenly spaced stretches,
    with one more stretch around each step in `centres`."""
    length, total = step_count // STRETCH_COUNT, len(is_first)
    begins = np.linspace(0, total - length, STRETCH_COUNT).astype(int)
    if centres is not None:
        begins = np.append(begins, (centres - length // 2).clip(0, total - length))
    steps = np.unique(begins[:, None] + np.arange(length))
    return steps, is_first[steps] | (np.diff(steps, prepend=-2) > 1)


def exponentiate(log_densities: Array) -> tuple[Array, Array]:
    """Return the densities, scaled so that each row's largest is 1, and the sum (runs,) of the logs
    of those scales. `log_densities` is (runs, ..., rows), and may be overwritten."""
    densities = np.ascontiguousarray(log_densities)
    by_state = densities.reshape(len(densities), -1, densities.shape[-1])
    peaks, _ = run_exponentiation(by_state)
    return densities, np.add.reduce(peaks, axis=-1)


def get_chain_arrays(params: Params) -> tuple[Array, Array]:
    """Return `start` and `transitions` in the memory layout that the kernels are compiled for."""
    return np.ascontiguousarray(params.start), np.ascontiguousarray(params.transitions)


def draw_paths(params: Params, is_first: Array, count: int, rng: Generator) -> Array:
    """Return `count` random paths (count, steps), in time order, under one run's `params`."""
    uniform = rng.random((count, len(is_first)))
    return forward_backward.draw_paths(*get_chain_arrays(params.take(0)), uniform, is_first)


def normalize(counts: Array) -> Array:
    return counts / np.add.reduce(counts, axis=-1, keepdims=True)
