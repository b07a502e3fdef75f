"""Panels and marks that several animations share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from em.engine.threads import numerical_context
from em.figures.animation import (
    FOREGROUND,
    Axis,
    Box,
    Dots,
    GroupLabel,
    Labels,
    LegendEntry,
    Line,
    Mark,
    Panel,
)
from em.figures.formulas import compute_exp, format_calculation, format_operand
from em.figures.frames import FrameSequence
from em.figures.geometry import build_rectangles, close_to_baseline, compute_axis_range
from em.figures.style import MUTED, get_colour, get_symbol
from em.formatting import format_number, format_percent
from em.text import truncate

type Truth = Mapping[str, Any] | None
TRUTH_LEGEND_ENTRY = LegendEntry("Truth", FOREGROUND, "dash", truth=True)

# The usual stage: the data on the left, three small panels on the right.
MAIN_BOX: Box = (0, 0, 0.63, 1)
SIDE_BOXES: tuple[Box, ...] = ((0.64, 0, 1, 0.32), (0.64, 0.32, 1, 0.64), (0.64, 0.64, 1, 1))


def build_group_legend(names: Sequence[str], max_count: int = 10) -> list[LegendEntry]:
    return [
        LegendEntry(name, get_colour(g), get_symbol(g)) for g, name in enumerate(names[:max_count])
    ]


def build_group_labels(
    x: ArrayLike, y: ArrayLike, names: Sequence[str], weights: ArrayLike
) -> list[GroupLabel]:
    """Return a label “name · 34%” at each group's position. All arguments are (groups,)."""
    return [
        GroupLabel(label_x, label_y, f"{name} · {format_percent(weight)}", get_colour(group))
        for group, (name, weight, label_x, label_y) in enumerate(
            zip(names, np.ravel(weights), np.ravel(x), np.ravel(y), strict=True)
        )
    ]


def label_curve_peaks(
    grid: np.ndarray, heights: np.ndarray, names: Sequence[str], weights: ArrayLike
) -> list[GroupLabel]:
    """Return `build_group_labels` at the peaks of `heights` (groups, points) over `grid`."""
    return build_group_labels(grid[heights.argmax(axis=1)], heights.max(axis=1), names, weights)


def build_percent_axis(title: str = "") -> Axis:
    return Axis((0, 1), title, {0: "0%", 0.5: "50%", 1: "100%"})


def build_path_panel(
    sequence: FrameSequence,
    title: str,
    paths: np.ndarray,
    box: Box,
    *,
    colours: Sequence[str] | None = None,
    truth: Any = None,
    reference: float | None = None,
    x_title: str = "",
    digits: int = 3,
    limits: tuple[float, float] | None = None,
) -> Panel:
    """Plot `paths` (steps, paths) against the iterations, up to the current frame.

    Steps are spaced evenly and labelled with their true iteration numbers, so that the dense start
    of a thinned run stays readable.

    Args:
        colours: One for each path; by default the groups'.
        truth: Values to mark while the Truth switch is on.
        reference: A value to mark always.
        digits: The significant digits of the current value, which a single path shows.
        limits: The range of the y axis; by default that of the values.
    """
    last = len(sequence.steps) - 1
    step_indices = np.arange(last + 1.0)
    x, x_range = (
        sequence.build_growing_path(step_indices),
        (-0.03 * max(last, 1), 1.03 * max(last, 1)),
    )
    levels = [] if truth is None else np.ravel(truth).tolist()
    marks: list[Mark] = [
        Line(x_range, (level, level), FOREGROUND, 1.2, "dash", truth=True) for level in levels
    ]
    if reference is not None:
        marks.append(Line(x_range, (reference, reference), MUTED, 1.5, "dot"))
        levels.append(reference)
    for g, path in enumerate(paths.T):
        y, colour = sequence.build_growing_path(path), colours[g] if colours else get_colour(g)
        marks += [Line(x, y, colour), Dots(x[:, -1:], y[:, -1:], colour, get_symbol(g), 8)]
    low, high = limits or compute_axis_range(paths, levels, margin=0.14)
    if paths.shape[1] == 1:
        texts = [[format_number(value, digits)] for value in sequence.expand_m_steps(paths[:, 0])]
        ends_high = paths[-1, 0] > (low + high) / 2
        corner = (low, "top left") if ends_high else (high, "bottom left")
        marks.append(Labels([x_range[1]], [corner[0]], texts, position=corner[1]))
    spacing = next(step for step in (1, 2, 5, 10, 20) if last <= 6 * step)
    ticks = {float(i): f"{sequence.steps[i].iteration:,}" for i in range(0, last + 1, spacing)}
    return Panel(Axis(x_range, x_title, ticks), Axis((low, high)), marks, box, title)


def build_weights_panel(sequence: FrameSequence, truth: Truth, box: Box) -> Panel:
    percents = 100 * sequence.stack_param("weights")
    true_percents = 100 * np.asarray(truth["weights"]) if truth else np.empty(0)
    limits = (0, 1.15 * np.append(percents, true_percents).max())
    return build_path_panel(
        sequence, "Share of the rows (%)", percents, box, truth=true_percents, limits=limits
    )


