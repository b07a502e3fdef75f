"""Reading a fit: unusual rows, the cut-offs between groups, and agreement with known labels."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.cells import parse_floats
from em.engine.marginals import CategoricalMarginal, NumericMarginal
from em.engine.params import Array
from em.engine.predictor import Predictor
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.preprocessing.categories import count_ordered_categories

FALSE_ALARM_RATE = 0.05  # the probability of flagging any row of a table that follows the model
MAX_DOWNWEIGHT = 0.3  # of an ordinary row's weight
CUTOFF_GRID_SIZE = 2000
REFINEMENT_GRID_SIZE, REFINEMENT_COUNT = 200, 4
LEVEL_TOLERANCE = 0.03  # Mean answers within this fraction of a scale count as equal.


class Cutoff(NamedTuple):
    """From `value` upwards, group `above` is more likely than group `below`."""

    value: float
    below: int
    above: int


def list_measured_columns(model: Predictor) -> list[Hashable]:
    """Return the columns that `model` treats as continuous measurements."""
    return [
        model.columns[marginal.column]
        for marginal in model.marginals
        if isinstance(marginal, NumericMarginal) and marginal.kind == "measurement"
    ]


@numerical_context()
def find_unusual_rows(
    model: Predictor, rows: pd.DataFrame, row_count: float, sequences: ArrayLike | None = None
) -> Array:
    """Return the indices of `rows` too extreme for a table of `row_count`, most extreme first."""
    probabilities = model.bind(rows, sequences).compute_tail_probabilities(model.working_params)
    indices = np.flatnonzero(probabilities < FALSE_ALARM_RATE / row_count)
    return indices[probabilities[indices].argsort()]


def find_misfit_rows(fit: Fit) -> Array:
    """Return the unusual rows among those of `fit` that have a positive weight."""
    rows = find_unusual_rows(fit, fit.data, fit.n_rows, fit.sequences)
    return rows if fit.weights is None else rows[fit.weights[rows] > 0]


@numerical_context()
def find_downweighted_rows(fit: Fit) -> Array | None:
    """Return the rows to which a robust fit gives little weight; None if `fit` is not robust."""
    weights = fit.prepared.all_rows.compute_robustness_weights(fit.working_params)
    return None if weights is None else np.flatnonzero(weights < MAX_DOWNWEIGHT)


@numerical_context()
def find_cutoffs(fit: Fit, denominator: float | None = None) -> list[Cutoff]:
    """Return the values of the one modelled column at which the most likely group changes.

    For a rate, the values are counts out of `denominator`, which defaults to the commonest.
    """
    marginal, *other_marginals = fit.marginals
    if other_marginals or not isinstance(marginal, NumericMarginal):
        return []
    is_used = fit.row_weights > 0
    column, fixed_columns = fit.columns[marginal.column], {}
    values = parse_floats(fit.clean_data[column])[is_used]
    if marginal.denominator is not None:
        name = fit.columns[marginal.denominator]
        denominators = parse_floats(fit.data[name])[is_used]
        denominator = denominator or float(pd.Series(denominators).mode().iloc[-1])
        fixed_columns[name] = denominator
        values = np.array([0, max(1, np.nanmax(values / denominators)) * denominator])
    values = values[~np.isnan(values)]
    log_weights = np.log(fit.sum_by_group(fit.mixing_weights))
    is_whole = marginal.kind != "measurement"

    def classify(points: Array) -> Array:
        rows = pd.DataFrame({column: points, **fixed_columns})[list(fit.columns)]
        return (fit.log_densities(rows) + log_weights).argmax(axis=1)

    even = np.linspace(values.min(), values.max(), CUTOFF_GRID_SIZE)
    grid = np.r_[even, np.quantile(values, np.linspace(0, 1, CUTOFF_GRID_SIZE))]
    grid = np.unique(grid.round() if is_whole else grid)
    changes = np.flatnonzero(np.diff(classify(grid)))
    return [_refine_cutoff(classify, grid[i], grid[i + 1], is_whole) for i in changes]


def _refine_cutoff(
    classify: Callable[[Array], Array], low: float, high: float, is_whole: bool
) -> Cutoff:
    for _ in range(REFINEMENT_COUNT):
        points = np.linspace(low, high, REFINEMENT_GRID_SIZE)
        points = points.round() if is_whole else points
        groups = classify(points)
        index = int(np.argmax(groups != groups[0])) or len(points) - 1
        low, high = points[index - 1], points[index]
    return Cutoff(float(high), int(groups[0]), int(groups[index]))


def is_single_scale(fit: Fit) -> bool:
    """Return whether the classes only run from low to high, in one order on every ordered item.

    With three classes or more, an item may run the other way, as a reverse-worded one does.
    """
    item_means = []
    for marginal in fit.marginals:
        if not isinstance(marginal, CategoricalMarginal):
            return False
        level_count = count_ordered_categories(fit.categories[fit.columns[marginal.column]])
        if level_count < 2:
            return False
        ordered = marginal.probabilities[:, :level_count]
        item_means.append(ordered @ np.linspace(0, 1, level_count) / (ordered.sum(axis=1) + 1e-300))
    if fit.group_count < 2 or len(item_means) < 2:
        return False
    means = np.column_stack(item_means)
    scores = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[0][:, 0]
    steps = np.diff(means[scores.argsort()], axis=0)
    rises, falls = (steps > -LEVEL_TOLERANCE).all(axis=0), (steps < LEVEL_TOLERANCE).all(axis=0)
    return bool((rises | falls).all() if fit.group_count > 2 else rises.all() or falls.all())


def compute_adjusted_rand_index(
    a: ArrayLike, b: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """Return the agreement of labellings `a` and `b`: 1 is identical, and 0 is chance (Hubert and
    Arabie 1985). `weights` are row frequencies."""
    rows = pd.DataFrame({"a": np.asarray(a), "b": np.asarray(b)})
    rows = rows.assign(count=1.0 if weights is None else np.asarray(weights, float)).dropna()

    def count_pairs(keys: list[str]) -> float:
        counts = rows.groupby(keys, sort=False)["count"].sum()
        return float((counts * (counts - 1) / 2).sum())

    total = rows["count"].sum()
    pairs_in_a, pairs_in_b = count_pairs(["a"]), count_pairs(["b"])
    expected = pairs_in_a * pairs_in_b / max(1, total * (total - 1) / 2)
    maximum = (pairs_in_a + pairs_in_b) / 2
    if maximum == expected:
        return 1.0
    return float((count_pairs(["a", "b"]) - expected) / (maximum - expected))
