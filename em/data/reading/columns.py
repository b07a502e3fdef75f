"""Parsing cells into typed columns, with a note on every cell that is reinterpreted."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from em.data import names
from em.data.metadata import ColumnMetadata
from em.data.reading import patterns
from em.data.reading.categories import find_spelling_variants
from em.data.reading.grid import (
    SAMPLE_SIZE,
    Cells,
    format_cell_count,
    get_bytes,
    match_cells,
    match_words,
    prefilter_cells,
    quote,
    to_mask,
)
from em.data.reading.notations import (
    convert_notation,
    parse_durations,
    parse_labelled_ratings,
    parse_scores,
)
from em.data.reading.numbers import ParsedNumbers, parse_numbers
from em.data.series import downcast_integers
from em.text import format_list

_MIN_NUMERIC_FRACTION = 0.6
_MAX_LISTED_CELLS = 5
_MAX_EXACT_DIGITS = 15
_MIN_TOSS_SEQUENCE_LENGTH = 5


@dataclass(frozen=True)
class ParsedCells:
    """A column before the file's decimal mark is known.

    Attributes:
        missing_mask: Which cells are empty or hold a word for a missing value.
        numbers: The parsed numbers; None for a text column.
        notation: For durations, scores and labelled ratings, what the notation declares.
    """

    name: str
    cells: Cells
    missing_mask: np.ndarray
    numbers: ParsedNumbers | None
    notation: ColumnMetadata | None = None

    @property
    def unparsed_rows(self) -> np.ndarray:
        """The indices of the words in a numeric column."""
        assert self.numbers is not None
        return np.flatnonzero(np.isnan(self.numbers.values) & ~self.missing_mask)


@dataclass(frozen=True)
class Column:
    """A parsed column. `original_cells` holds the content of the changed cells, by row index."""

    values: pd.Series
    original_cells: pd.Series = field(default_factory=lambda: pd.Series(dtype=object))
    notes: list[str] = field(default_factory=list)
    metadata: ColumnMetadata = field(default_factory=ColumnMetadata)


def contains_dates(columns: Iterable[Cells]) -> bool:
    """Return whether any column begins with calendar dates."""
    heads = (cell for column in columns for cell in column.text[:3].to_pylist())
    return any(
        re.fullmatch(patterns.DATE, cell[:100]) and not re.match(patterns.COLON_DURATION, cell)
        for cell in heads
    )


def parse_cells(
    name: str, cells: Cells, missing_words: Collection[str], has_dates: bool = True
) -> ParsedCells:
    """Parse `cells` as numbers if most of them are.

    Cells in `missing_words` are missing. `has_dates` is as in `convert_notation`.
    """
    missing_mask = _find_missing_cells(cells.text, missing_words)
    if missing_mask.all():
        has_categories = match_words(
            cells.text, patterns.NUMERIC_MISSING_WORDS - patterns.MISSING_WORDS
        ).any()
        if not has_categories:
            return ParsedCells(
                name, cells, missing_mask, ParsedNumbers(np.full(len(cells.text), np.nan))
            )
    else:
        normalized = replace(cells, text=_normalize_digits(cells.text))
        sample = _sample_cells(normalized, missing_mask)
        is_plain = match_cells(sample, patterns.PLAIN_NUMBER).all()
        if not is_plain:
            text = pc.if_else(missing_mask, None, normalized.text)
            if conversion := convert_notation(name, text, sample, has_dates):
                converted = ParsedNumbers(conversion.values)
                return ParsedCells(name, cells, missing_mask, converted, conversion.metadata)
        is_numeric = is_plain or _is_mostly_numeric(sample)
        if is_numeric and (numbers := _parse_numeric_cells(name, normalized, missing_mask, sample)):
            return ParsedCells(name, cells, missing_mask, numbers)
    are_country_codes = match_cells(cells.text[:SAMPLE_SIZE], "[A-Z]{2}|").all()
    words = patterns.MISSING_WORDS - {"NA"} if are_country_codes else patterns.MISSING_WORDS
    return ParsedCells(name, cells, match_words(cells.text, {*words, *missing_words}), None)


def force_numbers(text: pd.Series, decimal: str, *, as_duration: bool) -> np.ndarray:
    """Parse the text column `text` in the notation that fits most cells, with NaN for the rest."""
    cells = pa.chunked_array([pa.array(text.astype("str").str.strip(), pa.string())])
    conversions = [parse_durations(cells), parse_scores(cells), parse_labelled_ratings(cells)]
    candidates = [conversion.values for conversion in conversions if conversion]
    candidates.insert(1 if as_duration else 0, parse_numbers(cells).resolve(decimal)[0])
    return max(candidates, key=lambda values: np.count_nonzero(~np.isnan(values)))


def build_column(parsed: ParsedCells, decimal: str, format_row: Callable[[int], str]) -> Column:
    """Finish a column under the mark `decimal`. `format_row` names a row index in the notes."""
    notes, word_rows = [], np.arange(0)
    if parsed.missing_mask.any():
        word_rows = np.flatnonzero(parsed.missing_mask & parsed.cells.non_empty_mask)
    if len(word_rows):
        words = format_list(map(quote, parsed.cells.text.take(word_rows).unique().to_pylist()), 99)
        count = format_cell_count(len(word_rows))
        notes.append(f"In {quote(parsed.name)}, read {words} as a gap ({count}).")
    if parsed.numbers is None:
        column = _build_text_column(parsed, word_rows)
    else:
        column = _build_numeric_column(parsed, word_rows, decimal, format_row)
    return replace(column, notes=notes + column.notes)


def _get_original_cells(parsed: ParsedCells, *row_groups: np.ndarray) -> pd.Series:
    rows = np.unique(np.concatenate(row_groups))
    return pd.Series(parsed.cells.text.take(rows).to_numpy(), index=rows, dtype=object)


def _build_text_column(parsed: ParsedCells, missing_word_rows: np.ndarray) -> Column:
    name, text, date_mask = quote(parsed.name), parsed.cells.text, parsed.cells.date_mask
    values = pd.Series(pd.array(pc.if_else(parsed.missing_mask, None, text), dtype="str"))
    original_cells = _get_original_cells(parsed, missing_word_rows)
    if date_mask is not None and date_mask.any() and (date_mask | parsed.missing_mask).all():
        return Column(pd.to_datetime(values, format="ISO8601"), original_cells)
    if names.is_id_name(parsed.name):
        return Column(values, original_cells)
    notes = []
    if variants := find_spelling_variants(values):
        pairs = [f"{quote(old)} as {quote(new)}" for old, new in variants.items()]
        notes.append(f"In {name}, read {format_list(pairs[:_MAX_LISTED_CELLS], total=len(pairs))}.")
        variant_rows = np.flatnonzero(values.isin(list(variants)))
        original_cells = _get_original_cells(parsed, missing_word_rows, variant_rows)
    if 0.25 <= match_cells(text[:SAMPLE_SIZE], patterns.PLAIN_DECIMAL).mean() < 1:
        notes.append(
            f"{name} has too many words to be read as numbers. "
            "If they stand for gaps, set its type to Measurement."
        )
    return Column(values.replace(variants), original_cells, notes)


def _build_numeric_column(
    parsed: ParsedCells,
    missing_word_rows: np.ndarray,
    decimal: str,
    format_row: Callable[[int], str],
) -> Column:
    name, text, numbers = quote(parsed.name), parsed.cells.text, parsed.numbers
    assert numbers is not None
    values, grouped_rows = numbers.resolve(decimal)

    def format_examples(rows: np.ndarray) -> str:
        """Describe the first cell of each distinct pattern of non-digits."""
        examples: dict[str, str] = {}
        for row in rows[:SAMPLE_SIZE]:
            cell = text[row].as_py()
            example = f"{quote(cell)} is {values[row]:.9g}"
            examples.setdefault(re.sub(r"[\d.,\s]", "", cell), example)
        return format_list(list(examples.values())[:3])

    notes = []
    unparsed_rows = parsed.unparsed_rows
    if len(unparsed_rows):
        cells = [
            f"{quote(text[row].as_py())} in {format_row(row)}"
            for row in unparsed_rows[:_MAX_LISTED_CELLS]
        ]
        outcome = "is not a number, and so counts as a gap"
        if len(unparsed_rows) > 1:
            outcome = "are not numbers, and so count as gaps"
        notes.append(f"In {name}, {format_list(cells, total=len(unparsed_rows))} {outcome}.")
    if len(grouped_rows):
        notes.append(f"In {name}, read thousands marks: {format_examples(grouped_rows[:1])}.")
    if len(numbers.decimal_marks) > 1:
        notes.append(f"In {name}, read both points and commas as decimal marks.")
    if numbers.unit:
        notes.append(f"The numbers in {name} are in {numbers.unit}; the sign was taken off.")
    converted_rows = numbers.converted_rows
    if parsed.notation:
        converted_rows = np.flatnonzero(~np.isnan(values) & ~match_cells(text, "-?[0-9]+"))
    if len(converted_rows):
        unit = f", in {parsed.notation.unit}" if parsed.notation and parsed.notation.unit else ""
        count = format_cell_count(len(converted_rows))
        notes.append(f"In {name}, {format_examples(converted_rows)}{unit} ({count}).")
    if len(infinite_rows := np.flatnonzero(np.isinf(values))):
        rows = map(format_row, infinite_rows[:_MAX_LISTED_CELLS])
        notes.append(f"{name} is infinite in {format_list(rows, total=len(infinite_rows))}.")
    is_standard = match_words(text.take(missing_word_rows), patterns.NUMERIC_MISSING_WORDS)
    original_cells = _get_original_cells(
        parsed, unparsed_rows, missing_word_rows[~is_standard], converted_rows, numbers.lossy_rows
    )
    metadata = parsed.notation or ColumnMetadata(
        unit=numbers.unit, number_format=_get_number_format(numbers.unit)
    )
    return Column(downcast_integers(values), original_cells, notes, metadata)


def _get_number_format(unit: str) -> str | None:
    """Return the Excel format that displays `unit` without rescaling the value."""
    if re.fullmatch(patterns.CURRENCY, unit):
        return f'"{unit}"#,##0.00'
    return f'General"{unit}"' if unit in ("%", "％", "‰") else None


def _sample_cells(cells: Cells, missing_mask: np.ndarray) -> pa.ChunkedArray:
    """Return up to SAMPLE_SIZE non-missing cells, spread over the column."""
    step = math.ceil(len(missing_mask) / SAMPLE_SIZE)
    rows = np.flatnonzero(~missing_mask[::step]) * step
    if len(rows) < SAMPLE_SIZE / 10:
        rows = np.flatnonzero(~missing_mask)[:SAMPLE_SIZE]
    return cells[rows].text


def _parse_numeric_cells(
    name: str, cells: Cells, missing_mask: np.ndarray, sample: pa.ChunkedArray
) -> ParsedNumbers | None:
    """Parse a column of digits, or return None if they are identifiers or toss sequences."""
    is_stored_number = np.zeros_like(missing_mask)
    if cells.numbers is not None:
        is_stored_number = ~np.isnan(cells.numbers) & ~missing_mask
    is_skipped = missing_mask | is_stored_number
    text = pc.if_else(is_skipped, None, cells.text) if is_skipped.any() else cells.text
    lossy_rows = _find_lossy_rows(text, sample)
    if _are_digits_text(name, text, sample, lossy_rows):
        return None
    numbers = replace(parse_numbers(text), lossy_rows=lossy_rows)
    if cells.numbers is None:
        return numbers
    values = np.where(is_stored_number, cells.numbers, numbers.values)
    stored = values[is_stored_number]
    if numbers.unit == "%" and len(stored) and np.abs(stored).max() <= 1:
        # A workbook stores 37% as 0.37, so the text “45%” among such cells is 0.45.
        is_percent = to_mask(pc.ends_with(text, "%"))
        return replace(numbers, values=np.where(is_percent, values / 100, values), unit="")
    return replace(numbers, values=values)


def _find_missing_cells(text: pa.ChunkedArray, missing_words: Collection[str]) -> np.ndarray:
    """Return the mask of missing values in a numeric column."""
    if missing_words:
        return match_words(text, {*patterns.NUMERIC_MISSING_WORDS, *missing_words})
    # No standard word ends in a digit, so the other cells need no lookup.
    mask = prefilter_cells(
        text, lambda length, _, last: (length == 0) | (last < ord("0")) | (last > ord("9"))
    )
    if mask.any():
        mask[mask] = match_words(text.filter(mask), patterns.NUMERIC_MISSING_WORDS)
    return mask


def _normalize_digits(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace full-width and Arabic digits by ASCII digits."""
    if all(get_bytes(chunk).min(initial=0) == 0 for chunk in text.chunks):
        return text
    mask = to_mask(pc.match_substring_regex(text, patterns.NON_ASCII_DIGIT))
    cells = [cell.translate(patterns.ASCII_DIGIT_TABLE) for cell in text.filter(mask).to_pylist()]
    return pc.replace_with_mask(text, mask, pa.array(cells, pa.string()))


