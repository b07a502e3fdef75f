"""E-steps that each method needs for the same accuracy, on fits where plain EM is slow."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import em
from benchmarks.harness import Measurement
from benchmarks.tables import generate_groups
from em.data import example

METHODS = ("aitken", "newton", "squarem", "auto")
ACCURACY = 1e-6  # in log-likelihood, or for the death notices in the rates


class Case(NamedTuple):
    name: str
    model: Any
    data: pd.DataFrame | np.ndarray
    weights: pd.Series | None
    start: dict[str, Any]


def list_cases() -> list[Case]:
    deaths, saxony = example("london_deaths").frame, example("saxony").frame
    faithful = example("faithful").frame
    rng = np.random.default_rng(0)
    overlap = np.r_[rng.normal(0, 1, 1200), rng.normal(1.6, 1.2, 800)]
    sparse = generate_groups(500, 3, 1)
    sparse[np.argsort(sparse[:, 0])[40:], 1:] = np.nan
    return [
        Case(
            "death notices",
            em.PoissonMixture(2),
            deaths[["deaths"]],
            deaths["days"],
            {"weights": [0.3, 0.7], "rates": [1, 2.5]},
        ),
        Case(
            "Saxon families",
            em.CoinMixture(2),
            saxony[["boys", "children"]],
            saxony["families"],
            {"p": [0.4, 0.6]},
        ),
        Case("two overlapping bells", em.GaussianMixture(2), overlap, None, {"means": [-1, 2]}),
        Case(
            "three overlapping ellipses",
            em.GaussianMixture(3),
            generate_groups(3000, 2, 3, 1, apart=0.8),
            None,
            {},
        ),
        Case("carcinoma, 4 classes", em.LatentClasses(4), example("carcinoma").frame, None, {}),
        Case("Old Faithful, Student-t", em.StudentMixture(2), faithful, None, {}),
        Case("normal, 92% of two columns missing", em.Normal(), sparse, None, {}),
    ]


def run_from(case: Case, method: str | None, **options: Any) -> em.Fit:
    settings = {"weights": case.weights, "start": case.start, "accelerate": method, **options}
    return em.fit(case.model, case.data, **settings)


def count_steps_to_loglik(case: Case, method: str | None, best: float) -> float:
    trace = run_from(case, method, tol=1e-14, max_iter=50_000).trace
    return next((s.evaluations for s in trace if s.loglik > best - ACCURACY), np.inf)


def count_steps_to_rates(case: Case, method: str | None, rates: np.ndarray) -> float:
    trace = run_from(case, method, tol=0, max_iter=300 if method else 4000).trace
    near = (s for s in trace if abs(np.sort(s.params.rates) - rates).max() < ACCURACY)
    return next((step.evaluations for step in near), np.inf)


def run() -> Iterator[Measurement]:
    for case in list_cases():
        best = run_from(case, None, tol=1e-14, max_iter=50_000).loglik
        plain = count_steps_to_loglik(case, None, best)
        *others, auto = (count_steps_to_loglik(case, method, best) for method in METHODS)
        named = ", ".join(f"{m} {n:g}" for m, n in zip(METHODS, others, strict=False))
        work, peer = f"E-steps: {case.name}", f"plain {plain:g}, {named}"
        yield Measurement(
            work, f"{auto:g}", peer, f"{plain / auto:.1f}×", "10×", plain >= 10 * auto
        )

    deaths = list_cases()[0]
    rates = np.sort(run_from(deaths, None, tol=0, max_iter=8000).params.rates)
    auto, plain = (count_steps_to_rates(deaths, method, rates) for method in ("auto", None))
    yield Measurement(
        "E-steps: death rates to 1e-6", f"{auto:g}", f"plain {plain:g}", "", "30", auto <= 30
    )
    rng = np.random.default_rng(0)
    starts = [
        deaths._replace(start={"weights": rng.dirichlet([2, 2]), "rates": rng.uniform(0.2, 5, 2)})
        for _ in range(20)
    ]
    auto, squarem = (
        float(np.median([count_steps_to_rates(start, method, rates) for start in starts]))
        for method in ("auto", "squarem")
    )
    work, ratio = "The same, median of 20 starts", squarem / auto
    yield Measurement(work, f"{auto:g}", f"squarem {squarem:g}", f"{ratio:.1f}×", "2×", ratio >= 2)
