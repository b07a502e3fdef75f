"""One run of unaccelerated EM for a Gaussian mixture, which may end in a collapse."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

import em
from em.figures.frames import FrameSequence

# Below this variance, relative to the columns', rounding error dominates the log-likelihood.
MIN_RELATIVE_VARIANCE = 1e-12


def run_textbook_em(
    data: pd.DataFrame, start: Mapping[str, Any], ending: str = "", **options: Any
) -> FrameSequence:
    """Return the frames of one run from `start`, which has at least "means" (k, columns).

    `ending` captions the last frame. A run that collapses is instead cut before rounding error
    dominates, and its last frame says what failed. `options` go to `em.fit`.
    """
    model = em.GaussianMixture(len(start["means"]))
    try:
        fit = em.fit(model, data, start=start, accelerate=None, **options)
    except em.Collapsed as collapse:
        first, *later = collapse.trace
        trace = [first, *takewhile(lambda step: _is_accurate(step, data), later)]
        initial_fit = em.fit(model, data, start=start, max_iter=0, tol=0)
        return FrameSequence(initial_fit, trace, str(collapse))
    return FrameSequence(fit, ending=ending)


def _is_accurate(step: em.Step, data: pd.DataFrame) -> bool:
    sd = data.std().to_numpy()
    covariances = step.params["covariances"] / np.outer(sd, sd)
    if not (np.isfinite(step.loglik) and np.isfinite(covariances).all()):
        return False
    return bool(np.linalg.eigvalsh(covariances).min() > MIN_RELATIVE_VARIANCE)
