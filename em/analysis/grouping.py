"""From a search over mixtures to groups: BIC chooses the components, and merging the groups."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from em.analysis.estimation import Comparison, Estimate
from em.engine.model import Model
from em.engine.params import Array
from em.engine.progress import Progress
from em.engine.result import Fit
from em.errors import DataError
from em.inference.merging import merge_components
from em.inference.model_search import ModelSearch, search_models
from em.inference.model_selection import CLOSE_MARGIN

# BIC units by which groups must beat one component: "strong" for Kass and Raftery (1995). Among so
# many candidates, a table of a few dozen rows often gives a smaller margin by chance.
STRONG_EVIDENCE_MARGIN = 6.0
COVARIANCE_TITLES = {
    "EEI": "No tilt, same for all",
    "VEI": "No tilt, same shape",
    "EVI": "No tilt, same size",
    "VVI": "No tilt",
    "EEE": "Same shape for all",
    "VEE": "Same shape and tilt",
    "EVE": "Same size and tilt",
    "VVE": "Same tilt",
    "EEV": "Same but for tilt",
    "VEV": "Same but for size and tilt",
    "EVV": "Same size",
    "VVV": "Any shape",
}
PARSIMONY_MARGIN = 10.0  # BIC units given up for a model with one component per group
MIN_LABEL_AGREEMENT = 0.98


class ComparisonTables(Mapping[str, pd.DataFrame]):
    """The table of each variant in a search. ICL and entropy cost an E-step on all rows for each
    candidate, so the tables are built when one is first read."""

    def __init__(self, search: ModelSearch) -> None:
        self._search = search
        self._labels = list(dict.fromkeys(_get_title(each.label) for each in search.candidates))

    def __getitem__(self, label: str) -> pd.DataFrame:
        return self._tables[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    @cached_property
    def _tables(self) -> dict[Any, pd.DataFrame]:
        return {
            _get_title(str(label)): table.drop(columns="variant").reset_index(drop=True)
            for label, table in self._search.table.groupby("variant")
        }


def estimate_groups(
    variants: Sequence[Model], fit_arguments: Mapping[str, Any], progress: Progress
) -> Estimate:
    """Return the best mixture among `variants`, with its components merged into groups.

    Args:
        variants: As for `search_models`.
        fit_arguments: The data and its options, from `AnalysisInput.get_fit_arguments`.
        progress: Called as `progress(fraction, text)`.
    """
    search = search_models(variants, progress=progress, **fit_arguments)
    values = draw_complete_values(search.best)
    fit = group_components(search.best, values)
    single = next((candidate for candidate in search.candidates if candidate.k == 1), None)
    if fit.group_count > 1 and single and single.bic < fit.bic + STRONG_EVIDENCE_MARGIN:
        one_group = search.get_fit(1)
        return Estimate(one_group, _compare(search, one_group, {fit.group_count}))
    close_counts = {
        _merge(search.best, values, search.get_responsibilities(candidate)).max() + 1
        for candidate in search.candidates
        if candidate.k != fit.model.k and abs(candidate.bic - fit.bic) < CLOSE_MARGIN
    }
    fit = _simplify(fit, search)
    return Estimate(fit, _compare(search, fit, close_counts - {fit.group_count}))


def estimate_components(
    variants: Sequence[Model],
    group_count: int,
    fit_arguments: Mapping[str, Any],
    progress: Progress,
) -> Estimate:
    """Return the best mixture of `group_count` components among `variants`."""
    search = search_models(variants, ks=[group_count], progress=progress, **fit_arguments)
    return Estimate(search.best, _compare(search, search.best, set()))


def group_components(fit: Fit, values: Array | None = None) -> Fit:
    """Return `fit` with its components merged. `values` is `draw_complete_values(fit)`."""
    if fit.model.k == 1:
        return fit
    values = draw_complete_values(fit) if values is None else values
    return fit.with_groups(_merge(fit, values, fit.memberships).tolist())


def draw_complete_values(fit: Fit) -> Array:
    """Return the rows (rows, columns) in working units, with each missing cell drawn from `fit`.

    Conditional means would pile up at the components' centres and deepen every valley.
    """
    values = fit.prepared.encoded.values.T
    is_incomplete = np.isnan(values).any(axis=1)
    if is_incomplete.any():
        values = values.copy()
        drawn = fit.draw(fit.clean_data[is_incomplete], 1, fit.seed)[0]
        values[is_incomplete] = (drawn - fit.encoding.centre) / fit.encoding.spread
    return values


def _merge(fit: Fit, values: Array, responsibilities: Array) -> Array:
    return merge_components(values, responsibilities, fit.row_weights, seed=fit.seed)


def _simplify(fit: Fit, search: ModelSearch) -> Fit:
    """Return the fit with one component per group if it has nearly the same BIC and labels."""
    candidate = next((each for each in search.candidates if each.k == fit.group_count), None)
    if not fit.component_groups or not candidate or candidate.bic > fit.bic + PARSIMONY_MARGIN:
        return fit
    try:
        simple = search.get_fit(candidate.k)
    except DataError:
        return fit
    crosstab = np.zeros((candidate.k, candidate.k))
    np.add.at(crosstab, (fit.labels, simple.labels), fit.row_weights)
    is_one_to_one = len(set(crosstab.argmax(axis=1))) == candidate.k
    agreement = crosstab.max(axis=1).sum() / crosstab.sum()
    return simple if is_one_to_one and agreement >= MIN_LABEL_AGREEMENT else fit


def _compare(search: ModelSearch, fit: Fit, close_counts: set[int]) -> Comparison:
    label = next(each.label for each in search.candidates if each.model == fit.model)
    return Comparison(
        ComparisonTables(search), _get_title(label), tuple(sorted(map(int, close_counts)))
    )


def _get_title(label: str) -> str:
    return COVARIANCE_TITLES.get(label, label)
