"""What the report adds for groups that are merged from components."""

import numpy as np
import pandas as pd

from em.analysis.modes.clusters import ClusterAnalysis
from em.formatting import format_count, quote_name
from em.reports.blocks import DiagnosticResult, TableBlock
from em.reports.modes.base import Check, ModeReport
from em.text import format_list


class ClusterReport(ModeReport[ClusterAnalysis]):
    def list_checks(self) -> list[Check]:
        return [check_merging, *super().list_checks()]

    def describe_data(self) -> list[str]:
        sentences = super().describe_data()
        if self.analysis.automatic_scales and not self.analysis.inputs.spec.start:
            columns = format_list(map(quote_name, self.analysis.automatic_scales))
            sentences.append(
                f"The scale of {columns} was chosen by the likelihood of a three-component "
                "univariate mixture, with the Jacobian included."
            )
        return sentences

    def describe_selection(self) -> list[str]:
        analysis, sentences = self.analysis, super().describe_selection()
        if analysis.fit.component_groups:
            sentences.append(
                f"The {analysis.fit.model.k} components were merged into "
                f"{format_count(analysis.group_count, 'group')}: neighbours were joined unless a "
                "density valley on their discriminant axis, with the false discovery rate "
                "controlled, or an abrupt change of density separated them."
            )
        return sentences


def check_merging(analysis: ClusterAnalysis) -> DiagnosticResult | None:
    """List the components of each group, if some group has several."""
    fit = analysis.fit
    if not fit.component_groups:
        return None
    parts = [np.flatnonzero(fit.group_of_component == g) + 1 for g in range(fit.group_count)]
    frame = pd.DataFrame(
        {
            "Group": analysis.names,
            "Share": analysis.shares,
            "Bell curves": [", ".join(map(str, numbers)) for numbers in parts],
        }
    )
    note = "The curves are numbered as the parts in the parameter table."
    table = TableBlock("The curves in each group", frame, note, percent=("Share",), by_group=True)
    line = (
        f"BIC prefers {format_count(fit.model.k, 'bell curve')}. Joining those that nothing "
        f"separates leaves {format_count(fit.group_count, 'group')}."
    )
    limits = (
        "that a joined group is one kind of thing. Two kinds less than about three standard "
        "deviations apart leave no dip between them."
    )
    return DiagnosticResult(None, line, [table], limits)
