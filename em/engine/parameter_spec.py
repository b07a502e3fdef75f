"""How a model describes its parameters. Unit conversion, tables and saving read only this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from em.engine.domains import Domain

type Axis = Literal["component", "next_component", "column", "other_column", "category", "term"]
type Units = Literal[
    "none",
    "probability",
    "rate",  # events per trial, per row or per unit of exposure
    "degrees_of_freedom",
    "location",  # in the column's units, with its offset
    "difference",  # in the column's units, without its offset
    "covariance",  # in the product of two columns' units
]


@dataclass(frozen=True, eq=False)
class ParameterSpec:
    """One parameter of one run.

    Attributes:
        domain: The valid values, and their shape.
        label: The parameter's name in a table, such as "Mean".
        axes: What each axis of `domain.shape` indexes.
        units: What the values measure, which decides their conversion to the table's units.
        columns: The indices, among the fitted columns, that the column axes run over. With no
            column axis, the one column that the parameter describes. None is all columns.
        term_labels: The label of each index along the "term" axis.
        is_detail: Whether a long parameter table may hide it.
        is_usually_on_bound: Whether an estimate on a bound is expected, and needs no caution.
    """

    domain: Domain
    label: str
    axes: tuple[Axis, ...] = ("component",)
    units: Units = "none"
    columns: tuple[int, ...] | None = None
    term_labels: tuple[str, ...] = ()
    is_detail: bool = False
    is_usually_on_bound: bool = False

    def list_columns(self, column_count: int) -> list[int]:
        """Return `columns`, or every index below `column_count` if it is None."""
        return list(range(column_count) if self.columns is None else self.columns)


type ParameterSpecs = Mapping[str, ParameterSpec]


def find_parameter(specs: ParameterSpecs, units: Units) -> str | None:
    """Return the name of the first parameter that has these `units`, or None."""
    return next((name for name, spec in specs.items() if spec.units == units), None)
