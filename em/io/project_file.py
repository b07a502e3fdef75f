"""Project files: a table, its settings, its group names and its fitted model in one ZIP archive.

docs/projects.md describes the format.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from em.analysis.base import Analysis
from em.analysis.estimation import Estimate
from em.analysis.final_fit import get_covariates
from em.analysis.notices import Notice
from em.analysis.pipeline import run_analysis
from em.analysis.spec import AnalysisSpec
from em.data import Table
from em.data.reading import limits
from em.data.reading.typed_files import read_arrow_table
from em.engine.fitting import fit as fit_model
from em.engine.predictor import Predictor
from em.engine.progress import Progress
from em.engine.result import Fit
from em.errors import DataError
from em.io.model_file import File, parse_model, serialize_model
from em.io.project_schema import CellsRecord, Header, Manifest, TableRecord
from em.version import __version__

VERSION = 1
EXTENSION = "emlab"
MANIFEST_MEMBER = "em-lab-project.json"
TABLE_MEMBER = "table.parquet"
MODEL_MEMBER = "model.json"
PARAMETER_TOLERANCE = 1e-6
"""The relative difference between parameters that is put down to another computer's rounding."""
_CELL_FIELDS = ("original_cells", "coded_cells")
_DAMAGED_MESSAGE = "This project file is damaged. Save the project again."


@dataclass(frozen=True, eq=False)
class Project:
    """The contents of a project file. `restore_analysis` turns it into an `Analysis`."""

    table: Table
    spec: AnalysisSpec
    model: Predictor
    summary: str
    names: tuple[str, ...]
    colour_indices: tuple[int, ...]


def save_project(analysis: Analysis, file: File) -> None:
    """Write `analysis`, with every row and column of its table, to a path or a binary `file`."""
    content = serialize_project(analysis)
    if isinstance(file, str | PathLike):
        Path(file).write_bytes(content)
    else:
        file.write(content)


def load_project(file: File, *, progress: Progress | None = None) -> Analysis:
    """Return the analysis that was saved in a path or a binary `file`.

    Args:
        file: A project file.
        progress: Called as `progress(fraction, text)`. It may raise to cancel.

    Raises:
        DataError: If the file is not a project, is damaged or exceeds a limit.
    """
    if isinstance(file, str | PathLike):
        with Path(file).open("rb") as opened:
            return load_project(opened, progress=progress)
    return restore_analysis(parse_project(file.read(limits.MAX_FILE_BYTES + 1)), progress)


def is_project_file(content: bytes) -> bool:
    """Return whether `content` begins with a project's manifest, even if it is truncated."""
    name_offset = 30  # The size of a ZIP member's fixed header.
    if content.startswith(MANIFEST_MEMBER.encode(), name_offset):
        return True
    try:
        return MANIFEST_MEMBER in zipfile.ZipFile(io.BytesIO(content)).namelist()
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        return False


def serialize_project(analysis: Analysis) -> bytes:
    """Return the content of the file that `save_project` writes."""
    table = analysis.table.source or analysis.table
    manifest = Manifest(
        format="em-lab-project",
        version=VERSION,
        written_by=f"EM Lab {__version__}",
        table=_describe_table(table),
        spec=analysis.inputs.spec,
        summary=analysis.summary,
        names=analysis.custom_names,
        colour_indices=analysis.colour_indices,
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST_MEMBER, manifest.model_dump_json(exclude_defaults=True))
        archive.writestr(MODEL_MEMBER, serialize_model(analysis.fit))
        archive.writestr(TABLE_MEMBER, _serialize_frame(table.frame), zipfile.ZIP_STORED)
    if buffer.tell() > limits.MAX_FILE_BYTES:
        raise DataError("The project would be over the limit of 200 MB. Remove columns or rows.")
    return buffer.getvalue()


def parse_project(content: bytes) -> Project:
    """Invert `serialize_project`, without fitting anything."""
    limits.check_file_size(len(content))
    if not is_project_file(content):
        raise DataError(f"This is not a project saved by EM Lab. Choose its .{EXTENSION} file.")
    manifest_json, model_json, parquet = _read_members(content)
    try:
        if not 1 <= Header.model_validate_json(manifest_json).version <= VERSION:
            raise DataError("This project was saved by a newer EM Lab. Update EM Lab to open it.")
        manifest = Manifest.model_validate_json(manifest_json)
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"])) or MANIFEST_MEMBER
        raise DataError(f"{_DAMAGED_MESSAGE} “{location:.80}” is not valid.") from None
    model = parse_model(model_json)
    if manifest.spec.mode is None:
        raise DataError(f"{_DAMAGED_MESSAGE} Its settings name no mode.")
    if {len(manifest.names), len(manifest.colour_indices)} - {0, model.group_count}:
        raise DataError(f"{_DAMAGED_MESSAGE} Its names or colours do not match its groups.")
    digest = hashlib.sha256(manifest.table.model_dump_json().encode() + parquet).hexdigest()
    table = _build_table(manifest.table, _parse_frame(parquet), digest)
    return Project(
        table, manifest.spec, model, manifest.summary, manifest.names, manifest.colour_indices
    )


