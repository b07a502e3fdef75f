"""Each group's probability against one covariate."""

from collections.abc import Sequence

import numpy as np

from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_category_axis,
    build_figure,
    build_group_trace,
)
from em.figures.style import add_opacity, get_colour
from em.inference.covariate_effects import CovariateEffect

BAND_OPACITY = 0.14
DODGE_WIDTH = 0.3  # of the distance between categories


def plot_group_probabilities(effect: CovariateEffect, names: Sequence[str], noun: str) -> Figure:
    """Return lines with bands for a numeric covariate, or points with bars for categories."""
    curve, categories = effect.curve, list(effect.covariate.categories)
    low, high = (np.where(np.isnan(b), curve.estimates, b) for b in (curve.low, curve.high))
    traces = []
    for group, name in enumerate(names):
        estimates = curve.estimates[:, group]
        trace = build_group_trace(group, name, y=estimates, hovertemplate="%{y:.0%}")
        if categories:
            x = np.arange(len(categories)) + DODGE_WIDTH * ((group + 0.5) / len(names) - 0.5)
            bars = {"array": high[:, group] - estimates, "arrayminus": estimates - low[:, group]}
            traces.append(trace | {"x": x, "mode": "markers", "error_y": bars | {"width": 4}})
            continue
        x = np.array(curve.points)
        band = {
            "type": "scatter",
            "x": np.r_[x, x[::-1]],
            "y": np.r_[low[:, group], high[::-1, group]],
            "mode": "none",
            "fill": "toself",
            "fillcolor": add_opacity(get_colour(group), BAND_OPACITY),
            "legendgroup": trace["legendgroup"],
            "showlegend": False,
            "hoverinfo": "skip",
        }
        traces += [band, trace | {"x": x, "mode": "lines"}]
    x_axis = build_axis(str(effect.covariate.name), zeroline=False)
    if categories:
        x_axis = build_category_axis(categories) | x_axis
    y_axis = build_axis(f"Chance of each {noun}", range=[-0.03, 1.03], tickformat=".0%")
    return build_figure(traces, xaxis=x_axis, yaxis=y_axis)
