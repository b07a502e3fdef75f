"""The words and the table that say what sets each group apart."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import em
from em.analysis.profiles import Profiles
from em.reports.group_table import build_group_blocks
from em.reports.markup import render_blocks
from tests.reports.cases import run_case


def make_profiles(means, shares=None):
    """Return groups with unit variances at `means` (groups, columns)."""
    group_count, column_count = means.shape
    names = ["income", "spending", "age", "visits"][:column_count]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, column_count)), columns=names)
    start = {
        "weights": np.full(group_count, 1 / group_count),
        "means": means,
        "covariances": [np.eye(column_count)] * group_count,
    }
    fit = em.fit(em.GaussianMixture(group_count), rows, start=start, max_iter=0, tol=0)
    return Profiles(fit, start["weights"] if shares is None else shares)


def test_names_give_the_level_in_the_columns_that_differ():
    profiles = make_profiles(np.array([[9.0, 0, 5], [0, 6, 5]]))
    assert profiles.suggest_names() == ["high income, low spending", "low income, high spending"]


def test_groups_with_the_same_levels_are_told_apart_by_their_centres():
    profiles = make_profiles(np.array([[2.0], [6], [42]]))
    assert profiles.suggest_names() == ["income about 2.00", "income about 6.00", "high income"]


def test_a_group_above_the_overall_mean_is_not_called_low():
    profiles = make_profiles(np.array([[12.0], [60], [512]]), np.array([0.57, 0.426, 0.004]))
    assert profiles.suggest_names() == ["low income", "middling income", "high income"]


@pytest.mark.parametrize("seed", range(20))
def test_no_two_separate_groups_read_alike(seed):
    rng = np.random.default_rng(seed)
    means = np.unique(3.0 * rng.integers(0, 9, (rng.integers(3, 10), rng.integers(1, 5))), axis=0)
    profiles = make_profiles(means)
    names = profiles.suggest_names()
    assert not any(re.search(r"\(\d+\)$", name) for name in names)
    assert len(set(names)) == len(set(profiles.describe_groups(1))) == len(means)


def test_a_headline_does_not_repeat_the_suggested_names():
    analysis = run_case("faithful")
    summary = replace(analysis, custom_names=tuple(analysis.suggested_names)).summary
    assert summary.count("low eruptions") == summary.count("high waiting") == 1


def test_the_summary_table_holds_each_groups_weighted_means():
    analysis = run_case("iris")
    table, data = build_group_blocks(analysis)[0], analysis.fit.data
    expected = analysis.memberships.T @ data.to_numpy() / analysis.memberships.sum(axis=0)[:, None]
    np.testing.assert_allclose(table.frame[data.columns], expected, atol=1e-4)
    is_above = expected[:, 2] > data["petal_length"].mean()
    assert ((table.shading["petal_length"] > 0) == is_above).all()
    assert "Copy table" in render_blocks([table])


def test_the_summary_table_gives_shares_for_yes_or_no_answers():
    analysis = run_case("survey")
    table, answers = build_group_blocks(analysis)[0], analysis.fit.data["A"].to_numpy()
    expected = answers @ analysis.memberships / analysis.memberships.sum(axis=0)
    np.testing.assert_allclose(table.frame["A = 1"], expected, atol=1e-4)
    assert "A = 1" in table.percent
