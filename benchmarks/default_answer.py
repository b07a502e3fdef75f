"""The time to the default Clusters answer, beside each peer's own default comparison of models.

    python -m benchmarks.default_answer [labelled] [wide] [tall] [fits]

Times are CPU seconds over all threads, so a busy machine distorts them less, and EM Lab gets no
credit for its second core. R times itself, without its start-up. The short fits are also timed by
the clock, with every core available to both.
"""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from time import process_time

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture
from stepmix.stepmix import StepMix
from threadpoolctl import threadpool_limits

import em
from benchmarks.against_r import has_r_packages, run_r_script
from benchmarks.harness import Measurement, compare_speed, make_skipped, measure_best_time
from benchmarks.tables import SHARED, generate_groups
from em.engine.params import Array

MCLUST = """
suppressMessages(library(mclust)); set.seed(0)
cat(sum(system.time(Mclust(x, verbose = FALSE))[1:2]))
"""
PEER_KS = range(1, 10)
FIT_ITERATIONS = 20
FIT_CASES = ((700_000, 2, 6, 40), (150_000, 9, 7, 15), (40_000, 28, 9, 8), (400, 2, 3, 6))


def measure_cpu_time(function: Callable[[], object], repeat: int = 1) -> float:
    times = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for _ in range(repeat):
            start_time = process_time()
            with redirect_stdout(io.StringIO()):
                function()
            times.append(process_time() - start_time)
    return min(times)


def time_default_answer(values: Array | pd.DataFrame, repeat: int = 1) -> float:
    frame = pd.DataFrame(values).add_prefix("x")
    spec = em.AnalysisSpec(mode="clusters")
    return measure_cpu_time(lambda: em.run_analysis(frame.copy(), spec).summary, repeat)


def compare_on_labelled_tables() -> Iterator[Measurement]:
    paths = sorted((SHARED / "data" / "labelled").glob("*.csv"))
    if not paths or not has_r_packages("mclust"):
        yield make_skipped("Default answer, labelled tables", "the tables or mclust are absent")
        return
    time_default_answer(generate_groups(200, 2, 2))  # It loads the modules.
    times = []
    for path in paths:
        frame = pd.read_csv(path).drop(columns="true_group")
        ours, peer = time_default_answer(frame), run_r_script(MCLUST, frame.to_numpy())[0]
        times.append((ours, peer))
        yield compare_speed(f"Default answer, {path.stem}", ours, "mclust", peer, 0.5)
    ours, peer = np.exp(np.log(times).mean(axis=0))
    yield compare_speed(f"Default answer, geometric mean of {len(paths)}", ours, "mclust", peer, 2)


def compare_on_wide_table() -> Iterator[Measurement]:
    rows = generate_groups(2000, 100, 5, gaps=0.1)
    peers = [
        StepMix(k, measurement="continuous_nan", progress_bar=0, random_state=0) for k in PEER_KS
    ]
    peer = measure_cpu_time(lambda: [model.fit(rows) for model in peers])
    work = "Default answer, 2,000×100 with 10% gaps"
    yield compare_speed(work, time_default_answer(rows), "StepMix", peer, 2)


def compare_on_tall_table() -> Iterator[Measurement]:
    rng, row_count = np.random.default_rng(0), 1_000_000
    rows = rng.normal(0, 3, (5, 10))[rng.integers(5, size=row_count)]
    rows += rng.gamma(4, 0.5, rows.shape)
    peer = measure_cpu_time(lambda: [GaussianMixture(k, random_state=0).fit(rows) for k in PEER_KS])
    work = "Default answer, 1M×10, skewed groups"
    yield compare_speed(work, time_default_answer(rows), "scikit-learn", peer, 10)


def compare_short_fits() -> Iterator[Measurement]:
    """Both begin at the same parameters, and the time includes their set-up."""
    for n, d, k, target in FIT_CASES:
        rows = generate_groups(n, d, k, apart=1.5)
        weights, means, identities = np.full(k, 1 / k), rows[:k], np.tile(np.eye(d), (k, 1, 1))
        start = {"weights": weights, "means": means, "covariances": identities}
        ours = partial(
            em.fit,
            em.GaussianMixture(k),
            rows,
            start=start,
            max_iter=FIT_ITERATIONS,
            tol=0,
            accelerate=None,
        )
        peer = GaussianMixture(
            k,
            max_iter=FIT_ITERATIONS,
            tol=0,
            init_params="random_from_data",
            weights_init=weights,
            means_init=means,
            precisions_init=identities,
        )
        repeat = 20 if n < 1000 else 1
        work = f"em.fit, {FIT_ITERATIONS} iterations, {n:,}×{d}, K={k}"
        for clock, measure in ("elapsed", measure_best_time), ("CPU", measure_cpu_time):
            with warnings.catch_warnings(action="ignore"):
                peer_seconds = measure(partial(peer.fit, rows), repeat)
            seconds = measure(ours, 3 * repeat)
            yield compare_speed(f"{work}, {clock}", seconds, "scikit-learn", peer_seconds, target)


PARTS = {
    "labelled": compare_on_labelled_tables,
    "wide": compare_on_wide_table,
    "tall": compare_on_tall_table,
    "fits": compare_short_fits,
}


def run() -> Iterator[Measurement]:
    for compare in PARTS.values():
        yield from compare()


if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        for measurement in PARTS[name]():
            print(*measurement[:4], sep=" | ", flush=True)
