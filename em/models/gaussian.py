"""Gaussian components, and `GaussianMixture`.

E-step:  rᵢₖ ∝ wₖ N(xᵢ | μₖ, Σₖ), on each row's observed cells.
M-step:  wₖ = Σᵢ rᵢₖ / n,   μₖ = Σᵢ rᵢₖ E[xᵢ] / Σᵢ rᵢₖ,   Σₖ = Σᵢ rᵢₖ E[xᵢxᵢᵀ] / Σᵢ rᵢₖ − μₖμₖᵀ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc, ndtr

from em.engine.covariances import FLOORED_CODES, UNIT_DEPENDENT_CODES, CovarianceModel
from em.engine.domains import Covariances, Means
from em.engine.encoding import Encoding
from em.engine.linalg import (
    compute_cholesky,
    compute_outer,
    get_diagonal,
    invert_symmetric,
    to_diagonal_matrices,
)
from em.engine.marginals import Marginal, NumericMarginal
from em.engine.model import EncodedData, FitInput
from em.engine.parameter_spec import Axis, ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError
from em.limits import MAX_COLUMNS, MAX_DIAGONAL_COLUMNS
from em.models import degeneracy
from em.models.covariance_names import (
    COVARIANCE_DESCRIPTIONS,
    get_covariance_code,
    list_covariance_codes,
)
from em.models.distribution import Distribution, StatisticsFunction, evaluate_linear
from em.models.kernels.conditional_normal import CompletedBlock, GaussianTerms, complete_block
from em.models.kernels.gaussian_moments import compute_coefficients, compute_mean_and_scatter
from em.models.kernels.linear_form import LinearForm
from em.models.kernels.posterior import compute_product_features
from em.models.kernels.rows import Block, Rows
from em.models.mixture import MixtureModel
from em.models.registry import register_model
from em.preprocessing.measurements import encode_measurements

UNITS_KEY = "covariance_units"  # in `Encoding.details`


@dataclass(frozen=True, eq=False)
class Gaussian(Distribution[GaussianTerms]):
    """The features of a row are 1, x and the products xᵢxⱼ that the `covariance` model needs.

    `covariance` is a name in `COVARIANCE_TYPES` or one of the `COVARIANCE_CODES`.
    """

    encoding: Encoding
    covariance: str = "full"

    is_discrete = False
    can_impute = True

    @cached_property
    def d(self) -> int:
        return len(self.encoding.columns)

    @cached_property
    def covariance_model(self) -> CovarianceModel:
        code = get_covariance_code(self.covariance)
        floor = degeneracy.compute_variance_floor(self.encoding) if code in FLOORED_CODES else None
        return CovarianceModel(code, self.d, floor)

    @cached_property
    def is_diagonal(self) -> bool:
        return self.covariance_model.is_diagonal

    @cached_property
    def pairs(self) -> Array:
        """The columns (2, products) of each product: the squares, then the upper triangle."""
        pairs = [(column, column) for column in range(self.d)]
        pairs += [] if self.is_diagonal else combinations(range(self.d), 2)
        return np.array(pairs, np.int64).T.copy()

    @cached_property
    def feature_count(self) -> int:  # type: ignore[override]
        return 1 + self.d + len(self.pairs[0])

    @property
    def pattern_column_count(self) -> int:  # type: ignore[override]
        return self.d

    @cached_property
    def _product_indices(self) -> Array:
        """The index of each product feature in a flattened (d, d) matrix."""
        rows, columns = self.pairs
        return rows * self.d + columns

    def describe_parameters(self, k: int) -> ParameterSpecs:
        model, units = self.covariance_model, self.encoding.details.get(UNITS_KEY)
        units = None if units is None else np.array(units, float) / self.encoding.spread
        domain = Covariances((k, self.d, self.d), model.code, model.min_variances, units)
        axes: tuple[Axis, ...] = ("component", "column", "other_column")
        return {
            "means": ParameterSpec(Means((k, self.d)), "Mean", ("component", "column"), "location"),
            "covariances": ParameterSpec(domain, "Covariance", axes, "covariance", is_detail=True),
        }

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        def make_marginal(column: int) -> NumericMarginal:
            mean, sd = params.means[:, column], np.sqrt(params.covariances[:, column, column])

            def compute_cdf(points: Array) -> Array:
                return self.compute_standard_cdf(params, (points - mean[:, None]) / sd[:, None])

            return NumericMarginal(column, mean, sd, compute_cdf)

        return [make_marginal(column) for column in range(self.d)]

    def compute_standard_cdf(self, params: Params, z_scores: Array) -> Array:
        """Return the distribution function of one standardized column at `z_scores` (k, points)."""
        return ndtr(z_scores)

    # ---- The E-step

    def compute_features(self, values: Array) -> Array:
        """Return the features (tables, feature_count, rows) of complete `values`."""
        return compute_product_features(values, self.pairs)

    def compute_terms(self, params: Params, log_weights: Array) -> GaussianTerms:
        means, covariances = params.means, params.covariances
        if self.is_diagonal and self.d > 1:
            variances = get_diagonal(covariances)
            precisions = to_diagonal_matrices(1 / variances)
            logdet = np.add.reduce(np.log(variances), axis=-1)
        else:
            precisions, logdet = invert_symmetric(covariances)
        coefficients, *centering = compute_coefficients(
            means, precisions, logdet, log_weights, self.pairs
        )
        return GaussianTerms(
            log_weights,
            coefficients,
            means,
            covariances,
            precisions,
            logdet,
            *centering,
        )

    def linearize(self, terms: GaussianTerms, block: Block) -> LinearForm | None:
        if block.part.gaps or np.count_nonzero(terms.needs_centering):
            return None
        return LinearForm(terms.coefficients, block.values, self.pairs)

    def evaluate(self, terms: GaussianTerms, block: Block) -> tuple[Array, StatisticsFunction]:
        centered = terms.needs_centering.nonzero()[0]
        has_missing = block.part.gaps is not None
        if (has_missing and not self.is_diagonal) or len(centered) == len(terms.needs_centering):
            return self._evaluate_residuals(terms, block)
        if has_missing:
            log_joint, compute_sums = self._evaluate_masked(terms, block)
        else:
            features = block.get_features(self.compute_features)
            log_joint, compute_sums = evaluate_linear(terms.coefficients, features)
        if not len(centered):
            return log_joint, compute_sums
        log_joint[centered], compute_centered_sums = self._evaluate_residuals(
            terms.take(centered), block.select_runs(centered)
        )

        def compute_all_sums(responsibilities: Array) -> Array:
            sums = compute_sums(responsibilities)
            sums[centered] = compute_centered_sums(responsibilities[centered])
            return sums

        return log_joint, compute_all_sums

    def _evaluate_masked(
        self, terms: GaussianTerms, block: Block
    ) -> tuple[Array, StatisticsFunction]:
        """`evaluate` for independent columns with missing values, which is still linear: a missing
        value counts as zero, and its indicator cancels that column's part of the constant."""

        def compute_features(values: Array) -> Array:
            is_missing = np.isnan(values)
            features = self.compute_features(np.where(is_missing, 0, values))
            return np.concatenate([features, is_missing], axis=1)

        means, variances = terms.means, get_diagonal(terms.covariances)
        corrections = (np.log(variances) + means * means / variances) / 2
        coefficients = np.concatenate([terms.coefficients, corrections], axis=-1)
        log_joint, sum_features = evaluate_linear(
            coefficients, block.get_features(compute_features)
        )

        def compute_sums(responsibilities: Array) -> Array:
            sums, d = sum_features(responsibilities), self.d
            missing_counts = sums[..., -d:]
            sums[..., 1 : 1 + d] += missing_counts * means
            sums[..., 1 + d : -d] += missing_counts * (means * means + variances)
            return sums[..., :-d]

        return log_joint, compute_sums

    def _evaluate_residuals(
        self, terms: GaussianTerms, block: Block
    ) -> tuple[Array, StatisticsFunction]:
        """`evaluate` from each component's residuals, which allows for any missing values."""
        rows = self.complete(terms, block)
        log_joint = terms.log_weights[..., None] - 0.5 * (rows.logdet + rows.distances)
        return log_joint, lambda weights: self.sum_completed(rows, terms, weights, weights)

    def complete(self, terms: GaussianTerms, block: Block) -> CompletedBlock:
        return complete_block(terms, block)

    def sum_completed(
        self, rows: CompletedBlock, terms: GaussianTerms, weights: Array, missing_weights: Array
    ) -> Array:
        """Return the expected feature sums (runs, k, feature_count), with `weights` (runs, k, rows)
        for the completed rows and `missing_weights` for their conditional covariances."""
        first, second = rows.sum_moments(terms.means - terms.origin, weights, missing_weights)
        products = second.reshape(*first.shape[:2], -1).take(self._product_indices, axis=-1)
        return np.concatenate([weights.sum(axis=-1, keepdims=True), first, products], axis=-1)

    def compute_log_base(self, values: Array) -> Array:
        return -0.5 * np.log(2 * np.pi) * (self.d - np.isnan(values).sum(axis=0, dtype=np.uint16))

    # ---- The M-step

    def maximize(self, sums: Array, terms: GaussianTerms) -> Params:
        means, scatter = compute_mean_and_scatter(sums, terms.origin, self.pairs)
        covariances = self.covariance_model.restrict(scatter, sums[..., 0], terms.covariances)
        return Params(means=means, covariances=covariances)

    def compute_gradient(self, sums: Array, terms: GaussianTerms, params: Params) -> Params:
        """∂/∂μ = Λ Σ r (x − μ) and ∂/∂Σ = Λ (Σ r (x − μ)(x − μ)ᵀ − nΣ) Λ / 2."""
        mean, scatter = compute_mean_and_scatter(sums, terms.origin, self.pairs)
        shift, counts, precisions = mean - params.means, sums[..., :1], terms.precisions
        excess = counts[..., None] * (scatter + compute_outer(shift) - params.covariances)
        return Params(
            means=counts * np.matvec(precisions, shift),
            covariances=0.5 * precisions @ excess @ precisions,
        )

    # ---- Initialization and validation

    def compute_positions(self, values: Array) -> Array:
        return values

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        spheres = to_diagonal_matrices(np.broadcast_to(breadth[..., None], seeds.shape))
        covariances = self.covariance_model.restrict(spheres, np.ones_like(breadth))
        return Params(means=seeds, covariances=covariances)

    def compute_sort_key(self, params: Params) -> Array:
        return params.means[..., 0]

    def get_min_row_count(self) -> int:
        return degeneracy.get_min_component_rows(self.covariance_model)

    def diagnose_degeneracy(self, params: Params, counts: Array) -> Array:
        return degeneracy.diagnose_covariances(
            params.means, params.covariances, counts, self.covariance_model, self.encoding
        )

    def compute_penalty(self, params: Params, counts: Array) -> Array:
        means, covariances, model = params.means, params.covariances, self.covariance_model
        rounding = degeneracy.compute_rounding_penalty(means, covariances, counts, self.encoding)
        return rounding + degeneracy.compute_narrowness_penalty(covariances, counts, model)

    # ---- Rows, under one run

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        draws = rng.standard_normal((*components.shape, self.d))
        draws *= np.sqrt(self.draw_scale_factors(params, components, rng))
        roots = compute_cholesky(params.covariances)
        for component, (mean, root) in enumerate(zip(params.means, roots, strict=True)):
            is_member = components == component
            draws[is_member] = mean + draws[is_member] @ root.T
        return np.ascontiguousarray(draws.mT)

    def draw_scale_factors(
        self, params: Params, components: Array, rng: Generator
    ) -> Array | float:
        """Return the random factor (..., rows, 1) on each row's covariance. A Gaussian has none."""
        return 1.0

    def compute_tail_probabilities(
        self, params: Params, terms: GaussianTerms, block: Block
    ) -> Array:
        rows = complete_block(terms, block)
        return chdtrc(rows.observed, rows.distances[0].min(axis=0))

    def compute_conditional_moments(
        self, terms: GaussianTerms, block: Block
    ) -> tuple[Array, Array]:
        rows = complete_block(terms, block)
        means = (rows.residuals + terms.means[..., None])[0]
        return np.where(np.isnan(block.values), means, block.values), rows.compute_variances()[0]

    def draw_missing(
        self, terms: GaussianTerms, block: Block, components: Array, rng: Generator
    ) -> Array:
        rows = complete_block(terms, block)
        factors = self.draw_conditional_scale_factors(terms, rows, components, rng)
        draws = rows.draw_residuals(components, factors, rng) + terms.means[0, components].mT
        return np.where(np.isnan(block.values), draws, block.values)

    def draw_conditional_scale_factors(
        self, terms: GaussianTerms, rows: CompletedBlock, components: Array, rng: Generator
    ) -> Array | float:
        """`draw_scale_factors`, given each row's observed cells."""
        return 1.0


