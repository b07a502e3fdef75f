"""Clusters, where some columns are categories, counts or amounts with a spike."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from em.analysis.base import Analysis
from em.analysis.column_types import ColumnTypes, choose_column_types
from em.analysis.component_count import explain_elbow, select_component_count
from em.analysis.estimation import run_from_start
from em.analysis.implied_categories import describe_implied_categories
from em.analysis.inputs import AnalysisInput
from em.analysis.notices import Action, Notice
from em.engine.covariances import COVARIANCE_CODES
from em.engine.model import Model
from em.engine.prepare import validate_frequencies
from em.engine.progress import Progress
from em.formatting import format_count, format_number, format_percent, quote_name
from em.inference.column_scales import choose_column_scales
from em.inference.mixed_merging import merge_mixed_components
from em.models.covariance_names import COVARIANCE_TYPES
from em.models.mixed import MixedMixture, read_column_records
from em.text import format_list

COVARIANCE_TITLES = {
    "tied_diag": "No tilt, same for all",
    "diag": "No tilt",
    "tied": "Same shape for all",
    "full": "Any shape",
}


def has_mixed_columns(inputs: AnalysisInput) -> bool:
    """Return whether some indicator is not a plain measurement, and so needs `MixedAnalysis`."""
    column_types = choose_column_types(inputs)
    if inputs.spec.heavy_tails:
        return any(column.dtype.kind == "O" for _, column in inputs.rows.data.items())
    return len(column_types.measurements) < len(column_types.types)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedAnalysis(Analysis):
    """`is_elbow` is whether the number of components is the elbow of the BIC curve."""

    is_elbow: bool = False

    @classmethod
    def compute(cls, inputs: AnalysisInput, progress: Progress) -> Self:
        column_types = choose_column_types(inputs)
        variants = _make_variants(inputs, column_types)
        if inputs.spec.start:
            model = variants.get(COVARIANCE_TITLES["diag"]) or [*variants.values()][-1]
            return cls(inputs=inputs, estimate=run_from_start(model, inputs, progress))
        scales = _choose_scales(inputs, column_types)
        selection = select_component_count(variants, inputs, scales, progress)
        estimate = selection.estimate
        if not inputs.spec.fixed_group_count:
            fit = estimate.fit.with_groups(merge_mixed_components(estimate.fit))
            close_counts = () if fit.component_groups else estimate.comparison.close_counts
            comparison = replace(estimate.comparison, close_counts=close_counts)
            estimate = replace(estimate, fit=fit, comparison=comparison)
        return cls(inputs=inputs, estimate=estimate, is_elbow=selection.is_elbow)

    @property
    def shape(self) -> str:
        """The covariance shape of the measurements."""
        assert isinstance(self.fit.model, MixedMixture)
        return self.fit.model.covariance

    def describe_finding(self) -> str:
        if self.is_elbow and self.group_count > 1:
            return f"{format_count(self.group_count, self.noun)} sum up the rows"
        return super().describe_finding()

    def list_descriptions(self) -> list[str]:
        spikes = list(self._describe_spikes()) if self.group_count == 1 else []
        if not spikes:
            return super().list_descriptions()
        if len(self.fit.columns) == 1:
            return spikes
        general = super().list_descriptions()
        return [*(f"{text} {spikes[0]}" for text in general), *general]

    def list_notices(self) -> list[Notice]:
        notices = [*super().list_notices(), *describe_implied_categories(self.fit)]
        if self.is_elbow and self.group_count > 1:
            notices.append(explain_elbow(self.noun))
        fit = self.fit
        if fit.component_groups:
            parts = format_count(fit.model.k, "overlapping part")
            groups = format_count(self.group_count, self.noun)
            text = (
                f"The fit uses {parts}. Those that nothing separates are joined, giving {groups}."
            )
            action = Action("Show every part", "group_count", fit.model.k)
            notices.append(Notice(text, action, is_important=self.group_count == 1))
        if skewed := [name for name in fit.scales if name not in self.inputs.spec.scales]:
            text = f"Skew can pass for groups, so {format_list(map(quote_name, skewed))} "
            text += f"{'is' if len(skewed) == 1 else 'are'} fitted on a log scale."
            notices.append(Notice(text, Action("Use the original scale", "try_log", False)))
        return notices

    def _describe_spikes(self) -> Iterator[str]:
        """Yield a sentence for each column with a point mass, from the rows that were fitted."""
        fit = self.fit
        for name, record in zip(fit.columns, read_column_records(fit.encoding), strict=True):
            if not (spike := record.zero_inflated):
                continue
            is_observed = fit.clean_data[name].notna().to_numpy()
            is_spike = (fit.clean_data[name] == spike.spike).to_numpy()
            share = format_percent((fit.row_weights @ is_spike) / (fit.row_weights @ is_observed))
            centre = spike.spike + math.exp(spike.centre) if spike.is_log else spike.centre
            yield (
                f"In {share} of rows {quote_name(name)} is exactly {spike.spike:g}, and the rest "
                f"centre on {format_number(centre)}."
            )


def _make_variants(inputs: AnalysisInput, column_types: ColumnTypes) -> Mapping[str, Model]:
    model = MixedMixture(inputs.spec.fixed_group_count or 1, "diag", *column_types)
    shape, measurement_count = inputs.spec.shape, len(column_types.measurements)
    if shape in COVARIANCE_TYPES or shape in COVARIANCE_CODES:
        return {"": model.with_options(covariance=shape)}
    if not measurement_count:
        return {"": model}
    return {
        title: model.with_options(covariance=covariance)
        for covariance, title in COVARIANCE_TITLES.items()
        if measurement_count > 1 or covariance.endswith("diag")
    }


def _choose_scales(inputs: AnalysisInput, column_types: ColumnTypes) -> dict[Hashable, str]:
    arguments = inputs.get_fit_arguments()
    unscaled = [name for name in column_types.measurements if name not in arguments["scales"]]
    if inputs.spec.try_log is False or not unscaled:
        return dict(arguments["scales"])
    frequencies = validate_frequencies(arguments.get("weights"), len(inputs.rows.data))
    return {**choose_column_scales(inputs.rows.data[unscaled], frequencies), **arguments["scales"]}
