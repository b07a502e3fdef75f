"""What a fitted series does apart from switching: its trend, cycles and autocorrelation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from em.engine.params import Array
from em.engine.predictor import Predictor
from em.engine.result import Fit
from em.models.markov_regression import MarkovRegression
from em.models.regression_chain import RegressionChain
from em.models.regression_emission import MAX_STATIONARY_AUTOCORRELATION


@dataclass(frozen=True)
class Background:
    """The terms that all states share, for one column, on the fitted scale.

    Attributes:
        slope: The trend per unit of time; 0 if there is none.
        amplitudes: Half the range of each seasonal cycle, by period.
        autocorrelation: The AR(1) coefficient of stationary noise; otherwise 0.
    """

    slope: float = 0
    amplitudes: Mapping[float, float] = field(default_factory=dict)
    autocorrelation: float = 0
    is_random_walk: bool = False
    has_baselines: bool = False

    @property
    def is_stationary(self) -> bool:
        return not (self.slope or self.amplitudes or self.is_random_walk or self.has_baselines)


def measure_background(fit: Fit, column: int) -> Background:
    """Return the background of the fitted column at index `column`."""
    model, chain = fit.model, fit.problem
    if not (isinstance(model, MarkovRegression) and isinstance(chain, RegressionChain)):
        return Background()
    emission, params, spread = chain.emission, fit.working_params, fit.encoding.spread[column]
    coefficients = emission.get_coefficients(params)[0, :, column] * spread
    amplitudes = {}
    for season in model.seasons:
        is_own = np.isin(emission.term_labels, season.list_term_labels())
        amplitudes[season.period] = float(
            np.ptp(coefficients[is_own] @ emission.design[is_own]) / 2
        )
    autocorrelation = float(emission.compute_noise_moments(params)[1][column])
    is_random_walk = autocorrelation >= MAX_STATIONARY_AUTOCORRELATION
    slope = float(coefficients[0]) if model.trend else 0
    if is_random_walk and model.trend and model.switching != "level":
        # The fitted drift is mostly that of the calm steps, which misstates the average one.
        changes = np.diff([emission.responses[0, column], emission.design[0]]) @ ~chain.is_first[1:]
        slope = float(spread * changes[0] / changes[1])
    return Background(
        slope=slope,
        amplitudes=amplitudes,
        autocorrelation=0 if is_random_walk else autocorrelation,
        is_random_walk=is_random_walk,
        has_baselines=bool(model.regressors),
    )


def compute_shared_terms(fit: Fit, predictor: Predictor, column: int) -> Array:
    """Return what trend, cycles and baselines add to a state's level at each row of `fit`, shape
    (rows,), on the fitted scale and under the parameters of `predictor`."""
    chain = fit.prepared.all_rows
    if not isinstance(chain, RegressionChain):
        return np.zeros(len(fit.data))
    regression = chain.emission.compute_regression(predictor.working_params)[0, column]
    return regression[chain.step_of_row] * fit.encoding.spread[column]
