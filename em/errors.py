"""The error that every layer raises for input that cannot be used."""

from collections.abc import Hashable
from typing import Any


class DataError(ValueError):
    """The input cannot be read or fitted. The message is suitable for display on a page.

    The fields locate the cause, where it is known: `parameter` is the argument or setting to
    change, `column` and `row` (counted from 1) are the cell, and `value` is the rejected value.
    """

    def __init__(
        self,
        message: str = "",
        *,
        parameter: str | None = None,
        column: Hashable = None,
        row: int | None = None,
        value: Any = None,
    ) -> None:
        super().__init__(message)
        self.parameter, self.column, self.row, self.value = parameter, column, row, value
