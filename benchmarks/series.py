"""The wait for the default answer of Sequences, beside hmmlearn's sweep over the number of states.

The peer fits levels only, from one start for each number of states, and so does less.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM

import em
from benchmarks.harness import Measurement, compare_speed, measure_best_time

MAX_PEER_STATES = 6
SWITCH_COUNT = 20


def compare_default_answer(step_count: int, column_count: int) -> Measurement:
    rng = np.random.default_rng(step_count)
    states = np.cumsum(rng.random(step_count) < SWITCH_COUNT / step_count) % 3
    values = rng.normal(size=(step_count, column_count)) + 4 * states[:, None]
    frame, spec = pd.DataFrame(values).add_prefix("x"), em.AnalysisSpec(mode="sequences")

    def run_peer() -> None:
        for k in range(1, MAX_PEER_STATES + 1):
            options = {"n_iter": 100, "random_state": 0, "implementation": "scaling"}
            GaussianHMM(k, "full", **options).fit(values).bic(values)

    ours = measure_best_time(lambda: em.run_analysis(frame, spec), 2)
    work = f"Sequences default answer, {step_count:,}×{column_count}"
    return compare_speed(work, ours, "hmmlearn, K from 1 to 6", measure_best_time(run_peer, 2), 2)


def run() -> Iterator[Measurement]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for step_count, column_count in (500, 1), (5000, 1), (5000, 5), (200_000, 1):
        yield compare_default_answer(step_count, column_count)
