"""The layouts of binomial data, and their reduction to heads and tosses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from em.data.reading.patterns import TOSS_SEQUENCE
from em.data.series import has_at_most_distinct, is_numeric
from em.errors import DataError

type LayoutKind = Literal["heads_tosses", "successes_failures", "strings", "wide", "long", "fixed"]

LAYOUT_TITLES: dict[LayoutKind, str] = {
    "heads_tosses": "Heads and tosses",
    "successes_failures": "Successes and failures",
    "strings": "Runs such as HTTH or 0110",
    "wide": "One column per toss",
    "long": "One row per toss",
    "fixed": "Heads out of a fixed number",
}
_HEADS_WORDS = {"1", "1.0", "h", "head", "heads", "y", "yes", "true", "success", "hit", "win"}
_HEADS_WORDS |= {"pass", "passed", "ok", "good", "correct"}
_TAILS_WORDS = {"0", "0.0", "tail", "tails", "n", "no", "false", "f", "failure", "miss", "loss"}
_TAILS_WORDS |= {"fail", "failed", "defective", "bad", "wrong", "incorrect"}


@dataclass(frozen=True)
class CoinLayout:
    """The columns that hold the tosses.

    `columns` is (heads, tosses), (successes, failures), (runs,), one name per toss,
    (toss, batch) or (heads,), in the order of `LayoutKind`. The last needs `tosses`.
    """

    kind: LayoutKind
    columns: tuple[str, ...]
    tosses: int | None = None


@dataclass(frozen=True, eq=False)
class CoinCounts:
    """`frame` has the heads and tosses, and `rows` each input row's index in `frame`."""

    frame: pd.DataFrame
    rows: np.ndarray

    @property
    def first_rows(self) -> np.ndarray:
        """For each row of `frame`, the index of its first input row."""
        return np.unique(self.rows, return_index=True)[1]


def count_coin_outcomes(frame: pd.DataFrame, layout: CoinLayout) -> CoinCounts:
    """Reduce a layout to two columns. A row with no tosses is missing in both."""
    columns = [frame[name] for name in layout.columns]
    required_count = {"strings": 1, "fixed": 1, "wide": max(len(columns), 1)}.get(layout.kind, 2)
    if len(columns) != required_count or len(set(layout.columns)) != required_count:
        raise DataError(
            f"“{LAYOUT_TITLES[layout.kind]}” needs {required_count} different column(s)."
        )
    rows = np.arange(len(frame))
    column_names = ["heads", "tosses"]
    match layout.kind:
        case "heads_tosses":
            heads, tosses = map(_parse_counts, columns)
            column_names = list(layout.columns)
        case "successes_failures":
            heads, tails = map(_parse_counts, columns)
            tosses = heads + tails
            column_names = _get_column_names(layout.columns[0])
        case "fixed":
            heads = _parse_counts(columns[0])
            tosses = np.full(len(heads), float(layout.tosses or 0))
            column_names = _get_column_names(layout.columns[0])
        case "strings":
            heads, tosses = _count_sequence_outcomes(columns[0])
        case "wide":
            outcomes = np.array([_parse_outcomes(column) for column in columns])
            heads, tosses = np.nansum(outcomes, axis=0), np.isfinite(outcomes).sum(axis=0)
            column_names = _get_column_names(_get_heads_word(columns[0], outcomes[0]))
        case "long":
            outcomes = _parse_outcomes(columns[0])
            _raise_for_invalid_cells(
                columns[1], columns[1].isna().to_numpy(), "Every toss needs a batch."
            )
            rows = pd.factorize(columns[1])[0]
            heads = np.bincount(rows, np.nan_to_num(outcomes))
            tosses = np.bincount(rows, np.isfinite(outcomes))
            column_names = _get_column_names(_get_heads_word(columns[0], outcomes))
    if (invalid_rows := np.flatnonzero(heads > tosses)).size:
        row = invalid_rows[0]
        raise DataError(
            f"Row {row + 1} has {heads[row]:.0f} heads in “{layout.columns[0]}” but only "
            f"{tosses[row]:.0f} tosses. Correct the row, or check which column is which."
        )
    counts = np.column_stack([heads, tosses]).astype(float)
    counts[np.isnan(heads) | ~(tosses > 0)] = np.nan
    return CoinCounts(pd.DataFrame(counts, columns=column_names), rows)


def is_toss_column(column: pd.Series) -> bool:
    """Return whether each cell is one toss: H or T, 1 or 0, yes or no."""
    if not has_at_most_distinct(column, 6):
        return False
    spellings = {str(value).strip().lower() for value in column.dropna().unique()}
    return bool(spellings) and spellings <= {*_HEADS_WORDS, *_TAILS_WORDS, "t"}


def _get_heads_word(column: pd.Series, outcomes: np.ndarray) -> str:
    word = str(column.iloc[int((outcomes == 1).argmax())]).strip()
    return word if word.lower() in _HEADS_WORDS and word.isalpha() else "heads"


def _get_column_names(heads: str) -> list[str]:
    """Return the two column names. The table's word for heads, such as Pass, names the rate."""
    return ["heads", "tosses"] if heads.lower() in ("h", "head", "heads") else [heads, "trials"]


def _parse_counts(column: pd.Series) -> np.ndarray:
    if not is_numeric(column):
        raise DataError(f"The column “{column.name}” holds text. Choose a column of counts.")
    values = column.to_numpy(dtype=float)
    is_invalid = np.isinf(values) | (values < 0) | (values > np.floor(values))
    _raise_for_invalid_cells(column, is_invalid, "Counts must be whole numbers from 0 up.")
    return values


def _count_sequence_outcomes(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    if is_numeric(column):
        raise DataError(
            f"The column “{column.name}” holds numbers, which lose their leading zeros. "
            "Save the runs as text, or write them with H and T."
        )
    runs = column.astype("str").fillna("").str.strip().str.upper()
    is_invalid = ~runs.str.fullmatch(TOSS_SEQUENCE) & (runs != "")
    _raise_for_invalid_cells(
        column, is_invalid.to_numpy(), "Write a run with H and T only, or with 1 and 0 only."
    )
    heads, tails = (runs.str.count(side).to_numpy(dtype=float) for side in ("[H1]", "[T0]"))
    return heads, heads + tails


def _parse_outcomes(column: pd.Series) -> np.ndarray:
    """Return 1 for heads, 0 for tails and NaN for a missing value."""
    codes, values = pd.factorize(column)
    spellings = [str(value).strip().lower() for value in values]
    outcome_by_word = dict.fromkeys(_HEADS_WORDS, 1.0) | dict.fromkeys(_TAILS_WORDS, 0.0)
    outcome_by_word["t"] = float("f" in spellings)  # Beside F, T is true; otherwise it is tails.
    outcomes = np.array([*(outcome_by_word.get(word, -1.0) for word in spellings), np.nan])[codes]
    _raise_for_invalid_cells(
        column, outcomes < 0, "Write each toss as H or T, 1 or 0, or yes or no."
    )
    return outcomes


def _raise_for_invalid_cells(column: pd.Series, is_invalid: np.ndarray, advice: str) -> None:
    if is_invalid.any():
        row = int(is_invalid.argmax())
        cell = column.iloc[row]
        found = "is empty" if pd.isna(cell) else f"holds “{str(cell)[:40]}”"
        message = f"Row {row + 1} of “{column.name}” {found}. {advice}"
        raise DataError(message, column=column.name, row=row + 1, value=cell)
