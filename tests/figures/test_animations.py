import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import em
from em.data import example
from em.figures.animation import Dots, Labels, Line, ScatterLayer
from em.figures.animations.clusters import animate_clusters
from em.figures.animations.coins import animate_coins
from em.figures.animations.ellipses import compute_densities
from em.figures.animations.missing import animate_missing_values
from em.figures.animations.rates import animate_rates
from em.figures.animations.sequences import animate_sequences
from em.figures.animations.survey import animate_survey
from em.figures.embed import render_animation_html, serialize_animation
from em.figures.frames import MAX_STEPS, FrameSequence, thin_trace
from em.figures.style import COLOURS, get_colour, use_palette
from em.inference.diagnostics import find_downweighted_rows
from tests.figures.cases import KINDS, assert_well_formed, build_case, get_marks


@pytest.mark.parametrize("kind", KINDS)
def test_every_animation_is_well_formed_and_ends_at_the_answer(kind):
    fit, animation = build_case(kind)
    assert_well_formed(animation)
    assert animation.frames[-1].title == f"Iteration {fit.n_iter}"
    assert [frame.phase for frame in animation.frames[:3]] == ["", "E", "M"]
    assert animation.frames[1].formula and animation.frames[2].formula
    json.loads(serialize_animation(animation)["content"], parse_constant=pytest.fail)


def test_two_coin_arithmetic_has_the_published_digits():
    _, animation = build_case("two coins")
    first_e, first_m, tenth_m = (animation.table.cells[frame] for frame in (1, 2, 20))
    assert first_e[0] == [
        *("5 of 10", "0.000796", "0.000977", "0.45", "0.55"),
        *("2.2 H, 2.2 T", "2.8 H, 2.8 T"),
    ]
    assert [row[0] for row in first_e[:5]] == [f"{h} of 10" for h in (5, 9, 8, 4, 7)]
    assert first_e[-2][-2:] == ["21.3 H, 8.6 T", "11.7 H, 8.4 T"]
    assert first_e[-1][-2:] == ["", ""]
    assert first_m[-1][-2:] == ["0.71", "0.58"]
    assert animation.frames[20].title == "Iteration 10"
    assert tenth_m[-1][-2:] == ["0.80", "0.52"]
    assert "21.3 ÷ (21.3 + 8.6) = 0.71" in animation.frames[2].formula


def test_coin_sums_count_frequencies():
    table = example("saxony").frame
    fit = em.fit(em.CoinMixture(1), table[["boys", "children"]], weights=table["families"])
    boys, girls = table["families"] @ table["boys"], table["families"] @ (12 - table["boys"])
    assert animate_coins(fit).table.cells[-1][-2][-1] == f"{boys:,} H, {girls:,} T"


def test_fitted_coin_distribution_is_the_binomial():
    fit, animation = build_case("two coins")
    curve = get_marks(animation.panels[1], Line)[1]
    heads = curve.x[-1][1:-1]
    expected = 5 * 0.5 * stats.binom.pmf(heads, 10, fit.params.p[0])
    np.testing.assert_allclose(curve.y[-1][1:-1], expected, atol=1e-12)


def test_likelihood_map_is_darkest_at_the_answer():
    fit, animation = build_case("two coins")
    panel = animation.panels[-1]
    strength = np.asarray(panel.background_image.getchannel("A"))
    across, up = (fit.params.p - panel.x.range[0]) / np.ptp(panel.x.range)
    assert (
        strength[int((1 - up) * len(strength)), int(across * strength.shape[1])] == strength.max()
    )


def test_colours_change_at_the_e_step_and_ellipses_at_the_m_step():
    fit, animation = build_case("faithful")
    cloud, outline = animation.panels[0].marks[:2]
    assert not cloud.responsibilities[0].any()
    first = fit.at(fit.trace[0].params).predict(fit.data)
    np.testing.assert_allclose(cloud.responsibilities[1], 100 * first, atol=0.5)
    np.testing.assert_array_equal(cloud.responsibilities[2], cloud.responsibilities[1])
    np.testing.assert_allclose(cloud.responsibilities[-1], 100 * fit.memberships, atol=0.5)
    np.testing.assert_array_equal(outline.x[1], outline.x[0])
    assert not np.allclose(outline.x[2], outline.x[1], equal_nan=True)


