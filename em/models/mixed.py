"""A mixture for a table of measurements, counts, amounts, ratings and categories.

Within a component, the measurements are jointly Gaussian, and every other column is independent:
negative binomial for a count, zero-inflated for an amount, and multinomial for a category, with an
ordinal constraint for a rating. The used columns are stored in that order.
"""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import FiniteFloat, PositiveFloat, TypeAdapter

from em.engine.cells import describe_column, parse_counts, parse_floats, raise_for_invalid_cells
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.engine.params import Array
from em.errors import DataError
from em.models.categorical import Categorical
from em.models.gaussian import GaussianMixture
from em.models.mixture import MixtureModel
from em.models.negative_binomial import NegativeBinomial
from em.models.ordinal import Ordinal
from em.models.product import Factor, Product
from em.models.registry import register_model
from em.models.zero_inflated import ZeroInflated
from em.preprocessing.categories import encode_categorical_columns
from em.preprocessing.outliers import find_outlier_cells
from em.preprocessing.redundancy import is_binned_copy, sample_rows

ColumnType = Literal["measurement", "count", "amount", "rating", "category"]
CATEGORICAL_TYPES = ("rating", "category")


@dataclass(frozen=True)
class ColumnRecord:
    """How one used column is modelled. `Encoding.details["columns"]` holds one for each."""

    type: ColumnType
    position_scale: PositiveFloat = 1.0
    zero_inflated: ZeroInflated | None = None


COLUMN_RECORDS = TypeAdapter(list[ColumnRecord], config={"defer_build": True})


@register_model
@dataclass(frozen=True)
class MixedMixture(MixtureModel):
    """`k` groups for columns of several types.

    Attributes:
        covariance: The measurements' covariance model, as for `GaussianMixture`. It holds for
            the standardized columns.
        types: The type of some columns. By default a numeric column is a "measurement", and a
            text, boolean or categorical one a "category". An "amount" is log-normal, with a point
            mass at 0.
        spikes: For some measurements or amounts, the value that has a point mass.
    """

    title = "a mixture model for mixed columns"

    k: int = 2
    covariance: str = "diag"
    types: Mapping[Any, ColumnType] = field(default_factory=dict, hash=False)
    spikes: Mapping[Any, FiniteFloat] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._make_gaussian_model()  # validates `covariance`
        for name, column_type in self.types.items():
            if column_type not in get_args(ColumnType):
                raise DataError(
                    f"The type of {describe_column(name)} must be one of "
                    f"{', '.join(get_args(ColumnType))}, got {column_type!r}.",
                    parameter="types",
                    column=name,
                )
        for name, value in self.spikes.items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                message = f"The spike of {describe_column(name)} must be finite, got {value!r}."
                raise DataError(message, parameter="spikes", column=name)

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        frame = fit_input.frame
        for name in (self.types.keys() | self.spikes.keys()) - set(frame.columns):
            message = f"types or spikes names a {describe_column(name)}, which the table lacks."
            raise DataError(message, parameter="types", column=name)
        self.validate(frame)
        types = {name: self._get_type(column) for name, column in frame.items()}
        excluded = _find_uninformative_columns(fit_input, types)
        names = [name for name in types if name not in excluded]
        if not names:
            raise DataError("No chosen column has two different values. Choose other columns.")
        categorical = [name for name in names if types[name] in CATEGORICAL_TYPES]
        gaussian = [n for n in names if types[n] == "measurement" and n not in self.spikes]

        parts = []
        if gaussian:
            parts.append(
                self._make_gaussian_model().encode_data(_select_input_columns(fit_input, gaussian))
            )
        parts += [
            self._encode_single_column(_select_input_columns(fit_input, [name]), types[name])
            for name in names
            if name not in gaussian and name not in categorical
        ]
        if categorical:
            parts.append(encode_categorical_columns(_select_input_columns(fit_input, categorical)))
        return _concatenate_encodings(parts, frame, types, excluded)

    def validate(self, frame: pd.DataFrame) -> None:
        for name, column in frame.items():
            if self.types.get(name) == "count":
                parse_counts(column)
            elif self.types.get(name) == "amount":
                spike = self.spikes.get(name, 0)
                advice = f"An amount cannot be below {spike:g}. Correct it or empty the cell."
                raise_for_invalid_cells(parse_floats(column) < spike, column, advice)

    def make_distribution(self, encoding: Encoding) -> Product:
        records = read_column_records(encoding)
        gaussian_count = sum(r.type == "measurement" and not r.zero_inflated for r in records)
        categorical_start = len(records) - len(encoding.categories)
        factors = []
        if gaussian_count:
            own = encoding.select_columns(encoding.columns[:gaussian_count])
            gaussian = self._make_gaussian_model().make_distribution(own)
            factors.append(Factor(gaussian, slice(0, gaussian_count)))
        for index in range(gaussian_count, categorical_start):
            record, suffix = records[index], f"[{encoding.columns[index]}]"
            columns = slice(index, index + 1)
            if record.zero_inflated:
                zero_inflated = replace(record.zero_inflated, is_shared=len(records) == 1)
                factors.append(Factor(zero_inflated, columns, suffix))
            else:
                factors.append(Factor(NegativeBinomial(), columns, suffix, record.position_scale))
        if encoding.categories:
            own = encoding.select_columns(encoding.columns[categorical_start:])
            ratings = [i for i, r in enumerate(records[categorical_start:]) if r.type == "rating"]
            categorical = Ordinal(own, ratings) if ratings else Categorical(own)
            factors.append(Factor(categorical, slice(categorical_start, len(records))))
        return Product(factors)

    def describe_options(self) -> list[str]:
        types = set(self.types.values())
        phrases = {
            "a negative binomial distribution for each count": "count" in types,
            "a point mass for each column with a spike": "amount" in types or bool(self.spikes),
            "an adjacent-category logit for each rating": "rating" in types,
        }
        covariance_phrases = self._make_gaussian_model().describe_options()
        return [
            *(f"{phrase} in any measurements" for phrase in covariance_phrases),
            *(phrase for phrase, applies in phrases.items() if applies),
            "all other columns independent within a group",
        ]

    def _make_gaussian_model(self) -> GaussianMixture:
        return GaussianMixture(self.k, self.covariance, standardize=True)

    def _get_type(self, column: pd.Series) -> ColumnType:
        is_numeric = column.dtype.kind in "iufmMc" or column.name in self.spikes
        return self.types.get(column.name, "measurement" if is_numeric else "category")

    def _encode_single_column(self, fit_input: FitInput, column_type: ColumnType) -> EncodedData:
        """Encode a count, or a column with a point mass, in the table's own units."""
        (name,), weights = fit_input.frame.columns, fit_input.weights
        values = parse_floats(fit_input.frame[name]).copy()
        spike = self.spikes.get(name, 0)
        # The rows at a spike would make every other row look extreme.
        screened = values if column_type == "count" else np.where(values == spike, np.nan, values)
        outlier_rows = [] if fit_input.keep_outliers else find_outlier_cells(screened, weights)
        values[outlier_rows] = np.nan
        if column_type == "count":
            record = ColumnRecord(column_type, float(np.nanstd(np.sqrt(values))) or 1.0)
        else:
            zero_inflated = ZeroInflated.from_values(
                values, weights, float(spike), column_type == "amount"
            )
            record = ColumnRecord(column_type, zero_inflated=zero_inflated)
        encoding = replace(Encoding.make_identity(fit_input.frame), details={"record": record})
        cells = tuple((row, name) for row in outlier_rows)
        return EncodedData(encoding, values[None], outlier_cells=cells)


