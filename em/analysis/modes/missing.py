"""Missing values: the means and correlations despite the missing cells, and their fills."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.analysis.censoring import collect_censored_cells
from em.analysis.estimation import Estimate, estimate, get_run_options
from em.analysis.inputs import AnalysisInput, arrange_rows
from em.analysis.modes.missing_columns import (
    list_copula_reasons,
    prepare_copula_frame,
    select_copula_columns,
    select_numeric_columns,
)
from em.analysis.modes.missing_summary import list_model_notices, write_summary
from em.analysis.notices import Notice
from em.analysis.spec import AnalysisSpec, Start
from em.data import Selection, Table
from em.engine.fitting import fit as fit_model
from em.engine.model import FitInput, Model
from em.engine.params import Array
from em.engine.prepare import validate_frequencies
from em.engine.progress import Progress, scale_progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.inference.correlations import find_undetermined_pairs
from em.inference.imputation import Imputations, impute
from em.inference.pooling import pool_means
from em.models.copula import GaussianCopula
from em.models.normal import MIN_PAIR_ROWS, Normal

TEXTBOOK_START = Start(values={"mean": [1, 1]}, is_textbook=True)
TEXTBOOK_ITERATIONS = 20
DEFAULT_TABLE_COUNT = 20
MAX_CELLS_TO_POOL = 100_000  # A larger table's imputations are made only on request.
MAX_SAMPLE_ROWS = 20_000
SAMPLE_TABLE_COUNT = 5
MEAN_DRAW_COUNT = 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MissingValueAnalysis(Analysis):
    """One normal or, where that could give impossible fills, a Gaussian copula.

    Attributes:
        imputations: The completed tables that a copula's means and correlations are pooled from.
            None for a normal, a large table, or rows with weights.
        completed_means: A copula's means where it has no `imputations`.
    """

    supports_censoring = True
    empty_row_reason = "every cell used is empty"

    imputations: Imputations | None = None
    completed_means: pd.Series | None = None

    @classmethod
    def apply_defaults(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> AnalysisSpec:
        if table.link == {"example": "bivariate"} and not spec.copula:
            spec = spec.with_defaults(iterations=TEXTBOOK_ITERATIONS)
            if selection.columns == tuple(table.frame.columns) and table.truth:
                spec = spec.with_defaults(known_covariance=table.truth["covariance"].tolist())
            if len(selection.columns) == 2 and not spec.scales:
                spec = spec.with_defaults(start=TEXTBOOK_START)
        has_start_values = spec.start and spec.start.values
        if spec.known_covariance or has_start_values or spec.scales or spec.monte_carlo is False:
            spec = spec.with_defaults(copula=False)
        return spec.replace(group_count=1).with_defaults(monte_carlo=True, known_covariance=False)

    @classmethod
    def prepare_inputs(
        cls, table: Table, selection: Selection, spec: AnalysisSpec
    ) -> AnalysisInput:
        if spec.copula is False:
            return super().prepare_inputs(table, select_numeric_columns(table, selection), spec)
        selection = select_copula_columns(table, selection)
        censored = collect_censored_cells(table, selection.columns)
        frame = prepare_copula_frame(
            table, selection.columns, censored if spec.use_censoring else {}
        )
        return AnalysisInput(
            table, spec, selection, arrange_rows(table, frame, selection), censored
        )

    @classmethod
    def make_variants(cls, inputs: AnalysisInput) -> Mapping[str, Model]:
        spec = inputs.spec
        return {"": Normal(bool(spec.monte_carlo), spec.draw_count, spec.known_covariance or None)}

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        if not _should_use_copula(inputs):
            return cls(
                inputs=inputs, estimate=_fit_normal(cls.make_variants(inputs)[""], inputs, progress)
            )
        arguments = inputs.get_fit_arguments() | get_run_options(inputs)
        model = GaussianCopula(inputs.spec.draw_count)
        if inputs.spec.start:
            arguments["start"] = _draw_copula_start(model, inputs)
        fit = fit_model(model, progress=scale_progress(progress, 0, 0.5), **arguments)
        report = scale_progress(progress, 0.5, 1)
        if fit.weights is None and fit.data.size <= MAX_CELLS_TO_POOL:
            imputations = impute(fit, DEFAULT_TABLE_COUNT, fit.seed, report)
            return cls(inputs=inputs, estimate=Estimate(fit), imputations=imputations)
        return cls(
            inputs=inputs,
            estimate=Estimate(fit),
            completed_means=_average_completed_rows(fit, report),
        )

    @property
    def uses_copula(self) -> bool:
        return isinstance(self.fit.model, GaussianCopula)

    @property
    def spec(self) -> AnalysisSpec:
        return super().spec.replace(copula=self.uses_copula)

    # ---- The cells

    @cached_property
    def known_cells(self) -> pd.DataFrame:
        """The fitted columns and their totals. Missing, censored and outlying cells are NaN."""
        return self.fit.start_completion(self.fit.data).mask_inexact_cells()

    @property
    def numeric_columns(self) -> list[str]:
        return [str(name) for name in self.known_cells if name not in self.fit.categories]

    @cached_property
    def row_weights(self) -> Array:
        """Each row's weight (rows,), empty rows included."""
        return np.ones(len(self.fit.data)) if self.fit.weights is None else self.fit.weights

    @cached_property
    def missing_counts(self) -> pd.Series:
        """The missing cells of each column of `known_cells`, counted with their rows' weights."""
        missing_mask = self.fit.data[self.known_cells.columns].isna()
        return pd.Series(self.row_weights @ missing_mask.to_numpy(), missing_mask.columns)

    @cached_property
    def censored_counts(self) -> pd.Series:
        """Like `missing_counts`, for the censored cells that the fit uses."""
        counts = pd.Series(0.0, self.known_cells.columns)
        weights = self.inputs.rows.to_table_order(self.row_weights, 0)
        for name, cells in self.inputs.censored.items():
            if self.inputs.spec.use_censoring and name in counts:
                counts[name] = weights[cells.index].sum()
        return counts

    @property
    def has_fillable_cells(self) -> bool:
        return bool(self.known_cells.isna().any(axis=None))

    @cached_property
    def filled(self) -> pd.DataFrame:
        """The table with each missing or censored cell of a fitted column at its best value."""
        return self.inputs.merge_columns(self.fit.fill_with_totals(self.fit.data))

    @cached_property
    def sample_imputations(self) -> Imputations:
        """A few completions of a sample of rows, at the fitted parameters. They describe the
        imputed values where there are no `imputations`, but understate their uncertainty."""
        fit = self.fit
        completion = fit.start_completion(fit.data.iloc[:: 1 + len(fit.data) // MAX_SAMPLE_ROWS])
        draws = fit.draw(completion.evidence, SAMPLE_TABLE_COUNT, fit.seed)
        tables = [completion.complete(each) for each in draws]
        return Imputations(tables, pool_means(tables), completion.mask_inexact_cells())

    # ---- The estimates

    @property
    def is_uncorrected(self) -> bool:
        """Whether nothing but its observed values says anything about the one column fitted."""
        return len(self.fit.columns) == 1 and not self.censored_counts.any()

    @cached_property
    def means(self) -> pd.Series:
        """Each numeric column's mean, in the table's units."""
        fit, columns = self.fit, self.numeric_columns
        if self.uses_copula and self.is_uncorrected:
            return self.average_rows(self.known_cells[columns])
        if self.imputations:
            return self.imputations.pooled["mean"].rename(None)
        if self.completed_means is not None:
            return self.completed_means[columns]
        means = dict(zip(fit.columns, fit.encoding.invert_scales(fit.params.mean), strict=True))
        for name in fit.scales:  # The mean of exp(z) or sinh(z) for a normal z.
            index = fit.columns.index(name)
            means[name] *= np.exp(fit.params.covariance[index, index] / 2)
        for relation in fit.support.relations:
            *terms, total = (fit.encoding.inputs[fit.support.columns[i]] for i in relation.indices)
            means[total] = relation.intercept + np.dot([means[n] for n in terms], relation.slopes)
        return pd.Series(means)[columns]

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The numeric fitted columns' covariance. For a normal it is on the fitted scale."""
        fit = self.fit
        columns = [name for name in fit.columns if name not in fit.categories]
        if not self.uses_copula:
            return pd.DataFrame(fit.params.covariance, columns, columns)
        imputations = self.imputations or self.sample_imputations
        weights = self.row_weights[imputations.incomplete.index]
        matrices = [
            np.cov(table[columns].to_numpy().T, aweights=weights, ddof=0)
            for table in imputations.tables
        ]
        return pd.DataFrame(
            np.reshape(np.mean(matrices, axis=0), (len(columns),) * 2), columns, columns
        )

    @property
    def sds(self) -> pd.Series:
        return pd.Series(np.sqrt(self.covariance.to_numpy().diagonal()), self.covariance.columns)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The numeric fitted columns' correlations; NaN where the gaps leave one undetermined."""
        correlations = self.covariance / np.outer(self.sds, self.sds)
        if self.inputs.spec.known_covariance:
            return correlations
        evidence = self.fit.start_completion(self.fit.data).evidence
        values = pd.DataFrame(self.fit.transform(evidence), columns=evidence.columns)
        return correlations.mask(
            find_undetermined_pairs(
                values[correlations.columns].to_numpy(),
                self.fit.row_weights,
                correlations.to_numpy(),
            )
        )

    def shift_mean(self, column: str, shift: float) -> float:
        """Return the mean of `column` if its missing values were `shift` higher than imputed."""
        return float(
            self.means[column] + shift * self.missing_counts[column] / self.row_weights.sum()
        )

    def average_rows(self, frame: pd.DataFrame) -> pd.Series:
        """Return the weighted mean of each column of `frame`, without its NaN."""
        return frame.mul(self.row_weights, axis=0).sum() / (self.row_weights @ frame.notna())

    # ---- The words

    @property
    def summary(self) -> str:
        return write_summary(self)

    def list_notices(self) -> list[Notice]:
        return [*list_model_notices(self), *super().list_notices()]


def _should_use_copula(inputs: AnalysisInput) -> bool:
    if inputs.spec.copula is not None:
        return inputs.spec.copula
    arguments, data = inputs.get_fit_arguments(), inputs.rows.data
    if any(dtype.kind not in "fiu" for dtype in data.dtypes):
        return True
    if not data.isna().any(axis=None):
        return False  # There is nothing to fill, and the means need no model.
    weights = arguments.get("weights")
    weights = None if weights is None else validate_frequencies(weights, len(data))
    encoded = GaussianCopula().encode_data(FitInput(data, weights, {}, inputs.spec.keep_outliers))
    observed = data[list(encoded.encoding.columns)].notna().to_numpy(np.float32)
    # A normal's likelihood has no maximum without overlap. The copula's prior supplies one.
    lacks_overlap = (observed.T @ observed).min() < MIN_PAIR_ROWS
    return bool(lacks_overlap or list_copula_reasons(encoded, data))


def _average_completed_rows(fit: Fit, progress: Progress) -> pd.Series:
    """Return each column's weighted mean with its inexact cells at their expectations. In a large
    table, where the noise of single cells averages out, a few draws stand for those."""
    total, row_count = np.zeros(len(fit.columns)), len(fit.data)
    weights = np.ones(row_count) if fit.weights is None else fit.weights
    for begin in range(0, row_count, MAX_SAMPLE_ROWS):
        progress(begin / row_count, "Filling the gaps")
        rows = slice(begin, begin + MAX_SAMPLE_ROWS)
        evidence = fit.start_completion(fit.data.iloc[rows]).evidence
        if row_count <= MAX_SAMPLE_ROWS:
            total += weights[rows] @ fit.conditional(evidence)[0]
        else:
            total += weights[rows] @ fit.draw(evidence, MEAN_DRAW_COUNT, fit.seed + begin).mean(
                axis=0
            )
    return pd.Series(total / weights.sum(), list(fit.columns))


def _draw_copula_start(model: GaussianCopula, inputs: AnalysisInput) -> dict[str, Array]:
    """Return random latent means. Those of indicators are probabilities, and stay as they are."""
    means = fit_model(model, max_iter=0, **inputs.get_fit_arguments()).params.mean
    return {"mean": np.where(means == 0, make_rng(inputs.spec.seed).normal(size=len(means)), means)}


def _fit_normal(model: Model, inputs: AnalysisInput, progress: Progress) -> Estimate:
    """Return exact EM's optimum as the fit. A Monte Carlo `model` makes the run that is shown."""
    exact_model = model.with_options(monte_carlo=False, draws=None)
    if not model.monte_carlo:
        return estimate({"": exact_model}, inputs, progress)
    run: Fit
    if inputs.spec.start:
        run = estimate({"": model}, inputs, progress).fit
        # Start where Monte Carlo EM ended, so that both describe the same optimum.
        exact = fit_model(
            exact_model, start=run.params, progress=progress, **run.get_fit_arguments()
        )
    else:
        arguments = inputs.get_fit_arguments()
        exact = fit_model(exact_model, progress=scale_progress(progress, 0, 0.3), **arguments)
        start = exact.to_public_params(exact.working_trace[0].params.take(0))
        arguments |= get_run_options(inputs)
        run = fit_model(model, start=start, progress=scale_progress(progress, 0.3, 1), **arguments)
    return Estimate(exact, shown_run=run)
