"""`HiddenMarkov`: a mixture in which each row's component depends on that of the row before.

The emissions are updated as in a mixture whose responsibilities are γₜ(i) = P(sₜ = i | data)
(Baum-Welch). `em.models.markov_chain` has the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from em.engine.encoding import Encoding
from em.engine.marginals import Marginal
from em.engine.model import EncodedData, FitInput, Model, Observations
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Imputer, Initializer, Problem, Resampler
from em.engine.seeds import make_rng
from em.errors import DataError
from em.models.categorical import Categorical
from em.models.distribution import Distribution, Terms
from em.models.gaussian import Gaussian
from em.models.imputer import MixtureImputer
from em.models.kernels import forward_backward
from em.models.markov_chain import (
    MAX_BATCH_CELLS,
    ChainCounts,
    MarkovChain,
    choose_stretches,
    draw_paths,
    exponentiate,
    get_chain_arrays,
    order_sequences,
)
from em.models.mixture import Mixture
from em.models.poisson import encode_counts, make_count_distribution, validate_counts
from em.models.rates import round_vanishing_rates
from em.models.registry import register_model
from em.models.resampler import draw_values
from em.preprocessing.categories import encode_categorical_columns
from em.preprocessing.measurements import encode_measurements

EMISSIONS = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "categorical": "categorical",
}
COUNT_EMISSIONS = ("poisson", "negative_binomial")
MAX_EMPTY_FRACTION = 0.9  # of a subsample's rows, beyond which the search uses all rows
MAX_START_PERSISTENCE = 0.95
START_LEAKAGE = 1e-3


class Expectations(NamedTuple):
    """The result of an E-step."""

    counts: ChainCounts
    sums: Array  # (runs, k, any): the emissions' sufficient statistics
    states: Array  # (runs, k, rows): P(state | data); empty where the runs were batched


@dataclass(frozen=True, eq=False)
class MixtureChain(MarkovChain):
    """A chain whose emissions are the components of a mixture. A missing row is a step too."""

    emissions: Mixture  # the same rows and distribution, without the order
    time_order: Array
    is_first: Array

    @property
    def k(self) -> int:  # type: ignore[override]
        return self.emissions.k

    @property
    def distribution(self) -> Distribution[Any]:
        return self.emissions.distribution

    # ---- EM

    def run_e_step(self, params: Params) -> tuple[Expectations, Terms]:
        terms = self.distribution.compute_terms(params, np.zeros(params.start.shape))
        tables = self.emissions.tables
        batch_size = max(1, MAX_BATCH_CELLS // (self.k * self.emissions.rows.count))
        if len(params.start) <= batch_size:
            return self._smooth(params, terms, tables), terms
        counts, sums = [], []
        for runs in np.split(np.arange(params.runs), range(batch_size, params.runs, batch_size)):
            own_tables = None if tables is None else tables[runs]
            expected = self._smooth(params.take(runs), terms.take(runs), own_tables)
            counts.append(expected.counts)
            sums.append(expected.sums)
        all_counts = ChainCounts(*map(np.concatenate, zip(*counts, strict=True)))
        return Expectations(all_counts, np.concatenate(sums), np.empty(0)), terms

    def _smooth(self, params: Params, terms: Terms, tables: Array | None) -> Expectations:
        rows = self.emissions.rows
        blocks = [
            self.distribution.evaluate(terms, rows.get_block(part, tables)) for part in rows.parts
        ]
        is_whole = len(blocks) == 1 and isinstance(rows.parts[0].rows, slice)
        log_densities = blocks[0][0] if is_whole else np.empty((*params.start.shape, rows.count))
        if not is_whole:
            for part, (block_densities, _) in zip(rows.parts, blocks, strict=True):
                log_densities[..., part.rows] = block_densities
        states, log_scale = exponentiate(log_densities)
        loglik, initial, transitions = forward_backward.run_forward_backward(
            *get_chain_arrays(params), states, None, self.time_order, self.is_first
        )
        sums = [
            compute_statistics(states[..., part.rows])
            for part, (_, compute_statistics) in zip(rows.parts, blocks, strict=True)
        ]
        counts = ChainCounts(loglik + log_scale, initial, transitions)
        return Expectations(counts, reduce(np.add, sums), states)

    def step(self, params: Params) -> tuple[Array, Params]:
        (counts, sums, _), terms = self.run_e_step(params)
        return counts.loglik, counts.maximize() | self.distribution.maximize(sums, terms)

    def compute_gradient(self, params: Params) -> Params:
        (counts, sums, _), terms = self.run_e_step(params)
        emission_gradient = self.distribution.compute_gradient(sums, terms, params)
        return counts.compute_gradient(params) | emission_gradient

    def count_transitions(self, params: Params) -> ChainCounts:
        return self.run_e_step(params)[0].counts

    def initialize_emission(self, states: Array, pairs: Array) -> Params:
        rows = self.emissions.rows
        # Every state gets a little of every step, so that no rate starts on its bound of zero.
        weights = states + START_LEAKAGE * states.any(axis=1, keepdims=True)
        weights = weights[..., self.time_order.argsort()]
        naive = self.initializer.make_naive_start(make_rng(0)).take([0] * len(states))
        terms = self.distribution.compute_terms(naive, np.zeros(naive.start.shape))
        sums = [
            self.distribution.evaluate(terms, rows.get_block(part))[1](weights[..., part.rows])
            for part in rows.parts
        ]
        return self.distribution.maximize(reduce(np.add, sums), terms)

    # ---- Description

    def describe_emission(self) -> ParameterSpecs:
        return self.distribution.describe_parameters(self.k)

    @cached_property
    def n_rows(self) -> float:
        return float((~self.empty_mask).sum())

    @property
    def constant(self) -> float:
        return self.emissions.constant

    @property
    def cost(self) -> float:
        per_row = 2 * self.k * (self.k + 4) if self.k > 1 else 0
        return self.emissions.cost + per_row * self.emissions.rows.count

    def diagnose_degeneracy(self, params: Params) -> Array:
        return self.distribution.diagnose_degeneracy(params, self._count_rows(params))

    def compute_penalty(self, params: Params) -> Array:
        return self.distribution.compute_penalty(params, self._count_rows(params))

    def _count_rows(self, params: Params) -> Array:
        """Return the expected number of non-empty rows (runs, k) in each state."""
        return self.count_transitions(params).visits * self.n_rows / len(self.time_order)

    def compute_sort_key(self, params: Params) -> Array:
        return self.distribution.compute_sort_key(params)

    # ---- Rows

    @property
    def empty_mask(self) -> Array:
        return self.emissions.empty_mask

    def drop_unused_rows(self, outlier_rows: Array) -> Self:
        """An outlier becomes a missing row, because time passed there all the same."""
        if not len(outlier_rows):
            return self
        values = self.emissions.rows.values.copy()
        values[..., outlier_rows] = np.nan
        return self.with_values(values)

    def isolate_outliers(self, outlier_rows: Array) -> Self:
        return self.drop_unused_rows(outlier_rows)

    @cached_property
    def unordered(self) -> Mixture:
        """The non-empty rows as a mixture, which supplies the starts and moves."""
        return self.emissions.drop_unused_rows(np.empty(0, int))

    def subsample(self) -> Self:
        size = self.emissions.subsample_size
        if len(self.time_order) <= 2 * size:
            return self
        steps, is_first = choose_stretches(self.is_first, size)
        rows = self.emissions.rows.take(self.time_order[steps])
        if self.distribution.find_empty_rows(rows.values).mean() > MAX_EMPTY_FRACTION:
            return self
        return type(self)(self.emissions.with_rows(rows), np.arange(len(steps)), is_first)

    def validate(self) -> None:
        self.unordered.validate_row_count()
        self.validate_sequence_lengths()

    # ---- Variants

    def with_values(self, values: Array) -> Self:
        """Return the chain on other `values` (tables, columns, rows)."""
        rows = self.emissions.rows.with_values(values, None)
        return replace(self, emissions=self.emissions.with_rows(rows))

    def with_k(self, k: int) -> Self:
        return replace(self, emissions=self.emissions.with_k(k))

    def select_runs(self, runs: Array) -> Self:
        if self.emissions.tables is None:
            return self
        return replace(self, emissions=self.emissions.select_runs(runs))

    # ---- Row by row, for one run

    def compute_responsibilities(self, params: Params) -> Array:
        return self.run_e_step(params)[0].states[0].T

    def assign_components(self, params: Params) -> Array:
        log_densities = np.ascontiguousarray(self.compute_log_densities(params).T[None])
        return forward_backward.run_viterbi(
            *get_chain_arrays(params.take(0)), log_densities, self.time_order, self.is_first
        )

    def compute_log_densities(self, params: Params) -> Array:
        return self.emissions.compute_log_densities(params)

    def compute_tail_probabilities(self, params: Params) -> Array:
        return self.emissions.compute_tail_probabilities(params)

    def compute_marginals(self, params: Params) -> list[Marginal]:
        return self.emissions.compute_marginals(params)

    # ---- The other jobs

    @property
    def initializer(self) -> Initializer:
        return ChainInitializer(self)

    @property
    def resampler(self) -> Resampler:
        return ChainResampler(self)

    @property
    def imputer(self) -> Imputer | None:
        return MixtureImputer(self.emissions, self) if self.distribution.can_impute else None


@dataclass(frozen=True, eq=False)
class ChainInitializer(Initializer):
    """A mixture's starts and moves, with transitions added."""

    chain: MixtureChain

    def make_starts(self, count: int, rng: Generator) -> Params:
        return self._add_transitions(self._source.make_starts(count, rng), rng)

    def make_naive_start(self, rng: Generator) -> Params:
        k = self.chain.k
        start = self._add_transitions(self._source.make_naive_start(rng), rng)
        return start.replace(transitions=(np.eye(k) + 1 / k)[None] / 2)

    def add_component(self, smaller: Params, rng: Generator) -> Params:
        mixture = self._to_mixture(smaller, smaller.transitions.mean(axis=1))
        return self._add_transitions(self._source.add_component(mixture, rng), rng)

    def propose_moves(self, params: Params, count: int, rng: Generator) -> Params:
        mixture = self._to_mixture(params, self.chain.compute_mixing_weights(params)[None])
        return self._add_transitions(self._source.propose_moves(mixture, count, rng), rng)

    def propose_rare_components(self, params: Params, rng: Generator) -> Params:
        mixture = self._to_mixture(params, self.chain.compute_mixing_weights(params)[None])
        return self._add_transitions(self._source.propose_rare_components(mixture, rng), rng)

    @property
    def _source(self) -> Initializer:
        chain = self.chain
        return (chain.unordered if chain.emissions.tables is None else chain.emissions).initializer

    def _to_mixture(self, params: Params, weights: Array) -> Params:
        return Params(weights=weights) | self._select_emissions(params)

    def _add_transitions(self, mixture: Params, rng: Generator) -> Params:
        """Return the components as states whose persistence is random."""
        k, persistence = self.chain.k, MAX_START_PERSISTENCE * rng.random((mixture.runs, 1, 1))
        return Params(
            start=np.full_like(mixture.weights, 1 / k),
            transitions=persistence * np.eye(k) + (1 - persistence) * mixture.weights[:, None],
            **self._select_emissions(mixture),
        )

    def _select_emissions(self, params: Params) -> Params:
        return params.only(self.chain.distribution.describe_parameters(self.chain.k))


