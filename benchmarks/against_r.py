"""Against R's mclust and norm, where `Rscript` is on the PATH and has them. R times itself, so
its start-up and its reading of the table are not counted."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import em
from benchmarks.harness import Measurement, compare_speed, make_skipped, measure_best_time
from benchmarks.tables import generate_groups
from em.engine.params import Array

MCLUST = """
suppressMessages(library(mclust)); set.seed(0)
seconds <- system.time(fit <- Mclust(x, G = 1:9, modelNames = "VVV", verbose = FALSE))[3]
cat(seconds, -fit$bic)
"""
NORM = """
library(norm)
seconds <- system.time({
  s <- prelim.norm(x); theta <- em.norm(s, showits = FALSE, criterion = 1e-6)
})[3]
fit <- getparam.norm(s, theta)
cat(seconds, format(c(fit$mu, fit$sigma), digits = 15))
"""


def has_r_packages(*names: str) -> bool:
    command = ["Rscript", "-e", "; ".join(f"library({name})" for name in names)]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run_r_script(script: str, rows: Array) -> Array:
    """Return the numbers that `script` prints, given `rows` as `x`."""
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(Path(directory) / "x.csv", rows, delimiter=",")
        command = ["Rscript", "-e", f'x <- as.matrix(read.csv("x.csv", header = FALSE)){script}']
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), float)


def compare_choice_of_k() -> Measurement:
    rows = generate_groups(10_000, 4, 5, seed=3, apart=2)
    peer, peer_bic = run_r_script(MCLUST, rows)

    def choose() -> em.Choice:
        return em.choose_k(em.GaussianMixture(), rows, ks=range(1, 10))

    result = compare_speed(
        "Choosing K from 1 to 9, 10,000×4", measure_best_time(choose), "mclust", peer, 2
    )
    gain = choose().best.bic - peer_bic
    return result._replace(
        figure=f"{result.figure}, BIC {gain:+.1f}", met=result.met and gain < 0.01
    )


def compare_normal_fit(n: int, d: int) -> Measurement:
    rows = generate_groups(n, d, 1, gaps=0.2)
    printed = run_r_script(NORM, rows)
    fit = em.fit(em.Normal(), rows)
    theirs = {"mean": printed[1 : 1 + d], "covariance": printed[1 + d :].reshape(d, d)}
    gain = fit.loglik - fit.at(theirs).log_density(rows).sum()
    ours = measure_best_time(lambda: em.fit(em.Normal(), rows))
    result = compare_speed(f"Normal with 20% gaps, {n:,}×{d}", ours, "norm", printed[0], 2)
    return result._replace(met=result.met and gain > -1e-4)


def run() -> Iterator[Measurement]:
    if not has_r_packages("mclust", "norm"):
        yield make_skipped("Against mclust and norm", "R with those packages is not installed")
        return
    yield compare_choice_of_k()
    yield compare_normal_fit(100_000, 10)
    yield compare_normal_fit(5_000, 30)
