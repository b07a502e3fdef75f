"""Coins and counts: one rate, one population whose rate varies, or several groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.analysis.estimation import Comparison, Estimate, get_run_options, run_from_start
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Action, Notice
from em.analysis.spec import AnalysisSpec, Start
from em.data import CoinLayout, Selection, Table, count_coin_outcomes
from em.data.names import split_words
from em.engine.fitting import fit as fit_model
from em.engine.marginals import NumericMarginal
from em.engine.model import Model
from em.engine.params import Array
from em.engine.progress import Progress
from em.engine.result import Fit
from em.formatting import format_count, format_distinctly, format_number, format_percent, quote_name
from em.inference.model_selection import Choice
from em.inference.rate_selection import (
    compare_rate_models,
    compute_rate_range,
    compute_shrunken_rates,
    do_rates_differ,
    get_rate_distribution,
    merge_unseparated_components,
)
from em.limits import MAX_GROUPS
from em.models.coins import CoinMixture
from em.models.poisson import PoissonMixture
from em.text import format_list

TEXTBOOK_START = Start(values={"p": [0.6, 0.5]}, is_textbook=True)
VARIANT_TITLES = {False: "Fixed rates", True: "Varying rates"}
COIN_WORDS = frozenset({"head", "heads", "tail", "tails", "toss", "tosses", "flip", "flips"})
RANGE_COVERAGE = 0.9
STRONG_BIC_MARGIN = 6.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateAnalysis(Analysis):
    """`rival` is the best fit of the other kind: with varying rates if the answer's are fixed, and
    the reverse. It is None if only one kind was tried."""

    rival: Fit | None = None

    @classmethod
    def make_model(cls, spec: AnalysisSpec, overdispersed: bool) -> Model:
        raise NotImplementedError

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        spec = inputs.spec
        # Only a random start needs the comparison, to know which model it is a start for.
        is_given = spec.start and (spec.start.is_textbook or spec.start.values)
        if is_given or (spec.start and spec.overdispersed is not None):
            model = cls.make_model(spec, bool(spec.overdispersed))
            return cls(inputs=inputs, estimate=run_from_start(model, inputs, progress))
        fixed = None if spec.overdispersed else cls.make_model(spec, False)
        varying = None if spec.overdispersed is False else cls.make_model(spec, True)
        arguments, group_count = inputs.get_fit_arguments(), spec.fixed_group_count
        choices = compare_rate_models(fixed, varying, group_count, arguments, progress)
        is_varying = min(choices, key=lambda key: (choices[key].best.bic, key))
        best = choices[is_varying].best
        if spec.start:
            return cls(inputs=inputs, estimate=run_from_start(best.model, inputs, progress))
        if spec.accelerate != "auto" or spec.iterations:
            best = fit_model(best.model, progress=progress, **arguments, **get_run_options(inputs))
        if is_varying and not group_count:
            best = merge_unseparated_components(best)
        rival = choices[not is_varying].best if len(choices) == 2 else None
        comparison = _summarize_choices(choices, is_varying, best, group_count is None)
        return cls(inputs=inputs, estimate=Estimate(best, comparison), rival=rival)

    # ---- The result

    @property
    def marginal(self) -> NumericMarginal:
        marginal = self.fit.marginals[0]
        assert isinstance(marginal, NumericMarginal)
        return marginal

    @property
    def rates(self) -> Array:
        """Each group's mean rate (groups,)."""
        return self.marginal.mean

    @property
    def has_varying_rates(self) -> bool:
        params = self.fit.working_params.take(0)
        return bool(get_rate_distribution(self.fit).compute_rate_variances(params).any())

    @cached_property
    def shrunken_rates(self) -> Array:
        """The best estimate of each table row's true rate: its own, pulled toward its group's by
        as much as its size warrants. NaN for a row that was not fitted."""
        return self.inputs.rows.to_table_order(compute_shrunken_rates(self.fit))

    @property
    def has_indistinct_groups(self) -> bool:
        return len(set(format_distinctly(self.rates))) < self.group_count

    # ---- The words

    def describe_finding(self) -> str:
        if self.group_count == 1 and self.has_varying_rates:
            return "the rows are one population, in which the rate varies from row to row"
        if self.group_count == 1 and self.is_count_automatic and self.rival:
            return "there is no sign of more than one rate"
        return super().describe_finding()

    def list_descriptions(self) -> list[str]:
        counts, rates = quote_name(self.fit.columns[0]), format_distinctly(self.rates)
        subject = self._describe_rate(counts)
        if self.group_count == 1 and self.has_varying_rates:
            low, high = format_distinctly(compute_rate_range(self.fit, RANGE_COVERAGE))
            spread = f"the underlying rate of nine rows in ten lies between {low} and {high}"
            return [f"{subject} is {rates[0]} overall, and {spread}.", f"{subject} is {rates[0]}."]
        if self.group_count == 1:
            return [f"{subject} is {rates[0]}."]
        groups = zip(rates, self.names, self.format_shares(), strict=True)
        parts = format_list((f"{r} for {name} ({share})" for r, name, share in groups), MAX_GROUPS)
        within = ", and varies within each" if self.has_varying_rates else ""
        return [f"{subject} is {parts}{within}.", f"{subject} is {format_list(rates)}{within}."]

    def _describe_rate(self, counts: str) -> str:
        if self.marginal.denominator is None:
            return f"The average of {counts}"
        return f"The rate of {counts} per unit of {quote_name(self.fit.columns[1])}"

    def list_notices(self) -> list[Notice]:
        return [*self._describe_rival(), *super().list_notices()]

    def _describe_rival(self) -> Iterator[Notice]:
        if not self.rival:
            return
        margin, count = self.rival.bic - self.fit.bic, self.rival.model.k
        is_close = margin < STRONG_BIC_MARGIN
        degree = "almost as well" if is_close else "less well"
        verdict = f"would fit {degree} (BIC {format_number(margin, 2)} higher)."
        if self.has_varying_rates and count > self.group_count:
            text = f"{format_count(count, 'group').capitalize()} with fixed rates {verdict}"
            yield Notice(text, Action("Show fixed rates", "overdispersed", False), is_close)
        elif not self.has_varying_rates and count < self.group_count and is_close:
            text = f"{format_count(count, 'population').capitalize()} with a varying rate {verdict}"
            yield Notice(
                text, Action("Let the rate vary", "overdispersed", True), is_important=True
            )


