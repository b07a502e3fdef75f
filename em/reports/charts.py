"""The static charts that suit an analysis."""

import numpy as np

from em.analysis.base import Analysis
from em.engine.cells import format_category
from em.engine.marginals import CategoricalMarginal, NumericMarginal
from em.engine.parameter_spec import find_parameter
from em.engine.params import Array
from em.figures.plots.agreement import compute_agreements, plot_agreement
from em.figures.plots.bic import plot_bic
from em.figures.plots.layout import Figure
from em.figures.plots.profiles import plot_profiles
from em.figures.plots.scatter_matrix import plot_scatter_matrix
from em.reports.blocks import Block, ChartBlock, CollapsibleBlock
from em.reports.numbers import build_comparison_table, get_compared_noun
from em.text import truncate_distinctly

MAX_LABEL_LENGTH = 44
MAX_PROFILE_COLUMNS = 40
MAX_AGREEMENT_PANELS = 8
MAX_MATRIX_COLUMNS = 5
MAX_MATRIX_POINTS, MAX_PANEL_POINTS = 6_000, 2_000


def build_comparison_charts(analysis: Analysis) -> list[Block]:
    if not (tables := analysis.comparison.tables):
        return []
    fit, noun = analysis.fit, get_compared_noun(analysis)
    figure = plot_bic(tables, fit.model.k, fit.bic, f"Number of {noun}")
    note = "BIC rewards a close fit and charges for every extra parameter."
    return [
        ChartBlock(f"How many {noun}?", "bic", figure, note),
        CollapsibleBlock("The models compared, as a table", [build_comparison_table(analysis)]),
    ]


def build_profile_charts(analysis: Analysis) -> list[Block]:
    """Return each group's means across the numeric columns, and its answers across the others."""
    if analysis.group_count == 1:
        return []
    fit = analysis.fit
    shown = set(analysis.profiles.rank_columns()[:MAX_PROFILE_COLUMNS])
    marginals = [each for each in fit.marginals if fit.columns[each.column] in shown]
    numeric = [each for each in marginals if isinstance(each, NumericMarginal)]
    categorical = [each for each in marginals if isinstance(each, CategoricalMarginal)]
    figures = []
    if len(numeric) > 1:
        figures.append(_plot_means(analysis, numeric))
    if categorical:
        figures.append(_plot_answers(analysis, categorical))
    blocks: list[Block] = []
    for figure, has_intervals in figures:
        title, name = ("Answer profiles", "answer-profiles") if blocks else ("Profiles", "profiles")
        blocks.append(
            ChartBlock(title, name, figure, "Bars are 95% intervals." if has_intervals else "")
        )
    return blocks


def _stack_with_interval(analysis: Analysis, column: int, estimate: Array) -> Array:
    """Return `estimate` with its interval's ends, shape (3, ...), where a parameter of the column
    equals it. Otherwise the ends are NaN."""
    fit, intervals = analysis.fit, analysis.intervals
    stacked = np.stack([estimate, np.full_like(estimate, np.nan), np.full_like(estimate, np.nan)])
    if intervals is None or fit.component_groups:
        return stacked
    params = fit.params
    for name, spec in fit.parameter_specs.items():
        columns = spec.list_columns(len(fit.columns))
        if column not in columns or spec.axes[:2] != ("component", "column"):
            continue
        versions = np.stack([params[name], intervals.low[name], intervals.high[name]])
        own = versions[:, :, columns.index(column)]
        if own.ndim == stacked.ndim and np.allclose(own[0, ..., : estimate.shape[-1]], estimate):
            return own[..., : estimate.shape[-1]]
    return stacked


def _drop_absent_intervals(values: Array) -> tuple[Array, bool]:
    has_intervals = not np.isnan(values[1:]).all()
    return (values if has_intervals else values[:1]), has_intervals


def _plot_means(analysis: Analysis, marginals: list[NumericMarginal]) -> tuple[Figure, bool]:
    stacked = [_stack_with_interval(analysis, each.column, each.mean) for each in marginals]
    values, has_intervals = _drop_absent_intervals(np.stack(stacked, axis=-1))
    overall = [marginal.mix(analysis.shares[None]) for marginal in marginals]
    centre, unit = np.array([[each.mean[0], each.sd[0] or 1] for each in overall]).T
    headings = (analysis.profiles.format_heading(analysis.fit.columns[m.column]) for m in marginals)
    labels, title = (
        truncate_distinctly(headings, MAX_LABEL_LENGTH),
        "Standard deviations from average",
    )
    return plot_profiles(labels, analysis.names, values, title, centre, unit), has_intervals


