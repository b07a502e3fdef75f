"""Time per EM iteration, from the same start as the peer.

Each figure is the time of a long run less that of a short one, so that set-up cancels. EM Lab
and the peer take turns, so that both meet the same load on the machine, and the best times count.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.mixture import GaussianMixture
from stepmix.stepmix import StepMix

import em
from benchmarks.harness import Measurement, compare_speed, measure_best_time
from benchmarks.tables import generate_groups
from em.data import Recipe, example, generate
from em.engine.model import Model
from em.engine.params import Array

type Run = Callable[[int], object]  # makes this many iterations


ROUNDS = 7


def time_iterations(*runs: tuple[Run, int]) -> Array:
    """Seconds for each run, given with its number of iterations."""
    calls = [partial(run, n) for run, iterations in runs for n in (1, 1 + iterations)]
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        times = [[measure_best_time(call, 1) for call in calls] for _ in range(ROUNDS)]
    short, long = np.min(times, axis=0).reshape(-1, 2).T
    return (long - short) / [iterations for _, iterations in runs]


def make_run(model: Model, rows: Array, start: dict[str, Array]) -> Run:
    return lambda n: em.fit(model, rows, start=start, max_iter=n, tol=0, accelerate=None).trace


def compare_gaussian(
    n: int, d: int, k: int, shape: str, target: float, gaps: float = 0
) -> Measurement:
    rows = generate_groups(n, d, k, apart=1.5)
    weights, means, covariances = np.full(k, 1 / k), rows[:k], np.tile(np.eye(d), (k, 1, 1))

    def run_peer(iterations: int) -> object:
        return GaussianMixture(
            k,
            covariance_type=shape,
            max_iter=iterations,
            tol=0,
            init_params="random_from_data",
            weights_init=weights,
            means_init=means,
            precisions_init=covariances if shape == "full" else np.ones((k, d)),
        ).fit(rows)

    start = {"weights": weights, "means": means, "covariances": covariances}
    run = make_run(
        em.GaussianMixture(k, shape), generate_groups(n, d, k, gaps=gaps, apart=1.5), start
    )
    work = f"{'Diagonal ' * (shape == 'diag')}GMM iteration, {n:,}×{d}, K={k}"
    work += f", {gaps:.0%} gaps (peer has none)" if gaps else ""
    long, peer_long = (300, 300) if n < 1000 else (30, 6)
    ours, peer = time_iterations((run, long), (run_peer, peer_long))
    return compare_speed(work, ours, "scikit-learn", peer, target)


def compare_hidden_markov(n: int, iterations: int, target: float) -> Measurement:
    frame = generate(Recipe("sequences", rows=n, groups=3, columns=1, overlap=0.6)).frame
    rows = frame.select_dtypes("float").to_numpy()[:, -1:]
    start = em.fit(em.HiddenMarkov(3), rows, start={}, max_iter=0, tol=0).params

    def run_peer(iterations: int) -> object:
        model = GaussianHMM(
            3, "full", n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_ = start.start, start.transitions
        model.means_, model.covars_ = start.means, start.covariances
        return model.fit(rows)

    run = make_run(em.HiddenMarkov(3), rows, dict(start))
    ours, peer = time_iterations((run, iterations), (run_peer, iterations))
    work = f"Hidden Markov iteration, {n:,} steps, K=3"
    return compare_speed(work, ours, "hmmlearn", peer, target)


def compare_latent_classes(rows: Array, k: int, iterations: int) -> Measurement:
    measurement = "binary" if rows.max() == 1 else "categorical"

    def run_peer(iterations: int) -> object:
        settings = {"abs_tol": 0, "rel_tol": 0, "progress_bar": 0, "random_state": 0}
        return StepMix(k, measurement=measurement, max_iter=iterations, **settings).fit(rows)

    run = make_run(em.LatentClasses(k), rows, {})
    ours, peer = time_iterations((run, 5 * iterations), (run_peer, iterations))
    work = f"Latent class iteration, {len(rows):,}×{rows.shape[1]}, K={k} (own starts)"
    return compare_speed(work, ours, "StepMix", peer, 4)


def run() -> Iterator[Measurement]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    yield compare_gaussian(1_000_000, 2, 5, "full", 30)
    yield compare_gaussian(200_000, 10, 8, "full", 12)
    yield compare_gaussian(50_000, 30, 10, "full", 4)
    yield compare_gaussian(300, 2, 3, "full", 3)
    yield compare_gaussian(100_000, 50, 10, "diag", 4)
    yield compare_gaussian(100_000, 10, 5, "full", 1, gaps=0.2)
    yield compare_hidden_markov(300, 100, 6)
    yield compare_hidden_markov(200_000, 10, 4)
    yield compare_latent_classes(example("carcinoma").frame.to_numpy(int), 4, 60)
    yield compare_latent_classes(
        np.digitize(generate_groups(50_000, 12, 4, apart=0.7), [-1, 0, 1]), 4, 10
    )
