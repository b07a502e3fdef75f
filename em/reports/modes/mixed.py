"""What the report adds for a table of mixed columns."""

from em.analysis.modes.mixed import MixedAnalysis
from em.engine.result import Fit
from em.reports.local_independence import check_local_independence
from em.reports.modes.base import Check, ModeReport


class MixedReport(ModeReport[MixedAnalysis]):
    def list_checks(self) -> list[Check]:
        return [*super().list_checks(), check_local_independence]

    def describe_selection(self) -> list[str]:
        analysis = self.analysis
        sentences = [
            *super().describe_selection(),
            *describe_categorical_methods(analysis.fit, analysis.is_elbow),
        ]
        if analysis.fit.component_groups:
            sentences.append(
                "Components were merged into groups where neither a valley in the numeric columns "
                "nor the categorical columns separated them."
            )
        return sentences


def describe_categorical_methods(fit: Fit, is_elbow: bool) -> list[str]:
    """Return the methods paragraph's sentences on the elbow rule and on implied categories."""
    sentences = []
    if is_elbow:
        sentences.append(
            "Since further components only absorbed local dependence, the elbow of the BIC "
            "curve was taken in place of its minimum."
        )
    if fit.encoding.details.get("implications"):
        sentences.append("Categories that another column determines were counted once.")
    return sentences
