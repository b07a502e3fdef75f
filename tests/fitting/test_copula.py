import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import em
from em.models.kernels.latent_gibbs import GibbsSampler, LatentRows
from em.models.kernels.truncated_normal import compute_truncated_quantiles
from em.models.margins import ContinuousMargin, NominalMargin, OrdinalMargin, load_margins


def draw_latent(row_count, correlation=0.6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], row_count).T, rng


def get_latent_correlation(fit):
    covariance = fit.params.covariance
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


@pytest.fixture(scope="module")
def mixed_table():
    (x, y), rng = draw_latent(300)
    site = rng.choice(["north", "south", "east"], 300)
    table = pd.DataFrame(
        {
            "level": 10 + x + 8 * (site == "south") - 8 * (site == "east"),
            "dose": np.where(y < -0.5, "<0.6", np.exp(y).astype(str)),
            "site": site,
            "often": np.array(["never", "sometimes", "always"])[
                np.searchsorted([-0.4, 0.6], y + x)
            ],
            "paid": x + rng.normal(size=300) > 0,
        }
    )
    return table.mask(rng.random(table.shape) < 0.15)


@pytest.mark.parametrize("bounds", [(-1, 0.5), (2, np.inf), (-np.inf, -3), (20, 21), (-31, -30)])
def test_truncated_quantiles_match_scipy(bounds):
    levels = np.array([0.1, 0.5, 0.9])
    lower, upper = 3 + 2 * np.array(bounds)
    quantiles, _ = compute_truncated_quantiles(np.array(3.0), np.array(2.0), lower, upper, levels)
    expected = stats.truncnorm.ppf(levels, *bounds, loc=3, scale=2)
    np.testing.assert_allclose(np.sort(quantiles), expected, rtol=1e-9)


def test_gibbs_draws_match_rejection_sampling():
    rng = np.random.default_rng(0)
    mean = np.array([0.2, -0.1, 0.4])
    covariance = np.array([[1, 0.6, 0.3], [0.6, 2, -0.5], [0.3, -0.5, 1.5]])
    lower, upper = np.array([0.5, -np.inf, -np.inf]), np.array([1.5, 0, np.inf])
    proposals = rng.multivariate_normal(mean, covariance, 400_000)
    accepted = proposals[((lower < proposals) & (proposals < upper)).all(axis=1)]

    rows = LatentRows(lower[:, None], upper[:, None])
    params = em.Params(mean=mean, covariance=covariance).take(None)
    sampler = GibbsSampler(rows, rows.make_state(1, 20_000), params, rng)
    log_bounds = [sampler.sweep() for _ in range(10)][-1]
    draws = sampler.state[0, :, 0].T
    np.testing.assert_allclose(draws.mean(axis=0), accepted.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(accepted.T), atol=0.05)
    log_probability = np.log(len(accepted) / len(proposals))
    assert log_probability - 0.2 < log_bounds.mean() < log_probability


def test_normal_columns_give_exact_em():
    values, rng = draw_latent(400)
    table = pd.DataFrame(values.T * [3, 1]).mask(rng.random((400, 2)) < 0.2)
    copula, normal = em.fit(em.GaussianCopula(), table), em.fit(em.Normal(), table)
    assert copula.converged and copula.loglik == pytest.approx(normal.loglik, abs=0.05)
    assert copula.n_params == normal.n_params
    np.testing.assert_allclose(copula.fill(table), normal.fill(table), atol=0.06)


def test_binary_columns_give_the_tetrachoric_correlation():
    (x, y), _ = draw_latent(600)
    table = pd.DataFrame({"a": np.where(x > 0.3, "yes", "no"), "b": (y > -0.4).astype(int)})
    corner = stats.norm.ppf([(x <= 0.3).mean(), (y <= -0.4).mean()])
    both = ((x <= 0.3) & (y <= -0.4)).mean()
    expected = optimize.brentq(
        lambda r: stats.multivariate_normal.cdf(corner, cov=[[1, r], [r, 1]]) - both, 0, 0.95
    )
    fit = em.fit(em.GaussianCopula(), table)
    assert get_latent_correlation(fit) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("sign", ["<", ">"])
def test_a_censored_column_gives_scipys_censored_fit(sign):
    values = np.random.default_rng(1).normal(50, 4, 400)
    is_censored = values < 49 if sign == "<" else values > 49
    column = pd.Series(values, dtype=object).mask(is_censored, f"{sign} 49")
    side = {"left" if sign == "<" else "right": np.full(is_censored.sum(), 49.0)}
    mean, sd = stats.norm.fit(stats.CensoredData(values[~is_censored], **side))
    (marginal,) = em.fit(em.GaussianCopula(), column).marginals
    assert (marginal.mean[0], marginal.sd[0]) == pytest.approx((mean, sd), abs=0.1)


@pytest.mark.parametrize(
    ("transform", "power", "knot_count"),
    [(lambda z: 170 + 9 * z, 1, 2), (lambda z: np.exp(z), 0, 2), (lambda z: np.sinh(2 * z), 1, 7)],
)
def test_the_margin_is_found_when_missingness_depends_on_another_column(
    transform, power, knot_count
):
    (x, y), rng = draw_latent(500, 0.8)
    table = pd.DataFrame(
        {"x": x, "y": np.where(x + 0.3 * rng.normal(size=500) > 0.4, np.nan, transform(y))}
    )
    margin = load_margins(em.fit(em.GaussianCopula(), table, max_iter=0, tol=0).encoding)[1]
    assert margin.power == power and (len(margin.knots) > 2) == (knot_count > 2)


