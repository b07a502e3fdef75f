"""Standard errors and intervals for the parameters of any model."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from em.engine.params import Array, Params, concatenate_params
from em.engine.problem import Resampler
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.inference.parameter_covariance import estimate_parameter_covariance
from em.inference.replicates import fit_bootstrap_replicates
from em.inference.row_sample import compute_average_priors
from em.models.mixing import DerivedWeights
from em.models.mixture import Mixture
from em.models.resampler import MixtureResampler

ON_BOUND = (
    "Some estimates lie at or very near the limit of what they can be, such as a probability of 0 "
    "or 1, or rest on no rows, and have no interval. They are held fixed in working out the "
    "others. The bootstrap does not need this."
)
NOT_IDENTIFIED = (
    "The data cannot pin these parameters down: other values fit as well (the information is "
    "singular), so there are no standard errors. Choose fewer groups, or use the bootstrap."
)


@dataclass(frozen=True)
class Intervals:
    """Standard errors and bounds in the layout of `fit.params`. `problem` explains any NaN."""

    se: Params
    low: Params
    high: Params
    problem: str = ""


def standard_errors(fit: Fit) -> Params:
    """Return the standard errors of `fit.params`: NaN on a bound, or where not identified."""
    return intervals(fit).se


@numerical_context()
def intervals(fit: Fit, level: float = 0.95, progress: Progress | None = None) -> Intervals:
    """Return Wald intervals of coverage `level`, on a log or logit scale for bounded parameters.

    They come from the observed information, or from the sandwich if `fit` has sampling weights.
    """
    covariance = estimate_parameter_covariance(fit, progress or ignore_progress)
    errors, lows, highs = {}, {}, {}
    for name, domain in fit.problem.layout.items():
        value, jacobian = covariance.estimate[name], covariance.directions[name]
        if isinstance(domain, DerivedWeights):
            jacobian = covariance.compute_jacobian(lambda p: compute_average_priors(fit.problem, p))
        errors[name] = covariance.compute_standard_errors(jacobian)
        errors[name][domain.is_on_bound(value)] = np.nan
        bounds = domain.compute_interval(value, ndtri(0.5 + level / 2) * errors[name])
        lows[name], highs[name] = np.where(errors[name] == 0, value, bounds)

    # An unidentified mixture can trade weight between components; a bound or an empty cell cannot.
    weight_jacobian = covariance.compute_jacobian(fit.problem.compute_mixing_weights)
    is_identified = not np.isnan(covariance.compute_standard_errors(weight_jacobian)).any()
    has_blanks = any(
        np.isnan(low).any()
        for name, low in lows.items()
        if not fit.working_specs[name].is_usually_on_bound
    )
    problem = ON_BOUND if has_blanks else ""
    result = _to_public(fit, Params(**errors), Params(**lows), Params(**highs), problem)
    if is_identified:
        return result
    blank = result.se.map(lambda value: np.full_like(value, np.nan))
    return Intervals(blank, blank, blank, NOT_IDENTIFIED)


@numerical_context()
def bootstrap_intervals(
    fit: Fit,
    replicates: int = 200,
    seed: int = 0,
    progress: Progress | None = None,
    level: float = 0.95,
) -> Intervals:
    """Return percentile intervals of coverage `level`, from `replicates` resampled tables."""
    estimates = fit_bootstrap_replicates(
        prepare_bootstrap(fit), replicates, make_rng(seed), progress or ignore_progress
    )
    aligned = align_components(fit, estimates)
    low = aligned.map(lambda value: np.quantile(value, 0.5 - level / 2, axis=0))
    high = aligned.map(lambda value: np.quantile(value, 0.5 + level / 2, axis=0))
    errors = aligned.map(lambda value: np.std(value - value[0], axis=0, ddof=1))
    return _to_public(fit, errors, low, high)


@dataclass(frozen=True, eq=False)
class WeightedSampleMixture(Mixture):
    """A mixture whose row weights include `sampling_weights` (rows,)."""

    sampling_weights: Array = field(kw_only=True)

    @property
    def resampler(self) -> Resampler:
        return MixtureResampler(self, self.sampling_weights)


def prepare_bootstrap(fit: Fit) -> Fit:
    """Return `fit` with a problem that resamples the sampled rows, not the weighted population."""
    all_rows = fit.prepared.all_rows
    if fit.sampling_weights is None or not isinstance(all_rows, Mixture):
        return fit
    indices = np.flatnonzero(fit.row_weights)
    problem = WeightedSampleMixture(
        all_rows.distribution,
        all_rows.rows.take(indices),
        all_rows.k,
        all_rows.mixing,
        sampling_weights=fit.sampling_weights[indices],
    )
    return replace(fit, prepared=replace(fit.prepared, problem=problem))


def align_components(fit: Fit, others: Params) -> Params:
    """Permute the components of each run of `others` to share the most rows with those of `fit`."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    sample = fit.problem.subsample()
    responsibilities = sample.compute_responsibilities(fit.working_params)
    aligned = []
    for index in range(others.runs):
        run = others.take([index])
        overlap = np.nan_to_num(responsibilities.T @ sample.compute_responsibilities(run))
        aligned.append(sample.reorder(run, linear_sum_assignment(overlap, maximize=True)[1]))
    return concatenate_params(aligned)


def _to_public(fit: Fit, errors: Params, low: Params, high: Params, problem: str = "") -> Intervals:
    se = fit.to_public_params(errors, is_difference=True)
    return Intervals(se, fit.to_public_params(low), fit.to_public_params(high), problem)
