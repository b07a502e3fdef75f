"""Real data sets with independent answers, and the awkward tables for fitting."""

import json
from pathlib import Path

import pandas as pd
import pytest

import em
from em.data import EXAMPLES, example

TESTS_DIRECTORY = Path(__file__).parent
SHARED = TESTS_DIRECTORY.parents[1] / "shared" / "data"
CASES = {case["id"]: case for case in json.loads((TESTS_DIRECTORY / "reference.json").read_text())}


def parametrize_cases(predicate):
    return pytest.mark.parametrize(
        "case", [pytest.param(c, id=i) for i, c in CASES.items() if predicate(c)]
    )


def read_real_data(name):
    """A bundled example, or a file that may not be passed on and so lives beside the project."""
    if name in EXAMPLES:
        return example(name).frame
    path = SHARED / f"{name}.csv"
    if not path.exists():
        pytest.skip(f"{path.name} is not part of the project, and the shared folder is absent")
    return pd.read_csv(path)


def read_fitting_input(name):
    return pd.read_csv(TESTS_DIRECTORY / "fitting" / "inputs" / f"{name}.csv")


def get_fit_arguments(case):
    """The model, data and weights of a case."""
    frame, k = read_real_data(case["file"].removesuffix(".csv")), case["k"]
    model = {
        "normal": lambda: em.Normal(),
        "gmm": lambda: em.GaussianMixture(k, case["covariance"]),
        "coin": lambda: em.CoinMixture(k, equal_weights="fixed_weights" in case),
        "poisson": lambda: em.PoissonMixture(k),
        "latent_class": lambda: em.LatentClasses(k),
        "hmm": lambda: em.HiddenMarkov(k),
    }[case["model"]]()
    return {
        "model": model,
        "data": frame[case["columns"]],
        "weights": frame.get(case.get("weight")),
    }
