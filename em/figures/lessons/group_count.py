"""How many groups? BIC counts normal components, which need not be the groups in the data."""

from functools import lru_cache

import numpy as np
import pandas as pd

import em
from em.figures.animation import (
    FOREGROUND,
    Animation,
    Axis,
    Dots,
    Frame,
    GroupLabel,
    LegendEntry,
    Line,
    Mark,
    Panel,
)
from em.figures.geometry import close_to_baseline, compute_axis_range
from em.figures.panels import build_histogram
from em.figures.style import MUTED, get_colour
from em.formatting import format_count

TRUE_GROUP_COUNT = 2
ROWS_PER_GROUP = 300
COMPONENT_COUNTS = range(1, 6)
X_LIMITS = (-7.0, 9.0)
GRID = np.linspace(*X_LIMITS, 321)
BIN_EDGES = np.linspace(*X_LIMITS, 55)


def generate_groups(distance: float, skew: float) -> pd.DataFrame:
    """Return two groups of variance 1 with means `distance` apart, as one column.

    The first is normal. The second is a shifted log-normal whose log has the SD `skew`, or normal
    for `skew=0`.
    """
    first, second = np.random.default_rng(0).normal(size=(TRUE_GROUP_COUNT, ROWS_PER_GROUP))
    if skew:
        mean, sd = _compute_lognormal_moments(skew)
        second = (np.exp(skew * second) - mean) / sd
    return pd.DataFrame({"Value": np.append(first - distance / 2, second + distance / 2)})


def _compute_lognormal_moments(log_sd: float) -> tuple[float, float]:
    mean = np.exp(log_sd**2 / 2)
    return mean, mean * np.sqrt(np.expm1(log_sd**2))


def _compute_normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def compute_true_densities(distance: float, skew: float) -> np.ndarray:
    """Return each generating group's density times its weight, (2, len(GRID))."""
    second = _compute_normal_density(GRID - distance / 2)
    if skew:
        mean, sd = _compute_lognormal_moments(skew)
        value = np.maximum((GRID - distance / 2) * sd + mean, 1e-9)
        second = _compute_normal_density(np.log(value) / skew) * sd / (skew * value)
    return np.stack([_compute_normal_density(GRID + distance / 2), second]) / TRUE_GROUP_COUNT


def _compute_fitted_densities(fit: em.Fit) -> np.ndarray:
    """Return weighted component densities (max count, len(GRID)), NaN for absent components."""
    densities = np.full((max(COMPONENT_COUNTS), len(GRID)), np.nan)
    log_densities = fit.log_densities(pd.DataFrame({"Value": GRID}))
    densities[: fit.model.k] = (np.exp(log_densities) * fit.params["weights"]).T
    return densities


@lru_cache(maxsize=64)
def animate_bic_choice(distance: float, skew: float) -> Animation:
    """Animate the fit of each of `COMPONENT_COUNTS`, ending on the one with the lowest BIC."""
    data = generate_groups(distance, skew)
    choice = em.choose_k(em.GaussianMixture(1), data, COMPONENT_COUNTS, keep_wild=True)
    fits, best = list(choice.fits.values()), choice.best
    opening = f"These {len(data)} rows really come from two groups, the dashed curves."
    frames = [Frame("Start", opening, seconds=2)]
    for index, fit in enumerate(fits):
        caption = _describe_fit(fit, fits[index - 1] if index else None)
        frames.append(Frame(format_count(fit.model.k, "bell").capitalize(), caption, seconds=2))
    group_count = em.run_analysis(data, em.AnalysisSpec(mode="clusters")).group_count
    conclusion = (
        f"{_describe_choice(best.model.k, skew)} EM Lab’s Clusters page also looks for a valley "
        f"between bells, and reports {format_count(group_count, 'group')}."
    )
    frames.append(Frame("BIC’s choice", conclusion))
    fitted = np.stack([_compute_fitted_densities(fit) for fit in [*fits, best]])
    fitted = np.concatenate([np.full_like(fitted[:1], np.nan), fitted])
    legend = [
        LegendEntry("The two real groups", FOREGROUND, "dash"),
        LegendEntry("Fitted bells", get_colour(0), "line"),
        LegendEntry("Rows", MUTED, "area"),
    ]
    panels = [
        _build_density_panel(data, compute_true_densities(distance, skew), fitted),
        _build_bic_panel(fits),
    ]
    return Animation("How many groups?", frames, panels, legend=legend, zoom=1.25)


