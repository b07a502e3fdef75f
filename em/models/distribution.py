"""The distribution of a row within one component of a mixture, or one state of a chain.

Values have shape (tables, columns, rows), and parameters (runs, k, ...), unless stated.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from em.engine.marginals import Marginal
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Index, Params
from em.errors import DataError
from em.models.kernels.linear_form import LinearForm
from em.models.kernels.products import multiply_coefficients, sum_features
from em.models.kernels.rows import Block, Rows

type StatisticsFunction = Callable[[Array], Array]
"""From weighted responsibilities (runs, k, rows) to sufficient statistics (runs, k, any). The
first statistic is the sum of the responsibilities."""


@dataclass(eq=False)
class Terms:
    """What one E-step derives from the parameters, once for all blocks.

    A field of a subclass is an array with a leading run axis, a tuple of Terms, or None.
    """

    log_weights: Array  # (runs, k)

    def take(self, runs: Index) -> Self:
        def select(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(part.take(runs) for part in value)
            return None if value is None else value[runs]

        return type(self)(**{name: select(value) for name, value in vars(self).items()})


class BlockEvaluator[T: Terms](ABC):
    """What the E-step needs for a block of rows."""

    @abstractmethod
    def evaluate(self, terms: T, block: Block) -> tuple[Array, StatisticsFunction]:
        """Return log(weight × density) less the base, as a new array (runs, k, rows), and the
        function that gives the block's sufficient statistics."""

    def linearize(self, terms: T, block: Block) -> LinearForm | None:
        """Return the same log-density as a linear form, if it is one whose feature sums are the
        sufficient statistics. The E-step then needs one compiled pass."""
        return None


class Distribution[T: Terms](BlockEvaluator[T]):
    """The E-step, the M-step, the starts and the description of one family of distributions."""

    feature_count: int
    """Approximately how many values the E-step holds for each row. It sizes the blocks."""
    column_count: int | None = None
    """The number of columns that the distribution needs; None if any number will do."""
    is_discrete: bool = True
    """Whether equal rows are common, and are worth collapsing into one weighted row."""
    pattern_column_count: int = 0
    """The number of leading columns by whose missing patterns the rows are grouped into blocks."""
    can_impute: bool = False
    """Whether `compute_conditional_moments` and `draw_missing` are implemented."""

    # ---- Description

    @abstractmethod
    def describe_parameters(self, k: int) -> ParameterSpecs:
        """Return the spec of each parameter, for `k` components."""

    @abstractmethod
    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        """Return each modelled column's marginal, for `params` (k, ...) without a run axis."""

    # ---- E-step

    @abstractmethod
    def compute_terms(self, params: Params, log_weights: Array) -> T:
        """Return what every block needs from `params` and the `log_weights` (runs, k)."""

    def compute_log_base(self, values: Array) -> Array:
        """Return the part (rows,) of the log-density of `values` (columns, rows) that no
        parameter changes."""
        return np.zeros(values.shape[-1])

    def condense(self, rows: Rows) -> Rows:
        """Return fewer rows that give the same E-step for all parameters, where there are any."""
        return rows

    # ---- M-step

    @abstractmethod
    def maximize(self, sums: Array, terms: T) -> Params:
        """Return the parameters that maximize the expected complete log-likelihood, given the
        sufficient statistics `sums` (runs, k, any)."""

    @abstractmethod
    def compute_gradient(self, sums: Array, terms: T, params: Params) -> Params:
        """Return the gradient of the expected complete log-likelihood at `params`. By Fisher's
        identity it is also the gradient of the observed log-likelihood."""

    # ---- Initialization

    @abstractmethod
    def compute_positions(self, values: Array) -> Array:
        """Return coordinates (tables, any, rows), NaN if unknown, where similar rows are near."""

    @abstractmethod
    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        """Return components centred on the positions `seeds` (runs, k, any). `breadth` (runs, k)
        runs from 0, for a narrow component, to 1, for one as wide as the table."""

    @abstractmethod
    def compute_sort_key(self, params: Params) -> Array:
        """Return the value (runs, k) by which components are numbered."""

    # ---- Validation

    def find_empty_rows(self, values: Array) -> Array:
        """Return which rows (rows,) of the first table carry no information."""
        return np.isnan(values[0]).all(axis=0)

    def get_min_row_count(self) -> int:
        """Return the number of rows that one component needs."""
        return 1

    def validate(self, k: int, rows: Rows) -> None:
        """Raise DataError if a mixture of `k` components is not identifiable from `rows`."""
        return

    def diagnose_degeneracy(self, params: Params, counts: Array) -> Array:
        """Return, for each run, why it is degenerate, or "". `counts` (runs, k) are its rows."""
        return np.full(len(counts), "")

    def compute_penalty(self, params: Params, counts: Array) -> Array:
        """Return `Problem.compute_penalty` (runs,), given the components' rows (runs, k)."""
        return np.zeros(len(counts))

    # ---- Rows, under one run

    @abstractmethod
    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        """Return new values for rows of the given `components` (tables, rows), under `params`
        (k, ...). `values` supplies whatever is held fixed, such as the number of trials."""

    def compute_tail_probabilities(self, params: Params, terms: T, block: Block) -> Array:
        """Return the probability (rows,) of a row at least this extreme, in its best component."""
        return np.ones(block.part.size)

    def compute_robustness_weights(self, terms: T, block: Block) -> Array | None:
        """Return each row's weight (k, rows) in a robust M-step, or None if all count alike."""
        return None

    def compute_conditional_moments(self, terms: T, block: Block) -> tuple[Array, Array]:
        """Return each cell's mean and variance (k, columns, rows), given its row and component."""
        raise NotImplementedError

    def draw_missing(self, terms: T, block: Block, components: Array, rng: Generator) -> Array:
        """Return copies (count, columns, rows) of `block` with the missing cells drawn from the
        given `components` (count, rows)."""
        raise NotImplementedError

    # ---- Variants

    def with_parameter_expansion(self) -> Self | None:
        """Return the distribution with a parameter-expanded M-step, or None if it has none."""
        return None

    def with_monte_carlo(self, draws: int, rng: Generator) -> Self:
        """Return the distribution with an E-step of `draws` draws for each missing cell."""
        raise DataError("This model has no Monte Carlo E-step.", parameter="monte_carlo")


