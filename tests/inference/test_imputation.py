import numpy as np
import pandas as pd
import pytest
from scipy import stats

import em
from em.inference import baselines
from tests.references import read_real_data


@pytest.fixture(scope="module")
def air():
    return read_real_data("airquality").iloc[:, :4]


@pytest.fixture(scope="module")
def unbounded(air):
    """The same table with negative fractions in every column, so that any fill is possible."""
    return air - air.mean()


def test_fills_and_intervals_match_the_regression_formula(unbounded):
    air = unbounded
    fit = em.fit(em.Normal(), air)
    mean, covariance = fit.params.mean, fit.params.covariance
    filled, (low, high) = fit.fill(air), em.fill_intervals(fit)
    for i, row in enumerate(air.to_numpy(float)):
        missing = np.isnan(row)
        slopes = np.linalg.solve(
            covariance[np.ix_(~missing, ~missing)], covariance[np.ix_(~missing, missing)]
        ).T
        centre = mean[missing] + slopes @ (row - mean)[~missing]
        variance = (
            covariance[np.ix_(missing, missing)] - slopes @ covariance[np.ix_(~missing, missing)]
        ).diagonal()
        np.testing.assert_allclose(filled.to_numpy()[i, missing], centre)
        np.testing.assert_allclose(
            [low.to_numpy()[i, missing], high.to_numpy()[i, missing]],
            stats.norm.interval(0.95, centre, variance**0.5),
        )
        assert (filled.to_numpy()[i, ~missing] == row[~missing]).all()


@pytest.mark.parametrize("model", [em.GaussianMixture(2), em.StudentMixture(2)], ids=str)
def test_draws_follow_the_stated_conditional(unbounded, model):
    air = unbounded
    fit = em.fit(model, air)
    draws, missing_mask = fit.draw(air, 4000), air.isna().to_numpy()
    mean, deviation = fit.conditional(air)
    assert abs((draws.mean(axis=0) - mean)[missing_mask] / deviation[missing_mask]).max() < 0.07
    np.testing.assert_allclose(draws.std(axis=0)[missing_mask], deviation[missing_mask], rtol=0.08)
    low, high = (end.to_numpy() for end in em.fill_intervals(fit))
    assert ((low <= draws) & (draws <= high))[:, missing_mask].mean() == pytest.approx(
        0.95, abs=0.005
    )


def test_pooled_means_agree_with_the_likelihood(unbounded):
    air = unbounded
    fit = em.fit(em.Normal(), air)
    found = em.impute(fit, m=200)
    assert all(
        t.notna().all().all() and t.mask(air.isna()).equals(air.astype(float)) for t in found.tables
    )
    errors = em.standard_errors(fit).mean
    assert (abs(found.pooled["mean"] - fit.params.mean) < 0.1 * errors).all()
    np.testing.assert_allclose(found.pooled["se"], errors, rtol=0.03)


def test_fills_on_a_log_scale_come_back_positive_and_in_the_users_units(air):
    fit = em.fit(em.Normal(), air, scales={"ozone": "log"})
    ozone = pd.concat(em.impute(fit, m=5).tables)["ozone"]
    assert ozone.min() > 0 and 35 < ozone.mean() < 50


def test_the_check_beats_mean_filling_on_related_columns():
    rows = read_real_data("penguins")[["bill_length_mm", "flipper_length_mm", "body_mass_g"]]
    check = em.fill_check(em.fit(em.Normal(), rows))
    assert check["cells"].sum() == 342
    assert (check["error"] < 0.85 * check["mean_fill_error"]).all()
    assert check["coverage"].between(0.88, 1).all()


def test_littles_test_treats_an_outlier_as_missing(air):
    with_typo, with_blank = air.astype(float), air.astype(float)
    with_typo.loc[4, "temp"], with_blank.loc[4, "temp"] = 5600, np.nan
    assert em.little_test(with_typo).statistic == pytest.approx(
        em.little_test(with_blank).statistic
    )


def test_baselines_match_pandas(air):
    np.testing.assert_allclose(
        baselines.estimate_from_complete_rows(air).covariance, air.dropna().cov(ddof=0)
    )
    np.testing.assert_allclose(
        baselines.estimate_with_mean_filling(air).covariance, air.fillna(air.mean()).cov(ddof=0)
    )
    coins = read_real_data("two_coins")
    assert baselines.compute_rates_by_label(
        coins[["heads", "tosses"]], coins["coin"]
    ).to_dict() == {
        "A": 0.8,
        "B": 0.45,
    }
