"""Clusters: the groups in a table of measurements."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from em.analysis.base import Analysis
from em.analysis.estimation import Comparison, Estimate, get_run_options, run_from_start
from em.analysis.grouping import estimate_components, estimate_groups, group_components
from em.analysis.inputs import AnalysisInput
from em.analysis.modes.mixed import MixedAnalysis, has_mixed_columns
from em.analysis.notices import Action, Notice
from em.analysis.spec import AnalysisSpec
from em.data import Selection, Table, find_misleading_columns
from em.engine.fitting import fit as fit_model
from em.engine.model import Model
from em.engine.prepare import validate_frequencies
from em.engine.progress import Progress, scale_progress
from em.formatting import capitalize_first, format_count, quote_name, spell_number
from em.inference.column_scales import choose_column_scales
from em.models.covariance_names import COVARIANCE_TYPES
from em.models.gaussian import GaussianMixture, list_covariance_variants
from em.models.student import StudentMixture
from em.text import format_list

AUTOMATIC_SHAPE = "compare"
SHAPE_TITLES = {
    AUTOMATIC_SHAPE: "Automatic",
    "full": "Any shape",
    "tied": "Same shape for all",
    "diag": "No tilt",
    "tied_diag": "No tilt, same for all",
    "spherical": "Round",
    "tied_spherical": "Round, same size",
}
MAX_OFFERED_COMPONENTS = 9  # More overlapping curves than this are no plausible reading.

_merged_group_counts = WeakKeyDictionary[Table, dict[AnalysisSpec, int | None]]()
"""The number of groups that each automatic search merged its components into; None if it merged
none. A later request for another number need not repeat that search."""


class ClusterAnalysis(Analysis):
    supports_censoring = True

    @classmethod
    def apply_defaults(cls, table: Table, selection: Selection, spec: AnalysisSpec) -> AnalysisSpec:
        return spec.with_defaults(group_count="auto", shape=AUTOMATIC_SHAPE, try_log=True)

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Analysis:  # type: ignore[override]
        if has_mixed_columns(inputs):
            return MixedAnalysis.compute(inputs, progress)
        if inputs.spec.start:
            estimate = run_from_start(_make_model(inputs.spec), inputs, progress)
        else:
            estimate = _search(inputs, _choose_scales(inputs), progress)
        return cls(inputs=inputs, estimate=estimate)

    @property
    def shape(self) -> str | None:
        """The covariance shape that was fitted; None for a model with no choice of one."""
        model = self.fit.model
        return model.covariance if isinstance(model, GaussianMixture) else None

    @property
    def automatic_scales(self) -> dict[Hashable, str]:
        """The scale of each column that was transformed without the user's asking."""
        chosen = self.inputs.spec.scales
        return {name: scale for name, scale in self.fit.scales.items() if name not in chosen}

    def describe_finding(self) -> str:
        if self.group_count == 1 and self.fit.component_groups:
            curves = format_count(self.fit.model.k, "overlapping bell curve")
            return f"the rows form one group: {curves} fit them, but nothing separates the curves"
        return super().describe_finding()

    def list_notices(self) -> list[Notice]:
        return [
            *super().list_notices(),
            *self._describe_merging(),
            *self._describe_scales(),
            *self._describe_misleading_columns(),
        ]

    def _describe_merging(self) -> Iterator[Notice]:
        if not self.fit.component_groups:
            return
        component_count = self.fit.model.k
        if self.group_count == 1:
            text = (
                "One population that is skewed, flat or long-tailed needs several curves. "
                "Groups that overlap heavily would look the same."
            )
        else:
            curves = capitalize_first(format_count(component_count, "bell curve"))
            text = (
                f"{curves} draw these {spell_number(self.group_count)} groups. Curves with "
                "nothing to separate them count as one group."
            )
        action = Action(
            f"Show {spell_number(component_count)} groups", "group_count", component_count
        )
        is_offered = component_count <= MAX_OFFERED_COMPONENTS
        yield Notice(text, action if is_offered else None, is_important=self.group_count == 1)

    def _describe_scales(self) -> Iterator[Notice]:
        if not self.automatic_scales or self.inputs.spec.start:
            return
        columns = format_list(
            quote_name(name) + (" (arcsinh, since it has zeros)" if scale == "arcsinh" else "")
            for name, scale in self.automatic_scales.items()
        )
        text = f"A log scale is used for {columns}, where it fits the long tail better."
        yield Notice(text, Action("Use the original scale", "try_log", False))

    def _describe_misleading_columns(self) -> Iterator[Notice]:
        misleading = {} if self.table.selections else find_misleading_columns(self.table)
        for name, reason in misleading.items():
            if name not in self.selection.columns:
                yield Notice(
                    f"Column “{name}” could make false groups, as {reason}, so it is not chosen."
                )


