"""Gaussian or Student components over their rows: ellipses in a plane, or curves over a histogram.

Each component is drawn in its group's colour. On the last frame, the ellipses of a group of
several components give way to the outline of their union.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from em import Predictor
from em.figures.animation import (
    FOREGROUND,
    Axis,
    Box,
    Dots,
    Handles,
    LegendEntry,
    Line,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.frames import FrameSequence
from em.figures.geometry import build_ellipse, compute_axis_range
from em.figures.panels import (
    Truth,
    build_density_curves,
    build_group_labels,
    build_histogram,
    label_curve_peaks,
)
from em.figures.projection import (
    Projection,
    find_separating_projection,
    invert_scale,
    project_on_columns,
)
from em.figures.style import get_colour, get_symbol

OUTLIER_COLOUR = "#d4452b"
OUTLIER_SYMBOL = "x-thin-open"
INNER_COVERAGE, OUTER_COVERAGE = 0.5, 0.95
GRID_POINT_COUNT = 140
UNION_POINT_COUNT = 121  # on each ellipse
MAX_CURVE_HEIGHT = 3  # in heights of the tallest histogram bar
MIN_BIN_COUNT, MAX_BIN_COUNT = 12, 50


def choose_point_radius(point_count: int) -> float:
    return float(np.interp(point_count, [100, 1000, 5000], [3.6, 2.5, 1.7]))


def build_centre_marks(x: np.ndarray, y: np.ndarray, group: int) -> list[Mark]:
    """Return a group's centre and its trail, from paths `x` and `y` (frames, steps)."""
    return [
        Line(x, y, get_colour(group), 1.5, "dot", transient=True),
        Dots(x[:, -1:], y[:, -1:], get_colour(group), get_symbol(group), 15),
    ]


def format_row_tooltips(numbers: np.ndarray, view: Projection, values: np.ndarray) -> list[str]:
    """Return each row's number and its cells in the drawn columns, in the table's units.

    Args:
        numbers: (row_count,).
        values: On the fitted scale, (row_count, column_count).
    """
    tooltips = [f"Row {number:,}" for number in numbers.tolist()]
    for name, scale, column_index in zip(
        view.names, view.scales, view.column_indices, strict=False
    ):
        cells = invert_scale(values[:, column_index], scale)
        for row in np.flatnonzero(~np.isnan(cells)).tolist():
            tooltips[row] += f"\n{name}: {cells[row]:.10g}"
    return tooltips


