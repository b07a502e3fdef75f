"""Seeded tables with known groups: shaped clusters, touching blobs and single populations."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from em.engine.params import Array

type Sampler = Callable[[Generator, tuple[int, int]], Array]

ONE_POPULATION: dict[str, Sampler] = {
    "log-normal": lambda rng, shape: rng.lognormal(3, 0.8, shape),
    "right-skewed": lambda rng, shape: rng.gamma(1.5, 4, shape) - 3,
    "left-skewed": lambda rng, shape: 100 - rng.gamma(2, 6, shape),
    "uniform": lambda rng, shape: rng.uniform(10, 50, shape),
    "bounded": lambda rng, shape: rng.beta(1.2, 3, shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "multivariate t": lambda rng, shape: (
        rng.standard_normal(shape) / np.sqrt(rng.chisquare(3, (shape[0], 1)) / 3)
    ),
    "Pareto": lambda rng, shape: 1000 * (1 + rng.pareto(1.5, shape)),
    "rounded": lambda rng, shape: rng.normal(20, 2, shape).round(),
    "rounded and skewed": lambda rng, shape: rng.gamma(3, 2, shape).round(),
    "correlated and skewed": lambda rng, shape: (
        rng.gamma(1, 1, shape) + rng.gamma(2, 1, (shape[0], 1))
    ),
}


def draw_blob(rng: Generator, row_count: int, centre: Array | list[float], sd: object = 1) -> Array:
    """Draw normal rows (row_count, len(centre)); `sd` is a scalar or one value per column."""
    return np.asarray(centre) + rng.standard_normal((row_count, len(centre))) * np.asarray(sd)


def draw_box(rng: Generator, row_count: int, low: list[float], high: list[float]) -> Array:
    """Draw rows uniformly between the corners `low` and `high`."""
    return rng.uniform(low, high, (row_count, len(low)))


def draw_ball(rng: Generator, row_count: int, centre: list[float], radius: float) -> Array:
    """Draw rows uniformly in a ball."""
    directions = rng.standard_normal((row_count, len(centre)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return centre + radius * directions * rng.random((row_count, 1)) ** (1 / len(centre))


def draw_arc(
    rng: Generator,
    row_count: int,
    radii: tuple[float, float],
    turns: tuple[float, float],
    sd: float,
) -> Array:
    """Draw rows along an arc whose radius and angle (in turns) change linearly, plus noise."""
    position = rng.random(row_count)
    radius = np.interp(position, (0, 1), radii)
    angle = 2 * np.pi * np.interp(position, (0, 1), turns)
    return rng.normal(np.c_[radius * np.cos(angle), radius * np.sin(angle)], sd)


def draw_shaped_tables(rng: Generator) -> dict[str, list[Array]]:
    """Return, for each table name, the rows of each of its groups."""

    def rotate(rows: Array) -> Array:
        return rows @ np.linalg.qr(rng.standard_normal((rows.shape[1],) * 2))[0]

    def draw_link() -> Array:
        return np.c_[draw_arc(rng, 500, (1, 1), (0, 1), 0.06), rng.normal(0, 0.06, 500)]

    def draw_student(row_count: int) -> Array:
        return rng.standard_normal((row_count, 2)) / np.sqrt(rng.chisquare(5, (row_count, 1)) / 5)

    square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    grid = np.array([[i + j % 2 / 2, 0.87 * j] for i in range(5) for j in range(4)])
    tetrahedron = [[1.0, 1, 1], [1.0, -1, -1], [-1.0, 1, -1], [-1.0, -1, 1]]
    return {
        "moons": [
            draw_arc(rng, 250, (1, 1), (0, 0.5), 0.08),
            draw_arc(rng, 250, (1, 1), (0.5, 1), 0.08) + np.array([1, 0.5]),
        ],
        "rings": [draw_arc(rng, 400, (r, r), (0, 1), 0.1) for r in (1, 2, 3)],
        "target": [draw_ball(rng, 400, [0, 0], 0.5), draw_arc(rng, 360, (1.5, 1.5), (0, 1), 0.1)],
        "spirals": [draw_arc(rng, 500, (1, 4), (t, t + 1.2), 0.06) for t in (0, 0.5)],
        "links": [draw_link(), draw_link()[:, [0, 2, 1]] + [1, 0, 0]],
        "smiley": [
            draw_blob(rng, 250, [-1, 1], 0.1),
            draw_blob(rng, 250, [1, 1], 0.1),
            draw_arc(rng, 250, (1.5, 1.5), (0.58, 0.92), 0.05),
            draw_arc(rng, 250, (2.6, 2.6), (0, 1), 0.04),
        ],
        "boxes and blob": [
            draw_box(rng, 200, [0, 0], [4, 1]),
            draw_box(rng, 100, [0, 2], [1, 5.5]),
            draw_blob(rng, 100, [3, 3.5], 0.35),
        ],
        "squares": [draw_box(rng, 300, [0, 0], [1, 1]) + 1.25 * corner for corner in square],
        "bars": [draw_box(rng, 250, [0, y], [10, y + 0.5]) for y in range(4)],
        "touching balls": [draw_ball(rng, 100, centre, 1.4) for centre in tetrahedron],
        "disc and crescent": [
            draw_ball(rng, 120, [0, 0], 1),
            draw_arc(rng, 200, (2, 2), (0.55, 0.95), 0.25),
        ],
        "blobs 5 SD apart": [draw_blob(rng, 250, 5 * corner) for corner in square],
        "blobs 3.5 SD apart": [draw_blob(rng, 250, 3.5 * corner) for corner in square],
        "unequal sizes": [
            draw_blob(rng, size, 5 * corner)
            for size, corner in zip((770, 77, 77, 77), square, strict=True)
        ],
        "unequal spreads": [
            draw_blob(rng, 200, [x, 0], sd) for x, sd in ((0, 0.3), (4, 1.2), (12, 2.5))
        ],
        "20 touching blobs": [draw_blob(rng, 100, 4.5 * centre) for centre in grid],
        "heavy-tailed blobs": [draw_student(300) + 5.5 * centre for centre in grid[:10]],
        "rotated ellipses": [
            rotate(draw_blob(rng, 150, [0, 0], [1.6, 0.5])) + 6 * centre for centre in grid[:8]
        ],
        "skewed groups": [rng.gamma(2, 1, (400, 3)) + shift for shift in (0, 5, 10)],
        "log-normal groups": [np.exp(draw_blob(rng, 200, [m, m, 1], 0.5)) for m in (1, 2.6)],
        "10 columns": [
            rotate(draw_blob(rng, 120, np.zeros(10), np.linspace(0.5, 1.5, 10)))
            + rng.normal(0, 1.3, 10)
            for _ in range(4)
        ],
        "small sample": [draw_blob(rng, 25, [x, x % 2, 0]) for x in (0, 5, 10)],
    }
