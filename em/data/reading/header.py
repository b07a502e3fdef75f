"""Finding the header among a file's first rows, and building the column names from it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import count, pairwise
from statistics import median
from typing import Literal

from em.data.reading import patterns
from em.data.reading.grid import quote
from em.data.reading.patterns import is_number
from em.text import format_list

type CellClass = Literal["number", "date", "tosses", "word", ""]
type Row = list[str]

ROW_LABEL_NAME = "Row"
_VALUE_PATTERNS: dict[CellClass, re.Pattern[str]] = {
    "date": re.compile(f"{patterns.DATE}|{patterns.COLON_DURATION}"),
    "tosses": re.compile(r"(?i)[HT]([ ,;-]*[HT])+"),
    "number": re.compile(
        f"{patterns.CENSORED_NUMBER}|{patterns.SPREADSHEET_ERROR}|{patterns.SCORE}"
    ),
}
_UNIT = re.compile(rf"[(\[].*[)\]]|(?:in )?(?:{patterns.UNIT}|{patterns.CURRENCY})|[-=_:]{{2,}}")
_YEAR = re.compile(r"(19|20)[0-9][0-9]")
_YEAR_LIKE = re.compile(r"(1[5-9]|2[0-4])[0-9]{2}([.,][0-9]+)?")
_PLACEHOLDER_SUBHEADERS = ("Response", "Open-Ended Response")
_MAX_KEY_VALUE_ROWS = 5
_MAX_NUMERIC_HEADER_INDEX = 10
_MAX_NAME_LENGTH = 40
_MAX_CLASSIFIED_LENGTH = 400


@dataclass(frozen=True)
class HeaderPosition:
    """The index of the header row (None if there is none) and of the first data row."""

    header_index: int | None
    data_start: int


def classify_cell(cell: str) -> CellClass:
    """Return the class of a cell's text; "" for a missing value."""
    if cell in patterns.NUMERIC_MISSING_WORDS:
        return ""
    if is_number(cell):
        return "number"
    for cell_class, pattern in _VALUE_PATTERNS.items():
        if pattern.fullmatch(cell[:_MAX_CLASSIFIED_LENGTH]):
            return cell_class
    return "word"


def is_value(cell: str) -> bool:
    """Return whether the cell is a number, a date or a toss sequence."""
    return classify_cell(cell) not in ("", "word")


def count_filled(row: Row) -> int:
    return len(row) - row.count("")


