"""Working values laid out for the E-step: rows along the fast axis, in cache-sized blocks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from em.engine.params import Array
from em.errors import DataError
from em.limits import MAX_ROWS
from em.models.kernels.products import CHUNK_ROWS

BLOCK_FEATURES = 2**19  # feature values in a block of complete rows
BLOCK_CELLS = 2**16  # cells in a block of rows with missing values
SCRATCH_FEATURES = 26  # The E-step's other arrays occupy about this many features per row.
MIN_BLOCK_ROWS = 32
MAX_CACHED_FEATURES = 2**21  # Up to this many feature values are computed once and cached.


@dataclass(frozen=True, eq=False)
class MissingPatterns:
    """The missing cells of a block whose rows have m each, with equal patterns adjacent."""

    columns: Array  # (m, patterns)
    first_rows: Array  # (patterns,)
    pattern: Array  # (rows,)

    @cached_property
    def cells(self) -> Array:
        """Each missing cell's index (m, rows) in the flattened (columns, rows) block."""
        row_count = len(self.pattern)
        return self.columns[:, self.pattern] * row_count + np.arange(row_count)


@dataclass(frozen=True, eq=False)
class BlockIndex:
    """Which rows make up a block."""

    number: int
    rows: slice | Array
    size: int
    gaps: MissingPatterns | None = None
    cache: dict[Hashable, Array] = field(default_factory=dict)

    @property
    def unit_weights(self) -> Array:
        return _make_unit_weights(self.size)


@dataclass(eq=False)
class Block:
    part: BlockIndex
    values: Array  # (runs or 1, columns, rows)
    weights: Array | None  # (runs or 1, rows)
    covariates: Array | None  # (runs or 1, terms, rows)
    cache_key: Hashable | None  # of its features; None if they are not cached

    def get_features(self, compute_features: Callable[[Array], Array]) -> Array:
        if self.cache_key is None:
            return compute_features(self.values)
        cache = self.part.cache
        if self.cache_key not in cache:
            cache[self.cache_key] = compute_features(self.values)
        return cache[self.cache_key]

    def select_runs(self, runs: Array) -> Block:
        return replace(
            self,
            values=select_tables(self.values, runs),
            weights=select_tables(self.weights, runs),
            covariates=select_tables(self.covariates, runs),
        )

    def select_columns(self, columns: slice) -> Block:
        """Return a block of some columns, with a feature cache of its own."""
        cache_key = None if self.cache_key is None else (self.cache_key, columns)
        return replace(self, values=self.values[:, columns], cache_key=cache_key)


