"""A mode page's query string: links that restore it, and Back and Forward."""

import json
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from em.data import Mode, Preparation, Table, prepare_table
from em.ui.settings import Settings
from em.ui.streamlit_internals import is_history_navigation
from em.ui.table import (
    choose_table,
    extract_table_link,
    get_page_values,
    get_scales,
    get_source,
    get_table_settings,
    open_table_link,
    set_mode,
    set_table,
)
from em.ui.workspace import get_state
from em.ui.workspace_store import copy_containers

OWN_DATA_PARAMETER = "own_data"
"""Marks a link to the visitor's own table. Its value tells apart states with the same link."""
SHAREABLE_NAMES = {
    "k",
    "shape",
    "outliers",
    "equal",
    "draws",
    "exact",
    "iterations",
    "speed",
    "seed",
}
"""The settings that reveal nothing about a table, and so may go in a link to an own table."""
MAX_HISTORY_ENTRIES = 200
_HISTORY_KEY = "links.history"
_PENDING_KEY = "links.pending"
_SEEN_KEY = "links.seen"


@dataclass(frozen=True)
class Snapshot:
    """What a page showed under one query string. It does not keep the table in memory."""

    source: weakref.ref[Table]
    preparation: Preparation | None
    mode: Mode
    scales: dict[str, str]
    values: dict[str, Any]

    @classmethod
    def capture(cls, settings: Settings) -> Snapshot:
        table, values = settings.table, copy_containers(settings.values)
        source = weakref.ref(get_source(table))
        return cls(source, table.preparation, settings.mode, get_scales(table), values)


def follow_link(page: str, modes: Sequence[Mode], default_example: str) -> None:
    """Restore the table and settings of a newly opened link, or of a step Back or Forward."""
    query = st.query_params.to_dict()
    address = _format_address(page, query)
    seen_addresses = st.session_state.setdefault(_SEEN_KEY, set())
    if query and (address not in seen_addresses or is_history_navigation()):
        seen_addresses.add(address)
        get_state().pop(_PENDING_KEY, None)
        snapshot = get_state().get(_HISTORY_KEY, {}).get(address)
        if not (snapshot and _restore_snapshot(snapshot, page, modes, default_example)):
            _restore_query(query, page, modes, default_example)
    if is_waiting_for_own_table(page):
        table, _ = choose_table(modes, default_example)
        if not get_source(table).link:
            get_page_values(table, page).update(get_state().pop(_PENDING_KEY)[page])


def is_waiting_for_own_table(page: str) -> bool:
    """Return whether `page` holds the settings of a link whose table is yet to be uploaded."""
    return page in get_state().get(_PENDING_KEY, {})


def update_address(settings: Settings) -> dict[str, str]:
    """Write the page's state to the query string, as a step for Back. Return the query."""
    snapshot, query = Snapshot.capture(settings), _make_query(settings)
    history: dict[str, Snapshot] = get_state().setdefault(_HISTORY_KEY, {})
    if OWN_DATA_PARAMETER in query:
        for state_number in count(1):
            query[OWN_DATA_PARAMETER] = str(state_number)
            if history.get(_format_address(settings.page, query), snapshot) == snapshot:
                break
    address = _format_address(settings.page, query)
    history.pop(address, None)
    history[address] = snapshot
    if len(history) > MAX_HISTORY_ENTRIES:
        del history[next(iter(history))]
    st.session_state.setdefault(_SEEN_KEY, set()).add(address)
    # A link that only omits the default seed would otherwise take two steps of Back.
    if {"seed": "0"} | st.query_params.to_dict() != query:
        st.query_params.from_dict(query)
    return query


def show_link_button(query: Mapping[str, str]) -> None:
    with st.popover("Link", icon=":material/link:", type="tertiary"):
        if OWN_DATA_PARAMETER in query:
            st.markdown(
                "A link never holds your own data, only the settings. To pass on the whole "
                "answer, choose “Save project” in the Download tab."
            )
        else:
            st.markdown("This link restores the page with its data, settings, seed and start.")
        st.code(f"{st.context.url or ''}?{urlencode(query)}", language=None, wrap_lines=True)


def _restore_snapshot(
    snapshot: Snapshot, page: str, modes: Sequence[Mode], default_example: str
) -> bool:
    """Return False, and change nothing, if the snapshot's table is no longer in memory."""
    if (source := snapshot.source()) is None:
        return False
    table = prepare_table(source, snapshot.preparation or Preparation())
    if choose_table(modes, default_example) != (table, snapshot.mode):
        set_table(table)
        set_mode(snapshot.mode)
    get_table_settings(table).update(
        {"scales": dict(snapshot.scales), page: copy_containers(snapshot.values)}
    )
    return True


def _restore_query(
    query: Mapping[str, str], page: str, modes: Sequence[Mode], default_example: str
) -> None:
    link = extract_table_link(query)
    values = {name: _decode_value(text) for name, text in query.items() if name not in link}
    if OWN_DATA_PARAMETER in values:
        shared = {name: value for name, value in values.items() if name in SHAREABLE_NAMES}
        get_state()[_PENDING_KEY] = {page: shared}
        return
    if link and not open_table_link(link):
        return
    table, _ = choose_table(modes, default_example)
    if table.link:
        scales = _validate_scales(values.pop("scales", None), table)
        get_table_settings(table).update({"scales": scales, page: values})


def _validate_scales(scales: object, table: Table) -> dict[str, str]:
    items = scales.items() if isinstance(scales, dict) else ()
    return {
        column: scale
        for column, scale in items
        if column in table.frame and scale in ("log", "arcsinh")
    }


def _make_query(settings: Settings) -> dict[str, str]:
    table, values = settings.table, dict(settings.values)
    if not table.link:
        shared = {name: value for name, value in values.items() if name in SHAREABLE_NAMES}
        values = {OWN_DATA_PARAMETER: 1} | shared
    elif scales := get_scales(table):
        values["scales"] = scales
    return {**table.link, "seed": "0"} | {name: _encode_value(values[name]) for name in values}


def _encode_value(value: Any) -> str:
    """Return `value` as JSON, without the quotes of a string that `_decode_value` would keep."""
    if isinstance(value, str) and _decode_value(value) == value:
        return value
    return json.dumps(value, separators=(",", ":"))


def _decode_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


def _format_address(page: str, query: Mapping[str, str]) -> str:
    return f"{page}?{urlencode(sorted({'seed': '0', **query}.items()))}"
