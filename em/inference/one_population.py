"""The rival of a mixture: one population whose columns may be flat, bounded or skewed.

Each column has a beta distribution with no interior minimum on its own range, and a Gaussian copula
joins the columns.
"""

import numpy as np
from scipy.special import betainc, betaln, ndtri

from em.engine.params import Array

PARAMETERS_PER_COLUMN = 4  # two bounds and two shapes
MIN_TAIL_PROBABILITY = 1e-10
RIDGE = 1e-10  # on the correlation matrix


def score_one_population(values: Array, weights: Array) -> float:
    """Return the mean log-density of the rows, less Akaike's penalty per row.

    Args:
        values: (row_count, column_count), with no NaN and no constant column.
        weights: (row_count,), summing to 1.
    """
    row_count, column_count = values.shape
    margins = np.ptp(values, axis=0) / (row_count - 1)  # the expected gap to a uniform's bound
    widths = (row_count + 1) * margins
    fractions = (values - values.min(axis=0) + margins) / widths
    means = weights @ fractions
    concentrations = means * (1 - means) / (weights @ (fractions - means) ** 2) - 1
    a, b = np.maximum(concentrations * [means, 1 - means], 1)
    log_margins = (a - 1) * np.log(fractions) + (b - 1) * np.log1p(-fractions) - betaln(a, b)

    probabilities = betainc(a, b, fractions)
    scores = ndtri(np.clip(probabilities, MIN_TAIL_PROBABILITY, 1 - MIN_TAIL_PROBABILITY))
    moments = (scores.T * weights) @ scores
    sds = np.sqrt(np.diag(moments))
    correlations = moments / np.outer(sds, sds) + RIDGE * np.eye(column_count)
    log_determinant = np.linalg.slogdet(correlations)[1]
    excess = np.trace(np.linalg.solve(correlations, moments) - moments)
    log_copula = -(log_determinant + excess) / 2

    parameter_count = column_count * (PARAMETERS_PER_COLUMN + (column_count - 1) / 2)
    mean_log_density = np.sum(weights @ log_margins - np.log(widths)) + log_copula
    return float(mean_log_density - parameter_count / row_count)
