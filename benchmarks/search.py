"""How often the default search finds the best known optimum, and how long it takes."""

import json
from collections.abc import Iterator
from time import perf_counter

import pandas as pd
from sklearn.mixture import GaussianMixture

import em
from benchmarks.harness import (
    Measurement,
    compare_speed,
    compare_with_limit,
    make_skipped,
    measure_best_time,
)
from benchmarks.tables import SHARED, generate_groups
from em.data import example

SEEDS = 20
PEER_SEEDS = 3
HIT_TOLERANCE = 0.005  # per row below the best known log-likelihood


def compare_on_hard_sets() -> Iterator[Measurement]:
    directory = SHARED / "data" / "hard"
    if not directory.exists():
        yield make_skipped("Clustering benchmarks", "the shared data folder is absent")
        return
    hits, peer_hits, ours, peer = [], [], 0.0, 0.0
    for case in json.loads((directory / "reference.json").read_text()):
        rows, k = pd.read_csv(directory / case["file"]).to_numpy(float), case["k"]
        min_loglik = case["loglik"] - HIT_TOLERANCE * len(rows)
        start_time = perf_counter()
        hits += [
            em.fit(em.GaussianMixture(k), rows, seed=s).loglik >= min_loglik for s in range(SEEDS)
        ]
        ours += (perf_counter() - start_time) / SEEDS
        start_time = perf_counter()
        for seed in range(PEER_SEEDS):
            peer_model = GaussianMixture(k, n_init=10, tol=1e-7, max_iter=2000, random_state=seed)
            peer_hits.append(peer_model.fit(rows).score(rows) * len(rows) >= min_loglik)
        peer += (perf_counter() - start_time) / PEER_SEEDS
    share, peer_name = sum(hits) / len(hits), "scikit-learn, 10 starts"
    yield Measurement(
        "Seven hard clustering sets: hits",
        f"{sum(hits)} of {len(hits)}",
        f"{peer_name} {sum(peer_hits)} of {len(peer_hits)}",
        f"{share:.0%}",
        "95%",
        share >= 0.95,
    )
    yield compare_speed("Seven hard clustering sets: time", ours, peer_name, peer, 5)


def run() -> Iterator[Measurement]:
    yield from compare_on_hard_sets()

    for apart, label in ((6, "apart"), (2, "overlapping")):
        rows = generate_groups(1_000_000, 2, 5, seed=1, apart=apart)
        peer_model = GaussianMixture(5, random_state=0)
        peer = measure_best_time(lambda: peer_model.fit(rows), 1)  # noqa: B023
        ours = measure_best_time(lambda: em.fit(em.GaussianMixture(5), rows), 2)  # noqa: B023
        gain = em.fit(em.GaussianMixture(5), rows).loglik - peer_model.score(rows) * len(rows)
        result = compare_speed(f"Whole fit, 1M×2, K=5, {label}", ours, "scikit-learn", peer, 1)
        figure = f"{result.figure}, log-likelihood {gain:+,.0f}"
        yield result._replace(figure=figure, met=result.met and gain > -0.01)

    rows = generate_groups(2000, 4, 2, gaps=0.1)
    null_fit = em.fit(em.GaussianMixture(1), rows)
    sequential = measure_best_time(lambda: em.another_group_test(null_fit), 1)
    fixed = measure_best_time(lambda: em.another_group_test(null_fit, 999), 1)
    work = "Bootstrap test to a verdict, 2,000×4 with gaps"
    yield compare_speed(work, sequential, "999 replicates", fixed, 10)

    one_group = em.fit(em.GaussianMixture(1), example("faithful").frame)
    seconds = measure_best_time(lambda: em.another_group_test(one_group, 999))
    yield compare_with_limit("999 bootstrap replicates, Old Faithful, 1 against 2", seconds, 2)