class EllipseView:
    """The drawn rows of a fit, and its components at each step.

    Args:
        sequence: The run.
        row_indices: The indices (row_count,) of the drawn rows in the fit's data.
        memberships: (steps, row_count, groups).
        columns: The columns to draw. By default, the view that best separates the groups.
        numbers: Each row's number in the user's table, (row_count,).
    """

    def __init__(
        self,
        sequence: FrameSequence,
        row_indices: np.ndarray,
        memberships: np.ndarray,
        columns: Sequence[Hashable] | None = None,
        numbers: np.ndarray | None = None,
    ) -> None:
        fit = sequence.fit
        self.sequence, self.row_indices, self.memberships = sequence, row_indices, memberships
        self.row_numbers = row_indices + 1 if numbers is None else numbers
        self.rows = fit.clean_data.iloc[row_indices]
        self.values = fit.transform(self.rows)
        if columns or len(fit.columns) <= 2:
            self.view = project_on_columns(fit, columns or fit.columns)
        else:
            self.view = find_separating_projection(fit, self.filled_values, memberships[-1])
        self.is_incomplete = np.isnan(self.values[:, self.view.column_indices or slice(None)]).any(
            axis=1
        )
        params = [fit.model.from_public(step.params) for step in sequence.steps]
        self.means = np.stack([each["means"] for each in params])
        covariances = np.stack([each["covariances"] for each in params])
        self.variances = np.diagonal(covariances, axis1=-2, axis2=-1)
        self.centres = self.view.project_points(self.means)
        self.covariances = self.view.project_covariances(covariances)
        self.dof = sequence.stack_param("dof") if "dof" in params[0] else None
        self.groups = fit.group_of_component
        self.is_merged = np.bincount(self.groups)[self.groups] > 1

    @cached_property
    def filled_values(self) -> np.ndarray:
        """`values` with each missing cell at its conditional mean."""
        if not np.isnan(self.values).any():
            return self.values
        return self.sequence.fit.conditional(self.rows)[0]

    @property
    def is_univariate(self) -> bool:
        return len(self.view.names) == 1

    def build_panel(
        self,
        box: Box,
        weights: np.ndarray,
        truth: Truth,
        outlier_rows: np.ndarray,
        names: Sequence[str] = (),
    ) -> Panel:
        """Return the main panel.

        Args:
            weights: The mixing weights, (steps, components).
            outlier_rows: The indices, in the fit's data, of the rows to cross out.
            names: If given, the groups are labelled on the last frame.
        """
        is_outlier = np.isin(self.row_indices, outlier_rows)
        build = self._build_density_panel if self.is_univariate else self._build_plane_panel
        return build(box, weights, truth, is_outlier, names)

    def build_legend(self) -> list[LegendEntry]:
        """Return the legend entries other than the groups'."""
        if self.is_univariate:
            return [LegendEntry("All together", FOREGROUND, "dash")] if self.groups.any() else []
        entries = []
        if not self.is_merged.any():
            entries.append(LegendEntry("Ellipses hold 50% and 95%", FOREGROUND, "line"))
        if self.is_incomplete.any():
            entries.append(LegendEntry("Row with a gap", FOREGROUND, "circle-open"))
        return entries

    def build_handles(self, names: Sequence[str]) -> Handles | None:
        """Return a handle for each starting mean; None if some group has several."""
        if self.is_merged.any():
            return None

        def make_start(targets: np.ndarray) -> dict[str, list]:
            sds = self.sequence.fit.encoding.spread
            return {"means": self.view.move_points(self.means[0], targets, sds).tolist()}

        starts = self.centres[0]
        y = np.zeros(len(starts)) if self.is_univariate else starts[:, 1]
        colours = [get_colour(group) for group in self.groups]
        return Handles(
            starts[:, 0], y, colours, names, make_start, horizontal_only=self.is_univariate
        )

    def _build_scatter(
        self, mask: np.ndarray, x: np.ndarray, y: np.ndarray, **options: Any
    ) -> ScatterLayer:
        return ScatterLayer(
            x,
            y,
            responsibilities=self.sequence.expand_percents(self.memberships[:, mask]),
            radius=choose_point_radius(len(self.row_indices)),
            opacity=float(np.interp(len(self.row_indices), [200, 5000], [0.85, 0.4])),
            tooltips=format_row_tooltips(self.row_numbers[mask], self.view, self.values[mask]),
            **options,
        )

    def _build_plane_panel(
        self,
        box: Box,
        weights: np.ndarray,
        truth: Truth,
        is_outlier: np.ndarray,
        names: Sequence[str],
    ) -> Panel:
        sequence, view = self.sequence, self.view
        points = view.project_points(np.nan_to_num(self.values))
        marks: list[Mark] = [
            self._build_scatter(~self.is_incomplete, *points[~self.is_incomplete].T)
        ]
        if self.is_incomplete.any():
            means, sds = sequence.compute_conditional_moments(self.rows[self.is_incomplete])
            expected = view.project_points(means)
            points[self.is_incomplete] = expected[-1]
            x, y = np.moveaxis(sequence.expand_e_steps(expected, before=expected[0]), -1, 0)
            spreads = {
                name: sequence.expand_e_steps(sds[..., column_index])
                for name, column_index in zip(("sd_x", "sd_y"), view.column_indices, strict=False)
            }
            marks.append(self._build_scatter(self.is_incomplete, x, y, hollow=True, **spreads))
        if is_outlier.any():
            x, y = points[is_outlier].T
            marks.append(Dots(x, y, OUTLIER_COLOUR, OUTLIER_SYMBOL, 11))
        if truth and "means" in truth:
            true_means = view.project_points(np.asarray(truth["means"]))
            outlines = build_ellipse(
                true_means, view.project_covariances(np.asarray(truth["covariances"]))
            )
            for x, y in zip(*outlines, strict=True):
                marks.append(Line(x, y, FOREGROUND, 1.5, "dash", truth=True))

        inner = build_ellipse(self.centres, self.covariances, INNER_COVERAGE, self.dof)
        outer = build_ellipse(self.centres, self.covariances, OUTER_COVERAGE, self.dof)
        marks += self._build_component_marks(inner, outer)
        outline = outer if self.dof is None else inner
        x_axis, y_axis = (
            view.build_axis(
                axis,
                compute_axis_range(
                    points[:, axis],
                    self.centres[0, :, axis],
                    outline[axis][-1],
                    margin=0.04,
                ),
            )
            for axis in range(2)
        )
        labels = []
        if len(names) > 1:
            x, y = self._find_label_anchors(weights[-1]).T
            labels = build_group_labels(x, y, names, sequence.fit.sum_by_group(weights[-1]))
        return Panel(x_axis, y_axis, marks, box, group_labels=labels)

    def _build_component_marks(
        self, inner: tuple[np.ndarray, ...], outer: tuple[np.ndarray, ...]
    ) -> list[Mark]:
        """`inner` and `outer` are the x and y (steps, components, points) of the outlines."""
        sequence = self.sequence
        line_break = np.full((len(sequence.steps), 1), np.nan)
        marks: list[Mark] = []
        for component, group in enumerate(self.groups.tolist()):
            if self.is_merged[component]:
                x, y = (sequence.expand_m_steps(axis[:, component]) for axis in outer)
                marks.append(Line(x, y, get_colour(group), 1.3, fill=0.06, transient=True))
                continue
            x, y = (
                sequence.expand_m_steps(np.hstack([a[:, component], line_break, b[:, component]]))
                for a, b in zip(outer, inner, strict=True)
            )
            path_x, path_y = map(sequence.build_growing_path, self.centres[:, component].T)
            marks.append(Line(x, y, get_colour(group), 1.8, fill=0.08))
            marks += build_centre_marks(path_x, path_y, group)
        for group in np.unique(self.groups[self.is_merged]).tolist():
            members = self.groups == group
            outline = _trace_union(outer[0][-1, members], outer[1][-1, members])
            x, y = np.full((2, len(sequence.step_indices), outline.shape[1]), np.nan)
            x[-1], y[-1] = outline
            marks.append(Line(x, y, get_colour(group), 1.8))
        return marks

    def _find_label_anchors(self, weights: np.ndarray) -> np.ndarray:
        """Return the centre (groups, 2) of each group's heaviest component, since the mean of a
        curved group lies outside it."""
        weight_by_group = self.sequence.fit.sum_by_group(np.diag(weights + 1))
        return self.centres[-1, weight_by_group.argmax(axis=0)]

    def _build_density_panel(
        self,
        box: Box,
        weights: np.ndarray,
        truth: Truth,
        is_outlier: np.ndarray,
        names: Sequence[str],
    ) -> Panel:
        sequence, fit, values = self.sequence, self.sequence.fit, self.values[:, 0]
        limits = compute_axis_range(values, self.centres[0], margin=0.08)
        is_observed = ~self.is_incomplete
        row_weights = None if fit.weights is None else fit.weights[self.row_indices][is_observed]
        observed = values[is_observed]
        heights, edges = np.histogram(
            observed, _compute_bin_edges(observed), weights=row_weights, density=True
        )
        # Extra points around each final centre keep a narrow peak from falling between two.
        near_peaks = self.centres[-1] + np.sqrt(self.covariances[-1, :, 0]) * np.linspace(-3, 3, 25)
        grid = np.append(np.linspace(*limits, GRID_POINT_COUNT), near_peaks)
        grid = np.unique(np.clip(grid, *limits))
        densities = np.stack([compute_densities(each, grid) for each in sequence.predictors])
        component_curves = weights[:, :, None] * densities
        group_curves = fit.sum_by_group(component_curves.mT).mT
        curve_height = min(group_curves[-1].sum(axis=0).max(), MAX_CURVE_HEIGHT * heights.max())
        top = 1.1 * max(heights.max(), curve_height)
        rug_y = -top * np.random.default_rng(0).uniform(0.04, 0.13, len(values))
        marks = [
            build_histogram(edges, heights),
            self._build_scatter(is_observed, observed, rug_y[is_observed]),
            *build_density_curves(sequence, grid, group_curves),
        ]
        for component in np.flatnonzero(self.is_merged):
            curve = sequence.expand_m_steps(component_curves[:, component])
            marks.append(Line(grid, curve, get_colour(self.groups[component]), 1, transient=True))
        if is_outlier.any():
            x, y = values[is_outlier], rug_y[is_outlier]
            marks.append(Dots(x, y, OUTLIER_COLOUR, OUTLIER_SYMBOL))
        if truth and (true_means := truth.get("means", truth.get("mean"))) is not None:
            for mean in np.ravel(true_means):
                marks.append(Line((mean, mean), (0, top), FOREGROUND, 1.5, "dash", truth=True))
        labels = []
        if len(names) > 1:
            peaks = np.minimum(group_curves[-1], top)
            labels = label_curve_peaks(grid, peaks, names, fit.sum_by_group(weights[-1]))
        y_axis = Axis((-0.17 * top, top), "How common", {})
        return Panel(self.view.build_axis(0, limits), y_axis, marks, box, group_labels=labels)


