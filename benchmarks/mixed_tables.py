"""A whole fit of mixed columns, against StepMix."""

import warnings
from collections.abc import Iterator
from math import ceil, log
from time import process_time

import numpy as np
import pandas as pd
from stepmix.stepmix import StepMix
from stepmix.utils import get_mixed_descriptor

import em
from benchmarks.harness import Measurement, compare_speed
from benchmarks.mixed_simulation import draw_ratings
from em.data import example

SUCCESS_PROBABILITY = 0.95  # with which StepMix's starts must reach the optimum
PEER_START_COUNT = 40


def measure_speed(title: str, frame: pd.DataFrame, k: int) -> Measurement:
    """Compare with the number of StepMix starts that reaches our optimum 95% of the time."""
    start_time = process_time()
    fit = em.fit(em.MixedMixture(k), frame)
    our_seconds = process_time() - start_time

    numeric = [name for name in fit.columns if name not in fit.categories]
    coded = pd.DataFrame(fit.transform(frame), columns=list(fit.columns))
    suffix = "_nan" if coded.isna().any(axis=None) else ""
    columns = {f"continuous{suffix}": numeric, f"categorical{suffix}": list(fit.categories)}
    data, descriptor = get_mixed_descriptor(coded, **columns)
    start_time, success_count = process_time(), 0
    with warnings.catch_warnings(action="ignore"):
        for seed in range(PEER_START_COUNT):
            peer = StepMix(k, measurement=descriptor, random_state=seed, progress_bar=0).fit(data)
            success_count += peer.score(data) * len(data) > fit.loglik - 0.01
    seconds_per_start = (process_time() - start_time) / PEER_START_COUNT
    # With no success, the number of starts tried is a lower bound.
    failure_rate = 1 - success_count / PEER_START_COUNT
    start_count = PEER_START_COUNT if failure_rate == 1 else 1
    if 0 < failure_rate < 1:
        start_count = ceil(log(1 - SUCCESS_PROBABILITY) / log(failure_rate))
    peer_name = f"StepMix, {start_count} start(s),"
    work = f"Whole mixed fit, {title}, K={k}"
    return compare_speed(work, our_seconds, peer_name, start_count * seconds_per_start, 5)


def run() -> Iterator[Measurement]:
    penguins = example("penguins").frame.drop(columns=["species", "year"], errors="ignore")
    em.fit(em.MixedMixture(2), penguins)  # Imports and first calls are not timed.
    yield measure_speed("penguins", penguins, 3)
    yield measure_speed("penguins without gaps", penguins.dropna(), 3)
    rng = np.random.default_rng(0)
    for row_count, k in (2_000, 3), (10_000, 6):
        latent = rng.normal(size=(k, 12))[rng.integers(k, size=row_count)]
        latent += rng.normal(size=latent.shape)
        frame = pd.DataFrame(latent[:, :4]).add_prefix("x")
        frame = frame.join(draw_ratings(rng, latent[:, 4:]).astype("category"))
        yield measure_speed(f"{row_count:,}×12", frame, k)
