"""The default model of a numeric series: states, if they beat every description without them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from em.analysis.estimation import Comparison, Estimate, get_run_options, run_from_start
from em.analysis.series.inputs import TIME_COLUMNS, SeriesInput, name_baseline
from em.data.ordering import Timeline
from em.engine.fitting import fit as fit_model
from em.engine.model import Model
from em.engine.parameter_spec import find_parameter
from em.engine.params import Array
from em.engine.prepare import PreparedData, prepare_data
from em.engine.progress import Progress, scale_progress
from em.engine.result import Collapsed, Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.inference.series.candidates import Candidate, Series, Structure
from em.inference.series.count_search import CountCandidate, search_count_states
from em.inference.series.structure_search import StructureSearch
from em.models.markov_chain import MarkovChain
from em.models.markov_regression import MarkovRegression
from em.models.regression_chain import RegressionChain

LOW_COUNT = 5  # Counts are treated as counts if a tenth of them are no higher.
CLOSE_SCORE = 4.0
SAME_OPTIMUM_TOLERANCE = 0.05  # in log-likelihood
# The animated run starts from the chosen path with one of these fractions of its steps relabelled.
RELABELLED_FRACTIONS = (0.8, 0.4)
MAX_RELABELLED_STEP_COUNT = 50_000


class Rival(NamedTuple):
    """One of the models that were compared. A lower `score` is better."""

    model: Model
    is_log: bool
    score: float


@dataclass(frozen=True, eq=False)
class SeriesEstimate:
    """`inputs` has the columns that the chosen model needs. `rivals` begins with that model."""

    inputs: SeriesInput
    estimate: Estimate
    rivals: tuple[Rival, ...]


@numerical_context()
def estimate_series(inputs: SeriesInput, progress: Progress) -> SeriesEstimate:
    state_count, scales = inputs.spec.fixed_group_count, inputs.get_fit_arguments()["scales"]
    is_count = not scales and _has_low_counts(inputs)
    if is_count:
        scales = dict.fromkeys(inputs.selection.columns, "arcsinh")
    prepared = _prepare(MarkovRegression(1), inputs, scales)
    series, rows = _extract_series(prepared, inputs, is_count)
    search = StructureSearch(series, scale_progress(progress, 0, 0.8), state_count is None)
    chosen = search.choose(state_count)

    time = TIME_COLUMNS[inputs.steps.timeline.unit]
    series_names = inputs.steps.timeline.series_names
    baselines = [name_baseline(series_names[code]) for code in series.distinct_codes[1:]]

    def make_rival(candidate: Candidate) -> Rival:
        structure = candidate.structure
        return Rival(structure.make_model(time, baselines), structure.is_log, candidate.score)

    rivals, path = [make_rival(each) for each in (chosen, *search.candidates)], chosen.path
    if is_count and (counted := _prefer_count_states(inputs, rows, search, chosen)):
        rivals = [Rival(each.model, False, each.fit.criterion) for each in counted]
        scales, path = {}, counted[0].fit.path
    elif chosen.structure.is_log:
        scales = dict.fromkeys(prepared.encoded.encoding.columns, "log")

    model = rivals[0].model
    if isinstance(model, MarkovRegression):
        inputs = inputs.with_steps(inputs.steps.with_columns(model.explanatory_columns))
    if inputs.spec.start:
        start = inputs.spec.start.replace(scales=inputs.spec.start.scales or scales)
        single_run = replace(inputs, spec=inputs.spec.replace(start=start))
        return SeriesEstimate(inputs, run_from_start(model, single_run, progress), tuple(rivals))
    states = np.full(len(inputs.rows.data), -1)
    states[rows] = path
    fit = _fit_from_states(model, inputs, scales, states, scale_progress(progress, 0.8, 1))
    close_counts = _list_close_counts(rivals) if model.k > 1 and not state_count else ()
    return SeriesEstimate(
        inputs, Estimate(fit, Comparison(close_counts=close_counts)), tuple(rivals)
    )


def _has_low_counts(inputs: SeriesInput) -> bool:
    values = inputs.rows.data.dropna().to_numpy()
    if values.shape[1] != 1 or not len(values) or values.min() < 0 or (values % 1).any():
        return False
    # A continuous reading that is exactly zero while a machine is off has no small values.
    has_small_counts = ((values > 0) & (values <= LOW_COUNT)).any()
    return bool(has_small_counts and np.quantile(values, 0.1) <= LOW_COUNT)


def _prepare(model: Model, inputs: SeriesInput, scales: Mapping[Hashable, str]) -> PreparedData:
    arguments = inputs.get_fit_arguments(scales=scales)
    del arguments["seed"]
    prepared = prepare_data(model, **arguments)
    prepared.problem.validate()
    return prepared


def _extract_series(
    prepared: PreparedData, inputs: SeriesInput, is_count: bool
) -> tuple[Series, Array]:
    """Return the steps to search on, all or a subsample, and their indices among the fit's rows.

    Each value is spread at random over its rounding interval, so that no state can gain by
    collapsing onto one rounded value. Low counts are searched as square roots, whose variance
    hardly depends on the level.
    """
    chain, encoding = prepared.problem, prepared.encoded.encoding
    assert isinstance(chain, RegressionChain)
    steps, is_first = chain.choose_subsample()
    responses, rows = chain.emission.responses[0][:, steps], chain.time_order[steps]
    offsets = make_rng(inputs.spec.seed).uniform(-0.5, 0.5, responses.shape)
    values = encoding.unstandardize(responses + offsets * encoding.steps[:, None]).T
    if is_count:
        values = np.sqrt(inputs.rows.data.to_numpy()[rows].T + 0.5 + offsets)
    lowest = encoding.unstandardize(chain.emission.responses[0].min(axis=1, keepdims=True))
    is_positive = (lowest > encoding.steps * encoding.spread).all()
    timeline = inputs.steps.timeline
    series = Series(
        values=np.ascontiguousarray(values),
        times=timeline.times[rows],
        series_codes=timeline.series_codes[rows],
        is_first=is_first,
        calendar_periods=_list_calendar_periods(timeline),
        allows_log=bool(inputs.spec.try_log and is_positive and not encoding.scales),
        allows_variances=not is_count,
    )
    return series, rows


def _list_calendar_periods(timeline: Timeline) -> dict[float, float]:
    """Return each calendar period's resolution. Within a week, levels change from day to day."""
    periods = timeline.calendar_periods
    day = periods.get("day", 0)
    return {period: day if name == "week" else 0 for name, period in periods.items()}