@pytest.mark.parametrize("kind", ["faithful", "galaxies", "iris"])
def test_a_dragged_centre_starts_where_it_was_dropped(kind):
    fit, animation = build_case(kind)
    handles = animation.handles
    dropped = np.column_stack([handles.x, handles.y])
    dropped[0, 0] += 0.1 * np.ptp(animation.panels[0].x.range)
    run = em.fit(fit.model, fit.data, start=handles.start(dropped), max_iter=1, tol=0)
    again = animate_clusters(run).handles
    np.testing.assert_allclose(np.column_stack([again.x, again.y]), dropped, atol=1e-8)


def test_draws_move_only_along_the_missing_axis():
    fit, animation = build_case("airquality")
    panel = animation.panels[0]
    assert (panel.x.title, panel.y.title) == ("temp", "ozone")
    complete, draws, expected = get_marks(panel, ScatterLayer)
    assert len(complete.x) == fit.data["ozone"].notna().sum()
    temps = fit.data["temp"][fit.data["ozone"].isna()]
    np.testing.assert_allclose(draws.x[3][: len(temps)], temps)
    assert not np.allclose(draws.y[3][: len(temps)], draws.y[5][: len(temps)])
    assert (expected.sd_y[-1] > 0).all() and not expected.sd_x.any()


def test_discounted_rows_are_crossed_out():
    fit, animation = build_case("outliers")
    crosses = get_marks(animation.panels[0], Dots)[0]
    assert len(crosses.x)
    np.testing.assert_allclose(crosses.x, fit.data.iloc[find_downweighted_rows(fit), 0])


def test_a_log_scale_density_is_drawn_on_the_log_scale():
    data = pd.DataFrame({"x": np.random.default_rng(0).lognormal(1, 0.5, 200)})
    fit = em.fit(em.GaussianMixture(1), data, scales={"x": "log"})
    along = np.linspace(-1, 3, 400)
    normal = stats.norm(fit.params.means[0, 0], np.sqrt(fit.params.covariances[0, 0, 0]))
    np.testing.assert_allclose(compute_densities(fit, along)[0], normal.pdf(along), atol=1e-3)


def test_series_colours_are_the_fitted_states():
    fit, animation = build_case("poisson series")
    cloud = get_marks(animation.panels[0], ScatterLayer)[0]
    np.testing.assert_allclose(cloud.responsibilities[-1], 100 * fit.memberships, atol=0.51)


def test_answer_profiles_are_the_fitted_chances():
    fit, animation = build_case("yes or no")
    first_class = get_marks(animation.panels[0], Dots)[0]
    np.testing.assert_allclose(first_class.x[-1], fit.params.probabilities[0, :, 1])
    fit, animation = build_case("survey")
    chances, answers = fit.params.probabilities[0, 0], fit.categories[fit.columns[0]]
    named = get_marks(animation.panels[0], Labels)[0].text[-1][0]
    assert named == f"{answers[chances.argmax()]}: {chances.max():.0%}"


def test_a_large_table_is_drawn_as_a_stated_sample():
    data = np.random.default_rng(0).normal(size=(12_000, 2))
    animation = animate_clusters(em.fit(em.GaussianMixture(1), data))
    assert len(animation.panels[0].marks[0].x) == 5_000
    assert "5,000 of the 12,000" in animation.note


def test_a_long_run_is_thinned_with_true_numbers_and_jumps_are_marked():
    table = example("london_deaths").frame
    options = {"weights": table["days"], "start": {"weights": [0.3, 0.7], "rates": [1, 2.5]}}
    plain = em.fit(em.PoissonMixture(2), table[["deaths"]], accelerate=None, **options)
    frames = animate_rates(plain).frames
    assert plain.n_iter > 1_000 and len(frames) == 2 * MAX_STEPS
    assert [frame.title for frame in frames[2:12:2]] == [f"Iteration {i}" for i in range(1, 6)]
    assert frames[-2].title == f"Iteration {plain.n_iter:,}" and "Skipping" in frames[-2].caption
    fast = em.fit(em.PoissonMixture(2), table[["deaths"]], **options)
    marked = [frame.title for frame in animate_rates(fast).frames if frame.phase == "jump"]
    assert marked == [f"Iteration {step.iteration}" for step in fast.trace if step.kind == "jump"]
    assert marked


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 3_000), st.sets(st.integers(1, 3_000), max_size=8))
def test_thinning_keeps_the_ends_and_the_moves(length, moves):
    trace = [em.Step(i, None, 0, "move" if i in moves else "em", i, 0) for i in range(length)]
    kept = [step.iteration for step in thin_trace(trace)]
    assert kept == sorted(set(kept)) and len(kept) <= MAX_STEPS
    assert {0, length - 1, *(i for i in moves if i < length)} <= set(kept)


