"""The animation of any mixture of rates, in the words of the table's columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from em.engine.params import Array
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.figures.animation import Animation, Axis, Box, LegendEntry, Line, Mark, Panel, ScatterLayer
from em.figures.animations.distinct_rows import DistinctRows, build_split_panel, find_distinct_rows
from em.figures.animations.ellipses import choose_point_radius
from em.figures.formulas import format_quotient
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.geometry import compute_axis_range
from em.figures.histograms import build_column_histogram
from em.figures.panels import (
    MAIN_BOX,
    SIDE_BOXES,
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_density_curves,
    build_group_legend,
    build_histogram,
    build_loglik_panel,
    build_path_panel,
    label_curve_peaks,
    make_responsibility_formatter,
)
from em.figures.style import MUTED, get_colour
from em.inference.rate_selection import get_rate_distribution
from em.text import truncate

OBSERVED_LEGEND_ENTRY = LegendEntry("Observed", MUTED, "area")
FUNNEL_POINT_COUNT = 24
HISTOGRAM_WIDTH = 0.36  # of the stage, where a second panel stands beside it


@numerical_context()
def animate_rates(fit: Fit, names: Sequence[str] | None = None, truth: Truth = None) -> Animation:
    sequence, names = FrameSequence(fit), list(names or fit.model.make_group_names(fit.group_count))
    rows, distribution = find_distinct_rows(sequence), get_rate_distribution(fit)
    params = [predictor.working_params.take(0) for predictor in sequence.predictors]
    weights = np.stack([predictor.mixing_weights for predictor in sequence.predictors])
    rates = np.stack(list(map(distribution.get_rates, params)))
    rate_sds = np.sqrt(np.stack(list(map(distribution.compute_rate_variances, params))))
    colours = [get_colour(group) for group in fit.group_of_component]

    has_sizes = rows.values.shape[1] == 2 and np.ptp(rows.values[:, 1]) > 0
    has_second_panel = has_sizes or len(names) > 1
    split = HISTOGRAM_WIDTH if has_second_panel else MAIN_BOX[2]
    panels = [build_fitted_histogram(sequence, rows, names, (0, 0, split, 1))]
    if has_sizes:
        panels.append(_build_funnel_panel(sequence, rows, rates, (split, 0, MAIN_BOX[2], 1)))
    elif has_second_panel:
        panels.append(build_split_panel(sequence, rows, (split, 0, MAIN_BOX[2], 1)))

    true_rates = truth.get("p", truth.get("rates")) if truth else None
    title = "Rate" if rows.values.shape[1] == 2 else f"Average {truncate(fit.columns[0])}"
    panels.append(
        build_path_panel(sequence, title, rates, SIDE_BOXES[0], colours=colours, truth=true_rates)
    )
    if fit.model.k == 1 and rate_sds.any():
        title = "Spread of the rate between rows (SD)"
        panels.append(build_path_panel(sequence, title, rate_sds, SIDE_BOXES[1]))
    else:
        true_percents = 100 * np.asarray(truth["weights"]) if truth else None
        title, percents = "Share of the rows (%)", 100 * weights
        panels.append(
            build_path_panel(
                sequence, title, percents, SIDE_BOXES[1], colours=colours, truth=true_percents
            )
        )
    panels.append(build_loglik_panel(sequence, SIDE_BOXES[2]))
    legend = [*build_group_legend(names if len(names) > 1 else ["Fitted"]), OBSERVED_LEGEND_ENTRY]
    return Animation(
        "Rates",
        sequence.build_frames(_build_captions(sequence, rows, names, bool(rate_sds.any()))),
        panels,
        legend=[*legend, TRUTH_LEGEND_ENTRY] if truth else legend,
        groups=names,
        note=rows.note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def build_fitted_histogram(
    sequence: FrameSequence, rows: DistinctRows, names: Sequence[str], box: Box
) -> Panel:
    """Plot each group's expected number of rows per bin over the observed ones."""
    fit = sequence.fit
    histogram = build_column_histogram(fit, fit.marginals[0], rows.values, rows.counts)
    by_component = [
        histogram.compute_expected(
            fit.compute_marginals(each.working_params)[0], each.mixing_weights
        )
        for each in sequence.predictors
    ]
    expected = fit.sum_by_group(np.stack(by_component).mT).mT
    edges, observed, centres = histogram.edges, histogram.observed, histogram.centres
    marks = [build_histogram(edges, observed), *build_density_curves(sequence, centres, expected)]
    peaks = expected.sum(axis=1).max(axis=1)
    top = 1.12 * max(observed.max(), peaks[-1], min(peaks.max(), 1.4 * observed.max()))
    shares = fit.sum_by_group(fit.mixing_weights)
    return Panel(
        Axis((edges[0], edges[-1]), truncate(histogram.title, 44)),
        Axis((0, top), "Rows"),
        marks,
        box,
        "Fitted against observed",
        group_labels=label_curve_peaks(centres, expected[-1], names, shares)
        if len(names) > 1
        else (),
    )