def read_column_records(encoding: Encoding) -> list[ColumnRecord]:
    """Return the validated record of each used column of a `MixedMixture`."""
    records = COLUMN_RECORDS.validate_python(encoding.details.get("columns"))
    factor_ranks = [
        2 if record.type in CATEGORICAL_TYPES else int(record != ColumnRecord("measurement"))
        for record in records
    ]
    has_categories = [name in encoding.categories for name in encoding.columns]
    if factor_ranks != sorted(factor_ranks) or has_categories != [r == 2 for r in factor_ranks]:
        raise DataError("details.columns does not match the model's columns.")
    return records


def _select_input_columns(fit_input: FitInput, names: list[Hashable]) -> FitInput:
    scales = {name: scale for name, scale in fit_input.scales.items() if name in names}
    return replace(fit_input, frame=fit_input.frame[names], scales=scales)


def _find_uninformative_columns(
    fit_input: FitInput, types: Mapping[Hashable, ColumnType]
) -> dict[Hashable, str]:
    """Return the reason for each column that is constant, or is a numeric column in bins."""
    frame, weights = fit_input.frame, fit_input.weights
    excluded: dict[Hashable, str] = {}
    rows = sample_rows(len(frame), None)[0]
    numeric: dict[Hashable, Array] = {}
    categorical: dict[Hashable, Array] = {}
    for name, column in frame.items():
        if types[name] in CATEGORICAL_TYPES:
            codes = pd.factorize(column)[0]
            values, same_type = np.where(codes < 0, np.nan, codes), categorical
        else:
            values, same_type = parse_floats(column), numeric
        observed = values[~np.isnan(values) & (weights is None or weights > 0)]
        if not len(observed):
            excluded[name] = "it is empty"
        elif observed.min() == observed.max():
            excluded[name] = "it is the same in every row"
        else:
            same_type[name] = values[rows].copy()
    for name, codes in categorical.items():
        for source, values in numeric.items():
            if is_binned_copy(codes, values):
                excluded[name] = f"it can be worked out from {describe_column(source)}"
                break
    return excluded


def _concatenate_encodings(
    parts: list[EncodedData],
    frame: pd.DataFrame,
    types: Mapping[Hashable, ColumnType],
    excluded: Mapping[Hashable, str],
) -> EncodedData:
    """Join the encodings of disjoint sets of the columns of `frame`."""
    encodings = [part.encoding for part in parts]
    records = [
        encoding.details.get("record") or ColumnRecord(types[name])
        for encoding in encodings
        for name in encoding.columns
    ]
    details = {k: v for each in encodings for k, v in each.details.items() if k != "record"}
    encoding = Encoding(
        inputs=tuple(frame.columns),
        columns=tuple(name for each in encodings for name in each.columns),
        centre=np.concatenate([each.centre for each in encodings]),
        spread=np.concatenate([each.spread for each in encodings]),
        steps=np.concatenate([each.steps for each in encodings]),
        scales=encodings[0].scales,
        categories=encodings[-1].categories,
        details=details | {"columns": [asdict(record) for record in records]},
    )
    values = np.concatenate([part.values for part in parts])
    cells = [cell for part in parts for cell in (*part.outlier_rows.items(), *part.outlier_cells)]
    for row, name in cells:
        if name in encoding.columns:
            values[encoding.columns.index(name), row] = np.nan
    reasons = {name: reason for part in parts for name, reason in part.excluded_columns.items()}
    return EncodedData(encoding, values, {**excluded, **reasons}, outlier_cells=tuple(cells))
