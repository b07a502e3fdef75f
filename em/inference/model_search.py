"""`search_models`: the number of components and the variant of a model, chosen together by BIC."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from em.engine.candidates import Entry, Key
from em.engine.cells import Data
from em.engine.fitter import MAX_ITER, Fitter
from em.engine.model import Model
from em.engine.params import Array
from em.engine.prepare import PreparedData, prepare_data
from em.engine.problem import Problem
from em.engine.progress import CandidateMessage, Progress, ignore_progress, scale_progress
from em.engine.race import MAX_K_PAST_BEST, Race
from em.engine.result import Collapsed, Fit
from em.engine.search import explain_failure, match_components
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.model_selection import SPURIOUS_MESSAGE, Choice, compute_criteria
from em.limits import MAX_GROUPS
from em.models.mixture import Mixture, MixtureModel

FIRST_SAMPLE_ROWS = 1500  # on which all candidates race,
SAMPLE_ROWS_PER_COLUMN = 50
SECOND_SAMPLE_ROWS = 20_000  # on which the leaders are compared,
WARM_UP_RATIO = 8  # and the winner converges on one row in this many before it does on all.
# The final run may leave a gain of this × rows²: 1e-5 at 1,000 rows. On a very large table it may
# leave this much per parameter, which puts a typical estimate 0.2 standard errors from the optimum.
TOLERANCE_PER_SQUARED_ROW = 1e-11
MAX_TOLERANCE_PER_PARAMETER = 0.02
SAME_OPTIMUM_GAP = 0.2  # in log-likelihood
RACE_FRACTION = 0.9  # of the progress bar
HALFWAY_UPDATES = 150  # The bar is half full after this many reports.


@dataclass(frozen=True, eq=False)
class Candidate:
    """One variant with `k` components.

    Unless `converged`, the race left it as unable to win, and `loglik` is a lower bound. If
    `is_estimated`, it lost on a sample, and its lag behind the winner is scaled up from there.
    """

    model: Model
    label: str  # the options that tell the variant from the others, such as "VEV"
    loglik: float
    n_params: int
    bic: float
    converged: bool
    entry: Entry = field(repr=False)
    is_estimated: bool = False

    @property
    def k(self) -> int:
        return self.model.k


@numerical_context()
def search_models(
    variants: Sequence[Model],
    data: Data,
    ks: Iterable[int] | None = None,
    weights: ArrayLike | None = None,
    *,
    max_k: int = MAX_GROUPS,
    seed: int = 0,
    progress: Progress | None = None,
    **data_options: Any,
) -> ModelSearch:
    """Race the `variants` of a model, with each number of components, for the lowest BIC.

    Args:
        variants: Models that differ only in the constraints on the same parameters, simplest first,
            such as `list_covariance_variants(column_count)`. Their `k` is ignored, and the first
            encodes the data for all.
        data: A DataFrame or an array (rows, columns), with NaN for a missing cell.
        ks: The numbers of components to choose among. By default they rise while BIC falls.
        weights: Row frequencies (rows,).
        max_k: The limit of that rise.
        seed: The seed for starts.
        progress: Called as `progress(fraction, text)`, with a `CandidateMessage` for each new BIC.
            It may raise to cancel.
        **data_options: `scales`, `keep_wild`, `sequences`, `exposure`, `covariates` and
            `sampling_weights`, as for `em.fit`.

    Raises:
        DataError: If no candidate can be fitted.
    """
    allowed_ks = set(range(1, min(max_k, MAX_GROUPS) + 1) if ks is None else ks)
    for k in allowed_ks:
        variants[0].with_options(k=k)  # It raises for an invalid k.
    if not allowed_ks:
        raise DataError("Give at least one number of groups.", parameter="ks")
    prepared = prepare_data(variants[0].with_options(k=1), data, weights, **data_options)
    search = ModelSearch(prepared, variants, seed, progress or ignore_progress)
    search.run(allowed_ks, stops_early=ks is None)
    return search


class ModelSearch:
    """The result of `search_models`.

    Attributes:
        best: The winning candidate's converged fit.
        candidates: The candidates that were compared, best first.
    """

    best: Fit
    candidates: list[Candidate]

    def __init__(
        self, prepared: PreparedData, variants: Sequence[Model], seed: int, progress: Progress
    ) -> None:
        self._prepared, self._variants, self._seed = prepared, variants, seed
        self._progress = progress
        self._labels = _label_variants(variants)
        self._fits: dict[Key, Fit] = {}
        self._report_count = 0

    # ---- Results

    def get_fit(self, k: int, label: str | None = None) -> Fit:
        """Return the converged fit with `k` components, of the variant `label` or else the best.

        Raises:
            DataError: If the race found no such solution.
        """
        for candidate in self.candidates:
            is_requested = candidate.k == k and label in (None, candidate.label)
            if is_requested and (fit := self._converge(candidate.entry)):
                return fit
        raise self._explain_failure(k)

    @numerical_context()
    def get_responsibilities(self, candidate: Candidate) -> Array:
        """Return P(component | row), shape (rows, k), for every input row in its order."""
        problem = self._prepare(candidate.entry.key).all_rows
        params = candidate.entry.params
        return problem.compute_responsibilities(
            problem.reorder(params, problem.compute_order(params))
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """The columns of `Choice.table` and `variant`, for each of `candidates`."""
        rows = [
            {
                "variant": candidate.label,
                **self._compute_criteria(candidate),
                "converged": candidate.converged,
                "problem": SPURIOUS_MESSAGE if self._is_spurious(candidate) else "",
            }
            for candidate in self.candidates
        ]
        return pd.DataFrame(rows).sort_values(["k", "bic"], ignore_index=True)

    @numerical_context()
    def _compute_criteria(self, candidate: Candidate) -> dict[str, Any]:
        problem = self._race.pool.get_problem(candidate.entry.key)
        if isinstance(problem, Mixture) and candidate.entry.key in self._race.pool.entries:
            responsibilities = problem.compute_responsibilities(candidate.entry.params)
            row_weights = problem.rows.frequencies[0] * self.best.n_rows / problem.n_rows
        else:
            responsibilities, row_weights = (
                self.get_responsibilities(candidate),
                self.best.row_weights,
            )
        return compute_criteria(
            responsibilities, row_weights, self.best.n_rows, candidate.loglik, candidate.n_params
        )

    def to_choice(self) -> Choice:
        """Return the best variant for each number of components, each where the race left it."""
        fits = {self.best.model.k: self.best}
        for candidate in self.candidates:
            if candidate.k not in fits and not self._is_spurious(candidate):
                with numerical_context():
                    fitter = self._make_fitter(candidate.entry.key)
                    fit = fitter.converge(candidate.entry.params, None, False, 0)
                fits[candidate.k] = replace(fit, converged=candidate.converged)
        tried_ks = {key.k for key in [*self._race.pool.errors, *self._race.pool.rejections]}
        tried_ks &= set(self._race.ks)
        if self._race.stops_early:
            tried_ks &= set(range(self.best.model.k + MAX_K_PAST_BEST + 1))
        problems = {k: str(self._explain_failure(k)) for k in sorted(tried_ks - fits.keys())}
        return Choice(dict(sorted(fits.items())), problems)

    def _is_spurious(self, candidate: Candidate) -> bool:
        return candidate is not self.candidates[0] and candidate.bic < self.best.bic - 1e-6

    # ---- The race

    def run(self, ks: set[int], stops_early: bool) -> None:
        """Race on a sample, then on more and more rows, and converge the winner."""
        first, *larger = self._list_samples()
        race = Race(self._bind_variants(first), ks, stops_early, make_rng(self._seed), self._report)
        self._first_race = race
        race.grow()
        race.refine()
        if larger:
            race = race.promote(self._bind_variants(larger.pop(0)))
            race.add_rare_components()
            race.refine(may_search=False)
        self._race = race  # the one that chooses among the variants
        for problem in larger:
            race = race.promote_winner(self._bind_variants(problem), problem is not larger[-1])
        if larger:
            race.add_rare_components()

        for key in [entry.key for entry in race.rank_entries()]:
            entry = race.pool.entries[key]
            if fit := self._converge(entry, scale_progress(self._progress, 0.5, 1)):
                self.best = fit
                self.candidates = self._list_candidates(entry, race)
                self._progress = ignore_progress  # The caller's job ends here.
                return
            del race.pool.entries[key]
        raise self._explain_failure(min(ks))

    def _list_candidates(self, winner: Entry, last_race: Race) -> list[Candidate]:
        offset = self._prepared.offset
        candidates = [self._describe(winner, self.best.loglik, self.best.converged)]
        candidates += [
            self._describe(entry, entry.loglik + offset, entry.is_converged)
            for entry in last_race.rank_entries()
            if entry.key != winner.key
        ]
        if last_race is self._race:
            return candidates
        sampled_winner, *losers = self._race.rank_entries()
        anchor = next(
            (each for each in candidates if each.entry.key == sampled_winner.key), candidates[0]
        )
        scale = self.best.n_rows / self._race.pool.variants[0].n_rows
        for entry in losers:
            if entry.key not in last_race.pool.entries:
                bic = anchor.bic + scale * (entry.criterion - sampled_winner.criterion)
                loglik = (self._describe(entry, 0, False).bic - bic) / 2
                candidates.append(replace(self._describe(entry, loglik, False), is_estimated=True))
        return candidates

    def _list_samples(self) -> list[Problem]:
        """Return the problem on more and more rows, ending with all."""
        problem = self._prepared.problem
        if not isinstance(problem, Mixture):
            sample = problem.subsample()
            return [sample, problem] if sample.n_rows < problem.n_rows * (1 - 1e-9) else [sample]
        rows = problem.rows
        sizes = [max(FIRST_SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * rows.values.shape[1])]
        if rows.count <= 2 * sizes[0]:
            return [problem.with_rows(rows.collapse_duplicates())]  # in a canonical order
        second_size = max(SECOND_SAMPLE_ROWS, 2 * sizes[0])
        if rows.count > 2 * second_size:
            sizes.append(second_size)
        if rows.count > 2 * WARM_UP_RATIO * second_size:
            sizes.append(rows.count // WARM_UP_RATIO)
        return [*(problem.with_rows(rows.subsample(size)) for size in sizes), problem]

    def _bind_variants(self, problem: Problem) -> list[Problem]:
        bound = [self._bind(problem, variant) for variant in range(len(self._variants))]
        return [variant.with_parameter_expansion() or variant for variant in bound]

    def _bind(self, problem: Problem, variant: int) -> Problem:
        """Return the rows of `problem`, which is of the first variant, under another `variant`."""
        model = self._variants[variant]
        if not variant:
            return problem
        if not isinstance(problem, Mixture) or not isinstance(model, MixtureModel):
            raise DataError("Only a mixture can have several variants.", parameter="variants")
        distribution = model.make_distribution(self._prepared.encoded.encoding)
        rows = problem.rows.with_feature_count(distribution.feature_count)
        return replace(problem, distribution=distribution, rows=rows)

    def _prepare(self, key: Key) -> PreparedData:
        prepared = self._prepared
        return replace(
            prepared,
            model=self._variants[key.variant],
            all_rows=self._bind(prepared.all_rows, key.variant),
            problem=self._bind(prepared.problem, key.variant),
        ).with_k(key.k)

    def _make_fitter(self, key: Key, progress: Progress = ignore_progress) -> Fitter:
        prepared = self._prepare(key)
        row_count, parameter_count = prepared.problem.n_rows, prepared.problem.n_params
        tolerance = min(
            TOLERANCE_PER_SQUARED_ROW * row_count**2, MAX_TOLERANCE_PER_PARAMETER * parameter_count
        )
        return Fitter(prepared, self._seed, progress, tol=tolerance / row_count)

    @numerical_context()
    def _converge(self, entry: Entry, progress: Progress = ignore_progress) -> Fit | None:
        """Return the fit that `entry` converges to, or None if it degenerates."""
        key = entry.key
        if key in self._fits:
            return self._fits[key]
        first_pool = self._first_race.pool
        if key not in first_pool.searches:
            first_pool.search(key, is_thorough=False)  # It supplies the trace.
        search, found = first_pool.searches[key] or (None, None)
        start, is_move, summary = entry.params, True, None
        if search and found:
            summary = search.summarize(found)
            if not search.effort:  # The race's own starts found this solution.
                summary = replace(summary, starts=summary.starts + first_pool.start_counts[key.k])
            if self._race is self._first_race and found.loglik > entry.loglik - SAME_OPTIMUM_GAP:
                start, is_move = found.params, False
            else:
                start = match_components(search.sample, start, found.params)
            if self._race is not self._first_race:
                found = found.mark_as_sample()
        try:
            fit = self._make_fitter(key, progress).converge(start, found, is_move, MAX_ITER)
        except Collapsed as error:
            self._race.pool.rejections[key].append(str(error))
            return None
        evaluations = fit.n_evaluations + self._first_race.pool.evaluations
        self._fits[key] = replace(fit, n_evaluations=evaluations, working_search=summary)
        return self._fits[key]

    def _describe(self, entry: Entry, loglik: float, converged: bool) -> Candidate:
        k, variant = entry.key
        problem = self._race.pool.variants[variant].with_k(k)
        bic = -2 * loglik + problem.n_params * float(np.log(self.best.n_rows))
        model = self._variants[variant].with_options(k=k)
        return Candidate(
            model, self._labels[variant], loglik, problem.n_params, bic, converged, entry
        )

    def _explain_failure(self, k: int) -> DataError:
        pools = self._race.pool, self._first_race.pool
        keys = [Key(k, variant) for variant in range(len(self._variants))]
        reasons = [
            reason for pool in pools for key in keys for reason in pool.rejections.get(key, [])
        ]
        error = self._first_race.pool.errors.get(keys[0])
        return error if error and not reasons else explain_failure(k, reasons)

    def _report(self, problem: Problem, key: Key, entry: Entry | None) -> None:
        self._report_count += entry is not None
        fraction = RACE_FRACTION * self._report_count / (self._report_count + HALFWAY_UPDATES)
        text = f"Trying {key.k} {'group' if key.k == 1 else 'groups'}"
        if entry is not None:
            # On a sample, this is an estimate of the BIC on all rows.
            row_count = self._prepared.problem.n_rows
            loglik = entry.loglik * row_count / problem.n_rows + self._prepared.offset
            bic = -2 * loglik + problem.n_params * float(np.log(row_count))
            text = CandidateMessage(text, self._labels[key.variant], key.k, bic)
        self._progress(fraction, text)


def _label_variants(variants: Sequence[Any]) -> list[str]:
    """Return the values of the options in which the `variants` differ."""
    names = [option.name for option in fields(variants[0]) if option.name != "k"]
    differing = [
        name
        for name in names
        if any(getattr(v, name) != getattr(variants[0], name) for v in variants)
    ]
    return [", ".join(str(getattr(variant, name)) for name in differing) for variant in variants]
