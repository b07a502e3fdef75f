"""Whether categorical columns are unrelated within a group, as the model assumes."""

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.formatting import format_count, pluralize, quote_name
from em.inference.contingency import (
    BivariateResidual,
    assess_local_independence,
    select_related_pairs,
)
from em.reports.blocks import DiagnosticResult, TableBlock

MAX_LISTED_PAIRS = 15


def build_residual_table(analysis: Analysis, residuals: list[BivariateResidual]) -> TableBlock:
    columns, listed = analysis.fit.columns, residuals[:MAX_LISTED_PAIRS]
    frame = pd.DataFrame(
        {
            "Column": [str(columns[pair.first]) for pair in listed],
            "With": [str(columns[pair.second]) for pair in listed],
            "Residual": [pair.residual for pair in listed],
        }
    )
    note = (
        f"A residual well above 4 is a link that the {pluralize(analysis.noun)} "
        "do not explain. It is Pearson’s chi-squared over its degrees of freedom."
    )
    if len(listed) < len(residuals):
        note += f" These are the largest of {len(residuals):,}."
    return TableBlock("Bivariate residuals", frame, note, np.ones(len(frame)))


def check_local_independence(analysis: Analysis) -> DiagnosticResult | None:
    if analysis.group_count == 1 or not (residuals := assess_local_independence(analysis.fit)):
        return None
    noun, columns = analysis.noun, analysis.fit.columns
    related = select_related_pairs(residuals)
    line = f"The {pluralize(noun)} explain the links between the answers."
    if related:
        first, second = (quote_name(columns[index]) for index in related[0][:2])
        line = f"Within a {noun}, {first} and {second} are still related"
        others = format_count(len(related) - 1, "other pair")
        line += f", like {others}." if len(related) > 1 else "."
    limits = f"why two columns are related: a missing {noun}, or an overlap in meaning."
    return DiagnosticResult(not related, line, [build_residual_table(analysis, residuals)], limits)
