"""Each lesson's figure shows what its words claim."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.stats import kstest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

import em
from em.data import example
from em.figures.animation import Line, ScatterLayer
from em.figures.lessons import (
    failures,
    gaps,
    group_count,
    lower_bound,
    race,
    soft_groups,
    two_coins,
    welcome,
)
from em.formatting import spell_number
from em.inference.diagnostics import compute_adjusted_rand_index
from tests.figures.cases import assert_well_formed, build_case, get_marks


def test_counting_with_labels_gives_the_published_biases():
    animation = two_coins.animate_known_labels()
    assert_well_formed(animation)
    assert animation.table.cells[-1][-1] == ["Bias", "24 ÷ 30 = 0.80", "9 ÷ 20 = 0.45"]


def test_different_labels_give_different_biases():
    animation = two_coins.animate_guessed_labels()
    assert_well_formed(animation)
    assert len({tuple(cells[-1]) for cells in animation.table.cells[1:-1]}) > 2


@pytest.mark.parametrize("start", [0.05, 0.5, 0.95])
def test_the_bound_stays_below_touches_and_is_maximised(start):
    animation = lower_bound.animate_lower_bound(start)
    assert_well_formed(animation)
    loglik, bound, _, estimate = animation.panels[0].marks
    assert (bound.y[1:] <= loglik.y + 1e-9).all()
    x, y = estimate.x[:, 0], estimate.y[:, 0]
    for e_step in range(1, len(x), 2):
        for curve in (loglik.y, bound.y[e_step]):
            assert np.interp(x[e_step], loglik.x, curve) == pytest.approx(y[e_step], abs=0.02)
        assert y[e_step + 1] >= bound.y[e_step].max() - 1e-9
    assert (np.diff(y) >= -1e-9).all()


def test_the_slice_is_narrower_than_the_marginal_and_follows_height():
    animation = gaps.animate_conditional_slice()
    assert_well_formed(animation)
    _, _, marginal, centres, _, conditional, _ = animation.panels[0].marks
    widths = np.ptp(conditional.y, axis=1)
    assert np.ptp(widths) < 1e-9 and widths[0] < 0.7 * np.ptp(marginal.y)
    assert (np.diff(centres.y) > 0).all()


def test_only_draws_restore_the_spread_and_the_correlation():
    exact, mean, best, drawn = np.array(gaps.animate_imputation_methods().table.cells[-1])[
        :, 1:
    ].astype(float)
    assert (mean < 0.85 * exact).all()
    assert best[0] < exact[0] and best[1] > exact[1]
    np.testing.assert_allclose(drawn, exact, rtol=0.015)


def test_many_draws_are_less_noisy_than_one():
    few, many = (panel.marks[1].y[-1][15:] for panel in gaps.animate_draw_counts(1).panels[1:])
    assert few.std() > 5 * many.std()


def test_k_means_agrees_with_scikit_learn():
    rows, start = (
        soft_groups.generate_stretched_groups(3).to_numpy(),
        np.array(soft_groups.make_default_start(3)["means"]),
    )
    peer = KMeans(2, init=start, n_init=1, tol=0).fit(rows)
    np.testing.assert_allclose(
        soft_groups.trace_k_means(rows, start, 60)[0][-1], peer.cluster_centers_
    )


@pytest.mark.parametrize("stretch", [1, 2, 4, 5, 6])
def test_stretch_defeats_k_means_but_not_the_mixture(stretch):
    data = soft_groups.generate_stretched_groups(stretch)
    animation = soft_groups.animate_comparison(data, 2, soft_groups.make_default_start(stretch))
    hard, soft = (
        np.mean(
            get_marks(panel, ScatterLayer)[0].responsibilities[-1].argmax(axis=1)
            == np.repeat([0, 1], 200)
        )
        for panel in animation.panels
    )
    assert soft > 0.97
    assert hard > 0.97 if stretch <= 2 else hard < 0.7


def get_sorted_weights(animation):
    return sorted(float(row[1].rstrip("%")) for row in animation.table.cells[-1])


@pytest.mark.parametrize("failure", failures.STARTS)
def test_each_failure_fails_and_the_defaults_find_the_three_groups(failure):
    failed, default = failures.animate_failure(failure), failures.animate_defaults(failure)
    assert_well_formed(failed)
    assert get_sorted_weights(default) == pytest.approx([33] * 3, abs=2)
    if failure == "Identical starts":
        assert len({tuple(row[1:]) for row in failed.table.cells[-1]}) == 1
    else:
        assert get_sorted_weights(failed)[0] <= (1 if failure == "A collapsing group" else 20)


@pytest.mark.parametrize("make_setup", [race.set_up_counts_race, race.set_up_heavy_tails_race])
def test_every_accelerated_method_beats_plain_em(make_setup):
    animation = race.animate_race(make_setup())
    assert_well_formed(animation)
    table_rows = animation.table.cells[-1]
    assert {row[-1] for row in table_rows} == {"Finished"}
    plain, *others = (int(row[1].replace(",", "")) for row in table_rows)
    assert max(others) < plain / 2


@pytest.mark.parametrize(
    "kind", ["two coins", "airquality", "outliers", "survey", "poisson series"]
)
def test_the_race_runs_on_any_fit(kind):
    animation = race.animate_race(race.set_up_race_from_fit(build_case(kind)[0]))
    assert_well_formed(animation)
    assert "Finished" in {row[-1] for row in animation.table.cells[-1]}


def test_the_start_page_finds_the_three_species():

    species = example("penguins").frame.dropna(subset=list(welcome.COLUMNS))["species"]
    found = welcome.animate_penguins().panels[0].marks[0].responsibilities[-1].argmax(axis=1)
    assert compute_adjusted_rand_index(found, species.to_numpy()) > 0.8


def get_logliks(animation):
    """Return the log-likelihood of each step, from the last panel's path."""
    return get_marks(animation.panels[-1], Line)[0].y[-1]


