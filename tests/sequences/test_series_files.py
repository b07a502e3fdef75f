"""The default answer on series whose truth is known."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import em
from em.reports.blocks import TableBlock, flatten_blocks
from em.reports.sections import get_report
from tests.references import read_real_data

INPUTS = Path(__file__).parent / "inputs"
SHOP_SWITCHES = [
    *((0, date) for date in ("2024-03-01", "2024-06-10")),
    (1, "2024-04-15"),
    *((2, date) for date in ("2024-02-10", "2024-05-05", "2024-07-20")),
]


@cache
def analyse(name):
    return em.run_analysis(INPUTS / f"{name}.csv")


def get_switch_table(analysis):
    blocks = flatten_blocks(get_report(analysis).build_numbers())
    return next(b.frame for b in blocks if isinstance(b, TableBlock) and b.title == "Switches")


def join_notices(analysis):
    return " ".join(map(str, analysis.notices))


@pytest.mark.parametrize("path", sorted(INPUTS.glob("*.csv")), ids=lambda path: path.stem)
def test_table_is_steered_to_sequences(path):
    assert analyse(path.stem).spec.mode == "sequences"


@pytest.mark.parametrize(
    ("name", "levels", "rows", "tolerance"),
    [
        ("date_and_time_columns", [18, 24], [91, 211, 311], 1),
        ("autocorrelated_with_shift", [19.7, 26.1], [301], 1),
        ("short_sensor_fault", [20, 50], [221, 226], 0),
        ("trials_per_subject", [420, 650], [26, 121, 191, 291, 356, 446], 1),
        ("walk_with_volatility_regimes", None, [151, 281, 451], 5),
    ],
)
def test_switches_are_found_at_their_rows(name, levels, rows, tolerance):
    analysis = analyse(name)
    assert (analysis.group_count, analysis.switch_count) == (2, len(rows))
    assert get_switch_table(analysis)["Row"].tolist() == pytest.approx(rows, abs=tolerance)
    assert (analysis.labels >= 0).all() and not len(analysis.fit.set_aside)
    if levels:
        assert analysis.fit.marginals[0].mean == pytest.approx(levels, rel=0.02)


@pytest.mark.parametrize(
    ("name", "series", "levels"),
    [
        ("numbered_shops", ["Store 1", "Store 2", "Store 3"], [1000, 1500]),
        ("one_blank_date", ["Leeds", "York", "Hull"], [1000, 1500]),
        ("closed_sundays", ["Leeds", "York", "Hull"], [1000, 1500]),
        ("overdispersed_orders", ["Leeds", "York", "Hull", "Bath"], [200, 300]),
    ],
)
def test_each_shop_switches_on_its_own_dates(name, series, levels):
    analysis = analyse(name)
    expected = SHOP_SWITCHES + [(3, "2024-05-20")] * (len(series) - 3)
    switches = get_switch_table(analysis)
    assert switches["Series"].tolist() == [series[code] for code, _ in expected]
    errors = np.array(switches["When"], "datetime64[D]") - np.array(
        [d for _, d in expected], "datetime64[D]"
    )
    assert abs(errors.astype(int)).max() <= 1
    assert analysis.fit.marginals[0].mean == pytest.approx(levels, rel=0.02)
    assert all(date in analysis.summary for date in switches["When"])


def test_overdispersed_orders_keep_their_spread():
    assert analyse("overdispersed_orders").fit.marginals[0].sd == pytest.approx([25, 25], rel=0.1)


def test_blank_date_costs_one_named_row():
    analysis = analyse("one_blank_date")
    assert np.flatnonzero(analysis.labels < 0).tolist() == [400]
    assert "Row 401" in join_notices(analysis)


def test_closed_sundays_are_set_apart():
    analysis = analyse("closed_sundays")
    assert ((analysis.labels < 0) == (analysis.table.frame["Sales"] == 0)).all()
    assert "102 rows, regularly on Sundays" in join_notices(analysis)


def test_only_the_response_time_is_fitted():
    roles = analyse("trials_per_subject").spec.roles
    assert roles == {"rt": "indicator", "trial": "time", "subject": "sequence"}


def test_volatility_is_given_in_percent():
    analysis = analyse("walk_with_volatility_regimes")
    assert analysis.fit.marginals[0].sd == pytest.approx([0.005, 0.025], rel=0.1)
    assert "calm and volatile (steps of 0.49% and 2.4%)" in analysis.summary


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("random_walk", "a random walk with steps of about 0.98, with no switch"),
        ("trend_with_noise", "a steady rise of 0.10 a day, with no switch"),
        ("seasonal_sales", "a yearly season of ±120, with no switch"),
    ],
)
def test_series_without_states_is_described(name, phrase):
    analysis = analyse(name)
    assert (analysis.group_count, analysis.switch_count) == (1, 0)
    assert phrase in analysis.summary


def test_airline_passengers_have_a_trend_and_a_season():
    analysis = em.run_analysis(read_real_data("applied/flights"))
    assert analysis.switch_count == 0
    assert "a steady rise of 13% a year and a yearly season" in analysis.summary


def test_dow_jones_has_calm_and_volatile_periods():
    frame = read_real_data("applied/dowjones")
    analysis = em.run_analysis(frame)
    assert "calm and volatile" in analysis.summary
    years = frame["Date"].str[:4].astype(int)
    assert (analysis.labels[years.between(1930, 1932)] == 1).all()
    assert (analysis.labels[years.between(1952, 1956)] == 0).all()
