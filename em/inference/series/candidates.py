"""A series, the structures that could describe it, and the score of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from em.engine.params import Array
from em.inference.series import omitted_terms
from em.inference.series.chain_scoring import ChainFit, fit_from_paths
from em.inference.series.cycles import MIN_CYCLE_COUNT, compute_time_step
from em.models.markov_regression import MIN_VARIANCE, MarkovRegression, find_zero_terms
from em.models.regression_chain import RegressionChain
from em.models.regression_emission import Noise, RegressionEmission, Switching
from em.models.seasons import Season

# What a choice costs, in parameters, beyond those that the model counts.
FREE_PERIOD_COST = 2  # for a period found by search, or one that is not seen to repeat
LOG_SCALE_COST = 0.5  # It breaks a tie in favour of the table's own units.
SWITCHING_VARIANCE_COST = 1  # Evidence about variances is sensitive to the shape of the noise.
# Near a unit root, levels are not determined, and would only absorb the largest steps.
MAX_AUTOCORRELATION_FOR_BOTH = 0.95


@dataclass(frozen=True)
class Structure:
    """The options of a `MarkovRegression`, its scale, and whether each series has its own level."""

    k: int = 1
    switching: Switching = "level"
    noise: Noise = "independent"
    heavy_tails: bool = False
    trend: bool = False
    seasons: tuple[Season, ...] = ()
    has_baselines: bool = False
    is_log: bool = False

    @property
    def is_stationary_noise(self) -> bool:
        """Whether, within a state, the steps are independent and identically distributed."""
        return self.noise == "independent" and not (
            self.trend or self.seasons or self.has_baselines
        )

    def make_model(
        self, time: str | None = None, regressors: Sequence[str] = ()
    ) -> MarkovRegression:
        return MarkovRegression(
            k=self.k,
            switching=self.switching,
            noise=self.noise,
            heavy_tails=self.heavy_tails,
            trend=self.trend,
            seasons=self.seasons,
            time=time if self.trend or self.seasons else None,
            regressors=tuple(regressors) if self.has_baselines else (),
        )


@dataclass(frozen=True, eq=False)
class Series:
    """Complete steps in time order.

    Attributes:
        values: Shape (d, steps).
        times, series_codes, is_first: Shape (steps,). In a subsample, a stretch begins at each
            `is_first`, and one series may have several.
        calendar_periods: The `Season.resolution` for each period that needs no search.
        allows_log: Whether a log scale may be chosen.
        allows_variances: Whether states may differ in variance.
    """

    values: Array
    times: Array
    series_codes: Array
    is_first: Array
    calendar_periods: Mapping[float, float] = field(default_factory=dict)
    allows_log: bool = False
    allows_variances: bool = True

    @property
    def step_count(self) -> int:
        return len(self.times)

    @cached_property
    def time_step(self) -> float:
        return compute_time_step(self.times)

    @cached_property
    def distinct_codes(self) -> Array:
        return np.unique(self.series_codes)

    def standardize(self, is_log: bool) -> tuple[Array, float]:
        """Return the responses (d, steps) in working units, and the log-Jacobian of that change."""
        scaled = np.log(self.values) if is_log else self.values
        sds = scaled.std(axis=1, keepdims=True)
        log_jacobian = -self.step_count * np.log(sds).sum() - (scaled.sum() if is_log else 0)
        return (scaled - scaled.mean(axis=1, keepdims=True)) / sds, float(log_jacobian)

    def build_design(self, structure: Structure) -> Array:
        baseline_codes = self.distinct_codes[1 : None if structure.has_baselines else 1]
        indicators = (self.series_codes == baseline_codes[:, None]).astype(float)
        design = structure.make_model().build_design(self.times, indicators, self.times.mean())
        return np.delete(design, find_zero_terms(design), axis=0)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted structure. `criterion` is comparable across scales; lower is better."""

    series: Series
    structure: Structure
    emission: RegressionEmission
    fit: ChainFit
    criterion: float

    @property
    def path(self) -> Array:
        return self.fit.path

    @property
    def switch_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.path)[~self.series.is_first[1:]]))

    @cached_property
    def errors(self) -> Array:
        """The deviations (d, steps) from the levels along `path`."""
        return self.emission.responses[0] - self.emission.compute_levels(self.fit.params, self.path)

    @cached_property
    def innovations(self) -> Array:
        """Shape (d, steps); zero at a step that has none."""
        if not self.emission.is_lagged:
            return self.errors
        lag_matrix = self.emission.get_lag_matrix(self.fit.params)[0]
        innovations = self.errors - lag_matrix @ np.roll(self.errors, 1, axis=1)
        return np.where(self.emission.is_first, 0, innovations)

    @cached_property
    def variances(self) -> Array:
        return self.emission.get_variances(self.fit.params)[0, self.path].T

    @cached_property
    def standardized_innovations(self) -> Array:
        return self.innovations / np.sqrt(self.variances)

    @cached_property
    def score(self) -> float:
        """`criterion`, less what the terms of `em.inference.series.omitted_terms` would gain."""
        emission, structure, series = self.emission, self.structure, self.series
        distances = np.square(self.standardized_innovations).sum(axis=0)
        weights = emission.compute_step_weights(self.fit.params, distances) / self.variances
        weights = (weights / weights.mean(axis=1, keepdims=True)).mean(axis=0)
        gain = 0.0
        if emission.is_lagged:
            weights = np.where(emission.is_first, 0, weights)
            has_unit_root = structure.noise == "random_walk"
            gain = omitted_terms.compute_memory_gain(
                self.errors, self.innovations, weights, emission.is_first, has_unit_root
            )
        elif structure.trend:
            nuisance = np.vstack([emission.design, self.path == np.arange(structure.k)[:, None]])
            gain = omitted_terms.compute_curvature_gain(
                self.errors, weights, series.times, nuisance
            )
        cycle_lengths = [round(season.period / series.time_step) for season in structure.seasons]
        season_gains = [
            omitted_terms.compute_changing_season_gain(self.innovations, weights, length)
            for length in cycle_lengths
        ]
        # Both kinds of term can explain the same slow autocorrelation, so their gains do not add.
        return self.criterion - max([gain, *season_gains])


