"""The conditional normal: the distribution of a row's missing cells, given its observed ones.

With precision Λ = Σ⁻¹ and residuals r = x − μ, the gaps m given the observed cells o are normal
with covariance C = (Λₘₘ)⁻¹ and mean μₘ − C Λₘₒ rₒ. Only the small matrix C depends on the pattern,
and log|Σₒₒ| = log|Σ| + log|Λₘₘ|. Exact EM, Monte Carlo draws, mixtures and imputation all use this.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from em.engine.linalg import compute_cholesky, sweep_matrices
from em.engine.params import Array
from em.models.distribution import LinearTerms
from em.models.kernels.rows import Block, MissingPatterns


@dataclass(eq=False)
class GaussianTerms(LinearTerms):
    means: Array  # (runs, k, d)
    covariances: Array  # (runs, k, d, d)
    precisions: Array  # (runs, k, d, d)
    logdet: Array  # of the covariances, (runs, k)
    needs_centering: Array  # (runs,): whether the run's sums are taken about its own means
    origin: Array  # (runs, k, d): the point about which the sums are taken


@dataclass(frozen=True, eq=False)
class CompletedBlock:
    """A block under each component, with every missing cell at its conditional mean."""

    residuals: Array  # x − μ, shape (runs, k, columns, rows)
    distances: Array  # squared Mahalanobis distance of the observed cells, (runs, k, rows)
    logdet: Array  # log|Σₒₒ|, (runs, k, rows or 1)
    gaps: MissingPatterns | None
    covariance: Array  # C, shape (m, m, runs, k, patterns)

    @property
    def observed(self) -> int:
        return self.residuals.shape[-2] - len(self.covariance)

    def sum_moments(
        self, shift: Array, weights: Array, missing_weights: Array
    ) -> tuple[Array, Array]:
        """Return Σ w y (runs, k, d) and Σ (w y yᵀ + w′ C) (runs, k, d, d), where y is the residual
        plus `shift` (runs, k, d), w is `weights` and w′ is `missing_weights` (runs, k, rows)."""
        y = self.residuals + shift[..., None]
        first = (y @ weights[..., None])[..., 0]
        second = (y * weights[:, :, None]) @ y.mT
        if self.gaps:
            runs, k, d, _ = second.shape
            columns = self.gaps.columns
            weighted = self.covariance * np.add.reduceat(
                missing_weights, self.gaps.first_rows, axis=-1
            )
            indices = (columns[:, None] * d + columns)[:, :, None] + d * d * np.c_[: runs * k]
            second += np.bincount(indices.ravel(), weighted.ravel(), second.size).reshape(
                second.shape
            )
        return first, second

    def compute_variances(self) -> Array:
        """Return every cell's variance (runs, k, columns, rows); zero where it was observed."""
        assert self.gaps
        per_row = self.covariance.diagonal()[:, :, self.gaps.pattern].mT
        return _add_to_missing_cells(np.zeros_like(self.residuals), self.gaps, per_row)

    def compute_roots(self) -> Array:
        """Return the Cholesky factors (runs, k, patterns, m, m) of C."""
        return compute_cholesky(np.moveaxis(self.covariance, (0, 1), (-2, -1)))

    def draw_residuals(self, components: Array, inflation: Array | float, rng: Generator) -> Array:
        """Return one run's residuals (count, columns, rows), with the missing cells drawn from
        `components` (count, rows) and their covariance multiplied by `inflation`."""
        assert self.gaps
        roots = self.compute_roots()[0, components, self.gaps.pattern]
        noise = (roots @ rng.standard_normal((*roots.shape[:-1], 1)))[..., 0]
        residuals = np.take_along_axis(self.residuals[0], components[:, None], axis=0)
        return _add_to_missing_cells(residuals, self.gaps, (noise * np.sqrt(inflation)).mT)

    def average_draws(self, draws: int, weights: Array, rng: Generator) -> CompletedBlock:
        """The Monte Carlo E-step: each row's mean and scatter over its draws, in place of the
        exact mean and covariance.

        Sums are all that the M-step reads, so they are drawn directly from their joint law, at a
        cost that does not grow with the draws. The mean of N draws is normal with covariance C / N.
        Their scatter about it is independent of the mean, and Wishart with N − 1 degrees of
        dof, drawn here for a whole pattern at once by Bartlett's decomposition.
        """
        assert self.gaps
        gaps, roots, m = self.gaps, self.compute_roots(), len(self.covariance)
        per_row = draws * weights
        noise = rng.standard_normal((*self.distances.shape, m, 1))
        errors = (roots[:, :, gaps.pattern] @ noise)[..., 0].mT / np.sqrt(per_row)

        dof = np.add.reduceat(np.maximum(per_row - 1, 0), gaps.first_rows)
        remaining_dof = np.maximum(dof[:, None] - np.arange(m), 0)[:, None]
        bartlett = np.tril(rng.standard_normal(roots.shape), -1) * (remaining_dof > 0)
        bartlett += np.sqrt(rng.gamma(remaining_dof / 2, 2, (*roots.shape[:3], 1, m))) * np.eye(m)
        factor = roots @ bartlett
        scatter = np.moveaxis(factor @ factor.mT, (-2, -1), (0, 1))
        return replace(
            self,
            residuals=_add_to_missing_cells(self.residuals.copy(), gaps, errors),
            covariance=scatter / np.add.reduceat(per_row, gaps.first_rows),
        )


def complete_block(terms: GaussianTerms, block: Block) -> CompletedBlock:
    """Condition on a block's observed cells."""
    gaps, precisions = block.part.gaps, terms.precisions
    residuals = np.subtract(block.values[:, None], terms.means[..., None], order="C")
    logdet = terms.logdet[..., None]
    covariance = np.empty((0, 0))
    if gaps:
        cells, flat = gaps.cells, (*residuals.shape[:2], -1)
        within = precisions[:, :, gaps.columns[:, None], gaps.columns]
        covariance, pivots = sweep_matrices(np.moveaxis(within, (2, 3), (0, 1)))
        logdet = logdet + np.log(pivots).sum(axis=0).take(gaps.pattern, axis=-1)
        residuals.reshape(flat)[..., cells] = 0
        gradients = (precisions @ residuals).reshape(flat).take(cells, axis=-1)
        per_row = covariance.take(gaps.pattern, axis=-1)
        residuals.reshape(flat)[..., cells] = -np.einsum("ijbkn,bkjn->bkin", per_row, gradients)
    distances = np.einsum("bkdn,bkdn->bkn", precisions @ residuals, residuals)
    return CompletedBlock(residuals, distances, logdet, gaps, covariance)


def _add_to_missing_cells(cells: Array, gaps: MissingPatterns, amounts: Array) -> Array:
    cells[..., gaps.columns[:, gaps.pattern], np.arange(len(gaps.pattern))] += amounts
    return cells