@dataclass(frozen=True, eq=False)
class Rows:
    """One table, or a stack of tables with the same missing cells and other values or weights."""

    values: Array  # (tables or 1, columns, rows), NaN for a missing cell
    weights: Array | None  # (tables or 1, rows); None is all ones
    feature_count: int  # per row; it sets the size of a block
    pattern_column_count: int  # the leading columns by whose missing patterns rows are blocked
    covariates: Array | None = None  # (tables or 1, terms, rows)
    known_parts: list[BlockIndex] | None = None
    samples: dict[int, Rows] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.values.shape[-1]

    @cached_property
    def totals(self) -> Array:
        """The total weight of each table."""
        return np.array([self.count]) if self.weights is None else self.weights.sum(axis=-1)

    @property
    def frequencies(self) -> Array:
        return np.ones((1, self.count)) if self.weights is None else self.weights

    @property
    def has_correlations(self) -> bool:
        """Whether there are features for all products of the columns with missing patterns. Without
        them, rows with missing values cost about as much as complete ones."""
        count = self.pattern_column_count
        return self.feature_count > count * (count + 3) // 2

    def with_values(
        self, values: Array, weights: Array | None, covariates: Array | None = None
    ) -> Rows:
        """Return other rows for the same distribution."""
        return Rows(values, weights, self.feature_count, self.pattern_column_count, covariates)

    def with_feature_count(self, feature_count: int) -> Rows:
        """Return the same rows in blocks for a distribution with `feature_count` features."""
        if feature_count == self.feature_count:
            return self
        if feature_count not in self._by_feature_count:
            rows = replace(self, feature_count=feature_count, known_parts=None, samples={})
            self._by_feature_count[feature_count] = rows
        return self._by_feature_count[feature_count]

    @cached_property
    def _by_feature_count(self) -> dict[int, Rows]:
        return {}

    def with_weights(self, weights: Array) -> Rows:
        return replace(self, weights=weights, known_parts=self.parts, samples={})

    def take(self, indices: Array) -> Rows:
        return self._take(indices, _take_rows(self.weights, indices))

    def _take(self, indices: Array, weights: Array | None) -> Rows:
        values = self.values.take(indices, axis=-1)
        return self.with_values(values, weights, _take_rows(self.covariates, indices))

    # ---- Blocks

    def get_block(self, part: BlockIndex, tables: Array | None = None) -> Block:
        """Return the rows of `part` for runs on the given `tables`."""
        can_cache = len(self.values) == 1 and self.feature_count * self.count <= MAX_CACHED_FEATURES
        if "values" not in part.cache:
            part.cache["values"] = _take_rows(self.values, part.rows)
        return Block(
            part,
            select_tables(part.cache["values"], tables),
            _take_rows(select_tables(self.weights, tables), part.rows),
            _take_rows(select_tables(self.covariates, tables), part.rows),
            self.feature_count if can_cache else None,
        )

    @cached_property
    def parts(self) -> list[BlockIndex]:
        if self.known_parts is not None:
            return self.known_parts
        chunk_count = BLOCK_FEATURES // (self.feature_count + SCRATCH_FEATURES) // CHUNK_ROWS
        # An odd number of chunks keeps a block's columns from mapping to the same cache sets.
        size = CHUNK_ROWS * (chunk_count | 1)
        patterned = self.values[0, : self.pattern_column_count]
        if np.isnan(patterned.sum()):
            return _partition_by_pattern(np.isnan(patterned), size)
        return [
            BlockIndex(number, slice(begin, begin + size), min(size, self.count - begin))
            for number, begin in enumerate(range(0, self.count, size))
        ]

    # ---- Fewer rows, and more

    def collapse_duplicates(self) -> Rows:
        """Return each distinct row once, weighted by its frequency, in a canonical order."""
        ordered = self.take(self._compute_order())
        keys = ordered._get_keys()
        following, preceding = keys[:, 1:], keys[:, :-1]
        is_equal = (following == preceding) | (np.isnan(following) & np.isnan(preceding))
        first_rows = np.flatnonzero(np.r_[True, ~is_equal.all(axis=0)])
        weights = np.add.reduceat(ordered.frequencies, first_rows, axis=-1)
        return ordered._take(first_rows, None if (weights == 1).all() else weights)

    def subsample(self, size: int) -> Rows:
        """Return the whole table if it is small, or else `size` rows spread evenly through it.

        Neither depends on the order of the rows, or on whether duplicates came as weights.
        """
        if size not in self.samples:
            rows = self if self.count <= 2 * size else self._sample_systematically(size)
            self.samples[size] = rows.collapse_duplicates()
        return self.samples[size]

    def expand_frequencies(self) -> Rows:
        """Return each row as often as it occurs."""
        if self.weights is None:
            return self
        if self.totals[0] > MAX_ROWS:
            raise DataError(f"Simulation can use {MAX_ROWS:,} rows, counting their frequencies.")
        repeats = np.diff(np.r_[0, self.weights[0].cumsum()].round()).astype(int)
        return self._take(np.arange(self.count).repeat(repeats), None)

    def _sample_systematically(self, size: int) -> Rows:
        order = self._compute_order()
        ranks = (np.arange(size) + 0.5) * self.totals[0] / size
        if self.weights is not None:
            ranks = self.weights[0, order].cumsum().searchsorted(ranks)
        return self._take(order[ranks.astype(int)], None)

    def _get_keys(self) -> Array:
        """Return all that distinguishes the first table's rows, shape (any, rows)."""
        if self.covariates is None:
            return self.values[0]
        return np.concatenate([self.values[0], self.covariates[0]])

    def _compute_order(self) -> Array:
        """Return the row indices sorted along one oblique direction, so equal rows are adjacent.

        The low bits of each sort key hold its row index: sorting those in place takes half the
        memory of an argsort, and a third of the time.
        """
        keys = self._get_keys()
        projections = np.zeros(self.count)
        bits, index_mask = projections.view(np.int64), (1 << self.count.bit_length()) - 1
        slopes = np.random.default_rng(0).uniform(1, 2, (len(keys), 2))
        for begin in range(0, self.count, BLOCK_CELLS):
            chunk = slice(begin, begin + BLOCK_CELLS)
            for column, (slope, missing_offset) in zip(keys[:, chunk], slopes, strict=True):
                projections[chunk] += np.where(np.isnan(column), -missing_offset, slope * column)
            bits[chunk] = bits[chunk] & ~index_mask | np.arange(*chunk.indices(self.count))
        bits.sort()
        bits &= index_mask
        return bits


