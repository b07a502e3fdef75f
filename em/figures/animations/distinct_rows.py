"""The distinct rows of a fit to counts, which are often far fewer than its rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from em.engine.params import Array
from em.figures.animation import Box, Panel
from em.figures.frames import FrameSequence
from em.figures.panels import build_responsibility_panel

MAX_UNPOOLED_ROWS = 12  # Up to this many rows are listed one by one, in their order.
MAX_BAR_COUNT = 44


@dataclass(frozen=True)
class DistinctRows:
    """Rows by increasing rate. `note` says so if they come from a sample."""

    values: Array  # (rows, columns): the count, and any denominator
    counts: Array  # (rows,): how many rows each stands for
    memberships: Array  # (steps, rows, groups)
    note: str

    def choose_evenly(self, max_count: int) -> Array:
        """Return the indices of at most `max_count` rows, from the first to the last."""
        return np.unique(np.linspace(0, len(self.values) - 1, max_count).round().astype(int))

    def format_labels(self, indices: Array) -> list[str]:
        return [" of ".join(f"{value:,.13g}" for value in row) for row in self.values[indices]]


def find_distinct_rows(sequence: FrameSequence) -> DistinctRows:
    note = ""
    values, counts = _pool_rows(sequence, sequence.list_used_rows())
    if len(values) > sequence.max_point_count:
        sampled_rows, note = sequence.sample_rows()
        values, counts = _pool_rows(sequence, sampled_rows)
    memberships = sequence.compute_memberships(
        pd.DataFrame(values, columns=list(sequence.fit.columns))
    )
    return DistinctRows(values, counts, memberships, note)


def build_split_panel(sequence: FrameSequence, rows: DistinctRows, box: Box) -> Panel:
    shown = rows.choose_evenly(MAX_BAR_COUNT)
    memberships, labels = rows.memberships[:, shown], rows.format_labels(shown)
    return build_responsibility_panel(sequence, "Each row’s split", memberships, labels, box)


def _pool_rows(sequence: FrameSequence, rows: Array) -> tuple[Array, Array]:
    fit = sequence.fit
    values, counts = fit.transform(fit.data)[rows], fit.row_weights[rows]
    if len(values) <= MAX_UNPOOLED_ROWS:
        return values, counts
    totals = pd.Series(counts).groupby(list(values.T)).sum()
    values = totals.index.to_frame().to_numpy()
    order = np.argsort(values[:, 0] / values[:, 1:].prod(axis=1), kind="stable")
    return values[order], totals.to_numpy()[order]
