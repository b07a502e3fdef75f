"""Encode measurements: mask outliers, drop columns that add nothing, and standardize the rest."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from em.engine.cells import MAX_MAGNITUDE, describe_column, parse_floats
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.engine.params import Array
from em.errors import DataError
from em.preprocessing.collinearity import find_linear_relations, may_be_collinear
from em.preprocessing.outliers import find_outlier_cells
from em.preprocessing.rounding import estimate_rounding_step

MAX_SAMPLE_ROWS = 20_000  # rows from which rounding and collinearity are estimated
FLOAT_RESOLUTION = 4e-16  # relative


def encode_measurements(
    fit_input: FitInput,
    shared_spread: bool = False,
    detect_outliers: bool = True,
    drop_redundant: bool = True,
) -> EncodedData:
    """Return the columns of `fit_input` in working units.

    Args:
        fit_input: The table, its row weights and its columns' scales.
        shared_spread: Divide all columns by one spread, rather than each by its own.
        detect_outliers: Treat outliers as missing, unless `fit_input.keep_outliers` is set.
        drop_redundant: Drop constant and collinear columns. Otherwise, keep them.
    """
    frame, weights = fit_input.frame, fit_input.weights
    values = np.empty(frame.shape[::-1])
    columns: dict[Hashable, Array] = dict(zip(frame.columns, values, strict=True))
    outliers: list[tuple[int, Hashable]] = []
    for (name, cells), column in zip(frame.items(), values, strict=True):
        column[:] = parse_floats(cells, fit_input.scales.get(name))
        if detect_outliers and not fit_input.keep_outliers:
            rows = set(find_outlier_cells(column, weights))
            if name in fit_input.scales:  # A log can hide a slipped decimal point.
                rows.update(find_outlier_cells(parse_floats(cells), weights))
            for row in rows:
                column[row] = np.nan
                outliers.append((row, name))

    units, excluded = _choose_units(columns, weights, drop_redundant)
    if not units or (excluded and not drop_redundant):
        name, reason = next(iter(excluded.items()))
        message = f"The {describe_column(name)} cannot be fitted: {reason}. Choose another column."
        raise DataError(message, column=name)
    centres, spreads, steps = np.array(list(units.values())).T
    if shared_spread:
        common = spreads.max() * np.sqrt(np.mean((spreads / spreads.max()) ** 2))
        spreads, steps = np.full(len(units), common), steps * spreads / common
    scales = {name: scale for name, scale in fit_input.scales.items() if name in units}
    encoding = Encoding(tuple(frame.columns), tuple(units), centres, spreads, steps, scales)
    if excluded:
        values = values[[name in units for name in columns]]
    values = encoding.standardize(values)

    # A row whose only value is an outlier is set aside whole. It is not empty, so it gets a value.
    outliers = sorted((cell for cell in outliers if cell[1] in units), key=lambda cell: cell[0])
    outlier_rows = {row: name for row, name in outliers if np.isnan(values[:, row]).all()}
    if outlier_rows:
        values[:, list(outlier_rows)] = encoding.encode(frame.iloc[list(outlier_rows)])
    outlier_cells = tuple(cell for cell in outliers if cell[0] not in outlier_rows)
    return EncodedData(encoding, values, excluded, outlier_rows, outlier_cells)


def _choose_units(
    columns: dict[Hashable, Array], weights: Array | None, drop_redundant: bool
) -> tuple[dict[Hashable, tuple[float, float, float]], dict[Hashable, str]]:
    """Return each used column's (centre, spread, standardized rounding step), and the reason for
    each excluded column."""
    row_count = len(next(iter(columns.values())))
    has_weight = np.ones(row_count, bool) if weights is None else weights > 0
    stride = 1 + row_count // MAX_SAMPLE_ROWS
    sample_rows = np.flatnonzero(has_weight[::stride]) * stride
    sample_weight = None if weights is None else weights[sample_rows]

    excluded: dict[Hashable, str] = {}
    units, samples = {}, {}
    for name, column in columns.items():
        is_used = has_weight & ~np.isnan(column)
        if not np.count_nonzero(is_used):
            excluded[name] = "it is empty"
            continue
        centre, spread = _compute_centre_and_spread(
            column[is_used], None if weights is None else weights[is_used]
        )
        if spread == 0 and drop_redundant:
            excluded[name] = "it is the same in every row"
            continue
        if 0 < spread < 1 / MAX_MAGNITUDE:
            raise DataError(
                f"The values of {describe_column(name)} are too small to fit. Use larger units.",
                column=name,
            )
        samples[name] = (column[sample_rows] - centre) / (spread or 1)
        units[name] = (centre, spread or 1, estimate_rounding_step(samples[name], sample_weight))
    if drop_redundant and len(units) > 1 and may_be_collinear(np.array([*samples.values()])):
        steps = {name: step for name, (_, _, step) in units.items()}
        for relation in find_linear_relations(pd.DataFrame(samples), steps):
            excluded[relation.column] = relation.reason
            del units[relation.column]
    return units, excluded


def _compute_centre_and_spread(values: Array, weights: Array | None) -> tuple[float, float]:
    """Return the mean and the standard deviation, without overflow. Overwrites `values`."""
    low, high = values.min(), values.max()
    if high - low <= FLOAT_RESOLUTION * max(abs(low), abs(high)):
        return low, 0
    total = len(values) if weights is None else weights.sum()
    centre = (np.add.reduce(values) if weights is None else weights @ values) / total
    values -= centre
    values /= high - low
    weighted = values if weights is None else weights * values
    return centre, (high - low) * np.sqrt(weighted @ values / total)
