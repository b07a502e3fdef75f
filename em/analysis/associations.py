"""What the groups have to do with the columns that were not fitted: covariates and outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from em.analysis.estimation import Estimate
from em.analysis.final_fit import accepts_covariates
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Notice
from em.engine.cells import MAX_MAGNITUDE, format_category
from em.engine.params import Array
from em.engine.result import Fit
from em.errors import DataError
from em.formatting import (
    format_number,
    format_p_value,
    format_percent,
    format_to_precision,
    pluralize,
    quote_name,
)
from em.inference.bch import Classification
from em.inference.covariate_effects import CovariateEffect, estimate_covariate_effects
from em.inference.outcomes import (
    Outcome,
    add_parameter_uncertainty,
    classify_rows,
    compare_outcomes,
    estimate_outcome,
)
from em.models.mixture import MixtureModel
from em.preprocessing.categories import MAX_CATEGORIES
from em.text import format_list

if TYPE_CHECKING:
    from em.analysis.base import Analysis

SIGNIFICANCE_LEVEL = 0.05
SCREENED_KINDS = ("measurement", "count", "rating", "category", "duration")
MAX_SCREENED_CATEGORIES = 12
MAX_SCREENED_CELLS = 5 * 10**6
MIN_SCREENED_COLUMNS = 10  # screened however many rows there are
MAX_NAMED_COLUMNS = 4
MIN_ODDS_Z_SCORE = 2.0
EMPTY_CELL_PROBABILITY = 1e-3


@dataclass(frozen=True, eq=False)
class Associations:
    """The covariates and outcomes of `fit`. Each part is computed when it is first read."""

    fit: Fit
    inputs: AnalysisInput

    @property
    def has_groups(self) -> bool:
        """Whether the fit divides independent rows among several groups."""
        return isinstance(self.fit.model, MixtureModel) and self.fit.group_count > 1

    @cached_property
    def classification(self) -> Classification:
        """It treats the parameters as known, which is enough for estimates and tests."""
        return classify_rows(self.fit)

    @cached_property
    def interval_classification(self) -> Classification:
        return add_parameter_uncertainty(self.fit, self.classification)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The usable columns that have the outcome role, in order."""
        names = self.inputs.selection.outcomes
        return self._compare_columns([name for name in names if not self.explain_unusable(name)])

    @cached_property
    def screened(self) -> list[Outcome]:
        """The unused columns, with the smallest p-value first."""
        table, rows = self.inputs.table, self.inputs.rows
        if not self.has_groups:
            return []
        if len(rows.data) < (rows.fit_indices >= 0).sum():
            return []  # A pooled row has no single value in the other columns.
        names = [
            name
            for name, role in self.inputs.spec.roles.items()
            if role == "ignored" and table.kinds[name] in SCREENED_KINDS
        ]
        names = names[: max(MIN_SCREENED_COLUMNS, MAX_SCREENED_CELLS // len(table.frame))]
        names = [name for name in names if not self.explain_unusable(name, MAX_SCREENED_CATEGORIES)]
        return sorted(self._compare_columns(names), key=lambda outcome: outcome.p_value)

    @property
    def findings(self) -> list[Outcome]:
        """The screened columns that differ between the groups."""
        return [outcome for outcome in self.screened if outcome.p_value < SIGNIFICANCE_LEVEL]

    @cached_property
    def covariate_effects(self) -> list[CovariateEffect]:
        """Empty if the fit has no covariates, or too many parameters for standard errors."""
        try:
            return estimate_covariate_effects(self.fit)
        except DataError:
            return []

    def explain_unusable(self, name: str, max_categories: int = MAX_CATEGORIES) -> str:
        """Return why the column `name` cannot be compared across groups; "" if it can."""
        column = self.inputs.table.frame[name]
        if self.inputs.table.kinds[name] != "category" and column.dtype.kind in "iuf":
            if not column.min() < column.max():
                return "it has no two different values"
            return "its values are too large" if column.abs().max() > MAX_MAGNITUDE else ""
        category_count = column.nunique()
        if category_count > max_categories:
            return f"it holds neither numbers nor at most {max_categories} categories"
        return "it has no two different values" if category_count < 2 else ""

    def _compare_columns(self, names: Sequence[str]) -> list[Outcome]:
        if not names or not self.has_groups:
            return []
        frame = pd.DataFrame({name: self.inputs.get_column(name) for name in names})
        categorical = [name for name in names if self.inputs.table.kinds[name] == "category"]
        return compare_outcomes(self.classification, frame, categorical)


_CACHE: WeakKeyDictionary[Estimate, Associations] = WeakKeyDictionary()


def get_associations(analysis: Analysis) -> Associations:
    """Return the associations of `analysis`. Copies that differ only in presentation share them."""
    cached = _CACHE.get(analysis.estimate)
    if cached is None or cached.inputs is not analysis.inputs:
        cached = _CACHE[analysis.estimate] = Associations(analysis.fit, analysis.inputs)
    return cached


def describe_main_association(analysis: Analysis) -> str:
    """Return the headline's sentence on an outcome, or else on a covariate; "" if neither."""
    associations = get_associations(analysis)
    if associations.outcomes:
        outcome = min(associations.outcomes, key=lambda each: each.p_value)
        return describe_outcome(analysis, outcome)
    if effects := associations.covariate_effects:
        return describe_covariate(analysis, min(effects, key=lambda e: np.nan_to_num(e.p_value)))
    return ""


def list_association_notices(analysis: Analysis) -> Iterator[Notice]:
    associations, selection = get_associations(analysis), analysis.selection
    groups = pluralize(analysis.noun)
    for role, names, is_used in (
        ("covariate", selection.covariates, accepts_covariates(analysis.fit)),
        ("outcome", selection.outcomes, associations.has_groups),
    ):
        if names and not is_used:
            reason = f"there are no {groups} to compare"
            if analysis.group_count > 1:
                reason = f"this model takes no {pluralize(role)}"
            yield Notice(f"No use is made of {format_list(map(quote_name, names))}: {reason}.")
    for name in selection.outcomes if associations.has_groups else ():
        if reason := associations.explain_unusable(name):
            yield Notice(f"The outcome {quote_name(name)} is not compared: {reason}.", None, True)
    for effect in associations.covariate_effects:
        if effect.is_separated:
            yield Notice(explain_separation(analysis, effect))
    if findings := associations.findings:
        columns = format_list((quote_name(each.column) for each in findings), MAX_NAMED_COLUMNS)
        text = f"The {groups} also differ in {columns}, which the fit did not use."
        yield Notice(f"{text} {describe_outcome(analysis, findings[0])}")


def select_reported_responses(outcome: Outcome) -> slice:
    """Return which of `outcome.responses` to show: of two categories, only the second."""
    return slice(1, None) if len(outcome.categories) == 2 else slice(None)


def format_response(outcome: Outcome, index: int) -> str:
    """Return the name of one of `outcome.responses`, such as "Churn = Yes"."""
    name = quote_name(outcome.column)
    return f"{name} = {format_category(outcome.categories[index])}" if outcome.categories else name


def describe_outcome(analysis: Analysis, outcome: Outcome) -> str:
    """Return a sentence on the group that stands out most in `outcome`."""
    p_value, groups = format_p_value(outcome.p_value), pluralize(analysis.noun)
    no_difference = (
        f"The {groups} do not clearly differ in {quote_name(outcome.column)} ({p_value})."
    )
    if outcome.p_value >= SIGNIFICANCE_LEVEL:
        return no_difference
    means = estimate_outcome(outcome, get_associations(analysis).classification)
    estimates = np.array([each.estimates for each in means])
    is_known = ~np.isnan(estimates[0])
    if is_known.sum() < 2:
        return no_difference
    other_shares = (1 - np.eye(len(is_known))) * analysis.shares * is_known
    elsewhere = np.nan_to_num(estimates) @ other_shares.T / other_shares.sum(axis=1)
    # A rate stands out by being high. A mean stands out by its distance from the overall mean.
    excess = estimates - elsewhere
    if not outcome.categories:
        excess = abs(excess) * (1 - analysis.shares)
    errors = np.array([each.standard_errors for each in means])
    prominence = np.nan_to_num(excess - 2 * errors, nan=-np.inf)
    prominence[: select_reported_responses(outcome).start or 0] = -np.inf
    response, group = map(int, np.unravel_index(prominence.argmax(), prominence.shape))
    own, others = estimates[response, group], elsewhere[response, group]
    subject, name = analysis.names[group], format_response(outcome, response)
    if outcome.categories:
        rates = f"{format_percent(own)} of its rows, against {format_percent(others)}"
        return f"{subject} has {name} in {rates} elsewhere ({p_value})."
    own_text, others_text = (format_to_precision(v, abs(own - others) / 2) for v in (own, others))
    return f"{subject} averages {own_text} in {name}, against {others_text} elsewhere ({p_value})."


def choose_odds_step(effect: CovariateEffect) -> float:
    """Return the rise that an odds ratio is stated for: a power of ten near the covariate's SD."""
    return 1.0 if 0.2 <= effect.spread < 20 else float(10 ** np.floor(np.log10(effect.spread)))


def format_odds_term(effect: CovariateEffect, term: int) -> str:
    """Return what an odds ratio compares, such as "GPA + 1" or "plan = basic (against free)"."""
    name, categories = quote_name(effect.covariate.name), effect.covariate.categories
    if categories:
        return f"{name} = {categories[term + 1]} (against {categories[0]})"
    return f"each extra {choose_odds_step(effect):,.12g} in {name}"


def describe_covariate(analysis: Analysis, effect: CovariateEffect) -> str:
    """Return a sentence on the clearest odds ratio of `effect`, or else on its largest change."""
    name, p_value = quote_name(effect.covariate.name), format_p_value(effect.p_value)
    if effect.p_value >= SIGNIFICANCE_LEVEL:
        return f"There is no clear link between {name} and the {analysis.noun} ({p_value})."
    errors = np.where(effect.standard_errors > 0, effect.standard_errors, np.inf)
    z_scores = np.nan_to_num(abs(effect.log_odds / errors))
    if effect.covariate.categories or effect.is_separated or z_scores.max() < MIN_ODDS_Z_SCORE:
        return _describe_largest_change(analysis, effect)
    group = int(z_scores.argmax())
    ratios = effect.compute_odds_ratios(choose_odds_step(effect))[:, group, 0]
    digits = 3 if abs(np.log(ratios)).min() < 0.1 else 2
    ratio, low, high = (format_number(value, digits) for value in ratios)
    odds = f"The odds of {analysis.names[group]}"
    if analysis.group_count > 2:
        odds += f" over {analysis.names[effect.reference]}"
    return f"{odds} are multiplied by {ratio} ({low} to {high}) for {format_odds_term(effect, 0)}."


def _describe_largest_change(analysis: Analysis, effect: CovariateEffect) -> str:
    curve = effect.curve
    group = int(np.ptp(curve.estimates, axis=0).argmax())
    probabilities = curve.estimates[:, group]

    def describe_point(index: int) -> tuple[str, str]:
        point = curve.points[index]
        value = point if effect.covariate.categories else format_number(point)
        return format_percent(probabilities[index]), value

    high, high_value = describe_point(int(probabilities.argmax()))
    low, low_value = describe_point(int(probabilities.argmin()))
    return (
        f"The chance of {analysis.names[group]} is {high} where "
        f"{quote_name(effect.covariate.name)} is {high_value}, against {low} at {low_value}."
    )


def explain_separation(analysis: Analysis, effect: CovariateEffect) -> str:
    """Return why some odds ratios of `effect` have no finite estimate."""
    name, curve = quote_name(effect.covariate.name), effect.curve
    cause = f"The values of {name}, with any other covariates, divide the rows too cleanly"
    if effect.covariate.categories and (empty := _list_empty_cells(curve.points, curve.estimates)):
        cells = (f"{analysis.names[group]} has no rows with {name} = {v}" for v, group in empty)
        cause = format_list(cells, 3)
    return (
        f"{cause}. Some odds ratios would therefore be zero or infinite (separation), and are left "
        "blank. The chart of chances still holds."
    )


def _list_empty_cells(points: list[Any], probabilities: Array) -> list[tuple[Any, int]]:
    cells = np.argwhere(probabilities < EMPTY_CELL_PROBABILITY)
    return [(points[point], int(group)) for point, group in cells]
