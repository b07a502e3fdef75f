"""The large-sample covariance of a fit's parameters, and the delta method.

The covariance is the inverse of the observed information, or with sampling weights the sandwich
I⁻¹ (Σ wᵢ² sᵢsᵢᵀ) I⁻¹ of the rows' scores. A direction with no information is set apart, so only
the quantities that depend on it lose their standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from em.engine.params import Array, Params, concatenate_params
from em.engine.problem import Problem
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.row_sample import compute_row_logliks, sample_fitted_rows

MAX_PARAMETERS = 2000
FINITE_DIFFERENCE_STEP = 1e-4
MIN_INFORMATION = 1e-5  # along a direction that is about as long as the parameter's range
MIN_EIGENVALUE = 1e-7  # of the information with unit diagonal; smaller ones are differencing error
SADDLE_EIGENVALUE = -1e-3
MAX_NULL_LOADING = 0.01  # in standard errors, per unit step along a direction with no information
DIRECTIONS_PER_BATCH = 16
MAX_SCORE_CELLS = 10**7  # rows × parameters in the sandwich


@dataclass(frozen=True, eq=False)
class ParameterCovariance:
    """The covariance of a fit's coordinates along `directions`.

    Attributes:
        estimate: One run's working parameters, without the run axis.
        directions: One run for each of m coordinates.
        matrix: Shape (m, m). NaN if the estimate is not a maximum.
        null_basis: The unit vectors (m, any) along which the likelihood is flat.
    """

    estimate: Params
    directions: Params
    matrix: Array
    null_basis: Array

    def compute_jacobian(self, function: Callable[[Params], Array]) -> Array:
        """Return the Jacobian (m, ...) of a `function` of one run's working parameters."""
        return _compute_forward_differences(function, self.estimate, self.directions)

    def compute_standard_errors(self, jacobian: Array) -> Array:
        """Return the standard errors (...) for a `jacobian` (m, ...); NaN where not estimable."""
        flat = jacobian.reshape(len(jacobian), int(np.prod(jacobian.shape[1:])))
        errors = np.sqrt(np.maximum((flat * (self.matrix @ flat)).sum(axis=0), 0))
        null_loadings = np.linalg.norm(self.null_basis.T @ flat, axis=0)
        errors[null_loadings > MAX_NULL_LOADING * errors] = np.nan
        return errors.reshape(jacobian.shape[1:])


_CACHE: WeakKeyDictionary[Fit, ParameterCovariance] = WeakKeyDictionary()


@numerical_context()
def estimate_parameter_covariance(
    fit: Fit, progress: Progress = ignore_progress
) -> ParameterCovariance:
    """Return the covariance of `fit`, computed once for each fit.

    Raises DataError if the fit has more than MAX_PARAMETERS parameters.
    """
    if fit in _CACHE:
        return _CACHE[fit]
    if fit.n_params > MAX_PARAMETERS:
        raise DataError(
            f"Standard errors handle {MAX_PARAMETERS:,} parameters, and this fit has "
            f"{fit.n_params:,}. Use the bootstrap."
        )
    estimate = fit.working_params.take(0)
    directions = _list_directions(fit.problem, estimate)
    information = compute_observed_information(fit.problem, estimate, directions, progress)
    matrix, null_basis = _invert_information(information)
    if fit.sampling_weights is not None:
        matrix = matrix @ _compute_score_covariance(fit, directions) @ matrix
    _CACHE[fit] = ParameterCovariance(estimate, directions, matrix, null_basis)
    return _CACHE[fit]