def _is_mostly_numeric(sample: pa.ChunkedArray) -> bool:
    """Among varied numbers, one or two codes such as ND may fill most of the cells."""
    is_number = match_cells(sample, patterns.NUMBER)
    if not is_number.any():
        return False
    is_value = is_number | match_cells(
        sample, f"{patterns.CENSORED_NUMBER}|{patterns.SPREADSHEET_ERROR}"
    )
    if len(sample.filter(~is_value).unique()) <= 2 and len(sample.filter(is_number).unique()) > 10:
        return True
    return bool(is_value.mean() >= (_MIN_NUMERIC_FRACTION if len(sample) > 2 else 0.5))


def _find_lossy_rows(text: pa.ChunkedArray, sample: pa.ChunkedArray) -> np.ndarray:
    """Return the indices of integers that would lose leading zeros or trailing digits."""
    if match_cells(sample, "'?[0-9]+").mean() < _MIN_NUMERIC_FRACTION:
        return np.arange(0)
    mask = prefilter_cells(
        text,
        lambda length, first, _: (
            (length > _MAX_EXACT_DIGITS) | ((length > 1) & (first <= ord("0")))
        ),
    )
    if not mask.any():
        return np.arange(0)
    return np.flatnonzero(mask)[match_cells(text.filter(mask), "'?(0[0-9]+|[0-9]{16,})")]


