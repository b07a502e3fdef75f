"""The checks that apply to any model and need no input from the user."""

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.params import Array
from em.figures.plots.agreement import Agreement, compute_agreements, plot_agreement
from em.formatting import (
    capitalize_first,
    format_count,
    format_number,
    format_percent,
    pluralize,
    spell_number,
)
from em.inference.diagnostics import (
    compute_adjusted_rand_index,
    find_downweighted_rows,
    find_misfit_rows,
)
from em.reports.blocks import Block, ChartBlock, DiagnosticResult, TableBlock, TextBlock
from em.reports.numbers import build_comparison_table
from em.reports.parameters import compare_parameters
from em.reports.rows import build_excerpt, format_cell
from em.text import format_list, make_unique_name

CONFIDENT_PROBABILITY = 0.8
MIN_CONFIDENT_SHARE = 0.7
MAX_LISTED_ROWS = 20
MAX_RUNNERS_UP = 4
MAX_LABEL_VALUES = 50
LILLIEFORS_1_PERCENT = 1.03  # times 1 / √n
MIN_ALLOWED_DISTANCE = 0.02  # so that a large table does not fail on a negligible difference


def check_search(analysis: Analysis) -> DiagnosticResult:
    run, search = analysis.run, analysis.run.search
    iterations, e_steps = (
        format_count(run.n_iter, "iteration"),
        format_count(run.n_evaluations, "E-step"),
    )
    text = f"The run shown took {iterations} and {e_steps}"
    figures: list[Block] = [
        TextBlock(f"{text}, and ended at a log-likelihood of {run.loglik:,.3f}.")
    ]
    if search and search.runners_up:
        figures += _compare_runners_up(analysis)
    passed: bool | None
    if not run.converged and analysis.inputs.spec.iterations:
        passed, line = None, f"EM ran the {iterations} that were asked for."
    elif not run.converged:
        passed = False
        line = f"EM was still improving after {iterations}, so the numbers may yet move."
    elif analysis.loglik_shortfall:
        passed, line = False, "This start leads to a poorer answer than the search finds."
    elif search and not search.agreed:
        passed, groups = None, pluralize(analysis.noun)
        line = f"Splitting and merging {groups} beat all {search.starts:,} starts."
    elif search and search.finished > 1:
        passed = search.agreed > 1 or None
        line = (
            f"Of {search.starts:,} starts, the {search.finished:,} most promising were run to the "
            f"end, and {search.agreed:,} reached this answer."
        )
        if search.starts == search.finished:
            line = f"{search.agreed:,} of {search.starts:,} starts reached this answer."
    else:
        passed, line = True, f"EM settled after {iterations}."
    limits = "that no better answer exists. EM climbs to the nearest peak of the likelihood."
    return DiagnosticResult(passed, line, figures, limits)


def _compare_runners_up(analysis: Analysis) -> list[Block]:
    fit, search = analysis.run, analysis.run.search
    assert search is not None
    others = search.runners_up[:MAX_RUNNERS_UP]
    titles = ["Best", *(f"Runner-up {rank}" for rank in range(1, len(others) + 1))]
    solutions = pd.DataFrame(
        {
            "Solution": titles,
            "Log-likelihood": [fit.loglik, *(other.loglik for other in others)],
            "Starts": [search.agreed, *(other.starts for other in others)],
        }
    )
    versions = dict(zip(titles, [fit.params, *(other.params for other in others)], strict=True))
    return [
        TableBlock("Other solutions found", solutions, spread=np.full(len(solutions), 0.1)),
        compare_parameters(
            analysis, "How they differ", versions, includes_details=not analysis.has_groups
        ),
    ]


def check_group_count(analysis: Analysis) -> DiagnosticResult | None:
    """Report how clearly BIC chose the number of groups, where each group is one component."""
    comparison, count, noun = analysis.comparison, analysis.group_count, analysis.noun
    if not comparison.tables or not analysis.is_count_automatic or analysis.fit.component_groups:
        return None
    table, groups = (
        pd.concat(comparison.tables.values(), ignore_index=True),
        format_count(count, noun),
    )
    rivals = table[table["k"] != count].dropna(subset="bic").sort_values("bic")
    if comparison.close_counts:
        others = format_list(map(spell_number, comparison.close_counts), conjunction="or")
        line = f"The choice of {groups} is close: {others} would do about as well."
    elif comparison.next_count_problem:
        line = (
            f"{capitalize_first(format_count(count + 1, noun))} could not be fitted or ruled out."
        )
    elif rivals.empty:
        line = f"Only {groups} could be fitted."
    elif (margin := rivals["bic"].iloc[0] - analysis.fit.bic) > 0:
        rival_count = spell_number(int(rivals["k"].iloc[0]))
        line = f"BIC prefers {groups}, by {format_number(margin, 2)} points over {rival_count}."
    else:
        return None  # The mode chose by another criterion, and reports that itself.
    limits = (
        f"that the {pluralize(noun)} are real kinds of thing. BIC also adds them to mimic skew or "
        "heavy tails, and with few rows it misses some."
    )
    is_clear = not (comparison.close_counts or comparison.next_count_problem)
    return DiagnosticResult(is_clear, line, [build_comparison_table(analysis)], limits)


