"""A model with its parameters, ready to be applied to any rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.cells import Data, to_frame
from em.engine.completion import Completion
from em.engine.encoding import Encoding
from em.engine.marginals import Marginal
from em.engine.model import Model, Observations
from em.engine.parameter_spec import ParameterSpecs
from em.engine.params import Array, Params
from em.engine.problem import Imputer, Problem
from em.engine.seeds import make_rng
from em.engine.support import TableSupport
from em.engine.threads import numerical_context
from em.errors import DataError


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """A fitted or loaded model.

    A group is one or more of the model's `k` components. `params` describes components; the
    methods that take rows describe groups.

    Attributes:
        working_params: One run, in working units.
        working_specs: The description of `working_params`.
        component_groups: The group index of each component; None if each is its own group.
        names: A name for each group.
        order: For a saved series, the "time" and "sequence" columns that arranged its rows.
        preparation: For a saved model, how its table was read and prepared, as JSON.
    """

    model: Model
    encoding: Encoding
    working_params: Params
    working_specs: ParameterSpecs
    component_groups: tuple[int, ...] | None = None
    names: tuple[str, ...] | None = None
    order: Mapping[str, Any] | None = None
    preparation: Mapping[str, Any] = field(default_factory=dict)

    # ---- Parameters

    @property
    def params(self) -> Params:
        return self.to_public_params(self.working_params.take(0))

    @property
    def parameter_specs(self) -> ParameterSpecs:
        """The description of `params`."""
        return self.model.to_public_specs(self.working_specs)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.encoding.columns

    @property
    def categories(self) -> Mapping[Hashable, tuple[Any, ...]]:
        return self.encoding.categories

    @property
    def scales(self) -> Mapping[Hashable, str]:
        return self.encoding.scales

    def to_public_params(self, working: Params, is_difference: bool = False) -> Params:
        """Convert one run's working parameters, without the run axis, to those that users see."""
        converted = self.encoding.to_table_units(working, self.working_specs, is_difference)
        return self.model.to_public(converted)

    def at(self, params: Mapping[str, Any]) -> Predictor:
        """Return the model with some or all `params` replaced, such as by an earlier step's."""
        changed = {
            name: self.encoding.to_working_units(np.asarray(value, float), self.working_specs[name])
            for name, value in self.model.from_public(params).items()
        }
        own = {each.name: getattr(self, each.name) for each in fields(Predictor)}
        own["working_params"] = self.working_params | Params(**changed).take(None)
        return Predictor(**own)

    # ---- Groups

    @property
    def group_count(self) -> int:
        return max(self.component_groups) + 1 if self.component_groups else self.model.k

    @property
    def group_of_component(self) -> Array:
        """The group index (k,) of each component."""
        return np.array(self.component_groups or range(self.model.k))

    @cached_property
    def problem(self) -> Problem:
        """The model bound to one placeholder row."""
        return bind_placeholder(self.model, self.encoding)

    @property
    def mixing_weights(self) -> Array:
        """The probability (k,) of each component."""
        return self.problem.compute_mixing_weights(self.working_params)

    @cached_property
    def marginals(self) -> list[Marginal]:
        """Each modelled column's distribution within each group, on the fitted scale."""
        marginals = self.compute_marginals(self.working_params)
        if self.component_groups is None:
            return marginals
        return [marginal.mix(self._compute_weights_within_groups()) for marginal in marginals]

    @numerical_context()
    def compute_marginals(self, working_params: Params) -> list[Marginal]:
        """Return the marginals of the components of one run, on the fitted scale."""
        centre, spread = self.encoding.centre, self.encoding.spread
        return [
            marginal.rescale(centre[marginal.column], spread[marginal.column])
            for marginal in self.problem.compute_marginals(working_params)
        ]

    def sum_by_group(self, per_component: Array) -> Array:
        """Return `per_component` (..., k) summed within groups, shape (..., groups)."""
        if self.component_groups is None:
            return per_component
        return per_component @ np.eye(self.group_count)[self.group_of_component]

    def _compute_weights_within_groups(self) -> Array:
        """Return P(component | group), shape (groups, k)."""
        joint = self.sum_by_group(np.diag(self.mixing_weights + 1e-300)).T
        return joint / joint.sum(axis=1, keepdims=True)

    # ---- Rows

    def bind(self, rows: Data, sequences: ArrayLike | None = None) -> Problem:
        """Bind the model to `rows`. Covariates are read from `rows` by name, where present."""
        rows = self._mask_missing_codes(rows)
        self.model.validate(self.encoding.select(rows))
        values, design = self.model.encode_rows(self.encoding, rows), self.encoding.design
        observations = Observations(
            values,
            sequences=encode_sequence_ids(sequences, values.shape[-1]),
            covariates=design.encode(to_frame(rows)) if design else None,
        )
        return self.model.bind(self.encoding, observations)

    def _mask_missing_codes(self, rows: Data) -> Data:
        """Replace the missing-value codes of the fitted table, such as -99, by NaN in `rows`."""
        rules = self.preparation.get("preparation")
        codes = rules.get("missing_codes") if isinstance(rules, dict) else None
        if not isinstance(codes, dict) or not isinstance(rows, pd.DataFrame):
            return rows
        return rows.mask(rows.isin({n: c for n, c in codes.items() if isinstance(c, list)}))

    def transform(self, rows: Data) -> Array:
        """Return `rows` (rows, columns) on the fitted scale, with categories as their indices."""
        values = self.model.encode_rows(self.encoding, rows)[: len(self.columns)]
        return self.encoding.unstandardize(values)

    @numerical_context()
    def predict(self, rows: Data, sequences: ArrayLike | None = None) -> Array:
        """Return the probability (rows, groups) that each row belongs to each group."""
        problem = self.bind(rows, sequences)
        return self.sum_by_group(problem.compute_responsibilities(self.working_params))

    @numerical_context()
    def assign_groups(self, problem: Problem) -> Array:
        """Return the most likely group (rows,) of each row of a bound `problem`."""
        if self.component_groups is None:
            return problem.assign_components(self.working_params)
        responsibilities = problem.compute_responsibilities(self.working_params)
        return self.sum_by_group(responsibilities).argmax(axis=1)

    @numerical_context()
    def compute_component_log_densities(self, rows: Data) -> Array:
        """Return log p(row | component), shape (rows, k), in the table's units."""
        return self.bind_log_densities(rows)(self.working_params)

    def bind_log_densities(self, rows: Data) -> Callable[[Params], Array]:
        """Return `compute_component_log_densities` as a function of the working parameters."""
        values = self.model.encode_rows(self.encoding, rows)
        problem = self.model.bind(self.encoding, Observations(values))
        log_jacobians = self.encoding.compute_log_jacobian(values)[:, None]
        return lambda params: problem.compute_log_densities(params) + log_jacobians

    @numerical_context()
    def log_densities(self, rows: Data) -> Array:
        """Return log p(row | group), shape (rows, groups), in the table's units."""
        log_densities = self.compute_component_log_densities(rows)
        if self.component_groups is None:
            return log_densities
        log_weights = np.log(self._compute_weights_within_groups())
        return np.column_stack([np.logaddexp.reduce(log_densities + w, 1) for w in log_weights])

    @numerical_context()
    def log_density(self, rows: Data) -> Array:
        """Return log p(row), shape (rows,), for each row taken alone."""
        rows = self._mask_missing_codes(rows)
        self.model.validate(self.encoding.select(rows))
        log_joint = self.compute_component_log_densities(rows) + np.log(self.mixing_weights)
        return np.logaddexp.reduce(log_joint, axis=1)

    # ---- Missing cells

    @property
    def can_impute(self) -> bool:
        return self.problem.imputer is not None

    @numerical_context()
    def conditional(self, rows: Data) -> tuple[Array, Array]:
        """Return each cell's mean and SD (rows, columns) given its row, on the fitted scale."""
        problem = self.bind(rows)
        responsibilities = problem.compute_responsibilities(self.working_params).T[:, None]
        means, variances = require_imputer(problem).compute_conditional_moments(self.working_params)
        mean = (responsibilities * means).sum(axis=0)
        variance = (responsibilities * (variances + (means - mean) ** 2)).sum(axis=0)
        sd = np.sqrt(variance * variances.any(axis=0)).T * self.encoding.spread
        return self.encoding.unstandardize(mean), sd

    @numerical_context()
    def draw(self, rows: Data, count: int, seed: int = 0) -> Array:
        """Return copies (count, rows, columns) on the fitted scale, with missing cells drawn."""
        imputer = require_imputer(self.bind(rows))
        draws = imputer.draw_missing(self.working_params, count, make_rng(seed))
        return self.encoding.unstandardize(draws)

    @cached_property
    def support(self) -> TableSupport:
        """The values that the numeric columns can take."""
        return TableSupport.load(self.encoding)

    def start_completion(self, rows: Data) -> Completion:
        rows = self._mask_missing_codes(rows)
        return Completion(self.encoding, self.support, rows)

    def fill(self, rows: Data) -> pd.DataFrame:
        """Return the fitted columns of `rows` with each missing cell at its best possible value."""
        return self.fill_with_totals(rows)[list(self.columns)]

    @numerical_context()
    def fill_with_totals(self, rows: Data) -> pd.DataFrame:
        """Like `fill`, and also fill each column of `rows` that the fitted ones add up to."""
        completion = self.start_completion(rows)
        completed = completion.complete(self.conditional(completion.evidence)[0])
        return completion.restore_outliers(completed)


