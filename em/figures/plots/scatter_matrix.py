"""A scatter matrix with each group's ellipses."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from em.figures.geometry import build_ellipse, compute_axis_range
from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_figure,
    build_group_trace,
    build_scaled_ticks,
    compute_panel_domain,
    get_axis_suffix,
)
from em.figures.style import get_colour, get_symbol


def plot_scatter_matrix(
    points: np.ndarray,
    groups: np.ndarray,
    columns: Sequence[str],
    scales: Sequence[str | None],
    names: Sequence[str],
    component_groups: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    dof: np.ndarray | None = None,
) -> Figure:
    """Every pair of the columns of `points` (n, d), below the diagonal, with 95% ellipses."""
    grid_size = len(columns) - 1
    radii = 2.6 * np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    ranges = [
        compute_axis_range(points[:, c], (means - radii)[:, c], (means + radii)[:, c])
        for c in range(grid_size + 1)
    ]
    traces: list[dict[str, Any]] = []
    axes = {}
    for panel_index, (x_column, y_column) in enumerate(combinations(range(grid_size + 1), 2)):
        suffix, pair = get_axis_suffix(panel_index), [x_column, y_column]
        axis_references = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        xs, ys = build_ellipse(means[:, pair], covariances[:, pair][:, :, pair], dof=dof)
        for group, name in enumerate(names):
            x, y = points[groups == group][:, pair].T
            marker = {
                "color": get_colour(group),
                "symbol": get_symbol(group),
                "size": 5,
                "opacity": 0.6,
            }
            point_style = {"mode": "markers", "marker": marker, "showlegend": panel_index == 0}
            outline_style = {"mode": "lines", "showlegend": False, "hoverinfo": "skip"}
            traces.append(
                build_group_trace(group, name, x=x, y=y, **point_style, **axis_references)
            )
            for component in np.flatnonzero(component_groups == group):
                outline = {"x": xs[component], "y": ys[component]}
                traces.append(
                    build_group_trace(group, name, **outline, **outline_style, **axis_references)
                )
        for letter, other, column, grid_index, is_outer in (
            ("x", "y", x_column, x_column, y_column == grid_size),
            ("y", "x", y_column, grid_size - y_column, x_column == 0),
        ):
            axes[f"{letter}axis{suffix}"] = build_axis(
                columns[column] if is_outer else "",
                domain=compute_panel_domain(grid_index, grid_size, 0.025),
                anchor=f"{other}{suffix}",
                range=ranges[column],
                showticklabels=is_outer,
                zeroline=False,
                **build_scaled_ticks(ranges[column], scales[column]),
            )
    return build_figure(traces, max(400, 170 * grid_size + 60), **axes)