def _build_funnel_panel(
    sequence: FrameSequence, rows: DistinctRows, rates: Array, box: Box
) -> Panel:
    """Plot each row's own rate against its size, with two standard deviations about each of the
    components' `rates` (steps, k)."""
    fit, (counts, sizes) = sequence.fit, rows.values.T
    x, own_rates = np.log(sizes), counts / sizes
    limits = compute_axis_range(x)
    grid = np.linspace(x.min(), x.max(), FUNNEL_POINT_COUNT)
    distribution = get_rate_distribution(fit)
    variances = [
        distribution.compute_count_variances(each.working_params.take(0), np.exp(grid))
        for each in sequence.predictors
    ]
    margins = 2 * np.sqrt(np.stack(variances)) / np.exp(grid)
    marks: list[Mark] = []
    for component, group in enumerate(fit.group_of_component):
        centre, margin = rates[:, component, None], margins[:, component]
        outline = np.hstack([centre + margin, (centre - margin)[:, ::-1]]).clip(0)
        along = np.concatenate([grid, grid[::-1]])
        marks.append(Line(along, sequence.expand_m_steps(outline), get_colour(group), 0, fill=0.13))
    tooltips = rows.format_labels(np.arange(len(x)))
    shares, radius = sequence.expand_percents(rows.memberships), choose_point_radius(len(x))
    marks.append(
        ScatterLayer(x, own_rates, responsibilities=shares, radius=radius, tooltips=tooltips)
    )
    x_axis = Axis(limits, truncate(fit.columns[1], 30), scale="log")
    y_axis = Axis(compute_axis_range(own_rates, rates[-1]), "Rate")
    return Panel(x_axis, y_axis, marks, box, "Small rows scatter more")


def _build_captions(
    sequence: FrameSequence, rows: DistinctRows, names: Sequence[str], is_varying: bool
) -> Captions:
    fit, common = sequence.fit, int(rows.counts.argmax())
    row = pd.DataFrame(rows.values[[common]], columns=list(fit.columns))
    count_name, *size_names = (truncate(name) for name in fit.columns)
    label = f"A row with {count_name} = {rows.format_labels(np.array([common]))[0]}"
    sizes = rows.values[:, 1] if size_names else np.ones(len(rows.values))
    count_totals = (rows.counts * rows.values[:, 0]) @ rows.memberships
    size_totals = (rows.counts * sizes) @ rows.memberships

    def format_m_step(step: int) -> str:
        if is_varying:
            return "new rate and spread = a step uphill on Σ P × log-likelihood of the row"
        denominator = f"Σ P × {size_names[0]}" if size_names else "Σ P"
        rule = (
            f"rate = Σ P × {count_name} ÷ {denominator}, where P is each row’s chance of the group"
        )
        if not size_totals[step, 0] > 1e-6:
            return rule
        totals = (round(float(each[step, 0]), 6) for each in (count_totals, size_totals))
        count, size = (int(total) if total.is_integer() else total for total in totals)
        return f"{rule}\n{truncate(names[0])}: {format_quotient(count, size)}"

    if fit.model.k == 1:
        return Captions(
            "All rows are taken as one population. The fit begins from a guess at its rate.",
            "The curve stays put, and each row is compared with what it predicts.",
            "The rate, and any spread between rows, are refitted to those differences.",
            lambda step: "log-likelihood = Σ log P(row), over all rows",
            format_m_step,
        )
    refitted = "rate and its spread are" if is_varying else "rate is"
    return Captions(
        "EM begins by guessing each group’s rate, without knowing which row is whose.",
        "The rates stay put, and each row is split between the groups, by how well each "
        "explains it.",
        f"The split stays put, and each group’s {refitted} refitted to its own rows.",
        make_responsibility_formatter(sequence, row, label, names[0]),
        format_m_step,
    )
