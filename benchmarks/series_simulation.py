"""Seeded series and counts with a known truth, each put through `em.run_analysis` with no settings.

`python -m benchmarks series_simulation` runs it.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

import em
from benchmarks.harness import Measurement
from em.engine.params import Array

REPLICATE_COUNT = 25
STEP_COUNTS = (100, 300, 1000, 5000)
ROW_COUNTS = (300, 3000, 30_000)
SHIFT = 3.0  # in standard deviations of the noise
DATING_TOLERANCE = 3  # steps
BURN_IN = 200


def generate_autoregression(rng: Generator, step_count: int) -> Array:
    """AR(1) noise with unit variance and a coefficient from 0.3 to 0.9."""
    coefficient = rng.uniform(0.3, 0.9)
    innovations = rng.normal(0, np.sqrt(1 - coefficient**2), BURN_IN + step_count)
    return lfilter([1], [1, -coefficient], innovations)[BURN_IN:]


def generate_season(rng: Generator, step_count: int) -> Array:
    period = rng.choice([7, 12, 30, 365.25, step_count / rng.uniform(2, 10)])
    angles = 2 * np.pi * (np.arange(step_count) / period + rng.random())
    return rng.uniform(1, 6) * np.sin(angles) + rng.normal(size=step_count)


# Each has noise with a standard deviation of 1.
STATELESS_SERIES: dict[str, Callable[[Generator, int], Array]] = {
    "Random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "Trend": lambda rng, n: np.linspace(0, rng.uniform(-30, 30), n) + rng.normal(size=n),
    "Season": generate_season,
    "AR(1) noise": generate_autoregression,
    "Independent noise": lambda rng, n: rng.normal(size=n),
}


def generate_negative_binomial(rng: Generator, row_count: int) -> pd.DataFrame:
    mean, size = np.exp(rng.uniform(0, 4.5)), np.exp(rng.uniform(-0.5, 3))
    return pd.DataFrame({"visits": rng.negative_binomial(size, size / (size + mean), row_count)})


def generate_beta_binomial(rng: Generator, row_count: int) -> pd.DataFrame:
    trials = np.full(row_count, 50) if rng.random() < 0.5 else rng.integers(10, 80, row_count)
    rates = rng.beta(*np.exp(rng.uniform(0, 3, 2)), row_count)
    return pd.DataFrame({"successes": rng.binomial(trials, rates), "trials": trials})


def generate_two_rates(rng: Generator, row_count: int) -> pd.DataFrame:
    """Two Poisson groups whose square roots lie four standard deviations apart."""
    low = rng.uniform(1, 5)
    roots = np.where(rng.random(row_count) < rng.uniform(0.3, 0.7), low, low + 2)
    return pd.DataFrame({"visits": rng.poisson(roots**2)})


def analyse_series(values: Array) -> em.Analysis:
    dates = pd.date_range("2010-01-01", periods=len(values)).strftime("%Y-%m-%d")
    frame = pd.DataFrame({"date": dates, "level": (200 + values).round(2)})
    return em.run_analysis(frame, em.AnalysisSpec(mode="sequences"))


def has_no_switch(kind: str, step_count: int, rng: Generator) -> bool:
    return analyse_series(STATELESS_SERIES[kind](rng, step_count)).switch_count == 0


def is_shift_dated(kind: str, step_count: int, rng: Generator) -> bool:
    """Return whether the only switch found lies within `DATING_TOLERANCE` of the true one."""
    shift_step = rng.integers(step_count // 5, 4 * step_count // 5)
    shift = rng.choice([-SHIFT, SHIFT]) * (np.arange(step_count) >= shift_step)
    labels = analyse_series(STATELESS_SERIES[kind](rng, step_count) + shift).labels
    found = np.flatnonzero(np.diff(labels)) + 1
    return len(found) == 1 and abs(found[0] - shift_step) <= DATING_TOLERANCE


def measure_rate(
    work: str,
    succeeds: Callable[[int, Generator], bool],
    sizes: tuple[int, ...],
    target: float,
    replicate_count: int,
) -> Measurement:
    """Run `succeeds(size, rng)` on seeds that depend on `work`, and pool over `sizes`."""
    rates = [
        np.mean(
            [
                succeeds(size, np.random.default_rng([size, seed, *work.encode()]))
                for seed in range(replicate_count)
            ]
        )
        for size in sizes
    ]
    by_size = ", ".join(f"{size:,}: {rate:.0%}" for size, rate in zip(sizes, rates, strict=True))
    pooled = float(np.mean(rates))
    return Measurement(work, by_size, "", f"{pooled:.1%}", f"{target:.0%}", pooled >= target)


def run_series(replicate_count: int = REPLICATE_COUNT) -> Iterator[Measurement]:
    for kind in STATELESS_SERIES:
        succeeds = partial(has_no_switch, kind)
        yield measure_rate(f"{kind}: no switch", succeeds, STEP_COUNTS, 0.95, replicate_count)
    # A jump of three step sizes is an ordinary event in a random walk, so that has no such line.
    for kind in list(STATELESS_SERIES)[1:]:
        succeeds = partial(is_shift_dated, kind)
        yield measure_rate(f"{kind}: shift dated", succeeds, STEP_COUNTS, 0.9, replicate_count)


def run_counts(replicate_count: int = REPLICATE_COUNT) -> Iterator[Measurement]:
    cases = [
        ("Negative binomial: one group", generate_negative_binomial, "counts", 1),
        ("Beta-binomial: one group", generate_beta_binomial, "coins", 1),
        ("Two Poisson rates: two groups", generate_two_rates, "counts", 2),
    ]
    for work, *case in cases:
        yield measure_rate(work, partial(has_group_count, *case), ROW_COUNTS, 0.95, replicate_count)


def has_group_count(
    generate: Callable[[Generator, int], pd.DataFrame],
    mode: str,
    group_count: int,
    row_count: int,
    rng: Generator,
) -> bool:
    analysis = em.run_analysis(generate(rng, row_count), em.AnalysisSpec(mode=mode))
    return analysis.group_count == group_count


def run() -> Iterator[Measurement]:
    yield from run_series()
    yield from run_counts()
