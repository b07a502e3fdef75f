"""A Gibbs sampler for latent normal rows z ~ N(μ, Σ) whose cells are known exactly, known to lie
in an interval, or missing. With Λ = Σ⁻¹, one sweep draws, in this order:

1. Each interval cell, from N(zⱼ − (Λ(z − μ))ⱼ / Λⱼⱼ, 1 / Λⱼⱼ) restricted to its interval.
2. Each missing category. A nominal column is a block d of 0/1 indicators, and the other
   dimensions are normal given d (the general location model of Olkin and Tate 1961), so
   P(level k | row) ∝ πₖ N(dₖ | row) / N(dₖ). The row's other missing cells are integrated out:
   conditioning on their last draws would trap the chain when they reveal the category.
3. All other missing cells of a row jointly, as zₘ + (Λₘₘ)⁻¹ (η − Λ(z − μ))ₘ with η ~ N(0, Λ).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from em.engine.linalg import compute_cholesky, sweep_matrices
from em.engine.params import Array, Params
from em.models.kernels.rows import Rows
from em.models.kernels.truncated_normal import compute_truncated_quantiles

LOG_2PI = np.log(2 * np.pi)
MIN_LEVEL_PROBABILITY = 1e-4


@dataclass(frozen=True, eq=False)
class PatternGroup:
    """Rows that each lack m latent dimensions."""

    rows: Array  # (rows,)
    dimensions: Array  # (m, patterns)
    pattern: Array  # (rows,), an index into the patterns

    @cached_property
    def cells(self) -> tuple[slice, Array, Array]:
        """The index that selects (runs, m, rows, chains) from a state."""
        return slice(None), self.dimensions[:, self.pattern], self.rows

    def invert_precisions(self, precisions: Array) -> tuple[Array, Array]:
        """Return (Λₘₘ)⁻¹ (m, m, runs, patterns) and log|Λₘₘ| (runs, patterns)."""
        blocks = precisions[:, self.dimensions[:, None], self.dimensions]
        covariances, pivots = sweep_matrices(np.moveaxis(blocks, 0, 2))
        return covariances, np.log(pivots).sum(axis=0)

    def multiply(self, matrices: Array, vectors: Array) -> Array:
        """Multiply each row's `vectors` (runs, m, rows, chains) by the matrix of its pattern."""
        return np.einsum("ijbr,bjrc->birc", matrices.take(self.pattern, axis=-1), vectors)


@dataclass(frozen=True, eq=False)
class LatentRows:
    """Bounds (dimensions, rows) on each latent cell: equal if it is exact, ±inf if it is missing.

    `nominal_blocks` holds the dimensions of each nominal column's indicators.
    """

    lower: Array
    upper: Array
    nominal_blocks: Sequence[slice] = ()

    @cached_property
    def missing_mask(self) -> Array:
        return np.isinf(self.lower) & np.isinf(self.upper)

    @cached_property
    def interval_cells(self) -> list[tuple[int, Array, Array, Array]]:
        """For each dimension with interval cells: its index, their rows and bounds (rows, 1)."""
        cells = []
        for dimension, mask in enumerate((self.lower < self.upper) & ~self.missing_mask):
            if len(rows := np.flatnonzero(mask)):
                bounds = self.lower[dimension, rows, None], self.upper[dimension, rows, None]
                cells.append((dimension, rows, *bounds))
        return cells

    @cached_property
    def pattern_groups(self) -> list[list[PatternGroup]]:
        """The groups for drawing each nominal column, whose indicators come first among the
        missing dimensions, and last the groups for drawing the remaining cells."""
        remaining = self.missing_mask.copy()
        dimensions, stages = np.arange(len(remaining)), []
        for block in self.nominal_blocks:
            order = np.r_[dimensions[block], np.delete(dimensions, block)]
            stages.append(list(_group_by_pattern(remaining & remaining[block.start], order)))
            remaining[block] = False
        return [*stages, list(_group_by_pattern(remaining, dimensions))]

    def make_state(self, run_count: int, chain_count: int) -> Array:
        """Return latent values (runs, dimensions, rows, chains) that satisfy the bounds."""
        start = np.clip(0, self.lower, self.upper)
        return np.tile(start[:, :, None], (run_count, 1, 1, chain_count))


def _group_by_pattern(missing_mask: Array, order: Array) -> Iterator[PatternGroup]:
    rows = np.flatnonzero(missing_mask.any(axis=0))
    if not len(rows):
        return
    values = np.where(missing_mask[np.ix_(order, rows)], np.nan, 0)
    for part in Rows(values[None], None, len(order), len(order)).parts:
        assert part.gaps
        yield PatternGroup(rows[part.rows], order[part.gaps.columns], part.gaps.pattern)


@dataclass(eq=False)
class Conditionals:
    """The distribution that each cell was last drawn from, in the shape of the state.

    For an indicator, `means` holds the probability of its level.
    """

    means: Array
    deviations: Array


