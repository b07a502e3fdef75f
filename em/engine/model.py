"""A user's choice of model, and the data that it is given at each stage."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from em.engine.cells import Data
from em.engine.encoding import Encoding
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.errors import DataError
from em.limits import MAX_COLUMNS, MAX_GROUPS


@dataclass(frozen=True, eq=False)
class FitInput:
    """A user's table and how it is to be treated. `weights` (rows,) are row frequencies."""

    frame: pd.DataFrame
    weights: Array | None = None
    scales: Mapping[Hashable, str] = field(default_factory=dict)
    keep_outliers: bool = False
    has_exposure: bool = False
    """Whether the last column of `frame` is the exposure."""


@dataclass(frozen=True, eq=False)
class EncodedData:
    """A table in working units, and what the model excluded from it.

    Attributes:
        values: Every row, shape (columns, rows).
        excluded_columns: The reason for each column that is not used.
        outlier_rows: For each row that is left out whole, the column in which it is extreme.
        outlier_cells: The (row, column) of each extreme cell that is NaN in `values`.
    """

    encoding: Encoding
    values: Array
    excluded_columns: Mapping[Hashable, str] = field(default_factory=dict)
    outlier_rows: Mapping[int, Hashable] = field(default_factory=dict)
    outlier_cells: tuple[tuple[int, Hashable], ...] = ()


@dataclass(frozen=True, eq=False)
class Observations:
    """Encoded rows, ready to be bound to a model.

    Attributes:
        values: Shape (columns, rows), with NaN for a missing cell.
        weights: Row frequencies (rows,).
        sequences: A sequence number (rows,) for each row.
        covariates: The standardized design (terms, rows), with NaN for an incomplete row.
    """

    values: Array
    weights: Array | None = None
    sequences: Array | None = None
    covariates: Array | None = None


class Model(ABC):
    """An immutable choice of model, with no data. Subclasses are frozen dataclasses."""

    title: ClassVar[str] = "a mixture"
    """The model's name in a methods paragraph."""
    group_noun: ClassVar[str] = "group"
    has_groups: ClassVar[bool] = True
    accepts_exposure: ClassVar[bool] = False

    k: int
    monte_carlo: bool = False
    draws: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or not 1 <= self.k <= MAX_GROUPS:
            raise DataError(
                f"The number of groups, k, must be a whole number from 1 to {MAX_GROUPS}, "
                f"got {self.k!r}.",
                parameter="k",
                value=self.k,
            )

    def with_options(self, **options: Any) -> Self:
        """Return a copy with some constructor arguments changed."""
        return cast(Self, replace(cast(Any, self), **options))

    @property
    def max_column_count(self) -> int:
        return MAX_COLUMNS

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        """Choose the columns' working units. By default they are the table's own."""
        encoding = Encoding.make_identity(fit_input.frame)
        return EncodedData(encoding, encoding.encode(fit_input.frame))

    def encode_rows(self, encoding: Encoding, rows: Data) -> Array:
        """Return `rows` as `Observations.values`. A model may append rows of its own to the
        working values (columns, rows), such as the upper bounds of censored cells."""
        return encoding.encode(rows)

    def validate(self, frame: pd.DataFrame) -> None:
        """Raise DataError for a row of `frame` that the model cannot have produced."""
        return

    @abstractmethod
    def bind(self, encoding: Encoding, observations: Observations) -> Problem:
        """Return the problem of fitting `observations`, with every row at its own index."""

    def describe_options(self) -> list[str]:
        """Return phrases for a methods paragraph, such as "equal shares"."""
        return []

    def make_group_names(self, count: int) -> list[str]:
        """Return the default names of `count` groups."""
        return [f"{self.group_noun.capitalize()} {index + 1}" for index in range(count)]

    def to_public(self, params: Params) -> Params:
        """Return one run's parameters under the names and shapes that users see."""
        return params

    def to_public_specs(self, specs: ParameterSpecs) -> ParameterSpecs:
        """Return the description of the result of `to_public`."""
        return specs

    def from_public(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """Invert `to_public`, for some or all parameters."""
        return params
