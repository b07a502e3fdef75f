"""Why EM ascends: the E-step makes a bound touch the likelihood, and the M-step maximizes it.

With responsibilities r fixed,  bound(p) = Σ r · log(weight · P(row | coin)) − Σ r · log r.
Only coin A's bias p is free here, so that both curves can be drawn whole.
"""

import numpy as np
from scipy.special import entr

from em.figures.animation import (
    FOREGROUND,
    Animation,
    Axis,
    Dots,
    Frame,
    LegendEntry,
    Line,
    Mark,
    Panel,
)
from em.figures.lessons.two_coins import TEXTBOOK_START, fit_two_coins
from em.figures.style import MUTED, get_colour
from em.formatting import format_number

ITERATION_COUNT = 7
BOUND_COLOUR = get_colour(1)


def animate_lower_bound(initial_bias: float) -> Animation:
    fit = fit_two_coins(TEXTBOOK_START)
    fixed_bias = float(fit.params["p"][1])

    def compute_log_joint(bias: float) -> np.ndarray:
        """Return log(weight · P(row | coin)), (rows, coins)."""
        log_densities = fit.at({"p": [bias, fixed_bias]}).log_densities(fit.data)
        return log_densities + np.log(fit.params["weights"])

    grid = np.linspace(0.01, 0.99, 148)
    log_joints = np.stack([compute_log_joint(bias) for bias in grid])
    logliks = _compute_loglik(log_joints)
    bias = initial_bias
    opening = "The hill is the likelihood of each bias that coin A might have. EM cannot see it."
    frames = [Frame("Start", opening, seconds=2)]
    points = [(bias, float(_compute_loglik(compute_log_joint(bias))))]
    bounds = [np.full(len(grid), np.nan)]
    for iteration in range(1, ITERATION_COUNT + 1):
        title, seconds = f"Iteration {iteration}", max(0.8, 2.8 - 0.5 * iteration)
        responsibilities = fit.at({"p": [bias, fixed_bias]}).predict(fit.data)
        entropy = entr(responsibilities).sum()
        bounds += [(responsibilities * log_joints).sum(axis=(1, 2)) + entropy] * 2
        loglik = float(_compute_loglik(compute_log_joint(bias)))
        e_caption = (
            "Splitting the rows builds a simple curve that lies under the hill everywhere, and "
            f"touches it where we stand: at {format_number(loglik, 4)}."
        )
        new_bias = float(fit_two_coins((bias, fixed_bias), iterations=1).params["p"][0])
        max_bound = float((responsibilities * compute_log_joint(new_bias)).sum() + entropy)
        m_caption = (
            f"Go to the top of the simple curve: from bias {bias:.2f} to {new_bias:.2f}. The hill "
            "is at least as high there, so this step cannot go down."
        )
        frames.append(Frame(title, e_caption, "E", seconds=seconds))
        frames.append(Frame(title, m_caption, "M", seconds=seconds))
        points += [(bias, loglik), (new_bias, max_bound)]
        bias = new_bias
    x, y = np.transpose(points)
    path_indices = np.minimum(np.arange(len(x)), np.arange(len(x))[:, None])
    marks: list[Mark] = [
        Line(grid, logliks, FOREGROUND, 2.5),
        Line(grid, np.array(bounds), BOUND_COLOUR, 2.5),
        Line(x[path_indices], y[path_indices], MUTED, 1.5, "dot"),
        Dots(x[:, None], y[:, None], get_colour(0), size=15),
    ]
    height = np.ptp(logliks)
    panel = Panel(
        Axis((0, 1), f"Bias of coin A (coin B is held at {fixed_bias:.2f})"),
        Axis((logliks.min() - 0.25 * height, logliks.max() + 0.1 * height), "Log-likelihood"),
        marks,
    )
    legend = [
        LegendEntry("The likelihood", FOREGROUND, "line"),
        LegendEntry("The lower bound", BOUND_COLOUR, "line"),
        LegendEntry("The current guess", get_colour(0)),
    ]
    return Animation("Why EM climbs", frames, [panel], legend=legend, zoom=1.4)


def _compute_loglik(log_joint: np.ndarray) -> np.ndarray:
    """Sum `log_joint` (..., rows, coins) to the log-likelihood (...)."""
    return np.logaddexp.reduce(log_joint, axis=-1).sum(axis=-1)
