"""What the covariates say about membership: odds ratios, tests and predicted probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit, logit, ndtri, softmax

from em.engine.covariates import Covariate, CovariateDesign
from em.engine.domains import MAX_LOGIT_HALF_WIDTH
from em.engine.params import Array, Params
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.inference.parameter_covariance import (
    MAX_PARAMETERS,
    ParameterCovariance,
    estimate_parameter_covariance,
)
from em.inference.row_sample import sample_fitted_rows

# A standard error above this, for one category or one SD, means that the estimate is diverging.
MAX_LOG_ODDS_ERROR = 5.0
CURVE_POINT_COUNT = 41
CURVE_QUANTILES = (0.01, 0.99)
MIN_PROBABILITY = 1e-12
MAX_AVERAGED_ROWS = 300


@dataclass(frozen=True, eq=False)
class ProbabilityCurve:
    """Each group's probability with one covariate set to each of `points`, and the others as they
    are in the table. `estimates`, `low` and `high` have shape (points, groups)."""

    points: list[Any]
    estimates: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class CovariateEffect:
    """One covariate's log odds ratios against the group at index `reference`.

    Attributes:
        log_odds, standard_errors: Shape (groups, terms). Both are NaN where the covariate
            separates the two groups, so that no finite estimate exists.
        spread: The SD of a numeric covariate; 1 for a categorical one.
        p_value: Of the Wald test that all its terms are zero; NaN under separation.
    """

    covariate: Covariate
    reference: int
    log_odds: Array
    standard_errors: Array
    spread: float
    p_value: float
    curve: ProbabilityCurve

    @property
    def is_separated(self) -> bool:
        return bool(np.isnan(self.log_odds).any())

    def compute_odds_ratios(self, step: float = 1, level: float = 0.95) -> Array:
        """Return the estimates and the two bounds (3, groups, terms), for a rise of `step`."""
        margins = np.multiply.outer([0, -1, 1], ndtri(0.5 + level / 2) * self.standard_errors)
        return np.exp(step * (self.log_odds + margins))


@numerical_context()
def estimate_covariate_effects(
    fit: Fit, level: float = 0.95, progress: Progress = ignore_progress
) -> list[CovariateEffect]:
    """Return the effect of each covariate of `fit`, against its largest group.

    A group of several components gets the average of their slopes, weighted by their sizes. `level`
    is the coverage of the curves' bands. Raises DataError if the fit has too many parameters.
    """
    design = fit.encoding.design
    if design is None or fit.group_count == 1:
        return []
    covariance = estimate_parameter_covariance(fit, progress)
    name = get_coefficient_name(fit)
    joint = fit.sum_by_group(np.diag(fit.mixing_weights)).T
    reference = int(joint.sum(axis=1).argmax())
    within_groups = joint / joint.sum(axis=1, keepdims=True)
    contrasts = within_groups - within_groups[reference]
    all_log_odds = contrasts @ covariance.estimate[name]
    all_jacobians = contrasts @ covariance.directions[name]

    effects, begin = [], 1
    for covariate in design.covariates:
        terms = slice(begin, begin + len(covariate.term_labels))
        begin = terms.stop
        log_odds, jacobian = all_log_odds[:, terms], all_jacobians[..., terms]
        spread = 1.0 if covariate.categories else float(design.spread[terms.start])
        errors = covariance.compute_standard_errors(jacobian)
        is_finite = errors * spread < MAX_LOG_ODDS_ERROR
        p_value = (
            _compute_wald_p_value(log_odds, jacobian, covariance) if is_finite.all() else np.nan
        )
        log_odds, errors = np.where(is_finite, [log_odds, errors], np.nan)
        curve = _compute_curve(fit, design, covariate, covariance, level)
        effects.append(
            CovariateEffect(covariate, reference, log_odds, errors, spread, p_value, curve)
        )
    return effects


def blank_diverging_coefficients(fit: Fit, params: Params) -> Params:
    """Return public `params` with NaN for each coefficient of `fit` that has no finite estimate."""
    if fit.encoding.design is None or fit.n_params > MAX_PARAMETERS:
        return params
    name, covariance = get_coefficient_name(fit), estimate_parameter_covariance(fit)
    errors = covariance.compute_standard_errors(covariance.directions[name])
    return params.replace(**{name: np.where(np.isnan(errors), np.nan, params[name])})


def get_coefficient_name(fit: Fit) -> str:
    """Return the name of the mixing model's parameter (k, terms), which is the first with terms."""
    return next(name for name, spec in fit.working_specs.items() if spec.term_labels)


def _compute_wald_p_value(
    estimates: Array, jacobian: Array, covariance: ParameterCovariance
) -> float:
    flat = jacobian.reshape(len(jacobian), -1)
    is_free = flat.any(axis=0)  # The reference group's contrasts are identically zero.
    flat, free = flat[:, is_free], estimates.ravel()[is_free]
    precision = np.linalg.pinv(flat.T @ covariance.matrix @ flat, hermitian=True)
    return float(chdtrc(len(free), free @ precision @ free))


def _compute_curve(
    fit: Fit,
    design: CovariateDesign,
    covariate: Covariate,
    covariance: ParameterCovariance,
    level: float,
) -> ProbabilityCurve:
    assert fit.covariates is not None
    points: list[Any] = list(covariate.categories)
    if not points:
        values = covariate.encode(fit.covariates[covariate.name])[0]
        low, high = np.nanquantile(values, CURVE_QUANTILES)
        low, high = (low, high) if low < high else (np.nanmin(values), np.nanmax(values))
        points = np.linspace(low, high, CURVE_POINT_COUNT).tolist()
    sample = sample_fitted_rows(fit, MAX_AVERAGED_ROWS)
    rows = fit.covariates.iloc[np.tile(sample.indices, len(points))].copy()
    rows[covariate.name] = np.repeat(points, len(sample.indices))
    terms = (design.unstandardize @ design.encode(rows)).T.reshape(
        len(points), -1, len(design.centre)
    )
    row_weights = sample.weights / sample.weights.sum()

    name = get_coefficient_name(fit)
    priors = softmax(terms @ covariance.estimate[name].T, axis=-1)  # (points, rows, k)
    group_priors = fit.sum_by_group(priors)
    estimates = row_weights @ group_priors
    # ∂ P(group g) / ∂ βₖ = Pₖ ([k in g] − P(group g)) z
    weighted = priors * row_weights[:, None]
    is_member = fit.sum_by_group(np.eye(fit.model.k))
    gradient = np.einsum("kg,pkt->ktpg", is_member, weighted.mT @ terms)
    gradient -= np.einsum("prk,prg,prt->ktpg", weighted, group_priors, terms, optimize=True)
    jacobian = np.tensordot(covariance.directions[name], gradient, 2)
    margins = ndtri(0.5 + level / 2) * covariance.compute_standard_errors(jacobian)
    clipped = estimates.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    logit_margins = np.minimum(margins / (clipped * (1 - clipped)), MAX_LOGIT_HALF_WIDTH)
    low, high = expit(logit(estimates.clip(0, 1)) + np.multiply.outer([-1, 1], logit_margins))
    return ProbabilityCurve(points, estimates, low, high)
