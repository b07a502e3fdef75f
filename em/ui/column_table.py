"""The column table: each column's type, role, missing-value codes and scale, all editable."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
import streamlit as st

from em.analysis.base import Analysis
from em.analysis.pipeline import resolve_spec
from em.analysis.spec import AnalysisSpec, Role
from em.data import MODE_TITLES, Mode, Table
from em.data.kinds import TYPE_TITLES
from em.data.metadata import ColumnType
from em.data.missing_codes import format_code
from em.data.reading.grid import quote
from em.data.role_reasons import explain_default_roles
from em.data.summary import summarize_column
from em.errors import DataError
from em.text import format_list
from em.ui import column_edits
from em.ui.reading import show_excluded_rows
from em.ui.table import get_roles, get_scales, get_source
from em.ui.text import escape_markdown

ROLE_TITLES: dict[Role, str] = {
    "indicator": "Fitted",
    "ignored": "Not used",
    "label": "Known groups",
    "outcome": "Outcome",
    "covariate": "Predicts group",
    "id": "Row ID",
    "time": "Time",
    "sequence": "Series",
    "frequency": "Frequency",
    "sampling_weight": "Sampling weight",
    "exposure": "Exposure",
}
_SCALE_TITLES: dict[str | None, str] = {None: "As is", "log": "Log", "arcsinh": "Arcsinh"}
_INFERRED_ONLY_TYPES: tuple[ColumnType, ...] = ("tosses", "constant", "empty")
_SELECTABLE_TYPES = tuple(name for name in TYPE_TITLES if name not in _INFERRED_ONLY_TYPES)
_UNUSED_ROLES = ("ignored", "id", "label", "outcome")
_MIN_COLUMNS_FOR_BULK_EDIT = 7
# Set while the dialog is open, since a finished background job reruns the page and would close it.
_DIALOG_KEY = "is-column-dialog-open"
_VERSION_KEY, _SIGNATURE_KEY = "column_table.version", "column_table.signature"


def show_column_table(
    table: Table, mode: Mode, excluded: Mapping[Any, str] | None = None, reset: bool = False
) -> None:
    """Draw the editor, with the roles of `mode`.

    Args:
        table: The table, as prepared so far.
        mode: The mode whose roles are shown.
        excluded: For each column that a fit left out, the reason clause.
        reset: Whether to discard the editor's state, because its last edit was rejected.
    """
    frame = _build_frame(table, mode, excluded or {})
    # The editor keeps its scroll position across its own edits, and is reset by any other change.
    if reset or st.session_state.get(_SIGNATURE_KEY) != _get_signature(table, mode):
        st.session_state[_VERSION_KEY] = st.session_state.get(_VERSION_KEY, 0) + 1
        st.session_state[_SIGNATURE_KEY] = _get_signature(table, mode)
    key = f"column-table-{st.session_state[_VERSION_KEY]}"
    config = st.column_config
    type_options = dict.fromkeys([*(TYPE_TITLES[t] for t in _SELECTABLE_TYPES), *frame["Type"]])
    st.data_editor(
        frame,
        key=key,
        on_change=_apply_edits,
        args=(table, mode, frame, key),
        hide_index=True,
        placeholder="",
        disabled=["Column", "Shape", "Values", "Gaps", "Why", "Description"],
        column_config={
            "Column": config.TextColumn(pinned=True),
            "Shape": config.BarChartColumn(y_min=0, width=90),
            "Values": config.TextColumn(width=130),
            "Gaps": config.NumberColumn(width=55),
            "Why": config.TextColumn(width=560),
            "Type": config.SelectboxColumn(options=list(type_options), required=True, width=115),
            "Role": config.SelectboxColumn(options=ROLE_TITLES.values(), required=True, width=120),
            "Gap codes": config.TextColumn(
                help="Values that mean “no answer”, such as 98; 99.", width=105
            ),
            "Scale": config.SelectboxColumn(
                options=_SCALE_TITLES.values(),
                required=True,
                width=80,
                help="Log suits a long right tail. Arcsinh also allows zeros and negative values.",
            ),
        },
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        hint = "Double-click a type, role, gap code or scale to change it."
        st.caption(f"{hint} The roles are those of {MODE_TITLES[mode]}.", width="content")
        if len(frame) >= _MIN_COLUMNS_FOR_BULK_EDIT:
            _show_bulk_edit(table, mode)


def show_column_summary(analysis: Analysis) -> None:
    """Draw a button that counts the columns and rows used, and opens the column table."""
    table, fit = analysis.table, analysis.fit
    used_columns = [
        name
        for name, role in analysis.inputs.spec.roles.items()
        if role not in _UNUSED_ROLES and name not in fit.left_out
    ]
    used_row_count = int((analysis.inputs.rows.to_table_order(fit.row_weights, 0) > 0).sum())
    row_count = len(table.frame) + (len(table.reading.excluded_rows) if table.reading else 0)
    columns = _format_usage(len(used_columns), table.frame.shape[1], "column")
    label = f"{columns}, {_format_usage(used_row_count, row_count, 'row')} used"
    if st.button(label, type="tertiary", icon=":material/table_edit:", key="column-summary"):
        st.session_state[_DIALOG_KEY] = True
    if st.session_state.get(_DIALOG_KEY):
        _show_dialog(table, analysis.mode, dict(fit.left_out))


def _format_usage(used_count: int, total_count: int, noun: str) -> str:
    total = f"1 {noun}" if total_count == 1 else f"{total_count:,} {noun}s"
    return total if used_count == total_count else f"{used_count:,} of {total}"


def _close_dialog() -> None:
    st.session_state.pop(_DIALOG_KEY, None)


@st.dialog("Columns and rows", width="large", on_dismiss=_close_dialog)
def _show_dialog(table: Table, mode: Mode, excluded: Mapping[Any, str]) -> None:
    table = column_edits.get_latest_version(table)
    roles = _resolve_roles(table, mode)
    if unused := [name for name in table.kinds if roles[name] in _UNUSED_ROLES or name in excluded]:
        st.markdown(escape_markdown(f"Not fitted: {format_list(map(quote, unused), 12)}."))
    show_column_table(table, mode, excluded, reset=column_edits.show_edit_error())
    if table.preparation and table.preparation.row_filters:
        st.markdown(escape_markdown(table.preparation.describe()[-1]))
    show_excluded_rows(table)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Done", type="primary", on_click=_close_dialog):
            st.rerun()
        if get_source(table).origin in ("upload", "paste") and st.button(
            "Filter rows or make scale scores", type="tertiary", on_click=_close_dialog
        ):
            st.switch_page("pages/data.py")


def _resolve_roles(table: Table, mode: Mode) -> dict[str, Role]:
    roles = get_roles(table, mode)
    try:
        return resolve_spec(table, AnalysisSpec(mode=mode, roles=roles)).roles
    except DataError:  # The mode page reports the conflict.
        return {name: roles.get(name, "ignored") for name in table.kinds}


def _build_frame(table: Table, mode: Mode, excluded: Mapping[Any, str]) -> pd.DataFrame:
    roles, overrides, scales = (
        _resolve_roles(table, mode),
        get_roles(table, mode),
        get_scales(table),
    )
    role_reasons = explain_default_roles(table, mode)
    rows = []
    for name, inferred in table.inferred_types.items():
        summary = summarize_column(table, name, scales.get(name))
        role_reason = "You chose its role." if name in overrides else role_reasons.get(name, "")
        if name in excluded:
            role_reason = f"Left out of the fit: {excluded[name]}."
        row = {
            "Column": name,
            "Shape": summary.histogram,
            "Values": summary.values,
            "Gaps": summary.missing_count,
            "Type": TYPE_TITLES[inferred.type],
            "Role": ROLE_TITLES[roles[name]],
            "Gap codes": "; ".join(map(format_code, table.missing_codes.get(name, ()))),
            "Scale": _SCALE_TITLES[scales.get(name)],
            "Why": f"{inferred.reason} {role_reason}".strip(),
        }
        if description := table.get_metadata(name).description:
            row["Description"] = description
        rows.append(row)
    return pd.DataFrame(rows)


def _get_signature(table: Table, mode: Mode) -> Hashable:
    table = column_edits.get_latest_version(table)
    return table.digest, mode, repr(sorted(get_roles(table, mode).items())), repr(get_scales(table))


def _find_key[K](titles: Mapping[K, str], title: str) -> K:
    return next(key for key, candidate in titles.items() if candidate == title)


def _apply_edits(table: Table, mode: Mode, frame: pd.DataFrame, key: str) -> None:
    """Apply the editor's cells that differ from `frame`, which it was drawn with."""
    edits = st.session_state[key]["edited_rows"]

    def get_changes(field: str) -> dict[str, str]:
        return {
            frame["Column"][row]: cells[field] or ""
            for row, cells in edits.items()
            if field in cells and (cells[field] or "") != frame[field][row]
        }

    if types := {
        n: _find_key(TYPE_TITLES, title) for n, title in get_changes("Type").items() if title
    }:
        column_edits.update_types(table, types)
    if codes := get_changes("Gap codes"):
        column_edits.update_missing_codes(table, codes)
    if roles := {
        n: _find_key(ROLE_TITLES, title) for n, title in get_changes("Role").items() if title
    }:
        column_edits.update_roles(table, mode, roles)
    for name, title in get_changes("Scale").items():
        column_edits.update_scale(table, name, _find_key(_SCALE_TITLES, title) if title else None)
    st.session_state[_SIGNATURE_KEY] = _get_signature(table, mode)


