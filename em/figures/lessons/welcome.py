"""The Start page's animation: three species of penguin, found without their labels."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from em.data import example
from em.figures.animation import Animation
from em.figures.animations.clusters import animate_cluster_sequence
from em.figures.lessons.textbook import run_textbook_em

COLUMNS = {"flipper_length_mm": "Flipper length (mm)", "bill_length_mm": "Bill length (mm)"}
INITIAL_MEANS = ((178.0, 44.0), (192.0, 57.0), (222.0, 36.0))


@lru_cache(maxsize=4)
def animate_penguins(initial_means: tuple[tuple[float, ...], ...] = INITIAL_MEANS) -> Animation:
    data = example("penguins").frame[list(COLUMNS)].rename(columns=COLUMNS)
    covariances = [np.diag(data.var()) / 6] * len(initial_means)
    ending = "Done: three groups of penguins, found from two measurements and no labels."
    start = {"means": initial_means, "covariances": covariances}
    animation = animate_cluster_sequence(run_textbook_em(data, start, ending, tol=1e-5))
    return replace(animation, panels=[replace(animation.panels[0], box=(0, 0, 1, 1))], table=None)
