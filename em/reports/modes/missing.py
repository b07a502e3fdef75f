"""What the report adds for missing values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from em.analysis.modes.missing import MissingValueAnalysis
from em.analysis.truth import get_known_truth
from em.engine.cells import format_category
from em.engine.params import Array
from em.errors import DataError
from em.formatting import format_count, format_p_value, quote_name
from em.inference.baselines import estimate_from_complete_rows, estimate_with_mean_filling
from em.inference.little import little_test
from em.models.margins import ContinuousMargin, Margin, OrdinalMargin, load_margins
from em.reports import checks, methods
from em.reports.blocks import Block, CollapsibleBlock, DiagnosticResult, TableBlock, TextBlock
from em.reports.imputation import (
    POOLED_TITLES,
    build_imputed_values_chart,
    build_pooled_table,
    check_refilling,
)
from em.reports.modes.base import Check, ModeReport
from em.reports.parameters import compare_parameters
from em.text import format_list, make_unique_name
from em.version import __version__

MC_ERROR = "± Monte Carlo error"
MAX_MC_ERRORS = 4  # between Monte Carlo EM's means and exact EM's
MAX_RELATIVE_MC_ERROR = 0.5  # of a latent mean's standard error
SIGNIFICANCE_LEVEL = 0.05
POWER_NAMES = {1: "Normal", 0: "Log-normal", 1 / 3: "Normal cube root", 0.5: "Normal square root"}


class MissingValueReport(ModeReport[MissingValueAnalysis]):
    def build_numbers(self) -> list[Block]:
        if not self.analysis.uses_copula:
            return super().build_numbers()
        return [
            *([_build_column_table(self.analysis)] if self.analysis.numeric_columns else []),
            *_build_category_shares(self.analysis),
            *_build_correlation_table(self.analysis),
            CollapsibleBlock("How each column is modelled", [_build_margin_table(self.analysis)]),
        ]

    def build_parameter_table(self) -> TableBlock:
        """A copula's own parameters describe hidden scores, so its columns' estimates are given."""
        if not self.analysis.uses_copula:
            return super().build_parameter_table()
        return _build_column_table(self.analysis)

    def list_findings(self) -> list[Block]:
        return [*_compare_methods(self.analysis), *_build_correlation_table(self.analysis)]

    def build_charts(self) -> list[Block]:
        analysis = self.analysis
        if not analysis.uses_copula:
            return super().build_charts()
        if not analysis.has_fillable_cells:
            return [TextBlock("Nothing was imputed, so there is nothing to compare.")]
        return [build_imputed_values_chart(analysis.imputations or analysis.sample_imputations)]

    def list_checks(self) -> list[Check]:
        if self.analysis.uses_copula:
            return [_check_copula_run, checks.check_misfits, check_refilling, _check_random_gaps]
        return [*super().list_checks(), _check_monte_carlo, _check_random_gaps]

    def write_methods(self) -> str:
        analysis = self.analysis
        if not analysis.uses_copula:
            return super().write_methods()
        fit = analysis.fit
        columns = format_list(map(quote_name, fit.columns), len(fit.columns))
        sentences = [
            f"We fitted a Gaussian copula to {columns} ({fit.n_rows:,.0f} rows) by Monte Carlo EM, "
            "with a Gibbs sampler as the E-step. Each continuous column's transform was chosen by "
            "BIC; ordinal, binary and censored cells were intervals of a latent normal variable; "
            "unordered categories shifted its mean.",
            *self.describe_data(),
            *methods.describe_run(analysis),
        ]
        if analysis.imputations:
            sentences.append(
                f"Means were pooled by Rubin's rules over {len(analysis.imputations.tables)} "
                "imputations, drawn by data augmentation."
            )
        sentences.append(f"The software was EM Lab {__version__}, with seed {fit.seed}.")
        return " ".join(sentences)


def _compare_methods(analysis: MissingValueAnalysis) -> list[Block]:
    fit, run = analysis.fit, analysis.run
    values = fit.transform(fit.clean_data)
    versions: dict[str, Mapping[str, Array]] = {"Exact EM": fit.params}
    if run.mc_error is not None:
        versions = {"MCEM": run.params, MC_ERROR: run.mc_error, **versions}
    versions["Complete rows only"] = estimate_from_complete_rows(values, fit.row_weights) or {}
    versions["Mean filling"] = estimate_with_mean_filling(values, fit.row_weights) or {}
    if truth := get_known_truth(analysis):
        versions["Truth"] = truth
    note = (
        "Dropping incomplete rows can shift the means; filling with the mean shrinks variances "
        "and covariances. EM does neither, provided gaps depend only on what was observed."
    )
    table = compare_parameters(analysis, "Methods compared", versions, note)
    table = replace(table, errors=(MC_ERROR,))
    return [table] if len(fit.columns) <= 2 else [CollapsibleBlock("Methods compared", [table])]


def _build_column_table(analysis: MissingValueAnalysis) -> TableBlock:
    columns = analysis.numeric_columns
    frame, spread = pd.DataFrame({"Mean": analysis.means}), analysis.sds.to_numpy() / 50
    note = "The mean and standard deviation allow for the cells that are not known."
    percent: tuple[str, ...] = ()
    if analysis.imputations and not analysis.is_uncorrected:
        pooled = build_pooled_table(analysis.imputations)
        frame = pooled.frame.set_index("Column").drop(columns=POOLED_TITLES["df"])
        note, percent = f"{note} {pooled.note}", pooled.percent
    frame["Standard deviation"] = analysis.sds
    frame["Mean of known cells"] = analysis.average_rows(analysis.known_cells[columns])
    frame["Gaps"] = analysis.missing_counts[columns].round().astype(int)
    if analysis.censored_counts.any():
        frame["Beyond a limit"] = analysis.censored_counts[columns].round().astype(int)
    return TableBlock("Columns", frame.reset_index(names="Column"), note, spread, percent)


def _build_category_shares(analysis: MissingValueAnalysis) -> list[Block]:
    fit, tables, rows = analysis.fit, analysis.imputations, []
    for marginal in fit.marginals:
        name = fit.columns[marginal.column]
        if name not in fit.categories or not analysis.missing_counts[str(name)]:
            continue
        codes = np.arange(len(fit.categories[name]))
        known = fit.transform(fit.data)[:, [marginal.column]]
        observed = analysis.row_weights @ (known == codes)
        shares = marginal.probabilities[0]  # type: ignore[union-attr]
        if tables:
            pooled = pd.concat(table[name] for table in tables.tables).map(format_category)
            shares = [(pooled == format_category(each)).mean() for each in fit.categories[name]]
        for category, share, count in zip(fit.categories[name], shares, observed, strict=True):
            rows.append((str(name), format_category(category), share, count / observed.sum()))
    frame = pd.DataFrame(rows, columns=["Column", "Category", "Share", "Share of known cells"])
    table = TableBlock("Categories", frame, percent=("Share", "Share of known cells"))
    return [table] if rows else []


def _build_margin_table(analysis: MissingValueAnalysis) -> TableBlock:
    fit = analysis.fit
    descriptions = map(_describe_margin, load_margins(fit.encoding))
    frame = pd.DataFrame({"Column": map(str, fit.columns), "Modelled as": descriptions})
    return TableBlock("Column models", frame)


def _describe_margin(margin: Margin) -> str:
    if isinstance(margin, OrdinalMargin):
        return f"{len(margin.levels)} ordered steps of a hidden normal score"
    if not isinstance(margin, ContinuousMargin):
        return f"{len(margin.levels)} unordered categories"
    shape = POWER_NAMES[margin.power] if len(margin.knots) == 2 else "Its own shape"
    masses = [f"{mass.value:g}" for mass in (margin.floor, margin.ceiling) if mass]
    return f"{shape}, with values that stop at {format_list(masses)}" if masses else shape


def _build_correlation_table(analysis: MissingValueAnalysis) -> list[Block]:
    correlations = analysis.correlations
    if len(correlations) < 2:
        return []
    headings = [analysis.profiles.format_heading(column) for column in correlations]
    frame = pd.DataFrame(correlations.to_numpy(), columns=headings)
    frame.insert(0, make_unique_name("Column", headings), headings)
    is_incomplete = correlations.isna().any(axis=None)
    note = "Where none is given, too few rows hold both values." if is_incomplete else ""
    return [TableBlock("Correlations", frame, note, spread=np.full(len(frame), 0.1))]


def _check_random_gaps(analysis: MissingValueAnalysis) -> DiagnosticResult | None:
    fit = analysis.fit
    columns = [str(name) for name in fit.columns if name not in fit.categories]
    if len(columns) < 2 or not analysis.missing_counts[columns].any():
        return None
    limits = (
        "whether a gap depends on the missing value itself, such as high earners not answering. "
        "No test can show that, and EM cannot correct it."
    )
    used = fit.row_weights > 0
    values = pd.DataFrame(fit.transform(fit.clean_data)[used], columns=list(fit.columns))[columns]
    if analysis.uses_copula:  # Ranks keep skew, and the cells beyond a limit, from misleading it.
        values = values.rank()
    try:
        test = little_test(values, fit.row_weights[used])
    except DataError as error:
        line = "The gaps could not be tested."
        return DiagnosticResult(None, line, [TextBlock(str(error))], limits)
    is_random, p_value = bool(test.p >= SIGNIFICANCE_LEVEL), format_p_value(test.p)
    line = f"The gaps look completely random ({p_value})."
    if not is_random:
        line = f"The gaps are not completely random ({p_value}): dropping rows can mislead."
    text = (
        f"Little's test{', on ranks' if analysis.uses_copula else ''}: χ² = {test.statistic:.2f} "
        f"on {test.df} degrees of freedom. It asks whether rows with different gaps have "
        "different means. EM stays valid when gaps depend on the other columns."
    )
    return DiagnosticResult(is_random or None, line, [TextBlock(text)], limits)


def _check_monte_carlo(analysis: MissingValueAnalysis) -> DiagnosticResult | None:
    run, errors = analysis.run, analysis.run.mc_error
    if errors is None or not analysis.has_fillable_cells:
        return None
    differences, is_noisy = abs(run.params.mean - analysis.fit.params.mean), errors.mean > 0
    worst = float((differences[is_noisy] / errors.mean[is_noisy]).max(initial=0))
    line = "Monte Carlo EM agrees with exact EM, within its own noise."
    if worst > MAX_MC_ERRORS:
        line = "Monte Carlo EM has not reached exact EM's answer; allow more iterations."
    text = (
        f"The last iteration drew each gap {run.trace[-1].draws:,} times. The means differ from "
        f"exact EM's by at most {worst:.1f} Monte Carlo errors. The answer, intervals and the "
        "downloads use exact EM."
    )
    limits = "sampling error. More draws remove simulation noise; only more rows narrow intervals."
    return DiagnosticResult(worst <= MAX_MC_ERRORS, line, [TextBlock(text)], limits)


def _check_copula_run(analysis: MissingValueAnalysis) -> DiagnosticResult:
    fit = analysis.fit
    assert fit.mc_error is not None
    standard_errors = np.sqrt(fit.params.covariance.diagonal() / fit.n_rows)
    worst = float((fit.mc_error.mean / standard_errors).max())
    line = "Monte Carlo EM settled, and its own noise is small."
    if not fit.converged:
        line = "Monte Carlo EM was stopped before it had settled; allow more iterations."
    elif worst > MAX_RELATIVE_MC_ERROR:
        line = "Monte Carlo EM settled. More draws would steady it a little further."
    text = (
        f"The run took {format_count(fit.n_iter, 'iteration')}, the last with "
        f"{format_count(fit.trace[-1].draws, 'draw')} for each cell. The Monte Carlo error of a "
        f"hidden mean is at most {worst:.0%} of its standard error in a complete table."
    )
    limits = "that one hidden normal suits the table. Separate groups call for Clusters."
    passed = fit.converged and (worst <= MAX_RELATIVE_MC_ERROR or None)
    return DiagnosticResult(passed, line, [TextBlock(text)], limits)
