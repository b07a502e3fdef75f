"""The tab's current table, and the settings that are stored for each table."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from em.analysis.spec import Role
from em.data import Mode, Recipe, Table, example, generate, rank_modes
from em.errors import DataError
from em.ui.text import escape_markdown
from em.ui.workspace import get_state

MODE_PAGES: dict[Mode, str] = {
    "coins": "coins",
    "counts": "coins",
    "missing": "missing",
    "clusters": "clusters",
    "survey": "clusters",
    "sequences": "sequences",
}
_TABLE_KEY = "table.current"
_MODE_KEY = "table.mode"
_LINK_KEY = "table.link"
_SETTINGS_KEY = "table.settings"


def get_current_table() -> Table | None:
    """Return the table that the visitor last uploaded, pasted, chose, generated or drew."""
    return get_state().get(_TABLE_KEY)


def set_table(table: Table | None) -> None:
    """Make `table` the current one on every page."""
    current = get_current_table()
    if table is None or current is None or get_source(table) != get_source(current):
        get_state().pop(_MODE_KEY, None)
    get_state()[_TABLE_KEY] = table


def get_source(table: Table) -> Table:
    """Return `table` as it was read, before any preparation."""
    return table.source or table


def choose_table(modes: Sequence[Mode], default_example: str) -> tuple[Table, Mode]:
    """Return the current table and its best of `modes`, or `default_example` if it suits none."""
    if (table := get_current_table()) is not None:
        requested_mode: Mode | None = get_state().get(_MODE_KEY)
        if requested_mode and requested_mode in modes:
            return table, requested_mode
        for mode in rank_modes(table):
            if mode in modes:
                return table, mode
    table = example(default_example)
    return table, next(mode for mode in rank_modes(table) if mode in modes)


def set_mode(mode: Mode) -> None:
    """Have the current table fitted in `mode`, even if it suits another better."""
    get_state()[_MODE_KEY] = mode
    if table := get_current_table():
        get_page_values(table, MODE_PAGES[mode]).pop("mode", None)


def open_mode(mode: Mode) -> None:
    """Go to the page that fits the current table in `mode`."""
    set_mode(mode)
    st.switch_page(f"pages/{MODE_PAGES[mode]}.py")


def extract_table_link(query: Mapping[str, str]) -> dict[str, str]:
    """Return the parameters of `query` that name an example or a generated table."""
    return {
        name: value
        for name, value in query.items()
        if name in ("example", "generate") or name.startswith("gen_")
    }


def open_table_link(link: Mapping[str, str]) -> bool:
    """Make the table of `link` current, or draw a warning. Return whether `link` was valid."""
    try:
        is_example = "example" in link
        set_table(example(link["example"]) if is_example else generate(Recipe.from_link(link)))
    except DataError as error:
        st.warning(escape_markdown(f"This link could not be restored. {error}"))
        return False
    return True


def restore_link() -> None:
    """Open the table that the query string names, unless the previous call already did."""
    link = extract_table_link(st.query_params.to_dict())
    if link and link != get_state().get(_LINK_KEY):
        open_table_link(link)
    get_state()[_LINK_KEY] = link


def get_settings_id(table: Table) -> str:
    """Identify `table` by name and columns, so that a corrected file keeps its settings."""
    source = get_source(table)
    identity = repr((source.origin, source.name, list(source.frame.columns)))
    return hashlib.sha256(identity.encode()).hexdigest()[:10]


def get_table_settings(table: Table) -> dict[str, dict[str, Any]]:
    """Return the mutable settings of `table`: its "scales", and the values of each page."""
    all_settings: dict[str, dict[str, dict[str, Any]]] = get_state().setdefault(_SETTINGS_KEY, {})
    return all_settings.setdefault(get_settings_id(table), {"scales": {}})


def get_page_values(table: Table, page: str) -> dict[str, Any]:
    """Return the mutable JSON values that the visitor set on `page`, by their names in links."""
    return get_table_settings(table).setdefault(page, {})


def get_scales(table: Table) -> dict[str, str]:
    """Return "log" or "arcsinh" for each column that the visitor put on that scale."""
    return dict(get_table_settings(table)["scales"])


def set_scale(table: Table, column: str, scale: str | None) -> None:
    """Put `column` on `scale`; None restores its original scale."""
    scales = get_table_settings(table)["scales"]
    if scale:
        scales[column] = scale
    else:
        scales.pop(column, None)


def get_roles(table: Table, mode: Mode) -> dict[str, Role]:
    """Return the roles that the visitor gave in `mode`, by the sidebar or by `set_roles`."""
    shown = get_table_settings(table).get("shown_roles", {})
    roles = shown.get(mode, get_stored_roles(table, mode))
    return {column: role for column, role in roles.items() if column in table.frame}


def get_stored_roles(table: Table, mode: Mode) -> dict[str, Role]:
    """Return the roles of the last `set_roles`, which the sidebar's column widgets override."""
    stored = get_page_values(table, MODE_PAGES[mode]).get("roles")
    roles = stored.get(mode) if isinstance(stored, dict) else None
    if not isinstance(roles, dict):
        return {}
    return {column: role for column, role in roles.items() if column in table.frame}


def record_shown_roles(table: Table, mode: Mode, roles: Mapping[str, Role]) -> None:
    """Record for `get_roles` the roles that differ from the defaults on the page of `mode`."""
    get_table_settings(table).setdefault("shown_roles", {})[mode] = dict(roles)


def set_roles(table: Table, mode: Mode, roles: Mapping[str, Role]) -> None:
    """Replace the visitor's roles in `mode`. The sidebar's column widgets then show them."""
    values = get_page_values(table, MODE_PAGES[mode])
    column_options = {"", *table.frame.columns}
    for name, value in list(values.items()):
        names_columns = isinstance(value, list) or (
            isinstance(value, str) and value in column_options
        )
        if name == "start" or (names_columns and name != "view"):
            del values[name]
    stored = values.get("roles")
    values["roles"] = (stored if isinstance(stored, dict) else {}) | {mode: dict(roles)}
    record_shown_roles(table, mode, roles)
