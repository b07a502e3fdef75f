"""Analyses of multiply imputed tables, pooled by Rubin's rules as R's `mice::pool` does."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, stdtr, stdtrit

from em.engine.params import Array
from em.errors import DataError

CONFIDENCE_LEVEL = 0.95
MAX_GROUPS = 50
MAX_NEWTON_ITERATIONS = 30
NEWTON_TOLERANCE = 1e-9
INTERCEPT = "(Intercept)"


def pool_estimates(
    estimates: pd.DataFrame, variances: pd.DataFrame, complete_df: float | Array
) -> pd.DataFrame:
    """Pool `estimates` and their squared standard errors `variances`, both (tables, quantities).

    `complete_df` is the residual degrees of freedom without missing values. The result has a row
    for each quantity: `estimate`, `se`, the 95% interval `low` to `high`, `df` (Barnard and Rubin
    1999), `missing_information` (the share of the variance due to missing values) and `fmi` (that
    share, adjusted for the finite number of tables).
    """
    table_count = len(estimates)
    # Centring on the first table gives exactly zero for a quantity that no imputation affects.
    deviations = estimates - estimates.iloc[0]
    between = (1 + 1 / table_count) * deviations.var()
    total = variances.mean() + between
    missing_share = (between / total).fillna(0)
    observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - missing_share)
    df = 1 / (missing_share**2 / (table_count - 1) + 1 / observed_df)
    estimate, se = estimates.iloc[0] + deviations.mean(), np.sqrt(total)
    margin = stdtrit(df, (1 + CONFIDENCE_LEVEL) / 2) * se
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": se,
            "low": estimate - margin,
            "high": estimate + margin,
            "df": df,
            "missing_information": missing_share,
            "fmi": missing_share + (1 - missing_share) * 2 / (df + 3),
        }
    )


def pool_means(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the pooled `mean` of each numeric column; see `pool_estimates` for the rest."""
    columns = tables[0].select_dtypes("number").columns
    row_count = len(tables[0])
    values = (table[columns].to_numpy(float) for table in tables)
    means, variances = np.stack([(each.mean(0), each.var(0, ddof=1)) for each in values], axis=1)
    pooled = pool_estimates(
        pd.DataFrame(means, columns=columns),
        pd.DataFrame(variances / row_count, columns=columns),
        row_count - 1,
    )
    return pooled.rename(columns={"estimate": "mean"})


def pool_group_means(
    tables: Sequence[pd.DataFrame], column: Hashable, by: Hashable
) -> pd.DataFrame:
    """Return the pooled `mean` of `column` within each level of `by`, and its mean `rows`.

    Each group has its own variance. A group with under two rows in some table has no result.
    """
    _require_columns(tables[0], [column, by])
    if not pd.api.types.is_numeric_dtype(tables[0][column]):
        raise DataError(f"“{column}” does not hold numbers, so it has no mean.", column=column)
    _require_few_levels(tables[0][by])
    groups = [table[column].astype(float).groupby(table[by], observed=True) for table in tables]
    means, variances, counts = (
        pd.DataFrame([group.agg(statistic) for group in groups]).reset_index(drop=True)
        for statistic in ("mean", "var", "count")
    )
    row_counts = counts.fillna(0).mean()
    pooled = pool_estimates(means, variances / counts, row_counts.to_numpy() - 1)
    pooled = pooled.where(variances.notna().all(), axis=0).assign(rows=row_counts)
    return pooled.rename(columns={"estimate": "mean"})


