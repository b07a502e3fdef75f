"""Conversion of rows and parameters between the table's units and working units."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from em.engine.cells import (
    SCALES,
    Data,
    describe_column,
    encode_categories,
    parse_floats,
    to_frame,
)
from em.engine.covariates import CovariateDesign
from em.engine.parameter_spec import ParameterSpec, ParameterSpecs
from em.engine.params import Array, Params
from em.errors import DataError

COLUMN_AXES = ("column", "other_column")


@dataclass(frozen=True, eq=False)
class Encoding:
    """A working value is (scaled value − centre) / spread, or the index of a category.

    Attributes:
        inputs: The columns that were given to the fit.
        columns: The inputs that are used.
        centre, spread: Shape (columns,).
        steps: Each column's rounding step in working units, shape (columns,).
        scales: The key in SCALES of each transformed column.
        categories: The categories of each categorical column.
        design: The covariates, if any.
        details: Whatever else the model derived from the table and needs for new rows. It is saved
            with the model, so it must be JSON, and `Model.bind` must validate it.
    """

    inputs: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]
    centre: Array
    spread: Array
    steps: Array
    scales: Mapping[Hashable, str] = field(default_factory=dict)
    categories: Mapping[Hashable, tuple[Any, ...]] = field(default_factory=dict)
    design: CovariateDesign | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def make_identity(
        cls, frame: pd.DataFrame, categories: Mapping[Hashable, tuple[Any, ...]] | None = None
    ) -> Self:
        """Return the encoding of all columns of `frame` as they are, or only of `categories`."""
        columns = tuple(categories or frame.columns)
        zeros, ones = np.zeros(len(columns)), np.ones(len(columns))
        return cls(tuple(frame.columns), columns, zeros, ones, ones, {}, categories or {})

    def select_columns(self, columns: Sequence[Hashable]) -> Self:
        """Return the encoding of some of the used columns."""
        indices = [self.columns.index(column) for column in columns]
        return replace(
            self,
            inputs=tuple(columns),
            columns=tuple(columns),
            centre=self.centre[indices],
            spread=self.spread[indices],
            steps=self.steps[indices],
            scales={c: scale for c, scale in self.scales.items() if c in columns},
            categories={c: labels for c, labels in self.categories.items() if c in columns},
        )

    # ---- Rows

    def select(self, data: Data) -> pd.DataFrame:
        """Return the used columns of `data`: by name, or by index if either side has no names."""
        frame = to_frame(data)
        if tuple(frame.columns) == self.columns:
            return frame
        if _is_unnamed(tuple(frame.columns)) or _is_unnamed(self.inputs):
            for names in (self.inputs, self.columns):
                if len(names) == frame.shape[1]:
                    return frame.set_axis(list(names), axis=1)[list(self.columns)]
        for column in self.columns:
            if column not in frame.columns:
                raise DataError(
                    f"The model needs a {describe_column(column)}, which these rows lack.",
                    column=column,
                )
        return frame[list(self.columns)]

    def encode(self, data: Data) -> Array:
        """Return the working values of `data`, shape (columns, rows)."""
        frame = self.select(data)
        values = np.empty(frame.shape[::-1])
        for index, (name, column) in enumerate(frame.items()):
            if name in self.categories:
                values[index] = encode_categories(column, self.categories[name])
            else:
                values[index] = parse_floats(column, self.scales.get(name))
        return self.standardize(values)

    def standardize(self, values: Array) -> Array:
        """Convert `values` (columns, rows) from the fitted scale to working units, in place."""
        values -= self.centre[:, None]
        values /= self.spread[:, None]
        return values

    def unstandardize(self, values: Array) -> Array:
        """Return working `values` (..., columns, rows) on the fitted scale (..., rows, columns)."""
        return values.mT * self.spread + self.centre

    def invert_scales(self, scaled: Array) -> Array:
        """Return `scaled` (..., columns), which is on the fitted scale, in the table's units."""
        result = scaled.copy()
        for column, scale in self.scales.items():
            index = self.columns.index(column)
            result[..., index] = SCALES[scale].back(scaled[..., index])
        return result

    def compute_log_jacobian(self, values: Array) -> Array:
        """Return what converts each row's log-density (rows,) from working to table units."""
        total = np.zeros(values.shape[-1])
        for index, column in enumerate(self.columns):
            log_slope = -np.log(self.spread[index])
            if column in self.scales:
                scaled = values[index] * self.spread[index] + self.centre[index]
                log_slope = log_slope + SCALES[self.scales[column]].log_slope(scaled)
            np.add(total, log_slope, out=total, where=~np.isnan(values[index]))
        return total

    # ---- Parameters

    def to_table_units(
        self, params: Params, specs: ParameterSpecs, is_difference: bool = False
    ) -> Params:
        """Convert `params`, with or without a run axis. A difference gets no offset."""
        converted = {}
        for name, value in params.items():
            offset, factor = self._get_affine_map(specs[name])
            converted[name] = value * factor if is_difference else value * factor + offset
        return Params(**converted)

    def to_working_units(self, value: Array, spec: ParameterSpec) -> Array:
        """Convert one run's parameter, whose column axes cover the used columns or all inputs."""
        if spec.columns is None and self.columns != self.inputs:
            used_indices = [self.inputs.index(column) for column in self.columns]
            for axis, meaning in enumerate(spec.axes):
                if meaning in COLUMN_AXES and value.shape[axis] == len(self.inputs):
                    value = value.take(used_indices, axis=axis)
        if value.shape != spec.domain.shape:
            raise ValueError(f"Expected shape {spec.domain.shape}, got {value.shape}.")
        offset, factor = self._get_affine_map(spec)
        return (value - offset) / factor

    def _get_affine_map(self, spec: ParameterSpec) -> tuple[Array | float, Array | float]:
        """Return (offset, factor) with table value = working value × factor + offset."""
        if spec.units not in ("location", "difference", "covariance"):
            return 0.0, 1.0
        columns = spec.list_columns(len(self.columns))

        def align(per_column: Array, axis: str) -> Array:
            return per_column[columns].reshape([-1 if own == axis else 1 for own in spec.axes])

        factor = align(self.spread, "column")
        if spec.units == "covariance":
            return 0.0, factor * align(self.spread, "other_column")
        return (align(self.centre, "column") if spec.units == "location" else 0.0), factor


def _is_unnamed(columns: tuple[Hashable, ...]) -> bool:
    return columns == tuple(range(len(columns)))
