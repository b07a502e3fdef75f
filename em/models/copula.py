"""`GaussianCopula`: a latent normal behind skewed, ordinal, binary, nominal and censored columns.

This module turns a table into cell bounds and margins, and `latent_normal` fits them.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from em.engine.cells import Data, describe_column, encode_categories
from em.engine.censored_cells import holds_numbers, parse_bounds
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput, Model, Observations
from em.engine.monte_carlo import validate_draws
from em.engine.params import Array
from em.engine.problem import Problem
from em.engine.support import TableSupport
from em.errors import DataError
from em.models.latent_normal import LatentNormal
from em.models.margin_selection import ColumnType, select_margins
from em.models.margins import Margin, NominalMargin, dump_margins, load_margins
from em.models.registry import register_model
from em.preprocessing.categories import count_ordered_categories, list_categories
from em.preprocessing.collinearity import find_linear_relations
from em.preprocessing.outliers import find_outlier_cells

MAX_DIMENSIONS = 200  # An unordered column takes one for each category after its first.
MAX_COLLINEARITY_ROWS = 20_000


@register_model
@dataclass(frozen=True)
class GaussianCopula(Model):
    """Each column is a monotone function of a normal variable, and those are jointly normal.

    Text, boolean and `pd.Categorical` columns are categories: ordered if the dtype or the words
    ("never" to "always") say so, and otherwise unordered. Cells such as "<0.5" are censored.
    `mean` and `covariance` are those of the latent variables. The fit is always by Monte Carlo EM,
    with `draws` draws for each cell; by default their number grows as the run settles.
    """

    title = "a Gaussian copula"
    has_groups = False

    draws: int | None = None
    monte_carlo: bool = field(default=True, init=False, repr=False)
    k: int = field(default=1, init=False, repr=False)

    def __post_init__(self) -> None:
        validate_draws(self.draws)

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        frame = fit_input.frame
        weights = np.ones(len(frame)) if fit_input.weights is None else fit_input.weights
        used = weights > 0
        categories, column_types = _find_categories(fit_input)
        bounds: dict[Hashable, Array] = {}
        excluded: dict[Hashable, str] = {}
        outlier_cells: list[tuple[int, Hashable]] = []
        for name, column in frame.items():
            if column_types[name] != "numeric" and name not in categories:
                excluded[name] = "it is the same in every row" if column.count() else "it is empty"
                continue
            cells = _encode_column(column, categories.get(name))
            if name not in categories and not fit_input.keep_outliers:
                # Censored cells count at their limits, but are never outliers themselves.
                limits = np.where(np.isinf(cells[0]), cells[1], cells[0])
                rows = find_outlier_cells(limits, fit_input.weights)
                rows = [row for row in rows if cells[0, row] == cells[1, row]]
                cells[:, rows] = np.nan
                outlier_cells += [(row, name) for row in rows]
            if reason := _explain_exclusion(cells[:, used]):
                excluded[name] = reason
            else:
                bounds[name] = cells
        if not bounds:
            name, reason = next(iter(excluded.items()))
            message = f"The {describe_column(name)} cannot be fitted: {reason}."
            raise DataError(f"{message} Choose another column.", column=name)

        support = _infer_support(frame.columns, bounds, categories, used)
        _deduce_cells(support, frame.columns, bounds)
        lower, upper = np.stack(list(bounds.values()), axis=1)
        types = [column_types[name] for name in bounds]
        indices = [list(bounds).index(frame.columns[index]) for index in support.columns]
        related = [[indices[i] for i in relation.indices] for relation in support.relations]
        margins = select_margins(lower[:, used], upper[:, used], weights[used], types, related)
        if (dimension_count := sum(margin.width for margin in margins)) > MAX_DIMENSIONS:
            raise DataError(
                f"These columns and their categories make {dimension_count} variables, and the "
                f"limit is {MAX_DIMENSIONS}. Leave out a column with many categories.",
                parameter="data",
            )
        encoding = replace(
            Encoding.make_identity(frame[list(bounds)]),
            inputs=tuple(frame.columns),
            categories={name: labels for name, labels in categories.items() if name in bounds},
            details={**dump_margins(margins), **support.dump()},
        )
        values = np.concatenate([lower, upper])
        return EncodedData(encoding, values, excluded, outlier_cells=tuple(outlier_cells))

    def encode_rows(self, encoding: Encoding, rows: Data) -> Array:
        """Return every column's lower bounds and then their upper bounds, (2 × columns, rows)."""
        columns = encoding.select(rows).items()
        cells = [_encode_column(column, encoding.categories.get(name)) for name, column in columns]
        return np.concatenate(np.stack(cells, axis=1))

    def bind(self, encoding: Encoding, observations: Observations) -> Problem:
        if observations.sequences is not None or observations.covariates is not None:
            raise DataError("A Gaussian copula takes neither sequence IDs nor covariates.")
        margins, values = load_margins(encoding), observations.values
        return LatentNormal(
            margins,
            lower=values[: len(margins)],
            upper=values[-len(margins) :],
            sample_weight=(
                np.ones(values.shape[1]) if observations.weights is None else observations.weights
            ),
            labels=_label_dimensions(encoding, margins),
            is_categorical=[name in encoding.categories for name in encoding.columns],
        )


