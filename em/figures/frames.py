"""A run cut into frames: the start, then an E-step and an M-step for each iteration shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from em import Fit, Predictor, Step
from em.engine.problem import Problem
from em.figures.animation import Frame
from em.formatting import format_number

MAX_STEPS = 60  # two frames each
CONSECUTIVE_STEP_COUNT = 12  # initial iterations, of which none is skipped
MAX_POINT_COUNT = 5_000
MAX_RESPONSIBILITY_BYTES = 3_000_000
# The first steps are slow enough to read. The others share a fixed time, so the result comes soon.
INITIAL_FRAME_SECONDS = (1.6, 1.0, 0.55)
REMAINING_SECONDS = 5.0
MAX_FAST_FRAME_SECONDS = 0.35
MOVE_FRAME_SECONDS = 1.8
MIN_REPORTED_GAIN = 0.0005
FAST_PLAYBACK_CAPTION = (
    "The E-step and the M-step keep taking turns. Pause, or step, to read each one."
)


@dataclass(frozen=True)
class Captions:
    """A model's captions. The formulas take an index into `FrameSequence.steps`."""

    start: str
    e_step: str
    m_step: str
    e_formula: Callable[[int], str]
    m_formula: Callable[[int], str]  # for the M-step that leaves that step


def thin_trace(trace: Sequence[Step]) -> list[Step]:
    """Return at most `MAX_STEPS` steps: the first few, the last, and both ends of each move."""
    if len(trace) <= MAX_STEPS:
        return list(trace)
    moves = [i for i, step in enumerate(trace) if step.kind == "move"][-MAX_STEPS // 4 :]
    indices = {*moves, *(i - 1 for i in moves)}
    count = MAX_STEPS - len(indices)
    skipped_counts = np.geomspace(1, len(trace) - count + 1, count - CONSECUTIVE_STEP_COUNT) - 1
    skipped_counts = np.pad(skipped_counts, (CONSECUTIVE_STEP_COUNT, 0))
    indices |= set((np.arange(count) + skipped_counts.round()).astype(int).tolist())
    return [trace[i] for i in sorted(indices)]


@dataclass(frozen=True, eq=False, kw_only=True)
class _BoundPredictor(Predictor):
    """A predictor for one set of rows. Encoding them costs more than a step, so steps share it."""

    bound_problem: Problem

    def bind(self, rows: object, sequences: object = None) -> Problem:
        return self.bound_problem


class FrameSequence:
    """Frame 2i shows step i's parameters; frame 2i + 1 adds the E-step made with them."""

    def __init__(self, fit: Fit, trace: Sequence[Step] = (), ending: str = "") -> None:
        """`trace` replaces the fit's own, as for a failed run. `ending` captions the last frame."""
        self.fit, self.ending = fit, ending
        self.steps = thin_trace(trace or fit.trace)
        self.step_indices = np.arange(2 * len(self.steps)) // 2

    @cached_property
    def predictors(self) -> list[Predictor]:
        return [self.fit.at(step.params) for step in self.steps]

    def stack_param(self, name: str) -> np.ndarray:
        return np.stack([step.params[name] for step in self.steps])

    def expand_m_steps(self, values: np.ndarray) -> np.ndarray:
        """Return `values` (steps, ...) as (frames, ...), changing at each M-step."""
        return values[self.step_indices]

    def expand_e_steps(self, values: np.ndarray, before: np.ndarray | float = 0) -> np.ndarray:
        """Return `values` (steps, ...) as (frames, ...), from `before`, changing at E-steps."""
        frames = values[np.append(0, self.step_indices[:-1])]
        frames[0] = before
        return frames

    def build_growing_path(self, values: np.ndarray) -> np.ndarray:
        """Return `values` (steps,) as (frames, steps), with later steps at the current value."""
        return values[np.minimum(np.arange(len(self.steps)), self.step_indices[:, None])]

    def bind_predictors(
        self, rows: pd.DataFrame, sequences: np.ndarray | None = None
    ) -> list[Predictor]:
        """Return each step's predictor, valid for `rows` only."""
        problem = self.fit.bind(rows, sequences)
        return [
            _BoundPredictor(
                **{each.name: getattr(p, each.name) for each in fields(Predictor)},
                bound_problem=problem,
            )
            for p in self.predictors
        ]

    def compute_memberships(
        self, rows: pd.DataFrame, sequences: np.ndarray | None = None
    ) -> np.ndarray:
        return np.stack([each.predict(rows) for each in self.bind_predictors(rows, sequences)])

    def compute_conditional_moments(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each cell's conditional mean and SD, as (2, steps, rows, columns)."""
        return np.stack([each.conditional(rows) for each in self.bind_predictors(rows)], axis=1)

    def expand_percents(self, memberships: np.ndarray) -> np.ndarray:
        """Return `memberships` (steps, rows, groups) in the form that a `ScatterLayer` takes."""
        return self.expand_e_steps(np.rint(100 * memberships).astype(np.uint8))

    def list_used_rows(self) -> np.ndarray:
        """Return the indices of the rows that the fit used."""
        return np.flatnonzero(self.fit.row_weights > 0)

    @property
    def max_point_count(self) -> int:
        return min(
            MAX_POINT_COUNT, MAX_RESPONSIBILITY_BYTES // (len(self.steps) * self.fit.model.k)
        )

    def sample_rows(self) -> tuple[np.ndarray, str]:
        """Return the indices of the rows to draw, and a note if they are a sample."""
        rows = self.list_used_rows()
        if len(rows) <= self.max_point_count:
            return rows, ""
        drawn = np.sort(np.random.default_rng(0).choice(rows, self.max_point_count, replace=False))
        return drawn, f"Showing a random {len(drawn):,} of the {len(rows):,} rows fitted"

    def build_frames(self, captions: Captions) -> list[Frame]:
        frames = [Frame("Start", captions.start, seconds=0.9)]
        for i, (before, after) in enumerate(pairwise(self.steps)):
            seconds = self._get_frame_seconds(i)
            title = f"Iteration {before.iteration + 1:,}"
            frames.append(Frame(title, captions.e_step, "E", captions.e_formula(i), seconds))
            m_seconds = MOVE_FRAME_SECONDS if after.kind == "move" else seconds
            frames.append(self._build_m_frame(i, captions, m_seconds))
        last = self.steps[-1]
        frames.append(
            Frame(
                f"Iteration {last.iteration:,}",
                self.ending or self._describe_ending(),
                formula=captions.e_formula(len(self.steps) - 1),
                seconds=0.6,
            )
        )
        return frames

    def _get_frame_seconds(self, i: int) -> float:
        if i < len(INITIAL_FRAME_SECONDS):
            return INITIAL_FRAME_SECONDS[i]
        fast_frame_count = 2 * (len(self.steps) - 1 - len(INITIAL_FRAME_SECONDS))
        return min(MAX_FAST_FRAME_SECONDS, REMAINING_SECONDS / fast_frame_count)

    def _build_m_frame(self, i: int, captions: Captions, seconds: float) -> Frame:
        before, after = self.steps[i : i + 2]
        title, change = f"Iteration {after.iteration:,}", self._describe_change(before, after)
        if after.kind == "move":
            caption = "EM was stuck, so two groups were merged and another split in two."
            return Frame(title, f"{caption} {change}", "move", seconds=seconds)
        if after.iteration > before.iteration + 1:
            caption = f"Skipping ahead {after.iteration - before.iteration:,} iterations."
            return Frame(title, f"{caption} {change}", "M", seconds=seconds)
        if after.kind == "jump":
            caption = "A shortcut: the last few steps show where EM is heading, so it jumps there."
            return Frame(title, f"{caption} {change}", "jump", seconds=seconds)
        if after.kind == "sample":
            caption = f"{captions.m_step} This early step used a sample of the rows."
            return Frame(title, caption, "M", seconds=seconds)
        return Frame(title, f"{captions.m_step} {change}", "M", captions.m_formula(i), seconds)

    def _describe_ending(self) -> str:
        if self.fit.converged:
            return "Done. Further steps would change almost nothing, so EM stops here."
        return "The run stops here, at its set number of iterations."

    def _describe_change(self, before: Step, after: Step) -> str:
        gain = after.loglik - before.loglik
        if abs(gain) < MIN_REPORTED_GAIN:
            return "The fit barely changes."
        amount = format_number(abs(gain), 2)
        if gain > 0:
            return f"The log-likelihood rises by {amount}."
        if self.fit.model.monte_carlo:
            return f"By the luck of the draws, the log-likelihood dips by {amount}."
        return f"The log-likelihood falls by {amount}."
