"""How often the race finds the optimum near the truth, and how often it invents a component.

python -m benchmarks.search_simulation
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import em
from benchmarks.harness import Measurement
from em.data import example
from em.engine.covariances import CovarianceModel
from em.engine.params import Array

REFERENCE_PATH = Path(__file__).parents[1] / "tests" / "fitting" / "covariance_reference.json"
MIXTURE_SEEDS = range(1000, 1060)
NULL_SEEDS = range(2000, 2100)
RARE_SEEDS = range(20)
BIC_TOLERANCE = 2.0
LOGLIK_TOLERANCE = 0.01


def search_rows(rows: Array) -> em.Fit:
    return em.search_models(em.list_covariance_variants(rows.shape[1]), rows).best


def generate_mixture(seed: int) -> tuple[Array, em.GaussianMixture, dict[str, Array]]:
    """Return rows from a random Gaussian mixture, its model and its parameters."""
    rng = np.random.default_rng(seed)
    d, k = int(rng.choice([2, 3, 4, 6, 9, 14])), int(rng.choice([2, 3, 4, 5, 6, 8, 12]))
    row_count = max(int(rng.choice([200, 400, 1000, 2500])), 6 * k * d)
    code = str(rng.choice(["EEI", "VEI", "VVI", "EEE", "VEE", "EVV", "VVV"]))
    factors = rng.normal(size=(k, d, d + 2)) * rng.lognormal(0, 0.3, (k, d, 1))
    factors *= rng.lognormal(0, 0.3, (k, 1, 1)) / np.sqrt(d + 2)
    covariances = CovarianceModel(code, d).restrict(factors @ factors.mT, np.ones(k))
    means = rng.normal(size=(k, d)) * rng.uniform(2, 5) * k ** (1 / d) / np.sqrt(d)
    weights = rng.dirichlet(np.full(k, 3))
    labels = rng.choice(k, row_count, p=weights)
    noise = np.matvec(np.linalg.cholesky(covariances)[labels], rng.normal(size=(row_count, d)))
    params = {"weights": weights, "means": means, "covariances": covariances}
    return means[labels] + noise, em.GaussianMixture(k, code), params


def report_rate(work: str, outcomes: list[bool], target: float, peer: str = "") -> Measurement:
    rate, count = float(np.mean(outcomes)), f"{sum(outcomes)} of {len(outcomes)}"
    return Measurement(work, count, peer, f"{rate:.0%}", f"{target:.0%}", rate >= target)


def match_reference_optima() -> Measurement:
    outcomes, peer_count = [], 0
    for case in json.loads(REFERENCE_PATH.read_text()):
        rows = example(case["data"]).frame[case["columns"]]
        loglik = em.fit(em.GaussianMixture(case["k"], case["covariance"]), rows).loglik
        outcomes.append(abs(loglik - case["loglik"]) < LOGLIK_TOLERANCE)
        peer_count += abs(case["mclust_default_loglik"] - case["loglik"]) < LOGLIK_TOLERANCE
    work = "14 covariance models on iris and Old Faithful: the best known optimum"
    return report_rate(work, outcomes, 1, f"mclust {peer_count} of {len(outcomes)}")


def match_true_starts() -> Measurement:
    outcomes = []
    for seed in MIXTURE_SEEDS:
        rows, model, params = generate_mixture(seed)
        try:
            expected = em.fit(model, rows, start=params, tol=1e-7).bic
        except em.DataError:  # A true component drew too few rows for its model.
            continue
        outcomes.append(search_rows(rows).bic < expected + BIC_TOLERANCE)
    return report_rate("Random mixtures: BIC as low as that of EM from the truth", outcomes, 0.9)


def keep_single_normals() -> Measurement:
    outcomes = []
    for seed in NULL_SEEDS:
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(rng.choice([25, 50, 100, 250]), rng.choice([1, 2, 3, 5])))
        outcomes.append(search_rows(rows.round(1) if seed % 2 else rows).model.k == 1)
    return report_rate("One normal, 25 to 250 rows: one component", outcomes, 0.95)


def find_rare_groups() -> Measurement:
    outcomes = []
    for seed in RARE_SEEDS:
        rng = np.random.default_rng(seed)
        rows = np.r_[rng.normal(size=(60_000, 2)), rng.normal(9, 0.4, (40, 2))]
        outcomes.append(sorted(np.bincount(search_rows(rows).labels)) == [40, 60_000])
    return report_rate("40 distant rows beside 60,000: found exactly", outcomes, 0.95)


def run() -> Iterator[Measurement]:
    yield match_reference_optima()
    yield match_true_starts()
    yield keep_single_normals()
    yield find_rare_groups()


if __name__ == "__main__":
    for measurement in run():
        print(*measurement[:4], sep=" | ", flush=True)
