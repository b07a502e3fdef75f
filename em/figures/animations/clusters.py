"""The animation of a Gaussian or Student mixture."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from em import Fit
from em.analysis.base import Analysis
from em.analysis.truth import get_known_truth
from em.figures.animation import Animation, Box, LegendEntry, LiveTable, Panel
from em.figures.animations.ellipses import OUTLIER_COLOUR, OUTLIER_SYMBOL, EllipseView
from em.figures.formulas import format_quotient
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.panels import (
    MAIN_BOX,
    SIDE_BOXES,
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_group_legend,
    build_loglik_panel,
    build_path_panel,
    make_responsibility_formatter,
)
from em.figures.projection import format_column_title, invert_scale, rank_separating_columns
from em.figures.style import get_colour
from em.formatting import format_count, format_number, format_percent, format_to_precision
from em.inference.diagnostics import find_downweighted_rows
from em.text import truncate, truncate_distinctly

MAX_HEADER_LENGTH = 16
# As shares of the stage's height.
TABLE_HEADER_HEIGHT, TABLE_ROW_HEIGHT, MAX_TABLE_HEIGHT = 0.12, 0.05, 0.38


def animate_cluster_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    return animate_clusters(analysis.run, analysis.names, view, get_known_truth(analysis))


def animate_clusters(
    fit: Fit,
    names: Sequence[str] | None = None,
    columns: Sequence[Hashable] | None = None,
    truth: Truth = None,
) -> Animation:
    """Animate the run behind `fit`. The arguments are those of `animate_cluster_sequence`."""
    ending = ""
    if fit.component_groups:
        shapes = format_count(fit.model.k, "curve" if len(fit.columns) == 1 else "ellipse")
        groups = format_count(fit.group_count, "group")
        ending = (
            f"Done. Neighbours with nothing to separate them are joined: {shapes} make {groups}."
        )
    return animate_cluster_sequence(FrameSequence(fit, ending=ending), names, columns, truth)


def animate_cluster_sequence(
    sequence: FrameSequence,
    names: Sequence[str] | None = None,
    columns: Sequence[Hashable] | None = None,
    truth: Truth = None,
) -> Animation:
    """Animate the steps of `sequence`.

    Args:
        names: A name for each group.
        columns: The two columns to draw. By default, the view that best separates the groups.
        truth: The generating parameters, if they are known.
    """
    fit = sequence.fit
    names = list(names or fit.model.make_group_names(fit.group_count))
    row_indices, note = sequence.sample_rows()
    memberships = sequence.compute_memberships(fit.clean_data.iloc[row_indices])
    scene = EllipseView(sequence, row_indices, memberships, columns)
    outlier_rows = find_downweighted_rows(fit)
    if outlier_rows is None:
        outlier_rows = np.empty(0, int)
    main_panel = scene.build_panel(
        MAIN_BOX, sequence.stack_param("weights"), truth, outlier_rows, names
    )

    column_indices = scene.view.column_indices
    if not column_indices:
        column_indices = rank_separating_columns(scene.filled_values, memberships[-1])[:2]
    left = SIDE_BOXES[0][0]
    table_bottom = min(TABLE_HEADER_HEIGHT + TABLE_ROW_HEIGHT * len(names), MAX_TABLE_HEIGHT)
    middle = (0.98 + table_bottom) / 2
    legend = [*build_group_legend(names), *scene.build_legend()]
    if len(outlier_rows):
        legend.append(LegendEntry("Discounted row", OUTLIER_COLOUR, OUTLIER_SYMBOL))
    if truth:
        legend.append(TRUTH_LEGEND_ENTRY)
    return Animation(
        "Clusters",
        sequence.build_frames(_write_captions(scene, names, column_indices[0])),
        [
            replace(main_panel, handles=scene.build_handles(names)),
            *_build_mean_panels(scene, column_indices, truth, (left, table_bottom, 1, middle)),
            build_loglik_panel(sequence, (left, middle, 1, 1)),
        ],
        _build_table(scene, names, column_indices, (left, 0, 1, table_bottom)),
        legend,
        names,
        note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _compute_group_moments(scene: EllipseView, column_index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the SD (steps, groups) of one column, on its fitted scale."""
    sum_by_group = scene.sequence.fit.sum_by_group
    weights = scene.sequence.stack_param("weights") + np.finfo(float).tiny
    within_group = weights / sum_by_group(weights)[:, scene.groups]
    component_means = scene.means[..., column_index]
    means = sum_by_group(within_group * component_means)
    squares = scene.variances[..., column_index] + (component_means - means[:, scene.groups]) ** 2
    return means, np.sqrt(sum_by_group(within_group * squares))


