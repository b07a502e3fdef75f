import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import em
from em.data import example

PENGUIN_COLUMNS = [
    "sex",
    "bill_length_mm",
    "bill_depth_mm",
    "island",
    "flipper_length_mm",
    "body_mass_g",
]
TYPES = {"visits": "count", "spend": "amount", "score": "rating"}


def draw_table(seed, row_count=300, missing_rate=0.1):
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, size=row_count)
    x = rng.normal(3 * groups)
    is_zero = rng.random(row_count) < 0.5 - 0.3 * groups
    frame = pd.DataFrame(
        {
            "plan": np.array(["a", "b", "c"])[rng.binomial(2, 0.3 + 0.4 * groups)],
            "x": 50 + 10 * x,
            "visits": rng.negative_binomial(2, 0.5 - 0.3 * groups),
            "spend": np.where(is_zero, 0, rng.lognormal(2 + groups, 0.5)),
            "score": 1 + rng.binomial(4, 0.3 + 0.4 * groups),
            "y": x / 2 + rng.normal(size=row_count),
            "capped": np.where(rng.random(row_count) < 0.3, 100, rng.normal(60 + 9 * groups, 6)),
        }
    )
    return frame.mask(rng.random(frame.shape) < missing_rate)


def make_model(covariance="full"):
    return em.MixedMixture(2, covariance, TYPES, {"capped": 100})


def compute_naive_loglik(fit, frame):
    params, total = fit.params, 0.0
    for _, row in frame.iterrows():
        densities = params["weights"].copy()
        for k in range(len(densities)):
            point = row[["x", "y"]].to_numpy(float)
            if (seen := ~np.isnan(point)).any():
                covariance = params["covariances"][k][np.ix_(seen, seen)]
                normal = stats.multivariate_normal(params["means"][k][seen], covariance)
                densities[k] *= normal.pdf(point[seen])
            if pd.notna(row["visits"]):
                size = 1 / params["dispersion[visits]"][k]
                success = size / (size + params["rates[visits]"][k])
                densities[k] *= stats.nbinom.pmf(row["visits"], size, success)
            for name, spike in ("spend", 0), ("capped", 100):
                at_spike, location, sd = (
                    params[f"{p}[{name}]"][k] for p in ("spike", "location", "sd")
                )
                others = (
                    stats.norm(location, sd) if spike else stats.lognorm(sd, 0, np.exp(location))
                )
                if pd.notna(row[name]):
                    is_spike = row[name] == spike
                    densities[k] *= at_spike if is_spike else (1 - at_spike) * others.pdf(row[name])
            for index, name in enumerate(fit.categories):
                if pd.notna(row[name]):
                    code = fit.categories[name].index(row[name])
                    densities[k] *= params["probabilities"][k, index, code]
        total += np.log(densities.sum())
    return total


@pytest.fixture(scope="module")
def fit():
    return em.fit(make_model(), draw_table(0))


@pytest.mark.parametrize(("is_complete", "loglik"), [(True, -5577.33423), (False, -5724.80738)])
def test_penguins_match_stepmix(is_complete, loglik):
    frame = example("penguins").frame[PENGUIN_COLUMNS]
    fit = em.fit(em.MixedMixture(3), frame.dropna() if is_complete else frame)
    assert (fit.loglik, fit.n_params) == (pytest.approx(loglik, abs=0.001), 35)


@pytest.mark.slow
def test_loglik_matches_scipy(fit):
    assert fit.loglik == pytest.approx(compute_naive_loglik(fit, fit.data))
    assert fit.n_params == 1 + 2 * (5 + 2 + 3 + 3 + 2) + (4 + 1)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["diag", "tied", "VEV"]))
def test_textbook_em_never_lowers_the_loglik(seed, covariance):
    frame = draw_table(seed, 120)
    fit = em.fit(
        make_model(covariance), frame, start={}, seed=seed, max_iter=25, tol=0, accelerate=None
    )
    assert np.diff([step.loglik for step in fit.trace]).min() > -1e-7


def test_saved_model_predicts_the_same(fit):
    file = io.BytesIO()
    em.save(fit, file)
    loaded = em.load(io.BytesIO(file.getvalue()))
    reversed_frame = fit.data.iloc[:, ::-1]
    assert loaded.predict(reversed_frame) == pytest.approx(fit.memberships)
    assert loaded.log_density(reversed_frame).sum() == pytest.approx(fit.loglik)


@pytest.mark.parametrize(
    "details",
    [
        {"columns": None},
        {"columns": [{"type": "category"}]},
        {"implications": [[0, 9, 1, [0]]]},
        {"implications": "x"},
    ],
)
def test_damaged_details_are_refused(fit, details):
    file = io.BytesIO()
    em.save(fit, file)
    document = json.loads(file.getvalue())
    document["details"] |= details
    with pytest.raises(em.DataError, match="damaged"):
        em.load(io.BytesIO(json.dumps(document).encode()))


