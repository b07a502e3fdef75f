import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import em
from em.inference import diagnostics
from tests.references import read_real_data


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abc")), min_size=2, max_size=40))
def test_adjusted_rand_matches_scikit_learn(rows):
    a, b = zip(*rows, strict=True)
    assert diagnostics.compute_adjusted_rand_index(a, b) == pytest.approx(adjusted_rand_score(a, b))


def test_cutoffs_are_where_the_groups_cross():
    fit = em.fit(em.GaussianMixture(2), read_real_data("faithful")[["waiting"]])
    (cutoff,) = diagnostics.find_cutoffs(fit)
    assert fit.predict([cutoff.value])[0] == pytest.approx([0.5, 0.5], abs=1e-6)
    coins = em.fit(em.CoinMixture(2), read_real_data("betablocker")[["deaths", "patients"]])
    joint = coins.params.weights * stats.binom.pmf(np.arange(201)[:, None], 200, coins.params.p)
    assert diagnostics.find_cutoffs(coins, 200) == [(joint.argmax(axis=1).argmax(), 0, 1)]


@pytest.mark.parametrize(
    ("model", "draw", "odd"),
    [
        (em.GaussianMixture(2), lambda rng, g: rng.normal(12 * g, 1, (2, len(g))).T, [6, 6]),
        (em.PoissonMixture(2), lambda rng, g: rng.poisson(2 + 90 * g)[:, None], [30]),
        (
            em.CoinMixture(2),
            lambda rng, g: np.c_[rng.binomial(99, 0.1 + 0.8 * g), 0 * g + 99],
            [50, 99],
        ),
    ],
)
def test_a_row_between_groups_fits_none(model, draw, odd):
    rows = np.r_[draw(np.random.default_rng(0), np.arange(400) % 2), [odd]]
    assert diagnostics.find_misfit_rows(em.fit(model, rows)).tolist() == [400]


def test_one_scale_is_told_from_types():
    rng = np.random.default_rng(0)
    group, words = rng.integers(3, size=900), np.array(["Disagree", "Neutral", "Agree"])
    ladder = em.fit(
        em.LatentClasses(3), words[rng.binomial(2, 0.1 + 0.4 * group[:, None], (900, 6))]
    )
    types = em.fit(
        em.LatentClasses(3), rng.binomial(2, 0.1 + 0.8 * (group[:, None] == np.arange(6) % 3))
    )
    assert ladder.categories[0] == tuple(words)
    assert diagnostics.is_single_scale(ladder) and not diagnostics.is_single_scale(types)


def test_the_likelihood_on_a_log_scale_includes_the_jacobian():
    income = pd.Series(np.random.default_rng(0).lognormal(10, 0.8, 1000), name="income")
    fit, logs = em.fit(em.GaussianMixture(1), income, scales={"income": "log"}), np.log(income)
    expected = stats.lognorm.logpdf(income, logs.std(ddof=0), scale=np.exp(logs.mean())).sum()
    assert fit.loglik == pytest.approx(expected)


def test_the_criteria_follow_their_definitions():
    choice = em.choose_k(em.GaussianMixture(), read_real_data("faithful"), ks=[2])
    fit, row = choice.best, choice.table.iloc[0]
    assert row["icl"] == pytest.approx(2322.7047, abs=0.01)  # mclust's icl() at this optimum
    assert row["adjusted_bic"] == pytest.approx(2260.5279 + 11 * np.log(274 / 24), abs=1e-3)
    assert row["entropy"] == pytest.approx(1 - stats.entropy(fit.memberships.T, base=2).mean())
    assert row["smallest_group"] == pytest.approx(96.7974, abs=1e-3)
