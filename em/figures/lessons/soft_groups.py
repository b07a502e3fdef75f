"""k-means beside a Gaussian mixture, on the same rows and from the same centres."""

from dataclasses import replace

import numpy as np
import pandas as pd

import em
from em.figures.animation import Animation, Axis, Mark, ScatterLayer, StartValues
from em.figures.animations.clusters import animate_cluster_sequence
from em.figures.animations.ellipses import build_centre_marks, choose_point_radius
from em.figures.frames import FAST_PLAYBACK_CAPTION, Captions, FrameSequence
from em.figures.lessons.textbook import run_textbook_em
from em.figures.panels import build_group_legend
from em.models.initialization import SquaredDistances, step_k_means

GROUP_OFFSET = 1.3
CAPTIONS = Captions(
    "Both methods begin from the same centres.",
    "k-means gives each row wholly to the nearest centre. The mixture shares it out by how "
    "well it fits each ellipse.",
    "k-means can only move its centres. The mixture also stretches its ellipses.",
    lambda step: "",
    lambda step: "",
)


def make_default_start(stretch: float) -> StartValues:
    return {"means": [[-0.35 * stretch, GROUP_OFFSET], [0.35 * stretch, -GROUP_OFFSET]]}


def generate_stretched_groups(stretch: float) -> pd.DataFrame:
    """Return two groups, one above the other, each `stretch` times as wide as it is tall."""
    noise = np.random.default_rng(2).normal(size=(2, 200, 2)) * [0.5 * stretch, 0.5]
    means = np.array([[[0, GROUP_OFFSET]], [[0, -GROUP_OFFSET]]])
    return pd.DataFrame((noise + means).reshape(-1, 2), columns=["x", "y"])


def trace_k_means(
    rows: np.ndarray, centres: np.ndarray, step_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres (steps, k, 2) and one-hot memberships (steps, rows, k) of each step."""
    distances, weights = SquaredDistances(rows.T[None]), np.ones((1, len(rows)))
    paths, memberships = [], []
    for _ in range(step_count):
        paths.append(centres)
        (is_nearest,), (centres,) = step_k_means(distances, weights, centres[None])
        memberships.append(is_nearest.T.astype(float))
    return np.array(paths), np.array(memberships)


def animate_comparison(data: pd.DataFrame, k: int, start: StartValues | None) -> Animation:
    """Animate both methods on `data` (rows, 2). With no `start`, use that of the best run."""
    if np.linalg.matrix_rank(data.cov()) < 2:
        raise em.DataError("These points lie along a line. Spread them out in both directions.")
    if start:
        covariances = [np.diag(data.var() / 2)] * k
        sequence = run_textbook_em(
            data, {"covariances": covariances} | start, max_iter=200, tol=1e-6
        )
    else:
        model = em.GaussianMixture(k)
        sequence = FrameSequence(em.fit(model, data, accelerate=None, max_iter=200, tol=1e-6))
    mixture = animate_cluster_sequence(sequence)
    soft = mixture.panels[0]
    # k-means uses Euclidean distance, so both axes span the same length.
    half_span = max(np.ptp(soft.x.range), np.ptp(soft.y.range)) / 2
    midpoints = np.mean([soft.x.range, soft.y.range], axis=1)
    x_axis, y_axis = (Axis((middle - half_span, middle + half_span)) for middle in midpoints)
    title = "Gaussian mixture: likeliest ellipse"
    soft = replace(soft, x=x_axis, y=y_axis, box=(0.5, 0, 1, 1), title=title, group_labels=())
    hard = replace(
        soft,
        marks=_build_k_means_marks(sequence, data.to_numpy()),
        box=(0, 0, 0.5, 1),
        title="k-means: nearest centre",
        handles=None,
    )
    return Animation(
        "Soft groups",
        sequence.build_frames(CAPTIONS),
        [hard, soft],
        legend=build_group_legend(mixture.groups),
        groups=mixture.groups,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _build_k_means_marks(sequence: FrameSequence, rows: np.ndarray) -> list[Mark]:
    iterations = [step.iteration for step in sequence.steps]
    initial_centres = sequence.steps[0].params["means"]
    paths, memberships = trace_k_means(rows, initial_centres, iterations[-1] + 1)
    percents = sequence.expand_percents(memberships[iterations])
    radius = choose_point_radius(len(rows))
    marks: list[Mark] = [
        ScatterLayer(rows[:, 0], rows[:, 1], responsibilities=percents, radius=radius)
    ]
    for group, path in enumerate(paths[iterations].swapaxes(0, 1)):
        x, y = (sequence.build_growing_path(coordinate) for coordinate in path.T)
        marks += build_centre_marks(x, y, group)
    return marks
