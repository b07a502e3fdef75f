"""The default Clusters answer, from the table to the words."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import em
from benchmarks.cluster_tables import ONE_POPULATION
from em.inference.diagnostics import find_cutoffs
from tests.references import read_real_data

INPUT_DIRECTORY = Path(__file__).parent / "cluster_inputs"


def find_groups(values, **settings):
    frame = values if isinstance(values, pd.DataFrame) else pd.DataFrame(values).add_prefix("x")
    return em.run_analysis(frame, em.AnalysisSpec(mode="clusters", **settings))


@cache
def analyze_input(name):
    return em.run_analysis(INPUT_DIRECTORY / f"{name}.csv", em.AnalysisSpec(mode="clusters"))


@cache
def analyze_moons(**settings):
    values, truth = make_moons(500, noise=0.06, random_state=0)
    return find_groups(values, **settings), truth


@pytest.mark.parametrize(
    ("name", "group_count", "min_ari"),
    [("latent_profiles", 4, 0.9), ("noise_columns", 3, 0.95), ("thin_direction", 2, 0.96)],
)
def test_known_groups_are_found(name, group_count, min_ari):
    analysis = analyze_input(name)
    truth = pd.read_csv(INPUT_DIRECTORY / f"{name}.csv").true_group
    assert analysis.group_count == group_count
    assert adjusted_rand_score(truth, analysis.labels) >= min_ari


@pytest.mark.parametrize("name", ["left_skewed", "uniform", "heavy_tails"])
def test_one_population_is_one_group_and_the_other_reading_is_offered(name):
    analysis = analyze_input(f"one_population_{name}")
    assert analysis.group_count == 1 and not analysis.labels.any()
    assert "nothing separates" in analysis.summary
    action = analysis.notices[0].action
    other = em.run_analysis(analysis.table, analysis.spec.replace(**{action.field: action.value}))
    assert other.group_count == analysis.fit.model.k


def test_a_tight_group_of_eight_is_a_group_and_not_outliers():
    analysis = analyze_input("tight_group_of_eight")
    assert (np.flatnonzero(analysis.labels) + 1).tolist() == [
        189,
        191,
        199,
        226,
        227,
        276,
        303,
        310,
    ]
    assert not analysis.fit.outlier_cells and analysis.group_count == 2


def test_a_pareto_tail_is_kept():
    analysis = analyze_input("pareto_no_typos")
    assert (analysis.group_count, analysis.fit.n_rows, analysis.fit.outlier_cells) == (1, 200, ())


def test_a_column_may_be_constant_within_a_group():
    assert sorted(np.bincount(analyze_input("constant_within_one_group").labels)) == [120, 180]


def test_zeros_are_reported_apart_from_one_population():
    analysis = analyze_input("spend_with_zeros")
    assert analysis.group_count == 1
    assert "30%" in analysis.summary and "48.7" in analysis.summary


def test_the_antibody_cutoff_agrees_with_the_laboratory():
    frame = read_real_data("applied/parvovirus").dropna()
    analysis = find_groups(frame[["parvouml"]])
    (cutoff,) = find_cutoffs(analysis.fit)
    assert analysis.group_count == 2
    assert np.mean((frame.parvouml > cutoff.value) == frame.seropositive) >= 0.97


def test_curved_groups_span_several_components():
    analysis, truth = analyze_moons()
    assert analysis.fit.model.k > analysis.group_count == analysis.memberships.shape[1] == 2
    assert adjusted_rand_score(truth, analysis.labels) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("group_count", [1, 2, 3])
def test_a_chosen_count_is_honoured(group_count):
    analysis, truth = analyze_moons(group_count=group_count)
    assert analysis.group_count == len(set(analysis.labels)) == group_count
    assert (adjusted_rand_score(truth, analysis.labels) > 0.98) == (group_count == 2)


def test_groups_with_missing_cells_are_merged_like_complete_ones():
    rng = np.random.default_rng(0)
    values = rng.gamma(2, 1, (600, 3)) - 2
    values[300:] += 8
    values[rng.random(values.shape) < 0.1] = np.nan
    analysis = find_groups(values)
    assert adjusted_rand_score(np.arange(600) // 300, analysis.labels) > 0.95


def test_one_component_per_group_is_preferred_when_it_fits_as_well():
    analysis = find_groups(read_real_data("faithful"))
    assert analysis.fit.model.k == analysis.group_count == 2


def test_the_answer_does_not_depend_on_units():
    frame = read_real_data("penguins").select_dtypes("number").dropna().iloc[:, :4]
    labels = find_groups(frame).labels
    assert adjusted_rand_score(labels, find_groups(frame * [1e-3, 25.4, 1, 1e4]).labels) == 1


@pytest.mark.slow
def test_generated_populations_are_one_group():
    rng = np.random.default_rng(1)
    counts = [
        find_groups(draw(rng, (300, column_count))).group_count
        for draw in ONE_POPULATION.values()
        for column_count in (1, 3)
    ]
    assert counts.count(1) >= len(counts) - 1


@pytest.mark.slow
def test_generated_pairs_four_sds_apart_are_two_groups():
    rng = np.random.default_rng(2)
    counts = []
    for column_count in [1, 2, 4] * 5:
        values = rng.standard_normal((300, column_count))
        values[150:, 0] += 4
        counts.append(find_groups(values).group_count)
    assert counts.count(2) >= len(counts) - 1


@pytest.mark.slow
def test_a_few_dozen_rows_of_one_population_are_one_group():
    rng = np.random.default_rng(3)
    shapes = [(20, 1), (20, 2), (30, 3), (40, 2), (60, 4)] * 3
    assert sum(find_groups(rng.random(shape)).group_count > 1 for shape in shapes) <= 1