def test_outliers_and_empty_rows_are_not_drawn():
    data = example("faithful").frame.astype(float)
    data.loc[0, "waiting"], data.loc[1] = 790, np.nan
    fit = em.fit(em.GaussianMixture(2), data)
    assert 1 not in FrameSequence(fit).list_used_rows()
    assert animate_clusters(fit).panels[0].y.range[1] < 120


def _awkward_table(model, rng):
    rows, columns = int(rng.choice([6, 15, 60])), int(rng.integers(1, 4))
    if isinstance(model, em.CoinMixture):
        tosses = rng.choice([5, 9, 10**6][: rng.integers(1, 4)], rows)
        heads = rng.binomial(tosses, rng.choice(rng.choice([0, 0.3, 0.9, 1], 2), rows))
        values = np.column_stack([heads, tosses]).astype(float)
    elif isinstance(model, em.PoissonMixture) or getattr(model, "emission", "") == "poisson":
        values = rng.poisson(rng.choice(rng.choice([0, 3, 1e7], 2), (rows, 1))).astype(float)
    elif isinstance(model, em.LatentClasses) or getattr(model, "emission", "") == "categorical":
        values = rng.integers(0, rng.integers(2, 9), (rows, columns + 2)).astype(float)
    else:
        values = rng.normal(size=(rows, columns)) + 6 * rng.integers(0, 2, (rows, 1))
        values = values * rng.choice([1e-9, 1, 1e9], columns) + rng.choice([0, 1e3], columns)
    values[rng.random(values.shape) < rng.choice([0, 0.25])] = np.nan
    return pd.DataFrame(values).add_prefix("c")


@pytest.mark.parametrize(
    ("model", "animate"),
    [
        (em.CoinMixture(2), animate_coins),
        (em.PoissonMixture(2), animate_rates),
        (em.Normal(), animate_missing_values),
        (em.Normal(monte_carlo=True, draws=3), animate_missing_values),
        (em.GaussianMixture(2), animate_clusters),
        (em.StudentMixture(2), animate_clusters),
        (em.LatentClasses(2), animate_survey),
        (em.HiddenMarkov(2), animate_sequences),
        (em.HiddenMarkov(2, "poisson"), animate_sequences),
        (em.HiddenMarkov(2, "categorical"), animate_sequences),
    ],
)
def test_whatever_can_be_fitted_can_be_animated(model, animate):
    animated = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        own = replace(model, k=1) if seed % 4 == 0 and model.k > 1 else model
        try:
            fit = em.fit(own, _awkward_table(model, rng), max_iter=[0, 1, 30][min(seed, 2)])
        except em.DataError:
            continue
        animation = animate(fit)
        assert_well_formed(animation)
        json.loads(serialize_animation(animation)["content"], parse_constant=pytest.fail)
        animated += 1
    assert animated >= 4


def test_names_cannot_end_the_reports_script():
    fit, _ = build_case("faithful")
    html = render_animation_html(animate_clusters(fit, names=["</script><b>", "<!--"]))
    assert html.count("</script>") == 1 and "<b>" not in html and "<!--" not in html


def test_jumps_are_explained_in_their_panel_and_not_in_the_legend():
    table = example("london_deaths").frame
    start = {"weights": [0.3, 0.7], "rates": [1, 2.5]}
    fit = em.fit(
        em.PoissonMixture(2), table[["deaths"]], weights=table["days"], start=start, max_iter=8
    )
    animation = animate_rates(fit)
    assert "jump" in {frame.phase for frame in animation.frames}
    assert not any("jump" in entry.text.lower() for entry in animation.legend)
    assert any("◆ jump" in panel.x.title for panel in animation.panels)


@pytest.mark.parametrize("kind", KINDS)
def test_the_last_frame_comes_within_fifteen_seconds(kind):
    frames = build_case(kind)[1].frames
    assert sum(frame.seconds for frame in frames if frame.phase != "move") < 15


def test_a_palette_recolours_the_legend_and_the_points():
    fit, _ = build_case("faithful")
    with use_palette([4, 0]):
        animation = animate_clusters(fit)
    scene = json.loads(serialize_animation(animation)["content"])
    expected = [COLOURS[4], COLOURS[0]]
    assert [entry["colour"] for entry in scene["legend"][:2]] == expected
    assert scene["style"]["colours"][:2] == expected
    assert get_colour(0) == COLOURS[0]
