"""The animation of a Gaussian copula: draws that move inside their intervals, and the latent
normal's ellipse bent into the table's own units."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr

from em.engine.params import Array, Params
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.figures.animation import Animation, Axis, LegendEntry, Line, Mark, Panel, ScatterLayer
from em.figures.animations.copula_axes import ColumnAxis
from em.figures.animations.ellipses import choose_point_radius
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.geometry import build_ellipse, build_segments, close_to_baseline, compute_axis_range
from em.figures.panels import MAIN_BOX, SIDE_BOXES, build_histogram, build_path_panel
from em.figures.style import MUTED, get_colour
from em.formatting import format_number
from em.inference.imputation import Imputations
from em.models.copula_imputer import complete_values
from em.models.kernels.latent_gibbs import GibbsSampler
from em.models.latent_normal import LatentNormal
from em.text import truncate

MODEL_COLOUR, MISSING_COLOUR, CENSORED_COLOUR = get_colour(0), get_colour(1), get_colour(2)
MAX_POINTS = 1500
MAX_CHAINS = 20
HISTOGRAM_BINS = 30
MIN_PATH_RANGE = 0.2  # in standard deviations, or of a correlation or share
STRIP_HEIGHT = 0.2  # of the histogram's, for the draws below it
E_STEP = (
    "The fit stays put, and each gap gets random draws that suit the rest of its row. A cell that "
    "gives only a range, such as a rating or “<0.5”, is drawn inside it."
)
M_STEP = "The draws stay put, and the fit is redone as if every cell had been measured exactly."


@numerical_context()
def animate_copula(
    fit: Fit,
    columns: Sequence[Hashable] | None = None,
    row_numbers: Array | None = None,
    imputations: Imputations | None = None,
) -> Animation:
    """Animate a `GaussianCopula` fit on one or two `columns`, by default an informative pair.

    `row_numbers` (rows,) are the numbers that tooltips give the fit's rows. The side panels end
    at the means of `imputations`, if given, and so at the figures that are reported.
    """
    sequence = FrameSequence(fit)
    rows, note = sequence.sample_rows()
    problem = fit.prepared.all_rows
    assert isinstance(problem, LatentNormal)
    indices = [fit.columns.index(name) for name in columns or () if name in fit.columns]
    replay = _Replay(
        sequence,
        problem.take(rows),
        rows + 1 if row_numbers is None else row_numbers[rows],
        indices[:2] or _choose_columns(fit, problem),
        imputations,
    )
    if len(rows) > MAX_POINTS:
        note = f"Showing a random {MAX_POINTS:,} of the {round(fit.n_rows):,} rows fitted"
    main = _build_scatter(replay) if len(replay.axes) == 2 else _build_density(replay)
    legend = [LegendEntry("Known", MUTED)]
    for label, colour, mask in replay.list_drawn_layers():
        legend += [LegendEntry(label, colour)] if mask.any() else []
    if not any(axis.is_nominal for axis in replay.axes):
        title = "Fit (holds 95%)" if len(replay.axes) == 2 else "Fit"
        legend.append(LegendEntry(title, MODEL_COLOUR, "line"))
    return Animation(
        "Missing values",
        sequence.build_frames(_build_captions(replay)),
        [main, *_build_paths(replay)],
        legend=legend,
        note=note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _choose_columns(fit: Fit, problem: LatentNormal) -> list[int]:
    """Return the column that says most about the least complete one, and then that one.
    Measurements plot better than ratings, and ratings than unordered categories."""
    axes = [ColumnAxis(fit, problem, index) for index in range(len(fit.columns))]
    inexact_counts = (problem.lower != problem.upper).sum(axis=1)
    target = max(axes, key=lambda a: (inexact_counts[a.index] > 0, a.rank, inexact_counts[a.index]))
    covariance = fit.params.covariance
    strengths = abs(covariance[target.block.start]) / np.sqrt(covariance.diagonal())
    others = [axis for axis in axes if axis is not target]
    others.sort(key=lambda axis: axis.rank**0.5 * strengths[axis.block].max())
    return [axis.index for axis in (*others[-1:], target)]


@dataclass(frozen=True, eq=False)
class _Replay:
    """The Gibbs sampler, run on some of the fit's rows at each shown step's parameters."""

    sequence: FrameSequence
    problem: LatentNormal
    row_numbers: Array
    indices: list[int]
    imputations: Imputations | None

    @cached_property
    def axes(self) -> list[ColumnAxis]:
        return [ColumnAxis(self.sequence.fit, self.problem, index) for index in self.indices]

    @cached_property
    def shown(self) -> Array:
        """The indices, among the problem's rows, of the points that are drawn."""
        return np.sort(make_rng(0).permutation(len(self.row_numbers))[:MAX_POINTS])

    @cached_property
    def draws(self) -> tuple[Array, Array]:
        """One chain's coordinates (steps, axes, shown rows), and every chain's completed values
        (steps, axes, chains × rows)."""
        problem, rng = self.problem, make_rng(self.sequence.fit.seed)
        state = problem.latent_rows.make_state(1, min(MAX_CHAINS, problem.max_draws))
        coordinates, values = [], []
        for step in self.sequence.steps:
            GibbsSampler(problem.latent_rows, state, Params(**step.params).take(None), rng).sweep()
            coordinates.append([a.locate(state[0, a.block, :, 0])[self.shown] for a in self.axes])
            completed = complete_values(problem, state[0].transpose(2, 0, 1))
            values.append([completed[:, index].ravel() for index in self.indices])
        return np.array(coordinates), np.array(values)

    @cached_property
    def samples(self) -> list[tuple[Array, Array]]:
        """For each step, completed values (axes, count) and their weights (count,)."""
        values = self.draws[1]
        weights = np.resize(self.problem.sample_weight, values.shape[-1])
        samples = [(each, weights) for each in values]
        if self.imputations:
            fit = self.sequence.fit
            pooled = fit.transform(pd.concat(self.imputations.tables))[:, self.indices].T
            samples[-1] = pooled, np.ones(pooled.shape[1])
        return samples

    def trace_mean(self, position: int) -> tuple[str, Array]:
        """Return a title, and the summary (steps,) of the axis at `position`."""
        axis = self.axes[position]
        path = [axis.summarize(values[position], weights) for values, weights in self.samples]
        return axis.summary_title, np.array(path)

    @cached_property
    def missing_mask(self) -> Array:
        return np.isnan(self.problem.lower[np.ix_(self.indices, self.shown)])

    def list_drawn_layers(self) -> list[tuple[str, str, Array]]:
        """Return a label, a colour and a mask (shown rows,) for gaps and for censored cells."""
        cells = np.ix_(self.indices, self.shown)
        is_missing = self.missing_mask.any(axis=0)
        is_censored = (self.problem.lower[cells] < self.problem.upper[cells]).any(axis=0)
        return [
            ("Draw for a gap", MISSING_COLOUR, is_missing),
            ("Draw beyond a limit", CENSORED_COLOUR, is_censored & ~is_missing),
        ]

    def build_points(self, x: Array, y: Array, shows_known: bool = True) -> list[Mark]:
        """Return the layers of points, from coordinates (frames, shown rows)."""
        radius, layers = choose_point_radius(len(self.shown)), self.list_drawn_layers()
        if shows_known:
            layers.insert(0, ("", MUTED, ~(layers[0][2] | layers[1][2])))
        marks: list[Mark] = []
        for _, colour, mask in layers:
            if mask.any():
                own = [v[0, mask] if (v == v[0])[:, mask].all() else v[:, mask] for v in (x, y)]
                tooltips = [self.describe_row(row) for row in self.shown[mask]]
                own = list(np.broadcast_arrays(*own))
                marks.append(ScatterLayer(own[0], own[1], colour, radius=radius, tooltips=tooltips))
        return marks

    def describe_row(self, row: int) -> str:
        cells = [f"{axis.title}: {axis.describe_cell(row)}" for axis in self.axes]
        return "\n".join([f"Row {self.row_numbers[row]:,}", *cells])

    def get_frames(self, position: int, axis_range: tuple[float, float]) -> Array:
        """Return one axis's coordinates (frames, shown rows). Gaps start at the panel's edge."""
        coordinates = self.draws[0][:, position].clip(*axis_range)
        edge = 0.985 * axis_range[0] + 0.015 * axis_range[1]
        start = np.where(self.missing_mask[position], edge, coordinates[0])
        return self.sequence.expand_e_steps(coordinates, before=start)


