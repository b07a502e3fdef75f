"""Applying a fitted model to another table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.analysis.censoring import collect_censored_cells, fill_censored_cells
from em.analysis.inputs import arrange_rows
from em.analysis.preparation import get_reading_rules
from em.data import AmbiguousTable, Selection, Table, read_table, select_columns
from em.data.reading.categories import normalize_spelling
from em.data.reading_rules import apply_reading_rules
from em.data.series import is_numeric
from em.engine.cells import parse_floats
from em.engine.marginals import NumericMarginal
from em.engine.predictor import Predictor
from em.errors import DataError
from em.inference.diagnostics import find_unusual_rows, list_measured_columns
from em.reports.imputation import build_filled_columns
from em.reports.new_series import MIN_JUDGED_ROW_COUNT, assign_new_series, is_series_model
from em.reports.rows import append_columns, build_membership_columns
from em.text import format_list, make_unique_name


def read_new_rows(file: BinaryIO, model: Predictor, **options: Any) -> Table:
    """Read `file` with `read_table`'s `options`. The model's decimal mark resolves an ambiguity."""
    try:
        return read_table(file, **options)
    except AmbiguousTable as ambiguity:
        decimal = get_reading_rules(model).decimal
        if ambiguity.option != "decimal" or decimal is None:
            raise
    options["decimal"] = decimal
    table = read_table(file, **options)
    note = f"Took “{decimal}” as the decimal mark, as in the model's own table."
    return replace(table, notes=(*table.notes, note))


def assign_new_rows(
    model: Predictor, names: Sequence[str] | None, table: Table, like: Selection
) -> pd.DataFrame:
    """Return every row of `table` with its group and fills under `model`.

    Args:
        model: A fit or a loaded model. Its reading rules are applied to `table`.
        names: The group names; None for the defaults.
        table: The new rows, whose columns are matched by name.
        like: The selection on the page. Its coin layout, time and sequence columns are used where
            the model names none and `table` has them.
    """
    if model.preparation:
        table = apply_reading_rules(table, get_reading_rules(model))
    table = _match_category_spellings(table, model)
    assign = assign_new_series if is_series_model(model) else _assign_independent_rows
    result = assign(model, names, table, like)
    if table.unfiltered is None or table.source_rows is None:
        return result
    added = result.iloc[:, table.frame.shape[1] :].set_axis(pd.Index(table.source_rows))
    added = added.reindex(table.unfiltered.frame.index)
    remark_name = make_unique_name("remark", list(table.frame.columns))
    remarks = added.get(remark_name, pd.Series("", index=added.index))
    added[remark_name] = remarks.where(
        added.index.isin(table.source_rows), "outside the row filter"
    )
    return pd.concat([table.unfiltered.original, added], axis=1)


def _match_category_spellings(table: Table, model: Predictor) -> Table:
    """Respell `YES` as the model's `yes`. The original cells are kept for the download."""
    frame, original_cells = table.frame.copy(deep=False), dict(table.original_cells)
    for name, categories in model.categories.items():
        if name not in frame or is_numeric(frame[name]):
            continue
        known = {normalize_spelling(str(category)): str(category) for category in categories}
        words = [word for word in frame[name].dropna().unique() if word not in categories]
        spellings = {w: known[key] for w in words if (key := normalize_spelling(str(w))) in known}
        if spellings:
            original_cells[str(name)] = table.original[name].dropna().astype(object)
            frame[name] = frame[name].replace(spellings)
    return replace(table, frame=frame, original_cells=original_cells)


def _assign_independent_rows(
    model: Predictor, names: Sequence[str] | None, table: Table, like: Selection
) -> pd.DataFrame:
    selection = _select_model_columns(model, table, like)
    censored = collect_censored_cells(table, map(str, list_measured_columns(model)))
    rows = arrange_rows(table, fill_censored_cells(table, censored, selection.columns), selection)
    data = rows.data.set_axis(list(model.columns), axis=1) if selection.coins else rows.data
    data = data.assign(
        **{name: table.frame[name].to_numpy()[rows.table_indices] for name in selection.covariates}
    )
    remarks = np.full(len(data), "", dtype=object)
    for name in (name for name, scale in model.scales.items() if scale == "log"):
        is_off_scale = parse_floats(data[name]) <= 0
        remarks[is_off_scale] = f"{name} is not above zero, and was treated as a gap"
        data = data.assign(**{str(name): data[name].mask(is_off_scale)})

    added: dict[str, Any] = {}
    if model.model.has_groups:
        labels = model.assign_groups(model.bind(data, None))
        labels[Analysis.find_blank_rows(model, data)] = -1
        added = build_membership_columns(
            "group",
            names or model.model.make_group_names(model.group_count),
            rows.to_table_order(labels, -1),
            rows.to_table_order(model.predict(data)),
        )
    unusual_rows = find_unusual_rows(model, data, max(len(data), MIN_JUDGED_ROW_COUNT))
    remarks[unusual_rows] = "fits no group" if added else "unusual"
    if model.can_impute:
        added |= build_filled_columns(model, data)
    if remarks.any():
        added["remark"] = rows.to_table_order(remarks, "")
    return append_columns(table.original, added)


def _is_rate_model(model: Predictor) -> bool:
    return any(
        isinstance(marginal, NumericMarginal) and marginal.kind == "rate"
        for marginal in model.marginals
    )


def _select_model_columns(model: Predictor, table: Table, like: Selection) -> Selection:
    design = model.encoding.design
    covariates = tuple(str(covariate.name) for covariate in design.covariates) if design else ()
    columns, present = tuple(map(str, model.columns)), set(table.frame.columns)
    if present.issuperset(covariates) and not present.issuperset(columns) and _is_rate_model(model):
        has_same_layout = like.coins and present.issuperset(like.coins.columns)
        found = like if has_same_layout else select_columns(table, "coins")
        # Counts must match by name; tosses that are written out have no such names.
        if found and found.coins and (has_same_layout or found.coins.kind != "heads_tosses"):
            return Selection(found.columns, coins=found.coins, covariates=covariates)
    if absent := [name for name in (*columns, *covariates) if name not in present]:
        raise DataError(
            f"The model needs {format_list(f'“{name}”' for name in absent)}, but {table.name} has "
            f"{format_list(f'“{name}”' for name in table.frame)}. Rename the columns to match.",
            column=absent[0],
        )
    return Selection(columns, covariates=covariates)