def compute_observed_information(
    problem: Problem, estimate: Params, directions: Params, progress: Progress
) -> Array:
    """Return minus the Hessian (m, m) at `estimate` along the m runs of `directions`.

    It is the central difference of the exact gradient, which one E-step gives.
    """
    count = directions.runs
    information = np.zeros((count, count))
    for begin in range(0, count, DIRECTIONS_PER_BATCH):
        progress(begin / count, "Working out standard errors")
        batch = slice(begin, begin + DIRECTIONS_PER_BATCH)
        above, below = (
            problem.compute_gradient(_shift_params(estimate, directions.take(batch), step))
            for step in (FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP)
        )
        for name, basis in directions.items():
            flat_basis = basis.reshape(count, -1)
            is_moved = flat_basis.any(axis=0)  # The gradient of a fixed entry may be infinite.
            difference = (below[name] - above[name]).reshape(above.runs, -1)
            information[batch] += difference[:, is_moved] @ flat_basis[:, is_moved].T
    information = (information + information.T) / (4 * FINITE_DIFFERENCE_STEP)

    gradient = problem.compute_gradient(estimate.take(None)).take(0)
    for name, domain in problem.layout.items():
        curvature = domain.compute_curvature(estimate[name], gradient[name])
        if curvature is not None:
            own = np.flatnonzero(directions[name].reshape(count, -1).any(axis=1))
            information[np.ix_(own, own)] -= curvature
    return information


def _list_directions(problem: Problem, estimate: Params) -> Params:
    zeros = estimate.map(np.zeros_like).take(None)
    parts = []
    for name, domain in problem.layout.items():
        own = domain.compute_directions(estimate[name], estimate)
        parts.append(zeros.take(np.zeros(len(own), int)).replace(**{name: own}))
    return concatenate_params(parts)


def _shift_params(estimate: Params, directions: Params, step: float) -> Params:
    return Params(**{name: estimate[name] + step * directions[name] for name in estimate})


def _compute_forward_differences(
    function: Callable[[Params], Array], estimate: Params, directions: Params
) -> Array:
    base = function(estimate.take(None))
    jacobian = np.empty((directions.runs, *base.shape))
    for index in range(directions.runs):
        moved = _shift_params(estimate, directions.take([index]), FINITE_DIFFERENCE_STEP)
        jacobian[index] = (function(moved) - base) / FINITE_DIFFERENCE_STEP
    return jacobian


def _invert_information(information: Array) -> tuple[Array, Array]:
    """Return a generalized inverse of `information` (m, m), and a basis of its null space."""
    count = len(information)
    not_a_maximum = np.full_like(information, np.nan), np.empty((count, 0))
    is_informed = abs(information.diagonal()) > MIN_INFORMATION
    if not np.isfinite(information).all():
        return not_a_maximum
    scale = np.sqrt(abs(information.diagonal()[is_informed]))
    scaled = information[np.ix_(is_informed, is_informed)] / np.outer(scale, scale)
    eigenvalues, eigenvectors = np.linalg.eigh(scaled)
    if eigenvalues.min(initial=0) < SADDLE_EIGENVALUE:
        return not_a_maximum
    vectors = np.zeros((count, len(eigenvalues)))
    vectors[is_informed] = eigenvectors / scale[:, None]
    lengths = np.linalg.norm(vectors, axis=0)
    is_regular = eigenvalues > np.maximum(MIN_EIGENVALUE, MIN_INFORMATION * lengths**2)
    inverse = vectors[:, is_regular] / eigenvalues[is_regular] @ vectors[:, is_regular].T
    return inverse, np.c_[(vectors / lengths)[:, ~is_regular], np.eye(count)[:, ~is_informed]]


def _compute_score_covariance(fit: Fit, directions: Params) -> Array:
    """Return Σ wᵢ² sᵢsᵢᵀ (m, m), estimated from a sample of the rows if there are many."""
    sample = sample_fitted_rows(fit, MAX_SCORE_CELLS // max(1, directions.runs))
    scores = _compute_forward_differences(
        lambda params: compute_row_logliks(sample.problem, params),
        fit.working_params.take(0),
        directions,
    )
    return (scores * (sample.weights * sample.sampling_weights)) @ scores.T
