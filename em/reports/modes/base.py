"""The report that any model gets from its description. A mode overrides what differs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from em.analysis.base import Analysis
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.reports import (
    associations,
    charts,
    checks,
    group_quality,
    methods,
    numbers,
    parameters,
    rows,
)
from em.reports.blocks import Block, DiagnosticResult, SlowCheck, TableBlock
from em.reports.group_table import build_group_blocks
from em.reports.imputation import check_refilling

type Check = Callable[[Any], DiagnosticResult | None] | SlowCheck


@dataclass(frozen=True, eq=False)
class ModeReport[A: Analysis = Any]:
    analysis: A

    # ---- The sections

    def build_numbers(self) -> list[Block]:
        return [
            *self.list_findings(),
            *associations.build_association_blocks(self.analysis),
            *group_quality.build_ranking_blocks(self.analysis),
            *numbers.build_parameter_blocks(self.analysis),
        ]

    def build_parameter_table(self) -> TableBlock:
        """Return the estimates for the Parameters download."""
        return parameters.build_parameter_table(self.analysis)

    def build_charts(self) -> list[Block]:
        analysis = self.analysis
        return [
            *associations.build_covariate_charts(analysis),
            *charts.build_profile_charts(analysis),
            *charts.build_comparison_charts(analysis),
            *charts.build_agreement_charts(analysis),
            *charts.build_scatter_matrix(analysis),
        ]

    def run_checks(self, progress: Progress = ignore_progress) -> list[DiagnosticResult]:
        """Run every check that applies, and put the cautions first."""
        all_checks, results = self.list_checks(), []
        for index, check in enumerate(all_checks):
            stage = scale_progress(progress, index / len(all_checks), (index + 1) / len(all_checks))
            stage(0, "")
            if isinstance(check, SlowCheck):
                result = check.run(self.analysis, stage)
            else:
                result = check(self.analysis)
            if result:
                results.append(result)
        return sorted(results, key=lambda result: result.passed is not False)

    def write_methods(self) -> str:
        analysis = self.analysis
        sentences = [
            methods.describe_model(analysis),
            *self.describe_data(),
            *self.describe_selection(),
            *methods.describe_run(analysis),
            *associations.describe_association_methods(analysis),
            *group_quality.describe_quality_methods(analysis),
            *methods.describe_result(analysis),
        ]
        return " ".join(sentences)

    def annotate_rows(self) -> pd.DataFrame:
        """Return every row and column of the table in order, followed by the results."""
        return rows.append_columns(self.analysis.table.original, self.build_row_columns())

    # ---- What a mode overrides

    def list_findings(self) -> list[Block]:
        """Return the blocks of Numbers that precede the parameters."""
        analysis = self.analysis
        return [*build_group_blocks(analysis), *numbers.build_cutoff_blocks(analysis)]

    def list_checks(self) -> list[Check]:
        return [
            checks.check_search,
            checks.check_group_count,
            checks.check_agreement,
            checks.check_certainty,
            group_quality.check_stability,
            checks.check_misfits,
            checks.check_downweighted_rows,
            checks.check_against_label,
            check_refilling,
            checks.check_intervals,
        ]

    def describe_data(self) -> list[str]:
        """Return the methods paragraph's sentences on how the rows were treated."""
        return methods.describe_data(self.analysis)

    def describe_selection(self) -> list[str]:
        """Return the methods paragraph's sentences on how the model was chosen."""
        return methods.describe_selection(self.analysis)

    def build_row_columns(self) -> dict[str, Any]:
        """Return the columns to add to the table, each with a value for every row of it."""
        return rows.build_result_columns(self.analysis)
