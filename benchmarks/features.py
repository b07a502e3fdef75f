"""Every feature of every mode, at a usual size and at ten times the rows, columns or groups.

Each row gives the slowest feature, and the longest time in which any feature reported no
progress. `python -m benchmarks.features [kind ...]` prints every feature's times.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import em
from benchmarks.harness import Measurement, format_duration
from em.engine.progress import Progress
from em.figures.animations.registry import build_animation
from em.figures.embed import serialize_animation
from em.io.project_file import parse_project, restore_analysis, serialize_project
from em.reports import files
from em.reports.parameters import compute_intervals
from em.reports.report import render_report
from em.reports.sections import get_report
from em.ui.tabs import has_costly_intervals

SIZES = {  # rows, columns, groups
    "usual": (2000, 4, 2),
    "rows": (20_000, 4, 2),
    "columns": (2000, 40, 2),
    "groups": (2000, 4, 20),
}
MODES = {
    "clusters": "clusters",
    "clusters with gaps": "clusters",
    "mixed": "clusters",
    "survey": "survey",
    "missing": "missing",
    "skewed missing": "missing",
    "coins": "coins",
    "counts": "counts",
    "sequences": "sequences",
}
TIMEOUT_SECONDS = 60
MAX_SILENT_SECONDS = 1


class Timing(NamedTuple):
    seconds: float
    silent_seconds: float  # the longest between two progress reports


def generate_table(kind: str, row_count: int, column_count: int, group_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(row_count + column_count + group_count)
    labels = rng.integers(group_count, size=row_count)
    if kind == "sequences":
        labels = labels[np.cumsum(rng.random(row_count) < 0.03)]
    centres = rng.normal(0, 2 * group_count**0.3, (group_count, column_count))
    mixing = np.eye(column_count) + rng.normal(0, 0.5 / column_count**0.5, (column_count,) * 2)
    values = rng.normal(size=(row_count, column_count)) @ mixing
    if "missing" not in kind:
        values += centres[labels]
    if kind == "coins":
        trials = rng.integers(50, 400, row_count)
        heads = rng.binomial(trials, (labels + 1) / (group_count + 1))
        return pd.DataFrame({"successes": heads, "trials": trials})
    if kind == "counts":
        return pd.DataFrame({"count": rng.poisson(3 * (labels + 1) ** 2)})
    frame = pd.DataFrame(np.exp(values) if "skewed" in kind else values).add_prefix("x").round(3)
    answer_count = {"survey": column_count, "mixed": column_count // 2}.get(kind, 0)
    for name in frame.columns[:answer_count]:
        frame[name] = np.array(["red", "green", "blue"])[rng.binomial(2, expit(frame[name]))]
    return (
        frame.mask(rng.random(frame.shape) < 0.1) if "missing" in kind or "gaps" in kind else frame
    )


def time_feature[T](function: Callable[[Progress], T]) -> tuple[T | None, Timing]:
    times, result = [perf_counter()], None

    def record_progress(fraction: float, text: str) -> None:
        times.append(perf_counter())
        if times[-1] - times[0] > TIMEOUT_SECONDS:
            raise TimeoutError

    with suppress(TimeoutError):
        result = function(record_progress)
    times.append(perf_counter())
    return result, Timing(times[-1] - times[0], np.diff(times).max())


def time_features(kind: str, size: tuple[int, int, int]) -> dict[str, Timing]:
    frame, timings = generate_table(kind, *size), {}

    def measure[T](name: str, function: Callable[[Progress], T]) -> T | None:
        result, timings[name] = time_feature(function)
        return result

    spec = em.AnalysisSpec(mode=MODES[kind])
    if not (analysis := measure("answer", lambda p: em.run_analysis(frame, spec, progress=p))):
        return timings
    fit = analysis.fit
    measure("headline", lambda _: (analysis.summary, analysis.notices))
    animation = measure("animation", lambda _: build_animation(analysis))
    measure("serialization", lambda _: serialize_animation(animation))
    if analysis.has_exact_likelihood and not has_costly_intervals(fit):
        intervals = measure("intervals", lambda p: compute_intervals(fit, p))
        analysis = replace(analysis, intervals=intervals)
    measure("numbers", lambda _: get_report(analysis).build_numbers())
    measure("charts", lambda _: get_report(analysis).build_charts())
    measure("checks", get_report(analysis).run_checks)
    measure("workbook", lambda p: files.build_workbook(analysis, p))
    measure("report", lambda p: render_report(analysis, animation, p))
    project = measure("saving", lambda _: serialize_project(analysis))
    measure("opening", lambda p: restore_analysis(parse_project(project), p))
    if analysis.has_fillable_cells:
        measure("imputation", lambda p: em.impute(fit, progress=p))
    return timings


def iterate_timings(kinds: list[str]) -> Iterator[tuple[str, dict[str, Timing]]]:
    for kind in kinds:
        time_features(kind, (200, 4, 2))  # It loads the modules.
        for name, size in SIZES.items():
            is_one_column = kind in ("coins", "counts") and name == "columns"
            if not is_one_column and not ("missing" in kind and name == "groups"):
                yield f"{kind}, {name}", time_features(kind, size)


def run() -> Iterator[Measurement]:
    for work, timings in iterate_timings(list(MODES)):
        slowest = max(timings, key=lambda name: timings[name].seconds)
        quietest = max(timings, key=lambda name: timings[name].silent_seconds)
        silent_seconds = timings[quietest].silent_seconds
        yield Measurement(
            work,
            f"{slowest} {format_duration(timings[slowest].seconds)}",
            "",
            f"{quietest} silent for {format_duration(silent_seconds)}",
            format_duration(MAX_SILENT_SECONDS),
            silent_seconds <= MAX_SILENT_SECONDS,
        )


if __name__ == "__main__":
    for work, timings in iterate_timings(sys.argv[1:] or list(MODES)):
        cells = (f"{name} {a:.1f}/{b:.1f}" for name, (a, b) in timings.items() if a > 0.25)
        print(f"{work}:", ", ".join(cells), flush=True)
