"""Workbooks and Parquet files."""

import io
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from em.errors import DataError
from tests.data.helpers import CLEAN, build_workbook, get_cells, has_note, read_content

ROWS = [list(CLEAN), *map(list, zip(*CLEAN.values(), strict=True))]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_the_table_is_found_in_every_format(kind):
    sheets = {
        "Read me": [["Collected in March"]],
        "Data": [["Survey"], [], *ROWS, ["Total", 418.3]],
    }
    table = read_content(build_workbook(sheets, kind))
    assert get_cells(table) == CLEAN
    assert has_note(table, "“Data”", "“Read me”")
    assert has_note(table, "row 10", "Total")


def test_a_sheet_can_be_chosen():
    data = build_workbook({"One": ROWS, "Two": [["x"], [1], [5]]})
    assert (
        get_cells(read_content(data, sheet="Two"))
        == get_cells(read_content(data, sheet=1))
        == {"x": [1, 5]}
    )
    with pytest.raises(DataError, match="“One” and “Two”"):
        read_content(data, sheet="Three")


def test_cell_types_are_preserved():
    rows = [
        ["code", "day", "mass", "typed", "share", "done", 2021],
        ["007", datetime(2024, 3, 1), 3.755, "1,5", 0.37, True, 1e-7],
        ["012", datetime(2024, 3, 2, 12), 4.125, 2.5, "45%", False, 2.5],
    ]
    assert get_cells(read_content(build_workbook({"S": rows}))) == {
        "code": ["007", "012"],
        "day": [datetime(2024, 3, 1), datetime(2024, 3, 2, 12)],
        "mass": [3.755, 4.125],
        "typed": [1.5, 2.5],
        "share": [0.37, 0.45],
        "done": ["TRUE", "FALSE"],
        "2021": [1e-7, 2.5],
    }


def test_empty_workbook_raises():
    with pytest.raises(DataError, match="empty"):
        read_content(build_workbook({"S": []}))


def test_parquet():
    frame = pd.DataFrame(
        {
            "x": pd.array([0.1, None], dtype="Float32"),
            "n": pd.array([1, None], dtype="Int64"),
            "big": [2**62 + 1, 2**62 + 2],
            "code": ["007", "012"],
            "price": [Decimal("1.10"), Decimal("2.25")],
            "kind": pd.Categorical(["a", "b"]),
            "day": pd.to_datetime(["2024-03-01", "2024-03-02"], utc=True),
            "list": [[1], [2, 3]],
        }
    )
    file = io.BytesIO()
    frame.to_parquet(file)
    assert get_cells(read_content(file.getvalue())) == {
        "x": [0.1, None],
        "n": [1, None],
        "big": [str(2**62 + 1), str(2**62 + 2)],
        "code": ["007", "012"],
        "price": [1.1, 2.25],
        "kind": ["a", "b"],
        "day": [datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 2, tzinfo=UTC)],
        "list": ["[1]", "[2, 3]"],
    }


def save_workbook(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_hidden_rows_and_uncalculated_formulas_are_reported():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["B3"] = "=A3/2"
    book.active.row_dimensions[5].hidden = True
    table = read_content(save_workbook(book))
    assert get_cells(table) == CLEAN | {"weight": [65.2, None, *CLEAN["weight"][2:]]}
    assert has_note(table, "Hidden", "row 5")
    assert has_note(table, "no stored result", "1 cell")


def test_merged_title_and_header_cells():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:F1", "Trial results")
        sheet.merge_range("B2:B3", "Dose")
        sheet.merge_range("C2:D2", "Before")
        sheet.merge_range("E2:F2", "After")
        sheet.write_row("C3", ["pulse", "weight"] * 2)
        sheet.merge_range("B4:B5", "")
        sheet.write("B4", 10)
        sheet.write_row("C4", [61, 70.5, 64, 70.1])
        sheet.write_row("C5", [72, 80.5, 70, 79.9])
    cells = get_cells(read_content(file.getvalue()))
    assert list(cells) == [
        "Dose",
        "Before: pulse",
        "Before: weight",
        "After: pulse",
        "After: weight",
    ]
    assert cells["Dose"] == [10, 10]


def test_encrypted_workbook_error_names_the_password():
    stream_name = "EncryptedPackage".encode("utf-16-le")
    with pytest.raises(DataError, match="password"):
        read_content(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(1144) + stream_name + bytes(400))


def test_stored_durations_are_read_in_minutes():
    durations = [timedelta(hours=26), timedelta(minutes=35, seconds=30)]
    book, parquet = openpyxl.Workbook(), io.BytesIO()
    for cell in ["time", *durations]:
        book.active.append([cell])
    pd.DataFrame({"time": durations}).to_parquet(parquet)
    for content in (save_workbook(book), parquet.getvalue()):
        table = read_content(content)
        assert (get_cells(table), table.kinds) == ({"time": [1560, 35.5]}, {"time": "duration"})


def test_parquet_keeps_the_time_zone():
    file = io.BytesIO()
    times = pd.date_range("2026-03-29", periods=4, freq="h", tz="Europe/Berlin")
    pd.DataFrame({"time": times}).to_parquet(file)
    assert str(read_content(file.getvalue()).frame["time"].dt.tz) == "Europe/Berlin"
