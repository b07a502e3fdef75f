"""Values outrank names: column names change no determined type, and labels drop no data row."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.helpers import read_columns

ROW_COUNT = 150
NEUTRAL_NAMES = [f"v{index}" for index in range(20)]
FOREIGN_NAMES = [
    *("Größe", "Anzahl", "Nummer", "Jahr", "Antwort", "Frage", "âge", "durée", "numéro", "réponse"),
    *("año", "edad", "respuesta", "рост", "год", "номер", "身高", "编号", "年齢", "طول"),
]
MISLEADING_NAMES = [
    *("N1", "N2", "n", "count", "userid", "year", "day", "class", "type", "total", "heads", "no"),
    *("sample", "index", "weight", "size", "state", "trials", "site", "batch"),
]
ROW_LABELS = [
    *("Max", "Min", "Total", "Sum", "Mean", "Average", "Median", "All", "Count", "SD", "Media"),
    *(
        "Summe",
        "Soma",
        "Gesamt",
        "Итого",
        "Total Energies",
        "Notes",
        "Source",
        "End",
        "# 1",
        "Note:",
    ),
]
property_settings = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def draw_typed_columns(rng):
    """Return (values, type) for columns whose values leave no doubt about the type."""
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 700, ROW_COUNT), "D")
    seconds = rng.integers(900, 4000, ROW_COUNT)
    top = rng.choice([4, 5, 7, 10])
    return [
        (rng.normal(170, 9, ROW_COUNT).round(1), "measurement"),
        (rng.lognormal(3, 1, ROW_COUNT).round(2), "measurement"),
        (rng.normal(0, 20, ROW_COUNT).round().astype(int), "measurement"),
        *((rng.integers(1, top + 1, ROW_COUNT), "rating") for _ in range(4)),
        (rng.choice(["yes", "no"], ROW_COUNT), "category"),
        (rng.choice(["north", "south", "east"], ROW_COUNT), "category"),
        (days.strftime("%Y-%m-%d"), "date"),
        ([f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds], "duration"),
        ([f"R{number:04}" for number in rng.permutation(ROW_COUNT)], "id"),
        (rng.permutation(ROW_COUNT) + 5001, "id"),
        (np.full(ROW_COUNT, 7.5), "constant"),
    ]


@property_settings
@given(
    st.integers(0, 2**32),
    st.sampled_from([NEUTRAL_NAMES, FOREIGN_NAMES, MISLEADING_NAMES]).flatmap(st.permutations),
)
def test_renaming_columns_changes_no_determined_type(seed, names):
    columns, expected = zip(*draw_typed_columns(np.random.default_rng(seed)), strict=True)
    table = read_columns(dict(zip(names, columns, strict=False)))
    assert tuple(table.kinds.values()) == expected


@property_settings
@given(
    seed=st.integers(0, 2**32),
    label=st.sampled_from(ROW_LABELS),
    position=st.sampled_from([0, 1, 12, -2, -1]),
    column_count=st.integers(1, 4),
    are_ratings=st.booleans(),
)
def test_no_data_row_is_dropped_for_its_label(seed, label, position, column_count, are_ratings):
    rng = np.random.default_rng(seed)
    shape = (column_count, 25)
    values = rng.integers(1, 6, shape) if are_ratings else rng.normal(170, 9, shape).round(1)
    labels = [f"Person {chr(ord('A') + index)}" for index in range(25)]
    labels[position] = label
    table = read_columns({"name": labels} | dict(zip("wxyz", values, strict=False)))
    assert table.frame["name"].tolist() == labels
