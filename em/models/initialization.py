"""Starting values: components centred on rows of the table."""

from typing import Any

import numpy as np
from numpy.random import Generator

from em.engine.params import Array, Params
from em.models.distribution import Distribution, sample_categorical
from em.models.kernels.rows import Rows, select_tables

MIN_BREADTH = 0.02
LLOYD_ITERATIONS = 5
SEED_CANDIDATES = 3  # rows among which greedy k-means++ chooses each seed
MAX_K_MEANS_ONLY = 3  # So few starts are all of the most reliable kind.
MIN_GREEDY_K = 4  # With fewer components, greedy seeding gives too little variety.
MISSING_VALUE_ODDS = 0.01  # A row is this much less likely to be a seed for each missing value.


class SquaredDistances:
    """Squared distances from centres to rows, over each row's observed coordinates.

    `positions` has shape (tables or 1, coordinates, rows), with NaN for a missing value.
    """

    def __init__(self, positions: Array) -> None:
        is_missing = np.isnan(positions)
        self.observed = (~is_missing).astype(float) if is_missing.any() else None
        self.positions = positions if self.observed is None else np.where(is_missing, 0, positions)
        self.squared_norms = np.square(self.positions).sum(axis=1, keepdims=True)

    def measure(self, centres: Array) -> Array:
        """Return the distances (runs, k, rows) from `centres` (runs, k, coordinates)."""
        distances = (-2 * centres) @ self.positions
        distances += self.squared_norms
        if self.observed is None:
            distances += np.vecdot(centres, centres)[..., None]
        else:
            distances += np.square(centres) @ self.observed
        return np.maximum(distances, 0, out=distances)


def initialize_diversely(
    distribution: Distribution[Any],
    rows: Rows,
    tables: Array | None,
    count: int,
    k: int,
    rng: Generator,
) -> Params:
    """Return `count` starts of several kinds, because each finds optima that the others miss.

    Half are seeded far apart, which suits well-separated components, and half at random. A third
    are refined by k-means, which matters with many columns, where one row says little about a
    centre. Some begin broad and some narrow, and a quarter mix both, to find one component inside
    another. `tables` (count,) gives each start's table, if `rows` is a stack.
    """
    indices = np.arange(count)
    breadth = MIN_BREADTH ** rng.random((count, k))
    breadth = np.where(indices[:, None] % 4 == 3, breadth, breadth[:, :1])
    positions = select_tables(distribution.compute_positions(rows.values), tables)
    weights = select_tables(rows.frequencies, tables)
    is_spread, refined = indices % 2 == 0, indices[::3]
    if count <= MAX_K_MEANS_ONLY and k > 1:
        is_spread, refined, breadth = indices >= 0, indices, np.sqrt(MIN_BREADTH * breadth)
    centres = choose_seed_rows(positions, weights, is_spread, k, rng)
    if k > 1:
        distances = SquaredDistances(select_tables(positions, refined))
        for _ in range(LLOYD_ITERATIONS):
            _, centres[refined] = step_k_means(
                distances, select_tables(weights, refined), centres[refined]
            )
    return distribution.initialize_at(centres, breadth / np.sqrt(k))


def initialize_randomly(
    distribution: Distribution[Any], rows: Rows, k: int, rng: Generator
) -> Params:
    """Return one start, with `k` broad components on different rows taken at random."""
    positions = distribution.compute_positions(rows.values)
    centres = choose_seed_rows(positions, rows.frequencies, np.array([False]), k, rng)
    return distribution.initialize_at(centres, np.full((1, k), 1 / np.sqrt(k)))


def choose_seed_rows(
    positions: Array, weights: Array, is_spread: Array, k: int, rng: Generator
) -> Array:
    """Return the positions (runs, k, coordinates) of `k` rows for each run.

    Args:
        positions: (runs or 1, coordinates, rows), with NaN for a missing value.
        weights: Row frequencies (runs or 1, rows).
        is_spread: Which runs (runs,) use greedy k-means++ (Arthur and Vassilvitskii 2007). The
            others only avoid taking the same row twice.
    """
    runs = np.arange(len(is_spread))
    tables = runs[:, None] if len(positions) > 1 else 0
    distances = SquaredDistances(positions)
    row_positions = distances.positions.mT
    seed_weights = weights
    if distances.observed is not None:
        missing_counts = (1 - distances.observed).sum(axis=1)
        excess = missing_counts - np.quantile(missing_counts, 0.25, method="lower")
        seed_weights = weights * MISSING_VALUE_ODDS ** excess.clip(0, 10)

    chosen = [sample_categorical(seed_weights, rng, runs.shape)]
    nearest = distances.measure(row_positions[tables, chosen[0][:, None]])[:, 0]
    candidate_count = SEED_CANDIDATES if k >= MIN_GREEDY_K else 1
    for _ in range(k - 1):
        odds = seed_weights * (np.where(is_spread[:, None], nearest, nearest > 1e-12) + 1e-100)
        candidates = sample_categorical(odds[:, None], rng, (len(runs), candidate_count))
        updated = np.minimum(distances.measure(row_positions[tables, candidates]), nearest[:, None])
        best = np.where(is_spread, np.vecdot(updated, weights[:, None]).argmin(axis=1), 0)
        chosen.append(candidates[runs, best])
        nearest = updated[runs, best]
    return row_positions[tables, np.stack(chosen, axis=1)]


def step_k_means(
    distances: SquaredDistances, weights: Array, centres: Array
) -> tuple[Array, Array]:
    """Make one iteration of Lloyd's algorithm.

    Args:
        distances: The rows.
        weights: Row frequencies (runs or 1, rows).
        centres: (runs, k, coordinates).

    Returns:
        Which centre is nearest to each row (runs, k, rows), and the means of each centre's rows.
        A centre with no rows stays where it is.
    """
    squares = distances.measure(centres)
    is_nearest = squares == squares.min(axis=1, keepdims=True)
    assigned = is_nearest * weights[:, None]
    if distances.observed is None:
        totals = assigned.sum(axis=-1, keepdims=True)
    else:
        totals = assigned @ distances.observed.mT
    sums = assigned @ distances.positions.mT
    return is_nearest, np.divide(sums, totals, out=centres.copy(), where=totals > 0)
