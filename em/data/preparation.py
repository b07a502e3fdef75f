"""The user's changes to a table before any fit: types, codes, scale scores and row filters."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from em.data.kinds import QUANTITATIVE_TYPES, TYPE_TITLES
from em.data.metadata import ColumnMetadata, ColumnType, MissingCode
from em.data.missing_codes import set_missing_codes
from em.data.reading.columns import force_numbers
from em.data.reading.grid import format_cell_count, quote
from em.data.row_filters import RowFilter
from em.data.scale_scores import ScaleScore
from em.data.series import downcast_integers, has_at_most_distinct, is_count, is_numeric
from em.data.table import Table
from em.errors import DataError
from em.rating_scales import rank_answers
from em.text import format_list

_CACHE_KEY = "prepared table"


@dataclass(frozen=True)
class Preparation:
    """Changes to a table, applied in the order of the fields. It is a JSON value.

    Attributes:
        blank_values: By column, the value that an empty cell stands for, as in a checkbox.
        value_labels: By column, (number, label) pairs, for converting between the two.
        column_types: By column, a type that replaces the inferred one.
        missing_codes: By column, all of its missing-value codes. An empty tuple keeps every value.
        scale_scores: Columns to add.
        row_filters: Conditions that a row must all meet.
    """

    blank_values: dict[str, float | str] = field(default_factory=dict)
    value_labels: dict[str, tuple[tuple[float, str], ...]] = field(default_factory=dict)
    column_types: dict[str, ColumnType] = field(default_factory=dict)
    missing_codes: dict[str, tuple[MissingCode, ...]] = field(default_factory=dict)
    scale_scores: tuple[ScaleScore, ...] = ()
    row_filters: tuple[RowFilter, ...] = ()

    def __post_init__(self) -> None:
        codes = {name: tuple(map(_to_code, found)) for name, found in self.missing_codes.items()}
        object.__setattr__(self, "missing_codes", codes)

    def describe(self) -> list[str]:
        """Return a sentence on each scale score, and one on the row filters."""
        sentences = [f"{score}." for score in self.scale_scores]
        if self.row_filters:
            conditions = format_list(self.row_filters, len(self.row_filters))
            sentences.append(f"Only rows where {conditions} are used.")
        return sentences

    def __hash__(self) -> int:
        return hash((self.scale_scores, self.row_filters))


def _to_code(code: MissingCode) -> MissingCode:
    return code if isinstance(code, str) else float(code)


def prepare_table(table: Table, preparation: Preparation) -> Table:
    """Return `table` with `preparation` applied, in place of any earlier preparation.

    The most recent result is cached on the source table.

    Raises:
        DataError: If `preparation` names an absent column, or cannot apply to its values.
    """
    if table.preparation == preparation and table.unfiltered is not None:
        return table
    table = table.source or table
    if preparation == Preparation():
        return table
    prepared: Table | None = table._cache.get(_CACHE_KEY)
    if prepared and prepared.preparation == preparation:
        return prepared
    changed = [
        *preparation.blank_values,
        *preparation.value_labels,
        *preparation.column_types,
        *preparation.missing_codes,
    ]
    _require_columns(table, changed)
    digest = hashlib.sha256(repr((table.digest, preparation)).encode()).hexdigest()
    prepared = replace(table, digest=digest, source=table, preparation=preparation, link={})
    if preparation.column_types or preparation.scale_scores:
        prepared = replace(prepared, selections={}, truth=None)
    for name, value in preparation.blank_values.items():
        prepared = _fill_blanks(prepared, name, value)
    for name, labels in preparation.value_labels.items():
        metadata = replace(prepared.get_metadata(name), value_labels=dict(labels))
        prepared = replace(prepared, metadata={**prepared.metadata, name: metadata})
    for name, column_type in preparation.column_types.items():
        prepared = _set_type(prepared, name, column_type)
    prepared = set_missing_codes(prepared, preparation.missing_codes)
    for name, column_type in preparation.column_types.items():
        if (
            column_type == "count"
            and prepared.frame[name].count()
            and not is_count(prepared.frame[name])
        ):
            message = f"{quote(name)} cannot be a count: it has fractions or negatives."
            raise DataError(message, parameter="column_types", column=name)
    prepared = replace(prepared, notes=(*prepared.notes, *preparation.describe()))
    for score in preparation.scale_scores:
        prepared = _add_scale_score(prepared, score)
    if preparation.row_filters:
        prepared = _filter_rows(prepared, preparation.row_filters)
    table._cache[_CACHE_KEY] = prepared
    return prepared


def _require_columns(table: Table, columns: Iterable[str]) -> None:
    if absent := [name for name in dict.fromkeys(columns) if name not in table.frame]:
        absent_names = format_list(map(quote, absent), conjunction="or")
        raise DataError(
            f"{quote(table.name)} has no column {absent_names}. "
            f"Its columns are {format_list(map(quote, table.frame.columns))}.",
            parameter="preparation",
            column=absent[0],
        )


def _replace_column(table: Table, name: str, values: pd.Series, metadata: ColumnMetadata) -> Table:
    frame = table.frame.copy(deep=False)
    frame[name] = values
    return replace(table, frame=frame, metadata={**table.metadata, name: metadata})


def _record_cells(table: Table, name: str, cells: pd.Series) -> Table:
    """Add `cells` to the original content of the column `name`. Earlier records are kept."""
    if name in table.original_cells:
        cells = table.original_cells[name].combine_first(cells)
    return replace(table, original_cells={**table.original_cells, name: cells.astype(object)})


def _fill_blanks(table: Table, name: str, value: float | str) -> Table:
    values = table.frame[name]
    is_blank = table.original[name].isna()
    if not is_blank.any():
        return table
    if isinstance(value, str):
        values = values.astype("str")
    metadata = replace(table.get_metadata(name), blank_value=value)
    table = _replace_column(table, name, values.mask(is_blank, value), metadata)
    return _record_cells(table, name, pd.Series("", index=values.index[is_blank]))


def _set_type(table: Table, name: str, column_type: ColumnType) -> Table:
    values = table.frame[name]
    metadata = replace(
        table.get_metadata(name), declared_type=column_type, type_reason="Your choice."
    )
    if column_type == "category" and metadata.value_labels and is_numeric(values):
        labels = values.map(lambda code: metadata.value_labels.get(code, f"{code:g}"), "ignore")
        table = _record_cells(table, name, table.original[name].dropna())
        return _replace_column(_drop_coded_cells(table, name), name, labels.astype("str"), metadata)
    if column_type not in (*QUANTITATIVE_TYPES, "rating") or is_numeric(values):
        return _replace_column(table, name, values, metadata)
    decimal = table.reading.decimal if table.reading else "."
    numbers = force_numbers(values, decimal, as_duration=column_type == "duration")
    if metadata.value_labels:
        codes = {label.casefold(): code for code, label in metadata.value_labels.items()}
        labelled = values.astype("str").str.casefold().map(codes).to_numpy(dtype=float)
        numbers = np.where(np.isnan(labelled), numbers, labelled)
    elif column_type == "rating" and (levels := rank_answers(values.dropna().unique().tolist())):
        numbers = values.map({level: rank for rank, level in enumerate(levels, 1)}).to_numpy(float)
        metadata = replace(
            metadata, value_labels={float(rank): level for rank, level in enumerate(levels, 1)}
        )
    if np.isnan(numbers).all():
        message = (
            f"{quote(name)} cannot be a {TYPE_TITLES[column_type].lower()}: it has no numbers."
        )
        raise DataError(message, parameter="column_types", column=name)
    if unparsed_count := int((np.isnan(numbers) & values.notna()).sum()):
        note = f"In {quote(name)}, words count as gaps ({format_cell_count(unparsed_count)})."
        table = replace(table, notes=(*table.notes, note))
    table = _record_cells(table, name, table.original[name].dropna())
    return _replace_column(
        _drop_coded_cells(table, name), name, downcast_integers(numbers), metadata
    )


def _drop_coded_cells(table: Table, name: str) -> Table:
    """Drop the coded cells of a converted column. They remain among its original cells."""
    coded_cells = {other: cells for other, cells in table.coded_cells.items() if other != name}
    return replace(table, coded_cells=coded_cells)


def _add_scale_score(table: Table, score: ScaleScore) -> Table:
    _require_columns(table, score.items)
    if not score.name.strip() or score.name in table.frame:
        message = f"The scale score needs a name that no column has, got {quote(score.name)}."
        raise DataError(message, parameter="scale_scores", value=score.name)
    item_metadata = {
        name: replace(
            table.get_metadata(name), exclusion_reason=f"It is part of {quote(score.name)}."
        )
        for name in score.items
    }
    table = replace(table, metadata={**table.metadata, **item_metadata})
    metadata = ColumnMetadata("measurement", f"{score}.", is_scale_score=True)
    return _replace_column(table, score.name, score.compute(table.frame), metadata)


def _filter_rows(table: Table, row_filters: Collection[RowFilter]) -> Table:
    _require_columns(table, (row_filter.column for row_filter in row_filters))
    masks = [row_filter.evaluate(table.frame[row_filter.column]) for row_filter in row_filters]
    rows = np.flatnonzero(np.all(masks, axis=0))
    if not len(rows):
        message = f"No row meets the conditions: {format_list(row_filters)}."
        raise DataError(message, parameter="row_filters")
    frame = table.frame.iloc[rows].reset_index(drop=True)

    def select_cells(cells: pd.Series) -> pd.Series:
        kept = cells[cells.index.isin(rows)]
        return kept.set_axis(np.searchsorted(rows, kept.index))

    # Types are inferred from all rows, so that a subset of ratings is still ratings.
    metadata = {
        name: replace(table.get_metadata(name), declared_type=found.type, type_reason=found.reason)
        for name, found in table.inferred_types.items()
    }
    for name in frame.columns:
        if len(frame) > 1 and has_at_most_distinct(frame[name], 1):
            reason = "Every row that is kept has the same value."
            metadata[name] = replace(metadata[name], declared_type="constant", type_reason=reason)
    return replace(
        table,
        frame=frame,
        metadata=metadata,
        original_cells={name: select_cells(cells) for name, cells in table.original_cells.items()},
        coded_cells={
            name: kept
            for name, cells in table.coded_cells.items()
            if len(kept := select_cells(cells))
        },
        truth=None,
        unfiltered=replace(table, digest=f"{table.digest} unfiltered"),
        source_rows=rows,
    )
