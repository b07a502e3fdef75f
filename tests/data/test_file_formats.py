"""SPSS, Stata, SAS, FCS and compressed files, and the formats that are rejected by name."""

import bz2
import gzip
import io
import pickle
import random
import sqlite3
import zipfile

import flowio
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from PIL import Image

from em.data.reading import limits
from em.errors import DataError
from tests.data.helpers import CLEAN, FILES, build_workbook, get_cells, has_note, read_content

CSV = (FILES / "clean.csv").read_bytes()
AGREEMENT = {1: "Disagree", 2: "Neutral", 3: "Agree", 8: "Refused"}


def build_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def build_fcs(events):
    file = io.BytesIO()
    flowio.create_fcs(file, events.ravel().tolist(), ["FSC-A", "FL1-A", "Time"], ["", "CD4", ""])
    return file.getvalue()


@pytest.fixture
def spss_bytes(tmp_path):
    frame = pd.DataFrame(
        {"q1": [1, 2, 3, 8], "q2": [3, 2, 1, 1], "site": [1, 2, 3, 0], "income": [5.5, -3, -1, 7]}
    )
    pyreadstat.write_sav(
        frame,
        tmp_path / "survey.sav",
        column_labels={"q1": "I like it"},
        variable_value_labels={
            "q1": AGREEMENT,
            "q2": AGREEMENT,
            "site": {0: "Unknown", 1: "York", 2: "Hull", 3: "Bath"},
        },
        missing_ranges={"q1": [8], "site": [0], "income": [{"lo": -5, "hi": -1}]},
    )
    return (tmp_path / "survey.sav").read_bytes()


def test_spss_labels_and_user_defined_missing_values(spss_bytes):
    table = read_content(spss_bytes)
    assert get_cells(table) == {
        "q1": [1, 2, 3, None],
        "q2": [3, 2, 1, 1],
        "site": ["York", "Hull", "Bath", None],
        "income": [5.5, None, None, 7],
    }
    assert list(table.kinds.values()) == ["rating", "rating", "category", "measurement"]
    assert (table.metadata["q1"].description, table.metadata["q1"].value_labels) == (
        "I like it",
        AGREEMENT,
    )
    assert table.original.iloc[3].tolist() == [8, 1, 0, 7]


def test_stata_file_written_by_pandas():
    file = io.BytesIO()
    frame = pd.DataFrame(CLEAN | {"sex": pd.Categorical(list("fmfmmf")), "name": list("uvwxyz")})
    frame.to_stata(file, write_index=False)
    assert get_cells(read_content(file.getvalue())) == frame.to_dict("list")


def test_sas_transport_file(tmp_path):
    pyreadstat.write_xport(pd.DataFrame(CLEAN), tmp_path / "table.xpt")
    table = read_content((tmp_path / "table.xpt").read_bytes())
    pd.testing.assert_frame_equal(table.frame, pd.DataFrame(CLEAN))


def test_fcs_file():
    events = np.random.default_rng(0).lognormal(5, 1, (50, 3)).astype(np.float32)
    table = read_content(build_fcs(events))
    assert list(table.frame) == ["FSC-A", "CD4 (FL1-A)", "Time"]
    np.testing.assert_array_equal(table.frame, events)
    assert table.metadata["Time"].exclusion_reason


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CSV),
        build_zip({"d/t.csv": CSV, "__MACOSX/d/._t.csv": "x", "README.txt": "x", "a.pdf": "x"}),
        build_zip(
            {"t.xlsx": build_workbook({"S": [list(CLEAN), *zip(*CLEAN.values(), strict=True)]})}
        ),
    ],
    ids=["gzip", "zip", "zipped workbook"],
)
def test_archive_of_one_table(content):
    table = read_content(content)
    assert get_cells(table) == CLEAN
    assert has_note(table, "zip archive") == content.startswith(b"PK")


def test_archives_and_declared_shapes_are_limited(monkeypatch, spss_bytes):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 50)
    for content in (
        gzip.compress(CSV),
        build_zip({"t.csv": CSV}),
        spss_bytes,
        build_fcs(np.ones((9, 3))),
    ):
        with pytest.raises(DataError, match="500 MB"):
            read_content(content)


def build_unsupported_files():
    image, feather = io.BytesIO(), io.BytesIO()
    Image.new("RGB", (9, 9)).save(image, "PNG")
    pd.DataFrame(CLEAN).to_feather(feather)
    database = sqlite3.connect(":memory:")
    database.execute("create table t (x)")
    files = {
        "Portable Network Graphics": image.getvalue(),
        "Feather": feather.getvalue(),
        "SQLite": database.serialize(),
        "bzip2": bz2.compress(CSV),
        "pickle": pickle.dumps(CLEAN),
        "R data": gzip.compress(b"RDX3\nX\n\0\0\0\3"),
        "Word": build_zip({"word/document.xml": "x", "[Content_Types].xml": "x"}),
        "“a.csv” and “b.csv”": build_zip({"a.csv": CSV, "b.csv": CSV}),
        "another archive": gzip.compress(gzip.compress(CSV)),
        "JSON": b'[{"a": 1}]',
        "PDF": b"%PDF-1.7\n\x01\x02",
    }
    database.close()
    return files


@pytest.mark.parametrize("name", build_unsupported_files())
def test_unsupported_format_is_named(name):
    with pytest.raises(DataError, match=name):
        read_content(build_unsupported_files()[name])


def test_truncated_files_raise_data_error(spss_bytes):
    rng = random.Random(0)
    for content in (
        spss_bytes,
        build_fcs(np.ones((9, 3))),
        gzip.compress(CSV),
        build_zip({"t.csv": CSV}),
    ):
        for _ in range(15):
            with pytest.raises(DataError):
                read_content(content[: rng.randrange(12, len(content) - 40)])
