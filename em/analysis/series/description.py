"""A fitted series in words: its states, what lies under them, and when it switches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from em.analysis.profiles import MIN_MEAN_DIFFERENCE, MIN_SD_RATIO, Profiles
from em.data.ordering import Timeline
from em.engine.marginals import NumericMarginal
from em.engine.params import Array
from em.engine.result import Fit
from em.formatting import (
    format_distinctly,
    format_number,
    format_to_precision,
    pluralize,
    quote_name,
)
from em.inference.series.background import Background, measure_background
from em.text import format_list, truncate

SEASON_NAMES = {
    "hour": "an hourly cycle",
    "day": "a daily cycle",
    "week": "a weekly cycle",
    "year": "a yearly season",
}
SLOPE_UNITS = {"hour": ("an hour", 1), "month": ("a year", 12), "second": ("a minute", 60)}
MIN_NOTABLE_AUTOCORRELATION = 0.5
MIN_NAMED_CYCLE_COUNT = 1.4  # With less, the series has not been seen to repeat.
MAX_DESCRIBED_CYCLES = 2
MIN_CYCLE_SHARE = 0.2  # of the largest cycle's amplitude, below which a cycle is not mentioned


@dataclass(frozen=True, eq=False)
class StateProfiles(Profiles):
    """Descriptions in which no two states are alike."""

    model: Fit

    @cached_property
    def marginal(self) -> NumericMarginal | None:
        """The numeric column in which the states differ most; None for categories."""
        marginals = [each for each in self.model.marginals if isinstance(each, NumericMarginal)]
        if not marginals:
            return None
        if len(self.shares) == 1:
            return self._summarize_single_state(marginals[0])
        by_level = max(marginals, key=self.compute_explained_fraction)
        if np.ptp(by_level.mean) > MIN_MEAN_DIFFERENCE * by_level.sd.min():
            return by_level
        return max(marginals, key=lambda each: each.sd.max() / each.sd.min())

    def _summarize_single_state(self, marginal: NumericMarginal) -> NumericMarginal:
        """A heavy-tailed fit to skewed noise has neither the mean nor the spread of its values, so
        a series without trend or cycle is described by its own."""
        if not measure_background(self.model, marginal.column).is_stationary:
            return marginal
        values = self.model.transform(self.model.clean_data)[self.model.row_weights > 0]
        column = values[:, [marginal.column]]
        return replace(marginal, mean=np.nanmean(column, axis=0), sd=np.nanstd(column, axis=0))

    @cached_property
    def background(self) -> Background:
        return measure_background(self.model, self.marginal.column if self.marginal else 0)

    @property
    def column_name(self) -> str:
        return quote_name(self.model.columns[self.marginal.column if self.marginal else 0])

    @property
    def is_log(self) -> bool:
        column = self.model.columns[self.marginal.column if self.marginal else 0]
        return self.model.scales.get(column) == "log"

    @property
    def differs_in_spread_only(self) -> bool:
        return bool(self.marginal and len(self.shares) > 1 and not np.ptp(self.marginal.mean))

    def format_levels(self) -> list[str]:
        """Return each state's level in the table's units."""
        assert self.marginal
        column, means = self.model.columns[self.marginal.column], self.marginal.mean
        if self.marginal.kind == "count":
            return format_distinctly(means)
        sd = float(self.shares @ self.marginal.sd)
        return [self.format_centre(column, mean, sd) for mean in means]

    def format_spreads(self) -> list[str]:
        """Return each state's standard deviation; for a random walk, that of its steps."""
        assert self.marginal
        if self.is_log:
            return [f"{text}%" for text in format_distinctly(100 * self.marginal.sd)]
        ends = self._unscale(self.marginal.mean + self.marginal.sd * np.array([[-1], [1]]))
        return format_distinctly((ends[1] - ends[0]) / 2)

    def format_change(self, change: float) -> str:
        """Format the size of a `change` on the fitted scale, as a percentage if that is a log."""
        if self.is_log:
            return f"{format_number(abs(100 * np.expm1(change)), 2)}%"
        assert self.marginal
        ends = self._unscale(self.shares @ self.marginal.mean + np.array([-0.5, 0.5]) * change)
        return format_to_precision(abs(ends[1] - ends[0]), abs(ends[1] - ends[0]))

    def _unscale(self, values: Array) -> Array:
        assert self.marginal
        encoding = self.model.encoding.select_columns([self.model.columns[self.marginal.column]])
        return encoding.invert_scales(values[..., None])[..., 0]

    def describe_groups(self, max_traits: int = 3) -> list[str]:
        phrases = super().describe_groups(max_traits)
        if self.marginal and (len(self.model.marginals) == 1 or self.differs_in_spread_only):
            phrases = self._describe_one_column()
        if len(set(phrases)) == len(phrases):
            return phrases
        shares = format_distinctly(100 * self.shares)
        return [f"{p}, for {share}% of the time" for p, share in zip(phrases, shares, strict=True)]

    def suggest_names(self) -> list[str]:
        if self.marginal and self.differs_in_spread_only and len(self.shares) <= 3:
            return name_volatilities(self.marginal.sd)
        return super().suggest_names()

    def _describe_one_column(self) -> list[str]:
        assert self.marginal
        spreads, name = self.format_spreads(), self.column_name
        if self.background.is_random_walk:
            spreads = [f"moves by about {spread} a step" for spread in spreads]
        else:
            spreads = [f"varies by about ±{spread}" for spread in spreads]
        if self.differs_in_spread_only:
            words = name_volatilities(self.marginal.sd)
            return [f"is {w}: {name} {spread}" for w, spread in zip(words, spreads, strict=True)]
        if self.background.is_random_walk and len(self.shares) == 1:
            return [f"has no fixed level: {name} {spreads[0]}"]
        if self.background.is_random_walk:
            offsets = [self.format_change(x) for x in self.marginal.mean - self.marginal.mean.min()]
            return [f"has {name} raised by {offset}" for offset in offsets]
        pairs = zip(self.format_levels(), spreads, strict=True)
        return [f"has {name} around {level}, and {spread}" for level, spread in pairs]

    def describe_states(self) -> str:
        """Return what follows "between two states", such as "of Sales, 1,000 and 1,500"."""
        if not self.marginal:
            return self._describe_categories()
        name, sds = self.column_name, self.marginal.sd
        if self.differs_in_spread_only:
            size = "steps of" if self.background.is_random_walk else "a spread of"
            ends = "calm and volatile" if len(sds) == 2 else "from calm to volatile"
            return f"of {name}, {ends} ({size} {format_list(self.format_spreads())})"
        if self.background.is_random_walk:
            return f"of {name}, {self.format_change(np.ptp(self.marginal.mean))} apart"
        levels = self.format_levels()
        is_close = np.diff(np.sort(self.marginal.mean)).min() < MIN_MEAN_DIFFERENCE * sds.max()
        if is_close and sds.max() > MIN_SD_RATIO * sds.min():
            levels = [f"{a} ± {b}" for a, b in zip(levels, self.format_spreads(), strict=True)]
        return f"of {name}, at {format_list(levels)}"

    def _describe_categories(self) -> str:
        """Give each state's share of the answer that sets it apart in the most telling column."""
        column = self.rank_columns()[0]
        traits = [next(trait for trait in own if trait.column == column) for own in self.traits]
        shares = format_list(f"{trait.value} “{truncate(trait.level)}”" for trait in traits)
        return f"of {quote_name(column)} ({shares})"

    def describe_single_switch(self, source: int, target: int) -> str | None:
        """Return, for example, "flow falls from 1,097 to 851"; None if no level says it all."""
        if not self.marginal or self.differs_in_spread_only:
            return None
        change = self.marginal.mean[target] - self.marginal.mean[source]
        if abs(change) < MIN_MEAN_DIFFERENCE * self.marginal.sd.max():
            return None
        subject = f"{self.column_name} {'rises' if change > 0 else 'falls'}"
        if not self.background.is_stationary:
            return f"{subject} by {self.format_change(change)}"
        levels = self.format_levels()
        return f"{subject} from {levels[source]} to {levels[target]}"


