"""Goodness of fit of latent classes to the contingency table of the answers."""

from collections.abc import Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from em.engine.domains import TINY
from em.engine.marginals import CategoricalMarginal
from em.engine.params import Array
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.inference.row_sample import sample_fitted_rows
from em.models.categorical import Categorical
from em.models.mixture import Mixture
from em.preprocessing.redundancy import count_pairs

MIN_ROWS_PER_CELL = 5  # on average; in a sparser table G² is not chi-squared
MIN_COMPLETE_FRACTION = 0.9  # A smaller selection of the rows need not follow the model.
FAMILYWISE_ERROR_RATE = 0.05
MAX_PAIR_CELLS = 5 * 10**7  # rows × pairs of columns


class TableFit(NamedTuple):
    """G² and Pearson's X² against the saturated model. `p_value` is that of G², or NaN if the
    table is sparse, omits many rows or has no degrees of freedom."""

    g_squared: float
    chi_squared: float
    degrees_of_freedom: int
    p_value: float
    row_count: float


class BivariateResidual(NamedTuple):
    """Pearson's X² of two columns' table, divided by its degrees of freedom. `p_value` is from the
    chi-squared distribution, which is conservative because the parameters were estimated."""

    first: int
    second: int
    residual: float
    p_value: float


@numerical_context()
def assess_table_fit(fit: Fit) -> TableFit | None:
    """Return the fit of a latent class model to its complete rows.

    None if there are none, or if implied categories or sampling weights make the table unsuitable.
    With covariates, the table is that of the answers alone.
    """
    problem = fit.problem
    assert isinstance(problem, Mixture) and isinstance(problem.distribution, Categorical)
    complete_rows = np.flatnonzero(~np.isnan(problem.rows.values[0]).any(axis=0))
    is_unsuitable = problem.distribution.implications or fit.sampling_weights is not None
    if is_unsuitable or not len(complete_rows):
        return None
    table = problem.without_covariates()
    table = table.with_rows(table.rows.take(complete_rows).collapse_duplicates())
    log_probabilities = table.compute_row_logliks(fit.working_params)
    cell_count = prod(problem.distribution.category_counts.tolist())
    table_fit = compute_table_fit(
        table.rows.frequencies[0], log_probabilities, cell_count, table.n_params
    )
    if table.n_rows < MIN_COMPLETE_FRACTION * fit.n_rows:
        return table_fit._replace(p_value=np.nan)
    return table_fit


@numerical_context()
def assess_local_independence(fit: Fit) -> list[BivariateResidual]:
    """Return the residuals of the categorical columns of `fit`, with indices into `fit.columns`."""
    marginals = fit.compute_marginals(fit.working_params)
    categorical = [each for each in marginals if isinstance(each, CategoricalMarginal)]
    columns = [marginal.column for marginal in categorical]
    probabilities = [marginal.probabilities.copy() for marginal in categorical]
    sample = sample_fitted_rows(fit, MAX_PAIR_CELLS // max(1, len(columns) ** 2))
    codes = fit.transform(fit.clean_data.iloc[sample.indices]).T[columns]
    for column, category, _, _ in fit.encoding.details.get("implications", []):
        codes[column, codes[column] == category] = np.nan
        probabilities[column][:, category] = 0
        probabilities[column] /= probabilities[column].sum(axis=1, keepdims=True) + TINY
    responsibilities = sample.problem.compute_responsibilities(fit.working_params)
    # The weights sum to the effective size of the rows at hand.
    weights = fit.row_weights[sample.indices]
    weights = weights * weights.sum() / (weights @ sample.sampling_weights)
    residuals = compute_bivariate_residuals(codes, probabilities, responsibilities, weights)
    implied_pairs = {
        frozenset((column, parent))
        for column, _, parent, _ in fit.encoding.details.get("implications", [])
    }
    return [
        pair._replace(first=columns[pair.first], second=columns[pair.second])
        for pair in residuals
        if frozenset(pair[:2]) not in implied_pairs
    ]


def select_related_pairs(residuals: list[BivariateResidual]) -> list[BivariateResidual]:
    """Return the `residuals` that are significant after Bonferroni's correction."""
    return [pair for pair in residuals if pair.p_value < FAMILYWISE_ERROR_RATE / len(residuals)]


def compute_table_fit(
    counts: Array, log_probabilities: Array, cell_count: int, parameter_count: int
) -> TableFit:
    """Compare the distinct complete response patterns with the model.

    Args:
        counts: (pattern_count,) observed frequency of each pattern.
        log_probabilities: (pattern_count,) the model's log-probability of each pattern.
        cell_count: number of possible patterns.
        parameter_count: number of free parameters.
    """
    total = float(counts.sum())
    log_ratios = np.log(counts / total) - log_probabilities
    g_squared = max(0.0, 2 * float(counts @ log_ratios))
    with np.errstate(over="ignore"):
        # Σ (O − E)² / E = Σ O² / E − n, which needs no term for the empty cells.
        chi_squared = max(0.0, float(counts @ np.exp(log_ratios)) - total)
    degrees_of_freedom = cell_count - 1 - parameter_count
    is_testable = degrees_of_freedom > 0 and total >= MIN_ROWS_PER_CELL * cell_count
    p_value = float(chdtrc(degrees_of_freedom, g_squared)) if is_testable else np.nan
    return TableFit(g_squared, chi_squared, degrees_of_freedom, p_value, total)


def compute_bivariate_residuals(
    codes: Array, probabilities: Sequence[Array], responsibilities: Array, sample_weight: Array
) -> list[BivariateResidual]:
    """Return the residual of each pair of columns, largest first.

    Args:
        codes: (column_count, row_count) category codes, with NaN where a column does not count.
        probabilities: for each column, (class_count, category_count) response probabilities.
        responsibilities: (row_count, class_count). They give the class sizes among the rows that
            answered both columns.
        sample_weight: (row_count,).
    """
    is_observed = ~np.isnan(codes)
    integers = np.nan_to_num(codes).astype(int)
    residuals = []
    for first, second in combinations(range(len(codes)), 2):
        weights = sample_weight * (is_observed[first] & is_observed[second])
        expected = (probabilities[first].T * (weights @ responsibilities)) @ probabilities[second]
        observed = count_pairs(integers[first], integers[second], expected.shape, weights)
        degrees_of_freedom = prod(np.count_nonzero(observed.sum(axis=a)) - 1 for a in (0, 1))
        if weights.any() and degrees_of_freedom > 0:
            is_possible = expected > 0
            statistic = np.sum((observed - expected)[is_possible] ** 2 / expected[is_possible])
            p_value = float(chdtrc(degrees_of_freedom, statistic))
            residual = float(statistic / degrees_of_freedom)
            residuals.append(BivariateResidual(first, second, residual, p_value))
    return sorted(residuals, key=lambda pair: -pair.residual)
