"""A column's observed distribution beside the one that a model's marginal expects."""

from dataclasses import dataclass

import numpy as np

from em.engine.cells import format_category
from em.engine.marginals import CategoricalMarginal, Marginal
from em.engine.params import Array
from em.engine.result import Fit

MIN_BINS, MAX_BINS = 12, 40
MAX_UNIT_STEP_VALUES = 8  # With fewer distinct whole numbers, the closest two may be far apart.


@dataclass(frozen=True, eq=False)
class Histogram:
    """The weighted counts (bins,) of one column between `edges` (bins + 1,).

    Attributes:
        labels: The name of each bin, for a categorical column.
        factor: What a marginal's values are multiplied by to lie on this axis.
        scale: The transform that `edges` are on, if any.
        below_count: The weight of the values below the first edge.
        row_count: The weight of all the values.
    """

    title: str
    edges: Array
    observed: Array
    below_count: float
    row_count: float
    labels: list[str] | None = None
    factor: float = 1.0
    scale: str | None = None

    @property
    def centres(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def compute_cdf(self, marginal: Marginal) -> Array:
        """Return the probability (k, edges) of a value below each edge."""
        if isinstance(marginal, CategoricalMarginal):
            return np.pad(marginal.probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
        return marginal.cdf(self.edges / self.factor)

    def compute_expected(self, marginal: Marginal, weights: Array) -> Array:
        """Return the expected counts (k, bins) from components with these `weights` (k,)."""
        return self.row_count * weights[:, None] * np.diff(self.compute_cdf(marginal))


def build_column_histogram(
    fit: Fit, marginal: Marginal, values: Array, row_weights: Array, completed: Array | None = None
) -> Histogram:
    """Bin the column of `marginal`.

    Args:
        values: The rows (rows, columns) on the fitted scale. They set the edges.
        row_weights: Shape (rows,).
        completed: `values` with missing cells filled, to be counted in their place.
    """
    name = fit.columns[marginal.column]
    title, scale = str(name), fit.scales.get(name)
    column = values[:, marginal.column]
    counted = column if completed is None else completed[:, marginal.column]
    labels, factor = None, 1.0
    if isinstance(marginal, CategoricalMarginal):
        labels = list(map(format_category, fit.categories[name]))
        edges = np.arange(len(labels) + 1) - 0.5
    else:
        if marginal.denominator is not None:
            denominators = values[:, marginal.denominator]
            if np.nanmin(denominators) == np.nanmax(denominators):
                factor = float(np.nanmax(denominators))
                title = f"{name} in {factor:,.10g}"
            else:
                column = counted = column / denominators
                title = f"{name} ÷ {fit.columns[marginal.denominator]}"
        edges = compute_bin_edges(column, fit.n_rows)
    is_observed = np.isfinite(counted)
    observed = np.histogram(counted[is_observed], edges, weights=row_weights[is_observed])[0]
    below_count, row_count = row_weights[counted < edges[0]].sum(), row_weights[is_observed].sum()
    return Histogram(title, edges, observed, below_count, row_count, labels, factor, scale)


def compute_bin_edges(values: Array, row_count: float) -> Array:
    """Return equal bins. For rounded `values`, each bin holds equally many possible values."""
    distinct = np.unique(values[np.isfinite(values)])
    low, extent = distinct[0], distinct[-1] - distinct[0]
    if len(distinct) == 1:
        return low + np.array([-0.5, 0.5])
    bin_count = int(np.clip(2 * np.sqrt(row_count), MIN_BINS, MAX_BINS))
    has_unit_step = (distinct % 1 == 0).all() and len(distinct) < MAX_UNIT_STEP_VALUES
    step = max(1.0 if has_unit_step else np.diff(distinct).min(), extent * 1e-6)
    width = step * np.ceil(extent / bin_count / step)
    return low - step / 2 + width * np.arange(int((extent + step / 2) // width) + 2)