def _prefer_count_states(
    inputs: SeriesInput, rows: Array, search: StructureSearch, chosen: Candidate
) -> list[CountCandidate]:
    """Return the Poisson and negative binomial chains, best first, unless a trend, a season or
    autocorrelation gains more over constant noise than their states do."""
    counts = inputs.rows.data.iloc[rows]
    state_count = inputs.spec.fixed_group_count
    counted = search_count_states(counts, search.series.is_first, state_count, search.progress)
    if not counted or chosen.structure.is_stationary_noise:
        return counted
    constant = min(
        each.score
        for each in search.candidates
        if each.structure in (Structure(), Structure(heavy_tails=True))
    )
    count_constant = min(each.fit.criterion for each in counted if each.model.k == 1)
    return counted if count_constant - counted[0].fit.criterion > constant - chosen.score else []


def _list_close_counts(rivals: Iterable[Rival]) -> tuple[int, ...]:
    chosen, *others = rivals
    counts = {each.model.k for each in others if each.score < chosen.score + CLOSE_SCORE}
    return tuple(sorted(counts - {chosen.model.k}))


def _fit_from_states(
    model: Model,
    inputs: SeriesInput,
    scales: Mapping[Hashable, str],
    states: Array,
    progress: Progress,
) -> Fit:
    """Converge `model` from the `states` (rows,), in which -1 is unknown. Where a poor start
    reaches the same optimum, return that run, which shows the states being found."""
    prepared = _prepare(model, inputs, scales)
    chain, encoding = prepared.problem, prepared.encoded.encoding
    assert isinstance(chain, MarkovChain)
    arguments = inputs.get_fit_arguments(scales=scales, progress=progress)

    def run_from_path(path: Array, **options: Any) -> Fit:
        start = chain.initialize_from_paths(path[None]).take(0)
        if model.k == 1 and (name := find_parameter(chain.parameter_specs, "difference")):
            # With no states to find, the run starts from a flat line and shows the terms fitted.
            start = start.replace(**{name: np.zeros_like(start[name])})
        public = encoding.to_table_units(start, chain.parameter_specs)
        return fit_model(model, start=public, **arguments, **options)

    path = states[chain.time_order]
    order = chain.compute_order(chain.initialize_from_paths(path[None]))
    path = np.where(path < 0, -1, order.argsort()[path])
    options = get_run_options(inputs)
    try:
        direct = run_from_path(path, **options)
    except Collapsed:
        return fit_model(model, **arguments, **options)
    if model.k == 1 or len(path) > MAX_RELABELLED_STEP_COUNT:
        return direct
    rng = make_rng(inputs.spec.seed)
    for fraction in RELABELLED_FRACTIONS:
        is_relabelled = rng.random(len(path)) < fraction
        blurred = np.where(is_relabelled, rng.integers(model.k, size=len(path)), path)
        try:
            run = run_from_path(blurred, **{"max_iter": 100} | options)
        except Collapsed:
            continue
        is_same = abs(run.loglik - direct.loglik) < SAME_OPTIMUM_TOLERANCE
        if is_same and run.converged == direct.converged and (run.labels == direct.labels).all():
            return run
    return direct
