"""The Mahalanobis distances of a series' innovations, for every pair of consecutive states."""

import numpy as np

from em.engine.compilation import compile_for, declare_input, iterate_lanes
from em.engine.params import Array


@compile_for(*map(declare_input, (3, 4, 4)))
def compute_pair_distances(series: Array, offsets: Array, precisions: Array) -> Array:
    """Return (xₜ − oᵢⱼ)ᵀ Λⱼ (xₜ − oᵢⱼ), shape (runs, previous states, k, steps).

    With Λ = L D Lᵀ and L unit lower triangular, that is Σₐ Dₐ (zₐ(xₜ) − zₐ(oᵢⱼ))² for z(x) = Lᵀx.
    The series is thus transformed once for each state, and not for each pair.

    Args:
        series: x, shape (runs, d, steps).
        offsets: o, shape (runs, previous states, k, d).
        precisions: Λ, shape (runs, k, d, d).
    """
    run_count, previous_count, k, d = offsets.shape
    step_count = series.shape[-1]
    distances = np.zeros((run_count, previous_count, k, step_count))
    transformed = np.empty(step_count)
    for run in range(run_count):
        values = np.ascontiguousarray(series[run])
        for j in range(k):
            factors = precisions[run, j].copy()
            for a in range(d):
                pivot = factors[a, a]
                for t in iterate_lanes(step_count):
                    transformed[t] = values[a, t]
                for b in range(a + 1, d):
                    multiplier = factors[b, a] / pivot
                    for t in iterate_lanes(step_count):
                        transformed[t] += multiplier * values[b, t]
                    for c in range(a + 1, d):
                        factors[b, c] -= multiplier * factors[a, c]
                for i in range(previous_count):
                    centre = offsets[run, i, j, a]
                    for b in range(a + 1, d):
                        centre += factors[b, a] / pivot * offsets[run, i, j, b]
                    for t in iterate_lanes(step_count):
                        distances[run, i, j, t] += pivot * (transformed[t] - centre) ** 2
    return distances