def name_volatilities(sds: Array) -> list[str]:
    return [
        "calm" if sd == sds.min() else "volatile" if sd == sds.max() else "moderate" for sd in sds
    ]


def list_background_phrases(profiles: StateProfiles, timeline: Timeline) -> list[str]:
    """Return a noun phrase for each thing that the series does apart from switching."""
    background, phrases = profiles.background, []
    unit = _name_time_unit(timeline)
    if background.is_random_walk:
        has_one_size = len(profiles.shares) == 1
        size = f" with steps of about {profiles.format_spreads()[0]}" if has_one_size else ""
        if not profiles.differs_in_spread_only:
            phrases.append(f"a random walk{size}")
    if background.slope:
        kinds = ("an upward drift", "a downward drift")
        kinds = kinds if background.is_random_walk else ("a steady rise", "a steady fall")
        per_unit, factor = SLOPE_UNITS.get(unit, (f"a {unit}", 1))
        amount = profiles.format_change(background.slope * factor)
        phrases.append(f"{kinds[background.slope < 0]} of {amount} {per_unit}")
    cycles = sorted(background.amplitudes.items(), key=lambda cycle: -cycle[1])
    names = {period: SEASON_NAMES[name] for name, period in timeline.calendar_periods.items()}
    for period, amplitude in cycles[:MAX_DESCRIBED_CYCLES]:
        if amplitude >= MIN_CYCLE_SHARE * cycles[0][1]:
            name = names.get(period, f"a cycle every {format_number(period)} {pluralize(unit)}")
            if np.ptp(timeline.times) < MIN_NAMED_CYCLE_COUNT * period:
                name = "a slow swing"
            # On a log scale, this is half the range as a share of its midpoint.
            swing = np.log1p(np.tanh(amplitude)) if profiles.is_log else amplitude
            phrases.append(f"{name} of ±{profiles.format_change(swing)}")
    if background.has_baselines:
        phrases.append("a different level in each series")
    if background.autocorrelation and not phrases:
        behaviour = (
            "noise that carries over" if background.autocorrelation > 0 else "alternating noise"
        )
        phrases.append(
            f"{behaviour} (autocorrelation {format_distinctly([background.autocorrelation])[0]})"
        )
    return phrases


