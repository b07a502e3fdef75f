"""Do the intervals cover, and do the tests keep their size? Seeded tables with a known truth, each
put through the default fit. `make simulate` runs it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from numpy.random import Generator

import em
from benchmarks.harness import Measurement
from em.engine.model import Model
from em.engine.params import Array

REPLICATE_COUNT = 2000
NULL_TABLE_COUNT = 39  # for the bootstrap test: p ≤ 0.05 is then exactly the top 2 ranks of 40

MIXING_WEIGHTS = np.array([0.4, 0.6])
MEANS = np.array([[0.0, 0.0], [5.0, 3.0]])
COVARIANCES = np.array([[[1.0, 0.5], [0.5, 1.0]], [[1.5, 0.0], [0.0, 0.8]]])
BIASES, RATES = np.array([0.5, 0.85]), np.array([2.0, 12.0])
TRANSITIONS = np.array([[0.9, 0.1], [0.2, 0.8]])
YES_PROBABILITIES = np.array([[0.2] * 6, [0.8] * 6])
MEAN = np.array([1.0, 2.0, 3.0])
COVARIANCE = np.array([[1.0, 0.6, 0.0], [0.6, 1.0, 0.4], [0.0, 0.4, 1.0]])


def draw_groups(rng: Generator, n: int) -> Array:
    return (rng.random(n) < MIXING_WEIGHTS[1]).astype(int)


def draw_gaussian_rows(rng: Generator, group: Array, scale: Array | float = 1) -> Array:
    noise = np.matvec(np.linalg.cholesky(COVARIANCES)[group], rng.standard_normal((len(group), 2)))
    return MEANS[group] + noise * scale


def draw_clusters(rng: Generator) -> Array:
    return draw_gaussian_rows(rng, draw_groups(rng, 500))


def draw_student_clusters(rng: Generator) -> Array:
    return draw_gaussian_rows(rng, draw_groups(rng, 800), np.sqrt(4 / rng.chisquare(4, (800, 1))))


def draw_coins(rng: Generator) -> Array:
    return np.c_[rng.binomial(40, BIASES[draw_groups(rng, 200)]), np.full(200, 40)]


def draw_counts(rng: Generator) -> Array:
    return rng.poisson(RATES[draw_groups(rng, 300)])


def draw_answers(rng: Generator) -> Array:
    return (rng.random((600, 6)) < YES_PROBABILITIES[draw_groups(rng, 600)]).astype(int)


def draw_series(rng: Generator) -> Array:
    states = [0]
    for probability in rng.random(599):
        states.append(int(probability < TRANSITIONS[states[-1], 1]))
    return draw_gaussian_rows(rng, np.array(states))


def draw_incomplete_normal(rng: Generator, is_dependent: bool = True) -> Array:
    """About 30% of columns 2 and 3 are gaps: more where column 1 is high, or at random."""
    rows = rng.multivariate_normal(MEAN, COVARIANCE, 300)
    probability = np.where(rows[:, :1] > MEAN[0], 0.5, 0.1) if is_dependent else 0.3
    rows[:, 1:][rng.random((300, 2)) < probability] = np.nan
    return rows


def check_coverage(
    model: Model, draw: Callable[[Generator], Array], truth: dict[str, Array], seed: int
) -> Array:
    intervals = em.intervals(em.fit(model, draw(np.random.default_rng(seed)), seed=seed))
    return np.concatenate(
        [((intervals.low[n] <= v) & (v <= intervals.high[n])).ravel() for n, v in truth.items()]
    )


def check_pooled_normal_coverage(seed: int) -> Array:
    pooled = em.impute(
        em.fit(em.Normal(), draw_incomplete_normal(np.random.default_rng(seed))), seed=seed
    ).pooled
    return ((pooled["low"] <= MEAN) & (pooled["high"] >= MEAN)).to_numpy()


def check_pooled_mixture_coverage(seed: int) -> Array:
    rng = np.random.default_rng(seed)
    rows = draw_clusters(rng)
    rows[rng.random(500) < np.where(rows[:, 0] > 3, 0.45, 0.15), 1] = np.nan
    pooled = em.impute(em.fit(em.GaussianMixture(2), rows), seed=seed).pooled
    return (
        (pooled["low"] <= MIXING_WEIGHTS @ MEANS) & (pooled["high"] >= MIXING_WEIGHTS @ MEANS)
    ).to_numpy()


def run_one_group_test(seed: int) -> float:
    rows = draw_gaussian_rows(np.random.default_rng(seed), np.zeros(272, int))
    return em.another_group_test(em.fit(em.GaussianMixture(1), rows), NULL_TABLE_COUNT, seed).p


def run_two_coin_test(seed: int) -> float:
    fit = em.fit(em.CoinMixture(2), draw_coins(np.random.default_rng(seed)))
    return em.another_group_test(fit, NULL_TABLE_COUNT, seed).p


def run_fair_coin_test(seed: int) -> float:
    return em.rate_test(em.fit(em.CoinMixture(2), draw_coins(np.random.default_rng(seed))), 0.5).p


def run_mean_test(seed: int) -> float:
    return em.mean_test(
        em.fit(em.Normal(), draw_incomplete_normal(np.random.default_rng(seed))), 1, MEAN[1]
    ).p


def run_correlation_test(seed: int) -> float:
    return em.correlation_test(
        em.fit(em.Normal(), draw_incomplete_normal(np.random.default_rng(seed))), 0, 2
    ).p


def run_little_test(seed: int) -> float:
    return em.little_test(draw_incomplete_normal(np.random.default_rng(seed), is_dependent=False)).p


GAUSSIAN_PARAMS = {"means": MEANS, "covariances": COVARIANCES}
COVERAGE_CHECKS = {
    "coins, 200 rows of 40 tosses": partial(
        check_coverage, em.CoinMixture(2), draw_coins, {"weights": MIXING_WEIGHTS, "p": BIASES}
    ),
    "counts, 300 rows": partial(
        check_coverage,
        em.PoissonMixture(2),
        draw_counts,
        {"weights": MIXING_WEIGHTS, "rates": RATES},
    ),
    "normal with gaps, 300×3": partial(
        check_coverage,
        em.Normal(),
        draw_incomplete_normal,
        {"mean": MEAN, "covariance": COVARIANCE},
    ),
    "Gaussian mixture, 500×2": partial(
        check_coverage,
        em.GaussianMixture(2),
        draw_clusters,
        {"weights": MIXING_WEIGHTS, **GAUSSIAN_PARAMS},
    ),
    "Student-t mixture, 800×2": partial(
        check_coverage,
        em.StudentMixture(2),
        draw_student_clusters,
        {"weights": MIXING_WEIGHTS, **GAUSSIAN_PARAMS, "dof": np.full(2, 4)},
    ),
    "latent classes, 600×6": partial(
        check_coverage,
        em.LatentClasses(2),
        draw_answers,
        {
            "weights": MIXING_WEIGHTS,
            "probabilities": np.stack([1 - YES_PROBABILITIES, YES_PROBABILITIES], -1),
        },
    ),
    "hidden Markov, 600×2": partial(
        check_coverage,
        em.HiddenMarkov(2),
        draw_series,
        {"transitions": TRANSITIONS, **GAUSSIAN_PARAMS},
    ),
    "pooled means, normal, 300×3": check_pooled_normal_coverage,
    "pooled means, mixture, 500×2": check_pooled_mixture_coverage,
}
NULL_TESTS = {
    "1 against 2 Gaussian groups, 272×2": run_one_group_test,
    "2 against 3 coins, 200 rows": run_two_coin_test,
    "a fair coin, 200 rows": run_fair_coin_test,
    "a stated mean, 300×3 with gaps": run_mean_test,
    "no correlation, 300×3 with gaps": run_correlation_test,
    "Little's test, 300×3": run_little_test,
}


def run() -> Iterator[Measurement]:
    with ProcessPoolExecutor() as pool:
        for name, check in COVERAGE_CHECKS.items():
            coverages = np.mean(list(pool.map(check, range(REPLICATE_COUNT), chunksize=50)), axis=0)
            low, high = coverages.min(), coverages.max()
            figure = f"{low:.1%} to {high:.1%}"
            yield Measurement(
                f"Coverage: {name}", "", "", figure, "93% to 97%", low >= 0.93 and high <= 0.97
            )
        for name, p_value in NULL_TESTS.items():
            rejection_rate = np.mean(
                [p <= 0.05 for p in pool.map(p_value, range(REPLICATE_COUNT), chunksize=50)]
            )
            yield Measurement(
                f"False rejections: {name}",
                "",
                "",
                f"{rejection_rate:.1%}",
                "3% to 7%",
                0.03 <= rejection_rate <= 0.07,
            )
