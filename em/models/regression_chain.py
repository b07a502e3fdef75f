"""A Markov switching regression bound to rows. `em.models.regression_emission` has the formulas."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from em.engine.marginals import Marginal, NumericMarginal
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params, concatenate_params
from em.engine.problem import Initializer, Resampler
from em.errors import DataError
from em.models import segmentations
from em.models.kernels import forward_backward
from em.models.markov_chain import (
    MAX_BATCH_CELLS,
    ChainCounts,
    MarkovChain,
    choose_stretches,
    draw_paths,
    exponentiate,
    get_chain_arrays,
)
from em.models.regression_emission import RegressionEmission

SUBSAMPLE_STEP_COUNT = 6000
EXCURSION_WINDOWS = (1, 30)  # A subsample includes the largest change between windows this long.
STEP_OVERHEAD_NANOSECONDS = 1e5
MIN_STATE_STEPS = 1.5
# A state with its own covariance needs this many steps for each regression coefficient. With
# fewer, the regression can fit that state's steps alone and shrink its variance.
STEPS_PER_COEFFICIENT = 5


class Posterior(NamedTuple):
    counts: ChainCounts
    pairs: Array  # (runs, k or 1, k, steps): P(previous state, state | data)
    distances: Array  # the same shape: squared Mahalanobis distances of the innovations


@dataclass(frozen=True, eq=False)
class RegressionChain(MarkovChain):
    """The steps are the complete rows. Any other row takes the state of a neighbouring step."""

    emission: RegressionEmission
    time_order: Array
    step_of_row: Array  # (rows,): each row's own step, or that of its neighbour

    @classmethod
    def from_emission(cls, emission: RegressionEmission) -> Self:
        """Return the chain whose rows are the steps of `emission`."""
        steps = np.arange(len(emission.is_first))
        return cls(emission, steps, steps)

    @property
    def k(self) -> int:  # type: ignore[override]
        return self.emission.k

    @property
    def is_first(self) -> Array:  # type: ignore[override]
        return self.emission.is_first

    @cached_property
    def _steps(self) -> Array:
        return np.arange(len(self.is_first))

    # ---- EM

    def run_e_step(self, params: Params) -> Posterior:
        log_densities, distances = self.emission.evaluate(params)
        if self.k == 1:
            initial = np.full((params.runs, 1), float(self.is_first.sum()))
            loglik = log_densities.sum(axis=(1, 2, 3))
            counts = ChainCounts(loglik, initial, self.n_rows - initial[..., None])
            return Posterior(counts, np.ones_like(log_densities), distances)

        pairs, log_scale = exponentiate(log_densities)
        return Posterior(self._smooth(params, pairs, log_scale), pairs, distances)

    def _smooth(self, params: Params, pairs: Array, log_scale: Array) -> ChainCounts:
        """Overwrite the results of `exponentiate`, `pairs`, with `Posterior.pairs`."""
        has_pair_axis = pairs.shape[1] > 1
        states = np.where(self.is_first, pairs[:, 0], 1) if has_pair_axis else pairs[:, 0]
        loglik, initial, transitions = forward_backward.run_forward_backward(
            *get_chain_arrays(params),
            states,
            pairs if has_pair_axis else None,
            self._steps,
            self.is_first,
        )
        if has_pair_axis:
            pairs[..., self.is_first] = states[:, None][..., self.is_first] / self.k
        return ChainCounts(loglik + log_scale, initial, transitions)

    def score_chains(self, params: Params, chains: Params) -> Array:
        pairs, log_scale = exponentiate(self.emission.evaluate(params)[0])
        runs = (chains.take([run]) for run in range(chains.runs))
        return np.concatenate([self._smooth(run, pairs.copy(), log_scale).loglik for run in runs])

    def step(self, params: Params) -> tuple[Array, Params]:
        if params.runs > 1 and params.runs * self.emission.cell_count > MAX_BATCH_CELLS:
            halves = np.array_split(np.arange(params.runs), 2)
            steps = [self.select_runs(runs).step(params.take(runs)) for runs in halves]
            logliks, images = zip(*steps, strict=True)
            return np.concatenate(logliks), concatenate_params(images)
        counts, pairs, distances = self.run_e_step(params)
        moments = self.emission.compute_moments(pairs, distances, params.get("dof"))
        return counts.loglik, counts.maximize() | self.emission.maximize(moments, params)

    def compute_gradient(self, params: Params) -> Params:
        gradients = []
        for run in range(params.runs):
            own = params.take([run])
            counts, pairs, distances = self.run_e_step(own)
            moments = self.emission.compute_moments(pairs, distances, own.get("dof"))
            gradient = self.emission.compute_gradient(moments, own)
            gradients.append(counts.compute_gradient(own) | gradient)
        return concatenate_params(gradients)

    def count_transitions(self, params: Params) -> ChainCounts:
        return self.run_e_step(params).counts

    def initialize_emission(self, states: Array, pairs: Array) -> Params:
        return self.emission.initialize(pairs)

    # ---- Description

    def describe_emission(self) -> ParameterSpecs:
        return self.emission.describe_parameters()

    @property
    def n_rows(self) -> float:
        return float(len(self.is_first))

    @property
    def constant(self) -> float:
        return 0.0

    @property
    def cost(self) -> float:
        return STEP_OVERHEAD_NANOSECONDS + 10 * self.emission.cell_count if self.k > 1 else 0

    @property
    def min_state_steps(self) -> float:
        if self.emission.switching == "level":
            return MIN_STATE_STEPS
        return 3 * (self.emission.column_count + 2) + STEPS_PER_COEFFICIENT * len(
            self.emission.design
        )

    def diagnose_degeneracy(self, params: Params) -> Array:
        if self.k == 1:
            return np.full(params.runs, "")
        is_short = ~(self.count_transitions(params).visits >= self.min_state_steps).all(axis=1)
        reason = f"a state has fewer than {self.min_state_steps:.0f} steps"
        return np.where(is_short, reason, "")

    def compute_sort_key(self, params: Params) -> Array:
        if self.emission.switching == "variance":
            return params.covariances[..., 0, 0]
        return params.means[..., 0]

    # ---- Rows

    @property
    def empty_mask(self) -> Array:
        is_empty = np.ones(len(self.step_of_row), bool)
        is_empty[self.time_order] = False
        return is_empty

    def drop_unused_rows(self, outlier_rows: Array) -> Self:
        return self.keep_steps(~np.isin(self.time_order, outlier_rows))

    def isolate_outliers(self, outlier_rows: Array) -> Self:
        return self.drop_unused_rows(outlier_rows)

    def keep_steps(self, is_kept: Array) -> Self:
        """Return the chain with only the steps in the mask `is_kept` (steps,). The row of any other
        step takes the kept step before it, or the next one if that is in another sequence."""
        if is_kept.all():
            return self
        if not is_kept.any():
            raise DataError("No row has a value in every column that the model needs.")
        sequence_numbers = self.is_first.cumsum()
        kept_numbers = sequence_numbers[is_kept]
        neighbours = (is_kept.cumsum() - 1).clip(0)
        neighbours += kept_numbers[neighbours] < sequence_numbers
        emission = self.emission.take(is_kept, np.diff(kept_numbers, prepend=0) != 0)
        step_of_row = neighbours.clip(max=len(kept_numbers) - 1)[self.step_of_row]
        return type(self)(emission, self.time_order[is_kept], step_of_row)

    def choose_subsample(self) -> tuple[Array, Array]:
        """Return the indices and `is_first` of the steps to search on. Of a long series, they are
        stretches that include its sharpest changes, which evenly spaced ones would miss."""
        if self.n_rows <= 2 * SUBSAMPLE_STEP_COUNT:
            return self._steps, self.is_first
        responses = self.emission.responses[0]
        centres = [
            segmentations.find_sharpest_changes(responses, self.is_first, window)
            for window in EXCURSION_WINDOWS
        ]
        return choose_stretches(self.is_first, SUBSAMPLE_STEP_COUNT, np.ravel(centres))

    def subsample(self) -> Self:
        steps, is_first = self.choose_subsample()
        if len(steps) == self.n_rows:
            return self
        return self.from_emission(self.emission.take(steps, is_first))

    def validate(self) -> None:
        required_count = self.k * (self.emission.column_count + 2) + len(self.emission.design)
        if self.n_rows < required_count:
            raise DataError(
                f"This fit needs at least {required_count} complete rows, and the table has "
                f"{self.n_rows:g}. Add rows, or choose fewer states or columns.",
                parameter="k",
                value=self.k,
            )
        self.validate_sequence_lengths()

    def with_k(self, k: int) -> Self:
        return replace(self, emission=replace(self.emission, k=k))

    def select_runs(self, runs: Array) -> Self:
        responses = self.emission.responses
        return self if len(responses) == 1 else self.with_responses(responses[runs])

    def with_responses(self, responses: Array) -> Self:
        return replace(self, emission=replace(self.emission, responses=responses))

    # ---- Row by row, for one run

    def decode_steps(self, params: Params) -> Array:
        if self.k == 1:
            return np.zeros(len(self.is_first), int)
        log_densities = np.ascontiguousarray(self.emission.evaluate(params)[0][0])
        chain_arrays = get_chain_arrays(params.take(0))
        return forward_backward.run_viterbi(
            *chain_arrays, log_densities, self._steps, self.is_first
        )

    def assign_components(self, params: Params) -> Array:
        return self.decode_steps(params)[self.step_of_row]

    def compute_responsibilities(self, params: Params) -> Array:
        return self.run_e_step(params).pairs[0].sum(axis=0).T[self.step_of_row]

    def compute_log_densities(self, params: Params) -> Array:
        """Return log p(row | the row before, and the same state at both)."""
        log_densities = _select_unchanged_states(self.emission.evaluate(params)[0])
        return np.where(self.empty_mask[:, None], 0, log_densities[self.step_of_row])

    def compute_tail_probabilities(self, params: Params) -> Array:
        distances = self.emission.evaluate(params)[1][0].min(axis=(0, 1))
        column_count = self.emission.column_count
        if self.emission.heavy_tails:
            tails = fdtrc(column_count, params.dof[0], distances / column_count)
        else:
            tails = chdtrc(column_count, distances)
        tails = np.where(self.is_first & self.emission.is_lagged, 1, tails)
        return np.where(self.empty_mask, 1, tails[self.step_of_row])

    def compute_marginals(self, params: Params) -> list[Marginal]:
        """Return the marginals where the regressors are zero. A random walk has none, so its level
        at the start and the size of its steps stand in."""
        scales = np.sqrt(self.emission.compute_noise_moments(params)[0])
        dof = float(params.dof[0, 0]) if self.emission.heavy_tails else None
        return [
            _build_marginal(column, params.means[0, :, column], scales[:, column], dof)
            for column in range(self.emission.column_count)
        ]

    @property
    def initializer(self) -> Initializer:
        return PathInitializer(self)

    @property
    def resampler(self) -> Resampler:
        return RegressionResampler(self)


def _select_unchanged_states(by_pair: Array) -> Array:
    """Return (steps, k) from the first run of `by_pair` (runs, k or 1, k, steps)."""
    return by_pair[0, 0].T if by_pair.shape[1] == 1 else by_pair[0].diagonal()


def _build_marginal(column: int, means: Array, scales: Array, dof: float | None) -> Marginal:
    def compute_cdf(points: Array) -> Array:
        scores = (points - means[:, None]) / scales[:, None]
        return ndtr(scores) if dof is None else stdtr(dof, scores)

    sd = scales * np.sqrt(dof / (dof - 2)) if dof is not None and dof > 2 else scales
    return NumericMarginal(column, means, sd, compute_cdf)


@dataclass(frozen=True, eq=False)
class PathInitializer(Initializer):
    """Starts estimated from candidate segmentations of the series."""

    chain: RegressionChain

    def make_starts(self, count: int, rng: Generator) -> Params:
        one_state = np.zeros(len(self.chain.is_first), int)
        paths = [self._extend_path(run, one_state, 1, rng) for run in range(count)]
        return self.chain.initialize_from_paths(np.array(paths))

    def make_naive_start(self, rng: Generator) -> Params:
        return self.make_starts(1, rng)

    def add_component(self, smaller: Params, rng: Generator) -> Params:
        k = self.chain.k - 1
        paths = []
        for run in range(smaller.runs):
            chain = self.chain.with_k(k).select_runs(np.array([run]))
            paths.append(self._extend_path(run, chain.decode_steps(smaller.take([run])), k, rng))
        return self.chain.initialize_from_paths(np.array(paths))

    def propose_moves(self, params: Params, count: int, rng: Generator) -> Params:
        """Merge two random states of the decoded path, and split it again."""
        k, path = self.chain.k, self.chain.decode_steps(params)
        paths = []
        for _ in range(count):
            relabelling = rng.permutation(k) % (k - 1)
            paths.append(self._extend_path(0, relabelling[path], k - 1, rng))
        return self.chain.initialize_from_paths(np.array(paths))

    def propose_rare_components(self, params: Params, rng: Generator) -> Params:
        """The subsample already holds the sharpest changes."""
        return params.take([])

    def _extend_path(self, run: int, path: Array, state_count: int, rng: Generator) -> Array:
        """Add random states to `path`, which has `state_count`, until it has the chain's k."""
        emission = self.chain.emission
        responses = emission.responses[run % len(emission.responses)]
        for k in range(state_count + 1, emission.k + 1):
            candidates = []
            if emission.switching != "variance":
                candidates += segmentations.propose_level_paths(
                    responses, emission.design, emission.is_first, path, k
                )
            if emission.switching != "level":
                changes = np.diff(responses, prepend=responses[:, :1])
                candidates += segmentations.propose_variance_paths(changes, path, k)
            path = candidates[rng.integers(len(candidates))]
        return path


@dataclass(frozen=True, eq=False)
class RegressionResampler(Resampler):
    chain: RegressionChain

    def simulate(self, params: Params, count: int, rng: Generator) -> RegressionChain:
        paths = draw_paths(params, self.chain.is_first, count, rng)
        return self.chain.with_responses(self.chain.emission.draw(params, paths, rng))

    def resample(self, params: Params, count: int, rng: Generator) -> RegressionChain:
        """Steps cannot be drawn with replacement, so the bootstrap is parametric."""
        return self.simulate(params, count, rng)
