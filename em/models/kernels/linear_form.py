"""A log-density that is linear in features: 1, some values and products of pairs of those."""

from typing import NamedTuple

import numpy as np

from em.engine.params import Array
from em.models.kernels.posterior import run_linear_e_step

NO_PAIRS = np.empty((2, 0), np.int64)


class LinearForm(NamedTuple):
    coefficients: Array  # (runs, k, 1 + columns + pairs)
    values: Array  # (runs or 1, columns, rows)
    pairs: Array = NO_PAIRS  # (2, pairs), the columns to multiply

    def run_e_step(self, weights: Array) -> tuple[Array, Array]:
        """Return the log-likelihoods (runs,) and the feature sums (runs, k, features), given the
        row `weights` (runs or 1, rows)."""
        run_count, k, feature_count = self.coefficients.shape
        table_count = max(len(self.values), len(weights))
        shape = table_count, -1, k, feature_count
        stacked = np.ascontiguousarray(self.coefficients, float).reshape(shape)
        values = np.asarray(self.values, float)
        logliks, sums = run_linear_e_step(stacked, values, self.pairs, weights)
        return logliks.reshape(run_count), sums.mT.reshape(run_count, k, feature_count)
