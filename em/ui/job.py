"""One background job, with progress and cancellation. This module does not use Streamlit.

A speculative job computes what a visitor may ask for next. The process runs one at a time, and
pauses it while anything that a visitor waits for is running.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic, thread_time
from typing import Any

from em.engine.progress import CandidateMessage, Progress
from em.errors import DataError

THREAD_NAME = "em-job"
DRAWING_SECONDS = 0.5  # after foreground work, in which a browser on this machine draws its result
PAUSE_SECONDS = 0.05

_lock = threading.RLock()
_speculative_jobs: list[Job[Any]] = []
_foreground_count = 0
_idle_time = 0.0


@contextmanager
def pause_speculation() -> Iterator[None]:
    """Enclose work that a visitor waits for."""
    global _foreground_count, _idle_time
    with _lock:
        _foreground_count += 1
    try:
        yield
    finally:
        with _lock:
            _foreground_count -= 1
            _idle_time = monotonic() + DRAWING_SECONDS


def cancel_speculation() -> None:
    """Cancel every unfinished speculative job, whichever visitor it is for."""
    with _lock:
        for job in _speculative_jobs.copy():
            job.cancel()


class JobCancelledError(Exception):
    """Raised from a cancelled job's progress callback to unwind its function."""


class Job[T]:
    """Runs `function(progress)` in a new daemon thread."""

    def __init__(self, function: Callable[[Progress], T], is_speculative: bool = False) -> None:
        self.value: T | None = None
        self.error: Exception | None = None
        self.fraction = 0.0
        self.message = ""
        self.bic_by_group_count: dict[int, float] = {}
        """The lowest BIC that the job's search has reported so far."""
        self.cpu_seconds = 0.0
        self.cancelled = False
        self.done = threading.Event()
        self._may_run_freely = threading.Event()
        with _lock:
            if is_speculative:
                _speculative_jobs.append(self)
            else:
                self._may_run_freely.set()
        threading.Thread(target=self._run, args=(function,), name=THREAD_NAME, daemon=True).start()

    def cancel(self) -> None:
        """Stop the job at its next progress report. A finished job is unaffected."""
        with _lock:
            self.cancelled |= not self.done.is_set()
            self.promote()

    def promote(self) -> None:
        """Stop treating the job as speculative."""
        with _lock:
            if self in _speculative_jobs:
                _speculative_jobs.remove(self)
            self._may_run_freely.set()

    def _wait_for_turn(self) -> None:
        while not self._may_run_freely.is_set():
            if (
                not _foreground_count
                and monotonic() > _idle_time
                and _speculative_jobs[:1] == [self]
            ):
                break
            self._may_run_freely.wait(PAUSE_SECONDS)
        if self.cancelled:
            raise JobCancelledError

    def _report_progress(self, fraction: float, message: str) -> None:
        self._wait_for_turn()
        self.fraction = min(max(float(fraction), 0.0), 1.0)
        self.message = message
        if isinstance(message, CandidateMessage):
            lowest = self.bic_by_group_count.get(message.group_count, math.inf)
            self.bic_by_group_count[message.group_count] = min(lowest, message.bic)

    def _run(self, function: Callable[[Progress], T]) -> None:
        try:
            with pause_speculation() if self._may_run_freely.is_set() else nullcontext():
                self._wait_for_turn()
                self.value = function(self._report_progress)
        except JobCancelledError:
            pass
        except DataError as error:
            # Tracebacks hold the function's frames, and with them its arrays.
            error.__cause__ = error.__context__ = None
            self.error = error.with_traceback(None)
        except Exception as error:
            self.error = error
        finally:
            self.cpu_seconds = thread_time()
            self.promote()
            self.done.set()
