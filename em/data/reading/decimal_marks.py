"""Deciding whether the point or the comma is the decimal mark."""

import pandas as pd

from em.data.reading.ambiguity import AmbiguousTable
from em.data.reading.columns import ParsedCells
from em.data.reading.grid import quote
from em.data.reading.numbers import ParsedNumbers

_PREVIEW_ROW_COUNT = 5


def resolve_decimal_marks(
    columns: list[ParsedCells], requested_mark: str | None, separator: str | None
) -> dict[str, str]:
    """Return each numeric column's decimal mark, from its own cells or else the other columns'.

    Raises:
        AmbiguousTable: If a value depends on the mark and nothing determines it.
    """
    proven_marks = {
        mark for column in columns if column.numbers for mark in column.numbers.decimal_marks
    }
    file_mark = requested_mark
    if file_mark is None and len(proven_marks) == 1:
        (file_mark,) = proven_marks
    elif file_mark is None and not proven_marks and separator == ",":
        file_mark = "."
    marks = {}
    for column in columns:
        if (numbers := column.numbers) is None:
            continue
        mark = file_mark
        if len(numbers.decimal_marks) == 1 and (requested_mark is None or len(proven_marks) > 1):
            (mark,) = numbers.decimal_marks
        elif separator == mark == "," and not requested_mark and "." in numbers.ambiguous_rows:
            mark = None  # The separator implies a point, and another column a comma.
        if mark is None and numbers.ambiguous_rows:
            raise _build_ambiguity_error(column, numbers)
        marks[column.name] = mark or "."
    return marks


def _build_ambiguity_error(column: ParsedCells, numbers: ParsedNumbers) -> AmbiguousTable:
    mark, rows = next(iter(numbers.ambiguous_rows.items()))
    rows = rows[:_PREVIEW_ROW_COUNT]
    cells = column.cells.text.take(rows).to_pylist()
    mark_name, other_mark = ("point", ",") if mark == "." else ("comma", ".")
    readings = {}
    for decimal, meaning in ((mark, "decimals"), (other_mark, "thousands")):
        values = [f"{value:.15g}" for value in numbers.resolve(decimal)[0][rows]]
        preview = pd.DataFrame({"In the file": cells, "Read as": values})
        readings[decimal] = f"The {mark_name} marks {meaning}", preview
    small, large = (preview["Read as"][0] for _, preview in readings.values())
    question = f"In {quote(column.name)}, does {quote(cells[0])} mean {small} or {large}?"
    return AmbiguousTable(question, "decimal", readings)