def _are_digits_text(
    name: str, text: pa.ChunkedArray, sample: pa.ChunkedArray, lossy_rows: np.ndarray
) -> bool:
    """Identifiers and toss sequences lose information as numbers; a count typed as 07 does not."""
    if names.is_id_name(name):
        has_decimals = match_cells(sample, patterns.PLAIN_DECIMAL).mean() > 0.5
        if not has_decimals or {"id", "code"} & set(names.split_words(name)):
            return not match_cells(text.drop_null(), "0|-?[1-9][0-9]{0,14}").all()
    lengths = pc.binary_length(sample).to_numpy()
    distinct_count = len(sample.unique())
    is_binary = match_cells(sample, "[01]+").mean() >= 0.75 and lengths.max() > 1
    if is_binary and text.null_count < len(text):
        are_sequences = lengths.min() >= _MIN_TOSS_SEQUENCE_LENGTH or (
            distinct_count > 2 and (lengths.min() == 4 or names.mentions(name, "tosses"))
        )
        if len(lossy_rows) or (are_sequences and not match_cells(sample, "10*").all()):
            return True
    if not len(lossy_rows) or match_cells(text, "[0-9]+[.,][0-9]+").any():
        return False
    if names.ends_with(name, "unit") or names.ends_with(name, "label"):
        return True
    max_length = pc.max(pc.binary_length(text.take(lossy_rows))).as_py()
    if max_length == 2:
        return distinct_count == len(sample) and not names.mentions(name, "heads")
    if max_length > _MAX_EXACT_DIGITS:
        return bool((np.abs(lengths - max_length) <= 1).mean() > 0.9)
    return bool((lengths == max_length).mean() > 0.9 or len(lossy_rows) > 0.05 * len(text))
