"""The schema of a model file, as docs/model-format.md describes it."""

from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    NonNegativeInt,
    model_validator,
)

from em.engine.cells import format_category
from em.engine.covariates import MAX_TERMS
from em.limits import MAX_DIAGONAL_COLUMNS
from em.preprocessing.categories import MAX_CATEGORIES

type ColumnName = str | int | float | bool


class Record(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class Header(Record):
    format: Literal["em-lab-model"]
    version: int


class ColumnRecord(Record):
    name: ColumnName
    used: bool
    position: NonNegativeInt = 0  # among the model's columns; ties keep the file's order
    scale: Literal["log", "arcsinh"] | None
    categories: list[str | int | FiniteFloat] | None = Field(max_length=MAX_CATEGORIES)

    @model_validator(mode="after")
    def validate_categories(self) -> Self:
        _require_unique("categories", list(map(format_category, self.categories or ())))
        return self


class CovariateRecord(Record):
    name: ColumnName
    categories: list[str] = Field(max_length=MAX_TERMS + 1)


class ModelDocument(Header):
    """Versions 1 and 2. The keys that version 2 added have defaults."""

    model: str
    options: dict[str, JsonValue]
    columns: list[ColumnRecord] = Field(min_length=1, max_length=MAX_DIAGONAL_COLUMNS)
    params: dict[str, JsonValue]
    names: list[str] | None
    order: dict[Literal["time", "sequence"], str | list[str]] | None = None
    groups: list[NonNegativeInt] | None = None
    covariates: list[CovariateRecord] = Field(default=[], max_length=MAX_TERMS)
    details: dict[str, JsonValue] = {}
    preparation: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def validate_references(self) -> Self:
        names = [column.name for column in self.columns]
        _require_unique("column names", names + [covariate.name for covariate in self.covariates])
        if not any(column.used for column in self.columns):
            raise ValueError("at least one column must be used")
        if self.groups and len(set(self.groups)) != max(self.groups) + 1:
            raise ValueError("groups must be numbered from 0, with none skipped")
        return self


def _require_unique(description: str, values: list[ColumnName]) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"the {description} must all differ")
