"""Detecting the separator of a text file.

CleverCSV decides. The rules here cover what it does not model: a single column, columns aligned
with spaces, and commas that are decimal marks.
"""

import csv
import re
from statistics import mode

import pandas as pd

from em.data.reading.ambiguity import AmbiguousTable
from em.data.reading.grid import quote
from em.data.reading.patterns import NUMERIC_MISSING_WORDS, UNIT, is_number

ONE_COLUMN = ""
SPACES = " "
WIDE_SPACES = "  "
"""Two or more spaces, where single spaces belong to the names and cells."""
_DELIMITERS = "\t;|,"
_MIN_DELIMITED_FRACTION = 0.4
_SNIFFED_LINE_COUNT = 10
_SNIFFED_LINE_LENGTH = 2000
_PREVIEW_ROW_COUNT = 5


def detect_separator(lines: list[str]) -> str:
    """Return the separator of a file that begins with `lines`."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    lines = [re.sub(r'"([^"]*)"', _mask_quoted_cell, line.replace("\0", "")) for line in lines]
    candidates = [delimiter for delimiter in _DELIMITERS if _is_frequent(delimiter, lines)]
    if "," in candidates and _are_commas_decimal_marks(lines, candidates):
        candidates.remove(",")
    if not candidates:
        return _detect_spaces(lines)
    separator = _sniff_delimiter(lines, candidates) if len(candidates) > 1 else candidates[0]
    return ONE_COLUMN if separator == "," and _is_one_column_with_commas(lines) else separator


def split_line(line: str, separator: str) -> list[str]:
    """Return the fields of one line."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A field exceeds the module's size limit.
        return line.split(separator)


def _mask_quoted_cell(match: re.Match[str]) -> str:
    """Return a placeholder number or word, because delimiters inside quotes separate nothing."""
    return "7" if is_number(match[1]) else "q"


def _is_frequent(delimiter: str, lines: list[str]) -> bool:
    """Return whether many of the lines, or of those below a long preamble, hold `delimiter`."""
    later_lines = lines[min(len(lines) // 2, max(len(lines) - 5, 0)) :]
    return any(
        sum(delimiter in line for line in part) >= _MIN_DELIMITED_FRACTION * len(part)
        for part in (lines, later_lines)
    )


def _sniff_delimiter(lines: list[str], candidates: list[str]) -> str:
    import clevercsv

    sample = lines[:_SNIFFED_LINE_COUNT] + lines[_SNIFFED_LINE_COUNT:][-_SNIFFED_LINE_COUNT:]
    text = "\n".join(line[:_SNIFFED_LINE_LENGTH] for line in sample)
    dialect = clevercsv.Sniffer().sniff(text, delimiters=candidates)
    return str(dialect.delimiter) if dialect and dialect.delimiter in candidates else candidates[0]


def _are_commas_decimal_marks(lines: list[str], candidates: list[str]) -> bool:
    """`170,5 65,2` splits as evenly at commas as at spaces, but only spaces give numbers."""
    body = lines[len(lines) // 2 :]
    if all(map(is_number, body)):
        return False
    comma_count = mode(line.count(",") for line in body)
    for delimiter in [*(other for other in candidates if other != ","), None]:
        # Names contain spaces too, so a space must split the header as well as the body.
        headers = (
            [] if delimiter else [line for line in lines if 0 < line.count(",") == comma_count]
        )
        rows = [line.split(delimiter) for line in body + headers]
        cells = [cell.strip() for row in rows for cell in row if "," in cell]
        are_numbers = all(is_number(cell) and cell == cell.strip(",") for cell in cells)
        if are_numbers and all(len(row) > 1 for row in rows):
            return True
    return False


def _is_one_column_with_commas(lines: list[str]) -> bool:
    """`170,5` is one number below one name, and two numbers below two.

    Raises:
        AmbiguousTable: If neither a header nor the values decide.
    """
    lines = [line.strip() for line in lines]
    start = next((i for i, line in enumerate(lines) if is_number(line)), len(lines))
    header = lines[start - 1] if start else None
    body = [line for line in lines[start:] if "," in line]
    if not body or not all(is_number(line) and line == line.strip(",") for line in body):
        return False
    if header is not None and "," not in header:
        return True
    if header is not None and not re.search(r", |\(.*,.*\)", header):
        return False
    has_integers = any("," not in line and is_number(line) for line in lines[start:])
    are_tosses = all(re.search(",[01]{3,}$", line) for line in body)
    if has_integers or (not are_tosses and any(re.search(",0[0-9]", line) for line in body)):
        return True
    if header is not None and not re.search(rf", (?:{UNIT}|[а-я]{{1,4}})$|\(.*,.*\)", header):
        return False
    preview = body[:_PREVIEW_ROW_COUNT]
    one_column = pd.DataFrame({"value": [line.replace(",", ".") for line in preview]})
    two_columns = pd.DataFrame(
        [line.split(",")[:2] for line in preview], columns=["first", "second"]
    )
    raise AmbiguousTable(
        f"Is {quote(body[0])} one number with a decimal comma, or two columns?",
        "separator",
        {ONE_COLUMN: ("One column", one_column), ",": ("Two columns", two_columns)},
    )


def _detect_spaces(lines: list[str]) -> str:
    """Spaces separate only if they split off numbers, and the lines are not single numbers."""
    lines = [line.strip() for line in lines]
    body = lines[len(lines) // 2 :]
    if not body or mode(len(line.split()) for line in body) == 1:
        return ONE_COLUMN
    headers = [line for line in lines if not is_number(line) and line not in NUMERIC_MISSING_WORDS]
    header_width = len(headers[:3][-1].split()) if headers else None
    if sum(map(is_number, body)) > len(body) / 2:
        # `170 652` is two numbers below two names, and one number below one name.
        is_grouped = all(re.fullmatch("[0-9]{1,3}( [0-9]{3})+", line) for line in body)
        if not is_grouped or header_width not in (None, len(body[0].split())):
            return ONE_COLUMN
    if not any(is_number(token) for line in body for token in line.split()):
        return ONE_COLUMN
    # One name above toss sequences, scores or labelled ratings.
    are_single_cells = all(re.fullmatch(r"[01]( [01])+|\S+ (/|of|-) .*|\d+", line) for line in body)
    if len(lines[0].split()) == 1 and are_single_cells:
        return ONE_COLUMN

    def count_consistent_lines(pattern: str) -> int:
        counts = [len(re.split(pattern, line)) for line in lines]
        return counts.count(mode(counts)) if mode(counts) > 1 else 0

    is_wide = count_consistent_lines(r"\s{2,}") > count_consistent_lines(r"\s+")
    return WIDE_SPACES if is_wide else SPACES
