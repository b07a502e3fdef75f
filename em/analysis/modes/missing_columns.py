"""Which columns the Missing values mode fits, in what form, and whether they call for a copula."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from em.analysis.censoring import get_censoring_bounds
from em.data import Selection, Table
from em.engine.model import EncodedData
from em.engine.support import TableSupport
from em.errors import DataError
from em.inference.censored import mark_censored_cells
from em.models.copula import MAX_DIMENSIONS
from em.models.margins import ContinuousMargin, load_margins
from em.preprocessing.categories import MAX_CATEGORIES

MIN_ROWS_PER_DIMENSION = 4


def select_numeric_columns(table: Table, selection: Selection) -> Selection:
    """Return `selection` without the text columns, which a normal cannot fit."""
    columns = tuple(name for name in selection.columns if table.frame[name].dtype.kind in "fiub")
    if selection.columns and not columns:
        message = "The plain normal model needs a column of numbers. Choose one, or another model."
        raise DataError(message, parameter="copula")
    return replace(selection, columns=columns)


def select_copula_columns(table: Table, selection: Selection) -> Selection:
    """Drop the columns with most categories from `selection`, until the rows support the rest."""
    widths = {
        name: table.frame[name].nunique() - 1
        for name in selection.columns
        if table.frame[name].dtype.kind == "O" or table.kinds[name] == "category"
    }
    row_count = table.frame[selection.frequency].sum() if selection.frequency else len(table.frame)
    excess: float = len(selection.columns) + sum(widths.values()) - len(widths)
    excess -= min(MAX_DIMENSIONS, row_count / MIN_ROWS_PER_DIMENSION)
    columns = list(selection.columns)
    for name in sorted(widths, key=widths.__getitem__, reverse=True):
        if len(columns) > 1 and (excess > 0 or widths[name] >= MAX_CATEGORIES):
            columns.remove(name)
            excess -= widths[name]
    return replace(selection, columns=tuple(columns))


def prepare_copula_frame(
    table: Table, columns: Iterable[str], censored: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Return the table's frame with `censored` cells marked, and numeric codes as categories."""
    frame = mark_censored_cells(table.frame, *get_censoring_bounds(table, censored))
    for name in columns:
        column = frame[name]
        if table.kinds[name] == "category" and column.dtype.kind in "fiu" and column.nunique() > 2:
            frame[name] = column.astype("category")
    return frame


def list_copula_reasons(encoded: EncodedData, data: pd.DataFrame) -> list[str]:
    """Return what a normal would misdescribe in `data`, as nouns for a notice.

    `encoded` is `GaussianCopula`'s encoding of `data`.
    """
    encoding, reasons = encoded.encoding, {}
    lower, upper = encoded.values.reshape(2, len(encoding.columns), -1)
    for index, (name, margin) in enumerate(
        zip(encoding.columns, load_margins(encoding), strict=True)
    ):
        if name in encoding.categories:
            reasons[name] = "categories"
        elif (lower[index] < upper[index]).any():
            reasons[name] = "limits"
        elif not isinstance(margin, ContinuousMargin):
            reasons[name] = "ratings"
        elif not margin.is_normal:
            reasons[name] = "skewed or uneven shapes"
    support = TableSupport.load(encoding)
    for relation in support.relations:
        *parts, total = (encoding.inputs[support.columns[index]] for index in relation.indices)
        if (data[total].notna() & data[parts].isna().any(axis=1)).any():
            reasons.setdefault(total, "totals")
    return sorted(set(reasons.values()))
