"""Durations, scores, suffixes, flags, labelled ratings, checkboxes and multi-row headers."""

import numpy as np
import pandas as pd
import pytest

from em.data import get_censoring_intervals, select_columns
from tests.data.helpers import get_cells, has_note, read_columns, read_content

BODY = "".join(f"P{i},{160 + i * 7 % 23}.5,{60 + i * 5 % 17}\n" for i in range(10, 22))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0:35:30", "1:02:00", "0:41:15"], [35.5, 62, 41.25]),
        (["35:30", "1:02:00", "19:15"], [35.5, 62, 19.25]),
        (["26:00:00", "8:30:00", "12:00:00"], [1560, 510, 720]),
        (["1h 20m", "45 min", "PT2M30S"], [80, 45, 2.5]),
        (["18/20", "7,5 / 20", "3 out of 20"], [18, 7.5, 3]),
        (["$1.2m", "$850k", "$2bn"], [1.2e6, 8.5e5, 2e9]),
        (["1,5 Mio. €", "20 Tsd. €", "300 €"], [1.5e6, 2e4, 300]),
        (["300 K", "280 K", "295.5 K"], [300, 280, 295.5]),
        (["5 m", "7.5 m", "12 m"], [5, 7.5, 12]),
        (["1,200.50 Dr", "3.25CR", "0.00"], [-1200.5, 3.25, 0]),
        (["4.1*", "5.2 (p)", "6.3 be", ":"], [4.1, 5.2, 6.3, None]),
        (["1 = Poor", "2", "Excellent (5)", "3"], [1, 2, 5, 3]),
        (["1. Never", "2. Sometimes", "3. Often"], [1, 2, 3]),
    ],
)
def test_notation_is_converted_and_preserved(cells, expected):
    table = read_columns({"id": range(len(cells)), "x": cells})
    assert get_cells(table)["x"] == pytest.approx(expected)
    assert cells[0] == table.original["x"][0] or table.metadata["x"].unit


@pytest.mark.parametrize(
    "cells",
    [
        ["08:15", "13:40", "21:05"],
        ["00:00:00", "00:15:00", "00:30:00", "00:45:00"],
        ["120/80", "135/85", "118/76"],
        ["1 - 2 times", "3 - 5 times", "1 - 2 times"],
        ["12 High Street", "12 Elm Road", "4 Mill Lane"],
    ],
)
def test_similar_text_is_not_converted(cells):
    assert get_cells(read_columns({"id": range(len(cells)), "x": cells}))["x"] == cells


@pytest.mark.parametrize(
    "cells", [["4 / 20", "17 / 20", "9 / 20"], ["4 - Good", "17 - Best", "9 - Better"]]
)
def test_single_column_with_spaces(cells):
    assert get_cells(read_columns({"x": cells})) == {"x": [4, 17, 9]}


def test_clock_like_cells_are_durations_unless_they_accompany_dates():
    seconds = np.random.default_rng(0).integers(1000, 1400, 40)
    cells = [f"{value // 60}:{value % 60:02}" for value in seconds]
    np.testing.assert_allclose(read_columns({"id": range(40), "x": cells}).frame["x"], seconds / 60)
    days = pd.date_range("2026-01-01", periods=40)
    assert read_columns({"day": days, "x": cells}).kinds["x"] == "date"


def test_second_table_without_an_empty_row():
    table = read_content(f"id,height,weight\n{BODY}id,age,pulse\n{BODY}")
    assert (len(table.frame), table.reading.other_header_rows) == (12, (14,))


def test_numeric_checkboxes():
    checked = np.random.default_rng(0).random((40, 3)) < 0.5
    table = read_columns(
        {"id": range(40)} | {f"q{j}": np.where(checked[:, j], str(j + 1), "") for j in range(3)}
    )
    np.testing.assert_array_equal(table.frame.iloc[:, 1:] > 0, checked)
    assert select_columns(table, "survey").columns == ("q0", "q1", "q2")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("id,Body,\n,height,weight\n", ["id", "Body: height", "Body: weight"]),
        (",Before,After\nid,size,size\n", ["id", "Before: size", "After: size"]),
        ("Project,Alpha,12.03.2026\nid,height,weight\n", ["id", "height", "weight"]),
        ("id,height,weight\n-,-,-\n", ["id", "height", "weight"]),
        ("id,height,weight\n-,cm,kg\n", ["id", "height", "weight"]),
    ],
)
def test_header_rows(header, expected):
    frame = read_content(header + BODY).frame
    assert (list(frame), len(frame)) == (expected, 12)


@pytest.mark.parametrize("first_row", ["P09,-,-", "P09,absent,refused", "Ann,absent,absent"])
def test_first_row_without_numbers_is_data(first_row):
    assert len(read_content(f"id,height,weight\n{first_row}\n{BODY}").frame) == 13


def test_second_table_can_be_selected():
    second = "Costs\nitem,count,price,tax\n" + "".join(
        f"w{i},{i * 3 % 7},1.5,2\n" for i in range(40)
    )
    content = f"id,height,weight\n{BODY}\n{second}"
    table = read_content(content)
    assert (table.frame.shape, table.reading.other_header_rows) == ((12, 3), (16,))
    assert has_note(table, "second table")
    assert read_content(content, header_row=16).frame.shape == (40, 4)


def test_side_table_is_not_selected():
    rows = [row + (",,Mean,170.5" if i < 3 else ",,,") for i, row in enumerate(BODY.splitlines())]
    table = read_content(
        "\n".join(["id,height,weight,,What,Value", *rows]).replace("170.5\nP11", "9.5\nP11")
    )
    assert select_columns(table, "clusters").columns == ("height", "weight")


def test_every_excluded_row_can_be_restored():
    content = f"Survey\nid,height,weight\n{BODY}# checked\nTotal,9000,9000\n\nSource: the clinic\n"
    excluded = [row.row_number for row in read_content(content).reading.excluded_rows]
    assert excluded == [1, 15, 16, 18]
    for row_number in excluded:
        table = read_content(content, keep_rows=[row_number])
        assert len(table.frame) >= 13
        assert row_number not in [row.row_number for row in table.reading.excluded_rows]


def test_censoring_intervals():
    cells = [*np.arange(1.5, 21), "<0.5", "BDL", "OVRFLW", ">30", "broken"]
    lower, upper = get_censoring_intervals(read_columns({"x": cells}), ["x"])
    expected = [[-np.inf, 0.5], [-np.inf, 1.5], [20.5, np.inf], [30, np.inf], [np.nan, np.nan]]
    np.testing.assert_array_equal(pd.concat([lower, upper], axis=1)[20:], expected)
    assert lower[:20].isna().all(axis=None)
