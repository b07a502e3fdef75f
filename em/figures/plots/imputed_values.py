"""Each column's observed values beside its imputed ones."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from em.engine.params import Array
from em.engine.support import has_few_levels
from em.figures.plots.layout import (
    Figure,
    build_axis,
    build_category_axis,
    build_figure,
    compute_panel_domain,
    get_axis_suffix,
)
from em.figures.style import MUTED, add_opacity, get_colour
from em.text import truncate

MAX_PANELS = 30
PANELS_PER_ROW = 3
ROW_HEIGHT = 190  # pixels
ROW_GAP = 75
BIN_COUNT = 20
TAIL_SHARE = 0.005  # at each end, counted in the outermost bin
SERIES = (("Observed", MUTED), ("Imputed", get_colour(1)))


def plot_imputed_values(incomplete: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> Figure:
    """Plot the distributions of the columns of `incomplete` with most NaN, up to MAX_PANELS."""
    missing_counts = incomplete.isna().sum()
    shown = set(missing_counts[missing_counts > 0].nlargest(MAX_PANELS).index)
    names = [name for name in incomplete if name in shown]
    column_count = min(PANELS_PER_ROW, max(1, len(names)))
    row_count = max(1, ceil(len(names) / column_count))
    height = ROW_HEIGHT * row_count + 40
    traces, layout = [], {}
    for index, name in enumerate(names):
        is_missing = incomplete[name].isna().to_numpy()
        imputed = pd.concat([table[name][is_missing] for table in tables])
        positions, shares, options = _count_values(incomplete[name].dropna(), imputed)
        suffix, (row, column) = get_axis_suffix(index), divmod(index, column_count)
        for (label, colour), own in zip(SERIES, shares, strict=True):
            traces.append(
                {
                    "type": "bar",
                    "name": label,
                    "legendgroup": label,
                    "showlegend": index == 0,
                    "x": positions,
                    "y": own,
                    "xaxis": f"x{suffix}",
                    "yaxis": f"y{suffix}",
                    "marker": {"color": add_opacity(colour, 0.8), "line": {"width": 0}},
                    "hovertemplate": "%{y:.1%}",
                }
            )
        title = build_axis(f"{truncate(str(name))} ({is_missing.sum():,} imputed)")
        x_domain = compute_panel_domain(column, column_count, 0.07)
        y_domain = compute_panel_domain(row_count - 1 - row, row_count, ROW_GAP / height)
        layout[f"xaxis{suffix}"] = options | title | {"domain": x_domain, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = build_axis(
            domain=y_domain, anchor=f"x{suffix}", tickformat=".0%"
        )
    return build_figure(traces, height, barmode="group", bargap=0.15, **layout)


def _count_values(
    observed: pd.Series, imputed: pd.Series
) -> tuple[Array, list[Array], dict[str, Any]]:
    """Return the bars' positions, both series' shares, and options for the x axis."""
    is_numeric = observed.dtype.kind == "f"
    pooled = pd.concat([observed, imputed])
    if not is_numeric or has_few_levels(pooled.nunique(), len(observed)):
        levels = pooled.astype("category").cat.categories
        labels = [f"{level:g}" if is_numeric else truncate(str(level)) for level in levels]
        shares = [
            each.value_counts(normalize=True).reindex(levels, fill_value=0).to_numpy()
            for each in (observed, imputed)
        ]
        return np.arange(len(levels)), shares, build_category_axis(labels)
    ends = np.array([each.quantile([TAIL_SHARE, 1 - TAIL_SHARE]) for each in (observed, imputed)])
    edges = np.histogram_bin_edges(ends, BIN_COUNT)
    if (pooled % 1 == 0).all():  # Each bin must span the same number of whole values.
        width = ceil(edges[1] - edges[0])
        edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + width, width)
    shares = [
        np.histogram(each.clip(edges[0], edges[-1]), edges)[0] / len(each)
        for each in (observed, imputed)
    ]
    return (edges[:-1] + edges[1:]) / 2, shares, {}
