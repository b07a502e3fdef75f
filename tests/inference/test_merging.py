"""Components are given by the generating model, so these tests do not depend on the search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import multivariate_normal

from em.inference.component_sample import dequantize_column
from em.inference.merging import merge_components


def compute_responsibilities(parts):
    """Return the stacked rows, and their responsibilities under one normal for each part."""
    values = np.vstack(parts)
    log_joint = [
        np.log(len(part)) + multivariate_normal(part.mean(axis=0), np.cov(part.T)).logpdf(values)
        for part in parts
    ]
    return values, softmax(np.transpose(log_joint), axis=1)


def draw_blobs(rng, centres, row_count=300):
    return [rng.normal(centre, 1, (row_count, len(centre))) for centre in centres]


def split_by_first_column(values, part_count):
    return np.array_split(values[np.argsort(values[:, 0])], part_count)


@pytest.mark.parametrize(("distance", "expected"), [(1.5, [0, 0]), (4, [0, 1]), (30, [0, 1])])
def test_two_normals_are_separate_only_with_a_valley(distance, expected):
    parts = draw_blobs(np.random.default_rng(0), [[0, 0], [distance, 0]])
    assert merge_components(*compute_responsibilities(parts)).tolist() == expected


@pytest.mark.parametrize("row_count", [600, 120_000])
def test_slices_of_a_uniform_population_are_one_group(row_count):
    values = np.random.default_rng(1).random((row_count, 2))
    assert not merge_components(*compute_responsibilities(split_by_first_column(values, 4))).any()


def test_segments_of_two_rings_are_two_groups():
    rng = np.random.default_rng(2)
    parts = []
    for radius in (1, 2):
        for angles in np.array_split(np.sort(rng.uniform(0, 2 * np.pi, 600)), 10):
            parts.append(rng.normal(radius * np.c_[np.cos(angles), np.sin(angles)], 0.06))
    assert merge_components(*compute_responsibilities(parts)).tolist() == [0] * 10 + [1] * 10


def test_a_sparse_component_does_not_join_two_dense_groups():
    rng = np.random.default_rng(3)
    parts = [*draw_blobs(rng, [[-3, 0], [3, 0]], 1000), rng.normal(0, 3, (150, 2))]
    groups = merge_components(*compute_responsibilities(parts))
    assert groups[0] != groups[1]


def test_a_rare_group_survives_subsampling():
    rng = np.random.default_rng(4)
    parts = [rng.normal(0, 1, (200_000, 2)), rng.normal(9, 0.4, (20, 2))]
    assert merge_components(*compute_responsibilities(parts)).tolist() == [0, 1]


def test_cannot_link_applies_through_a_third_component():
    values = np.random.default_rng(5).random((900, 1))
    cannot_link = np.zeros((3, 3), bool)
    cannot_link[0, 2] = cannot_link[2, 0] = True
    arguments = compute_responsibilities(split_by_first_column(values, 3))
    assert not merge_components(*arguments).any()
    groups = merge_components(*arguments, cannot_link=cannot_link)
    assert groups[0] != groups[2]


@pytest.mark.parametrize(("distance", "expected"), [(1, [0, 0]), (5, [0, 1])])
def test_a_frequency_table_of_rounded_values_gives_the_same_groups(distance, expected):
    parts = [part.round() for part in draw_blobs(np.random.default_rng(6), [[0], [distance]], 5000)]
    values, responsibilities = compute_responsibilities(parts)
    _, rows, counts = np.unique(values, return_index=True, return_counts=True)
    assert merge_components(values, responsibilities).tolist() == expected
    assert merge_components(values[rows], responsibilities[rows], counts).tolist() == expected


def test_dequantization_fills_rounding_intervals_but_not_real_gaps():
    column = np.repeat([1.0, 2, 3, 20, 21], 200)
    spread = dequantize_column(column, np.random.default_rng(7))
    assert np.histogram(spread, np.arange(0.5, 3.6, 0.25))[0].min() > 15
    assert not ((spread > 4) & (spread < 19)).any()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_groups_do_not_depend_on_units_or_row_order(seed):
    rng = np.random.default_rng(seed)
    values, responsibilities = compute_responsibilities(
        draw_blobs(rng, rng.normal(0, 2, (5, 3)), 80)
    )
    order = rng.permutation(len(values))
    converted = values * 10.0 ** rng.integers(-4, 9, 3) + rng.normal(0, 100, 3)
    assert np.array_equal(
        merge_components(values, responsibilities),
        merge_components(converted[order], responsibilities[order]),
    )


@pytest.mark.parametrize("column_count", [60, 120, 400])
def test_more_columns_than_rows_per_component(column_count):
    rng = np.random.default_rng(8)
    responsibilities = np.repeat(np.eye(2), 60, axis=0)
    values = rng.normal(size=(120, column_count))
    values[60:, -10:] += 4
    assert merge_components(values, responsibilities).tolist() == [0, 1]


def test_a_column_that_is_constant_within_every_component():
    responsibilities = np.repeat(np.eye(2), 60, axis=0)
    values = np.c_[np.random.default_rng(9).normal(size=120), 5 * responsibilities[:, 0]]
    assert merge_components(values, responsibilities).tolist() == [0, 1]


def test_a_weak_contact_does_not_join_two_blocks_across_a_narrow_gap():
    rng = np.random.default_rng(10)
    parts = []
    for left in (0, 1.12):
        block = rng.random((900, 2)) + np.array([left, 0])
        parts += np.split(block[np.argsort(block[:, 1])], [60, 480])
    assert merge_components(*compute_responsibilities(parts)).tolist() == [0, 0, 0, 1, 1, 1]


def test_cutting_a_uniform_sample_at_its_widest_gap_gives_one_group():
    rng = np.random.default_rng(11)
    split_count = 0
    for _ in range(40):
        values = np.sort(rng.random((300, 1)), axis=0)
        cut = 80 + (values[90:230] - values[70:210]).argmax()
        split_count += merge_components(*compute_responsibilities(np.split(values, [cut]))).any()
    assert split_count <= 2
