"""Student-t components, which discount outliers (Peel and McLachlan 2000).

A row is Gaussian with covariance Σ / u, where the hidden u is Gamma(ν/2, ν/2). With δ the squared
distance of its p observed cells, E[u] = (ν + p) / (ν + δ), so a far row gets little weight.

Plain EM weights rows by r·u and divides the scatter by Σ r. Parameter-expanded EM (Liu, Rubin and
Wu 1998) also fits the mean α of u, and folds it back in: Σ / α. Both have the same fixed points.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from numpy.random import Generator
from scipy.special import digamma, fdtrc, gammaln, stdtr, zeta

from em.engine.domains import Positive
from em.engine.encoding import Encoding
from em.engine.linalg import get_diagonal
from em.engine.model import EncodedData, FitInput
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.models.distribution import StatisticsFunction
from em.models.gaussian import Gaussian
from em.models.kernels.conditional_normal import CompletedBlock, GaussianTerms, complete_block
from em.models.kernels.gaussian_moments import compute_mean_and_scatter
from em.models.kernels.rows import Block
from em.models.mixture import MixtureModel
from em.models.registry import register_model
from em.preprocessing.measurements import encode_measurements

MIN_DOF, MAX_DOF = 1.0, 200.0  # from a Cauchy to as good as Gaussian
INITIAL_DOF = 4.0


@dataclass(eq=False)
class StudentTerms(GaussianTerms):
    dof: Array  # (runs, k, 1)


def _get_dof(terms: GaussianTerms) -> Array:
    return cast(StudentTerms, terms).dof


@dataclass(frozen=True, eq=False)
class Student(Gaussian):
    """The sums are Σ r, then Σ r E[log u − u], then the Gaussian sums with weights r·u."""

    is_expanded: bool = False

    def describe_parameters(self, k: int) -> ParameterSpecs:
        specs = super().describe_parameters(k)
        dof_domain = Positive((k,), MIN_DOF, MAX_DOF)
        return {
            **specs,
            "covariances": replace(specs["covariances"], label="Scale covariance"),
            "dof": ParameterSpec(dof_domain, "Degrees of freedom", units="degrees_of_freedom"),
        }

    def compute_standard_cdf(self, params: Params, z_scores: Array) -> Array:
        return stdtr(params.dof[:, None], z_scores)

    def with_parameter_expansion(self) -> Self:
        return replace(self, is_expanded=True)

    def compute_terms(self, params: Params, log_weights: Array) -> StudentTerms:
        gaussian_terms = super().compute_terms(params, log_weights)
        return StudentTerms(**vars(gaussian_terms), dof=params.dof[..., None])

    def linearize(self, terms: GaussianTerms, block: Block) -> None:
        return None

    def evaluate(self, terms: GaussianTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        rows, nu = complete_block(terms, block), _get_dof(terms)
        shape = (nu + rows.observed) / 2
        log_ratio = np.log1p(rows.distances / nu)
        constant = gammaln(shape) - gammaln(nu / 2) - rows.observed / 2 * np.log(nu / 2)
        log_joint = (terms.log_weights[..., None] + constant - rows.logdet / 2) - shape * log_ratio

        def compute_sums(responsibilities: Array) -> Array:
            u = 2 * shape / (nu + rows.distances)
            log_u = digamma(shape) - np.log(nu / 2) - log_ratio
            own = np.stack(
                [responsibilities.sum(axis=-1), np.vecdot(responsibilities, log_u - u)], axis=-1
            )
            return np.concatenate(
                [own, self.sum_completed(rows, terms, responsibilities * u, responsibilities)], -1
            )

        return log_joint, compute_sums

    def maximize(self, sums: Array, terms: GaussianTerms) -> Params:
        means, scatter = compute_mean_and_scatter(sums[..., 2:], terms.origin, self.pairs)
        tails, mean_u = sums[..., 1] / sums[..., 0], sums[..., 2] / sums[..., 0]
        model, targets = self.covariance_model, -1 - tails
        if self.is_expanded:
            # The floor is on Σ, not on the expanded Σ α, so α stays at 1 where it binds.
            smallest = get_diagonal(scatter) * np.minimum(mean_u, 1)[..., None]
            is_expanded = (smallest > model.min_variances).all(axis=-1)
            targets = np.where(is_expanded, np.log(mean_u) - mean_u - tails, targets)
            mean_u = np.where(is_expanded, 1, mean_u)
        dof, scatter = solve_dof(targets), scatter * mean_u[..., None, None]
        covariances = model.restrict(scatter, sums[..., 0], terms.covariances)
        return Params(means=means, covariances=covariances, dof=dof)

    def compute_gradient(self, sums: Array, terms: GaussianTerms, params: Params) -> Params:
        weighted = super().compute_gradient(sums[..., 2:], terms, params)
        counts, half = sums[..., 0], params.dof / 2
        surplus = (sums[..., 2] - counts)[..., None, None]
        return weighted.replace(
            covariances=weighted.covariances + surplus * terms.precisions / 2,
            dof=(counts * (np.log(half) + 1 - digamma(half)) + sums[..., 1]) / 2,
        )

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        return (
            super().initialize_at(seeds, breadth).replace(dof=np.full(breadth.shape, INITIAL_DOF))
        )

    def draw_scale_factors(self, params: Params, components: Array, rng: Generator) -> Array:
        nu = params.dof[components, None]
        return nu / rng.chisquare(nu)

    def draw_conditional_scale_factors(
        self, terms: GaussianTerms, rows: CompletedBlock, components: Array, rng: Generator
    ) -> Array:
        nu = _get_dof(terms)[0, components]
        distances = np.take_along_axis(rows.distances[0], components, axis=0)[..., None]
        return (nu + distances) / rng.chisquare(nu + rows.observed)

    def compute_tail_probabilities(
        self, params: Params, terms: GaussianTerms, block: Block
    ) -> Array:
        rows = complete_block(terms, block)
        return fdtrc(rows.observed, _get_dof(terms), rows.distances / rows.observed)[0].max(axis=0)

    def compute_conditional_moments(
        self, terms: GaussianTerms, block: Block
    ) -> tuple[Array, Array]:
        """With two degrees of freedom or fewer there is no variance, and the scale stands in."""
        means, variances = super().compute_conditional_moments(terms, block)
        rows = complete_block(terms, block)
        freedom = _get_dof(terms) + rows.observed
        inflation = (_get_dof(terms) + rows.distances) / np.where(freedom > 2, freedom - 2, freedom)
        return means, variances * inflation[0, :, None]

    def compute_robustness_weights(self, terms: GaussianTerms, block: Block) -> Array:
        """E[u]: about 1 for an ordinary row, and near 0 for an outlier."""
        rows, nu = complete_block(terms, block), _get_dof(terms)
        return ((nu + rows.observed) / (nu + rows.distances))[0]


def solve_dof(target: Array) -> Array:
    """ν with log(ν/2) − ψ(ν/2) = target, by Newton's method on 1/ν, where it is nearly a line."""
    inverse = np.clip(target, 1 / MAX_DOF, 1 / MIN_DOF)
    for _ in range(4):
        half = 0.5 / inverse
        slope = 2 * half * (half * zeta(2, half) - 1)
        inverse = inverse - (np.log(half) - digamma(half) - target) / slope
        inverse = np.clip(inverse, 1 / MAX_DOF, 1 / MIN_DOF)
    return 1 / inverse


@register_model
@dataclass(frozen=True)
class StudentMixture(MixtureModel):
    """k heavy-tailed groups. `covariances` are the scale matrices, and `dof` is estimated."""

    title = "a Student-t mixture"

    k: int = 2

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        return encode_measurements(fit_input, detect_outliers=False)

    def make_distribution(self, encoding: Encoding) -> Student:
        return Student(encoding)
