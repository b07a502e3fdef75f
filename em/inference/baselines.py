"""Naive estimates to compare with EM's. `data` is (rows, columns); `weights` are frequencies."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.cells import Data, parse_floats, to_frame
from em.engine.params import Array, Params
from em.engine.prepare import validate_frequencies


def estimate_from_complete_rows(data: Data, weights: ArrayLike | None = None) -> Params | None:
    """Return the `mean` and `covariance` of the complete rows; None if there are under two."""
    values, frequencies = _parse_table(data, weights)
    row_mask = ~np.isnan(values).any(axis=1)
    return _compute_moments(values[row_mask], frequencies[row_mask])


def estimate_with_mean_filling(data: Data, weights: ArrayLike | None = None) -> Params | None:
    """Return the `mean` and `covariance` after mean imputation; None if a column is empty."""
    values, frequencies = _parse_table(data, weights)
    observed_mask = ~np.isnan(values)
    if not (frequencies @ observed_mask).all():
        return None
    means = frequencies @ np.where(observed_mask, values, 0) / (frequencies @ observed_mask)
    row_mask = observed_mask.any(axis=1)
    return _compute_moments(np.where(observed_mask, values, means)[row_mask], frequencies[row_mask])


def compute_rates_by_label(
    data: Data, labels: ArrayLike, weights: ArrayLike | None = None
) -> pd.Series:
    """Return, for each of the known `labels` (rows,), its heads over its tosses, or mean count."""
    values, frequencies = _parse_table(data, weights)
    tosses = values[:, 1] if values.shape[1] == 2 else 1
    totals = pd.DataFrame({"heads": frequencies * values[:, 0], "tosses": frequencies * tosses})
    sums = totals.set_index(np.asarray(labels)).dropna().groupby(level=0).sum()
    return sums["heads"] / sums["tosses"]


def _parse_table(data: Data, weights: ArrayLike | None) -> tuple[Array, Array]:
    values = np.column_stack([parse_floats(column) for _, column in to_frame(data).items()])
    frequencies = validate_frequencies(weights, len(values))
    return values, np.ones(len(values)) if frequencies is None else frequencies


def _compute_moments(values: Array, frequencies: Array) -> Params | None:
    if frequencies.sum() < 2:
        return None
    mean = np.average(values, axis=0, weights=frequencies)
    residuals = values - mean
    return Params(mean=mean, covariance=(residuals.T * frequencies) @ residuals / frequencies.sum())
