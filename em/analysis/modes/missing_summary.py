"""The headline and the notices of the Missing values mode."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from em.analysis.base import MAX_SUMMARY_LENGTH
from em.analysis.modes.missing_columns import list_copula_reasons
from em.analysis.notices import Action, Notice
from em.formatting import format_count, format_to_precision, quote_name
from em.inference.baselines import estimate_from_complete_rows
from em.text import format_list

if TYPE_CHECKING:
    from em.analysis.modes.missing import MissingValueAnalysis

HEADLINE_COLUMN_COUNT = 2
SETTLED_GAIN = 0.01  # in log-likelihood, over one iteration
MAX_RUN_SHORTFALL = 0.5  # in log-likelihood, of a Monte Carlo run below exact EM


def write_summary(analysis: MissingValueAnalysis) -> str:
    """Return the means of the least complete columns, and the first one's strongest correlation."""
    incomplete_counts = analysis.missing_counts + analysis.censored_counts
    columns = list_headline_columns(analysis)
    caveat = _describe_early_stop(analysis)
    if analysis.is_uncorrected and columns and incomplete_counts.any():
        return _describe_lone_column(analysis, columns[0])
    if not columns:
        count = format_count(incomplete_counts.sum(), "gap")
        return (
            f"{caveat}The columns hold only categories, with {count} filled from the other answers."
        )

    allowances = [
        format_count(counts.sum(), noun) + suffix
        for counts, noun, suffix in (
            (analysis.missing_counts, "gap", ""),
            (analysis.censored_counts, "value", " beyond a limit"),
        )
        if counts.any()
    ]
    opening = (
        f"Allowing for {format_list(allowances)},"
        if allowances
        else "The columns used have no gaps:"
    )
    centres = _get_centres(analysis)
    means = format_list(
        f"the {_name_centre(analysis, name)} of {quote_name(name)} is "
        f"{_format_centre(analysis, name, centres[name])}"
        for name in columns
    )
    text = f"{caveat}{opening} {means}"
    comparison = _describe_complete_rows(analysis, columns)
    versions = [
        f"{text}{comparison}.{_describe_correlation(analysis, columns[0])}",
        f"{text}{comparison}.",
    ]
    return next((each for each in versions if len(each) <= MAX_SUMMARY_LENGTH), f"{text}.")


def list_headline_columns(analysis: MissingValueAnalysis) -> list[str]:
    """Return the numeric columns whose means the headline gives, the least complete first."""
    counts = (analysis.missing_counts + analysis.censored_counts)[analysis.sds.index]
    if analysis.uses_copula and len(counts) > HEADLINE_COLUMN_COUNT and counts.any():
        counts = counts[counts > 0]
    return list(counts.sort_values(ascending=False, kind="stable").index[:HEADLINE_COLUMN_COUNT])


def find_closest_column(analysis: MissingValueAnalysis, name: str) -> str | None:
    """Return the column with the strongest determined correlation with `name`, if there is one.

    A part's correlation with its own total is no finding, and does not count.
    """
    inputs, support, trivial = analysis.fit.encoding.inputs, analysis.fit.support, [name]
    for relation in support.relations:
        *terms, total = (str(inputs[support.columns[index]]) for index in relation.indices)
        trivial += terms if name == total else [total] if name in terms else []
    correlations = analysis.correlations[name].drop(trivial, errors="ignore").dropna()
    return None if correlations.empty else str(correlations.abs().idxmax())


def list_model_notices(analysis: MissingValueAnalysis) -> Iterator[Notice]:
    """Yield which model was used and why, and what it could not use or determine."""
    fit, spec = analysis.fit, analysis.inputs.spec
    if analysis.uses_copula:
        reasons = list_copula_reasons(fit.prepared.encoded, fit.data)
        purpose = f", to allow for {format_list(reasons)}" if reasons else ""
        yield Notice(f"The model is a hidden normal (a Gaussian copula){purpose}.")
    elif spec.copula is None and analysis.has_fillable_cells:
        yield Notice("The model is the plain normal, as every column looks bell-shaped.")
    elif analysis.has_fillable_cells and not (spec.start or spec.known_covariance):
        text = "The model is the plain normal, which takes every column to be bell-shaped."
        yield Notice(text, Action("Use a hidden normal", "copula", True))

    indicators = [name for name, role in spec.roles.items() if role == "indicator"]
    if unused := [
        quote_name(name) for name in indicators if name not in analysis.selection.columns
    ]:
        reason = "too many categories for this many rows" if spec.copula is not False else "text"
        yield Notice(f"Neither used nor filled, for holding {reason}: {format_list(unused)}.")
    is_undetermined = np.triu(analysis.correlations.isna().to_numpy())
    if is_undetermined.any():
        names = analysis.correlations.columns
        pairs = [
            f"{quote_name(names[i])} with {quote_name(names[j])}"
            for i, j in np.argwhere(is_undetermined)
        ]
        yield Notice(
            f"Too few rows hold both values to tell the correlation of {format_list(pairs, 3)}, so "
            "fills and means that lean on it are uncertain.",
            is_important=True,
        )


