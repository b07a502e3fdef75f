"""What every page shares: styles, the workspace, the plotly.js route and the error handler."""

from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import FileResponse

from em.errors import DataError
from em.figures.assets import PLOTLY_JS
from em.ui.job import pause_speculation
from em.ui.kernel_loader import schedule_loading
from em.ui.text import escape_markdown
from em.ui.workspace import connect_workspace

ASSETS = Path(__file__).parent / "assets"
CRASH_MESSAGE = (
    "Something went wrong in EM Lab itself. Your table and settings are still here: change a "
    "setting or open another page to go on. Details are in the window that started the app."
)


def run_page(page: st.Page) -> None:
    """Style the app, attach the tab's workspace and run `page`."""
    logo = str(ASSETS / "logo.svg")
    st.set_page_config(page_title="EM Lab", page_icon=logo, layout="wide")
    st.logo(logo, size="large")
    st.html(ASSETS / "page.css")
    if connect_workspace():
        with pause_speculation():
            page.run()
        schedule_loading()


def show_error(error: Exception) -> bool:
    """Show a sentence in place of a traceback, which Streamlit has already logged."""
    st.error(escape_markdown(error) if isinstance(error, DataError) else CRASH_MESSAGE)
    return True


def serve_plotly_js(request: Request) -> FileResponse:
    # The URL holds Plotly's version, so the browser may cache the file indefinitely. Naming an
    # encoding stops Streamlit from compressing it, which takes longer than sending it whole.
    headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "identity"}
    return FileResponse(PLOTLY_JS, headers=headers)
