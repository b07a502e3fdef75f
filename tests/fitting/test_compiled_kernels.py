"""The compiled arithmetic against SciPy's, and against its own source run by the interpreter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import em
from em.data import example
from em.engine import compilation
from em.engine.linalg import invert_symmetric
from em.models.kernels.e_step import compute_responsibilities
from em.models.kernels.linear_form import LinearForm

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(1, 50), st.sampled_from([1e-9, 1, 30, 1e6]))
def test_softmax_matches_scipy(seed, k, scale):
    log_joint = np.random.default_rng(seed).normal(0, scale, (2, k, 37))
    responsibilities, logliks = compute_responsibilities(log_joint.copy())
    np.testing.assert_allclose(responsibilities, softmax(log_joint, 1), rtol=1e-14, atol=1e-130)
    np.testing.assert_allclose(logliks, logsumexp(log_joint, 1), rtol=1e-15, atol=2e-15)


@pytest.mark.parametrize("component", [0, 1])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_degenerate_run_gives_nan_and_spares_the_others(component, value):
    log_joint = np.zeros((2, 2, 9))
    log_joint[0, component] = value
    logliks = compute_responsibilities(log_joint)[1]
    assert np.isnan(logliks[0]).all()
    np.testing.assert_allclose(logliks[1], np.log(2))


@given(SEEDS, st.integers(1, 1200), st.integers(1, 20), st.booleans(), st.booleans())
def test_the_linear_e_step_matches_the_formula(seed, row_count, d, own_values, own_weights):
    rng, pairs = np.random.default_rng(seed), np.array(np.triu_indices(d))
    values = rng.normal(size=(3 if own_values else 1, row_count, d)).mT
    weights = rng.random((3 if own_weights else 1, row_count))
    products = values[:, pairs[0]] * values[:, pairs[1]]
    features = np.concatenate([np.ones_like(values[:, :1]), values, products], axis=1)
    coefficients = rng.normal(size=(3, 7, features.shape[1])) / d

    logliks, sums = LinearForm(coefficients, values, pairs).run_e_step(weights)
    log_joint = coefficients @ features
    np.testing.assert_allclose(logliks, np.vecdot(logsumexp(log_joint, 1), weights), atol=1e-9)
    expected = softmax(log_joint, 1) * weights[:, None] @ features.mT
    np.testing.assert_allclose(sums, expected, atol=1e-9)


@given(SEEDS, st.integers(1, 30))
def test_inverses_match_lapack(seed, d):
    factors = np.random.default_rng(seed).normal(size=(2, 3, d, d + 3))
    matrices = factors @ factors.mT
    matrices[0, 0] *= -1
    with np.errstate(invalid="ignore"):
        inverses, logdets = invert_symmetric(matrices)
    assert np.isnan(logdets[0, 0])
    np.testing.assert_allclose(inverses[1], np.linalg.inv(matrices[1]), rtol=1e-7, atol=1e-10)
    np.testing.assert_allclose(logdets[1], np.linalg.slogdet(matrices[1])[1], atol=1e-10)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (em.GaussianMixture(2), "faithful"),
        (em.GaussianMixture(2, "diag"), "airquality"),
        (em.StudentMixture(2), "airquality"),
        (em.HiddenMarkov(2), "faithful"),
        (em.LatentClasses(2), "carcinoma"),
    ],
)
def test_the_interpreter_finds_the_same_fit(model, name, monkeypatch):
    frame = example(name).frame.select_dtypes("number").iloc[:, :4]
    compiled = em.fit(model, frame)
    monkeypatch.setattr(compilation, "_is_interpreting", True)
    interpreted = em.fit(model, frame)
    assert interpreted.loglik == pytest.approx(compiled.loglik, abs=1e-5)
    np.testing.assert_allclose(interpreted.memberships, compiled.memberships, atol=1e-3)
