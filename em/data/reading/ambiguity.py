"""The error for a file that has two valid interpretations."""

from collections.abc import Mapping

import pandas as pd

from em.errors import DataError


class AmbiguousTable(DataError):
    """The file has two valid interpretations, and the caller must choose one.

    Args:
        question: The question to show on a page.
        option: The `read_table` parameter that resolves it.
        readings: For each value of `option`, a title and the first rows as read with that value.
    """

    def __init__(
        self, question: str, option: str, readings: Mapping[str, tuple[str, pd.DataFrame]]
    ) -> None:
        choices = " or ".join(
            f'{option}="{value}" ({title.lower()})' for value, (title, _) in readings.items()
        )
        super().__init__(f"{question} Pass {choices}.")
        self.question = question
        self.option = option
        self.readings = readings
