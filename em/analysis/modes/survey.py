"""Survey answers: the latent classes behind categorical columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from em.analysis.base import Analysis
from em.analysis.component_count import CountSelection, explain_elbow, select_component_count
from em.analysis.estimation import estimate
from em.analysis.implied_categories import describe_implied_categories
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Action, Notice
from em.data import Mode, Table, list_candidate_columns
from em.data.kinds import CATEGORICAL_TYPES, QUANTITATIVE_TYPES
from em.engine.progress import Progress, scale_progress
from em.formatting import capitalize_first, format_count, format_p_value
from em.inference.contingency import TableFit, assess_table_fit
from em.inference.diagnostics import is_single_scale
from em.inference.latent_trait import fit_latent_traits
from em.models.categorical import Categorical
from em.models.latent_classes import LatentClasses
from em.models.mixture import Mixture
from em.models.ordinal import compute_rank_scores, list_rating_columns

SINGLE_SCALE = "The classes only run from low to high, so this may be one scale and not types."
VARIANT_TITLES = ("Any pattern of answers", "Ratings shifted up or down")
# Classes on yes/no items can mimic a trait almost exactly, so there a small margin says nothing.
MIN_BINARY_TRAIT_MARGIN = 50  # in BIC
MAX_TRAIT_AIC_DEFICIT = 10  # The best of many class models gains about this much by chance.
# Log-likelihood per row. No link function is exact, and in a large table classes would win by
# absorbing that error.
LINK_ALLOWANCE = 0.004
MISFIT_P_VALUE = 0.001


def has_only_answers(table: Table, columns: Sequence[str], mode: Mode) -> bool:
    """Return whether latent classes suit `columns`, rather than a model with measurements.

    In the "survey" `mode`, whole numbers with few distinct values count as answers too.
    """
    answers = {name for name in columns if table.kinds[name] in CATEGORICAL_TYPES}
    if mode == "survey":
        candidates = list_candidate_columns(table, "categorical")
        answers.update(name for name in candidates if table.kinds[name] != "measurement")
        answers.update(name for name in columns if table.kinds[name] not in QUANTITATIVE_TYPES)
    return bool(columns) and answers.issuperset(columns)


@dataclass(frozen=True)
class TraitReading:
    """`trait_count` continuous traits beat `class_count` classes."""

    trait_count: int
    class_count: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurveyAnalysis(Analysis):
    """The latent classes, or the continuous traits that beat them.

    Attributes:
        is_elbow: Whether the number of classes is the elbow of the BIC curve.
        traits: Set where one population with continuous traits fits better than any classes.
    """

    is_elbow: bool = False
    traits: TraitReading | None = None

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        if inputs.spec.fixed_group_count or inputs.spec.start:
            model = LatentClasses(inputs.spec.fixed_group_count or 1)
            return cls(inputs=inputs, estimate=estimate({"": model}, inputs, progress))

        def select_variant(ordinal: bool, progress: Progress) -> CountSelection:
            return select_component_count({"": LatentClasses(1, ordinal)}, inputs, {}, progress)

        selections = [select_variant(False, scale_progress(progress, 0, 0.5))]
        if list_rating_columns(selections[0].estimate.fit.encoding):
            selections.append(select_variant(True, scale_progress(progress, 0.5, 1)))
        chosen = _choose_variant(selections)
        if traits := _compare_with_traits(chosen, selections):
            comparison = replace(chosen.estimate.comparison, close_counts=(), next_count_problem="")
            single = replace(chosen.estimate, fit=selections[0].search.get_fit(1))
            return cls(
                inputs=inputs, estimate=replace(single, comparison=comparison), traits=traits
            )
        return cls(inputs=inputs, estimate=chosen.estimate, is_elbow=chosen.is_elbow)

    @cached_property
    def table_fit(self) -> TableFit | None:
        return assess_table_fit(self.fit)

    @property
    def is_at_identifiable_limit(self) -> bool:
        """Whether the automatic choice could not consider one more class."""
        problem = self.fit.problem
        assert isinstance(problem, Mixture) and isinstance(problem.distribution, Categorical)
        is_identifiable = problem.distribution.is_identifiable(self.group_count + 1)
        return bool(self.comparison.next_count_problem) and not is_identifiable

    @property
    def has_hidden_classes(self) -> bool:
        """Whether the classes misfit, and one more is not identifiable from these columns."""
        table_fit = self.table_fit if self.is_at_identifiable_limit else None
        return table_fit is not None and table_fit.p_value < MISFIT_P_VALUE

    def describe_finding(self) -> str:
        classes = format_count(self.group_count, self.noun)
        if self.traits:
            scales = format_count(self.traits.trait_count, "continuous scale")
            return f"the answers vary along {scales}, with no distinct classes"
        if self.has_hidden_classes and self.group_count > 1:
            return f"there are at least {classes}, and too few questions to tell how many"
        return f"{classes} sum up the rows" if self.is_elbow else super().describe_finding()

    def list_descriptions(self) -> list[str]:
        if self.traits:
            return ["Classes would only cut one population into slices."]
        return super().list_descriptions()

    def list_notices(self) -> list[Notice]:
        notices = [*super().list_notices(), *describe_implied_categories(self.fit)]
        if self.traits:
            classes = format_count(self.traits.class_count, self.noun)
            text = f"One population on continuous scales fits at least as well as {classes}."
            action = Action(f"Show {classes}", "group_count", self.traits.class_count)
            notices.append(Notice(text, action, is_important=True))
        if self.is_elbow:
            notices.append(explain_elbow(self.noun))
        if self.is_at_identifiable_limit and self.group_count > 1:
            problem = self.comparison.next_count_problem
            notices = [notice for notice in notices if problem not in notice.text]
            notices.append(self._explain_limit())
        if is_single_scale(self.fit):
            notices.append(Notice(SINGLE_SCALE))
        return notices

    def _explain_limit(self) -> Notice:
        more = capitalize_first(format_count(self.group_count + 1, self.noun))
        questions = format_count(len(self.fit.columns), "question")
        text = (
            f"{more} are not identifiable from these {questions}: many sets would fit equally well."
        )
        if not (self.has_hidden_classes and self.table_fit):
            return Notice(text)
        g_squared, p_value = self.table_fit.g_squared, format_p_value(self.table_fit.p_value)
        misfit = f"This answer misses the table (G² = {g_squared:,.1f}, {p_value})"
        return Notice(f"{text} {misfit}, so add a question to find the rest.", is_important=True)


def _choose_variant(selections: list[CountSelection]) -> CountSelection:
    """Return the standard model, unless the ordinal one finds another number at a lower BIC."""
    standard, ordinal = selections[0].estimate, selections[-1].estimate
    if ordinal.fit.model.k == standard.fit.model.k or ordinal.fit.bic >= standard.fit.bic:
        return selections[0]
    tables = [standard.comparison.tables[""], ordinal.comparison.tables[""]]
    comparison = replace(
        ordinal.comparison,
        tables=dict(zip(VARIANT_TITLES, tables, strict=True)),
        variant=VARIANT_TITLES[1],
    )
    return replace(selections[-1], estimate=replace(ordinal, comparison=comparison))


def _compare_with_traits(
    chosen: CountSelection, selections: list[CountSelection]
) -> TraitReading | None:
    """Return the trait reading if it beats every class model by BIC, and is near the best AIC.

    BIC alone would prefer the traits to classes that are real but costly in parameters.
    """
    fit, sample = chosen.estimate.fit, chosen.estimate.fit.problem.subsample()
    rating_count = len(list_rating_columns(fit.encoding))
    binary_count = sum(len(categories) == 2 for categories in fit.categories.values())
    is_ordered = rating_count + binary_count == len(fit.columns)
    if fit.model.k == 1 or not is_ordered or fit.encoding.details:
        return None
    assert isinstance(sample, Mixture) and isinstance(fit.problem, Mixture)
    traits = fit_latent_traits(sample.rows, fit.problem.rows, compute_rank_scores(fit.encoding))
    candidates = [each for selection in selections for each in selection.search.candidates]
    best_aic = min(2 * each.n_params - 2 * each.loglik for each in candidates)
    trait_loglik = traits.loglik + LINK_ALLOWANCE * fit.n_rows
    trait_bic = traits.parameter_count * np.log(fit.n_rows) - 2 * trait_loglik
    bic_margin = min(each.bic for each in candidates) - trait_bic
    aic_deficit = 2 * (traits.parameter_count - trait_loglik) - best_aic
    min_margin = MIN_BINARY_TRAIT_MARGIN if binary_count > rating_count else 0
    if aic_deficit > MAX_TRAIT_AIC_DEFICIT or bic_margin < min_margin:
        return None
    return TraitReading(traits.trait_count, fit.model.k)
