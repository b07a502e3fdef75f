"""Beta-binomial and negative binomial components, and exposure."""

import io
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import em
from em.models.kernels.rising_factorial import (
    compute_log_rising_factorial,
    differentiate_log_rising_factorial,
)

ROW_COUNT = 300
KINDS = ("negative binomial", "negative binomial with exposure", "exposure", "beta-binomial")


def generate_case(kind, rng, dispersion=0.1, size=10):
    """Return the model, the data and the exposure of two groups of rates."""
    is_high = rng.random(ROW_COUNT) < 0.4
    if kind == "beta-binomial":
        p, trials = np.where(is_high, 0.7, 0.15), rng.integers(size, 5 * size, ROW_COUNT)
        successes = rng.binomial(trials, rng.beta(p / dispersion, (1 - p) / dispersion))
        return (
            em.CoinMixture(2, overdispersed=True),
            pd.DataFrame({"y": successes, "n": trials}),
            None,
        )
    exposure = (
        pd.Series(rng.uniform(0.2, 3, ROW_COUNT), name="years") if "exposure" in kind else None
    )
    rates = np.where(is_high, 3.0, 0.4) * size * rng.gamma(1 / dispersion, dispersion, ROW_COUNT)
    counts = pd.DataFrame({"y": rng.poisson(rates if exposure is None else rates * exposure)})
    return em.PoissonMixture(2, overdispersed=kind != "exposure"), counts, exposure


@cache
def fit_case(kind):
    model, data, exposure = generate_case(kind, np.random.default_rng(0))
    return em.fit(model, data, exposure=exposure)


def make_scipy_distribution(params, denominators):
    """Return SciPy's distribution, with shape (k, rows)."""
    if "p" in params:
        p, dispersion = params["p"][:, None], params["dispersion"][:, None]
        return stats.betabinom(denominators, p / dispersion, (1 - p) / dispersion)
    means = params["rates"][:, None] * denominators
    if "dispersion" not in params:
        return stats.poisson(means)
    size = 1 / params["dispersion"][:, None]
    return stats.nbinom(size, size / (size + means))


def split_columns(fit):
    values = fit.data.to_numpy(float).T
    return values[0], values[1] if len(values) == 2 else np.ones(len(fit.data))


