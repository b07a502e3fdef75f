"""The animation of a mixture of mixed columns: ellipses and answer profiles, forming together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from em.analysis.base import Analysis
from em.engine.cells import SCALES
from em.engine.marginals import NumericMarginal
from em.engine.parameter_spec import find_parameter
from em.figures.animation import (
    FOREGROUND,
    Animation,
    Axis,
    Box,
    Dots,
    LegendEntry,
    Line,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.animations.answer_profiles import build_profile_panel
from em.figures.animations.ellipses import choose_point_radius
from em.figures.animations.generic import animate_marginals
from em.figures.animations.survey import animate_survey
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.geometry import build_ellipse, compute_axis_range
from em.figures.panels import (
    build_group_labels,
    build_group_legend,
    build_loglik_panel,
    build_weights_panel,
    make_responsibility_formatter,
)
from em.figures.style import get_colour, get_symbol
from em.models.mixed import read_column_records

MAIN_RIGHT, PLAIN_MAIN_RIGHT, PROFILE_BOTTOM = 0.44, 0.63, 0.72
MAX_PROFILE_LINES = 12
ELLIPSE_COVERAGE = 0.8
COUNT_JITTER = 0.3
MOMENT_BIN_COUNT = 200


@dataclass(frozen=True, eq=False)
class NumericAxis:
    """One numeric column as it is drawn.

    Attributes:
        index: Its index among the fitted columns.
        values: The rows' coordinates (rows,).
        means, sds: Each component's moments (steps, k) in those coordinates.
    """

    index: int
    scale: str | None
    values: np.ndarray
    means: np.ndarray
    sds: np.ndarray


def animate_mixed_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    """Animate the numeric columns of `view`, or else the two in which the groups differ most."""
    fit, names = analysis.run, analysis.names
    numeric = [name for name in analysis.profiles.rank_columns() if name not in fit.categories]
    if not numeric:
        return animate_survey(fit, names)
    if len(numeric) == 1 and not fit.categories:
        return animate_marginals(analysis, view)
    columns = list(dict.fromkeys([*(name for name in view or () if name in numeric), *numeric]))[:2]

    sequence = FrameSequence(fit)
    rows, sample_note = sequence.sample_rows()
    right = MAIN_RIGHT if fit.categories else PLAIN_MAIN_RIGHT
    legend, notes = build_group_legend(names), [sample_note]
    if len(columns) == 2:
        panels = [_build_scatter_panel(analysis, sequence, rows, columns, (0, 0, right, 1))]
        legend.append(
            LegendEntry(f"Ellipses hold about {ELLIPSE_COVERAGE:.0%}", FOREGROUND, "line")
        )
    else:
        histogram = animate_marginals(analysis, (str(columns[0]),)).panels[0]
        panels = [replace(histogram, box=(0, 0, right, 1))]
    if fit.categories:
        box = (right, 0, 1, PROFILE_BOTTOM)
        profiles, note = build_profile_panel(sequence, names, None, box, MAX_PROFILE_LINES)
        loglik = build_loglik_panel(sequence, (right, PROFILE_BOTTOM, 1, 1))
        panels += [profiles, replace(loglik, y=replace(loglik.y, ticks={}))]  # too short for ticks
        notes.append(note)
    else:
        panels += [
            build_weights_panel(sequence, None, (right, 0, 1, 0.48)),
            build_loglik_panel(sequence, (right, 0.48, 1, 1)),
        ]
    return Animation(
        "Clusters",
        sequence.build_frames(_write_captions(analysis, sequence, int(rows[0]))),
        panels,
        legend=legend,
        groups=names,
        note=" · ".join(filter(None, notes)),
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _build_scatter_panel(
    analysis: Analysis,
    sequence: FrameSequence,
    rows: np.ndarray,
    columns: Sequence[Hashable],
    box: Box,
) -> Panel:
    """Draw those of the fit's `rows` that have both `columns`, and each component's ellipse."""
    fit = sequence.fit
    frame = fit.clean_data.iloc[rows]
    values = fit.transform(frame)
    x, y = axes = [_make_axis(sequence, fit.columns.index(name), values) for name in columns]
    is_drawn = ~np.isnan(x.values + y.values)
    cells = frame[list(columns)].to_numpy(float)[is_drawn]
    tooltips = [
        f"Row {number:,}\n{columns[0]}: {first:.10g}\n{columns[1]}: {second:.10g}"
        for number, (first, second) in zip(
            analysis.get_row_numbers(rows[is_drawn]), cells, strict=True
        )
    ]
    marks: list[Mark] = [
        ScatterLayer(
            x.values[is_drawn],
            y.values[is_drawn],
            responsibilities=sequence.expand_percents(
                sequence.compute_memberships(frame)[:, is_drawn]
            ),
            radius=choose_point_radius(len(rows)),
            opacity=float(np.interp(len(rows), [200, 5000], [0.85, 0.4])),
            tooltips=tooltips,
        )
    ]
    centres = np.stack([x.means, y.means], axis=-1)
    outlines = build_ellipse(centres, _get_covariances(sequence, x, y), ELLIPSE_COVERAGE)
    groups = fit.group_of_component
    for component, group in enumerate(groups.tolist()):
        is_merged, colour = np.count_nonzero(groups == group) > 1, get_colour(group)
        outline_x, outline_y = (sequence.expand_m_steps(each[:, component]) for each in outlines)
        marks.append(Line(outline_x, outline_y, colour, 1.8, fill=0.08, transient=bool(is_merged)))
        if not is_merged:
            centre = sequence.expand_m_steps(centres[:, component])
            marks.append(Dots(centre[:, :1], centre[:, 1:], colour, get_symbol(group), 13))

    weights_by_group = fit.sum_by_group(np.diag(fit.mixing_weights + 1))
    anchors = centres[-1, weights_by_group.argmax(axis=0)].T
    labels = build_group_labels(anchors[0], anchors[1], analysis.names, analysis.shares)
    x_axis, y_axis = (
        Axis(compute_axis_range(axis.values, axis.means[-1]), str(name), scale=axis.scale)
        for axis, name in zip(axes, columns, strict=True)
    )
    return Panel(x_axis, y_axis, marks, box, group_labels=labels if len(labels) > 1 else ())


def _make_axis(sequence: FrameSequence, index: int, values: np.ndarray) -> NumericAxis:
    """`values` (rows, columns) are on the fitted scale. A skewed amount is drawn as its arcsinh."""
    fit, column = sequence.fit, values[:, index]
    record = read_column_records(fit.encoding)[index]
    marginals = [fit.compute_marginals(each.working_params)[index] for each in sequence.predictors]
    numeric = [marginal for marginal in marginals if isinstance(marginal, NumericMarginal)]
    if record.type != "amount":
        if record.type == "count":
            column = (
                column + np.random.default_rng(index).uniform(-1, 1, len(column)) * COUNT_JITTER
            )
        means, sds = np.array([(each.mean, each.sd) for each in numeric]).swapaxes(0, 1)
        return NumericAxis(index, fit.scales.get(fit.columns[index]), column, means, sds)
    column = SCALES["arcsinh"].forward(column)
    edges = np.linspace(*compute_axis_range(column, margin=0.1), MOMENT_BIN_COUNT + 1)
    masses = np.array([np.diff(each.cdf(np.sinh(edges))) for each in numeric]) + 1e-12
    masses /= masses.sum(axis=-1, keepdims=True)
    centres = (edges[:-1] + edges[1:]) / 2
    means = masses @ centres
    sds = np.sqrt(np.vecdot(masses, (centres - means[..., None]) ** 2))
    return NumericAxis(index, "arcsinh", column, means, sds)


def _get_covariances(sequence: FrameSequence, x: NumericAxis, y: NumericAxis) -> np.ndarray:
    """Return (steps, k, 2, 2). Only two measurements can be correlated."""
    cross = np.zeros_like(x.sds)
    if name := find_parameter(sequence.fit.parameter_specs, "covariance"):
        covariances = sequence.stack_param(name)
        if max(x.index, y.index) < covariances.shape[-1]:
            cross = covariances[..., x.index, y.index]
    return np.moveaxis(np.array([[x.sds**2, cross], [cross, y.sds**2]]), (0, 1), (-2, -1))


def _write_captions(analysis: Analysis, sequence: FrameSequence, example: int) -> Captions:
    """`example` is the index of the row whose E-step is worked out."""
    fit = sequence.fit
    row, label = fit.clean_data.iloc[[example]], f"Row {analysis.get_row_numbers(example):,}"
    first_name = analysis.names[fit.group_of_component[0]]
    if np.count_nonzero(fit.group_of_component == fit.group_of_component[0]) > 1:
        first_name += ", part 1"
    subject = "numbers and answers" if fit.categories else "numbers"
    return Captions(
        f"EM begins by guessing each group’s {subject}, without knowing which row belongs where.",
        "The groups stay put, and each row takes the colour of the group that best explains all "
        "its columns together.",
        f"The colours stay put, and each group’s {subject} are refitted to its own rows.",
        make_responsibility_formatter(sequence, row, label, first_name),
        lambda step: (
            "mean = Σ P × value ÷ Σ P;  P(answer | group) = Σ P over the rows with that answer ÷ "
            "Σ P, where P is each row’s probability of the group"
        ),
    )
