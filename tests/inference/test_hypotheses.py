import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

import em
from tests.references import (
    get_fit_arguments,
    parametrize_cases,
    read_fitting_input,
    read_real_data,
)


@parametrize_cases(lambda case: case.get("little_mcar"))
def test_littles_statistic(case):
    found, expected = em.little_test(get_fit_arguments(case)["data"]), case["little_mcar"]
    assert found.statistic == pytest.approx(expected["statistic"], abs=1e-4)
    assert (found.df, found.p) == (expected["df"], pytest.approx(expected["p"], abs=1e-4))


def test_little_on_all_of_airquality():
    found = em.little_test(read_real_data("airquality"))
    assert (round(found.statistic, 1), found.df) == (35.1, 14)


def test_little_ignores_units():
    rows = read_fitting_input("mixed_units")
    standard = em.little_test((rows - rows.mean()) / rows.std())
    assert em.little_test(rows).statistic == pytest.approx(standard.statistic, rel=1e-6)


def test_little_needs_gaps():
    with pytest.raises(em.DataError, match="some of the columns"):
        em.little_test(read_real_data("faithful"))


def test_mean_and_correlation_match_closed_forms():
    rows = read_real_data("iris").iloc[:50, :4]
    fit, n = em.fit(em.Normal(), rows), len(rows)
    t = stats.ttest_1samp(rows["sepal_width"], 3.3).statistic
    assert em.mean_test(fit, "sepal_width", 3.3).statistic == pytest.approx(
        n * np.log1p(t**2 / (n - 1))
    )
    r = rows["sepal_width"].corr(rows["petal_width"])
    found = em.correlation_test(fit, "sepal_width", "petal_width")
    assert found.statistic == pytest.approx(-n * np.log1p(-(r**2)))
    assert found.p == pytest.approx(stats.chi2.sf(found.statistic, 1))


def test_a_fair_coin_matches_direct_maximisation():
    table = read_real_data("saxony")
    fit = em.fit(em.CoinMixture(2), table[["boys", "children"]], weights=table["families"])

    def compute_deficit(free):
        share, other = free
        pmf = share * stats.binom.pmf(table["boys"], 12, 0.5) + (1 - share) * stats.binom.pmf(
            table["boys"], 12, other
        )
        return fit.loglik - table["families"] @ np.log(pmf)

    best = optimize.minimize(compute_deficit, [0.8, 0.65], method="Nelder-Mead", tol=1e-8)
    assert em.rate_test(fit, 0.5).statistic == pytest.approx(2 * best.fun, abs=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        *(em.GaussianMixture(2, s) for s in ("full", "tied", "diag", "tied_spherical")),
        *(em.GaussianMixture(2, code) for code in ("VEI", "EVI", "VEE", "EVV")),
        *(em.GaussianMixture(2, code, standardize=True) for code in ("EVE", "VVE", "EEV", "VEV")),
        em.StudentMixture(2),
        em.HiddenMarkov(2),
    ],
    ids=str,
)
def test_a_mean_one_standard_error_away_scores_about_one(model):
    fit = em.fit(model, read_real_data("faithful"))
    value = fit.params.means[1, 1] + em.standard_errors(fit).means[1, 1]
    assert em.mean_test(fit, "waiting", value, group=1).statistic == pytest.approx(1, abs=0.05)


def test_the_null_law_of_the_group_test():
    rows = read_real_data("faithful")
    found = em.another_group_test(em.fit(em.GaussianMixture(1), rows), replicates=199)
    assert found.statistic == pytest.approx(2 * (1289.7967 - 1130.2640), abs=0.01)
    assert (found.p, len(found.null)) == (1 / 200, 199)
    assert 7 < np.median(found.null) < 19


def test_the_group_test_stops_once_the_verdict_is_settled():
    two_groups = em.another_group_test(em.fit(em.GaussianMixture(1), read_real_data("faithful")))
    assert (len(two_groups.null), two_groups.p) == (99, 0.01)
    rows = stats.norm.ppf(np.linspace(0.005, 0.995, 200))
    one_group = em.another_group_test(em.fit(em.GaussianMixture(1), rows))
    assert len(one_group.null) == 19 and one_group.p > 0.2


@pytest.mark.parametrize("code", ["VEE", "VVE", "EEV", "VEV", "EVV"])
def test_zero_correlation_under_a_curved_model_matches_direct_maximization(code):
    rng = np.random.default_rng(0)
    first = rng.multivariate_normal([0, 0], [[5, 0.5], [0.5, 1]], 150)
    rows = np.r_[first, rng.multivariate_normal([7, 6], [[7, 0.5], [0.5, 1.2]], 150)]
    fit = em.fit(em.GaussianMixture(2, code), rows)

    def compute_deficit(free):
        """The first component's axes are the columns'."""
        pairs = free[5:].reshape(3, 2) * [[1, 1], [1, 1], [0, 1]]
        tied = [
            pair[[0, 0]] if letter == "E" else pair
            for letter, pair in zip(code, pairs, strict=True)
        ]
        weights, density = (expit(free[0]), expit(-free[0])), 0
        for weight, mean, volume, shape, angle in zip(
            weights, free[1:5].reshape(2, 2), *tied, strict=True
        ):
            axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            covariance = axes * np.exp([volume + shape, volume - shape]) @ axes.T
            density += weight * stats.multivariate_normal(mean, covariance).pdf(rows)
        return fit.loglik - np.log(density).sum()

    best = optimize.minimize(compute_deficit, [0, 0, 0, 7, 6, 0.8, 1, 0.8, 0.9, 0, 0.1])
    assert em.correlation_test(fit, 0, 1).statistic == pytest.approx(2 * best.fun, abs=1e-3)


def test_replicates_keep_gaps_and_tosses():
    rng = np.random.default_rng(0)
    air = em.fit(em.GaussianMixture(2), read_real_data("airquality").iloc[:, :4])
    drawn = air.problem.resampler.simulate(air.working_params, 3, rng).rows.values
    assert (np.isnan(drawn) == air.data.isna().to_numpy().T).all()
    trial = em.fit(em.CoinMixture(2), read_real_data("betablocker")[["deaths", "patients"]])
    rows = trial.problem.resampler.simulate(trial.working_params, 3, rng).rows
    for (_, tosses), weights in zip(rows.values, rows.weights, strict=True):
        assert sorted(tosses.repeat(weights.astype(int))) == sorted(trial.data["patients"])


def test_the_held_group_cannot_swap_with_another():
    rows = read_real_data("two_coins")[["heads", "tosses"]]
    fit = em.fit(em.CoinMixture(2, equal_weights=True), rows)
    both_fair = stats.binom.logpmf(rows["heads"], 10, 0.5).sum()
    assert em.rate_test(fit, 0.5, group=1).statistic == pytest.approx(2 * (fit.loglik - both_fair))
    assert em.rate_test(fit, 0.5, group=0).p > 0.8
    waits = em.fit(em.GaussianMixture(2), read_real_data("faithful")[["waiting"]])
    assert em.mean_test(waits, "waiting", waits.params.means[0, 0], group=1).p < 1e-9
