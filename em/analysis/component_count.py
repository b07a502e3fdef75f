"""The number of components for tables with categorical columns.

Such columns are assumed independent within a component. Where they are not, each further component
patches a little more of their dependence, and BIC has no minimum at any useful number. The choice
is then the elbow of the BIC curve.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from em.analysis.base import SAME_OPTIMUM_TOLERANCE
from em.analysis.estimation import Comparison, Estimate, get_run_options
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Notice
from em.engine.fitting import fit as fit_model
from em.engine.model import Model
from em.engine.params import Array
from em.engine.progress import Progress, scale_progress
from em.formatting import pluralize
from em.inference.contingency import assess_local_independence, select_related_pairs
from em.inference.model_search import ModelSearch, search_models

MAX_ROUTINE_K = 12
MIN_PATCHING_K = 7
TAIL_POINT_COUNT = 4
MAX_TAIL_SLOPE = 0.4  # of the mean slope; real components keep gaining about as much as the first


@dataclass(frozen=True, eq=False)
class CountSelection:
    """`is_elbow` is whether the number is the elbow of the BIC curve, and not its minimum."""

    estimate: Estimate
    search: ModelSearch
    is_elbow: bool


def select_component_count(
    variants: Mapping[str, Model],
    inputs: AnalysisInput,
    scales: Mapping[Hashable, str],
    progress: Progress,
) -> CountSelection:
    """Race `variants`, which maps titles to models, over the numbers that `inputs.spec` allows."""
    spec, models = inputs.spec, list(variants.values())
    arguments = inputs.get_fit_arguments(scales=scales)
    ks = [spec.fixed_group_count] if spec.fixed_group_count else None
    search = search_models(models, ks=ks, max_k=MAX_ROUTINE_K, progress=progress, **arguments)
    elbow = None if ks else _choose_elbow(search)
    if not ks and not elbow and search.best.model.k >= MAX_ROUTINE_K - 1:
        search = search_models(models, progress=scale_progress(progress, 0.5, 1), **arguments)
    fit = search.best
    if elbow:
        # The race refines only its winner, and keeps no run of the others from a start.
        fit = search.get_fit(elbow)
        searched = fit_model(fit.model, progress=scale_progress(progress, 0.9, 1), **arguments)
        fit = searched if searched.loglik > fit.loglik - SAME_OPTIMUM_TOLERANCE else fit

    title_of = {model.with_options(k=1): title for title, model in variants.items()}
    titles = {c.label: title_of[c.model.with_options(k=1)] for c in search.candidates}
    tables = {
        titles[str(label)]: table.drop(columns="variant")
        for label, table in search.table.groupby("variant", sort=False)
    }
    choice = search.to_choice()
    comparison = Comparison(
        tables,
        title_of[fit.model.with_options(k=1)],
        () if ks or elbow else tuple(sorted(choice.close)),
        "" if ks else choice.problems.get(fit.model.k + 1, ""),
    )
    if spec.accelerate != "auto" or spec.iterations:
        fit = fit_model(fit.model, progress=progress, **arguments, **get_run_options(inputs))
    return CountSelection(Estimate(fit, comparison), search, elbow is not None)


def _choose_elbow(search: ModelSearch) -> int | None:
    """Return the elbow, if BIC's many components are patching dependence between columns."""
    best = search.best
    if best.model.k < MIN_PATCHING_K:
        return None
    bics = search.table.groupby("k")["bic"].min().loc[: best.model.k]
    elbow = find_elbow(bics.index.to_numpy(), bics.to_numpy())
    if elbow and best.model.k < MAX_ROUTINE_K:
        return elbow if select_related_pairs(assess_local_independence(best)) else None
    return elbow


def find_elbow(ks: Array, bics: Array) -> int | None:
    """Return the k whose BIC is furthest below the chord, or None if the curve does not level off.

    Args:
        ks: Increasing numbers of components (point_count,).
        bics: The lowest BIC of each (point_count,).
    """
    if len(ks) <= TAIL_POINT_COUNT:
        return None
    mean_slope, tail_slope = (
        (bics[first] - bics[-1]) / (ks[-1] - ks[first]) for first in (0, -TAIL_POINT_COUNT)
    )
    if tail_slope > MAX_TAIL_SLOPE * mean_slope:
        return None
    return int(ks[np.argmin(bics + mean_slope * ks)])


def explain_elbow(noun: str) -> Notice:
    groups = pluralize(noun)
    return Notice(
        f"The columns stay related within {groups}, so more {groups} keep fitting a little better. "
        "This is where the gains level off.",
        is_important=True,
    )
