"""Showing a background job on a page: its progress bar, Cancel button or error message."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import streamlit as st

from em.engine.progress import Progress
from em.errors import DataError
from em.ui import workspace
from em.ui.job import Job
from em.ui.text import escape_markdown

if TYPE_CHECKING:
    from em import Analysis

PROGRESS_DELAY_SECONDS = 0.7
"""How long a script run waits for a new job, so that a quick one shows no progress bar."""
POLL_SECONDS = 0.3
_LATEST_ANALYSIS_KEY = "latest_analysis"


class JobRunner:
    """Runs the jobs of one `page` in the tab's workspace, and draws their state.

    `slot` and `key` are as in `JobManager`. A job's `function` takes a progress callback, runs in
    a thread, and must not call Streamlit.
    """

    def __init__(self, page: str) -> None:
        self.manager = workspace.get_job_manager(page)

    def run[T](
        self, slot: str, key: Hashable, function: Callable[[Progress], T], label: str
    ) -> T | None:
        """Return the job's value, or None after drawing its state. Its end reruns the page."""
        job, is_new = self.manager.submit(slot, key, function)
        if is_new:
            job.done.wait(PROGRESS_DELAY_SECONDS)
        return self.show_job(job, slot, label)

    def run_on_request[T](
        self,
        label: str,
        slot: str,
        key: Hashable,
        function: Callable[[Progress], T],
        help: str = "",
    ) -> T | None:
        """Draw a button with `label`, and behave like `run` once it has been pressed."""
        placeholder = st.empty()
        is_requested = self.manager.find_job(slot, key) is not None
        if not is_requested and not placeholder.button(label, key=f"request-{slot}", help=help):
            return None
        with placeholder.container():
            return self.run(slot, key, function, label)

    def show_job[T](
        self,
        job: Job[T],
        slot: str,
        label: str,
        show_details: Callable[[Job[T]], None] | None = None,
    ) -> T | None:
        """Return the value of `job`, or None after drawing its state.

        `show_details` draws more below the progress bar, each time that the job is polled.
        """
        if job.cancelled:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown("Cancelled.", width="content")
                restart = self.manager.discard_latest
                st.button("Start again", key=f"restart-{slot}", on_click=restart, args=(slot,))
        elif not job.done.is_set():
            _poll_job(job, slot, label, show_details)
        elif isinstance(job.error, DataError):
            st.error(escape_markdown(job.error), icon=":material/error:")
        elif job.error:
            self.manager.discard_latest(slot)
            raise job.error
        else:
            return job.value
        return None


@st.fragment(run_every=POLL_SECONDS)
def _poll_job(
    job: Job[Any], slot: str, label: str, show_details: Callable[[Job[Any]], None] | None
) -> None:
    if job.done.is_set() or job.cancelled:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(job.fraction, escape_markdown(f"{label}… {job.message}"))
        st.button("Cancel", key=f"cancel-{slot}", on_click=job.cancel)
    if show_details:
        show_details(job)


def get_latest_analysis() -> Analysis | None:
    """Return the analysis that a mode page last showed in this tab."""
    return workspace.get_state().get(_LATEST_ANALYSIS_KEY)


def set_latest_analysis(analysis: Analysis) -> None:
    workspace.get_state()[_LATEST_ANALYSIS_KEY] = analysis
