"""The widgets through which a table comes in: upload, paste, example and generator."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import streamlit as st

from em.data import (
    EXAMPLES,
    MODE_TITLES,
    MODES,
    Mode,
    Recipe,
    Table,
    example,
    generate,
    list_examples,
    rank_modes,
)
from em.data.generators import RANGES
from em.ui.projects import open_if_project
from em.ui.streamlit_internals import release_upload
from em.ui.table import get_current_table, get_source, set_mode, set_table
from em.ui.text import escape_markdown
from em.ui.uploads import get_last_upload, get_uploaded_table, open_file
from em.ui.workspace import get_state

_EMISSION_TITLES = {"gaussian": "Measurements", "poisson": "Counts", "categorical": "Categories"}
_VALUE_TITLES = {"measurements": "Measurements", "mixed": "Mixed types"}
_MECHANISM_TITLES = {"random": "At random", "depends": "Where the first column is high"}


def show_uploader(
    key: str = "upload",
    label: str = "Drop a table (CSV, Excel, SPSS, Stata, SAS, FCS, Parquet) or a project",
) -> bool:
    """Draw a box for a file, which becomes the current table. Return whether one was just read."""
    # A new widget key empties the box, so that it never names a file that is no longer in use.
    upload_count = st.session_state.get(f"{key}.count", 0)

    def store_file() -> None:
        st.session_state[f"{key}.pending"] = st.session_state[f"{key}.{upload_count}"]
        st.session_state[f"{key}.count"] = upload_count + 1

    st.file_uploader(label, key=f"{key}.{upload_count}", on_change=store_file)
    if (file := st.session_state.pop(f"{key}.pending", None)) is None:
        return False
    release_upload(file)
    if open_if_project(file.getvalue()):
        return False
    st.session_state[f"{key}.pending"] = file  # A rerun that interrupts the reading resumes it.
    with st.spinner("Reading the file…"):
        open_file(file.getvalue(), file.name, "upload")
        del st.session_state[f"{key}.pending"]
    return True


def show_paste_box() -> None:
    """Draw a box for cells copied from a spreadsheet."""

    def read_cells() -> None:
        open_file(
            st.session_state["paste.text"].encode("utf-8-sig", "replace"), "Pasted cells", "paste"
        )

    with st.form("paste", border=False):
        st.text_area(
            "Copy cells in your spreadsheet, names included, and paste them here",
            key="paste.text",
            height=120,
            persist_state="session",
        )
        st.form_submit_button("Read the cells", on_click=read_cells)


def show_example_picker(modes: Sequence[Mode], shown: Table | None) -> None:
    """Draw a choice among the examples that suit any of the modes."""
    keys = list_examples(*modes)
    key = "example." + ".".join(modes)
    shown_key = get_source(shown).link.get("example") if shown else None
    st.session_state[key] = shown_key if shown_key in keys else None

    def open_example() -> None:
        if chosen := st.session_state[key]:
            set_table(example(chosen))

    st.pills(
        "Examples",
        keys,
        format_func=lambda name: EXAMPLES[name].title,
        key=key,
        on_change=open_example,
        label_visibility="collapsed",
    )


def show_generator_form(modes: Sequence[Mode], shown: Table | None) -> None:
    """Draw the generator's settings. A generated table that is shown follows every change."""
    shown = shown and get_source(shown)
    is_live = shown is not None and shown.link.get("generate") in modes
    stored_recipe = get_state().get("generator.recipe")
    if shown is not None and is_live:
        recipe = Recipe.from_link(shown.link)
    elif stored_recipe and stored_recipe.mode in modes:
        recipe = stored_recipe
    else:
        recipe = _get_default_recipe("clusters" if "clusters" in modes else modes[0])
    for setting in fields(recipe):
        st.session_state[f"generator.{setting.name}"] = getattr(recipe, setting.name)

    def update_recipe(name: str) -> None:
        value = st.session_state[f"generator.{name}"]
        changed = (
            _get_default_recipe(value) if name == "mode" else Recipe(**vars(recipe) | {name: value})
        )
        get_state()["generator.recipe"] = changed
        if is_live:
            set_table(generate(changed))

    def bind_setting(name: str, **overrides: Any) -> dict[str, Any]:
        limits = dict(zip(("min_value", "max_value"), RANGES.get(name, ()), strict=False))
        arguments = {"key": f"generator.{name}", "on_change": update_recipe, "args": (name,)}
        return {**arguments, "width": 148, **limits, **overrides}

    with st.container(horizontal=True):
        _show_generator_settings(recipe, modes, bind_setting)
    if not is_live:
        st.button("Generate", on_click=lambda: set_table(generate(recipe)), type="primary")


