"""What the reader records about a file and its columns, besides the values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

type ColumnType = Literal[
    "measurement",
    "count",
    "rating",
    "category",
    "duration",
    "date",
    "id",
    "text",
    "tosses",
    "constant",
    "empty",
]
type MissingCode = float | str


@dataclass(frozen=True)
class ColumnMetadata:
    """Facts about one column that its parsed values no longer show.

    Attributes:
        declared_type: The type that the file format, the cell notation or the user states.
        type_reason: Page text that explains `declared_type`.
        description: A variable label, or the question text from a second header row.
        value_labels: The label of each numeric code, such as {1: "Not at all"}.
        declared_codes: The missing-value codes that the file defines.
        maximum: For scores such as `18 / 20`, the points available.
        unit: The unit or currency that was removed from the cells.
        number_format: An Excel format string, or the index of a built-in format.
        blank_value: The value that empty cells were read as, in a checkbox column.
        exclusion_reason: Page text that explains why the column is not fitted by default.
        is_scale_score: Whether the column was computed from items by a `ScaleScore`.
    """

    declared_type: ColumnType | None = None
    type_reason: str = ""
    description: str = ""
    value_labels: Mapping[float, str] = field(default_factory=dict)
    declared_codes: tuple[MissingCode, ...] = ()
    maximum: int | None = None
    unit: str = ""
    number_format: str | int | None = None
    blank_value: float | str | None = None
    exclusion_reason: str = ""
    is_scale_score: bool = False


STORED_DURATION = ColumnMetadata("duration", "It is stored as lengths of time.", unit="minutes")


@dataclass(frozen=True)
class ExcludedRow:
    """A non-empty row of the file that is not in the table. `row_number` counts from 1."""

    row_number: int
    reason: str
    text: str


@dataclass(frozen=True)
class Reading:
    """How a file was read. Each of the first five fields has a `read_table` option.

    Attributes:
        excluded_rows: The rows that `keep_rows` can restore.
        other_header_rows: The header row number of each further table on the sheet.
    """

    sheet: str | None = None
    header_row: int = 0
    separator: str | None = None
    decimal: str = "."
    encoding: str | None = None
    sheets: tuple[str, ...] = ()
    excluded_rows: tuple[ExcludedRow, ...] = ()
    other_header_rows: tuple[int, ...] = ()
