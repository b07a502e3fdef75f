"""The missing and censored cells of rows under a Gaussian copula, in the table's units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from em.engine.params import Array, Params
from em.engine.problem import Imputer
from em.engine.progress import Progress
from em.engine.seeds import make_rng
from em.models.kernels.latent_gibbs import GibbsSampler
from em.models.kernels.truncated_normal import compute_truncated_quantiles
from em.models.margins import NominalMargin

if TYPE_CHECKING:
    from em.models.latent_normal import LatentNormal

BATCH_CELLS = 2**18  # latent cells of all the chains that are swept together
RECORDED_SWEEPS = 8
MAX_CHAINS = 25
QUANTILE_COUNT = 200
MIN_AUGMENTATION_STEPS = 8


@dataclass(frozen=True, eq=False)
class CopulaImputer(Imputer):
    problem: LatentNormal

    def compute_conditional_moments(self, params: Params) -> tuple[Array, Array]:
        """A categorical column gets its likeliest category's index in place of a mean."""
        means, variances = self.problem.lower.copy(), np.zeros(self.problem.lower.shape)
        for column, rows, values in self._iterate_quantile_samples(params):
            means[column, rows], variances[column, rows] = values.mean(axis=1), values.var(axis=1)
            if self.problem.is_categorical[column]:
                codes = np.arange(values.max() + 1)
                means[column, rows] = (values[..., None] == codes).sum(axis=1).argmax(axis=1)
        return means[None], variances[None]

    def compute_conditional_quantiles(self, params: Params, levels: Array) -> Array:
        """Return each cell's quantiles (levels, columns, rows), given its row."""
        quantiles = np.tile(self.problem.lower, (len(levels), 1, 1))
        for column, rows, values in self._iterate_quantile_samples(params):
            quantiles[:, column, rows] = np.quantile(values, levels, axis=1, method="hazen")
        return quantiles

    def draw_missing(self, params: Params, count: int, rng: Generator) -> Array:
        tables = np.tile(self.problem.lower, (count, 1, 1))
        for rows, problem in self._iterate_incomplete_rows(count):
            sampler = problem.start_sampler(params, count, rng)
            sampler.sweep()
            tables[..., rows] = complete_values(problem, sampler.state[0].transpose(2, 0, 1))
        return tables

    def draw_tables(
        self, params: Params, count: int, step_count: int, rng: Generator, progress: Progress
    ) -> Iterator[Array]:
        """Yield `count` proper imputations (columns, rows), by data augmentation.

        Each has its own chain, which starts at `params` and alternates `step_count` times between
        drawing the latent cells and drawing the parameters (Tanner and Wong 1987).
        """
        problem, step_count = self.problem, max(step_count, MIN_AUGMENTATION_STEPS)
        batch_size = max(1, BATCH_CELLS // problem.cell_count)
        for done in range(0, count, batch_size):
            size = min(batch_size, count - done)
            state = problem.start_sampler(params.take(np.zeros(size, int)), 1, rng).state
            drawn = params.take(np.zeros(size, int))
            for step in range(step_count):
                progress((done + size * step / step_count) / count, f"Table {done + 1} of {count}")
                if step:
                    drawn = problem.draw_posterior(state, rng)
                GibbsSampler(problem.latent_rows, state, drawn, rng).sweep()
            yield from complete_values(problem, state[..., 0])

    def _iterate_incomplete_rows(self, chain_count: int) -> Iterator[tuple[Array, LatentNormal]]:
        rows = np.flatnonzero((self.problem.lower != self.problem.upper).any(axis=0))
        size = max(1, BATCH_CELLS // (chain_count * len(self.problem.labels)))
        for begin in range(0, len(rows), size):
            yield rows[begin : begin + size], self.problem.take(rows[begin : begin + size])

    def _iterate_quantile_samples(self, params: Params) -> Iterator[tuple[int, Array, Array]]:
        """Yield a column, the rows whose cell is not exact, and a sample (rows, QUANTILE_COUNT).

        The sample takes evenly spaced quantiles from the Gibbs sampler's conditionals. That is far
        less noisy than its draws, and exact for a row whose other cells are exact.
        """
        rng = make_rng(0)
        latent_rows = self.problem.latent_rows
        needs_chains = bool(latent_rows.interval_cells or latent_rows.nominal_blocks)
        chain_count = min(self.problem.max_draws, MAX_CHAINS) if needs_chains else 1
        sweep_count = RECORDED_SWEEPS if needs_chains else 1
        levels = (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT
        draws = rng.permutation(QUANTILE_COUNT) % (chain_count * sweep_count)
        for rows, problem in self._iterate_incomplete_rows(chain_count * sweep_count):
            sampler = problem.start_sampler(params, chain_count, rng, records_conditionals=True)
            assert sampler.conditionals
            history = []
            for _ in range(sweep_count):
                sampler.sweep()
                history.append(sampler.conditionals.means[0].copy())
            means, deviations = np.concatenate(history, axis=-1), sampler.conditionals.deviations[0]
            bounds = problem.latent_rows.lower, problem.latent_rows.upper
            for column, (margin, block) in enumerate(
                zip(problem.margins, problem.blocks, strict=True)
            ):
                own = np.flatnonzero(problem.lower[column] != problem.upper[column])
                if not len(own):
                    continue
                if isinstance(margin, NominalMargin):
                    cumulative = means[block, own].mean(axis=-1).cumsum(axis=0)
                    positions = (cumulative[..., None] < levels).sum(axis=0) + 1
                    yield column, rows[own], np.take(margin.levels, positions, mode="wrap")
                    continue
                centres, scales = means[block, own][..., draws], deviations[block, own, :1]
                latent = centres + scales * ndtri(levels)
                censored = ~np.isnan(problem.lower[column, own])
                lower, upper = (bound[block, own[censored], None] for bound in bounds)
                latent[:, censored], _ = compute_truncated_quantiles(
                    centres[:, censored], scales[:, censored], lower, upper, levels
                )
                yield column, rows[own], margin.from_latent(latent)


def complete_values(problem: LatentNormal, latent: Array) -> Array:
    """Map `latent` (tables, dimensions, rows) to values (tables, columns, rows)."""
    values = np.tile(problem.lower, (len(latent), 1, 1))
    for column, (margin, block) in enumerate(zip(problem.margins, problem.blocks, strict=True)):
        rows = np.flatnonzero(problem.lower[column] != problem.upper[column])
        values[:, column, rows] = margin.from_latent(latent[:, block, rows].swapaxes(0, 1))
    return values
