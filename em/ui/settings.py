"""Settings widgets whose values live in the workspace and can travel in a link.

Only what the visitor changed is stored, for each page and table. A stored value that is not valid
for its widget, as from a mangled link, is ignored.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from em import AnalysisSpec, DataError
from em.analysis.pipeline import resolve_spec
from em.analysis.roles import make_roles, resolve_selection
from em.data import Mode, Preparation, Selection, Table, prepare_table, select_columns
from em.ui.table import (
    get_page_values,
    get_roles,
    get_settings_id,
    get_stored_roles,
    get_table_settings,
    record_shown_roles,
    set_mode,
    set_roles,
    set_table,
)

LINK_NAMES = {
    "group_count": "k",
    "heavy_tails": "outliers",
    "equal_weights": "equal",
    "draw_count": "draws",
    "accelerate": "speed",
    "keep_outliers": "wild",
    "use_censoring": "limits",
    "try_log": "log",
}
"""The name in links, and in `Settings.values`, of each spec field that has a different one."""
VIEW_NAMES = {"view", "drawn_column", "drawn_series"}
"""The settings that change only the animation."""
START_PRESERVING_NAMES = VIEW_NAMES | {
    "seed",
    "speed",
    "label",
    "draws",
    "iterations",
    "exact",
    "wild",
}
"""Any other setting changes the model, which invalidates a start that was chosen for it."""
DERIVED_FIELDS = {"mode", "roles", "scales", "start", "preparation", "selected_group_count"}
"""The spec fields that are not copied from `Settings.values` as they are."""


class Settings:
    """One page's settings for one table.

    Attributes:
        values: The stored settings, by their names in links.
        problem: An error in something typed, which is shown in place of a result.
        basic: The sidebar's container for the settings in view.
        advanced: The sidebar's container for the others.
    """

    def __init__(self, page: str, table: Table, mode: Mode, modes: Sequence[Mode]) -> None:
        self.page, self.table, self.mode, self.modes = page, table, mode, modes
        self.id = f"{page}-{get_settings_id(table)}"
        self.values = get_page_values(table, page)
        self.problem = ""
        self.basic = st.sidebar.container()
        self.advanced = st.sidebar.expander("Advanced")

    # ---- From widget values to a spec

    def get_default_selection(self, mode: Mode) -> Selection:
        """Return the column widgets' defaults: the detected selection, with any stored roles."""
        roles = get_stored_roles(self.table, mode)
        layout = self.values.get("coin_layout") if mode == "coins" else None
        with suppress(DataError):
            if roles or layout:
                spec = AnalysisSpec(roles=roles, coin_layout=layout)
                return resolve_selection(self.table, mode, spec)
        return select_columns(self.table, mode) or Selection(())

    def get_defaults(self, mode: Mode, selection: Selection) -> AnalysisSpec:
        """Return the settings that `run_analysis` would choose for these columns."""
        try:
            return resolve_spec(self.table, self._make_base_spec(mode, selection))
        except DataError:
            return AnalysisSpec(mode=mode)

    def make_spec(self, mode: Mode, selection: Selection, **fields: Any) -> AnalysisSpec:
        """Return the page's spec. Conflicting settings are reported in `problem`.

        A spec field that is not in `fields` takes its stored value, if it has a valid one.
        """
        try:
            spec = self._make_base_spec(mode, selection).replace(**fields)
        except DataError as error:
            self.problem = str(error)
            return AnalysisSpec(mode=mode)
        for field in AnalysisSpec.model_fields:
            name = LINK_NAMES.get(field, field)
            is_set = field in fields or field in DERIVED_FIELDS or field == "coin_layout"
            if name in self.values and not is_set:
                with suppress(DataError):
                    spec = spec.replace(**{field: self.values[name]})
        self._record_roles(mode, spec)
        return spec

    def _make_base_spec(self, mode: Mode, selection: Selection) -> AnalysisSpec:
        roles = make_roles(self.table, selection)
        for column, role in get_stored_roles(self.table, mode).items():
            if role in ("id", "ignored") and roles[column] in ("id", "ignored"):
                roles[column] = role
        return AnalysisSpec(mode=mode, roles=roles, coin_layout=selection.coins)

    def _record_roles(self, mode: Mode, spec: AnalysisSpec) -> None:
        try:
            defaults = make_roles(self.table, select_columns(self.table, mode) or Selection(()))
        except DataError:
            defaults = {}
        stored = get_stored_roles(self.table, mode)
        given = {
            column: role
            for column, role in spec.roles.items()
            if column in stored or role != defaults.get(column)
        }
        record_shown_roles(self.table, mode, given)

    def set_field(self, mode: Mode, field: str, value: Any) -> None:
        """Store `value` for a `field` of the spec of `mode`. None restores its default."""
        if field == "roles":
            set_roles(self.table, mode, get_roles(self.table, mode) | value if value else {})
        elif field == "scales":
            get_table_settings(self.table)["scales"] = dict(value or {})
        elif field == "preparation":
            set_table(prepare_table(self.table, value or Preparation()))
            set_mode(mode)
        elif value is None:
            for name in convert_field(field, False):
                self.values.pop(name, None)
        else:
            for name, converted in convert_field(field, value).items():
                _store_value(self.values, name, converted)

    # ---- Widgets. Each takes its `label`, the `name` of its stored value, and a `default`.

    def choose_option(
        self, label: str, name: str, options: Mapping[Any, str], default: Any, help: str = ""
    ) -> Any:
        """Draw a select box of `options`, which maps each value to its title."""
        values = list(options)
        default = default if default in values else values[0]
        value, binding = self._bind(name, default, values.__contains__)
        index = values.index(value)
        return st.selectbox(label, values, index, options.__getitem__, help=help, **binding)

    def choose_column(
        self, label: str, name: str, options: Sequence[str], default: str | None, help: str = ""
    ) -> str | None:
        """Draw a select box of one column, or none."""
        titles = {"": "None"} | {column: column for column in [*options, default] if column}
        return self.choose_option(label, name, titles, default or "", help) or None

    def choose_columns(
        self,
        label: str,
        name: str,
        options: Sequence[str],
        default: Sequence[str],
        **widget_options: Any,
    ) -> tuple[str, ...]:
        """Draw a multiselect of columns. `widget_options` go to `st.multiselect`."""
        offered = list(dict.fromkeys([*options, *default]))
        max_count = widget_options.get("max_selections", len(offered))

        def is_valid(value: Any) -> bool:
            is_offered = isinstance(value, list) and all(column in offered for column in value)
            return is_offered and len(set(value)) == len(value) <= max_count

        value, binding = self._bind(name, list(default), is_valid)
        return tuple(st.multiselect(label, offered, value, wrap=True, **binding, **widget_options))

    def choose_flag(self, label: str, name: str, default: bool = False, help: str = "") -> bool:
        value, binding = self._bind(name, default, lambda value: isinstance(value, bool))
        return st.toggle(label, value, help=help, **binding)

    def choose_integer(
        self, label: str, name: str, default: int, minimum: int, maximum: int, help: str = ""
    ) -> int:
        def is_valid(value: Any) -> bool:
            return type(value) is int and minimum <= value <= maximum

        value, binding = self._bind(name, default, is_valid)
        number: int = st.number_input(label, minimum, maximum, value, help=help, **binding)
        return number

    def enter_text(self, label: str, name: str, default: str, help: str = "") -> str:
        value, binding = self._bind(name, default, lambda value: isinstance(value, str))
        return st.text_area(label, str(value), help=help, **binding)

    def _bind(
        self, name: str, default: Any, is_valid: Callable[[Any], bool]
    ) -> tuple[Any, dict[str, Any]]:
        """Return the widget's value, and the keyword arguments that store its changes.

        The value must also be passed as the widget's default. Session state reaches the browser in
        one run only, so a widget whose script loads after a later run mounts with its default.
        """
        key = f"{name}-{self.id}"
        is_stored = name in self.values and is_valid(self.values[name])
        value = self.values[name] if is_stored else default
        if key not in st.session_state or st.session_state[key] != value:
            st.session_state[key] = value
        arguments = self.table, self.page, name, key
        return value, {"key": key, "on_change": _store_widget_value, "args": arguments}


def convert_field(field: str, value: Any) -> dict[str, Any]:
    """Return the entries of `Settings.values` that stand for the JSON `value` of a spec `field`."""
    if field == "monte_carlo":
        return {"exact": not value}
    if field == "known_covariance":
        lines = ("  ".join(map(repr, row)) for row in value or ())
        return {"known": bool(value)} | ({"matrix": "\n".join(lines)} if value else {})
    return {LINK_NAMES.get(field, field): value}


def _store_widget_value(table: Table, page: str, name: str, key: str) -> None:
    _store_value(get_page_values(table, page), name, st.session_state[key])


def _store_value(values: dict[str, Any], name: str, value: Any) -> None:
    values[name] = value
    if name not in START_PRESERVING_NAMES:
        values.pop("start", None)
