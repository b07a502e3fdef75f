"""Conditions that select the rows to analyse."""

import operator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from em.data.missing_codes import format_code, parse_code
from em.data.series import is_numeric
from em.data.timestamps import parse_times
from em.errors import DataError
from em.text import format_list

type Comparison = Literal["in", "not in", "<", "<=", ">", ">=", "observed"]

COMPARISON_TITLES: dict[Comparison, str] = {
    "in": "is",
    "not in": "is not",
    ">=": "is at least",
    "<=": "is at most",
    ">": "is above",
    "<": "is below",
    "observed": "is filled in",
}
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class RowFilter:
    """Keep the rows whose `column` meets a condition. A missing value meets only "not in".

    Attributes:
        comparison: "in" and "not in" take any number of `values`, "observed" takes none, and
            the others take one: a number, or for a date column a date such as "2024-03-31".
    """

    column: str
    comparison: Comparison
    values: tuple[float | str, ...] = ()

    def __post_init__(self) -> None:
        values = tuple(value if isinstance(value, str) else float(value) for value in self.values)
        object.__setattr__(self, "values", values)

    def __str__(self) -> str:
        values = format_list(map(format_code, self.values), conjunction="or")
        return f"“{self.column}” {COMPARISON_TITLES[self.comparison]} {values}".rstrip()

    def evaluate(self, column: pd.Series) -> np.ndarray:
        """Return the mask (row_count,) of the rows of `column` to keep."""
        if self.comparison == "observed":
            return column.notna().to_numpy()
        if self.comparison in ("in", "not in"):
            if is_numeric(column):
                is_member = column.isin([parse_code(value) for value in self.values])
            else:
                is_member = column.astype("str").isin([format_code(value) for value in self.values])
            return is_member.to_numpy() == (self.comparison == "in")
        values, bound = self._make_comparable(column)
        return _OPERATORS[self.comparison](values, bound).to_numpy()

    def _make_comparable(self, column: pd.Series) -> tuple[pd.Series, Any]:
        bound = parse_code(self.values[0]) if len(self.values) == 1 else ""
        if is_numeric(column) and not isinstance(bound, str):
            return column, bound
        date = pd.to_datetime(format_code(bound), format="ISO8601", errors="coerce")
        if is_numeric(column) or pd.isna(date):
            expected = "a number" if is_numeric(column) else "a date such as 2024-03-31"
            message = f"The condition {self} needs {expected} to compare with."
            raise DataError(message, parameter="row_filters", column=self.column)
        times = (
            column if column.dtype.kind == "M" else parse_times(column.to_frame(), (self.column,))
        )
        if times.dtype.kind != "M":
            message = f"The condition {self} needs a column of numbers or dates."
            raise DataError(message, parameter="row_filters", column=self.column)
        times = times.dt.tz_localize(None)
        # A date without a time of day stands for the whole day.
        return (times.dt.normalize() if date == date.normalize() else times), date.tz_localize(None)
