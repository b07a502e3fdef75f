"""Background jobs stop when they are replaced or cancelled, and their results are released."""

import threading
import weakref
from functools import partial

import numpy as np

from em import DataError
from em.ui.job import DRAWING_SECONDS, THREAD_NAME, pause_speculation
from em.ui.job_manager import MAX_JOBS_PER_SLOT, JobManager


def run_forever(progress):
    while True:
        progress(0.5, "")
        threading.Event().wait(0.001)


def test_new_key_cancels_its_slot_and_new_fit_cancels_every_slot():
    manager = JobManager()
    fit, _ = manager.submit("fit", 1, run_forever)
    old_test, _ = manager.submit("test", 1, run_forever)
    test, _ = manager.submit("test", 2, run_forever)
    assert old_test.done.wait(5) and not fit.cancelled and not test.cancelled
    new_fit, _ = manager.submit("fit", 2, lambda progress: "two")
    assert all(job.done.wait(5) for job in (fit, test, new_fit))
    assert (fit.value, new_fit.value) == (None, "two")


def test_same_key_returns_running_job_and_restarts_replaced_job():
    manager = JobManager()
    first, _ = manager.submit("fit", 1, run_forever)
    assert manager.submit("fit", 1, run_forever) == (first, False)
    manager.submit("fit", 2, run_forever)
    restarted, is_new = manager.submit("fit", 1, lambda progress: "one")
    assert is_new and restarted.done.wait(5) and restarted.value == "one"


def test_only_recent_results_are_cached_and_clear_releases_them():
    manager, results = JobManager(), []
    for key in range(3 * MAX_JOBS_PER_SLOT):
        job, _ = manager.submit("fit", key, lambda progress: np.ones(3))
        assert job.done.wait(5)
        results.append(weakref.ref(job.value))
    del job
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join(5)
    cached = [index for index, result in enumerate(results) if result() is not None]
    assert cached == list(range(2 * MAX_JOBS_PER_SLOT, 3 * MAX_JOBS_PER_SLOT))
    manager.clear()
    assert all(result() is None for result in results)


def test_copy_shares_results_and_cannot_cancel_running_jobs():
    manager = JobManager()
    assert manager.submit("fit", 1, lambda progress: "one")[0].done.wait(5)
    running, _ = manager.submit("fit", 2, run_forever)
    duplicate = manager.copy()
    assert duplicate.get_result("fit", 1) == "one"
    duplicate.clear()
    assert not running.cancelled and manager.get_result("fit", 1) == "one"
    manager.clear()
    assert running.done.wait(5)


def test_data_error_keeps_its_message_and_drops_its_traceback():
    def raise_data_error(progress):
        raise DataError("Row 3 is empty.")

    job, _ = JobManager().submit("fit", 1, raise_data_error)
    assert job.done.wait(5)
    assert str(job.error) == "Row 3 is empty." and job.error.__traceback__ is None


def test_prefetched_jobs_run_in_turn_when_idle_and_are_not_repeated():
    manager, started = JobManager(), []

    def compute(key, progress):
        started.append(key)
        return -key

    with pause_speculation():
        manager.prefetch({key: partial(compute, key) for key in (1, 2, 3)})
        threading.Event().wait(2 * DRAWING_SECONDS)
        assert started == []
        requested, _ = manager.submit("fit", 3, run_forever)
        assert requested.done.wait(5) and requested.value == -3

    manager.prefetch({key: partial(compute, key) for key in (3, 5, 4)})
    assert manager.find_job("prefetch", 4).done.wait(5)
    assert manager.submit("fit", 5, run_forever)[0].value == -5
    assert manager.submit("fit", 4, run_forever)[0].value == -4
    assert started == [3, 5, 4]


def test_a_prefetch_that_another_visitor_replaced_is_computed_on_request():
    first, second = JobManager(), JobManager()
    first.prefetch({1: run_forever})
    replaced = first.find_job("prefetch", 1)
    second.prefetch({1: run_forever})
    assert replaced.done.wait(5)
    job, _ = first.submit("fit", 1, lambda progress: "one")
    assert job.done.wait(5) and job.value == "one"
    running = second.find_job("prefetch", 1)
    second.clear()
    assert running.done.wait(5)
