"""The settings that several mode pages share. Each draws its widgets where it is called."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from em import AnalysisSpec
from em.data import Selection, list_candidate_columns
from em.limits import MAX_GROUPS
from em.reports.methods import ACCELERATION_TITLES
from em.ui.settings import Settings
from em.ui.table import get_scales

MAX_SEED = 2**31 - 1


def choose_group_count(settings: Settings, plural_noun: str, defaults: AnalysisSpec) -> int | str:
    """Return the number of groups, or "auto"."""
    options = {"auto": "Automatic"} | {k: str(k) for k in range(1, MAX_GROUPS + 1)}
    help = "K. Automatic tries 1, 2, 3 and so on, and keeps what the data support."
    count: int | str = settings.choose_option(
        f"Number of {plural_noun}", "k", options, defaults.group_count, help
    )
    return count


def choose_view(
    settings: Settings, columns: Sequence[str], default_title: str
) -> tuple[str, ...] | None:
    """Return two of `columns` to draw, or None for the view that `default_title` names."""
    if len(columns) <= 2:
        return None
    help = "Pick two columns to draw. The fit always uses every chosen column."
    pair = settings.choose_columns(
        "Picture shows", "view", columns, (), max_selections=2, placeholder=default_title, help=help
    )
    return pair if len(pair) == 2 else None


def choose_frequency(settings: Settings, selection: Selection) -> Selection:
    if selection.coins and selection.coins.kind == "long":
        return replace(selection, frequency=None)
    help = "Frequency weights: for a table in which one row stands for several identical ones."
    counts = list_candidate_columns(settings.table, "counts")
    frequency = settings.choose_column(
        "Each row counts as", "frequency", counts, selection.frequency, help
    )
    return replace(selection, frequency=frequency)


def choose_label(settings: Settings, selection: Selection) -> Selection:
    help = "A column of known groups to compare the result with. It plays no part in the fit."
    labels = list_candidate_columns(settings.table, "label")
    return replace(
        selection,
        label=settings.choose_column("Compare with", "label", labels, selection.label, help),
    )


def choose_scaling(
    settings: Settings, selection: Selection, may_try: bool = True
) -> dict[str, Any]:
    """Return the spec's `scales`, as set on the Data page, and its `try_log`."""
    scales = {c: s for c, s in get_scales(settings.table).items() if c in selection.columns}
    help = "Skew can pass for groups. The log scale is used only where it fits clearly better."
    try_log = may_try and settings.choose_flag("Try a log scale if skewed", "log", True, help)
    return {"scales": scales, "try_log": try_log}


def choose_run_options(
    settings: Settings, offers_acceleration: bool = True, offers_px: bool = False
) -> dict[str, Any]:
    """Return the spec's `accelerate` and `seed`."""
    accelerate = "auto"
    if offers_acceleration:
        options = {
            name: title for name, title in ACCELERATION_TITLES.items() if offers_px or name != "px"
        }
        help = "Acceleration: jumps that save steps. A single start runs textbook EM unless set."
        accelerate = settings.choose_option("Speed-up", "speed", options, "auto", help)
    help = "The same seed gives the same random starts and draws."
    return {
        "accelerate": accelerate,
        "seed": settings.choose_integer("Seed", "seed", 0, 0, MAX_SEED, help),
    }
