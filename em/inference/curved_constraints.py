"""A constrained M-step for the covariance models that are not linear spaces, such as VEV.

These have no closed form under a further constraint. With G the gradient of the log-likelihood,
Σ + 2ΣGΣ / n is the scatter about the current means, and adding t · ΣEΣ to it is the same as adding
a Lagrange multiplier for the entry E of Σ. So the model's own M-step, given a damped move toward
that matrix, is a step of Fisher scoring whose fixed points are the constrained optima.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from em.engine.covariances import CovarianceModel
from em.engine.linalg import compute_outer
from em.engine.loop import WINDOW
from em.engine.params import Array, Params
from em.engine.problem import Problem

MAX_STEP = 0.5  # the length of a move, relative to the matrix that it moves
PROBE_STEP = 1e-4
TOLERANCE = 1e-7  # of the changes in log-likelihood, and of a correlation that must be zero
DAMPING = 0.7  # of the step size, each time the log-likelihood oscillates


@dataclass
class CurvedConstraint:
    """One run's M-step under `model` and one further constraint.

    Attributes:
        hold_means: From free means (1, k, d) and covariances (1, k, d, d) to constrained means.
        zero_entry: The component, row and column of a covariance that must be zero.
    """

    problem: Problem
    model: CovarianceModel
    hold_means: Callable[[Array, Array], Array] | None = None
    zero_entry: tuple[int, int, int] | None = None
    step_size: float = 1.0
    correlation: float = 0.0  # of `zero_entry`, before the last step

    def __call__(self, current: Params, image: Params) -> Params:
        covariances, counts = current.covariances, image.weights * self.problem.n_rows
        gradient = self.problem.compute_gradient(current).covariances
        if self.model.is_diagonal:
            gradient = gradient * np.eye(self.model.d)
        move = 2 * self.step_size * covariances @ gradient @ covariances / counts[..., None, None]

        def apply_move(move: Array) -> Array:
            return self.model.restrict(covariances + move, counts, covariances)

        if self.zero_entry:
            move = move + self._compute_correction(covariances, move, apply_move)
        if np.isfinite(move).all() and self.zero_entry:
            length = abs(np.linalg.eigvals(np.linalg.solve(covariances, move))).max()
            move = move * np.minimum(1, MAX_STEP / length)
        moved = apply_move(move)
        means = self.hold_means(image.means, moved) if self.hold_means else image.means
        return image.replace(means=means, covariances=moved)

    def _compute_correction(
        self, covariances: Array, move: Array, apply_move: Callable[[Array], Array]
    ) -> Array:
        """Return the multiple of ΣEΣ that, added to `move`, zeroes the entry to first order."""
        assert self.zero_entry
        component, row, column = self.zero_entry
        entry, matrix = (0, *self.zero_entry), covariances[0, component]
        scale = np.sqrt(matrix[row, row] * matrix[column, column])
        self.correlation = matrix[row, column] / scale
        direction = np.zeros_like(covariances)
        plus, minus = matrix[row] + matrix[column], matrix[row] - matrix[column]
        direction[0, component] = (compute_outer(plus) - compute_outer(minus)) / (2 * scale)
        unmoved = apply_move(0 * move)[entry]
        drift, slope = (
            (apply_move(PROBE_STEP * each)[entry] - unmoved) / PROBE_STEP
            for each in (move, direction)
        )
        return -(self.step_size * unmoved + drift) / slope * direction

    def check_convergence(self, logliks: list[Array]) -> Array | None:
        """A stopping rule for steps that lower the log-likelihood until the constraint holds."""
        changes = np.diff(np.concatenate(logliks[-2 * WINDOW :]))
        if not np.isfinite(logliks[-1]).all():
            return np.array([False])
        if len(changes) < WINDOW:
            return None
        if changes[-1] * changes[-2] < 0 < changes[-1] * changes[-3]:
            self.step_size *= DAMPING
        is_still = abs(changes).max() < TOLERANCE * self.step_size * abs(logliks[-1][0]) ** 0.5
        return np.array([True]) if is_still and abs(self.correlation) < TOLERANCE**0.5 else None
