"""One multivariate normal with missing values: a Gaussian mixture with a single component.

The E-step replaces each missing cell by its conditional normal, exactly or by random draws (Wei and
Tanner 1990). The M-step takes the mean and covariance of the completed rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from em.engine.cells import describe_column
from em.engine.domains import Covariances, Fixed
from em.engine.encoding import Encoding
from em.engine.linalg import make_moment_simplex
from em.engine.model import EncodedData, FitInput
from em.engine.monte_carlo import validate_draws
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError
from em.models.gaussian import Gaussian
from em.models.kernels.conditional_normal import CompletedBlock, GaussianTerms
from em.models.kernels.gaussian_moments import compute_mean_and_scatter
from em.models.kernels.rows import Block, Rows
from em.models.mixture import MixtureModel
from em.models.registry import register_model
from em.preprocessing.measurements import encode_measurements

MIN_ROWS_TO_CONDENSE = 10_000
MIN_PAIR_ROWS = 3
OVERLAP_BLOCK_ROWS = 2**16


@dataclass(eq=False)
class MonteCarloTerms(GaussianTerms):
    seeds: Array  # (runs,)


@dataclass(frozen=True, eq=False)
class OneGaussian(Gaussian):
    known: Array | None = None  # the covariance (1, d, d), if it is not estimated
    draws: int = 0  # for each missing cell; 0 is the exact E-step
    rng: Generator | None = None

    def describe_parameters(self, k: int) -> ParameterSpecs:
        specs = dict(super().describe_parameters(k))
        if self.known is not None:
            domain = Fixed(self.known.shape, self.known)
            specs["covariances"] = replace(specs["covariances"], domain=domain)
        return specs

    def with_monte_carlo(self, draws: int, rng: Generator) -> Self:
        return replace(self, draws=draws, rng=rng)

    def compute_terms(self, params: Params, log_weights: Array) -> GaussianTerms:
        terms = super().compute_terms(params, log_weights)
        if self.rng is None:
            return terms
        return MonteCarloTerms(**vars(terms), seeds=self.rng.integers(2**63, size=params.runs))

    def complete(self, terms: GaussianTerms, block: Block) -> CompletedBlock:
        rows = super().complete(terms, block)
        if not isinstance(terms, MonteCarloTerms) or not block.part.gaps:
            return rows
        # Blocks run on several threads, so each has a generator of its own.
        rng = np.random.default_rng([terms.seeds[0], block.part.number])
        weights = np.ones(block.part.size) if block.weights is None else block.weights[0]
        return rows.average_draws(self.draws, weights, rng)

    def condense(self, rows: Rows) -> Rows:
        """Rows with the same missing pattern matter only through their mean and scatter, so the
        d + 1 corners of a simplex with those moments can replace any number of them."""
        if self.draws or rows.count < MIN_ROWS_TO_CONDENSE or not rows.parts[-1].gaps:
            return rows
        corner_count, values, weights = self.d + 1, [], []
        for part in rows.parts:
            block = rows.get_block(part).values[0]
            frequencies = np.ones(part.size) if rows.weights is None else rows.weights[0, part.rows]
            sizes = np.diff(part.gaps.first_rows if part.gaps else [0], append=part.size)
            is_common = (sizes > corner_count).repeat(sizes)
            values.append(block[:, ~is_common])
            weights.append(frequencies[~is_common])
            if is_common.any():
                common, sizes = block.compress(is_common, axis=1), sizes[sizes > corner_count]
                first = sizes.cumsum() - sizes
                features = self.compute_features(np.where(np.isnan(common), 0, common)[None])[0]
                features *= frequencies[is_common]
                sums = np.add.reduceat(features, first, axis=1).T
                origin = np.zeros((1, len(sums), self.d))
                moments = compute_mean_and_scatter(sums[None], origin, self.pairs)
                simplices = make_moment_simplex(*moments)[0]
                simplices[np.isnan(common[:, first]).T] = np.nan
                values.append(simplices.swapaxes(0, 1).reshape(self.d, -1))
                weights.append((sums[:, 0] / corner_count).repeat(corner_count))
        return rows.with_values(np.concatenate(values, axis=1)[None], np.concatenate(weights)[None])

    def maximize(self, sums: Array, terms: GaussianTerms) -> Params:
        return self._with_known(super().maximize(sums, terms))

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        return self._with_known(super().initialize_at(seeds, breadth))

    def get_min_row_count(self) -> int:
        return super().get_min_row_count() if self.known is None else 1

    def diagnose_degeneracy(self, params: Params, counts: Array) -> Array:
        return (
            super().diagnose_degeneracy(params, counts)
            if self.known is None
            else np.full(len(counts), "")
        )

    def _with_known(self, params: Params) -> Params:
        if self.known is None:
            return params
        return params.replace(covariances=self.known[None].repeat(params.runs, axis=0))


@register_model
@dataclass(frozen=True)
class Normal(MixtureModel):
    """One multivariate normal.

    Args:
        monte_carlo: Whether the E-step draws the missing cells at random.
        draws: The draws for each missing cell in an iteration. By default they grow until the
            Monte Carlo error is small.
        known_covariance: A covariance matrix (columns, columns) to hold fixed.
    """

    title = "a multivariate normal distribution"
    has_groups = False

    monte_carlo: bool = False
    draws: int | None = None
    known_covariance: Any = None  # array-like (d, d)
    k: int = field(default=1, init=False, repr=False)

    def __post_init__(self) -> None:
        validate_draws(self.draws)
        if self.known_covariance is not None:
            try:
                matrix = np.atleast_2d(np.asarray(self.known_covariance, float))
            except (ValueError, TypeError) as error:
                raise DataError("The known covariance must be a table of numbers.") from error
            with np.errstate(all="ignore"):
                is_square = matrix.shape == (len(matrix), len(matrix)) and np.isfinite(matrix).all()
                if not is_square or Covariances((1, *matrix.shape)).find_violation(matrix[None]):
                    raise DataError(
                        "The known covariance must be square and symmetric, with variances above "
                        "zero and correlations between −1 and 1 that can hold together."
                    )
            object.__setattr__(self, "known_covariance", tuple(map(tuple, matrix.tolist())))

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        encoded = encode_measurements(fit_input, drop_redundant=self.known_covariance is None)
        if self.known_covariance is None:
            _require_overlap(fit_input, encoded)
        return encoded

    def make_distribution(self, encoding: Encoding) -> OneGaussian:
        if encoding.design:
            raise DataError("A single normal has no groups to predict.", parameter="covariates")
        if self.known_covariance is None:
            return OneGaussian(encoding)
        known, d = np.array([self.known_covariance]), len(encoding.columns)
        if known.shape != (1, d, d):
            message = f"The known covariance must be {d} × {d}, one row per column."
            raise DataError(message, parameter="known_covariance")
        return OneGaussian(encoding, known=known / np.outer(encoding.spread, encoding.spread))

    def describe_options(self) -> list[str]:
        return [] if self.known_covariance is None else ["known covariance"]

    def to_public_specs(self, specs: ParameterSpecs) -> ParameterSpecs:
        return {
            "mean": replace(specs["means"], axes=("column",)),
            "covariance": replace(specs["covariances"], axes=("column", "other_column")),
        }

    def to_public(self, params: Params) -> Params:
        return Params(mean=params.means[0], covariance=params.covariances[0])

    def from_public(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        names = {"mean": "means", "covariance": "covariances"}
        return {"weights": [1.0], **{names.get(n, n): [value] for n, value in params.items()}}


def _require_overlap(fit_input: FitInput, encoded: EncodedData) -> None:
    """The likelihood says nothing about the correlation of columns that are never seen together,
    and has no maximum if two rows are all that they share."""
    columns = encoded.encoding.columns
    observed_mask = ~np.isnan(encoded.values.T)
    if observed_mask.all():
        return
    pair_counts = np.diag(np.full(len(columns), np.inf))
    for begin in range(0, len(observed_mask), OVERLAP_BLOCK_ROWS):
        rows = slice(begin, begin + OVERLAP_BLOCK_ROWS)
        block = observed_mask[rows].astype(float)
        weights = 1 if fit_input.weights is None else fit_input.weights[rows]
        pair_counts += (block.T * weights) @ block
    first, second = np.unravel_index(pair_counts.argmin(), pair_counts.shape)
    if pair_counts[first, second] < MIN_PAIR_ROWS:
        raise DataError(
            f"Fewer than {MIN_PAIR_ROWS} rows have both {describe_column(columns[first])} and "
            f"{describe_column(columns[second])}, so their correlation cannot be estimated. "
            "Leave one of them out.",
            column=columns[second],
        )
