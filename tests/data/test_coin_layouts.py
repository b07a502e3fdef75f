"""Every layout of the same tosses gives the same heads and tosses."""

import numpy as np
import pandas as pd
import pytest

from em.data import CoinLayout, count_coin_outcomes
from em.errors import DataError


def count_outcomes(kind, tosses=None, **columns):
    return count_coin_outcomes(pd.DataFrame(columns), CoinLayout(kind, tuple(columns), tosses))


@pytest.mark.parametrize(
    ("kind", "columns"),
    [
        ("heads_tosses", {"h": [2, 0, None], "n": [3, 2, 4]}),
        ("successes_failures", {"s": [2, 0, 0], "f": [1, 2, 0]}),
        ("strings", {"run": ["H t H", "00", None]}),
        ("wide", {"a": ["H", "t", None], "b": [0, 0, None], "c": ["yes", None, None]}),
        ("wide", {"a": ["T", "F", None], "b": ["FALSE", "FALSE", None], "c": [1, None, None]}),
        ("long", {"toss": ["H", "T", "T", "H", "T", None], "batch": list("xyxxyz")}),
    ],
)
def test_layouts_agree(kind, columns):
    np.testing.assert_array_equal(
        count_outcomes(kind, **columns).frame, [[2, 3], [0, 2], [np.nan] * 2]
    )


def test_a_fixed_number_of_tosses():
    assert count_outcomes("fixed", 5, h=[2, 0]).frame.to_numpy().tolist() == [[2, 5], [0, 5]]


def test_batches_map_back_to_the_rows():
    found = count_outcomes("long", toss=[1, 0, 0, 1], batch=[7, 3, 7, 5])
    assert (found.rows.tolist(), found.first_rows.tolist()) == ([0, 1, 0, 2], [0, 1, 3])


@pytest.mark.parametrize(
    ("kind", "columns", "message"),
    [
        ("heads_tosses", {"h": [2, 12], "n": [3, 10]}, "Row 2 has 12 heads in “h”"),
        ("heads_tosses", {"h": [2, 0.5], "n": [3, 10]}, "Row 2 of “h” holds “0.5”"),
        ("heads_tosses", {"h": [2, 1], "n": [np.inf, 10]}, "Row 1 of “n”"),
        ("successes_failures", {"s": [2, 1], "f": [3, -1]}, "Row 2 of “f”"),
        ("heads_tosses", {"h": ["a", "b"], "n": [3, 10]}, "“h” holds text"),
        ("heads_tosses", {"h": [1, 2]}, "needs 2"),
        ("strings", {"run": ["HT", "HXT"]}, "Row 2 of “run” holds “HXT”"),
        ("wide", {"a": ["H", "edge"]}, "Row 2 of “a” holds “edge”"),
        ("long", {"toss": [1, 0], "batch": [1, None]}, "Row 2 of “batch” is empty"),
    ],
)
def test_error_names_the_invalid_cell(kind, columns, message):
    with pytest.raises(DataError, match=message):
        count_outcomes(kind, **columns)
