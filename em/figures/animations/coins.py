"""The textbook animation of coin tosses, with its arithmetic and a map of the likelihood."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from PIL import Image

from em.analysis.base import Analysis
from em.analysis.modes.coins import CoinAnalysis
from em.analysis.truth import get_known_truth
from em.engine.params import Array
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.figures.animation import FOREGROUND, Animation, Axis, Box, Dots, Handles, Line, Mark, Panel
from em.figures.animations.arithmetic import build_coin_captions, build_coin_table
from em.figures.animations.distinct_rows import DistinctRows, build_split_panel, find_distinct_rows
from em.figures.animations.rates import OBSERVED_LEGEND_ENTRY, animate_rates, build_fitted_histogram
from em.figures.frames import FAST_PLAYBACK_CAPTION, FrameSequence
from em.figures.geometry import compute_axis_range
from em.figures.panels import (
    TRUTH_LEGEND_ENTRY,
    Truth,
    build_group_legend,
    build_loglik_panel,
    build_path_panel,
)
from em.text import truncate_distinctly

SPLIT = 0.52  # The table lies above this fraction of the stage, and three panels below.
MAP_GRID_SIZE = 36
MAP_LIMITS = (0.002, 0.998)
MIN_MAP_EXTENT = 0.01
MAP_IMAGE_SIZE = (480, 300)
MAP_COLOUR = "#7a68c8"
# Contours by rank show the slopes everywhere; by value they would crowd against the edges.
CONTOUR_QUANTILES = (0.25, 0.45, 0.62, 0.76, 0.87, 0.94, 0.985)


def animate_coin_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    """Only several real coins with fixed biases get the arithmetic."""
    is_coins = isinstance(analysis, CoinAnalysis) and analysis.is_about_coins
    is_coins = is_coins and analysis.group_count > 1
    has_arithmetic = is_coins and not analysis.run.params.keys() - {"weights", "p"}
    animate = animate_coins if has_arithmetic else animate_rates
    return animate(analysis.run, analysis.names, get_known_truth(analysis))


def animate_count_analysis(analysis: Analysis, view: tuple[str, ...] | None) -> Animation:
    return animate_rates(analysis.run, analysis.names, get_known_truth(analysis))


@numerical_context()
def animate_coins(fit: Fit, names: Sequence[str] | None = None, truth: Truth = None) -> Animation:
    sequence, names = FrameSequence(fit), list(names or fit.model.make_group_names(fit.group_count))
    rows, true_biases = find_distinct_rows(sequence), truth.get("p") if truth else None
    table_left, last_box = 0.3 if len(names) <= 2 else 0.23, (0.68, SPLIT, 1, 1)
    panels = [
        build_split_panel(sequence, rows, (0, 0, table_left, SPLIT)),
        build_fitted_histogram(sequence, rows, names, (0, SPLIT, 0.35, 1)),
        build_path_panel(
            sequence,
            "Chance of heads (bias)",
            sequence.stack_param("p"),
            (0.35, SPLIT, 0.68, 1),
            truth=true_biases,
            x_title="Iteration",
        ),
    ]
    if len(names) == 2:
        panels.append(_build_likelihood_map(sequence, rows, names, true_biases, last_box))
    else:
        panels.append(build_loglik_panel(sequence, last_box))
    legend = [*build_group_legend(names), OBSERVED_LEGEND_ENTRY]
    return Animation(
        "Coins",
        sequence.build_frames(build_coin_captions(sequence, rows, names)),
        panels,
        build_coin_table(sequence, rows, names, (table_left + 0.01, 0, 1, SPLIT - 0.01)),
        [*legend, TRUTH_LEGEND_ENTRY] if truth else legend,
        note=rows.note,
        fast_caption=FAST_PLAYBACK_CAPTION,
    )


def _build_likelihood_map(
    sequence: FrameSequence,
    rows: DistinctRows,
    names: Sequence[str],
    true_biases: Array | None,
    box: Box,
) -> Panel:
    """Plot the run's path over the likelihood of every pair of biases, at the final weights."""
    path = sequence.stack_param("p")
    low, high = np.clip(compute_axis_range(path, margin=0.7), *MAP_LIMITS)
    if high - low < MIN_MAP_EXTENT:
        own_rates = rows.values[:, 0] / rows.values[:, 1]
        low, high = np.clip(compute_axis_range(path, own_rates), *MAP_LIMITS)
    low, high = min(low, path.min(), 1 - MIN_MAP_EXTENT), max(high, path.max(), MIN_MAP_EXTENT)
    logliks = _compute_loglik_grid(sequence.fit, rows, np.linspace(low, high, MAP_GRID_SIZE))

    x, y = map(sequence.build_growing_path, path.T)
    marks: list[Mark] = [Line(x, y, FOREGROUND), Dots(x[:, -1:], y[:, -1:], FOREGROUND)]
    if true_biases is not None and len(true_biases) == 2:
        marks.append(
            Dots(true_biases[:1], true_biases[1:], FOREGROUND, "star-open", 12, truth=True)
        )
    handles = Handles(
        path[:1, 0],
        path[:1, 1],
        [FOREGROUND],
        ["both coins"],
        lambda positions: {"p": np.clip(positions[0], 0.001, 0.999).round(4).tolist()},
        "Click the likelihood map to start there",
        click=True,
    )
    x_axis, y_axis = (Axis((low, high), f"Bias of {name}") for name in truncate_distinctly(names))
    return Panel(x_axis, y_axis, marks, box, "Likelihood map", handles, _draw_contours(logliks))


def _compute_loglik_grid(fit: Fit, rows: DistinctRows, biases: Array) -> Array:
    """Return the log-likelihood (second coin, first coin) over `biases`, less a constant."""
    frame = pd.DataFrame(rows.values, columns=list(fit.columns))
    by_pair = [fit.at({"p": pair}).log_densities(frame) for pair in biases.reshape(-1, 2)]
    log_densities = np.hstack(by_pair).T
    densities = np.exp(log_densities - log_densities.max(axis=0))
    first_weight, second_weight = fit.params["weights"]
    return np.stack(
        [
            np.log(first_weight * densities + second_weight * second + 1e-300) @ rows.counts
            for second in densities
        ]
    )


def _draw_contours(heights: Array) -> Image.Image:
    """Return translucent bands, stronger where `heights` is higher, for a light or a dark page."""
    grid = Image.fromarray((heights[::-1] - heights.max()).astype(np.float32))
    smooth = np.asarray(grid.resize(MAP_IMAGE_SIZE, Image.Resampling.BICUBIC))
    bands = np.searchsorted(np.quantile(smooth[::4, ::4], CONTOUR_QUANTILES), smooth)
    image = Image.new("RGB", MAP_IMAGE_SIZE, MAP_COLOUR)
    image.putalpha(Image.fromarray((6 + 22 * bands).astype(np.uint8)))
    return image