def _describe_fit(fit: em.Fit, previous: em.Fit | None) -> str:
    if previous is None:
        return "BIC scores each fit, and charges for every bell. Lower is better."
    change = fit.bic - previous.bic
    if change < 0:
        return f"The extra bell gains more than it costs: BIC falls by {-change:,.1f}."
    return f"The extra bell costs more than it gains: BIC rises by {change:,.1f}."


def _describe_choice(count: int, skew: float) -> str:
    choice = f"BIC chooses {format_count(count, 'bell')}"
    if count < TRUE_GROUP_COUNT:
        return f"{choice} for two groups: they overlap so much that these rows look like one."
    if count > TRUE_GROUP_COUNT:
        return f"{choice} for two groups: a bell cannot lean, so a skewed group takes several."
    if skew:
        return f"{choice} for two groups. Compare the bells with the real shapes."
    return f"{choice} for two groups, so here bells and groups agree."


def _build_density_panel(data: pd.DataFrame, true: np.ndarray, fitted: np.ndarray) -> Panel:
    """`true` is (2, points) and `fitted` is (frames, components, points)."""
    heights = np.histogram(data["Value"], BIN_EDGES)[0] / len(data) / np.diff(BIN_EDGES)
    marks: list[Mark] = [build_histogram(BIN_EDGES, heights)]
    labels = []
    for component, densities in enumerate(fitted.swapaxes(0, 1)):
        colour = get_colour(component)
        x, y = close_to_baseline(GRID, densities)
        y[np.isnan(densities[:, 0])] = np.nan
        marks.append(Line(x, y, colour, 2, fill=0.18))
        peak = densities[-1].argmax()
        labels.append(GroupLabel(GRID[peak], densities[-1, peak], f"Bell {component + 1}", colour))
    marks += [Line(GRID, density, FOREGROUND, 1.6, "dash") for density in true]
    top = 1.15 * max(heights.max(), true.max(), np.nanmax(fitted[-1]))
    y_axis = Axis((0, top), "How common", {})
    return Panel(Axis(X_LIMITS, "Value"), y_axis, marks, (0, 0, 0.68, 1), group_labels=labels)


def _build_bic_panel(fits: list[em.Fit]) -> Panel:
    counts = np.array([fit.model.k for fit in fits], dtype=float)
    bics = np.array([fit.bic for fit in fits])
    # The index of the fit on each frame; −1 on the first frame, which has none.
    current = np.array([-1, *range(len(fits)), bics.argmin()])
    is_reached = np.arange(len(fits)) <= np.maximum.accumulate(current)[:, None]
    reached_bics = np.where(is_reached, bics, np.nan)
    current_bics = np.where(current >= 0, bics[current], np.nan)
    marks: list[Mark] = [
        Line(counts, reached_bics, MUTED),
        Dots(counts, reached_bics, MUTED, size=8),
        Dots(counts[np.maximum(current, 0), None], current_bics[:, None], FOREGROUND, size=13),
    ]
    ticks = {float(count): str(count) for count in COMPONENT_COUNTS}
    x_axis = Axis((0.6, max(COMPONENT_COUNTS) + 0.4), "Number of bells", ticks)
    y_axis = Axis(compute_axis_range(bics, margin=0.1))
    return Panel(x_axis, y_axis, marks, (0.69, 0, 1, 1), "BIC (lower is better)")
