"""A table with its provenance, and a selection of its columns for one mode."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Literal, Self, cast, get_args

import numpy as np
import pandas as pd

from em.data.coins import CoinLayout
from em.data.kinds import InferredType, infer_column_types
from em.data.metadata import ColumnMetadata, ColumnType, MissingCode, Reading

if TYPE_CHECKING:
    from em.data.preparation import Preparation

type Mode = Literal["coins", "counts", "missing", "clusters", "survey", "sequences"]
type Origin = Literal["upload", "paste", "example", "generated", "drawn"]

MODES: tuple[Mode, ...] = get_args(Mode.__value__)
MODE_TITLES: dict[Mode, str] = {
    "coins": "Coins",
    "counts": "Counts",
    "missing": "Missing values",
    "clusters": "Clusters",
    "survey": "Survey answers",
    "sequences": "Sequences",
}


@dataclass(frozen=True)
class Selection:
    """The columns that have a role in a fit. `columns` are the indicators."""

    columns: tuple[str, ...]
    frequency: str | None = None
    label: str | None = None
    time: str | None = None
    sequence: str | None = None
    coins: CoinLayout | None = None
    emission: str = "gaussian"
    covariates: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    sampling_weight: str | None = None
    exposure: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and named columns, with a note on everything excluded or reinterpreted.

    Tables are equal when their digests are, so a table can be part of a cache key.

    Attributes:
        frame: Numeric columns hold NaN for a missing value. IDs, text dates and toss sequences
            stay text. The index counts from 0.
        link: Query parameters that restore an example or a generated table.
        truth: The parameters that generated the rows, named and shaped like the model's.
        selections: Known selections by mode, best mode first. They replace the detected ones.
        metadata: What the file or the user states about each column.
        original_cells: By column and row index, the content of reinterpreted cells such as `<50`.
        missing_codes: By column, the codes that count as missing values.
        coded_cells: By column and row index, the codes that were replaced by missing values.
        suspected_codes: By column, values that were kept but may be missing-value codes.
        source: For a prepared table, the table as it was read.
        preparation: For a prepared table, the changes that were applied to `source`.
        unfiltered: After row filters, the table with all its rows.
        source_rows: After row filters, each row's index in `unfiltered`.
    """

    frame: pd.DataFrame = field(repr=False)
    digest: str = field(repr=False)
    name: str
    origin: Origin = "upload"
    notes: tuple[str, ...] = ()
    description: str = ""
    credit: str = ""
    link: Mapping[str, str] = field(default_factory=dict)
    truth: Mapping[str, np.ndarray] | None = field(default=None, repr=False)
    selections: Mapping[Mode, Selection] = field(default_factory=dict, repr=False)
    reading: Reading | None = field(default=None, repr=False)
    metadata: Mapping[str, ColumnMetadata] = field(default_factory=dict, repr=False)
    original_cells: Mapping[str, pd.Series] = field(default_factory=dict, repr=False)
    missing_codes: Mapping[str, tuple[MissingCode, ...]] = field(default_factory=dict)
    coded_cells: Mapping[str, pd.Series] = field(default_factory=dict, repr=False)
    suspected_codes: Mapping[str, tuple[MissingCode, ...]] = field(default_factory=dict, repr=False)
    source: Table | None = field(default=None, repr=False)
    preparation: Preparation | None = field(default=None, repr=False)
    unfiltered: Table | None = field(default=None, repr=False)
    source_rows: np.ndarray | None = field(default=None, repr=False)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, origin: Origin = "drawn", **fields: Any) -> Self:
        """Wrap a DataFrame. The digest covers every cell and column name."""
        frame = frame.reset_index(drop=True).rename(columns=str)
        digest = hashlib.sha256(repr((name, list(frame.columns))).encode())
        digest.update(pd.util.hash_pandas_object(frame).to_numpy().tobytes())
        return cls(frame, digest.hexdigest(), name, origin, **fields)

    def get_metadata(self, column: str) -> ColumnMetadata:
        return self.metadata.get(column) or ColumnMetadata()

    @cached_property
    def inferred_types(self) -> dict[str, InferredType]:
        """Each column's type, with the reason."""
        return infer_column_types(self.frame, self.metadata)

    @cached_property
    def kinds(self) -> dict[str, ColumnType]:
        """Each column's type."""
        return {name: inferred.type for name, inferred in self.inferred_types.items()}

    @property
    def original(self) -> pd.DataFrame:
        """The frame for downloads, with codes and reinterpreted cells restored."""
        restored = self.frame.copy(deep=False)
        for name, cells in self.coded_cells.items():
            restored[name] = restored[name].fillna(cells)
        for name, cells in self.original_cells.items():
            values = restored[name].to_numpy(dtype=object, copy=True)
            values[cells.index] = cells.to_numpy(dtype=object)
            restored[name] = pd.Series(values, dtype=object)
        return restored

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def cache_per_table[F: Callable[..., Any]](function: F) -> F:
    """Cache a function's results on its `table` argument, so that they are freed with the table."""

    @wraps(function)
    def call_cached(table: Table, *args: Hashable) -> Any:
        key = (function, args)
        if key not in table._cache:
            table._cache[key] = function(table, *args)
        return table._cache[key]

    return cast(F, call_cached)
