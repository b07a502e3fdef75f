"""Applying a visitor's edits of a table's preparation, roles and scales to the workspace."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from em.analysis.roles import SINGLE_COLUMN_ROLES
from em.analysis.spec import UNFITTED_ROLES, Role
from em.data import MODES, Mode, Preparation, Table, prepare_table
from em.data.missing_codes import parse_code
from em.data.reading.grid import quote
from em.data.series import is_numeric
from em.errors import DataError
from em.ui.table import get_current_table, get_roles, get_source, set_roles, set_scale, set_table
from em.ui.text import escape_markdown

_ERROR_KEY = "column_edits.error"
_WEIGHT_ROLES = ("frequency", "sampling_weight")


def get_latest_version(table: Table) -> Table:
    """Return the current table if it is a preparation of the same source, or else `table`."""
    current = get_current_table()
    return current if current is not None and get_source(current) == get_source(table) else table


def get_preparation(table: Table) -> Preparation:
    return get_latest_version(table).preparation or Preparation()


def update_preparation(table: Table, **fields: Any) -> None:
    """Replace `fields` of the preparation. If that fails, store the error for the page."""
    try:
        set_table(prepare_table(table, replace(get_preparation(table), **fields)))
    except DataError as error:
        st.session_state[_ERROR_KEY] = str(error)


def show_edit_error() -> bool:
    """Draw the error of the last edit, once. Return whether there was one."""
    if message := st.session_state.pop(_ERROR_KEY, None):
        st.error(escape_markdown(message), icon=":material/error:")
    return bool(message)


def update_types(table: Table, types: Mapping[str, str]) -> None:
    preparation, source = get_preparation(table), get_source(table)
    changed = {**preparation.column_types, **types}
    update_preparation(
        table,
        column_types={n: t for n, t in changed.items() if source.kinds.get(n) not in (t, None)},
    )


def update_missing_codes(table: Table, texts: Mapping[str, str]) -> None:
    """Set each column's codes from a list typed with semicolons, or commas and spaces."""
    codes = {}
    for name, text in texts.items():
        is_decimal_comma = table.reading is not None and table.reading.decimal == ","
        separator = r";|,\s" if is_decimal_comma else "[;,]"
        parts = [part.strip() for part in re.split(separator, text)]
        if all(not isinstance(parse_code(word), str) for part in parts for word in part.split()):
            parts = [word for part in parts for word in part.split()]
        codes[name] = tuple(parse_code(part) for part in parts if part)
    if scores := [name for name in codes if table.get_metadata(name).is_scale_score]:
        st.session_state[_ERROR_KEY] = f"Give the codes to the items of {quote(scores[0])}."
    else:
        update_preparation(table, missing_codes={**get_preparation(table).missing_codes, **codes})


def update_scale(table: Table, name: str, scale: str | None) -> None:
    column = table.frame[name]
    if scale and not is_numeric(column):
        st.session_state[_ERROR_KEY] = f"{quote(name)} needs numbers to be put on a scale."
    elif scale == "log" and column.min() <= 0:
        st.session_state[_ERROR_KEY] = (
            f"{quote(name)} has values of zero or less, which have no logarithm. Choose arcsinh."
        )
    else:
        set_scale(table, name, scale)


def update_roles(table: Table, mode: Mode, roles: Mapping[str, Role]) -> None:
    """Set `roles` in `mode`. In the other modes, a column that is not fitted here is not fitted."""
    for other_mode in MODES:
        updated = get_roles(table, other_mode)
        for name, role in roles.items():
            is_shared = role in UNFITTED_ROLES or (
                role in _WEIGHT_ROLES and other_mode != "sequences"
            )
            updated.pop(name, None)
            if other_mode != mode and not is_shared:
                if role != "indicator":
                    updated[name] = "ignored"
                continue
            if role in SINGLE_COLUMN_ROLES:
                updated = {other: given for other, given in updated.items() if given != role}
            updated[name] = role
        set_roles(table, other_mode, updated)