def pool_regression(
    tables: Sequence[pd.DataFrame], outcome: Hashable, predictors: Sequence[Hashable]
) -> pd.DataFrame:
    """Return pooled coefficients and their `p` values, one row for each term.

    The regression is logistic if `outcome` has two values, for the log odds of the later one in
    sort order, which is `result.attrs["event"]`; otherwise it is linear. A categorical predictor
    gets a term for each level after its first. Rows with a missing value are dropped.
    """
    if not predictors or outcome in predictors:
        message = "Choose at least one predictor, other than the outcome itself."
        raise DataError(message, parameter="predictors", value=predictors)
    _require_columns(tables[0], [outcome, *predictors])
    names = [outcome, *predictors]
    # One frame for all the tables, since pandas costs far more for each call than for each row.
    stacked = pd.concat(tables, keys=range(len(tables)))[names].dropna()
    table_indices = stacked.index.get_level_values(0).to_numpy()
    levels = {
        name: _list_levels(column)
        for name, column in stacked.items()
        if not pd.api.types.is_numeric_dtype(column) or (name == outcome and column.nunique() == 2)
    }
    is_logistic = outcome in levels
    if is_logistic and len(levels[outcome]) != 2:
        message = f"The outcome “{outcome}” must hold numbers, or exactly two categories."
        raise DataError(message, column=outcome)

    design = _build_design(stacked[list(predictors)], levels)
    response = stacked[outcome] == levels[outcome][1] if is_logistic else stacked[outcome]
    matrix, responses = design.to_numpy(), response.to_numpy(float)
    masks = [table_indices == index for index in range(len(tables))]
    results = [_fit_regression(matrix[mask], responses[mask], is_logistic) for mask in masks]
    estimates, variances = (
        pd.DataFrame(np.array(each), columns=design.columns) for each in zip(*results, strict=True)
    )
    pooled = pool_estimates(estimates, variances, masks[0].sum() - design.shape[1])
    pooled["p"] = 2 * stdtr(pooled["df"], -abs(pooled["estimate"] / pooled["se"]))
    pooled.attrs["event"] = levels[outcome][1] if is_logistic else None
    return pooled


def _require_columns(table: pd.DataFrame, columns: Sequence[Hashable]) -> None:
    for column in columns:
        if column not in table.columns:
            raise DataError(f"The completed tables have no column “{column}”.", column=column)


def _require_few_levels(column: pd.Series) -> None:
    if (level_count := column.nunique()) > MAX_GROUPS:
        raise DataError(
            f"“{column.name}” has {level_count:,} different values, and groups are limited to "
            f"{MAX_GROUPS}. Choose another column.",
            column=column.name,
        )


def _list_levels(column: pd.Series) -> list[Hashable]:
    _require_few_levels(column)
    return list(column.astype("category").cat.remove_unused_categories().cat.categories)


def _build_design(predictors: pd.DataFrame, levels: dict[Hashable, list[Hashable]]) -> pd.DataFrame:
    terms: dict[str, Array] = {INTERCEPT: np.ones(len(predictors))}
    for name, column in predictors.items():
        if name in levels:
            reference, *others = levels[name]
            for level in others:
                terms[f"{name}: {level} vs {reference}"] = (column == level).to_numpy(float)
        else:
            terms[str(name)] = column.to_numpy(float)
    return pd.DataFrame(terms)


def _fit_regression(design: Array, response: Array, is_logistic: bool) -> tuple[Array, Array]:
    """Return the coefficients (terms,) and their squared standard errors."""
    row_count, term_count = design.shape
    norms = np.linalg.norm(design, axis=0)
    design = design / np.where(norms > 0, norms, 1)
    if row_count <= term_count or np.linalg.matrix_rank(design, rtol=1e-8) < term_count:
        raise DataError(
            "These predictors cannot be told apart: there are too few rows, or one is constant or "
            "can be worked out from the others. Leave one out.",
            parameter="predictors",
        )
    if not is_logistic:
        inverse = np.linalg.pinv(design)
        coefficients = inverse @ response
        variance = np.sum((response - design @ coefficients) ** 2) / (row_count - term_count)
        return coefficients / norms, variance * np.sum(inverse**2, axis=1) / norms**2

    coefficients = np.zeros(term_count)
    for _ in range(MAX_NEWTON_ITERATIONS):
        probabilities = expit(design @ coefficients)
        covariance = np.linalg.pinv((design.T * probabilities * (1 - probabilities)) @ design)
        step = covariance @ design.T @ (response - probabilities)
        coefficients += step
        if abs(design @ step).max() < NEWTON_TOLERANCE and probabilities.round(12).min() > 0:
            return coefficients / norms, covariance.diagonal() / norms**2
    raise DataError(
        "The predictors give the outcome away completely in some rows, so the odds are infinite. "
        "Leave out the predictor that does.",
        parameter="predictors",
    )
