"""Parquet and FCS files, whose columns already have names and types."""

import io
import re
import struct
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from em.data.metadata import STORED_DURATION, ColumnMetadata
from em.data.reading import limits
from em.data.reading.columns import Column
from em.data.reading.grid import Cells
from em.data.reading.header import ROW_LABEL_NAME
from em.errors import DataError

_ARROW_ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError)
_DAMAGED_PARQUET_MESSAGE = "The Parquet file is damaged. Export it again."
_BATCH_ROWS = 8192
_MAX_EXACT_INTEGER = 1e15


@dataclass(frozen=True)
class TypedTable:
    """The columns of a typed file. Text columns are `Cells`, which have yet to be parsed."""

    names: list[str]
    columns: list[Cells | Column]
    notes: list[str] = field(default_factory=list)


def read_parquet(data: bytes) -> TypedTable:
    table = read_arrow_table(data)
    names = [re.sub("^__index_level_.*", ROW_LABEL_NAME, name) for name in table.column_names]
    try:
        return TypedTable(names, [convert_arrow_column(column) for column in table.columns])
    except _ARROW_ERRORS:
        raise DataError(_DAMAGED_PARQUET_MESSAGE) from None


def read_arrow_table(data: bytes) -> pa.Table:
    """Decode a Parquet file, checking the size limits as it is unpacked."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        metadata = file.metadata
        limits.check_declared_shape(metadata.num_rows, metadata.num_columns)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_unpacked_size(sum(group.total_byte_size for group in row_groups))
        batches, byte_count = [], 0
        for batch in file.iter_batches(batch_size=_BATCH_ROWS):
            limits.check_unpacked_size(byte_count := byte_count + batch.nbytes)
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema_arrow)
        table.validate(full=True)
    except DataError:
        raise
    except _ARROW_ERRORS:
        raise DataError(_DAMAGED_PARQUET_MESSAGE) from None
    return table


def read_fcs(data: bytes) -> TypedTable:
    """Read the first data set of a flow cytometry file, on a linear scale and uncompensated."""
    import flowio

    try:
        with warnings.catch_warnings(action="ignore"):
            header = flowio.FlowData(io.BytesIO(data), only_text=True, nextdata_offset=0)
            limits.check_declared_shape(header.event_count, header.channel_count)
            file = flowio.FlowData(io.BytesIO(data), ignore_offset_error=True, nextdata_offset=0)
            events = np.asfortranarray(file.as_array())
    except DataError:
        raise
    except flowio.exceptions.FlowIOException, ValueError, LookupError, EOFError, struct.error:
        raise DataError(
            "The FCS file is damaged or of a rare kind. Export it as FCS 3.1."
        ) from None
    names, columns = [], list[Cells | Column]()
    for index, (channel, stain) in enumerate(zip(file.pnn_labels, file.pns_labels, strict=True)):
        names.append(_name_channel(channel, stain.strip()))
        metadata = ColumnMetadata("measurement", "A channel of the cytometer.")
        if index == file.time_index or channel.startswith("HDR-"):
            metadata = ColumnMetadata(
                exclusion_reason="It describes the acquisition, not the cell."
            )
        columns.append(Column(pd.Series(events[:, index]), metadata=metadata))
    notes = []
    if {"spill", "spillover"} & set(file.text):
        notes.append("The file's compensation matrix was not applied.")
    if int(file.text.get("nextdata", 0)):
        notes.append("Only the first of the file's data sets was read.")
    return TypedTable(names, columns, notes)


def _name_channel(channel: str, stain: str) -> str:
    if not stain:
        return channel
    return stain if channel in stain else f"{stain} ({channel})"


def convert_arrow_column(column: pa.ChunkedArray) -> Cells | Column:
    """Return numbers, timestamps and durations as a finished column, and the rest as text."""
    arrow_type = column.type
    if pa.types.is_integer(arrow_type):
        if not pc.any(pc.greater(pc.abs(_cast_to_float(column)), _MAX_EXACT_INTEGER)).as_py():
            return Column(pd.Series(column.cast(pa.int64()).to_numpy()))
    elif pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        return Column(pd.Series(np.asarray(_cast_to_float(column))))
    elif pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return Column(pd.Series(column.to_pandas(date_as_object=False)))
    elif pa.types.is_duration(arrow_type):
        return Column(column.to_pandas() / pd.Timedelta(minutes=1), metadata=STORED_DURATION)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.chunked_array([cells], pa.string())
    return Cells(pc.utf8_trim_whitespace(text.fill_null("")))


def _cast_to_float(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast through text where a direct cast would turn 0.1 into 0.10000000149."""
    is_inexact = pa.types.is_float32(column.type) or pa.types.is_decimal(column.type)
    return (column.cast(pa.string()) if is_inexact else column).cast(pa.float64(), safe=False)
