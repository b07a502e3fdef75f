"""The tests that the user asks for."""

from dataclasses import dataclass
from typing import Literal

from em.analysis.base import Analysis
from em.engine.domains import Fixed
from em.engine.parameter_spec import find_parameter
from em.engine.progress import Progress, ignore_progress
from em.figures.plots.null_distribution import plot_null_distribution
from em.formatting import capitalize_first, format_count, format_p_value, quote_name
from em.inference.bootstrap_lrt import another_group_test
from em.inference.hypothesis_tests import correlation_test, mean_test, rate_test
from em.reports.blocks import Block, ChartBlock, DiagnosticResult, TextBlock
from em.reports.parameters import iterate_entries, name_components

SIGNIFICANCE_LEVEL = 0.05

type Quantity = Literal["rate", "mean", "correlation"]


@dataclass(frozen=True)
class Hypothesis:
    """That one component's rate or mean equals `value`, or that two `columns` are uncorrelated."""

    subject: Quantity
    group: int = 0
    columns: tuple[str, ...] = ()
    value: float = 0.0


def run_another_group_test(
    analysis: Analysis, replicates: int | None = None, progress: Progress = ignore_progress
) -> DiagnosticResult:
    fit, seed = analysis.fit, analysis.inputs.spec.seed
    test = another_group_test(fit, replicates=replicates, seed=seed, progress=progress)
    noun = "part" if fit.component_groups else analysis.noun
    fewer, more = format_count(fit.model.k, noun), format_count(fit.model.k + 1, noun)
    is_needed = bool(test.p <= SIGNIFICANCE_LEVEL)
    # With no simulated table as extreme as the real one, p is only an upper bound.
    p_text = f"p {'=' if test.exceedance_count else '≤'} {test.p:.3f}"
    line = f"There is no sign that another {noun} is needed ({p_text})."
    if is_needed:
        line = f"{capitalize_first(more)} fit better than chance would allow ({p_text})."
    figures: list[Block] = [
        TextBlock(
            f"A parametric bootstrap likelihood-ratio test of {fewer} against {more}. The "
            f"statistic is {test.statistic:.2f}, set against {len(test.null):,} tables simulated "
            f"from the fit. {test.search}"
        ),
        ChartBlock("", "another-group-test", plot_null_distribution(test.null, test.statistic)),
    ]
    limits = (
        f"that an extra {noun} is a real kind of thing: any misfit of the model can call for one. "
        "Nor does a large p prove that there is none."
    )
    return DiagnosticResult(not is_needed, line, figures, limits)


def list_testable_quantities(analysis: Analysis) -> list[Quantity]:
    """Return the kinds of value that can be tested on this fit."""
    fit, specs = analysis.fit, analysis.fit.working_specs
    if fit.component_groups or fit.sampling_weights is not None:
        return []
    location, covariance = find_parameter(specs, "location"), find_parameter(specs, "covariance")
    if not location or not covariance:
        return ["rate"] if find_parameter(specs, "rate") and len(fit.marginals) == 1 else []
    if specs[location].columns is not None:
        return []
    is_estimated = not isinstance(specs[covariance].domain, Fixed)
    has_correlations = any(entry.is_off_diagonal for entry in iterate_entries(analysis))
    return ["mean", "correlation"] if is_estimated and has_correlations else ["mean"]


def run_hypothesis_test(
    analysis: Analysis, hypothesis: Hypothesis, progress: Progress = ignore_progress
) -> DiagnosticResult:
    fit, columns, group = analysis.fit, hypothesis.columns, hypothesis.group
    name = name_components(analysis)[group] if analysis.group_count > 1 else ""
    location = f" in {name}" if name else ""
    if hypothesis.subject == "rate":
        test = rate_test(fit, hypothesis.value, group=group, progress=progress)
        subject = f"the rate of {name}" if name else "the rate"
    elif hypothesis.subject == "mean":
        test = mean_test(fit, columns[0], hypothesis.value, group=group, progress=progress)
        centre = "median" if columns[0] in fit.scales else "mean"
        subject = f"the {centre} of {quote_name(columns[0])}{location}"
    else:
        test = correlation_test(fit, columns[0], columns[1], group=group, progress=progress)
        subject = f"the correlation of {' and '.join(map(quote_name, columns))}{location}"
    finding = "differs from" if test.p < SIGNIFICANCE_LEVEL else "could be"
    figures = [
        TextBlock(
            "Likelihood-ratio test against an EM fit held to that value: χ² = "
            f"{test.statistic:.2f} on {format_count(test.df, 'degree')} of freedom."
        )
    ]
    limits = (
        "that the value is right when p is large, or that a difference matters when p is small. "
        "The p-value is approximate with few rows, and does not allow for trying many tests."
    )
    line = (
        f"{capitalize_first(subject)} {finding} {hypothesis.value:.12g} ({format_p_value(test.p)})."
    )
    return DiagnosticResult(None, line, figures, limits)
