"""Each group's profile across all columns."""

from collections.abc import Sequence

import numpy as np

from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_category_axis,
    build_figure,
    build_group_trace,
)
from em.figures.style import escape_plotly_text
from em.formatting import format_number

MAX_HORIZONTAL_LABEL_LENGTH = 100
"""Characters in all the labels along the bottom. Longer ones go down the left edge."""


def plot_profiles(
    labels: list[str],
    names: Sequence[str],
    values: np.ndarray,
    title: str,
    centre: np.ndarray | float = 0.0,
    unit: np.ndarray | float = 1.0,
) -> Figure:
    """`values` stacks the estimates (k, labels) and any lower and upper bounds. They are drawn as
    (value − centre) / unit. A label whose estimates are NaN is a heading for those after it."""
    estimates, *bounds = values
    is_heading = np.isnan(estimates[0])
    is_vertical = (
        is_heading.any() or len(labels) * max(map(len, labels)) > MAX_HORIZONTAL_LABEL_LENGTH
    )
    label_axis, value_axis = ("y", "x") if is_vertical else ("x", "y")
    traces = []
    for group, (name, group_values) in enumerate(zip(names, estimates, strict=True)):
        # Groups stand slightly apart so that their intervals do not hide each other.
        positions = np.arange(len(labels)) + (group - (len(names) - 1) / 2) * min(
            0.04, 0.4 / len(names)
        )
        hover = [
            f"{escape_plotly_text(label)}: {format_number(value, 4)}"
            for label, value in zip(labels, group_values, strict=True)
        ]
        coordinates = {label_axis: positions, value_axis: (group_values - centre) / unit}
        trace = build_group_trace(group, name, text=hover, hoverinfo="text+name", **coordinates)
        if bounds:
            below, above = (np.abs(bound[group] - group_values) / unit for bound in bounds)
            trace[f"error_{value_axis}"] = {
                "array": above,
                "arrayminus": below,
                "thickness": 1.5,
                "width": 4,
            }
        traces.append(trace)
    ticks = build_category_axis(labels)
    for index in np.flatnonzero(is_heading):
        ticks["ticktext"][index] = f"<b>{ticks['ticktext'][index]}</b>"
    if not is_vertical:
        return build_figure(traces, xaxis=ticks, yaxis=build_axis(title))
    ticks["range"].reverse()
    return build_figure(
        traces, max(360, 110 + 24 * len(labels)), xaxis=build_axis(title), yaxis=ticks
    )
