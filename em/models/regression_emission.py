"""The emission of a Markov switching regression with autoregressive noise (Hamilton 1989).

    yₜ = μ[sₜ] + Bᵀxₜ + eₜ,      eₜ = Φ eₜ₋₁ + εₜ,      εₜ ~ N(0, Σ[sₜ]) or Student-t

The innovation εₜ depends on the pair of states (sₜ₋₁, sₜ), so a change of μ is an immediate shift
of level, however strong the autocorrelation. Φ is zero, diagonal, full (so that columns can share a
drift), or the identity, which makes the noise a random walk.

With autocorrelation, the first step of a series has no predecessor. Its density is
normal about μ[s] + Bᵀx, with each column's overall variance.

M-step: one cycle of conditional maximization, all from the weighted second moments of
vₜ = (yₜ, xₜ, indicator of sₜ) and vₜ₋₁:  (B, μ) by generalized least squares given Φ and Σ; Φ given
(B, μ) and Σ; then Σ, and the degrees of freedom as in `em.models.student`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import digamma, gammaln

from em.engine.covariances import FLOOR_TOLERANCE, CovarianceModel
from em.engine.domains import Covariances, Means, Positive
from em.engine.linalg import compute_cholesky, get_diagonal, invert_symmetric
from em.engine.parameter_spec import Axis, ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.models.kernels.pair_distances import compute_pair_distances
from em.models.student import MAX_DOF, MIN_DOF, solve_dof

type Switching = Literal["level", "variance", "both"]
type Noise = Literal["independent", "autoregressive", "vector_autoregressive", "random_walk"]

RIDGE = 1e-12  # Relative to the diagonal. It only keeps collinear regressors solvable.
INITIAL_DOF = 5.0
INITIAL_CYCLE_COUNT = 3
MAX_STATIONARY_AUTOCORRELATION = 0.99  # Noise with more is described as a random walk.
MAX_SUMMED_PERSISTENCE = 0.9999
DOUBLING_COUNT = 17


class SharedMeans(Means):
    """Means (k, d) that are the same in every state."""

    @property
    def free_count(self) -> int:
        return self.shape[1]

    def from_unconstrained(self, coordinates: Array) -> Array:
        return coordinates[:, :1].repeat(self.shape[0], axis=1)

    def find_violation(self, value: Array) -> str:
        return "" if np.allclose(value, value[0]) else "the same in every state"

    def compute_directions(self, value: Array, params: Params) -> Array:
        sds = np.sqrt(get_diagonal(params.covariances[0]))
        return np.diag(sds)[:, None].repeat(self.shape[0], axis=1)


@dataclass(frozen=True, eq=False)
class Coefficients(Means):
    """Any real numbers, whose natural scales are `scales`."""

    scales: Array | float = 1.0

    def compute_directions(self, value: Array, params: Params) -> Array:
        return np.diag(np.broadcast_to(self.scales, self.shape).ravel()).reshape(-1, *self.shape)


class Moments(NamedTuple):
    """What the M-step needs. m is the length of vₜ, and axis 1 is the state sₜ."""

    products: Array  # (runs, k, 2, m, 2, m): of vₜ (index 0) and vₜ₋₁ (index 1)
    first_products: Array  # (runs, m, m): of vₜ at the steps that have no predecessor
    step_counts: Array  # (runs, k)
    weight_totals: Array  # (runs, k): Σ E[u], the hidden Student-t weight; step_counts if normal
    log_weight_totals: Array  # (runs,): Σ E[log u]


@dataclass(frozen=True, eq=False)
class RegressionEmission:
    """An emission bound to complete steps in time order. Parameters have a leading axis of runs:
    `means` (k, d), `covariances` (k, d, d) of the innovations and, where the model has them,
    `coefficients` (p, d), `autocorrelation` (d,) or `lag_matrix` (d, d), and `dof` (1,)."""

    responses: Array  # (1, d, steps), or (runs, d, steps) for a stack of series
    design: Array  # (p, steps)
    is_first: Array  # (steps,)
    first_sds: Array  # (d,): of a step that has no predecessor
    min_variances: Array  # (d,)
    k: int
    switching: Switching
    noise: Noise
    heavy_tails: bool
    term_labels: tuple[str, ...] = ()

    @property
    def column_count(self) -> int:
        return self.responses.shape[1]

    @property
    def cell_count(self) -> int:
        """Approximately how many values one run's E-step holds."""
        per_state = self.k * self.column_count + self._features.shape[1]
        return self.k * per_state * len(self.is_first)

    @property
    def is_lagged(self) -> bool:
        return self.noise != "independent"

    @cached_property
    def _unpredicted(self) -> Array:
        """The indices of the steps that have no innovation."""
        return np.flatnonzero(self.is_first & self.is_lagged)

    @cached_property
    def _features(self) -> Array:
        """(yₜ, xₜ, yₜ₋₁, xₜ₋₁), shape (tables, 2 (d + p), steps); without lags, the first half."""
        design = np.broadcast_to(self.design, (len(self.responses), *self.design.shape))
        current = np.concatenate([self.responses, design], axis=1)
        if not self.is_lagged:
            return current
        return np.concatenate([current, np.roll(current, 1, axis=-1)], axis=1)

    @cached_property
    def _levels(self) -> Array:
        """The indicator (k, level_count) of each state's level. Shared levels have one column."""
        return np.ones((self.k, 1)) if self.switching == "variance" else np.eye(self.k)

    def take(self, steps: Array, is_first: Array) -> Self:
        """Return the emission bound to the given `steps`, with new starts of sequences."""
        responses, design = self.responses[..., steps], self.design[:, steps]
        return replace(self, responses=responses, design=design, is_first=is_first)

    def describe_parameters(self) -> ParameterSpecs:
        k, d = self.k, self.column_count
        columns = tuple(range(d))
        means = SharedMeans((k, d)) if self.switching == "variance" else Means((k, d))
        covariances = Covariances((k, d, d), "EEE" if self.switching == "level" else "VVV")
        matrix_axes: tuple[Axis, ...] = ("component", "column", "other_column")
        specs = {
            "means": ParameterSpec(means, "Level", ("component", "column"), "location", columns),
            "covariances": ParameterSpec(
                covariances, "Covariance", matrix_axes, "covariance", columns
            ),
        }
        if len(self.design):
            sizes = np.sqrt(np.square(self.design).mean(axis=1, keepdims=True))
            domain = Coefficients((len(self.design), d), 1 / np.where(sizes > 0, sizes, 1))
            specs["coefficients"] = ParameterSpec(
                domain, "Effect", ("term", "column"), "difference", columns, self.term_labels, True
            )
        if self.noise == "autoregressive":
            specs["autocorrelation"] = ParameterSpec(
                Coefficients((d,)), "Carry-over to the next step", ("column",), columns=columns
            )
        if self.noise == "vector_autoregressive":
            specs["lag_matrix"] = ParameterSpec(
                Coefficients((d, d)),
                "Carry-over from the step before, in standard deviations",
                ("column", "other_column"),
                columns=columns,
                is_detail=True,
            )
        if self.heavy_tails:
            specs["dof"] = ParameterSpec(
                Positive((1,), MIN_DOF, MAX_DOF),
                "Degrees of freedom",
                ("term",),
                "degrees_of_freedom",
                term_labels=("all states",),
            )
        return specs

    def get_lag_matrix(self, params: Params) -> Array:
        """Return Φ (runs, d, d), whether it is estimated or fixed."""
        match self.noise:
            case "autoregressive":
                return params.autocorrelation[..., None] * self._identity
            case "vector_autoregressive":
                return params.lag_matrix * self._sd_ratios
            case _:
                diagonal = 1.0 if self.noise == "random_walk" else 0.0
                return np.full((params.runs, 1, 1), diagonal) * self._identity

    @cached_property
    def _identity(self) -> Array:
        return np.eye(self.column_count)

    @cached_property
    def _floor_model(self) -> CovarianceModel:
        return CovarianceModel("VVV", self.column_count, self.min_variances)

    @cached_property
    def _sd_ratios(self) -> Array:
        """What turns `lag_matrix`, which is free of the columns' units, into Φ."""
        return self.first_sds[:, None] / self.first_sds

    def compute_persistence(self, params: Params) -> float:
        """Return the spectral radius of one run's Φ: 0 for independent noise, 1 for a walk."""
        return float(abs(np.linalg.eigvals(self.get_lag_matrix(params)[0])).max())

    def compute_noise_moments(self, params: Params) -> tuple[Array, Array]:
        """Return the variances (k, d) of eₜ and its lag-1 autocorrelations (d,), for one run.

        A column that is nearly a random walk has no useful variance, so that of its innovations
        stands in.
        """
        lag_matrix, covariances = self.get_lag_matrix(params)[0], params.covariances[0]
        shrinkage = min(1, MAX_SUMMED_PERSISTENCE / (self.compute_persistence(params) or 1))
        power = shrinkage * lag_matrix
        # Γ = Σₙ Φⁿ Σ Φⁿᵀ, with twice as many terms after each pass.
        for _ in range(DOUBLING_COUNT if self.is_lagged else 0):
            covariances, power = covariances + power @ covariances @ power.T, power @ power
        pooled = covariances.mean(axis=0)
        autocorrelations = get_diagonal(lag_matrix @ pooled) / get_diagonal(pooled)
        is_stationary = abs(autocorrelations) < MAX_STATIONARY_AUTOCORRELATION
        variances = np.where(
            is_stationary, get_diagonal(covariances), self.get_variances(params)[0]
        )
        return variances, autocorrelations

    def get_coefficients(self, params: Params) -> Array:
        """Return B (runs, p, d), which is empty if there are no regressors."""
        if len(self.design):
            return params.coefficients
        return np.empty((params.runs, 0, self.column_count))

    # ---- The E-step

    def compute_regression(self, params: Params) -> Array:
        """Return Bᵀxₜ, shape (runs, d, steps)."""
        return self.get_coefficients(params).mT @ self.design

    def compute_levels(self, params: Params, path: Array) -> Array:
        """Return μ[sₜ] + Bᵀxₜ, shape (d, steps), for one run and the states `path` (steps,)."""
        return params.means[0, path].T + self.compute_regression(params)[0]

    def get_variances(self, params: Params) -> Array:
        """Return the variances (runs, k, d) of the innovations; the squared scales if Student-t."""
        return get_diagonal(params.covariances)

    def compute_step_weights(self, params: Params, distances: Array) -> Array:
        """Return one run's E[u] for the squared `distances` of innovations: 1 unless Student-t."""
        if not self.heavy_tails:
            return np.ones_like(distances)
        return (params.dof[0] + self.column_count) / (params.dof[0] + distances)

    def _split_innovations(self, params: Params) -> tuple[Array, Array]:
        """Return the part of εₜ that is the same in all states (runs, d, steps), and what each
        previous and current state subtracts from it (runs, k or 1, k, d)."""
        adjusted = self.responses - self.compute_regression(params)
        offsets = params.means[:, None]
        if self.is_lagged:
            lag_matrix = self.get_lag_matrix(params)
            adjusted[..., 1:] -= lag_matrix @ adjusted[..., :-1]
            carried = (params.means @ lag_matrix.mT)[:, :, None]
            offsets = offsets - (carried[:, :1] if self.switching == "variance" else carried)
        return adjusted, offsets

    def evaluate(self, params: Params) -> tuple[Array, Array]:
        """Return log-densities and squared Mahalanobis distances, each (runs, k or 1, k, steps)."""
        column_count = self.column_count
        precisions, logdet = invert_symmetric(params.covariances)
        distances = compute_pair_distances(*self._split_innovations(params), precisions)
        if self.heavy_tails:
            dof = params.dof[..., None, None]
            shape = (dof + column_count) / 2
            constant = gammaln(shape) - gammaln(dof / 2) - column_count / 2 * np.log(dof * np.pi)
            log_densities = constant - shape * np.log1p(distances / dof)
        else:
            log_densities, logdet = -0.5 * distances, logdet + column_count * np.log(2 * np.pi)
        log_densities -= 0.5 * logdet[:, None, :, None]

        if self.is_lagged:
            steps = self._unpredicted
            adjusted = self.responses[..., steps] - self.compute_regression(params)[..., steps]
            scores = (adjusted[:, None] - params.means[..., None]) / self.first_sds[:, None]
            constant = np.log(2 * np.pi * self.first_sds**2).sum()
            log_densities[..., steps] = -0.5 * (np.square(scores).sum(axis=2)[:, None] + constant)
        return log_densities, distances

    def compute_moments(self, pairs: Array, distances: Array | None, dof: Array | None) -> Moments:
        """Return the moments under `pairs` (runs, k or 1, k, steps), the probabilities of each
        previous and current state. Student-t weights need `distances` and `dof` (runs, 1).
        Overwrites `pairs`."""
        first_states = pairs[..., self._unpredicted].sum(axis=1)
        pairs[..., self._unpredicted] = 0
        step_counts = pairs.sum(axis=(1, 3))
        log_weight_totals = np.zeros(len(pairs))
        if dof is not None and distances is not None:
            shape = (dof[..., None, None] + self.column_count) / 2
            rate = (dof[..., None, None] + distances) / 2
            log_weight_totals = (pairs * (digamma(shape) - np.log(rate))).sum(axis=(1, 2, 3))
            pairs = pairs * (shape / rate)

        lag_count = 2 if self.is_lagged else 1
        products = self._sum_products(self._features, pairs, lag_count)
        width = self.column_count + len(self.design)
        first_products = np.zeros_like(products[:, 0, 0, :, 0])
        if self.is_lagged:
            first_features = self._features[:, :width, self._unpredicted]
            by_state = self._sum_products(first_features, first_states[:, None], 1)
            first_products = by_state.sum(axis=1)[:, 0, :, 0]
        return Moments(
            products,
            first_products,
            step_counts,
            pairs.sum(axis=(1, 3)),
            log_weight_totals,
        )

    def _sum_products(self, features: Array, weights: Array, lag_count: int) -> Array:
        """Return Σₜ weightₜ v vᵀ by current state, shape (runs, k, lag_count, m, lag_count, m)."""
        run_count, previous_count = weights.shape[:2]
        level_count, width = self._levels.shape[1], features.shape[1] // lag_count
        indicators = np.empty((previous_count, self.k, lag_count, level_count))
        indicators[:, :, 0] = self._levels
        if lag_count == 2:
            indicators[:, :, 1] = self._levels[:previous_count, None]

        size = width + level_count
        products = np.empty((run_count, self.k, lag_count, size, lag_count, size))
        by_lag = (run_count, self.k, lag_count, width, lag_count, width)
        squares = (weights.sum(axis=1)[:, :, None] * features[:, None]) @ features[:, None].mT
        sums = (weights @ features[:, None].mT).reshape(*weights.shape[:3], lag_count, width)
        cross = np.einsum("rijla,ijmb->rjlamb", sums, indicators)
        products[..., :width, :, :width] = squares.reshape(by_lag)
        products[..., :width, :, width:] = cross
        products[..., width:, :, :width] = cross.transpose(0, 1, 4, 5, 2, 3)
        products[..., width:, :, width:] = np.einsum(
            "rij,ijla,ijmb->rjlamb", weights.sum(axis=-1), indicators, indicators
        )
        return products

    # ---- The M-step

    def initialize(self, pairs: Array) -> Params:
        """Return the normal estimates for the given `pairs` (runs, k, k, steps) of states."""
        run_count, column_count = len(pairs), self.column_count
        has_pair_axis = self.is_lagged and self.switching != "variance"
        weights = pairs if has_pair_axis else pairs.sum(axis=1, keepdims=True)
        moments = self.compute_moments(weights, None, None)
        params = Params(
            means=np.zeros((run_count, self.k, column_count)),
            covariances=np.tile(np.eye(column_count), (run_count, self.k, 1, 1)),
            autocorrelation=np.zeros((run_count, column_count)),
            lag_matrix=np.zeros((run_count, column_count, column_count)),
        )
        for _ in range(INITIAL_CYCLE_COUNT if self.is_lagged else 1):
            params = self._maximize_normal(moments, params)
        if self.heavy_tails:
            return params.replace(dof=np.full((run_count, 1), INITIAL_DOF))
        return params

    def maximize(self, moments: Moments, params: Params) -> Params:
        updated = self._maximize_normal(moments, params)
        if not self.heavy_tails:
            return updated
        mean_u = self._pool(moments.weight_totals) / self._pool(moments.step_counts)
        # The floor is on Σ, not on the expanded Σ α, so α stays at 1 where it binds.
        smallest = get_diagonal(updated.covariances) * np.minimum(mean_u, 1)[..., None]
        is_floored = (smallest <= self.min_variances * (1 + FLOOR_TOLERANCE)).any(axis=(1, 2))
        alpha = np.where(is_floored[:, None], 1, mean_u)
        if is_floored.any():
            divisors = moments.step_counts * alpha
            updated = self._maximize_normal(moments._replace(weight_totals=divisors), params)
        log_mean_weights = (moments.step_counts * (np.log(alpha) + mean_u / alpha - 1)).sum(axis=1)
        target = (log_mean_weights - moments.log_weight_totals) / moments.step_counts.sum(axis=1)
        return updated.replace(dof=solve_dof(target)[:, None])

    def _maximize_normal(self, moments: Moments, params: Params) -> Params:
        precisions = invert_symmetric(params.covariances)[0]
        lag_matrix = self.get_lag_matrix(params)
        solution = _solve(*self._build_normal_equations(moments, precisions, lag_matrix))
        # One row per regressor, then one per level.
        solution = solution.reshape(params.runs, self.column_count, -1).mT
        fields = {"means": self._levels @ solution[:, len(self.design) :]}
        if len(self.design):
            fields["coefficients"] = solution[:, : len(self.design)]

        errors = self._sum_error_products(moments, solution)
        if self.noise == "autoregressive":
            fields["autocorrelation"] = _solve_diagonal_lags(errors, precisions)
        elif self.noise == "vector_autoregressive":
            fields["lag_matrix"] = _solve_full_lags(errors, precisions) / self._sd_ratios
        scatter = self._sum_innovation_products(errors, self.get_lag_matrix(Params(**fields)))
        covariances = self._pool(scatter) / self._pool(moments.weight_totals)[..., None, None]
        floored = self._floor_model.restrict(covariances, moments.step_counts, params.covariances)
        return Params(covariances=floored, **fields)

    def compute_gradient(self, moments: Moments, params: Params) -> Params:
        """Return the gradient of the log-likelihood. That of a level that the states share is
        divided equally among them."""
        precisions = invert_symmetric(params.covariances)[0]
        lag_matrix = self.get_lag_matrix(params)
        levels = params.means[:, : self._levels.shape[1]]
        solution = np.concatenate([self.get_coefficients(params), levels], axis=1)
        matrix, vector = self._build_normal_equations(moments, precisions, lag_matrix)
        slopes = vector - np.matvec(matrix, solution.mT.reshape(params.runs, -1))
        slopes = slopes.reshape(solution.mT.shape).mT

        errors = self._sum_error_products(moments, solution)
        scatter = self._sum_innovation_products(errors, lag_matrix)
        excess = scatter - moments.step_counts[..., None, None] * params.covariances
        fields = {
            "means": self._levels / self._levels.sum(axis=0) @ slopes[:, len(self.design) :],
            "covariances": 0.5 * precisions @ excess @ precisions,
        }
        if len(self.design):
            fields["coefficients"] = slopes[:, : len(self.design)]
        if self.is_lagged:
            unexplained = errors[:, :, 0, :, 1] - lag_matrix[:, None] @ errors[:, :, 1, :, 1]
            lag_gradient = (precisions @ unexplained).sum(axis=1)
            if self.noise == "autoregressive":
                fields["autocorrelation"] = get_diagonal(lag_gradient)
            elif self.noise == "vector_autoregressive":
                fields["lag_matrix"] = lag_gradient * self._sd_ratios
        if self.heavy_tails:
            half, count = params.dof / 2, moments.step_counts.sum(axis=1, keepdims=True)
            tails = moments.log_weight_totals - moments.weight_totals.sum(axis=1)
            fields["dof"] = (count * (np.log(half) + 1 - digamma(half)) + tails[:, None]) / 2
        return Params(**fields)

    def draw(self, params: Params, paths: Array, rng: Generator) -> Array:
        """Return responses (count, d, steps) for `paths` (count, steps) under one run."""
        normal = rng.standard_normal((*paths.shape, self.column_count))
        errors = np.matvec(compute_cholesky(params.covariances[0])[paths], normal)
        if self.heavy_tails:
            dof = params.dof[0, 0]
            errors *= np.sqrt(dof / rng.chisquare(dof, (*paths.shape, 1)))
        if self.is_lagged:
            lag_matrix = self.get_lag_matrix(params)[0]
            errors[:, self.is_first] = normal[:, self.is_first] * self.first_sds
            for step in np.flatnonzero(~self.is_first):
                errors[:, step] += errors[:, step - 1] @ lag_matrix.T
        return (params.means[0, paths] + errors).mT + self.compute_regression(params)

    def _make_lag_filter(self, lag_matrix: Array) -> Array:
        """Return the factors (runs, lag_count, d, d) of eₜ and eₜ₋₁ in εₜ."""
        factors = np.empty((len(lag_matrix), 2, *self._identity.shape))
        factors[:, 0], factors[:, 1] = self._identity, -lag_matrix
        return factors if self.is_lagged else factors[:, :1]

    def _build_normal_equations(
        self, moments: Moments, precisions: Array, lag_matrix: Array
    ) -> tuple[Array, Array]:
        """Return the linear system for (B, μ), whose unknowns are ordered column by column."""
        run_count, d, _ = lag_matrix.shape
        lag_filter = self._make_lag_filter(lag_matrix)
        filtered = lag_filter.mT[:, None] @ precisions[:, :, None]
        weights = (filtered[:, :, :, None] @ lag_filter[:, None, None]).swapaxes(3, 4)
        matrix = np.einsum("rjlamb,rjlpmq->rapbq", weights, moments.products[..., d:, :, d:])
        vector = np.einsum("rjlamb,rjlpmb->rap", weights, moments.products[..., d:, :, :d])
        first_precision = np.diag(1 / self.first_sds**2)
        matrix += np.einsum("ab,rpq->rapbq", first_precision, moments.first_products[:, d:, d:])
        vector += first_precision @ moments.first_products[:, :d, d:]
        return matrix.reshape(run_count, vector[0].size, -1), vector.reshape(run_count, -1)

    def _sum_error_products(self, moments: Moments, solution: Array) -> Array:
        """Return the products (runs, k, lag_count, d, lag_count, d) of eₜ and eₜ₋₁."""
        run_count, _, d = solution.shape
        contrast = np.empty((run_count, d + solution.shape[1], d))
        contrast[:, :d], contrast[:, d:] = self._identity, -solution
        half = np.einsum("rjlpmq,rqb->rjlpmb", moments.products, contrast)
        return np.einsum("rpa,rjlpmb->rjlamb", contrast, half)

    def _sum_innovation_products(self, errors: Array, lag_matrix: Array) -> Array:
        lag_filter = self._make_lag_filter(lag_matrix)
        left, right = lag_filter[:, None, :, None], lag_filter.mT[:, None, None]
        return (left @ errors.swapaxes(3, 4) @ right).sum(axis=(2, 3))

    def _pool(self, totals: Array) -> Array:
        """Give each state (axis 1) the sum over all states, if they share their covariance."""
        if self.switching != "level":
            return totals
        return totals.sum(axis=1, keepdims=True).repeat(self.k, axis=1)


