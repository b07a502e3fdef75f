"""Codes such as 99 become missing values, and real values that look like them do not."""

import numpy as np
import pandas as pd
import pytest

from em.data import Preparation, prepare_table
from em.data.missing_codes import detect_missing_codes
from tests.data.helpers import has_note, read_columns

ROW_COUNT = 300
REAL_COLUMNS = {
    "poisson": lambda rng, n: rng.poisson(rng.uniform(0.5, 5), n),
    "geometric": lambda rng, n: rng.geometric(rng.uniform(0.03, 0.5), n),
    "score": lambda rng, n: rng.normal(80, 10, n).round().clip(0, 100),
    "capped score": lambda rng, n: rng.normal(85, 10, n).round().clip(0, 99),
    "age": lambda rng, n: rng.normal(70, 10, n).round(),
    "temperature": lambda rng, n: rng.normal(6, 3, n).round(),
    "log-normal": lambda rng, n: rng.lognormal(rng.uniform(1, 5), 1, n).round(),
    "row number": lambda rng, n: np.arange(n) % 99 + 1,
    "nine-point scale": lambda rng, n: rng.integers(1, 10, n),
    "scale without midpoint": lambda rng, n: rng.choice([-2, -1, 1, 2], n),
    "scaled time": lambda rng, n: np.resize([-1, -0.7479, -0.463, -0.1643, 0.2466, 1.0055], n),
    "sign": lambda rng, n: rng.choice([-1, 0, 1], n),
    "cylinders": lambda rng, n: rng.choice([3, 4, 5, 6, 8], n),
    "plan price": lambda rng, n: rng.choice([10, 25, 50, 99], n),
    "shop price": lambda rng, n: rng.choice([4.99, 9.99, 14.99, 19.99, 99.99], n),
}


def insert_codes(values, codes, count, rng):
    values = np.array(values, dtype=float)
    values[rng.choice(len(values), count, replace=False)] = np.resize(codes, count)
    return values


@pytest.mark.parametrize("kind", REAL_COLUMNS)
def test_real_values_are_rarely_detected(kind):
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame({"x": REAL_COLUMNS[kind](rng, n)}) for n in [20, 100, 1000] * 70]
    assert sum(bool(detect_missing_codes(frame)[0]) for frame in frames) <= 1


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (1, 5, [9]),
        (1, 5, [8]),
        (1, 5, [7, 8, 9]),
        (1, 7, [-1]),
        (1, 4, [-9, -8, -1]),
        (0, 10, [77, 88, 99]),
        (0, 1, [9]),
        (1, 2, [8]),
        (1, 5, [-99, 98]),
        (18, 85, [99]),
        (18, 85, [-1, 998, 999]),
        (-40, 40, [-999.25]),
        (20, 45, [99.9]),
        (900, 60_000, [999_998, 999_999]),
    ],
)
def test_codes_are_detected(low, high, codes):
    rng = np.random.default_rng(0)
    values = insert_codes(rng.integers(low, high + 1, ROW_COUNT), codes, 18, rng)
    assert detect_missing_codes(pd.DataFrame({"x": values})) == ({"x": tuple(codes)}, {})


@pytest.mark.parametrize("copy_count", [1, 10])
@pytest.mark.parametrize("largest", [7, 8, 9])
def test_a_large_family_at_the_end_of_a_fading_count_is_real(largest, copy_count):
    # Titanic's siblings aboard: every member of a family repeats its size.
    siblings = np.repeat([0, 1, 2, 3, 4, 5, largest], [608, 209, 28, 16, 18, 5, 7])
    assert not detect_missing_codes(pd.DataFrame({"x": np.tile(siblings, copy_count)}))[0]


def test_evident_code_spreads_only_to_columns_where_it_is_not_real():
    rng = np.random.default_rng(0)
    columns = {
        name: draw(rng, ROW_COUNT) for name, draw in REAL_COLUMNS.items() if "capped" not in name
    }
    columns["rating"] = insert_codes(rng.integers(1, 6, ROW_COUNT), [9, 99], 30, rng)
    columns["one cell"] = insert_codes(rng.integers(18, 66, ROW_COUNT), [99], 1, rng)
    columns["interior"] = insert_codes(rng.normal(120, 25, ROW_COUNT).round(1), [99], 20, rng)
    evident, _ = detect_missing_codes(pd.DataFrame(columns))
    assert evident == {"rating": (9, 99), "one cell": (99,), "interior": (99,)}


def test_codes_can_be_restored():
    rng = np.random.default_rng(0)
    values = insert_codes(rng.integers(1, 6, ROW_COUNT), [98, 99], 20, rng)
    table = read_columns({"q": values})
    assert has_note(table, "98 and 99", "20 cells")
    np.testing.assert_array_equal(table.original["q"], values)
    np.testing.assert_array_equal(
        read_columns({"q": values}, detect_missing=False).frame["q"], values
    )
    edited = prepare_table(table, Preparation(missing_codes={"q": (99, 5)}))
    np.testing.assert_array_equal(
        edited.frame["q"], np.where(np.isin(values, (99, 5)), np.nan, values)
    )
    assert not prepare_table(table, Preparation(missing_codes={"q": ()})).notes
