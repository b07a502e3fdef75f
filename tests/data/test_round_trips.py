"""Downloads match the upload, and preparation reaches results, saved models and new rows."""

import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import em
from em.data import Recipe, Selection, generate
from em.reports import files
from em.reports.new_rows import assign_new_rows, read_new_rows
from em.reports.sections import get_report
from tests.data.helpers import FILES, get_cells, read_columns, read_content

EXPORTS = FILES.parent / "exports"


def save_and_load(analysis):
    return em.load(io.BytesIO(files.encode_model(analysis)))


def assign_groups(model, table):
    return assign_new_rows(model, None, table, Selection(()))["group"].cat.codes.tolist()


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), ("\t", ","), (";", ".")]
)
def test_csv_uses_the_dialect_of_the_upload(separator, decimal):
    frame = pd.DataFrame({"name": ['a; "b"', "c, d", "e"], "x": [1.5, -2.25, None], "n": [1, 2, 5]})
    table = read_content(frame.to_csv(index=False, sep=separator, decimal=decimal))
    content = files.encode_csv(table.original, like=table.reading)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.BytesIO(content), sep=separator, decimal=decimal), frame
    )


def test_workbook_keeps_formats_and_numeric_codes():
    rng, file = np.random.default_rng(0), io.BytesIO()
    formats = ["dd.mm.yyyy", "0.0%", '#,##0.00 "€"']
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["joined", "share", "price"])
        for row in range(1, 41):
            day = datetime(2026, rng.integers(1, 13), rng.integers(1, 28))
            cells = [day, rng.normal(0.4, 0.05), -99 if row < 4 else rng.normal(50, 5)]
            for column, (cell, code) in enumerate(zip(cells, formats, strict=True)):
                sheet.write(row, column, cell, book.add_format({"num_format": code}))
    spec = em.AnalysisSpec(mode="clusters", group_count=1)
    analysis = em.run_analysis(read_content(file.getvalue()), spec)
    first_row = openpyxl.load_workbook(io.BytesIO(files.build_workbook(analysis)))["Rows"][2][:3]
    assert [cell.number_format for cell in first_row] == formats
    assert first_row[2].value == -99 and np.isnan(analysis.table.frame["price"][0])


def test_sheet_titles_are_made_valid_and_unique():
    titles = ["a/b: [c]?", "x" * 40, "x" * 41, "'History'"]
    content = files.encode_xlsx({title: pd.DataFrame({"n": [i]}) for i, title in enumerate(titles)})
    assert [sheet["A2"].value for sheet in openpyxl.load_workbook(io.BytesIO(content))] == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.slow
def test_saved_model_applies_its_codes_to_few_new_rows():
    analysis = em.run_analysis(EXPORTS / "code_in_signed_column.xlsx")
    model, rows = (
        save_and_load(analysis),
        pd.read_excel(EXPORTS / "code_in_signed_column.xlsx", "Data", engine="calamine"),
    )
    labels = [
        label
        for start in range(0, len(rows), 4)
        for label in assign_groups(model, read_columns(rows[start : start + 4]))
    ]
    assert labels == analysis.labels.tolist()
    assert not model.fill(rows).eq(-99).any(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["ticks_hold_the_option_text.csv", "ratings_with_labelled_ends.csv", "durations.csv"]
)
def test_saved_model_reads_one_new_row_like_its_own_table(name):
    analysis = em.run_analysis(EXPORTS / name)
    model, (header, *lines) = save_and_load(analysis), (EXPORTS / name).read_text().splitlines()
    labels = [assign_groups(model, read_content(f"{header}\n{line}\n"))[0] for line in lines[:12]]
    assert labels == analysis.labels[:12].tolist()


def test_saved_model_resolves_the_decimal_mark_and_category_spellings():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(3, 1, 60).round(2), "y": rng.normal(3, 1, 60).round(2)})
    table = read_content(frame.to_csv(index=False, sep=";", decimal=","))
    model = save_and_load(em.run_analysis(table, em.AnalysisSpec(group_count=1)))
    assert get_cells(read_new_rows(io.BytesIO(b"x;y\n3,750;2,125\n"), model))["x"] == [3.75]

    survey = generate(Recipe("survey", rows=200, groups=2))
    analysis = em.run_analysis(survey, em.AnalysisSpec(group_count=2))
    upper_case = read_columns(survey.frame.map(str.upper))
    assert assign_groups(save_and_load(analysis), upper_case) == analysis.labels.tolist()


@pytest.mark.slow
def test_scale_scores_and_filters_reach_spec_report_and_new_rows():
    path = EXPORTS / "items_named_n.csv"
    preparation = em.Preparation(
        scale_scores=(
            em.ScaleScore("N", ("N1", "N2", "N3"), ("N2",)),
            em.ScaleScore("A", ("A1", "A2")),
        ),
        row_filters=(em.RowFilter("C1", ">=", (3,)),),
    )
    analysis = em.run_analysis(path, em.AnalysisSpec(preparation=preparation, group_count=2))
    frame = pd.read_csv(path)
    np.testing.assert_array_equal(analysis.labels >= 0, frame["C1"] >= 3)
    rows = get_report(analysis).annotate_rows()
    np.testing.assert_allclose(rows["N"], (frame["N1"] + 6 - frame["N2"] + frame["N3"]) / 3)
    assert em.AnalysisSpec.from_json(analysis.spec.to_json()) == analysis.spec
    about = pd.read_excel(
        io.BytesIO(files.build_workbook(analysis)), "About", engine="calamine"
    ).to_csv()
    assert "N2 reversed" in about and "“C1” is at least 3" in about
    assert (
        assign_groups(save_and_load(analysis), read_columns(frame[:9]))
        == analysis.labels[:9].tolist()
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", em.data.MODES)
def test_row_filter_equals_deleting_the_rows(mode):
    frame = generate(Recipe(mode, rows=150, groups=2, gaps=0.1)).frame
    is_kept = np.random.default_rng(0).random(150) < 0.8
    table = read_columns(frame.assign(keep=np.where(is_kept, "yes", "no")))
    spec = em.AnalysisSpec(mode=mode, roles={"keep": "ignored"})
    preparation = em.Preparation(row_filters=(em.RowFilter("keep", "in", ("yes",)),))
    filtered = em.run_analysis(table, spec.replace(preparation=preparation))
    expected = em.run_analysis(read_columns(table.frame[is_kept]), spec)
    assert filtered.summary == expected.summary
    assert (filtered.labels[~is_kept] == -1).all()
    np.testing.assert_array_equal(filtered.labels[is_kept], expected.labels)
    sheets = pd.read_excel(io.BytesIO(files.build_workbook(filtered)), None, engine="calamine")
    assert len(sheets["Rows"]) == 150
    if mode == "missing":
        np.testing.assert_allclose(
            filtered.filled[is_kept][["x", "y"]], expected.filled[["x", "y"]]
        )
