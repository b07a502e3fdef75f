"""Sequences: the states of a series and when it switches, or what it does instead."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from em.analysis.base import MAX_SUMMARY_LENGTH, Analysis
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Action, Notice, format_row_numbers
from em.analysis.series.description import (
    StateProfiles,
    describe_noise,
    format_switch_times,
    list_background_phrases,
)
from em.analysis.series.estimation import Rival, estimate_series
from em.analysis.series.inputs import (
    SeriesInput,
    arrange_steps,
    bridge_partial_gaps,
    complete_order_roles,
    has_lasting_extremes,
    list_columns_with_role,
)
from em.analysis.spec import AnalysisSpec
from em.data import Selection, Table
from em.data.ordering import Timeline
from em.data.series_layout import MAX_DUPLICATE_FRACTION
from em.engine.model import Model
from em.engine.params import Array
from em.engine.predictor import Predictor
from em.engine.progress import Progress
from em.formatting import capitalize_first, format_count, quote_name, spell_number
from em.inference.states import find_switches
from em.models.hidden_markov import COUNT_EMISSIONS, HiddenMarkov
from em.models.poisson import validate_counts
from em.text import format_list

AUTOMATIC_EMISSION = "auto"
MAX_DATED_SWITCHES = 8  # in the headline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SequenceAnalysis(Analysis):
    """`rivals` are the models that the automatic choice compared, beginning with the winner."""

    share_unit = "of the time"
    supports_censoring = True
    empty_row_reason = "a value is missing, so the state is that of its neighbours"

    inputs: SeriesInput
    rivals: tuple[Rival, ...] = ()

    # ---- Computing

    @classmethod
    def apply_defaults(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> AnalysisSpec:
        is_categorical = selection.emission == "categorical"
        spec = spec.replace(roles=complete_order_roles(table, spec.roles))
        spec = spec.with_defaults(emission="categorical" if is_categorical else AUTOMATIC_EMISSION)
        is_measured = spec.emission in (AUTOMATIC_EMISSION, "gaussian")
        return spec.with_defaults(group_count="auto", try_log=is_measured)

    @classmethod
    def prepare_inputs(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> SeriesInput:
        is_automatic = spec.emission == AUTOMATIC_EMISSION
        emission = _get_plain_emission(spec)
        unordered = Selection(selection.columns, emission=emission)
        inputs = super().prepare_inputs(table, unordered, spec)
        # Cells are checked before sorting, so that an error names the row as the user sees it.
        if emission in COUNT_EMISSIONS:
            validate_counts(inputs.rows.data.iloc[:, :1])
        time, sequence = (list_columns_with_role(spec.roles, role) for role in ("time", "sequence"))
        is_numeric = emission != "categorical"
        scales = inputs.get_fit_arguments()["scales"]
        steps = arrange_steps(table, inputs.rows.data, time, sequence, is_numeric, scales)
        steps = bridge_partial_gaps(steps) if is_automatic else steps
        return SeriesInput(
            table=table,
            spec=spec,
            selection=selection,
            rows=steps.to_fit_rows(len(table.frame)),
            censored=inputs.censored,
            steps=steps,
            keeps_outliers=spec.keep_outliers or (is_numeric and has_lasting_extremes(steps.data)),
        )

    @classmethod
    def make_variants(cls, inputs: AnalysisInput) -> Mapping[str, Model]:
        emission = _get_plain_emission(inputs.spec)
        return {"": HiddenMarkov(inputs.spec.fixed_group_count or 1, emission)}

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        assert isinstance(inputs, SeriesInput)
        # A textbook run shows plain EM from its own start, with no search before it.
        is_textbook = inputs.spec.start and inputs.spec.start.is_textbook
        if inputs.spec.emission != AUTOMATIC_EMISSION or is_textbook:
            return super().compute(inputs, progress)
        found = estimate_series(inputs, progress)
        return cls(inputs=found.inputs, estimate=found.estimate, rivals=found.rivals)

    # ---- The result

    @classmethod
    def find_blank_rows(cls, model: Predictor, data: pd.DataFrame) -> Array:
        """An empty row takes its state from its neighbours in time."""
        return np.zeros(len(data), bool)

    @property
    def timeline(self) -> Timeline:
        """The time and the series of each of the fit's rows."""
        return self.inputs.steps.timeline

    @cached_property
    def series_keys(self) -> dict[str, int]:
        """The code of each series that has steps, by the key that a view names it with."""
        codes, names = np.unique(self.timeline.series_codes).tolist(), self.timeline.series_names
        return {make_series_key(names[code]): code for code in codes}

    def list_view_options(self) -> list[Hashable]:
        return [*(self.run.columns[each.column] for each in self.run.marginals), *self.series_keys]

    @property
    def switch_count(self) -> int:
        return len(find_switches(self.fit))

    @cached_property
    def shares(self) -> Array:
        return np.average(self.fit.memberships, axis=0, weights=self.fit.row_weights)

    @cached_property
    def profiles(self) -> StateProfiles:
        return StateProfiles(self.fit, self.shares)

    @property
    def has_fillable_cells(self) -> bool:
        return False

    # ---- The words

    @cached_property
    def summary(self) -> str:
        versions = [
            f"{capitalize_first(self._qualify(finding))}. {detail}".strip()
            for finding, details in self._list_wordings()
            for detail in details
        ]
        return next((text for text in versions if len(text) <= MAX_SUMMARY_LENGTH), versions[-1])

    @cached_property
    def background(self) -> str:
        """What the series does apart from switching, as a noun phrase; "" if nothing."""
        return format_list(list_background_phrases(self.profiles, self.timeline))

    def describe_finding(self) -> str:
        series_count, profiles = int(self.timeline.is_first.sum()), self.profiles
        subject = "the series" if series_count == 1 else f"the {spell_number(series_count)} series"
        suffix = "s" if series_count == 1 else ""
        if self.group_count > 1:
            switches = format_count(self.switch_count, "switch")
            states = f"{format_count(self.group_count, self.noun)} {profiles.describe_states()}"
            return f"{subject} make{suffix} {switches} between {states}"
        if not profiles.marginal:
            return super().describe_finding()
        ending = "with no switch" if self.is_count_automatic else "taken as one state"
        if self.background:
            return f"{subject} of {profiles.column_name} show{suffix} {self.background}, {ending}"
        level = profiles.format_levels()[0]
        return f"{subject} of {profiles.column_name} stay{suffix} around {level}, {ending}"

    def _list_wordings(self) -> Iterator[tuple[str, list[str]]]:
        """Yield findings, each with the sentences that may follow it, from the fullest down."""
        finding, timeline = self.describe_finding(), self.timeline
        if self.group_count == 1:
            yield finding, [describe_noise(self.profiles), ""]
            return
        background = f"Apart from that, there is {self.background}." if self.background else ""
        steps = find_switches(self.fit)
        if not len(steps):
            yield finding, [f"Each series stays in one state throughout. {background}", ""]
            return
        if len(steps) == 1 and self.group_count == 2 and len(timeline.series_names) == 1:
            source, target = self.fit.labels[steps[0] - 1 : steps[0] + 1]
            if change := self.profiles.describe_single_switch(source, target):
                when = format_switch_times(steps, timeline)
                yield (
                    f"the series makes one switch between two states: {when}, {change}",
                    [background, ""],
                )
        if len(steps) <= MAX_DATED_SWITCHES:
            yield f"{finding}: {format_switch_times(steps, timeline)}", [background, ""]
        latest = steps[[timeline.times[steps].argmax()]]
        dating = f"The latest is {format_switch_times(latest, timeline, is_brief=True)}."
        yield finding, [f"{dating} {background}", dating, ""]

    def list_notices(self) -> list[Notice]:
        return [*self._describe_steps(), *self._describe_choice(), *super().list_notices()]

    def _describe_steps(self) -> Iterator[Notice]:
        steps, roles = self.inputs.steps, self.inputs.spec.roles
        dates = [name for name, kind in self.table.kinds.items() if kind == "date"]
        if dates and steps.timeline.time_cells.columns.empty:
            text = f"The rows are taken as they stand, not in order of {quote_name(dates[0])}."
            yield Notice(text, is_important=True)
        if len(rows := steps.timeline.to_source_rows(steps.timeline.unplaced_rows)):
            names = [name for name, role in roles.items() if role in ("time", "sequence")]
            gaps = self.table.frame[names].iloc[rows].isna().any()
            missing = format_list(map(quote_name, gaps.index[gaps] if gaps.any() else names[:1]))
            subject = capitalize_first(format_row_numbers(rows + 1))
            verbs = ("has", "is") if len(rows) == 1 else ("have", "are")
            yield Notice(f"{subject} {verbs[0]} no usable {missing}, and {verbs[1]} left out.")
        if closed_count := len(steps.closed_rows):
            when = format_list(f"{weekday}s" for weekday in steps.closed_weekdays)
            text = (
                f"Zeros are taken as closed {steps.timeline.unit}s and set apart from the states: "
                f"{format_count(closed_count, 'row')}"
            )
            yield Notice(f"{text}, regularly on {when}." if when else f"{text}.", is_important=True)
        if steps.interpolated_count:
            gaps_text = capitalize_first(format_count(steps.interpolated_count, "gap"))
            yield Notice(f"{gaps_text} in partly filled rows were bridged from neighbouring steps.")
        if self.timeline.duplicate_fraction > MAX_DUPLICATE_FRACTION:
            text = (
                "Many rows share a time, and are taken as successive steps. If they belong to "
                "different series, choose the column that tells those apart."
            )
            yield Notice(text, is_important=True)

    def _describe_choice(self) -> Iterator[Notice]:
        if self.background and self.background not in self.summary:
            yield Notice(f"Apart from its switches, the series shows {self.background}.")
        if self.rivals and self.rivals[0].is_log:
            text = "Changes are in proportion to the level, so they are measured on a log scale."
            yield Notice(text, Action("Use the original scale", "try_log", False))
        stateless = [rival.score for rival in self.rivals if rival.model.k == 1]
        if stateless and self.group_count > 1 and min(stateless) < self.rivals[0].score:
            text = (
                "The series is described better with no states, so these switches may not be real."
            )
            yield Notice(text, Action("Choose automatically", "group_count"), is_important=True)


def make_series_key(series_name: str) -> str:
    return f"series {series_name}"


def _get_plain_emission(spec: AnalysisSpec) -> str:
    return "gaussian" if spec.emission in (None, AUTOMATIC_EMISSION) else str(spec.emission)
