"""Plain and accelerated EM from one start, compared in E-steps and in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import em
from em.data import example
from em.engine.progress import Progress, ignore_progress, scale_progress
from em.figures.animation import Animation, Axis, Box, Dots, Frame, Line, LiveTable, Mark, Panel
from em.figures.panels import build_group_legend
from em.figures.style import get_colour, get_dash, get_symbol
from em.formatting import format_number
from em.text import format_list

METHODS = {
    "Plain EM": None,
    "Aitken": "aitken",
    "Newton-Raphson": "newton",
    "SQUAREM": "squarem",
    "Anderson": "anderson",
}
EXPANSION_METHODS = {"Plain EM": None, "PX-EM": "px"}
LOGLIK_TOLERANCE = 1e-6  # A method finishes within this distance of the best log-likelihood.
RELATIVE_TOLERANCE = 1e-11  # The same for a large log-likelihood, which has fewer decimals.
MIN_INITIAL_GAP = 1.0  # A start with less log-likelihood to gain is replaced by a naive one.
MAX_ITERATIONS = 3_000
FRAME_COUNT = 50
RETIMING_SECONDS = 0.1  # A shorter run is timed TIMING_COUNT times.
TIMING_COUNT = 3


@dataclass(frozen=True)
class RaceSetup:
    """`fit_arguments` go to `em.fit`; `methods` maps a title to a value of `accelerate`."""

    model: Any
    fit_arguments: Mapping[str, Any]
    methods: Mapping[str, str | None]


@dataclass(frozen=True)
class MethodRun:
    """A method's cumulative costs and its log-likelihood, each (iterations,)."""

    e_steps: np.ndarray
    seconds: np.ndarray
    logliks: np.ndarray


def set_up_counts_race() -> RaceSetup:
    table = example("london_deaths").frame
    start = {"weights": [0.3, 0.7], "rates": [1, 2.5]}
    arguments = {"data": table[["deaths"]], "weights": table["days"], "start": start}
    return RaceSetup(em.PoissonMixture(2), arguments, METHODS)


def set_up_heavy_tails_race() -> RaceSetup:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 8)) / np.sqrt(rng.chisquare(2, (400, 1)) / 2)
    start = {"weights": [1], "means": np.ones((1, 8)), "covariances": [30 * np.eye(8)], "dof": [4]}
    arguments = {"data": pd.DataFrame(rows), "start": start}
    return RaceSetup(em.StudentMixture(1), arguments, EXPANSION_METHODS)


def set_up_race_from_fit(fit: em.Fit) -> RaceSetup:
    """Use the rows and start of `fit`, or a naive start if `fit` began at its optimum.

    Monte Carlo EM is never accelerated, so exact EM replaces it. A copula has no exact EM, so a
    normal on its numeric columns replaces it.
    """
    model: Any = fit.model
    if isinstance(model, em.GaussianCopula):
        data = fit.data[list(fit.columns)].select_dtypes("number")
        return RaceSetup(em.Normal(), {"data": data, "weights": fit.weights, "start": {}}, METHODS)
    if model.monte_carlo:
        model = replace(model, monte_carlo=False, draws=None)
    methods = METHODS | EXPANSION_METHODS if isinstance(model, em.StudentMixture) else METHODS
    first_step = fit.trace[0]
    start = first_step.params if fit.loglik - first_step.loglik > MIN_INITIAL_GAP else {}
    return RaceSetup(model, fit.get_fit_arguments() | {"start": start}, methods)


def _run_method(setup: RaceSetup, method: str | None, progress: Progress) -> MethodRun:
    """Run one method. A run that collapses keeps only its start."""
    try:
        trace = em.fit(
            setup.model,
            accelerate=method,
            max_iter=MAX_ITERATIONS,
            tol=1e-13,
            progress=progress,
            **setup.fit_arguments,
        ).trace
    except em.Collapsed as collapse:
        trace = collapse.trace[:1]
    # The costs are drawn on log axes, so they must be positive.
    return MethodRun(
        np.array([max(step.evaluations, 1) for step in trace]),
        np.array([max(step.seconds, 1e-5) for step in trace]),
        np.array([step.loglik for step in trace]),
    )


def _time_method(setup: RaceSetup, method: str | None, progress: Progress) -> MethodRun:
    run = _run_method(setup, method, progress)
    if run.seconds[-1] >= RETIMING_SECONDS:
        return run
    repeats = [_run_method(setup, method, ignore_progress) for _ in range(TIMING_COUNT - 1)]
    return replace(run, seconds=np.min([each.seconds for each in [run, *repeats]], axis=0))


def _cut_at_target(run: MethodRun, target: float) -> MethodRun:
    """Return `run` up to its first log-likelihood of at least `target`, if it has one."""
    reached = np.flatnonzero(run.logliks >= target)
    end = reached[0] + 1 if len(reached) else None
    return MethodRun(run.e_steps[:end], run.seconds[:end], run.logliks[:end])


