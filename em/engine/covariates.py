"""Columns that predict membership, as a design matrix with an intercept and dummy variables."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from em.engine.cells import describe_column, encode_categories, format_category, parse_floats
from em.engine.params import Array
from em.errors import DataError

MAX_TERMS = 100


@dataclass(frozen=True)
class Covariate:
    """One column. `categories` is empty if it is numeric; the first one is the reference."""

    name: Hashable
    categories: tuple[str, ...] = ()

    @property
    def term_labels(self) -> list[str]:
        if not self.categories:
            return [str(self.name)]
        return [f"{self.name} = {category}" for category in self.categories[1:]]

    def encode(self, column: pd.Series) -> Array:
        """Return the terms (term_count, rows), with NaN where `column` is missing."""
        if not self.categories:
            return parse_floats(column)[None]
        codes = encode_categories(column, self.categories)
        indicators = codes == np.arange(1, len(self.categories))[:, None]
        return np.where(np.isnan(codes), np.nan, indicators)


@dataclass(frozen=True, eq=False)
class CovariateDesign:
    """The intercept, then each covariate's terms. A working term is (term − centre) / spread."""

    covariates: tuple[Covariate, ...]
    centre: Array
    spread: Array

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Describe the columns of `frame`, and standardize on its complete rows."""
        complete = frame.dropna()
        if complete.empty:
            raise DataError("No row has a value for every covariate.", parameter="covariates")
        covariates = tuple(_describe_covariate(column) for _, column in complete.items())
        term_count = sum(len(covariate.term_labels) for covariate in covariates)
        if term_count > MAX_TERMS:
            raise DataError(
                f"The covariates have {term_count:,} terms, counting one for each category, and a "
                f"fit can use {MAX_TERMS}. Choose fewer, or merge categories.",
                parameter="covariates",
            )
        terms = np.vstack([covariate.encode(complete[covariate.name]) for covariate in covariates])
        design = cls(covariates, np.r_[0, terms.mean(axis=1)], np.r_[1, terms.std(axis=1)])
        design._require_full_rank(design.encode(complete))
        return design

    @property
    def names(self) -> list[Hashable]:
        return [covariate.name for covariate in self.covariates]

    @property
    def term_labels(self) -> tuple[str, ...]:
        return ("Intercept", *(label for each in self.covariates for label in each.term_labels))

    @cached_property
    def unstandardize(self) -> Array:
        """The matrix (terms, terms) that maps a row's working terms to its raw terms."""
        matrix = np.diag(self.spread)
        matrix[:, 0] += self.centre
        return matrix

    def encode(self, frame: pd.DataFrame) -> Array:
        """Return the working terms (terms, rows). A row that lacks any covariate is all NaN."""
        frame = frame.reindex(columns=self.names)
        parts = [covariate.encode(frame[covariate.name]) for covariate in self.covariates]
        terms = np.vstack([np.ones(len(frame)), *parts])
        terms[:, np.isnan(terms).any(axis=0)] = np.nan
        return (terms - self.centre[:, None]) / self.spread[:, None]

    def _require_full_rank(self, terms: Array) -> None:
        pivots = abs(np.linalg.qr(terms.T, mode="r").diagonal()) / np.sqrt(terms.shape[1])
        pivots = np.pad(pivots, (0, len(terms) - len(pivots)))
        if (is_dependent := pivots < 1e-7).any():
            label = self.term_labels[is_dependent.argmax()]
            raise DataError(
                f"The covariate “{label}” can be worked out from the others. Leave it out.",
                parameter="covariates",
                value=label,
            )


def _describe_covariate(column: pd.Series) -> Covariate:
    if column.nunique() < 2:
        raise DataError(
            f"The covariate in {describe_column(column.name)} is the same in every row. "
            "Leave it out.",
            parameter="covariates",
            column=column.name,
        )
    if column.dtype.kind in "iufbmMc":
        return Covariate(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = map(format_category, column.cat.remove_unused_categories().cat.categories)
        return Covariate(column.name, tuple(dict.fromkeys(labels)))
    return Covariate(column.name, tuple(sorted(set(map(format_category, column.unique())))))
