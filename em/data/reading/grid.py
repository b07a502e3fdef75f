"""The uninterpreted cells of a sheet or text file, and vectorised operations on them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from em.text import format_list, truncate

SAMPLE_SIZE = 1000
"""The number of cells of a column that are inspected before all of them are parsed."""
MAX_LISTED_ROWS = 11
_MAX_QUOTED_LENGTH = 60


@dataclass(frozen=True)
class Cells:
    """One column of a grid.

    Attributes:
        text: The trimmed text of each cell; "" for an empty one.
        numbers: For a workbook, the value of each numeric cell and NaN for the others.
        date_mask: For a workbook, which cells are dates. Their text is in ISO 8601 form.
    """

    text: pa.ChunkedArray
    numbers: np.ndarray | None = None
    date_mask: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> Cells:
        """Return the cells at the ascending indices `rows`. A contiguous range is not copied."""
        start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        text = self.text[start:stop]
        if len(text) > len(rows):
            mask = np.zeros(len(text), dtype=bool)
            mask[rows - start] = True
            text = text.filter(mask)
        numbers = None if self.numbers is None else self.numbers[rows]
        date_mask = None if self.date_mask is None else self.date_mask[rows]
        return Cells(text, numbers, date_mask)

    @property
    def non_empty_mask(self) -> np.ndarray:
        return pc.binary_length(self.text).to_numpy() > 0


@dataclass(frozen=True)
class Grid:
    """Columns of equal length. Index i is row i + 1 of the file.

    Attributes:
        field_counts: For a text file, the number of fields on each line before padding.
        number_formats: For an xlsx file, the number format by column index.
    """

    columns: list[Cells]
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    field_counts: np.ndarray | None = None
    number_formats: Mapping[int, str | int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def get_rows(self, indices: Sequence[int] | np.ndarray) -> list[list[str]]:
        """Return the text of the rows at the ascending `indices`."""
        rows = np.asarray(indices, dtype=int)
        columns = [column[rows].text.to_pylist() for column in self.columns]
        return [list(row) for row in zip(*columns, strict=True)]


def to_mask(mask: pa.ChunkedArray) -> np.ndarray:
    """Convert an Arrow boolean array to NumPy, with False for null."""
    return np.asarray(mask.fill_null(False), dtype=bool)


def get_bytes(chunk: pa.Array) -> np.ndarray:
    """Return the concatenated bytes of a string array as int8, so that non-ASCII is negative."""
    _, offset_buffer, data = chunk.buffers()
    if not len(chunk) or not data:
        return np.zeros(0, np.int8)
    offsets = np.frombuffer(offset_buffer, np.int32)
    return np.frombuffer(data, np.int8)[offsets[chunk.offset] : offsets[chunk.offset + len(chunk)]]


def prefilter_cells(
    text: pa.ChunkedArray, predicate: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the mask `predicate(length, first_byte, last_byte)`, far faster than a regex.

    The two bytes of an empty cell are arbitrary.
    """
    masks = [np.zeros(0, dtype=bool)]
    for chunk in filter(len, text.chunks):
        offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :][: len(chunk) + 1]
        data = get_bytes(chunk) if offsets[-1] > offsets[0] else np.zeros(1, np.int8)
        offsets = offsets - offsets[0]
        first_bytes = data.take(offsets[:-1], mode="clip")
        last_bytes = data.take(offsets[1:] - 1, mode="clip")
        masks.append(predicate(np.diff(offsets), first_bytes, last_bytes))
    return np.concatenate(masks)


def match_cells(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Return the mask of the cells that match `pattern` in full."""
    return to_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def match_words(text: pa.ChunkedArray, words: Collection[str]) -> np.ndarray:
    """Return the mask of the cells that equal one of `words`."""
    return to_mask(pc.is_in(text, pa.array(list(words), pa.string())))


def quote(text: object) -> str:
    """Format a cell or a column name for a note."""
    return f"“{truncate(' '.join(str(text).split()), _MAX_QUOTED_LENGTH)}”"


def format_row_numbers(indices: np.ndarray) -> str:
    """Format row indices from 0 as `row 3` or `rows 3, 7 and 9`."""
    numbers = format_list(indices[:MAX_LISTED_ROWS] + 1, MAX_LISTED_ROWS, total=len(indices))
    return f"row {numbers}" if len(indices) == 1 else f"rows {numbers}"


def format_cell_count(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"
