"""From a user's arguments to a problem that is ready to fit, with any number of components."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.cells import MAX_COUNT, Data, parse_floats, raise_for_invalid_cells, to_frame
from em.engine.covariates import CovariateDesign
from em.engine.model import EncodedData, FitInput, Model, Observations
from em.engine.params import Array
from em.engine.predictor import encode_sequence_ids
from em.engine.problem import Problem
from em.errors import DataError
from em.limits import MAX_ROWS


@dataclass(frozen=True, eq=False)
class PreparedData:
    """A table bound to a model.

    Attributes:
        sampling_weights: Shape (rows,), with mean 1. `fit_input.weights` includes them.
        outlier_rows, empty_rows: The indices of the rows that are not fitted.
        all_rows: Every input row at its own index, for memberships.
        problem: The rows that are fitted.
        offset: The table's log-likelihood less the one that `problem.step` returns.
    """

    model: Model
    fit_input: FitInput
    encoded: EncodedData
    sequences: Array | None
    covariates: pd.DataFrame | None
    sampling_weights: Array | None
    outlier_rows: Array
    empty_rows: Array
    all_rows: Problem
    problem: Problem
    offset: float

    def with_k(self, k: int) -> PreparedData:
        return replace(
            self,
            model=self.model.with_options(k=k),
            all_rows=self.all_rows.with_k(k),
            problem=self.problem.with_k(k),
        )


def prepare_data(
    model: Model,
    data: Data,
    weights: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    scales: Mapping[Any, str] | None = None,
    keep_wild: bool = False,
    exposure: ArrayLike | None = None,
    covariates: Data | None = None,
    sampling_weights: ArrayLike | None = None,
) -> PreparedData:
    """Validate, encode and bind. The arguments are those of `em.fit`."""
    frame = to_frame(data)
    _validate_size(frame, model)
    if exposure is not None:
        frame = _append_exposure(frame, exposure, model)
    frequencies = validate_frequencies(weights, len(frame))
    sampling = normalize_sampling_weights(sampling_weights, frequencies, len(frame))
    if sampling is not None:
        frequencies = sampling if frequencies is None else sampling * frequencies
    used_scales = {name: scale for name, scale in (scales or {}).items() if name in frame.columns}
    fit_input = FitInput(frame, frequencies, used_scales, keep_wild, exposure is not None)
    encoded = model.encode_data(fit_input)
    model.validate(frame)

    observations = Observations(
        encoded.values, frequencies, encode_sequence_ids(sequences, len(frame))
    )
    covariate_frame = None if covariates is None else _validate_covariates(covariates, frame)
    if covariate_frame is not None:
        design = CovariateDesign.from_frame(covariate_frame)
        encoded = replace(encoded, encoding=replace(encoded.encoding, design=design))
        observations = replace(observations, covariates=design.encode(covariate_frame))

    bound = model.bind(encoded.encoding, observations)
    outlier_rows = np.array(sorted(encoded.outlier_rows), int)
    empty_rows = np.flatnonzero(bound.empty_mask)
    problem = bound.drop_unused_rows(outlier_rows)
    log_jacobian = _sum_log_jacobians(encoded, frequencies, np.append(outlier_rows, empty_rows))
    return PreparedData(
        model=model,
        fit_input=fit_input,
        encoded=encoded,
        sequences=None if sequences is None else np.asarray(sequences),
        covariates=covariate_frame,
        sampling_weights=sampling,
        outlier_rows=outlier_rows,
        empty_rows=empty_rows,
        all_rows=bound.isolate_outliers(outlier_rows),
        problem=problem,
        offset=log_jacobian + problem.constant,
    )


def _sum_log_jacobians(encoded: EncodedData, weights: Array | None, unused_rows: Array) -> float:
    log_jacobians = encoded.encoding.compute_log_jacobian(encoded.values)
    log_jacobians[unused_rows] = 0
    return float(log_jacobians.sum() if weights is None else log_jacobians @ weights)


def validate_frequencies(weights: ArrayLike | None, row_count: int) -> Array | None:
    """Return `weights` as non-negative floats (row_count,) that are not all zero."""
    if weights is None:
        return None
    advice = "A frequency says how often the row occurred, from 0 to a trillion."
    return _parse_weights(_to_series(weights, row_count, "weights", "frequency"), advice)


def normalize_sampling_weights(
    sampling_weights: ArrayLike | None, frequencies: Array | None, row_count: int
) -> Array | None:
    """Return the weights with mean 1 over the sampled rows, so that BIC counts those rows."""
    if sampling_weights is None:
        return None
    column = _to_series(sampling_weights, row_count, "sampling_weights", "sampling weight")
    values = _parse_weights(column, "A sampling weight must be a number from 0 to a trillion.")
    is_sampled = values > 0
    counts = is_sampled if frequencies is None else is_sampled * frequencies
    if not counts.any():
        raise DataError("Every row has a weight or a frequency of zero.", column=column.name)
    return values / np.average(values, weights=counts)


def _parse_weights(column: pd.Series, advice: str) -> Array:
    values = parse_floats(column)
    raise_for_invalid_cells(~((values >= 0) & (values <= MAX_COUNT)), column, advice)
    if not values.any():
        message = f"Every value of “{column.name}” is zero, so there is nothing to fit."
        raise DataError(message, column=column.name)
    return values.copy()


def _to_series(values: ArrayLike, row_count: int, parameter: str, noun: str) -> pd.Series:
    if np.shape(values) != (row_count,):
        raise DataError(f"There must be one {noun} for each row.", parameter=parameter)
    column = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    return column.rename(str(column.name or noun))


def _append_exposure(frame: pd.DataFrame, exposure: ArrayLike, model: Model) -> pd.DataFrame:
    if not model.accepts_exposure:
        raise DataError("Only a model of counts takes an exposure.", parameter="exposure")
    column = _to_series(exposure, len(frame), "exposure", "exposure").set_axis(frame.index)
    return to_frame(pd.concat([frame, column], axis=1))


def _validate_covariates(covariates: Data, frame: pd.DataFrame) -> pd.DataFrame:
    covariate_frame = to_frame(covariates)
    if len(covariate_frame) != len(frame) or not covariate_frame.shape[1]:
        message = f"covariates must have {len(frame):,} rows and at least one column."
        raise DataError(message, parameter="covariates", value=covariate_frame.shape)
    # Covariates are found in new rows by name, so unnamed ones must not take the data's names.
    if isinstance(covariate_frame.columns, pd.RangeIndex):
        covariate_frame = covariate_frame.rename(columns=lambda index: f"covariate {index + 1}")
    for name in covariate_frame.columns.intersection(frame.columns):
        raise DataError(
            f"“{name}” is both fitted and a covariate. Take it out of one of them.",
            parameter="covariates",
            column=name,
        )
    return covariate_frame.set_axis(frame.index)


def _validate_size(frame: pd.DataFrame, model: Model) -> None:
    row_count, column_count = frame.shape
    if not row_count or not column_count:
        raise DataError("There is nothing to fit. Choose a table with rows, and a column from it.")
    if column_count > model.max_column_count:
        raise DataError(
            f"This fit can use {model.max_column_count} columns, not {column_count:,}. "
            "Choose fewer.",
            parameter="data",
        )
    if row_count > MAX_ROWS:
        raise DataError(
            f"A fit can use {MAX_ROWS:,} rows, not {row_count:,}. Use a sample of them.",
            parameter="data",
        )