def test_marginals_match_simulated_rows(fit):
    simulated = fit.problem.resampler.simulate(fit.working_params, 200, np.random.default_rng(0))
    values = fit.encoding.unstandardize(simulated.rows.values).reshape(-1, len(fit.columns)).T
    for marginal in fit.marginals:
        column = values[marginal.column][~np.isnan(values[marginal.column])]
        overall = marginal.mix(fit.mixing_weights[None])
        if fit.columns[marginal.column] in fit.categories:
            frequencies = np.bincount(column.astype(int)) / len(column)
            assert overall.probabilities[0] == pytest.approx(frequencies, abs=0.01)
            continue
        assert (overall.mean[0], overall.sd[0]) == pytest.approx(
            (column.mean(), column.std()), abs=0.03 * column.std()
        )
        points = np.quantile(column, [0.1, 0.5, 0.9], method="lower")
        assert overall.cdf(points)[0] == pytest.approx(
            (column[:, None] <= points).mean(0), abs=0.01
        )


@pytest.mark.slow
def test_standard_errors_agree_with_the_bootstrap():
    fit = em.fit(make_model(), draw_table(1, 800))
    wald, bootstrap = em.intervals(fit).se, em.bootstrap_intervals(fit, 150).se
    for name, errors in wald.items():
        assert errors == pytest.approx(bootstrap[name], rel=0.3), name


def test_one_amount_matches_the_closed_form():
    amounts = np.r_[np.zeros(30), np.random.default_rng(0).lognormal(3, 0.8, 70)]
    fit = em.fit(em.MixedMixture(1, types={"spend": "amount"}), pd.DataFrame({"spend": amounts}))
    logs = np.log(amounts[30:])
    expected = {"spike[spend]": 0.3, "location[spend]": logs.mean(), "sd[spend]": logs.std()}
    assert {name: fit.params[name][0] for name in expected} == pytest.approx(expected)
    assert em.standard_errors(fit)["location[spend]"][0] == pytest.approx(
        logs.std() / 70**0.5, 1e-4
    )


def test_group_that_is_all_zeros_keeps_the_other_standard_errors():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": np.r_[rng.normal(25, 3, 100), rng.normal(60, 5, 100)],
            "dose": np.r_[np.zeros(100), rng.lognormal(3, 0.3, 100)],
        }
    )
    fit = em.fit(em.MixedMixture(2, types={"dose": "amount"}), frame)
    errors = em.standard_errors(fit)
    assert np.isnan(errors["location[dose]"]).tolist() == [True, False]
    assert errors["means"][0, 0] == pytest.approx(frame["age"][:100].std(ddof=0) / 10, rel=1e-3)


def test_ordinal_classes_match_direct_optimization():
    rng = np.random.default_rng(0)
    shifts = np.array([[0, 0, 0, 0], [1.5, -1, 1, 2]])[rng.integers(2, size=400)]
    codes = np.digitize(shifts + rng.normal(size=shifts.shape), [-0.5, 0.5, 1.5])
    fit = em.fit(em.LatentClasses(2, ordinal=True), codes)

    def compute_loss(vector):
        curves = np.c_[np.zeros(4), vector[5:].reshape(4, 3)]
        logits = curves + np.array([np.zeros(4), vector[1:5]])[..., None] * np.arange(4)
        log_densities = special.log_softmax(logits, axis=-1)[:, np.arange(4), codes].sum(axis=-1)
        return -special.logsumexp(log_densities.T + special.log_softmax([0, vector[0]]), 1).sum()

    direct = optimize.minimize(compute_loss, np.r_[0, 1, -1, 1, 1, np.zeros(12)])
    assert (fit.loglik, fit.n_params) == (pytest.approx(-direct.fun, abs=1e-4), 17)
    steps = 1e-3 * np.eye(17)
    gradients = [
        optimize.approx_fprime(direct.x + step, compute_loss, 1e-6) for step in (*steps, *-steps)
    ]
    hessian = np.subtract(gradients[:17], gradients[17:]) / 2e-3
    expected = np.linalg.inv(hessian)[0, 0] ** 0.5 * fit.params.weights.prod()
    assert em.standard_errors(fit).weights[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"x": "money"}}, "must be one of"),
        ({"types": {"z": "count"}}, "lacks"),
        ({"types": {"x": "count"}}, "whole number"),
        ({"types": {"y": "amount"}}, "cannot be below 0"),
        ({"types": {"plan": "measurement"}}, "not a number"),
        ({"spikes": {"x": float("nan")}}, "finite"),
        ({"covariance": "oval"}, "covariance"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(em.DataError, match=message):
        em.fit(em.MixedMixture(2, **options), draw_table(0))
