"""Neighbours of a solution: with one component more, one fewer, or one moved elsewhere.

EM cannot leave an optimum that has two components on one cluster and one component on two. A move
merges two components and spends the freed one elsewhere (Ueda and others 2000). The new components
are fits of one or two components to the rows that the old ones hold, so any distribution will do.

Here `components` are the parameters of one run without its axis of runs, and `row_weights`
(components, rows) are responsibilities times row frequencies.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from em.engine.loop import RunBatch, make_convergence_check, run_em
from em.engine.params import Array, Params, concatenate_params
from em.models.bisection import Cut, bisect_rows
from em.models.mixing import ConstantWeights

if TYPE_CHECKING:
    from em.models.mixture import Mixture

SPLIT_ITERATIONS = 8
QUICK_SPLIT_ITERATIONS = 2
EXTRA_CUTS = (Cut.BIMODAL, Cut.COLUMN, Cut.CORE)  # beside the principal cut of every component
EXTRA_CUT_COMPONENTS = 2
DISCRETE_LEAKAGE = 0.05  # of a row, to the other side of a cut: EM cannot leave a probability of 0
MIN_ROW_WEIGHT = 1e-20
SAME_GAIN = 0.1  # in log-likelihood
WORST_ROWS = 300
RARE_SEEDS = 8
MIN_RARE_PURITY = 0.8
MAX_RARE_SAMPLE_ROWS = 30  # A component with more rows in the sample is not rare.


@dataclass(frozen=True, eq=False)
class Merge:
    pair: tuple[int, int]
    component: Params  # (1, ...), with the mixing weight of both
    loss: float  # of log-likelihood, on the pair's rows
    row_weights: Array  # (rows,)


@dataclass(frozen=True, eq=False)
class Split:
    parent: int
    halves: Params  # (2, ...), whose mixing weights add up to the parent's
    gain: float  # in log-likelihood, on the parent's rows


def propose_splits(
    mixture: Mixture, params: Params, added_count: int, count: int, rng: Generator
) -> Params:
    """Return up to `count` starts that split `added_count` components of `params` (one run)."""
    components, k = params.take(0), mixture.k
    row_weights = _compute_row_weights(mixture, params)
    odds = row_weights.sum(axis=1)
    others = rng.choice(k, min(k, EXTRA_CUT_COMPONENTS), replace=False, p=odds / odds.sum())
    parents = np.r_[:k, others.repeat(len(EXTRA_CUTS))]
    cuts = np.r_[np.full(k, Cut.PRINCIPAL), np.tile(EXTRA_CUTS, len(others))]
    splits = _find_splits(
        mixture, components, row_weights, parents, cuts, QUICK_SPLIT_ITERATIONS, rng
    )
    # All starts share the best splits, and differ in the last.
    shared: dict[int, Split] = {}
    for split in splits:
        if len(shared) < added_count - 1:
            shared.setdefault(split.parent, split)
    choices = [[*shared.values(), split] for split in splits if split.parent not in shared]
    starts = [
        _exchange(components, [s.parent for s in chosen], [s.halves for s in chosen])
        for chosen in choices[:count]
    ]
    return concatenate_params(starts) if starts else _make_no_starts(params, k + added_count)


def propose_merges(mixture: Mixture, params: Params, count: int) -> Params:
    """Return up to `count` starts with one component fewer than `params` (one run)."""
    components = params.take(0)
    merges = _find_merges(mixture, components, _compute_row_weights(mixture, params))
    return concatenate_params(
        [_exchange(components, merge.pair, [merge.component]) for merge in merges[:count]]
    )


def propose_split_merge(mixture: Mixture, params: Params, count: int, rng: Generator) -> Params:
    """Return about `count` neighbours of `params` (one run), and a third as many perturbations.

    The neighbours are the likeliest merges combined with a split, then new splits of a merged pair,
    then merges combined with a new component on a badly fitted or a random row.
    """
    components, k = params.take(0), mixture.k
    row_weights = _compute_row_weights(mixture, params)
    merges = _find_merges(mixture, components, row_weights)
    cheapest = merges[:2]

    cuts_per_parent = min(6, max(2, count // k))
    candidates = concatenate_params([components, *(merge.component for merge in cheapest)])
    candidate_weights = np.array([*row_weights, *(merge.row_weights for merge in cheapest)])
    parents = np.arange(candidates.runs).repeat(cuts_per_parent)
    cuts = np.tile(np.minimum(np.arange(cuts_per_parent), Cut.RANDOM), candidates.runs)
    if cuts_per_parent <= Cut.RANDOM:
        cuts[cuts > 0] = rng.integers(Cut.BIMODAL, Cut.RANDOM + 1, np.count_nonzero(cuts))
    splits = _find_splits(
        mixture, candidates, candidate_weights, parents, cuts, SPLIT_ITERATIONS, rng
    )

    combinations = [
        (merge, split)
        for split in splits
        for merge in merges
        if split.parent < k and split.parent not in merge.pair
    ]
    combinations.sort(key=lambda pair: pair[0].loss - pair[1].gain)
    starts = [
        _exchange(components, [*merge.pair, split.parent], [merge.component, split.halves])
        for merge, split in combinations[: count * 2 // 3]
    ]
    resplits = [split for split in splits if split.parent >= k]
    starts += [
        _exchange(components, cheapest[split.parent - k].pair, [split.halves])
        for split in resplits[: max(1, count // 6)]
    ]

    birth_count, row_count = max(2, count - len(starts)), mixture.rows.count
    worst_first = np.argsort(mixture.compute_row_logliks(params))
    badly_fitted = worst_first[np.arange(birth_count // 2) ** 2 % row_count]
    seeds = np.r_[badly_fitted, rng.integers(row_count, size=birth_count - len(badly_fitted))]
    born = _initialize_at_rows(mixture, seeds, rng)
    for index in range(birth_count):
        merge = merges[index % min(3, len(merges))]
        starts.append(_exchange(components, merge.pair, [merge.component, born.take(index)]))
    perturbed = _perturb(mixture, components, row_weights, count // 3, rng)
    return concatenate_params([*starts, perturbed])


def propose_rare_components(
    mixture: Mixture, params: Params, is_added: bool, rng: Generator
) -> Params:
    """Return up to two neighbours of `params` (one run) with a component too small for a sample to
    show. It is an extra one if `is_added`, and otherwise it is freed by a merge.

    They are fitted to the worst-fitted rows of the whole table, with a sample for all the rest.
    """
    k = mixture.k + 1 if is_added else mixture.k
    sample_size = min(mixture.subsample_size, mixture.rows.count // 3)
    if sample_size < 3 * WORST_ROWS:
        return _make_no_starts(params, k)
    sample = mixture.with_rows(mixture.rows.subsample(sample_size))
    logliks = mixture.compute_row_logliks(params)
    limit = np.quantile(logliks[:: 1 + len(logliks) // 2**18], WORST_ROWS / len(logliks))
    worst = np.flatnonzero(logliks <= limit)
    worst = worst[logliks[worst].argsort()[: 4 * WORST_ROWS]]
    tail = mixture.rows.take(worst)
    probabilities = mixture.with_rows(tail).compute_tail_probabilities(params)
    order = probabilities.argsort()
    expected_counts = mixture.n_rows * probabilities[order]
    is_surplus = tail.frequencies[0, order].cumsum() > 1.5 * expected_counts + 2.5
    if not is_surplus.any() and not mixture.distribution.is_discrete:
        return _make_no_starts(params, k)  # There are no more far-out rows than chance would give.
    ordinary = sample.rows.frequencies * (sample.compute_row_logliks(params) > logliks[worst[-1]])
    rows_per_sampled_row = (mixture.n_rows - tail.totals[0]) / ordinary.sum()
    values = np.concatenate([tail.values, sample.rows.values], axis=-1)
    frequencies = np.c_[tail.frequencies, ordinary * rows_per_sampled_row]
    focus = mixture.with_rows(tail.with_values(values, frequencies))

    components, new_index = params.take(0), mixture.k
    removed: tuple[int, ...] = ()
    merged: list[Params] = []
    if not is_added:
        merge = _find_merges(focus, components, _compute_row_weights(focus, params))[0]
        removed, merged, new_index = merge.pair, [merge.component], merge.pair[1]
    focus = focus.with_k(k)
    born = _initialize_at_rows(focus, np.geomspace(1, len(worst), RARE_SEEDS).astype(int) - 1, rng)
    starts = [_exchange(components, removed, [*merged, born.take(i)]) for i in range(RARE_SEEDS)]
    runs = _iterate(focus, concatenate_params(starts), SPLIT_ITERATIONS)
    new_rows = runs.params.weights[:, new_index] * mixture.n_rows
    is_rare = new_rows < MAX_RARE_SAMPLE_ROWS * rows_per_sampled_row
    found = np.where(is_rare & (focus.diagnose_degeneracy(runs.params) == ""), runs.loglik, np.nan)
    best = _rank_distinct(found, np.zeros(len(found), int))[:2]
    if not is_added:
        return runs.params.take(best)
    # A component that shares its rows only refines a tail. The others keep their exact estimates.
    for run in best:
        if _compute_purity(focus, runs.params.take([run]), new_index) > MIN_RARE_PURITY:
            return _exchange(components, [], [runs.params.take(run).take([new_index])])
    return _make_no_starts(params, k)


def _compute_purity(mixture: Mixture, params: Params, component: int) -> float:
    """Return the mean responsibility of `component` for its own rows."""
    responsibilities = mixture.compute_responsibilities(params)[:, component]
    return np.average(responsibilities, weights=responsibilities * mixture.rows.frequencies[0])


def _compute_row_weights(mixture: Mixture, params: Params) -> Array:
    responsibilities = np.maximum(mixture.compute_responsibilities(params).T, MIN_ROW_WEIGHT)
    return responsibilities * mixture.rows.frequencies


def _find_splits(
    mixture: Mixture,
    components: Params,
    row_weights: Array,
    parents: Array,
    cuts: Array,
    iterations: int,
    rng: Generator,
) -> list[Split]:
    """Split the components `parents` (splits,) by `cuts` (splits,), and improve each pair of halves
    for `iterations`. Returns the distinct, non-degenerate splits, best first."""
    positions = _fill_positions(mixture, row_weights)
    parent_weights = row_weights[parents]
    sides = bisect_rows(positions, parent_weights, cuts, rng)
    leakage = DISCRETE_LEAKAGE if mixture.distribution.is_discrete else MIN_ROW_WEIGHT
    upper = np.where(sides, 1 - leakage, leakage)
    half_weights = np.stack([upper, 1 - upper], axis=1) * parent_weights[:, None]
    halves = _fit_to_row_weights(mixture, components, parents.repeat(2), half_weights)

    pairs = _restrict_to_rows(mixture, parent_weights, 2)
    runs = _iterate(pairs, halves, iterations)
    unsplit = _restrict_to_rows(mixture, row_weights, 1).step(_separate(components))[0]
    gains = runs.loglik - pairs.compute_penalty(runs.params) - unsplit[parents]
    gains[pairs.diagnose_degeneracy(runs.params) != ""] = np.nan
    halves = runs.params.replace(weights=runs.params.weights * components.weights[parents, None])
    return [Split(parents[i], halves.take(i), gains[i]) for i in _rank_distinct(gains, parents)]


def _fill_positions(mixture: Mixture, row_weights: Array) -> Array:
    """Return the rows' positions (coordinates, rows), each missing value replaced by the mean of
    the row's components."""
    positions = mixture.distribution.compute_positions(mixture.rows.values)[0]
    is_missing = np.isnan(positions)
    if not is_missing.any():
        return positions
    centres = np.where(is_missing, 0, positions) @ row_weights.T / (~is_missing @ row_weights.T)
    return np.where(is_missing, centres @ row_weights / row_weights.sum(axis=0), positions)


