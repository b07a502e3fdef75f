"""A quick run of EM on a sample of rows, to show while the answer is computed."""

from contextlib import suppress

import numpy as np

from em.analysis.base import Analysis
from em.analysis.pipeline import run_analysis
from em.analysis.spec import UNFITTED_ROLES, AnalysisSpec, Start
from em.data import Table
from em.engine.progress import Progress
from em.errors import DataError

MAX_SAMPLE_ROWS = 1_000
ITERATIONS = 30
DEFAULT_GROUP_COUNTS = (3, 2)
"""Tried in order, unless the spec fixes the count. A run from a random guess may collapse."""


def run_provisional_analysis(
    table: Table, spec: AnalysisSpec, progress: Progress | None = None
) -> Analysis | None:
    """Return one short run from a random guess on a sample of `table`; None if it fails.

    `spec.roles` must hold a role for every column of `table`.
    """
    roles = {name: role for name, role in spec.roles.items() if role not in UNFITTED_ROLES}
    frame = table.frame[list(roles)].iloc[_choose_rows(len(table.frame), spec)]
    metadata = {name: table.get_metadata(name) for name in roles}
    sample = Table.of(frame, table.name, table.origin, metadata=metadata)
    scales = {name: scale for name, scale in spec.scales.items() if name in roles}
    quick_spec = spec.replace(
        roles=roles,
        preparation=None,
        scales=scales,
        try_log=False,
        # `is_textbook` skips the comparison of the run with a search.
        start=Start(scales=scales, is_textbook=True),
        iterations=ITERATIONS,
        accelerate="auto",
        monte_carlo=False,
        copula=False,
    )
    fixed_count = spec.fixed_group_count
    for group_count in (fixed_count,) if fixed_count else DEFAULT_GROUP_COUNTS:
        with suppress(DataError):
            counted_spec = quick_spec.replace(group_count=group_count)
            return run_analysis(sample, counted_spec, progress=progress)
    return None


def _choose_rows(row_count: int, spec: AnalysisSpec) -> np.ndarray:
    """Return sorted row indices: consecutive where neighbouring rows depend on each other."""
    sample_size = min(row_count, MAX_SAMPLE_ROWS)
    if spec.mode == "sequences" or (spec.coin_layout and spec.coin_layout.kind == "long"):
        return np.arange(sample_size)
    return np.sort(np.random.default_rng(spec.seed).choice(row_count, sample_size, replace=False))
