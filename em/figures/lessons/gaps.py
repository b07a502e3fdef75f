"""Missing values: the conditional distribution, imputation methods, and the number of draws."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import em
from em.figures.animation import (
    FOREGROUND,
    Animation,
    Axis,
    Box,
    Dots,
    Frame,
    LegendEntry,
    Line,
    LiveTable,
    Mark,
    Panel,
    ScatterLayer,
)
from em.figures.animations.missing import (
    MISSING_COLOUR,
    MODEL_COLOUR,
    animate_missing_values,
    build_marginal_outline,
)
from em.figures.frames import FrameSequence
from em.figures.geometry import build_ellipse
from em.figures.panels import build_path_panel
from em.figures.style import MUTED
from em.formatting import format_count

HEIGHT, WEIGHT = "Height (cm)", "Weight (kg)"
X_AXIS, Y_AXIS = Axis((134, 202), HEIGHT), Axis((28, 112), WEIGHT)
MANY_DRAWS = 500
INITIAL_PARAMS = {"mean": [160, 50], "covariance": [[60, 0], [0, 60]]}


@cache
def _fit_exact_normal() -> em.Fit:
    """Fit simulated heights and weights, with 40% of the weights missing completely at random."""
    rng = np.random.default_rng(4)
    values = rng.multivariate_normal([170, 70], [[81, 86], [86, 144]], size=150).round(1)
    values[rng.random(len(values)) < 0.4, 1] = np.nan
    return em.fit(em.Normal(), pd.DataFrame(values, columns=[HEIGHT, WEIGHT]))


def _build_scatter_panel(fit: em.Fit, box: Box, *marks: Mark) -> Panel:
    x, y = fit.data.dropna().to_numpy().T
    complete = ScatterLayer(x, y, MUTED, radius=3.4)
    return Panel(X_AXIS, Y_AXIS, [complete, *marks], box)


def animate_conditional_slice() -> Animation:
    fit = _fit_exact_normal()
    mean, sd = fit.params.mean, np.sqrt(np.diag(fit.params.covariance))
    heights = np.arange(152.0, 189)
    means, sds = (p[:, 1] for p in fit.conditional(pd.DataFrame({HEIGHT: heights, WEIGHT: np.nan})))
    marginal_y, marginal_x = build_marginal_outline(mean[1], sd[1], X_AXIS.range[0], 6)
    weights, offsets = build_marginal_outline(means, sds, 0, 6 * sd[1] / sds[0])
    panel = _build_scatter_panel(
        fit,
        (0, 0, 1, 1),
        Line(*build_ellipse(mean, fit.params.covariance), MODEL_COLOUR, 2.5, fill=0.07),
        Line(marginal_x, marginal_y, MODEL_COLOUR, 1.5, fill=0.2),
        Line(heights, means, MISSING_COLOUR, 1, "dot"),
        Line(np.repeat(heights[:, None], 2, axis=1), Y_AXIS.range, MISSING_COLOUR, 1.5),
        Line(heights[:, None] + offsets, weights, MISSING_COLOUR, fill=0.3),
        Dots(heights[:, None], means[:, None], MISSING_COLOUR, size=12),
    )
    frames = [
        Frame(
            f"{height:.0f} cm",
            f"Knowing nothing, a weight is {mean[1]:.0f} ± {sd[1]:.0f} kg. Knowing this height, it "
            f"is {centre:.0f} ± {spread:.0f} kg.",
            seconds=0.16,
        )
        for height, centre, spread in zip(heights, means, sds, strict=True)
    ]
    legend = [
        LegendEntry("All weights (marginal)", MODEL_COLOUR, "area"),
        LegendEntry("Weights at this height (conditional)", MISSING_COLOUR, "area"),
    ]
    panel = replace(panel, scrub_positions=heights.tolist())
    return Animation(
        "A slice", frames, [panel], None, legend, note="Drag the slice", zoom=1.3, fast_caption=""
    )


def animate_imputation_methods() -> Animation:
    fit = _fit_exact_normal()
    values, is_missing = fit.data.to_numpy(), fit.data[WEIGHT].isna().to_numpy()
    imputations = {
        "The column’s mean": np.where(np.isnan(values), np.nanmean(values, axis=0), values)[None],
        "The best guess": fit.fill(fit.data).to_numpy()[None],
        "Random draws": fit.draw(fit.data, 200),
    }
    stacked = [copies.reshape(-1, 2) for copies in imputations.values()]
    means = np.array([fit.params.mean, *(rows.mean(axis=0) for rows in stacked)])
    covariances = np.array([fit.params.covariance, *(np.cov(r.T, bias=True) for r in stacked)])
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    correlations = covariances[:, 0, 1] / sds.prod(axis=1)
    initial_weights = np.full(is_missing.sum(), Y_AXIS.range[0] + 1.5)
    filled = np.array(
        [initial_weights, *(copies[0, is_missing, 1] for copies in imputations.values())]
    )
    outlines = build_ellipse(means, covariances)
    panel = _build_scatter_panel(
        fit,
        (0, 0, 0.66, 1),
        ScatterLayer(
            values[is_missing, 0], filled, MISSING_COLOUR, radius=3.6, opacity=1, hollow=True
        ),
        Line(*outlines, MODEL_COLOUR, 2.5, fill=0.07),
        Line(outlines[0][0], outlines[1][0], FOREGROUND, 1.5, "dash"),
    )
    table_rows = [
        [name, f"{sd:.1f}", f"{correlation:.2f}"]
        for name, sd, correlation in zip(["EM", *imputations], sds[:, 1], correlations, strict=True)
    ]
    cells = [
        [line if i <= frame else [line[0], "", ""] for i, line in enumerate(table_rows)]
        for frame in range(len(table_rows))
    ]
    captions = {
        "Start": f"{is_missing.sum()} people have a height but no weight. "
        "They wait along the bottom.",
        "The mean": "Filling with the mean puts them all on one flat line. The ellipse shrinks, "
        "and loses much of its tilt.",
        "Best guess": "Predicting from height restores the tilt, but real people do not sit "
        "exactly on a line. Now the ellipse is too thin.",
        "Draws": "Drawing from the slice adds the scatter that real people have, and the ellipse "
        "comes out right. This is what MCEM does.",
    }
    return Animation(
        "Ways to fill a gap",
        [Frame(title, caption, seconds=4) for title, caption in captions.items()],
        [panel],
        LiveTable(["Filled with", "Weight\nSD", "Correlation"], cells, (0.67, 0.3, 1, 0.8)),
        [
            LegendEntry("Filled row", MISSING_COLOUR, "circle-open"),
            LegendEntry("The filled table", MODEL_COLOUR, "line"),
            LegendEntry("EM’s answer", FOREGROUND, "dash"),
        ],
        zoom=1.3,
    )


def animate_draw_counts(draw_count: int) -> Animation:
    exact = _fit_exact_normal()
    runs = [
        em.fit(
            em.Normal(monte_carlo=True, draws=draws),
            exact.data,
            start=INITIAL_PARAMS,
            max_iter=30,
            tol=0,
        )
        for draws in (draw_count, MANY_DRAWS)
    ]
    animation, exact_mean = animate_missing_values(runs[0], exact), float(exact.params.mean[1])
    panels = [animation.panels[0]]
    for i, (run, draws) in enumerate(zip(runs, (draw_count, MANY_DRAWS), strict=True)):
        sequence = FrameSequence(run)
        panel = build_path_panel(
            sequence,
            f"Mean weight, with {format_count(draws, 'draw')} per gap",
            sequence.stack_param("mean")[:, 1:],
            (0.64, i / 2, 1, (i + 1) / 2),
            reference=exact_mean,
            x_title="Iteration",
            limits=(exact_mean - 2, exact_mean + 2),
        )
        panels.append(panel)
    return replace(animation, panels=panels)
