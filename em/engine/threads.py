"""Sharing blocks of rows between cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Lock
from time import perf_counter, thread_time
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

PARTITION_COUNT = 24
MAX_THREADS = 4  # Blocks hold the interpreter lock part of the time, so more threads only queue.
THREAD_COUNT = min(MAX_THREADS, os.process_cpu_count() or 1)
MIN_BUSY_CORES = 1.4  # Below this, one thread is faster.
BACKOFF_FACTOR = 3  # Threads are tried again after this many times as long as the attempt took,
MAX_BACKOFF_SECONDS = 0.1  # or after this long.

_serial_until = 0.0
_lock = Lock()
_blas_limits: list[Any] = []


def map_in_threads[T, R](
    function: Callable[[Sequence[T]], R], tasks: Sequence[T], is_parallel: bool
) -> list[R]:
    """Return `function` of each partition of `tasks`. There is one unless `is_parallel`.

    Each thread takes the next partition when it is free, so a slow core holds up no other. On a
    busy machine, threads can lose more in context switches than they gain, and for a while one
    thread takes them all. The partitions, and so the sums to the last bit, are always the same.
    """
    global _serial_until
    count = min(PARTITION_COUNT, len(tasks)) if is_parallel else 1
    thread_count, start_time = min(THREAD_COUNT, count), perf_counter()
    if thread_count == 1 or start_time < _serial_until:
        return [function(tasks[index::count]) for index in range(count)]
    pending_indices, results = iter(range(count)), {}

    def run_pending() -> float:
        before = thread_time()
        for index in pending_indices:
            results[index] = function(tasks[index::count])
        return thread_time() - before

    with ThreadPoolExecutor(thread_count - 1) as pool:
        futures = [pool.submit(copy_context().run, run_pending) for _ in range(thread_count - 1)]
        cpu_seconds = run_pending() + sum(future.result() for future in futures)
    elapsed = perf_counter() - start_time
    if cpu_seconds < MIN_BUSY_CORES * elapsed:
        _serial_until = perf_counter() + min(BACKOFF_FACTOR * elapsed, MAX_BACKOFF_SECONDS)
    return [results[index] for index in range(count)]


@contextmanager
def numerical_context() -> Iterator[None]:
    """The setting for all numerical work.

    BLAS gets one thread, because `map_in_threads` already uses the cores. Floating-point warnings
    are off, because a run that degenerates turns into NaN and is dropped by design.
    """
    with _lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _find_blas().limit(limits=1))
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _find_blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