def describe_noise(profiles: StateProfiles) -> str:
    """Return a sentence on the noise of a series with one state; "" if it has no level."""
    background = profiles.background
    if not profiles.marginal or background.is_random_walk:
        return ""
    spread = profiles.format_spreads()[0]
    if background.is_stationary:
        level = f" around {profiles.format_levels()[0]}" if background.autocorrelation else ""
        return f"It varies by about ±{spread}{level}."
    persists = background.autocorrelation > MIN_NOTABLE_AUTOCORRELATION
    return f"The noise about that is ±{spread}{', and fades slowly' if persists else ''}."


def format_switch_times(steps: Array, timeline: Timeline, is_brief: bool = False) -> str:
    """Return, for example, "on 2024-03-01 and 2024-06-10" or "Leeds at trial 26; York at trial 4".
    With `is_brief`, the series are not named."""
    preposition = {"day": "on", "week": "on", "month": "in", "year": "in"}.get(timeline.unit, "at")
    names_series = len(timeline.series_names) > 1 and not is_brief
    clauses = []
    for code, own_steps in groupby(steps, lambda step: timeline.series_codes[step]):
        times: Sequence[str] = timeline.format_times(np.array(list(own_steps)))
        name = truncate(timeline.series_names[code]) if names_series else ""
        clauses.append(f"{name} {preposition} {format_list(times, len(times))}".strip())
    return "; ".join(clauses)


def _name_time_unit(timeline: Timeline) -> str:
    columns = timeline.time_cells.columns
    if timeline.unit == "step" and len(columns) == 1:
        return f"unit of {quote_name(columns[0])}" if " " in columns[0] else str(columns[0])
    return timeline.unit
