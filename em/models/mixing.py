"""The prior probability of each component: constant, or a multinomial logit of covariates.

With covariates z, P(component k | z) = exp(βₖ·z) / Σⱼ exp(βⱼ·z), and β₁ = 0 (Dayton and Macready
1988). The sufficient statistic is Σᵢ rᵢₖ zᵢ. The M-step has no closed form; one Newton step that
raises the expected log-likelihood keeps EM monotone and has the same fixed points.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from em.engine.covariates import CovariateDesign
from em.engine.domains import Domain, Fixed, Simplex
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.models.distribution import BlockEvaluator, Distribution, StatisticsFunction, Terms
from em.models.kernels.rows import Block, Rows, select_tables

RIDGE = 1e-10  # per row; it keeps the Newton system regular under separation
MAX_STEP_HALVINGS = 12
NEWTON_CELLS = 2**22  # values held at once while the Hessian is summed


class MixingModel(ABC):
    """Its parameters always include `weights` (runs, k), the probabilities for an average row.

    `sums` (runs, k, any) are the statistics of the evaluator, and `tables` gives each run's table
    in `rows`.
    """

    @abstractmethod
    def describe_parameters(self, k: int) -> ParameterSpecs: ...

    @abstractmethod
    def prepare_e_step(
        self, distribution: Distribution[Any], params: Params
    ) -> tuple[BlockEvaluator[Any], Terms]:
        """Return the evaluator of a block's joint log-density, and its terms."""

    def split_statistics(self, sums: Array, terms: Any) -> tuple[Array, Terms]:
        """Return the distribution's own part of `sums` and `terms`."""
        return sums, terms

    @abstractmethod
    def maximize(self, sums: Array, params: Params, rows: Rows, tables: Array | None) -> Params: ...

    @abstractmethod
    def compute_gradient(
        self, sums: Array, params: Params, rows: Rows, tables: Array | None
    ) -> Params: ...

    @abstractmethod
    def compute_priors(self, params: Params, rows: Rows) -> Array:
        """Return one run's P(component | covariates), shape (rows, k) or (k,)."""

    def initialize(self, params: Params) -> Params:
        """Complete `params`, a start for constant weights, with this model's other parameters."""
        return params

    def normalize_order(self, params: Params) -> Params:
        """Restore the model's constraints after the components of `params` were permuted."""
        return params


@dataclass(frozen=True)
class ConstantWeights(MixingModel):
    """wₖ = Σᵢ rᵢₖ / n, or 1 / k if `is_uniform`."""

    is_uniform: bool = False

    def describe_parameters(self, k: int) -> ParameterSpecs:
        domain = Fixed((k,), np.full(k, 1 / k)) if self.is_uniform else Simplex((k,))
        return {"weights": ParameterSpec(domain, "Share", units="probability")}

    def prepare_e_step(
        self, distribution: Distribution[Any], params: Params
    ) -> tuple[BlockEvaluator[Any], Terms]:
        return distribution, distribution.compute_terms(params, np.log(params.weights))

    def maximize(self, sums: Array, params: Params, rows: Rows, tables: Array | None) -> Params:
        counts = sums[..., 0]
        if self.is_uniform:
            return Params(weights=np.full_like(counts, 1 / counts.shape[1]))
        return Params(weights=counts / select_tables(rows.totals, tables)[:, None])

    def compute_gradient(
        self, sums: Array, params: Params, rows: Rows, tables: Array | None
    ) -> Params:
        return Params(weights=sums[..., 0] / params.weights)

    def compute_priors(self, params: Params, rows: Rows) -> Array:
        return params.weights[0]


@dataclass(frozen=True, eq=False)
class LogOdds(Domain):
    """Coefficients (k, terms) of raw covariates, whose first row is zero."""

    design: CovariateDesign

    @property
    def free_count(self) -> int:
        k, term_count = self.shape
        return (k - 1) * term_count

    def to_unconstrained(self, value: Array) -> Array:
        return value @ self.design.unstandardize

    def from_unconstrained(self, coordinates: Array) -> Array:
        return coordinates @ np.linalg.inv(self.design.unstandardize)

    def find_violation(self, value: Array) -> str:
        return "zero for the first group" if value[0].any() else ""

    def compute_directions(self, value: Array, params: Params) -> Array:
        k, term_count = self.shape
        unit_steps = np.eye(k * term_count)[term_count:].reshape(-1, k, term_count)
        return self.from_unconstrained(unit_steps)


class DerivedWeights(Simplex):
    """Average prior probabilities, which follow from the coefficients and are not free."""

    @property
    def free_count(self) -> int:
        return 0

    def compute_directions(self, value: Array, params: Params) -> Array:
        return np.empty((0, *self.shape))


@dataclass(eq=False)
class LogitTerms(Terms):
    slopes: Array  # (runs, k, terms), of the standardized covariates
    parts: tuple[Terms]  # the distribution's, with no weights


