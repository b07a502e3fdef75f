"""The schema of a project file's manifest, as docs/projects.md describes it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt

from em.analysis.spec import AnalysisSpec
from em.data import Mode, Selection
from em.data.metadata import ColumnMetadata, MissingCode, Reading
from em.data.table import Origin
from em.limits import MAX_GROUPS


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Header(Record):
    format: Literal["em-lab-project"]
    version: int


class CellsRecord(Record):
    """Some cells of one column. `rows` count from 0."""

    rows: list[NonNegativeInt]
    values: list[str | int | float | bool | None]


class TableRecord(Record):
    """The fields of a `Table` other than its frame."""

    name: str
    origin: Origin = "upload"
    notes: tuple[str, ...] = ()
    description: str = ""
    credit: str = ""
    link: dict[str, str] = {}
    truth: dict[str, JsonValue] | None = None
    selections: dict[Mode, Selection] = {}
    reading: Reading | None = None
    metadata: dict[str, ColumnMetadata] = {}
    missing_codes: dict[str, tuple[MissingCode, ...]] = {}
    suspected_codes: dict[str, tuple[MissingCode, ...]] = {}
    original_cells: dict[str, CellsRecord] = {}
    coded_cells: dict[str, CellsRecord] = {}


class Manifest(Header):
    written_by: str
    table: TableRecord
    spec: AnalysisSpec
    summary: str
    names: tuple[str, ...] = Field(default=(), max_length=MAX_GROUPS)
    colour_indices: tuple[NonNegativeInt, ...] = Field(default=(), max_length=MAX_GROUPS)
