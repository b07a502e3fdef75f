"""The animation of a normal with missing values, fitted, by Monte Carlo or exact EM."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from em import Fit
from em.analysis.base import Analysis
from em.analysis.modes.missing import MissingValueAnalysis
from em.analysis.modes.missing_summary import find_closest_column, list_headline_columns
from em.analysis.truth import get_known_truth
from em.figures.animation import (
    FOREGROUND,
    Animation,
    LegendEntry,
    Line,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.animations.copula import animate_copula
from em.figures.animations.ellipses import (
    EllipseView,
    build_centre_marks,
    choose_point_radius,
    format_row_tooltips,
)
from em.figures.formulas import format_quotient
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.geometry import (
    Outline,
    build_ellipse,
    build_segments,
    close_to_baseline,
    compute_axis_range,
)
from em.figures.panels import (
    MAIN_BOX,
    SIDE_BOXES,
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_loglik_panel,
    build_path_panel,
)
from em.figures.projection import Projection
from em.figures.style import MUTED, get_colour
from em.formatting import format_number
from em.text import truncate

MODEL_COLOUR, MISSING_COLOUR = get_colour(0), get_colour(1)
MAX_DRAWS_PER_ROW, MAX_TOTAL_DRAWS = 10, 2_000
MAX_GUIDE_LINES = 80
DENSITY_GRID = np.linspace(-3.5, 3.5, 57)  # in standard deviations
MAX_RELATIVE_HEIGHT = 2
# Fractions of the axis ranges: the room for the marginal densities, and their heights.
MARGINAL_MARGIN, MARGINAL_HEIGHTS = 0.09, (0.1, 0.07)
MONTE_CARLO_E_STEP = (
    "The ellipse stays put, and each gap gets random draws: values that are plausible given the "
    "rest of its row. A few of them are shown."
)
EXACT_E_STEP = (
    "The ellipse stays put, and each gap gets its expected value and spread, given the rest of "
    "its row."
)


def animate_missing_value_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    row_numbers = analysis.get_row_numbers(np.arange(len(analysis.fit.data)))
    if isinstance(analysis, MissingValueAnalysis) and analysis.uses_copula:
        if not view and (columns := list_headline_columns(analysis)):
            other = find_closest_column(analysis, columns[0])
            view = (other, columns[0]) if other else None
        return animate_copula(analysis.fit, view, row_numbers, analysis.imputations)
    exact = analysis.fit if analysis.fit is not analysis.run else None
    view = tuple(name for name in view or () if name in analysis.run.columns)
    return animate_missing_values(analysis.run, exact, view, get_known_truth(analysis), row_numbers)


def animate_missing_values(
    fit: Fit,
    exact: Fit | None = None,
    columns: Sequence[Hashable] | None = None,
    truth: Truth = None,
    row_numbers: np.ndarray | None = None,
) -> Animation:
    """Animate a `Normal` fit.

    Args:
        exact: Exact EM's fit, to draw beside a Monte Carlo run.
        columns: The one or two columns to draw. By default, the most informative pair.
        truth: The parameters that generated the rows.
        row_numbers: The number (rows,) that tooltips give each row of the fit.
    """
    sequence = FrameSequence(fit)
    rows, note = sequence.sample_rows()
    memberships = np.ones((len(sequence.steps), len(rows), 1))
    numbers = None if row_numbers is None else row_numbers[rows]
    scene = EllipseView(sequence, rows, memberships, columns or _choose_columns(fit, rows), numbers)
    if scene.is_univariate:
        main = scene.build_panel(MAIN_BOX, memberships[:, 0], truth, np.empty(0, int))
        legend = [LegendEntry("Fitted normal", MODEL_COLOUR, "line")]
    else:
        main = _build_plane_panel(sequence, scene, exact, truth)
        legend = [
            LegendEntry("Complete row", MUTED),
            LegendEntry("Row with a gap", MISSING_COLOUR, "circle-open"),
        ]
        if fit.model.monte_carlo:
            legend.append(LegendEntry("Draws for the gap", MISSING_COLOUR))
        legend.append(LegendEntry("Fit (holds 95%)", MODEL_COLOUR, "line"))
    if exact:
        legend.append(LegendEntry("Exact EM", MUTED, "dash"))
    if truth:
        legend.append(TRUTH_LEGEND_ENTRY)
    mixture_handles = scene.build_handles(["the mean"])
    assert mixture_handles
    handles = replace(
        mixture_handles,
        start=lambda positions: {"mean": mixture_handles.start(positions)["means"][0]},
        hint="Drag the ring to start somewhere else",
    )
    return Animation(
        "Missing values",
        sequence.build_frames(_build_captions(sequence, scene)),
        [replace(main, handles=handles), *_build_path_panels(sequence, scene.view, exact, truth)],
        legend=legend,
        groups=["Fitted normal"],
        note=note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _choose_columns(fit: Fit, rows: np.ndarray) -> list[Hashable] | None:
    """Of three or more columns, return the least complete and, first, its best predictor."""
    if len(fit.columns) <= 2:
        return None
    target = int(np.isnan(fit.transform(fit.data.iloc[rows])).sum(axis=0).argmax())
    covariance = fit.params["covariance"]
    strengths = abs(covariance[target]) / np.sqrt(np.diag(covariance))
    strengths[target] = -1
    return [fit.columns[int(strengths.argmax())], fit.columns[target]]


def build_marginal_outline(
    mean: np.ndarray, sd: np.ndarray, floor: float, height: float
) -> Outline:
    """Return normal densities based on `floor`, as coordinates along and across their axis.

    The last of `mean` and `sd`, both (...), gets `height`; the others keep its area.
    """
    along = mean[..., None] + sd[..., None] * DENSITY_GRID
    peaks = height * np.minimum(sd.flat[-1] / sd, MAX_RELATIVE_HEIGHT)[..., None]
    return close_to_baseline(along, floor + peaks * np.exp(-(DENSITY_GRID**2) / 2), floor)


def _build_plane_panel(
    sequence: FrameSequence, scene: EllipseView, exact: Fit | None, truth: Truth
) -> Panel:
    view, is_incomplete = scene.view, scene.is_incomplete
    points, centres = scene.values[:, view.column_indices], scene.centres[:, 0]
    outline = build_ellipse(centres, scene.covariances[:, 0])
    ranges = []
    for axis in range(2):
        low, high = compute_axis_range(
            points[:, axis], centres[:, axis], outline[axis][-1], margin=0.04
        )
        ranges.append((low - MARGINAL_MARGIN * (high - low), high))
    radius = choose_point_radius(len(points))
    tooltips = format_row_tooltips(
        scene.row_numbers[~is_incomplete], view, scene.values[~is_incomplete]
    )
    x, y = points[~is_incomplete].T
    marks: list[Mark] = [ScatterLayer(x, y, MUTED, radius=radius, tooltips=tooltips)]
    if is_incomplete.any():
        marks += _build_missing_marks(sequence, scene, ranges, radius)

    def build_outline(params: Mapping[str, np.ndarray]) -> Outline:
        return build_ellipse(
            view.project_points(params["mean"]), view.project_covariances(params["covariance"])
        )

    if exact:
        marks.append(Line(*build_outline(exact.params), MUTED, 2, "dot"))
    if truth:
        marks.append(Line(*build_outline(truth), FOREGROUND, 1.5, "dash", truth=True))
    for axis, relative_height in enumerate(MARGINAL_HEIGHTS):
        low, high = ranges[1 - axis]
        sd = np.sqrt(scene.covariances[:, 0, axis, axis])
        density = build_marginal_outline(centres[:, axis], sd, low, relative_height * (high - low))
        x, y = map(sequence.expand_m_steps, density if axis == 0 else density[::-1])
        marks.append(Line(x, y, MODEL_COLOUR, 1.2, fill=0.18))
    x, y = map(sequence.expand_m_steps, outline)
    marks.append(Line(x, y, MODEL_COLOUR, 2.5, fill=0.07))
    x, y = (sequence.build_growing_path(centres[:, axis]) for axis in range(2))
    marks += build_centre_marks(x, y, 0)
    return Panel(view.build_axis(0, ranges[0]), view.build_axis(1, ranges[1]), marks, MAIN_BOX)


def _build_missing_marks(
    sequence: FrameSequence, scene: EllipseView, ranges: list[tuple[float, float]], radius: float
) -> list[Mark]:
    """Return each incomplete row's line of possible positions, its expectation and some draws."""
    picked, is_incomplete = scene.view.column_indices, scene.is_incomplete
    rows, known = scene.rows[is_incomplete], scene.values[is_incomplete][:, picked]
    (left, right), (bottom, top) = ranges
    # Until the first E-step, a missing coordinate is at the edge of the plot.
    edges = [0.99 * left + 0.01 * right, 0.985 * bottom + 0.015 * top]
    initial = np.where(np.isnan(known), edges, known)
    marks: list[Mark] = []
    if len(rows) <= MAX_GUIDE_LINES:
        partial = known[~np.isnan(known).all(axis=1)]
        first, last = (
            np.where(np.isnan(partial), end, partial) for end in zip(*ranges, strict=True)
        )
        lines = build_segments(first[:, 0], last[:, 0], first[:, 1], last[:, 1])
        marks.append(Line(*lines, MISSING_COLOUR, 0.18))
    if sequence.fit.model.monte_carlo:
        count = int(np.clip(MAX_TOTAL_DRAWS // len(rows), 1, MAX_DRAWS_PER_ROW))
        predictors = enumerate(sequence.bind_predictors(rows))
        draws = np.stack([each.draw(rows, count, seed=i)[..., picked] for i, each in predictors])
        for index in range(len(draws)):
            draws[index, _count_draws(sequence, index) or count :] = np.nan
        frames = sequence.expand_e_steps(draws, before=initial).reshape(
            len(sequence.step_indices), -1, 2
        )
        x, y = frames[..., 0], frames[..., 1]
        marks.append(ScatterLayer(x, y, MISSING_COLOUR, radius=0.55 * radius, opacity=0.55))
    means, sds = sequence.compute_conditional_moments(rows)[..., picked]
    means, sds = sequence.expand_e_steps(means, before=initial), sequence.expand_e_steps(sds)
    tooltips = format_row_tooltips(
        scene.row_numbers[is_incomplete], scene.view, scene.values[is_incomplete]
    )
    expectations = ScatterLayer(
        means[..., 0],
        means[..., 1],
        MISSING_COLOUR,
        radius=1.15 * radius,
        opacity=1,
        hollow=True,
        tooltips=tooltips,
        sd_x=sds[..., 0],
        sd_y=sds[..., 1],
    )
    return [*marks, expectations]


def _count_draws(sequence: FrameSequence, index: int) -> int:
    """Return the draws of the E-step at shown step `index`, which the next step records."""
    return sequence.steps[min(index + 1, len(sequence.steps) - 1)].draws


def _build_path_panels(
    sequence: FrameSequence, view: Projection, exact: Fit | None, truth: Truth
) -> list[Panel]:
    """Return the means, and the correlation or SD. The log-likelihood fills a spare panel."""

    def summarize(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        means, projected = (
            view.project_points(np.asarray(mean)),
            view.project_covariances(np.asarray(covariance)),
        )
        sds = np.sqrt(np.diagonal(projected, axis1=-2, axis2=-1))
        if means.shape[-1] == 1:
            return np.concatenate([means, sds], axis=-1)
        return np.concatenate(
            [means, projected[..., 0, 1:] / sds.prod(axis=-1)[..., None]], axis=-1
        )

    paths = summarize(sequence.stack_param("mean"), sequence.stack_param("covariance"))
    exact_values, true_values = (
        summarize(params["mean"], params["covariance"]) if params else [None] * len(SIDE_BOXES)
        for params in (exact and exact.params, truth)
    )
    titles = [f"Mean of {title}" for title in view.titles]
    if np.ptp(paths[:, -1]) > 0:
        titles.append("Correlation" if len(titles) == 2 else "Standard deviation")
    panels = [
        build_path_panel(
            sequence,
            title,
            paths[:, [index]],
            SIDE_BOXES[index],
            reference=exact_values[index],
            truth=true_values[index],
            x_title="Iteration" if index == len(SIDE_BOXES) - 1 else "",
        )
        for index, title in enumerate(titles)
    ]
    if len(panels) < len(SIDE_BOXES):
        panels.append(build_loglik_panel(sequence, SIDE_BOXES[-1]))
    return panels


def _build_captions(sequence: FrameSequence, scene: EllipseView) -> Captions:
    fit, view = sequence.fit, scene.view
    missing_cells = np.argwhere(np.isnan(scene.values[:, view.column_indices]))
    row, axis = missing_cells[0] if len(missing_cells) else (0, 0)
    column, title = view.column_indices[axis], truncate(view.titles[axis])
    conditionals = sequence.compute_conditional_moments(scene.rows.iloc[[row]])

    def format_e_step(index: int) -> str:
        if not len(missing_cells):
            return "The columns shown have no gaps, so the E-step leaves them as they are."
        mean, sd = conditionals[:, index, 0, column]
        column_mean, count = scene.means[index, 0, column], _count_draws(sequence, index)
        shift = f"{'+' if mean >= column_mean else '−'} {format_number(abs(mean - column_mean))}"
        draws = f"; {count:,} {'draw' if count == 1 else 'draws'} of it" if count else ""
        return (
            "gap ~ Normal(the column’s mean + a shift predicted from the row’s known cells, "
            f"the spread that is left)\nRow {scene.row_numbers[row]:,}, {title}: "
            f"Normal({format_number(column_mean)} {shift}, SD {format_number(sd)}){draws}"
        )

    def format_m_step(index: int) -> str:
        fills = "average draws" if fit.model.monte_carlo else "expected values"
        quotient = format_quotient(scene.means[index + 1, 0, column] * fit.n_rows, fit.n_rows, 4)
        return f"mean = (the known values + the gaps’ {fills}) ÷ rows\n{title}: {quotient}"

    start = "EM begins with a guess at the means and the spread."
    if not len(missing_cells):
        e_step = "The columns shown have no gaps to fill, so these points stay where they are."
    else:
        start += " Rows with a gap wait at the edge, beside the value they do have."
        e_step = MONTE_CARLO_E_STEP if fit.model.monte_carlo else EXACT_E_STEP
    m_step = (
        f"The {'draws' if fit.model.monte_carlo else 'filled rows'} stay put, and the fit is "
        "redone as if the table were complete."
    )
    return Captions(start, e_step, m_step, format_e_step, format_m_step)
