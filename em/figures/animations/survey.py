"""The animation of latent classes: each class's profile of answers, forming."""

from collections.abc import Sequence

import numpy as np

from em import Fit
from em.analysis.base import Analysis
from em.analysis.truth import get_known_truth
from em.engine.cells import format_category
from em.figures.animation import Animation, Box, LegendEntry, Panel
from em.figures.animations.answer_profiles import MAX_LINE_GROUPS, build_profile_panel
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.panels import (
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_group_legend,
    build_loglik_panel,
    build_responsibility_panel,
    build_weights_panel,
    make_responsibility_formatter,
)
from em.formatting import format_number
from em.models.latent_classes import LatentClasses
from em.text import truncate

MAX_PATTERNS = 16
MAX_PATTERN_LENGTH = 16
MAX_PROFILE_LINES = 18
MAX_NARROW_BAR_GROUPS = 2
PROFILE_RIGHT, SIDE_LEFT, WIDE_SIDE_LEFT = 0.44, 0.71, 0.74


def animate_survey_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    return animate_survey(analysis.run, analysis.names, get_known_truth(analysis))


def animate_survey(fit: Fit, names: Sequence[str] | None = None, truth: Truth = None) -> Animation:
    """Animate a `fit` of categorical columns. With many classes, the profiles take more room."""
    sequence, names = FrameSequence(fit), list(names or fit.model.make_group_names(fit.group_count))
    is_binary = max(map(len, fit.categories.values())) == 2
    is_wide = len(names) > (MAX_LINE_GROUPS if is_binary else MAX_NARROW_BAR_GROUPS)
    side_left = WIDE_SIDE_LEFT if is_wide else SIDE_LEFT
    profile_box = (0, 0, side_left if is_wide else PROFILE_RIGHT, 1)
    profiles, note = build_profile_panel(sequence, names, truth, profile_box, MAX_PROFILE_LINES)
    examples, labels = _find_common_patterns(sequence)
    panels = [profiles]
    if not is_wide:
        split_box = (PROFILE_RIGHT, 0, side_left, 1)
        panels.append(_build_split_panel(sequence, examples, labels, split_box))
    panels += [
        build_weights_panel(sequence, truth, (side_left, 0, 1, 0.46)),
        build_loglik_panel(sequence, (side_left, 0.46, 1, 1)),
    ]
    legend: list[LegendEntry] = build_group_legend(names)
    return Animation(
        "Survey answers",
        sequence.build_frames(_write_captions(sequence, names, int(examples[0]))),
        panels,
        legend=[*legend, TRUTH_LEGEND_ENTRY] if truth else legend,
        note=note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _build_split_panel(
    sequence: FrameSequence, examples: np.ndarray, labels: list[str], box: Box
) -> Panel:
    memberships = sequence.compute_memberships(sequence.fit.data.iloc[examples])
    order = np.argsort(memberships[-1] @ np.arange(memberships.shape[-1]), kind="stable")
    ordered_labels = [labels[index] for index in order]
    title = "How typical rows are split"
    return build_responsibility_panel(sequence, title, memberships[:, order], ordered_labels, box)


def _write_captions(sequence: FrameSequence, names: Sequence[str], example: int) -> Captions:
    """`example` is the index of the row whose E-step is worked out."""
    fit = sequence.fit
    column = fit.columns[0]
    answer = f"{truncate(column)} = {truncate(format_category(fit.categories[column][0]))}"
    rule = (
        "P(answer | class) = Σ P over the rows with that answer ÷ Σ P over the rows that answered"
    )
    if isinstance(fit.model, LatentClasses) and fit.model.ordinal:
        rule = "Each class shifts a question’s ratings until its mean rating is that of its rows"
    row, label = fit.data.iloc[[example]], f"Row {example + 1:,}"

    def format_m_step(step: int) -> str:
        probability = sequence.steps[step + 1].params["probabilities"][0, 0, 0]
        return f"{rule}\n{truncate(names[0])}: P({answer}) = {format_number(probability, 2)}"

    return Captions(
        "EM begins by guessing how each class tends to answer, without knowing who is in which.",
        "The profiles stay put, and each row is split between the classes, by how well its "
        "answers match each profile.",
        "The split stays put, and each profile becomes the answers of the rows in that class.",
        make_responsibility_formatter(sequence, row, label, names[0]),
        format_m_step,
    )


def _find_common_patterns(sequence: FrameSequence) -> tuple[np.ndarray, list[str]]:
    """Return the index of one row for each of the commonest response patterns, and its label."""
    fit, indices = sequence.fit, sequence.sample_rows()[0]
    codes = np.nan_to_num(fit.transform(fit.data.iloc[indices]), nan=-1).astype(int)
    _, first_rows, patterns = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    counts = np.bincount(patterns, fit.row_weights[indices])
    first_rows = first_rows[np.argsort(-counts, kind="stable")[:MAX_PATTERNS]]
    labels = []
    for row in first_rows:
        text = " ".join(
            "–" if code < 0 else format_category(fit.categories[column][code])
            for column, code in zip(fit.columns, codes[row], strict=True)
        )
        labels.append(text if len(text) <= MAX_PATTERN_LENGTH else f"Row {indices[row] + 1:,}")
    return indices[first_rows], labels