def show_back_to_file_button() -> None:
    """Draw a button that returns from an example to the visitor's own table."""
    table = get_uploaded_table()
    if table is not None and table != get_current_table():
        st.button(f"Back to {escape_markdown(table.name)}", on_click=set_table, args=(table,))


def show_data_menu(modes: Sequence[Mode], table: Table) -> None:
    """Draw a mode page's menu with its examples, the generator and the uploader."""
    with st.popover("Change data"):
        examples, generator, file = st.tabs(["Example", "Generate", "Your file"])
        with examples:
            show_example_picker(modes, table)
        with generator:
            show_generator_form(modes, table)
        with file:
            has_new_file = show_uploader("menu_upload")
            show_back_to_file_button()
    if has_new_file and (upload := get_last_upload()):
        # Anything left out or reinterpreted is shown before the table is fitted.
        uploaded = upload.table
        suitable_modes = (
            [mode for mode in rank_modes(uploaded) if mode in modes] if uploaded else []
        )
        if not uploaded or uploaded.notes or not suitable_modes:
            st.switch_page("pages/data.py")
        set_mode(suitable_modes[0])
        st.rerun()


def _get_default_recipe(mode: Mode) -> Recipe:
    if mode == "missing":
        return Recipe(mode, gaps=0.25)
    if mode == "sequences":
        return Recipe(mode, groups=2, columns=1)
    return Recipe(mode, groups=2 if mode in ("coins", "counts") else 3)


def _show_generator_settings(
    recipe: Recipe, modes: Sequence[Mode], bind_setting: Callable[..., dict[str, Any]]
) -> None:
    mode = recipe.mode
    if len(modes) > 1:
        choices = [each for each in MODES if each in modes]
        st.selectbox(
            "Kind of data", choices, format_func=MODE_TITLES.__getitem__, **bind_setting("mode")
        )
    st.number_input("Rows", step=100, **bind_setting("rows"))
    if mode != "missing":
        st.number_input("True groups", **bind_setting("groups"))
        st.slider(
            "Overlap",
            step=0.05,
            help="0 is far apart; 1 is hard to tell apart.",
            **bind_setting("overlap"),
        )
    if mode == "coins":
        st.number_input("Tosses per row", **bind_setting("tosses"))
    if mode == "sequences":
        st.selectbox(
            "Values",
            list(_EMISSION_TITLES),
            format_func=_EMISSION_TITLES.__getitem__,
            **bind_setting("emission"),
        )
    if mode in ("missing", "clusters", "sequences") and recipe.emission == "gaussian":
        st.number_input(
            "Measurements",
            **bind_setting("columns", min_value=min(recipe.columns, 2 if mode == "missing" else 1)),
        )
    if mode not in ("coins", "counts"):
        st.slider("Share of gaps", step=0.05, format="percent", **bind_setting("gaps"))
    if mode == "missing":
        st.selectbox(
            "Hide values",
            list(_MECHANISM_TITLES),
            format_func=_MECHANISM_TITLES.__getitem__,
            **bind_setting("hide", width=260),
        )
    if mode == "clusters":
        st.selectbox(
            "Columns",
            list(_VALUE_TITLES),
            format_func=_VALUE_TITLES.__getitem__,
            **bind_setting("values"),
        )
        st.slider("Share of outliers", step=0.01, format="percent", **bind_setting("outliers"))
    st.number_input("Data seed", help="The same seed gives the same rows.", **bind_setting("seed"))
