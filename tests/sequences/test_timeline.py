"""Detection of time and series columns, and the order and times built from them."""

import numpy as np
import pandas as pd
import pytest

from em.data import Table
from em.data.ordering import build_timeline
from em.data.series_layout import SeriesLayout, find_series_layout

DAYS = pd.date_range("2024-01-01", periods=60)
MONTHS = pd.date_range("2001-01-01", periods=48, freq="MS")
HOURS = pd.date_range("2024-02-27", periods=96, freq="h")


def make_table(**columns):
    frame = pd.DataFrame(columns)
    frame["value"] = np.random.default_rng(0).normal(size=len(frame))
    return Table.of(frame, "test")


def shuffle_table(table):
    permutation = np.random.default_rng(1).permutation(len(table.frame))
    return Table.of(table.frame.iloc[permutation], "shuffled"), permutation


@pytest.mark.parametrize(
    ("columns", "unit", "step"),
    [
        ({"Date": HOURS.strftime("%Y-%m-%d"), "Time": HOURS.strftime("%H:%M")}, "hour", 1),
        ({"Date": HOURS.strftime("%d/%m/%Y"), "Time": HOURS.strftime("%I:%M %p")}, "hour", 1),
        ({"date": HOURS.strftime("%Y-%m-%d"), "hour": HOURS.hour}, "hour", 1),
        ({"year": MONTHS.year, "month": MONTHS.month_name()}, "month", 1),
        ({"year": MONTHS.year, "month": MONTHS.month}, "month", 1),
        ({"year": MONTHS[::3].year, "quarter": MONTHS[::3].quarter}, "month", 3),
        ({"period": MONTHS[::3].to_period("Q").astype(str)}, "month", 3),
        ({"month": MONTHS.strftime("%b-%y")}, "month", 1),
        ({"date": DAYS.strftime("%Y%m%d").astype(int)}, "day", 1),
        ({"date": DAYS.tz_localize("Europe/Paris")}, "day", 1),
        ({"year": np.arange(1950, 2000)}, "year", 1),
    ],
)
def test_shuffled_rows_are_restored_to_even_steps(columns, unit, step):
    table, permutation = shuffle_table(make_table(**columns))
    layout = find_series_layout(table)
    assert (layout.time, layout.sequence) == (tuple(columns), ())
    timeline = build_timeline(table, layout.time)
    assert permutation[timeline.order].tolist() == list(range(len(permutation)))
    assert timeline.unit == unit
    assert np.diff(timeline.times) == pytest.approx(step)


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_first_days_of_months_are_monthly_in_either_order(date_format):
    timeline = build_timeline(make_table(date=MONTHS.strftime(date_format)), ["date"])
    assert timeline.unit == "month"


def test_numbered_shops_are_series():
    table = make_table(Date=DAYS.repeat(3).astype(str), Store=np.tile([1, 2, 3], 60))
    assert find_series_layout(table) == SeriesLayout(("Date",), ("Store",), is_series=True)
    names = build_timeline(table, ["Date"], ["Store"]).series_names
    assert names == ("Store 1", "Store 2", "Store 3")


def test_two_columns_identify_a_series():
    table = make_table(
        Date=DAYS.repeat(4).astype(str), Shop=list("aabb") * 60, Product=list("xyxy") * 60
    )
    assert find_series_layout(table).sequence == ("Shop", "Product")


def test_measured_count_is_not_a_series():
    quantities = np.random.default_rng(0).integers(1, 50, 300)
    layout = find_series_layout(make_table(Date=DAYS.repeat(5).astype(str), Quantity=quantities))
    assert layout == SeriesLayout(("Date",), (), is_series=False)


@pytest.mark.parametrize(("subject_count", "trial_count"), [(6, 40), (40, 6)])
def test_counter_within_each_subject_is_the_time(subject_count, trial_count):
    subjects, trials = np.indices((subject_count, trial_count)).reshape(2, -1) + 1
    table = make_table(subject=subjects, trial=trials)
    assert find_series_layout(table) == SeriesLayout(("trial",), ("subject",), trial_count >= 20)
    assert build_timeline(table, ["trial"], ["subject"]).format_times([2]) == ["trial 3"]


def test_unordered_table_has_no_layout():
    rng = np.random.default_rng(0)
    table = make_table(age=rng.integers(18, 80, 200), region=rng.choice(list("NSEW"), 200))
    assert find_series_layout(table) == SeriesLayout()


@pytest.mark.parametrize("cell", [None, "unknown"])
def test_one_unusable_date_costs_one_row(cell):
    dates = DAYS.astype(str).tolist()[::-1]
    dates[10] = cell
    table = make_table(Date=dates)
    timeline = build_timeline(table, find_series_layout(table).time)
    assert timeline.unplaced_rows.tolist() == [10]
    assert timeline.order.tolist() == [row for row in range(59, -1, -1) if row != 10]
