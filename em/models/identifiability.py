"""Whether the probabilities of the response patterns determine a latent class model.

The model is locally identifiable if the Jacobian of the pattern probabilities with respect to the
free parameters has full column rank. The rank is the same at almost every point, so it is computed
at a random one. Counting parameters is not enough: three classes on four binary items have 14
parameters and 15 free cells, but rank 13.
"""

from functools import cache
from math import prod

import numpy as np

from em.engine.params import Array

RANK_TOLERANCE = 1e-11  # relative to the largest singular value
PATTERNS_PER_PARAMETER = 8


def count_free_parameters(class_count: int, category_counts: tuple[int, ...]) -> int:
    """Return the number of free mixing weights and response probabilities."""
    return class_count * (sum(category_counts) - len(category_counts) + 1) - 1


@cache
def is_identifiable(class_count: int, category_counts: tuple[int, ...]) -> bool:
    """Return whether `class_count` classes are identifiable from items with `category_counts`."""
    if class_count == 1 or _meets_kruskal_condition(class_count, category_counts):
        return True
    parameter_count = count_free_parameters(class_count, category_counts)
    if len(category_counts) < 3 or parameter_count >= prod(category_counts):
        return False
    return compute_jacobian_rank(class_count, category_counts) == parameter_count


def compute_jacobian_rank(class_count: int, category_counts: tuple[int, ...]) -> int:
    """Return the generic rank of ∂ P(pattern) / ∂ (free parameters)."""
    rng = np.random.default_rng(0)
    parameter_count = count_free_parameters(class_count, category_counts)
    patterns = _select_patterns(category_counts, PATTERNS_PER_PARAMETER * parameter_count, rng)
    joint = np.ones((class_count, patterns.shape[1]))
    features = [np.ones((1, patterns.shape[1]))]
    for codes, category_count in zip(patterns, category_counts, strict=True):
        joint *= rng.dirichlet(np.ones(category_count), class_count)[:, codes]
        features.append(codes == np.arange(1, category_count)[:, None])
    # In log-linear parameters, ∂ log P(pattern) is a responsibility times a feature. Those leave
    # the total probability free, which adds one to the rank.
    jacobian = (joint / joint.sum(axis=0))[:, None] * np.concatenate(features)
    jacobian = jacobian.reshape(parameter_count + 1, -1)
    jacobian /= np.linalg.norm(jacobian, axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(jacobian, rtol=RANK_TOLERANCE)) - 1


def _meets_kruskal_condition(class_count: int, category_counts: tuple[int, ...]) -> bool:
    """Test a sufficient condition that needs no matrix: the items split into three sets whose
    numbers of patterns κ satisfy Σ min(κ, class_count) >= 2 * class_count + 2."""
    pattern_counts = [1, 1, 1]
    for category_count in sorted(category_counts, reverse=True):
        smallest = pattern_counts.index(min(pattern_counts))
        pattern_counts[smallest] *= category_count
    return sum(min(count, class_count) for count in pattern_counts) >= 2 * class_count + 2


def _select_patterns(
    category_counts: tuple[int, ...], max_count: int, rng: np.random.Generator
) -> Array:
    """Return all response patterns (item_count, pattern_count), or `max_count` random ones."""
    cell_count = prod(category_counts)
    cells = rng.choice(cell_count, min(cell_count, max_count), replace=False)
    return np.array(np.unravel_index(cells, category_counts))
