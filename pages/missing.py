"""Missing values: what are the means and correlations despite the gaps, and what fills them?"""

from dataclasses import replace

from em.data import list_candidate_columns
from em.ui import controls
from em.ui.covariance_input import choose_known_covariance
from em.ui.mode_page import open_page, show_analysis

MODELS = {"auto": "Automatic", False: "Plain normal", True: "Hidden normal"}
DRAWS = {"auto": "Automatic"} | {count: f"{count:,}" for count in (1, 2, 5, 10, 20, 50, 100, 1000)}

settings = open_page("missing", ("missing",), example="bivariate")
preselected = settings.get_default_selection("missing")

with settings.basic:
    candidates = {*list_candidate_columns(settings.table, "numeric")}
    candidates |= {*list_candidate_columns(settings.table, "categorical")}
    offered = [name for name in settings.table.frame if name in candidates]
    columns = settings.choose_columns("Columns", "columns", offered, preselected.columns)
    view = controls.choose_view(settings, columns, "Automatic")
    help = (
        "A hidden normal (Gaussian copula) suits skewed columns, ratings, categories and limits. "
        "Automatic uses the plain normal where every column looks bell-shaped."
    )
    copula = settings.choose_option("Model", "copula", MODELS, "auto", help)
    help = "Monte Carlo EM (MCEM) draws each gap; exact EM uses the plain normal's formula."
    exact = copula is not True and settings.choose_flag("Exact EM only", "exact", help=help)
    draws = "auto"
    if not exact:
        help = "Monte Carlo sample size. Automatic draws more until the noise is negligible."
        draws = settings.choose_option("Draws for each gap", "draws", DRAWS, "auto", help)

with settings.advanced:
    defaults = settings.get_defaults("missing", replace(preselected, columns=columns))
    covariance = None
    if copula is not True:
        numeric = [name for name in columns if settings.table.frame[name].dtype.kind in "fiub"]
        covariance = choose_known_covariance(settings, numeric, bool(defaults.known_covariance))
    help = "With 0, EM runs until it settles."
    iterations = settings.choose_integer(
        "Iterations", "iterations", defaults.iterations or 0, 0, 1000, help
    )
    selection = controls.choose_frequency(
        settings, replace(preselected, columns=columns, label=None)
    )
    scaling = controls.choose_scaling(settings, selection, may_try=False)
    running = controls.choose_run_options(settings, offers_acceleration=exact)

spec = settings.make_spec(
    "missing",
    selection,
    copula=None if copula == "auto" else copula,
    monte_carlo=not exact,
    draw_count=None if draws == "auto" else int(draws),
    known_covariance=covariance or False,
    iterations=iterations,
    **scaling,
    **running,
)
show_analysis(settings, spec, view)
