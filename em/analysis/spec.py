"""What to analyse and how: a JSON value that holds no data."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, ValidationError

from em.data import CoinLayout, Mode, Preparation
from em.errors import DataError
from em.limits import MAX_GROUPS

type Role = Literal[
    "indicator",
    "covariate",
    "outcome",
    "label",
    "id",
    "time",
    "sequence",
    "frequency",
    "sampling_weight",
    "exposure",
    "ignored",
]
type Scale = Literal["log", "arcsinh"]
type Acceleration = Literal["auto", "none", "aitken", "newton", "squarem", "anderson", "px"]
type GroupCount = Annotated[int, Field(ge=1, le=MAX_GROUPS)]

UNFITTED_ROLES = ("outcome", "label", "id", "ignored")
MAX_SEED = 2**63 - 1


class JsonRecord(BaseModel):
    """An immutable, hashable JSON object whose invalid fields raise DataError."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            parameter = str(first["loc"][0])
            message = f"{parameter} is not valid. {first['msg']}, got {first['input']!r:.60}."
            raise DataError(message, parameter=parameter, value=first["input"]) from None

    def __eq__(self, other: object) -> bool:
        # The order of `roles` is the order of the fitted columns, so dict equality is too weak.
        return isinstance(other, type(self)) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __repr_args__(self) -> Any:
        defaults = type(self).model_fields
        return [(name, value) for name, value in self if value != defaults[name].default]

    def replace(self, **changes: Any) -> Self:
        return type(self)(**dict(self) | changes)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise DataError(f"The settings are not valid. {error.errors()[0]['msg']}.") from None


class Start(JsonRecord):
    """One run in place of the search.

    Attributes:
        values: Some or all parameters by name. With none, the start is a random guess.
        scales: The scales that `values` are on.
        is_textbook: Whether it is an example's own start, which needs no comment.
    """

    values: dict[str, JsonValue] = {}
    scales: dict[str, Scale] = {}
    is_textbook: bool = False


class AnalysisSpec(JsonRecord):
    """The settings of an analysis. None leaves a setting to the defaults.

    docs/python.md describes each field.
    """

    mode: Mode | None = None
    roles: dict[str, Role] = {}
    group_count: GroupCount | Literal["auto"] | None = None
    selected_group_count: GroupCount | None = None
    """What the automatic choice gave. While `group_count` equals it, the choice stays automatic."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)

    # ---- Columns and rows
    preparation: Preparation | None = None
    scales: dict[str, Scale] = {}
    try_log: bool | None = None
    keep_outliers: bool = False
    use_censoring: bool = True

    # ---- The model
    model: str | None = None
    model_options: dict[str, JsonValue] = {}
    shape: str | None = None
    heavy_tails: bool = False
    coin_layout: CoinLayout | None = None
    equal_weights: bool | None = None
    overdispersed: bool | None = None
    emission: str | None = None
    copula: bool | None = None
    monte_carlo: bool | None = None
    draw_count: int | None = Field(default=None, ge=1)
    known_covariance: tuple[tuple[FiniteFloat, ...], ...] | Literal[False] | None = None

    # ---- The run
    start: Start | None = None
    iterations: int | None = Field(default=None, ge=0)
    accelerate: Acceleration = "auto"

    @property
    def fixed_group_count(self) -> int | None:
        """The number of groups that the user chose; None if it is to be chosen automatically."""
        if self.group_count in ("auto", self.selected_group_count):
            return None
        return self.group_count if isinstance(self.group_count, int) else None

    def with_defaults(self, **defaults: Any) -> Self:
        """Return the spec with each field of `defaults` filled in where it is None."""
        return self.replace(**{k: v for k, v in defaults.items() if getattr(self, k) is None})