def fit_candidate(
    series: Series, structure: Structure, paths: Sequence[Array], requires_memory: bool = True
) -> Candidate | None:
    """Fit `structure` from the given `paths`, each (steps,). Return None if no run is sound."""
    if structure.switching != "level" and not series.allows_variances:
        return None
    responses, log_jacobian = series.standardize(structure.is_log)
    emission = RegressionEmission(
        responses=responses[None],
        design=series.build_design(structure),
        is_first=series.is_first,
        first_sds=np.ones(len(responses)),
        min_variances=np.full(len(responses), MIN_VARIANCE),
        k=structure.k,
        switching=structure.switching,
        noise=structure.noise,
        heavy_tails=structure.heavy_tails,
    )
    fit = fit_from_paths(RegressionChain.from_emission(emission), paths, requires_memory)
    if fit is None:
        return None
    is_persistent = emission.compute_persistence(fit.params) > MAX_AUTOCORRELATION_FOR_BOTH
    if structure.switching == "both" and is_persistent:
        return None
    max_known_period = np.ptp(series.times) / MIN_CYCLE_COUNT
    known_periods = [period for period in series.calendar_periods if period <= max_known_period]
    extra_cost: float = FREE_PERIOD_COST * sum(
        s.period not in known_periods for s in structure.seasons
    )
    extra_cost += LOG_SCALE_COST if structure.is_log else 0
    extra_cost += SWITCHING_VARIANCE_COST if structure.switching != "level" else 0
    criterion = fit.criterion - 2 * log_jacobian + extra_cost * np.log(series.step_count)
    return Candidate(series, structure, emission, fit, float(criterion))
