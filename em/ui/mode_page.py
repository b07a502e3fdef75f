"""The frame of every mode page: the data line, the answer, its notices, the player and the tabs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from em import Analysis, AnalysisSpec
from em.analysis.notices import Notice
from em.data import Mode, Table, explain_unsuitable_mode, select_columns
from em.figures.animation import Animation
from em.figures.animations.registry import build_animation
from em.reports.methods import describe_source, format_data_line
from em.ui import group_names, jobs, links
from em.ui.column_table import show_column_summary
from em.ui.fitting import get_analysis, prefetch_group_counts
from em.ui.forget_button import show_forget_button
from em.ui.notices import show_important_notices, show_other_notices
from em.ui.player import show_animation
from em.ui.settings import Settings
from em.ui.sources import show_data_menu
from em.ui.starts import apply_start, make_start_setter
from em.ui.table import choose_table, get_current_table, get_source, set_mode
from em.ui.tabs import show_tabs
from em.ui.text import escape_markdown


@dataclass(frozen=True)
class _AnswerText:
    """The parts of the page that can be slow to derive from an analysis of a large table."""

    data_line: str
    summary: str
    notices: list[Notice]


def open_page(page: str, modes: Sequence[Mode], example: str) -> Settings:
    """Return the settings of `page`, after following any newly opened link.

    Args:
        page: The page's address.
        modes: The modes that the page can fit.
        example: The example to show while the current table suits none of `modes`.
    """
    links.follow_link(page, modes, example)
    table, mode = choose_table(modes, example)
    return Settings(page, table, mode, modes)


def show_analysis(
    settings: Settings, spec: AnalysisSpec, view: tuple[str, ...] | None = None
) -> None:
    """Draw the page for `spec`. `view` names the two columns that the animation shows."""
    runner, spec = jobs.JobRunner(settings.page), apply_start(spec, settings)
    table_name, column_summary = _show_header(settings)
    if settings.problem:
        st.error(escape_markdown(settings.problem), icon=":material/error:")
        return
    with st.container():
        _explain_example(settings)
        analysis = get_analysis(settings, spec, view)
        if analysis is None and "start" in settings.values:
            reset_start = partial(settings.set_field, settings.mode, "start", None)
            st.button("Back to the best answer", on_click=reset_start)
        if analysis is None:
            return
        analysis = group_names.apply_group_identities(settings.id, analysis)
        text = runner.run("text", analysis.key, lambda _: _describe_answer(analysis), "Working")
    if text is None:
        return
    jobs.set_latest_analysis(analysis)
    _show_table_name(table_name, settings.table, f"{text.data_line}.")
    with column_summary:
        show_column_summary(analysis)
    with st.container(gap="xsmall", key="headline-block"):
        with st.container(key="answer"):
            st.markdown(escape_markdown(text.summary))
        show_important_notices(settings, analysis, text.notices)

    key = analysis.key, view
    animation = runner.run("animation", key, lambda _: build_animation(analysis, view), "Drawing")
    if animation is None:
        return
    _show_player(settings, analysis, animation)
    show_other_notices(settings, analysis.mode, text.notices)
    show_tabs(settings, analysis, animation)
    prefetch_group_counts(settings, spec, analysis)


def _describe_answer(analysis: Analysis) -> _AnswerText:
    return _AnswerText(format_data_line(analysis), analysis.summary, analysis.notices)


def _show_player(settings: Settings, analysis: Analysis, animation: Animation) -> None:
    set_start = make_start_setter(settings, analysis)
    show_animation(animation, f"player-{settings.page}", on_start=set_start)
    settings.basic.button(
        "Start from a random guess",
        icon=":material/casino:",
        help="Watch one run of textbook EM, in place of the search over many starts.",
        on_click=set_start,
        args=({},),
        width="stretch",
    )


def _show_table_name(placeholder: DeltaGenerator, table: Table, details: str = "") -> None:
    help = escape_markdown(f"{details} {table.description} {table.credit}")
    placeholder.caption(escape_markdown(describe_source(table)), help=help, width="content")


def _show_header(settings: Settings) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Draw the table's name and the menus. Return placeholders for the name and the summary."""
    table, query = settings.table, links.update_address(settings)
    with st.container(horizontal=True, vertical_alignment="center", key="data-line"):
        with st.container(horizontal=True, vertical_alignment="center"):
            table_name, column_summary = st.empty(), st.container(width="content")
        _show_table_name(table_name, table)
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            show_data_menu(settings.modes, table)
            links.show_link_button(query)
    if not get_source(table).link:
        with st.sidebar:
            show_forget_button()
    return table_name, column_summary


def _explain_example(settings: Settings) -> None:
    """Say why an example is showing where the visitor may expect their own table."""
    own_table = get_current_table()
    if links.is_waiting_for_own_table(settings.page):
        st.info(
            "This link was made with an uploaded table, which links never hold. Choose "
            "“Change data” to upload the file or its project; until then this is an example."
        )
    elif own_table is not None and own_table != settings.table and not get_source(own_table).link:
        usable_mode = next((m for m in settings.modes if select_columns(own_table, m)), None)
        if usable_mode is None:
            reason = explain_unsuitable_mode(own_table, settings.mode)
            st.caption(f":orange[:material/warning:] {escape_markdown(reason)}")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            text = (
                f"“{own_table.name}” does not look like data for this page, so this is an example."
            )
            st.caption(escape_markdown(text), width="content")
            st.button(
                "Use my table anyway", type="tertiary", on_click=set_mode, args=(usable_mode,)
            )
