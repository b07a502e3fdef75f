"""What the report adds for sequences: the switches, the states' lengths, and the rivals."""

from typing import Any

import numpy as np
import pandas as pd

from em.analysis.modes.sequences import SequenceAnalysis
from em.analysis.series.estimation import CLOSE_SCORE, Rival
from em.figures.series_plot import plot_series
from em.figures.series_view import SeriesView
from em.formatting import capitalize_first, format_count, format_number, quote_name
from em.inference.states import (
    compute_mean_durations,
    date_switches,
    find_switches,
    format_transition,
    get_transitions,
    predict_next_state,
)
from em.reports import checks
from em.reports.blocks import Block, ChartBlock, CollapsibleBlock, DiagnosticResult, TableBlock
from em.reports.group_table import build_group_blocks
from em.reports.modes.base import Check, ModeReport
from em.text import format_list

MAX_LISTED_SWITCHES = 1000
MAX_UNFOLDED_SWITCHES = 20
MAX_PLOTTED_SERIES = 12
MAX_PLOTTED_POINTS = 6000
CHANCE_LIMITS = (1e-6, 1 - 1e-6)  # No date is shown as certain or impossible.


class SequenceReport(ModeReport[SequenceAnalysis]):
    def list_findings(self) -> list[Block]:
        analysis = self.analysis
        if analysis.group_count == 1:
            return _build_state_blocks(analysis)
        return [
            *_build_state_blocks(analysis),
            *_build_switch_blocks(analysis),
            _build_duration_table(analysis),
            _build_next_step_table(analysis),
        ]

    def build_charts(self) -> list[Block]:
        charts = super().build_charts() if self._is_stationary else []
        return [*_build_series_charts(self.analysis), *charts]

    def list_checks(self) -> list[Check]:
        skipped = () if self._is_stationary else (checks.check_agreement,)
        return [check_rivals, *(check for check in super().list_checks() if check not in skipped)]

    def describe_data(self) -> list[str]:
        steps, sentences = self.analysis.inputs.steps, super().describe_data()
        if len(time_columns := steps.timeline.time_cells.columns) > 1:
            sentences.append(f"Times were built from {format_list(map(quote_name, time_columns))}.")
        if len(steps.closed_rows):
            sentences.append(f"We set apart {len(steps.closed_rows):,} zeros as closures.")
        if steps.interpolated_count:
            cells = format_count(steps.interpolated_count, "missing cell")
            sentences.append(f"We interpolated {cells} linearly.")
        return sentences

    def describe_selection(self) -> list[str]:
        if not (rivals := self.analysis.rivals):
            return super().describe_selection()
        subject = "states, trend" if self.analysis.is_count_automatic else "trend"
        return [
            f"The {subject}, seasons, noise and scale were chosen among {len(set(rivals)):,} "
            "models by a BIC that counts only the transitions that occur."
        ]

    def build_row_columns(self) -> dict[str, Any]:
        columns, steps = super().build_row_columns(), self.analysis.inputs.steps
        if "remark" in columns:
            timeline = steps.timeline
            columns["remark"][timeline.to_source_rows(steps.closed_rows)] = "closed"
            columns["remark"][timeline.to_source_rows(timeline.unplaced_rows)] = "no time or series"
        return columns

    @property
    def _is_stationary(self) -> bool:
        """Whether the states' distributions are also those of the raw values."""
        return self.analysis.profiles.background.is_stationary


def _build_state_blocks(analysis: SequenceAnalysis) -> list[Block]:
    """Return the usual table of levels or, where levels are not what matters, the descriptions."""
    profiles = analysis.profiles
    if profiles.background.is_stationary and not profiles.differs_in_spread_only:
        return build_group_blocks(analysis)
    frame = pd.DataFrame(
        {
            "State": analysis.names,
            "Share": analysis.shares,
            "Rows": np.bincount(
                analysis.fit.labels, analysis.fit.row_weights, analysis.group_count
            ).astype(int),
            "What it is like": [f"It {phrase}." for phrase in profiles.describe_groups()],
        }
    )
    note = ""
    if analysis.background and not (
        profiles.background.is_random_walk or profiles.differs_in_spread_only
    ):
        note = f"Levels are for the middle of the period, apart from {analysis.background}."
    return [
        TableBlock("Each state", frame, note, percent=("Share",), by_group=True, is_copyable=True)
    ]


def _build_switch_blocks(analysis: SequenceAnalysis) -> list[Block]:
    if not (switches := date_switches(analysis.fit, MAX_LISTED_SWITCHES)):
        return []
    timeline, names, found = analysis.timeline, np.array(analysis.names), pd.DataFrame(switches)
    rows = found["row"].to_numpy()
    earliest, latest = (
        timeline.format_times(found[end].to_numpy()) for end in ("earliest_row", "latest_row")
    )
    frame = pd.DataFrame(
        {
            "When": timeline.format_times(rows),
            "From": names[found["source"]],
            "To": names[found["target"]],
            "Chance of exactly then": list(
                map(format_transition, found["probability"].clip(*CHANCE_LIMITS))
            ),
            "95% range": [
                a if a == b else f"{a} to {b}" for a, b in zip(earliest, latest, strict=True)
            ],
            "Row": analysis.get_row_numbers(rows),
        }
    )
    if len(timeline.series_names) > 1:
        frame.insert(0, "Series", np.array(timeline.series_names)[timeline.series_codes[rows]])
    note = "Each switch is given as the first step of the new state."
    if analysis.switch_count > len(frame):
        note += f" These are the first {len(frame):,}; the downloaded table has every row's state."
    table = TableBlock("Switches", frame, note)
    return [
        table if len(frame) <= MAX_UNFOLDED_SWITCHES else CollapsibleBlock("Every switch", [table])
    ]


