"""EM Lab. Start it with `streamlit run app.py`.

Importing `em` takes over a second, so it happens in the background while the browser loads.
"""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from threading import Thread
from types import ModuleType

import streamlit as st
from starlette.routing import Route


def import_shell() -> ModuleType:
    return import_module("em.ui.shell")


def main() -> None:
    pages = [
        st.Page("pages/start.py", title="Start", default=True),
        st.Page("pages/data.py", title="Data", url_path="data"),
        st.Page("pages/coins.py", title="Coins", url_path="coins"),
        st.Page("pages/missing.py", title="Missing values (MCEM)", url_path="missing"),
        st.Page("pages/clusters.py", title="Clusters (GMM)", url_path="clusters"),
        st.Page("pages/sequences.py", title="Sequences (HMM)", url_path="sequences"),
        st.Page("pages/learn.py", title="Learn", url_path="learn"),
    ]
    import_shell().run_page(st.navigation(pages, position="top"))


def prepare_server() -> None:
    # Imports create no garbage, so collecting during them, or scanning them later, is wasted.
    gc.disable()
    try:
        import_module("em.engine.compilation").interpret_until_loaded()
        import_shell()
        gc.freeze()
    finally:
        gc.enable()
    import_module("em.ui.workspace").start_eviction_thread()


@asynccontextmanager
async def start_background_tasks(app: st.App) -> AsyncIterator[None]:
    Thread(target=prepare_server).start()
    yield


# Without st.App, a deep link to a fresh server would skip this file and run the page alone.
app = st.App(
    main,
    # `base` takes any server.baseUrlPath, which Streamlit does not put before added routes.
    routes=[
        Route(
            "/{base:path}plotly-{version}.js",
            lambda request: import_shell().serve_plotly_js(request),
        )
    ],
    lifespan=start_background_tasks,
    on_script_error=lambda error: import_shell().show_error(error),
)
