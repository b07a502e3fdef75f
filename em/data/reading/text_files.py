"""Delimited text files to a grid."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from em.data.reading import limits
from em.data.reading.formats import CONVERSION_ADVICE, reject_markup
from em.data.reading.grid import Cells, Grid, get_bytes, quote, to_mask
from em.data.reading.separators import ONE_COLUMN, SPACES, WIDE_SPACES, detect_separator, split_line
from em.errors import DataError

_UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_SAMPLE_BYTES = 200_000
_SAMPLE_LINES = 200
_BLOCK_BYTES = 1 << 22
_MAX_CHECKED_MULTILINE_CELLS = 1000


def read_text(data: bytes, separator: str | None, code_page: str) -> Grid:
    """Decode `data` and split it at `separator`, which is detected if None."""
    data, encoding = _transcode_to_utf8(data, code_page)
    reject_markup(data)
    if b"\r\r\n" in data[:_SAMPLE_BYTES]:
        data = data.replace(b"\r\r\n", b"\n")
    lines = _get_first_lines(data)
    if not lines:
        raise DataError("The file is empty.")
    if hint := re.fullmatch(r'(?i)"?sep=(.)"?', lines[0]):
        separator = hint[1] if separator is None else separator
        data, lines = data[len(lines[0].encode()) :], lines[1:]
    line_count = count_byte(data, "\n") or count_byte(data, "\r")
    lines_per_row = 2 if b'"' in data[:_SAMPLE_BYTES] else 1  # Quoted cells may span lines.
    limits.check_shape(line_count // lines_per_row - limits.MAX_NON_DATA_ROWS)
    if separator is None:
        separator = detect_separator(lines)
    delimiter = {ONE_COLUMN: "\x1f", WIDE_SPACES: "\t"}.get(separator, separator)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0':
        raise DataError("The separator must be one character, such as a comma or a semicolon.")
    if separator in (SPACES, WIDE_SPACES):
        data = _collapse_spaces(data, delimiter)
    columns, field_counts = _parse_fields(data, delimiter, line_count)
    has_unpaired_quote = b'"' in data and count_byte(data, '"') % 2 == 1
    for index, column in enumerate(columns):
        _check_quotes(column, delimiter, len(columns), has_unpaired_quote)
        chunks = [
            _trim_cells(chunk) if _needs_trimming(chunk) else chunk for chunk in column.chunks
        ]
        columns[index] = pa.chunked_array(chunks, pa.string())
    return Grid(
        [Cells(column) for column in columns], separator, encoding, field_counts=field_counts
    )


def _transcode_to_utf8(data: bytes, code_page: str) -> tuple[bytes, str]:
    import chardet

    try:
        encoding = chardet.detect(
            data,
            include_encodings=(*_UNICODE_ENCODINGS, code_page),
            max_bytes=max(len(data), 1),
            compat_names=False,
            no_match_encoding=None,
        )["encoding"]
    except ValueError:
        raise DataError(f"{quote(code_page)} is not a code page. Try one like cp1252.") from None
    try:
        if encoding is None:
            raise UnicodeError
        text = "" if encoding == "ascii" else data.decode(encoding)
    except UnicodeError:
        raise DataError(
            f"The file is not text in Unicode or in the code page {code_page}. "
            f"{CONVERSION_ADVICE} If it is text, choose another code page."
        ) from None
    return (data if encoding in ("ascii", "utf-8") else text.lstrip("\ufeff").encode()), encoding


def count_byte(data: bytes, character: str) -> int:
    """Return `data.count(character)`, computed several times faster."""
    codes = np.frombuffer(data, np.uint8)
    blocks = np.array_split(codes, len(codes) // _SAMPLE_BYTES + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def strip_trailing_newlines(data: bytes) -> pa.Buffer:
    """Return a zero-copy view of `data` without its trailing line breaks."""
    tail = data[-_SAMPLE_BYTES:]
    return pa.py_buffer(data)[: len(data) - len(tail) + len(tail.rstrip(b"\r\n"))]


def _get_first_lines(data: bytes) -> list[str]:
    """Return the first complete lines, with line breaks inside quotes replaced by spaces."""
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        return []
    sample = re.sub(r'"[^"]*"', lambda cell: " ".join(cell[0].splitlines()), sample)
    lines = re.split(r"\r\n?|\n", sample)
    return (lines[:-1] if len(data) > _SAMPLE_BYTES and len(lines) > 1 else lines)[:_SAMPLE_LINES]


def _collapse_spaces(data: bytes, delimiter: str) -> bytes:
    text = pa.array([data], pa.large_binary())
    text = pc.replace_substring_regex(text, r"[ \t]*(\r\n?|\n)[ \t]+|[ \t]+(\r\n?|\n)", "\n")
    runs = r"[ \t]{2,}|\t"
    return bytes(pc.replace_substring_regex(text, runs, delimiter)[0].as_py().strip(b" \t"))


def _parse_fields(
    data: bytes, delimiter: str, line_count: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Return the text columns, and each row's field count.

    Arrow parses the rows with the modal field count. The others are split singly and merged in.
    """
    sample = [len(split_line(line, delimiter)) for line in _get_first_lines(data) if line.strip()]
    width = mode(sample[::-1] or [1])
    _check_size(line_count, max(sample, default=1), len(data))
    ragged_rows: dict[int, list[str]] = {}
    names = [str(index) for index in range(width)]

    def collect_ragged_row(row: csv.InvalidRow) -> str:
        ragged_rows[row.number - 1] = split_line(row.text, delimiter)
        return "skip"

    def read_csv(is_rectangular: bool) -> pa.Table:
        """Threaded parsing does not number skipped rows, so it needs a rectangular file."""
        return csv.read_csv(
            pa.BufferReader(strip_trailing_newlines(data)),
            csv.ReadOptions(
                use_threads=is_rectangular, block_size=_BLOCK_BYTES, column_names=names
            ),
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=data.find(b'"', _SAMPLE_BYTES) > 0 or not is_rectangular,
                ignore_empty_lines=False,
                invalid_row_handler=None if is_rectangular else collect_ragged_row,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )

    for is_rectangular in (False,) if len(set(sample)) > 1 else (True, False):
        with suppress(pa.ArrowInvalid):
            table = read_csv(is_rectangular)
            break
    else:
        raise DataError(
            "The file could not be split into rows. Look for a quotation mark that is never "
            "closed, or save the file again as CSV."
        )
    field_counts = np.full(table.num_rows + len(ragged_rows), width)
    limits.check_shape(len(field_counts) - limits.MAX_NON_DATA_ROWS)
    if not ragged_rows:
        return table.columns, field_counts
    ragged_indices = np.fromiter(ragged_rows, int)
    field_counts[ragged_indices] = [len(fields) for fields in ragged_rows.values()]
    _check_size(len(field_counts), int(field_counts.max()), len(data))
    order = np.argsort(
        np.append(np.delete(np.arange(len(field_counts)), ragged_indices), ragged_indices),
        kind="stable",
    )
    columns, padding = table.columns, pa.repeat("", table.num_rows)
    columns += [pa.chunked_array([padding])] * (field_counts.max() - width)
    del table  # So that each column is freed as soon as its merged copy replaces it.
    for index, column in enumerate(columns):
        ragged_cells = pa.array(
            [row[index] if index < len(row) else "" for row in ragged_rows.values()]
        )
        columns[index] = pa.chunked_array([*column.chunks, ragged_cells], pa.string()).take(order)
    return columns, field_counts


