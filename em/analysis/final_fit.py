"""The number of groups is chosen without covariates, and at the effective sample size. The final
fit then has the covariates and the full sampling weights."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from em.analysis.estimation import get_run_options
from em.analysis.inputs import AnalysisInput
from em.engine.cells import format_category
from em.engine.covariates import CovariateDesign
from em.engine.fitting import fit as fit_model
from em.engine.params import Params
from em.engine.prepare import normalize_sampling_weights, validate_frequencies
from em.engine.progress import Progress, scale_progress
from em.engine.result import Fit
from em.errors import DataError
from em.models.mixing import ConstantWeights, MixingModel, MultinomialLogit
from em.models.mixture import MixtureModel
from em.preprocessing.categories import list_categories

if TYPE_CHECKING:
    from em.analysis.base import Analysis

SAME_OPTIMUM_TOLERANCE = 1e-3  # in log-likelihood
SAME_MEMBERSHIP_TOLERANCE = 0.01
MAX_REPLAYED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class EffectiveSampleInput(AnalysisInput):
    """Inputs whose sampling weights sum to Kish's effective sample size, (Σw)² / Σw².

    Unequal weights multiply the likelihood gain of a spurious group by the design effect.
    """

    def get_fit_arguments(self, **overrides: Any) -> dict[str, Any]:
        arguments = super().get_fit_arguments(**overrides)
        row_count = len(self.rows.data)
        frequencies = validate_frequencies(arguments.get("weights"), row_count)
        sampling = normalize_sampling_weights(arguments["sampling_weights"], frequencies, row_count)
        assert sampling is not None
        weights = sampling / np.average(sampling**2, weights=frequencies)
        weights = weights if frequencies is None else weights * frequencies
        return arguments | {"weights": weights, "sampling_weights": None}


def compute_analysis[A: Analysis](
    analysis_class: type[A], inputs: AnalysisInput, progress: Progress
) -> A:
    """Call `analysis_class.compute`, allowing for covariates and sampling weights in `inputs`."""
    selection, spec = inputs.selection, inputs.spec
    is_rescaled = bool(selection.sampling_weight) and spec.group_count == "auto"
    is_rescaled &= spec.mode not in ("missing", "sequences")
    if not (is_rescaled or selection.covariates):
        return analysis_class.compute(inputs, progress)
    covariates = get_covariates(inputs)
    if covariates is not None:
        CovariateDesign.from_frame(covariates)  # It raises before the search, not after it.
    search_inputs = inputs
    if is_rescaled:
        search_inputs = EffectiveSampleInput(*(getattr(inputs, f.name) for f in fields(inputs)))
    analysis = analysis_class.compute(search_inputs, scale_progress(progress, 0, 0.7))
    if not accepts_covariates(analysis.fit):
        covariates = None
    if is_rescaled or covariates is not None:
        refitting = scale_progress(progress, 0.7, 1, "Making the final fit")
        fit, is_watchable = _make_final_fit(analysis.fit, inputs, covariates, refitting)
        shown_run = None if is_watchable else analysis.run
        estimate = replace(analysis.estimate, fit=fit, shown_run=shown_run, searched_fit=None)
        analysis = replace(analysis, estimate=estimate)
    return replace(analysis, inputs=inputs)


def accepts_covariates(fit: Fit) -> bool:
    """Return whether `fit` has several groups of independent rows, with free mixing weights."""
    model = fit.model
    if not isinstance(model, MixtureModel) or fit.group_count == 1:
        return False
    return bool(fit.encoding.design or fit.working_specs["weights"].domain.free_count)


def get_covariates(inputs: AnalysisInput) -> pd.DataFrame | None:
    """Return the covariate columns for `em.fit`, with each categorical one in its natural order."""
    columns = {name: inputs.get_column(name) for name in inputs.selection.covariates}
    for name, column in columns.items():
        if inputs.table.kinds[name] == "category" or column.dtype.kind == "O":
            labels = [format_category(category) for category in list_categories(column)]
            texts = column.map(format_category, na_action="ignore")
            columns[name] = pd.Series(pd.Categorical(texts, labels))
    return pd.DataFrame(columns) if columns else None


def _make_final_fit(
    fit: Fit, inputs: AnalysisInput, covariates: pd.DataFrame | None, progress: Progress
) -> tuple[Fit, bool]:
    """Return the final fit, and whether its trace begins at a start and not at `fit`."""
    arguments = fit.get_fit_arguments()
    arguments.update(covariates=covariates, progress=progress)
    if inputs.selection.sampling_weight:
        own = inputs.get_fit_arguments()
        arguments |= {"weights": own.get("weights"), "sampling_weights": own["sampling_weights"]}
    mixing: MixingModel = ConstantWeights()
    if covariates is not None:
        mixing = MultinomialLogit(CovariateDesign.from_frame(covariates))

    def run_from_params(params: Params, **options: Any) -> Fit:
        start = mixing.initialize(params.take(None)).take(0)
        refitted = fit_model(fit.model, start=start, **arguments, **options)
        return refitted.with_groups(fit.group_of_component.tolist())

    if inputs.spec.iterations:
        return run_from_params(fit.trace[0].params, **get_run_options(inputs)), True
    # Continuing from the answer keeps the groups' meaning. A replay from its start can be watched.
    try:
        continued = run_from_params(fit.params)
    except DataError as error:
        if covariates is None:
            raise
        complete_count = len(covariates.dropna())
        raise DataError(
            f"The {complete_count:,} rows that have every covariate cannot support these groups. "
            "Leave out a covariate, or choose fewer groups.",
            parameter="covariates",
        ) from error
    if fit.n_rows > MAX_REPLAYED_ROWS:
        return continued, False
    try:
        replayed = run_from_params(fit.trace[0].params)
    except DataError:
        return continued, False
    is_same = abs(replayed.loglik - continued.loglik) < SAME_OPTIMUM_TOLERANCE and np.allclose(
        replayed.memberships, continued.memberships, atol=SAME_MEMBERSHIP_TOLERANCE
    )
    return (replayed, True) if is_same else (continued, False)
