"""Reading large files, against `pandas.read_csv` on the clean one."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Measurement, compare_speed, compare_with_limit, measure_best_time
from em.data import read_table
from em.errors import DataError

ROWS, COLUMNS = 1_000_000, 10
# A new process starts with its parent's peak on Linux, so the reader runs as a grandchild.
_PEAK = """
import resource, subprocess, sys
read = "import em, sys; em.read_table(sys.argv[1])"
subprocess.run([sys.executable, "-c", read, sys.argv[1]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        clean, commas, untidy, long = (Path(directory, f"{name}.csv") for name in "abcd")
        values = np.random.default_rng(0).normal(50, 10, (COLUMNS, ROWS)).round(4)
        pyarrow.csv.write_csv(pa.table({f"x{j}": x for j, x in enumerate(values)}), clean)
        german = clean.read_bytes().translate(bytes.maketrans(b",.", b";,"))
        commas.write_bytes(german)
        untidy.write_bytes(b"Survey\n\n" + german + b"<5;NA;" * 4 + b"1;2\nTotal" + b";1" * 9)
        long.write_bytes(b"x\n" + b"1\n" * 20_000_000)

        peer = measure_best_time(partial(pd.read_csv, clean))
        for work, path, target in (
            ("Read a clean 1M×10 CSV", clean, 1 / 2),
            ("Read it with decimal commas", commas, 1 / 4),
        ):
            yield compare_speed(
                work, measure_best_time(partial(read_table, path)), "pandas", peer, target
            )
        seconds = f"{measure_best_time(partial(read_table, untidy)):.2f} s"
        yield Measurement(
            "Read it with a title, a total and stray text too", seconds, "", "", "", None
        )
        if sys.platform != "win32":
            yield _measure_peak_memory(commas)
        yield compare_with_limit("Refuse a file of 20M rows", _time_refusal(long), 3)


def _measure_peak_memory(path: Path) -> Measurement:
    peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, path]))
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    figure = f"{megabytes:.0f} MB"
    return Measurement(
        "Peak memory reading decimal commas", figure, "", figure, "1 GB", megabytes <= 1000
    )


def _time_refusal(path: Path) -> float:
    start = time.perf_counter()
    try:
        read_table(path)
    except DataError:
        return time.perf_counter() - start
    raise AssertionError("A file past the limit was read.")
