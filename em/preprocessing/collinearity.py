"""Find columns that are linear functions of others, to within rounding."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from em.engine.cells import describe_column
from em.engine.linalg import is_positive_definite
from em.engine.params import Array
from em.preprocessing.rounding import estimate_rounding_step

MIN_RESIDUAL_DOF = 3
MIN_COPY_CORRELATION = 0.99
MIN_COPY_ROWS = 5
MAX_UNEXPLAINED_SHARE = 0.01  # of a column's variance, however coarse the rounding
MIN_RELATIVE_COEFFICIENT = 0.02  # of the largest standardized coefficient
FLOAT_ROUNDING_VARIANCE = 1e-24
MAX_LISTED_COLUMNS = 4


@dataclass(frozen=True)
class LinearRelation:
    """`column` = `intercept` + Σ `slopes[other]` · `other`."""

    column: Hashable
    slopes: Mapping[Hashable, float]
    intercept: float

    @property
    def reason(self) -> str:
        """Why `column` adds nothing, as a clause."""
        names = [f"“{n}”" if isinstance(n, str) else describe_column(n) for n in self.slopes]
        if len(names) == 1:
            return f"it repeats {names[0]}"
        if len(names) > MAX_LISTED_COLUMNS:
            return "it can be worked out from other columns"
        return f"it can be worked out from {', '.join(names[:-1])} and {names[-1]}"


def may_be_collinear(values: Array) -> bool:
    """Return False if `values` (columns, rows) clearly hold no relation, which is quick to show:
    no column's unexplained share is below the smallest eigenvalue of the correlations."""
    complete = values.compress(~np.isnan(np.add.reduce(values)), axis=1)
    if complete.shape[1] < len(values) + MIN_RESIDUAL_DOF:
        return True
    complete -= np.add.reduce(complete, axis=1, keepdims=True) / complete.shape[1]
    products = complete @ complete.T
    products.flat[:: len(values) + 1] *= 1 - MAX_UNEXPLAINED_SHARE
    return not is_positive_definite(products)


def find_linear_relations(
    frame: pd.DataFrame, rounding_steps: Mapping[Hashable, float] | None = None
) -> list[LinearRelation]:
    """Return one relation, in the units of `frame`, for each redundant column.

    Args:
        frame: Float columns, with NaN for a missing cell.
        rounding_steps: Each column's rounding step; by default it is estimated.
    """
    values = frame.to_numpy(float)
    is_observed = ~np.isnan(values)
    ranges = np.fmax.reduce(values, initial=-np.inf) - np.fmin.reduce(values, initial=np.inf)
    is_varying = ranges > 0
    values, is_observed = values[:, is_varying], is_observed[:, is_varying]
    ranges = ranges[is_varying]
    all_names: list[Hashable] = list(frame.columns[is_varying])
    spreads = ranges * np.std(values / ranges, axis=0, where=is_observed)  # without underflow
    standardized = (values - np.mean(values, axis=0, where=is_observed)) / spreads
    if rounding_steps is None:
        steps = np.array([estimate_rounding_step(column) for column in standardized.T])
    else:
        steps = np.array([rounding_steps[name] for name in all_names]) / spreads

    relations: dict[int, LinearRelation] = {}
    for candidates in _list_column_sets(standardized):
        columns = np.setdiff1d(candidates, list(relations)).astype(int)
        is_complete = is_observed[:, columns].all(axis=1)
        rows = standardized[np.ix_(is_complete, columns)]
        for terms, coefficients in _find_null_vectors(rows, steps[columns]):
            column, *others = columns[terms].tolist()
            unstandardized = coefficients / spreads[columns[terms]]
            slopes = -unstandardized[1:] / unstandardized[0]
            means = values[is_complete].mean(axis=0)
            relations[column] = LinearRelation(
                all_names[column],
                {all_names[i]: slope for i, slope in zip(others, slopes.tolist(), strict=True)},
                float(means[column] - means[others] @ slopes),
            )
    return list(relations.values())


def _list_column_sets(values: Array) -> Array:
    """Return column indices (set_count, set_size): all columns as one set or, with too few
    complete rows, the pairs that may be copies."""
    column_count = values.shape[1]
    if np.sum(~np.isnan(values).any(axis=1)) >= column_count + MIN_RESIDUAL_DOF:
        return np.arange(column_count)[None]
    correlations = abs(pd.DataFrame(values).corr(min_periods=MIN_COPY_ROWS).to_numpy())
    return np.argwhere(np.triu(correlations > MIN_COPY_CORRELATION, 1))


def _find_null_vectors(rows: Array, steps: Array) -> Iterator[tuple[Array, Array]]:
    """Yield column indices, the redundant one first, and coefficients that combine those columns
    of `rows` (row_count, column_count) to a constant."""
    # R of a QR decomposition preserves every regression, without squaring the rounding error.
    factor: Any = np.linalg.qr(rows - rows.mean(axis=0), mode="r")
    sums_of_squares = np.sum(factor**2, axis=0)
    kept: list[int] = []
    for index in range(rows.shape[1]):
        # The diagonal of R is the residual on all earlier columns, a bound for any subset of them.
        max_unexplained = MAX_UNEXPLAINED_SHARE * sums_of_squares[index]
        if factor[index, index] ** 2 >= max_unexplained:
            kept.append(index)
            continue
        slopes = np.linalg.lstsq(factor[:, kept], factor[:, index])[0]
        unexplained = np.sum((factor[:, index] - factor[:, kept] @ slopes) ** 2)
        kept.append(index)
        coefficients = np.r_[slopes, -1]
        rounding_variance = np.sum((coefficients * steps[kept]) ** 2) / 12 + FLOAT_ROUNDING_VARIANCE
        dof = len(rows) - len(kept)
        chi_squared_bound = 1.4 * dof + 6 * np.sqrt(dof)
        if unexplained < min(chi_squared_bound * rounding_variance, max_unexplained):
            terms = _order_terms(coefficients)
            yield np.array(kept)[terms], coefficients[terms]
            del kept[terms[0]]


def _order_terms(coefficients: Array) -> Array:
    """Return the indices of the terms that matter, starting with the total or else the last."""
    threshold = min(1, MIN_RELATIVE_COEFFICIENT * abs(coefficients).max())
    terms = np.flatnonzero(abs(coefficients) >= threshold)
    signs = np.sign(coefficients[terms])
    minority = terms[signs == -np.sign(signs.sum())]
    redundant = minority[0] if len(minority) == 1 else terms[-1]
    return np.r_[redundant, terms[terms != redundant]]