def _build_scatter(replay: _Replay) -> Panel:
    sequence, axes = replay.sequence, replay.axes
    outline: list[Array] = []
    if not any(axis.is_nominal for axis in axes):
        dimensions = [axis.block.start for axis in axes]
        covariances = sequence.stack_param("covariance")[:, dimensions][:, :, dimensions]
        latent = build_ellipse(sequence.stack_param("mean")[:, dimensions], covariances)
        outline = [axis.locate(each[None]) for axis, each in zip(axes, latent, strict=True)]
    x_axis, y_axis = (
        axis.build(np.r_[replay.draws[0][-1, index], outline[index][-1] if outline else []])
        for index, axis in enumerate(axes)
    )
    marks: list[Mark] = []
    if len(edges := axes[0].list_edges()):
        marks.append(Line(*build_segments(edges, edges, *y_axis.range), MUTED, 0.5, "dot"))
    if len(edges := axes[1].list_edges()):
        marks.append(Line(*build_segments(*x_axis.range, edges, edges), MUTED, 0.5, "dot"))
    marks += replay.build_points(
        replay.get_frames(0, x_axis.range), replay.get_frames(1, y_axis.range)
    )
    if outline:
        x, y = map(sequence.expand_m_steps, outline)
        marks.append(Line(x, y, MODEL_COLOUR, 2.5, fill=0.07))
    return Panel(x_axis, y_axis, marks, MAIN_BOX)


