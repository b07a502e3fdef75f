"""What the report adds for survey answers."""

import numpy as np
import pandas as pd

from em.analysis.modes.survey import SINGLE_SCALE, SurveyAnalysis
from em.formatting import format_count, format_p_value
from em.inference.contingency import TableFit, assess_local_independence
from em.inference.diagnostics import is_single_scale
from em.reports.blocks import Block, CollapsibleBlock, DiagnosticResult, TableBlock, TextBlock
from em.reports.local_independence import build_residual_table, check_local_independence
from em.reports.modes.base import Check, ModeReport
from em.reports.modes.mixed import describe_categorical_methods

SIGNIFICANCE_LEVEL = 0.05
MAX_EXACT_INTEGER = 2**53


class SurveyReport(ModeReport[SurveyAnalysis]):
    def build_numbers(self) -> list[Block]:
        analysis, tables = self.analysis, []
        if analysis.table_fit:
            tables.append(_build_table_fit(analysis.table_fit))
        if residuals := assess_local_independence(analysis.fit):
            tables.append(build_residual_table(analysis, residuals))
        blocks = super().build_numbers()
        return [*blocks, CollapsibleBlock("Goodness of fit", tables)] if tables else blocks

    def list_checks(self) -> list[Check]:
        own = [check_table_fit, check_local_independence, check_single_scale]
        return [*super().list_checks(), *own]

    def describe_selection(self) -> list[str]:
        analysis = self.analysis
        sentences = [
            *super().describe_selection(),
            *describe_categorical_methods(analysis.fit, analysis.is_elbow),
        ]
        if traits := analysis.traits:
            sentences.append(
                "A generalized partial credit model with "
                f"{format_count(traits.trait_count, 'normal trait')} fitted as well, by BIC, as "
                "every latent class model, so one class is reported."
            )
        if (table_fit := analysis.table_fit) and not np.isnan(table_fit.p_value):
            sentences.append(f"Against the saturated model, {_format_g_squared(table_fit)}.")
        return sentences


def check_single_scale(analysis: SurveyAnalysis) -> DiagnosticResult | None:
    if not is_single_scale(analysis.fit):
        return None
    figures = [TextBlock("The classes stand in the same order on every question.")]
    limits = "which reading is true. Both can fit equally well."
    return DiagnosticResult(False, SINGLE_SCALE, figures, limits)


def check_table_fit(analysis: SurveyAnalysis) -> DiagnosticResult | None:
    table_fit = analysis.table_fit
    if table_fit is None or np.isnan(table_fit.p_value) or analysis.traits:
        return None
    passed = table_fit.p_value >= SIGNIFICANCE_LEVEL
    verb = "matches" if passed else "misses"
    line = f"The fit {verb} how often each set of answers occurs ({_format_g_squared(table_fit)})."
    limits = "that the classes are real. In a large table, a small misfit also fails this test."
    return DiagnosticResult(passed, line, [_build_table_fit(table_fit)], limits)


def _format_g_squared(table_fit: TableFit) -> str:
    return (
        f"G² = {table_fit.g_squared:,.2f} on {table_fit.degrees_of_freedom:,} df, "
        f"{format_p_value(table_fit.p_value)}"
    )


def _build_table_fit(table_fit: TableFit) -> TableBlock:
    degrees_of_freedom = table_fit.degrees_of_freedom
    row = {
        "G²": table_fit.g_squared,
        "Pearson’s X²": table_fit.chi_squared,
        "Degrees of freedom": degrees_of_freedom
        if degrees_of_freedom < MAX_EXACT_INTEGER
        else np.nan,
        "p": table_fit.p_value,
    }
    note = f"From the {table_fit.row_count:,.0f} rows that answer every question."
    if np.isnan(table_fit.p_value):
        note += " This table cannot support the test, so rely on the residuals."
    return TableBlock("Fit to the table of answers", pd.DataFrame([row]), note)
