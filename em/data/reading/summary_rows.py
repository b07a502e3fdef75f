"""Detecting rows that hold totals or statistics of the data rows.

A company can be called Total and a person Max, so a label only nominates a row. Its numbers or
its position outside the table must confirm it.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

import numpy as np

from em.data.reading.columns import ParsedCells
from em.data.reading.grid import match_cells

_TOTAL_LABEL = (
    r"(?i:(?:.* )?(?:sub-?)?(?:totals?|totale|totaal|sum|summe|somme|suma|soma|summa|gesamt\S*"
    r"|insgesamt|zwischensumme|razem|celkem|итого|всего|сумма|合计|合計|总计|计|σ|∑)(?:[ :(].*)?)"
)
_STATISTIC_LABEL = (
    r"(?i:(?:all|overall|mean|average|avg|median|min|max|minimum|maximum|sd|st\.? ?d\.? ?(?:ev)?"
    r"|standard deviation|count|mittelwert|durchschnitt|moyenne|media|promedio|среднее|平均)[.:]?)"
)
_MOMENTS: tuple[Callable[[np.ndarray], float], ...] = (np.mean, np.std, partial(np.std, ddof=1))
_OTHER_STATISTICS: tuple[Callable[[np.ndarray], float], ...] = (np.min, np.max, np.median, len)
_MAX_LABELLED_ROWS = 10_000
_MAX_BLOCK_ROWS = 20
_SUM_TOLERANCE = 2e-3
_MAX_COINCIDENCE_PROBABILITY = 0.005
_MIN_SUMMED_TERMS = 4


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def find_summary_rows(
    columns: list[ParsedCells], decimal_marks: dict[str, str], file_rows: np.ndarray
) -> np.ndarray:
    """Return the indices of totals, subtotals and statistics.

    Args:
        columns: The parsed columns, each of length row_count.
        decimal_marks: The decimal mark of each numeric column.
        file_rows: Shape (row_count,), each row's index in the file.
    """
    row_count = len(file_rows)
    numeric = [
        column.numbers.resolve(decimal_marks[column.name])[0]
        for column in columns
        if column.numbers
    ]
    if not numeric or row_count < 2:
        return np.arange(0)
    is_labelled, is_total = _match_labels(columns, row_count)
    if is_labelled.all():
        return np.arange(0)
    is_summary = np.zeros(row_count, dtype=bool)
    totals = np.flatnonzero(is_total).tolist()
    for row, previous in zip(totals, [-1, *totals], strict=False):
        # A subtotal of one row is only credible after another subtotal.
        if row - previous > 2 or (previous >= 0 and is_summary[previous]):
            is_summary[row] = _is_sum(numeric, row, slice(previous + 1, row))
    data_rows = np.flatnonzero(~is_labelled)
    leading = np.arange(data_rows[0])[:_MAX_BLOCK_ROWS]
    trailing = np.arange(data_rows[-1] + 1, row_count)[-_MAX_BLOCK_ROWS:]
    for block in (leading, trailing):
        for row in block:
            is_summary[row] |= _is_sum(numeric, row, data_rows) or any(
                _compute_coincidence(numeric, row, data_rows, moment) < _MAX_COINCIDENCE_PROBABILITY
                for moment in _MOMENTS
            )
        matching = [
            row
            for row in block
            if any(
                np.isfinite(_compute_coincidence(numeric, row, data_rows, statistic))
                for statistic in (*_MOMENTS, *_OTHER_STATISTICS)
            )
        ]
        # One row may equal a maximum by chance, but not beside another summary.
        if is_summary[block].any() or len(matching) > 1:
            is_summary[matching] = True
    if len(trailing):
        is_outside = file_rows[trailing] - file_rows[trailing - 1] > 1
        if columns[0].numbers:
            is_outside |= np.isin(trailing, columns[0].unparsed_rows)
        is_summary[trailing] |= np.logical_or.accumulate(is_outside)
        is_summary[-1] |= is_total[-1] and _exceeds_sum(numeric, data_rows)
    else:
        is_summary[-1] = is_last_row_sum(numeric)
    return np.flatnonzero(is_summary)


def _match_labels(columns: list[ParsedCells], row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the rows labelled as any summary, and as a total."""
    is_labelled, is_total = np.zeros((2, row_count), dtype=bool)
    for column in columns:
        rows = column.unparsed_rows if column.numbers else np.arange(row_count)
        rows = rows[match_cells(column.cells[rows].text, f"{_TOTAL_LABEL}|{_STATISTIC_LABEL}")]
        if not 0 < len(rows) <= min(_MAX_LABELLED_ROWS, row_count // 2 + 3):
            continue
        text = column.cells[rows].text
        has_total_label = match_cells(text, _TOTAL_LABEL)
        # A statistic's label that recurs is a category, such as the grade Average.
        _, inverse, counts = np.unique(text.to_pylist(), return_inverse=True, return_counts=True)
        is_labelled[rows[has_total_label | (counts[inverse] == 1)]] = True
        is_total[rows[has_total_label]] = True
    return is_labelled, is_total


def _pair_with_data(
    numeric: list[np.ndarray], row: int, data_rows: slice | np.ndarray
) -> list[tuple[float, np.ndarray]]:
    """Return (the value in `row`, the finite values in `data_rows`) for each column with both."""
    pairs = [(values[row], values[data_rows]) for values in numeric if np.isfinite(values[row])]
    return [(value, data[np.isfinite(data)]) for value, data in pairs if np.isfinite(data).any()]


def _is_sum(numeric: list[np.ndarray], row: int, data_rows: slice | np.ndarray) -> bool:
    """Return whether `row` holds the sum of `data_rows` in at least half of its columns."""
    matches = [
        value != 0 and abs(value - data.sum()) <= _SUM_TOLERANCE * abs(value)
        for value, data in _pair_with_data(numeric, row, data_rows)
    ]
    return bool(matches) and sum(matches) >= len(matches) / 2


def _exceeds_sum(numeric: list[np.ndarray], data_rows: np.ndarray) -> bool:
    """Return whether the last row is a total that is stale, or that covers unlisted rows too."""
    matches = [
        len(data) > _MIN_SUMMED_TERMS
        and data.min() >= 0
        and value > max(data.sum() / 2, 2 * data.max())
        for value, data in _pair_with_data(numeric, -1, data_rows)
    ]
    return bool(matches) and sum(matches) >= len(matches) / 2


def _compute_coincidence(
    numeric: list[np.ndarray],
    row: int,
    data_rows: np.ndarray,
    statistic: Callable[[np.ndarray], float],
) -> float:
    """Return the probability that a data row equals `statistic` in every column, as `row` does.

    Values are compared at the precision written. The result is infinite if `row` differs.
    """
    pairs = _pair_with_data(numeric, row, data_rows)
    probability = 1.0 if pairs else np.inf
    for value, data in pairs:
        exponent = int(Decimal(f"{value:.10g}").as_tuple().exponent)
        precision = 10.0 ** min(exponent, 0)
        if len(data) < 2 or not abs(value - statistic(data)) <= 0.51 * precision:
            return np.inf
        probability *= min(1.0, precision / (2 * data.std()))
    return probability


@np.errstate(over="ignore", invalid="ignore")
def is_last_row_sum(numeric: list[np.ndarray]) -> bool:
    """Return whether every number in the last row is its column's sum, beyond coincidence."""
    columns = [values for values in numeric if np.isfinite(values[-1])]
    if not all(np.isclose(np.nansum(values[:-1]), values[-1], 1e-9, 0) for values in columns):
        return False
    addition_count = sum(np.count_nonzero(np.nan_to_num(values[:-1])) - 1 for values in columns)
    is_distinctive = any(abs(values[-1]) > 20 or values[-1] % 1 for values in columns)
    return bool(addition_count >= _MIN_SUMMED_TERMS) and is_distinctive
