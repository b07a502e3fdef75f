"""Categorical columns that are independent within a component.

E-step:  rᵢₖ ∝ wₖ Πⱼ pₖⱼ(xᵢⱼ), over the columns that row i has
M-step:  pₖⱼ(c) = Σᵢ rᵢₖ [xᵢⱼ = c] / Σᵢ rᵢₖ [row i has column j]

A category that another column implies, such as "No internet service", has no factor in the
product. The probabilities of its column are then conditional on the other categories.
"""

import numpy as np
from numpy.random import Generator
from pydantic import NonNegativeInt, TypeAdapter

from em.engine.domains import TINY, Simplex
from em.engine.encoding import Encoding
from em.engine.marginals import CategoricalMarginal, Marginal
from em.engine.parameter_spec import Axis, ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError
from em.models.distribution import LinearDistribution, LinearTerms, sample_categorical
from em.models.identifiability import is_identifiable
from em.models.kernels.rows import Rows

INITIAL_PSEUDO_COUNT = 0.1  # of every category, beside 1 for the seed row's

type ImplicationRecord = tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, list[NonNegativeInt]]


class Categorical(LinearDistribution):
    """The features of a row are 1 and an indicator for each category of each column.

    Attributes:
        category_counts: Shape (columns,).
        implications: (column, category, parent column, parent categories), parents first.
        is_modelled: Which entries (columns, max category count) have a probability.
    """

    def __init__(self, encoding: Encoding) -> None:
        if encoding.categories.keys() != set(encoding.columns):
            raise DataError("Every column of a categorical model needs its categories.")
        self.category_counts = np.array([len(encoding.categories[c]) for c in encoding.columns])
        self.implications = _parse_implications(encoding, self.category_counts)
        self.is_modelled = np.arange(self.category_counts.max()) < self.category_counts[:, None]
        for column, category, _, _ in self.implications:
            self.is_modelled[column, category] = False
        self._feature_columns, self._feature_categories = np.nonzero(self.is_modelled)
        self._flat_indices = np.flatnonzero(self.is_modelled)
        self._feature_indices = self.is_modelled.cumsum().reshape(self.is_modelled.shape)
        self.feature_count = 1 + len(self._flat_indices)

    def make_domain(self, k: int) -> Simplex:
        return Simplex((k, *self.is_modelled.shape), self.is_modelled)

    def describe_parameters(self, k: int) -> ParameterSpecs:
        axes: tuple[Axis, ...] = ("component", "column", "category")
        spec = ParameterSpec(self.make_domain(k), "Chance of answer", axes, "probability")
        return {"probabilities": spec}

    def compute_marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        probabilities = params.probabilities.copy()
        for column, category, parent, parent_categories in self.implications:
            implied = probabilities[:, parent, parent_categories].sum(axis=1).clip(max=1)
            probabilities[:, column] *= 1 - implied[:, None]
            probabilities[:, column, category] = implied
        return [
            CategoricalMarginal(
                column,
                probabilities[:, column, :category_count],
                tuple(np.flatnonzero(~self.is_modelled[column, :category_count]).tolist()),
            )
            for column, category_count in enumerate(self.category_counts)
        ]

    def compute_features(self, values: Array) -> Array:
        features = np.ones((len(values), self.feature_count, values.shape[-1]))
        codes = values[:, self._feature_columns]
        np.equal(codes, self._feature_categories[:, None], out=features[:, 1:])
        return features

    def compute_coefficients(self, params: Params) -> Array:
        flat = params.probabilities.reshape(*params.probabilities.shape[:2], -1)
        log_probabilities = np.log(flat.take(self._flat_indices, axis=-1) + TINY)
        return np.concatenate([np.zeros_like(flat[..., :1]), log_probabilities], axis=-1)

    def maximize(self, sums: Array, terms: LinearTerms) -> Params:
        counts = self.unflatten_features(sums + TINY)
        return Params(probabilities=counts / np.add.reduce(counts, axis=-1, keepdims=True))

    def compute_gradient(self, sums: Array, terms: LinearTerms, params: Params) -> Params:
        return Params(probabilities=self.unflatten_features(sums) / (params.probabilities + TINY))

    def compute_positions(self, values: Array) -> Array:
        return self.compute_features(values)

    def initialize_at(self, seeds: Array, breadth: Array) -> Params:
        counts = self.unflatten_features(seeds + INITIAL_PSEUDO_COUNT + breadth[..., None])
        return Params(probabilities=counts / counts.sum(axis=-1, keepdims=True))

    def compute_sort_key(self, params: Params) -> Array:
        """Return the mean code of the first column. The other columns break ties."""
        mean_codes = params.probabilities @ np.arange(self.is_modelled.shape[1])
        return mean_codes[..., 0].round(4) + 1e-6 * mean_codes.mean(axis=-1)

    def draw(self, params: Params, components: Array, values: Array, rng: Generator) -> Array:
        by_column = params.probabilities.swapaxes(0, 1)
        codes = np.stack([sample_categorical(own[components], rng) for own in by_column], axis=1)
        for column, category, parent, parent_categories in self.implications:
            codes[:, column][np.isin(codes[:, parent], parent_categories)] = category
        return codes.astype(float)

    def is_identifiable(self, k: int) -> bool:
        return is_identifiable(k, tuple(self.is_modelled.sum(axis=1).tolist()))

    def validate(self, k: int, rows: Rows) -> None:
        if not self.is_identifiable(k):
            raise DataError(
                f"{k} classes cannot be told apart with so few questions (they are not "
                "identifiable): many different sets of classes fit equally well. Add columns, or "
                "choose fewer classes.",
                parameter="k",
                value=k,
            )

    def unflatten_features(self, per_feature: Array) -> Array:
        """Return `per_feature` (..., features) as (..., columns, categories), padded with 0."""
        return per_feature.take(self._feature_indices, axis=-1) * self.is_modelled


def _parse_implications(encoding: Encoding, category_counts: Array) -> list[ImplicationRecord]:
    if "implications" not in encoding.details:
        return []
    records = TypeAdapter(list[ImplicationRecord]).validate_python(encoding.details["implications"])
    remaining_counts = category_counts.copy()
    for column, category, parent, parent_categories in records:
        if (
            max(column, parent) >= len(category_counts)
            or category >= category_counts[column]
            or max(parent_categories, default=0) >= category_counts[parent]
            or remaining_counts[column] <= 2
        ):
            raise DataError("details.implications does not match the columns' categories.")
        remaining_counts[column] -= 1
    return records
