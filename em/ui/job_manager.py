"""A page's background jobs and their cached results. This module does not use Streamlit."""

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from em.engine.progress import Progress
from em.ui.job import Job, cancel_speculation

MAX_JOBS_PER_SLOT = 4
"""Finished jobs cached in each slot, so that returning to a recent setting refits nothing."""
MAX_PREFETCHED_JOBS = 8
FIT_SLOT = "fit"
_PREFETCH_SLOT = "prefetch"


class JobManager:
    """One workspace's jobs on one page, by slot and key.

    A slot is a kind of work, such as the fit. A key holds every input of that work, so a cached
    result is never stale.
    """

    def __init__(self) -> None:
        self._slots: dict[str, dict[Hashable, Job[Any]]] = {}
        self._lock = threading.Lock()

    def submit[T](
        self, slot: str, key: Hashable, function: Callable[[Progress], T]
    ) -> tuple[Job[T], bool]:
        """Return the job for `key`, starting `function` if there is none, and whether it is new.

        A change of `key` cancels the slot's unfinished jobs. In `FIT_SLOT` it cancels those of
        every slot, because they all depend on the fit.
        """
        with self._lock:
            jobs = self._slots.setdefault(slot, {})
            key_changed = next(reversed(jobs), None) != key
            existing_job = jobs.pop(key, None)
            prefetched_job = self._take_prefetched(key) if slot == FIT_SLOT else None
            if key_changed:
                for slot_jobs in self._slots.values() if slot == FIT_SLOT else [jobs]:
                    _discard_unfinished(slot_jobs)
            if len(jobs) >= MAX_JOBS_PER_SLOT:
                del jobs[next(iter(jobs))]
            job = jobs[key] = existing_job or prefetched_job or Job(function)
            return job, existing_job is None

    def prefetch(self, functions: Mapping[Hashable, Callable[[Progress], Any]]) -> None:
        """Start speculative jobs, in order, for keys that `FIT_SLOT` may get next. They replace
        the unfinished ones of the last call, in any workspace."""
        with self._lock:
            jobs = self._slots.setdefault(_PREFETCH_SLOT, {})
            keys = [key for key in functions if key not in self._slots.get(FIT_SLOT, {})]
            if jobs.keys() >= set(keys):
                return
            cancel_speculation()
            _discard_unfinished(jobs)
            for key in keys:
                is_known = key in jobs
                jobs[key] = jobs.pop(key) if is_known else Job(functions[key], is_speculative=True)
            while len(jobs) > MAX_PREFETCHED_JOBS:
                jobs.pop(next(iter(jobs))).cancel()

    def _take_prefetched(self, key: Hashable) -> Job[Any] | None:
        if job := self._slots.get(_PREFETCH_SLOT, {}).pop(key, None):
            job.promote()
        return job if job and not job.cancelled else None

    def find_job(self, slot: str, key: Hashable) -> Job[Any] | None:
        """Return the job for `key` if it was submitted, without starting one."""
        return self._slots.get(slot, {}).get(key)

    def get_result(self, slot: str, key: Hashable) -> Any:
        """Return the value of the job for `key` if it has finished, else None."""
        job = self.find_job(slot, key)
        return job.value if job and not job.cancelled else None

    def discard_latest(self, slot: str) -> None:
        """Remove the slot's most recent job, so that the next `submit` restarts it."""
        with self._lock:
            if jobs := self._slots.get(slot):
                jobs.popitem()

    def discard_unfinished(self) -> None:
        """Cancel and remove every running job."""
        with self._lock:
            for jobs in self._slots.values():
                _discard_unfinished(jobs)

    def clear(self) -> None:
        """Cancel every running job and remove every result."""
        self.discard_unfinished()
        with self._lock:
            self._slots = {}

    def count_finished(self) -> int:
        """Return the number of finished jobs."""
        with self._lock:
            return sum(job.done.is_set() for jobs in self._slots.values() for job in jobs.values())

    def copy(self) -> JobManager:
        """Return a manager that shares the finished jobs, which can no longer be cancelled."""
        duplicate = JobManager()
        with self._lock:
            for slot, jobs in self._slots.items():
                duplicate._slots[slot] = {
                    key: job for key, job in jobs.items() if job.done.is_set()
                }
        return duplicate


def _discard_unfinished(jobs: dict[Hashable, Job[Any]]) -> None:
    for key, job in list(jobs.items()):
        job.cancel()
        if job.cancelled:
            del jobs[key]
