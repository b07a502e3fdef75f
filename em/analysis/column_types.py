"""How each indicator column of a mixed table is modelled."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from em.analysis.inputs import AnalysisInput
from em.engine.cells import MAX_COUNT, parse_floats
from em.engine.params import Array
from em.models.mixed import ColumnType
from em.preprocessing.redundancy import sample_rows

MAX_COUNT_MEDIAN = 10  # Larger whole numbers, such as ages, are measurements that may correlate.
MIN_COUNT_DISPERSION = 0.7  # variance / mean; a negative binomial cannot go below 1
MAX_RATING_LEVELS = 7  # Whole numbers with so few values and too little spread for a count.
MIN_SPIKE_FRACTION = 0.05
MIN_SPIKE_ROWS = 10
MIN_SPIKE_RATIO = 8  # to the frequency of each of the nearest other values
NEIGHBOUR_COUNT = 3  # on each side
MIN_OTHER_VALUES = 10


class ColumnTypes(NamedTuple):
    """The `types` and `spikes` arguments of `MixedMixture`."""

    types: dict[Hashable, ColumnType]
    spikes: dict[Hashable, float]

    @property
    def measurements(self) -> list[Hashable]:
        """The columns of the Gaussian factor."""
        return [n for n, t in self.types.items() if t == "measurement" and n not in self.spikes]


def choose_column_types(inputs: AnalysisInput) -> ColumnTypes:
    """Return a type for each indicator, from its kind in the table and from its values."""
    result, data, frequency = ColumnTypes({}, {}), inputs.rows.data, inputs.selection.frequency
    frequencies = parse_floats(inputs.get_column(frequency)) if frequency else None
    rows, weights = sample_rows(len(data), frequencies)
    for name, column in data.items():
        kind = inputs.table.kinds[str(name)]
        if kind == "category" or column.dtype.kind in "Ob":
            result.types[name] = "category"
            continue
        result.types[name] = "rating" if kind == "rating" else "measurement"
        if kind == "rating" or name in inputs.censored or name in inputs.spec.scales:
            continue
        all_values = parse_floats(column)
        is_used = ~np.isnan(all_values[rows]) & (weights > 0)
        values, indices = np.unique(all_values[rows][is_used], return_inverse=True)
        counts = np.bincount(indices, weights[is_used])
        if (spike := _find_spike(values, counts)) is not None:
            result.spikes[name] = spike
            if spike == np.nanmin(all_values) and _is_log_normal(values[1:] - spike, counts[1:]):
                result.types[name] = "amount"
        elif kind == "count" and len(values) > 1:
            result.types[name] = _choose_whole_number_type(values, counts, all_values)
    return result


def _choose_whole_number_type(values: Array, counts: Array, all_values: Array) -> ColumnType:
    """`values` are the distinct values of a sample of `all_values`, with their `counts`."""
    mean, variance = _compute_moments(values, counts)
    median = np.quantile(values, 0.5, weights=counts, method="inverted_cdf")
    is_small = 0 <= np.nanmin(all_values) <= 1 and median <= MAX_COUNT_MEDIAN
    if len(values) == 2 and counts.sum() >= 2 * MIN_SPIKE_ROWS:
        return "category"
    if not is_small or np.nanmax(all_values) > MAX_COUNT or (all_values % 1 > 0).any():
        return "measurement"
    if variance >= MIN_COUNT_DISPERSION * mean and values[0] == 0:
        return "count"
    has_few_levels = len(values) <= min(MAX_RATING_LEVELS, counts.sum() / MIN_SPIKE_ROWS)
    return "rating" if has_few_levels else "measurement"


def _find_spike(values: Array, counts: Array) -> float | None:
    """Return the one of the sorted distinct `values` that is a point mass, or None."""
    if len(values) <= MIN_OTHER_VALUES:
        return None
    index = int(counts.argmax())
    nearby = counts[max(0, index - NEIGHBOUR_COUNT) : index + NEIGHBOUR_COUNT + 1]
    next_count = np.sort(nearby)[-2]
    min_count = max(MIN_SPIKE_ROWS, MIN_SPIKE_FRACTION * counts.sum(), MIN_SPIKE_RATIO * next_count)
    return float(values[index]) if counts[index] >= min_count else None


def _is_log_normal(values: Array, counts: Array) -> bool:
    """Return whether a log-normal fits the positive `values` better than a normal."""
    log_mean, log_variance = _compute_moments(np.log(values), counts)
    return bool(np.log(log_variance) + 2 * log_mean < np.log(_compute_moments(values, counts)[1]))


def _compute_moments(values: Array, counts: Array) -> tuple[float, float]:
    mean = np.average(values, weights=counts)
    return float(mean), float(np.average((values - mean) ** 2, weights=counts))
