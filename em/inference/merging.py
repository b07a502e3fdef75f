"""Merge the components of a mixture into groups.

BIC counts the bell curves that a density needs, and one skewed, flat or curved population needs
several. Two components belong to one group if they are close, no valley lies between them
(`valley`), and the boundary between them is not an abrupt change of density or shape.

Pairs are merged in descending order of overlap. One such pair does not join two groups if most of
their common boundary is a valley, or if it is much sparser than both, as in persistence-based
clustering (Chazal, Guibas, Oudot and Skraba 2013).
"""

from itertools import combinations

import numpy as np
from scipy.special import ndtri

from em.engine.params import Array
from em.inference.component_sample import ComponentSample, sample_components
from em.inference.valley import compute_valley_z_score

MAX_DISTANCE = 5.5  # Mahalanobis distance between means beyond which a pair is never merged
FALSE_DISCOVERY_RATE = 0.1  # of the valleys among neighbouring components
STRICT_Z_SCORE = 3.0  # of a valley, where one flat or skewed population fits the table better
MAX_P_VALUE = 0.15  # of a valley, however many of the others are significant
# The segments of a filament end wherever the rows thin out by chance, which inflates the z-score.
FILAMENT_Z_SCORE_BIAS = 1.0
FILAMENT_ASPECT_RATIO = 2.5
DISJOINT_OVERLAP = 0.01  # below this, the components share almost no rows
DISTINCT_OVERLAP = 0.06  # below this, their boundary is sharp
DENSITY_STEP = 1.5  # difference in mean log-density that makes a sharp boundary a separation
MIN_DISTINCT_ROWS = 15  # fewer rows at the edge of a group are its tail
BOUNDARY_MARGIN = 1.0  # by which a boundary's mean z-score must exceed the critical value
MIN_Z_SCORE = -3.0  # in that mean, since coinciding components have -inf
MAX_BRIDGE_DEPTH = 1.2  # mean log-density by which a link may lie below both groups' peaks


def merge_components(
    values: Array,
    responsibilities: Array,
    sample_weight: Array | None = None,
    cannot_link: Array | None = None,
    seed: int = 0,
) -> Array:
    """Return the group index (k,) of each component, numbered in order of first appearance.

    Args:
        values: The measurements on the fitted scale, (row_count, column_count), without NaN.
        responsibilities: (row_count, k).
        sample_weight: The count that each row stands for, (row_count,).
        cannot_link: (k, k), true for pairs that must stay in different groups.
        seed: Seeds the subsample and the dequantisation of rounded values.
    """
    component_count = responsibilities.shape[1]
    groups = np.arange(component_count)
    if component_count == 1:
        return groups
    if sample_weight is None:
        sample_weight = np.ones(len(values))
    sample = sample_components(values, responsibilities, sample_weight, np.random.default_rng(seed))
    z_scores = np.full((component_count, component_count), np.inf)
    pairs = list(combinations(range(component_count), 2))
    for i, j in pairs:
        z_scores[i, j] = z_scores[j, i] = _compute_separation(sample, i, j)
    critical_values = _compute_critical_values(z_scores)
    boundary_limits = critical_values + BOUNDARY_MARGIN
    if not sample.beats_one_population:
        critical_values = np.maximum(critical_values, STRICT_Z_SCORE)
        boundary_limits = np.maximum(boundary_limits, STRICT_Z_SCORE)
    shared_counts = sample.overlaps * np.minimum.outer(sample.counts, sample.counts)

    for i, j in sorted(pairs, key=lambda pair: -sample.overlaps[pair]):
        if groups[i] == groups[j] or z_scores[i, j] >= critical_values[i]:
            continue
        first, second = groups == groups[i], groups == groups[j]
        if cannot_link is not None and cannot_link[np.ix_(first, second)].any():
            continue
        lower_peak = min(sample.levels[first].max(), sample.levels[second].max())
        is_bridge = lower_peak - min(sample.levels[i], sample.levels[j]) > MAX_BRIDGE_DEPTH
        boundary = np.outer(first, second) & (z_scores < np.inf)
        boundary_z_score = np.average(
            np.maximum(z_scores[boundary], MIN_Z_SCORE),
            weights=shared_counts[boundary] + np.finfo(float).tiny,
        )
        if not is_bridge and boundary_z_score < boundary_limits[i]:
            groups[first | second] = min(groups[i], groups[j])
    return np.unique(groups, return_inverse=True)[1]


def _compute_critical_values(z_scores: Array) -> Array:
    """Return the z-score (k,) from which a valley beside each component is significant.

    A set of neighbouring components falls apart only at an edge of its minimum spanning tree, so
    those edges are one family of tests (Benjamini and Hochberg 1995). One dip in a long band then
    needs stronger evidence than each of the dips in a grid of blobs.

    Args:
        z_scores: (k, k), with inf for components that are not neighbours.
    """
    trees = np.arange(len(z_scores))
    tree_edges = []
    for i, j in sorted(np.argwhere(np.triu(z_scores < np.inf)), key=lambda ij: z_scores[*ij]):
        if trees[i] != trees[j]:
            trees[trees == trees[j]] = trees[i]
            tree_edges.append((i, j))
    critical_values = np.zeros(len(z_scores))
    for tree in np.unique(trees):
        if family := [z_scores[i, j] for i, j in tree_edges if trees[i] == tree]:
            critical_values[trees == tree] = _compute_fdr_threshold(np.array(family))
    return critical_values


def _compute_fdr_threshold(z_scores: Array) -> float:
    """Return the adaptive Benjamini-Hochberg threshold for one-sided `z_scores` (Storey, Taylor
    and Siegmund 2004). Half of the true null hypotheses give a negative z-score."""
    ranks = np.arange(1, len(z_scores) + 1)
    null_count = min(len(z_scores), 2 * (1 + int(np.sum(z_scores < 0))))
    thresholds = -ndtri(np.minimum(FALSE_DISCOVERY_RATE * ranks / null_count, MAX_P_VALUE))
    is_significant = -np.sort(-z_scores) >= thresholds
    return float(thresholds[is_significant].min(initial=thresholds[0]))


def _compute_separation(sample: ComponentSample, i: int, j: int) -> float:
    """Return the valley z-score of components `i` and `j`, or inf if they are not neighbours."""
    pair = [i, j]
    means, covariances = sample.means[pair], sample.covariances[pair]
    difference = means[1] - means[0]
    distance = np.sqrt(difference @ np.linalg.solve(covariances.mean(axis=0), difference))
    if distance > MAX_DISTANCE:
        return np.inf

    # Segments of a filament, or patches of a surface, are long towards each other and thin across.
    thickness = np.sqrt(np.linalg.eigvalsh(covariances)[:, 0].max())
    is_filament = np.linalg.norm(difference) > FILAMENT_ASPECT_RATIO * thickness * distance
    overlap = sample.overlaps[i, j]
    is_disjoint = overlap < DISJOINT_OVERLAP and not is_filament
    has_density_step = abs(sample.levels[i] - sample.levels[j]) > DENSITY_STEP
    is_distinct = is_disjoint or (has_density_step and overlap < DISTINCT_OVERLAP)
    if is_distinct and sample.counts[pair].min() >= MIN_DISTINCT_ROWS:
        return np.inf

    z_score = compute_valley_z_score(
        sample.values,
        sample.sample_weight * sample.sampling_rates[pair].min(),
        sample.responsibilities[:, pair].sum(axis=1),
        means,
        covariances,
    )
    return z_score - FILAMENT_Z_SCORE_BIAS if is_filament else z_score
