"""The map of a table's missing values."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from em.figures.style import MUTED, add_opacity, escape_plotly_text, get_colour
from em.text import truncate_distinctly


def plot_missing_map(fractions: pd.DataFrame, row_count: int) -> dict[str, Any]:
    """Draw one strip per column of `fractions`, the missing fraction by band of rows."""
    edges = np.append(fractions.index, row_count + 1)
    bands = [
        f"row {first:,}" if after - first == 1 else f"rows {first:,} to {after - 1:,}"
        for first, after in pairwise(edges)
    ]
    names = [escape_plotly_text(name) for name in truncate_distinctly(fractions.columns, 30)]
    positions = list(range(len(names)))
    strips = {
        "type": "heatmap",
        "x": (edges - 0.5).tolist(),
        "y": positions,
        "z": fractions.to_numpy().T.tolist(),
        "text": [bands] * len(names),
        "zmin": 0,
        "zmax": 1,
        # The step at zero keeps a single missing value among thousands of rows visible.
        "colorscale": [
            [0, add_opacity(MUTED, 0.15)],
            [1e-9, add_opacity(get_colour(5), 0.3)],
            [1, get_colour(5)],
        ],
        "showscale": False,
        "ygap": 4,
        "hovertemplate": "%{text}: %{z:.1%} missing<extra></extra>",
    }
    layout = {
        "xaxis": {"title": {"text": "Row"}, "showgrid": False, "zeroline": False},
        "yaxis": {
            "tickvals": positions,
            "ticktext": names,
            "autorange": "reversed",
            "automargin": True,
            "showgrid": False,
            "zeroline": False,
        },
    }
    return {"data": [strips], "layout": layout}
