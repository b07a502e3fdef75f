"""The workspace store's isolation, size limit and idle limit."""

import threading
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from em.ui.job_manager import JobManager
from em.ui.memory import measure_size
from em.ui.workspace_store import JOB_TIMEOUT_SECONDS, WorkspaceStore

MEGABYTE = 10**6
HOUR = 3600


class FakeClock:
    seconds = 0.0

    def __call__(self):
        return self.seconds


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def store(clock):
    return WorkspaceStore(max_bytes=10 * MEGABYTE, idle_seconds=HOUR, clock=clock)


def add_workspace(store, megabytes=1, connected=False):
    workspace, connection = store.open_workspace(), object()
    workspace.state["table"] = np.ones(megabytes * MEGABYTE, np.uint8)
    store.mark_used(workspace, connection)
    if not connected:
        store.mark_disconnected(connection)
    return workspace


def test_token_finds_only_its_own_workspace(store):
    workspace = add_workspace(store)
    assert store.open_workspace(workspace.token) is workspace
    for token in None, "", workspace.token[:-1], workspace.browser_id:
        other = store.open_workspace(token)
        assert not other.state and other.token not in (token, workspace.token)


def test_copy_shares_tables_and_isolates_settings(store):
    original = add_workspace(store)
    original.state["settings"] = {"columns": ["a"]}
    duplicate = store.open_workspace(original.token, copy=True)
    duplicate.state["settings"]["columns"].append("b")
    assert original.state["settings"] == {"columns": ["a"]}
    assert duplicate.state["table"] is original.state["table"]
    assert duplicate.token != original.token


def test_remove_browser_releases_all_its_tabs_and_no_other(store):
    first, other = add_workspace(store), add_workspace(store)
    table = weakref.ref(first.state["table"])
    second = store.open_workspace(first.token, copy=True)
    store.mark_used(second, object())
    store.remove_browser(second.browser_id)
    assert store.list_workspaces() == [other] and table() is None


def test_idle_limit_applies_only_after_disconnection(store, clock):
    closed, still_open = add_workspace(store), add_workspace(store, connected=True)
    clock.seconds = HOUR - 1
    assert not store.evict() and closed.state
    clock.seconds = HOUR + 1
    assert store.evict() and store.list_workspaces() == [still_open] and not closed.state


def test_late_disconnection_does_not_affect_the_reloaded_tab(store):
    workspace, old, new = store.open_workspace(), object(), object()
    store.mark_used(workspace, old)
    store.mark_used(workspace, new)
    store.mark_disconnected(old)
    assert workspace.connection is new


def test_size_limit_evicts_oldest_disconnected_workspaces_first(store, clock):
    connected = add_workspace(store, 3, connected=True)
    workspaces = []
    for clock.seconds in range(1, 201):
        workspaces.append(add_workspace(store, 2))
        store.evict()
    assert store.list_workspaces() == [connected, *workspaces[-3:]]
    assert not any(workspace.state for workspace in workspaces[:-3])


def test_single_workspace_over_the_limit_is_kept(store):
    workspace = add_workspace(store, 20, connected=True)
    assert not store.evict() and workspace.state


def test_finished_job_counts_towards_the_size(store):
    workspace, release = add_workspace(store), threading.Event()
    manager = workspace.job_managers["page"] = JobManager()
    job, _ = manager.submit("fit", 1, lambda _: release.wait() and bytes(4 * MEGABYTE))
    store.evict()
    release.set()
    assert job.done.wait(5)
    store.evict()
    assert workspace.byte_count == pytest.approx(5 * MEGABYTE, rel=0.01)


def test_jobs_outlive_a_short_disconnection_only(store, clock):
    def run_forever(progress):
        while not threading.Event().wait(0.001):
            progress(0, "")

    manager = add_workspace(store).job_managers["page"] = JobManager()
    job, _ = manager.submit("fit", 1, run_forever)
    clock.seconds = JOB_TIMEOUT_SECONDS - 1
    store.evict()
    assert not job.cancelled
    clock.seconds = JOB_TIMEOUT_SECONDS + 1
    store.evict()
    assert job.done.wait(5) and manager.find_job("fit", 1) is None


def make_frame_with_views():
    frame = pd.DataFrame(np.ones((50_000, 4)))
    return frame, frame.copy(deep=False), frame[0], frame.to_numpy()[::2]


@pytest.mark.parametrize(
    "make_value",
    [
        make_frame_with_views,
        lambda: pd.Series([f"name {index}" for index in range(50_000)], dtype="str"),
        lambda: pd.Series([f"name {index}" for index in range(50_000)], dtype=object),
        lambda: pa.array(np.arange(100_000.0)).cast(pa.int64()).to_numpy(),
        lambda: {"frames": [[float(index)] * 3 for index in range(20_000)], "file": bytes(10**6)},
    ],
)
def test_measured_size_matches_the_allocators(make_value):
    make_value()
    arrow_bytes = pa.total_allocated_bytes()
    tracemalloc.start()
    value = make_value()
    expected = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - arrow_bytes
    tracemalloc.stop()
    assert measure_size(value) == pytest.approx(expected, rel=0.25)