def check_agreement(analysis: Analysis) -> DiagnosticResult | None:
    agreements = compute_agreements(analysis.fit, analysis.shares, analysis.has_fillable_cells)
    if not agreements:
        return None
    worst = max(agreements, key=lambda each: each.distance / _get_allowed_distance(each))
    allowed = _get_allowed_distance(worst)
    passed = bool(worst.distance <= allowed)
    line = "The fitted distribution follows the data."
    if not passed:
        line = f"The fitted distribution misses the data in “{worst.title}”."
    figures: list[Block] = [
        TextBlock(
            f"Observed and fitted shares of rows differ by at most {format_percent(worst.distance)}"
            f" in “{worst.title}”. Up to {format_percent(allowed)} is unremarkable at this size."
        ),
        ChartBlock("", "worst-agreement", plot_agreement([worst], analysis.names)),
    ]
    limits = (
        "that the model is right. This is a rough screen and no formal test. It looks at one "
        "column at a time."
    )
    return DiagnosticResult(passed, line, figures, limits)


def _get_allowed_distance(agreement: Agreement) -> float:
    return max(LILLIEFORS_1_PERCENT / np.sqrt(agreement.rows), MIN_ALLOWED_DISTANCE)


def check_certainty(analysis: Analysis) -> DiagnosticResult | None:
    if analysis.group_count == 1:
        return None
    memberships, row_weights, noun = (
        analysis.fit.memberships,
        analysis.fit.row_weights,
        analysis.noun,
    )
    confidences = memberships.max(axis=1)
    share = float(np.average(confidences >= CONFIDENT_PROBABILITY, weights=row_weights))
    used_rows = np.flatnonzero(row_weights)
    rows = used_rows[np.argsort(confidences[used_rows], kind="stable")[:MAX_LISTED_ROWS]]
    first, second = np.argsort(-memberships[rows], axis=1)[:, :2].T
    names = np.array(analysis.names)
    columns = {
        f"Likeliest {noun}": names[first],
        "Its chance": list(map(format_percent, confidences[rows])),
        "Next likeliest": names[second],
    }
    table = TableBlock("The least certain rows", build_excerpt(analysis, rows, columns))
    threshold = format_percent(CONFIDENT_PROBABILITY)
    line = f"{format_percent(share)} of rows are at least {threshold} sure of their {noun}."
    limits = "certainty if the model is wrong. The chances take the fitted model as given."
    passed = share >= MIN_CONFIDENT_SHARE
    return DiagnosticResult(passed, line if passed else f"Only {line}", [table], limits)


def _list_rows(analysis: Analysis, rows: Array, title: str) -> list[Block]:
    note = ""
    if len(rows) > MAX_LISTED_ROWS:
        note = f"The first {MAX_LISTED_ROWS} are listed; the downloaded table marks them all."
    return [TableBlock(title, build_excerpt(analysis, rows[:MAX_LISTED_ROWS], {}), note)]


def check_misfits(analysis: Analysis) -> DiagnosticResult:
    fit = analysis.fit
    outlier_rows = [*fit.set_aside, *(row for row, _ in fit.outlier_cells)]
    rows = np.union1d(find_misfit_rows(fit), outlier_rows).astype(int)
    limits = "that an unusual row is an error, or that an ordinary one is correct."
    if not len(rows):
        figures = [TextBlock("No row is further out than chance allows in a table of this size.")]
        return DiagnosticResult(True, "No row is out of place.", figures, limits)
    fits, lies = ("fits", "lies") if len(rows) == 1 else ("fit", "lie")
    predicate = f"{fits} no {analysis.noun}" if analysis.has_groups else f"{lies} far from the rest"
    line = capitalize_first(f"{format_count(len(rows), 'row')} {predicate}.")
    return DiagnosticResult(False, line, _list_rows(analysis, rows, "Rows out of place"), limits)


def check_downweighted_rows(analysis: Analysis) -> DiagnosticResult | None:
    if (rows := find_downweighted_rows(analysis.fit)) is None:
        return None
    figures = _list_rows(analysis, rows, "Discounted rows") if len(rows) else []
    line = f"The fit discounts {format_count(len(rows), 'outlying row')}."
    limits = "why a row is far out. It still counts, but for less."
    return DiagnosticResult(None, line, figures, limits)


def check_against_label(analysis: Analysis) -> DiagnosticResult | None:
    label, fit, group_count = analysis.selection.label, analysis.fit, analysis.group_count
    if not label or group_count == 1:
        return None
    column = analysis.inputs.get_column(label)
    is_known = column.notna().to_numpy() & (fit.row_weights > 0)
    if not is_known.any():
        return None
    codes, values = pd.factorize(column[is_known], sort=True)
    groups, weights = fit.labels[is_known], fit.row_weights[is_known]
    index = compute_adjusted_rand_index(groups, codes, weights)
    note = "The index is 1 for a perfect match and near 0 for chance."
    figures: list[Block] = [TextBlock(note, small=True)]
    # A label with about as many values as rows identifies them, so its values are not listed.
    if len(values) <= min(MAX_LABEL_VALUES, weights.sum() / 2):
        counts = np.bincount(codes * group_count + groups, weights, len(values) * group_count)
        frame = pd.DataFrame(
            counts.reshape(-1, group_count).round().astype(int), columns=analysis.names
        )
        frame.insert(0, make_unique_name(label, analysis.names), list(map(format_cell, values)))
        figures = [TableBlock("Rows by label", frame, note)]
    verb = "closely match" if index > 0.8 else "partly match" if index > 0.2 else "do not match"
    line = f"The {pluralize(analysis.noun)} {verb} “{label}” (adjusted Rand index {index:z.2f})."
    limits = "which of the two is right. The label played no part in the fit."
    return DiagnosticResult(None, line, figures, limits)


def check_intervals(analysis: Analysis) -> DiagnosticResult | None:
    if not analysis.intervals or not analysis.intervals.problem:
        return None
    figures = [TextBlock(analysis.intervals.problem)]
    limits = "that the estimates are wrong. The bootstrap gives intervals by another route."
    return DiagnosticResult(False, "Some parameters have no trustworthy interval.", figures, limits)
