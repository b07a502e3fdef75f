"""Which columns are preselected, and which modes a table is steered to."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import em.data
from em.data import (
    EXAMPLES,
    Table,
    compute_time_order,
    explain_unsuitable_mode,
    rank_modes,
    read_table,
    select_columns,
)
from em.errors import DataError
from tests.data.helpers import read_content

EXAMPLE_FILES = Path(em.data.__file__).parent / "example_files"
RNG = np.random.default_rng(0)
N = 60
MEASURED = {"height": RNG.normal(170, 9, N).round(), "weight": RNG.normal(70, 9, N).round()}


def make_table(**columns):
    return Table.of(pd.DataFrame(columns), "test")


@pytest.mark.parametrize(
    "key",
    sorted(set(EXAMPLES) - {"bivariate", "cheating", "geyser", "penguins_isotopes"}),
)
def test_uploaded_example_gets_its_declared_selection(key):
    uploaded = read_table(EXAMPLE_FILES / f"{key}.csv")
    mode, described = next(iter(EXAMPLES[key].selections.items()))
    assert rank_modes(uploaded)[0] == mode
    assert select_columns(uploaded, mode) == described


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Patient ID", RNG.integers(1000, 9999, N)),
        ("customerNo", RNG.integers(1000, 9999, N)),
        ("subject", np.repeat(np.arange(N // 3), 3)),
        ("anything", np.arange(101, 101 + N)),
        ("zip code", RNG.integers(10000, 99999, N)),
        ("year", RNG.integers(2007, 2010, N)),
        ("season", RNG.integers(1995, 2020, N)),
        ("month", RNG.integers(1, 13, N)),
        ("date", RNG.integers(20240101, 20240129, N)),
        ("time", np.arange(N) * 0.5),
        ("group", RNG.integers(1, 8, N)),
        ("smoker", RNG.integers(0, 2, N)),
        ("constant", np.full(N, 7.5)),
    ],
)
def test_labels_and_dates_are_not_measurements(name, values):
    assert select_columns(make_table(**{name: values}, **MEASURED), "clusters").columns == (
        "height",
        "weight",
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("time", RNG.lognormal(size=N)),
        ("years of school", RNG.integers(6, 20, N)),
        ("steps per day", RNG.integers(2000, 9000, N)),
        ("no of visits", RNG.integers(0, 20, N)),
        ("body mass index", RNG.integers(18, 35, N)),
        ("lipid", RNG.integers(100, 250, N)),
        ("count", RNG.integers(1, 50, N)),
    ],
)
def test_measurements_with_misleading_names_are_kept(name, values):
    found = select_columns(make_table(**{name: values}, **MEASURED), "clusters")
    assert (found.columns, found.frequency) == ((name, "height", "weight"), None)


@pytest.mark.parametrize(
    "values",
    [
        np.repeat(RNG.permutation(20) + 1, 3),
        np.tile([0.5, 1, 2], N // 3),
        np.tile([1, 2, 3, 4], N // 4),
    ],
    ids=["repeated subjects", "planned doses", "trial counter"],
)
def test_design_columns_are_not_clustered_whatever_their_name(values):
    table = make_table(x=values, **MEASURED)
    assert (rank_modes(table)[0], select_columns(table, "clusters").columns) == (
        "clusters",
        tuple(MEASURED),
    )


def test_shop_numbers_are_not_successes():
    shops = RNG.integers(1, 5, 200)
    assert "coins" not in rank_modes(make_table(x=shops, y=RNG.poisson(300 + 100 * shops)))


def test_a_small_rating_beside_a_larger_score_is_not_coin_data():
    table = make_table(x=RNG.choice([1, 1, 1, 2, 3, 8], N), y=RNG.choice([19, 23, 23, 28, 31], N))
    assert "coins" not in rank_modes(table)


def test_blanks_by_design_do_not_recommend_missing_values():
    is_debit, amounts = RNG.random(N) < 0.5, RNG.lognormal(3, 1, N)
    ledger = make_table(
        a=np.where(is_debit, amounts, np.nan), b=np.where(is_debit, np.nan, amounts), **MEASURED
    )
    follow_up = make_table(owns=np.where(is_debit, "yes", "no"), cost=ledger.frame["a"], **MEASURED)
    for table in (ledger, follow_up):
        assert rank_modes(table)[0] == "clusters"
        assert not {"a", "b", "cost"} & set(select_columns(table, "missing").columns)


@pytest.mark.parametrize("mode", em.data.MODES)
@pytest.mark.parametrize("name", ["true_group", "Cluster", "class label", "true state"])
def test_label_columns_are_never_selected(mode, name):
    ratings = {f"q{j}": RNG.integers(1, 4, N) for j in range(4)}
    counts = {"successes": RNG.binomial(9, 0.5, N), "trials": np.full(N, 9)}
    selection = select_columns(
        make_table(**{name: RNG.integers(1, 4, N)}, **ratings, **counts), mode
    )
    assert name not in selection.columns and selection.label == name


def test_contingency_table_is_a_survey_with_frequencies():
    cells = pd.MultiIndex.from_product([["a", "b"]] * 4, names=["Class", "x", "y", "z"]).to_frame(
        False
    )
    table = make_table(**cells, Freq=RNG.poisson(20, 16))
    assert (rank_modes(table)[0], select_columns(table, "survey").frequency) == ("survey", "Freq")


def test_one_measurement_below_another_is_not_coin_data():
    assert "coins" not in rank_modes(make_table(**MEASURED))


@pytest.mark.parametrize(
    ("content", "kind", "columns", "frequency"),
    [
        ("tosses,heads\n10,5\n10,12\n10,3\n", "heads_tosses", ("heads", "tosses"), None),
        ("n_heads,n_tosses\n5,10\n7,12\n3,9\n", "heads_tosses", ("n_heads", "n_tosses"), None),
        ("heads,tosses\n1,10\n2,10\n3,10\n4,10\n", "heads_tosses", ("heads", "tosses"), None),
        ("heads,tails\n5,5\n9,1\n3,7\n", "successes_failures", ("heads", "tails"), None),
        ("batch,failures,n\n1,3,200\n2,9,200\n3,1,180\n", "heads_tosses", ("failures", "n"), None),
        ("heads,n,count\n0,2,30\n1,2,45\n2,2,25\n", "heads_tosses", ("heads", "n"), "count"),
        ("run,count\nHH,3\nHT,5\nTT,2\n", "strings", ("run",), "count"),
        ("a,b,c\nH,T,T\nH,H,T\nT,H,H\n", "wide", ("a", "b", "c"), None),
        ("batch,result\n1,H\n1,T\n2,H\n2,H\n", "long", ("result", "batch"), None),
    ],
)
def test_coin_layouts_are_recognised(content, kind, columns, frequency):
    coins = read_content(content)
    found = select_columns(coins, "coins")
    assert rank_modes(coins)[0] == "coins"
    assert (found.coins.kind, found.columns, found.frequency) == (kind, columns, frequency)


def test_names_alone_do_not_make_coin_data():
    assert "coins" not in rank_modes(make_table(cases=MEASURED["height"], total=MEASURED["weight"]))


def test_counts_by_the_minute_are_not_a_frequency_table():
    found = select_columns(make_table(minute=np.arange(N), count=RNG.poisson(5, N)), "counts")
    assert (found.columns, found.frequency) == (("count",), None)


def test_survey_with_frequency_column():
    answers = read_content("a,b,c,count\nyes,no,no,12\nno,no,yes,7\nyes,yes,no,30\nno,yes,yes,4\n")
    assert rank_modes(answers)[0] == "survey"
    assert select_columns(answers, "survey").frequency == "count"


def test_sequences_find_their_time_and_id_columns():
    days = np.tile(pd.date_range("2024-01-01", periods=N // 2).strftime("%Y-%m-%d"), 2)
    series = make_table(animal=np.repeat(["a", "b"], N // 2), day=days, speed=MEASURED["height"])
    found = select_columns(series, "sequences")
    assert (found.columns, found.time, found.sequence) == (("speed",), "day", "animal")


def test_text_table_has_no_mode():
    words = make_table(name=["Ann", "Bo", "Cy"])
    assert rank_modes(words) == ()
    assert "column of numbers" in explain_unsuitable_mode(words, "clusters")


@pytest.mark.parametrize(
    "times",
    [
        [3.5, 1, 2],
        ["2024-03-01", "2023-12-31", "2024-02-01 10:00"],
        ["01/03/2024", "31/12/2023", "02/02/2024"],
        ["3/1/24", "12/31/99", "2/2/24"],
        ["1.3.2024 10:00", "1.3.2024 8:00", "1.3.2024 9:30"],
        ["Mar 2024", "Dec 2023", "Feb 2024"],
        ["2024-W10", "2023-W52", "2024-W9"],
        ["10:00", "8:15", "9:30"],
    ],
)
def test_time_order(times):
    assert compute_time_order(make_table(t=times), "t").tolist() == [1, 2, 0]


def test_sequences_are_sorted_one_by_one():
    assert compute_time_order(
        make_table(t=[2, 2, 1, 1], who=list("baba")), "t", "who"
    ).tolist() == [
        2,
        0,
        3,
        1,
    ]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/03/2024", "02/01/2024", "01/02/2024"], "day or the month first"),
        (["2024-03-01", "soon", "2024-03-03"], "Row 2 .*soon"),
    ],
)
def test_unclear_times_are_refused(times, message):
    with pytest.raises(DataError, match=message):
        compute_time_order(make_table(t=times), "t")
