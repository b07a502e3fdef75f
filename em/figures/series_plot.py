"""A still chart of each series in its own panel, coloured by state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_figure,
    build_group_trace,
    compute_panel_domain,
    get_axis_suffix,
)
from em.figures.series_view import SeriesView
from em.figures.style import MUTED, escape_plotly_text, get_colour
from em.text import truncate

PANEL_HEIGHT = 150
MIN_HEIGHT = 300
PANEL_GAP = 44  # pixels
TICK_COUNT = 5


def plot_series(views: Sequence[SeriesView], names: Sequence[str]) -> Figure:
    """Plot each of `views`, which holds one series of a numeric column, in the table's units."""
    height = max(MIN_HEIGHT, PANEL_HEIGHT * len(views))
    traces: list[dict[str, Any]] = []
    layout, listed_states = {}, set()
    for index, view in enumerate(views):
        suffix, column = get_axis_suffix(index), view.fit.columns[view.column]
        axes = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        values = view.fit.clean_data[column].to_numpy(float)[view.rows]
        line = {"mode": "lines", "line": {"color": MUTED, "width": 0.6}, "showlegend": False}
        traces.append(
            {"type": "scatter", "x": view.x, "y": values, "hoverinfo": "skip", **line, **axes}
        )
        states = view.fit.labels[view.rows]
        tooltips = [escape_plotly_text(tip).replace("\n", "<br>") for tip in view.format_tooltips()]
        for state in np.unique(states).tolist():
            points = np.flatnonzero(states == state)
            trace = build_group_trace(
                state,
                names[state],
                mode="markers",
                marker={"color": get_colour(state), "size": 4},
                x=view.x[points],
                y=values[points],
                text=[tooltips[point] for point in points],
                hovertemplate="%{text}",
                showlegend=len(names) > 1 and state not in listed_states,
            )
            traces.append(trace | axes)
            listed_states.add(state)
        ticks = view.make_ticks(TICK_COUNT)
        layout[f"xaxis{suffix}"] = build_axis(
            anchor=axes["yaxis"],
            tickvals=list(ticks),
            ticktext=list(map(escape_plotly_text, ticks.values())),
            zeroline=False,
        )
        layout[f"yaxis{suffix}"] = build_axis(
            truncate(view.list_series_names()[0] or column),
            anchor=axes["xaxis"],
            domain=compute_panel_domain(len(views) - 1 - index, len(views), PANEL_GAP / height),
        )
    return build_figure(traces, height, **layout)
