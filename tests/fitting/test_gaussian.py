"""Gaussian and Student-t groups against scikit-learn, and on tables that mislead a search."""

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

import em
from em.inference.diagnostics import find_downweighted_rows
from tests.references import read_fitting_input, read_real_data


def compute_accuracy(fit, truth):
    same = (fit.memberships.argmax(axis=1) + 1 == truth).mean()
    return max(same, 1 - same)


def fit_automatically(rows):
    return em.choose_k(em.GaussianMixture(), rows).best


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("n", [150, 40_000])
def test_iterations_equal_scikit_learns(shape, n):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(n, 3)) + 3 * np.eye(3)[rng.integers(3, size=n)]) * [1, 2, 3] + 10
    weights, means = np.array([0.2, 0.3, 0.5]), rows[:3]
    identity = {
        "full": np.array([np.eye(3)] * 3),
        "tied": np.eye(3),
        "diag": np.ones((3, 3)),
        "spherical": np.ones(3),
    }
    start = {"weights": weights, "means": means, "covariances": identity["full"]}
    fit = em.fit(
        em.GaussianMixture(3, shape), rows, start=start, max_iter=12, tol=0, accelerate=None
    )
    for iterations in (1, 12):
        peer = GaussianMixture(
            3, covariance_type=shape, max_iter=iterations, tol=0, reg_covar=0, init_params="random",
            weights_init=weights, means_init=means, precisions_init=identity[shape],
        ).fit(rows)  # fmt: skip
        step = fit.trace[iterations]
        full = step.params.covariances
        own = {
            "full": full,
            "tied": full[0],
            "diag": full.diagonal(0, 1, 2),
            "spherical": full[:, 0, 0],
        }
        np.testing.assert_allclose(step.params.weights, peer.weights_, atol=1e-9)
        np.testing.assert_allclose(step.params.means, peer.means_, atol=1e-9, rtol=0)
        np.testing.assert_allclose(own[shape], peer.covariances_, atol=1e-9, rtol=0)
        assert step.loglik / n == pytest.approx(peer.score(rows), abs=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(x=t.x * 1e-6),
        lambda t: t.assign(x=t.x * 1e9),
        lambda t: t.assign(x=t.x + 1.7e9),
        lambda t: t.astype("float32"),
        lambda t: t.sample(frac=1, random_state=0),
    ],
)
def test_units_offsets_and_order_change_nothing(change):
    table = read_fitting_input("two_groups")
    plain, rows = fit_automatically(table[["x", "noise"]]), change(table[["x", "noise"]])
    assert plain.model.k == 2 and compute_accuracy(plain, table.group) >= 0.99
    np.testing.assert_allclose(
        fit_automatically(rows).memberships, plain.memberships[rows.index], atol=1e-5
    )


@pytest.mark.parametrize("method", ["auto", None])
def test_slow_convergence_is_not_mistaken_for_the_end(method):
    fit = em.fit(em.GaussianMixture(2), read_fitting_input("slow_overlap"), accelerate=method)
    assert fit.loglik == pytest.approx(-2124.7864, abs=1e-3)
    assert sorted(fit.params.weights) == pytest.approx([0.373, 0.627], abs=1e-3)


def test_reaching_max_iter_is_not_converging():
    fit = em.fit(
        em.GaussianMixture(2), read_fitting_input("slow_overlap"), max_iter=5, accelerate=None
    )
    assert not fit.converged


def test_ratings_do_not_become_spikes():
    ratings = read_fitting_input("ratings_one_group")
    assert fit_automatically(ratings).model.k == 1
    typed_in = ratings.astype(float)
    typed_in.iloc[0] = 3.21
    assert fit_automatically(typed_in).model.k == 1


@pytest.mark.parametrize("seed", range(12))
def test_one_group_is_a_possible_answer(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=([60, 150, 400][seed % 3], 1 + seed % 4))
    assert fit_automatically(rows.round(1) if seed % 2 else rows).model.k == 1


@pytest.mark.parametrize(
    "order", [["north", "south", "total", "year"], ["year", "total", "north", "south"]]
)
def test_total_and_constant_columns_are_left_out(order):
    fit = fit_automatically(read_fitting_input("total_and_constant")[order])
    assert (fit.model.k, fit.columns) == (2, ("north", "south"))
    assert "worked out from “north” and “south”" in fit.left_out["total"]
    assert "same in every row" in fit.left_out["year"]


