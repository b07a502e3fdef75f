"""`read_table`: any supported file to a Table."""

import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from em.data.metadata import Reading
from em.data.missing_codes import apply_detected_codes, parse_code
from em.data.reading import limits
from em.data.reading.checkboxes import fill_checkboxes
from em.data.reading.columns import Column, ParsedCells, build_column, contains_dates, parse_cells
from em.data.reading.decimal_marks import resolve_decimal_marks
from em.data.reading.formats import FileFormat, detect_format, reject_binary, unpack_archive
from em.data.reading.grid import Cells, Grid
from em.data.reading.header import make_names_unique
from em.data.reading.layout import describe_excluded_rows, find_layout
from em.data.reading.numeric_fast_path import read_plain_numbers
from em.data.reading.summary_rows import find_summary_rows
from em.data.reading.text_files import read_text
from em.data.reading.typed_files import TypedTable, read_fcs, read_parquet
from em.data.table import Table
from em.errors import DataError

type CodeOption = str | float | tuple[str, str | float]

_MAX_THREADS = 4


@dataclass(frozen=True)
class _Options:
    sheet: str | int | None
    header_row: int | None
    separator: str | None
    decimal: str | None
    code_page: str
    missing: tuple[CodeOption, ...]
    keep_rows: tuple[int, ...]

    def get_codes(self, name: str) -> list[str | float]:
        """Return the codes in `missing` that apply to the column `name`."""
        pairs = [code if isinstance(code, tuple | list) else (name, code) for code in self.missing]
        return [parse_code(code) for column, code in pairs if column == name]

    def get_missing_words(self, name: str) -> set[str]:
        return {code for code in self.get_codes(name) if isinstance(code, str)}


@dataclass(frozen=True)
class _Content:
    columns: dict[str, Column]
    reading: Reading
    notes: list[str]


def read_table(
    source: str | os.PathLike[str] | BinaryIO,
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    code_page: str = "cp1252",
    missing: Iterable[CodeOption] = (),
    detect_missing: bool = True,
    keep_rows: Iterable[int] = (),
) -> Table:
    """Read a text, workbook, Parquet, SPSS, Stata, SAS or FCS file, or a gzip or zip of one.

    Everything excluded or reinterpreted is listed in the table's `notes`.

    Args:
        source: A path or a binary file. The content decides the format, not the extension.
        sheet: A workbook's sheet, by name or by index from 0.
        header_row: The row number of the column names, from 1; 0 if there is none.
        separator: One character; " " for any run of spaces; "" for a single column.
        decimal: "." or ",". It resolves numbers such as 3.750.
        code_page: The encoding of a text file that is not Unicode.
        missing: Further missing-value codes, such as -99, or (column, code) for one column.
        detect_missing: Whether to treat evident codes, such as 99 on a 1-5 scale, as missing.
        keep_rows: Row numbers in the file, from 1, of titles, totals or remarks to keep as data.

    Raises:
        AmbiguousTable: If the file has two valid interpretations. It names the option to set.
        DataError: If the file cannot be read or exceeds a limit.
    """
    if decimal not in (None, ".", ","):
        raise DataError(f'decimal must be "." or ",", got {decimal!r}.')
    data, name = _load_bytes(source)
    codes = (missing,) if isinstance(missing, str | int | float) else tuple(missing)
    options = _Options(sheet, header_row, separator, decimal, code_page, codes, tuple(keep_rows))
    digest = hashlib.sha256(repr((name, options, detect_missing)).encode())
    hashing = Thread(target=digest.update, args=(data,))
    hashing.start()
    data, notes = unpack_archive(data)
    content = _read_content(data, options)
    columns, checkbox_notes = fill_checkboxes(content.columns)
    frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    limits.check_shape(*frame.shape)
    notes += content.notes + checkbox_notes
    encoding = content.reading.encoding
    if encoding and not encoding.startswith(("utf", "ascii")):
        notes.append(f"The file is not Unicode, so its letters were read as {encoding}.")
    notes += [note for column in columns.values() for note in column.notes]
    hashing.join()
    table = Table(
        frame,
        digest.hexdigest(),
        name,
        notes=tuple(notes),
        reading=content.reading,
        metadata={name: column.metadata for name, column in columns.items()},
        original_cells={
            name: column.original_cells
            for name, column in columns.items()
            if len(column.original_cells)
        },
    )
    stated_codes = {
        name: [*column.metadata.declared_codes, *options.get_codes(name)]
        for name, column in columns.items()
    }
    return apply_detected_codes(table, stated_codes, detect=detect_missing)


