"""The numbers behind the answer, as tables."""

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.marginals import NumericMarginal
from em.formatting import (
    capitalize_first,
    format_number,
    format_to_precision,
    pluralize,
    quote_name,
)
from em.inference.diagnostics import find_cutoffs
from em.reports.blocks import Block, CollapsibleBlock, TableBlock, TextBlock
from em.reports.parameters import build_parameter_table

MAX_UNFOLDED_PARAMETERS = 8
CRITERION_TITLES = {
    "loglik": "Log-likelihood",
    "parameters": "Parameters",
    "aic": "AIC",
    "bic": "BIC",
    "adjusted_bic": "Adjusted BIC",
    "icl": "ICL",
    "entropy": "Entropy",
    "smallest_group": "Rows in smallest group",
    "problem": "Problem",
}


def build_cutoff_blocks(analysis: Analysis) -> list[Block]:
    """For one numeric column, state the values at which the likeliest group changes."""
    fit, names = analysis.fit, analysis.names
    marginal, *others = fit.marginals
    if analysis.group_count == 1 or others or not isinstance(marginal, NumericMarginal):
        return []
    column, denominator, unit = fit.columns[marginal.column], None, ""
    if marginal.denominator is not None:
        name = fit.columns[marginal.denominator]
        denominators = fit.data[name].to_numpy(float)[fit.row_weights > 0]
        denominator = float(np.nanquantile(denominators, 0.5, method="nearest"))
        unit = f" in {denominator:,.10g} {quote_name(name)}"
    rules = []
    for cutoff in find_cutoffs(fit, denominator):
        if marginal.kind == "measurement":
            value = format_to_precision(cutoff.value, fit.clean_data[column].std() / 20)
            side = f"above {value}, {quote_name(column)}"
        else:
            side = f"{cutoff.value:,.0f} or more {quote_name(column)}{unit}"
        groups = f"{names[cutoff.above]}, not {names[cutoff.below]}"
        rules.append(f"{capitalize_first(side)} points to {groups}.")
    if not rules:
        text = f"There is no cut-off: one {analysis.noun} is the likeliest at every value."
        return [TextBlock(text)]
    return [TableBlock("Cut-offs", pd.DataFrame({"Rule": rules}))]


def build_parameter_blocks(analysis: Analysis) -> list[Block]:
    """Return the fit statistics, and the parameter table, collapsed if it is long."""
    fit, table = analysis.fit, build_parameter_table(analysis)
    statistics = TextBlock(
        f"Log-likelihood {fit.loglik:,.2f} · {fit.n_params:,} free parameters · "
        f"AIC {fit.aic:,.1f} · BIC {fit.bic:,.1f}".replace("-", "−").replace("Log−", "Log-"),
        small=True,
    )
    if len(table.frame) <= MAX_UNFOLDED_PARAMETERS:
        return [table, statistics]
    return [CollapsibleBlock("All parameters", [table]), statistics]


def build_comparison_table(analysis: Analysis) -> TableBlock:
    """Return every model that was tried or, with no comparison, the one that was asked for."""
    fit, tables = analysis.fit, analysis.comparison.tables
    if len(tables) > 1:
        frame = pd.concat(tables, names=["variant"]).reset_index(level=0).reset_index(drop=True)
    elif tables:
        frame = next(iter(tables.values()))
    else:
        row = {"k": fit.model.k, "loglik": fit.loglik, "parameters": fit.n_params}
        frame = pd.DataFrame([row | {"aic": fit.aic, "bic": fit.bic}])
    if "problem" in frame and not frame["problem"].any():
        frame = frame.drop(columns="problem")
    titles = {
        "variant": "Model",
        "k": f"Number of {get_compared_noun(analysis)}",
    } | CRITERION_TITLES
    frame = frame[[name for name in titles if name in frame]].rename(columns=titles)
    note = (
        "Lower AIC, BIC, sample-adjusted BIC and ICL are better. Entropy near 1 means that rows "
        f"belong clearly to one {analysis.noun}. The answer's log-likelihood is "
        f"{format_number(fit.loglik, 7)}."
    )
    return TableBlock("Model comparison", frame, note, spread=np.full(len(frame), 0.1))


def get_compared_noun(analysis: Analysis) -> str:
    """Return what BIC counted: the groups, or their parts where a group has several."""
    return "parts" if analysis.fit.component_groups else pluralize(analysis.noun)