@dataclass(frozen=True, eq=False)
class LogitEvaluator(BlockEvaluator[LogitTerms]):
    """The statistics are those of `distribution`, then Σᵢ rᵢₖ zᵢ."""

    distribution: Distribution[Any]

    def evaluate(self, terms: LogitTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        log_density, compute_statistics = self.distribution.evaluate(terms.parts[0], block)
        covariates = block.covariates
        assert covariates is not None
        log_priors = _compute_log_priors(terms.slopes, covariates)
        is_incomplete = np.isnan(covariates[:, :1])
        log_priors = np.where(is_incomplete, terms.log_weights[..., None], log_priors)

        def compute_all_statistics(responsibilities: Array) -> Array:
            own = responsibilities @ covariates.mT
            return np.concatenate([compute_statistics(responsibilities), own], axis=-1)

        return log_density + log_priors, compute_all_statistics


@dataclass(frozen=True, eq=False)
class MultinomialLogit(MixingModel):
    """A row that lacks a covariate is not fitted, and is classified with the average weights."""

    design: CovariateDesign

    def describe_parameters(self, k: int) -> ParameterSpecs:
        labels = self.design.term_labels
        return {
            "weights": ParameterSpec(DerivedWeights((k,)), "Share", units="probability"),
            "coefficients": ParameterSpec(
                LogOdds((k, len(labels)), self.design),
                "Log odds against the first group",
                ("component", "term"),
                term_labels=labels,
            ),
        }

    def prepare_e_step(
        self, distribution: Distribution[Any], params: Params
    ) -> tuple[BlockEvaluator[Any], Terms]:
        inner = distribution.compute_terms(params, np.zeros_like(params.weights))
        terms = LogitTerms(np.log(params.weights), self._get_slopes(params), (inner,))
        return LogitEvaluator(distribution), terms

    def split_statistics(self, sums: Array, terms: LogitTerms) -> tuple[Array, Terms]:
        return sums[..., : -len(self.design.centre)], terms.parts[0]

    def maximize(self, sums: Array, params: Params, rows: Rows, tables: Array | None) -> Params:
        covariates, weights, observed = self._select_run_data(sums, rows, tables)
        slopes = self._get_slopes(params)
        weighted = covariates * weights[:, None]

        def compute_objective(slopes: Array) -> Array:
            log_totals = np.logaddexp.reduce(slopes @ covariates, axis=1)
            return (slopes * observed).sum(axis=(1, 2)) - np.vecdot(log_totals, weights)

        priors = np.exp(_compute_log_priors(slopes, covariates))
        gradient = (observed - priors @ weighted.mT)[:, 1:]
        information = _compute_information(priors[:, 1:], covariates, weights)
        step = np.zeros_like(slopes)
        flat_step = np.linalg.solve(information, gradient.reshape(len(slopes), -1, 1))
        step[:, 1:] = flat_step.reshape(gradient.shape)

        before = compute_objective(slopes)
        floor = before - 1e-13 * abs(before)  # Near the optimum, only rounding changes.
        for _ in range(MAX_STEP_HALVINGS):
            is_worse = compute_objective(slopes + step) < floor
            if not is_worse.any():
                break
            step[is_worse] /= 2
        else:
            step[is_worse] = 0
        counts = sums[..., 0]
        return Params(
            weights=counts / counts.sum(axis=1, keepdims=True),
            coefficients=(slopes + step) @ np.linalg.inv(self.design.unstandardize),
        )

    def compute_gradient(
        self, sums: Array, params: Params, rows: Rows, tables: Array | None
    ) -> Params:
        covariates, weights, observed = self._select_run_data(sums, rows, tables)
        priors = np.exp(_compute_log_priors(self._get_slopes(params), covariates))
        gradient = observed - priors @ (covariates * weights[:, None]).mT
        return Params(
            weights=np.zeros_like(params.weights),
            coefficients=gradient @ self.design.unstandardize.T,
        )

    def compute_priors(self, params: Params, rows: Rows) -> Array:
        assert rows.covariates is not None
        priors = np.exp(_compute_log_priors(self._get_slopes(params), rows.covariates[:1]))[0].T
        return np.where(np.isnan(priors), params.weights, priors)

    def initialize(self, params: Params) -> Params:
        coefficients = np.zeros((*params.weights.shape, len(self.design.centre)))
        coefficients[..., 0] = np.log(params.weights / params.weights[:, :1])
        return params.replace(coefficients=coefficients)

    def normalize_order(self, params: Params) -> Params:
        return params.replace(coefficients=params.coefficients - params.coefficients[:, :1])

    def _get_slopes(self, params: Params) -> Array:
        return params.coefficients @ self.design.unstandardize

    def _select_run_data(
        self, sums: Array, rows: Rows, tables: Array | None
    ) -> tuple[Array, Array, Array]:
        """Return each run's covariates and row weights, and Σᵢ rᵢₖ zᵢ (runs, k, terms)."""
        assert rows.covariates is not None
        return (
            select_tables(rows.covariates, tables),
            select_tables(rows.frequencies, tables),
            sums[..., -len(self.design.centre) :],
        )


def _compute_log_priors(slopes: Array, covariates: Array) -> Array:
    """Return log P(component | z), shape (runs, k, rows)."""
    scores = slopes @ covariates
    scores -= scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def _compute_information(priors: Array, covariates: Array, weights: Array) -> Array:
    """Return Σᵢ wᵢ (diag πᵢ − πᵢπᵢᵀ) ⊗ zᵢzᵢᵀ for the `priors` (runs, k − 1, rows)."""
    run_count, free_count, row_count = priors.shape
    term_count = covariates.shape[1]
    size = free_count * term_count
    information = np.zeros((run_count, size, size))
    blocks = information.reshape(run_count, free_count, term_count, free_count, term_count)
    chunk_size = max(1, NEWTON_CELLS // max(1, run_count * size))
    for begin in range(0, row_count, chunk_size):
        chunk = np.s_[..., begin : begin + chunk_size]
        products = priors[chunk][:, :, None] * covariates[chunk][:, None]
        weighted = products * weights[chunk][:, None, None]
        shape = (run_count, size, products.shape[-1])
        information -= weighted.reshape(shape) @ products.reshape(shape).mT
        for component in range(free_count):
            blocks[:, component, :, component] += weighted[:, component] @ covariates[chunk].mT
    return information + RIDGE * weights.sum(axis=-1)[:, None, None] * np.eye(size)