def test_each_kind_of_column_gets_its_margin(mixed_table):
    fit = em.fit(em.GaussianCopula(), mixed_table)
    level, dose, *others = load_margins(fit.encoding)
    assert level.is_normal  # Its three modes are the sites'.
    assert isinstance(dose, ContinuousMargin) and dose.power == 0
    assert [type(margin) for margin in others] == [NominalMargin, OrdinalMargin, OrdinalMargin]
    assert fit.categories["often"] == ("never", "sometimes", "always")


def test_a_category_and_the_column_that_reveals_it_are_drawn_together(mixed_table):
    fit = em.fit(em.GaussianCopula(), mixed_table)
    both_missing = mixed_table[["level", "site"]].isna().all(axis=1)
    drawn = pd.concat(table[both_missing] for table in em.impute(fit).tables)
    centres = drawn["site"].map({"north": 10, "south": 18, "east": 2})
    assert both_missing.sum() > 3 and abs(drawn["level"] - centres).max() < 4.5
    assert drawn.groupby(level=0)["site"].nunique().min() > 1


def test_a_binary_column_that_splits_another_shifts_its_mean():
    rng = np.random.default_rng(0)
    treated = rng.integers(2, size=200)
    response = 30 + 50 * treated + rng.normal(0, 3, 200)
    table = pd.DataFrame({"treated": treated, "response": np.r_[[np.nan] * 40, response[40:]]})
    filled = em.fit(em.GaussianCopula(), table).fill(table)["response"]
    assert abs(filled - 30 - 50 * treated)[:40].max() < 1.5


def test_two_codings_of_one_fact_are_imputed_alike():
    (x, y), rng = draw_latent(400)
    grade = np.searchsorted([-0.5, 0.5], y) + 1
    table = pd.DataFrame({"x": x, "grade": grade, "passed": np.where(grade > 1, "yes", "no")})
    table["label"] = np.array(["third", "second", "first"])[grade - 1]
    masked = table.mask(rng.random(table.shape) < 0.2)
    fit = em.fit(em.GaussianCopula(), masked)
    codings = ["grade", "passed", "label"]
    for completed in em.impute(fit, m=5).tables:
        assert len(completed[codings].drop_duplicates()) == 3
    has_evidence = masked[["grade", "label"]].notna().any(axis=1)
    assert (fit.fill(masked)[codings] == table[codings])[has_evidence].all(axis=None)


def test_zeros_are_imputed_as_often_as_they_occur():
    (x, y), rng = draw_latent(600)
    spending = np.where(y < 0, 0, np.expm1(y))
    is_missing = rng.random(600) < 0.4
    table = pd.DataFrame({"x": x, "spending": np.where(is_missing, np.nan, spending)})
    tables = em.impute(em.fit(em.GaussianCopula(), table)).tables
    imputed = pd.concat(each["spending"][is_missing] for each in tables)
    assert imputed.min() == 0 and (imputed == 0).mean() == pytest.approx(0.5, abs=0.06)


def test_frequencies_count_as_repeated_rows():
    (x, y), _ = draw_latent(3000)
    table = pd.DataFrame({"a": x.round().clip(-2, 2), "b": y.round().clip(-1, 1)})
    counts = table.value_counts().reset_index()
    weighted = em.fit(em.GaussianCopula(), counts[["a", "b"]], weights=counts["count"])
    assert weighted.n_rows == 3000
    assert get_latent_correlation(weighted) == pytest.approx(0.6, abs=0.04)


@pytest.mark.slow
def test_the_monte_carlo_error_is_the_spread_between_seeds():
    (x, y), _ = draw_latent(150)
    table = pd.DataFrame({"x": x, "y": y.round().clip(-1, 1)})
    fits = [em.fit(em.GaussianCopula(draws=20), table, seed=seed) for seed in range(40)]
    spread = np.std([fit.params.covariance[0, 1] for fit in fits])
    assert 0.7 < np.mean([fit.mc_error.covariance[0, 1] for fit in fits]) / spread < 1.4
    assert all(fit.mc_error.mean[0] == 0 for fit in fits)


@pytest.mark.parametrize(
    "function",
    [
        em.intervals,
        em.standard_errors,
        em.bootstrap_intervals,
        em.another_group_test,
        lambda fit: em.mean_test(fit, "level", 0),
        lambda fit: em.correlation_test(fit, "level", "dose"),
        lambda fit: em.choose_k(fit.model, fit.data),
    ],
)
def test_likelihood_inference_is_refused_with_a_message(mixed_table, function):
    with pytest.raises(em.DataError):
        function(em.fit(em.GaussianCopula(), mixed_table, max_iter=2))


def test_a_saved_copula_fills_new_rows_alike(mixed_table):
    fit, file = em.fit(em.GaussianCopula(), mixed_table), io.BytesIO()
    em.save(fit, file)
    loaded = em.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.fill(mixed_table[:20]), fit.fill(mixed_table[:20]))
    document = json.loads(file.getvalue())
    document["details"]["margins"][0]["knots"].reverse()
    with pytest.raises(em.DataError, match="margins"):
        em.load(io.BytesIO(json.dumps(document).encode()))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": ["<1"] * 20}, "too few measured values"),
        ({"a": [f"id{i}" for i in range(60)]}, "different answers"),
        ({"a": [1.0, 2.0], "b": [2.0, 1.5]}, "at least 4 rows"),
    ],
)
def test_unusable_tables_get_a_message(table, message):
    with pytest.raises(em.DataError, match=message):
        em.fit(em.GaussianCopula(), pd.DataFrame(table))
