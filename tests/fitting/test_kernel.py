"""One iteration on tables large enough for the fast paths, against the formulas row by row."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

import em
from em.engine import threads


def run_one_step(model, rows, start, **options):
    return em.fit(model, rows, start=start, max_iter=1, tol=0, accelerate=None, **options).trace


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 11, 24])
def test_a_gaussian_step_in_any_number_of_columns(d):
    rng = np.random.default_rng(d)
    rows = rng.normal(size=(20_123, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / d / 2)
    weights, means = np.array([0.1, 0.2, 0.3, 0.4]), rows[:4] / d
    start = {"weights": weights, "means": means, "covariances": [np.eye(d)] * 4}
    before, after = run_one_step(em.GaussianMixture(4), rows, start)

    joint = weights * np.transpose([multivariate_normal(mean).pdf(rows) for mean in means])
    memberships = joint / joint.sum(axis=1, keepdims=True)
    assert before.loglik == pytest.approx(np.log(joint.sum(axis=1)).sum(), rel=1e-12)
    for covariance, shares in zip(after.params.covariances, memberships.T, strict=True):
        np.testing.assert_allclose(covariance, np.cov(rows.T, aweights=shares, ddof=0), atol=1e-11)


@pytest.mark.parametrize("d", [2, 4, 9])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_normal_step_on_common_and_rare_gap_patterns(d, weighted):
    rng = np.random.default_rng(d)
    rows = rng.normal(size=(12_000, d)) @ (np.eye(d) + 0.3) + 5
    rows[:, 1:][rng.random((len(rows), d - 1)) < 0.25] = np.nan
    weights = rng.integers(1, 4, len(rows)) if weighted else np.ones(len(rows))
    mean, covariance = np.full(d, 4.0), np.eye(d) + 0.5
    start = {"mean": mean, "covariance": covariance}
    before, after = run_one_step(em.Normal(), rows, start, weights=weights if weighted else None)

    filled, spread, loglik = rows.copy(), np.zeros((d, d)), 0.0
    for gap in np.unique(np.isnan(rows), axis=0):
        these, seen = (np.isnan(rows) == gap).all(axis=1), ~gap
        known, within = rows[these][:, seen], covariance[seen][:, seen]
        slopes = np.linalg.solve(within, covariance[seen])
        filled[these] = mean + (known - mean[seen]) @ slopes
        spread += weights[these].sum() * (covariance - covariance[:, seen] @ slopes)
        loglik += np.sum(weights[these] * multivariate_normal(mean[seen], within).logpdf(known))
    expected = np.cov(filled.T, aweights=weights, ddof=0) + spread / weights.sum()
    assert before.loglik == pytest.approx(loglik, rel=1e-11)
    np.testing.assert_allclose(after.params.mean, np.average(filled, 0, weights), atol=1e-10)
    np.testing.assert_allclose(after.params.covariance, expected, atol=1e-10)


@pytest.mark.parametrize("code", ["EII", "VEI", "VVI", "EEE", "VEV", "VVV"])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_weighted_mixture_step_with_missing_values(code, offset):
    """With an offset, the components are so tight and far apart that their sums are centered."""
    rng = np.random.default_rng(0)
    labels, frequencies = rng.integers(2, size=300), rng.integers(1, 4, 300)
    means = np.array([[0.0, 0, 0], [1, 2, offset]])
    rows = means[labels] + rng.normal(size=(300, 3))
    rows[:, 1:][rng.random((300, 2)) < 0.3] = np.nan
    start = {"weights": [0.4, 0.6], "means": means + 0.1, "covariances": [2 * np.eye(3)] * 2}
    model = em.GaussianMixture(2, code)
    before, after = run_one_step(model, rows, start, weights=frequencies, keep_wild=True)

    log_densities = np.nansum(norm.logpdf(rows[:, None], start["means"], np.sqrt(2)), axis=-1)
    log_joint = np.log(start["weights"]) + log_densities
    assert before.loglik == pytest.approx(frequencies @ logsumexp(log_joint, axis=1), rel=1e-9)
    row_weights = (softmax(log_joint, axis=1) * frequencies[:, None]).T
    for mean, weights, found in zip(start["means"], row_weights, after.params.means, strict=True):
        filled = np.where(np.isnan(rows), mean, rows)
        np.testing.assert_allclose(found, np.average(filled, 0, weights), atol=1e-8)
    if code in ("VVI", "VVV"):
        variances = np.average((filled - found) ** 2 + 2 * np.isnan(rows), 0, weights)
        np.testing.assert_allclose(after.params.covariances[1].diagonal(), variances, rtol=1e-7)


def test_results_do_not_depend_on_whether_threads_run(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(100_000, 3))
    monkeypatch.setattr(threads, "THREAD_COUNT", 3)
    monkeypatch.setattr(threads, "MIN_BUSY_CORES", 0)
    steps = []
    for serial_until in (0, np.inf):
        monkeypatch.setattr(threads, "_serial_until", serial_until)
        steps.append(run_one_step(em.GaussianMixture(3), rows, {})[1])
    assert steps[0].params == steps[1].params