@given(st.integers(0, 3000), st.floats(-10, 4))
def test_rising_factorial_matches_its_sum(count, log_dispersion):
    dispersion = np.array(10.0**log_dispersion)
    terms = np.arange(count) * dispersion
    first, second = differentiate_log_rising_factorial(np.array(count), dispersion)
    log_factorial = compute_log_rising_factorial(np.array(count), dispersion)
    assert log_factorial == pytest.approx(math.fsum(np.log1p(terms)), rel=1e-10, abs=1e-10)
    assert first == pytest.approx(math.fsum(terms / (1 + terms)), rel=1e-9, abs=1e-10)
    assert second == pytest.approx(math.fsum(terms / (1 + terms) ** 2), rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_likelihood_cdf_and_variance_match_scipy(kind):
    fit = fit_case(kind)
    counts, denominators = split_columns(fit)
    expected = make_scipy_distribution(fit.params, denominators)
    assert fit.loglik == pytest.approx(np.log(fit.params.weights @ expected.pmf(counts)).sum())
    distribution = fit.problem.distribution
    cdf = distribution.compute_cdf(fit.params, counts, denominators)
    np.testing.assert_allclose(cdf, expected.cdf(counts), atol=1e-9)
    variances = distribution.compute_count_variances(fit.params, denominators)
    np.testing.assert_allclose(variances, expected.var())


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_matches_finite_differences(kind):
    fit = fit_case(kind)
    params = fit.working_trace[1].params
    gradient = fit.problem.compute_gradient(params)
    for name in params.keys() - {"weights"}:
        change = params[name] * [1e-6, 0]
        above, below = (
            fit.problem.step(params.replace(**{name: params[name] + sign * change}))[0]
            for sign in (1, -1)
        )
        assert (above - below) / 2 == pytest.approx((gradient[name] * change).sum(), rel=1e-4)


@settings(max_examples=25)
@given(st.sampled_from(KINDS), st.integers(0, 10**6), st.floats(-6, 0.5), st.integers(2, 3000))
def test_plain_iterations_never_lower_the_likelihood(kind, seed, log_dispersion, size):
    rng = np.random.default_rng(seed)
    model, data, exposure = generate_case(kind, rng, 10**log_dispersion, size)
    options = {"start": {}, "accelerate": None, "max_iter": 40, "tol": 0, "seed": seed}
    fit = em.fit(model, data, exposure=exposure, **options)
    assert np.diff([step.loglik for step in fit.trace]).min() > -1e-7


def test_dispersion_vanishes_on_poisson_counts():
    counts = np.random.default_rng(0).binomial(40, 0.2, 500)
    overdispersed = em.fit(em.PoissonMixture(1, overdispersed=True), counts)
    assert overdispersed.converged
    assert overdispersed.loglik == pytest.approx(em.fit(em.PoissonMixture(1), counts).loglik)


@pytest.mark.parametrize("kind", KINDS)
def test_saved_model_predicts_the_same(kind):
    fit, file = fit_case(kind), io.BytesIO()
    em.save(fit, file)
    file.seek(0)
    np.testing.assert_allclose(em.load(file).predict(fit.data), fit.memberships, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_rows_have_the_fitted_moments(kind):
    fit = fit_case(kind)
    rows = fit.prepared.all_rows.rows.values
    draws = fit.problem.distribution.draw(
        fit.params, np.ones((200, ROW_COUNT), int), rows, np.random.default_rng(0)
    )
    expected = make_scipy_distribution(fit.params, split_columns(fit)[1])
    scores = (draws[:, 0] - expected.mean()[1]) / expected.std()[1]
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.02)


def test_posterior_rates_are_the_conjugate_means():
    coins, counts = fit_case("beta-binomial"), fit_case("negative binomial with exposure")
    y, n = split_columns(coins)
    p, theta = coins.params.p[:, None], coins.params.dispersion[:, None]
    actual = coins.problem.distribution.compute_posterior_rates(coins.params, y, n)
    np.testing.assert_allclose(actual, (p / theta + y) / (1 / theta + n))
    y, exposure = split_columns(counts)
    rates, size = counts.params.rates[:, None], 1 / counts.params.dispersion[:, None]
    actual = counts.problem.distribution.compute_posterior_rates(counts.params, y, exposure)
    np.testing.assert_allclose(actual, (size + y) / (size / rates + exposure))


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_unit_of_exposure_only_rescales_the_rates(factor):
    model, data, exposure = generate_case(KINDS[1], np.random.default_rng(0))
    original, rescaled = (em.fit(model, data, exposure=exposure * f) for f in (1, factor))
    assert rescaled.loglik == pytest.approx(original.loglik)
    assert rescaled.params.rates * factor == pytest.approx(original.params.rates, rel=1e-4)


@pytest.mark.parametrize(("exposure", "message"), [(-1, "negative"), (0, "must be 0 too")])
def test_impossible_exposure_names_its_row(exposure, message):
    with pytest.raises(em.DataError, match=f"Row 2 .*{message}"):
        em.fit(em.PoissonMixture(1), [3, 4, 5], exposure=[1, exposure, 2])


def test_rows_without_exposure_are_not_fitted():
    fit = em.fit(em.PoissonMixture(1), [3, 0, 5, 9], exposure=[1, 0, 3, np.nan])
    assert fit.empty_rows.tolist() == [1, 3]
    assert fit.params.rates == pytest.approx([2])


def test_tail_probabilities_match_scipy():
    fit = fit_case("negative binomial")
    counts, denominators = split_columns(fit)
    expected = make_scipy_distribution(fit.params, denominators)
    tails = 2 * np.minimum(expected.cdf(counts), expected.sf(counts - 1)).max(axis=0)
    np.testing.assert_allclose(
        fit.bind(fit.data).compute_tail_probabilities(fit.working_params), tails
    )
