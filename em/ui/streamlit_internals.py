"""The only module that uses Streamlit's private API.

tests/browser/test_streamlit_contract.py checks it against the installed version.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from streamlit import runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SessionState
from streamlit.runtime.uploaded_file_manager import UploadedFile

__all__ = ["UploadedFile", "is_history_navigation", "make_session_closer", "release_upload"]


def is_history_navigation() -> bool:
    """Return whether Back or Forward caused this run.

    The query string alone cannot tell: a quick second click also sends the previous one.
    """
    context = get_script_run_ctx()
    return context is not None and context.is_history_navigation


def release_upload(file: UploadedFile) -> None:
    """Free Streamlit's copy of `file`, which it otherwise keeps until the session ends."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def make_session_closer() -> Callable[[], None]:
    """Return a function that ends the current session, to be called when it disconnects.

    Streamlit keeps a disconnected session, and the tables that its widget callbacks refer to,
    until another session disconnects. Those tables would escape the workspace store's limits.
    """
    context = get_script_run_ctx()
    session = None
    if context and runtime.exists():
        session = runtime.get_instance().get_app_session(context.session_id)
    return partial(_schedule_close, session)


def _schedule_close(session: AppSession | None) -> None:
    # Without a running event loop, the session is already being shut down.
    with suppress(RuntimeError):
        if session:
            asyncio.get_running_loop().call_soon(_close_session, session)


def _close_session(session: AppSession) -> None:
    server = runtime.get_instance()
    if not server.is_active_session(session.id):
        server.close_session(session.id)
        # The server's loop holds its last session, and `clear` would keep the widget callbacks.
        SessionState.__init__(session.session_state)
