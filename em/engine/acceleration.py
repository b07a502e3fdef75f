"""Ways to reach the fixed point of the EM map M in fewer steps.

Each method only proposes a jump, in unconstrained coordinates, so no proposal is invalid. The
safeguard is shared: a jump that lowers the likelihood is replaced by a plain EM step, and each
run's `trust`, about the longest jump allowed in EM steps, grows with success and shrinks with
failure.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from em.engine.domains import TINY, from_unconstrained, to_unconstrained
from em.engine.params import Array, Params, concatenate_params
from em.engine.problem import EMMap
from em.errors import DataError

INITIAL_TRUST_RADIUS = 16.0
MIN_TRUST_RADIUS, MAX_TRUST_RADIUS = 2.0, 1e9
TRUST_GROWTH_FACTOR, TRUST_SHRINK_FACTOR = 8, 4
ROUNDING_ERROR = 4e-16  # relative, of a log-likelihood
GRAM_RIDGE = 1e-10


class IterationState(NamedTuple):
    """Where each run stands after an iteration."""

    params: Params
    loglik: Array
    image: Params  # M(params)
    jumped: Array
    evaluations: Array  # E-steps so far, rejected ones too

    @classmethod
    def concatenate(cls, states: Sequence[IterationState]) -> IterationState:
        params, logliks, images, jumped, evaluations = zip(*states, strict=True)
        return cls(
            concatenate_params(params),
            np.concatenate(logliks),
            concatenate_params(images),
            np.concatenate(jumped),
            np.concatenate(evaluations),
        )

    def take(self, runs: Array | list[int]) -> IterationState:
        params, loglik, image, jumped, evaluations = self
        return IterationState(
            params.take(runs), loglik[runs], image.take(runs), jumped[runs], evaluations[runs]
        )


class Accelerator:
    """Textbook EM: the next point is M(point)."""

    def __init__(self, problem: EMMap) -> None:
        self.problem = problem

    def begin(self, start: Params) -> IterationState:
        self.no_jumps = np.zeros(start.runs, bool)
        return IterationState(
            start, *self.problem.step(start), self.no_jumps, np.ones(start.runs, int)
        )

    def resume(self, end: IterationState) -> IterationState:
        self.no_jumps = np.zeros(len(end.loglik), bool)
        return end._replace(evaluations=np.zeros_like(end.evaluations))

    def advance(self, state: IterationState) -> IterationState:
        loglik, image = self.problem.step(state.image)
        return IterationState(state.image, loglik, image, self.no_jumps, state.evaluations + 1)

    def keep_runs(self, runs: Array) -> None:
        """Drop all runs but those at the indices `runs`."""
        self.problem = self.problem.select_runs(runs)
        self.no_jumps = self.no_jumps[runs]


class Extrapolation(Accelerator):
    """The safeguard around a proposed jump."""

    warm_up_iterations = 3  # Textbook iterations before the first jump.
    period = 1  # A jump is tried once in this many iterations.
    memory = 2
    allows_recovery = False  # whether a jump that falls short gets one EM step in which to recover
    backoff = 0.5  # the share of a failed jump's length that the next may have
    probes = 0  # E-steps that a proposal itself costs.

    def __init__(self, problem: EMMap) -> None:
        super().__init__(problem)
        self.iteration = 0
        self.trust = np.empty(0)
        self.positions: list[Array] = []  # recent θ
        self.residuals: list[Array] = []  # M(θ) − θ at each

    def resume(self, end: IterationState) -> IterationState:
        self.warm_up_iterations = 1
        return super().resume(end)

    @abstractmethod
    def propose_jump(self) -> Array:
        """Return the jump (runs, coordinates) from the latest point."""

    def advance(self, state: IterationState) -> IterationState:
        layout = self.problem.layout
        position = to_unconstrained(layout, state.params)
        residual = to_unconstrained(layout, state.image) - position
        self.positions = [*self.positions, position][-self.memory :]
        self.residuals = [*self.residuals, np.where(np.isfinite(residual), residual, 0)][
            -self.memory :
        ]
        if not self.iteration:
            self.trust = np.full(len(position), INITIAL_TRUST_RADIUS)
        self.iteration += 1
        if self.iteration <= self.warm_up_iterations or self.iteration % self.period:
            return super().advance(state)

        jump = self.propose_jump()
        params = from_unconstrained(layout, position + jump)
        evaluations = state.evaluations + 1 + self.probes
        proposal = IterationState(params, *self.problem.step(params), self.no_jumps, evaluations)
        min_loglik = state.loglik - ROUNDING_ERROR * (abs(state.loglik) + self.problem.n_rows)
        if self.allows_recovery:
            proposal = self._replace_failed_runs(
                proposal, ~(proposal.loglik >= min_loglik), proposal.image
            )
        jumped = proposal.loglik >= min_loglik
        length = np.sqrt(np.vecdot(jump, jump) / np.vecdot(residual, residual))
        reduced_trust = np.fmax(
            MIN_TRUST_RADIUS, np.fmin(self.backoff * length, self.trust / TRUST_SHRINK_FACTOR)
        )
        self.trust = np.where(
            jumped, np.minimum(TRUST_GROWTH_FACTOR * self.trust, MAX_TRUST_RADIUS), reduced_trust
        )
        return self._replace_failed_runs(proposal, ~jumped, state.image)._replace(jumped=jumped)

    def _replace_failed_runs(
        self, point: IterationState, failed: Array, fallback: Params
    ) -> IterationState:
        """Return `point` with its `failed` runs moved to `fallback`, at the cost of an E-step."""
        if not failed.any():
            return point
        evaluations = point.evaluations + failed
        if failed.all():
            return IterationState(fallback, *self.problem.step(fallback), point.jumped, evaluations)
        runs = np.flatnonzero(failed)
        params, loglik = fallback.take(runs), point.loglik.copy()
        loglik[runs], image = self.problem.select_runs(runs).step(params)
        params, image = point.params.put(runs, params), point.image.put(runs, image)
        return IterationState(params, loglik, image, point.jumped, evaluations)

    def keep_runs(self, runs: Array) -> None:
        super().keep_runs(runs)
        self.trust = self.trust[runs] if self.iteration else self.trust
        self.positions = [point[runs] for point in self.positions]
        self.residuals = [residual[runs] for residual in self.residuals]


class Aitken(Extrapolation):
    """If steps shrink by a ratio λ, those still to come add up to step / (1 − λ)."""

    period = 3
    allows_recovery = True

    def propose_jump(self) -> Array:
        previous, latest = self.residuals
        ratio = np.vecdot(latest, previous) / np.vecdot(previous, previous)
        return latest / np.fmax(abs(1 - ratio), 1 / self.trust)[:, None]


class Squarem(Extrapolation):
    """θ₀ + 2αr + α²v, with r the first of two EM steps, v their difference and α = |r| / |v|
    (Varadhan and Roland 2008, scheme 3)."""

    period = 3
    allows_recovery = True

    def propose_jump(self) -> Array:
        r, latest = self.residuals
        v = latest - r
        alpha = np.clip(np.sqrt(np.vecdot(r, r) / np.vecdot(v, v)), 1, self.trust)[:, None]
        return (2 * alpha - 1) * r + alpha**2 * v


class Anderson(Extrapolation):
    """Combine recent iterates so that their residuals cancel (Walker and Ni 2011).

    That solves (I − J) jump = residual within the span of recent moves, where J is the Jacobian of
    M. Adding I / trust damps it as Levenberg-Marquardt does, most in the flattest directions.
    """

    memory = 6
    backoff = 1.0

    def propose_jump(self) -> Array:
        latest = self.residuals[-1]
        positions, residuals = np.array(self.positions), np.array(self.residuals)
        moves = (positions[1:] - positions[:-1]).swapaxes(0, 1)
        changes = (residuals[1:] - residuals[:-1]).swapaxes(0, 1) - moves / self.trust[
            :, None, None
        ]
        gram = changes @ changes.mT
        diagonal = np.einsum("rii->ri", gram)  # a view
        diagonal += GRAM_RIDGE * diagonal + TINY
        coefficients = np.linalg.solve(gram, changes @ latest[..., None])
        return orient_uphill(latest - np.vecmat(coefficients[..., 0], moves + changes), latest)


class Newton(Extrapolation):
    """Newton-Raphson on M(θ) − θ = 0, with the Jacobian of M from one E-step per coordinate."""

    max_probes = 1000
    difference_step = 1e-7

    def propose_jump(self) -> Array:
        position, residual = self.positions[-1], self.residuals[-1]
        free = np.flatnonzero(residual.any(axis=0))
        runs, self.probes = len(position), len(free)
        if self.probes > self.max_probes:
            raise DataError(
                f"Newton-Raphson handles up to {self.max_probes:,} parameters. "
                "Choose the automatic acceleration."
            )
        jump = np.zeros_like(position)
        if not self.probes:
            return jump
        layout = self.problem.layout
        probes = position.repeat(self.probes, axis=0)
        probes[np.arange(len(probes)), np.tile(free, runs)] += self.difference_step
        problem = self.problem.select_runs(np.arange(runs).repeat(self.probes))
        images = to_unconstrained(layout, problem.step(from_unconstrained(layout, probes))[1])
        change = images.reshape(runs, self.probes, -1) - (position + residual)[:, None]
        jacobian = np.nan_to_num(change[..., free].mT / self.difference_step)
        damped = (1 + 1 / self.trust)[:, None, None] * np.eye(self.probes) - jacobian
        jump[:, free] = np.linalg.solve(damped, residual[:, free, None])[..., 0]
        return orient_uphill(jump, residual)


def orient_uphill(jump: Array, residual: Array) -> Array:
    """Return `jump`, reflected where it opposes the EM step: a root finder also seeks saddles."""
    return np.where(np.vecdot(jump, residual)[:, None] < 0, 2 * residual - jump, jump)


ACCELERATORS: dict[str | None, type[Accelerator]] = {
    None: Accelerator,
    "px": Accelerator,
    "aitken": Aitken,
    "newton": Newton,
    "squarem": Squarem,
    "anderson": Anderson,
    "auto": Anderson,
}
