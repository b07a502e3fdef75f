"""The values that a table's cells can take, and the projection of imputed values onto them."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from em.engine.encoding import Encoding
from em.engine.params import Array
from em.errors import DataError

DETAILS_KEY = "support"
MAX_LEVELS = 12
MIN_ROWS_PER_LEVEL = 3
MIN_OBSERVED = 5  # Fewer values do not show that a column is whole or bounded.
PERCENTAGE_NAME = re.compile(r"(?i)%|percent|pct|share|score|\bmarks?\b|grade")
# Values crowd against 100 if this share of them is above CROWDED_FROM, and none is above 100.
MIN_CROWDED_SHARE, CROWDED_FROM = 0.03, 95
MAX_RELATION_ROWS = 20_000
MAX_UNEXPLAINED_SD = 0.1  # of a dependent column, relative to its own
MIN_NOISE = 1e-12
MIN_TERM_T_VALUE = 5
SIGNIFICANT_DIGITS = 14


def has_few_levels(level_count: int, observed_count: float) -> bool:
    """Return whether a numeric column repeats so few values that no others can be assumed."""
    return level_count <= max(2, min(MAX_LEVELS, observed_count / MIN_ROWS_PER_LEVEL))


@dataclass(frozen=True)
class ColumnSupport:
    """One of `levels` if there are any; else a number from `minimum` to `maximum`."""

    minimum: float | None = None
    maximum: float | None = None
    is_whole: bool = False
    levels: tuple[float, ...] = ()

    @classmethod
    def infer(cls, lower: Array, upper: Array, name: Hashable) -> ColumnSupport:
        """Infer the support of column `name` from its cell bounds (rows,)."""
        values = lower[lower == upper]
        upper_limits, lower_limits = upper[np.isneginf(lower)], lower[np.isposinf(upper)]
        if len(values) < MIN_OBSERVED:
            return cls()
        levels = pd.unique(values)
        is_censored = len(upper_limits) + len(lower_limits) > 0
        if not is_censored and has_few_levels(len(levels), len(values)):
            return cls(levels=tuple(np.sort(levels).tolist()))
        is_whole = bool((levels == levels.round()).all())
        smallest = min(levels.min(), upper_limits.min(initial=np.inf))
        if smallest < 0:
            return cls(is_whole=is_whole)
        if is_whole:
            minimum = min(1, levels.min(), np.ceil(upper_limits.min(initial=np.inf)) - 1)
        else:
            minimum = smallest / (10 if len(upper_limits) else 2)
        maximum = None if len(lower_limits) else _infer_maximum(values, name)
        return cls(float(max(minimum, 0)), maximum, is_whole)

    @property
    def limits(self) -> tuple[float, float]:
        if self.levels:
            return self.levels[0], self.levels[-1]
        return (
            -np.inf if self.minimum is None else self.minimum,
            np.inf if self.maximum is None else self.maximum,
        )

    def project(self, values: Array) -> Array:
        """Return the nearest possible value to each of `values`."""
        if self.levels:
            midpoints = np.add(self.levels[:-1], self.levels[1:]) / 2
            nearest = np.array(self.levels)[midpoints.searchsorted(values)]
            return np.where(np.isnan(values), np.nan, nearest)
        return np.clip(values.round() + 0.0 if self.is_whole else values, *self.limits)

    def project_censored(self, values: Array, lower: Array, upper: Array) -> Array:
        """Like `project`, but whole values stay strictly between `lower` and `upper`."""
        if self.is_whole:
            lower, upper = np.floor(lower) + 1, np.ceil(upper) - 1
        return np.fmin(np.fmax(self.project(values), lower), upper)


def _infer_maximum(values: Array, name: Hashable) -> float | None:
    """Return 1 for proportions and 100 for percentages. Many other columns happen to stay below
    100, so there the values must crowd against it, or the name must break the tie."""
    if 0.5 < values.max() <= 1:
        return 1.0
    is_crowded = np.mean(values > CROWDED_FROM) >= MIN_CROWDED_SHARE
    return (
        100.0 if values.max() <= 100 and (is_crowded or PERCENTAGE_NAME.search(str(name))) else None
    )


@dataclass(frozen=True)
class LinearRelation:
    """In every row, column `dependent` is `intercept` + Σ `slopes` × columns `terms`.

    Columns are indices into `TableSupport.columns`.
    """

    dependent: int
    terms: tuple[int, ...]
    slopes: tuple[float, ...]
    intercept: float

    @property
    def indices(self) -> list[int]:
        return [*self.terms, self.dependent]

    @property
    def coefficients(self) -> Array:
        """c with c · values[indices] + intercept = 0."""
        return np.r_[self.slopes, -1]


@dataclass(frozen=True)
class TableSupport:
    """The support of each of the numeric `columns`, given as indices into a table's columns, and
    the relations that tie them together.

    Methods take values of shape (columns, rows), in the table's units.
    """

    columns: tuple[int, ...] = ()
    supports: tuple[ColumnSupport, ...] = ()
    relations: tuple[LinearRelation, ...] = ()

    @classmethod
    def infer(
        cls,
        names: Sequence[Hashable],
        bounds: Mapping[Hashable, Array],
        dependent_names: Iterable[Hashable],
    ) -> TableSupport:
        """Infer the support of the columns in `bounds` (2, rows), among a table's `names`.

        Each of `dependent_names` gets a relation if the other columns determine it.
        """
        columns = [names.index(name) for name in bounds]
        supports = tuple(
            ColumnSupport.infer(cells[0], cells[1], name) for name, cells in bounds.items()
        )
        dependents = [list(bounds).index(name) for name in dependent_names if name in bounds]
        relations = []
        if dependents:
            values = np.array([np.where(low == high, low, np.nan) for low, high in bounds.values()])
            values = values[:, :: 1 + values.shape[1] // MAX_RELATION_ROWS]
            terms = [index for index in range(len(columns)) if index not in dependents]
            relations = [_estimate_relation(values, index, terms) for index in dependents]
        return cls(tuple(columns), supports, tuple(filter(None, relations)))

    def dump(self) -> dict[str, Any]:
        """Return the entry of `Encoding.details` that holds the support."""
        return {DETAILS_KEY: asdict(self)}

    @classmethod
    def load(cls, encoding: Encoding) -> TableSupport:
        """Read what `dump` wrote. Without it, every number is possible."""
        if DETAILS_KEY not in encoding.details:
            numeric = [name for name in encoding.columns if name not in encoding.categories]
            return cls(
                tuple(map(encoding.inputs.index, numeric)), (ColumnSupport(),) * len(numeric)
            )
        try:
            support = _get_schema().validate_python(encoding.details[DETAILS_KEY])
        except ValidationError as error:
            raise DataError("The columns' possible values are invalid.") from error
        count = len(support.columns)
        is_valid = (
            len(support.supports) == count
            and set(support.columns) <= set(range(len(encoding.inputs)))
            and all(set(each.indices) <= set(range(count)) for each in support.relations)
            and all(len(each.terms) == len(each.slopes) for each in support.relations)
        )
        if not is_valid:
            raise DataError("The columns' possible values do not match the columns.")
        return support

    def project(self, known: Array, imputed: Array) -> Array:
        """Return `known` with each NaN replaced by the possible value nearest to its `imputed`."""
        result = known.copy()
        for own, fills, support in zip(result, imputed, self.supports, strict=True):
            rows = np.isnan(own)
            own[rows] = support.project(fills[rows])
        return result

    def deduce(self, values: Array) -> Array:
        """Return `values` with each NaN that the relations determine filled in."""
        values = values.copy()
        for _ in self.relations:  # One relation's result can complete another.
            for relation in self.relations:
                missing_mask = np.isnan(values[relation.indices])
                rows = np.flatnonzero(missing_mask.sum(axis=0) == 1)
                unknown = missing_mask[:, rows].argmax(axis=0)
                known = np.nan_to_num(values[np.ix_(relation.indices, rows)])
                residuals = relation.coefficients @ known + relation.intercept
                scale = abs(known).max(initial=0) or 1
                decimals = SIGNIFICANT_DIGITS - int(np.ceil(np.log10(scale)))
                solved = (-residuals / relation.coefficients[unknown]).round(decimals)
                for position, index in enumerate(relation.indices):
                    own = solved[unknown == position]
                    values[index, rows[unknown == position]] = self._tidy(index, own)
        return values

    def reconcile(self, known: Array, imputed: Array) -> Array:
        """Return `known` with each NaN replaced by a possible value near its `imputed` one, such
        that every relation holds. `imputed` is ignored for dependent columns."""
        result = self.deduce(known)
        for relation in self.relations:
            self._distribute_total(relation, result, imputed)
            result = self.deduce(result)
        imputed = imputed.copy()
        imputed[[relation.dependent for relation in self.relations]] = np.nan
        return self.deduce(self.project(result, imputed))

    def _distribute_total(self, relation: LinearRelation, result: Array, imputed: Array) -> None:
        """Where the dependent column is known, set all but one of the missing terms in `result`.

        The terms share the discrepancy in proportion to their variances, as conditioning
        independent normals on their sum would. A term at its limit passes its share on.
        """
        terms = list(relation.terms)
        free = np.isnan(result[terms]) & ~np.isnan(result[relation.dependent])
        rows = np.flatnonzero(free.any(axis=0))
        if not len(rows):
            return
        free, slopes = free[:, rows], np.c_[list(relation.slopes)]
        minima, maxima = np.array([self.supports[index].limits for index in terms]).T[..., None]
        values = np.where(free, imputed[np.ix_(terms, rows)], result[np.ix_(terms, rows)])
        variances = np.nanvar(imputed[terms], axis=1, keepdims=True) + np.finfo(float).tiny ** 0.5
        targets = result[relation.dependent, rows] - relation.intercept
        movable = free
        for _ in terms:
            shares = movable * variances * slopes
            excess = (slopes * values).sum(axis=0) - targets
            totals = (shares * slopes).sum(axis=0)
            moved = values - shares * excess / np.where(totals > 0, totals, 1)
            values = np.where(free, moved.clip(minima, maxima), values)
            movable = movable & (values == moved)
        # The term with most room is left for `deduce`, and so absorbs the others' rounding.
        room = np.minimum(values - minima, maxima - values)
        absorbing = np.where(free, room, -np.inf).argmax(axis=0)
        for position, index in enumerate(terms):
            own = free[position] & (absorbing != position)
            result[index, rows[own]] = self.supports[index].project(values[position, own])

    def _tidy(self, index: int, deduced: Array) -> Array:
        """Undo rounding error in deduced values. A relation outranks an inferred limit, except
        that a column without negative values gets none."""
        support = self.supports[index]
        if support.is_whole or (support.levels and not np.mod(support.levels, 1).any()):
            deduced = deduced.round()
        return (deduced.clip(0) if support.limits[0] >= 0 else deduced) + 0.0


@cache
def _get_schema() -> TypeAdapter[TableSupport]:
    return TypeAdapter(TableSupport)


def _estimate_relation(values: Array, dependent: int, terms: list[int]) -> LinearRelation | None:
    """Regress row `dependent` of `values` (columns, rows) on `terms`, and drop needless terms.

    If too few rows are complete for that, try each term alone.
    """
    complete = values[[*terms, dependent]]
    complete = complete[:, ~np.isnan(complete).any(axis=0)]
    if not terms or complete.shape[1] < len(terms) + 3:
        singles = (_estimate_relation(values, dependent, [t]) for t in terms if len(terms) > 1)
        return next(filter(None, singles), None)
    means, spreads = complete.mean(axis=1), complete.std(axis=1)
    if not spreads[-1]:
        return None
    scaled = (complete - means[:, None]) / np.where(spreads > 0, spreads, 1)[:, None]
    inverse = np.linalg.pinv(scaled[:-1].T)
    slopes = inverse @ scaled[-1]
    noise = max(np.std(scaled[-1] - slopes @ scaled[:-1]), MIN_NOISE)
    errors = noise * np.linalg.norm(inverse, axis=1)
    is_needed = abs(slopes) > MIN_TERM_T_VALUE * errors
    if noise > MAX_UNEXPLAINED_SD:
        return None
    if not is_needed.all():
        return _estimate_relation(values, dependent, np.compress(is_needed, terms).tolist())

    def snap(estimates: Array, errors: Array) -> Array:
        is_near = abs(estimates - estimates.round()) < MIN_TERM_T_VALUE * errors
        return np.where(is_near & (errors < MAX_UNEXPLAINED_SD), estimates.round(), estimates)

    units = spreads[-1] / spreads[:-1]
    slopes = snap(slopes * units, errors * units)
    intercept = means[-1] - slopes @ means[:-1]
    is_zero = abs(intercept) < noise * spreads[-1]
    return LinearRelation(
        dependent, tuple(terms), tuple(slopes.tolist()), 0.0 if is_zero else float(intercept)
    )
