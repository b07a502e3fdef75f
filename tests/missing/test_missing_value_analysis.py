"""The Missing values answer on everyday files, with no setting touched."""

import io
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import em
from em.data import example
from em.reports.files import encode_csv
from em.reports.imputation import stack_imputations
from em.reports.sections import get_report
from tests.references import SHARED

INPUTS = Path(__file__).parent / "inputs"


def analyse(table, **settings):
    return em.run_analysis(table, em.AnalysisSpec(mode="missing", **settings))


@cache
def analyse_input(name):
    return analyse(INPUTS / f"{name}.csv")


def list_completions(analysis):
    return [analysis.filled, *em.impute(analysis.fit, m=5).tables]


def draw_normal_rows(row_count, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.multivariate_normal([2, 4], [[1, 0.5], [0.5, 1]], row_count)
    return pd.DataFrame(values, columns=["x", "y"]), rng


def test_skewed_columns_get_positive_fills_and_unbiased_means():
    analysis = analyse_input("skewed_positive")
    assert all((each[["income", "crp"]] > 0).all(axis=None) for each in list_completions(analysis))
    assert analysis.means[["income", "crp"]].tolist() == pytest.approx([48_589, 3.58], rel=0.04)
    assert "Gaussian copula" in str(analysis.notices)


def test_a_typo_does_not_reach_the_fills_or_the_export():
    analysis = analyse_input("typo_beside_gap")
    assert all(40 < each["Weight (kg)"][3] < 101 for each in list_completions(analysis))
    exported = stack_imputations(analysis, em.impute(analysis.fit)).query("`.imp` > 0")
    for column in "Weight (kg)", "Height (cm)":
        assert exported[column].mean() == pytest.approx(analysis.means[column], abs=0.3)


def test_a_lone_column_gives_its_observed_mean_and_says_so():
    summary = analyse_input("one_column_with_gaps").summary
    assert "64 of 200" in summary and "observed mean is 66.1, uncorrected" in summary


def test_values_below_a_limit_keep_their_correlation():
    analysis = analyse_input("below_detection_limit")
    assert analysis.correlations.loc["lead", "zinc"] == pytest.approx(0.81, abs=0.03)
    assert analysis.means["lead"] == pytest.approx(10.06, abs=0.15)
    assert (analysis.filled["lead"][analysis.table.frame["lead"].isna()] < 10.5).all()


def test_overflowing_wells_are_right_censored():
    analysis = analyse_input("overflow_wells")
    estimates = analysis.means["absorbance"], analysis.sds["absorbance"]
    assert estimates == pytest.approx((2.96, 0.70), abs=0.04)
    assert (analysis.filled["absorbance"] > 3.497).sum() == 82


def test_parts_add_up_to_a_known_total():
    analysis = analyse_input("total_known_parts_missing")
    for each in list_completions(analysis):
        np.testing.assert_allclose(each["a"] + each["b"], each["total"], rtol=1e-12)
    assert analysis.means.tolist() == pytest.approx([59.9, 39.7, 99.6], abs=0.6)


def test_every_kind_of_column_is_used_and_filled():
    path = INPUTS / "mixed_types.csv"
    table = pd.read_csv(path)
    analysis = analyse(path, roles=dict.fromkeys(table, "indicator"))
    for each in list_completions(analysis):
        assert each.notna().all(axis=None)
        for name in "remote", "department", "satisfaction":
            assert each[name].isin(table[name].dropna()).all()
    expected = table["department"].map({"warehouse": 30e3, "sales": 50e3, "engineering": 80e3})
    assert (analysis.filled["salary"] - expected)[table["salary"].isna()].abs().max() < 3000


def test_a_heavy_tail_is_kept():
    analysis = analyse_input("pareto_no_typos")
    assert analysis.means["loss"] == pytest.approx(4234, abs=1) and not analysis.fit.outlier_cells


@pytest.mark.slow
@pytest.mark.parametrize("name", ["airquality", "mammalsleep", "titanic", "bfi"])
def test_no_fill_is_impossible_in_real_tables(name):
    source = example(name) if name == "airquality" else SHARED / "applied" / f"{name}.csv"
    if isinstance(source, Path) and not source.exists():
        pytest.skip("The shared folder is absent.")
    analysis = analyse(source)
    assert analysis.uses_copula
    for completed in list_completions(analysis):
        for column in analysis.fit.columns:
            known, fills = analysis.table.frame[column].dropna(), completed[column]
            if known.nunique() <= 12:
                assert fills.isin(known).all()
            else:
                assert fills.min() > 0 or fills.min() == known.min() == 0
                assert (known % 1).any() or not (fills % 1).any()


@pytest.mark.parametrize("seed", range(10))
def test_normal_rows_keep_the_plain_normal(seed):
    table, rng = draw_normal_rows(300, seed)
    table = (table + 5).round(2).mask(rng.random(table.shape) < 0.2)
    analysis = analyse(table)
    assert "plain normal" in str(analysis.notices) and analysis.spec.copula is False
    np.testing.assert_allclose(analysis.means, em.fit(em.Normal(), table).params.mean)


def test_the_resolved_spec_gives_the_answer_again():
    analysis = analyse_input("skewed_positive")
    assert em.run_analysis(analysis.table, analysis.spec).summary == analysis.summary


@pytest.mark.parametrize("settings", [{"monte_carlo": False}, {}, {"copula": True}])
def test_a_run_that_was_cut_short_says_so(settings):
    table, _ = draw_normal_rows(300)
    table["y"] = table["y"].mask(table["x"] > 2)
    assert "stopped after one iteration" in analyse(table, iterations=1, **settings).summary
    assert "stopped" not in analyse(table, **settings).summary


@pytest.mark.parametrize("pattern", ["little overlap", "no overlap", "narrow range"])
def test_an_undetermined_correlation_is_not_stated(pattern):
    table, rng = draw_normal_rows(250)
    assert "The correlation" in analyse(table.mask(rng.random(table.shape) < 0.2)).summary
    if pattern == "little overlap":
        table = table.mask(rng.random(table.shape) < 0.8)
    elif pattern == "no overlap":
        table.loc[:99, "x"], table.loc[100:, "y"] = np.nan, np.nan
    else:
        table["y"] = table["y"].mask(table["x"] > table["x"].quantile(0.2))
    analysis = analyse(table, roles=dict.fromkeys(table, "indicator"))
    assert "undetermined" in analysis.summary and np.isnan(analysis.correlations.loc["x", "y"])


def test_shifting_the_missing_values_moves_the_mean_as_it_would_the_fills():
    analysis = analyse_input("skewed_positive")
    shifted = analysis.filled["crp"] + 2 * analysis.table.frame["crp"].isna()
    expected = shifted.mean() - analysis.filled["crp"].mean()
    assert analysis.shift_mean("crp", 2) - analysis.means["crp"] == pytest.approx(expected)


def test_frequencies_give_the_means_of_the_repeated_rows():
    table = pd.read_csv(INPUTS / "skewed_positive.csv")
    weighted = analyse(table.assign(n=2), roles={"n": "frequency"})
    np.testing.assert_allclose(weighted.means, analyse_input("skewed_positive").means, rtol=0.02)
    assert get_report(weighted).build_charts() and "234 gaps" in weighted.summary


POOL_IN_MICE = """
x <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
imputed <- mice::as.mids(x)
for (fits in list(with(imputed, lm(salary ~ 1)), with(imputed, lm(hours ~ department + salary)))) {
  p <- mice::pool(fits)$pooled
  write.table(cbind(p$estimate, sqrt(p$t), p$df, p$fmi), row.names = FALSE, col.names = FALSE)
}
"""


@pytest.mark.slow
def test_pooling_the_export_in_mice_gives_the_pages_figures(tmp_path):
    table = pd.read_csv(INPUTS / "mixed_types.csv")
    table.loc[0], table.loc[1, "salary"] = np.nan, 9e7  # an empty row, and a typo
    analysis = analyse(table, roles=dict.fromkeys(table, "indicator"))
    content = encode_csv(stack_imputations(analysis, analysis.imputations), for_r=True)
    assert content.startswith(b".imp") and b"0,1,NA,NA,NA,NA,NA" in content
    (tmp_path / "long.csv").write_bytes(content)
    (tmp_path / "pool.R").write_text(POOL_IN_MICE)
    if not shutil.which("Rscript"):
        pytest.skip("Rscript is not on the PATH.")
    command = ["Rscript", tmp_path / "pool.R", tmp_path / "long.csv"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if "no package called" in process.stderr:
        pytest.skip("R's mice is not installed.")
    regression = em.pool_regression(analysis.imputations.tables, "hours", ["department", "salary"])
    means = analysis.imputations.pooled.loc[["salary"]].rename(columns={"mean": "estimate"})
    ours = pd.concat([means, regression])[["estimate", "se", "df", "fmi"]]
    np.testing.assert_allclose(ours, np.loadtxt(io.StringIO(process.stdout)), rtol=1e-6)
    assert analysis.means["salary"] == ours["estimate"].iloc[0]
