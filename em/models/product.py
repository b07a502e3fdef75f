"""Distributions over separate columns, independent within a component: p(x) = Πₘ pₘ(xₘ)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from em.engine.marginals import Marginal
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.models.distribution import Distribution, StatisticsFunction, Terms
from em.models.kernels.rows import Block, Rows


@dataclass(frozen=True, eq=False)
class Factor:
    """One distribution of a product.

    Attributes:
        columns: The adjacent columns that it models.
        suffix: Appended to its parameter names, to keep them distinct from other factors'.
        position_scale: Divides its positions, so that no factor dominates the starts.
    """

    distribution: Distribution[Any]
    columns: slice
    suffix: str = ""
    position_scale: float = 1.0

    @cached_property
    def parameter_names(self) -> list[str]:
        return list(self.distribution.describe_parameters(1))

    def select_params(self, params: Params) -> Params:
        """Return this factor's parameters under the distribution's own names."""
        return Params(**{name: params[name + self.suffix] for name in self.parameter_names})

    def select_rows(self, rows: Rows) -> Rows:
        own = self.distribution
        values = rows.values[:, self.columns]
        return Rows(values, rows.weights, own.feature_count, own.pattern_column_count)

    @cached_property
    def widths(self) -> tuple[int, int]:
        """The numbers of position coordinates and of sufficient statistics, from one dummy row."""
        own, ones = self.distribution, np.ones((1, 1))
        rows = self.select_rows(Rows(np.ones((1, self.columns.stop, 1)), None, 1, 0))
        positions = own.compute_positions(rows.values)
        terms = own.compute_terms(own.initialize_at(positions.mT, ones), 0 * ones)
        _, compute_statistics = own.evaluate(terms, rows.get_block(rows.parts[0]))
        return positions.shape[1], compute_statistics(ones[None]).shape[-1]


@dataclass(eq=False)
class ProductTerms(Terms):
    factors: tuple[Terms, ...]  # The first includes the log weights.


class Product(Distribution[ProductTerms]):
    """The statistics and positions are those of the `factors`, concatenated.

    Only the first factor may group rows by missing pattern.
    """

    def __init__(self, factors: Sequence[Factor]) -> None:
        self.factors = tuple(factors)
        self.feature_count = sum(factor.distribution.feature_count for factor in factors)
        self.is_discrete = all(factor.distribution.is_discrete for factor in factors)
        self.pattern_column_count = factors[0].distribution.pattern_column_count

    def describe_parameters(self, k: int) -> ParameterSpecs:
        specs = {}
        for factor in self.factors:
            first, stop = factor.columns.start, factor.columns.stop
            for name, spec in factor.distribution.describe_parameters(k).items():
                columns = tuple(first + index for index in spec.list_columns(stop - first))
                specs[name + factor.suffix] = replace(spec, columns=columns)
        return specs

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        return [
            replace(marginal, column=factor.columns.start + marginal.column)
            for factor in self.factors
            for marginal in factor.distribution.compute_marginals(
                factor.select_params(params), factor.select_rows(rows)
            )
        ]

    # ---- E-step

    def compute_terms(self, params: Params, log_weights: Array) -> ProductTerms:
        zeros = np.zeros_like(log_weights)
        factor_terms = (
            factor.distribution.compute_terms(
                factor.select_params(params), zeros if index else log_weights
            )
            for index, factor in enumerate(self.factors)
        )
        return ProductTerms(log_weights, tuple(factor_terms))

    def evaluate(self, terms: ProductTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        evaluations = self.evaluate_factors(terms, block)
        log_joint, first_function = next(evaluations)
        functions = [first_function]
        for log_density, function in evaluations:
            log_joint += log_density
            functions.append(function)

        def compute_statistics(responsibilities: Array) -> Array:
            return np.concatenate([function(responsibilities) for function in functions], axis=-1)

        return log_joint, compute_statistics

    def evaluate_factors(
        self, terms: ProductTerms, block: Block
    ) -> Iterator[tuple[Array, StatisticsFunction]]:
        for factor, own_terms in zip(self.factors, terms.factors, strict=True):
            yield factor.distribution.evaluate(own_terms, block.select_columns(factor.columns))

    def compute_log_base(self, values: Array) -> Array:
        log_bases = [f.distribution.compute_log_base(values[f.columns]) for f in self.factors]
        return np.sum(log_bases, axis=0)

    # ---- M-step

    def maximize(self, sums: Array, terms: ProductTerms) -> Params:
        return self._merge_params(
            factor.distribution.maximize(own_sums, own_terms)
            for factor, own_sums, own_terms in self._split_statistics(sums, terms)
        )

    def compute_gradient(self, sums: Array, terms: ProductTerms, params: Params) -> Params:
        return self._merge_params(
            factor.distribution.compute_gradient(own_sums, own_terms, factor.select_params(params))
            for factor, own_sums, own_terms in self._split_statistics(sums, terms)
        )

    def _split_statistics(
        self, sums: Array, terms: ProductTerms
    ) -> Iterator[tuple[Factor, Array, Terms]]:
        begin = 0
        for factor, own_terms in zip(self.factors, terms.factors, strict=True):
            end = begin + factor.widths[1]
            yield factor, sums[..., begin:end], own_terms
            begin = end

    def _merge_params(self, per_factor: Iterable[Params]) -> Params:
        merged: dict[str, Array] = {}
        for factor, params in zip(self.factors, per_factor, strict=True):
            merged |= {name + factor.suffix: value for name, value in params.items()}
        return Params(**merged)

    # ---- Initialization

    def compute_positions(self, values: Array) -> Array:
        positions = [
            factor.distribution.compute_positions(values[:, factor.columns]) / factor.position_scale
            for factor in self.factors
        ]
        return np.concatenate(positions, axis=1)

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        ends = np.cumsum([factor.widths[0] for factor in self.factors])
        return self._merge_params(
            factor.distribution.initialize_at(own_seeds * factor.position_scale, breadth)
            for factor, own_seeds in zip(self.factors, np.split(seeds, ends[:-1], -1), strict=True)
        )

    def compute_sort_key(self, params: Params) -> Array:
        first = self.factors[0]
        return first.distribution.compute_sort_key(first.select_params(params))

    # ---- Validation

    def get_min_row_count(self) -> int:
        return max(factor.distribution.get_min_row_count() for factor in self.factors)

    def validate(self, k: int, rows: Rows) -> None:
        """One factor may be unidentifiable alone and identifiable beside another."""
        if len(self.factors) == 1:
            self.factors[0].distribution.validate(k, rows)

    def diagnose_degeneracy(self, params: Params, counts: Array) -> Array:
        reasons = np.full(len(counts), "")
        for factor in self.factors:
            own = factor.distribution.diagnose_degeneracy(factor.select_params(params), counts)
            reasons = np.where(reasons == "", own, reasons)
        return reasons

    def compute_penalty(self, params: Params, counts: Array) -> Array:
        penalties = [
            f.distribution.compute_penalty(f.select_params(params), counts) for f in self.factors
        ]
        return np.sum(penalties, axis=0)

    # ---- Rows

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        drawn = [
            f.distribution.draw(f.select_params(params), components, values[:, f.columns], rng)
            for f in self.factors
        ]
        return np.concatenate(drawn, axis=1)

    def compute_tail_probabilities(
        self, params: Params, terms: ProductTerms, block: Block
    ) -> Array:
        """Return the smallest of the factors' tail probabilities, with Bonferroni's correction."""
        tails = [
            factor.distribution.compute_tail_probabilities(
                factor.select_params(params), own_terms, block.select_columns(factor.columns)
            )
            for factor, own_terms in zip(self.factors, terms.factors, strict=True)
        ]
        return np.minimum(len(tails) * np.fmin.reduce(tails), 1)