def _describe_early_stop(analysis: MissingValueAnalysis) -> str:
    """Return a sentence, with a trailing space, if the run ended short of the optimum."""
    fit, run = analysis.fit, analysis.run
    if run.converged:
        return ""
    stopped = f"stopped after {format_count(run.n_iter, 'iteration')}"
    if run is not fit:
        is_short = fit.loglik - run.loglik > MAX_RUN_SHORTFALL
        return f"The run shown {stopped}; exact EM finished it. " if is_short else ""
    logliks = [step.loglik for step in run.trace[-2:]]
    if not analysis.uses_copula and len(logliks) == 2 and logliks[1] - logliks[0] < SETTLED_GAIN:
        return ""
    return f"EM {stopped}, so this is provisional. "


def _describe_lone_column(analysis: MissingValueAnalysis, name: str) -> str:
    centre = _format_centre(analysis, name, _get_centres(analysis)[name])
    missing_count, row_count = analysis.missing_counts[name], analysis.row_weights.sum()
    return (
        f"{missing_count:,.0f} of {row_count:,.0f} values of {quote_name(name)} "
        f"{'is' if missing_count == 1 else 'are'} missing. The observed "
        f"{_name_centre(analysis, name)} is {centre}, uncorrected: with no other column, nothing "
        "shows how the missing ones differ."
    )


def _get_centres(analysis: MissingValueAnalysis) -> pd.Series:
    """Return the means on the fitted scale."""
    if analysis.uses_copula:
        return analysis.means
    return pd.Series(analysis.fit.params.mean, list(analysis.fit.columns))


def _name_centre(analysis: MissingValueAnalysis, name: str) -> str:
    return "median" if name in analysis.fit.scales else "mean"


def _format_centre(analysis: MissingValueAnalysis, name: str, value: float) -> str:
    return analysis.profiles.format_centre(name, value, analysis.sds[name] / 2)


def _describe_complete_rows(analysis: MissingValueAnalysis, columns: list[str]) -> str:
    fit = analysis.fit
    if not analysis.missing_counts.any():
        return ""
    known = analysis.known_cells[list(fit.columns)]
    is_complete = known.notna().all(axis=1).to_numpy()
    values = fit.transform(known[is_complete])[:, [fit.columns.index(name) for name in columns]]
    if not (is_complete.any() and fit.row_weights[is_complete].any()):
        return ""
    if not (naive := estimate_from_complete_rows(values, fit.row_weights[is_complete])):
        return ""
    means = (_format_centre(analysis, *pair) for pair in zip(columns, naive.mean, strict=True))
    row_count, subject = fit.row_weights[is_complete].sum(), "complete rows alone"
    if 2 * row_count < fit.n_rows:  # Other columns' gaps may be why they are so unlike the rest.
        subject = f"the {row_count:,.0f} rows with no gap in any column"
    return f" ({subject} give {format_list(means)})"


def _describe_correlation(analysis: MissingValueAnalysis, name: str) -> str:
    correlations = analysis.correlations[name]
    if analysis.inputs.spec.known_covariance:
        return ""
    if other := find_closest_column(analysis, name):
        value = format_to_precision(correlations[other], 0.1)
        return f" The correlation of {quote_name(name)} with {quote_name(other)} is {value}."
    if not correlations.isna().any():
        return ""
    pair = (
        "their correlation" if len(correlations) == 2 else f"the correlations of {quote_name(name)}"
    )
    return f" The gaps leave {pair} undetermined."
