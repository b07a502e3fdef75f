"""Clusters and Sequences on columns with a limit of measurement."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import em

INPUTS = Path(__file__).parent / "inputs"


def read_censored(table, column, limit):
    cells = table[column].round(3).astype(str).mask(table[column] < limit, f"<{limit}")
    return em.read_table(io.BytesIO(table.assign(**{column: cells}).to_csv(index=False).encode()))


def test_a_detection_limit_makes_no_groups_and_keeps_the_correlation():
    analysis = em.run_analysis(
        INPUTS / "below_detection_limit.csv", em.AnalysisSpec(mode="clusters")
    )
    assert analysis.group_count == 1
    assert analysis.fit.data.corr().loc["lead", "zinc"] == pytest.approx(0.81, abs=0.04)


def test_overflowing_wells_are_one_group():
    analysis = em.run_analysis(INPUTS / "overflow_wells.csv", em.AnalysisSpec(mode="clusters"))
    assert analysis.group_count == 1
    assert analysis.fit.data["absorbance"].mean() == pytest.approx(2.96, abs=0.04)


@pytest.mark.slow
def test_a_censored_row_belongs_to_each_group_by_its_share_of_the_tail():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(10, 1, 700), rng.normal(14, 3, 700)]
    table = read_censored(pd.DataFrame({"a": values}), "a", 9.5)
    analysis = em.run_analysis(
        table, em.AnalysisSpec(mode="clusters", group_count=2, shape="full", try_log=False)
    )
    (marginal,) = analysis.fit.marginals
    masses = analysis.shares * stats.norm.cdf(9.5, marginal.mean, marginal.sd)
    memberships = analysis.memberships[table.frame["a"].isna()]
    assert abs(memberships - masses / masses.sum()).max() < 0.06
    assert memberships[0].min() > 0.05 and len(set(analysis.labels[table.frame["a"].isna()])) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["clusters", "sequences"])
def test_a_group_that_is_half_censored_keeps_its_mean_and_spread(mode):
    rng = np.random.default_rng(0)
    is_high = np.arange(800) // 50 % 2
    table = pd.DataFrame(
        rng.normal(size=(800, 2)) + [10, 0] + 6 * is_high[:, None], columns=["a", "b"]
    )
    spec = em.AnalysisSpec(mode=mode, group_count=2)
    marginal = em.run_analysis(read_censored(table, "a", 10), spec).fit.marginals[0]
    low = table["a"][is_high == 0]
    assert (marginal.mean[0], marginal.sd[0]) == pytest.approx((low.mean(), low.std()), abs=0.12)
