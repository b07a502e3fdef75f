"""Answers, tables, charts and checks, read as data."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import em
from em.analysis.base import MAX_SUMMARY_LENGTH
from em.analysis.spec import Start
from em.data import Selection, Table, example
from em.figures.plots.agreement import compute_agreements
from em.formatting import format_percent, format_to_precision
from em.reports import requested_tests
from em.reports.blocks import ChartBlock, flatten_blocks
from em.reports.markup import render_blocks
from em.reports.methods import format_data_line
from em.reports.numbers import build_comparison_table
from em.reports.parameters import build_parameter_table
from em.reports.sections import get_report
from em.version import __version__
from tests.reports.cases import (
    CASES,
    analyse,
    analyse_clusters,
    find_table,
    run_case,
)


def find_check(analysis, words):
    return next(found for found in get_report(analysis).run_checks() if words in found.line)


@pytest.mark.parametrize("case", CASES)
def test_every_model_is_described_in_full(case):
    analysis = run_case(case)
    checks = get_report(analysis).run_checks()
    blocks = [*get_report(analysis).build_numbers(), *get_report(analysis).build_charts(), *checks]
    assert len(analysis.summary) <= MAX_SUMMARY_LENGTH
    assert all(found.limits for found in checks) and len(checks) >= 2
    for chart in (block for block in flatten_blocks(blocks) if isinstance(block, ChartBlock)):
        assert go.Figure(chart.figure).data
    words = [
        b
        for b in flatten_blocks(blocks)
        if not isinstance(b, ChartBlock) and not hasattr(b, "blocks")
    ]
    text = " ".join(
        [
            analysis.summary,
            get_report(analysis).write_methods(),
            render_blocks(words),
            *(v.line for v in checks),
        ]
    )
    assert not re.search(r"\b(nan|inf|None|np\.\w+)\b", text)
    assert (
        __version__ in get_report(analysis).write_methods()
        and "seed 0" in get_report(analysis).write_methods()
    )


def test_two_coins_match_the_textbook_and_plain_counting():
    analysis = run_case("two coins")
    assert re.search(r"0\.80 for Coin A.*0\.52 for Coin B", analysis.summary)
    counting = find_table(get_report(analysis).build_numbers(), "With the labels known")
    assert counting["Rate by counting"].tolist() == pytest.approx([0.80, 0.45])
    assert counting["EM's coin"].tolist() == ["Coin A", "Coin B"]
    assert "7 or more heads in 10 tosses points to Coin A" in render_blocks(
        get_report(analysis).build_numbers()
    )


def test_no_groups_is_an_answer():
    assert "no sign of more than one rate" in run_case("one coin").summary


def test_a_number_of_groups_that_failed_is_not_called_absent():
    single_tosses = Table.of(pd.DataFrame({"heads": [0, 1] * 20, "tosses": 1}), "t")
    analysis = analyse(single_tosses, "coins")
    assert analysis.summary.startswith("Only one coin could be fitted")
    assert "Two coins could not be compared" in analysis.notices[0].text
    assert find_check(analysis, "ruled out").passed is False


def test_more_coins_than_the_data_hold_are_called_alike():
    table = Table.of(pd.DataFrame({"heads": [5, 5, 4, 6, 5, 5], "tosses": 10}), "one coin")
    analysis = analyse(table, "coins", group_count=2)
    assert "came out alike" in analysis.summary and "0.50 for Coin B" in analysis.summary


def test_groups_are_told_apart_in_words_and_can_be_renamed():
    analysis = replace(run_case("faithful"), custom_names=("Short", "Long"))
    assert re.search(
        r"two groups.*Short \(36% of rows\) has low eruptions \(2\.04\)", analysis.summary
    )
    assert set(build_parameter_table(analysis).frame["Group"]) == {"Short", "Long"}


def test_the_parameter_table_lists_each_free_number_with_its_interval():
    analysis = run_case("faithful")
    table = build_parameter_table(analysis).frame
    assert len(table) == analysis.fit.n_params + 1  # the shares add to one
    assert ((table["95% from"] < table["Estimate"]) & (table["Estimate"] < table["95% to"])).all()


def test_missing_value_methods_match_pandas():
    air = example("airquality").frame[["ozone", "solar_r", "wind", "temp"]]
    table = find_table(get_report(run_case("gaps")).build_numbers(), "Methods compared")
    means = table[table["Quantity"] == "Mean"]
    assert means["Complete rows only"].tolist() == pytest.approx(air.dropna().mean().tolist())
    assert means["Mean filling"].tolist() == pytest.approx(air.mean().tolist())
    assert means["Exact EM"].iloc[0] == pytest.approx(41.871, abs=1e-3)
    assert "44 gaps" in run_case("gaps").summary


def test_labels_are_crossed_with_groups():
    analysis = run_case("iris")
    species = analysis.table.frame["species"]
    index = adjusted_rand_score(species, analysis.fit.memberships.argmax(axis=1))
    found = find_check(analysis, "Rand")
    assert f"{index:.2f}" in found.line
    assert find_table([found], "Rows by label")[analysis.names].sum(axis=1).tolist() == [50, 50, 50]


def test_a_typo_is_named_and_can_be_put_back():
    frame = example("faithful").frame.copy()
    frame.loc[0, "waiting"] = 790
    table = Table.of(frame, "typo")
    analysis = analyse_clusters(table, 2)
    [notice] = analysis.notices
    assert "row 1 (waiting = 790)" in str(notice)
    assert "one wild value set aside" in format_data_line(analysis)
    restored = em.run_analysis(
        table, analysis.spec.replace(**{notice.action.field: notice.action.value})
    )
    assert restored.fit.clean_data["waiting"][0] == 790


def test_a_name_with_spaces_is_quoted_in_sentences():
    frame = example("faithful").frame.rename(columns={"waiting": "wait and see"})
    analysis = analyse_clusters(Table.of(frame, "t"), 2)
    assert "low “wait and see” (54.5)" in analysis.summary


def test_skew_is_answered_on_a_log_scale():
    frame = pd.DataFrame({"income": np.random.default_rng(0).lognormal(3, 1, 1000)})
    analysis = analyse(frame, "clusters")
    assert analysis.group_count == 1 and analysis.fit.scales == {"income": "log"}
    assert f"{np.exp(np.log(frame['income']).mean()):.1f}" in analysis.summary
    assert build_comparison_table(analysis).frame["BIC"].min() == pytest.approx(analysis.fit.bic)


def test_comparing_shapes_keeps_the_lowest_bic():
    analysis = analyse_clusters(example("iris"), 3, "compare")
    table = build_comparison_table(analysis).frame
    assert table["Model"].nunique() >= 6
    assert table["BIC"].min() == pytest.approx(analysis.fit.bic)


def test_a_start_that_misses_the_best_answer_says_so():
    stuck = Start(values={"p": [0.5, 0.5]})
    analysis = analyse(example("betablocker"), "coins", start=stuck, group_count=2)
    assert "misses the best answer" in analysis.summary
    assert find_check(analysis, "poorer answer").passed is False


def test_a_poor_model_draws_a_caution_and_a_good_one_does_not():
    one = analyse_clusters(example("faithful"), 1)
    assert find_check(one, "fitted distribution").passed is False
    assert find_check(run_case("faithful"), "fitted distribution").passed is True


def test_expected_counts_are_those_of_the_fitted_distribution():
    analysis = run_case("counts")
    [found] = compute_agreements(analysis.fit, analysis.shares)
    chances = stats.poisson.pmf(np.arange(10), analysis.fit.params.rates[:, None])
    assert found.observed.tolist() == analysis.table.frame["days"].tolist()
    assert found.expected == pytest.approx(1096 * analysis.shares[:, None] * chances)


def test_a_stated_rate_is_tested_like_a_binomial():
    found = requested_tests.run_hypothesis_test(
        run_case("one coin"), requested_tests.Hypothesis("rate", value=0.5)
    )
    statistic = 2 * (stats.binom.logpmf(33, 50, 0.66) - stats.binom.logpmf(33, 50, 0.5))
    assert found.line == f"The rate differs from 0.5 (p = {stats.chi2.sf(statistic, 1):.3f})."


def test_a_coin_is_not_called_fair_because_the_other_one_is():
    claim = requested_tests.Hypothesis("rate", group=0, value=0.5)
    assert (
        "Coin A could be 0.5"
        not in requested_tests.run_hypothesis_test(run_case("two coins"), claim).line
    )


def test_the_test_for_another_group_draws_its_null():
    one = analyse_clusters(example("faithful"), 1)
    found = requested_tests.run_another_group_test(one, replicates=39)
    [chart] = [block for block in found.blocks if isinstance(block, ChartBlock)]
    assert found.passed is False and chart.figure["data"][0]["y"].sum() == 39


def test_an_error_in_a_sorted_series_names_the_users_row():
    frame = pd.DataFrame({"day": range(30, 0, -1), "visits": [3, -1, *[2, 5] * 14]})
    selection = Selection(("visits",), time="day")
    with pytest.raises(em.DataError, match=r"[Rr]ow 2\b"):
        analyse(Table.of(frame, "t"), "sequences", selection, group_count=2, emission="poisson")


@given(st.floats(-1e11, 1e11), st.floats(1e-3, 1e6))
def test_rounding_never_hides_a_difference_of_the_stated_size(value, spread):
    shown = float(format_to_precision(value, spread).replace("−", "-").replace(",", ""))
    assert abs(shown - value) <= spread / 10


@given(st.floats(2e-5, 1 - 2e-5))
def test_a_small_share_is_not_rounded_away(share):
    assert 0 < float(format_percent(share)[:-1]) < 100


def test_log_axes_are_labelled_in_the_tables_units():
    scales = {"eruptions": "log", "waiting": "log"}
    analysis = analyse_clusters(example("faithful"), 2, scales=scales)
    charts = {b.name: b for b in get_report(analysis).build_charts() if isinstance(b, ChartBlock)}
    for name in "observed-and-fitted", "scatter-matrix":
        axis = charts[name].figure["layout"]["xaxis"]
        assert axis["title"]["text"] == "eruptions"
        np.testing.assert_allclose(np.exp(axis["tickvals"]), list(map(float, axis["ticktext"])))
