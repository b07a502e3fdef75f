"""Tables, charts and methods sentences for outcomes and covariates."""

import numpy as np
import pandas as pd

from em.analysis.associations import (
    choose_odds_step,
    describe_outcome,
    explain_separation,
    format_odds_term,
    format_response,
    get_associations,
    select_reported_responses,
)
from em.analysis.base import Analysis
from em.figures.plots.group_probabilities import plot_group_probabilities
from em.formatting import capitalize_first, format_count, format_p_value, pluralize, quote_name
from em.inference.covariate_effects import CovariateEffect
from em.inference.outcomes import Outcome, estimate_outcome
from em.reports.blocks import Block, ChartBlock, CollapsibleBlock, TableBlock
from em.text import format_list

MAX_SCREENED_TABLES = 8
MAX_COVARIATE_CHARTS = 8


def build_association_blocks(analysis: Analysis) -> list[Block]:
    """Return a table for each outcome and covariate, then the screening of the unused columns."""
    associations = get_associations(analysis)
    blocks: list[Block] = [_build_outcome_table(analysis, each) for each in associations.outcomes]
    blocks += [_build_odds_table(analysis, each) for each in associations.covariate_effects]
    if associations.screened:
        findings = associations.findings
        tables = [_build_outcome_table(analysis, each) for each in findings[:MAX_SCREENED_TABLES]]
        title = (
            f"Unused columns: the {pluralize(analysis.noun)} differ in {len(findings) or 'none'} "
            f"of {len(associations.screened):,}"
        )
        blocks.append(CollapsibleBlock(title, [_build_screening_table(analysis), *tables]))
    return blocks


def build_covariate_charts(analysis: Analysis) -> list[Block]:
    effects = get_associations(analysis).covariate_effects
    note = "With 95% intervals."
    if len(effects) > 1:
        note += " The other covariates are left as they are in the table."
    return [
        ChartBlock(
            f"{capitalize_first(analysis.noun)} by {quote_name(effect.covariate.name)}",
            f"covariate-{index + 1}",
            plot_group_probabilities(effect, analysis.names, analysis.noun),
            note,
        )
        for index, effect in enumerate(effects[:MAX_COVARIATE_CHARTS])
    ]


def describe_association_methods(analysis: Analysis) -> list[str]:
    """Return the methods paragraph's sentences on sampling weights, covariates and outcomes."""
    associations, fit, sentences = get_associations(analysis), analysis.fit, []
    groups = pluralize(analysis.noun)
    if fit.sampling_weights is not None and analysis.has_groups and analysis.is_count_automatic:
        sentences.append("Models were compared with the weights scaled to Kish's effective size.")
    if fit.covariates is not None:
        sentences.append(
            f"Membership was modelled by a multinomial logit of {_list_columns(fit.covariates)}, "
            f"estimated within EM after the {groups} had been chosen without it; rows lacking a "
            "covariate were not fitted, and odds ratios have Wald intervals."
        )
    compared = [quote_name(outcome.column) for outcome in associations.outcomes]
    if associations.screened:
        compared.append(format_count(len(associations.screened), "unused column"))
    if compared:
        classification = associations.interval_classification
        sentence = (
            f"We compared {format_list(compared)} across {groups} by the three-step BCH method "
            f"with {classification.assignment} assignment, using score tests with Holm's "
            "adjustment and sandwich intervals"
        )
        if classification.table_covariance is not None:
            sentence += " that include the uncertainty of the first step"
        sentences.append(f"{sentence}.")
    return sentences


def _list_columns(frame: pd.DataFrame) -> str:
    return format_list(map(quote_name, frame.columns))


def _build_outcome_table(analysis: Analysis, outcome: Outcome) -> TableBlock:
    means = estimate_outcome(outcome, get_associations(analysis).interval_classification)
    responses = range(len(means))[select_reported_responses(outcome)]
    estimate_heading = "Rate" if outcome.categories else "Mean"
    frame = pd.concat(
        pd.DataFrame(
            {
                "Of": format_response(outcome, response),
                capitalize_first(analysis.noun): analysis.names,
                estimate_heading: means[response].estimates,
                "95% from": means[response].low,
                "95% to": means[response].high,
                "Standard error": means[response].standard_errors,
            }
        )
        for response in responses
    ).reset_index(drop=True)
    is_single = len(responses) == 1
    subject = format_response(outcome, responses[0]) if is_single else quote_name(outcome.column)
    note = f"{describe_outcome(analysis, outcome)} Figures allow for uncertain membership."
    return TableBlock(
        f"{subject} in each {analysis.noun}",
        frame.drop(columns="Of") if is_single else frame,
        note,
        spread=frame["Standard error"].to_numpy(),
        percent=tuple(frame.columns[2:]) if outcome.categories else (),
        by_group=is_single,
    )


def _build_screening_table(analysis: Analysis) -> TableBlock:
    screened = get_associations(analysis).screened
    frame = pd.DataFrame(
        {
            "Column": [str(outcome.column) for outcome in screened],
            "Finding": [describe_outcome(analysis, outcome) for outcome in screened],
        }
    )
    note = f"The p-values allow for {format_count(len(screened), 'test')}. A link is not a cause."
    return TableBlock("Unused columns", frame, note)


def _build_odds_table(analysis: Analysis, effect: CovariateEffect) -> TableBlock:
    step = choose_odds_step(effect)
    ratios, lows, highs = effect.compute_odds_ratios(step)
    cells = [cell for cell in np.ndindex(ratios.shape) if cell[0] != effect.reference]
    frame = pd.DataFrame(
        {
            capitalize_first(analysis.noun): [analysis.names[group] for group, _ in cells],
            "For": [format_odds_term(effect, term) for _, term in cells],
            "Odds ratio": [ratios[cell] for cell in cells],
            "95% from": [lows[cell] for cell in cells],
            "95% to": [highs[cell] for cell in cells],
            "Log odds": [step * effect.log_odds[cell] for cell in cells],
            "Standard error": [step * effect.standard_errors[cell] for cell in cells],
        }
    )
    note = f"Odds are against {analysis.names[effect.reference]}; a ratio of 1 means no link. "
    if effect.is_separated:
        note += explain_separation(analysis, effect)
    else:
        note += f"Test of no link: {format_p_value(effect.p_value)}."
    title = f"Odds of each {analysis.noun} by {quote_name(effect.covariate.name)}"
    return TableBlock(title, frame, note)
