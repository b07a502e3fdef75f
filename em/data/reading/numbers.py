"""Parsing text as numbers, under either decimal mark."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from em.data.reading import patterns
from em.data.reading.grid import SAMPLE_SIZE, get_bytes, match_cells, to_mask

_NUMBER_PARTS = (
    f"^(?P<prefix>{patterns.PREFIX})"
    f"(?P<digits>{patterns.DIGITS['.']}|{patterns.DIGITS[',']}|{patterns.INFINITY})"
    f"(?P<suffix>{patterns.SUFFIX})$"
)
_MAGNITUDE = re.compile(rf"\)?\s*({patterns.MAGNITUDE})(?![A-Za-z])")
_EXACT_DECIMALS = 6
"""Rounding after a multiplication, so that 614.03K is exactly 614030."""


def _create_empty_indices() -> np.ndarray:
    return np.zeros(0, dtype=int)


@dataclass(frozen=True)
class ParsedNumbers:
    """The numbers of one column, before the file's decimal mark is known.

    Attributes:
        values: Shape (row_count,), NaN for a missing or non-numeric cell. The mark in an
            ambiguous cell such as 3.750 is taken as a decimal mark.
        decimal_marks: The decimal marks that unambiguous cells prove.
        ambiguous_rows: The indices of the ambiguous cells, by their mark.
        grouped_rows: The indices of the cells with unambiguous thousands separators.
        unit: The unit or currency that was removed.
        converted_rows: The indices of the cells with a magnitude, debit, credit or flag suffix.
        lossy_rows: The indices of cells such as 07, whose text the value does not determine.
    """

    values: np.ndarray
    decimal_marks: frozenset[str] = frozenset()
    ambiguous_rows: dict[str, np.ndarray] = field(default_factory=dict)
    grouped_rows: np.ndarray = field(default_factory=_create_empty_indices)
    unit: str = ""
    converted_rows: np.ndarray = field(default_factory=_create_empty_indices)
    lossy_rows: np.ndarray = field(default_factory=_create_empty_indices)

    def resolve(self, decimal: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the values under `decimal`, and the indices read with thousands separators."""
        thousands_rows = self.ambiguous_rows.get("," if decimal == "." else ".")
        if thousands_rows is None:
            return self.values, self.grouped_rows
        values = self.values.copy()
        values[thousands_rows] = np.round(values[thousands_rows] * 1000)
        return values, np.union1d(self.grouped_rows, thousands_rows)


@dataclass(frozen=True)
class _Affix:
    """The meaning of the text around a number's digits. `factor` is NaN if it is malformed."""

    factor: float
    unit: str
    is_converted: bool


def parse_numbers(text: pa.ChunkedArray) -> ParsedNumbers:
    """Parse every cell that is a number. Missing cells are null in `text`."""
    sample = text[:SAMPLE_SIZE]
    mark = "," if pc.any(pc.match_substring(sample, ",")).as_py() else "."
    if (values := _parse_plain(text, mark)) is None:
        return _parse_formatted(text)
    if not any((get_bytes(chunk) == ord(mark)).any() for chunk in text.chunks):
        return ParsedNumbers(values)
    for cells in (sample, text):
        has_mark = to_mask(pc.match_substring(cells, mark)) & ~np.isnan(values[: len(cells)])
        if (has_mark & ~match_cells(cells, f"[-+]?{patterns.AMBIGUOUS_DIGITS}")).any():
            return ParsedNumbers(values, frozenset(mark))
    ambiguous_rows = {mark: np.flatnonzero(has_mark)} if has_mark.any() else {}
    return ParsedNumbers(values, ambiguous_rows=ambiguous_rows)