def _make_model(spec: AnalysisSpec) -> Model:
    """Return the one model that `spec` names. The automatic shape stands for full covariances."""
    component_count = spec.fixed_group_count or 1
    if spec.heavy_tails:
        return StudentMixture(component_count)
    shape = "full" if spec.shape == AUTOMATIC_SHAPE else str(spec.shape)
    # A code is what the automatic choice reports, and that is made on standardized columns.
    return GaussianMixture(component_count, shape, standardize=shape not in COVARIANCE_TYPES)


def _choose_scales(inputs: AnalysisInput) -> dict[Hashable, str]:
    """Return the user's scales and, with `try_log`, one for each other skewed column."""
    arguments = inputs.get_fit_arguments()
    scales: dict[Hashable, str] = arguments["scales"]
    if not inputs.spec.try_log:
        return scales
    unscaled = inputs.rows.data.drop(columns=list(scales)).select_dtypes("number")
    weights = validate_frequencies(arguments.get("weights"), len(unscaled))
    return choose_column_scales(unscaled, weights) | scales


def _search(inputs: AnalysisInput, scales: Mapping[Hashable, str], progress: Progress) -> Estimate:
    """Choose whichever of the shape and the number of groups `inputs.spec` leaves open."""
    spec, arguments = inputs.spec, inputs.get_fit_arguments(scales=scales)
    variants: list[Model] = [_make_model(spec)]
    if spec.shape == AUTOMATIC_SHAPE and not spec.heavy_tails:
        variants = [*list_covariance_variants(len(inputs.selection.columns))]
    elif spec.fixed_group_count:
        options = get_run_options(inputs)
        return Estimate(fit_model(variants[0], progress=progress, **arguments, **options))

    estimate = _estimate_clusters(variants, inputs, arguments, progress)
    if spec.accelerate == "auto" and not spec.iterations:
        return estimate
    fit = fit_model(estimate.fit.model, progress=progress, **arguments, **get_run_options(inputs))
    if estimate.fit.component_groups:
        merged = group_components(fit)
        if spec.fixed_group_count not in (None, merged.group_count):
            return estimate
        fit = merged
    return replace(estimate, fit=fit)


def _estimate_clusters(
    variants: list[Model], inputs: AnalysisInput, arguments: Mapping[str, Any], progress: Progress
) -> Estimate:
    """Return the automatic groups, unless a number is fixed that merging does not give. Then
    return the best mixture of that many components."""
    count = inputs.spec.fixed_group_count
    key = inputs.spec.replace(group_count="auto", selected_group_count=None)
    # With censored cells or sampling weights, one spec is searched on several inputs.
    is_repeatable = not (inputs.censored or inputs.selection.sampling_weight)
    known_counts = _merged_group_counts.setdefault(inputs.table, {}) if is_repeatable else {}
    if count and (count == 1 or known_counts.get(key, count) != count):
        return estimate_components(variants, count, arguments, progress)

    searching = scale_progress(progress, 0, 0.6 if count else 1)
    automatic = estimate_groups(variants, arguments, searching)
    known_counts[key] = automatic.fit.group_count if automatic.fit.component_groups else None
    if not count:
        return automatic
    if known_counts[key] == count:
        return Estimate(automatic.fit, Comparison(automatic.comparison.tables))
    return estimate_components(variants, count, arguments, scale_progress(progress, 0.6, 1))
