"""A start of the visitor's own (dragged, clicked or random), kept among the page's settings."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from em import Analysis, AnalysisSpec
from em.analysis.modes.clusters import ClusterAnalysis
from em.analysis.spec import Start
from em.ui.controls import MAX_SEED
from em.ui.settings import Settings


def make_start_setter(
    settings: Settings, analysis: Analysis
) -> Callable[[Mapping[str, Any]], None]:
    """Return a callback that stores a start, with the automatic choices behind its picture."""
    stored, fit = settings.values, analysis.fit
    shape = analysis.shape if isinstance(analysis, ClusterAnalysis) else None
    pinned = {"k": fit.model.k, "shape": shape, "scales": dict(fit.scales)}
    pinned = {name: value for name, value in pinned.items() if value}
    next_seed = (analysis.inputs.spec.seed + 1) % MAX_SEED

    def set_start(values: Mapping[str, Any]) -> None:
        stored["start"] = {"values": dict(values), **pinned}
        if not values:  # A random guess should differ from the last one.
            stored["seed"] = next_seed

    return set_start


def apply_start(spec: AnalysisSpec, settings: Settings) -> AnalysisSpec:
    """Return `spec` as a single run from the stored start. An invalid start is dropped."""
    if "start" not in settings.values:
        return spec
    stored = settings.values["start"]
    try:
        values = {name: np.array(value, float).tolist() for name, value in stored["values"].items()}
        json.dumps(values, allow_nan=False)
        start = Start(values=values, scales=stored.get("scales", {}))
        if not spec.scales.items() <= start.scales.items():
            raise ValueError("A scale was changed on the Data page after the start was made.")
        shape = stored.get("shape", spec.shape)
        return spec.replace(start=start, group_count=int(stored.get("k", 1)), shape=shape)
    except AttributeError, KeyError, TypeError, ValueError, OverflowError:
        del settings.values["start"]
        return spec
