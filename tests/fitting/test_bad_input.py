"""Whatever goes in, a valid fit or a DataError comes out."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import em
from em.engine.covariances import COVARIANCE_CODES
from em.models.covariance_names import COVARIANCE_TYPES
from tests.references import read_real_data

GOOD = pd.DataFrame({"x": np.sin(np.arange(40)), "y": np.cos(np.arange(40) * 3)})
GMM = em.GaussianMixture(2)


def make_coin_frame(heads, tosses):
    return pd.DataFrame({"won": heads, "played": tosses})


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (GMM, GOOD.iloc[:0], {}, "nothing to fit"),
        (GMM, GOOD.assign(name="a"), {}, "Row 1 of column “name” holds “a”"),
        (
            GMM,
            GOOD.assign(y=GOOD.y.mask(GOOD.index == 6, np.inf)),
            {},
            "Row 7 of column “y” holds inf",
        ),
        (GMM, GOOD.assign(when=pd.Timestamp(2020, 1, 1)), {}, "“when” does not hold plain numbers"),
        (GMM, GOOD.iloc[:7], {}, "at least 8 rows"),
        (GMM, GOOD[["x", "x"]], {}, "“x” appears twice"),
        (GMM, GOOD * 0, {}, "“x” cannot be fitted: it is the same in every row"),
        (GMM, np.zeros((300, 101)), {}, "100 columns"),
        (GMM, np.zeros((2, 2, 2)), {}, "rows and columns"),
        (GMM, GOOD, {"weights": -GOOD.index}, "Row 2 of column “frequency”"),
        (GMM, GOOD, {"scales": {"x": "log"}}, "Row 1 of column “x”.*log scale"),
        (GMM, GOOD, {"start": {"means": [1, 2, 3]}}, "2 × 2 numbers"),
        (GMM, GOOD, {"start": {"weights": [0.9, 0.9]}}, "sum to 1"),
        (GMM, GOOD, {"start": {"mu": 1}}, "no parameter “mu”"),
        (GMM, GOOD, {"accelerate": "px"}, "Student-t"),
        (em.Normal(), np.where(np.eye(2)[np.arange(40) % 2], GOOD, np.nan), {}, "have both"),
        (
            em.CoinMixture(2),
            make_coin_frame([5, 11], 10),
            {},
            "Row 2 of column “won” holds 11.*“played”",
        ),
        (
            em.CoinMixture(2),
            make_coin_frame([5, 2.5], 10),
            {},
            "Row 2 of column “won”.*whole number",
        ),
        (em.CoinMixture(2), make_coin_frame([0, 1, 2, 1], 2), {}, "cannot be told apart"),
        (em.CoinMixture(3), make_coin_frame([5, 9], 10), {}, "at least 3 rows"),
        (em.PoissonMixture(2), [1, -2, 3], {}, "Row 2 of column 1"),
        (em.LatentClasses(2), GOOD > 0, {}, "cannot be told apart"),
        (em.HiddenMarkov(2), GOOD, {"sequences": GOOD.index}, "one row"),
    ],
)
def test_the_message_names_the_cause(model, data, options, message):
    with pytest.raises(em.DataError, match=message):
        em.fit(model, data, **options)


def test_a_k_that_fails_carries_its_reason():
    table = em.choose_k(
        em.CoinMixture(), make_coin_frame([0, 3, 1, 3, 0, 2], 3), ks=[1, 2, 3]
    ).table
    assert table["bic"].notna().tolist() == [True, True, False]
    assert "cannot be told apart" in table["problem"][2]


def test_progress_can_cancel():
    def cancel(fraction, text):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        em.choose_k(GMM, read_real_data("faithful"), progress=cancel)


def test_the_package_loads_no_heavy_library():
    heavy = "{'streamlit', 'plotly', 'numba', 'scipy.stats'}"
    code = f"import em, sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def make_strange_table(rng, d):
    n = int(rng.choice([1, 2, 3, 5, 9, 20, 60]))
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n) * 10.0 ** rng.choice([-300, -140, -12, 12, 140, 300]),
        lambda: rng.normal(size=n) + 10.0 ** rng.integers(6, 18),
        lambda: rng.integers(0, rng.choice([1, 2, 4, 30, 10**12]), n),
        lambda: rng.standard_cauchy(n) ** 5,
        lambda: np.arange(n),
        lambda: (np.arange(n) == 0) * 1e6,
    ]
    whole = rng.random() < 0.4
    values = np.column_stack([kinds[rng.choice([3, 5, 6] if whole else 7)]() for _ in range(d)])
    return np.where(rng.random(values.shape) < rng.choice([0, 0, 0.1, 0.7]), np.nan, values)


def choose_basic_model(k, d, seed, rng):
    return [
        (em.CoinMixture(k, bool(seed % 2)), 2),
        (em.PoissonMixture(k), 1),
        (em.Normal(monte_carlo=bool(seed % 2)), d),
        (em.Normal(known_covariance=np.eye(d)), d),
        (em.GaussianMixture(k, rng.choice(list(COVARIANCE_TYPES))), d),
        (em.GaussianMixture(k), d),
        (em.StudentMixture(k), d),
        (em.LatentClasses(k), d + 2),
        (em.HiddenMarkov(k), d),
        (em.HiddenMarkov(k, "poisson"), 1),
        (em.HiddenMarkov(k, "categorical"), d),
    ][rng.integers(11)]


def choose_extended_model(k, d, seed, rng):
    noise = rng.choice(["independent", "autoregressive", "vector_autoregressive", "random_walk"])
    switching = rng.choice(["level", "variance", "both"])
    return [
        (em.CoinMixture(k, overdispersed=True), 2),
        (em.PoissonMixture(k, overdispersed=True), 1),
        (em.GaussianMixture(k, rng.choice(COVARIANCE_CODES), standardize=bool(seed % 2)), d),
        (em.MixedMixture(k, rng.choice(["diag", "full"])), d),
        (em.GaussianCopula(), d),
        (em.LatentClasses(k, ordinal=True), d + 2),
        (em.HiddenMarkov(k, "negative_binomial"), 1),
        (em.MarkovRegression(k, switching=switching, noise=noise, heavy_tails=seed % 3 == 0), d),
    ][rng.integers(8)]


def fit_strange_table(choose_model, seed):
    rng = np.random.default_rng(seed)
    model, d = choose_model(int(rng.integers(1, 4)), int(rng.choice([1, 2, 3, 7])), seed, rng)
    values = make_strange_table(rng, d)
    values = np.sort(values, axis=1) if isinstance(model, em.CoinMixture) else values
    weights = rng.choice([0, 0.5, 1, 1000], len(values)) if rng.random() < 0.2 else None
    return em.fit(model, values, weights=weights, start={} if rng.random() < 0.2 else None)


BASIC_REGRESSION_SEEDS = [
    7921,  # a move that pays off only after its first short run
    503026,  # states so far apart that their densities underflow
    2000934,  # so many missing cells that the likelihood has no maximum
]
EXTENDED_REGRESSION_SEEDS = [
    699,  # Student-t noise whose scale is on its floor
    405,  # a column whose variance underflows
    766,  # a state whose variance is on its floor
    1451,  # a starting dispersion below its bound
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choose_model", "regression_seeds"),
    [
        (choose_basic_model, BASIC_REGRESSION_SEEDS),
        (choose_extended_model, EXTENDED_REGRESSION_SEEDS),
    ],
)
def test_a_strange_table_is_fitted_or_refused(choose_model, regression_seeds):
    success_count = 0
    for seed in [*regression_seeds, *range(400)]:
        try:
            fit = fit_strange_table(choose_model, seed)
        except em.DataError:
            continue
        assert_valid_fit(fit)
        success_count += 1
    assert success_count >= 100


def assert_valid_fit(fit):
    assert np.isfinite(fit.bic) and np.isfinite([step.loglik for step in fit.trace]).all()
    assert all(np.isfinite(value).all() for value in fit.params.values())
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)
    if not fit.model.monte_carlo:  # A trillion tosses leave only two decimals.
        # The log-factorials in the offset cancel against terms of their own size.
        tolerance = 0.01 + 1e-15 * abs(fit.loglik) + 2e-15 * abs(fit.prepared.offset)
        assert (np.diff([step.loglik for step in fit.trace]) > -tolerance).all()


def test_groups_that_come_out_the_same_are_noted():
    fit = em.fit(em.CoinMixture(2), make_coin_frame([5, 5, 4, 6], 10))
    assert "came out the same" in fit.notes[0]
