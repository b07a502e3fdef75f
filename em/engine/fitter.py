"""One fit in progress: the search, the final run and the result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from em.engine.acceleration import ACCELERATORS, IterationState
from em.engine.halving import diagnose_runs
from em.engine.loop import StopWhenBeaten, make_convergence_check, run_em
from em.engine.monte_carlo import DrawSchedule, SimulatedProblem, run_monte_carlo
from em.engine.params import Array, Params, concatenate_params
from em.engine.predictor import validate_params
from em.engine.prepare import PreparedData
from em.engine.problem import Problem
from em.engine.progress import Progress, scale_progress
from em.engine.result import Collapsed, Fit
from em.engine.search import MultiStartSearch, explain_failure
from em.engine.seeds import make_rng
from em.engine.trace import RunSegment, join_segments
from em.errors import DataError

MAX_ITER = 10_000
TOLERANCE = 1e-11
SEARCH_FRACTION = 0.8  # of the progress bar
FALLBACK_SPLITS = 3


@dataclass
class Fitter:
    """`search` and `finish` are separate so that a comparison of models can leave unfinished the
    fits that cannot win. The fields are the arguments of `em.fit`."""

    prepared: PreparedData
    seed: int
    progress: Progress
    accelerate: str | None = "auto"
    max_iter: int = MAX_ITER
    tol: float = TOLERANCE
    solutions: list[RunSegment] = field(default_factory=list)  # of the search, best first

    def __post_init__(self) -> None:
        self.problem: Problem = self.prepared.problem
        self.problem.validate()
        expanded = self.problem.with_parameter_expansion()
        if self.accelerate == "px" and not expanded:
            message = "Parameter expansion is for Student-t groups. Choose “auto” instead."
            raise DataError(message, parameter="accelerate", value=self.accelerate)
        if self.accelerate in ("auto", "px"):
            self.problem = expanded or self.problem
        self.rng: Generator = make_rng(self.seed)
        self.method = ACCELERATORS[self.accelerate]

    def search(self) -> float:
        """Find the most promising solutions, and return the best log-likelihood so far."""
        progress = scale_progress(self.progress, 0, SEARCH_FRACTION)
        search = MultiStartSearch(self.problem, self.method, self.rng, progress, self.max_iter)
        self.searcher, self.solutions = search, search.find_solutions()
        if search.on_sample and self.solutions:
            self.solutions = search.compare_on_full_data(self.solutions)
        if search.on_sample and not self.solutions and self.problem.k > 1:
            self.solutions = self._extend_smaller_solution()
        return self.solutions[0].loglik + self.prepared.offset if self.solutions else -np.inf

    def _extend_smaller_solution(self) -> list[RunSegment]:
        """Return solutions on all rows that add a component to the best with one fewer.

        Every run on a sample degenerates if it holds only a row or two of a distant group.
        """
        smaller = replace(self, prepared=self.prepared.with_k(self.problem.k - 1))
        if smaller.search() == -np.inf:
            return []
        params, sample = smaller.solutions[0].params, self.searcher.sample
        starts = concatenate_params(
            [
                self.problem.initializer.propose_rare_components(params, self.rng),
                sample.initializer.propose_splits(params, FALLBACK_SPLITS, self.rng),
            ]
        )
        if starts.runs:
            starts = self.problem.step(starts)[1]
        return self.searcher.run_on_full_data(starts, [None] * starts.runs, is_move=False)

    def finish(self, rival: float = -np.inf) -> Fit:
        """Converge the best solution that does not degenerate, giving up if it cannot reach the
        log-likelihood `rival`."""
        search, required = self.searcher, rival - self.prepared.offset
        for solution in self.solutions:
            can_win = solution.projected_score + solution.penalty >= required
            max_iter = max(0, self.max_iter - solution.iterations) if can_win else 0
            start = solution.end if search.on_sample else solution.params
            try:
                fit = self.converge(start, solution, False, max_iter, required)
            except Collapsed as error:
                search.rejections.append(str(error))
                continue
            evaluations = search.evaluations + fit.n_evaluations
            summary = search.summarize(solution)
            return replace(fit, n_evaluations=evaluations, working_search=summary)
        raise explain_failure(self.problem.k, search.rejections)

    def converge(
        self,
        start: Params | IterationState,
        before: RunSegment | None,
        is_move: bool,
        max_iter: int,
        required_loglik: float = -np.inf,
    ) -> Fit:
        """Make the final run, and return its fit with the components sorted.

        Args:
            start: One run's parameters in working units, or the state in which it stopped.
            before: The run whose trace this one continues.
            is_move: Whether `start` is somewhere other than the end of `before`.
            max_iter: The maximum number of iterations.
            required_loglik: The run gives up once this is out of its reach (in working units).

        Raises:
            Collapsed: With the reason as its message, if the run degenerates.
        """
        has_converged = make_convergence_check(self.tol * self.problem.n_rows)
        stop = StopWhenBeaten(has_converged, required_loglik)
        watch = self._make_watcher(SEARCH_FRACTION)
        runs = run_em(self.problem, start, max_iter, stop, self.method, watch)
        if reason := diagnose_runs(self.problem, runs)[0]:
            raise Collapsed(reason)
        order = self.problem.compute_order(runs.params)
        fit = self._build_fit(RunSegment(runs, 0, before, is_move), order)
        return replace(fit, converged=fit.converged and not stop.gave_up)

    def run_once(self, start: Mapping[str, Any] | None) -> Fit:
        """Make one run from a user's `start`, or with None from the start of the best run."""
        model, problem = self.prepared.model, self.problem
        needs_search = start is None and not isinstance(problem, SimulatedProblem)
        params = self._find_best_start() if needs_search else self._complete_start(start or {})
        watch = self._make_watcher(0)
        if model.monte_carlo:
            schedule = DrawSchedule(model.draws, may_stop=self.tol > 0)
            runs = run_monte_carlo(problem, params, schedule, self.max_iter, self.rng, watch)
            fit = self._build_fit(RunSegment(runs, 0))
            draws = [0, *schedule.draws]
            trace = [step._replace(draws=draws[step.iteration]) for step in fit.working_trace]
            fit = replace(fit, working_trace=trace)
        else:
            stop = make_convergence_check(self.tol * problem.n_rows)
            runs = run_em(problem, params, self.max_iter, stop, self.method, watch)
            fit = self._build_fit(RunSegment(runs, 0))

        reason = diagnose_runs(problem, runs)[0]
        if reason and (fit.converged or np.isnan(fit.loglik) or self.tol > 0):
            raise Collapsed(
                f"This start leads to a false answer: {reason}. "
                "Try another start, or fewer groups.",
                fit.trace,
            )
        return fit

    def _find_best_start(self) -> Params:
        search = MultiStartSearch(self.problem, self.method, self.rng, self.progress, MAX_ITER)
        if solutions := search.find_solutions():
            return solutions[0].get_chain()[0].start
        raise explain_failure(self.problem.k, search.rejections)

    def _complete_start(self, start: Mapping[str, Any]) -> Params:
        prepared, problem = self.prepared, self.problem
        encoding = prepared.encoded.encoding
        params = validate_params(prepared.model, encoding, problem.parameter_specs, start)
        if params.keys() == problem.layout.keys():
            return params
        if isinstance(problem, SimulatedProblem):
            return problem.make_start() | params
        return problem.initializer.make_naive_start(self.rng).replace(**params)

    def _make_watcher(self, begin: float) -> Callable[[int], None]:
        def report(iteration: int) -> None:
            fraction = begin + (1 - begin) * iteration / (iteration + 20)
            self.progress(fraction, f"Iteration {iteration}")

        return report

    def _build_fit(self, last: RunSegment, order: Array | None = None) -> Fit:
        trace, params = join_segments(last), last.params
        if order is not None:
            reorder = self.problem.reorder
            trace = [step._replace(params=reorder(step.params, order)) for step in trace]
            params = reorder(params, order)
        return Fit(
            model=self.prepared.model,
            encoding=self.prepared.encoded.encoding,
            working_params=params,
            working_specs=self.problem.parameter_specs,
            prepared=self.prepared,
            working_trace=trace,
            loglik=last.loglik + self.prepared.offset,
            converged=last.converged,
            n_evaluations=last.runs.evaluations,
            seed=self.seed,
        )
