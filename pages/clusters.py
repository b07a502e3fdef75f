"""Clusters: what groups are in these measurements, answers and categories?"""

from dataclasses import replace
from typing import Any

from em.analysis.modes.clusters import SHAPE_TITLES
from em.analysis.modes.survey import has_only_answers
from em.data import list_candidate_columns
from em.data.kinds import CATEGORICAL_TYPES
from em.ui import controls
from em.ui.mode_page import open_page, show_analysis

settings = open_page("clusters", ("clusters", "survey"), example="faithful")

# Old links name their mode.
mode = settings.values["mode"] if settings.values.get("mode") in settings.modes else settings.mode
selection = settings.get_default_selection(mode)

with settings.basic:
    candidates = {
        *list_candidate_columns(settings.table, "numeric"),
        *list_candidate_columns(settings.table, "categorical"),
    }
    offered = [column for column in settings.table.frame if column in candidates]
    name = "columns" if mode == "clusters" else "questions"
    columns = settings.choose_columns("Columns", name, offered, selection.columns)
    selection = replace(selection, columns=columns)
    is_measured = not has_only_answers(settings.table, columns, mode)
    defaults = settings.get_defaults(mode, selection)
    fields: dict[str, Any] = {
        "group_count": controls.choose_group_count(settings, "groups", defaults)
    }
    view = None
    if is_measured:
        numeric = [c for c in columns if settings.table.kinds[c] not in CATEGORICAL_TYPES]
        view = controls.choose_view(settings, numeric, "Best separation")
        if len(numeric) == len(columns):
            help = "Fit Student-t groups, which give far-out rows less say."
            fields["heavy_tails"] = settings.choose_flag(
                "Allow for outliers", "outliers", help=help
            )
    fields.setdefault("heavy_tails", False)
    if is_measured and not fields["heavy_tails"]:
        help = (
            "The covariance. Automatic picks the best by BIC. The others, in order: full, tied, "
            "diagonal, tied diagonal (latent profiles), spherical, tied spherical."
        )
        fields["shape"] = settings.choose_option(
            "Group shape", "shape", SHAPE_TITLES, defaults.shape, help
        )

with settings.advanced:
    selection = controls.choose_label(settings, controls.choose_frequency(settings, selection))
    if is_measured:
        fields |= controls.choose_scaling(settings, selection)
    fields |= controls.choose_run_options(settings, offers_px=fields["heavy_tails"])

show_analysis(settings, settings.make_spec(mode, selection, **fields), view)
