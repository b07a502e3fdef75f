"""Default fits against answers found by other software."""

import json

import numpy as np
import pytest

import em
from tests.references import CASES, SHARED, get_fit_arguments, parametrize_cases, read_real_data

SEEDS = range(5)


@parametrize_cases(lambda case: case["task"] == "fit")
def test_default_fit_reaches_the_best_known_optimum(case):
    for seed in SEEDS:
        fit = em.fit(**get_fit_arguments(case), seed=seed)
        assert fit.loglik == pytest.approx(case["loglik"], abs=0.01)
        assert (fit.n_params, fit.n_rows, fit.converged) == (case["n_params"], case["n"], True)
        assert fit.bic == pytest.approx(case["bic"], abs=0.02)
        assert not fit.left_out and not len(fit.set_aside)
    if case["id"] != "murray/normal":  # which has two equal maxima
        for name in fit.params.keys() & case["params"].keys():
            expected = np.array(case["params"][name])
            np.testing.assert_allclose(fit.params[name], expected, atol=1e-3 * abs(expected).max())


@parametrize_cases(lambda case: case["task"] == "select_k")
def test_automatic_k(case):
    rival = case["runner_up"]
    for seed in SEEDS:
        choice = em.choose_k(**get_fit_arguments(case), seed=seed)
        assert choice.best.model.k in {case["k"], rival["k"] if rival["bic_gap"] < 2 else None}
    assert (rival["k"] in choice.close) == (rival["bic_gap"] < 2)
    bic = choice.table.set_index("k")["bic"]
    for row in case["bic_table"]:
        if row.get("settled", True) and row["k"] <= case["k"] + 1:
            assert bic[row["k"]] == pytest.approx(row["bic"], abs=0.02)


@parametrize_cases(lambda case: "poisson_emission_variant" in case)
def test_poisson_emissions(case):
    fit = em.fit(em.HiddenMarkov(case["k"], "poisson"), get_fit_arguments(case)["data"])
    assert fit.loglik == pytest.approx(case["poisson_emission_variant"]["loglik"], abs=0.01)


@parametrize_cases(lambda case: case["model"] == "hmm")
def test_most_likely_path(case):
    path = em.most_likely_path(em.fit(**get_fit_arguments(case)))
    assert np.bincount(path).tolist() == case["viterbi_state_counts"]


def test_two_coin_trace():
    case = CASES["two_coins/coin-k2-fixed-weights"]
    fit = em.fit(
        **get_fit_arguments(case), start={"p": [0.6, 0.5]}, accelerate=None, max_iter=10, tol=0
    )
    assert (fit.n_iter, fit.n_evaluations, fit.converged) == (10, 11, False)
    for step, expected in zip(fit.trace, case["trace"], strict=True):
        assert step.params.p == pytest.approx([expected["theta_a"], expected["theta_b"]], abs=1e-10)
        assert step.loglik == pytest.approx(expected["loglik"], abs=1e-9)
        coin_a = fit.at(step.params).predict(fit.data)[:, 0]
        assert coin_a == pytest.approx(expected["prob_coin_a"], abs=1e-10)


@pytest.mark.parametrize("name", ["s-set3", "d31", "r15", "2d-20c-no0", "sizes5"])
def test_clustering_benchmarks(name):
    rows = read_real_data(f"hard/{name}")
    known = json.loads((SHARED / "hard" / "reference.json").read_text())
    case = next(case for case in known if case["file"] == f"{name}.csv")
    assert em.fit(em.GaussianMixture(case["k"]), rows).loglik > case["loglik"] - 0.005 * len(rows)
