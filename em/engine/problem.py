"""A model bound to rows: one small interface for each job that the engine and inference do.

Values are in working units. Parameters carry a leading axis of runs. A problem may hold a stack of
tables, such as bootstrap replicates, and then knows which table each run is fitted to.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from em.engine.domains import Layout
from em.engine.marginals import Marginal
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError


class EMMap(ABC):
    """All that the EM loop and its accelerators need."""

    @abstractmethod
    def step(self, params: Params) -> tuple[Array, Params]:
        """Return the log-likelihood (runs,) at `params`, less a constant, and the next iterate."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The domain of each parameter."""

    @property
    @abstractmethod
    def n_rows(self) -> float:
        """The sample size, as BIC counts it."""

    @abstractmethod
    def select_runs(self, runs: Array) -> Self:
        """Return the map for the runs at indices `runs`, which may repeat."""


class RowScorer(ABC):
    """What the parameters of one run say about each row."""

    @abstractmethod
    def compute_responsibilities(self, params: Params) -> Array:
        """Return P(component | data), shape (rows, k)."""

    @abstractmethod
    def compute_log_densities(self, params: Params) -> Array:
        """Return log p(row | component), shape (rows, k)."""

    @abstractmethod
    def compute_tail_probabilities(self, params: Params) -> Array:
        """Return the probability (rows,) of a row at least this extreme, in its best component."""

    @abstractmethod
    def compute_mixing_weights(self, params: Params) -> Array:
        """Return the probability (k,) of each component for a row taken at random."""

    @abstractmethod
    def compute_marginals(self, params: Params) -> list[Marginal]:
        """Return the marginal of each modelled column."""

    def assign_components(self, params: Params) -> Array:
        """Return the most likely component (rows,) of each row."""
        return self.compute_responsibilities(params).argmax(axis=1)

    def compute_robustness_weights(self, params: Params) -> Array | None:
        """Return the weight (rows,) of each row in a robust M-step, or None if all count alike."""
        return None


class Initializer(ABC):
    """Starting values for the search."""

    @abstractmethod
    def make_starts(self, count: int, rng: Generator) -> Params:
        """Return `count` diverse starts; on a stack of tables, one for each run."""

    @abstractmethod
    def make_naive_start(self, rng: Generator) -> Params:
        """Return one broad start, which supplies whatever a user's start leaves out."""

    @abstractmethod
    def add_component(self, smaller: Params, rng: Generator) -> Params:
        """Return a start for each run of `smaller`, a solution with k − 1 components."""

    def propose_splits(self, smaller: Params, count: int, rng: Generator) -> Params:
        """Return up to `count` starts from the one run in `smaller`, which has fewer components."""
        return self.add_component(smaller.take([0] * count), rng)

    def propose_merges(self, larger: Params, count: int) -> Params:
        """Return up to `count` starts from the one run in `larger`, which has k + 1 components."""
        return larger.take([])

    @abstractmethod
    def propose_moves(self, params: Params, count: int, rng: Generator) -> Params:
        """Return about `count` split-and-merge neighbours of the one run in `params`."""

    @abstractmethod
    def propose_rare_components(self, params: Params, rng: Generator) -> Params:
        """Return neighbours of one run, of k or k − 1 components, with a component for rows that a
        subsample would miss."""


class Imputer(ABC):
    """The distribution of the missing cells under one run's parameters."""

    @abstractmethod
    def compute_conditional_moments(self, params: Params) -> tuple[Array, Array]:
        """Return each cell's mean and variance (k, columns, rows), given its row and component."""

    @abstractmethod
    def compute_conditional_quantiles(self, params: Params, levels: Array) -> Array:
        """Return each cell's quantiles (levels, columns, rows) at `levels`, given its row."""

    @abstractmethod
    def draw_missing(self, params: Params, count: int, rng: Generator) -> Array:
        """Return copies (count, columns, rows) of the table with each missing cell drawn."""


class Resampler(ABC):
    """Stacks of `count` replicate tables, from one run's parameters."""

    @abstractmethod
    def simulate(self, params: Params, count: int, rng: Generator) -> Problem:
        """Draw tables from the model, with this table's missing cells, trials and sequences."""

    @abstractmethod
    def resample(self, params: Params, count: int, rng: Generator) -> Problem:
        """Draw bootstrap tables."""


class Problem(EMMap, RowScorer):
    """An EM map with `k` interchangeable components, which the search can compare and restart."""

    k: int

    @property
    @abstractmethod
    def parameter_specs(self) -> ParameterSpecs: ...

    @cached_property
    def layout(self) -> Layout:
        return {name: spec.domain for name, spec in self.parameter_specs.items()}

    @property
    def n_params(self) -> int:
        return sum(domain.free_count for domain in self.layout.values())

    @property
    @abstractmethod
    def constant(self) -> float:
        """The part of the log-likelihood that `step` omits."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Approximate nanoseconds for one run's step; zero if one step reaches the optimum."""

    @abstractmethod
    def compute_gradient(self, params: Params) -> Params:
        """Return the gradient of the log-likelihood for each run."""

    @abstractmethod
    def diagnose_degeneracy(self, params: Params) -> Array:
        """Return, for each run, why it is degenerate, or an empty string."""

    def compute_penalty(self, params: Params) -> Array:
        """Return the log-likelihood (runs,) that each run may owe to spurious components. The
        search subtracts it to rank optima; it changes no estimate."""
        return np.zeros(params.runs)

    @abstractmethod
    def compute_sort_key(self, params: Params) -> Array:
        """Return the value (runs, k) by which components are numbered."""

    @abstractmethod
    def reorder(self, params: Params, order: Array) -> Params:
        """Return `params` with the components permuted by `order` (k,)."""

    def compute_order(self, params: Params) -> Array:
        """Return the permutation (k,) that sorts the first run's components."""
        return np.argsort(self.compute_sort_key(params)[0], kind="stable")

    # ---- Rows

    @property
    @abstractmethod
    def empty_mask(self) -> Array:
        """Which rows (rows,) carry no information about the parameters."""

    @abstractmethod
    def drop_unused_rows(self, outlier_rows: Array) -> Self:
        """Return the problem to fit, without the empty rows and those at `outlier_rows`."""

    def isolate_outliers(self, outlier_rows: Array) -> Self:
        """Return a problem with every row, in which `outlier_rows` cannot affect the others."""
        return self

    @abstractmethod
    def subsample(self) -> Self:
        """Return rows few enough to search on, chosen independently of the input order."""

    @abstractmethod
    def validate(self) -> None:
        """Raise DataError if these rows cannot identify `k` components."""

    # ---- Variants

    @abstractmethod
    def with_k(self, k: int) -> Self: ...

    def with_parameter_expansion(self) -> Self | None:
        """Return the problem with a parameter-expanded M-step, or None if the model has none."""
        return None

    def with_monte_carlo(self, draws: int, rng: Generator) -> Self:
        """Return the problem with an E-step that makes `draws` draws for each missing cell."""
        raise DataError("This model has no Monte Carlo E-step.", parameter="monte_carlo")

    # ---- The other jobs

    @property
    @abstractmethod
    def initializer(self) -> Initializer: ...

    @property
    @abstractmethod
    def resampler(self) -> Resampler: ...

    @property
    def imputer(self) -> Imputer | None:
        """None if the model cannot fill missing cells."""
        return None
