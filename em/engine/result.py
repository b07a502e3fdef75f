"""A finished fit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from em.engine.cells import Data, describe_column
from em.engine.completion import Completion, infer_support
from em.engine.monte_carlo import estimate_monte_carlo_error
from em.engine.params import Array, Params, concatenate_params
from em.engine.predictor import Predictor
from em.engine.prepare import PreparedData
from em.engine.problem import Problem
from em.engine.search import SearchSummary, Solution
from em.engine.seeds import make_rng
from em.engine.support import TableSupport
from em.engine.threads import numerical_context
from em.engine.trace import Step, evaluate_on_full_data
from em.errors import DataError
from em.text import format_list

DUPLICATE_TOLERANCE = 0.01  # in log-density
RUNNER_UP_MARGIN = 1e-3  # in log-likelihood


class Collapsed(DataError):
    """A run from a given start ended in a degenerate solution. `trace` holds its steps."""

    def __init__(self, message: str, trace: tuple[Step, ...] = ()) -> None:
        super().__init__(message, parameter="start")
        self.trace = trace


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Predictor):
    """A model fitted to a table. docs/python.md lists the public attributes."""

    prepared: PreparedData
    working_trace: list[Step]
    loglik: float
    converged: bool
    n_evaluations: int
    seed: int
    working_search: SearchSummary | None = None  # Its log-likelihoods may be of a subsample.
    responsibilities: Array | None = None
    """P(component | row), shape (rows, k), where `data` alone does not determine it."""

    def __repr__(self) -> str:
        return f"Fit({self.model}, loglik={self.loglik:.4f}, converged={self.converged})"

    def with_groups(self, component_groups: Sequence[int]) -> Self:
        """Return the fit with component i in group `component_groups[i]`, counted from 0."""
        groups = tuple(map(int, component_groups))
        is_identity = groups == tuple(range(self.model.k))
        return replace(self, component_groups=None if is_identity else groups)

    # ---- The input

    @property
    def problem(self) -> Problem:
        """The model bound to the fitted rows."""
        return self.prepared.problem

    @property
    def data(self) -> pd.DataFrame:
        """The table as it was given, with the exposure, if any, as its last column."""
        return self.prepared.fit_input.frame

    @cached_property
    def clean_data(self) -> pd.DataFrame:
        """`data` with each cell that was set aside as an outlier replaced by NaN."""
        cells = [*self.wild_in.items(), *self.outlier_cells]
        if not cells:
            return self.data
        mask = np.zeros(self.data.shape, bool)
        for row, column in cells:
            mask[row, self.data.columns.get_loc(column)] = True
        return self.data.mask(mask)

    @cached_property
    def support(self) -> TableSupport:
        """The values that the numeric columns can take, as the fitted rows show them."""
        return infer_support(self.encoding, self.clean_data, self.row_weights > 0)

    def start_completion(self, rows: Data) -> Completion:
        """Values that were set aside as outliers count as missing in `rows` too."""
        cells = [*self.wild_in.items(), *self.outlier_cells]
        outliers = [(column, self.data[column].iloc[row]) for row, column in cells]
        return Completion(self.encoding, self.support, rows, outliers)

    @property
    def weights(self) -> Array | None:
        """Each row's frequency times its sampling weight; None if all are 1."""
        return self.prepared.fit_input.weights

    @property
    def sampling_weights(self) -> Array | None:
        return self.prepared.sampling_weights

    @property
    def sequences(self) -> Array | None:
        return self.prepared.sequences

    @property
    def covariates(self) -> pd.DataFrame | None:
        return self.prepared.covariates

    def get_fit_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments with which `em.fit` fits another model to these rows."""
        fit_input, sampling = self.prepared.fit_input, self.sampling_weights
        frequencies = self.weights
        if frequencies is not None and sampling is not None:
            frequencies = frequencies / np.where(sampling > 0, sampling, 1)
        return {
            "data": self.data.iloc[:, :-1] if fit_input.has_exposure else self.data,
            "exposure": self.data.iloc[:, -1] if fit_input.has_exposure else None,
            "weights": frequencies,
            "sampling_weights": sampling,
            "sequences": self.sequences,
            "covariates": self.covariates,
            "scales": self.scales,
            "keep_wild": fit_input.keep_outliers,
            "seed": self.seed,
        }

    # ---- What was not fitted

    @property
    def left_out(self) -> Mapping[Hashable, str]:
        return self.prepared.encoded.excluded_columns

    @property
    def set_aside(self) -> Array:
        return self.prepared.outlier_rows

    @property
    def wild_in(self) -> Mapping[int, Hashable]:
        """For each row in `set_aside`, the column in which it is an outlier."""
        return self.prepared.encoded.outlier_rows

    @property
    def outlier_cells(self) -> tuple[tuple[int, Hashable], ...]:
        """The (row, column) of each cell that was treated as missing, in a row that was fitted."""
        return self.prepared.encoded.outlier_cells

    @property
    def empty_rows(self) -> Array:
        return self.prepared.empty_rows

    @property
    def row_weights(self) -> Array:
        """How many times each input row counts in the fit, shape (rows,)."""
        weights = np.ones(len(self.data)) if self.weights is None else self.weights.copy()
        weights[self.set_aside] = weights[self.empty_rows] = 0
        return weights

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the fit, or adds nothing to it, in sentences."""
        notes = [
            f"The {describe_column(column)} was left out: {reason}."
            for column, reason in self.left_out.items()
        ]
        for row, column in sorted(self.wild_in.items()):
            notes.append(
                f"Row {row + 1} was set aside: its {float(self.data[column].iloc[row]):.12g} in "
                f"{describe_column(column)} is far from every other row and fits no group."
            )
        for row, column in self.outlier_cells:
            notes.append(
                f"Row {row + 1} holds {float(self.data[column].iloc[row]):.12g} in "
                f"{describe_column(column)}, far from every other row. That cell was set aside."
            )
        if count := len(self.empty_rows):
            rows = format_list(self.empty_rows[:6] + 1, 6, total=count)
            subject = f"Row {rows} has" if count == 1 else f"Rows {rows} have"
            notes.append(f"{subject} nothing to fit.")
        if self.has_duplicate_components:
            notes.append(
                "Two of the groups came out the same, so the rows hold fewer. Choose fewer."
            )
        return tuple(notes)

    # ---- The result

    @property
    def n_rows(self) -> float:
        row_count = self.problem.n_rows
        return round(row_count) if abs(row_count - round(row_count)) < 1e-6 else row_count

    @property
    def n_params(self) -> int:
        return self.problem.n_params

    @property
    def n_iter(self) -> int:
        return self.working_trace[-1].iteration

    @property
    def bic(self) -> float:
        return -2 * self.loglik + self.n_params * float(np.log(self.n_rows))

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_params

    @cached_property
    def memberships(self) -> Array:
        """The probability (rows, groups) of each group, for every input row in its order."""
        if self.responsibilities is not None:
            return self.sum_by_group(self.responsibilities)
        with numerical_context():
            responsibilities = self.prepared.all_rows.compute_responsibilities(self.working_params)
        return self.sum_by_group(responsibilities)

    @cached_property
    def labels(self) -> Array:
        """Each input row's most likely group; for a series, its state on the most likely path."""
        if self.responsibilities is not None:
            return self.memberships.argmax(axis=1)
        return self.assign_groups(self.prepared.all_rows)

    @cached_property
    def has_duplicate_components(self) -> bool:
        """Whether two components give every row the same density."""
        with numerical_context():
            log_densities = self.problem.subsample().compute_log_densities(self.working_params).T
            pairs = combinations(log_densities, 2)
            return any(abs(first - second).max() < DUPLICATE_TOLERANCE for first, second in pairs)

    @cached_property
    def mc_error(self) -> Params | None:
        """The Monte Carlo standard error of `params`; None for exact EM."""
        if not self.model.monte_carlo:
            return None
        rng = make_rng(self.seed).spawn(1)[0]
        with numerical_context():
            error = estimate_monte_carlo_error(
                self.problem, self.working_trace, self.converged, rng
            )
        return self.to_public_params(error, is_difference=True)

    @cached_property
    def trace(self) -> tuple[Step, ...]:
        with numerical_context():
            steps = evaluate_on_full_data(self.working_trace, self.problem)
        if not steps:
            return ()
        working = concatenate_params([step.params for step in steps])
        params = self.encoding.to_table_units(working, self.working_specs)
        return tuple(
            step._replace(
                params=self.model.to_public(params.take(index)),
                loglik=step.loglik + self.prepared.offset,
            )
            for index, step in enumerate(steps)
        )

    @cached_property
    def search(self) -> SearchSummary | None:
        """The search, with its runners-up in the table's units and evaluated on all rows."""
        if self.working_search is None:
            return None
        runners_up, problem = [], self.problem
        for solution in self.working_search.runners_up:
            with numerical_context():
                params = problem.reorder(solution.params, problem.compute_order(solution.params))
                loglik = float(problem.step(params)[0][0]) + self.prepared.offset
            if loglik < self.loglik - RUNNER_UP_MARGIN:
                public_params = self.to_public_params(params.take(0))
                runners_up.append(Solution(loglik, public_params, solution.starts))
        runners_up.sort(key=lambda solution: -solution.loglik)
        return replace(self.working_search, runners_up=tuple(runners_up))