def _build_density(replay: _Replay) -> Panel:
    """The known values as a histogram, the fit as a curve, and the draws in a strip below."""
    sequence, (axis,) = replay.sequence, replay.axes
    coordinates = replay.draws[0][-1, 0]
    x_axis, layers = axis.build(coordinates), replay.list_drawn_layers()
    edges = (
        axis.list_edges() if axis.is_discrete else np.linspace(*x_axis.range, HISTOGRAM_BINS + 1)
    )
    if not axis.is_discrete and len(limits := axis.list_edges()):  # No bin straddles the limit.
        edges += limits[0] - edges[abs(edges - limits[0]).argmin()]
    is_known = ~(layers[0][2] | layers[1][2])
    heights = np.histogram(coordinates[is_known], edges)[0] / np.diff(edges) / (~layers[0][2]).sum()
    marks: list[Mark] = [build_histogram(edges, heights)]
    top = heights.max()
    if not axis.is_nominal:
        means, sds = sequence.stack_param("mean"), np.sqrt(sequence.stack_param("covariance")[:, 0])
        cumulative = ndtr((axis.invert(edges) - means) / sds)
        densities, centres = np.diff(cumulative) / np.diff(edges), (edges[1:] + edges[:-1]) / 2
        curve = close_to_baseline(centres, sequence.expand_m_steps(densities))
        marks.append(Line(*curve, MODEL_COLOUR, fill=0.12))
        top = max(top, densities[-1].max())
    x = replay.get_frames(0, x_axis.range)
    y = -STRIP_HEIGHT * top * make_rng(0).uniform(0.15, 0.85, x.shape[1])
    marks += replay.build_points(x, np.broadcast_to(y, x.shape), shows_known=False)
    return Panel(x_axis, Axis((-STRIP_HEIGHT * top, 1.15 * top), ticks={}), marks, MAIN_BOX)


def _build_paths(replay: _Replay) -> list[Panel]:
    """Summaries of the completed rows: each column's, and their correlation or the one's spread."""
    paths = [replay.trace_mean(position) for position in range(len(replay.axes))]
    covariances = np.array(
        [np.atleast_2d(np.cov(values, aweights=weights)) for values, weights in replay.samples]
    )
    sds = np.sqrt(covariances.diagonal(0, 1, 2))
    if len(paths) == 2 and not any(axis.is_nominal for axis in replay.axes):
        paths.append(("Correlation", np.nan_to_num(covariances[:, 0, 1] / sds.prod(axis=1))))
    elif len(paths) == 1 and not replay.axes[0].categories:
        paths.append(("Standard deviation", sds[:, 0]))
    # The axes span a relevant change at least, so that they do not magnify the noise of the draws.
    units = [100 if axis.categories else sds[-1, i] for i, axis in enumerate(replay.axes)]
    units.append(1 if len(units) == 2 else units[0])
    panels = []
    for (title, path), unit, box in zip(paths, units, SIDE_BOXES, strict=False):
        limits = compute_axis_range(
            path, path[-1] + MIN_PATH_RANGE * unit * np.array([-0.5, 0.5]), margin=0.14
        )
        panels.append(build_path_panel(replay.sequence, title, path[:, None], box, limits=limits))
    return [*panels[:-1], replace(panels[-1], x=replace(panels[-1].x, title="Iteration"))]


def _build_captions(replay: _Replay) -> Captions:
    sequence, axis, values = replay.sequence, replay.axes[-1], replay.draws[1][:, -1]
    inexact_rows = np.flatnonzero((replay.problem.lower != replay.problem.upper)[axis.index])
    title, path = replay.trace_mean(-1)

    def format_e_step(index: int) -> str:
        draw_count = sequence.steps[min(index + 1, len(sequence.steps) - 1)].draws
        formula = "hidden score ~ Normal(predicted from the rest of the row), kept inside its range"
        if not len(inexact_rows):
            return formula
        row = inexact_rows[0]
        cell = (
            f"Row {replay.row_numbers[row]:,}, {truncate(axis.title)} ({axis.describe_cell(row)})"
        )
        return (
            f"{formula}\n{cell}: {axis.format_value(values[index, row])}, of {draw_count:,} drawn"
        )

    def format_m_step(index: int) -> str:
        formula = "the fit = the means and correlations of the hidden scores"
        return f"{formula}\n{truncate(title)}, with the draws: {format_number(path[index], 4)}"

    start = "EM begins by taking the columns to be unrelated."
    if replay.missing_mask.any():
        start += " Rows with a gap wait at the edge."
    return Captions(start, E_STEP, M_STEP, format_e_step, format_m_step)
