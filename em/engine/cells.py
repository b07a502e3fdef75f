"""A user's columns as float arrays, with errors that name the cell at fault."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from em.engine.params import Array
from em.errors import DataError

type Data = pd.DataFrame | pd.Series | Array | list[Any]

MAX_MAGNITUDE = 1e150  # Beyond this a variance overflows a float.
MAX_COUNT = 1e12
MAX_POSITIONAL_NAME = 1000  # A larger integer column name is a label, such as a year.


class Scale(NamedTuple):
    forward: Callable[[Array], Array]
    back: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]  # log d(scaled)/d(original), from the scaled value


SCALES = {
    "log": Scale(np.log, np.exp, np.negative),
    "arcsinh": Scale(np.arcsinh, np.sinh, lambda y: np.log(2) - np.logaddexp(y, -y)),
}


def describe_column(column: Hashable) -> str:
    """Return a column's name for a message. The columns of an array have only their indices."""
    if isinstance(column, int | np.integer) and column < MAX_POSITIONAL_NAME:
        return f"column {int(column) + 1}"
    return f"column “{column}”"


def to_frame(data: Data) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)
    else:
        try:
            frame = pd.DataFrame(data, copy=False)
        except (ValueError, TypeError) as error:
            message = "The data must be a table of rows and columns."
            raise DataError(message, parameter="data") from error
    if frame.columns.has_duplicates:
        duplicate = frame.columns[frame.columns.duplicated()][0]
        raise DataError(
            f"The {describe_column(duplicate)} appears twice. Choose each column once.",
            column=duplicate,
        )
    return frame


def raise_for_invalid_cells(invalid_mask: Array, column: pd.Series, advice: str) -> None:
    """Raise a DataError that names the first cell of `column` in `invalid_mask`, if any."""
    if not np.count_nonzero(invalid_mask):
        return
    index = int(invalid_mask.argmax())
    value = column.iloc[index]
    text = f"{value:.12g}" if isinstance(value, int | float | np.number) else f"“{str(value)[:40]}”"
    raise DataError(
        f"Row {index + 1} of {describe_column(column.name)} holds {text}. {advice}",
        column=column.name,
        row=index + 1,
        value=value,
    )


def parse_floats(column: pd.Series, scale: str | None = None) -> Array:
    """Return `column` as floats on `scale`, a key of SCALES, with NaN for a missing cell."""
    if column.dtype.kind in "mMc":
        raise DataError(
            f"The {describe_column(column.name)} does not hold plain numbers. Leave it out.",
            column=column.name,
        )
    if column.dtype.kind in "fiub":
        values = np.ascontiguousarray(column, float)
    else:
        values = pd.to_numeric(column.astype(str), errors="coerce").to_numpy(float, na_value=np.nan)
        is_text = np.isnan(values) & column.notna().to_numpy()
        advice = "That is not a number. Correct it, or leave the column out."
        raise_for_invalid_cells(is_text, column, advice)
    is_too_large = (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)
    advice = "That is too large to fit. Correct it or empty the cell."
    raise_for_invalid_cells(is_too_large, column, advice)
    if scale is None:
        return values
    if scale not in SCALES:
        raise DataError(
            f"There is no scale “{scale}”. Choose {' or '.join(SCALES)}.",
            parameter="scales",
            value=scale,
        )
    if scale == "log":
        advice = "A log scale needs values above zero. Use arcsinh instead."
        raise_for_invalid_cells(values <= 0, column, advice)
    return SCALES[scale].forward(values)


def parse_counts(column: pd.Series) -> Array:
    """Return `column` as floats, which must be whole numbers from 0 to MAX_COUNT or missing."""
    values = parse_floats(column)
    is_invalid = (values < 0) | (values > MAX_COUNT) | (abs(values - values.round()) > 0)
    advice = "A count must be a whole number from 0 to a trillion. Correct it."
    raise_for_invalid_cells(is_invalid, column, advice)
    return values


def encode_categories(column: pd.Series, categories: tuple[Any, ...]) -> Array:
    """Return each cell's index in `categories` as a float, with NaN for a missing cell."""
    cell_codes, distinct_values = pd.factorize(column)
    index_by_label = {format_category(category): i for i, category in enumerate(categories)}
    indices = [index_by_label.get(format_category(value), -1) for value in distinct_values]
    codes = np.array([*indices, np.nan])[cell_codes]  # factorize gives -1 for a missing cell.
    advice = "The model has not seen that answer. Correct it or empty the cell."
    raise_for_invalid_cells(codes == -1, column, advice)
    return codes


def format_category(value: Any) -> str:
    """Return one spelling for a category, whether it came as 1, 1.0 or "1"."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value).strip()