def stack_tables(tables: Sequence[Rows]) -> Rows:
    """Return collapsed tables as one stack. The shorter are padded with rows of zero weight."""
    length = max(table.count for table in tables)
    padded = [table.take(np.arange(length).clip(max=table.count - 1)) for table in tables]
    weights = [np.pad(table.frequencies[0], (0, length - table.count)) for table in tables]
    covariates = [table.covariates for table in padded if table.covariates is not None]
    return tables[0].with_values(
        np.concatenate([table.values for table in padded]),
        np.array(weights),
        np.concatenate(covariates) if covariates else None,
    )


def select_tables[A: (Array, Array | None)](stacked: A, tables: Array | None) -> A:
    """Return the `tables` of a stack. A stack of one serves every run as it is."""
    return stacked if stacked is None or tables is None or len(stacked) == 1 else stacked[tables]


@lru_cache(maxsize=64)
def _make_unit_weights(row_count: int) -> Array:
    weights = np.ones((1, row_count))
    weights.flags.writeable = False
    return weights


def _take_rows[A: (Array, Array | None)](array: A, rows: slice | Array) -> A:
    if array is None:
        return array
    return array[..., rows] if isinstance(rows, slice) else array.take(rows, axis=-1)


def _partition_by_pattern(missing_mask: Array, complete_size: int) -> list[BlockIndex]:
    """Return blocks whose rows have equally many missing cells, sorted by pattern."""
    missing_counts = missing_mask.sum(axis=0, dtype=np.uint16)
    order = np.lexsort((*np.packbits(missing_mask, axis=0), missing_counts))
    parts: list[BlockIndex] = []
    for m, rows in enumerate(np.split(order, np.bincount(missing_counts).cumsum()[:-1])):
        cells_per_row = max(len(missing_mask), m * m // 4)
        size = max(MIN_BLOCK_ROWS, BLOCK_CELLS // cells_per_row) if m else complete_size
        for begin in range(0, len(rows), size):
            indices = rows[begin : begin + size]
            patterns = _find_patterns(missing_mask[:, indices], m) if m else None
            parts.append(BlockIndex(len(parts), indices, len(indices), patterns))
    return parts


def _find_patterns(missing_mask: Array, m: int) -> MissingPatterns:
    is_new = np.r_[True, (missing_mask[:, 1:] != missing_mask[:, :-1]).any(axis=0)]
    columns = np.nonzero(missing_mask[:, is_new].T)[1].reshape(-1, m).T
    first_rows, pattern = np.flatnonzero(is_new), is_new.cumsum() - 1
    return MissingPatterns(np.ascontiguousarray(columns), first_rows, pattern)
