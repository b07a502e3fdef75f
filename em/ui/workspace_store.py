"""Every visitor's work, in memory, bounded by size and idle time. Does not use Streamlit."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from em.ui.job_manager import JobManager
from em.ui.memory import measure_size

DEFAULT_MAX_MEGABYTES = 2_000
DEFAULT_IDLE_HOURS = 8
JOB_TIMEOUT_SECONDS = 120
"""How long jobs keep running for a disconnected tab. They restart if it returns later."""


def _create_token() -> str:
    return secrets.token_urlsafe(32)


@dataclass(eq=False)
class Workspace:
    """One browser tab's tables, settings and results."""

    token: str = field(default_factory=_create_token, repr=False)
    """The secret that the tab presents to get this workspace back."""
    browser_id: str = field(default_factory=_create_token, repr=False)
    """Shared by a workspace and its copies, which are the tabs of one browser."""
    state: dict[str, Any] = field(default_factory=dict, repr=False)
    job_managers: dict[str, JobManager] = field(default_factory=dict, repr=False)
    connection: object | None = None
    """Identifies the connection that uses the workspace; None while there is none."""
    last_used: float = 0.0
    byte_count: int = 0
    measured_version: tuple[float, int] | None = None

    def copy(self) -> Workspace:
        """Return an independent workspace with a new token and the same finished work."""
        managers = {page: manager.copy() for page, manager in self.job_managers.copy().items()}
        state = copy_containers(self.state)
        return Workspace(browser_id=self.browser_id, state=state, job_managers=managers)

    def clear(self) -> None:
        """Cancel all jobs and release all data."""
        for manager in list(self.job_managers.values()):
            manager.clear()
        self.job_managers.clear()
        self.state.clear()

    def update_size(self) -> None:
        """Set `byte_count`, if a script run or a finished job may have changed it."""
        managers = list(self.job_managers.values())
        version = self.last_used, sum(manager.count_finished() for manager in managers)
        if version != self.measured_version:
            self.byte_count = measure_size((self.state, managers))
            self.measured_version = version


def copy_containers(value: Any) -> Any:
    """Copy nested dicts, lists and sets. Other values, such as tables, are shared."""
    if type(value) is dict:
        return {key: copy_containers(item) for key, item in value.copy().items()}
    if type(value) is list:
        return [copy_containers(item) for item in value]
    return value.copy() if type(value) is set else value


class WorkspaceStore:
    """Workspaces by token.

    Args:
        max_bytes: The total size above which `evict` removes workspaces.
        idle_seconds: How long a workspace is kept after its tab disconnects.
        clock: Returns the current time in seconds.
    """

    def __init__(
        self,
        max_bytes: float = DEFAULT_MAX_MEGABYTES * 1e6,
        idle_seconds: float = DEFAULT_IDLE_HOURS * 3600,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.max_bytes = max_bytes
        self.idle_seconds = idle_seconds
        self._clock = clock
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.Lock()

    def list_workspaces(self) -> list[Workspace]:
        with self._lock:
            return list(self._workspaces.values())

    def open_workspace(self, token: str | None = None, *, copy: bool = False) -> Workspace:
        """Return the workspace of `token`, or an empty one with a new token if it is unknown.

        With `copy=True`, return a copy and leave the original to the tab that has it.
        """
        with self._lock:
            workspace = self._workspaces.get(token or "")
        if workspace is None:
            return Workspace()
        return workspace.copy() if copy else workspace

    def mark_used(self, workspace: Workspace, connection: object) -> None:
        """Store `workspace`, as the most recently used, for `connection`."""
        with self._lock:
            workspace.connection = connection
            workspace.last_used = self._clock()
            self._workspaces[workspace.token] = workspace

    def mark_disconnected(self, connection: object) -> None:
        """Start the idle time of the workspace that `connection` still uses, if there is one."""
        with self._lock:
            for workspace in self._workspaces.values():
                if workspace.connection is connection:
                    workspace.connection = None
                    workspace.last_used = self._clock()

    def remove_browser(self, browser_id: str) -> None:
        """Remove the workspaces of every tab of one browser."""
        for workspace in self.list_workspaces():
            if workspace.browser_id == browser_id:
                self._remove(workspace)

    def evict(self) -> bool:
        """Enforce the idle and size limits, and return whether any workspace was removed.

        Over `max_bytes`, disconnected workspaces go before connected ones, the least recently
        used first. The last one stays even if it exceeds the limit alone.
        """
        workspaces = self.list_workspaces()
        remaining = []
        for workspace in workspaces:
            idle_seconds = 0 if workspace.connection else self._clock() - workspace.last_used
            if idle_seconds > self.idle_seconds:
                self._remove(workspace)
                continue
            if idle_seconds > JOB_TIMEOUT_SECONDS:
                for manager in list(workspace.job_managers.values()):
                    manager.discard_unfinished()
            workspace.update_size()
            remaining.append(workspace)

        remaining.sort(key=lambda item: (item.connection is not None, item.last_used), reverse=True)
        byte_count = sum(workspace.byte_count for workspace in remaining)
        while byte_count > self.max_bytes and len(remaining) > 1:
            workspace = remaining.pop()
            byte_count -= workspace.byte_count
            self._remove(workspace)
        return len(remaining) < len(workspaces)

    def _remove(self, workspace: Workspace) -> None:
        with self._lock:
            self._workspaces.pop(workspace.token, None)
        workspace.clear()
