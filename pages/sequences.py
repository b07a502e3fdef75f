"""Sequences: when did this series switch between states?"""

from dataclasses import replace

from em.analysis.modes.sequences import AUTOMATIC_EMISSION
from em.data import list_candidate_columns
from em.ui import controls
from em.ui.mode_page import open_page, show_analysis
from em.ui.series_controls import choose_order, choose_series_view

EMISSION_TITLES = {
    AUTOMATIC_EMISSION: "Numbers, allowing for trends",
    "gaussian": "Measurements, levels only",
    "poisson": "Counts, levels only",
    "negative_binomial": "Uneven counts, levels only",
    "categorical": "Categories",
}

settings = open_page("sequences", ("sequences",), example="nile")
table, default = settings.table, settings.get_default_selection("sequences")
default_emission = "categorical" if default.emission == "categorical" else AUTOMATIC_EMISSION

with settings.basic:
    help = (
        "The first choice compares states with a trend, a season, autocorrelation and a random "
        "walk. The others are hidden Markov models with Gaussian, Poisson, negative binomial or "
        "categorical emissions."
    )
    emission = settings.choose_option(
        "The values are", "emission", EMISSION_TITLES, default_emission, help
    )
    is_categorical = emission == "categorical"
    offered = list_candidate_columns(table, "categorical" if is_categorical else "numeric")
    chosen = [name for name in default.columns if name in offered or emission == default_emission]
    link_name = "questions" if is_categorical else "columns"
    columns = settings.choose_columns("Columns", link_name, offered, chosen or offered[:1])
    defaults = settings.get_defaults("sequences", default)
    group_count = controls.choose_group_count(settings, "states", defaults)
    selection = choose_order(settings, replace(default, columns=columns))

with settings.advanced:
    view = choose_series_view(settings, selection)
    selection = controls.choose_label(settings, selection)
    is_measured = emission in (AUTOMATIC_EMISSION, "gaussian")
    fields = controls.choose_scaling(settings, selection) if is_measured else {}
    fields |= controls.choose_run_options(settings)

spec = settings.make_spec(
    "sequences", selection, group_count=group_count, emission=emission, **fields
)
show_analysis(settings, spec, view)