def _parse_plain(text: pa.ChunkedArray, mark: str) -> np.ndarray | None:
    """Cast unformatted numbers, with NaN for words. Return None if any number is formatted."""

    def cast_chunk(chunk: pa.Array) -> np.ndarray:
        numbers = (_replace_decimal_commas(chunk) if mark == "," else chunk).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False)

    values, start = np.empty(len(text)), 0
    for chunk in text.chunks:
        try:
            values[start : start + len(chunk)] = cast_chunk(chunk)
        except pa.ArrowInvalid:
            is_plain = match_cells(chunk, rf"-?[0-9]+(?:\{mark}[0-9]+)?")
            if match_cells(chunk.filter(~is_plain), patterns.NUMBER).any():
                return None
            values[start : start + len(chunk)] = cast_chunk(pc.if_else(is_plain, chunk, None))
        start += len(chunk)
    return values


def _replace_decimal_commas(chunk: pa.Array) -> pa.Array:
    """Replace commas by points, and points by a character that makes the cast fail."""
    validity, offsets, data = chunk.buffers()
    replaced = data.to_pybytes().translate(bytes.maketrans(b",.", b".!")) if data else b""
    buffers = [validity, offsets, pa.py_buffer(replaced)]
    return pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset)


def _parse_formatted(text: pa.ChunkedArray) -> ParsedNumbers:
    """Parse numbers with thousands separators, signs, units and suffixes."""
    prefixes, digits, suffixes = _split_affixes(text)
    is_valid = {mark: match_cells(digits, patterns.DIGITS[mark]) for mark in ".,"}
    contains = {mark: to_mask(pc.match_substring(digits, mark)) for mark in ".,"}
    is_ambiguous = is_valid["."] & is_valid[","] & (contains["."] | contains[","])
    has_decimal_comma = is_valid[","] & (~is_valid["."] | (is_ambiguous & contains[","]))
    plain = pc.if_else(
        has_decimal_comma,
        pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", "."),
        pc.replace_substring(digits, ",", ""),
    )
    has_spaces = to_mask(pc.match_substring_regex(plain, patterns.GROUPING_MARK))
    if has_spaces.any():
        plain = pc.replace_substring_regex(plain, patterns.GROUPING_MARK, "")
    values = np.array(pc.replace_substring(plain, "∞", "inf").cast(pa.float64()).to_numpy())
    unit, is_converted = _apply_affixes(values, prefixes, suffixes)
    is_parsed = ~np.isnan(values)
    is_grouped = has_spaces | np.where(has_decimal_comma, contains["."], contains[","])
    decimal_marks = frozenset(
        mark
        for mark, other in (".,", ",.")
        if (is_parsed & is_valid[mark] & ~is_valid[other]).any()
    )
    ambiguous_rows = {
        mark: rows
        for mark in ".,"
        if len(rows := np.flatnonzero(is_parsed & is_ambiguous & contains[mark]))
    }
    return ParsedNumbers(
        values,
        decimal_marks,
        ambiguous_rows,
        grouped_rows=np.flatnonzero(is_parsed & is_grouped),
        unit=unit,
        converted_rows=np.flatnonzero(is_parsed & is_converted),
    )