@dataclass(frozen=True, eq=False)
class ChainResampler(Resampler):
    chain: MixtureChain

    def simulate(self, params: Params, count: int, rng: Generator) -> MixtureChain:
        chain = self.chain
        states = draw_paths(params, chain.is_first, count, rng)[:, chain.time_order.argsort()]
        rows = chain.emissions.rows
        return chain.with_values(draw_values(chain.distribution, params, states, rows, rng))

    def resample(self, params: Params, count: int, rng: Generator) -> MixtureChain:
        """Steps cannot be drawn with replacement, so the bootstrap is parametric."""
        return self.simulate(params, count, rng)


@register_model
@dataclass(frozen=True)
class HiddenMarkov(Model):
    """`k` states, for rows in time order. `emission` is a key of `EMISSIONS`.

    transitions[i, j] is P(next state j | state i).
    """

    title = "a hidden Markov model"
    group_noun = "state"

    k: int = 2
    emission: str = "gaussian"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.emission not in EMISSIONS:
            message = f"emission must be one of {', '.join(EMISSIONS)}, got {self.emission!r}."
            raise DataError(message, parameter="emission", value=self.emission)

    @property
    def accepts_exposure(self) -> bool:  # type: ignore[override]
        return self.emission in COUNT_EMISSIONS

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        if fit_input.weights is not None:
            message = "Rows in time order cannot have frequencies. List each row in full."
            raise DataError(message, parameter="weights")
        if self.emission in COUNT_EMISSIONS:
            return encode_counts(fit_input)
        if self.emission == "categorical":
            return encode_categorical_columns(fit_input)
        return encode_measurements(fit_input)

    def validate(self, frame: pd.DataFrame) -> None:
        if self.emission in COUNT_EMISSIONS:
            validate_counts(frame)

    def to_public(self, params: Params) -> Params:
        return (
            round_vanishing_rates(params, "rates") if self.emission in COUNT_EMISSIONS else params
        )

    def describe_options(self) -> list[str]:
        return [f"{EMISSIONS[self.emission]} emissions"]

    def bind(self, encoding: Encoding, observations: Observations) -> Problem:
        if encoding.design:
            raise DataError("A hidden Markov model takes no covariates.", parameter="covariates")
        values = observations.values
        distribution = self._make_distribution(encoding)
        emissions = Mixture.from_observations(distribution, self.k, Observations(values))
        return MixtureChain(emissions, *order_sequences(observations.sequences, values.shape[-1]))

    def _make_distribution(self, encoding: Encoding) -> Distribution[Any]:
        if self.emission in COUNT_EMISSIONS:
            return make_count_distribution(encoding, self.emission == "negative_binomial")
        return Categorical(encoding) if self.emission == "categorical" else Gaussian(encoding)
