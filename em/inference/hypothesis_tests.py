"""Likelihood-ratio tests of a stated value. The null model is fitted by EM whose M-step maximizes
subject to the statement."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from em.engine.acceleration import ACCELERATORS, Accelerator, IterationState
from em.engine.cells import describe_column, parse_floats
from em.engine.covariances import CovarianceModel
from em.engine.domains import Covariances, Probability
from em.engine.fitter import MAX_ITER
from em.engine.linalg import compute_outer, invert_symmetric
from em.engine.loop import make_convergence_check, run_em
from em.engine.parameter_spec import find_parameter
from em.engine.params import Array, Params
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.curved_constraints import CurvedConstraint
from em.inference.replicates import prefer_expanded

type Constraint = Callable[[Params, Params], Params]
"""From the current parameters and the result of their free M-step to the constrained one's."""

TOLERANCE = 1e-5  # in log-likelihood


@dataclass(frozen=True)
class ChiSquared:
    statistic: float
    df: int

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, self.statistic))


def rate_test(
    fit: Fit, value: float, group: int = 0, progress: Progress | None = None
) -> ChiSquared:
    """Is this coin's bias, or this group's rate of counts, equal to `value`?"""
    name = find_parameter(fit.working_specs, "rate")
    if name is None:
        raise DataError("This test is for coins and counts.")
    is_probability = isinstance(fit.problem.layout[name], Probability)
    if not 0 < value < (1 if is_probability else np.inf):
        limits = "above 0 and below 1" if is_probability else "above 0"
        raise DataError(f"The stated rate must be {limits}.", parameter="value", value=value)
    low, high = _get_null_bounds(
        _make_component_mask(fit, group), value, fit.working_params[name][0]
    )

    def hold(current: Params, image: Params) -> Params:
        return image.replace(**{name: np.clip(image[name], low, high)})

    return _run_test(fit, hold, progress)


def mean_test(
    fit: Fit, column: Hashable, value: float, group: int = 0, progress: Progress | None = None
) -> ChiSquared:
    """Is this group's mean in `column` equal to `value`? On a log scale, its geometric mean."""
    index, is_tested = _find_column(fit, column), _make_component_mask(fit, group)
    model = _get_covariance_model(fit)
    if not np.isfinite(value) or (fit.scales.get(column) == "log" and value <= 0):
        raise DataError("The stated mean must be a number, and above zero on a log scale.")
    scaled = parse_floats(pd.Series([value], name=column), fit.scales.get(column))[0]
    target = (scaled - fit.encoding.centre[index]) / fit.encoding.spread[index]
    low, high = _get_null_bounds(
        is_tested, target, fit.working_params.means[0, :, 0] if len(fit.columns) == 1 else None
    )

    def hold_means(means: Array, covariances: Array) -> Array:
        """The other means move along their regression on the tested column."""
        slopes = covariances[..., index] / covariances[..., index, index, None]
        free = means[..., index, None]
        return means + slopes * (np.clip(free, low[:, None], high[:, None]) - free)

    def hold(params: Params) -> Params:
        """The scatter about the moved means is larger by the square of the move."""
        means, covariances = hold_means(params.means, params.covariances), params.covariances
        if model:
            counts = params.weights if model.is_tied else np.ones(means.shape[:2])
            covariances = model.restrict(covariances + compute_outer(means - params.means), counts)
        return params.replace(means=means, covariances=covariances)

    if model and not model.is_linear:
        return _run_test(fit, CurvedConstraint(fit.problem, model, hold_means=hold_means), progress)
    return _run_test(fit, lambda current, image: hold(image), progress)


def correlation_test(
    fit: Fit, first: Hashable, second: Hashable, group: int = 0, progress: Progress | None = None
) -> ChiSquared:
    """Are two columns uncorrelated in this group (in all groups, if they share one covariance)?"""
    pair, model = [_find_column(fit, first), _find_column(fit, second)], _get_covariance_model(fit)
    if first == second:
        raise DataError("Choose two different columns.")
    if model is None or model.is_diagonal:
        raise DataError("This fit does not estimate correlations. Use a shape that does.")
    is_tested = _make_component_mask(fit, group) | model.is_tied
    if not model.is_linear:
        constraint = CurvedConstraint(fit.problem, model, zero_entry=(group, pair[0], pair[1]))
        return _run_test(fit, constraint, progress)

    def hold(current: Params, params: Params) -> Params:
        """The likelihood is that of the pair times that of the rest given the pair. Only the
        first factor is constrained, so the regression of the rest on the pair stays."""
        across = params.covariances[..., pair]
        within = across[..., pair, :]
        slopes = across @ invert_symmetric(within)[0]
        removed = slopes @ (within * (1 - np.eye(2))) @ slopes.mT
        return params.replace(covariances=params.covariances - removed * is_tested[:, None, None])

    return _run_test(fit, hold, progress)


@numerical_context()
def _run_test(fit: Fit, constrain: Constraint, progress: Progress | None) -> ChiSquared:
    class ConstrainedEM(Accelerator):
        def advance(self, here: IterationState) -> IterationState:
            return super().advance(here._replace(image=constrain(here.params, here.image)))

    def watch(iteration: int) -> None:
        (progress or ignore_progress)(iteration / (iteration + 50), "Fitting with the stated value")

    problem, stop = prefer_expanded(fit.problem), make_convergence_check(TOLERANCE)
    # The fit may be a Monte Carlo one, or may have been stopped early.
    free = run_em(
        problem, fit.working_params, MAX_ITER, stop, ACCELERATORS["auto"], watch, record=False
    )
    start = constrain(free.params, free.params)
    if isinstance(constrain, CurvedConstraint):
        stop = constrain.check_convergence
    null = run_em(problem, start, MAX_ITER, stop, ConstrainedEM, watch, record=False)
    if np.isnan(null.loglik[0]):
        message = "That value is so far from the data that the group would hold no rows."
        raise DataError(message, parameter="value")
    if isinstance(constrain, CurvedConstraint) and not null.converged[0]:
        raise DataError("The fit with the stated value does not converge. Use a simpler shape.")
    return ChiSquared(max(0.0, 2 * float(free.loglik[0] - null.loglik[0])), 1)


def _get_null_bounds(is_tested: Array, value: float, ranked: Array | None) -> tuple[Array, Array]:
    """Return each component's limits (k,) under the null.

    Where one number is all that tells groups apart, they
    keep their order; or two would swap names, and the test would ask about the wrong one."""
    is_above = is_below = np.zeros_like(is_tested)
    if ranked is not None:
        is_above, is_below = ranked > ranked[is_tested], ranked < ranked[is_tested]
    return np.where(is_tested | is_above, value, -np.inf), np.where(
        is_tested | is_below, value, np.inf
    )


def _make_component_mask(fit: Fit, group: int) -> Array:
    if not 0 <= group < fit.model.k:
        raise DataError(f"The group must be from 0 to {fit.model.k - 1}.")
    return np.arange(fit.model.k) == group


def _find_column(fit: Fit, column: Hashable) -> int:
    if column not in fit.columns:
        raise DataError(f"The {describe_column(column)} is not part of this fit.")
    return fit.columns.index(column)


def _get_covariance_model(fit: Fit) -> CovarianceModel | None:
    """Return the constraints on the covariances, or None if the covariances are known."""
    name = find_parameter(fit.working_specs, "covariance")
    if name is None:
        raise DataError("This test is for measurements.")
    domain = fit.working_specs[name].domain
    return domain.model if isinstance(domain, Covariances) else None