def animate_race(setup: RaceSetup, progress: Progress = ignore_progress) -> Animation:
    names, method_count = list(setup.methods), len(setup.methods)
    runs = [
        _time_method(
            setup, method, scale_progress(progress, i / method_count, (i + 1) / method_count)
        )
        for i, method in enumerate(setup.methods.values())
    ]
    best_loglik = max(run.logliks.max() for run in runs)
    tolerance = max(LOGLIK_TOLERANCE, RELATIVE_TOLERANCE * abs(best_loglik))
    target = best_loglik - tolerance
    runs = [_cut_at_target(run, target) for run in runs]
    max_e_steps = max(2, *(run.e_steps[-1] for run in runs))
    budgets = np.unique(np.geomspace(1, max_e_steps, FRAME_COUNT).round())

    # Each method's state on each frame: its last iteration within the frame's budget of E-steps.
    e_steps, seconds, gaps = np.empty((3, method_count, len(budgets)))
    for i, run in enumerate(runs):
        indices = np.maximum(np.searchsorted(run.e_steps, budgets, "right") - 1, 0)
        e_steps[i], seconds[i] = run.e_steps[indices], run.seconds[indices]
        gaps[i] = np.maximum(best_loglik - run.logliks[indices], tolerance)

    def format_row(i: int, frame: int) -> list[str]:
        outcome = "Finished" if runs[i].logliks[-1] >= target else "Stopped short"
        has_ended = budgets[frame] >= runs[i].e_steps[-1]
        costs = [f"{e_steps[i, frame]:,.0f}", format_number(seconds[i, frame], 2)]
        return [names[i], *costs, outcome if has_ended else ""]

    caption = "Lower is closer to the answer. Every E-step counts, even one that is thrown away."
    frames = [Frame(f"E-step {budget:,.0f}", caption, seconds=0.18) for budget in budgets]
    finishers = {
        name: run for name, run in zip(names, runs, strict=True) if run.logliks[-1] >= target
    }
    frames[-1] = replace(frames[-1], caption=_describe_result(finishers))
    table_top = 0.92 - 0.04 * method_count
    panels = [
        _build_cost_panel(e_steps, gaps, "E-steps", "Counted in E-steps", (0, 0, 0.5, table_top)),
        _build_cost_panel(seconds, gaps, "Seconds", "Counted in seconds", (0.5, 0, 1, table_top)),
    ]
    table = LiveTable(
        ["Method", "E-steps", "Seconds", ""],
        [[format_row(i, frame) for i in range(method_count)] for frame in range(len(budgets))],
        (0.2, table_top, 0.8, 1),
        row_colours=[get_colour(i) for i in range(method_count)],
    )
    return Animation("The race", frames, panels, table, build_group_legend(names), fast_caption="")


def _describe_result(finishers: Mapping[str, MethodRun]) -> str:
    e_steps = {name: int(run.e_steps[-1]) for name, run in finishers.items()}
    min_e_steps = min(e_steps.values())
    winners = [name for name, count in e_steps.items() if count == min_e_steps]
    if len(winners) == len(finishers) > 1:
        return (
            f"A tie: plain EM is so quick here that no method beats {min_e_steps:,} E-steps. "
            "Try a fit whose groups overlap, or with more gaps."
        )
    comparison = ""
    if "Plain EM" not in finishers:
        comparison = "; plain EM did not get there"
    elif "Plain EM" not in winners:
        comparison = f"; plain EM took {e_steps['Plain EM']:,}"
    fastest = min(finishers, key=lambda name: finishers[name].seconds[-1])
    return (
        f"{format_list(winners)} needed the fewest E-steps, {min_e_steps:,}{comparison}. "
        f"{fastest} took the least time."
    )


def _build_cost_panel(
    costs: np.ndarray, gaps: np.ndarray, unit: str, title: str, box: Box
) -> Panel:
    """Plot `gaps` against `costs`, both (methods, frames), on log axes."""
    frame_indices = np.arange(costs.shape[1])
    path_indices = np.minimum(frame_indices, frame_indices[:, None])
    log_costs, log_gaps = np.log(costs), np.log(gaps)
    marks: list[Mark] = []
    for i, (x, y) in enumerate(zip(log_costs, log_gaps, strict=True)):
        marks += [
            Line(x[path_indices], y[path_indices], get_colour(i), 2, get_dash(i)),
            Dots(x[:, None], y[:, None], get_colour(i), get_symbol(i), 12),
        ]
    x_axis = Axis((log_costs.min() - 0.3, log_costs.max() + 0.3), unit, scale="log")
    y_limits = (log_gaps.min() - 0.8, log_gaps.max() + 0.8)
    return Panel(
        x_axis, Axis(y_limits, "Log-likelihood still to gain", scale="log"), marks, box, title
    )
