"""What the animation of every example's default analysis must show, and must not."""

from functools import cache

import pytest

import em
from em.data import Table, example
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.figures.lessons import race
from tests.figures.cases import assert_well_formed
from tests.figures.test_formulas import assert_calculations_hold

pytestmark = pytest.mark.slow

EXAMPLE_MODES = {
    "two_coins": "coins",
    "betablocker": "coins",
    "london_deaths": "counts",
    "airquality": "missing",
    "faithful": "clusters",
    "galaxies": "clusters",
    "penguins": "clusters",
    "carcinoma": "survey",
    "geyser": "sequences",
}


@cache
def analyse_example(name):
    """Analyse the example, with an added column of names that the analysis has no use for."""
    frame = example(name).frame.copy()
    frame["patient_name"] = [f"Confidential {chr(97 + row % 26)}{row}" for row in range(len(frame))]
    spec = em.AnalysisSpec(mode=EXAMPLE_MODES[name], group_count=2 if name == "two_coins" else None)
    analysis = em.run_analysis(Table.of(frame, name), spec)
    return analysis, build_animation(analysis)


@pytest.mark.parametrize("name", EXAMPLE_MODES)
def test_unused_columns_are_not_sent_to_the_player(name):
    content = serialize_animation(analyse_example(name)[1])["content"]
    assert "Confidential" not in content and "patient_name" not in content


@pytest.mark.parametrize("name", EXAMPLE_MODES)
def test_the_animation_is_well_formed_and_its_formulas_hold(name):
    animation = analyse_example(name)[1]
    assert_well_formed(animation)
    for frame in animation.frames:
        assert_calculations_hold(frame.formula)


@pytest.mark.parametrize("name", ["two_coins", "faithful", "penguins", "carcinoma", "geyser"])
def test_the_last_frame_names_every_group_in_the_picture(name):
    analysis, animation = analyse_example(name)
    texts = [label.text for panel in animation.panels for label in panel.group_labels]
    texts += [text for panel in animation.panels for text in (panel.x.ticks or {}).values()]
    assert analysis.group_count > 1
    assert all(any(group in text for text in texts) for group in analysis.names)


@pytest.mark.parametrize("name", EXAMPLE_MODES)
def test_the_race_runs_on_the_analysis(name):
    analysis = analyse_example(name)[0]
    animation = race.animate_race(race.set_up_race_from_fit(analysis.run))
    final_rows = animation.table.cells[-1]
    assert "Finished" in {row[-1] for row in final_rows}
    is_tie = len({row[1] for row in final_rows}) == 1
    assert is_tie == animation.frames[-1].caption.startswith("A tie")
    # One population without missing values has nothing hidden, so its fit may take one step.
    assert not is_tie or (analysis.has_groups and analysis.group_count == 1)
