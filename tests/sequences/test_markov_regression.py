"""`MarkovRegression` against enumeration, finite differences and statsmodels."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import em
from em.inference.states import date_switches
from em.models.markov_regression import MarkovRegression

STEP_COUNT = 300

models = st.builds(
    MarkovRegression,
    k=st.integers(1, 3),
    switching=st.sampled_from(["level", "variance", "both"]),
    noise=st.sampled_from(
        ["independent", "autoregressive", "vector_autoregressive", "random_walk"]
    ),
    heavy_tails=st.booleans(),
    trend=st.booleans(),
    seasons=st.sampled_from([(), ((12, 1),), ((4, 2),)]),
)


def generate_series(seed=0, autocorrelation=0.6, column_count=1):
    rng = np.random.default_rng(seed)
    states = np.cumsum(rng.random(STEP_COUNT) < 0.04) % 2
    errors = rng.normal(size=(STEP_COUNT, column_count)) * (1 + 0.5 * states[:, None])
    for step in range(1, STEP_COUNT):
        errors[step] += autocorrelation * errors[step - 1]
    values = 10 + 5 * states[:, None] + 0.01 * np.arange(STEP_COUNT)[:, None] + errors
    return pd.DataFrame(values, columns=list("ab")[:column_count])


def run_textbook_em(model, data, max_iter, **options):
    return em.fit(model, data, start={}, accelerate=None, max_iter=max_iter, tol=0, **options)


@pytest.mark.parametrize("noise", ["independent", "autoregressive", "random_walk"])
@pytest.mark.parametrize("heavy_tails", [False, True])
def test_recursions_agree_with_enumerating_every_path(noise, heavy_tails):
    values = np.random.default_rng(0).normal(size=8) + 2 * (np.arange(8) > 3)
    means, sds, transitions = (
        np.array([0.2, 1.5]),
        np.array([0.7, 1.3]),
        np.array([[0.8, 0.2], [0.4, 0.6]]),
    )
    start = {"start": [0.3, 0.7], "transitions": transitions, "means": means, "covariances": sds**2}
    start |= {"coefficients": [0.1]}
    start |= {"autocorrelation": [0.5]} if noise == "autoregressive" else {}
    start |= {"dof": [4]} if heavy_tails else {}
    model = MarkovRegression(2, "both", noise, heavy_tails, trend=True)
    problem = em.fit(model.with_options(k=1), values, max_iter=0, tol=0)
    prepared = problem.prepared.with_k(2)
    specs, encoding = prepared.problem.parameter_specs, problem.encoding
    params = em.engine.predictor.validate_params(model, encoding, specs, start)

    paths = np.array(list(product(range(2), repeat=8)))
    errors = values - means[paths] - 0.1 * (np.arange(8) - 3.5)
    autocorrelation = {"independent": 0, "autoregressive": 0.5, "random_walk": 1}[noise]
    innovations = errors - autocorrelation * np.roll(errors, 1, axis=1)
    noise_distribution = stats.t(4, 0, sds[paths]) if heavy_tails else stats.norm(0, sds[paths])
    densities = noise_distribution.pdf(innovations)
    if noise != "independent":
        densities[:, 0] = stats.norm.pdf(errors[:, 0], 0, values.std())
    priors = np.array([0.3, 0.7])[paths[:, 0]] * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
    joint = priors * densities.prod(axis=1)

    chain = prepared.problem
    assert chain.step(params)[0] + prepared.offset == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(
        chain.compute_responsibilities(params)[:, 1], joint @ paths / joint.sum()
    )
    assert chain.assign_components(params).tolist() == paths[joint.argmax()].tolist()


@pytest.mark.slow
@settings(max_examples=25)
@given(models, st.integers(0, 1000), st.integers(1, 2))
def test_every_iteration_climbs_along_the_exact_gradient(model, seed, column_count):
    data = generate_series(seed, column_count=column_count)
    data.iloc[[0, 50, 51], 0] = np.nan
    fit = run_textbook_em(model, data, 8, sequences=np.arange(STEP_COUNT) // 100, seed=seed)
    assert np.diff([step.loglik for step in fit.trace]).min() > -1e-6

    chain, params = fit.problem, fit.working_trace[0].params
    gradient, estimate = chain.compute_gradient(params), params.take(0)
    for name, domain in chain.layout.items():
        for direction in domain.compute_directions(estimate[name], estimate)[-2:]:
            above, below = (
                chain.step(params.replace(**{name: params[name] + step * direction}))[0][0]
                for step in (1e-6, -1e-6)
            )
            expected = (above - below) / 2e-6
            assert (gradient[name] * direction).sum() == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_vector_autoregression_recovers_its_matrix_and_variances():
    rng, lag_matrix = np.random.default_rng(0), np.array([[0.5, 4.0], [-0.01, 0.8]])
    values = rng.normal(size=(20_000, 2)) * [10, 1]
    for step in range(1, len(values)):
        values[step] += lag_matrix @ values[step - 1]
    fit, sds = (
        em.fit(MarkovRegression(1, noise="vector_autoregressive"), values),
        values.std(axis=0),
    )
    assert fit.params.lag_matrix == pytest.approx(lag_matrix * sds / sds[:, None], abs=0.015)
    assert [marginal.sd[0] for marginal in fit.marginals] == pytest.approx(sds, rel=0.01)


def test_plain_form_equals_the_gaussian_hidden_markov_model():
    data = generate_series(autocorrelation=0, column_count=2)
    regression, plain = em.fit(MarkovRegression(2), data), em.fit(em.HiddenMarkov(2), data)
    assert (regression.loglik, regression.n_params) == pytest.approx((plain.loglik, plain.n_params))


@pytest.mark.slow
def test_regression_agrees_with_statsmodels():
    switching = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    data = generate_series(autocorrelation=0).assign(
        x=np.random.default_rng(1).normal(size=STEP_COUNT)
    )
    data["a"] += 2 * data["x"]
    fit = em.fit(MarkovRegression(2, trend=True, regressors=("x",)), data)
    exog = np.c_[np.arange(STEP_COUNT) - (STEP_COUNT - 1) / 2, data["x"]]
    peer = switching.MarkovRegression(
        data["a"].to_numpy(), 2, exog=exog, switching_exog=False, switching_variance=True
    )
    params = fit.params
    ours = np.r_[params.transitions[:, 0], params.means[:, 0], params.coefficients[:, 0]]
    ours = np.r_[ours, params.covariances.ravel()]
    # statsmodels begins in the stationary distribution, where ours estimates the first state.
    result = peer.fit(ours * 1.02 ** (np.arange(8) > 1), em_iter=0, method="nm", maxiter=3000)
    assert result.params[2:] == pytest.approx(ours[2:], rel=2e-3)
    assert result.params[:2] == pytest.approx(ours[:2], abs=0.01)
    stationary = fit.at({"start": fit.mixing_weights}).working_params
    assert fit.problem.step(stationary)[0] + fit.prepared.offset == pytest.approx(
        peer.loglike(ours)
    )


@pytest.mark.slow
def test_autoregression_agrees_with_statsmodels():
    switching = pytest.importorskip("statsmodels.tsa.regime_switching.markov_autoregression")
    # The two treat the first step differently, so the series must begin clearly in one state.
    data = generate_series(seed=1)
    fit = em.fit(MarkovRegression(2, "level", "autoregressive", trend=True), data)
    exog = np.arange(STEP_COUNT)[:, None] - (STEP_COUNT - 1) / 2
    peer = switching.MarkovAutoregression(data["a"].to_numpy(), 2, 1, exog=exog, switching_ar=False)
    params = fit.params
    ours = np.r_[params.transitions[:, 0], params.means[:, 0], params.coefficients[0]]
    ours = np.r_[ours, params.covariances[0, 0], params.autocorrelation]
    # statsmodels conditions on the first step, where ours gives it a wide density.
    result = peer.fit(start_params=ours * 1.02 ** (np.arange(7) > 1), em_iter=0)
    first_means = params.means[:, 0] + params.coefficients[0] * exog[0]
    first_densities = stats.norm.pdf(data["a"][0], first_means, data["a"].std(ddof=0))
    odds = fit.mixing_weights / first_densities
    stationary = fit.at({"start": odds / odds.sum()}).working_params
    conditional_loglik = fit.problem.step(stationary)[0] + fit.prepared.offset + np.log(odds.sum())
    assert conditional_loglik == pytest.approx(peer.loglike(ours))
    assert result.params[2:] == pytest.approx(ours[2:], rel=0.01)
    assert result.smoothed_marginal_probabilities[5:] == pytest.approx(
        fit.memberships[6:], abs=0.03
    )


@settings(max_examples=15)
@given(models)
def test_saved_model_predicts_the_same(model):
    data = generate_series(column_count=2).assign(day=19_000.0 + 2 * np.arange(STEP_COUNT))
    fit, file = run_textbook_em(model.with_options(time="day"), data, 2), io.BytesIO()
    em.save(fit, file)
    file.seek(0)
    np.testing.assert_allclose(em.load(file).predict(data), fit.memberships, atol=1e-7)


@pytest.mark.slow
def test_bootstrap_agrees_with_the_observed_information():
    fit = em.fit(MarkovRegression(2, "level", "autoregressive", trend=True), generate_series())
    bootstrap, wald = em.bootstrap_intervals(fit, 100).se, em.standard_errors(fit)
    for name in ("means", "coefficients", "autocorrelation"):
        assert bootstrap[name] == pytest.approx(wald[name], rel=0.3)


def test_skipped_rows_take_a_neighbour_in_their_own_sequence():
    values = np.random.default_rng(0).normal(size=60) + 20 * (np.arange(60) >= 30)
    values[[0, 29, 30, 45]] = np.nan
    fit = em.fit(MarkovRegression(2, "level"), values, sequences=np.arange(60) // 30)
    assert fit.empty_rows.tolist() == [0, 29, 30, 45]
    assert fit.labels.tolist() == [0] * 30 + [1] * 30


def test_intervals_for_the_time_of_a_switch_cover_the_truth():
    hits, probabilities, exact = [], [], []
    for seed in range(60):
        values = np.random.default_rng(seed).normal(size=120) + 1.5 * (np.arange(120) >= 60)
        start = {"means": [0, 1.5], "transitions": [[0.98, 0.02], [0, 1]], "start": [1, 0]}
        (switch,) = date_switches(em.fit(MarkovRegression(2, "level"), values, start=start))
        hits.append(switch.earliest_row <= 60 <= switch.latest_row)
        probabilities.append(switch.probability)
        exact.append(switch.row == 60)
    assert np.mean(hits) >= 0.9
    assert np.mean(probabilities) == pytest.approx(np.mean(exact), abs=0.15)