@dataclass(eq=False)
class LinearTerms(Terms):
    coefficients: Array  # (runs, k, features), with the log weights added to the first


class LinearDistribution(Distribution[LinearTerms]):
    """log p(x | θ) = coefficients(θ) · features(x) + log_base(x).

    The densities of a block are then one matrix product, and its sufficient statistics another.
    """

    @abstractmethod
    def compute_features(self, values: Array) -> Array:
        """Return the features (tables, feature_count, rows). The first is the constant 1."""

    @abstractmethod
    def compute_coefficients(self, params: Params) -> Array:
        """Return a new array of coefficients (runs, k, feature_count)."""

    def compute_terms(self, params: Params, log_weights: Array) -> LinearTerms:
        coefficients = self.compute_coefficients(params)
        coefficients[..., 0] += log_weights
        return LinearTerms(log_weights, coefficients)

    def evaluate(self, terms: LinearTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        return evaluate_linear(terms.coefficients, block.get_features(self.compute_features))

    def linearize(self, terms: LinearTerms, block: Block) -> LinearForm:
        return LinearForm(terms.coefficients, block.get_features(self.compute_features)[:, 1:])


def evaluate_linear(coefficients: Array, features: Array) -> tuple[Array, StatisticsFunction]:
    """Implement `Distribution.evaluate` for a log-density that is linear in `features`."""
    log_joint = multiply_coefficients(coefficients, features)
    return log_joint, lambda responsibilities: sum_features(responsibilities, features)


def sample_categorical(
    probabilities: Array, rng: Generator, shape: tuple[int, ...] | None = None
) -> Array:
    """Return random indices along the last axis of `probabilities`, which need not sum to 1."""
    cumulative = probabilities.cumsum(axis=-1)
    thresholds = rng.random(shape or cumulative.shape[:-1]) * cumulative[..., -1]
    return (cumulative[..., :-1] <= thresholds[..., None]).sum(axis=-1)
