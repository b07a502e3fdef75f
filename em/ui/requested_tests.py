"""The checks that wait for a click: another group, a stated value, bootstrap intervals."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import streamlit as st

import em
from em.analysis.base import Analysis
from em.analysis.role_changes import make_fit_key
from em.reports import requested_tests
from em.reports.blocks import CollapsibleBlock
from em.reports.markup import render_heading
from em.reports.parameters import build_parameter_table
from em.reports.requested_tests import Hypothesis
from em.ui.blocks import show_blocks
from em.ui.fitting import get_fit_key
from em.ui.jobs import JobRunner
from em.ui.workspace import get_state

HYPOTHESIS_TITLES = {
    "rate": "A rate equals a given number",
    "mean": "A mean equals a given number",
    "correlation": "Two columns are uncorrelated",
}
_GROUP_TEST_SLOT = "another-group"
_BOOTSTRAP_SLOT = "bootstrap"


def attach_requested_tests(runner: JobRunner, analysis: Analysis) -> Analysis:
    """Return `analysis` with the requested tests and bootstrap intervals that have finished."""
    fit_key, manager = get_fit_key(analysis), runner.manager
    results = [manager.get_result(_GROUP_TEST_SLOT, fit_key)]
    for index, hypothesis in enumerate(_get_hypotheses(analysis)):
        results.append(manager.get_result(*_identify_test(analysis, index, hypothesis)))
    analysis = replace(analysis, test_results=tuple(filter(None, results)))
    if intervals := manager.get_result(_BOOTSTRAP_SLOT, fit_key):
        return replace(analysis, intervals=intervals, is_bootstrapped=True)
    return analysis


def show_requested_tests(runner: JobRunner, analysis: Analysis) -> None:
    if analysis.has_groups:
        st.html(render_heading(f"Is another {analysis.noun} needed?"))
        _show_group_test(runner, analysis)
    if requested_tests.list_testable_quantities(analysis):
        st.html(render_heading("Test a stated value"))
        _show_hypothesis_tests(runner, analysis)
    st.html(render_heading("Do the intervals hold?"))
    _show_bootstrap(runner, analysis)


def _show_group_test(runner: JobRunner, analysis: Analysis) -> None:
    result = runner.run_on_request(
        f"Test {analysis.group_count} against {analysis.group_count + 1}",
        _GROUP_TEST_SLOT,
        get_fit_key(analysis),
        lambda progress: requested_tests.run_another_group_test(analysis, progress=progress),
        "A parametric bootstrap likelihood-ratio test with up to 999 simulated tables.",
    )
    show_blocks([result] if result else [], expanded=True)


def _show_bootstrap(runner: JobRunner, analysis: Analysis) -> None:
    seed = analysis.inputs.spec.seed
    intervals = runner.run_on_request(
        "Bootstrap the intervals",
        _BOOTSTRAP_SLOT,
        get_fit_key(analysis),
        lambda progress: em.bootstrap_intervals(analysis.fit, seed=seed, progress=progress),
        "Refits 200 resampled tables. The tables, charts and downloads then use these intervals.",
    )
    if intervals:
        table = build_parameter_table(replace(analysis, intervals=intervals, is_bootstrapped=True))
        show_blocks([CollapsibleBlock("The bootstrap’s intervals, now used throughout", [table])])


def _show_hypothesis_tests(runner: JobRunner, analysis: Analysis) -> None:
    hypotheses = _get_hypotheses(analysis)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hypothesis = _choose_hypothesis(analysis)
        if st.button("Test") and hypothesis not in hypotheses:
            hypotheses.append(hypothesis)
    for index, hypothesis in reversed(list(enumerate(hypotheses))):
        run_test = partial(requested_tests.run_hypothesis_test, analysis, hypothesis)
        result = runner.run(*_identify_test(analysis, index, hypothesis), run_test, "Testing")
        show_blocks([result] if result else [])


def _choose_hypothesis(analysis: Analysis) -> Hypothesis:
    quantities, columns = requested_tests.list_testable_quantities(analysis), analysis.fit.columns
    quantity = quantities[0]
    if len(quantities) > 1:
        get_title = HYPOTHESIS_TITLES.__getitem__
        quantity = st.selectbox("Claim", quantities, format_func=get_title, width=270)
    group, chosen_columns, value = 0, [], 0.0
    if analysis.group_count > 1:
        name = st.selectbox(analysis.noun.capitalize(), analysis.names, width=150)
        group = analysis.names.index(name)
    if quantity != "rate":
        chosen_columns.append(st.selectbox("Column", columns, width=190))
    if quantity == "correlation":
        chosen_columns.append(st.selectbox("And", columns, 1, width=190))
    else:
        default_rate = 0.5 if analysis.mode == "coins" else 1.0
        default = default_rate if quantity == "rate" else 0.0
        value = st.number_input(
            f"Is the {quantity} equal to", value=default, format="%g", width=170
        )
    return Hypothesis(quantity, group, tuple(map(str, chosen_columns)), value)


def _get_hypotheses(analysis: Analysis) -> list[Hypothesis]:
    """Return the mutable list of hypotheses that the visitor has tested on this fit."""
    # The hash identifies the fit without keeping its table in memory.
    fit_id = hash(make_fit_key(analysis.table, analysis.inputs.spec))
    hypotheses: list[Hypothesis] = get_state().setdefault("hypotheses", {}).setdefault(fit_id, [])
    return hypotheses


def _identify_test(analysis: Analysis, index: int, hypothesis: Hypothesis) -> tuple[str, Hashable]:
    """Return the slot and key of a test's job. Its text depends on the group names."""
    return f"hypothesis-{index}", (get_fit_key(analysis), analysis.custom_names, hypothesis)
