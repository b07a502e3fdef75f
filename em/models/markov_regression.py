"""`MarkovRegression`: hidden states on top of a trend, seasons and autocorrelated noise."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveFloat, ValidationError

from em.engine.cells import parse_floats
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput, Model, Observations
from em.engine.params import Array
from em.errors import DataError
from em.formatting import format_count
from em.models.markov_chain import order_sequences
from em.models.registry import register_model
from em.models.regression_chain import RegressionChain
from em.models.regression_emission import Noise, RegressionEmission, Switching
from em.models.seasons import Season
from em.preprocessing.measurements import encode_measurements

MAX_HARMONIC_COUNT = 50
MIN_VARIANCE = 1e-12  # in working units: the rounding error of the moments
SWITCHING_PHRASES = {
    "level": "a level for each state",
    "variance": "a variance for each state",
    "both": "a level and a variance for each state",
}
NOISE_PHRASES = {
    "independent": "independent noise",
    "autoregressive": "AR(1) noise",
    "vector_autoregressive": "VAR(1) noise",
    "random_walk": "random-walk noise",
}


class SeriesDetails(BaseModel):
    """What a fit derives from its table, and needs again for new rows."""

    time_origin: FiniteFloat
    column_sds: list[PositiveFloat]  # on the fitted scale
    unused_terms: list[int]  # indices of design rows that are zero at every fitted step


@register_model
@dataclass(frozen=True)
class MarkovRegression(Model):
    """A Markov switching regression, for rows in time order. Incomplete rows are skipped.

    Attributes:
        k: The number of states.
        switching: What differs between states: "level", "variance" or "both".
        noise: "independent", "autoregressive" (AR(1) in each column), "vector_autoregressive"
            (each column depends on all at the step before) or "random_walk".
        heavy_tails: Whether the innovations are Student-t instead of normal.
        trend: Whether all states share a linear trend. `means` are then the levels at mid-time.
        seasons: A `Season`, or (period, harmonic count), for each cycle that all states share.
        time: The numeric column that `trend` and `seasons` use. By default, each row's index
            within its sequence.
        regressors: Numeric columns with coefficients that all states share.
    """

    title = "a Markov switching regression"
    group_noun = "state"

    k: int = 2
    switching: Switching = "both"
    noise: Noise = "independent"
    heavy_tails: bool = False
    trend: bool = False
    seasons: tuple[Season, ...] = ()
    time: str | None = None
    regressors: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, alias in ("switching", Switching), ("noise", Noise):
            value, choices = getattr(self, name), get_args(alias.__value__)
            if value not in choices:
                message = f"{name} must be one of {', '.join(choices)}, got {value!r}."
                raise DataError(message, parameter=name, value=value)
        object.__setattr__(self, "regressors", tuple(self.regressors))
        object.__setattr__(self, "seasons", tuple(Season(*season) for season in self.seasons))
        for period, harmonic_count, resolution in self.seasons:
            if not (
                0 <= resolution < period < np.inf and 1 <= harmonic_count <= MAX_HARMONIC_COUNT
            ):
                raise DataError(
                    f"A season needs a period above 0 and 1 to {MAX_HARMONIC_COUNT} harmonics, got "
                    f"({period}, {harmonic_count}).",
                    parameter="seasons",
                )

    @property
    def explanatory_columns(self) -> tuple[Hashable, ...]:
        """The columns that are inputs but not responses. They come last in an encoding."""
        return (*self.regressors, *([self.time] if self.time else []))

    def describe_options(self) -> list[str]:
        phrases = [SWITCHING_PHRASES[self.switching]] if self.k > 1 else []
        phrases += ["a linear trend"] if self.trend else []
        phrases += [
            f"a cycle of period {period:.5g} ({format_count(harmonic_count, 'harmonic')})"
            for period, harmonic_count, _ in self.seasons
        ]
        phrases += (
            [format_count(len(self.regressors), "further regressor")] if self.regressors else []
        )
        tails = " with Student-t innovations" if self.heavy_tails else ""
        return [*phrases, NOISE_PHRASES[self.noise] + tails]

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        frame, explanatory = fit_input.frame, self.explanatory_columns
        if fit_input.weights is not None:
            message = "Rows in time order cannot have frequencies. List each row in full."
            raise DataError(message, parameter="weights")
        for name in explanatory:
            if name not in frame.columns:
                raise DataError(f"The data have no column “{name}”.", column=name)
        responses = frame.drop(columns=list(explanatory))
        if responses.columns.empty:
            raise DataError("Choose a column to fit, besides the time and the regressors.")
        encoded = encode_measurements(replace(fit_input, frame=responses))
        encoding, zeros = encoded.encoding, np.zeros(len(explanatory))
        columns = [parse_floats(frame[name]) for name in explanatory]
        values = np.vstack([encoded.values, *columns])
        is_complete = ~np.isnan(values).any(axis=0)
        if not is_complete.any():
            raise DataError("No row has a value in every chosen column. Choose fewer columns.")

        # A step needs all its cells, so an outlying cell takes its whole row with it.
        outlier_rows = {**encoded.outlier_rows, **dict(encoded.outlier_cells)}
        values[:, list(outlier_rows)] = 0

        times = values[-1, is_complete] if self.time else np.flatnonzero(is_complete)
        seasonal_terms = self.build_design(times, np.empty((0, len(times))), times.mean())
        details = SeriesDetails(
            time_origin=times.mean(),
            column_sds=encoding.spread.tolist(),
            unused_terms=find_zero_terms(seasonal_terms).tolist(),
        )
        encoding = replace(
            encoding,
            inputs=(*responses.columns, *explanatory),
            columns=(*encoding.columns, *explanatory),
            centre=np.append(encoding.centre, zeros),
            spread=np.append(encoding.spread, zeros + 1),
            steps=np.append(encoding.steps, zeros),
            details=details.model_dump(),
        )
        return EncodedData(encoding, values, encoded.excluded_columns, outlier_rows)

    def build_design(self, times: Array, regressors: Array, time_origin: float) -> Array:
        """Return the trend, the seasonal terms and `regressors`, shape (terms, steps)."""
        trend = [times - time_origin] if self.trend else []
        seasonal = [season.compute_terms(times) for season in self.seasons]
        return np.vstack([*trend, *seasonal, regressors])

    def list_term_labels(self) -> list[str]:
        """Return the label of each row of `build_design`."""
        seasonal = [label for season in self.seasons for label in season.list_term_labels()]
        return [*(["trend"] if self.trend else []), *seasonal, *self.regressors]

    def bind(self, encoding: Encoding, observations: Observations) -> RegressionChain:
        if encoding.design:
            raise DataError("Name the columns in `regressors` instead.", parameter="covariates")
        try:
            details = SeriesDetails.model_validate(encoding.details)
        except ValidationError as error:
            raise DataError("“details” does not describe a series.") from error
        values, d = observations.values, len(details.column_sds)
        if encoding.columns[d:] != self.explanatory_columns or not 0 < d <= len(values):
            raise DataError("The columns do not match the model's time and regressors.")
        time_order, is_first = order_sequences(observations.sequences, values.shape[-1])
        values, steps = values[:, time_order], np.arange(len(time_order))
        positions = steps - np.maximum.accumulate(steps * is_first)
        times = values[-1] if self.time else positions.astype(float)
        regressors = values[d : d + len(self.regressors)]
        design = self.build_design(times, regressors, details.time_origin)
        is_used = ~np.isin(np.arange(len(design)), details.unused_terms)
        emission = RegressionEmission(
            responses=values[None, :d],
            design=design[is_used],
            is_first=is_first,
            first_sds=details.column_sds / encoding.spread[:d],
            # At this variance, the density times the rounding step reaches 1.
            min_variances=np.maximum(encoding.steps[:d] ** 2 / (2 * np.pi), MIN_VARIANCE),
            k=self.k,
            switching=self.switching,
            noise=self.noise,
            heavy_tails=self.heavy_tails,
            term_labels=tuple(np.array(self.list_term_labels(), object)[is_used]),
        )
        chain = RegressionChain(emission, time_order, time_order.argsort())
        return chain.keep_steps(~np.isnan(values).any(axis=0))


def find_zero_terms(design: Array) -> Array:
    """Return the indices of the rows of `design` that vanish, as the sine of period 2 does."""
    return np.flatnonzero(abs(design).max(axis=1) < 1e-6)