def _check_size(row_count: int, width: int, byte_count: int) -> None:
    limits.check_shape(column_count=width)
    if row_count * width > byte_count:  # Padding would create more cells than the file has bytes.
        limits.check_unpacked_size(limits.BYTES_PER_NUMBER * row_count * width)


def _needs_trimming(chunk: pa.Array) -> bool:
    """Return whether any byte is a space, a quote, a control character or beyond ASCII."""
    return bool(get_bytes(chunk).min(initial=127) <= ord('"'))


def _trim_cells(chunk: pa.Array) -> pa.Array:
    """Trim the cells, and unwrap ` "a"` and Excel's `="007"`."""
    if pc.any(pc.ends_with(chunk, '"')).as_py():
        chunk = pc.replace_substring_regex(chunk, r'^(?: +|=)"([^"]*)"$', r"\1")
    return pc.utf8_trim(pc.utf8_trim_whitespace(chunk), "\ufeff\u200b\0")


def _iterate_multiline_cells(column: pa.ChunkedArray) -> Iterator[tuple[int, str]]:
    """Yield the row index and text of each cell with a line break."""
    start = 0
    for chunk in column.chunks:
        if _needs_trimming(chunk):
            for row in np.flatnonzero(to_mask(pc.match_substring_regex(chunk, "[\n\r]"))):
                yield start + int(row), chunk[row].as_py()
        start += len(chunk)


def _check_quotes(
    column: pa.ChunkedArray, delimiter: str, width: int, has_unpaired_quote: bool
) -> None:
    """Raise DataError if an unclosed quote has merged several rows into one cell.

    Such a cell contains a row-like line, in a file with an unpaired quote. Or it lies between
    two ditto marks, and so begins and ends with a delimiter or a line break.
    """
    for row, cell in islice(_iterate_multiline_cells(column), _MAX_CHECKED_MULTILINE_CELLS):
        is_row_like = re.split(r"\r\n?|\n", cell)[1].count(delimiter) >= width - 1
        is_ditto = (
            width > 1 and {cell[0], cell[-1]} <= {delimiter, "\r", "\n"} and delimiter in cell
        )
        if (has_unpaired_quote and is_row_like) or is_ditto:
            raise DataError(
                f"Row {row + 1} of the file opens a quotation mark and does not close it, so the "
                "rows below run into one cell. Remove the mark or close it."
            )
