"""What is taken away: results on the right rows, and text that stays text."""

import io
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

import em
from em.data import CoinLayout, Selection, Table, example
from em.figures.animations.registry import build_animation
from em.reports import files
from em.reports.imputation import stack_imputations
from em.reports.new_rows import assign_new_rows
from em.reports.report import render_report
from em.reports.sections import get_report
from tests.reports.cases import (
    CASES,
    analyse,
    analyse_clusters,
    find_table,
    run_case,
    with_intervals,
)

HOSTILE = ["=1+1", "{=1+1}", "+cmd|x", "@SUM(A1)", "-2+3", "\t=1", "</script><img src=x>"]


@pytest.mark.parametrize("case", CASES)
def test_the_workbook_holds_the_whole_table_and_the_parameters(case):
    analysis = run_case(case)
    original = analysis.table.frame
    sheets = pd.read_excel(
        io.BytesIO(files.build_workbook(analysis)), sheet_name=None, engine="openpyxl"
    )
    assert {"Rows", "Parameters", "Model comparison", "About"} <= set(sheets)
    pd.testing.assert_frame_equal(sheets["Rows"][original.columns], original, check_dtype=False)
    assert sheets["Rows"].shape[1] > original.shape[1]


@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_gives_the_fitted_rows_their_own_results(case):
    analysis = run_case(case)
    table = analysis.table
    model = em.load(io.BytesIO(files.encode_model(analysis)))
    turned = Table.of(table.frame[table.frame.columns[::-1]], "new")
    again, first = (
        assign_new_rows(model, model.names, turned, analysis.selection),
        get_report(analysis).annotate_rows(),
    )
    added = [name for name in first if name.startswith("probability") or name.endswith("filled")]
    assert added
    np.testing.assert_allclose(again[added], first[added], atol=1e-6)


def test_a_file_without_the_models_columns_is_refused_by_name():
    analysis = run_case("faithful")
    with pytest.raises(em.DataError, match="needs “eruptions” and “waiting”"):
        assign_new_rows(analysis.fit, None, example("iris"), analysis.selection)


def test_a_shuffled_series_gets_its_states_back_on_the_right_rows():
    rng = np.random.default_rng(0)
    state = np.tile(np.repeat([0, 1], 20), 4)
    frame = pd.DataFrame(
        {
            "who": np.repeat(["a", "b"], 80),
            "day": np.tile(np.arange(80), 2),
            "level": rng.normal(10 * state),
            "state": state,
        }
    ).sample(frac=1, random_state=0)
    selection = Selection(("level",), time="day", sequence="who")
    analysis = analyse(
        Table.of(frame, "t"), "sequences", selection, group_count=2, emission="gaussian"
    )
    table = get_report(analysis).annotate_rows()
    assert (table["state (2)"].cat.codes == table["state"]).all()
    switches = find_table(get_report(analysis).build_numbers(), "Switches")
    assert switches["When"].tolist() == ["day 20", "day 40", "day 60"] * 2
    assert table["day"][switches["Row"] - 1].tolist() == [20, 40, 60] * 2


def test_each_toss_gets_the_coin_of_its_batch():
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.repeat(np.arange(20), 30))
    frame = pd.DataFrame({"batch": batch, "toss": rng.binomial(1, 0.1 + 0.8 * (batch % 2))})
    layout = CoinLayout("long", ("toss", "batch"))
    selection = Selection(layout.columns, coins=layout)
    analysis = analyse(Table.of(frame, "t"), "coins", selection, group_count=2)
    assert (get_report(analysis).annotate_rows()["coin"].cat.codes == batch % 2).all()


def test_gaps_are_filled_and_marked_and_known_cells_are_untouched():
    table = get_report(run_case("gaps")).annotate_rows()
    gap = table["ozone"].isna()
    assert (table["ozone was a gap"] == gap).all() and gap.sum() == 37
    assert (table["ozone filled"][~gap] == table["ozone"][~gap]).all()
    assert table["ozone filled"].between(table["ozone 95% from"], table["ozone 95% to"])[gap].all()


