"""Counts with no number of trials: each row is Poisson, with mean (rate of its group) × exposure.

E-step:  rᵢₖ ∝ wₖ λₖ^yᵢ exp(−λₖ eᵢ)
M-step:  λₖ = Σᵢ rᵢₖ yᵢ / Σᵢ rᵢₖ eᵢ
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import pdtr

from em.engine.cells import describe_column, parse_counts, parse_floats, raise_for_invalid_cells
from em.engine.domains import TINY
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.engine.params import Array, Params
from em.errors import DataError
from em.models.count_distribution import CountDistribution, split_counts
from em.models.distribution import LinearDistribution, LinearTerms
from em.models.mixture import MixtureModel
from em.models.negative_binomial import NegativeBinomial
from em.models.rates import round_vanishing_rates
from em.models.registry import register_model
from em.preprocessing.outliers import find_outlier_cells


class Poisson(CountDistribution[LinearTerms], LinearDistribution):
    """The features of a row are 1, its exposure and its count."""

    feature_count = 3

    def compute_features(self, values: Array) -> Array:
        counts, exposures = split_counts(values)
        return np.stack([np.ones_like(counts), exposures, counts], axis=1)

    def compute_coefficients(self, params: Params) -> Array:
        rates = params.rates
        return np.stack([np.zeros_like(rates), -rates, np.log(rates + TINY)], axis=-1)

    def maximize(self, sums: Array, terms: LinearTerms) -> Params:
        return Params(rates=sums[..., 2] / sums[..., 1])

    def compute_gradient(self, sums: Array, terms: LinearTerms, params: Params) -> Params:
        return Params(rates=sums[..., 2] / (params.rates + TINY) - sums[..., 1])

    def compute_rate_variances(self, params: Params) -> Array:
        return np.zeros_like(params.rates)

    def compute_cdf(self, params: Params, counts: Array, denominators: Array) -> Array:
        return pdtr(counts, params.rates[:, None] * denominators)

    def draw_rates(self, params: Params, components: Array, rng: Generator) -> Array:
        return params.rates[components]


def encode_counts(fit_input: FitInput) -> EncodedData:
    """Encode one column of counts, followed by the exposure if `fit_input` has one."""
    frame = fit_input.frame
    if frame.shape[1] != (2 if fit_input.has_exposure else 1):
        raise DataError("Counts are fitted one column at a time. Choose one.", parameter="data")
    encoding = Encoding.make_identity(frame)
    values = encoding.encode(frame)
    if fit_input.has_exposure:
        exposures = values[1, values[1] > 0]
        details = {"typical_exposure": float(np.median(exposures)) if len(exposures) else 1.0}
        return EncodedData(replace(encoding, details=details), values)
    if fit_input.keep_outliers:
        return EncodedData(encoding, values)
    outlier_rows = find_outlier_cells(parse_counts(frame.iloc[:, 0]), fit_input.weights)
    return EncodedData(encoding, values, outlier_rows=dict.fromkeys(outlier_rows, frame.columns[0]))


def validate_counts(frame: pd.DataFrame) -> None:
    """Raise DataError for an invalid count in the first column, or exposure in the second."""
    counts = parse_counts(frame.iloc[:, 0])
    if frame.shape[1] == 2:
        column = frame.iloc[:, 1]
        exposures = parse_floats(column)
        raise_for_invalid_cells(
            exposures < 0, column, "An exposure cannot be negative. Correct it."
        )
        advice = (
            f"With no exposure, {describe_column(frame.columns[0])} must be 0 too. "
            "Correct one of them."
        )
        raise_for_invalid_cells((exposures == 0) & (counts > 0), column, advice)


def make_count_distribution(encoding: Encoding, overdispersed: bool) -> CountDistribution[Any]:
    """Return the distribution for the columns that `encode_counts` encoded."""
    typical_exposure = encoding.details.get("typical_exposure")
    is_valid = isinstance(typical_exposure, float | int) and 0 < typical_exposure < np.inf
    if typical_exposure is not None and not is_valid:
        raise DataError(f"typical_exposure must be a positive number, got {typical_exposure!r}.")
    return NegativeBinomial(typical_exposure) if overdispersed else Poisson(typical_exposure)


@register_model
@dataclass(frozen=True)
class PoissonMixture(MixtureModel):
    """`k` rates, for one column of counts. With `overdispersed`, the rate also varies from row to
    row within each group, so that the components are negative binomial."""

    title = "a Poisson mixture"
    accepts_exposure = True

    k: int = 2
    overdispersed: bool = False

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        return encode_counts(fit_input)

    def validate(self, frame: pd.DataFrame) -> None:
        validate_counts(frame)

    def make_distribution(self, encoding: Encoding) -> CountDistribution[Any]:
        return make_count_distribution(encoding, self.overdispersed)

    def to_public(self, params: Params) -> Params:
        return round_vanishing_rates(params, "rates")

    def describe_options(self) -> list[str]:
        return ["gamma-distributed rates (negative binomial)"] if self.overdispersed else []
