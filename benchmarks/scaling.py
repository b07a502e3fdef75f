"""Time and memory of whole fits as the rows grow."""

import tracemalloc
from collections.abc import Iterator

import numpy as np

import em
from benchmarks.harness import Measurement, compare_with_limit, format_duration, measure_best_time
from benchmarks.tables import generate_groups


def measure_whole_fit(n: int, d: int) -> Measurement:
    rows, model = generate_groups(n, d, 5, seed=2), em.GaussianMixture(5)
    seconds = measure_best_time(lambda: em.fit(model, rows), 2)
    tracemalloc.start()
    em.fit(model, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ratio = peak / rows.nbytes
    ours = f"{format_duration(seconds)}, {peak / 1e6:.0f} MB"
    work = f"Whole fit, {n:,}×{d}, K=5: time, and memory beyond the table"
    return Measurement(work, ours, "", f"{ratio:.1f}× the table", "2×", ratio <= 2)


def run() -> Iterator[Measurement]:
    for d in (2, 10):
        for n in (100_000, 1_000_000, 5_000_000):
            yield measure_whole_fit(n, d)

    rng = np.random.default_rng(0)
    tosses = rng.integers(10, 200, 1_000_000)
    coins = np.c_[rng.binomial(tosses, rng.choice([0.2, 0.3, 0.6], len(tosses))), tosses]
    yield compare_with_limit(
        "Coins, 1M rows, whole fit",
        measure_best_time(lambda: em.fit(em.CoinMixture(3), coins)),
        0.5,
    )