@dataclass(eq=False)
class GibbsSampler:
    """Chains at fixed `params`: `mean` (runs, dimensions) and the matching `covariance`.

    `sweep` updates `state` (runs, dimensions, rows, chains) in place, and `conditionals` if given.
    """

    rows: LatentRows
    state: Array
    params: Params
    rng: Generator
    conditionals: Conditionals | None = None
    log_bounds: Array = field(init=False)

    def __post_init__(self) -> None:
        self.means, self.covariances = self.params.mean, self.params.covariance
        roots = compute_cholesky(self.covariances)
        self.precision_roots = np.linalg.inv(roots).mT
        self.precisions = self.precision_roots @ self.precision_roots.mT
        self.logdet = 2 * np.log(roots.diagonal(0, 1, 2)).sum(axis=-1)
        self.shifts = np.matvec(self.precisions, self.means)[..., None, None]  # Λμ

    def sweep(self) -> Array:
        """Redraw every latent cell, and return log p(z) − log q(z) (runs, rows, chains).

        q is the product of the conditionals drawn from. The expectation is a lower bound on the
        row's log-likelihood, and equals it unless an interval cell shares the row with another
        latent cell.
        """
        self.log_bounds = np.zeros((len(self.state), *self.state.shape[2:]))
        for cells in self.rows.interval_cells:
            self._draw_intervals(*cells)
        *nominal_stages, last_stage = self.rows.pattern_groups
        for block, groups in zip(self.rows.nominal_blocks, nominal_stages, strict=True):
            self._draw_categories(block, groups)
        self._draw_missing(last_stage)
        return self.log_bounds

    def _draw_intervals(self, dimension: int, rows: Array, lower: Array, upper: Array) -> None:
        precision = self.precisions[:, dimension, dimension, None, None]
        products = _multiply_rows(self.precisions[:, [dimension]], self.state)[:, 0]
        gradients = products.take(rows, axis=1) - self.shifts[:, dimension]
        means = self.state[:, dimension].take(rows, axis=1) - gradients / precision
        deviation = precision**-0.5
        levels = self.rng.random(means.shape)
        draws, masses = compute_truncated_quantiles(means, deviation, lower, upper, levels)
        self.state[:, dimension, rows] = draws
        distances = precision * (draws - means) ** 2
        self.log_bounds[:, rows] += np.log(masses * deviation) + (distances + LOG_2PI) / 2
        if self.conditionals:
            self.conditionals.means[:, dimension, rows] = means
            self.conditionals.deviations[:, dimension, rows] = deviation

    def _draw_categories(self, block: slice, groups: list[PatternGroup]) -> None:
        width = block.stop - block.start
        log_ratios = self._compute_level_log_ratios(block)
        for group in groups:
            covariances = group.invert_precisions(self.precisions)[0]
            gradients = _multiply_rows(self.precisions, self.state[:, :, group.rows]) - self.shifts
            gradients = gradients[:, group.cells[1], np.arange(len(group.rows))]
            means = self.state[:, block, group.rows]
            means -= group.multiply(covariances[:width], gradients)
            precisions = sweep_matrices(covariances[:width, :width])[0]
            diagonals = precisions.diagonal().take(group.pattern, axis=1).mT[..., None]
            logits = group.multiply(precisions, means) - diagonals / 2
            logits = np.concatenate([np.zeros_like(logits[:, :1]), logits], axis=1)
            logits += log_ratios[..., None, None]
            logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
            levels = (logits + self.rng.gumbel(size=logits.shape)).argmax(axis=1, keepdims=True)
            self.state[:, block, group.rows] = levels == np.arange(1, width + 1)[:, None, None]
            self.log_bounds[:, group.rows] -= np.take_along_axis(logits, levels, axis=1)[:, 0]
            if self.conditionals:
                self.conditionals.means[:, block, group.rows] = np.exp(logits[:, 1:])
        contrasts = log_ratios[:, None, 1:] - log_ratios[:, None, :1]
        self.log_bounds += _multiply_rows(contrasts, self.state[:, block])[:, 0]
        self.log_bounds += log_ratios[:, :1, None]

    def _compute_level_log_ratios(self, block: slice) -> Array:
        """Return log πₖ − log N(dₖ) (runs, levels). Level 0 has no indicator."""
        means, covariances = self.means[:, block], self.covariances[:, block, block]
        width = means.shape[1]
        probabilities = np.c_[1 - means.sum(axis=1), means].clip(MIN_LEVEL_PROBABILITY)
        residuals = np.eye(width + 1)[:, 1:] - means[:, None]
        distances = np.vecdot(residuals @ np.linalg.inv(covariances), residuals)
        logdet = np.linalg.slogdet(covariances)[1][:, None]
        return np.log(probabilities) + (distances + logdet + width * LOG_2PI) / 2

    def _draw_missing(self, groups: list[PatternGroup]) -> None:
        residuals = self.state - self.means[..., None, None]
        gradients = _multiply_rows(self.precisions, residuals)
        deviances = np.einsum("bdrc,bdrc->brc", residuals, gradients)
        deviances += self.logdet[:, None, None] + self.means.shape[1] * LOG_2PI
        if groups:
            noise = _multiply_rows(self.precision_roots, self.rng.standard_normal(residuals.shape))
        for group in groups:
            covariances, logdet = group.invert_precisions(self.precisions)
            own_gradients = gradients[group.cells]
            steps = group.multiply(covariances, own_gradients)
            means = self.state[group.cells] - steps
            self.state[group.cells] = means + group.multiply(covariances, noise[group.cells])
            deviances[:, group.rows] += (
                logdet[:, group.pattern, None]
                - len(covariances) * LOG_2PI
                - np.einsum("bmrc,bmrc->brc", steps, own_gradients)
            )
            if self.conditionals:
                variances = covariances.diagonal().take(group.pattern, axis=1).mT[..., None]
                self.conditionals.means[group.cells] = means
                self.conditionals.deviations[group.cells] = np.sqrt(variances)
        self.log_bounds -= deviances / 2


def _multiply_rows(matrices: Array, state: Array) -> Array:
    """Apply `matrices` (runs, m, dimensions) to every row and chain of `state`."""
    products = matrices @ state.reshape(*state.shape[:2], -1)
    return products.reshape(*matrices.shape[:2], *state.shape[2:])
