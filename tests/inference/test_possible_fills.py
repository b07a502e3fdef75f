import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import em

MODELS = [em.Normal(), em.GaussianMixture(2, "tied"), em.GaussianCopula()]


def generate_bounded_table(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(120, 1))
    latent = 0.8 * factor + 0.6 * rng.normal(size=(120, 5))
    table = pd.DataFrame(
        {
            "positive": np.exp(latent[:, 0]),
            "count": rng.poisson(np.exp(2 + latent[:, 1])).astype(float),
            "rating": (3 + 1.5 * latent[:, 2]).round().clip(1, 5),
            "percent": 100 / (1 + np.exp(-2 - 2 * latent[:, 3])),
            "dose": np.array([0.5, 1, 4])[np.searchsorted([-0.5, 0.5], latent[:, 4])],
        }
    )
    return table.mask(rng.random(table.shape) < 0.2)


def list_completions(fit, table):
    return [fit.fill(table), *em.fill_intervals(fit), *em.impute(fit, m=3).tables]


@pytest.mark.parametrize("model", MODELS, ids=str)
@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_every_fill_is_possible(model, seed):
    table = generate_bounded_table(seed)
    fit = em.fit(model, table, keep_wild=True)
    for completed in list_completions(fit, table):
        pd.testing.assert_frame_equal(completed.mask(table.isna()), table)
        assert (completed["positive"] > 0).all()
        assert (completed["count"] >= 0).all() and (completed["count"] % 1 == 0).all()
        assert completed["rating"].isin([1, 2, 3, 4, 5]).all()
        assert completed["percent"].between(0, 100).all()
        assert completed["dose"].isin([0.5, 1, 4]).all()


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("decimals", [0, 2])
def test_parts_add_up_to_their_total(model, decimals):
    rng = np.random.default_rng(decimals)
    parts = pd.DataFrame(rng.gamma(2, [20, 5, 60], (300, 3)).round(decimals), columns=list("abc"))
    table = parts.assign(total=parts.sum(axis=1)).mask(rng.random((300, 4)) < 0.25)
    fit = em.fit(model, table)
    one_missing = table.isna().sum(axis=1) == 1
    for completed in fit.fill_with_totals(table), *em.impute(fit, m=3).tables:
        np.testing.assert_allclose(completed[list("abc")].sum(axis=1), completed["total"])
        np.testing.assert_allclose(
            completed[list("abc")][one_missing], parts[one_missing], atol=1e-9
        )
        pd.testing.assert_frame_equal(completed.mask(table.isna()), table)
        assert (completed >= 0).all(axis=None)
        assert decimals or (completed % 1 == 0).all(axis=None)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_no_fill_is_conditioned_on_a_cell_that_was_set_aside(model):
    rng = np.random.default_rng(0)
    height = rng.normal(170, 9, 200)
    table = pd.DataFrame({"height": height, "weight": height - 100 + rng.normal(0, 6, 200)})
    table.loc[3] = 1750, np.nan
    fit = em.fit(model, table)
    assert all(40 < each["weight"][3] < 110 for each in list_completions(fit, table))
    assert fit.fill(table)["height"][3] == 1750
    imputations = em.impute(fit)
    assert np.isnan(imputations.incomplete["height"][3])
    assert imputations.pooled["mean"]["height"] == pytest.approx(height.mean(), abs=0.3)


@pytest.mark.parametrize(("name", "is_capped"), [("weight", False), ("yield (%)", True)])
def test_only_a_percentage_is_capped_at_100(name, is_capped):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-2, 2, 99), 5]
    table = pd.DataFrame({"x": x, name: np.r_[70 + 10 * x[:-1] + rng.normal(size=99), np.nan]})
    fill = em.fit(em.Normal(), table).fill(table)[name].iloc[-1]
    assert fill == pytest.approx(100 if is_capped else 120, abs=1)


@pytest.mark.parametrize("limit", [1, 5])
def test_whole_censored_values_stay_strictly_beyond_their_limit(limit):
    counts = np.random.default_rng(0).negative_binomial(2, 0.2, 300)
    column = pd.DataFrame({"n": np.where(counts < limit, f"<{limit}", counts.astype(str))})
    for completed in list_completions(em.fit(em.GaussianCopula(), column), column):
        assert completed["n"][counts < limit].isin(range(limit)).all()
