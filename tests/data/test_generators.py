"""Generated tables agree with the truth that they claim, checked by plain counting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import em
from em.data import EXAMPLES, MODES, Recipe, example, generate, select_columns
from em.data.summary import compute_missing_fractions, summarize_column
from em.errors import DataError
from tests.data.helpers import read_content

ROWS = 30_000


def generate_groups(mode, **settings):
    table = generate(Recipe(mode, rows=ROWS, **settings))
    return table.frame.groupby("true_group"), table.truth


def test_coins_and_counts():
    groups, truth = generate_groups("coins", tosses=12)
    assert_allclose(groups["heads"].mean() / 12, truth["p"], atol=0.01)
    assert_allclose(groups.size() / ROWS, truth["weights"], atol=0.01)
    groups, truth = generate_groups("counts")
    assert_allclose(groups["count"].mean(), truth["rates"], rtol=0.03)


def test_clusters():
    groups, truth = generate_groups("clusters", columns=3)
    assert_allclose(groups.mean(), truth["means"], atol=0.05)
    assert_allclose(groups.cov().to_numpy().reshape(3, 3, 3), truth["covariances"], atol=0.08)
    assert generate_groups("clusters", outliers=0.05)[0].size()["outlier"] == 0.05 * ROWS


def test_mixed_columns_differ_between_groups():
    groups, _ = generate_groups("clusters", values="mixed")
    assert groups["visits"].mean().is_monotonic_increasing
    assert_allclose(
        groups["spend"].agg(lambda spend: (spend == 0).mean()), [5 / 12, 3 / 12, 1 / 12], atol=0.02
    )
    assert groups["plan"].agg(lambda plan: plan.mode()[0]).is_unique


def test_survey_answers():
    groups, truth = generate_groups("survey")
    fractions = groups["q2"].value_counts(normalize=True).unstack().sort_index(axis=1)
    assert_allclose(fractions, truth["probabilities"][:, 1], atol=0.02)


def test_sequences():
    table = generate(Recipe("sequences", rows=ROWS))
    states = table.frame["true_group"].to_numpy()
    transitions = pd.crosstab(states[:-1], states[1:], normalize="index")
    assert_allclose(transitions, table.truth["transitions"], atol=0.01)


@pytest.mark.parametrize(("hide", "biased"), [("random", False), ("depends", True)])
def test_only_dependent_missingness_biases_the_mean(hide, biased):
    table = generate(Recipe("missing", rows=ROWS, gaps=0.3, hide=hide))
    assert table.frame["y"].isna().mean() == pytest.approx(0.3, abs=0.01)
    assert not table.frame.isna().all(axis=1).any()
    assert (abs(table.frame["y"].mean() - table.truth["mean"][1]) > 0.1) == biased


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("groups", [1, 10])
def test_link_and_csv_round_trip(mode, groups):
    recipe = Recipe(mode, rows=80, groups=groups, overlap=0.65, gaps=0.1, seed=7)
    table = generate(recipe)
    assert Recipe.from_link(table.link) == recipe
    assert table != generate(Recipe(mode, rows=80, groups=groups, overlap=0.65, gaps=0.1))
    pd.testing.assert_frame_equal(read_content(table.frame.to_csv(index=False)).frame, table.frame)


@pytest.mark.parametrize(
    "link", [{"gen_rows": "1e9"}, {"gen_rows": "99999999"}, {"gen_gaps": "nan"}, {"generate": "x"}]
)
def test_invalid_link_raises(link):
    with pytest.raises(DataError):
        Recipe.from_link({"generate": "coins"} | link)


@pytest.mark.parametrize("key", EXAMPLES)
def test_examples_have_the_columns_that_they_name(key):
    table = example(key)
    for mode in table.selections:
        found = select_columns(table, mode)
        assert {*found.columns, found.label, found.frequency} - {None} <= set(table.frame)


def test_summary_counts_observed_and_missing_values():
    table = example("airquality")
    ozone = summarize_column(table, "ozone", None)
    assert (sum(ozone.histogram), ozone.missing_count, ozone.values) == (116, 37, "1 to 168")
    fractions = compute_missing_fractions(table)
    assert (np.diff(fractions.index, append=154) @ fractions).to_dict() == {
        "ozone": 37,
        "solar_r": 7,
    }


@pytest.mark.parametrize(
    ("recipe", "model"),
    [
        (Recipe("coins", rows=3000), em.CoinMixture(3)),
        (Recipe("counts", rows=3000), em.PoissonMixture(3)),
        (Recipe("missing", rows=3000, gaps=0.3, hide="depends"), em.Normal()),
        (Recipe("clusters", rows=3000, gaps=0.1), em.GaussianMixture(3)),
        (Recipe("survey", rows=3000, groups=1), em.LatentClasses(1)),
    ],
)
def test_fit_recovers_true_parameters(recipe, model):
    table = generate(recipe)
    fit = em.fit(model, table.frame[list(select_columns(table, recipe.mode).columns)])
    assert set(table.truth) == set(fit.params)
    for name, true in table.truth.items():
        assert_allclose(
            fit.params[name], true, rtol=0.1, atol=0.05 if name != "covariances" else 0.2
        )
