"""The 14 covariance models, against optima found with mclust and against their definitions."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

import em
from em.engine.covariances import COVARIANCE_CODES, UNIT_DEPENDENT_CODES, CovarianceModel
from tests.references import read_real_data

CASES = json.loads(Path(__file__).with_name("covariance_reference.json").read_text())
all_codes = pytest.mark.parametrize("code", COVARIANCE_CODES)


def assert_follows_code(covariances, code):
    variances = np.linalg.eigvalsh(covariances)
    volumes = np.exp(np.log(variances).mean(axis=1, keepdims=True))
    shapes, (first, *others) = variances / volumes, covariances
    assert np.allclose(volumes, volumes[0]) == (code[0] == "E")
    assert np.allclose(shapes, 1) == (code[1] == "I")
    assert np.allclose(shapes, shapes[0]) == (code[1] != "V")
    assert all(np.allclose(first @ other, other @ first) for other in others) == (code[2] != "V")
    assert np.allclose(first, np.diag(first.diagonal())) == (code[2] == "I")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']}-{case['covariance']}")
def test_default_fit_reaches_the_best_known_optimum(case):
    rows = read_real_data(case["data"])[case["columns"]]
    fit = em.fit(em.GaussianMixture(case["k"], case["covariance"]), rows)
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.01)
    assert (fit.n_params, fit.converged) == (case["n_params"], True)
    assert_follows_code(fit.params.covariances, case["covariance"])


@all_codes
@pytest.mark.parametrize("d", [2, 5, 9])
def test_the_m_step_descends_to_a_stationary_point(code, d):
    rng = np.random.default_rng(d)
    factors = rng.normal(size=(3, d, 2 * d)) * rng.lognormal(size=(d, 1))
    scatter, counts, model = factors @ factors.mT, rng.uniform(5, 50, 3), CovarianceModel(code, d)
    covariances, losses = scatter, []
    for _ in range(150):
        covariances = model.restrict(scatter, counts, covariances)
        precisions = np.linalg.inv(covariances)
        traces = (precisions * scatter).sum(axis=(1, 2))
        losses.append(counts @ (np.linalg.slogdet(covariances)[1] + traces))
    assert np.diff(losses).max() < 1e-9

    directions = model.compute_directions(covariances).reshape(-1, covariances.size)
    assert len(directions) == np.linalg.matrix_rank(directions) == model.count_parameters(3)
    gradient = counts[:, None, None] * (precisions - precisions @ scatter @ precisions)
    np.testing.assert_allclose(directions @ gradient.ravel(), 0, atol=1e-4)


@all_codes
def test_weights_gaps_and_acceleration_reach_one_optimum(code):
    rng = np.random.default_rng(0)
    rows = read_real_data("iris").iloc[:, :4].to_numpy(copy=True)
    rows[:, :2][rng.random((len(rows), 2)) < 0.15] = np.nan
    frequencies = rng.integers(1, 4, len(rows))
    model, start = (
        em.GaussianMixture(2, code),
        {"means": [[5, 3.4, 1.5, 0.2], [6.3, 2.9, 4.9, 1.7]]},
    )
    plain = em.fit(model, rows.repeat(frequencies, axis=0), start=start, accelerate=None)
    assert np.diff([step.loglik for step in plain.trace]).min() > -1e-9
    for method in ("anderson", "squarem"):
        fit = em.fit(model, rows, weights=frequencies, start=start, accelerate=method)
        assert fit.loglik == pytest.approx(plain.loglik, abs=1e-5)
        assert_follows_code(fit.params.covariances, code)


@all_codes
def test_only_some_models_depend_on_units_unless_standardized(code):
    rows = read_real_data("iris").iloc[:, :4]
    rescaled = rows * [10, 0.1, 1, 1]  # Its determinant is 1, so densities compare.
    for standardize in (False, True):
        model = em.GaussianMixture(2, code, standardize)
        difference = em.fit(model, rows).loglik - em.fit(model, rescaled).loglik
        assert (abs(difference) < 1e-4) == (standardize or code not in UNIT_DEPENDENT_CODES)


@pytest.mark.parametrize("code", sorted(UNIT_DEPENDENT_CODES))
@pytest.mark.parametrize("standardize", [False, True])
def test_a_unit_dependent_model_is_saved_and_loaded(code, standardize):
    rows, file = read_real_data("faithful"), io.BytesIO()
    fit = em.fit(em.GaussianMixture(2, code, standardize), rows)
    em.save(fit, file)
    loaded = em.load(io.BytesIO(file.getvalue()))
    np.testing.assert_allclose(loaded.predict(rows), fit.memberships, atol=1e-9)


def test_an_unknown_model_is_refused():
    with pytest.raises(em.DataError, match="VEV") as caught:
        em.GaussianMixture(2, "VIV")
    assert caught.value.parameter == "covariance"
