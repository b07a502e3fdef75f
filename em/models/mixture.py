"""A mixture: p(row) = Σₖ P(component k) · p(row | component k).

A `MixingModel` gives the first factor, and a `Distribution` the second.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from em.engine.encoding import Encoding
from em.engine.marginals import Marginal
from em.engine.model import Model, Observations
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Imputer, Initializer, Problem, Resampler
from em.errors import DataError
from em.models.distribution import Distribution, Terms
from em.models.imputer import MixtureImputer
from em.models.initializer import MixtureInitializer
from em.models.kernels import e_step
from em.models.kernels.rows import Block, Rows, select_tables
from em.models.mixing import ConstantWeights, MixingModel, MultinomialLogit
from em.models.resampler import MixtureResampler

SUBSAMPLE_ROWS = 3000
SUBSAMPLE_ROWS_PER_REQUIRED_ROW = 9


@dataclass(frozen=True, eq=False)
class Mixture(Problem):
    distribution: Distribution[Any]
    rows: Rows
    k: int
    mixing: MixingModel = field(default_factory=ConstantWeights)
    tables: Array | None = None
    """Each run's table, where `rows` is a stack."""

    @classmethod
    def from_observations(
        cls,
        distribution: Distribution[Any],
        k: int,
        observations: Observations,
        mixing: MixingModel | None = None,
    ) -> Self:
        column_count = len(observations.values)
        if distribution.column_count not in (None, column_count):
            raise DataError(
                f"This model takes {distribution.column_count} column(s), got {column_count}.",
                parameter="data",
            )
        weights, covariates = observations.weights, observations.covariates
        rows = Rows(
            observations.values[None],
            None if weights is None else weights[None],
            distribution.feature_count,
            distribution.pattern_column_count,
            None if covariates is None else covariates[None],
        )
        return cls(distribution, rows, k, mixing or ConstantWeights())

    # ---- EM

    def step(self, params: Params) -> tuple[Array, Params]:
        loglik, sums, terms = self._run_e_step(params)
        mixing_params = self.mixing.maximize(sums, params, self.rows, self.tables)
        own_sums, own_terms = self.mixing.split_statistics(sums, terms)
        return loglik, mixing_params | self.distribution.maximize(own_sums, own_terms)

    def compute_gradient(self, params: Params) -> Params:
        _, sums, terms = self._run_e_step(params)
        mixing_gradient = self.mixing.compute_gradient(sums, params, self.rows, self.tables)
        own_sums, own_terms = self.mixing.split_statistics(sums, terms)
        return mixing_gradient | self.distribution.compute_gradient(own_sums, own_terms, params)

    def _run_e_step(self, params: Params) -> tuple[Array, Array, Terms]:
        evaluator, terms = self.mixing.prepare_e_step(self.distribution, params)
        return *e_step.run_e_step(evaluator, terms, self._condensed_rows, self.tables), terms

    @cached_property
    def _condensed_rows(self) -> Rows:
        return self.distribution.condense(self.rows) if self.tables is None else self.rows

    @cached_property
    def parameter_specs(self) -> ParameterSpecs:
        mixing_specs = self.mixing.describe_parameters(self.k)
        return {**mixing_specs, **self.distribution.describe_parameters(self.k)}

    @property
    def n_rows(self) -> float:
        return float(self.rows.totals[0])

    @property
    def constant(self) -> float:
        log_base = self.distribution.compute_log_base(self.rows.values[0])
        weights = self.rows.weights
        return float(log_base.sum() if weights is None else log_base @ weights[0])

    @property
    def cost(self) -> float:
        has_missing = any(part.gaps for part in self.rows.parts)
        return e_step.estimate_cost(self.rows, self.k) if self.k > 1 or has_missing else 0

    # ---- Components

    def diagnose_degeneracy(self, params: Params) -> Array:
        return self.distribution.diagnose_degeneracy(params, self._count_rows(params))

    def compute_penalty(self, params: Params) -> Array:
        return self.distribution.compute_penalty(params, self._count_rows(params))

    def _count_rows(self, params: Params) -> Array:
        return params.weights * select_tables(self.rows.totals, self.tables)[:, None]

    def compute_sort_key(self, params: Params) -> Array:
        return self.distribution.compute_sort_key(params)

    def reorder(self, params: Params, order: Array) -> Params:
        return self.mixing.normalize_order(params.map(lambda value: value[:, order]))

    # ---- Variants

    def with_rows(self, rows: Rows, k: int | None = None) -> Self:
        """Return the model on other `rows`. On a stack, each table gets one run."""
        table_count = max(len(rows.values), len(rows.totals))
        tables = np.arange(table_count) if table_count > 1 else None
        return replace(self, rows=rows, k=k or self.k, tables=tables)

    def with_k(self, k: int) -> Self:
        return replace(self, k=k)

    def select_runs(self, runs: Array) -> Self:
        return self if self.tables is None else replace(self, tables=self.tables[runs])

    def with_parameter_expansion(self) -> Self | None:
        distribution = self.distribution.with_parameter_expansion()
        return replace(self, distribution=distribution) if distribution else None

    def with_monte_carlo(self, draws: int, rng: Generator) -> Self:
        return replace(self, distribution=self.distribution.with_monte_carlo(draws, rng))

    def without_covariates(self) -> Self:
        """Return the mixture with constant weights."""
        if self.rows.covariates is None:
            return self
        return replace(
            self, rows=replace(self.rows, covariates=None, samples={}), mixing=ConstantWeights()
        )

    # ---- Rows

    @property
    def empty_mask(self) -> Array:
        is_empty = self.distribution.find_empty_rows(self.rows.values)
        if self.rows.covariates is None:
            return is_empty
        return is_empty | np.isnan(self.rows.covariates[0, 0])

    def drop_unused_rows(self, outlier_rows: Array) -> Self:
        is_used = ~self.empty_mask
        is_used[outlier_rows] = False
        if self.rows.weights is not None:
            is_used &= self.rows.weights[0] > 0
        if not is_used.any():
            raise DataError("Every row is empty, so there is nothing to fit.")
        rows = self.rows if is_used.all() else self.rows.take(np.flatnonzero(is_used))
        return self.with_rows(rows.collapse_duplicates() if self.distribution.is_discrete else rows)

    def validate(self) -> None:
        self.validate_row_count()
        self.distribution.validate(self.k, self.rows)

    def validate_row_count(self) -> None:
        required_count = self.k * self.distribution.get_min_row_count()
        if self.n_rows >= required_count:
            return
        subject = "This fit needs" if self.k == 1 else f"{self.k} groups need"
        advice = "Add rows" if self.k == 1 else "Choose fewer groups"
        if not self.distribution.is_discrete:
            advice += ", or use fewer columns"
        raise DataError(
            f"{subject} at least {required_count} rows, and the table has {self.n_rows:g}. "
            f"{advice}.",
            parameter="k",
            value=self.k,
        )

    @property
    def subsample_size(self) -> int:
        required_count = self.k * self.distribution.get_min_row_count()
        multiple = ceil(SUBSAMPLE_ROWS_PER_REQUIRED_ROW * required_count / SUBSAMPLE_ROWS)
        return multiple * SUBSAMPLE_ROWS

    def subsample(self) -> Self:
        return self.with_rows(self.rows.subsample(self.subsample_size))

    # ---- Row by row, for one run

    def iterate_blocks(self) -> Iterator[Block]:
        return (self.rows.get_block(part) for part in self.rows.parts)

    def compute_unweighted_terms(self, params: Params) -> Any:
        """Return the distribution's terms with every log weight at zero."""
        return self.distribution.compute_terms(params, np.zeros((params.runs, self.k)))

    def _iterate_posteriors(self, params: Params) -> Iterator[tuple[Block, Array, Array]]:
        """Yield each block with its responsibilities (k, rows) and log-likelihoods (rows,)."""
        evaluator, terms = self.mixing.prepare_e_step(self.distribution, params)
        for block in self.iterate_blocks():
            log_joint = evaluator.evaluate(terms, block)[0]
            responsibilities, logliks = e_step.compute_responsibilities(log_joint)
            yield block, responsibilities[0], logliks[0]

    def compute_responsibilities(self, params: Params) -> Array:
        result = np.empty((self.rows.count, self.k))
        for block, responsibilities, _ in self._iterate_posteriors(params):
            result[block.part.rows] = responsibilities.T
        return result

    def compute_row_logliks(self, params: Params) -> Array:
        """Return each row's log-likelihood (rows,), less the part that no parameter changes."""
        result = np.empty(self.rows.count)
        for block, _, logliks in self._iterate_posteriors(params):
            result[block.part.rows] = logliks
        return result

    def compute_log_densities(self, params: Params) -> Array:
        result = np.empty((self.rows.count, self.k))
        terms = self.compute_unweighted_terms(params)
        for block in self.iterate_blocks():
            result[block.part.rows] = self.distribution.evaluate(terms, block)[0][0].T
        return result + self.distribution.compute_log_base(self.rows.values[0])[:, None]

    def compute_tail_probabilities(self, params: Params) -> Array:
        result = np.empty(self.rows.count)
        terms = self.compute_unweighted_terms(params)
        for block in self.iterate_blocks():
            probabilities = self.distribution.compute_tail_probabilities(params, terms, block)
            result[block.part.rows] = probabilities
        return np.where(self.distribution.find_empty_rows(self.rows.values), 1, result)

    def compute_robustness_weights(self, params: Params) -> Array | None:
        result = np.empty(self.rows.count)
        terms = self.compute_unweighted_terms(params)
        for block, responsibilities, _ in self._iterate_posteriors(params):
            weights = self.distribution.compute_robustness_weights(terms, block)
            if weights is None:
                return None
            result[block.part.rows] = (responsibilities * weights).sum(axis=0)
        return result

    def compute_mixing_weights(self, params: Params) -> Array:
        return params.weights[0]

    def compute_priors(self, params: Params) -> Array:
        """Return P(component | covariates), shape (rows, k)."""
        priors = self.mixing.compute_priors(params, self.rows)
        return np.broadcast_to(priors, (self.rows.count, self.k))

    def compute_marginals(self, params: Params) -> list[Marginal]:
        return self.distribution.compute_marginals(params.take(0), self.rows)

    # ---- The other jobs

    @property
    def initializer(self) -> Initializer:
        return MixtureInitializer(self.without_covariates(), self.mixing)

    @property
    def resampler(self) -> Resampler:
        return MixtureResampler(self)

    @property
    def imputer(self) -> Imputer | None:
        return MixtureImputer(self, self) if self.distribution.can_impute else None


class MixtureModel(Model):
    """A model whose rows are independent draws from a mixture."""

    @abstractmethod
    def make_distribution(self, encoding: Encoding) -> Distribution[Any]:
        """Return the components' distribution for the columns of `encoding`."""

    def make_mixing_model(self, encoding: Encoding) -> MixingModel:
        return MultinomialLogit(encoding.design) if encoding.design else ConstantWeights()

    def bind(self, encoding: Encoding, observations: Observations) -> Problem:
        if observations.sequences is not None:
            raise DataError("Only a hidden Markov model takes sequence IDs.", parameter="sequences")
        if encoding.design and observations.covariates is None:
            shape = (len(encoding.design.centre), observations.values.shape[-1])
            observations = replace(observations, covariates=np.full(shape, np.nan))
        distribution, mixing = self.make_distribution(encoding), self.make_mixing_model(encoding)
        return Mixture.from_observations(distribution, self.k, observations, mixing)
