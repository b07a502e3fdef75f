"""A fitted hidden Markov model applied to another table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from em.analysis.censoring import collect_censored_cells, fill_censored_cells
from em.analysis.series.inputs import (
    TIME_COLUMNS,
    Steps,
    arrange_steps,
    bridge_partial_gaps,
    complete_order_roles,
    list_columns_with_role,
    name_baseline,
)
from em.analysis.spec import Role
from em.data import Selection, Table, select_columns
from em.engine.predictor import Predictor
from em.errors import DataError
from em.inference.diagnostics import find_unusual_rows, list_measured_columns
from em.models.markov_chain import MarkovChain
from em.reports.rows import append_columns, build_membership_columns
from em.text import format_list

MIN_JUDGED_ROW_COUNT = 1000  # A few new rows are judged as strictly as in a table of this size.


def is_series_model(model: Predictor) -> bool:
    return isinstance(model.problem, MarkovChain)


def assign_new_series(
    model: Predictor, names: Sequence[str] | None, table: Table, like: Selection
) -> pd.DataFrame:
    """Return `table` with each row's state under `model`, whose columns are matched by name.

    `like` is the selection on the page. Its time and series columns are used where the model names
    none and `table` has them.
    """
    steps = _arrange_new_steps(model, table, like)
    data, sequences = steps.data, steps.sequences
    remarks = np.full(len(data), "", dtype=object)
    for name in (name for name, scale in model.scales.items() if scale == "log"):
        is_off_scale = data[name] <= 0
        remarks[is_off_scale] = f"{name} is not above zero, and was treated as a gap"
        data = data.assign(**{str(name): data[name].mask(is_off_scale)})
    row_count = max(len(data), MIN_JUDGED_ROW_COUNT)
    remarks[find_unusual_rows(model, data, row_count, sequences)] = "fits no state"

    rows = steps.to_fit_rows(len(table.frame))
    added = build_membership_columns(
        model.model.group_noun,
        names or model.model.make_group_names(model.group_count),
        rows.to_table_order(model.assign_groups(model.bind(data, sequences)), -1),
        rows.to_table_order(model.predict(data, sequences)),
    )
    remarks = rows.to_table_order(remarks, "no time or series")
    remarks[steps.closed_rows] = "closed"
    return append_columns(table.original, added | {"remark": remarks} if remarks.any() else added)


def _arrange_new_steps(model: Predictor, table: Table, like: Selection) -> Steps:
    unit = next((unit for unit, name in TIME_COLUMNS.items() if name in model.columns), None)
    baselines = [str(name) for name in model.columns if str(name).startswith(name_baseline(""))]
    columns = [str(c) for c in model.columns if c not in (*TIME_COLUMNS.values(), *baselines)]
    order = _choose_order(model, table, like)
    if absent := [f"“{name}”" for name in (*columns, *order) if name not in table.frame.columns]:
        present = format_list(f"“{column}”" for column in table.frame.columns)
        raise DataError(
            f"The model needs {format_list(absent)}, but {table.name} has {present}. "
            "Rename the columns to match."
        )
    roles: dict[str, Role] = {
        name: "indicator" if name in columns else "ignored" for name in table.frame.columns
    }
    roles = complete_order_roles(table, roles | order)
    censored = collect_censored_cells(table, map(str, list_measured_columns(model)))
    data = fill_censored_cells(table, censored)[columns]
    time, sequence = (list_columns_with_role(roles, role) for role in ("time", "sequence"))
    steps = arrange_steps(table, data, time, sequence, not model.categories, {}, unit)
    if unit and unit != steps.timeline.unit:
        raise DataError(f"The model's trend and cycles are by the {unit}, and need dates to match.")
    if not model.can_impute and not model.categories:
        steps = bridge_partial_gaps(steps)
    return steps.with_columns(model.columns)


def _choose_order(model: Predictor, table: Table, like: Selection) -> dict[str, Role]:
    """Return the role of each column that orders the rows."""
    order = model.order
    if order is None:
        chosen = {like.time, like.sequence} - {None}
        is_applicable = chosen and chosen <= set(table.frame.columns)
        selection = like if is_applicable else select_columns(table, "sequences") or like
        order = {"time": selection.time, "sequence": selection.sequence}
    roles: dict[str, Role] = {}
    for role in ("time", "sequence"):
        names = order.get(role) or []
        roles |= dict.fromkeys([names] if isinstance(names, str) else names, role)
    return roles