def _build_mean_panels(
    scene: EllipseView, column_indices: Sequence[int], truth: Truth, box: Box
) -> list[Panel]:
    """Return, side by side in `box`, the paths of the groups' means in each column."""
    sequence, fit = scene.sequence, scene.sequence.fit
    left, top, right, bottom = box
    edges = np.linspace(left, right, len(column_indices) + 1).tolist()
    columns = [fit.columns[index] for index in column_indices]
    titles = truncate_distinctly(list(map(str, columns)), MAX_HEADER_LENGTH)
    panels = []
    for position, (index, title) in enumerate(zip(column_indices, titles, strict=True)):
        scale = fit.scales.get(fit.columns[index])
        panel = build_path_panel(
            sequence,
            f"{'Typical' if scale else 'Mean'} {title}",
            invert_scale(_compute_group_moments(scene, index)[0], scale),
            (edges[position], top, edges[position + 1], bottom),
            truth=np.asarray(truth["means"])[:, index] if truth and "means" in truth else None,
        )
        # Each panel has a fraction of the usual width, and room for that fraction of the ticks.
        ticks = dict(list((panel.x.ticks or {}).items())[:: len(column_indices)])
        panels.append(replace(panel, x=replace(panel.x, ticks=ticks)))
    return panels


def _build_table(
    scene: EllipseView, names: Sequence[str], column_indices: Sequence[int], box: Box
) -> LiveTable:
    sequence, fit = scene.sequence, scene.sequence.fit
    shares = fit.sum_by_group(sequence.stack_param("weights"))
    cells = [
        [[name, format_percent(share)] for name, share in zip(names, step_shares, strict=True)]
        for step_shares in shares
    ]
    header = ["", "Share"]
    columns = [fit.columns[index] for index in column_indices]
    titles = truncate_distinctly(list(map(str, columns)), MAX_HEADER_LENGTH)
    spread_name = "SD" if scene.dof is None else "scale"
    for index, title in zip(column_indices, titles, strict=True):
        scale = fit.scales.get(fit.columns[index])
        header.append(f"{title}\n{'typical (usual range)' if scale else f'mean ± {spread_name}'}")
        means, sds = _compute_group_moments(scene, index)
        for step, group in np.ndindex(means.shape):
            mean, sd = float(means[step, group]), float(sds[step, group])
            cells[step][group].append(_format_moments(mean, sd, scale))
    colours = [get_colour(group) for group in range(len(names))]
    return LiveTable(
        header, [cells[step] for step in sequence.step_indices], box, row_colours=colours
    )


def _format_moments(mean: float, sd: float, scale: str | None) -> str:
    """Return “mean ± sd”, or for a scaled column “centre (low–high)” in the table's units."""
    if not scale:
        return f"{format_to_precision(mean, sd)} ± {format_number(sd, 2)}"
    centre, low, high = invert_scale(mean + sd * np.array([0, -1, 1]), scale)
    return f"{format_number(centre)} ({format_number(low, 2)}–{format_number(high, 2)})"


def _write_captions(scene: EllipseView, names: Sequence[str], column_index: int) -> Captions:
    sequence, fit = scene.sequence, scene.sequence.fit
    shape = "curve" if scene.is_univariate else "ellipse"
    # The formulas follow the first component, and the row that is least sure of its group.
    first_name = f"{names[0]}, part 1" if scene.is_merged[0] else names[0]
    uncertain = int(abs(scene.memberships[:3, :, 0] - 0.5).sum(axis=0).argmin())
    row, row_label = scene.rows.iloc[[uncertain]], f"Row {scene.row_numbers[uncertain]:,}"
    column_title = truncate(format_column_title(fit, fit.columns[column_index]))
    subject = f"{truncate(first_name)}, {column_title}"

    def format_m_step(step: int) -> str:
        params = sequence.steps[step + 1].params
        size, mean = params["weights"][0] * fit.n_rows, params["means"][0, column_index]
        share = f"share = {format_quotient(size, fit.n_rows, 2)}"
        if scene.dof is not None:
            return (
                "mean = Σ P × u × value ÷ Σ P × u, where u is small for a far row;  "
                f"share = Σ P ÷ rows\n{subject}: mean = {format_number(mean, 4)};  {share}"
            )
        return (
            "mean = Σ P × value ÷ Σ P;  share = Σ P ÷ rows, where P is each row’s probability of "
            f"the group\n{subject}: mean = {format_quotient(size * mean, size, 4)};  {share}"
        )

    colouring = (
        " Those that will end in one group share its colour." if fit.component_groups else ""
    )
    gaps = " Gaps get their best guess." if scene.is_incomplete.any() else ""
    return Captions(
        f"EM begins with a guess: {format_count(fit.model.k, shape)}, placed without knowing "
        f"which row belongs where.{colouring}",
        f"The {shape}s stay put, and each row takes the colour of the group likeliest to have "
        f"made it. Grey rows are torn between groups.{gaps}",
        f"The colours stay put, and each {shape} moves and stretches to fit its own rows.",
        make_responsibility_formatter(sequence, row, row_label, first_name),
        format_m_step,
    )
