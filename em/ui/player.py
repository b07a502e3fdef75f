"""The component that plays and records animations, shows plots and lets the user draw."""

import base64
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from em.figures.animation import Animation, StartValues
from em.figures.assets import PLOTLY_URL, build_import_expression, read_player_css
from em.figures.embed import JsonObject, serialize_animation, serialize_chart
from em.figures.gif import encode_gif

_COMPONENT_FUNCTION = """
export default function ({ parentElement, data, setTriggerValue }) {
  player.mount(parentElement, data, (value) => setTriggerValue("result", value));
  return () => player.unmount(parentElement);
}
"""


def show_animation(
    animation: Animation,
    key: str,
    on_start: Callable[[StartValues], None] | None = None,
    *,
    autoplay: bool = True,
    loop: bool = False,
) -> None:
    """Play `animation`. Speed, Formula, the focus and full screen persist under `key`.

    With `on_start`, the user can move the animation's handles; it receives the new start.
    """
    handles = animation.handles if on_start else None

    def handle_points(points: list[list[float]]) -> None:
        if on_start and handles and len(points) == len(handles.names):
            on_start(handles.start(np.array(points, dtype=float)))

    data = serialize_animation(animation, autoplay=autoplay, loop=loop, movable=bool(handles))
    _mount_view(data, key, handle_points)


def show_chart(figure: Any, key: str, height: int = 360) -> None:
    """Show a static Plotly figure, with PNG and SVG downloads named after `key`."""
    _mount_view(serialize_chart(figure, key, height), key)


def show_drawing_pad(key: str, on_done: Callable[[pd.DataFrame], None]) -> None:
    """Show a pad to spray points on. `on_done` receives them as columns x and y."""

    def handle_points(points: list[list[float]]) -> None:
        on_done(pd.DataFrame(points, columns=["x", "y"], dtype=float).round(2))

    _mount_view({"kind": "pad", "id": key}, key, handle_points)


def show_gif_button(
    animation: Animation, file_name: str, label: str = "Animation (GIF)", **button_options: Any
) -> None:
    """Show a button that downloads `animation` as the GIF `file_name`.

    The browser draws the frames, with progress and Cancel, and the server encodes them.
    `button_options` go to `st.button`.
    """
    key = f"gif-{label}"
    # The view that is mounted beside the button: the recorder, then the download, then none.
    view_key = f"{key}.view"

    def start_recording() -> None:
        recorder = {"kind": "recorder", "css": read_player_css()}
        st.session_state[view_key] = serialize_animation(animation) | recorder

    def handle_recording(recording: JsonObject) -> None:
        st.session_state.pop(view_key, None)
        if png_files := [base64.b64decode(image) for image in recording["images"]]:
            content = base64.b64encode(encode_gif(png_files, recording["seconds"])).decode()
            download = {"kind": "download", "id": key, "name": file_name, "content": content}
            st.session_state[view_key] = download

    view = st.session_state.get(view_key)
    is_recording = view is not None and view["kind"] == "recorder"
    st.button(
        label,
        key=key,
        icon=":material/download:",
        on_click=start_recording,
        disabled=is_recording,
        **button_options,
    )
    if view is None:
        return
    if is_recording:
        _mount_view(view, f"{key}-recorder", handle_recording, width="content")
    else:
        _mount_view(view, f"{key}-file", lambda _: st.session_state.pop(view_key, None), "content")


@cache
def _build_component_module() -> str:
    return f"const player = await {build_import_expression()};\n{_COMPONENT_FUNCTION}"


def _mount_view(
    data: JsonObject,
    key: str,
    on_result: Callable[[Any], object] | None = None,
    width: Any = "stretch",
) -> None:
    def handle_result() -> None:
        result = st.session_state[widget_key].get("result")
        if result and on_result:
            on_result(result)

    widget_key = f"em-{key}".replace("__", "-")  # Streamlit reserves double underscores.
    # A component registered at import is lost to a later runtime, and registering again is cheap.
    component = st.components.v2.component(
        "em_player", js=_build_component_module(), isolate_styles=False
    )
    data = data | {"key": key, "plotlyUrl": PLOTLY_URL}
    component(key=widget_key, data=data, width=width, on_result_change=handle_result)