def _trace_union(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the boundary (2, points) of the union of closed, anticlockwise, convex outlines `x`
    and `y` (outlines, vertices), as pieces between NaNs."""
    vertices = np.arange(x.shape[1])
    positions = np.linspace(0, vertices[-1], UNION_POINT_COUNT)
    points = np.array([[np.interp(positions, vertices, row) for row in axis] for axis in (x, y)])
    is_covered = np.zeros(points.shape[1:], bool)
    for index in range(len(x)):
        dx, dy = points[0, ..., None] - x[index, :-1], points[1, ..., None] - y[index, :-1]
        is_inside = (np.diff(x[index]) * dy > np.diff(y[index]) * dx).all(axis=-1)
        is_inside[index] = False
        is_covered |= is_inside
    points[:, is_covered] = np.nan
    line = np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan).reshape(2, -1)
    is_break = np.isnan(line[0])
    return line[:, ~(is_break & np.roll(is_break, 1))]


def compute_densities(predictor: Predictor, grid: np.ndarray) -> np.ndarray:
    """Return each component's density (components, points) on a one-column fit's own scale."""
    unscaled = predictor.encoding.invert_scales(grid[:, None])
    rows = pd.DataFrame(unscaled, columns=list(predictor.columns))
    jacobian = np.gradient(unscaled[:, 0], grid) if predictor.scales else 1
    return np.exp(predictor.compute_component_log_densities(rows).T) * jacobian


def _compute_bin_edges(values: np.ndarray) -> np.ndarray:
    """Return bins that span equally many rounding steps, so that none is a false peak."""
    low, high = values.min(), values.max()
    if low == high:
        return np.array(compute_axis_range(values))
    step = np.diff(np.unique(values)).min()
    bin_count = np.clip(3 * np.sqrt(len(values)), MIN_BIN_COUNT, MAX_BIN_COUNT)
    width = step * np.ceil((high - low) / bin_count / step)
    return low - step / 2 + width * np.arange(np.floor((high - low + step / 2) / width) + 2)
