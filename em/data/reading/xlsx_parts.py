"""What calamine does not report about an xlsx file: its size, hidden rows, formulas and formats."""

import io
import re
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np

from em.data.reading import limits
from em.data.reading.formats import ARCHIVE_ERRORS
from em.data.reading.grid import format_cell_count, format_row_numbers
from em.errors import DataError

BYTES_PER_CELL = 16
DAMAGED_MESSAGE = (
    "The file is not a workbook that can be opened. Open it in your spreadsheet program and "
    "save it again."
)
_DIMENSION_SEARCH_BYTES = 4096
_FORMAT_SAMPLE_BYTES = 1_000_000
_HIDDEN_ROW = re.compile(rb'<row r="(\d+)"[^>]*? hidden="(?:1|true)"')
_UNCALCULATED_FORMULA = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_EMPTY_STRING_FORMULA = re.compile(rb't="str"[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)</c>')
_STYLED_NUMBER = re.compile(rb'<c r="([A-Z]+)\d+"(?: s="(\d+)")?(?: t="n")?>')


@dataclass(frozen=True)
class SheetDetails:
    """`number_formats` holds a format string or a built-in format's index, by column index."""

    number_formats: dict[int, str | int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_archive(data: bytes) -> None:
    """Raise DataError if a zipped workbook is too large, is damaged or understates its size."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
            for path in archive.namelist():
                if path.startswith("xl/worksheets/"):
                    _check_sheet_extent(archive, path)
    except DataError:
        raise
    except ARCHIVE_ERRORS:
        raise DataError(DAMAGED_MESSAGE) from None


def read_sheet_details(data: bytes, sheet_name: str) -> SheetDetails:
    """Inspect one sheet of a checked archive. The result is empty for ods and xlsb files."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        try:
            sheet_xml = archive.read(_find_sheet_path(archive, sheet_name))
            number_formats = _read_number_formats(archive, sheet_xml[:_FORMAT_SAMPLE_BYTES])
        except KeyError, ValueError, ElementTree.ParseError:
            return SheetDetails()
    notes = []
    if b' hidden="' in sheet_xml and (hidden_rows := _HIDDEN_ROW.findall(sheet_xml)):
        rows = format_row_numbers(np.array(hidden_rows, dtype=int) - 1)
        notes.append(f"Hidden or filtered-out rows were read like the others: {rows} of the file.")
    if b"<f" in sheet_xml:
        count = len(_UNCALCULATED_FORMULA.findall(sheet_xml))
        if count := count - len(_EMPTY_STRING_FORMULA.findall(sheet_xml)):
            notes.append(
                f"Formulas with no stored result were read as gaps ({format_cell_count(count)}). "
                "Open the workbook in a spreadsheet program and save it, to store the results."
            )
    return SheetDetails(number_formats, notes)


def _get_column_number(letters: bytes) -> int:
    """Return 1 for A, 26 for Z and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))


def _check_sheet_extent(archive: zipfile.ZipFile, path: str) -> None:
    """Calamine allocates the bounding rectangle of the values, so a distant cell costs gigabytes.

    The declared extent includes cells that are only formatted. Where it is too large, the cells
    with values decide.
    """
    with archive.open(path) as file:
        header = file.read(_DIMENSION_SEARCH_BYTES)
    if not (declared := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', header)):
        return
    cell_count = _get_column_number(declared[1]) * int(declared[2])
    if cell_count * BYTES_PER_CELL <= limits.MAX_UNPACKED_BYTES:
        return
    if cells := re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]', archive.read(path)):
        width = max(map(_get_column_number, {letters for letters, _ in cells}))
        limits.check_unpacked_size(width * int(cells[-1][1]) * BYTES_PER_CELL)


def _find_sheet_path(archive: zipfile.ZipFile, sheet_name: str) -> str:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relationship_ids = {
        sheet.get("name"): value
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {item.get("Id"): item.get("Target", "") for item in relationships}
    target = targets[relationship_ids[sheet_name]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _read_number_formats(archive: zipfile.ZipFile, sheet_xml: bytes) -> dict[int, str | int]:
    """Return the most frequent format of each column's numeric cells, unless it is General."""
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    custom_formats = {
        int(item.attrib["numFmtId"]): item.attrib["formatCode"]
        for item in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    format_ids = dict(
        enumerate(int(item.get("numFmtId", 0)) for item in styles.iterfind("{*}cellXfs/{*}xf"))
    )
    counts: dict[bytes, Counter[int]] = defaultdict(Counter)
    for letters, style in _STYLED_NUMBER.findall(sheet_xml):
        counts[letters][format_ids.get(int(style or 0), 0)] += 1
    return {
        _get_column_number(letters) - 1: custom_formats.get(format_id, format_id)
        for letters, counter in counts.items()
        if (format_id := counter.most_common(1)[0][0])
    }
