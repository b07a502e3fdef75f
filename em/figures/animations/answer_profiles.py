"""The panel that shows each group's probability of each answer to the categorical columns."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from em.engine.cells import format_category
from em.engine.marginals import CategoricalMarginal
from em.figures.animation import FOREGROUND, Axis, Box, Dots, Labels, Line, Mark, Panel
from em.figures.frames import FrameSequence
from em.figures.geometry import build_rectangles, build_segments
from em.figures.panels import Truth, build_group_labels, build_percent_axis
from em.figures.style import get_colour, get_symbol
from em.text import truncate_distinctly

MAX_LINE_GROUPS = 4  # More lines than this tangle, so the groups get a column of bars each.
MAX_NAMED_GROUPS = 6  # More columns than this are numbered, so that a phone can show them.
STAGE_CHARACTERS = 130  # that fit across the whole stage
MIN_ANSWER_LENGTH = 3
PERCENT_LENGTH = len(": 100%")
SHARE_LENGTH = 10
SHARE_OFFSET = 0.62  # below the last row
LINES_PER_BAR_ROW = 2.5
BAR_WIDTH = 0.96  # of its column
BAR_HALF_HEIGHT = 0.24  # of its row
MAX_SHADES = 7
MIN_FILL, FILL_RANGE = 0.1, 0.38


def build_profile_panel(
    sequence: FrameSequence, names: Sequence[str], truth: Truth, box: Box, max_lines: int
) -> tuple[Panel, str]:
    """Return the panel, and a note if `max_lines` of text leave room for only some columns."""
    fit = sequence.fit
    columns = [name for name in fit.columns if name in fit.categories]
    answers = [list(map(format_category, fit.categories[name])) for name in columns]
    probabilities = _stack_probabilities(sequence)
    true = np.asarray(truth.get("probabilities", [])) if truth else np.empty(0)
    if true.shape[1:] != probabilities.shape[2:]:
        true = np.empty((0, *probabilities.shape[2:]))

    is_one_column = len(columns) == 1 and len(fit.columns) == 1
    uses_lines = is_one_column or (probabilities.shape[-1] == 2 and len(names) <= MAX_LINE_GROUPS)
    max_rows = max_lines
    if is_one_column:
        probabilities, true = probabilities[:, :, 0], true[:, 0]
        labels = truncate_distinctly(answers[0])
    elif uses_lines:
        probabilities, true = probabilities[..., 1], true[..., 1]
        questions = zip(truncate_distinctly(columns), answers, strict=True)
        labels = [f"{name} = {truncate_distinctly(own, 8)[-1]}" for name, own in questions]
    else:  # Each column takes a line for its name, and more than one for its bars.
        labels, max_rows = truncate_distinctly(columns, 60), round(max_lines / LINES_PER_BAR_ROW)

    shown = _select_rows(sequence, probabilities[-1], max_rows)
    probabilities, true = probabilities[:, :, shown], true[:, shown]
    row_labels = [labels[row] for row in shown]
    if uses_lines:
        panel = _build_line_panel(sequence, names, probabilities, true, row_labels, box)
    else:
        shown_answers = [answers[row] for row in shown]
        panel = _build_bar_panel(
            sequence, names, probabilities, true, row_labels, shown_answers, box
        )
    noun = "answers" if is_one_column else "questions"
    note = f"Showing the {max_rows} of {len(labels):,} {noun} that differ most"
    return panel, note if len(labels) > max_rows else ""


def _stack_probabilities(sequence: FrameSequence) -> np.ndarray:
    """Return the probabilities (steps, groups, categorical columns, categories), 0-padded."""
    fit = sequence.fit
    category_count = max(map(len, fit.categories.values()))
    result = np.zeros((len(sequence.steps), fit.group_count, len(fit.categories), category_count))
    for own, predictor in zip(result, sequence.predictors, strict=True):
        marginals = [each for each in predictor.marginals if isinstance(each, CategoricalMarginal)]
        for index, marginal in enumerate(marginals):
            own[:, index, : marginal.probabilities.shape[1]] = marginal.probabilities
    return result


def _select_rows(sequence: FrameSequence, final: np.ndarray, max_rows: int) -> np.ndarray:
    """Return, in order, the rows in which `final` (groups, rows, ...) differs most by group."""
    variances = final.var(axis=0).reshape(final.shape[1], -1)
    for column, _, parent, _ in sequence.fit.encoding.details.get("implications", []):
        variances[column] = np.minimum(variances[column], variances[parent].max() / 10)
    return np.sort(np.argsort(-variances.sum(axis=1), kind="stable")[:max_rows])


def _build_line_panel(
    sequence: FrameSequence,
    names: Sequence[str],
    probabilities: np.ndarray,
    true: np.ndarray,
    labels: list[str],
    box: Box,
) -> Panel:
    """`probabilities` is (steps, groups, rows), and `true` is (groups or 0, rows)."""
    y = np.arange(len(labels))
    marks: list[Mark] = [Line(own, y, FOREGROUND, 1.2, "dash", truth=True) for own in true]
    for group in range(probabilities.shape[1]):
        x, colour = sequence.expand_m_steps(probabilities[:, group]), get_colour(group)
        marks += [Line(x, y, colour), Dots(x, y, colour, get_symbol(group), 11)]
    x_axis = Axis((-0.04, 1.04), "Chance of that answer", build_percent_axis().ticks)
    y_axis = Axis((len(labels) - 0.5, -0.5), ticks=dict(enumerate(labels)))
    # Each group is labelled on the row where it is furthest from the nearest other group.
    final, fit = probabilities[-1], sequence.fit
    distances = np.sort(abs(final[:, None] - final), axis=1)[:, min(1, len(final) - 1)]
    rows, shares = distances.argmax(axis=1), fit.sum_by_group(fit.mixing_weights)
    group_labels = build_group_labels(final[np.arange(len(final)), rows], rows, names, shares)
    return Panel(x_axis, y_axis, marks, box, "Answer profiles", group_labels=group_labels)


def _build_bar_panel(
    sequence: FrameSequence,
    names: Sequence[str],
    probabilities: np.ndarray,
    true: np.ndarray,
    labels: list[str],
    answers: list[list[str]],
    box: Box,
) -> Panel:
    """Draw a stacked bar for each cell of `probabilities` (steps, groups, rows, categories)."""
    step_count, group_count, row_count, category_count = probabilities.shape
    rows, lefts = np.arange(row_count)[:, None], np.arange(group_count)[:, None, None]
    right = lefts + BAR_WIDTH * probabilities.cumsum(axis=-1)
    left, shade_count = right - BAR_WIDTH * probabilities, min(category_count, MAX_SHADES)
    # Each column's categories span all the shades, however few it has.
    last_codes = np.array([len(own) - 1 for own in answers])[:, None]
    shades = (
        np.arange(category_count) * np.maximum((shade_count - 1) // last_codes, 1) % shade_count
    )
    marks: list[Mark] = []
    for group, shade in product(range(group_count), range(shade_count)):
        y, codes = np.nonzero((shades == shade) & (np.arange(category_count) <= last_codes))
        if len(y):
            low, high = (
                sequence.expand_m_steps(side[:, group, y, codes]) for side in (left, right)
            )
            outline = build_rectangles(low, high, y - BAR_HALF_HEIGHT, y + BAR_HALF_HEIGHT)
            fill = MIN_FILL + FILL_RANGE * shade / (shade_count - 1)
            marks.append(Line(*outline, get_colour(group), 0, fill=fill))
    if len(true) == group_count:
        cuts = lefts + BAR_WIDTH * true.cumsum(axis=-1)[..., :-1]
        x, y = (each.ravel() for each in np.broadcast_arrays(cuts, rows))
        ticks = build_segments(x, x, y - BAR_HALF_HEIGHT, y + BAR_HALF_HEIGHT)
        marks.append(Line(*ticks, FOREGROUND, 1.2, truth=True))

    cell_length = int(STAGE_CHARACTERS * (box[2] - box[0]) / group_count)
    centres, title = np.arange(group_count) + BAR_WIDTH / 2, "Each shade is an answer"
    headings = [str(group + 1) for group in range(group_count)]
    if cell_length >= PERCENT_LENGTH + MIN_ANSWER_LENGTH:
        words = [_shorten_answers(own, cell_length - PERCENT_LENGTH) for own in answers]
        texts = [_label_cells(probabilities[step], words) for step in range(step_count)]
        x, y = centres.repeat(row_count), np.tile(rows[:, 0], group_count)
        marks += _underline_likeliest(sequence, left, right)
        by_frame = [texts[step] for step in sequence.step_indices]
        marks.append(Labels(x, y, by_frame, wide_only=group_count > MAX_LINE_GROUPS))
        title += "; the likeliest is underlined"
        if group_count <= MAX_NAMED_GROUPS:
            headings = truncate_distinctly(names, cell_length)
    above = rows[:, 0] - BAR_HALF_HEIGHT
    marks.append(Labels(0 * above, above, labels, position="top right"))
    if cell_length >= SHARE_LENGTH:
        marks.append(_label_shares(sequence, centres, row_count - 1 + SHARE_OFFSET))
    x_axis = Axis((0, group_count), title, dict(zip(centres.tolist(), headings, strict=True)))
    y_axis = Axis((row_count - 1 + SHARE_OFFSET + BAR_HALF_HEIGHT, -0.75), ticks={})
    return Panel(x_axis, y_axis, marks, box, "Answer profiles")


def _underline_likeliest(
    sequence: FrameSequence, left: np.ndarray, right: np.ndarray
) -> list[Mark]:
    """`left` and `right` are the segments' edges, (steps, groups, rows, categories)."""
    widest = (right - left).argmax(axis=-1, keepdims=True)
    low, high = (
        sequence.expand_m_steps(np.take_along_axis(side, widest, -1)[..., 0])
        for side in (left, right)
    )
    y = np.arange(left.shape[2]) + BAR_HALF_HEIGHT
    return [
        Line(*build_segments(low[:, group], high[:, group], y, y), get_colour(group), 2.5)
        for group in range(left.shape[1])
    ]


def _label_shares(sequence: FrameSequence, x: np.ndarray, y: float) -> Labels:
    fit = sequence.fit
    weights = [fit.problem.compute_mixing_weights(p.working_params) for p in sequence.predictors]
    texts = [[f"{share:.0%} of rows" for share in fit.sum_by_group(each)] for each in weights]
    by_frame = [texts[step] for step in sequence.step_indices]
    return Labels(x, np.full(len(x), y), by_frame, wide_only=len(x) > MAX_LINE_GROUPS)


def _shorten_answers(answers: list[str], max_length: int) -> list[str]:
    """Quote an answer that ends in a digit, which would run into the percentage after it."""
    shortened = truncate_distinctly(answers, max_length)
    return [f"“{answer}”" if answer[-1:].isdigit() else answer for answer in shortened]


def _label_cells(probabilities: np.ndarray, words: list[list[str]]) -> list[str]:
    """Name the likeliest answer in each cell of `probabilities` (groups, rows, categories)."""
    return [
        f"{answers[cell.argmax()]}: {cell.max():.0%}"
        for by_row in probabilities
        for cell, answers in zip(by_row, words, strict=True)
    ]
