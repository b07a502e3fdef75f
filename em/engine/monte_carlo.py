"""Monte Carlo EM: the number of draws, the stopping rule, and the error that remains."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Never, Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri, stdtrit

from em.engine.acceleration import Accelerator, IterationState
from em.engine.loop import RunBatch, make_convergence_check, run_em
from em.engine.params import Array, Params
from em.engine.problem import Problem
from em.engine.trace import Step
from em.errors import DataError

INITIAL_DRAWS = 5
MAX_DRAWS = 10**9
MIN_GROWTH, MAX_GROWTH = 3, 20
# Noise that costs this much log-likelihood moves an estimate by about 3% of its standard error,
# as the cost is (error / standard error)² / 2.
MAX_NOISE_LOSS = 5e-4
PARAMETERS_PER_LOSS = 10  # Each parameter adds its own cost, so a large model tolerates more.
MIN_WINDOW = 6
MIN_REPLICATES, MAX_REPLICATES = 8, 64
REPLICATE_BUDGET = 5e7  # in the nanoseconds of `Problem.cost`
RELATIVE_ROUNDING = 1e-11  # A smaller spread is the rounding error of sums, not sampling noise.


class SimulatedProblem(Problem):
    """One component with no exact E-step. Each draw costs time, and one run replaces the search."""

    @property
    @abstractmethod
    def max_draws(self) -> int:
        """The most draws for each cell that the automatic schedule may make."""

    @abstractmethod
    def make_start(self) -> Params:
        """Return the run to start from, which supplies whatever a user's start leaves out."""

    def with_k(self, k: int) -> Self:
        return self

    def reorder(self, params: Params, order: Array) -> Params:
        return params

    def compute_sort_key(self, params: Params) -> Array:
        return np.zeros((params.runs, 1))

    def compute_mixing_weights(self, params: Params) -> Array:
        return np.ones(1)

    def diagnose_degeneracy(self, params: Params) -> Array:
        return np.full(params.runs, "")

    def compute_gradient(self, params: Params) -> Never:
        raise_for_simulated_likelihood()

    @property
    def initializer(self) -> Never:
        raise_for_simulated_likelihood()

    @property
    def resampler(self) -> Never:
        raise_for_simulated_likelihood()


def raise_for_simulated_likelihood() -> Never:
    raise DataError(
        "This model has no exact likelihood to search, test or differentiate. "
        "Its standard errors come from multiple imputation.",
        parameter="model",
    )


def validate_draws(draws: int | None) -> None:
    if draws is not None and not (isinstance(draws, int | np.integer) and draws > 0):
        message = f"The number of draws must be a whole number, at least 1, got {draws!r}."
        raise DataError(message, parameter="draws", value=draws)


