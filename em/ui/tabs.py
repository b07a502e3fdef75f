"""The tabs below the player. Each computes only while it is open."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from em.analysis.base import Analysis
from em.engine.progress import Progress
from em.engine.result import Fit
from em.figures.animation import Animation
from em.figures.style import use_palette
from em.inference.uncertainty import Intervals
from em.reports.blocks import Block
from em.reports.markup import STYLESHEET, render_copy_script
from em.reports.parameters import compute_intervals
from em.reports.sections import get_report
from em.ui.blocks import show_blocks
from em.ui.downloads import show_downloads
from em.ui.fitting import get_fit_key
from em.ui.group_names import show_name_inputs
from em.ui.imputation import offers_pooled_analyses, show_pooled_analyses
from em.ui.jobs import JobRunner
from em.ui.requested_tests import attach_requested_tests, show_requested_tests
from em.ui.settings import Settings
from em.ui.workspace import get_state

TABS = ("Numbers", "Charts", "Checks", "Analyse", "Download")
MAX_AUTOMATIC_INTERVAL_COST = 100_000_000
"""Rows × parameters × columns. Above it, intervals wait for a click."""


def show_tabs(settings: Settings, analysis: Analysis, animation: Animation) -> None:
    runner = JobRunner(settings.page)
    st.html(STYLESHEET)
    with st.container(key="hidden-copy-script"):
        st.html(render_copy_script(), unsafe_allow_javascript=True)
    key = f"tabs-{settings.page}"
    names = [name for name in TABS if name != "Analyse" or offers_pooled_analyses(analysis)]
    if st.session_state.get(key) not in names:
        # The widget's own state is lost whenever a fit's progress replaces the tabs.
        stored_name = get_state().get(key)
        st.session_state[key] = stored_name if stored_name in names else names[0]
    tabs = st.tabs(names, key=key, on_change="rerun")
    tab_name = get_state()[key] = st.session_state[key]
    with tabs[names.index(tab_name)], use_palette(analysis.colour_indices):
        if tab_name == "Analyse":
            show_pooled_analyses(runner, analysis)
            return
        with st.container():
            analysis = replace(analysis, intervals=_get_intervals(runner, analysis))
            analysis = attach_requested_tests(runner, analysis)
        if tab_name == "Download":
            show_downloads(runner, analysis, animation)
            return
        with st.container(gap="xsmall" if tab_name == "Checks" else "small"):
            build = partial(_build_blocks, tab_name, analysis)
            show_blocks(runner.run(tab_name, analysis.key, build, "Working") or [])
        if tab_name == "Numbers" and analysis.group_count > 1:
            show_name_inputs(settings.id, analysis)
        if tab_name == "Checks" and analysis.has_exact_likelihood:
            show_requested_tests(runner, analysis)


def has_costly_intervals(fit: Fit) -> bool:
    return len(fit.data) * fit.n_params * len(fit.columns) > MAX_AUTOMATIC_INTERVAL_COST


def _build_blocks(tab_name: str, analysis: Analysis, progress: Progress) -> Sequence[Block]:
    report = get_report(analysis)
    with use_palette(analysis.colour_indices):
        if tab_name == "Checks":
            return report.run_checks(progress)
        return report.build_numbers() if tab_name == "Numbers" else report.build_charts()


def _get_intervals(runner: JobRunner, analysis: Analysis) -> Intervals | None:
    if not analysis.has_exact_likelihood:
        return None
    fit = analysis.fit
    job = "intervals", get_fit_key(analysis), partial(compute_intervals, fit)
    if has_costly_intervals(fit):
        help = "On a table this large it takes a while."
        return runner.run_on_request("Add 95% intervals", *job, help)
    return runner.run(*job, "Working out intervals")