def test_an_empty_row_gets_no_group():
    analysis = analyse_clusters(example("penguins"), 2)
    table = get_report(analysis).annotate_rows()
    assert (table["group"].isna() == table["body_mass_g"].isna()).all()


def test_imputations_are_laid_out_as_mice_reads_them():
    analysis = run_case("gaps")
    imputations = em.impute(analysis.fit, m=3)
    long = stack_imputations(analysis, imputations)
    assert long[".imp"].tolist() == np.repeat(range(4), 153).tolist()
    assert long[".id"].tolist() == list(range(1, 154)) * 4
    assert long["ozone"].isna().groupby(long[".imp"]).sum().tolist() == [37, 0, 0, 0]
    book = openpyxl.load_workbook(
        io.BytesIO(files.build_imputation_workbook(analysis, imputations))
    )
    assert book.sheetnames[:2] == ["Pooled means", "Imputation 1"]


@pytest.fixture(scope="module")
def hostile():
    frame = example("faithful").frame.set_axis([HOSTILE[0], HOSTILE[-1]], axis=1)
    frame["{=2}"] = np.resize(HOSTILE, len(frame))
    selection = Selection(tuple(frame.columns[:2]), label="{=2}")
    table = Table.of(frame, HOSTILE[-1])
    analysis = analyse_clusters(table, 2, selection=selection)
    return replace(with_intervals(analysis), custom_names=(HOSTILE[3], HOSTILE[-1]))


def test_no_text_becomes_a_formula_in_a_workbook(hostile):
    book = openpyxl.load_workbook(io.BytesIO(files.build_workbook(hostile)))
    assert not [c for sheet in book for row in sheet.rows for c in row if c.data_type == "f"]
    assert [cell.value for cell in book["Rows"]["C"][1:8]] == HOSTILE


def test_no_text_becomes_a_formula_in_a_csv(hostile):
    cells = pd.read_csv(
        io.BytesIO(files.encode_csv(get_report(hostile).annotate_rows())), header=None, dtype=str
    )
    assert not cells.stack().str.strip().str.match("[=+@-]").any()
    harmless = pd.DataFrame({"a": ["-99", "-", "+1.5"], "b": [-1.5, 2, 3]})
    assert b"'" not in files.encode_csv(harmless)


def test_no_text_becomes_markup_in_the_report(hostile):
    report = render_report(hostile, build_animation(hostile))
    assert "<img src=x>" not in report
    assert "&lt;/script&gt;&lt;img src=x&gt;" in report


def test_a_csv_reads_back_as_it_was():
    frame = pd.DataFrame(
        {
            "number": [0.1 + 0.2, np.nan, -1e-300],
            "text": ['a "b", c', None, "ü\nv"],
            "mixed": pd.Series([1.5, "<50", np.nan], dtype=object),
            "day": pd.to_datetime(["2024-01-31", None, "2024-03-01"]),
            "group": pd.Categorical(["A", None, "B"]),
            "gap": [True, False, True],
        }
    )
    ours, plain = files.encode_csv(frame), frame.to_csv(index=False).encode()
    pd.testing.assert_frame_equal(*(pd.read_csv(io.BytesIO(text)) for text in (ours, plain)))


def test_a_long_table_goes_on_in_further_sheets(monkeypatch):
    monkeypatch.setattr("em.reports.table_files.MAX_SHEET_ROWS", 4)
    frame = pd.DataFrame({"n": range(10), "day": pd.date_range("2024-01-01", periods=10)})
    sheets = pd.read_excel(
        io.BytesIO(files.encode_xlsx({"Rows": frame})), sheet_name=None, engine="openpyxl"
    )
    assert list(sheets) == ["Rows", "Rows 2", "Rows 3"]
    pd.testing.assert_frame_equal(pd.concat(sheets.values(), ignore_index=True), frame)
