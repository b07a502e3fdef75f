"""A table's rows as the steps of one or more series."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from em.analysis.inputs import AnalysisInput, FitRows
from em.analysis.series.closures import find_closures
from em.analysis.spec import UNFITTED_ROLES, Role
from em.data import Table
from em.data.ordering import CALENDAR_PERIODS, Timeline, build_timeline
from em.data.series_layout import find_series_layout
from em.engine.cells import parse_floats
from em.engine.params import Array
from em.preprocessing.outliers import find_outlier_cells

MAX_SKIPPED_FRACTION = 0.1  # of the steps, that may be skipped for a missing cell beside others
TIME_COLUMNS = {unit: f"{unit}s since 1970" for unit in (*CALENDAR_PERIODS, "year")} | {
    "step": "time step"
}


@dataclass(frozen=True, eq=False)
class Steps:
    """The rows to fit, in time order.

    Attributes:
        data: The indicator columns, with one row for each step of `timeline`.
        closed_rows: The table's indices of the closed days or hours, which are not steps.
        closed_weekdays: The weekdays on which a series is regularly closed.
        interpolated_count: The number of missing cells that were bridged.
    """

    data: pd.DataFrame
    timeline: Timeline
    closed_rows: Array
    closed_weekdays: tuple[str, ...] = ()
    interpolated_count: int = 0

    def to_fit_rows(self, row_count: int) -> FitRows:
        fit_indices = np.full(row_count, -1)
        fit_indices[self.timeline.order] = np.arange(len(self.data))
        return FitRows(self.data, fit_indices, self.timeline.order)

    @property
    def sequences(self) -> Array | None:
        """The series code (steps,) of each step; None for a single series."""
        return self.timeline.series_codes if len(self.timeline.series_names) > 1 else None

    def with_columns(self, names: Iterable[object]) -> Self:
        """Return the steps with those of `names` added that are a time or a series' indicator."""
        timeline, names = self.timeline, list(names)
        derived = {TIME_COLUMNS[timeline.unit]: timeline.times}
        codes = {name_baseline(name): code for code, name in enumerate(timeline.series_names)}
        for name in map(str, names):
            if name.startswith(name_baseline("")):
                derived[name] = (timeline.series_codes == codes.get(name, -1)).astype(float)
        added = {name: values for name, values in derived.items() if name in names}
        return replace(self, data=self.data.assign(**added))


@dataclass(frozen=True, eq=False)
class SeriesInput(AnalysisInput):
    """`keeps_outliers` is true by the user's choice, or because extreme values come in a run."""

    steps: Steps
    keeps_outliers: bool

    def get_fit_arguments(self, **overrides: Any) -> dict[str, Any]:
        return {
            "data": self.rows.data,
            "scales": {c: s for c, s in self.spec.scales.items() if c in self.selection.columns},
            "seed": self.spec.seed,
            "keep_wild": self.keeps_outliers,
            "sequences": self.steps.sequences,
            **overrides,
        }

    def with_data(self, data: pd.DataFrame) -> Self:
        return self.with_steps(replace(self.steps, data=data))

    def with_steps(self, steps: Steps) -> Self:
        return replace(self, steps=steps, rows=steps.to_fit_rows(len(self.table.frame)))


def list_columns_with_role(roles: Mapping[str, Role], role: Role) -> list[str]:
    return [name for name, given in roles.items() if given == role]


def complete_order_roles(table: Table, roles: Mapping[str, Role]) -> dict[str, Role]:
    """Return `roles` in which the first of the table's time columns, such as the date, brings the
    others with it, such as the clock time. The same holds for its series columns."""
    layout, completed = find_series_layout(table), dict(roles)
    defaults: dict[Role, tuple[str, ...]] = {"time": layout.time, "sequence": layout.sequence}
    for role, names in defaults.items():
        if names and list_columns_with_role(roles, role) == [names[0]]:
            completed |= {name: role for name in names if roles[name] in UNFITTED_ROLES}
    return completed


def name_baseline(series_name: str) -> str:
    return f"baseline of {series_name}"


def arrange_steps(
    table: Table,
    data: pd.DataFrame,
    time: Sequence[str],
    sequence: Sequence[str],
    is_numeric: bool,
    scales: Mapping[Hashable, str],
    unit: str | None = None,
) -> Steps:
    """Sort `data`, the indicator columns of `table`. If `is_numeric`, also set closed days apart,
    and check the other cells against `scales`. `build_timeline` takes the other arguments."""
    timeline = build_timeline(table, time, sequence, unit)
    if not is_numeric:
        return Steps(data.iloc[timeline.order].reset_index(drop=True), timeline, np.empty(0, int))
    values = np.column_stack([parse_floats(column) for _, column in data.items()])
    closures = find_closures(values[timeline.order], timeline)
    closed_rows, timeline = timeline.order[closures.mask], timeline.take(~closures.mask)
    for name, scale in scales.items():
        parse_floats(data[name].mask(np.isin(np.arange(len(data)), closed_rows)), scale)
    ordered = pd.DataFrame(values[timeline.order], columns=data.columns)
    return Steps(ordered, timeline, closed_rows, closures.weekdays)


def bridge_partial_gaps(steps: Steps) -> Steps:
    """Interpolate the missing cells of partly filled steps, if skipping those would cost many."""
    missing_mask = steps.data.isna().loc[:, steps.data.notna().any()]
    is_partial = missing_mask.any(axis=1) & ~missing_mask.all(axis=1)
    if not is_partial.mean() > MAX_SKIPPED_FRACTION:
        return steps
    by_series = steps.data.groupby(steps.timeline.series_codes)
    bridged = by_series.transform(lambda column: column.interpolate(limit_direction="both"))
    data = steps.data.mask(is_partial, bridged, axis=0)
    count = int(data.count().sum() - steps.data.count().sum())
    return replace(steps, data=data, interpolated_count=count)


def has_lasting_extremes(data: pd.DataFrame) -> bool:
    """Return whether two consecutive steps hold outliers. A typing error does not persist."""
    rows = [row for _, column in data.items() for row in find_outlier_cells(column.to_numpy())]
    return bool((np.diff(np.unique(rows)) == 1).any())
