"""The animation that any model gets from its description: fitted marginals over histograms."""

from collections.abc import Sequence

import numpy as np

from em.analysis.base import Analysis
from em.engine.marginals import Marginal
from em.engine.params import Array
from em.figures.animation import Animation, Axis, Box, LegendEntry, Panel
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.histograms import Histogram, build_column_histogram
from em.figures.panels import (
    MAIN_BOX,
    build_density_curves,
    build_group_legend,
    build_histogram,
    build_loglik_panel,
    build_path_panel,
    label_curve_peaks,
)
from em.figures.style import MUTED
from em.text import truncate_distinctly

MAX_COLUMNS = 2
CAPTIONS = Captions(
    "EM begins with a guess at each curve, without knowing which row belongs where.",
    "The curves stay put, and each row is split between them, by how well each explains it.",
    "The split stays put, and each curve is refitted to its own rows.",
    lambda step: "P(group | row) ∝ the group’s share × the row’s likelihood in it",
    lambda step: (
        "new parameters = those that maximize Σ P(group | row) × log-likelihood of the row"
    ),
)


def animate_marginals(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    """Animate the columns of `view`, or else those in which the groups differ most."""
    fit, sequence = analysis.run, FrameSequence(analysis.run)
    working = [predictor.working_params for predictor in sequence.predictors]
    weights = np.stack([fit.problem.compute_mixing_weights(params) for params in working])
    group_weights = fit.sum_by_group(weights)
    marginals = [fit.compute_marginals(params) for params in working]
    rows, note = sequence.sample_rows()
    values, row_weights = fit.transform(fit.clean_data.iloc[rows]), fit.row_weights[rows]

    modelled_columns = [fit.columns[marginal.column] for marginal in fit.marginals]
    columns = [c for c in view or () if c in modelled_columns] or analysis.profiles.rank_columns()
    columns, panels = columns[:MAX_COLUMNS], []
    for position, column in enumerate(columns):
        index = modelled_columns.index(column)
        histogram = build_column_histogram(fit, fit.marginals[index], values, row_weights)
        box = (0, position / len(columns), MAIN_BOX[2], (position + 1) / len(columns))
        by_step = [step_marginals[index] for step_marginals in marginals]
        panels.append(
            _build_marginal_panel(sequence, histogram, by_step, weights, box, analysis.names)
        )

    left, names = MAIN_BOX[2] + 0.01, analysis.names
    title = "Share of the rows (%)"
    panels.append(build_path_panel(sequence, title, 100 * group_weights, (left, 0, 1, 0.48)))
    panels.append(build_loglik_panel(sequence, (left, 0.48, 1, 1)))
    observed_entry = LegendEntry("Observed", MUTED, "area")
    return Animation(
        fit.model.title,
        sequence.build_frames(CAPTIONS),
        panels,
        legend=[*build_group_legend(names), observed_entry],
        note=note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _build_marginal_panel(
    sequence: FrameSequence,
    histogram: Histogram,
    marginals: Sequence[Marginal],
    weights: Array,
    box: Box,
    names: Sequence[str],
) -> Panel:
    """`marginals` and `weights` (steps, k) hold the components at each step."""
    by_component = np.stack(list(map(histogram.compute_expected, marginals, weights, strict=True)))
    expected = sequence.fit.sum_by_group(by_component.mT).mT
    marks = [
        build_histogram(histogram.edges, histogram.observed),
        *build_density_curves(sequence, histogram.centres, expected),
    ]
    ticks = None
    if histogram.labels:
        ticks = dict(zip(histogram.centres, truncate_distinctly(histogram.labels), strict=True))
    top = 1.1 * max(histogram.observed.max(), expected[-1].sum(axis=0).max())
    x_axis = Axis(
        (histogram.edges[0], histogram.edges[-1]), histogram.title, ticks, histogram.scale
    )
    shares = sequence.fit.sum_by_group(weights[-1])
    labels = label_curve_peaks(histogram.centres, expected[-1], names, shares)
    title = "Fitted against observed"
    return Panel(x_axis, Axis((0, top), "Rows"), marks, box, title, group_labels=labels)
