"""Observed against fitted distributions, so that a poor model can be seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from em.engine.cells import format_category
from em.engine.marginals import CategoricalMarginal
from em.engine.params import Array
from em.engine.result import Fit
from em.figures.histograms import build_column_histogram
from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_category_axis,
    build_figure,
    build_group_trace,
    build_scaled_ticks,
    compute_panel_domain,
    get_axis_suffix,
)
from em.figures.style import MUTED, add_opacity

MAX_PATTERNS = 20


@dataclass(frozen=True, eq=False)
class Agreement:
    """The rows observed (bins,) and those expected from each group (groups, bins).

    `bins` holds the edges of the bins, or their names. `distance` is the largest difference
    between the observed and the fitted share of rows: below any edge, or in any named bin.
    """

    title: str
    bins: Array | list[str]
    observed: Array
    expected: Array
    rows: float
    distance: float
    scale: str | None = None


def compute_agreements(fit: Fit, shares: Array, draws_missing: bool = False) -> list[Agreement]:
    """Compare each column with its marginal or, if all are categorical, whole answer patterns.

    `shares` (groups,) weight the groups. With `draws_missing`, each missing cell gets one random
    draw, since the observed part of a column need not look like the whole of it.
    """
    is_used = fit.row_weights > 0
    data, row_weights = fit.clean_data[is_used], fit.row_weights[is_used]
    values = fit.transform(data)
    if all(isinstance(marginal, CategoricalMarginal) for marginal in fit.marginals):
        return _compare_patterns(fit, values, shares, row_weights)
    completed = fit.draw(data, 1, fit.seed)[0] if draws_missing else None
    agreements = []
    for marginal in fit.marginals:
        histogram = build_column_histogram(fit, marginal, values, row_weights, completed)
        observed, row_count = histogram.observed, histogram.row_count
        observed_cdf = np.append(histogram.below_count, observed).cumsum() / row_count
        distance = float(abs(observed_cdf - shares @ histogram.compute_cdf(marginal)).max())
        bins, expected = (
            histogram.labels or histogram.edges,
            histogram.compute_expected(marginal, shares),
        )
        agreements.append(
            Agreement(
                histogram.title, bins, observed, expected, row_count, distance, histogram.scale
            )
        )
    return agreements


def _compare_patterns(fit: Fit, codes: Array, shares: Array, row_weights: Array) -> list[Agreement]:
    complete_rows = np.flatnonzero(np.isfinite(codes).all(axis=1))
    if not len(complete_rows):
        return []
    patterns, first_rows, inverse = np.unique(
        codes[complete_rows].astype(np.int32), axis=0, return_index=True, return_inverse=True
    )
    counts = np.bincount(inverse.ravel(), row_weights[complete_rows])
    common = np.argsort(-counts, kind="stable")[:MAX_PATTERNS]
    examples = fit.data[fit.row_weights > 0].iloc[complete_rows[first_rows[common]]]
    row_count = counts.sum()
    expected = row_count * shares[:, None] * np.exp(fit.log_densities(examples)).T
    names = [
        " ".join(
            format_category(fit.categories[column][code])[:6]
            for column, code in zip(fit.columns, pattern, strict=True)
        )[:30]
        for pattern in patterns[common]
    ]
    distance = float(abs(counts[common] - expected.sum(axis=0)).max() / row_count)
    title = "The commonest sets of answers"
    return [Agreement(title, names, counts[common], expected, row_count, distance)]


def plot_agreement(agreements: Sequence[Agreement], names: Sequence[str]) -> Figure:
    """Bars for the rows observed and lines for the model, two panels per row."""
    column_count = min(len(agreements), 2)
    row_count = ceil(len(agreements) / column_count)
    traces: list[dict[str, Any]] = []
    axes = {}
    for panel_index, agreement in enumerate(agreements):
        suffix = get_axis_suffix(panel_index)
        width: Any
        if isinstance(agreement.bins, list):
            x, width, ticks = (
                np.arange(len(agreement.bins)),
                0.8,
                build_category_axis(agreement.bins),
            )
        else:
            x, width, ticks = (
                (agreement.bins[:-1] + agreement.bins[1:]) / 2,
                0.94 * np.diff(agreement.bins),
                build_scaled_ticks((agreement.bins[0], agreement.bins[-1]), agreement.scale),
            )
        shared = {
            "x": x,
            "xaxis": f"x{suffix}",
            "yaxis": f"y{suffix}",
            "showlegend": panel_index == 0,
        }
        bars = {"type": "bar", "name": "Observed", "y": agreement.observed, "width": width}
        style = {
            "marker": {"color": add_opacity(MUTED, 0.4), "line": {"width": 0}},
            "legendgroup": "bars",
        }
        traces.append(bars | style | shared)
        if len(names) > 1:
            for group, name in enumerate(names):
                traces.append(
                    build_group_trace(
                        group, name, y=agreement.expected[group], mode="lines", **shared
                    )
                )
        total = {"type": "scatter", "name": "Fitted", "y": agreement.expected.sum(axis=0)}
        line = {"mode": "lines+markers", "line": {"color": MUTED, "width": 2.5}}
        traces.append(total | line | {"marker": {"size": 5}, "legendgroup": "total"} | shared)
        row, column = divmod(panel_index, column_count)
        position = {
            "domain": compute_panel_domain(column, column_count, 0.08),
            "anchor": f"y{suffix}",
            "zeroline": False,
        }
        axes[f"xaxis{suffix}"] = ticks | build_axis(agreement.title, **position)
        position = {
            "domain": compute_panel_domain(row_count - 1 - row, row_count, 0.3 / row_count),
            "anchor": f"x{suffix}",
        }
        axes[f"yaxis{suffix}"] = build_axis(
            "" if column else "Rows", rangemode="tozero", **position
        )
    return build_figure(traces, 100 + 220 * row_count, **axes)
