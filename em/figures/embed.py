"""Animations and plots as JSON for the player, and as self-contained HTML.

`player/types.js` describes the JSON.
"""

import base64
import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from em.figures import style
from em.figures.animation import (
    MIN_CAPTION_SECONDS,
    PHASES,
    Animation,
    Axis,
    Dots,
    Handles,
    Labels,
    Line,
    LiveTable,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.assets import PLOTLY_JS, build_import_expression, to_script_literal
from em.figures.ticks import compute_scaled_ticks

type JsonObject = dict[str, Any]

_MAX_AXIS_FRACTION = 50
_STYLE = {
    "colours": style.COLOURS,
    "symbols": style.SYMBOLS,
    "outlines": style.OUTLINES,
    "muted": style.MUTED,
    "greyThresholds": style.GREY_THRESHOLDS,
    "phases": PHASES,
    "minCaptionSeconds": MIN_CAPTION_SECONDS,
}


def serialize_animation(animation: Animation, **options: Any) -> JsonObject:
    """Return the argument of the player's `mount`. `options` are fields of its `ViewData`."""
    panels = [_serialize_panel(panel) for panel in animation.panels]
    scene = {
        "title": animation.title,
        "frames": [vars(frame) for frame in animation.frames],
        "panels": panels,
        "table": animation.table and _serialize_table(animation.table),
        "legend": [asdict(entry) for entry in animation.legend],
        "groupNames": list(animation.groups),
        "note": animation.note,
        "zoom": animation.zoom,
        "fastCaption": animation.fast_caption,
        "style": _STYLE | {"colours": animation.palette},
    }
    coordinates = [
        mark[axis]["base64"] for panel in panels for mark in panel["marks"] for axis in "xy"
    ]
    run_id = _compute_digest("".join(coordinates))
    content = json.dumps(scene, separators=(",", ":"))
    return _build_view_data("player", content, options | {"runId": run_id})


def serialize_chart(figure: Any, name: str, height: int) -> JsonObject:
    """Return the argument of `mount` for a Plotly figure or its dict, without its template."""
    from plotly.io.json import to_json_plotly

    parts = figure if isinstance(figure, dict) else figure.to_dict()
    layout = {key: value for key, value in parts.get("layout", {}).items() if key != "template"}
    content = to_json_plotly({"data": parts["data"], "layout": layout, "style": _STYLE})
    return _build_view_data("chart", content, {"name": name, "height": height})


def render_assets_html() -> str:
    """Return plotly.js and the player, which a page includes once, before its figures."""
    return (
        f"<script>{PLOTLY_JS.read_text('utf-8')}</script>\n"
        f"<script>window.emPlayer = {build_import_expression()};</script>"
    )


def render_animation_html(animation: Animation) -> str:
    return _render_view_html(serialize_animation(animation))


def render_chart_html(figure: Any, name: str, height: int = 360) -> str:
    return _render_view_html(serialize_chart(figure, name, height))


def to_axis_fractions(values: ArrayLike, axis: Axis) -> np.ndarray:
    """Return `values` as fractions of `axis.range`, which fit float32 whatever the offset."""
    low, high = axis.range
    fractions = (np.asarray(values, dtype=float) - low) / (high - low)
    return np.clip(fractions, -_MAX_AXIS_FRACTION, _MAX_AXIS_FRACTION)


def _render_view_html(data: JsonObject) -> str:
    return (
        "<div><script>{ const parent = document.currentScript.parentElement; "
        f"emPlayer.then((player) => player.mount(parent, {to_script_literal(data)})); }}"
        "</script></div>"
    )


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _build_view_data(kind: str, content: str, options: JsonObject) -> JsonObject:
    return {
        "kind": kind,
        "id": _compute_digest(f"{options}{content}"),
        "content": content,
    } | options


def _encode_track(states: np.ndarray) -> JsonObject:
    """Encode `states` (frame_count or 1, ...) in base64, with consecutive duplicates sent once."""
    dtype = "uint8" if states.dtype == np.uint8 else "float32"
    states = np.ascontiguousarray(states.reshape(len(states), -1), dtype=dtype)
    state_bytes = states.view(np.uint8)  # Comparing bytes makes NaN equal to itself.
    is_new = np.append(True, (state_bytes[1:] != state_bytes[:-1]).any(axis=1))
    return {
        "base64": base64.b64encode(states[is_new].tobytes()).decode(),
        "dtype": dtype,
        "size": states.shape[1],
        "stateIndices": (np.cumsum(is_new) - 1).tolist() if is_new[1:].any() else None,
    }


def _encode_coordinates(x: ArrayLike, y: ArrayLike, panel: Panel) -> JsonObject:
    return {
        "x": _encode_track(np.atleast_2d(to_axis_fractions(x, panel.x))),
        "y": _encode_track(np.atleast_2d(to_axis_fractions(y, panel.y))),
    }


def _encode_sd(sd: np.ndarray | None, axis: Axis) -> JsonObject | None:
    return None if sd is None else _encode_track(sd / (axis.range[1] - axis.range[0]))


def _serialize_dots(marks: Sequence[Dots], panel: Panel) -> JsonObject:
    """Serialize `marks` as one trace with a style per point: Plotly's cost is mostly per trace."""
    frame_shape = np.broadcast_shapes(
        *(np.shape(values)[:-1] for mark in marks for values in (mark.x, mark.y))
    )
    point_counts = [np.shape(mark.x)[-1] for mark in marks]
    shapes = [(*frame_shape, count) for count in point_counts]
    x = np.hstack(
        [np.broadcast_to(mark.x, shape) for mark, shape in zip(marks, shapes, strict=True)]
    )
    y = np.hstack(
        [np.broadcast_to(mark.y, shape) for mark, shape in zip(marks, shapes, strict=True)]
    )
    return _encode_coordinates(x, y, panel) | {
        "kind": "Dots",
        "colours": np.repeat([mark.colour for mark in marks], point_counts).tolist(),
        "symbols": np.repeat([mark.symbol for mark in marks], point_counts).tolist(),
        "sizes": np.repeat([mark.size for mark in marks], point_counts).tolist(),
        "truth": marks[0].truth,
    }


def _serialize_mark(mark: Line | Labels | ScatterLayer, panel: Panel) -> JsonObject:
    fields: JsonObject
    match mark:
        case Line():
            fields = dict(vars(mark))
        case Labels():
            is_constant = all(isinstance(text, str) for text in mark.text)
            fields = {
                "texts": [mark.text] if is_constant else mark.text,
                "position": mark.position,
                "wideOnly": mark.wide_only,
            }
        case ScatterLayer():
            fields = {
                "responsibilities": None
                if mark.responsibilities is None
                else _encode_track(mark.responsibilities),
                "radius": mark.radius,
                "opacity": mark.opacity,
                "hollow": mark.hollow,
                "tooltips": mark.tooltips,
                "sd": {"x": _encode_sd(mark.sd_x, panel.x), "y": _encode_sd(mark.sd_y, panel.y)},
            }
    common = {"kind": type(mark).__name__, "colour": mark.colour}
    return fields | common | _encode_coordinates(mark.x, mark.y, panel)


def _serialize_marks(marks: Sequence[Mark], panel: Panel) -> list[JsonObject]:
    serialized = [_serialize_mark(mark, panel) for mark in marks if not isinstance(mark, Dots)]
    for truth in (True, False):
        if dots := [mark for mark in marks if isinstance(mark, Dots) and mark.truth == truth]:
            serialized.append(_serialize_dots(dots, panel))
    return serialized


def _serialize_axis(axis: Axis) -> JsonObject:
    ticks = axis.ticks
    if ticks is None and axis.scale:
        ticks = compute_scaled_ticks(axis.range, axis.scale)
    return {
        "range": [float(limit) for limit in axis.range],
        "title": axis.title,
        "ticks": None if ticks is None else [[float(value), text] for value, text in ticks.items()],
        "scale": axis.scale,
    }


def _serialize_points(x: ArrayLike, y: ArrayLike, panel: Panel) -> list:
    return np.stack([to_axis_fractions(x, panel.x), to_axis_fractions(y, panel.y)], -1).tolist()


def _serialize_handles(handles: Handles, panel: Panel) -> JsonObject:
    return {
        "positions": _serialize_points(handles.x, handles.y, panel),
        "colours": handles.colours,
        "names": handles.names,
        "hint": handles.hint,
        "horizontalOnly": handles.horizontal_only,
        "moveOnClick": handles.click,
    }


def _encode_data_url(image: Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _serialize_panel(panel: Panel) -> JsonObject:
    group_labels = [
        {
            "position": _serialize_points(label.x, label.y, panel),
            "text": label.text,
            "colour": label.colour,
        }
        for label in panel.group_labels
        if np.isfinite([label.x, label.y]).all()
    ]
    return {
        "x": _serialize_axis(panel.x),
        "y": _serialize_axis(panel.y),
        "marks": _serialize_marks(panel.marks, panel),
        "box": panel.box,
        "title": panel.title,
        "handles": panel.handles and _serialize_handles(panel.handles, panel),
        "groupLabels": group_labels,
        "backgroundImage": panel.background_image and _encode_data_url(panel.background_image),
        "scrubPositions": to_axis_fractions(panel.scrub_positions, panel.x).tolist(),
    }


def _serialize_table(table: LiveTable) -> JsonObject:
    return {
        "header": table.header,
        "cells": table.cells,
        "box": table.box,
        "columnColours": table.column_colours,
        "rowColours": table.row_colours,
        "footerRowCount": table.footer,
    }