def restore_analysis(project: Project, progress: Progress | None = None) -> Analysis:
    """Return the project's answer.

    Repeating the analysis recovers the animation and the comparison of models. If it ends at
    another model, as it may in a later version, the saved model replaces that one.
    """
    analysis = run_analysis(project.table, project.spec, progress=progress)
    if not _has_same_parameters(analysis.fit, project.model):
        analysis = _substitute_saved_model(analysis, project)
    return replace(analysis, custom_names=project.names, colour_indices=project.colour_indices)


def _has_same_parameters(fit: Fit, saved: Predictor) -> bool:
    def describe(model: Predictor) -> tuple[object, ...]:
        shapes = {name: values.shape for name, values in model.params.items()}
        return type(model.model), model.columns, dict(model.scales), model.component_groups, shapes

    return describe(fit) == describe(saved) and all(
        np.abs(values - fit.params[name]).max(initial=0)
        <= PARAMETER_TOLERANCE * np.abs(values).max(initial=0)
        for name, values in saved.params.items()
    )


def _substitute_saved_model(analysis: Analysis, project: Project) -> Analysis:
    """Return the saved model on the rows of `analysis`, whose comparisons no longer apply."""
    saved, inputs = project.model, analysis.inputs
    covariates = get_covariates(inputs) if saved.encoding.design else None
    arguments = analysis.fit.get_fit_arguments()
    arguments.update(scales=saved.scales, covariates=covariates)
    fit = fit_model(saved.model, start=dict(saved.params), max_iter=0, **arguments)
    fit = replace(fit, converged=True, component_groups=saved.component_groups)
    spec = inputs.spec.replace(group_count=saved.group_count, selected_group_count=None)
    text = (
        "This is the model saved in the project; a new search would end at another. "
        f"Its headline was: {project.summary}"
    )
    return type(analysis)(
        inputs=replace(inputs, spec=spec),
        estimate=Estimate(fit),
        extra_notices=(Notice(text, is_important=True),),
    )


def _read_members(content: bytes) -> list[bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = list(map(archive.getinfo, (MANIFEST_MEMBER, MODEL_MEMBER, TABLE_MEMBER)))
            limits.check_unpacked_size(sum(member.file_size for member in members))
            if {member.compress_type for member in members} - {0, zipfile.ZIP_DEFLATED}:
                raise DataError(_DAMAGED_MESSAGE)
            # A size argument bounds the decompression when a header understates `file_size`.
            return [archive.open(member).read(member.file_size + 1) for member in members]
    except DataError:
        raise
    except zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError:
        raise DataError(_DAMAGED_MESSAGE) from None


def _serialize_frame(frame: pd.DataFrame) -> bytes:
    # Parquet has no column of mixed types.
    mixed_columns = [
        name
        for name, column in frame.items()
        if pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    ]
    return frame.astype(dict.fromkeys(mixed_columns, "str")).to_parquet(
        index=False, compression="zstd"
    )


def _parse_frame(parquet: bytes) -> pd.DataFrame:
    arrow_table = read_arrow_table(parquet)
    names = arrow_table.column_names
    if len(set(names)) < len(names) or any(map(pa.types.is_nested, arrow_table.schema.types)):
        raise DataError(f"{_DAMAGED_MESSAGE} Its table has repeated names or nested columns.")
    return arrow_table.replace_schema_metadata().to_pandas()


def _describe_table(table: Table) -> TableRecord:
    fields = {name: getattr(table, name) for name in TableRecord.model_fields}
    for name in _CELL_FIELDS:
        fields[name] = {column: _describe_cells(cells) for column, cells in fields[name].items()}
    if table.truth is not None:
        fields["truth"] = {name: np.asarray(value).tolist() for name, value in table.truth.items()}
    return TableRecord(**fields)


def _describe_cells(cells: pd.Series) -> CellsRecord:
    values = [cell if isinstance(cell, int | float) else str(cell) for cell in cells.tolist()]
    return CellsRecord(rows=cells.index.tolist(), values=list(values))


def _build_table(record: TableRecord, frame: pd.DataFrame, digest: str) -> Table:
    fields = dict(record)
    for name in _CELL_FIELDS:
        fields[name] = _build_cells(fields[name], frame)
    if record.truth is not None:
        try:
            fields["truth"] = {name: np.array(value, float) for name, value in record.truth.items()}
        except TypeError, ValueError:
            raise DataError(f"{_DAMAGED_MESSAGE} “table.truth” is not valid.") from None
    return Table(frame, digest, **fields)


def _build_cells(records: Mapping[str, CellsRecord], frame: pd.DataFrame) -> dict[str, pd.Series]:
    for column, record in records.items():
        is_in_table = column in frame and max(record.rows, default=0) < len(frame)
        if not is_in_table or not len(set(record.rows)) == len(record.rows) == len(record.values):
            raise DataError(f"{_DAMAGED_MESSAGE} It lists cells that its table does not have.")
    return {column: pd.Series(record.values, record.rows) for column, record in records.items()}