@pytest.mark.parametrize("gaps", [0, 0.6])
def test_a_rounded_copy_in_other_units_is_left_out(gaps):
    rows = read_real_data("penguins").select_dtypes("number").drop(columns="year")
    rows["pounds"] = (rows["body_mass_g"] / 453.6).round(2)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < gaps)
    assert em.fit(em.Normal(), rows).left_out == {"pounds": "it repeats “body_mass_g”"}


def test_tight_and_far_groups():
    fit = fit_automatically(read_fitting_input("tight_and_far"))
    assert (fit.model.k, fit.columns) == (2, ("x", "y"))
    assert fit.loglik == pytest.approx(1139.659, abs=1e-3)
    np.testing.assert_allclose(np.sqrt(fit.params.covariances.diagonal(0, 1, 2)), 0.01, rtol=0.2)


def test_a_rare_group_is_kept():
    fit = fit_automatically(read_fitting_input("rare_group"))
    assert fit.model.k == 3
    assert np.bincount(fit.memberships.argmax(axis=1)).min() == 15


@pytest.mark.parametrize("seed", range(3))
def test_a_group_too_rare_for_the_sample_is_kept(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(150_000, 2))
    rows[:60_000] += [5, 0]
    rows[-12:] = rng.normal([2, 9], 0.4, (12, 2))
    assert np.bincount(fit_automatically(rows).memberships.argmax(axis=1)).min() == 12


def test_no_row_needs_to_be_complete():
    table = read_fitting_input("no_complete_row")
    fit = fit_automatically(table.drop(columns="group"))
    assert (fit.model.k, fit.n_rows) == (2, 200)
    assert compute_accuracy(fit, table.group) >= 0.99


def test_a_collapsing_start_is_refused_with_its_trace():
    rows = read_real_data("faithful")
    start = {"means": [rows.iloc[0], rows.mean()], "covariances": [1e-6 * np.eye(2), rows.cov()]}
    with pytest.raises(em.Collapsed, match="false answer") as caught:
        em.fit(em.GaussianMixture(2), rows, start=start)
    assert caught.value.trace[1].params.weights[0] == pytest.approx(1 / 272, rel=0.01)


def test_runners_up_are_other_known_optima():
    search = em.fit(em.GaussianMixture(3), read_real_data("faithful")).search
    assert 0 < search.agreed < search.finished < search.starts
    assert round(search.runners_up[0].loglik, 1) == -1119.2


def test_parameter_expansion_reaches_the_same_optimum_sooner():
    rows = np.random.default_rng(0).standard_t(2.5, (400, 2))
    plain, expanded = (
        em.fit(em.StudentMixture(1), rows, start={}, accelerate=a) for a in (None, "px")
    )
    assert expanded.loglik == pytest.approx(plain.loglik, abs=1e-6)
    assert expanded.n_evaluations < plain.n_evaluations
    assert (np.diff([step.loglik for step in expanded.trace]) > -1e-9).all()


@pytest.mark.parametrize("seed", range(10))
def test_student_groups_ignore_outliers(seed):
    rows = read_real_data("faithful")
    clean = em.fit(em.StudentMixture(2), rows).params
    noise = (
        np.random.default_rng(seed).uniform(-10, 10, (14, 2)) * rows.std().to_numpy()
        + rows.mean().to_numpy()
    )
    fit = em.fit(em.StudentMixture(2), pd.concat([rows, pd.DataFrame(noise, columns=rows.columns)]))
    deviations = np.sqrt(clean.covariances.diagonal(0, 1, 2))
    assert (abs(fit.params.means - clean.means) < 0.3 * deviations).all()
    marked = find_downweighted_rows(fit)
    assert (marked >= 272).sum() >= 12 and (marked < 272).sum() <= 14


def test_a_column_may_be_constant_within_each_separated_group():
    rng = np.random.default_rng(0)
    is_large = rng.random(300) < 0.5
    rows = pd.DataFrame({"size": rng.normal(8 * is_large), "wheels": 2 + 2 * is_large})
    fit = fit_automatically(rows)
    assert fit.model.k == 2 and compute_accuracy(fit, is_large + 1) == 1
    for each in (fit, em.fit(em.GaussianMixture(2, covariance="full"), rows)):
        assert each.params.covariances[:, 0, 0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("n", [6, 8, 12, 20])
def test_closely_related_columns_of_a_short_table_are_not_copies(n):
    rng = np.random.default_rng(n)
    for _ in range(30):
        height = rng.normal(172, 11, n).round(1)
        rows = np.c_[height, (1.2 * height - 140 + rng.normal(0, 1, n)).round(2)]
        assert not em.fit(em.Normal(), rows).left_out
        assert em.fit(em.Normal(), np.c_[height, (height / 2.54).round(1)]).left_out
