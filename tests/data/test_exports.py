"""Each file in `exports/` stands for a kind of export, and has a known result by default."""

from functools import cache

import numpy as np
import pytest

import em
from tests.data.helpers import FILES, has_note

EXPORTS = FILES.parent / "exports"
pytestmark = pytest.mark.slow


@cache
def analyse(name, mode=None):
    return em.run_analysis(EXPORTS / name, em.AnalysisSpec(mode=mode))


def list_indicators(analysis):
    return [name for name, role in analysis.spec.roles.items() if role == "indicator"]


def get_group_sizes(analysis):
    return sorted(np.bincount(analysis.labels[analysis.labels >= 0]), reverse=True)


def get_group_means(analysis, columns):
    """Return the mean of `columns` in each group, in ascending order."""
    return sorted(analysis.table.frame[columns].mean(axis=1).groupby(analysis.labels).mean())


def has_notice(analysis, *parts):
    return any(all(part in str(notice) for part in parts) for notice in analysis.notices)


@pytest.mark.parametrize(
    ("name", "row_count", "missing_count", "means"),
    [
        ("ratings_with_98_and_99.csv", 300, 158, [3.11, 3.19, 3.02, 2.99, 3.03, 3.00]),
        ("ratings_with_negative_codes.csv", 300, 124, [3.22, 3.25, 3.03, 2.91, 3.18, 3.02]),
        ("ratings_with_9.csv", 300, 150, [3.15, 3.19, 2.96, 2.88, 3.19, 3.02]),
        ("age_with_two_long_codes.csv", 300, 20, [45.6]),
        ("code_in_signed_column.xlsx", 120, 34, [66.9, 0.319, 42.6, 332]),
        ("real_99_and_minus_1.csv", 250, 0, [83.9, -0.87]),
        ("ratings_with_labelled_ends.csv", 240, 0, [3.03, 3.06, 3.03, 3.00, 3.08]),
        ("numeric_id_columns.csv", 240, 0, [171.1, 70.8]),
        ("sampling_weight.csv", 300, 0, [169.8, 125.4]),
        ("person_named_max.csv", 30, 0, [167.9, 68.9]),
        ("merged_cells.xlsx", 80, 0, [26.25]),
        ("amounts_with_suffixes.csv", 200, 0, [753_580, 22.74]),
        ("values_with_flags.tsv", 120, 0, [65.82, 66.87, 67.90]),
        ("two_tables_on_one_sheet.csv", 100, 0, [169.1]),
        ("three_header_rows_prices.csv", 250, 0, [91.20]),
    ],
)
def test_observed_values(name, row_count, missing_count, means):
    analysis = analyse(name)
    fitted = analysis.table.frame[list_indicators(analysis)]
    assert (len(analysis.labels), fitted.isna().sum().sum()) == (row_count, missing_count)
    assert fitted.mean().tolist()[: len(means)] == pytest.approx(means, rel=0.002, abs=0.005)
    assert has_notice(analysis, "codes", f"{missing_count} cells") == (missing_count > 0)


@pytest.mark.parametrize(
    ("name", "indicator_count", "shares"),
    [
        ("ratings_with_98_and_99.csv", 6, [0.5, 0.5]),
        ("ratings_with_negative_codes.csv", 6, [0.5, 0.5]),
        ("ratings_with_9.csv", 6, [0.5, 0.5]),
        ("ratings_with_labelled_ends.csv", 5, [0.5, 0.5]),
        ("two_header_rows_survey.csv", 6, [0.5, 0.5]),
        ("items_named_n.csv", 9, [0.5, 0.5]),
        ("ticks_hold_the_option_text.csv", 6, [0.6, 0.4]),
        ("one_rating_among_yes_no.csv", 5, [0.49, 0.31, 0.19]),
        ("age_with_two_long_codes.csv", 2, [1]),
        ("real_99_and_minus_1.csv", 2, [1]),
        ("numeric_id_columns.csv", 2, [1]),
        ("sampling_weight.csv", 2, [1]),
        ("two_tables_on_one_sheet.csv", 1, [1]),
    ],
)
def test_group_shares(name, indicator_count, shares):
    analysis = analyse(name)
    assert len(list_indicators(analysis)) == indicator_count
    assert analysis.group_count == len(shares)
    assert sorted(analysis.shares, reverse=True) == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize(
    ("name", "columns", "sizes", "means"),
    [
        ("durations.csv", ["finish_time"], [120, 80], [21.9, 35.2]),
        ("durations.xlsx", ["finish_time"], [120, 80], [21.9, 35.2]),
        ("scores_out_of_20.csv", ["score"], [120, 80], [7.2, 16.9]),
        ("items_named_n.csv", ["N1", "N2", "N3"], [150, 150], [1.8, 4.2]),
        ("groups_after_column_100.csv", [f"v{j}" for j in range(101, 121)], [60, 60], [11.0, 26.1]),
    ],
)
def test_group_means(name, columns, sizes, means):
    analysis = analyse(name)
    assert get_group_sizes(analysis) == pytest.approx(sizes, abs=3)
    assert get_group_means(analysis, columns) == pytest.approx(means, abs=0.15)


