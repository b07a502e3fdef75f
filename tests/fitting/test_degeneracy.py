"""Real groups that are narrow, small or constant are kept, and those of chance or rounding not."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import em
from tests.references import read_real_data


def search(rows, **options):
    return em.search_models(em.list_covariance_variants(rows.shape[1]), rows, **options).best


def test_a_narrow_group_beside_a_very_wide_one_is_kept():
    rows = read_real_data("labelled/thyroid").drop(columns="true_group")
    assert em.fit(em.GaussianMixture(3, "diag"), rows).loglik == pytest.approx(-2303.02, abs=0.01)


@pytest.mark.parametrize("spread", [1, 0.01])
def test_a_distant_group_of_fewer_rows_than_columns_is_kept(spread):
    rng = np.random.default_rng(0)
    fit = search(np.r_[rng.normal(size=(300, 10)), rng.normal(20, spread, (8, 10))])
    assert np.bincount(fit.labels).tolist() == [300, 8]


def test_small_groups_are_not_cut_into_flat_pieces():
    rng = np.random.default_rng(0)
    centres = 8 * np.r_[np.eye(3), -np.eye(3)]
    rows = centres.repeat(25, axis=0) + rng.uniform(-1, 1, (150, 3))
    assert em.choose_k(em.GaussianMixture(), rows).best.model.k == 6


@pytest.mark.parametrize("code", ["diag", "full"])
def test_a_spike_at_zero_is_a_component_at_the_rounding_floor(code):
    rng = np.random.default_rng(0)
    spend = np.r_[np.zeros(120), rng.normal(50, 10, 280).round(1)]
    rows = pd.DataFrame({"age": rng.normal(40, 9, 400), "spend": spend})
    fit = em.fit(em.GaussianMixture(2, code), rows)
    spike = fit.params.means[:, 1].argmin()
    assert fit.params.weights[spike] == pytest.approx(0.3)
    assert fit.params.covariances[spike, 1, 1] == pytest.approx(0.1**2 / 12)
    errors = em.standard_errors(fit)
    assert np.isnan(errors.covariances[spike, 1, 1])
    expected = rows["age"][:120].std(ddof=0) / np.sqrt(120)
    assert errors.means[spike, 0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("model", [em.GaussianMixture(3), em.GaussianMixture(3, "tied")], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_the_floor_never_lowers_the_likelihood(model, seed):
    rng = np.random.default_rng(seed)
    rows = np.c_[rng.normal(size=(60, 3)), rng.random((60, 3)) < 0.15]
    trace = em.fit(model, rows, start={}, seed=seed, max_iter=40, tol=0, accelerate=None).trace
    regular = [step for step in trace if np.linalg.eigvalsh(step.params.covariances).min() > 1e-9]
    assert np.diff([step.loglik for step in regular]).min() > -1e-8


@pytest.mark.parametrize("sd", [0.8, 2])
@pytest.mark.parametrize("shape", [(300, 1), (20_000, 1), (2000, 2)])
def test_rounded_values_do_not_become_groups(sd, shape):
    assert search(np.random.default_rng(0).normal(20, sd, shape).round()).model.k == 1


def test_rounded_values_on_a_log_scale_do_not_become_groups():
    rows = pd.DataFrame({"x": np.exp(norm.ppf(np.linspace(0.01, 0.99, 1500), 1.5, 0.5)).round()})
    assert search(rows, scales={"x": "log"}).model.k <= 2


def test_a_column_that_blocks_every_split_is_named():
    rows = pd.DataFrame({"doors": np.repeat([2, 3], 100)})
    with pytest.raises(em.DataError, match="one value of column “doors”"):
        em.fit(em.GaussianMixture(2), rows)
