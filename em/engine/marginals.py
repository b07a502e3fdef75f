"""The distribution of one column within each component. Descriptions and plots read only this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from em.engine.params import Array


@dataclass(frozen=True, eq=False)
class NumericMarginal:
    """A numeric column.

    Attributes:
        column: The index among the fitted columns.
        mean: Shape (k,). The location, where a heavy tail leaves no mean.
        sd: Shape (k,). The scale, where a heavy tail leaves no standard deviation.
        cdf: Maps points (point_count,) to P(value <= point), shape (k, point_count).
        kind: "count" if the values are whole numbers. For "rate", the other fields describe the
            column divided by the column at index `denominator`, over the fitted rows.
    """

    column: int
    mean: Array
    sd: Array
    cdf: Callable[[Array], Array]
    kind: Literal["measurement", "count", "rate"] = "measurement"
    denominator: int | None = None

    def rescale(self, centre: float, spread: float) -> Self:
        """Return the marginal of `centre + spread * value`."""
        return replace(
            self,
            mean=centre + spread * self.mean,
            sd=spread * self.sd,
            cdf=lambda points: self.cdf((points - centre) / spread),
        )

    def mix(self, weights: Array) -> Self:
        """Return the marginal of each mixture in `weights` (mixtures, k), whose rows sum to 1."""
        mean = weights @ self.mean
        second_moments = self.sd**2 + (self.mean - mean[:, None]) ** 2
        sd = np.sqrt(np.vecdot(weights, second_moments))
        return replace(self, mean=mean, sd=sd, cdf=lambda points: weights @ self.cdf(points))


@dataclass(frozen=True, eq=False)
class CategoricalMarginal:
    """The categorical column at index `column`. `probabilities` has shape (k, category_count).

    `implied_categories` are the codes that only repeat another column.
    """

    column: int
    probabilities: Array
    implied_categories: tuple[int, ...] = ()

    @property
    def is_informative(self) -> Array:
        """Which categories (category_count,) are not implied."""
        return ~np.isin(np.arange(self.probabilities.shape[1]), self.implied_categories)

    def rescale(self, centre: float, spread: float) -> Self:
        """Categories have no units."""
        return self

    def mix(self, weights: Array) -> Self:
        """Return the marginal of each mixture in `weights` (mixtures, k), whose rows sum to 1."""
        return replace(self, probabilities=weights @ self.probabilities)


type Marginal = NumericMarginal | CategoricalMarginal
