"""A Streamlit script that plays 5,000 points in the player or, with ?peer, in st.plotly_chart."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from plotly.subplots import make_subplots
from starlette.routing import Route

import em
from benchmarks.tables import generate_groups
from em.figures.animation import FOREGROUND, Animation, Line, Mark, ScatterLayer
from em.figures.animations.clusters import animate_clusters
from em.figures.assets import PLOTLY_URL
from em.figures.style import MUTED, get_colour
from em.ui import shell
from em.ui.player import show_animation


def build_animation() -> Animation:
    data = generate_groups(5_000, 2, 3, apart=1.5)
    fit = em.fit(em.GaussianMixture(3), data, start={}, accelerate=None, max_iter=29, tol=0)
    animation = animate_clusters(fit)
    # With near-zero durations, every paint shows a new frame.
    return replace(animation, frames=[replace(frame, seconds=1e-3) for frame in animation.frames])


def get_trace_data(mark: Mark, frame: int) -> dict:
    """Return the attributes of `mark` that change, in the cheapest form that Plotly accepts."""
    if isinstance(mark, ScatterLayer) and mark.responsibilities is not None:
        return {"marker": {"color": mark.responsibilities[frame].argmax(axis=1).astype(np.uint8)}}
    x, y = (np.asarray(values) for values in (mark.x, mark.y))
    return {"x": x[frame] if x.ndim == 2 else x, "y": y[frame] if y.ndim == 2 else y}


def build_plotly_figure(animation: Animation) -> go.Figure:
    column_widths = [3] + [1] * (len(animation.panels) - 1)
    figure, marks = make_subplots(1, len(column_widths), column_widths=column_widths), []
    for column, panel in enumerate(animation.panels, start=1):
        figure.update_xaxes(range=panel.x.range, col=column)
        figure.update_yaxes(range=panel.y.range, col=column)
        for mark in panel.marks:
            trace = go.Scatter(mode="lines" if isinstance(mark, Line) else "markers")
            if isinstance(mark, ScatterLayer):
                scale = [get_colour(g) for g in range(3)]
                trace.update(x=mark.x, y=mark.y, marker={"colorscale": scale, "cmin": 0, "cmax": 2})
            else:
                trace.update(line_color=MUTED if mark.colour == FOREGROUND else mark.colour)
            figure.add_trace(trace.update(get_trace_data(mark, 0)), 1, column)
            marks.append(mark)
    figure.frames = [
        go.Frame(data=[go.Scatter(get_trace_data(mark, frame)) for mark in marks])
        for frame in range(len(animation.frames))
    ]
    no_transition = {"frame": {"duration": 0, "redraw": False}, "transition": {"duration": 0}}
    button = {"label": "Play", "method": "animate", "args": [None, no_transition]}
    return figure.update_layout(
        showlegend=False, updatemenus=[{"type": "buttons", "buttons": [button]}]
    )


def main() -> None:
    st.set_page_config(layout="wide")
    st.html(shell.ASSETS / "page.css")
    if "peer" in st.query_params:
        st.plotly_chart(build_plotly_figure(build_animation()))
    else:
        show_animation(build_animation(), "playback", autoplay=False)


app = st.App(main, routes=[Route(f"/{PLOTLY_URL}", shell.serve_plotly_js)])
