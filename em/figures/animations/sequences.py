"""The animation of a hidden Markov model: the series, its states, and how they switch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from em.analysis.base import Analysis
from em.analysis.modes.sequences import SequenceAnalysis
from em.analysis.truth import get_known_truth
from em.data.ordering import Timeline
from em.engine.marginals import NumericMarginal
from em.engine.params import Array
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.figures.animation import (
    FOREGROUND,
    Animation,
    Axis,
    Box,
    GroupLabel,
    Labels,
    LegendEntry,
    Line,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.animations.answer_profiles import build_profile_panel
from em.figures.animations.ellipses import choose_point_radius
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.geometry import build_rectangles, build_segments, compute_axis_range
from em.figures.histograms import compute_bin_edges
from em.figures.panels import (
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_density_curves,
    build_group_labels,
    build_group_legend,
    build_histogram,
    build_loglik_panel,
)
from em.figures.series_view import SeriesView
from em.figures.style import MUTED, get_colour
from em.inference.series.background import compute_shared_terms, measure_background
from em.inference.states import format_transition
from em.text import truncate, truncate_distinctly

MAX_POINT_COUNT = 2400
MAX_LEVEL_VALUES = 40_000  # steps of the run × points of the fitted line
MAX_NAMED_SERIES = 12
MAX_DIVIDED_SERIES = 60
MAX_LABELLED_STATES = 6
SPLIT = 0.54  # The series lies above this fraction of the stage, and the other panels below.
CELL_HALF_WIDTH = 0.47


def animate_sequence_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    """`view` may name a fitted column, and a series by its key in `analysis.series_keys`."""
    if not isinstance(analysis, SequenceAnalysis):
        return animate_sequences(analysis.run, analysis.names)
    fit, marginal, keys = analysis.run, analysis.profiles.marginal, analysis.series_keys
    columns = [fit.columns.index(name) for name in view or () if name in fit.columns]
    column = columns[0] if columns else marginal.column if marginal else 0
    series = next((keys[key] for key in view or () if key in keys), None)
    truth = get_known_truth(analysis)
    names = analysis.names
    if analysis.profiles.differs_in_spread_only and not analysis.custom_names:
        names = [f"{a}, {b}" for a, b in zip(names, analysis.suggested_names, strict=True)]
    return animate_sequences(fit, names, truth, analysis.timeline, column, series)


@numerical_context()
def animate_sequences(
    fit: Fit,
    names: Sequence[str] | None = None,
    truth: Truth = None,
    timeline: Timeline | None = None,
    column: int = 0,
    series: int | None = None,
) -> Animation:
    """Animate the fitted column at index `column`. `timeline` and `series` are as for
    `SeriesView.from_fit`."""
    sequence, k = FrameSequence(fit), fit.model.k
    names = list(names or fit.model.make_group_names(k))
    max_count = min(MAX_POINT_COUNT, sequence.max_point_count)
    view = SeriesView.from_fit(fit, timeline, column, max_count, series)
    drawn_states, shares = [], []
    for predictor in sequence.predictors:
        memberships = fit.prepared.all_rows.compute_responsibilities(predictor.working_params)
        drawn_states.append(memberships[view.rows])
        shares.append(fit.row_weights @ memberships / fit.row_weights.sum())
    states = np.stack(drawn_states)

    notes, legend = [], build_group_legend(names) if k > 1 else []
    if len(view.steps) < view.step_count:
        notes.append(f"Showing the highs and lows of all {view.step_count:,} steps")
    levels = None
    emission_box = (0, SPLIT, 0.42 if k > 1 else 0.6, 1)
    if isinstance(fit.marginals[column], NumericMarginal):
        emissions = _build_emission_panel(sequence, column, np.stack(shares), truth, emission_box)
        levels = _compute_levels(sequence, view, states)
    else:
        emissions, note = build_profile_panel(sequence, names, truth, emission_box, 9)
        notes.append(note)
    if levels is not None:
        legend.append(LegendEntry("Fitted level", FOREGROUND, "line"))
    if any(getattr(mark, "truth", False) for mark in emissions.marks):
        legend.append(TRUTH_LEGEND_ENTRY)
    panels = [_build_series_panel(sequence, view, states, levels), emissions]
    if k > 1:
        panels[0] = replace(panels[0], group_labels=_label_states(view, names, shares[-1]))
        panels.append(_build_transition_panel(sequence, names, (0.42, SPLIT, 0.7, 1)))
    panels.append(build_loglik_panel(sequence, (0.7 if k > 1 else 0.6, SPLIT, 1, 1)))
    captions = _build_captions(sequence, view, states, names) if k > 1 else STATELESS_CAPTIONS
    return Animation(
        "Sequences",
        sequence.build_frames(captions),
        panels,
        legend=legend,
        groups=names,
        note=". ".join(filter(None, notes)),
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _list_marginals(sequence: FrameSequence, column: int) -> list[NumericMarginal]:
    """Return the marginal of a numeric column at each step of the run."""
    marginals = (
        sequence.fit.compute_marginals(each.working_params) for each in sequence.predictors
    )
    return [own for each in marginals if isinstance(own := each[column], NumericMarginal)]


def _compute_levels(sequence: FrameSequence, view: SeriesView, states: Array) -> Array | None:
    """Return the expected level (run steps, points); None for a random walk, which has none, and
    where states change too often for a line."""
    fit = sequence.fit
    changes_often = np.count_nonzero(np.diff(fit.labels[view.rows])) > len(view.rows) / 5
    if changes_often or measure_background(fit, view.column).is_random_walk:
        return None
    means = np.stack([marginal.mean for marginal in _list_marginals(sequence, view.column)])
    shared = [
        compute_shared_terms(fit, each, view.column)[view.rows] for each in sequence.predictors
    ]
    return np.matvec(states, means) + np.stack(shared)


def _build_series_panel(
    sequence: FrameSequence, view: SeriesView, states: Array, levels: Array | None
) -> Panel:
    """Plot the column over time. A missing value has a state too, shown in a row below."""
    fit, x, values = sequence.fit, view.x, view.values
    name, (low, high) = fit.columns[view.column], compute_axis_range(values, margin=0.08)
    floor, is_missing = low - 0.12 * (high - low), np.isnan(values)
    percents, tooltips = sequence.expand_percents(states), np.array(view.format_tooltips(), object)
    marks: list[Mark] = [
        Line(view.break_between_series(x), view.break_between_series(values), MUTED, 0.5),
        ScatterLayer(
            x,
            values,
            responsibilities=percents,
            radius=choose_point_radius(4 * len(x)),
            tooltips=list(tooltips),
        ),
    ]
    if is_missing.any():
        y = np.full(is_missing.sum(), (floor + low) / 2)
        missing_tooltips, shares = list(tooltips[is_missing]), percents[:, is_missing]
        marks.append(
            ScatterLayer(
                x[is_missing], y, responsibilities=shares, hollow=True, tooltips=missing_tooltips
            )
        )
    if levels is not None:
        # The line keeps every point while the run is short, and is thinned evenly otherwise.
        stride = int(np.ceil(levels.size / MAX_LEVEL_VALUES))
        line_x, line_y = view.break_between_series(x), view.break_between_series(levels)
        is_kept = (np.arange(len(line_x)) % stride == 0) | np.isnan(line_x)
        marks.append(Line(line_x[is_kept], sequence.expand_m_steps(line_y[:, is_kept]), width=1.4))

    series_names, title = view.list_series_names(), "The series, coloured by likeliest state"
    title = title if fit.model.k > 1 else "The series"
    ticks = view.make_ticks(5 if len(series_names) == 1 else 6)
    if len(series_names) == 1 and len(view.timeline.series_names) > 1:
        title = title.replace("The series", truncate(series_names[0], 30), 1)
    if 1 < len(series_names) <= MAX_DIVIDED_SERIES:
        dividers = (x[view.boundaries - 1] + x[view.boundaries]) / 2
        high += 0.1 * (high - low)
        marks.append(Line(*build_segments(dividers, dividers, floor, high), FOREGROUND, 0.8, "dot"))
        if len(series_names) <= MAX_NAMED_SERIES:
            edges = np.concatenate([[0], dividers, x[-1:]])
            labels = truncate_distinctly(series_names, max(8, 100 // len(series_names)))
            y = np.full(len(labels), high)
            marks.append(Labels((edges[:-1] + edges[1:]) / 2, y, labels, position="bottom center"))
    category_ticks = None
    if name in fit.categories:
        answers = list(enumerate(truncate_distinctly(fit.categories[name], 14)))
        category_ticks = {float(code): answer for code, answer in answers[:: 1 + len(answers) // 9]}
    y_range = (floor if is_missing.any() else low, high)
    y_axis = Axis(y_range, truncate(name, 24), category_ticks, fit.scales.get(name))
    x_axis = Axis(compute_axis_range(x, margin=0.01), ticks=ticks)
    return Panel(x_axis, y_axis, marks, (0, 0, 1, SPLIT), title)


def _label_states(view: SeriesView, names: Sequence[str], shares: Array) -> list[GroupLabel]:
    """Label each state that is drawn, above the middle of its longest spell."""
    is_observed = ~np.isnan(view.values)
    path, x, values = (
        view.fit.labels[view.rows][is_observed],
        view.x[is_observed],
        view.values[is_observed],
    )
    is_new = (np.diff(path) != 0) | (np.diff(view.series_codes[is_observed]) != 0)
    spells = sorted(np.split(np.arange(len(path)), np.flatnonzero(is_new) + 1), key=len)
    longest = {path[spell[0]]: spell for spell in spells if len(spell)}
    positions = np.zeros((2, len(names)))
    for state, spell in longest.items():
        middle = spell[len(spell) // 3 : len(spell) - len(spell) // 3]
        positions[:, state] = x[middle].mean(), values[middle].max()
    labels = build_group_labels(positions[0], positions[1], names, shares)
    return [labels[state] for state in sorted(longest)]


def _build_emission_panel(
    sequence: FrameSequence,
    column: int,
    shares: Array,
    truth: Truth,
    box: Box,
) -> Panel:
    """Plot each state's distribution over a histogram of what the states explain: the values less
    trend and cycles or, for a random walk, the steps. `shares` is (run steps, k)."""
    fit, background = sequence.fit, measure_background(sequence.fit, column)
    name, marginals = fit.columns[column], _list_marginals(sequence, column)
    shared = compute_shared_terms(fit, fit, column)
    values = fit.transform(fit.clean_data)[:, column] - shared
    x_title, scale = truncate(name, 24), fit.scales.get(name)
    if background.is_random_walk:
        values = np.diff(values, prepend=np.nan)
        if fit.sequences is not None:
            values[1:][fit.sequences[1:] != fit.sequences[:-1]] = np.nan
        x_title, scale = f"Step in {x_title}" + (" (0.01 is 1%)" if scale == "log" else ""), None
    elif shared.any():
        x_title = f"{x_title}, adjusted"
    values = values[~np.isnan(values)]
    edges = compute_bin_edges(values, len(values))
    observed, centres = np.histogram(values, edges)[0], (edges[:-1] + edges[1:]) / 2

    def compute_probabilities(marginal: NumericMarginal) -> Array:
        if not background.is_random_walk:
            return np.diff(marginal.cdf(edges))
        return np.diff([marginal.cdf(edges + mean)[g] for g, mean in enumerate(marginal.mean)])

    expected = (
        len(values) * shares[..., None] * np.stack(list(map(compute_probabilities, marginals)))
    )
    top = 1.15 * max(observed.max(), expected[-1].sum(axis=0).max())
    marks = [build_histogram(edges, observed), *build_density_curves(sequence, centres, expected)]
    true_levels = truth.get("means", truth.get("rates")) if truth else None
    if true_levels is not None:
        marks += [
            Line((level, level), (0, top), FOREGROUND, 1.5, "dash", truth=True)
            for level in np.reshape(true_levels, (len(true_levels), -1))[:, column]
        ]
    has_states = fit.model.k > 1
    return Panel(
        Axis((edges[0], edges[-1]), x_title, scale=scale),
        Axis((0, top), "Steps"),
        marks,
        box,
        "What each state looks like" if has_states else "What is left over",
    )


def _build_transition_panel(sequence: FrameSequence, names: Sequence[str], box: Box) -> Panel:
    """Plot a grid whose cells fill, by area, with the probability of each transition."""
    k, transitions = len(names), sequence.expand_m_steps(sequence.stack_param("transitions"))
    states, half_widths = np.arange(k), CELL_HALF_WIDTH * np.sqrt(transitions)
    targets, sources = np.tile(states, k), np.repeat(states, k)

    def outline_cells(x: Array | int, y: Array, half_width: Array | float) -> tuple[Array, Array]:
        return build_rectangles(x - half_width, x + half_width, y - half_width, y + half_width)

    marks: list[Mark] = [
        Line(*outline_cells(targets, sources, CELL_HALF_WIDTH), MUTED, 0, fill=0.1)
    ]
    for target in range(k):
        outline = outline_cells(target, states, half_widths[..., target])
        marks.append(Line(*outline, get_colour(target), 0, fill=0.5))
    if k <= MAX_LABELLED_STATES:
        texts = [list(map(format_transition, frame)) for frame in transitions.reshape(-1, k * k)]
        marks.append(Labels(targets, sources, texts))
    labels = (
        truncate_distinctly([name.split(",")[0] for name in names], 9)
        if k <= 3
        else [str(state + 1) for state in states]
    )
    ticks = {float(state): labels[state] for state in states[:: 1 + k // 11]}
    x_axis, y_axis = Axis((-0.5, k - 0.5), "Next", ticks), Axis((k - 0.5, -0.5), "Now", ticks)
    return Panel(x_axis, y_axis, marks, box, "Chance of the next state")


STATELESS_CAPTIONS = Captions(
    "The series is taken as one state. The fit begins from a flat line.",
    "The fit stays put, and each step is compared with what the steps before it predict.",
    "The level, any trend or cycle, and the noise are refitted to those differences.",
    lambda step: "surprise at a step = its value − (its fitted level + what carries over)",
    lambda step: "new parameters = those that make the surprises most likely",
)


def _build_captions(
    sequence: FrameSequence, view: SeriesView, states: Array, names: Sequence[str]
) -> Captions:
    point = int(abs(states[:3, :, 0] - 0.5).sum(axis=0).argmin())
    row_number = view.table_rows[point] + 1

    def format_e_step(step: int) -> str:
        parts = [
            f"P({truncate(name)}) = {probability:.2f}"
            for name, probability in zip(names[:4], states[step, point], strict=False)
        ]
        return (
            "P(state at a step) ∝ P(the series so far, and that state) × P(the rest of the series "
            f"| that state)\nRow {row_number:,}: {', '.join(parts)}"
        )

    def format_m_step(step: int) -> str:
        before, after = map(
            format_transition, sequence.stack_param("transitions")[step : step + 2, 0, -1]
        )
        return (
            "P(next state | state now) = expected switches between the two ÷ expected steps that "
            f"leave the state now\n{truncate(names[0])} to {truncate(names[-1])}: "
            f"from {before} to {after}"
        )

    return Captions(
        "EM begins by guessing what each state looks like, and how often the series switches.",
        "The states stay put, and each step takes the colour of its likeliest state, judged by "
        "its own value and by its neighbours in time.",
        "The colours stay put. Each state is refitted to its own steps, and the switches are "
        "counted again.",
        format_e_step,
        format_m_step,
    )
