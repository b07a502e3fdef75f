"""`Analysis`: an answer, and what ties it to the user's table. Each mode subclasses it."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.analysis.associations import describe_main_association, list_association_notices
from em.analysis.censoring import collect_censored_cells, fill_censored_cells
from em.analysis.estimation import Comparison, Estimate, estimate
from em.analysis.inputs import AnalysisInput, arrange_rows
from em.analysis.notices import Notice, list_common_notices
from em.analysis.profiles import Profiles
from em.analysis.reading_notices import list_reading_notices
from em.analysis.spec import AnalysisSpec
from em.data import Mode, Selection, Table
from em.engine.model import Model
from em.engine.monte_carlo import SimulatedProblem
from em.engine.params import Array
from em.engine.predictor import Predictor
from em.engine.progress import Progress
from em.engine.result import Fit
from em.formatting import capitalize_first, format_count, format_percent, quote_name, spell_number
from em.inference.uncertainty import Intervals
from em.text import format_list

MAX_SUMMARY_LENGTH = 215  # characters that fit in two lines above the player
MAX_LISTED_SHARES = 8
SAME_OPTIMUM_TOLERANCE = 0.05  # in log-likelihood


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis:
    """The answer of `run_analysis`. docs/python.md lists the public attributes.

    The fields after `estimate` change how the answer is presented, and never need a refit.

    Attributes:
        custom_names: The user's name for each group, if any were given.
        colour_indices: Each group's index in the palette, if it is not the group's own.
        intervals: The parameters' intervals, once they have been computed.
        test_results: The results of the tests that the user asked for.
        extra_notices: Notices that do not follow from the table, the spec and the fit.
    """

    share_unit: ClassVar[str] = "of rows"
    empty_row_reason: ClassVar[str] = "no cell is filled"
    supports_censoring: ClassVar[bool] = False

    inputs: AnalysisInput
    estimate: Estimate
    custom_names: tuple[str, ...] = ()
    colour_indices: tuple[int, ...] = ()
    intervals: Intervals | None = None
    is_bootstrapped: bool = False
    test_results: tuple[Any, ...] = ()
    extra_notices: tuple[Notice, ...] = ()

    # ---- How a mode computes its answer, in the order of the calls

    @classmethod
    def apply_defaults(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> AnalysisSpec:
        """Return `spec` with the defaults that need no fit. Pages show them in their widgets."""
        return spec.with_defaults(group_count="auto")

    @classmethod
    def prepare_inputs(
        cls, table: Table, selection: Selection, spec: AnalysisSpec
    ) -> AnalysisInput:
        has_limits = cls.supports_censoring and selection.emission == "gaussian"
        censored = collect_censored_cells(table, selection.columns if has_limits else ())
        used = censored if spec.use_censoring else {}
        frame = fill_censored_cells(table, used, selection.columns, spec.seed)
        return AnalysisInput(
            table, spec, selection, arrange_rows(table, frame, selection), censored
        )

    @classmethod
    def make_variants(cls, inputs: AnalysisInput) -> Mapping[str, Model]:
        """Return the models to compare, by title. A lone model has the title ""."""
        raise NotImplementedError

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        return cls(inputs=inputs, estimate=estimate(cls.make_variants(inputs), inputs, progress))

    # ---- The request

    @property
    def table(self) -> Table:
        return self.inputs.table

    @property
    def selection(self) -> Selection:
        return self.inputs.selection

    @property
    def mode(self) -> Mode:
        assert self.inputs.spec.mode is not None
        return self.inputs.spec.mode

    @property
    def is_count_automatic(self) -> bool:
        return self.inputs.spec.fixed_group_count is None

    @property
    def spec(self) -> AnalysisSpec:
        """The settings with every default resolved. They give this answer again."""
        selected_count = self.group_count if self.is_count_automatic else None
        return self.inputs.spec.replace(
            group_count=self.group_count, selected_group_count=selected_count
        )

    @property
    def fit_key(self) -> Hashable:
        """A cache key for whatever depends on the fit alone."""
        return self.table, self.inputs.spec

    @property
    def key(self) -> Hashable:
        """A cache key for whatever depends on the presentation too."""
        tests = tuple(result.line for result in self.test_results)
        extras = self.intervals is None, self.is_bootstrapped, tests
        return self.fit_key, self.custom_names, self.colour_indices, extras

    # ---- The fit

    @property
    def fit(self) -> Fit:
        return self.estimate.fit

    @property
    def run(self) -> Fit:
        """The run that the animation shows."""
        return self.estimate.shown_run or self.fit

    def list_view_options(self) -> list[Hashable]:
        """Return the names that the animation's `view` may hold."""
        return list(self.run.columns)

    @property
    def comparison(self) -> Comparison:
        return self.estimate.comparison

    @property
    def loglik_shortfall(self) -> float:
        """How far a single run ends below the search's optimum; zero if it is level."""
        searched = self.estimate.searched_fit
        shortfall = searched.loglik - self.fit.loglik if searched else 0.0
        return shortfall if shortfall > SAME_OPTIMUM_TOLERANCE else 0.0

    @property
    def has_exact_likelihood(self) -> bool:
        """Whether likelihood intervals, tests and information criteria apply to the fit."""
        return not isinstance(self.fit.problem, SimulatedProblem)

    # ---- The groups

    @property
    def has_groups(self) -> bool:
        return self.fit.model.has_groups

    @property
    def group_count(self) -> int:
        return int(self.fit.group_count)

    @property
    def noun(self) -> str:
        return self.fit.model.group_noun

    @property
    def default_names(self) -> list[str]:
        return self.fit.model.make_group_names(self.group_count)

    @property
    def names(self) -> list[str]:
        return list(self.custom_names or self.default_names)

    @property
    def suggested_names(self) -> list[str]:
        """A short descriptive name for each group."""
        return self.profiles.suggest_names()

    @cached_property
    def shares(self) -> Array:
        """Each group's share (groups,) of the rows."""
        return self.fit.sum_by_group(self.fit.mixing_weights)

    @cached_property
    def profiles(self) -> Profiles:
        metadata = self.table.metadata
        value_labels: dict[Hashable, Mapping[float, str]] = {
            name: metadata[name].value_labels for name in metadata
        }
        return Profiles(self.fit, self.shares, value_labels, self._compute_observed_fractions())

    def _compute_observed_fractions(self) -> dict[Hashable, Array]:
        fit = self.fit
        observed = {name: fit.data[name].notna().to_numpy() for name in fit.columns}
        observed = {name: mask for name, mask in observed.items() if not mask.all()}
        if not observed or self.group_count == 1:
            return {}
        weighted = fit.memberships.T * fit.row_weights
        totals = weighted.sum(axis=1) + 1e-300
        return {name: weighted @ mask / totals for name, mask in observed.items()}

    # ---- The rows

    @classmethod
    def find_blank_rows(cls, model: Predictor, data: pd.DataFrame) -> Array:
        """Return which rows of `data` hold no evidence of their group under `model`."""
        columns = [model.columns[marginal.column] for marginal in model.marginals]
        return data[columns].isna().all(axis=1).to_numpy()

    @cached_property
    def labels(self) -> Array:
        """The group index of each row of the table, or -1 for a row with none."""
        is_blank = self.find_blank_rows(self.fit, self.fit.data)
        return self.inputs.rows.to_table_order(np.where(is_blank, -1, self.fit.labels), -1)

    @property
    def memberships(self) -> Array:
        """The probability (rows, groups) of each group, or NaN for a row with no label."""
        memberships = self.inputs.rows.to_table_order(self.fit.memberships)
        return np.where(self.labels[:, None] < 0, np.nan, memberships)

    @property
    def has_fillable_cells(self) -> bool:
        """Whether the table has missing cells that the model can fill."""
        if not self.fit.can_impute:
            return False
        missing_mask = self.fit.data[list(self.fit.columns)].isna()
        # A wholly empty row could be of any group, so a mixture has nothing to fill it with.
        is_unfillable = missing_mask.all(axis=1) & self.has_groups
        return bool((missing_mask.any(axis=1) & ~is_unfillable).any())

    def get_row_numbers(self, fit_rows: ArrayLike) -> Array:
        """Return the table's row numbers, counted from 1, for indices of the fit's rows."""
        return self.inputs.rows.table_indices[np.asarray(fit_rows, dtype=int)] + 1

    # ---- The words

    @property
    def summary(self) -> str:
        """The answer in a sentence or two."""
        finding = f"{capitalize_first(self._qualify(self.describe_finding()))}."
        association = describe_main_association(self)
        details = [*self.list_descriptions(), ""] if association else self.list_descriptions()
        versions = [" ".join(filter(None, [finding, detail, association])) for detail in details]
        return next((text for text in versions if len(text) <= MAX_SUMMARY_LENGTH), versions[-1])

    @property
    def notices(self) -> list[Notice]:
        """What qualifies the answer, with the important notices first."""
        notices = [*self.extra_notices, *self.list_notices(), *list_association_notices(self)]
        return sorted(notices, key=lambda notice: not notice.is_important)

    def list_notices(self) -> list[Notice]:
        return [*list_reading_notices(self), *list_common_notices(self)]

    def describe_finding(self) -> str:
        """Return the headline's first clause, with no capital or full stop."""
        groups = format_count(self.group_count, self.noun)
        if self.group_count == 1 and self.comparison.next_count_problem:
            return f"only {groups} could be fitted, for the reason given below"
        if not self.is_count_automatic:
            return f"EM fitted {groups}"
        if self.group_count == 1:
            return f"there is no sign of more than {groups}"
        return f"the rows fall into {groups}"

    def list_descriptions(self) -> list[str]:
        """Return sentences that describe the groups, from the fullest to the shortest."""
        profiles, group_count = self.profiles, self.group_count
        if group_count == 1:
            return [f"The table as a whole {profiles.describe_groups(n)[0]}." for n in (3, 1)]
        versions, wordings = [], [profiles.describe_groups(2), profiles.describe_groups(1)]
        if self.custom_names == tuple(self.suggested_names):  # Those names describe the groups.
            named_shares = zip(self.names, self.format_shares(), strict=True)
            versions, wordings = (
                [f"They are {'; '.join(f'{n} ({s})' for n, s in named_shares)}."],
                [],
            )
        for phrases in wordings:
            # Two groups that both have "high duration" are not told apart by it.
            if len({re.sub(r"\(.*?\)", "", phrase) for phrase in phrases}) == group_count:
                parts = zip(self.names, self.format_shares(), phrases, strict=True)
                versions.append("; ".join(f"{n} ({s}) {phrase}" for n, s, phrase in parts) + ".")
        sizes = f"up to {format_percent(self.shares.max())}"
        if group_count <= MAX_LISTED_SHARES:
            sizes = format_list(map(format_percent, self.shares))
        columns = format_list(map(quote_name, profiles.rank_columns()[:2]))
        return [*versions, f"They hold {sizes} {self.share_unit}, and differ most in {columns}."]

    def format_shares(self) -> list[str]:
        """Return the shares as percentages. The first says what they are shares of."""
        first, *others = map(format_percent, self.shares)
        return [f"{first} {self.share_unit}", *others]

    @property
    def has_indistinct_groups(self) -> bool:
        """Whether two groups came out the same, as when more are asked for than the rows hold."""
        return False

    def _qualify(self, finding: str) -> str:
        if self.loglik_shortfall:
            return f"{finding}, but this start misses the best answer"
        if not self.run.converged and not self.inputs.spec.iterations:
            return f"{finding}, but EM had not settled, so this is provisional"
        if self.has_indistinct_groups:
            return f"{finding}, but some came out alike, so fewer would do"
        if close_counts := self.comparison.close_counts:
            others = format_list(map(spell_number, close_counts), conjunction="or")
            return f"{finding}, though {others} would fit about as well"
        return finding

    def __repr__(self) -> str:
        return f"<Analysis: {self.summary}>"

    def _repr_html_(self) -> str:
        """The answer and its animation, for a notebook. Reports are a layer above this one."""
        return str(import_module("em.reports.report").render_notebook_view(self))