def find_header(rows: list[Row]) -> HeaderPosition:
    """Return the position of the fullest row of words above the columns of values."""
    classes = [[classify_cell(cell) for cell in row] for row in rows]
    non_empty = [index for index, row in enumerate(rows) if any(row)]
    body = non_empty[len(non_empty) // 3 :] if len(non_empty) > 2 else non_empty[-1:]
    typical_width = median(count_filled(rows[index]) for index in body)
    value_columns = _find_value_columns([classes[index] for index in body])
    if not value_columns:
        return _find_header_above_words(rows, non_empty, typical_width)

    # For each row, the cells in `value_columns` that match their column's class, and the others.
    value_counts = [sum(row[j] == kind for j, kind in value_columns.items()) for row in classes]
    word_counts = [
        sum(row[j] not in ("", kind) for j, kind in value_columns.items()) for row in classes
    ]

    def is_data(index: int) -> bool:
        has_values = value_counts[index] >= max(word_counts[index], 1)
        return has_values and not _are_numbers_names(rows, index, value_columns)

    min_width = min(0.75 * typical_width, 3)
    data_rows = [i for i in non_empty if count_filled(rows[i]) >= min_width and is_data(i)]
    word_rows = [i for i in non_empty if word_counts[i] == len(value_columns)]
    first_data = _skip_key_value_block(rows, data_rows or non_empty[-1:], word_rows)
    preamble = [i for i in non_empty if i < first_data and not is_data(i)]
    with_content = [i for i in preamble if value_counts[i] or word_counts[i]]
    candidates = [i for i in with_content if _can_hold_names(rows[i], typical_width)]
    if not candidates:
        titles = [i for i in preamble if i in with_content or count_filled(rows[i]) == 1]
        return HeaderPosition(None, max(titles, default=-1) + 1)

    occupied = {j for i in non_empty if i >= first_data for j, cell in enumerate(rows[i]) if cell}
    # Of equally good rows the first holds the names, unless it is so narrow as to be a title.
    prefers_last = typical_width < 3 and len(value_columns) >= typical_width

    def rank_candidate(index: int) -> tuple[int, ...]:
        row = rows[index]
        return (
            0 if _are_units(row) else len({row[j] for j in occupied} - {""}),
            not any(
                cell.endswith(":") or classes[index][j] == "date" for j, cell in enumerate(row)
            ),
            count_filled(row) <= len(occupied) or index == candidates[-1],
            max(map(len, row)) < _MAX_NAME_LENGTH or index == candidates[0],
            all(any(between) for between in rows[index:first_data]),
            "number" not in classes[index],
            typical_width > 1 or not re.search(r" [0-9]+[.,][0-9]+$", "".join(row)),
            index if prefers_last else -index,
        )

    header_index = max(candidates, key=rank_candidate)
    data_start = header_index + 1
    for index in (i for i in preamble if i > header_index and not value_counts[i]):
        if _resembles_data(rows[index], rows[header_index], rows[first_data:]):
            break
        names_first_column = data_start > header_index + 1 and word_counts[index] == 1
        if _are_units(rows[index]) or word_counts[index] > 1 or names_first_column:
            data_start = index + 1
    return HeaderPosition(header_index, data_start)


def _find_value_columns(classes: list[list[CellClass]]) -> dict[int, CellClass]:
    """Return the class of each column in which at least half of the cells have one value class."""
    value_columns: dict[int, CellClass] = {}
    for index, column in enumerate(zip(*classes, strict=True)):
        counts = Counter(filter(None, column))
        for cell_class in _VALUE_PATTERNS:
            if counts[cell_class] and counts[cell_class] >= counts.total() / 2:
                value_columns[index] = cell_class
    return value_columns


def _skip_key_value_block(rows: list[Row], data_rows: list[int], word_rows: list[int]) -> int:
    """Return the first data row, past a block such as `Year, 2024` above a row of words."""
    for index in word_rows:
        above_count = sum(row < index for row in data_rows)
        below_count = len(data_rows) - above_count
        width = count_filled(rows[index])
        if not above_count or not below_count or width < max(2, count_filled(rows[data_rows[-1]])):
            continue
        is_wider = width > max(map(count_filled, rows[:index]))
        follows_blank = not any(rows[index - 1]) and rows[index] not in rows[:index]
        is_short = above_count <= _MAX_KEY_VALUE_ROWS and above_count < below_count
        if is_wider or (follows_blank and is_short):
            return data_rows[above_count]
    return data_rows[0]


def _can_hold_names(row: Row, typical_width: float) -> bool:
    """A single cell is a name above one column, or a one-word name above two; else a title."""
    if count_filled(row) > 1 or typical_width < 2:
        return True
    return typical_width < 3 and re.fullmatch(r"\w\S*", "".join(row)) is not None


def _are_units(row: Row) -> bool:
    if len(row) > 2 and set(row) == {"-"}:
        return True
    cells = [cell for cell in row if cell not in ("", "-")]
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _resembles_data(row: Row, header: Row, data_rows: list[Row]) -> bool:
    """Return whether a row without values has an ID like those below, or their categories."""
    words = [(j, cell) for j, cell in enumerate(row) if classify_cell(cell) == "word"]
    others = [other for other in data_rows if other != row]
    if sum(any(other[j] == cell for other in others) for j, cell in words) > len(words) / 2:
        return True
    has_one_word = all(header) and len(words) > 2 and len({cell for _, cell in words[1:]}) == 1
    if has_one_word and others and classify_cell(others[0][words[0][0]]) == "word":
        return True  # Ann, absent, absent
    return any(
        re.search("[0-9]", cell) and re.sub("[0-9]", "0", cell) == re.sub("[0-9]", "0", other[j])
        for j, cell in words
        for other in others[:1]
    )


def _are_numbers_names(rows: list[Row], index: int, value_columns: dict[int, CellClass]) -> bool:
    """Years or an arithmetic series (400, 410, 420) that differ from the values below are names."""
    if index > _MAX_NUMERIC_HEADER_INDEX:
        return False
    columns = [
        j for j, kind in value_columns.items() if kind == "number" and is_number(rows[index][j])
    ]
    cells = [rows[index][j] for j in columns]
    if not cells or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {second - first for first, second in pairwise(map(int, cells))}
    are_years = all(_YEAR.fullmatch(cell) for cell in cells)
    if 0 in steps or not (are_years or (len(steps) == 1 and min(steps) > 0)):
        return False
    below = [row[j] for row in rows[index + 1 :] for j in columns if is_number(row[j])]
    if not below:
        return False
    if are_years:
        year_like_count = sum(bool(_YEAR_LIKE.fullmatch(cell)) for cell in below)
        if year_like_count < len(below) / 2:
            return True
        return steps == {1} and not any(map(_YEAR.fullmatch, below))
    if index:
        return False
    # `name, 1, 2, 3` or `, 0, 1`: numbered columns beside a column of labels.
    corner = rows[0][0]
    is_numbered = cells[0] in "01" and steps == {1} and not is_value(corner)
    if is_numbered and (len(cells) >= 3 or (0 in value_columns and (corner or cells[0] == "0"))):
        return True
    fractional_count = sum(not re.fullmatch("-?[0-9]+", cell) for cell in below)
    if fractional_count > 0.9 * len(below):
        return len(cells) >= 3 or cells == ["0", "1"]
    return len(cells) >= 4 and set(below) <= {"0", "1"}


def _find_header_above_words(
    rows: list[Row], non_empty: list[int], typical_width: float
) -> HeaderPosition:
    """In a table of words, the first full row holds the names unless its cells recur below."""
    min_width = min(typical_width, 2 + typical_width / 2)
    first = next(index for index in non_empty if count_filled(rows[index]) >= min_width)
    below = rows[first + 1 :]
    if len(rows[first]) > 1:
        below = [row for row in below if row != rows[first]] or below
    recurring_count = sum(
        any(row[j] == cell for row in below) for j, cell in enumerate(rows[first]) if cell
    )
    if recurring_count > count_filled(rows[first]) / 2:
        return HeaderPosition(None, first)
    return HeaderPosition(first, first + 1)


def merge_header_rows(upper: Row, lower: Row) -> Row:
    """Join two header rows. A cell of `upper` spans the empty cells to its right."""
    names, group = [], ""
    for upper_cell, lower_cell in zip(upper, lower, strict=True):
        group = upper_cell or (group if lower_cell else "")
        if lower_cell in _PLACEHOLDER_SUBHEADERS or lower_cell == group:
            lower_cell = ""
        names.append(": ".join(filter(None, (group, lower_cell))))
    return names


def make_names_unique(header: Row, has_row_labels: bool) -> tuple[list[str], list[str]]:
    """Name the unnamed columns and number the repeated ones. Return the names and the notes."""
    header = [re.sub(r"\s*[\r\n]\s*", " ", unicodedata.normalize("NFC", name)) for name in header]
    taken, occurrences, names, changes = set(header), Counter[str](), [], []
    for index, given in enumerate(header):
        default = ROW_LABEL_NAME if index == 0 and has_row_labels else f"Column {index + 1}"
        name = base = given or default
        if occurrences[given] or not given:
            numbered = (f"{base} ({n})" for n in count(max(occurrences[base], 1) + 1))
            name = base if base not in taken else next(n for n in numbered if n not in taken)
            taken.add(name)
            original = f"another {quote(given)}" if given else "an unnamed column"
            changes.append(f"{original} {quote(name)}")
        occurrences[given] += 1
        names.append(name)
    return names, [f"Called {format_list(changes, 11)}."] if changes else []