def mentions_coins(column_names: Iterable[object]) -> bool:
    return any(COIN_WORDS.intersection(split_words(str(name))) for name in column_names)


def _summarize_choices(
    choices: dict[bool, Choice], is_varying: bool, best: Fit, is_automatic: bool
) -> Comparison:
    choice = choices[is_varying]
    tables = {VARIANT_TITLES[key]: choices[key].table for key in sorted(choices)}
    comparison = Comparison(tables if is_automatic else {}, VARIANT_TITLES[is_varying])
    if not is_automatic or best.component_groups:
        return comparison
    # A larger varying model often cannot be identified where the fixed one still can.
    problem = choices.get(False, choice).problems.get(best.model.k + 1, "")
    return replace(comparison, close_counts=tuple(sorted(choice.close)), next_count_problem=problem)


class CountAnalysis(RateAnalysis):
    empty_row_reason = "the count or its exposure is missing"

    @classmethod
    def make_model(cls, spec: AnalysisSpec, overdispersed: bool) -> Model:
        return PoissonMixture(spec.fixed_group_count or 1, overdispersed)


class CoinAnalysis(RateAnalysis):
    empty_row_reason = "a count is missing, or there are no trials"

    @classmethod
    def apply_defaults(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> AnalysisSpec:
        is_textbook = table.link == {"example": "two_coins"}
        group_count = 2 if is_textbook else "auto"
        spec = spec.with_defaults(group_count=group_count, equal_weights=is_textbook)
        if is_textbook and spec.fixed_group_count == 2:
            return spec.with_defaults(start=TEXTBOOK_START)
        return spec

    @classmethod
    def make_model(cls, spec: AnalysisSpec, overdispersed: bool) -> Model:
        return CoinMixture(spec.fixed_group_count or 1, bool(spec.equal_weights), overdispersed)

    @cached_property
    def is_about_coins(self) -> bool:
        """Whether the table really holds coin tosses. Other tables are described as groups."""
        return mentions_coins(self.fit.columns)

    @property
    def noun(self) -> str:
        return super().noun if self.is_about_coins else Model.group_noun

    @property
    def default_names(self) -> list[str]:
        if self.is_about_coins:
            return super().default_names
        return [f"Group {number}" for number in range(1, self.group_count + 1)]

    @cached_property
    def unequal_column_rates(self) -> pd.Series | None:
        """With one toss per column, the columns' rates if they clearly differ; else None."""
        layout = self.selection.coins
        if not layout or layout.kind != "wide":
            return None
        frame = self.table.frame.iloc[self.inputs.rows.table_indices]
        totals = np.array(
            [
                count_coin_outcomes(frame, CoinLayout("wide", (name,))).frame.sum()
                for name in layout.columns
            ]
        )
        is_tossed = totals[:, 1] > 0
        successes, trials = totals[is_tossed].T
        rates = pd.Series(successes / trials, np.array(layout.columns)[is_tossed])
        return rates if do_rates_differ(successes, trials) else None

    def list_notices(self) -> list[Notice]:
        if (rates := self.unequal_column_rates) is None:
            return super().list_notices()
        low = f"{format_percent(rates.min())} in {quote_name(rates.idxmin())}"
        high = f"{format_percent(rates.max())} in {quote_name(rates.idxmax())}"
        text = (
            f"The columns are counted as repeats of one trial, but their rates run from {low} to "
            f"{high}. If they are different questions, the Clusters page suits them."
        )
        return [Notice(text, is_important=True), *super().list_notices()]

    def describe_finding(self) -> str:
        if self.unequal_column_rates is not None:
            return f"with the unequal columns pooled, {super().describe_finding()}"
        if self.is_about_coins and self.is_count_automatic and self.group_count > 1:
            return f"the rows come from {format_count(self.group_count, self.noun)}"
        return super().describe_finding()

    def _describe_rate(self, counts: str) -> str:
        if self.is_about_coins:
            return f"The rate of {counts}"
        return f"The rate of {counts} out of {quote_name(self.fit.columns[1])}"
