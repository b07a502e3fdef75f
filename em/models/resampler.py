"""Simulated and bootstrap replicates of a mixture's table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from em.engine.params import Array, Params
from em.engine.problem import Resampler
from em.models.distribution import Distribution, sample_categorical
from em.models.kernels.rows import Rows, stack_tables

if TYPE_CHECKING:
    from em.models.mixture import Mixture


@dataclass(frozen=True, eq=False)
class MixtureResampler(Resampler):
    """`sampling_weights` (rows,) are the part of the row weights that is not a frequency."""

    mixture: Mixture
    sampling_weights: Array | None = None

    def simulate(self, params: Params, count: int, rng: Generator) -> Mixture:
        mixture = self.mixture
        rows = mixture.rows.expand_frequencies()
        priors = mixture.mixing.compute_priors(params, rows)
        components = sample_categorical(priors, rng, (count, rows.count))
        values = draw_values(mixture.distribution, params, components, rows, rng)
        if not mixture.distribution.is_discrete:
            return mixture.with_rows(rows.with_values(values, None, rows.covariates))
        tables = [rows.with_values(table[None], None, rows.covariates) for table in values]
        return mixture.with_rows(stack_tables([table.collapse_duplicates() for table in tables]))

    def resample(self, params: Params, count: int, rng: Generator) -> Mixture:
        rows = self.mixture.rows
        sampling_weights = 1.0 if self.sampling_weights is None else self.sampling_weights
        frequencies = rows.frequencies[0] / sampling_weights
        total = frequencies.sum()
        drawn = rng.multinomial(round(total), frequencies / total, count)
        return self.mixture.with_rows(rows.with_weights(drawn * sampling_weights))


def draw_values(
    distribution: Distribution[Any], params: Params, components: Array, rows: Rows, rng: Generator
) -> Array:
    """Return values for rows of `components` (tables, rows), with the missing cells of `rows`."""
    values = distribution.draw(params.take(0), components, rows.values, rng)
    return np.where(np.isnan(rows.values), np.nan, values)