def require_imputer(problem: Problem) -> Imputer:
    if problem.imputer is None:
        raise DataError("Gaps can be filled only in measurements.")
    return problem.imputer


def bind_placeholder(model: Model, encoding: Encoding) -> Problem:
    """Bind `model` to one row of ones, for what does not depend on the rows."""
    return model.bind(encoding, Observations(np.ones((len(encoding.columns), 1))))


def validate_params(
    model: Model, encoding: Encoding, specs: ParameterSpecs, params: Mapping[str, Any]
) -> Params:
    """Return some or all public `params` as one valid run in working units."""
    validated = {}
    for name, value in model.from_public(params).items():
        if name not in specs:
            raise DataError(f"This model has no parameter “{name}”.", parameter=name)
        domain = specs[name].domain
        try:
            array = np.asarray(value, float)
            if len(encoding.inputs) == 1:
                array = array.reshape(domain.shape)
            array = encoding.to_working_units(array, specs[name])
            is_finite = np.isfinite(array).all()
        except ValueError, TypeError, IndexError, OverflowError:
            is_finite = np.False_
        if not is_finite:
            size = " × ".join(map(str, domain.shape))
            raise DataError(f"“{name}” must hold {size} numbers.", parameter=name)
        if violation := domain.find_violation(array):
            raise DataError(f"“{name}” must be {violation}.", parameter=name)
        validated[name] = domain.normalize(array[None])
    return Params(**validated)


def encode_sequence_ids(sequences: ArrayLike | None, row_count: int) -> Array | None:
    """Return the sequence IDs as numbers from 0, in order of first appearance."""
    if sequences is None:
        return None
    ids = np.asarray(sequences)
    if ids.shape != (row_count,):
        raise DataError("There must be one sequence ID for each row.", parameter="sequences")
    codes = pd.factorize(ids)[0]
    if (codes < 0).any():
        row = int(codes.argmin()) + 1
        message = f"Row {row} has no sequence ID. Give every row one."
        raise DataError(message, parameter="sequences", row=row)
    return codes