def _find_merges(mixture: Mixture, components: Params, row_weights: Array) -> list[Merge]:
    """Return the pairs that share most rows, each as one component, smallest loss first."""
    shared = (row_weights / np.maximum(mixture.rows.frequencies, MIN_ROW_WEIGHT)) @ row_weights.T
    first, second = np.triu_indices(mixture.k, 1)
    smaller = np.minimum(components.weights[first], components.weights[second])
    closest = np.argsort(-shared[first, second] / smaller)[: max(6, mixture.k // 2)]
    pairs = np.c_[first, second][closest]
    pair_weights, weights = row_weights[pairs].sum(axis=1), components.weights[pairs]
    totals = weights.sum(axis=1, keepdims=True)
    both = components.take(pairs).replace(weights=weights / totals)
    before = _restrict_to_rows(mixture, pair_weights, 2).step(both)[0]
    single = _restrict_to_rows(mixture, pair_weights, 1)
    after = _iterate(single, _separate(components.take(pairs[:, 0])), 2)
    merged = after.params.replace(weights=totals)
    losses = np.nan_to_num(before - after.loglik, nan=np.inf)
    return [
        Merge(tuple(pairs[i]), merged.take(i), losses[i], pair_weights[i]) for i in losses.argsort()
    ]


def _initialize_at_rows(mixture: Mixture, seeds: Array, rng: Generator) -> Params:
    """Return a small, narrow component (seeds, 1, ...) on each of the rows `seeds`."""
    breadth = 0.1 ** rng.uniform(0.5, 2.5, (len(seeds), 1))
    weight = min(0.2, 3 * mixture.distribution.get_min_row_count() / mixture.n_rows)
    positions = np.nan_to_num(
        mixture.distribution.compute_positions(mixture.rows.values[..., seeds])[0]
    )
    born = mixture.distribution.initialize_at(positions.T[:, None], breadth)
    return born.replace(weights=np.full(breadth.shape, weight))


def _perturb(
    mixture: Mixture, components: Params, row_weights: Array, count: int, rng: Generator
) -> Params:
    """Return `count` refits with some rows given to a random component. With many columns a
    component bends to fit each of its rows, and EM alone would never release one."""
    k, row_count = row_weights.shape
    is_moved = rng.random((count, 1, row_count)) < np.geomspace(0.03, 0.5, count)[:, None, None]
    is_target = rng.integers(k, size=(count, 1, row_count)) == np.arange(k)[:, None]
    moved = np.where(is_moved, is_target * mixture.rows.frequencies, row_weights)
    return _fit_to_row_weights(mixture, components, np.tile(np.arange(k), count), moved)


def _fit_to_row_weights(
    mixture: Mixture, components: Params, origins: Array, row_weights: Array
) -> Params:
    """Return the M-step (runs, k, ...) for `row_weights` (runs, k, rows). Any latent variables
    other than the component are imputed by the `components` numbered `origins` (runs × k,)."""
    runs, k, row_count = row_weights.shape
    singles = _restrict_to_rows(mixture, row_weights.reshape(-1, row_count) + MIN_ROW_WEIGHT, 1)
    fitted = singles.step(_separate(components.take(origins)))[1]
    fitted = fitted.map(lambda value: value.reshape(runs, k, *value.shape[2:]))
    totals = row_weights.sum(axis=-1)
    return fitted.replace(weights=totals / totals.sum(axis=-1, keepdims=True))


def _exchange(
    components: Params, removed: list[int] | tuple[int, ...], added: list[Params]
) -> Params:
    """Return one run with the components numbered `removed` replaced by `added`. The others keep
    their indices where they can, so that an animation keeps their colours."""
    k, pool = components.runs, concatenate_params([components, *added])
    order, new = list(range(k)), list(range(k, pool.runs))
    for index, replacement in zip(removed, new, strict=False):
        order[index] = replacement
    order = [index for index in order if index not in removed] + new[len(removed) :]
    exchanged = pool.take(order)
    return exchanged.replace(weights=exchanged.weights / exchanged.weights.sum()).take(None)


def _restrict_to_rows(mixture: Mixture, row_weights: Array, k: int) -> Mixture:
    """Return a mixture of `k` components with one run for each row of `row_weights`."""
    return replace(mixture, mixing=ConstantWeights()).with_rows(
        mixture.rows.with_weights(row_weights), k
    )


def _make_no_starts(params: Params, k: int) -> Params:
    return params.map(lambda value: np.empty((0, k, *value.shape[2:])))


def _separate(components: Params) -> Params:
    """Return each component as a run of its own."""
    return components.replace(weights=np.ones(components.runs)).map(lambda value: value[:, None])


def _iterate(mixture: Mixture, start: Params, iterations: int) -> RunBatch:
    return run_em(mixture, start, iterations, make_convergence_check(0), record=False)


def _rank_distinct(values: Array, owners: Array) -> list[int]:
    """Return indices from the highest value down, without NaNs or an owner's near-repeats."""
    ranked: list[int] = []
    for i in np.argsort(-values)[: np.isfinite(values).sum()]:
        if not any(owners[j] == owners[i] and values[j] - values[i] < SAME_GAIN for j in ranked):
            ranked.append(int(i))
    return ranked
