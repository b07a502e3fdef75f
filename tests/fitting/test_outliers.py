import numpy as np
import pandas as pd
import pytest

import em
from em.preprocessing.outliers import find_outlier_cells
from tests.references import read_real_data


@pytest.mark.parametrize("row_count", [30, 272, 5000])
@pytest.mark.parametrize("typo", [790, -9999])
def test_a_typo_is_found(row_count, typo):
    values = np.random.default_rng(0).normal(71, 13, row_count)
    values[[3, 7]] = np.nan, typo
    assert find_outlier_cells(values) == [7]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, row_count: 1000 * (1 + rng.pareto(1.5, row_count)),
        lambda rng, row_count: -rng.pareto(1, row_count),
        lambda rng, row_count: rng.lognormal(0, 2, row_count),
        lambda rng, row_count: 50 + rng.standard_t(2, row_count),
    ],
)
@pytest.mark.parametrize("row_count", [20, 500])
def test_a_heavy_tail_is_kept(draw, row_count):
    rng = np.random.default_rng(1)
    assert np.mean([bool(find_outlier_cells(draw(rng, row_count))) for _ in range(300)]) < 0.05


def test_a_distant_group_of_eight_is_kept():
    rng = np.random.default_rng(2)
    assert not find_outlier_cells(np.r_[rng.normal(20, 1, 392), rng.normal(500, 1, 8)])


def test_weights_count_as_repeated_rows():
    values = np.r_[np.arange(60.0, 80), 790]
    assert find_outlier_cells(values, np.r_[np.full(20, 10), 1]) == [20]
    assert not find_outlier_cells(values, np.full(21, 10))
    assert not find_outlier_cells(values, np.r_[np.full(20, 10), 0])


def test_the_rest_of_an_outliers_row_is_fitted():
    frame = pd.DataFrame(np.random.default_rng(3).normal(70, 10, (100, 2)), columns=["x", "y"])
    frame.loc[5, "x"] = np.nan
    expected = em.fit(em.GaussianMixture(1), frame)
    frame.loc[5, "x"] = 790
    fit = em.fit(em.GaussianMixture(1), frame)
    assert (fit.outlier_cells, fit.n_rows) == (((5, "x"),), 100)
    assert fit.loglik == pytest.approx(expected.loglik)
    assert em.fit(em.GaussianMixture(1), frame[["x"]]).set_aside.tolist() == [5]


@pytest.mark.parametrize("typos", [{0: 790}, {0: -790}, {0: 790, 1: 540, 9: 8500}, {5: 1e100}])
def test_typos_are_set_aside_and_can_be_restored(typos):
    frame = read_real_data("faithful").astype(float)
    frame.loc[list(typos), "waiting"] = list(typos.values())
    fit = em.fit(em.GaussianMixture(1), frame)
    assert fit.outlier_cells == tuple((row, "waiting") for row in typos)
    assert f"Row {min(typos) + 1} holds" in fit.notes[0]
    assert not em.fit(em.GaussianMixture(1), frame, keep_wild=True).outlier_cells