def _split_affixes(text: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """Return each number's prefix, digits and suffix. The digits are null for a word."""
    numbers = pc.if_else(match_cells(text, patterns.NUMBER), text, None)
    # Capturing groups are slow, so cells that hold only digits bypass them.
    has_affix = to_mask(numbers.is_valid()) & ~match_cells(numbers, "[0-9]([0-9.,]*[0-9])?")
    parts = pc.extract_regex(numbers.filter(has_affix), _NUMBER_PARTS).combine_chunks()
    empty = pa.repeat("", len(text))
    defaults = {"prefix": empty, "digits": numbers.combine_chunks(), "suffix": empty}
    return [
        pa.chunked_array([pc.replace_with_mask(default, has_affix, pc.struct_field(parts, name))])
        for name, default in defaults.items()
    ]


def _parse_affix(prefix: str, suffix: str, magnitudes: dict[str, float]) -> _Affix:
    """Interpret a prefix and a suffix. A suffix that is not in `magnitudes` is a unit."""
    remainder = re.sub(f"(?:{patterns.FLAG})$", "", suffix)
    remainder, debit_count = re.subn(f"{patterns.DEBIT}$", "", remainder)
    remainder = re.sub(f"{patterns.CREDIT}$", "", remainder)
    text = prefix + remainder
    factor = -1.0 if debit_count or re.search(rf"{patterns.MINUS}|\(", text) else 1.0
    if text.count("(") != text.count(")"):
        factor = np.nan
    magnitude = _MAGNITUDE.match(remainder) or re.fullmatch(r"\s*(m)", remainder)
    if magnitude and magnitude[1] in magnitudes:
        factor *= magnitudes[magnitude[1]]
        remainder = remainder[magnitude.end() :]
    unit = re.sub(rf"[\s'()+]|{patterns.MINUS}", "", prefix + remainder)
    return _Affix(factor, unit, is_converted=remainder != suffix)


def _select_magnitudes(affixes: list[list[str]]) -> dict[str, float]:
    """Return the magnitude suffixes that apply to a column with these (prefix, suffix) pairs."""
    has_currency = any(re.search(patterns.CURRENCY, "".join(affix)) for affix in affixes)
    suffixes = {suffix for _, suffix in affixes if suffix}
    if suffixes in ({" K"}, {" M"}, {" T"}) and not has_currency:  # Kelvin, molar or tesla.
        return {}
    if has_currency or any(_MAGNITUDE.match(suffix) for suffix in suffixes):
        return patterns.MAGNITUDES | {"m": 1e6}
    return {}


def _apply_affixes(
    values: np.ndarray, prefixes: pa.ChunkedArray, suffixes: pa.ChunkedArray
) -> tuple[str, np.ndarray]:
    """Apply signs and magnitudes to `values` in place. Return the unit and the converted mask."""
    joined = pc.binary_join_element_wise(prefixes, suffixes, "|").combine_chunks()
    encoded = joined.dictionary_encode()
    pairs = [pair.split("|") for pair in encoded.dictionary.to_pylist()]
    magnitudes = _select_magnitudes(pairs)
    affixes = [_parse_affix(prefix, suffix, magnitudes) for prefix, suffix in pairs]
    codes = encoded.indices.to_numpy()
    factors = np.array([affix.factor for affix in affixes])[codes]
    with np.errstate(over="ignore"):
        values *= factors
        is_scaled = np.abs(factors) > 1
        values[is_scaled] = values[is_scaled].round(_EXACT_DECIMALS)
    unit = _mask_other_units(values, np.array([affix.unit for affix in affixes]), codes)
    return unit, np.array([affix.is_converted for affix in affixes])[codes]


def _mask_other_units(values: np.ndarray, units: np.ndarray, codes: np.ndarray) -> str:
    """Return the column's unit, and set `values` in any other to NaN. Row i has units[codes[i]]."""
    is_parsed = ~np.isnan(values)
    counts = {unit: int((is_parsed & (units == unit)[codes]).sum()) for unit in np.unique(units)}
    unit = max(counts, key=lambda unit: (bool(unit and counts[unit]), counts[unit]))
    has_unit, has_no_unit = (units == unit)[codes], is_parsed & (units == "")[codes]
    values[~has_unit & ~has_no_unit] = np.nan
    if not unit or not has_no_unit.any():
        return str(unit)
    # Beside 37%, a plain 0.4 may mean 40%; among plain heights, 6 ft is not 6.
    plain = values[has_no_unit]
    are_fractions = unit in "%％" and np.abs(plain).max() <= 1 and plain.any()
    is_minority = counts[unit] < counts[""]
    if are_fractions:
        values[has_unit if is_minority else has_no_unit & (values != 0)] = np.nan
    elif is_minority and not re.fullmatch(f"%|{patterns.CURRENCY}", unit):
        values[has_unit & ((values < plain.min() / 2) | (values > plain.max() * 2))] = np.nan
    return str(unit) if (has_unit & ~np.isnan(values)).any() else ""