def _find_categories(
    fit_input: FitInput,
) -> tuple[dict[Hashable, tuple[Any, ...]], dict[Hashable, ColumnType]]:
    """Return the categories of each categorical column that varies, and every column's type."""
    categories: dict[Hashable, tuple[Any, ...]] = {}
    types: dict[Hashable, ColumnType] = {}
    for name, column in fit_input.frame.items():
        types[name] = "numeric" if holds_numbers(column) else "nominal"
        if types[name] == "nominal" and column.nunique() > 1:
            categories[name] = labels = list_categories(column)
            if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
                types[name] = "ordinal"
            elif isinstance(labels[0], str):
                is_ordered = count_ordered_categories(labels) == len(labels)
                types[name] = "ordinal" if is_ordered else "nominal"
    return categories, types


def _encode_column(column: pd.Series, categories: tuple[Any, ...] | None) -> Array:
    """Return the cell bounds (2, rows)."""
    if categories is None:
        return np.array(parse_bounds(column))
    return np.tile(encode_categories(column, categories), (2, 1))


def _explain_exclusion(cells: Array) -> str:
    lower, upper = cells
    exact = lower[lower == upper]
    if len(exact) and exact.min() < exact.max():
        return ""
    if np.isinf(cells).any():
        return "it has too few measured values beside its limits"
    return "it is the same in every row" if len(exact) else "it is empty"


def _infer_support(
    inputs: pd.Index,
    bounds: dict[Hashable, Array],
    categories: dict[Hashable, tuple[Any, ...]],
    used: Array,
) -> TableSupport:
    numeric = {name: cells[:, used] for name, cells in bounds.items() if name not in categories}
    stride = 1 + used.sum() // MAX_COLLINEARITY_ROWS
    sample = pd.DataFrame(
        {
            name: np.where(low == high, low, np.nan)[::stride]
            for name, (low, high) in numeric.items()
        }
    )
    relations = find_linear_relations(sample) if len(numeric) > 1 else []
    return TableSupport.infer(list(inputs), numeric, [each.column for each in relations])


def _deduce_cells(support: TableSupport, inputs: pd.Index, bounds: dict[Hashable, Array]) -> None:
    """Make exact, in place, each missing cell that a total determines."""
    if not support.relations:
        return
    columns = [bounds[inputs[index]] for index in support.columns]
    exact = np.array([np.where(lower == upper, lower, np.nan) for lower, upper in columns])
    for cells, deduced in zip(columns, support.deduce(exact), strict=True):
        np.copyto(cells, deduced, where=np.isnan(cells))


def _label_dimensions(encoding: Encoding, margins: list[Margin]) -> tuple[str, ...]:
    labels: list[str] = []
    for name, margin in zip(encoding.columns, margins, strict=True):
        if not isinstance(margin, NominalMargin):
            labels.append(str(name))
        elif categories := encoding.categories.get(name):
            labels += [f"{name}: {categories[int(level)]}" for level in margin.levels[1:]]
        else:
            labels += [f"{name}: {level:g}" for level in margin.levels[1:]]
    return tuple(labels)