def _load_bytes(source: str | os.PathLike[str] | BinaryIO) -> tuple[bytes, str]:
    """Return the content and the file name."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        limits.check_file_size(path.stat().st_size)
        return path.read_bytes(), path.name
    if source.seekable():
        limits.check_file_size(source.seek(0, os.SEEK_END))
        source.seek(0)
    data = source.read(limits.MAX_FILE_BYTES + 1)
    if not isinstance(data, bytes):
        raise TypeError("source must be a path, or a file opened in binary mode.")
    limits.check_file_size(len(data))
    return data, Path(str(getattr(source, "name", "Table"))).name


def _read_content(data: bytes, options: _Options) -> _Content:
    file_format = detect_format(data)
    if file_format == "workbook":
        from em.data.reading.workbooks import read_workbook

        return _parse_grid(read_workbook(data, options.sheet), options)
    if file_format != "text":
        return _parse_typed_table(_read_typed_file(data, file_format), options)
    reject_binary(data)
    overrides = (options.header_row, options.separator, options.decimal)
    is_automatic = overrides == (None, None, None) and not (options.missing or options.keep_rows)
    if is_automatic and (plain := read_plain_numbers(data, options.code_page)):
        return _Content(*plain, notes=[])
    return _parse_grid(read_text(data, options.separator, options.code_page), options)


def _read_typed_file(data: bytes, file_format: FileFormat) -> TypedTable:
    if file_format == "parquet":
        return read_parquet(data)
    if file_format == "fcs":
        return read_fcs(data)
    from em.data.reading.statistical_files import read_statistical_file

    return read_statistical_file(data, file_format)


def _parse_grid(grid: Grid, options: _Options) -> _Content:
    kept_rows = [row_number - 1 for row_number in options.keep_rows]
    layout = find_layout(grid, options.header_row, kept_rows)
    notes, excluded_rows = grid.notes + layout.notes, layout.excluded_rows

    def parse_columns(columns: list[Cells]) -> tuple[list[ParsedCells], dict[str, str]]:
        missing_words = map(options.get_missing_words, layout.names)
        parse = partial(parse_cells, has_dates=contains_dates(columns))
        parsed = _map_in_threads(parse, layout.names, columns, missing_words)
        return parsed, resolve_decimal_marks(parsed, options.decimal, grid.separator)

    file_rows = layout.file_rows
    parsed, marks = parse_columns(layout.columns)
    summary_rows = find_summary_rows(parsed, marks, file_rows)
    summary_rows = summary_rows[~np.isin(file_rows[summary_rows], kept_rows)]
    if len(summary_rows):
        note, records = describe_excluded_rows(grid, file_rows[summary_rows], "summing up others")
        notes.append(note)
        excluded_rows = excluded_rows + records
        data_rows = np.delete(np.arange(len(file_rows)), summary_rows)
        file_rows = file_rows[data_rows]
        parsed.clear()  # Free the first parse before the second.
        parsed, marks = parse_columns([cells[data_rows] for cells in layout.columns])

    def format_row(row: int) -> str:
        if file_rows[row] == row:
            return f"row {row + 1}"
        return f"row {row + 1} (row {file_rows[row] + 1} of the file)"

    built = _map_in_threads(
        lambda column: build_column(column, marks.get(column.name, "."), format_row), parsed
    )
    columns = {}
    for name, column, from_layout in zip(layout.names, built, layout.metadata, strict=True):
        metadata = replace(
            column.metadata,
            description=from_layout.description,
            exclusion_reason=from_layout.exclusion_reason,
            number_format=from_layout.number_format or column.metadata.number_format,
        )
        columns[name] = replace(column, metadata=metadata)
    reading = Reading(
        grid.sheet,
        layout.header_row,
        grid.separator,
        "," if "," in marks.values() else ".",
        grid.encoding,
        grid.sheets,
        tuple(sorted(excluded_rows, key=lambda row: row.row_number)),
        tuple(layout.other_header_rows),
    )
    return _Content(columns, reading, notes)


def _parse_typed_table(table: TypedTable, options: _Options) -> _Content:
    first = table.columns[0] if table.columns else None
    if first is None or not len(first.text if isinstance(first, Cells) else first.values):
        raise DataError("The file is empty.")
    names, notes = make_names_unique(table.names, has_row_labels=False)
    sources = dict(zip(names, table.columns, strict=True))
    parsed = {
        name: parse_cells(name, source, options.get_missing_words(name))
        for name, source in sources.items()
        if isinstance(source, Cells)
    }
    marks = resolve_decimal_marks(list(parsed.values()), options.decimal, ",")
    columns = {
        name: source
        if isinstance(source, Column)
        else build_column(parsed[name], marks.get(name, "."), lambda row: f"row {row + 1}")
        for name, source in sources.items()
    }
    return _Content(columns, Reading(), table.notes + notes)


def _map_in_threads[R](function: Callable[..., R], *iterables: Iterable[Any]) -> list[R]:
    """Map over columns in parallel; Arrow and NumPy release the GIL."""
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(function, *iterables))
