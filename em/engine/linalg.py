"""Stacks of symmetric matrices. A matrix that is not positive definite gives NaN, not an error,
so that one degenerate run does not stop the others in its batch."""

from math import prod

import numpy as np

from em.engine.compilation import compile_for, declare_input, define_helper, iterate_lanes
from em.engine.params import Array

MAX_SWEEP_SIZE = 24  # Larger matrices are inverted by LAPACK.


def sweep_matrices(matrices: Array) -> tuple[Array, Array]:
    """Return inverses (d, d, ...) and pivots (d, ...) by the sweep operator (Beaton 1964).

    Pivot j is the variance of column j given the columns before it, so the pivots multiply to the
    determinant. The stack lies along the fast axes, which beats one LAPACK call per small matrix.
    """
    swept, d = matrices.astype(float, order="C"), len(matrices)
    pivots = _run_sweep(swept.reshape(d, d, prod(swept.shape[2:])))
    return swept, pivots.reshape(swept.shape[1:])


@define_helper
def _sweep_in_place(stack: Array) -> Array:
    d, _, count = stack.shape
    pivots, ratios = np.empty((d, count)), np.empty((d, count))
    for j in range(d):
        for m in iterate_lanes(count):
            pivots[j, m], stack[j, j, m] = stack[j, j, m], -1.0
        for column in iterate_lanes(d):
            for m in iterate_lanes(count):
                ratios[column, m] = stack[j, column, m] / pivots[j, m]
        for row in range(d):
            if row != j:
                for column in iterate_lanes(d):
                    for m in iterate_lanes(count):
                        stack[row, column, m] -= stack[j, row, m] * ratios[column, m]
        for column in iterate_lanes(d):
            for m in iterate_lanes(count):
                stack[j, column, m] = stack[column, j, m] = ratios[column, m]
    cells = stack.reshape(stack.size)
    for cell in iterate_lanes(stack.size):
        cells[cell] = -cells[cell]
    return pivots


_run_sweep = compile_for("f8[:, :, ::1]")(_sweep_in_place)


@compile_for(declare_input(3))
def _invert_by_sweep(matrices: Array) -> tuple[Array, Array]:
    count, d, _ = matrices.shape
    stack, inverses, logdets = np.empty((d, d, count)), np.empty((count, d, d)), np.zeros(count)
    for row in range(d):
        for column in range(d):
            for m in iterate_lanes(count):
                stack[row, column, m] = matrices[m, row, column]
    pivots = _sweep_in_place(stack)
    for row in range(d):
        for m in iterate_lanes(count):
            logdets[m] += np.log(pivots[row, m])
        for column in range(d):
            for m in iterate_lanes(count):
                inverses[m, row, column] = stack[row, column, m]
    return inverses, logdets


def invert_symmetric(matrices: Array) -> tuple[Array, Array]:
    """Return the inverses (..., d, d) and log-determinants (...) of `matrices` (..., d, d)."""
    if matrices.shape[-1] > MAX_SWEEP_SIZE:
        roots = compute_cholesky(matrices)
        inverse_roots = np.linalg.inv(roots)
        logdets = 2 * np.add.reduce(np.log(get_diagonal(roots)), axis=-1)
        return inverse_roots.mT @ inverse_roots, logdets
    inverses, logdets = _invert_by_sweep(matrices.reshape(-1, *matrices.shape[-2:]))
    return inverses.reshape(matrices.shape), logdets.reshape(matrices.shape[:-2])


def is_positive_definite(matrices: Array) -> Array:
    return np.isfinite(invert_symmetric(matrices)[1])


def compute_cholesky(matrices: Array) -> Array:
    """Return lower triangular L (..., d, d) with L Lᵀ = `matrices`."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full_like(matrices, np.nan)
        if len(matrices) == 1:
            return compute_cholesky(matrices[0])[None]
        return np.concatenate([compute_cholesky(half) for half in np.array_split(matrices, 2)])


def decompose_symmetric(matrices: Array) -> tuple[Array, Array]:
    """Return ascending eigenvalues (..., d) and eigenvectors (..., d, d), one in each column."""
    return np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0))


def get_diagonal(matrices: Array) -> Array:
    return matrices.diagonal(0, -2, -1)


def to_diagonal_matrices(diagonals: Array) -> Array:
    """Return matrices (..., d, d) with `diagonals` (..., d) and zeros elsewhere."""
    d = diagonals.shape[-1]
    flat = np.zeros((*diagonals.shape[:-1], d * d))
    flat[..., :: d + 1] = diagonals
    return flat.reshape(*diagonals.shape, d)


def compute_outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


def pool_covariances(matrices: Array, counts: Array) -> Array:
    """Return the average (..., 1, d, d) of `matrices` (..., k, d, d), weighted by `counts`."""
    weights = counts / np.add.reduce(counts, axis=-1, keepdims=True)
    return np.add.reduce(matrices * weights[..., None, None], axis=-3, keepdims=True)


def make_moment_simplex(means: Array, covariances: Array) -> Array:
    """Return d + 1 points (..., d, d + 1) that have exactly these `means` and `covariances`."""
    d = means.shape[-1]
    contrasts = np.linalg.eigh(np.eye(d + 1) - 1 / (d + 1))[1][:, 1:].T  # orthonormal, sum zero
    variances, axes = np.linalg.eigh(covariances)
    return means[..., None] + axes * np.sqrt((d + 1) * variances.clip(0))[..., None, :] @ contrasts
