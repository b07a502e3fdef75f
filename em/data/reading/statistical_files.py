"""SPSS, Stata and SAS files, through pyreadstat."""

import io
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from em.data.metadata import ColumnMetadata, MissingCode
from em.data.reading import limits
from em.data.reading.columns import Column
from em.data.reading.formats import FileFormat
from em.data.reading.grid import Cells
from em.data.reading.typed_files import TypedTable, convert_arrow_column
from em.data.series import downcast_integers, is_numeric
from em.errors import DataError

_READERS: dict[str, tuple[str, Any]] = {
    "spss": ("SPSS", pyreadstat.read_sav),
    "stata": ("Stata", pyreadstat.read_dta),
    "sas": ("SAS", pyreadstat.read_sas7bdat),
    "xport": ("SAS transport", pyreadstat.read_xport),
}
_MIN_RATING_LEVELS = 3


def read_statistical_file(data: bytes, file_format: FileFormat) -> TypedTable:
    """Read the variables with their labels. User-defined missing values are declared as codes."""
    title, read = _READERS[file_format]
    options = {"user_missing": True} if file_format == "spss" else {}
    try:
        _, header = read(io.BytesIO(data), metadataonly=True)
        limits.check_declared_shape(header.number_rows or 0, header.number_columns)
        # Some files do not declare their length, so stop one row past the limits.
        row_bytes = limits.BYTES_PER_NUMBER * max(header.number_columns, 1)
        row_limit = min(limits.MAX_ROWS, limits.MAX_UNPACKED_BYTES // row_bytes) + 1
        frame, header = read(io.BytesIO(data), row_limit=row_limit, **options)
    except DataError:
        raise
    except pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError:
        raise DataError(
            f"The {title} file is damaged or has a password. Export it again."
        ) from None
    limits.check_declared_shape(*frame.shape)
    label_set_counts = Counter(repr(labels) for labels in header.variable_value_labels.values())
    columns = []
    for name, values in frame.items():
        column = convert_arrow_column(pa.chunked_array([pa.array(values, from_pandas=True)]))
        labels = header.variable_value_labels.get(name, {})
        if isinstance(column, Cells) and labels:
            column = convert_arrow_column(pa.chunked_array([pa.array(values.replace(labels))]))
        elif isinstance(column, Column) and is_numeric(column.values):
            metadata = ColumnMetadata(
                description=header.column_names_to_labels.get(name) or "",
                value_labels={float(k): v for k, v in labels.items() if not isinstance(k, str)},
                declared_codes=_list_codes(column.values, header.missing_ranges.get(name, [])),
            )
            is_ordered = header.variable_measure.get(name) in ("ordinal", "scale")
            is_ordered |= label_set_counts[repr(labels)] > 1
            column = _apply_value_labels(column.values, metadata, is_ordered)
        columns.append(column)
    return TypedTable(list(frame.columns), columns)


def _list_codes(values: pd.Series, ranges: list[Mapping[str, float]]) -> tuple[MissingCode, ...]:
    """Return the distinct `values` that lie in the user-defined missing `ranges`."""
    is_code = np.zeros(len(values), dtype=bool)
    for bounds in ranges:
        is_code |= values.between(bounds["lo"], bounds["hi"]).to_numpy()
    return tuple(sorted(values[is_code].unique().tolist()))


def _apply_value_labels(values: pd.Series, metadata: ColumnMetadata, is_ordered: bool) -> Column:
    """Replace the numbers of a fully labelled nominal variable by their labels."""
    numbers = downcast_integers(values.to_numpy())
    levels = set(values.dropna().unique().tolist()) - set(metadata.declared_codes)
    if not levels or not levels <= set(metadata.value_labels):
        return Column(numbers, metadata=metadata)
    if is_ordered and len(levels) >= _MIN_RATING_LEVELS:
        reason = "The file gives it ordered, labelled values."
        return Column(
            numbers, metadata=replace(metadata, declared_type="rating", type_reason=reason)
        )
    labels = {code: f"{code:g}" for code in map(float, metadata.declared_codes)}
    labels |= metadata.value_labels
    metadata = replace(
        metadata,
        declared_type="category",
        type_reason="The file labels each of its values.",
        declared_codes=tuple(labels[float(code)] for code in metadata.declared_codes),
    )
    return Column(values.map(labels).astype("str"), numbers.dropna().astype(object), [], metadata)
