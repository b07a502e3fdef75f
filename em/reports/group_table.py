"""The groups × columns table that summarizes an analysis."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.cells import SCALES, format_category
from em.engine.marginals import CategoricalMarginal, Marginal
from em.engine.params import Array
from em.reports.blocks import Block, CollapsibleBlock, TableBlock
from em.text import make_unique_name, split_at_word_boundaries

MAX_SUMMARY_WIDTH = 80  # characters, so that the table fits a laptop screen or a slide
MIN_CELL_WIDTH, CELL_PADDING = 7, 3
FULL_SHADE_Z_SCORE = 1.5


class ColumnSummary(NamedTuple):
    """One value (groups,) for each group, and its distance from the average in overall SDs.

    `resolution` is the size of a difference worth showing; NaN for a share.
    """

    heading: str
    values: Array
    z_scores: Array
    resolution: float


def build_group_blocks(analysis: Analysis) -> list[Block]:
    """Return the summary table, with the descriptions and any further columns collapsed."""
    fit, noun = analysis.fit, analysis.noun
    marginals = {fit.columns[marginal.column]: marginal for marginal in fit.marginals}
    ranked = analysis.profiles.rank_columns() if analysis.group_count > 1 else list(marginals)
    summaries = {
        name: _blank_groups(_summarize_column(analysis, each), analysis.profiles.is_described(name))
        for name, each in marginals.items()
    }
    widths = np.cumsum([_estimate_width(summaries[name].heading) for name in ranked])
    shown = set(ranked[: max(1, int((widths <= MAX_SUMMARY_WIDTH).sum()))])
    table = _build_table(
        analysis, [summary for name, summary in summaries.items() if name in shown]
    )
    blocks: list[Block] = [table]
    if analysis.group_count > 1:
        descriptions = [f"It {phrase}." for phrase in analysis.profiles.describe_groups()]
        frame = pd.DataFrame(
            {noun.capitalize(): analysis.names, "What sets it apart": descriptions}
        )
        words = TableBlock("Descriptions", frame, by_group=True)
        blocks.append(CollapsibleBlock(f"Each {noun} in words", [words]))
    if len(ranked) > len(shown):
        full_table = _build_full_table(analysis, [summaries[name] for name in ranked])
        blocks.append(CollapsibleBlock(f"All {len(ranked):,} columns", [full_table]))
    return blocks


def _build_table(analysis: Analysis, summaries: list[ColumnSummary]) -> TableBlock:
    fit, noun, has_several = analysis.fit, analysis.noun, analysis.group_count > 1
    frame = pd.DataFrame({noun.capitalize(): analysis.names})
    if has_several and not analysis.custom_names:
        frame["Suggested name"] = analysis.suggested_names
    frame["Share"] = analysis.shares
    frame["Rows"] = np.bincount(fit.labels, fit.row_weights, len(frame)).round().astype(int)
    by_heading = {}
    for summary in summaries:
        heading = make_unique_name(summary.heading, list(frame.columns))
        frame[heading], by_heading[heading] = summary.values, summary

    note = "Figures are averages" + (", or medians on a log scale." if fit.scales else ".")
    if has_several:
        note += (
            f" Orange is above the whole table’s, and blue below. Rows count in their likeliest "
            f"{noun}; shares also count partial members."
        )
    return TableBlock(
        f"Each {noun}",
        frame,
        note,
        percent=(
            "Share",
            *(name for name, each in by_heading.items() if np.isnan(each.resolution)),
        ),
        by_group=True,
        column_spread={name: each.resolution for name, each in by_heading.items()},
        shading={name: _to_shade(each.z_scores) for name, each in by_heading.items()},
        is_copyable=True,
    )


def _build_full_table(analysis: Analysis, summaries: list[ColumnSummary]) -> TableBlock:
    """Return a row for each column, since there may be hundreds."""
    names = analysis.names
    frame = pd.DataFrame([summary.values for summary in summaries], columns=names)
    frame.insert(0, make_unique_name("Column", names), [summary.heading for summary in summaries])
    shades = _to_shade(np.array([summary.z_scores for summary in summaries]))
    return TableBlock(
        "All columns",
        frame,
        "From the column that separates them most. Shares run from 0 to 1.",
        spread=np.nan_to_num([summary.resolution for summary in summaries], nan=0.1),
        shading=dict(zip(names, shades.T, strict=True)),
        is_copyable=True,
    )


def _blank_groups(summary: ColumnSummary, is_described: Array) -> ColumnSummary:
    """Hide the figure of each group in which the column is mostly missing."""
    values = np.where(is_described, summary.values, np.nan)
    return summary._replace(values=values, z_scores=np.where(is_described, summary.z_scores, 0))


def _summarize_column(analysis: Analysis, marginal: Marginal) -> ColumnSummary:
    fit, shares = analysis.fit, analysis.shares
    column = fit.columns[marginal.column]
    if isinstance(marginal, CategoricalMarginal):
        return _summarize_categories(str(column), fit.categories[column], marginal, shares)
    overall = marginal.mix(shares[None])
    z_scores = (marginal.mean - overall.mean) / (overall.sd + 1e-300)
    values, step = marginal.mean, (shares @ marginal.sd) / 2
    if column in fit.scales:
        invert = SCALES[fit.scales[column]].back
        values, step = invert(values), (invert(values + step) - invert(values)).min()
    heading = str(column)
    if marginal.denominator is not None:
        heading = f"{column} ÷ {fit.columns[marginal.denominator]}"
    return ColumnSummary(heading, values, z_scores, float(step) or 1.0)


def _summarize_categories(
    name: str, categories: tuple[object, ...], marginal: CategoricalMarginal, shares: Array
) -> ColumnSummary:
    """Return the mean of a numeric rating, or else the share of the most telling category."""
    probabilities = marginal.probabilities
    overall = shares @ probabilities
    if len(categories) > 2 and not any(isinstance(each, str) for each in categories):
        scores, heading, resolution = np.array(categories, float), name, 1.0
    else:
        variances = shares @ (probabilities - overall) ** 2
        index = (
            len(categories) - 1
            if len(categories) == 2
            else int(((variances + 1e-9 * overall) * marginal.is_informative).argmax())
        )
        scores, resolution = np.eye(len(categories))[index], np.nan
        heading = f"{name} = {format_category(categories[index])}"
    values, mean = probabilities @ scores, overall @ scores
    sd = np.sqrt(overall @ (scores - mean) ** 2)
    return ColumnSummary(heading, values, (values - mean) / (sd + 1e-300), resolution)


def _estimate_width(heading: str) -> int:
    """Return a column's width in characters, if its `heading` wraps onto about three lines."""
    longest_word = max(map(len, split_at_word_boundaries(heading)))
    return CELL_PADDING + max(MIN_CELL_WIDTH, longest_word, len(heading) // 3)


def _to_shade(z_scores: Array) -> Array:
    return np.clip(z_scores / FULL_SHADE_Z_SCORE, -1, 1)
