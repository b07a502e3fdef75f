"""Four ways for textbook EM to fail, and what the defaults do with the same rows."""

from functools import cache

import numpy as np
import pandas as pd

import em
from em.figures.animation import Animation
from em.figures.animations.clusters import animate_cluster_sequence
from em.figures.frames import FrameSequence
from em.figures.lessons.textbook import run_textbook_em
from em.formatting import format_number

GROUP_MEANS = np.array([[1, 0.5], [5.5, 5.5], [8, 1.5]])
ISOLATED_ROW = (1.0, 7.0)

# Each failure's initial means and variances.
STARTS: dict[str, tuple[list[list[float]], list[float]]] = {
    "A bad start": ([[0.6, 1], [1.6, 0], [7, 5]], [1, 1, 3]),
    "Identical starts": ([[2.5, 5]] * 3, [2, 2, 2]),
    "A collapsing group": ([[1, 1.5], [6, 4], [1.9, 7.3]], [2, 4, 0.7]),
    "The wrong number": ([[0, 1], [2, 0], [5, 5], [6, 7], [9, 2], [7, 1]], [2] * 6),
}


def _generate_rows(failure: str) -> pd.DataFrame:
    """Return three separate groups, and for the collapse one isolated row."""
    noise = np.random.default_rng(1).normal(0, 0.75, (3, 70, 2))
    rows = np.vstack(list(GROUP_MEANS[:, None] + noise))
    if failure == "A collapsing group":
        rows = np.vstack([rows, ISOLATED_ROW])
    return pd.DataFrame(rows, columns=["x", "y"])


@cache
def animate_failure(failure: str) -> Animation:
    """Animate textbook EM from the start that `failure`, a key of `STARTS`, names."""
    means, variances = STARTS[failure]
    k, rows = len(means), _generate_rows(failure)
    covariances = np.multiply.outer(variances, np.eye(2))
    start = {"means": means, "covariances": covariances, "weights": np.full(k, 1 / k)}
    if failure == "Identical starts":
        sequence = run_textbook_em(rows, start, max_iter=4, tol=0)
    else:
        sequence = run_textbook_em(rows, start, max_iter=2_000, tol=1e-4)
    last_step = sequence.steps[-1]
    loglik = format_number(last_step.loglik, 4)
    best_loglik = format_number(em.fit(em.GaussianMixture(3), rows).loglik, 4)
    min_row_count = last_step.params["weights"].min() * len(rows)
    sequence.ending = {
        "A bad start": "No small step improves this, so EM stops: on a foothill, with a "
        f"log-likelihood of {loglik} where the best is {best_loglik}.",
        "Identical starts": "Equal groups get equal shares of every row, so they make equal "
        "moves. They will never come apart.",
        "A collapsing group": f"One group has shrunk onto just {min_row_count:.0f} rows and has "
        "almost no width left. We stop it here: its likelihood would grow without limit, and mean "
        "nothing.",
        "The wrong number": f"Asked for {k} groups, EM finds {k}, and even fits better ({loglik} "
        f"against {best_loglik}). More groups always do.",
    }[failure]
    return animate_cluster_sequence(sequence)


@cache
def animate_defaults(failure: str) -> Animation:
    """Animate the default search on the rows of `failure`."""
    rows = _generate_rows(failure)
    if failure == "The wrong number":
        choice = em.choose_k(em.GaussianMixture(1), rows)
        fit = choice.best
        ending = (
            f"EM Lab tried 1 to {max(choice.fits)} groups and charged each for its parameters "
            f"(BIC). {fit.model.k} groups won."
        )
    else:
        fit = em.fit(em.GaussianMixture(3), rows)
        assert fit.search
        ending = (
            f"EM Lab tried {fit.search.starts} different starts, threw out any that collapsed, "
            f"and kept the best: a log-likelihood of {format_number(fit.loglik, 4)}."
        )
    return animate_cluster_sequence(FrameSequence(fit, ending=ending))