def build_loglik_panel(sequence: FrameSequence, box: Box) -> Panel:
    """Plot the log-likelihood, marking accelerated jumps and split-and-merge moves."""
    loglik = np.array([step.loglik for step in sequence.steps])
    # A very poor start is left off the axis, since it would flatten the rest of the path.
    first_gain, later_gain = np.ptp(loglik[:2]), loglik[-1] - loglik[:2][-1]
    panel = build_path_panel(
        sequence,
        "Fit to the data (log-likelihood)",
        loglik[:, None],
        box,
        colours=[FOREGROUND],
        x_title="Iteration",
        digits=5,
        limits=compute_axis_range(loglik[1:], margin=0.14)
        if first_gain > 4 * later_gain > 0.4
        else None,
    )
    marks, explanations = list(panel.marks), []
    for kind, (symbol, size, explanation) in _SPECIAL_STEPS.items():
        indices = np.flatnonzero([step.kind == kind for step in sequence.steps])
        if 0 < len(indices) <= _MAX_MARKED_STEPS:
            reached = np.where(indices <= sequence.step_indices[:, None], loglik[indices], np.nan)
            marks.append(Dots(indices, reached, MUTED, symbol, size))
            explanations.append(explanation)
    x_title = f"Iteration ({', '.join(explanations)})" if explanations else "Iteration"
    return replace(panel, x=replace(panel.x, title=x_title), marks=marks)


_MAX_MARKED_STEPS = 10  # More markers would hide the path; the captions still name each step.
_SPECIAL_STEPS = {"jump": ("diamond", 8, "◆ jump"), "move": ("star", 13, "★ split and merge")}


def build_responsibility_panel(
    sequence: FrameSequence, title: str, memberships: np.ndarray, labels: Sequence[str], box: Box
) -> Panel:
    """Plot `memberships` (steps, rows, groups) as one stacked bar for each row."""
    rows_y = np.arange(len(labels))
    right = sequence.expand_e_steps(memberships.cumsum(axis=-1))
    left = right - sequence.expand_e_steps(memberships)
    marks: list[Mark] = [
        Line(*build_rectangles(0, 1, rows_y - 0.38, rows_y + 0.38), MUTED, 0, fill=0.18)
    ]
    for g in range(memberships.shape[-1]):
        outline = build_rectangles(left[..., g], right[..., g], rows_y - 0.38, rows_y + 0.38)
        marks.append(Line(*outline, get_colour(g), 0, fill=0.9))
    tick_step = int(np.ceil(len(labels) / (18 * (box[3] - box[1]))))
    y_axis = Axis(
        (len(labels) - 0.4, -0.6), ticks={float(i): labels[i] for i in rows_y[::tick_step]}
    )
    return Panel(build_percent_axis(), y_axis, marks, box, title)


def build_histogram(edges: np.ndarray, heights: np.ndarray) -> Line:
    gap = 0.04 * np.diff(edges)
    return Line(
        *build_rectangles(edges[:-1] + gap, edges[1:] - gap, 0, heights), MUTED, 0, fill=0.3
    )


def build_density_curves(
    sequence: FrameSequence, grid: np.ndarray, heights: np.ndarray
) -> list[Mark]:
    """Return each group's shaded curve with its symbol on the peak, and their total.

    `heights` is (steps, groups, points).
    """
    marks: list[Mark] = []
    for g in range(heights.shape[1]):
        curve = sequence.expand_m_steps(heights[:, g])
        peak = grid[curve.argmax(axis=1)][:, None], curve.max(axis=1, keepdims=True)
        marks += [
            Line(*close_to_baseline(grid, curve), get_colour(g), fill=0.16),
            Dots(*peak, get_colour(g), get_symbol(g), 11),
        ]
    if heights.shape[1] > 1:
        marks.append(
            Line(grid, sequence.expand_m_steps(heights.sum(axis=1)), FOREGROUND, 1.3, "dot")
        )
    return marks


def make_responsibility_formatter(
    sequence: FrameSequence, row: Any, label: str, name: str
) -> Callable[[int], str]:
    """Return the function from a step to Bayes' rule for `row` (a one-row table), called `label`.

    The calculation is for the first component, called `name`.
    """
    compute_log_densities = sequence.fit.bind_log_densities(row)

    @numerical_context()
    def format_step(i: int) -> str:
        weights = sequence.steps[i].params["weights"]
        log_densities = compute_log_densities(sequence.predictors[i].working_params)[0]
        log_total = np.logaddexp.reduce(np.log(np.maximum(weights, 1e-300)) + log_densities)
        (weight, density, total), probability = format_calculation(
            [weights[0], compute_exp(log_densities[0]), compute_exp(log_total)],
            lambda weight, density, total: weight * density / total,
        )
        return (
            "P(group | row) = the group’s share × the row’s likelihood in it ÷ the sum of that "
            f"over all groups\n{label}: P({truncate(name)}) = {weight} × {density} ÷ {total} = "
            f"{probability}"
        )

    return format_step


def format_exp(log_value: float) -> str:
    """Return exp(`log_value`) to three digits, even where a float would underflow."""
    return format_operand(compute_exp(log_value), 3)
