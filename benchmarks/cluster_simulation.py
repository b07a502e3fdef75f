"""How often the default Clusters answer has the right number of groups."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.cluster_tables import ONE_POPULATION, draw_blob
from benchmarks.clusters import find_groups
from em.engine.params import Array

TABLE_SHAPES = [
    (300, 1),
    (300, 2),
    (300, 3),
    (300, 5),
    (3000, 1),
    (3000, 4),
    (30_000, 1),
    (30_000, 2),
    (30_000, 5),
]
TARGET_RATE = 0.95


def draw_tables(seed: int) -> Iterator[tuple[str, int, Array]]:
    """Yield each table's case, its true number of groups and its rows."""
    rng = np.random.default_rng(seed)
    for shape, (name, draw) in product(TABLE_SHAPES, ONE_POPULATION.items()):
        yield f"one population ({name})", 1, draw(rng, shape)
    for column_count in [1, 2, 3, 4, 5] * 12:
        values = rng.standard_normal((300, column_count))
        values[150:, 0] += 4
        yield "two groups 4 SD apart", 2, rng.permutation(values)
    for _ in range(10):
        parts = draw_blob(rng, 60_000, [0, 0]), draw_blob(rng, 40, [9, 9], 0.4)
        yield "40 rows beside 60,000", 2, rng.permutation(np.vstack(parts))


def run(seed: int = 200) -> Iterator[tuple[str, str, str, str, str, bool]]:
    outcomes, misses = defaultdict(list), defaultdict(list)
    for name, expected, values in draw_tables(seed):
        case, found = name.split(" (")[0], find_groups(values).group_count
        outcomes[case].append(found == expected)
        if found != expected:
            misses[case].append(f"{found} for {name}, {values.shape}")
    for case, is_correct in outcomes.items():
        rate = float(np.mean(is_correct))
        figure = "; ".join([f"{rate:.0%}", *misses[case]])
        counts = f"{sum(is_correct)} of {len(is_correct)}"
        yield f"Right count: {case}", counts, "", figure, f"{TARGET_RATE:.0%}", rate >= TARGET_RATE