def _show_bulk_edit(table: Table, mode: Mode) -> None:
    def apply_edit() -> None:
        names, state = st.session_state["bulk.columns"], st.session_state
        if state["bulk.type"]:
            column_edits.update_types(table, dict.fromkeys(names, state["bulk.type"]))
        if state["bulk.codes"].strip():
            column_edits.update_missing_codes(table, dict.fromkeys(names, state["bulk.codes"]))
        if state["bulk.role"]:
            column_edits.update_roles(table, mode, dict.fromkeys(names, state["bulk.role"]))

    unchanged: dict[str, Any] = {"index": None, "placeholder": "Unchanged"}
    with st.popover("Change several columns", type="tertiary"), st.form("bulk", True, border=False):
        st.multiselect("Columns", list(table.frame), key="bulk.columns", width=420)
        st.selectbox(
            "Type",
            _SELECTABLE_TYPES,
            format_func=TYPE_TITLES.__getitem__,
            key="bulk.type",
            **unchanged,
        )
        st.selectbox(
            "Role",
            list(ROLE_TITLES),
            format_func=ROLE_TITLES.__getitem__,
            key="bulk.role",
            **unchanged,
        )
        st.text_input("Gap codes", key="bulk.codes", placeholder="Unchanged")
        st.form_submit_button("Apply", on_click=apply_edit)
