"""What the static charts share."""

from typing import Any

from em.figures.style import escape_plotly_text, get_colour, get_dash, get_symbol
from em.figures.ticks import compute_scaled_ticks

type Figure = dict[str, Any]


def build_group_trace(group: int, name: str, **trace: Any) -> dict[str, Any]:
    """A line with markers in a group's own colour, dash and symbol."""
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": escape_plotly_text(name),
        "legendgroup": str(group),
        "line": {"color": get_colour(group), "dash": get_dash(group), "width": 2},
        "marker": {"color": get_colour(group), "symbol": get_symbol(group), "size": 8},
    } | trace


def build_axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": escape_plotly_text(title), "standoff": 6},
        "automargin": True,
    } | options


def build_category_axis(names: list[str]) -> dict[str, Any]:
    """An axis of names. They sit at 0, 1, 2, ... so that Plotly never reads one as a number."""
    ticks: dict[str, Any] = {
        "tickvals": list(range(len(names))),
        "ticktext": [escape_plotly_text(n) for n in names],
    }
    ticks["ticklabeloverflow"] = "allow"
    return build_axis(range=[-0.5, len(names) - 0.5], zeroline=False, showgrid=False, **ticks)


def build_scaled_ticks(limits: tuple[float, float], scale: str | None) -> dict[str, Any]:
    """Return the options that label a transformed axis, between `limits`, in the table's units."""
    if scale is None:
        return {}
    ticks = compute_scaled_ticks(limits, scale)
    return {"tickvals": list(ticks), "ticktext": list(ticks.values())}


def build_figure(traces: list[dict[str, Any]], height: int = 360, **layout: Any) -> Figure:
    legend = {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"}
    margin = {"l": 50, "r": 12, "t": 36, "b": 40}
    return {
        "data": traces,
        "layout": {"height": height, "legend": legend, "margin": margin} | layout,
    }


def get_axis_suffix(number: int) -> str:
    """The suffix that Plotly gives the axes of a panel counted from 0."""
    return str(number + 1) if number else ""


def compute_panel_domain(index: int, panel_count: int, gap: float) -> list[float]:
    """Return the interval of the figure taken by one of several equal panels."""
    size = (1 - gap * (panel_count - 1)) / panel_count
    return [max(0.0, index * (size + gap)), min(1.0, index * (size + gap) + size)]