def _solve_diagonal_lags(errors: Array, precisions: Array) -> Array:
    """Return the diagonal (runs, d) of Φ, by generalized least squares."""
    matrix = (precisions * errors[:, :, 1, :, 1]).sum(axis=1)
    return _solve(matrix, (precisions * errors[:, :, 1, :, 0]).sum(axis=(1, 3)))


def _solve_full_lags(errors: Array, precisions: Array) -> Array:
    """Return Φ (runs, d, d) from Σⱼ Λⱼ Φ Σ eₜ₋₁eₜ₋₁ᵀ = Σⱼ Λⱼ Σ eₜeₜ₋₁ᵀ, with j the state."""
    products = (precisions @ errors[:, :, 0, :, 1]).sum(axis=1)
    matrix = np.einsum("rjac,rjdb->rabcd", precisions, errors[:, :, 1, :, 1])
    shape = (len(products), products[0].size)
    return _solve(matrix.reshape(*shape, -1), products.reshape(shape)).reshape(products.shape)


def _solve(matrix: Array, vector: Array) -> Array:
    """Solve a stack of symmetric systems. A run that holds NaN gives NaN."""
    ridge = RIDGE * get_diagonal(matrix)[..., None] + 1e-300
    return np.linalg.solve(matrix + ridge * np.eye(vector.shape[-1]), vector[..., None])[..., 0]
