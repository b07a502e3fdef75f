"""How columns that were not fitted differ between a mixture's groups, by the method in `bch`."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from em.engine.cells import encode_categories, parse_floats
from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.bch import (
    Assignment,
    Classification,
    GroupMeans,
    adjust_p_values,
    compute_equality_p_value,
    estimate_group_means,
)
from em.inference.parameter_covariance import estimate_parameter_covariance
from em.inference.row_sample import compute_average_priors, sample_fitted_rows
from em.models.kernels.e_step import compute_responsibilities
from em.preprocessing.categories import list_categories

MAX_JACOBIAN_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Outcome:
    """One column, and the test that it is the same in all groups.

    Attributes:
        categories: Empty if the column is numeric.
        values: Numbers or category codes (rows,), with NaN for a missing value.
        p_value: Adjusted by Holm's method for the outcomes that were tested with it.
    """

    column: Hashable
    categories: tuple[Any, ...]
    values: Array
    p_value: float = np.nan

    @property
    def responses(self) -> Array:
        """The values (rows, 1), or an indicator (rows, categories) for each category."""
        if not self.categories:
            return self.values[:, None]
        indicators = self.values[:, None] == np.arange(len(self.categories))
        return np.where(np.isnan(self.values)[:, None], np.nan, indicators)


@numerical_context()
def classify_rows(fit: Fit, assignment: Assignment | None = None) -> Classification:
    """Return the classification of every input row; one that was not fitted has no weight.

    The default `assignment` is "modal", or "soft" if some group is no row's most probable one.
    """
    all_rows, params = fit.prepared.all_rows, fit.working_params
    responsibilities = _compute_group_posteriors(fit, all_rows, params)
    weights = fit.row_weights
    sampling = np.ones(len(weights)) if fit.sampling_weights is None else fit.sampling_weights
    if assignment is None:
        assigned = np.unique(responsibilities[weights > 0].argmax(axis=1))
        assignment = "modal" if len(assigned) == fit.group_count else "soft"
    frequencies = weights / np.where(sampling > 0, sampling, 1)
    return Classification(responsibilities, frequencies, sampling, assignment=assignment)


@numerical_context()
def add_parameter_uncertainty(
    fit: Fit, classification: Classification, progress: Progress = ignore_progress
) -> Classification:
    """Return `classification` with the `table_covariance` that the parameters of `fit` imply.

    It is returned unchanged if the fit has no standard errors.
    """
    try:
        covariance = estimate_parameter_covariance(fit, progress)
    except DataError:
        return classification
    sample = sample_fitted_rows(fit, MAX_JACOBIAN_ROWS)
    weighted_assignments = classification.assignments[sample.indices].T * sample.weights

    def compute_table(params: Params) -> Array:
        posteriors = _compute_group_posteriors(fit, sample.problem, params)
        return (weighted_assignments @ posteriors).ravel() / sample.weights.sum()

    jacobian = covariance.compute_jacobian(compute_table)
    table_covariance = (jacobian.T @ covariance.matrix @ jacobian).reshape([fit.group_count] * 4)
    if np.isnan(table_covariance).any():
        return classification
    return replace(classification, table_covariance=table_covariance)


@numerical_context()
def compare_outcomes(
    classification: Classification, frame: pd.DataFrame, categorical: Collection[Hashable] = ()
) -> list[Outcome]:
    """Test each column of `frame`, whose rows are those of `classification`, as one family.

    A column is categorical if it is text, holds only 0 and 1, or is named in `categorical`.
    """
    outcomes = [_parse_outcome(column, name in categorical) for name, column in frame.items()]
    p_values = [compute_equality_p_value(each.responses, classification) for each in outcomes]
    adjusted = adjust_p_values(np.array(p_values))
    return [replace(each, p_value=float(p)) for each, p in zip(outcomes, adjusted, strict=True)]


@numerical_context()
def estimate_outcome(
    outcome: Outcome, classification: Classification, level: float = 0.95
) -> Sequence[GroupMeans]:
    """Return the group means of a numeric `outcome`, or the group proportions of each category."""
    return [
        estimate_group_means(response, classification, bool(outcome.categories), level)
        for response in outcome.responses.T
    ]


def _parse_outcome(column: pd.Series, is_categorical: bool) -> Outcome:
    if is_categorical or column.dtype.kind not in "iuf" or column.dropna().isin([0, 1]).all():
        categories = list_categories(column)
        return Outcome(column.name, categories, encode_categories(column, categories))
    return Outcome(column.name, (), parse_floats(column))


def _compute_group_posteriors(fit: Fit, problem: Problem, params: Params) -> Array:
    """Return P(group | fitted columns), shape (rows, groups), for the rows of `problem`.

    Covariates are left out of the prior, because an outcome may depend on them directly.
    """
    log_priors = np.log(compute_average_priors(fit.problem.subsample(), params))
    log_joint = problem.compute_log_densities(params) + log_priors
    return fit.sum_by_group(compute_responsibilities(log_joint.T[None])[0][0].T)
