"""Any model's parameters as one long table, read from their specs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from em.analysis.base import Analysis
from em.engine.cells import format_category
from em.engine.domains import Fixed
from em.engine.marginals import NumericMarginal
from em.engine.parameter_spec import ParameterSpec
from em.engine.params import Array
from em.engine.progress import Progress, ignore_progress
from em.engine.result import Fit
from em.errors import DataError
from em.inference.covariate_effects import blank_diverging_coefficients
from em.inference.uncertainty import Intervals, intervals
from em.reports.blocks import TableBlock

RELATIVE_RESOLUTION = 0.02  # the smallest difference worth showing, as a fraction of the scale
PROBABILITY_RESOLUTION = 0.01


@dataclass(frozen=True)
class Entry:
    """One number among the parameters, and its labels.

    `resolution` is the size of a difference worth showing, or NaN if it has no natural scale.
    """

    name: str
    index: tuple[int, ...]
    component: int
    quantity: str
    subject: str
    resolution: float
    is_detail: bool
    is_off_diagonal: bool


def compute_intervals(fit: Fit, progress: Progress = ignore_progress) -> Intervals:
    """Return the intervals of `fit`. Where there can be none, they are NaN and say why."""
    try:
        return intervals(fit, progress=progress)
    except DataError as error:
        blank = fit.params.map(lambda values: np.full(values.shape, np.nan))
        return Intervals(blank, blank, blank, str(error))


def name_components(analysis: Analysis) -> list[str]:
    """Return each component's group name, numbered where a group has several."""
    groups, names = analysis.fit.group_of_component.tolist(), analysis.names
    return [
        f"{names[group]}, part {groups[: index + 1].count(group)}"
        if groups.count(group) > 1
        else names[group]
        for index, group in enumerate(groups)
    ]


def iterate_entries(analysis: Analysis) -> Iterator[Entry]:
    """Yield each parameter once, without padding, mirror images or structural zeros."""
    fit, params, component_names = analysis.fit, analysis.fit.params, name_components(analysis)
    marginals = fit.compute_marginals(fit.working_params)
    sds = {each.column: each.sd for each in marginals if isinstance(each, NumericMarginal)}
    for name, spec in fit.parameter_specs.items():
        values = params[name]
        is_trivial = isinstance(spec.domain, Fixed) or not spec.domain.free_count
        if spec.units == "probability" and is_trivial and np.ptp(values) == 0:
            continue
        for index in np.ndindex(values.shape):
            entry = _make_entry(
                analysis, name, spec, index, float(values[index]), sds, component_names
            )
            if entry:
                yield entry


def _make_entry(
    analysis: Analysis,
    name: str,
    spec: ParameterSpec,
    index: tuple[int, ...],
    value: float,
    sds: Mapping[int, Array],
    component_names: list[str],
) -> Entry | None:
    fit, position = analysis.fit, dict(zip(spec.axes, index, strict=False))
    own_columns = spec.list_columns(len(fit.columns))
    columns = [
        own_columns[position[axis]] for axis in ("column", "other_column") if axis in position
    ]
    columns = columns or list(spec.columns or ())[:1]
    headings = [analysis.profiles.format_heading(fit.columns[column]) for column in columns]
    quantity, subject = spec.label, " with ".join(dict.fromkeys(headings))
    is_off_diagonal = len(set(columns)) == 2
    if is_off_diagonal and (columns[0] > columns[1] or value == 0):
        return None
    if len(columns) == 2 and not is_off_diagonal:
        quantity = quantity.replace("Covariance", "Variance").replace("covariance", "variance")
    if "category" in position:
        categories = fit.categories[fit.columns[columns[0]]]
        if position["category"] >= len(categories):
            return None
        subject += f" = {format_category(categories[position['category']])}"
    if "next_component" in position:
        subject = component_names[position["next_component"]]
    if "term" in position:
        subject = " ".join(filter(None, [subject, spec.term_labels[position["term"]]]))

    component, resolution = position.get("component", 0), np.nan
    if spec.units == "probability":
        resolution = PROBABILITY_RESOLUTION
    elif spec.units == "rate":
        resolution = RELATIVE_RESOLUTION * max(value, 1e-6)
    elif spec.units in ("location", "covariance") and set(columns) <= sds.keys():
        resolution = RELATIVE_RESOLUTION * float(np.prod([sds[c][component] for c in columns]))
    return Entry(
        name, index, component, quantity, subject, resolution, spec.is_detail, is_off_diagonal
    )


def compare_parameters(
    analysis: Analysis,
    title: str,
    versions: Mapping[str, Mapping[str, Array]],
    note: str = "",
    includes_details: bool = True,
) -> TableBlock:
    """Return a row for each parameter and a column for each of the `versions` of them."""
    entries = [each for each in iterate_entries(analysis) if includes_details or not each.is_detail]
    entries.sort(key=lambda entry: (entry.component, entry.is_off_diagonal))
    names = name_components(analysis) if analysis.has_groups else [""]
    labels = {
        analysis.noun.capitalize(): [names[entry.component] for entry in entries],
        "Quantity": [entry.quantity for entry in entries],
        "Of": [entry.subject for entry in entries],
    }
    frame = pd.DataFrame({heading: texts for heading, texts in labels.items() if any(texts)})
    for heading, params in versions.items():
        frame[heading] = np.array(
            [params[each.name][each.index] if each.name in params else np.nan for each in entries]
        )
    return TableBlock(title, frame, note, np.array([entry.resolution for entry in entries]))


def build_parameter_table(analysis: Analysis) -> TableBlock:
    """Return the estimates, with their standard errors and intervals if those are known."""
    fit, found = analysis.fit, analysis.intervals
    versions = {"Estimate": blank_diverging_coefficients(fit, fit.params)}
    if found is None:
        return compare_parameters(analysis, "Parameters", versions)
    versions |= {"Standard error": found.se, "95% from": found.low, "95% to": found.high}
    note = f"Intervals are from {describe_interval_method(analysis)}. {found.problem}".strip()
    table = compare_parameters(analysis, "Parameters", versions, note)
    errors, resolutions = table.frame["Standard error"].to_numpy(), np.asarray(table.spread)
    is_usable = errors > 1e-6 * np.nan_to_num(resolutions)
    return replace(table, spread=np.where(is_usable, errors, resolutions))


def describe_interval_method(analysis: Analysis) -> str:
    if analysis.is_bootstrapped:
        return "the bootstrap"
    has_sampling_weights = analysis.fit.sampling_weights is not None
    return "the sandwich estimator" if has_sampling_weights else "the observed information"
