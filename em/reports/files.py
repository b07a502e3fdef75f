"""The downloadable files of an analysis."""

from typing import Any

import pandas as pd

from em.analysis.base import Analysis
from em.data import Table
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.io.model_file import serialize_model
from em.reports.blocks import DiagnosticResult, TableBlock, TextBlock, flatten_blocks
from em.reports.group_quality import check_stability
from em.reports.imputation import build_completed_tables, build_pooled_table
from em.reports.methods import describe_rows_used
from em.reports.numbers import build_comparison_table
from em.reports.sections import get_report
from em.reports.table_files import encode_csv as encode_csv
from em.reports.table_files import encode_xlsx as encode_xlsx
from em.text import make_unique_name

_FILLED_SUFFIXES = ("", " filled", " 95% from", " 95% to")


def build_results_csv(analysis: Analysis, progress: Progress = ignore_progress) -> bytes:
    """Return the user's rows with their results, in the dialect of the uploaded file."""
    return encode_csv(get_report(analysis).annotate_rows(), progress, like=analysis.table.reading)


def build_workbook(analysis: Analysis, progress: Progress = ignore_progress) -> bytes:
    """Return the user's rows with their results, then every table of the Numbers tab."""
    report = get_report(analysis)
    blocks = report.build_numbers()
    if analysis.has_exact_likelihood:
        blocks.append(build_comparison_table(analysis))
    if stability := check_stability.run(analysis, scale_progress(progress, 0, 0)):
        blocks.append(stability)
    sheets = {"Rows": report.annotate_rows()}
    for block in flatten_blocks(blocks):
        if isinstance(block, TableBlock):
            sheets[make_unique_name(block.title, [*sheets, "About"])] = block.frame
    sheets["About"] = _build_about_sheet(analysis)
    return encode_xlsx(sheets, progress, {"Rows": _get_number_formats(analysis.table)})


def build_imputation_workbook(
    analysis: Analysis, imputations: Any, progress: Progress = ignore_progress
) -> bytes:
    tables = build_completed_tables(analysis, imputations)
    sheets = {f"Imputation {number}": table for number, table in enumerate(tables, 1)}
    number_formats = dict.fromkeys(sheets, _get_number_formats(analysis.table))
    pooled = build_pooled_table(imputations)
    sheets = {pooled.title: pooled.frame, **sheets, "About": _build_about_sheet(analysis)}
    return encode_xlsx(sheets, progress, number_formats)


def encode_model(analysis: Analysis) -> bytes:
    selection, order = analysis.selection, None
    if analysis.mode == "sequences":
        roles = {"time": selection.time, "sequence": selection.sequence}
        order = {role: column for role, column in roles.items() if column}
    return serialize_model(analysis.fit, analysis.names if analysis.has_groups else None, order)


def _get_number_formats(table: Table) -> dict[str, str | int]:
    """Return the number format of each formatted column, and of the columns filled from it."""
    return {
        name + suffix: metadata.number_format
        for name, metadata in table.metadata.items()
        if metadata.number_format and metadata.declared_type != "duration"
        for suffix in _FILLED_SUFFIXES
    }


def _build_about_sheet(analysis: Analysis) -> pd.DataFrame:
    lines = [
        analysis.summary,
        *(block.text for block in describe_rows_used(analysis) if isinstance(block, TextBlock)),
        *(test.line for test in analysis.test_results if isinstance(test, DiagnosticResult)),
        get_report(analysis).write_methods(),
    ]
    return pd.DataFrame({"About this result": lines})
