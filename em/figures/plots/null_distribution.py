"""A bootstrap test's null distribution, with the observed value marked."""

import numpy as np

from em.figures.plots.layout import Figure, build_axis, build_figure
from em.figures.style import MUTED, add_opacity, get_colour


def plot_null_distribution(null: np.ndarray, observed: float) -> Figure:
    counts, edges = np.histogram(null, bins=30)
    bars = {
        "type": "bar",
        "name": "Simulated tables with no extra group",
        "x": (edges[:-1] + edges[1:]) / 2,
        "y": counts,
        "width": np.diff(edges),
        "marker": {"color": add_opacity(MUTED, 0.6), "line": {"width": 0}},
    }
    mark = {
        "type": "scatter",
        "mode": "lines",
        "name": "This table",
        "x": [observed, observed],
        "y": [0, int(counts.max())],
        "line": {"color": get_colour(5), "width": 3},
    }
    gain = "Gain from the extra group (2 × log-likelihood ratio)"
    return build_figure([bars, mark], 280, xaxis=build_axis(gain), yaxis=build_axis("Tables"))
