"""Files past a limit are refused, and the message names the limit."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from em.data import read_table
from em.errors import DataError
from tests.data.helpers import build_workbook, read_content


def test_file_size(tmp_path):
    path = tmp_path / "large.csv"
    with path.open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(DataError, match="200 MB"):
        read_table(path)
    with path.open("rb") as file, pytest.raises(DataError, match="200 MB"):
        read_table(file)


@pytest.mark.parametrize("rows", [5_000_001, 6_000_000])
@pytest.mark.parametrize("row", [b"1\n", b'"1"\n'])
def test_rows(row, rows):
    with pytest.raises(DataError, match="5 million rows"):
        read_content(b"x\n" + row * rows)


def test_a_table_at_the_limits_is_read():
    assert len(read_content(b"x\n" + b"1\n2\n" * 2_500_000).frame) == 5_000_000
    names = ",".join(f"c{j}" for j in range(2000))
    assert read_content(f"{names}\n" + ",".join(["1.5"] * 2000)).frame.shape == (1, 2000)


def test_columns():
    row = ["1"] * 2001
    for content in (
        ",".join(row),
        "a,b\n" + "1,2\n" * 300 + ",".join(row),
        build_workbook({"S": [row]}),
    ):
        with pytest.raises(DataError, match="2,000"):
            read_content(content)


def test_parquet_rows():
    file = io.BytesIO()
    pd.DataFrame({"x": np.zeros(5_000_001, dtype="int8")}).to_parquet(file)
    with pytest.raises(DataError, match="5 million rows"):
        read_content(file.getvalue())


def test_a_workbook_that_unpacks_past_the_limit():
    file = io.BytesIO(build_workbook({"S": [[1]]}))
    with (
        zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as member,
    ):
        for _ in range(501):
            member.write(bytes(1_000_000))
    with pytest.raises(DataError, match="500 MB"):
        read_content(file.getvalue())


def test_distant_cell_is_rejected():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(1_000_000, 1500, 2)
    with pytest.raises(DataError, match="500 MB"):
        read_content(file.getvalue())


def test_padding_of_empty_lines_is_limited():
    with pytest.raises(DataError, match="500 MB"):
        read_content(",".join(["a"] * 2000) + "\n" * 1_000_000 + "1")


@pytest.mark.parametrize("far_value", ["x", None])
def test_distant_value_is_rejected_before_loading(far_value, monkeypatch):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["height", 1.5, 2.5])
        sheet.write(1_000_000, 95, far_value, book.add_format({"bold": True}))
    file.seek(0)
    if far_value is None:  # A cell that is only formatted is not part of the table.
        assert read_table(file).frame["height"].tolist() == [1.5, 2.5]
        return
    monkeypatch.delattr("python_calamine.load_workbook")
    with pytest.raises(DataError, match="far-off"):
        read_table(file)
