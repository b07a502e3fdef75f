"""Tables for the benchmarks."""

from pathlib import Path

import numpy as np

from em.engine.params import Array

SHARED = Path(__file__).parents[2] / "shared"


def generate_groups(
    n: int, d: int, k: int, seed: int = 0, gaps: float = 0, apart: float = 3
) -> Array:
    """Rows from k correlated Gaussians of unequal size, their centres `apart` on each axis."""
    rng = np.random.default_rng(seed)
    group = rng.choice(k, n, p=rng.dirichlet(np.full(k, 8)))
    values = rng.standard_normal((n, d))
    for i in range(k):
        mixing = np.eye(d) + 0.5 * rng.standard_normal((d, d)) / np.sqrt(d)
        values[group == i] = values[group == i] @ mixing + apart * rng.standard_normal(d)
    if gaps:
        values[rng.random((n, d)) < gaps] = np.nan
    return values