def _build_duration_table(analysis: SequenceAnalysis) -> TableBlock:
    fit, durations = analysis.fit, compute_mean_durations(analysis.fit)
    exit_counts = np.bincount(fit.labels[find_switches(fit) - 1], minlength=analysis.group_count)
    stays = [format_number(d, 2) if np.isfinite(d) else "never left" for d in durations]
    frame = pd.DataFrame(
        {"State": analysis.names, "Times left": exit_counts, "Average stay (steps)": stays}
    )
    frame = frame.join(_format_destinations(analysis, get_transitions(fit)))
    return TableBlock("How long each state lasts", frame, "Chances are per step.", by_group=True)


def _build_next_step_table(analysis: SequenceAnalysis) -> Block:
    fit, timeline = analysis.fit, analysis.timeline
    last_rows, probabilities = predict_next_state(fit)
    frame = pd.DataFrame({"Ends in": np.array(analysis.names)[fit.labels[last_rows]]})
    if len(timeline.series_names) > 1:
        frame.insert(0, "Series", np.array(timeline.series_names)[timeline.series_codes[last_rows]])
    frame = frame.join(_format_destinations(analysis, probabilities))
    table = TableBlock("The next step", frame, "Chances for the step after the last row.")
    return table if len(frame) <= MAX_UNFOLDED_SWITCHES else CollapsibleBlock(table.title, [table])


def _format_destinations(analysis: SequenceAnalysis, probabilities: np.ndarray) -> pd.DataFrame:
    titles = [f"To {name}" for name in analysis.names]
    return pd.DataFrame(probabilities, columns=titles).map(format_transition)


def _build_series_charts(analysis: SequenceAnalysis) -> list[Block]:
    marginal, timeline = analysis.profiles.marginal, analysis.timeline
    if marginal is None:
        return []
    codes = np.unique(timeline.series_codes)
    shown = codes[:MAX_PLOTTED_SERIES]
    views = [
        SeriesView.from_fit(
            analysis.fit, timeline, marginal.column, MAX_PLOTTED_POINTS // len(shown), code
        )
        for code in shown
    ]
    notes = ["Drag across a chart to zoom in."]
    if any(len(view.steps) < view.step_count for view in views):
        notes.append("A long series is drawn by its highs and lows.")
    if len(shown) < len(codes):
        notes.append(f"These are {len(shown)} of {len(codes):,} series; the settings can show any.")
    title = f"{analysis.fit.columns[marginal.column]} over time"
    return [ChartBlock(title, "series", plot_series(views, analysis.names), " ".join(notes))]


def check_rivals(analysis: SequenceAnalysis) -> DiagnosticResult | None:
    """Report by how much the answer beat the best model with another number of states."""
    if not analysis.rivals:
        return None
    chosen, count = analysis.rivals[0], analysis.group_count
    # The best model for each number of states and, without states, for each kind of description.
    best: dict[object, Rival] = {}
    for rival in (chosen, *sorted(analysis.rivals, key=lambda each: each.score)):
        options = rival.model.describe_options()
        best.setdefault((rival.model.k, options[-1] if rival.model.k == 1 else ""), rival)
    rivals = sorted(best.values(), key=lambda each: (each.model.k, each.score))
    frame = pd.DataFrame(
        {
            "States": [rival.model.k for rival in rivals],
            "Model": list(map(_describe_rival, rivals)),
            "Points behind the answer": [rival.score - chosen.score for rival in rivals],
        }
    )
    note = "Points are BIC. A lead of 6 is strong evidence, and one of 10 very strong."
    table = TableBlock("The models compared", frame, note, spread=np.full(len(frame), 1.0))
    opposing = [rival.score for rival in rivals if (rival.model.k == 1) != (count == 1)]
    margin = min(opposing, default=np.inf) - chosen.score
    points = format_number(abs(margin), 2)
    if not opposing:
        line = "No set of lasting states was found."
    elif count == 1 and margin < 0:
        line = f"A set of states would fit better, by {points} points."
    elif count == 1:
        line = f"The series without states beats the best set of states, by {points} points."
    elif margin > 0:
        line = f"The states beat every trend, cycle and random walk tried, by {points} points."
    else:
        line = f"The series fits better without states, by {points} points."
    limits = "that nothing else could explain the series, or that no small switch was missed."
    return DiagnosticResult(bool(margin > CLOSE_SCORE), line, [table], limits)


def _describe_rival(rival: Rival) -> str:
    text = capitalize_first(format_list(rival.model.describe_options()))
    return f"{text}, on a log scale" if rival.is_log else text
