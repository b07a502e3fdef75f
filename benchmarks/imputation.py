"""Imputation: accuracy and time against R's mice, and the time of the Missing values default.

The masked tables are read from ../shared/data/applied. Times are CPU seconds; R times itself.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

import em
from benchmarks.harness import Measurement, compare_speed, format_duration, make_skipped

APPLIED = Path(__file__).parents[2] / "shared" / "data" / "applied"
TABLE_COUNT = 20
CATEGORY_ERROR_MARGIN = 0.01
MAX_TIME_RATIO_TO_EXACT = 5
MICE = """
suppressMessages(library(mice))
arguments <- commandArgs(TRUE)
x <- read.csv(arguments[1], na.strings = "")
for (name in arguments[-(1:2)]) x[[name]] <- factor(x[[name]])
seconds <- system.time(imputed <- mice(x, m = 20, seed = 1, printFlag = FALSE))
write.csv(complete(imputed, "long"), arguments[2], row.names = FALSE)
cat(seconds[1] + seconds[2])
"""


def run() -> Iterator[Measurement]:
    yield from _compare_with_mice()
    for column_count in (4, 20, 100):
        yield _time_default(column_count)


def score_fills(fills: pd.DataFrame, case: dict[str, Any]) -> tuple[float, float]:
    """Return the mean over numeric columns of RMSE / SD, and the share of wrong categories."""
    truth = pd.read_csv(APPLIED / case["truth"])
    missing_mask = pd.read_csv(APPLIED / case["masked"]).isna()
    numeric, categorical = case["numeric"], case["categorical"]
    squared_errors = ((fills[numeric] - truth[numeric]) ** 2).where(missing_mask[numeric])
    is_wrong = (fills[categorical] != truth[categorical]) & missing_mask[categorical]
    category_error = is_wrong.to_numpy().sum() / max(1, missing_mask[categorical].to_numpy().sum())
    return (np.sqrt(squared_errors.mean()) / truth[numeric].std(ddof=0)).mean(), category_error


def _compare_with_mice() -> Iterator[Measurement]:
    baselines = APPLIED / "imputation_baselines.json"
    if not baselines.exists() or not shutil.which("Rscript"):
        yield make_skipped("Imputation against mice", "needs ../shared/data/applied and Rscript")
        return
    for case in json.loads(baselines.read_text()):
        name, masked = case["id"], pd.read_csv(APPLIED / case["masked"])
        if not (peer := _run_mice(case)):
            yield make_skipped(f"Imputation of {name}", "R's mice is not installed")
            continue
        mice_tables, mice_seconds = peer
        seconds = _measure_cpu_time(lambda x=masked: em.impute(em.fit(em.GaussianCopula(), x)))
        work = f"Fit and {TABLE_COUNT} imputations, {name}"
        yield compare_speed(work, seconds, "mice", mice_seconds, 5)

        fit = em.fit(em.GaussianCopula(), masked)
        mice_fills = _summarize_tables(mice_tables, case)
        mice_error, mice_category_error = score_fills(mice_fills, case)
        error, category_error = score_fills(fit.fill(masked), case)
        average_error, _ = score_fills(_summarize_tables(em.impute(fit).tables, case), case)
        whole = [column for column in case["numeric"] if (masked[column].dropna() % 1 == 0).all()]
        rounded_error, _ = score_fills(mice_fills.round(dict.fromkeys(whole, 0)), case)
        yield _compare_error(f"Numeric error of the mean of 20, {name}", average_error, mice_error)
        yield _compare_error(f"Numeric error of possible fills, {name}", error, rounded_error)
        if case["categorical"]:
            errors = category_error, mice_category_error
            yield _compare_error(f"Category error, {name}", *errors, CATEGORY_ERROR_MARGIN)


def _compare_error(work: str, ours: float, peer: float, margin: float = 0) -> Measurement:
    target = f"under {peer + margin:.3f}"
    return Measurement(work, f"{ours:.3f}", f"mice {peer:.3f}", "", target, ours < peer + margin)


def _summarize_tables(tables: list[pd.DataFrame], case: dict[str, Any]) -> pd.DataFrame:
    """Return each cell's mean over `tables`, or its mode if it is categorical."""
    summary = pd.concat(tables)[case["numeric"]].groupby(level=0).mean()
    for name in case["categorical"]:
        summary[name] = pd.concat([table[name] for table in tables], axis=1).mode(axis=1)[0]
    return summary


def _run_mice(case: dict[str, Any]) -> tuple[list[pd.DataFrame], float] | None:
    with tempfile.TemporaryDirectory() as directory:
        script, output = Path(directory, "impute.R"), Path(directory, "long.csv")
        script.write_text(MICE)
        command = ["Rscript", script, APPLIED / case["masked"], output, *case["categorical"]]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            return None
        tables = [table.reset_index(drop=True) for _, table in pd.read_csv(output).groupby(".imp")]
    return tables, float(process.stdout)


def _time_default(column_count: int) -> Measurement:
    rng = np.random.default_rng(column_count)
    values = rng.normal(size=(2000, column_count)) + rng.normal(size=(2000, 1))
    frame = pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < 0.1)
    spec = em.AnalysisSpec(mode="missing")
    default = _measure_cpu_time(lambda: em.run_analysis(frame, spec))
    exact = _measure_cpu_time(lambda: em.fit(em.Normal(), frame))
    return Measurement(
        f"Missing values default, 2,000×{column_count}",
        format_duration(default),
        f"exact EM {format_duration(exact)}",
        f"{default / exact:.1f} times as long",
        f"{MAX_TIME_RATIO_TO_EXACT} times",
        default <= MAX_TIME_RATIO_TO_EXACT * exact,
    )


def _measure_cpu_time(function: Callable[[], object], repeat: int = 2) -> float:
    times = []
    for _ in range(repeat):
        start = process_time()
        function()
        times.append(process_time() - start)
    return min(times)