def test_the_collapse_ends_on_its_steepest_rise_and_never_dips():
    animation = failures.animate_failure("A collapsing group")
    gains = np.diff(get_logliks(animation))
    assert (gains > 0).all()
    assert gains[-1] > 3 * gains[-2]
    assert not any("luck" in frame.caption or "dips" in frame.caption for frame in animation.frames)


@pytest.mark.parametrize("initial_bias", [0.05, 0.1])
def test_from_the_far_left_the_first_step_is_long_and_steps_shrink(initial_bias):
    loglik, _, _, estimate = lower_bound.animate_lower_bound(initial_bias).panels[0].marks
    slopes = np.gradient(loglik.y, loglik.x)
    assert np.interp(initial_bias, loglik.x, slopes) < 0.4 * slopes.max()
    step_lengths = np.diff(estimate.x[::2, 0])
    assert step_lengths[0] > 0.2
    assert (np.diff(step_lengths) < 0).all()


def test_failed_starts_are_animated_with_their_cause():
    rng = np.random.default_rng(0)
    failure_count = 0
    for _ in range(12):
        data = pd.DataFrame(rng.normal(size=(14, 2)), columns=["x", "y"])
        start = {"means": rng.uniform(-4, 4, (3, 2)).tolist()}
        animation = soft_groups.animate_comparison(data, 3, start)
        assert_well_formed(animation)
        assert not any("dips" in frame.caption for frame in animation.frames)
        np.testing.assert_allclose(animation.handles.x, np.array(start["means"])[:, 0])
        failure_count += "false answer" in animation.frames[-1].caption
    assert failure_count >= 6


def test_a_race_does_not_start_at_the_optimum():
    data = example("airquality").frame.iloc[:, :4]
    finished = em.fit(em.Normal(), data, start=em.fit(em.Normal(), data).params)
    table_rows = race.animate_race(race.set_up_race_from_fit(finished)).table.cells[-1]
    plain, *others = (int(row[1]) for row in table_rows)
    assert min(others) < plain and plain > 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distance", "skew", "relation"), [(5, 0, np.equal), (1, 0, np.less), (5, 0.6, np.greater)]
)
def test_bic_counts_bells_not_groups(distance, skew, relation):
    animation = group_count.animate_bic_choice(distance, skew)
    assert_well_formed(animation)
    data = group_count.generate_groups(distance, skew)
    peer_bics = [
        GaussianMixture(k, tol=1e-4, max_iter=500, random_state=0).fit(data).bic(data)
        for k in group_count.COMPONENT_COUNTS
    ]
    expected_count = 1 + np.argmin(peer_bics)
    assert relation(expected_count, 2)
    assert f"BIC chooses {spell_number(expected_count)} bell" in animation.frames[-1].caption


@pytest.mark.parametrize("skew", [0, 0.3, 0.8])
def test_the_dashed_curves_are_the_distributions_of_the_rows(skew):
    groups = group_count.generate_groups(3, skew).to_numpy().reshape(2, -1)
    grid = group_count.GRID
    for values, density in zip(groups, group_count.compute_true_densities(3, skew), strict=True):
        cdf = 2 * cumulative_trapezoid(density, grid, initial=0)
        assert kstest(values, partial(np.interp, xp=grid, fp=cdf)).pvalue > 0.01