@register_model
@dataclass(frozen=True)
class GaussianMixture(MixtureModel):
    """A mixture of `k` multivariate normal distributions.

    Attributes:
        covariance: "full", "tied" (shared by all components), "diag" (no correlations),
            "spherical" (one variance for all columns), "tied_diag", "tied_spherical", or any of
            mclust's 14 codes, such as "VEV".
        standardize: Whether that constraint holds after each column is divided by its standard
            deviation, rather than in the table's units. The fit is then the same in any units.
    """

    title = "a Gaussian mixture"

    k: int = 2
    covariance: str = "full"
    standardize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        get_covariance_code(self.covariance)

    @property
    def max_column_count(self) -> int:
        return MAX_DIAGONAL_COLUMNS if self._code.endswith("I") else MAX_COLUMNS

    @property
    def _code(self) -> str:
        return get_covariance_code(self.covariance)

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        if not self.standardize:
            return encode_measurements(fit_input, shared_spread=self._code in UNIT_DEPENDENT_CODES)
        encoded = encode_measurements(fit_input)
        details = {**encoded.encoding.details, UNITS_KEY: encoded.encoding.spread.tolist()}
        return replace(encoded, encoding=replace(encoded.encoding, details=details))

    def make_distribution(self, encoding: Encoding) -> Gaussian:
        units = encoding.details.get(UNITS_KEY, [1.0] * len(encoding.columns))
        is_list = isinstance(units, list) and len(units) == len(encoding.columns)
        if not is_list or not all(isinstance(unit, int | float) and unit > 0 for unit in units):
            raise DataError(f"{UNITS_KEY} must hold a positive number for each column.")
        return Gaussian(encoding, self.covariance)

    def describe_options(self) -> list[str]:
        is_rescaled = self.standardize and self._code in UNIT_DEPENDENT_CODES
        suffix = ", on standardized columns" if is_rescaled else ""
        return [f"{COVARIANCE_DESCRIPTIONS[self._code]} ({self._code}){suffix}"]


def list_covariance_variants(column_count: int) -> list[GaussianMixture]:
    """Return the unit-free Gaussian mixtures for `search_models` on `column_count` columns."""
    codes = list_covariance_codes(column_count)
    return [GaussianMixture(1, code, standardize=True) for code in codes]
