import numpy as np
import pandas as pd
import pytest

import em
from em.inference.pooling import pool_estimates

smf = pytest.importorskip("statsmodels.formula.api")


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=200), rng.choice(["a", "b", "c"], 200)
    y = x + (site == "b") + rng.normal(size=200)
    paid = np.where(y + rng.logistic(size=200) > 0, "yes", "no")
    table = pd.DataFrame({"x": x, "site": site, "y": y, "paid": paid})
    return em.impute(em.fit(em.GaussianCopula(), table.mask(rng.random((200, 4)) < 0.2)), 5).tables


def pool_by_hand(fits):
    estimates, variances = np.array([(fit.params, fit.bse**2) for fit in fits]).swapaxes(0, 1)
    total = variances.mean(axis=0) + (1 + 1 / len(fits)) * estimates.var(axis=0, ddof=1)
    return np.c_[estimates.mean(axis=0), np.sqrt(total)]


def test_rubins_rules_match_mice():
    # mice::pool.scalar(c(1.1, 1.4, 0.9, 1.3), c(0.04, 0.05, 0.045, 0.05), n = 51, k = 1)
    estimates, variances = (
        pd.DataFrame([1.1, 1.4, 0.9, 1.3]),
        pd.DataFrame([0.04, 0.05, 0.045, 0.05]),
    )
    pooled = pool_estimates(estimates, variances, 50).iloc[0]
    assert (pooled["estimate"], pooled["se"] ** 2, pooled["df"], pooled["fmi"]) == pytest.approx(
        (1.17500000, 0.10770833, 6.37222396, 0.66223216), rel=1e-6
    )


def test_linear_regression_matches_statsmodels(tables):
    pooled = em.pool_regression(tables, "y", ["site", "x"])
    assert list(pooled.index) == ["(Intercept)", "site: b vs a", "site: c vs a", "x"]
    expected = pool_by_hand([smf.ols("y ~ site + x", table).fit() for table in tables])
    np.testing.assert_allclose(pooled[["estimate", "se"]], expected)


def test_logistic_regression_matches_statsmodels(tables):
    pooled = em.pool_regression(tables, "paid", ["x", "y"])
    coded = [table.assign(paid=(table["paid"] == "yes").astype(int)) for table in tables]
    expected = pool_by_hand([smf.logit("paid ~ x + y", table).fit(disp=0) for table in coded])
    assert pooled.attrs["event"] == "yes"
    np.testing.assert_allclose(pooled[["estimate", "se"]], expected, rtol=1e-6)


def test_group_means_match_an_intercept_in_each_group(tables):
    pooled = em.pool_group_means(tables, "y", "site")
    for site in "abc":
        fits = [smf.ols("y ~ 1", table[table["site"] == site]).fit() for table in tables]
        np.testing.assert_allclose(pooled.loc[site, ["mean", "se"]], pool_by_hand(fits)[0])


@pytest.mark.parametrize(
    ("outcome", "predictors", "message"),
    [
        ("site", ["x"], "exactly two categories"),
        ("y", ["x", "double"], "cannot be told apart"),
        ("sign", ["x"], "odds are infinite"),
        ("y", [], "at least one predictor"),
        ("y", ["absent"], "no column"),
    ],
)
def test_impossible_regressions_get_a_message(tables, outcome, predictors, message):
    extended = [table.assign(double=2 * table["x"], sign=table["x"] > 0) for table in tables]
    with pytest.raises(em.DataError, match=message):
        em.pool_regression(extended, outcome, predictors)
