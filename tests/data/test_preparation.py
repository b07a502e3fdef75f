"""Type overrides, row filters and scale scores."""

import numpy as np
import pandas as pd
import pytest

from em.analysis.preparation import to_table
from em.data import Preparation, RowFilter, ScaleScore, prepare_table, select_columns
from em.data.scale_scores import compute_cronbach_alpha, suggest_scale_scores
from em.errors import DataError
from tests.data.helpers import get_cells, read_columns

COLUMNS = {
    "day": ["2026-01-05", "2026-02-01", "2026-03-31", "2026-04-01"],
    "site": ["York", "Hull", None, "York"],
    "a": [1, 5, 2, None],
    "b": [5, 1, None, None],
    "c": [2, 4, 3, 4],
    "mood": ["Never", "Always", "Often", "Don't know"],
    "size": ["big", "tiny", "huge", "4.5"],
}


def prepare(**fields):
    return prepare_table(read_columns(COLUMNS), Preparation(**fields))


@pytest.mark.parametrize(
    ("row_filter", "expected_rows"),
    [
        (RowFilter("site", "in", ("York",)), [0, 3]),
        (RowFilter("site", "not in", ("York",)), [1, 2]),
        (RowFilter("site", "observed"), [0, 1, 3]),
        (RowFilter("a", "in", (1, "5")), [0, 1]),
        (RowFilter("a", ">=", (2,)), [1, 2]),
        (RowFilter("day", "<=", ("2026-03-31",)), [0, 1, 2]),
    ],
)
def test_row_filter(row_filter, expected_rows):
    table = prepare(row_filters=(row_filter,))
    assert table.source_rows.tolist() == expected_rows
    assert get_cells(table)["c"] == [COLUMNS["c"][row] for row in expected_rows]


def test_scale_score_reverses_items_and_needs_half_of_them():
    table = prepare(scale_scores=(ScaleScore("score", ("a", "b", "c"), ("b",)),))
    assert get_cells(table)["score"] == pytest.approx([4 / 3, 14 / 3, 2.5, None])
    assert select_columns(table, "clusters").columns == ("score",)


def test_data_frame_gets_codes_and_durations():
    ratings = pd.array(np.resize([2, 5, 3, 1, 4, 99], 60), "Int64")
    table = to_table(pd.DataFrame({"q": ratings, "time": pd.to_timedelta(np.arange(60) ** 2, "s")}))
    assert (table.frame["q"].mean(), table.frame["time"][30]) == (3, 15)
    assert table.kinds == {"q": "rating", "time": "duration"}


def test_scale_score_of_words():
    assert get_cells(prepare(scale_scores=(ScaleScore("s", ("mood",)),)))["s"] == [1, 3, 2, None]


def test_type_override_converts_text_and_keeps_the_original():
    table = prepare(column_types={"size": "measurement", "mood": "rating", "c": "category"})
    assert get_cells(table)["size"] == [None, None, None, 4.5]
    assert get_cells(table)["mood"] == [1, 3, 2, None]
    assert table.kinds["c"] == "category"
    assert table.original["size"].tolist() == COLUMNS["size"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"row_filters": (RowFilter("a", ">", (9,)),)}, "No row meets"),
        ({"row_filters": (RowFilter("a", ">", ("x",)),)}, "needs a number"),
        ({"row_filters": (RowFilter("z", "observed"),)}, "no column “z”"),
        ({"scale_scores": (ScaleScore("a", ("b", "c")),)}, "name that no column has"),
        ({"scale_scores": (ScaleScore("s", ("site",)),)}, "no known order"),
        ({"column_types": {"site": "count"}}, "no numbers"),
        ({"column_types": {"size": "count"}}, "fractions"),
    ],
)
def test_invalid_preparation_names_the_cause(fields, message):
    with pytest.raises(DataError, match=message):
        prepare(**fields)


def test_suggested_scores_find_reversed_items_and_alpha_matches_its_definition():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(2, 400))
    signs = {"A1": 1, "A2": -1, "A3": 1, "B1": 1, "B2": 1, "B3": 1}
    items = {
        name: np.digitize(sign * traits["AB".index(name[0])] + rng.normal(0, 0.7, 400), [-1, 0, 1])
        + 1
        for name, sign in signs.items()
    }
    assert suggest_scale_scores(read_columns(items)) == [
        ScaleScore("A score", ("A1", "A2", "A3"), ("A2",)),
        ScaleScore("B score", ("B1", "B2", "B3")),
    ]
    frame = pd.DataFrame(items)[["B1", "B2", "B3"]]
    expected = 3 / 2 * (1 - frame.var().sum() / frame.sum(axis=1).var())
    assert compute_cronbach_alpha(frame) == pytest.approx(expected)
