"""Tables written in many dialects come back with the same numbers; junk never crashes."""

import csv
import io
import os
import random

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from em.data import MODES, AmbiguousTable, rank_modes, select_columns
from em.data.reading import numeric_fast_path
from em.data.summary import summarize_column
from em.errors import DataError
from tests.data.helpers import FILES, build_workbook, read_content

EXAMPLE_COUNT = int(os.environ.get("EM_FUZZ_ROUNDS", "300"))
NAMES = ["Größe", "mass (kg)", "a, cm", 'the "x"', "x;y", "Länge", "score", "v2", "rate %"]


@st.composite
def generate_files(draw):
    """A file's bytes, the names and numbers in it, and the options that describe it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, columns = draw(st.integers(4, 40)), draw(st.integers(1, 5))
    separator = draw(st.sampled_from(",;\t| "))
    decimal = draw(st.sampled_from(".,"))
    thousands = draw(st.sampled_from(["", "", "\u00a0", "'", ".,".replace(decimal, "")]))
    missing_word = draw(st.sampled_from(["NA", "n/a", "-", "#N/A", *[""] * 3 * (separator != " ")]))
    decimal_counts = rng.integers(0, 5, columns)
    if separator == decimal:
        decimal_counts[0] = (
            2  # With nothing to say otherwise, "1,234" in such a file is a thousand.
        )
    values = rng.normal(rng.choice([0, 4], columns), 1, (rows, columns))
    values *= 10.0 ** rng.integers(0, 7, columns)
    values = np.column_stack([v.round(p) for v, p in zip(values.T, decimal_counts, strict=True)])
    missing_mask = rng.random(values.shape) < draw(st.sampled_from([0, 0.2]))
    missing_mask[:2] = missing_mask[-1] = missing_mask[missing_mask.all(axis=1)] = False
    values[missing_mask] = np.nan
    templates = [draw(st.sampled_from(["{}", "{}", "{}", "{}%", "€{}"])) for _ in range(columns)]
    marks = str.maketrans({".": decimal, ",": thousands})
    body = [
        [
            missing_word
            if np.isnan(value)
            else templates[j].format(f"{value:,.{decimal_counts[j]}f}".translate(marks))
            for j, value in enumerate(row)
        ]
        for row in values
    ]
    names = draw(st.permutations(NAMES))[:columns] if draw(st.booleans()) else None
    if names:
        title = draw(st.sampled_from([[], [["Field notes"]], [["Field notes"], []]]))
        body = [*title, names, *body]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=separator,
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
    ).writerows(body)
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    options = {"decimal": decimal, "separator": separator if columns > 1 else ""}
    return text.getvalue().encode(encoding), names, values, options


@settings(max_examples=EXAMPLE_COUNT, deadline=None, derandomize=True, database=None)
@given(generate_files())
def test_dialects_round_trip_or_raise_ambiguity(file):
    data, names, values, true_options = file
    answers = {}
    while True:
        try:
            table = read_content(data, **answers)
            break
        except AmbiguousTable as question:
            assert question.option not in answers
            answers[question.option] = true_options[question.option]
    assert names is None or list(table.frame) == names
    np.testing.assert_array_equal(table.frame.to_numpy(), values)


def test_numeric_fast_path_matches_general_reader(monkeypatch):
    rng = random.Random(0)
    irregular_cells = [
        "",
        "NA",
        "nan",
        "inf",
        "007",
        "0x1F",
        "3.750",
        "1,5",
        "<5",
        " 4 ",
        '"4"',
        "9" * 18,
    ]
    fast_path_count = 0
    for _ in range(EXAMPLE_COUNT // 2):
        separator, mark = rng.choice([",.", ";,", "\t."])
        rows = [[i, rng.randint(0, 99), rng.randint(0, 9999) / 100] for i in range(70)]
        rows += rng.choice([[]] * 4 + [[[sum(column) for column in zip(*rows, strict=True)]]])
        rows = [[str(cell).replace(".", mark) for cell in row] for row in rows]
        rows[rng.randrange(40, 70)][rng.randrange(3)] = rng.choice(irregular_cells + ["1"] * 8)
        rows[60:60] = rng.choice([[]] * 8 + [[[]], [[""] * 3], [["id", "n", "x"]]])
        data = "\n".join(map(separator.join, [["id", "n", "x"], *rows]))
        data = data.replace("x", "µ", 1).encode(rng.choice(["utf-8", "cp1252", "utf-16"]))
        outcomes = []
        for min_bytes in (len(data) + 1, 0):
            monkeypatch.setattr(numeric_fast_path, "MIN_FILE_BYTES", min_bytes)
            try:
                table = read_content(data)
                outcomes.append((table.original.to_csv(), list(table.frame.dtypes), table.notes))
            except DataError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]
        fast_path_count += numeric_fast_path.read_plain_numbers(data, "cp1252") is not None
    assert fast_path_count > EXAMPLE_COUNT / 20


def test_damaged_files_give_a_table_or_a_data_error():
    rng = random.Random(0)
    parquet = io.BytesIO()
    pd.DataFrame({"x": [1.5, 2.5], "name": ["a", "b"]}).to_parquet(parquet)
    samples = [path.read_bytes() for path in sorted(FILES.glob("[a-z]*"))]
    samples += [parquet.getvalue(), build_workbook({"S": [["x", "y"], [1, 2], [3, 5]]}, "xls")]
    fragments = [
        *'",;\t\n\r |#-.%(0',
        "\n\n",
        "Total",
        "1e999",
        "1e308",
        "NA",
        "é",
        "\0",
        "9" * 400,
    ]
    success_count = 0
    for _ in range(EXAMPLE_COUNT * 2):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 6)):
            offset = rng.randrange(len(data) + 1)
            fragment = rng.choice([rng.choice(fragments).encode()] * 4 + [rng.randbytes(1), b""])
            data[offset : offset + rng.choice([0, 0, 1, 1, 5, 50])] = fragment
        options = rng.choice([{}] * 6 + [{"header_row": 0}, {"header_row": 2}, {"separator": " "}])
        try:
            table = read_content(bytes(data), **options)
        except DataError:
            continue
        success_count += 1
        assert table.original.shape == table.frame.shape
        assert len({name: summarize_column(table, name, None) for name in table.frame}) > 0
        assert set(rank_modes(table)) <= {mode for mode in MODES if select_columns(table, mode)}
    assert success_count > EXAMPLE_COUNT / 2
