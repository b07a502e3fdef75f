"""The current tab's workspace: state and jobs that survive a reload or a dropped connection."""

import gc
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from em.ui.job_manager import JobManager
from em.ui.streamlit_internals import make_session_closer
from em.ui.workspace_store import (
    DEFAULT_IDLE_HOURS,
    DEFAULT_MAX_MEGABYTES,
    Workspace,
    WorkspaceStore,
)

EVICTION_INTERVAL_SECONDS = 5
COOKIE_NAME = "em-lab-visited"
"""A session cookie that says the browser may hold a token. It holds no secret itself."""
_WORKSPACE_KEY = "workspace"
_COMPONENT_KEY = "hidden-workspace-token"
_FORGOTTEN_KEY = "workspace.forgotten"

STORE = WorkspaceStore(
    max_bytes=float(os.environ.get("EM_LAB_MAX_MEGABYTES", DEFAULT_MAX_MEGABYTES)) * 1e6,
    idle_seconds=float(os.environ.get("EM_LAB_IDLE_HOURS", DEFAULT_IDLE_HOURS)) * 3600,
)


def get_state() -> dict[str, Any]:
    """Return the tab's persistent state. Call it from a script or callback, not from a job.

    A new tab starts with a copy in which dicts, lists and sets are duplicated and all other
    values are shared, so other values must not be mutated.
    """
    return _get_workspace().state


def get_job_manager(page: str) -> JobManager:
    """Return the tab's background jobs and cached results for `page`."""
    return _get_workspace().job_managers.setdefault(page, JobManager())


def _get_workspace() -> Workspace:
    if _WORKSPACE_KEY not in st.session_state:
        st.session_state[_WORKSPACE_KEY] = STORE.open_workspace()
    workspace: Workspace = st.session_state[_WORKSPACE_KEY]
    return workspace


def connect_workspace() -> bool:
    """Attach the session to its tab's workspace. Call it on every run, before the page.

    Returns False when the page must not be drawn, because the browser has yet to send its token
    or is about to reload. A first visit has no token to wait for.
    """
    connection = _open_connection()
    is_forgotten = _FORGOTTEN_KEY in st.session_state
    if _WORKSPACE_KEY not in st.session_state:
        if claim := st.session_state.get(_COMPONENT_KEY, {}).get("claim"):
            workspace = STORE.open_workspace(str(claim["token"]), copy=bool(claim["copy"]))
            st.session_state[_WORKSPACE_KEY] = workspace
        elif COOKIE_NAME in st.context.cookies and STORE.list_workspaces():
            _mount_component(token=None)
            return False
    workspace = _get_workspace()
    if not is_forgotten:
        STORE.mark_used(workspace, connection)
    _mount_component(workspace.token, reload=is_forgotten)
    return not is_forgotten


def forget_workspace() -> None:
    """Remove the data of all this browser's tabs from the server, and reload this tab."""
    STORE.remove_browser(_get_workspace().browser_id)
    st.session_state[_FORGOTTEN_KEY] = True


def _mount_component(token: str | None, reload: bool = False) -> None:
    component = st.components.v2.component("em_workspace", js=_read_script())
    data = {"token": token, "cookieName": COOKIE_NAME, "reload": reload}
    component(key=_COMPONENT_KEY, data=data, on_claim_change=lambda: None)


@cache
def _read_script() -> str:
    return (Path(__file__).parent / "assets" / "workspace.js").read_text("utf-8")


@dataclass(eq=False)
class _Connection:
    """One WebSocket connection."""

    close_session: Callable[[], None]

    def close(self) -> None:
        STORE.mark_disconnected(self)
        self.close_session()


@st.cache_resource(scope="session", on_release=_Connection.close, show_spinner=False)
def _open_connection() -> _Connection:
    return _Connection(make_session_closer())


def start_eviction_thread() -> None:
    """Enforce the store's limits in the background for the life of the process."""

    def evict_forever() -> None:
        while True:
            time.sleep(EVICTION_INTERVAL_SECONDS)
            if STORE.evict():
                gc.collect()

    threading.Thread(target=evict_forever, name="em-eviction", daemon=True).start()
