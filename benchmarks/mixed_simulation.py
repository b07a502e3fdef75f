"""Mixed tables and surveys: the coverage of intervals, and the number of groups found."""

from collections.abc import Callable, Iterator
from math import log

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import entr, expit, ndtri

import em
from benchmarks.harness import Measurement
from em.inference.covariate_effects import estimate_covariate_effects
from em.inference.outcomes import (
    add_parameter_uncertainty,
    classify_rows,
    compare_outcomes,
    estimate_outcome,
)

COVERAGE_REPLICATES = 1000
COUNT_REPLICATES = 20
ROW_COUNT = 1000
ITEM_PROBABILITIES = np.array([[0.24] * 6, [0.76] * 6])  # an entropy near 0.7
INTERCEPT, SLOPE = -0.3, 0.8
OUTCOME_MEANS, OUTCOME_RATES = np.array([0.0, 1.0]), np.array([0.12, 0.41])
OVERSAMPLING = 4  # of the rows that say yes to the first item
Z = ndtri(0.975)


def draw_classes(rng: Generator, row_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return six binary items, and a covariate with two outcomes."""
    covariate = rng.standard_normal(row_count)
    classes = (rng.random(row_count) < expit(INTERCEPT + SLOPE * covariate)).astype(int)
    items = (rng.random((row_count, 6)) < ITEM_PROBABILITIES[classes]).astype(int)
    others = {
        "covariate": covariate,
        "mean": rng.normal(OUTCOME_MEANS[classes]),
        "rate": (rng.random(row_count) < OUTCOME_RATES[classes]).astype(int),
        "noise": rng.exponential(size=row_count),
    }
    return pd.DataFrame(items, columns=list("abcdef")), pd.DataFrame(others)


def simulate_intervals(seed: int, is_weighted: bool) -> dict[str, float]:
    """Return whether each interval of one replicate covers the truth, and the entropy."""
    rng = np.random.default_rng(seed)
    items, others = draw_classes(rng, ROW_COUNT * (2 if is_weighted else 1))
    weights = None
    if is_weighted:
        rates = np.where(items["a"] == 1, 1, 1 / OVERSAMPLING)
        is_sampled = rng.random(len(items)) < rates
        items, others, weights = items[is_sampled], others[is_sampled], 1 / rates[is_sampled]
    model, start = (
        em.LatentClasses(2),
        {"probabilities": np.dstack([1 - ITEM_PROBABILITIES, ITEM_PROBABILITIES])},
    )
    fit = em.fit(model, items, start=start, sampling_weights=weights)
    result = {"entropy": 1 - entr(fit.memberships).sum() / (len(items) * log(2))}

    classification = add_parameter_uncertainty(fit, classify_rows(fit))
    outcomes = compare_outcomes(classification, others[["mean", "rate"]])
    for outcome, truth in zip(outcomes, (OUTCOME_MEANS, OUTCOME_RATES), strict=True):
        means = estimate_outcome(outcome, classification)[-1]
        result[f"outcome {outcome.column}s"] = np.mean((means.low <= truth) & (truth <= means.high))
    result["no difference"] = compare_outcomes(classification, others[["noise"]])[0].p_value > 0.05

    fit = em.fit(
        model, items, start=start, sampling_weights=weights, covariates=others[["covariate"]]
    )
    (effect,) = estimate_covariate_effects(fit)
    group = 1 - effect.reference
    error = effect.log_odds[group, 0] - (SLOPE if group else -SLOPE)
    result["odds ratio"] = abs(error) <= Z * effect.standard_errors[group, 0]
    return result


def measure_coverage(replicate_count: int = COVERAGE_REPLICATES) -> Iterator[Measurement]:
    for is_weighted in (False, True):
        replicates = [simulate_intervals(seed, is_weighted) for seed in range(replicate_count)]
        rates = pd.DataFrame(replicates).mean()
        design = "sampling weights" if is_weighted else "simple sample"
        for name, rate in rates.drop("entropy").items():
            work = f"Coverage of {name}, {design}, entropy {rates['entropy']:.2f}"
            yield Measurement(work, f"{rate:.1%}", "", "", "93-97%", 0.93 <= rate <= 0.97)


def draw_mixed(rng: Generator, latent: np.ndarray) -> pd.DataFrame:
    """Return one column of each type from the normal scores `latent` (rows, 6)."""
    spend = np.exp(3 + 0.7 * latent[:, 2]).round(2)
    return pd.DataFrame(
        {
            "height": (170 + 8 * latent[:, 0]).round(1),
            "income": np.exp(10 + 0.5 * latent[:, 1]).round(-1),
            "spend": np.where(rng.random(len(latent)) < 0.25, 0, spend),
            "visits": rng.poisson(np.exp(0.8 + 0.4 * latent[:, 3])),
            "plan": np.array(["free", "basic", "plus"])[np.digitize(latent[:, 4], [-0.5, 0.8])],
            "owner": np.where(latent[:, 5] > 0, "yes", "no"),
        }
    )


def draw_ratings(rng: Generator, latent: np.ndarray) -> pd.DataFrame:
    codes = 1 + np.digitize(latent, [-1.2, -0.4, 0.4, 1.2])
    return pd.DataFrame(codes, columns=[f"q{index + 1}" for index in range(latent.shape[1])])


def draw_factor(rng: Generator, row_count: int, correlation: float) -> np.ndarray:
    shared = rng.standard_normal((row_count, 1))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=(row_count, 6))


def draw_shifted(rng: Generator, row_count: int, shift: float) -> np.ndarray:
    signs = np.array([[1, 1, 1, 1, -1, -1], [-1, -1, 1, 1, 1, 1], [1, 1, -1, -1, 1, 1]])
    return shift * signs[rng.integers(3, size=row_count)] + rng.normal(size=(row_count, 6))


def draw_ordered_classes(rng: Generator) -> np.ndarray:
    return rng.choice([-0.7, 0.7], (300, 1)) + rng.normal(size=(300, 6))


type Scores = Callable[[Generator], np.ndarray]
COUNT_CASES: dict[str, tuple[Callable[..., pd.DataFrame], Scores, int]] = {
    "mixed, one population, independent": (draw_mixed, lambda r: draw_factor(r, 1000, 0), 1),
    "mixed, one population, r = 0.3": (draw_mixed, lambda r: draw_factor(r, 1000, 0.3), 1),
    "mixed, one population, r = 0.6": (draw_mixed, lambda r: draw_factor(r, 1000, 0.6), 1),
    "mixed, one flat population": (draw_mixed, lambda r: r.uniform(-2, 2, (3000, 6)), 1),
    "mixed, three groups": (draw_mixed, lambda r: draw_shifted(r, 600, 1.2), 3),
    "ratings, one trait": (draw_ratings, lambda r: draw_factor(r, 500, 0.5), 1),
    "ratings, one trait, 10,000 rows": (draw_ratings, lambda r: draw_factor(r, 10_000, 0.5), 1),
    "ratings, two ordered classes": (draw_ratings, draw_ordered_classes, 2),
    "ratings, three classes": (draw_ratings, lambda r: draw_shifted(r, 300, 0.8), 3),
}


def measure_counts(replicate_count: int = COUNT_REPLICATES) -> Iterator[Measurement]:
    for title, (draw_table, draw_scores, expected) in COUNT_CASES.items():
        rngs = map(np.random.default_rng, range(replicate_count))
        counts = [em.run_analysis(draw_table(rng, draw_scores(rng))).group_count for rng in rngs]
        rate = np.mean(np.array(counts) == expected)
        yield Measurement(f"Right count: {title}", f"{rate:.0%}", "", "", "90%", bool(rate >= 0.9))


def run() -> Iterator[Measurement]:
    yield from measure_counts()
    yield from measure_coverage()
