import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import em
from em.analysis.roles import make_roles
from em.data import Selection, Table
from em.figures.animation import ScatterLayer
from em.figures.animations.registry import build_animation
from em.text import truncate_distinctly


@pytest.mark.parametrize("max_length", [8, 12, 17])
@pytest.mark.parametrize(
    "names",
    [
        ["Strongly disagree", "Disagree", "Somewhat disagree", "Somewhat agree", "Strongly agree"],
        [f"How satisfied are you with the {part}?" for part in ("price", "staff", "delivery")],
        [f"sensor_reading_channel_{i}" for i in range(12)],
    ],
)
def test_names_that_begin_alike_stay_different(names, max_length):
    assert len(set(truncate_distinctly(names, max_length))) == len(names)


@given(st.lists(st.text("ab ", max_size=30), max_size=5), st.integers(4, 20))
def test_names_fit_and_are_cut_only_if_they_must_be(names, max_length):
    for name, label in zip(names, truncate_distinctly(names, max_length), strict=True):
        assert label == name if len(name) <= max_length else len(label) <= max_length


def test_a_shuffled_series_is_labelled_by_its_own_dates_and_rows():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=700)
    change = rng.normal(0, np.tile(np.repeat([1, 4], 50), 7))
    frame = pd.DataFrame({"day": days, "daily change": change}).sample(frac=1, random_state=0)
    table = em.read_table(io.BytesIO(frame.to_csv(index=False).encode()))
    selection = Selection(("daily change",), time="day")
    spec = em.AnalysisSpec(mode="sequences", roles=make_roles(table, selection), group_count=2)
    analysis = em.run_analysis(table, spec)

    series = build_animation(analysis).panels[0]
    assert series.x.ticks
    assert all(text == f"{days[int(step)]:%F}" for step, text in series.x.ticks.items())
    tooltips = next(mark for mark in series.marks if isinstance(mark, ScatterLayer)).tooltips
    rows = [int(tip.split()[1]) - 1 for tip in tooltips]
    assert table.frame["day"][rows].astype(str).tolist() == days.strftime("%F").tolist()
    assert [tip.split()[3] for tip in tooltips] == days.strftime("%F").tolist()
    assert "calm and volatile" in analysis.summary


@pytest.mark.parametrize(
    ("rows", "label"), [(8, "Sum"), (200, "Sum of all rows"), (20_000, "Sum of sample")]
)
def test_the_coin_table_says_which_rows_it_sums(rows, label):
    rng = np.random.default_rng(0)
    tosses = rng.integers(50, 2000, rows)
    heads = rng.binomial(tosses, np.resize([0.3, 0.7], rows))
    table = Table.of(pd.DataFrame({"heads": heads, "tosses": tosses}), "t")
    animation = build_animation(
        em.run_analysis(table, em.AnalysisSpec(mode="coins", group_count=2))
    )
    assert animation.table.cells[-1][-2][0] == label
