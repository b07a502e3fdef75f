"""Missing-value codes: numbers such as 99 or -99 that stand for a missing value.

A code must look like one and lie apart from the other values. If it were a real value in a
smoothly decaying tail, each of the g grid steps between it and the rest would be at least as
likely, so c copies with nothing in between have probability at most g ** -c. This evidence is
pooled over the columns. A code that is evident in the table is also recognised among a column's
real values, where it is far more frequent than its neighbours.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from em.data.metadata import MissingCode
from em.data.reading.grid import format_cell_count, quote
from em.data.series import downcast_integers, is_numeric
from em.data.table import Table
from em.text import format_list

type CodesByColumn = dict[str, tuple[MissingCode, ...]]

_CODE = re.compile(r"-[1-9]|[789]|-?(66+|77+|88+|9+[0-9]?[5-9]|9[78]{2,}|9+\.(9+|25))")
_STRONG_CODE = re.compile(r"-.*|9+(\.9+)?")
"""Codes that need only a modest distance from the real values."""
_MIN_STRONG_DISTANCE, _MIN_WEAK_DISTANCE, _DECISIVE_DISTANCE = 0.25, 2.0, 5.0
"""Distances from the real values, as multiples of their range."""
_EVIDENT_LOG_PROBABILITY = math.log(1e-3)
_DECISIVE_LOG_PROBABILITY = math.log(1e-8)
_SUSPECT_LOG_PROBABILITY = math.log(0.1)
_SPIKE_LOG_PROBABILITY = math.log(0.01)
_MIN_REAL_VALUES = 10
_MIN_SCALE_END_COUNT = 5
_MIN_SCALE_END_SHARE = 0.02
_MIN_SPIKE_RATIO = 3
_NEIGHBOUR_COUNT = 10
_NOTE_PREFIXES = ("Read as gaps, because", "Kept as real values, although")


@dataclass(frozen=True)
class _Candidate:
    """Code-like values at one end of a column.

    Attributes:
        log_probability: The bound on the probability that they are real values.
        is_separated: Whether the distance and the real values allow them to be codes by default.
    """

    codes: tuple[float, ...]
    log_probability: float
    is_separated: bool


def parse_code(code: MissingCode) -> MissingCode:
    """Return a code that is written as a number as a float, and any other as trimmed text."""
    text = str(code).strip().replace("−", "-")
    is_number = re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", text)
    return float(text.replace(",", ".")) if is_number else text


def format_code(code: MissingCode) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"


def apply_detected_codes(
    table: Table, stated_codes: Mapping[str, Collection[MissingCode]] = {}, *, detect: bool = True
) -> Table:
    """Return `table` with `stated_codes` as missing values, and the evident codes if `detect`."""
    table = _replace_codes(table, {name: tuple(c) for name, c in stated_codes.items() if c})
    evident, suspected = detect_missing_codes(table.frame)
    if not detect:
        evident, suspected = {}, suspected | evident
    codes = {name: (*table.missing_codes.get(name, ()), *found) for name, found in evident.items()}
    return set_missing_codes(replace(table, suspected_codes=suspected), codes)


def set_missing_codes(table: Table, codes: Mapping[str, Collection[MissingCode]]) -> Table:
    """Return `table` with exactly `codes` in the named columns. Cells of other codes are restored.

    The digest is unchanged, so a caller that keeps both tables must replace it.
    """
    table = _replace_codes(table, codes)
    suspected = {
        name: remaining
        for name, found in table.suspected_codes.items()
        if (remaining := tuple(c for c in found if c not in table.missing_codes.get(name, ())))
    }
    table = replace(table, suspected_codes=suspected)
    notes = [note for note in table.notes if not note.startswith(_NOTE_PREFIXES)]
    notes[:0] = filter(None, [describe_missing_codes(table), describe_suspected_codes(table)])
    return replace(table, notes=tuple(notes))


def describe_missing_codes(table: Table, columns: Collection[str] | None = None) -> str:
    """Return page text on the codes that were found in `columns`, or "" if there are none."""
    cells = {
        name: table.coded_cells[name]
        for name in table.coded_cells
        if columns is None or name in columns
    }
    if not cells:
        return ""
    listing = _format_codes({name: tuple(values.unique()) for name, values in cells.items()})
    count = format_cell_count(sum(map(len, cells.values())))
    return f"{_NOTE_PREFIXES[0]} they are codes for no answer: {listing} ({count})."


def describe_suspected_codes(table: Table, columns: Collection[str] | None = None) -> str:
    """Return page text on the values in `columns` that may be codes, or "" if there are none."""
    codes = {n: c for n, c in table.suspected_codes.items() if columns is None or n in columns}
    return f"{_NOTE_PREFIXES[1]} they may be codes: {_format_codes(codes)}." if codes else ""


@np.errstate(over="ignore", invalid="ignore")
def detect_missing_codes(frame: pd.DataFrame) -> tuple[CodesByColumn, CodesByColumn]:
    """Return, by column, the evident codes and those that are only suspected."""
    numeric = {
        str(name): column.to_numpy(dtype=float, na_value=np.nan)
        for name, column in frame.items()
        if is_numeric(column) and len(column)
    }
    candidates = [
        (name, candidate)
        for name, values in numeric.items()
        for candidate in _find_candidates(values)
    ]
    pooled: dict[float, float] = defaultdict(float)
    for _, candidate in candidates:
        for code in candidate.codes if candidate.is_separated else ():
            pooled[code] += candidate.log_probability
    table_codes = {code for code, total in pooled.items() if total < _EVIDENT_LOG_PROBABILITY}
    evident: dict[str, set[float]] = defaultdict(set)
    suspected: dict[str, set[float]] = defaultdict(set)
    for name, candidate in candidates:
        is_suspect = candidate.log_probability < _SUSPECT_LOG_PROBABILITY
        if table_codes.issuperset(candidate.codes) and (candidate.is_separated or is_suspect):
            evident[name].update(candidate.codes)
        elif (is_suspect and _has_strong_code(candidate.codes)) or (
            candidate.is_separated and (is_suspect or min(map(abs, candidate.codes)) > 9)
        ):
            suspected[name].update(candidate.codes)
    for code in (code for code in table_codes if abs(code) > 9):
        for name, values in numeric.items():
            if code not in evident[name] and _is_spike(values, code, table_codes):
                evident[name].add(code)
                suspected[name].discard(code)
    return (
        {name: tuple(sorted(evident[name])) for name in numeric if evident[name]},
        {name: tuple(sorted(suspected[name])) for name in numeric if suspected[name]},
    )


def _is_code_like(value: float) -> bool:
    return _CODE.fullmatch(format_code(value)) is not None


def _has_strong_code(codes: Collection[float]) -> bool:
    return any(_STRONG_CODE.fullmatch(format_code(code)) for code in codes)


def _find_candidates(values: np.ndarray) -> list[_Candidate]:
    """Return the best-supported candidate at each end of `values` (row_count,)."""
    if not any(map(_is_code_like, (np.fmin.reduce(values), np.fmax.reduce(values)))):
        return []
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    candidates: list[_Candidate] = []
    # The upper end comes again last, because codes at the lower end inflate the range.
    for sign in (1, -1, 1):
        order = slice(None, None, sign)
        options = []
        for code_count in range(1, len(levels) - 1):
            code = levels[order][-code_count]
            if not _is_code_like(code) or sign * code < 0:
                break
            options.append(_score_candidate(levels[order], counts[order], code_count))
        if not options:
            continue
        supported = [
            c for c in options if c.is_separated and c.log_probability < _SUSPECT_LOG_PROBABILITY
        ]
        best = max(options, key=lambda c: (c.is_separated, -c.log_probability))
        if supported:
            best = replace(supported[-1], log_probability=best.log_probability)
        if best.is_separated:
            is_real = ~np.isin(levels, best.codes)
            levels, counts = levels[is_real], counts[is_real]
        candidates = [c for c in candidates if not set(c.codes) & set(best.codes)] + [best]
    return candidates


def _score_candidate(levels: np.ndarray, counts: np.ndarray, code_count: int) -> _Candidate:
    """Score the last `code_count` of the distinct values `levels`, which are monotonic."""
    codes, real = tuple(levels[-code_count:].tolist()), levels[:-code_count]
    real_counts = counts[:-code_count]
    # Codes at the opposite end are not part of the range.
    while len(real) > 2 and _is_code_like(real[0]) and abs(real[0] - real[1]) > np.ptp(real[1:]):
        real, real_counts = real[1:], real_counts[1:]
    steps = np.abs(np.diff(real))
    gap = abs(codes[0] - real[-1])
    distance = gap / np.ptp(real)
    # Copies of a distant 999 are no evidence about a 97 that lies next to the real values.
    is_inner = np.abs(levels[-code_count:] - codes[0]) <= gap
    copy_count = int(counts[-code_count:][is_inner].sum())
    log_probability = -copy_count * math.log(max(gap / min(steps.min(), 1.0), 1.0))
    is_strong = _has_strong_code(levels[-code_count:][is_inner].tolist())
    if is_strong and distance > _DECISIVE_DISTANCE and abs(codes[0]) > 9:
        log_probability = min(log_probability, 2 * _EVIDENT_LOG_PROBABILITY)

    is_scale = real[0] in (0, 1) and len(real) < _MIN_REAL_VALUES and (steps == 1).all()
    is_far = distance > (_MIN_STRONG_DISTANCE if is_strong or is_scale else _MIN_WEAK_DISTANCE)
    is_far |= is_strong and log_probability < _DECISIVE_LOG_PROBABILITY
    # A tail fades out, whereas a scale ends abruptly.
    end_count = real_counts[-1]
    is_fading = end_count < _MIN_SCALE_END_COUNT or (
        end_count < _MIN_SCALE_END_SHARE * real_counts.sum()
        and copy_count < _MIN_SPIKE_RATIO * end_count
    )
    is_tail = is_fading and distance < 1 and gap < 10
    is_price_list = np.median(steps) > 1 and len(real) <= _MIN_REAL_VALUES and copy_count > 1
    is_price_list |= (
        np.mean(np.round(real * 100) % 100 == 99) > 0.5 or np.mean(real % 10 == 9) > 0.5
    )
    # A small negative number is ordinary among other negatives, and on a scale from -2 to 2.
    has_real_negatives = real[-1] < 0 and not _is_code_like(real[-1])
    is_signed_value = -9 < codes[0] < 0 and (has_real_negatives or -codes[-1] == real[0])
    if (is_price_list and distance < 100) or is_signed_value or log_probability == 0:
        return _Candidate(codes, 0.0, False)
    is_small_sample = real_counts.sum() < _MIN_REAL_VALUES
    if is_small_sample and distance < 1:
        return _Candidate(codes, 0.0, False)
    has_enough_values = copy_count > 1 or not is_small_sample
    if not is_far and distance < _MIN_STRONG_DISTANCE / 2:
        log_probability = 0.0
    return _Candidate(codes, log_probability, bool(is_far and has_enough_values and not is_tail))


def _is_spike(values: np.ndarray, code: float, table_codes: Collection[float]) -> bool:
    """Return whether `code` occurs far more often in `values` than the nearby values imply."""
    count = np.count_nonzero(values == code)
    if not count:
        return False
    real = values[np.isfinite(values) & ~np.isin(values, list(table_codes))]
    if len(real) < _MIN_REAL_VALUES:
        return False
    distances = np.abs(real - code)
    nearest = real[np.argpartition(distances, _NEIGHBOUR_COUNT - 1)[:_NEIGHBOUR_COUNT]]
    resolution = np.diff(np.unique(real)).min(initial=1.0)
    density = _NEIGHBOUR_COUNT / (2 * np.abs(nearest - code).max())
    neighbour_counts = [np.count_nonzero(real == code + offset) for offset in (-2, -1, 1, 2)]
    repeat_count = np.count_nonzero(real == nearest[np.abs(nearest - code).argmin()]) - 1
    expected = max(density * resolution, repeat_count, *neighbour_counts)
    if count <= _MIN_SPIKE_RATIO * expected:
        return False
    # The Chernoff bound on a Poisson tail.
    return bool(count - expected - count * math.log(count / expected) < _SPIKE_LOG_PROBABILITY)


def _replace_codes(table: Table, codes: Mapping[str, Collection[MissingCode]]) -> Table:
    if not codes:
        return table
    columns = dict(table.frame.items())
    missing_codes, coded_cells = dict(table.missing_codes), dict(table.coded_cells)
    for name in (name for name in codes if name in columns):
        values = columns[name]
        if (previous := coded_cells.pop(name, None)) is not None:
            values = values.copy()
            values.iloc[previous.index] = previous.to_numpy()
        missing_codes[name] = tuple(dict.fromkeys(codes[name]))
        if is_numeric(values):
            numbers = values.to_numpy(dtype=float, na_value=np.nan)
            is_code = np.isin(numbers, [code for code in codes[name] if not isinstance(code, str)])
            columns[name] = downcast_integers(np.where(is_code, np.nan, numbers))
        else:
            is_code = values.astype("str").isin(list(map(format_code, codes[name]))).to_numpy()
            columns[name] = values.mask(is_code)
        if is_code.any():
            coded_cells[name] = values.iloc[np.flatnonzero(is_code)]
    frame = pd.DataFrame(columns, copy=False)
    missing_codes = {name: found for name, found in missing_codes.items() if found}
    return replace(table, frame=frame, missing_codes=missing_codes, coded_cells=coded_cells)


def _format_codes(codes: Mapping[str, Collection[MissingCode]]) -> str:
    distinct = sorted({code for found in codes.values() for code in found}, key=format_code)
    values = (quote(code) if isinstance(code, str) else format_code(code) for code in distinct)
    return f"{format_list(values)} in {format_list(map(quote, codes), 4)}"
