"""The Sequences mode on generated series."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import em
from benchmarks.series_simulation import is_shift_dated
from em.data import Selection, Table
from em.figures.animation import Line, ScatterLayer
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.figures.series_view import thin_series
from em.inference.series.omitted_terms import DECAYS, compute_exponential_averages
from em.inference.states import format_transition
from em.reports.files import encode_model
from em.reports.new_series import assign_new_series
from em.reports.report import render_report
from em.reports.sections import get_report

STEP_COUNT = 400
STEPS = np.arange(STEP_COUNT)
IS_LATE = STEPS >= 250
WEEK = np.array([0, 1, 1, 2, 4, 7, -5])[STEPS % 7]


def make_frame(values, **columns):
    dates = pd.date_range("2023-01-02", periods=len(values)).strftime("%Y-%m-%d")
    return pd.DataFrame({"date": dates, "value": values, **columns})


def analyse(frame, **settings):
    return em.run_analysis(frame, em.AnalysisSpec(mode="sequences", **settings))


def list_switches(analysis):
    labels = pd.Series(analysis.labels).mask(analysis.labels < 0).ffill().bfill()
    return (np.flatnonzero(np.diff(labels)) + 1).tolist()


def draw_noise(rng):
    return rng.normal(size=STEP_COUNT)


STATELESS = {
    "drifting level under noise": lambda rng: 0.3 * draw_noise(rng).cumsum() + draw_noise(rng),
    "heavy-tailed walk": lambda rng: rng.standard_t(3, STEP_COUNT).cumsum(),
    "irregular cycle": lambda rng: lfilter([1], [1, -1.4, 0.7], draw_noise(rng)),
    "skewed noise": lambda rng: rng.exponential(size=STEP_COUNT) - 0.5,
    "coarse rounding": lambda rng: (20 + 0.6 * draw_noise(rng)).round(),
    "exponential growth": lambda rng: np.exp(0.01 * STEPS + 0.1 * draw_noise(rng)),
    "curved trend": lambda rng: 30 * np.sqrt(STEPS / STEP_COUNT) + draw_noise(rng),
    "weekly pattern": lambda rng: 50 + WEEK + draw_noise(rng),
    "overdispersed counts": lambda rng: rng.negative_binomial(2, 0.3, STEP_COUNT),
    "rising counts": lambda rng: rng.poisson(1 + 0.02 * STEPS),
    "seasonal counts": lambda rng: rng.poisson(3 + 2.5 * np.sin(STEPS / 9)),
    "one typing error": lambda rng: np.where(STEPS == 90, 900, 90 + draw_noise(rng)),
    "exact line": lambda rng: 0.25 * STEPS + 0.1,
}
SHIFTED = {
    "in a random walk": lambda rng: draw_noise(rng).cumsum() + 12 * IS_LATE,
    "in a trend": lambda rng: 0.05 * STEPS + draw_noise(rng) - 4 * IS_LATE,
    "in a weekly pattern": lambda rng: 50 + WEEK + draw_noise(rng) + 4 * IS_LATE,
    "in coarse rounding": lambda rng: (20 + 0.6 * draw_noise(rng) + 2.5 * IS_LATE).round(),
    "in heavy tails": lambda rng: rng.standard_t(3, STEP_COUNT) + 6 * IS_LATE,
    "in low counts": lambda rng: rng.poisson(0.5 + 3.5 * IS_LATE),
    "in overdispersed counts": lambda rng: rng.poisson(rng.gamma(4, 0.5 + 3 * IS_LATE)),
    "to exactly zero": lambda rng: (50.5 + draw_noise(rng)) * ~IS_LATE,
    "with no noise": lambda rng: 1.5 + 2.25 * IS_LATE,
    "among gaps": lambda rng: np.where(STEPS % 3, draw_noise(rng) + 6 * IS_LATE, np.nan),
}


@pytest.mark.parametrize("kind", STATELESS)
def test_series_without_states_has_no_switch(kind):
    analysis = analyse(make_frame(STATELESS[kind](np.random.default_rng(0))))
    assert (analysis.group_count, analysis.switch_count) == (1, 0)


@pytest.mark.parametrize("kind", SHIFTED)
def test_one_shift_is_dated(kind):
    analysis = analyse(make_frame(SHIFTED[kind](np.random.default_rng(0))))
    assert list_switches(analysis) == pytest.approx([250], abs=3)


@pytest.mark.slow
def test_answer_does_not_depend_on_units_or_row_order():
    frame = make_frame(SHIFTED["in a trend"](np.random.default_rng(1)))
    changed = frame.assign(value=1e-9 * frame["value"]).sample(frac=1, random_state=0)
    assert analyse(changed).labels.tolist() == analyse(frame).labels[changed.index].tolist()


def test_short_fault_on_one_sensor_is_a_state():
    values = draw_noise(np.random.default_rng(0)) + 80 * ((STEPS >= 200) & (STEPS < 203))
    assert list_switches(analyse(make_frame(values))) == [200, 203]


@pytest.mark.parametrize("shift", [0, 5])
def test_drift_that_sensors_share_is_no_state_and_hides_none(shift):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(STEP_COUNT, 4)) + 0.5 * draw_noise(rng).cumsum()[:, None]
    values[IS_LATE, 0] += shift
    switches = list_switches(analyse(pd.DataFrame(values, columns=list("abcd"))))
    assert switches == pytest.approx([250] if shift else [], abs=3)


def test_weekends_in_hourly_data_are_a_cycle_and_not_a_state():
    times = pd.date_range("2022-01-03", periods=24 * 35, freq="h")
    hours = np.arange(len(times))
    load = 12 * np.sin(2 * np.pi * hours / 24) - 10 * (times.day_of_week > 4) + 9 * (hours >= 600)
    load += np.random.default_rng(0).normal(0, 2, len(times))
    analysis = analyse(pd.DataFrame({"time": times.astype(str), "load": load}))
    assert list_switches(analysis) == pytest.approx([600], abs=1)
    assert "a weekly cycle of ±5" in analysis.background
    loaded = em.load(io.BytesIO(encode_model(analysis)))
    assert loaded.model == analysis.fit.model


def test_five_levels_are_not_taken_for_a_drift():
    states = np.repeat([2, 0, 4, 1, 3, 0, 4, 2], STEP_COUNT // 8)
    analysis = analyse(make_frame(3 * states + draw_noise(np.random.default_rng(0))))
    assert (analysis.labels == states).mean() > 0.98


def make_shops(rng):
    """Four shops of different sizes, of which two have the same step up."""
    shops = [
        make_frame(size + draw_noise(rng) + 5 * IS_LATE * has_shift + 0.01 * STEPS, shop=name)
        for name, size, has_shift in zip("ABCD", (-20, 35, 60, 140), (1, 0, 1, 0), strict=True)
    ]
    return pd.concat(shops, ignore_index=True)


@pytest.fixture(scope="module")
def shop_analysis():
    return analyse(make_shops(np.random.default_rng(0)))


def test_shops_of_different_sizes_share_their_states(shop_analysis):
    assert (shop_analysis.group_count, shop_analysis.switch_count) == (2, 2)


def test_saved_model_rebuilds_time_and_baselines_for_new_rows(shop_analysis):
    analysis, frame = shop_analysis, shop_analysis.table.frame
    model = em.load(io.BytesIO(encode_model(analysis)))
    later = frame[(frame["shop"] == "C") & (frame["date"] >= "2023-08-01")].iloc[::-1]
    result = assign_new_series(model, None, Table.of(later, "later"), Selection(()))
    assert result["state"].cat.codes.tolist() == analysis.labels[later.index].tolist()


def test_holidays_are_closed_but_ordinary_zero_counts_are_not():
    rng = np.random.default_rng(0)
    sales = np.where(np.isin(STEPS, [40, 41, 300]), 0, 500 + 20 * draw_noise(rng))
    assert np.flatnonzero(analyse(make_frame(sales)).labels < 0).tolist() == [40, 41, 300]
    counts = rng.poisson(3, STEP_COUNT)
    assert (analyse(make_frame(counts)).labels >= 0).all()
    is_sunday = STEPS % 7 == 6
    assert ((analyse(make_frame(counts * ~is_sunday)).labels < 0) == is_sunday).all()


def test_chosen_count_is_honoured_with_a_warning():
    analysis = analyse(make_frame(draw_noise(np.random.default_rng(0)).cumsum()), group_count=3)
    assert analysis.group_count == 3
    assert "better with no states" in analysis.notices[0].text
    assert len(set(analysis.profiles.describe_groups())) == 3


@pytest.mark.slow
def test_long_series_is_searched_in_stretches_and_drawn_whole():
    steps = np.arange(60_000)
    values = np.random.default_rng(0).normal(size=len(steps))
    values += 40 * ((steps >= 41_234) & (steps < 41_240))
    analysis = analyse(pd.DataFrame({"value": values}))
    assert list_switches(analysis) == [41_234, 41_240]
    marks = build_animation(analysis).panels[0].marks
    points = next(mark for mark in marks if isinstance(mark, ScatterLayer))
    assert len(points.x) < 3000
    assert (points.x[-1], max(points.y)) == pytest.approx((len(steps) - 1, values.max()))


def test_any_series_can_be_drawn_alone(shop_analysis):
    panel = build_animation(shop_analysis, ("series C",)).panels[0]
    points = next(mark for mark in panel.marks if isinstance(mark, ScatterLayer))
    assert len(points.x) == STEP_COUNT
    assert points.tooltips[0].startswith("Row 801 · C · 2023-01-02\nvalue: ")
    level = [mark for mark in panel.marks if isinstance(mark, Line)][-1].y[-1]
    assert level == pytest.approx(60 + 5 * IS_LATE + 0.01 * STEPS, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["in a random walk", "in a weekly pattern", "in low counts"])
def test_answer_survives_a_report_and_a_project_file(kind):
    analysis, file = analyse(make_frame(SHIFTED[kind](np.random.default_rng(0)))), io.BytesIO()
    assert "2023-09-09" in render_report(analysis, build_animation(analysis))
    em.save_project(analysis, file)
    file.seek(0)
    restored = em.load_project(file)
    assert (restored.summary, restored.labels.tolist()) == (
        analysis.summary,
        analysis.labels.tolist(),
    )
    assert "Switches" in render_report(restored, build_animation(restored))


def test_row_numbers_survive_a_row_filter():
    frame = make_frame(
        SHIFTED["among gaps"](np.random.default_rng(0)), site=np.where(STEPS < 100, "old", "new")
    )
    frame.loc[150, "date"] = None
    analysis = analyse(
        frame,
        preparation={"row_filters": [{"column": "site", "comparison": "in", "values": ["new"]}]},
    )
    assert any("Row 151 has no usable date" in notice.text for notice in analysis.notices)
    marks = build_animation(analysis).panels[0].marks
    assert next(m for m in marks if isinstance(m, ScatterLayer)).tooltips[0].startswith("Row 101 ")


def test_random_start_runs_the_chosen_model():
    frame = make_frame(SHIFTED["in a trend"](np.random.default_rng(0)))
    analysis = analyse(frame, group_count=2, start={})
    assert analysis.fit.model == analyse(frame).fit.model
    assert "one run from a random guess" in analysis.notices[0].text


def test_thinning_keeps_extremes_and_switches():
    values = np.random.default_rng(0).normal(size=10_000)
    kept = thin_series(values, np.arange(10_000) > 777, 200)
    assert len(kept) <= 202
    assert {777, 778, values.argmin(), values.argmax()} <= set(kept)


def test_exponential_averages_restart_with_each_series():
    values, is_first = draw_noise(np.random.default_rng(0)), STEPS % 150 == 0
    actual = compute_exponential_averages(values, is_first)
    for step in (0, 149, 150, 151, 399):
        ages = np.arange(step % 150 + 1)
        expected = DECAYS**ages @ values[step - ages] / (DECAYS**ages).sum(axis=1)
        np.testing.assert_allclose(actual[:, step], expected)


def test_state_that_is_left_never_shows_certainty():
    assert list(map(format_transition, [1 - 1e-7, 1e-7, 0.996, 1.0])) == [
        ">99.9%",
        "<0.1%",
        "99.6%",
        "100%",
    ]


def make_awkward_frame(rng):
    step_count, column_count = rng.choice([4, 9, 30, 120]), rng.integers(1, 4)
    values = rng.normal(size=(step_count, column_count))
    values = values.cumsum(axis=0) if rng.random() < 0.4 else values
    values += 8 * (np.arange(step_count) > step_count / 2)[:, None] * rng.integers(0, 2)
    values = values * rng.choice([1e-9, 1, 1, 1e9]) + rng.choice([0, 0, 1e3])
    values = abs(values).round() if rng.random() < 0.4 else values
    values[rng.random(values.shape) < rng.choice([0, 0, 0.25])] = np.nan
    frame = pd.DataFrame(values).add_prefix("<b>")
    series_count = rng.choice([1, 1, 3])
    days = np.arange(step_count) // series_count * rng.choice([1, 7, 31])
    frame["date"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    return frame.assign(shop=[f"shop {row % series_count}" for row in range(step_count)])


@pytest.mark.slow
def test_awkward_series_are_reported_or_refused_clearly():
    success_count = 0
    for seed in range(16):
        rng = np.random.default_rng(seed)
        frame = make_awkward_frame(rng)
        roles = dict.fromkeys(frame.columns[:-2], "indicator") | {
            "date": "time",
            "shop": "sequence",
        }
        try:
            analysis = analyse(frame, roles=roles, group_count=[None, None, 1, 2][seed % 4])
        except em.DataError:
            continue
        assert "nan" not in analysis.summary.split() and "–" not in analysis.summary
        assert len(get_report(analysis).annotate_rows()) == len(analysis.labels) == len(frame)
        animation = build_animation(analysis)
        json.loads(serialize_animation(animation)["content"], parse_constant=pytest.fail)
        assert "<b>0" not in render_report(analysis, animation)
        success_count += 1
    assert success_count >= 11


def test_shift_in_long_series_beats_drift_with_spurious_short_season():
    """Regression test: the gains from drift and from a changing season were counted twice."""
    rng = np.random.default_rng([5000, 5, *b"Independent noise: shift dated"])
    assert is_shift_dated("Independent noise", 5000, rng)
