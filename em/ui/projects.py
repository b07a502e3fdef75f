"""Opening a project file in the tab: its table, its settings and its saved answer."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from em.data import Preparation, Table, prepare_table
from em.errors import DataError
from em.io.project_file import Project, is_project_file, parse_project
from em.ui.group_names import discard_group_identities
from em.ui.settings import DERIVED_FIELDS, VIEW_NAMES, Settings, convert_field
from em.ui.table import (
    MODE_PAGES,
    get_scales,
    get_settings_id,
    get_table_settings,
    set_mode,
    set_table,
)
from em.ui.text import escape_markdown
from em.ui.workspace import get_state
from em.ui.workspace_store import copy_containers

_PROJECT_KEY = "project"


@dataclass(frozen=True)
class _OpenProject:
    """A project, and the table, page and settings under which the page shows its saved answer."""

    project: Project
    table: Table
    page: str
    values: dict[str, Any]


def open_if_project(content: bytes) -> bool:
    """If `content` is a project file, go to its page or draw why it cannot be opened.

    Returns whether it is a project file. Call it from the script, not from a widget callback.
    """
    if not is_project_file(content):
        return False
    try:
        st.switch_page(f"pages/{open_project(parse_project(content))}.py")
    except DataError as error:
        st.error(escape_markdown(error), icon=":material/error:")
    return True


def open_project(project: Project) -> str:
    """Make the table and settings of `project` current, and return the name of its page."""
    spec = project.spec
    assert spec.mode is not None
    table = prepare_table(project.table, spec.preparation or Preparation())
    page, values = MODE_PAGES[spec.mode], _convert_spec(project)
    get_table_settings(table).clear()
    get_table_settings(table).update({"scales": dict(spec.scales), page: copy_containers(values)})
    set_table(table)
    set_mode(spec.mode)
    discard_group_identities(f"{page}-{get_settings_id(table)}")
    get_state()[_PROJECT_KEY] = _OpenProject(project, table, page, values)
    return page


def find_unchanged_project(settings: Settings) -> Project | None:
    """Return the open project, if no setting but the view has changed since it was opened."""
    opened: _OpenProject | None = get_state().get(_PROJECT_KEY)
    if opened is None or (opened.table, opened.page) != (settings.table, settings.page):
        return None
    values = {name: value for name, value in settings.values.items() if name not in VIEW_NAMES}
    is_unchanged = (
        values == opened.values and get_scales(opened.table) == opened.project.spec.scales
    )
    return opened.project if is_unchanged else None


def _convert_spec(project: Project) -> dict[str, Any]:
    """Return the page values that stand for the project's spec."""
    spec = project.spec
    fields = spec.model_dump(mode="json", exclude_defaults=True, exclude=DERIVED_FIELDS)
    if spec.group_count and not spec.fixed_group_count:
        fields["group_count"] = "auto"
    values: dict[str, Any] = {"roles": {spec.mode: dict(spec.roles)}}
    for field, value in fields.items():
        values |= convert_field(field, value)
    if spec.start and not spec.start.is_textbook:
        values["start"] = spec.start.model_dump(mode="json", include={"values", "scales"})
        values["start"]["k"] = project.model.model.k
    return values
