"""BIC against the number of components."""

from collections.abc import Mapping

import pandas as pd

from em.figures.plots.layout import Figure, build_axis, build_figure, build_group_trace
from em.figures.style import MUTED

MAX_LINE_COUNT = 5
MAX_TICK_COUNT = 20


def plot_bic(tables: Mapping[str, pd.DataFrame], k: int, bic: float, x_title: str) -> Figure:
    """Plot a line for each of the best variants, with a ring at the chosen `k` and its `bic`.

    Args:
        tables: For each variant's title, a table with the columns "k" and "bic".
    """
    titles = sorted(tables, key=lambda title: tables[title]["bic"].min())[:MAX_LINE_COUNT]
    has_variants = len(titles) > 1
    traces = []
    for index, title in enumerate(titles):
        table = tables[title]
        line = build_group_trace(
            index, title, x=table["k"].to_numpy(), y=table["bic"].to_numpy(float)
        )
        if not has_variants:
            line["line"]["color"] = line["marker"]["color"] = MUTED
        hover = "%{x}: BIC %{y:,.1f}" + ("" if title else "<extra></extra>")
        traces.append(line | {"showlegend": has_variants, "hovertemplate": hover})
    traces.append(
        {
            "type": "scatter",
            "x": [k],
            "y": [bic],
            "mode": "markers+text",
            "marker": {"symbol": "circle-open", "size": 20, "color": MUTED, "line": {"width": 2}},
            "text": ["chosen"],
            "textposition": "bottom center" if has_variants else "top center",
            "cliponaxis": False,
            "showlegend": False,
            "hoverinfo": "skip",
        }
    )
    max_k = max(int(tables[title]["k"].max()) for title in titles)
    return build_figure(
        traces,
        420 if has_variants else 300,
        xaxis=build_axis(x_title, dtick=1 if max_k <= MAX_TICK_COUNT else 5, zeroline=False),
        yaxis=build_axis("BIC (lower is better)", tickformat=",~f"),
    )
