import numpy as np
import pytest

import em
from tests.references import read_real_data


@pytest.fixture(scope="module")
def air():
    return read_real_data("airquality")[["ozone", "solar_r", "wind", "temp"]]


@pytest.mark.slow
@pytest.mark.parametrize("draws", [None, 3])
def test_the_monte_carlo_interval_covers_exact_em(air, draws):
    exact, covered = em.fit(em.Normal(), air).params, []
    for seed in range(200):
        fit = em.fit(em.Normal(monte_carlo=True, draws=draws), air, seed=seed)
        assert fit.converged
        is_inside = [abs(fit.params[n] - exact[n]) <= 1.96 * fit.mc_error[n] + 1e-9 for n in exact]
        covered.append(np.concatenate(is_inside, axis=None))
    coverage = np.mean(covered, axis=0)
    assert coverage.min() >= 0.9
    assert coverage[:2].mean() < 0.99  # and so is not merely wide


def test_draws_grow_until_the_error_is_small(air):
    fit = em.fit(em.Normal(monte_carlo=True), air)
    draws = [step.draws for step in fit.trace[1:]]
    assert draws == sorted(draws) and draws[-1] > 20 * draws[0]
    assert (fit.mc_error.mean < 0.03 * em.standard_errors(fit).mean).all()
    assert (fit.mc_error.mean[2:] == 0).all()  # Wind and temperature have no missing values.
    assert {step.kind for step in fit.trace[1:]} == {"em"}
    assert em.fit(fit.model, air).params == fit.params


@pytest.mark.parametrize("draws", [1, 2, 6])
def test_one_step_has_the_law_of_drawing_every_missing_cell(draws):
    rng = np.random.default_rng(0)
    covariance = np.array([[1, 0.6, 0.3], [0.6, 2, -0.5], [0.3, -0.5, 1.5]])
    rows = rng.multivariate_normal(np.zeros(3), covariance, 9)
    rows[:3, 1:] = np.nan
    slope = covariance[0, 1:] / covariance[0, 0]
    noise = covariance[1:, 1:] - np.outer(slope, covariance[0, 1:])
    naive = []
    for _ in range(4000):
        copies = np.tile(rows, (draws, 1, 1))
        copies[:, :3, 1:] = rows[:3, :1] * slope + rng.multivariate_normal(
            [0, 0], noise, (draws, 3)
        )
        naive.append(np.cov(copies.reshape(-1, 3).T, bias=True))

    start = {"mean": np.zeros(3), "covariance": covariance}
    fit = em.fit(em.Normal(), rows, start=start, max_iter=0, tol=0)
    stepped = fit.problem.with_monte_carlo(draws, rng).step(
        fit.working_params.take(np.zeros(4000, int))
    )[1]
    ours = fit.encoding.to_table_units(stepped, fit.working_specs).covariances[:, 0]
    np.testing.assert_allclose(ours.mean(axis=0), np.mean(naive, axis=0), atol=0.03)
    np.testing.assert_allclose(ours.std(axis=0), np.std(naive, axis=0), rtol=0.08, atol=1e-9)


def test_known_covariance_and_a_fixed_number_of_iterations():
    rng = np.random.default_rng(0)
    covariance = [[1, 0.7], [0.7, 2]]
    rows = rng.multivariate_normal([2, 4], covariance, 300)
    rows[rows[:, 0] > 2.3, 1] = np.nan
    model = em.Normal(monte_carlo=True, draws=50, known_covariance=covariance)
    fit = em.fit(model, rows, start={"mean": [1, 1]}, max_iter=20, tol=0)
    assert fit.n_iter == 20 and fit.trace[0].params.mean == pytest.approx([1, 1])
    np.testing.assert_allclose(fit.params.covariance, covariance)
    # With one column complete, the answer is the regression estimate.
    complete = rows[~np.isnan(rows[:, 1])].mean(axis=0)
    expected = complete[1] + 0.7 * (rows[:, 0].mean() - complete[0])
    assert abs(fit.params.mean[1] - expected) < 3 * fit.mc_error.mean[1] < 0.05
