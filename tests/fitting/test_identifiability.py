from itertools import product

import numpy as np
import pytest

from em.models.identifiability import compute_jacobian_rank, is_identifiable


def compute_numerical_rank(class_count, category_counts):
    """Differentiate the full table of pattern probabilities by finite differences."""
    patterns = np.array(list(product(*map(range, category_counts))))
    edges = np.cumsum([1, *category_counts])[:-1]

    def compute_table(logits):
        weights, *items = np.split(np.exp(logits), edges, axis=1)
        joint = weights / weights.sum()
        for item, codes in zip(items, patterns.T, strict=True):
            joint = joint * (item / item.sum(axis=1, keepdims=True))[:, codes]
        return joint.sum(axis=0)

    point = np.random.default_rng(1).normal(size=(class_count, 1 + sum(category_counts)))
    steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    jacobian = [compute_table(point + step) - compute_table(point - step) for step in steps]
    return np.linalg.matrix_rank(np.array(jacobian), rtol=1e-8)


@pytest.mark.parametrize(
    "category_counts", [(2, 2, 2), (2, 2, 2, 2), (3, 3, 3), (2, 2, 9), (3, 2, 2, 3), (4, 5)]
)
@pytest.mark.parametrize("class_count", [2, 3, 4, 5])
def test_rank_matches_finite_differences(class_count, category_counts):
    expected = compute_numerical_rank(class_count, category_counts)
    assert compute_jacobian_rank(class_count, category_counts) == expected
    parameter_count = class_count * (1 + sum(count - 1 for count in category_counts)) - 1
    assert is_identifiable(class_count, category_counts) == (expected == parameter_count)


def test_three_classes_on_four_binary_items_lack_one_dimension():
    assert compute_jacobian_rank(3, (2, 2, 2, 2)) == 13
    assert not is_identifiable(3, (2, 2, 2, 2))


def test_many_items_are_identifiable():
    assert is_identifiable(50, (5,) * 100)
