"""The usual way from a model to its fit: one run from a start, or a search and a choice by BIC."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from em.analysis.inputs import AnalysisInput
from em.engine.fitting import fit as fit_model
from em.engine.model import Model
from em.engine.progress import Progress, scale_progress
from em.engine.result import Fit
from em.errors import DataError
from em.inference.model_selection import choose_k


@dataclass(frozen=True, eq=False)
class Comparison:
    """The models that were compared.

    Attributes:
        tables: For the title of each variant, a table like `Choice.table`. A lone variant is "".
        variant: The title of the variant that won.
        close_counts: Other numbers of groups that fit about as well.
        next_count_problem: Why one more group could not be fitted; "" if it could.
    """

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    variant: str = ""
    close_counts: tuple[int, ...] = ()
    next_count_problem: str = ""


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fit, and the alternatives that it was weighed against.

    Attributes:
        fit: The source of the numbers.
        shown_run: The run to animate, if it is not `fit`.
        searched_fit: What the search finds, where the user chose a single start.
    """

    fit: Fit
    comparison: Comparison = field(default_factory=Comparison)
    shown_run: Fit | None = None
    searched_fit: Fit | None = None


def estimate(variants: Mapping[str, Model], inputs: AnalysisInput, progress: Progress) -> Estimate:
    """Fit the best of `variants`, which maps titles to models, as `inputs.spec` asks."""
    if inputs.spec.start:
        return run_from_start(next(iter(variants.values())), inputs, progress)
    return search_variants(variants, inputs, progress)


def run_from_start(model: Model, inputs: AnalysisInput, progress: Progress) -> Estimate:
    """Make one run from `inputs.spec.start`: textbook EM, unless an acceleration was chosen."""
    spec, start = inputs.spec, inputs.spec.start
    assert start is not None
    arguments = inputs.get_fit_arguments(scales=start.scales)
    run_options = get_run_options(inputs)
    if spec.accelerate == "auto":
        run_options["accelerate"] = None
    run = fit_model(model, start=start.values, progress=progress, **arguments, **run_options)
    if model.k == 1 or start.is_textbook:
        return Estimate(run)
    comparing = scale_progress(progress, 0, 1, "Comparing with the search")
    try:
        return Estimate(run, searched_fit=fit_model(model, progress=comparing, **arguments))
    except DataError:
        return Estimate(run)


def search_variants(
    variants: Mapping[str, Model],
    inputs: AnalysisInput,
    progress: Progress,
) -> Estimate:
    """Return the lowest BIC over `variants` and, unless it is fixed, the number of groups."""
    spec, arguments = inputs.spec, inputs.get_fit_arguments()

    def search(model: Model) -> Fit:
        return fit_model(model, progress=progress, **arguments, **get_run_options(inputs))

    first_model, group_count = next(iter(variants.values())), spec.fixed_group_count
    if len(variants) == 1 and (group_count or not first_model.has_groups):
        return Estimate(search(first_model))
    choices, errors = {}, []
    for index, (title, model) in enumerate(variants.items()):
        label = f"Trying “{title}”" if title else ""
        stage = scale_progress(progress, index / len(variants), (index + 1) / len(variants), label)
        try:
            ks = [group_count] if group_count else None
            choices[title] = choose_k(model, ks=ks, progress=stage, **arguments)
        except DataError as error:
            errors.append(error)
    if not choices:
        raise errors[0]
    variant = min(choices, key=lambda title: choices[title].best.bic)
    choice, best = choices[variant], choices[variant].best
    comparison = Comparison(
        {title: each.table for title, each in choices.items()},
        variant,
        tuple(sorted(choice.close)),
        choice.problems.get(best.model.k + 1, ""),
    )
    is_default_run = spec.accelerate == "auto" and not spec.iterations
    return Estimate(best if is_default_run else search(best.model), comparison)


def get_run_options(inputs: AnalysisInput) -> dict[str, Any]:
    """Return the arguments of `em.fit` that control one run."""
    spec = inputs.spec
    options: dict[str, Any] = {"accelerate": None if spec.accelerate == "none" else spec.accelerate}
    if spec.iterations:
        options |= {"max_iter": spec.iterations, "tol": 0}
    return options
