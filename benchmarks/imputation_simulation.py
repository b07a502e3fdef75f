"""Coverage of pooled 95% intervals under the Gaussian copula, where missingness depends on a
complete column. Each table has a normal `x`, and a column `y` whose latent correlation with it is
0.6. The truth is the analysis of a very large complete table."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv, ndtr

import em
from benchmarks.harness import Measurement
from em.engine.params import Array

REPLICATE_COUNT = 400
ROW_COUNT = 300
POPULATION_SIZE = 2_000_000
CORRELATION = 0.6
DETECTION_LIMIT = 0.75  # censors 28% of the censored column
MARGINS: dict[str, Callable[[Array], Array]] = {
    "log-normal": lambda latent: np.exp(0.6 * latent),
    "gamma": lambda latent: gammaincinv(3, ndtr(latent)),
    "ordinal": lambda latent: 1.0 + np.searchsorted([-1.2, -0.5, 0.1, 0.9], latent),
    "censored": lambda latent: np.exp(0.5 * latent),
}
QUANTITIES = ("mean of y", "slope of y on x", "slope of x on y")


def generate_complete_table(margin: str, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
    x, noise, other = rng.standard_normal((3, row_count))
    latent = CORRELATION * x + np.sqrt(1 - CORRELATION**2) * noise
    return pd.DataFrame({"x": x, "y": MARGINS[margin](latent), "other": other + 0.5 * latent})


@cache
def compute_truth(margin: str) -> Array:
    table = generate_complete_table(margin, POPULATION_SIZE, np.random.default_rng(2**31))
    covariance = table["x"].cov(table["y"])
    return np.array(
        [table["y"].mean(), covariance / table["x"].var(), covariance / table["y"].var()]
    )


def check_coverage(margin: str, seed: int) -> Array:
    """Return whether each of QUANTITIES lies in its pooled interval, for one simulated table."""
    rng = np.random.default_rng(seed)
    table = generate_complete_table(margin, ROW_COUNT, rng)
    if margin == "censored":
        is_censored = table["y"] < DETECTION_LIMIT
        table["y"] = table["y"].astype(object).mask(is_censored, f"<{DETECTION_LIMIT}")
    table["y"] = table["y"].mask(rng.random(ROW_COUNT) < expit(table["x"] - 1))
    table["other"] = table["other"].mask(rng.random(ROW_COUNT) < expit(-table["x"] - 2))
    imputations = em.impute(em.fit(em.GaussianCopula(), table, seed=seed), seed=seed)
    pooled = pd.DataFrame(
        [
            imputations.pooled.loc["y"],
            em.pool_regression(imputations.tables, "y", ["x"]).loc["x"],
            em.pool_regression(imputations.tables, "x", ["y"]).loc["y"],
        ]
    )
    truth = compute_truth(margin)
    return ((pooled["low"] <= truth) & (truth <= pooled["high"])).to_numpy()


def run() -> Iterator[Measurement]:
    with ProcessPoolExecutor() as pool:
        for margin in MARGINS:
            covered = pool.map(
                partial(check_coverage, margin), range(REPLICATE_COUNT), chunksize=50
            )
            for quantity, share in zip(QUANTITIES, np.mean(list(covered), axis=0), strict=True):
                work, is_met = f"Coverage: {quantity}, {margin}", 0.93 <= share <= 0.97
                yield Measurement(work, "", "", f"{share:.1%}", "93% to 97%", is_met)