def test_code_in_signed_column():
    analysis = analyse("code_in_signed_column.xlsx")
    assert get_group_sizes(analysis) == pytest.approx([64, 56], abs=1)
    assert analysis.table.frame["Balance"].isna().sum() == 12
    assert (analysis.table.frame["Balance"] < 0).any()


def test_real_values_have_no_notes():
    table = analyse("real_99_and_minus_1.csv").table
    assert (table.notes, (table.frame["temperature"] == -1).sum()) == ((), 39)


def test_checkbox_rates():
    frame = analyse("ticks_hold_the_option_text.csv").table.frame.iloc[:, 1:]
    rates = [(column == name.split(": ")[1]).mean() for name, column in frame.items()]
    assert rates == pytest.approx([0.59, 0.56, 0.49, 0.43, 0.39, 0.42], abs=0.006)
    assert frame.nunique(dropna=False).eq(2).all()


def test_two_header_rows():
    analysis = analyse("two_header_rows_survey.csv")
    items = [name.split(": ")[1] for name in list_indicators(analysis)]
    assert items == ["Taste", "Price", "Queue", "Hours", "Noise", "Seats"]
    assert len(analysis.labels) == 200


def test_three_header_rows_survey():
    analysis = analyse("three_header_rows_survey.csv", "missing")
    items = [f"Q1_{j}" for j in range(1, 7)]
    assert list_indicators(analysis) == items
    assert (len(analysis.filled), analysis.table.frame[items].isna().sum().sum()) == (200, 146)
    assert analysis.means.tolist() == pytest.approx([3.48, 3.14, 2.72, 3.32, 2.59, 3.01], abs=0.1)


def test_three_header_rows_prices():
    analysis = analyse("three_header_rows_prices.csv")
    assert (analysis.spec.mode, analysis.spec.roles["Date"]) == ("sequences", "time")
    assert analysis.table.frame.iloc[[0, -1], 0].tolist() == ["2025-01-02", "2025-12-17"]


def test_roles():
    roles = analyse("numeric_id_columns.csv").spec.roles
    assert (roles["userid"], roles["uniqueid"]) == ("id", "id")
    assert analyse("sampling_weight.csv").spec.roles["sampling_weight"] == "sampling_weight"
    assert analyse("durations.xlsx").table.kinds["finish_time"] == "duration"
    assert len(analyse("groups_after_column_100.csv").fit.columns) == 120


def test_rows_and_headers():
    assert "Max" in analyse("person_named_max.csv").table.frame["Name"].tolist()
    frame = analyse("first_row_all_gaps.csv").table.frame
    assert (len(frame), frame.iloc[0, 0], frame.iloc[0].isna().sum()) == (150, "P001", 3)
    frame = analyse("full_width_title_row.csv").table.frame
    assert (len(frame), list(frame)) == (150, ["ID", "Größe", "Gewicht", "Fett"])


def test_merged_cells_and_debit_signs():
    frame = analyse("merged_cells.xlsx").table.frame
    assert frame["Dose (mg)"].corr(frame["Response"]) == pytest.approx(0.94, abs=0.005)
    assert (analyse("amounts_with_suffixes.csv").table.frame["balance"] < 0).sum() == 78


def test_second_table_is_named():
    analysis = analyse("two_tables_on_one_sheet.csv")
    assert has_notice(analysis, "second table") and has_note(analysis.table, "second table", "age")
    (header_row,) = analysis.table.reading.other_header_rows
    ages = em.read_table(EXPORTS / "two_tables_on_one_sheet.csv", header_row=header_row).frame[
        "age"
    ]
    assert (len(ages), ages.mean()) == (60, pytest.approx(41.4, abs=0.05))