def _plot_answers(analysis: Analysis, marginals: list[CategoricalMarginal]) -> tuple[Figure, bool]:
    """Draw one line across the questions if each has two answers, or else one per question."""
    fit = analysis.fit
    columns = [fit.columns[marginal.column] for marginal in marginals]
    is_binary = all(marginal.probabilities.shape[1] == 2 for marginal in marginals)
    labels, parts = [], []
    for marginal, question in zip(
        marginals, truncate_distinctly(columns, MAX_LABEL_LENGTH), strict=True
    ):
        answers = list(map(format_category, fit.categories[fit.columns[marginal.column]]))
        stacked = _stack_with_interval(analysis, marginal.column, marginal.probabilities)
        if is_binary:
            labels.append(f"{question} = {truncate_distinctly(answers)[1]}")
            parts.append(stacked[..., 1:])
        else:
            labels += [question, *truncate_distinctly(answers, MAX_LABEL_LENGTH)]
            parts.append(np.insert(stacked, 0, np.nan, axis=-1))
    values, has_intervals = _drop_absent_intervals(np.concatenate(parts, axis=-1))
    return plot_profiles(labels, analysis.names, values, "Chance of the answer"), has_intervals


def build_agreement_charts(analysis: Analysis) -> list[Block]:
    agreements = compute_agreements(analysis.fit, analysis.shares, analysis.has_fillable_cells)
    if not agreements:
        return []
    note = "Where the model suits the data, the grey line follows the tops of the bars."
    if analysis.has_fillable_cells:
        note += " The bars include one random draw for each gap."
    if len(agreements) > MAX_AGREEMENT_PANELS:
        agreements = sorted(agreements, key=lambda each: -each.distance)[:MAX_AGREEMENT_PANELS]
        note += f" These are the {MAX_AGREEMENT_PANELS} columns that agree least."
    figure = plot_agreement(agreements, analysis.names)
    return [ChartBlock("Observed against fitted", "observed-and-fitted", figure, note)]


def build_scatter_matrix(analysis: Analysis) -> list[Block]:
    """For a model with a location and a covariance, draw the pairs of its most telling columns."""
    fit, specs = analysis.fit, analysis.fit.working_specs
    location, covariance = find_parameter(specs, "location"), find_parameter(specs, "covariance")
    if not location or not covariance:
        return []
    own_columns = [fit.columns[index] for index in specs[covariance].list_columns(len(fit.columns))]
    ranked = [column for column in analysis.profiles.rank_columns() if column in own_columns]
    indices = sorted(own_columns.index(column) for column in ranked[:MAX_MATRIX_COLUMNS])
    if len(indices) < 2:
        return []
    columns = [own_columns[index] for index in indices]
    rows, note = np.flatnonzero(fit.row_weights), "Each ellipse covers 95% of its rows."
    panel_count = len(indices) * (len(indices) - 1) // 2
    max_rows = min(MAX_PANEL_POINTS, MAX_MATRIX_POINTS // panel_count)
    if len(rows) > max_rows:
        note += f" A random {max_rows:,} of the {len(rows):,} rows are drawn."
        rows = np.random.default_rng(0).choice(rows, max_rows, replace=False)
    if len(indices) < len(fit.columns):
        note += f" It shows {len(indices)} of the {len(fit.columns)} columns."
    params = fit.encoding.to_table_units(fit.working_params.take(0), specs)
    dof = find_parameter(specs, "degrees_of_freedom")
    figure = plot_scatter_matrix(
        fit.transform(fit.clean_data.iloc[rows])[:, list(map(fit.columns.index, columns))],
        fit.labels[rows],
        list(map(str, columns)),
        list(map(fit.scales.get, columns)),
        analysis.names if analysis.has_groups else ["Rows"],
        fit.group_of_component,
        params[location][:, indices],
        params[covariance][:, indices][:, :, indices],
        params[dof] if dof else None,
    )
    return [ChartBlock("Every pair of columns", "scatter-matrix", figure, note)]
