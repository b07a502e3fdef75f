"""Categorical columns: their categories in order, and the columns that add nothing."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from em.engine.cells import describe_column, format_category
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.errors import DataError
from em.preprocessing.redundancy import find_redundant_categories, sample_rows
from em.rating_scales import rank_answers

MAX_CATEGORIES = 50


def encode_categorical_columns(fit_input: FitInput) -> EncodedData:
    """Encode every column as categories, excluding constant and redundant columns.

    `details["implications"]` lists each single category that another column determines, as
    [column index, category code, parent column index, [parent category codes]].
    """
    frame = fit_input.frame
    categories: dict[Hashable, tuple[Any, ...]] = {}
    excluded: dict[Hashable, str] = {}
    for name, column in frame.items():
        labels = list_categories(column)
        if len(labels) > 1:
            categories[name] = labels
        else:
            excluded[name] = "it is the same in every row" if labels else "it is empty"
    if not categories:
        raise DataError("No chosen column has two different answers. Choose other columns.")

    values = Encoding.make_identity(frame, categories).encode(frame)
    rows, sample_weight = sample_rows(len(frame), fit_input.weights)
    codes = dict(zip(categories, values[:, rows], strict=True))
    duplicates, implications = find_redundant_categories(codes, sample_weight)
    if duplicates:
        values = values[[name not in duplicates for name in categories]]
    for name, parent in duplicates.items():
        excluded[name] = f"it can be worked out from {describe_column(parent)}"
        del categories[name]
    encoding = Encoding.make_identity(frame, categories)
    if implications:
        index_of = encoding.columns.index
        records = [
            [index_of(column), category, index_of(parent), list(parent_categories)]
            for column, category, parent, parent_categories in implications
        ]
        encoding = replace(encoding, details={"implications": records})
    return EncodedData(encoding, values, excluded)


def list_categories(column: pd.Series) -> tuple[Any, ...]:
    """Return the distinct values: numbers by size, rating labels by rank, other text sorted."""
    distinct = column.array.unique().dropna()
    if len(distinct) > MAX_CATEGORIES:
        raise DataError(
            f"The {describe_column(column.name)} has {len(distinct):,} different answers, and at "
            f"most {MAX_CATEGORIES} can be fitted. Leave it out, or treat it as a measurement.",
            column=column.name,
        )
    if isinstance(distinct, pd.Categorical) and distinct.ordered:
        return tuple(format_category(value) for value in distinct.sort_values())
    labels = sorted({format_category(value) for value in distinct})
    if numbers := _parse_numbers(labels):
        return tuple(int(number) if number.is_integer() else number for number in sorted(numbers))
    return tuple(dict.fromkeys([*rank_answers(labels), *labels]))


def _parse_numbers(labels: list[str]) -> list[float]:
    """Return `labels` as finite numbers; empty unless each is its number's standard spelling."""
    try:
        numbers = list(map(float, labels))
    except ValueError:
        return []
    is_standard = np.isfinite(numbers).all() and list(map(format_category, numbers)) == labels
    return numbers if is_standard else []


def count_ordered_categories(categories: tuple[Any, ...]) -> int:
    """Return how many of `categories`, from the first, run from low to high."""
    return len(rank_answers(list(categories)) if isinstance(categories[0], str) else categories)
