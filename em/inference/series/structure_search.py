"""The search for the structure of a series: for each number of states, a greedy descent that adds
or removes one of trend, season, autocorrelation, heavy tails, baselines and log scale at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from em.engine.params import Array
from em.engine.progress import Progress, ignore_progress
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.series import cycles
from em.inference.series.candidates import Candidate, Series, Structure, fit_candidate
from em.models.regression_emission import Switching
from em.models.seasons import Season
from em.models.segmentations import propose_level_paths, propose_variance_paths

MAX_AUTOMATIC_STATES = 8
MAX_STATES_PAST_BEST = 2
MAX_DESCENT_STEPS = 12
MAX_BASELINE_COUNT = 30
MAX_COUPLED_COLUMNS = 12  # VAR(1) solves for the square of this many unknowns.
MIN_STEPS_PER_PARAMETER = 4  # of one column, so that a short series is not interpolated
MIN_PARTIAL_CYCLE_COUNT = 0.5  # Part of a calendar cycle serves as a curved trend.
MIN_SHORT_CYCLE_COUNT = 4  # A cycle that repeats less often may be standing in for a switch.
KNOWN_HARMONIC_COUNT = 6  # A peak at one of these harmonics of a known period is no new cycle.
# Under a random walk, the likelihood ratio of AR(1) has the Dickey-Fuller distribution, whose upper
# quantiles exceed those of χ² by about this much. So AR(1) must win by this margin.
UNIT_ROOT_MARGIN = 6.0
# Frequent switching is also how a state mimics a pattern that the model lacks. So a state that adds
# more than a few switches must lead by what is usually called strong evidence.
FEW_SWITCHES = 2
FREQUENT_SWITCHING_LEAD = 6.0


@dataclass
class StructureSearch:
    """One search. `candidates` collects every sound fit, for the comparison that reports show."""

    series: Series
    progress: Progress = ignore_progress
    requires_memory: bool = True
    candidates: list[Candidate] = field(default_factory=list)

    @numerical_context()
    def choose(self, state_count: int | None = None) -> Candidate:
        """Return the best candidate with `state_count` states, or with any number if None."""
        one_state = [np.zeros(self.series.step_count, int)]
        constant = self._fit(Structure(), one_state)
        if constant is None:
            raise DataError("The chosen columns repeat each other. Choose fewer columns.")
        # Autocorrelation can absorb a slow cycle, so seasons are first sought without it.
        linear = self._fit(Structure(trend=True), one_state) or constant
        seasonal = self._fit_best(self._list_added_seasons(linear), one_state) or linear
        lagged = self._fit(Structure(noise="autoregressive", trend=True), one_state)
        best = previous = self._descend(_select_best([linear, seasonal, lagged]) or constant)

        for k in range(2, (state_count or MAX_AUTOMATIC_STATES) + 1):
            current = self._add_state(previous, seasonal.structure.seasons if k == 2 else ())
            if current is None and state_count:
                raise DataError(
                    f"The series does not support {state_count} states. Choose fewer.",
                    parameter="group_count",
                    value=state_count,
                )
            if current is None:
                break
            current = self._descend(current)
            if state_count or current.score < best.score - _get_required_lead(current, best):
                best = current
            elif k >= best.structure.k + MAX_STATES_PAST_BEST or _is_worse(current, previous):
                break
            previous = current
        return self._prefer_random_walk(best if state_count else self._remove_spare_states(best))

    def _fit(self, structure: Structure, paths: Sequence[Array]) -> Candidate | None:
        term_count = structure.trend + sum(2 * s.harmonic_count for s in structure.seasons)
        term_count += structure.noise != "independent"
        if term_count and self.series.step_count < MIN_STEPS_PER_PARAMETER * (term_count + 2):
            return None
        label = "Trying no states" if structure.k == 1 else f"Trying {structure.k} states"
        self.progress(len(self.candidates) / (len(self.candidates) + 30), label)
        candidate = fit_candidate(self.series, structure, paths, self.requires_memory)
        if candidate:
            self.candidates.append(candidate)
        return candidate

    def _fit_best(
        self, structures: Iterable[Structure], paths: Sequence[Array]
    ) -> Candidate | None:
        return _select_best([self._fit(structure, paths) for structure in structures])

    def _descend(self, current: Candidate) -> Candidate:
        tried = {current.structure}
        for _ in range(MAX_DESCENT_STEPS):
            neighbours = [each for each in self._list_neighbours(current) if each not in tried]
            tried.update(neighbours)
            best = self._fit_best(dict.fromkeys(neighbours), [current.path])
            if best is None or best.score >= current.score:
                break
            current = best
        return current

    def _add_state(
        self, previous: Candidate, other_seasons: tuple[Season, ...]
    ) -> Candidate | None:
        """Return the best fit with one more state. The terms of `previous` may only have stood in
        for the missing state, so simpler structures are tried too."""
        old, k = previous.structure, previous.structure.k + 1
        has_own_variances = old.switching != "level"
        same = replace(old, k=k, switching="both" if has_own_variances else "level")
        max_period = np.ptp(self.series.times) / MIN_SHORT_CYCLE_COUNT
        short_seasons = tuple(season for season in old.seasons if season.period < max_period)
        plain = Structure(
            k, seasons=short_seasons, has_baselines=old.has_baselines, is_log=old.is_log
        )
        structures = [same, plain]
        if old.noise != "independent" or old.seasons != short_seasons:
            structures += [replace(plain, noise="autoregressive"), replace(plain, trend=True)]
            if self._allows_shared_drift:
                structures.append(replace(plain, noise="vector_autoregressive"))
        if other_seasons:
            seasons = (
                s if s.period < max_period else s._replace(harmonic_count=1) for s in other_seasons
            )
            structures.append(replace(plain, seasons=tuple(seasons)))
        if self._allows_baselines:
            other = replace(plain, has_baselines=not plain.has_baselines)
            structures += [other, replace(other, trend=old.trend)]

        found = []
        for structure in dict.fromkeys(structures):
            responses, design = previous.emission.responses[0], self.series.build_design(structure)
            paths = propose_level_paths(responses, design, self.series.is_first, previous.path, k)
            found.append(self._fit(structure, paths))
        switching: Switching = "variance" if k == 2 or old.switching == "variance" else "both"
        paths = propose_variance_paths(previous.standardized_innovations, previous.path, k)
        found.append(self._fit(replace(same, switching=switching, heavy_tails=False), paths))
        return _select_best(found)

    def _remove_spare_states(self, best: Candidate) -> Candidate:
        """Merge states while that pays. The terms found with them may have made one unnecessary."""
        while (k := best.structure.k) > 1:
            switching = best.structure.switching if k > 2 else "level"
            paths = [
                np.unique(np.where(best.path == merged, kept, best.path), return_inverse=True)[1]
                for kept, merged in combinations(range(k), 2)
            ]
            smaller = self._fit(replace(best.structure, k=k - 1, switching=switching), paths)
            if smaller is None or best.score < smaller.score - _get_required_lead(best, smaller):
                break
            best = self._descend(smaller)
        return best

    def _prefer_random_walk(self, best: Candidate) -> Candidate:
        if best.structure.noise != "autoregressive":
            return best
        is_explosive = best.emission.compute_noise_moments(best.fit.params)[1].min() >= 1
        walk = replace(best.structure, noise="random_walk", has_baselines=False)
        rival = self._fit_best([replace(walk, trend=has) for has in (False, True)], [best.path])
        if (
            rival
            and (is_explosive or rival.score < best.score + UNIT_ROOT_MARGIN)
            and rival.switch_count == best.switch_count
        ):
            return rival
        return best

    @property
    def _allows_baselines(self) -> bool:
        return 1 < len(self.series.distinct_codes) <= MAX_BASELINE_COUNT

    @property
    def _allows_shared_drift(self) -> bool:
        column_count, step_count = self.series.values.shape
        return (
            1 < column_count <= min(MAX_COUPLED_COLUMNS, step_count / (2 * MIN_STEPS_PER_PARAMETER))
        )

    def _list_neighbours(self, current: Candidate) -> Iterator[Structure]:
        structure = current.structure
        yield replace(structure, trend=not structure.trend)
        if structure.noise == "autoregressive":
            yield replace(structure, noise="independent")
            yield replace(structure, noise="random_walk", trend=True)
            yield replace(structure, noise="random_walk", trend=False)
        else:
            yield replace(structure, noise="autoregressive")
        if self._allows_shared_drift:
            yield replace(structure, noise="vector_autoregressive")
        if self.series.allows_log:
            yield replace(structure, is_log=not structure.is_log)
        if self._allows_baselines:
            yield replace(structure, has_baselines=not structure.has_baselines)
        if structure.heavy_tails or _has_excess_kurtosis(current.standardized_innovations):
            yield replace(structure, heavy_tails=not structure.heavy_tails)
        if structure.switching == "both":
            yield replace(structure, switching="level")
            yield replace(structure, switching="variance")
        elif structure.k > 1:
            yield replace(structure, switching="both")
        if structure.switching == "variance" and structure.noise != "independent":
            yield replace(structure, switching="both", noise="independent", trend=False)
        for season in structure.seasons:
            yield _replace_season(structure, season.period, None)
            if season.harmonic_count > 1:
                smoother = season._replace(harmonic_count=season.harmonic_count - 1)
                yield _replace_season(structure, season.period, smoother)
        yield from self._list_added_seasons(current)

    def _list_added_seasons(self, current: Candidate) -> Iterator[Structure]:
        """Yield the structure with each cycle, or further harmonics, that its residuals suggest."""
        structure, series = current.structure, self.series
        found = self._screen_seasons(current.standardized_innovations, structure.seasons)
        if structure.noise != "independent":
            # The errors show slow cycles that the innovations hide, but not their exact shape.
            present = {season.period for season in structure.seasons}
            for period, season in self._screen_seasons(current.errors, structure.seasons).items():
                if period not in present:
                    found.setdefault(period, season._replace(harmonic_count=1))
        if structure.noise == "random_walk":
            structure = replace(structure, noise="autoregressive")
        for period, season in found.items():
            if period not in series.calendar_periods:
                design = series.build_design(_replace_season(structure, period, None))
                nuisance = np.vstack([design, current.path == np.unique(current.path)[:, None]])
                responses = current.emission.responses[0]
                season = cycles.refine_period(season, series.times, responses, nuisance)
            yield _replace_season(structure, period, season)

    def _screen_seasons(self, residuals: Array, present: tuple[Season, ...]) -> dict[float, Season]:
        """Return, by period, the seasons that lower the BIC of `residuals` (d, steps)."""
        series, span = self.series, np.ptp(self.series.times)
        residuals = residuals - residuals.mean(axis=1, keepdims=True)
        periods = [p for p in series.calendar_periods if span >= MIN_PARTIAL_CYCLE_COUNT * p]
        seasons = {period: Season(period, 0, series.calendar_periods[period]) for period in periods}
        seasons |= {season.period: season for season in present}
        min_gains = dict.fromkeys(seasons, 0.0)
        peak = cycles.find_strongest_period(series.times, series.time_step, residuals)
        known_frequencies = np.outer(range(1, KNOWN_HARMONIC_COUNT + 1), 1 / np.array([*seasons]))
        if peak and not (abs(known_frequencies - 1 / peak) * span < 0.5).any():
            seasons[peak], min_gains[peak] = Season(peak, 0), 2 * np.log(series.step_count)
        found = {}
        for period, season in seasons.items():
            extended, gain = cycles.extend_season(season, series.times, series.time_step, residuals)
            if gain > min_gains[period]:
                found[period] = extended
        return found


def _select_best(candidates: Iterable[Candidate | None]) -> Candidate | None:
    return min(filter(None, candidates), key=lambda candidate: candidate.score, default=None)


def _replace_season(structure: Structure, period: float, season: Season | None) -> Structure:
    others = [other for other in structure.seasons if other.period != period]
    return replace(structure, seasons=tuple(sorted([*others, season] if season else others)))


def _has_excess_kurtosis(values: Array) -> bool:
    """Return whether a column of `values` (d, steps) is two standard errors above a normal's."""
    squares = np.square(values)
    kurtosis = np.square(squares).mean(axis=1) / np.square(squares.mean(axis=1))
    return bool(kurtosis.max() > 3 + 2 * np.sqrt(24 / values.shape[1]))


def _is_worse(larger: Candidate, smaller: Candidate) -> bool:
    """Too few states can lose to a drifting level, so they must also lose without that credit."""
    return larger.score > smaller.score and larger.criterion > smaller.criterion


def _get_required_lead(larger: Candidate, smaller: Candidate) -> float:
    is_frequent = larger.switch_count > smaller.switch_count + FEW_SWITCHES
    return FREQUENT_SWITCHING_LEAD if is_frequent else 0
