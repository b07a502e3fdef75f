"""Loading the compiled kernels in the background, so that no page waits for the compiler.

The compiler holds the interpreter lock for seconds. So if Numba's cache is empty, as on the first
launch, a process of low priority fills it by running this module.
"""

import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import em
from em.data import example
from em.engine.compilation import load_cached_kernels, load_kernels

LOADING_DELAY_SECONDS = 1.5  # for the browser to fetch the first page's files
COMPILER_NICENESS = 4

_lock = threading.Lock()


@cache
def schedule_loading() -> None:
    """Call `load_if_cached` shortly after the first call."""
    timer = threading.Timer(LOADING_DELAY_SECONDS, load_if_cached)
    timer.daemon = True
    timer.start()


def load_if_cached() -> None:
    """Return once the kernels are loaded, or once they are being compiled in the background.

    An answer waits for this, because the interpreter rounds differently, and a link or a project
    must give the same numbers on every launch.
    """
    with _lock:
        _attempt_loading()


@cache
def _attempt_loading() -> None:
    if not load_cached_kernels():
        threading.Thread(target=_compile_and_load, daemon=True).start()


def _compile_and_load() -> None:
    subprocess.run([sys.executable, "-m", __name__], cwd=Path(em.__file__).parents[1])
    load_kernels()


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(COMPILER_NICENESS)
    load_kernels()
    # The kernels of a Markov chain are compiled for the arguments that they receive.
    em.run_analysis(example("geyser"), em.AnalysisSpec(mode="sequences"))