class DrawSchedule:
    """The draws of each iteration, and a stopping rule that allows for their noise.

    An exact step cannot lower the log-likelihood, so a fall measures noise, which is inversely
    proportional to the draws. The run has converged when the draws have stopped growing and its
    last third shows no trend. It then continues a little, because the iteration that passes this
    test tends to be an unlucky one.

    Args:
        draws: A fixed number of draws for each cell, or None to let them grow.
        may_stop: False runs until the loop's `max_iter`.
    """

    def __init__(self, draws: int | None, may_stop: bool) -> None:
        self.may_stop, self.is_fixed = may_stop, draws is not None
        self.max_draws = draws or MAX_DRAWS
        self.max_noise_loss = MAX_NOISE_LOSS
        self.final_length: int | None = None
        # Entry i is for the E-step at iteration i, which leads to iteration i + 1.
        self.draws = [draws or INITIAL_DRAWS]

    def adapt(self, problem: Problem) -> None:
        """Before the run, set the tolerated noise and the most automatic draws for `problem`."""
        self.max_noise_loss = MAX_NOISE_LOSS * max(1, problem.n_params / PARAMETERS_PER_LOSS)
        if isinstance(problem, SimulatedProblem) and not self.is_fixed:
            self.max_draws = problem.max_draws
            self.draws[0] = min(INITIAL_DRAWS, self.max_draws)

    def check_convergence(self, logliks: list[Array]) -> Array:
        """The loop's stopping rule. It also appends the next iteration's draws to `draws`."""
        window = max(MIN_WINDOW, len(logliks) // 3)
        recent = np.concatenate(logliks[-window - 1 :])
        self.draws.append(self.draws[-1] if self.final_length else self._grow_draws(recent))
        is_steady = len(logliks) > window and self.draws[-window - 2] == self.draws[-1]
        if self.may_stop and not self.final_length and is_steady:
            later = recent[window // 2 :]
            slack = RELATIVE_ROUNDING * abs(recent[0])
            if later.min() - slack <= recent[0] <= later.max() + slack:
                self.final_length = len(logliks) + window // 2
        return np.array([len(logliks) == self.final_length])

    def _grow_draws(self, logliks: Array) -> int:
        draws = self.draws[-1]
        # The latest log-likelihood shows the noise of the draws made one iteration earlier.
        if len(logliks) < 2 or self.draws[-2] != draws:
            return draws
        fall = logliks[-2] - logliks[-1]
        if not fall > self.max_noise_loss:
            return draws
        growth = np.clip(np.ceil(MIN_GROWTH * fall / self.max_noise_loss), MIN_GROWTH, MAX_GROWTH)
        return min(int(growth) * draws, self.max_draws)


def make_sampling_iterator(draws: Sequence[int], rng: Generator) -> type[Accelerator]:
    """Return plain EM whose E-steps make `draws[0]`, `draws[1]`, ... draws for each cell."""

    class SamplingIterator(Accelerator):
        problem: Problem

        def begin(self, start: Params) -> IterationState:
            self.problem = self.problem.with_monte_carlo(draws[0], rng)
            return super().begin(start)

        def advance(self, state: IterationState) -> IterationState:
            self.problem = self.problem.with_monte_carlo(draws[state.evaluations[0]], rng)
            return super().advance(state)

    return SamplingIterator


def run_monte_carlo(
    problem: Problem,
    start: Params,
    schedule: DrawSchedule,
    max_iter: int,
    rng: Generator,
    on_iteration: Callable[[int], None],
) -> RunBatch:
    """Return one run from `start`. `schedule` ends up holding the draws that were made."""
    schedule.adapt(problem)
    method = make_sampling_iterator(schedule.draws, rng)
    return run_em(problem, start, max_iter, schedule.check_convergence, method, on_iteration)


def estimate_monte_carlo_error(
    problem: Problem, trace: Sequence[Step], converged: bool, rng: Generator
) -> Params:
    """Return the Monte Carlo standard error of the last parameters of `trace`, without a run axis.

    It is the spread of independent repeats of the last iterations, so it includes the noise that
    each carries over to the next. A `converged` run has forgotten all but its last quarter. The
    variance is inversely proportional to rows × draws, so the repeats use a subsample of a large
    table, and a single draw where draws cost time.
    """
    first = len(trace) - 1 - len(trace) // 4 if converged else 0
    draws = [step.draws for step in trace[first + 1 :]]
    if not draws:
        return trace[-1].params.take(0).map(np.zeros_like)
    sample = problem.subsample()
    variance_ratio = sample.n_rows / problem.n_rows
    if isinstance(problem, SimulatedProblem):
        variance_ratio, draws = variance_ratio / draws[-1], [1] * len(draws)
    affordable_count = REPLICATE_BUDGET / (1 + sample.cost * len(draws))
    count = int(np.clip(affordable_count, MIN_REPLICATES, MAX_REPLICATES))
    starts = trace[first].params.take(np.zeros(count, int))
    method, never_stop = make_sampling_iterator(draws, rng), make_convergence_check(0)
    # The loop evaluates the map at its last iterate too, and that image is the last iteration.
    ends = run_em(sample, starts, len(draws) - 1, never_stop, method, record=False).end.image
    # Widened so that ±1.96 errors cover 95% although the spread is itself an estimate.
    factor = np.sqrt(variance_ratio) * stdtrit(count - 1, 0.975) / ndtri(0.975)
    spread = ends.map(lambda values: np.nanstd(values, axis=0, ddof=1))
    return spread.map(lambda values: np.where(values > RELATIVE_ROUNDING, factor * values, 0))
