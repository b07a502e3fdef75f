"""Monte Carlo EM for the latent normal z ~ N(μ, Σ) of a Gaussian copula.

E-step:  one Gibbs sweep of each row's chains, which persist from one iteration to the next.
M-step:  μ and Σ are the mean and covariance of the draws. A prior worth half a row keeps Σ
         positive definite where one column determines another.

The log-likelihood has no closed form. What `step` reports is the sampler's lower bound on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc, ndtr, ndtri

from em.engine.domains import Covariances, Means
from em.engine.linalg import compute_cholesky
from em.engine.marginals import CategoricalMarginal, Marginal, NumericMarginal
from em.engine.monte_carlo import SimulatedProblem, raise_for_simulated_likelihood
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Imputer
from em.engine.seeds import make_rng
from em.errors import DataError
from em.models.copula_imputer import CopulaImputer
from em.models.kernels.latent_gibbs import Conditionals, GibbsSampler, LatentRows
from em.models.margins import ContinuousMargin, Margin, NominalMargin, OrdinalMargin

PRIOR_ROWS = 0.5
BURN_IN_SWEEPS = 5
SWEEP_CELLS = 50_000  # The automatic draws aim at this many latent cells in a sweep.
MIN_DRAWS, MAX_DRAWS = 4, 200
LARGE_SWEEP_CELLS = 1_000_000  # Past this, fewer than MIN_DRAWS are made.
MAX_STATE_CELLS = 100_000_000
SUBSAMPLE_ROWS = 2000
MIN_SUBSAMPLE_ROWS_PER_DIMENSION = 10
NANOSECONDS_PER_CELL = 100
QUANTILE_LEVELS = (np.arange(2000) + 0.5) / 2000


class LatentMeans(Means):
    def compute_directions(self, value: Array, params: Params) -> Array:
        raise_for_simulated_likelihood()


class SingleCovariance(Covariances):
    """One unrestricted covariance matrix, without a component axis."""

    @property
    def free_count(self) -> int:
        return self.shape[0] * (self.shape[0] + 1) // 2

    def find_violation(self, value: Array) -> str:
        return Covariances((1, *self.shape)).find_violation(value[None])


@dataclass(eq=False)
class Chains:
    """The Gibbs state (runs, dimensions, rows, chains) that one run of EM carries along."""

    state: Array | None = None


@dataclass(frozen=True, eq=False)
class LatentNormal(SimulatedProblem):
    """Rows under a Gaussian copula.

    Attributes:
        margins: One for each column.
        lower, upper: The cell bounds (columns, rows), in the table's units.
        sample_weight: Row frequencies (rows,).
        labels: A name for each latent dimension.
        is_categorical: For each column, whether its values are indices of categories.
    """

    margins: Sequence[Margin]
    lower: Array
    upper: Array
    sample_weight: Array
    labels: tuple[str, ...]
    is_categorical: Sequence[bool]
    draws: int = 0
    rng: Generator | None = None
    chains: Chains | None = None
    k: int = 1

    @cached_property
    def blocks(self) -> list[slice]:
        """Each column's latent dimensions."""
        ends = accumulate((margin.width for margin in self.margins), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def latent_rows(self) -> LatentRows:
        cells = zip(self.margins, self.lower, self.upper, strict=True)
        bounds = np.concatenate([margin.to_latent(*pair) for margin, *pair in cells], axis=1)
        nominal_blocks = [
            block
            for block, margin in zip(self.blocks, self.margins, strict=True)
            if isinstance(margin, NominalMargin)
        ]
        return LatentRows(bounds[0], bounds[1], nominal_blocks)

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            lower=self.lower[:, rows],
            upper=self.upper[:, rows],
            sample_weight=self.sample_weight[rows],
        )

    # ---- EM

    def step(self, params: Params) -> tuple[Array, Params]:
        if not (self.rng and self.chains):
            return self.with_monte_carlo(self.max_draws, make_rng(0)).step(params)
        state = self.chains.state
        if state is None:
            sampler = self.start_sampler(params, self.draws, self.rng)
        else:
            if state.shape[-1] != self.draws:
                state = state.take(np.arange(self.draws), axis=-1, mode="wrap")
            sampler = GibbsSampler(self.latent_rows, state, params, self.rng)
        loglik = sampler.sweep().mean(axis=-1) @ self.sample_weight
        self.chains.state = sampler.state
        means, scatters = self.compute_moments(sampler.state)
        return loglik, Params(mean=means, covariance=scatters / (self.n_rows + PRIOR_ROWS))

    def compute_moments(self, state: Array) -> tuple[Array, Array]:
        """Return each run's mean, and its scatter matrix with the prior's added."""
        chain_count = state.shape[-1]
        weights = self.sample_weight.repeat(chain_count) / chain_count
        draws = state.reshape(*state.shape[:2], -1)
        means = draws @ weights / self.n_rows
        residuals = (draws - means[..., None]) * np.sqrt(weights)
        return means, residuals @ residuals.mT + PRIOR_ROWS * self._independent.covariance

    def draw_posterior(self, state: Array, rng: Generator) -> Params:
        """Draw each run's parameters given its one completed table, from the normal-inverse-Wishart
        posterior, by Bartlett's decomposition."""
        means, scatters = self.compute_moments(state)
        dimensions = np.arange(means.shape[1])
        bartlett = np.tril(rng.standard_normal(scatters.shape), -1)
        degrees_of_freedom = self.n_rows + PRIOR_ROWS - 1 - dimensions
        bartlett[:, dimensions, dimensions] = np.sqrt(
            rng.chisquare(degrees_of_freedom, means.shape)
        )
        roots = compute_cholesky(scatters) @ np.linalg.inv(bartlett).mT
        errors = np.matvec(roots, rng.standard_normal(means.shape)) / np.sqrt(self.n_rows)
        return Params(mean=means + errors, covariance=roots @ roots.mT)

    def start_sampler(
        self, params: Params, chain_count: int, rng: Generator, records_conditionals: bool = False
    ) -> GibbsSampler:
        """Return `chain_count` chains for each run of `params`, after their burn-in."""
        state = self.latent_rows.make_state(params.runs, chain_count)
        conditionals = None
        if records_conditionals:
            conditionals = Conditionals(state.copy(), np.zeros_like(state))
        sampler = GibbsSampler(self.latent_rows, state, params, rng, conditionals)
        # Without interval cells, one sweep is an independent draw.
        for _ in range(BURN_IN_SWEEPS if self.latent_rows.interval_cells else 0):
            sampler.sweep()
        return sampler

    def with_monte_carlo(self, draws: int, rng: Generator) -> Self:
        if self.chains and draws == self.draws:
            return self
        if draws > 1 and draws * self.cell_count > MAX_STATE_CELLS:
            message = f"This table allows {max(1, MAX_STATE_CELLS // self.cell_count):,} draws."
            raise DataError(f"{message} Choose fewer.", parameter="draws", value=draws)
        return replace(self, draws=draws, rng=rng, chains=self.chains or Chains())

    def select_runs(self, runs: Array) -> Self:
        if self.chains and self.chains.state is not None:
            return replace(self, chains=Chains(self.chains.state[runs]))
        return self

    @cached_property
    def _independent(self) -> Params:
        """Standard normal columns, and indicators with their observed frequencies."""
        rows = self.latent_rows
        mean, covariance = np.zeros(len(self.labels)), np.eye(len(self.labels))
        for block in rows.nominal_blocks:
            weights = self.sample_weight * ~rows.missing_mask[block.start]
            counts = (rows.lower[block] == 1) @ weights + PRIOR_ROWS
            mean[block] = counts / (weights.sum() + PRIOR_ROWS * (len(counts) + 1))
            covariance[block, block] = np.diag(mean[block]) - np.outer(mean[block], mean[block])
        return Params(mean=mean, covariance=covariance)

    def make_start(self) -> Params:
        return self._independent.take(None)

    # ---- Description

    @cached_property
    def parameter_specs(self) -> ParameterSpecs:
        count = len(self.labels)
        return {
            "mean": ParameterSpec(
                LatentMeans((count,)), "Latent mean", ("term",), term_labels=self.labels
            ),
            "covariance": ParameterSpec(
                SingleCovariance((count, count)),
                "Latent covariance",
                ("term", "term"),
                term_labels=self.labels,
            ),
        }

    @property
    def n_params(self) -> int:
        """Those of the latent normal and the margins' shapes. A binary column has no scale."""
        count = super().n_params
        for margin in self.margins:
            if isinstance(margin, ContinuousMargin):
                count += len(margin.knots) - 2
            elif isinstance(margin, OrdinalMargin):
                count += len(margin.thresholds) - 2
            else:
                count -= margin.width * (margin.width + 1) // 2
        return count

    @cached_property
    def n_rows(self) -> float:
        return float(self.sample_weight.sum())

    @property
    def cell_count(self) -> int:
        return len(self.labels) * len(self.sample_weight)

    @property
    def cost(self) -> float:
        return NANOSECONDS_PER_CELL * self.cell_count

    @property
    def max_draws(self) -> int:
        min_draws = np.clip(LARGE_SWEEP_CELLS // self.cell_count, 1, MIN_DRAWS)
        return int(np.clip(SWEEP_CELLS // self.cell_count, min_draws, MAX_DRAWS))

    @property
    def constant(self) -> float:
        return float(self._compute_log_jacobians() @ self.sample_weight)

    def _compute_log_jacobians(self) -> Array:
        total, rows = np.zeros(len(self.sample_weight)), self.latent_rows
        for margin, block, values in zip(self.margins, self.blocks, self.lower, strict=True):
            if isinstance(margin, ContinuousMargin):
                is_exact = rows.lower[block.start] == rows.upper[block.start]
                total[is_exact] += margin.compute_log_slopes(values[is_exact])
        return total

    def compute_marginals(self, params: Params) -> list[Marginal]:
        return [self._compute_marginal(params.take(0), i) for i in range(len(self.margins))]

    def _compute_marginal(self, params: Params, column: int) -> Marginal:
        margin, block = self.margins[column], self.blocks[column]
        mean, sd = params.mean[block], np.sqrt(params.covariance[block.start, block.start])
        if isinstance(margin, ContinuousMargin):
            values = margin.from_latent(mean[:, None] + sd * ndtri(QUANTILE_LEVELS))

            def compute_cdf(points: Array) -> Array:
                return ndtr((margin.to_latent(points, points)[1] - mean) / sd)

            return NumericMarginal(column, values.mean()[None], values.std()[None], compute_cdf)
        if isinstance(margin, OrdinalMargin):
            probabilities = np.diff(np.r_[0, ndtr((np.array(margin.thresholds) - mean) / sd), 1])
        else:
            probabilities = np.r_[1 - mean.sum(), mean][np.argsort(margin.levels)]
        if self.is_categorical[column]:
            return CategoricalMarginal(column, probabilities[None])
        levels, cumulative = np.sort(margin.levels), np.r_[0, probabilities.cumsum()]
        average = probabilities @ levels
        return NumericMarginal(
            column,
            average[None],
            np.sqrt(probabilities @ (levels - average) ** 2)[None],
            lambda points: cumulative[None, levels.searchsorted(points, "right")],
        )

    # ---- Rows

    @property
    def empty_mask(self) -> Array:
        return np.isnan(self.lower).all(axis=0)

    def drop_unused_rows(self, outlier_rows: Array) -> Self:
        return self.take(np.flatnonzero(~self.empty_mask & (self.sample_weight > 0)))

    def subsample(self) -> Self:
        size = max(SUBSAMPLE_ROWS, MIN_SUBSAMPLE_ROWS_PER_DIMENSION * len(self.labels))
        if len(self.sample_weight) <= size:
            return self
        return self.take(make_rng(0).choice(len(self.sample_weight), size, replace=False))

    def validate(self) -> None:
        if self.n_rows < (min_rows := len(self.labels) + 2):
            raise DataError(
                f"This fit needs at least {min_rows} rows, and the table has {self.n_rows:g}. "
                "Add rows, or use fewer columns.",
                parameter="data",
            )

    def compute_log_densities(self, params: Params) -> Array:
        log_bounds = self.start_sampler(params, self.max_draws, make_rng(0)).sweep()
        return (log_bounds[0].mean(axis=-1) + self._compute_log_jacobians())[:, None]

    def compute_tail_probabilities(self, params: Params) -> Array:
        """The χ² tail of the latent row's Mahalanobis distance, averaged over its draws.
        Indicators are conditioned on, since a rare category is not an outlier."""
        sampler = self.start_sampler(params, self.max_draws, make_rng(0))
        sampler.sweep()
        is_normal = np.ones(len(self.labels), bool)
        for block in self.latent_rows.nominal_blocks:
            is_normal[block] = False
        precision = sampler.precisions[0]
        residuals = np.moveaxis(sampler.state[0], 0, -1) - params.mean[0]
        gradients = residuals @ precision[:, is_normal]
        covariance = np.linalg.inv(precision[np.ix_(is_normal, is_normal)])
        distances = np.vecdot(gradients @ covariance, gradients)
        return chdtrc(max(1, is_normal.sum()), distances).mean(axis=-1)

    def compute_responsibilities(self, params: Params) -> Array:
        return np.ones((len(self.sample_weight), 1))

    @property
    def imputer(self) -> Imputer:
        return CopulaImputer(self)
