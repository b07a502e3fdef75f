"""Groups from the components of a `MixedMixture`.

Skew, and correlation between numeric columns that the model treats as independent, each take
several components. Those are merged as for measurements, unless all columns together separate them
well, or they differ mainly in their categories.
"""

import numpy as np
from numpy.random import Generator

from em.engine.domains import TINY
from em.engine.params import Array
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.inference.merging import merge_components
from em.inference.row_sample import sample_fitted_rows
from em.models.distribution import sample_categorical
from em.models.mixed import CATEGORICAL_TYPES, read_column_records

MAX_ROWS = 200_000
# A Bhattacharyya distance. Two normal groups that are z SDs apart have z² / 8, so this is 3.5 SDs.
DISTINCT_DISTANCE = 1.5
MIN_CERTAINTY = 0.8  # the mean responsibility of a distinct component for its own rows
MAX_CATEGORICAL_FRACTION = 0.6  # of the distance; above it, a valley in the numbers is irrelevant


@numerical_context()
def merge_mixed_components(fit: Fit) -> list[int]:
    """Return the group index of each component of `fit`, which has no groups yet."""
    sample, rng = sample_fitted_rows(fit, MAX_ROWS), make_rng(fit.seed)
    responsibilities = fit.memberships[sample.indices]
    weighted = responsibilities.T * sample.weights
    numeric, categorical = _split_columns(fit, fit.transform(fit.clean_data.iloc[sample.indices]))
    if not numeric or fit.model.k == 1:
        return list(range(fit.model.k))

    roots = np.sqrt(weighted / weighted.sum(axis=1, keepdims=True))
    total = -np.log(roots @ roots.T + TINY)
    distances = np.zeros_like(total)
    for codes in categorical:
        distances += _compute_categorical_distances(codes, weighted)
    # A tile of a flat region overlaps each of its many neighbours only a little.
    certainties = np.vecdot(weighted, responsibilities.T) / weighted.sum(axis=1)
    nearest = np.where(np.eye(fit.model.k, dtype=bool), np.inf, total).argmin(axis=1)
    is_tiled = np.eye(fit.model.k, dtype=bool)[nearest] & (certainties < MIN_CERTAINTY)[:, None]
    is_close = (total < DISTINCT_DISTANCE) | is_tiled | is_tiled.T
    is_linked = is_close & (distances < MAX_CATEGORICAL_FRACTION * total)
    # The ends of a chain of slices differ, so only a break in the chain keeps them apart.
    is_distinct = ~np.linalg.matrix_power(is_linked | np.eye(fit.model.k, dtype=bool), fit.model.k)
    components = sample_categorical(responsibilities, rng)
    values = np.column_stack(
        [_fill_missing_values(column, weighted, components, rng) for column in numeric]
    )
    groups = merge_components(values, responsibilities, sample.weights, is_distinct, fit.seed)
    return list(groups.tolist())


def _split_columns(fit: Fit, values: Array) -> tuple[list[Array], list[Array]]:
    """Return the numeric and the categorical columns. One with a spike gives one of each."""
    numeric, categorical = [], []
    for column, record in zip(values.T, read_column_records(fit.encoding), strict=True):
        if record.type in CATEGORICAL_TYPES:
            categorical.append(column)
        elif zero_inflated := record.zero_inflated:
            is_other, transformed = zero_inflated.transform_values(column)
            numeric.append(np.where(is_other, transformed, np.nan))
            categorical.append(np.where(np.isnan(column), np.nan, is_other))
        else:
            numeric.append(np.sqrt(column) if record.type == "count" else column)
    return [column for column in numeric if not np.isnan(column).all()], categorical


def _compute_categorical_distances(codes: Array, weighted: Array) -> Array:
    """Return the Bhattacharyya distances (k, k) in one column, given row weights (k, rows).

    The distance that sampling error alone would give is subtracted.
    """
    counts = weighted @ (codes[:, None] == np.unique(codes[~np.isnan(codes)])) + TINY
    totals = counts.sum(axis=1, keepdims=True)
    roots = np.sqrt(counts / totals)
    biases = (counts.shape[1] - 1) / (8 * np.maximum(totals, 1))
    distances = -np.log(roots @ roots.T + TINY) - biases - biases.T
    # A component that never has this column, such as a skipped question, is not compared on it.
    return np.where((totals >= 1) & (totals.T >= 1), distances, 0)


def _fill_missing_values(
    column: Array, weighted: Array, components: Array, rng: Generator
) -> Array:
    """Replace each NaN in `column` with a normal draw from its row's component."""
    is_observed = ~np.isnan(column)
    weights = weighted[:, is_observed] + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ column[is_observed]
    sds = np.sqrt(np.vecdot(weights, (column[is_observed] - means[:, None]) ** 2))
    return np.where(is_observed, column, rng.normal(means[components], sds[components]))
