"""The Analyse tab: what multiply imputed tables say, pooled by Rubin's rules."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from em.analysis.base import Analysis
from em.analysis.modes.missing import DEFAULT_TABLE_COUNT, MAX_CELLS_TO_POOL, MissingValueAnalysis
from em.engine.progress import Progress
from em.formatting import format_percent, format_to_precision, quote_name
from em.inference.imputation import Imputations, impute
from em.inference.pooling import MAX_GROUPS
from em.reports.blocks import Block
from em.reports.imputation import (
    build_group_means_table,
    build_imputed_values_chart,
    build_pooled_table,
    build_regression_table,
)
from em.ui.blocks import show_blocks
from em.ui.fitting import get_fit_key
from em.ui.jobs import JobRunner
from em.ui.text import escape_markdown, show_heading

QUESTIONS = ("Means", "Means by group", "Regression")
MAX_SHIFT = 2.0  # in standard deviations
SHIFT_STEP = 0.1


def offers_pooled_analyses(analysis: Analysis) -> bool:
    return isinstance(analysis, MissingValueAnalysis) and analysis.has_fillable_cells


def show_pooled_analyses(runner: JobRunner, analysis: Analysis) -> None:
    assert isinstance(analysis, MissingValueAnalysis)
    show_heading(
        "Analyse the completed tables",
        f"The analysis is run on {DEFAULT_TABLE_COUNT} tables, each with its own fills, and the "
        "results are pooled. The intervals then allow for what the gaps leave unknown.",
    )
    imputations = _get_imputations(runner, analysis)
    if imputations:
        question = st.segmented_control(
            "Question", QUESTIONS, default=QUESTIONS[0], required=True, label_visibility="collapsed"
        )
        if question == "Means":
            show_blocks([build_pooled_table(imputations)])
        else:
            _show_model(runner, analysis, imputations, is_regression=question == "Regression")
    _show_sensitivity(analysis)
    if imputations and not analysis.uses_copula:  # A copula has this chart under Charts.
        show_blocks([build_imputed_values_chart(imputations)])


def _get_imputations(runner: JobRunner, analysis: MissingValueAnalysis) -> Imputations | None:
    if analysis.imputations:
        return analysis.imputations
    fit = analysis.fit
    job = (
        "pooled-tables",
        get_fit_key(analysis),
        partial(impute, fit, DEFAULT_TABLE_COUNT, fit.seed),
    )
    if fit.data.size > MAX_CELLS_TO_POOL:
        return runner.run_on_request("Make the tables", *job, "On a large table it takes a while.")
    return runner.run(*job, "Making the tables")


def _show_model(
    runner: JobRunner, analysis: Analysis, imputations: Imputations, is_regression: bool
) -> None:
    """Only fitted columns are offered: the fills know nothing of the others, so an analysis that
    used one would understate its links."""
    table = imputations.tables[0]
    level_counts = table.nunique()
    numeric = [str(name) for name in table if table[name].dtype.kind == "f"]
    incomplete_first = imputations.incomplete.count().sort_values(kind="stable").index
    build: Callable[[list[pd.DataFrame]], Block]
    choice: tuple[object, ...]
    left, right = st.columns([1, 2])
    if is_regression:
        outcomes = [name for name in incomplete_first if name in numeric or level_counts[name] == 2]
        outcome = left.selectbox("Explain", outcomes, help="Two values give a logistic regression.")
        others = [str(name) for name in table if name != outcome]
        predictors = right.multiselect("From", others, others[:1])
        if outcome is None or not predictors:
            st.caption("Choose a column to explain, and at least one to explain it from.")
            return
        choice = outcome, *predictors
        build = partial(build_regression_table, outcome=outcome, predictors=predictors)
    else:
        column = left.selectbox("Mean of", [name for name in incomplete_first if name in numeric])
        groupings = level_counts[level_counts <= min(MAX_GROUPS, len(table) // 4)].sort_values()
        by = right.selectbox("For each", [name for name in groupings.index if name != column])
        if column is None or by is None:
            st.caption("This needs a column of numbers and one of groups among the fitted columns.")
            return
        choice = column, by
        build = partial(build_group_means_table, column=column, by=by)

    def compute(progress: Progress) -> Block:
        return build(imputations.tables)

    key = get_fit_key(analysis), is_regression, choice
    if block := runner.run("pooled-model", key, compute, "Pooling"):
        show_blocks([block])


@st.fragment
def _show_sensitivity(analysis: MissingValueAnalysis) -> None:
    counts = analysis.missing_counts[analysis.numeric_columns]
    columns = list(counts[counts > 0].sort_values(ascending=False, kind="stable").index)
    if not columns:
        return
    show_heading(
        "What if the missing values are different?",
        "The fills assume that a missing value is like the known ones in similar rows. No test "
        "can check that, so see how much it matters.",
    )
    left, right = st.columns([1, 2])
    column = left.selectbox("Column", columns)
    label = "Missing values are lower or higher than assumed by (standard deviations)"
    sd = float(analysis.known_cells[column].std())
    shift = sd * right.slider(label, -MAX_SHIFT, MAX_SHIFT, 0.0, SHIFT_STEP, format="%+.1f")
    size, before, after = (
        format_to_precision(value, sd / 4, 3)
        for value in (abs(shift), analysis.means[column], analysis.shift_mean(column, shift))
    )
    share = format_percent(counts[column] / analysis.row_weights.sum())
    text = f"{share} of {quote_name(column)} is missing. As assumed, its mean is {before}."
    if shift:
        direction = "higher" if shift > 0 else "lower"
        text += f" If those values were {size} {direction}, it would be {after}."
    st.markdown(escape_markdown(text))
