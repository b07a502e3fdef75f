"""Names and colours follow their rows from one fit to the next."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from em.ui.group_identity import GroupIdentities

LABELS = np.repeat([0, 1, 2], 30)


def name_groups(labels=LABELS, weights=None):
    identities = GroupIdentities(labels, (0, 1, 2), weights=weights)
    for group, name in enumerate("abc"):
        identities = identities.rename(group, name)
    return identities


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.permutations(range(3)), st.sets(st.integers(0, 89), max_size=8))
def test_names_and_colours_follow_a_permutation_with_noise(permutation, moved_rows):
    labels = LABELS.copy()
    labels[list(moved_rows)] = (labels[list(moved_rows)] + 1) % 3
    followed = name_groups().follow(np.array(permutation)[labels], 3)
    assert [followed.names[group] for group in permutation] == ["a", "b", "c"]
    assert [followed.colour_indices[group] for group in permutation] == [0, 1, 2]


def test_merged_groups_lose_their_names_and_regain_them_when_split_again():
    merged = name_groups().follow(np.repeat([0, 0, 1], 30), 2)
    assert (merged.names, merged.list_lost_names()) == ({1: "c"}, ["a", "b"])
    assert merged.colour_indices == (0, 2)
    restored = merged.follow(LABELS, 3)
    assert restored.names == {0: "a", 1: "b", 2: "c"}
    assert restored.colour_indices == (0, 1, 2)


def test_evenly_split_group_loses_its_name_and_the_new_half_gets_a_new_colour():
    split = name_groups().follow(np.repeat([0, 1, 2, 3], [16, 14, 30, 30]), 4)
    assert (split.names, split.colour_indices) == ({2: "b", 3: "c"}, (0, 3, 1, 2))
    assert not split.discard_lost_names().list_lost_names()


def test_name_does_not_drift_through_a_series_of_small_changes():
    identities = name_groups()
    for shift in range(5, 35, 5):
        identities = identities.follow(np.roll(LABELS, shift), 3)
    assert identities.names == {2: "a", 0: "b", 1: "c"}


def test_frequency_weights_decide_the_successor():
    labels, weights = np.array([0, 0, 0, 1, 2]), np.array([1, 1, 500, 300, 200.0])
    followed = name_groups(labels, weights).follow(np.array([1, 1, 0, 1, 2]), 3, weights)
    assert followed.names == {0: "a", 1: "b", 2: "c"}


def test_unassigned_rows_are_ignored():
    labels = np.where(np.arange(90) % 2, LABELS, -1)
    assert name_groups().follow(labels, 3).names == {0: "a", 1: "b", 2: "c"}


def test_rename_replaces_and_clears_a_name():
    assert name_groups().rename(0, "z").rename(1, "").names == {0: "z", 2: "c"}
