"""Choosing each column's margin before a Gaussian copula is fitted.

A continuous column gets the transform h with the best penalised likelihood in the regression
h(x) = β·predictors + normal noise. Unlike a histogram of the observed values, that regression
stays valid when missingness depends on the predictors, and it does not mistake the differences
between categories for a non-normal shape.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

import numpy as np
from scipy.special import log_ndtr, ndtri

from em.engine.params import Array
from em.engine.support import has_few_levels
from em.models.margins import (
    ContinuousMargin,
    Margin,
    NominalMargin,
    OrdinalMargin,
    PointMass,
    censor_point_masses,
)

type ColumnType = Literal["numeric", "ordinal", "nominal"]

MIN_POINT_MASS_COUNT = 5
MIN_POINT_MASS_RATIO = 3  # to the mean count of the neighbouring values
NEIGHBOUR_COUNT = 3
MAX_SCORED_ROWS = 5000
MAX_PREDICTORS = 6
MIN_ROWS_PER_PREDICTOR = 10
MIN_SPLINE_ROWS = 50
# The outer knots leave this many values beyond them, to steady the slopes of the tails.
TAIL_ROWS, MAX_TAIL_SHARE = 5, 0.15
# Penalties, in BIC's parameters. A logarithm costs less than another power, which is estimated.
# The cube root of a gamma variable is nearly normal (Wilson and Hilferty 1931).
POWER_COSTS = {1: 0, 0: 1.5, 1 / 3: 2.5, 0.5: 2.5}
KNOT_COST = 1.5
NEGLIGIBLE_SCORE = -3  # a normal score with almost no probability below it
MIN_SPLINE_KNOTS, MAX_SPLINE_KNOTS = 4, 12
NEWTON_ITERATIONS = 8
MAX_NORMAL_MISFIT = 3  # about twice the log-likelihood that the best transform could gain
# A thresholded normal cannot correlate with a normal above √(2/π) = 0.8. A binary column that
# comes close splits the other into two modes, which only a shift in location can describe.
MAX_POINT_BISERIAL = 0.75
MIN_RECODING_CORRELATION = 0.75


def select_margins(
    lower: Array,
    upper: Array,
    sample_weight: Array,
    column_types: Sequence[ColumnType],
    related_columns: Sequence[Sequence[int]] = (),
) -> list[Margin]:
    """Return a margin for each column of the cell bounds `lower` and `upper` (columns, rows).

    `sample_weight` (rows,) holds positive frequencies. Every column must have two distinct cells.
    A "numeric" column with few distinct values gets an ordinal margin. The columns in each of
    `related_columns`, such as parts and their total, determine each other, so they leave no
    residual to judge and are not used as each other's predictors.
    """
    columns = [
        _Column(low, high, sample_weight, column_type)
        for low, high, column_type in zip(lower, upper, column_types, strict=True)
    ]
    rows = np.linspace(0, len(sample_weight) - 1, min(len(sample_weight), MAX_SCORED_ROWS))
    rows = rows.round().astype(int)
    blocks = [column.compute_predictors(rows) for column in columns]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    predictors = np.concatenate(blocks)
    correlations = _correlate_pairwise(predictors) * (owners[:, None] != owners)
    for related in related_columns:
        is_related = np.isin(owners, related)
        correlations[np.ix_(is_related, is_related)] = 0
    is_continuous = np.array([not column.is_discrete for column in columns])[owners]

    recoded = _find_recoded_columns(columns, rows, owners, correlations)

    margins: list[Margin] = []
    for index, column in enumerate(columns):
        strengths = abs(correlations[owners.searchsorted(index)])
        if not column.is_discrete:
            strongest = np.argsort(-strengths)[: min(MAX_PREDICTORS, np.count_nonzero(strengths))]
            margins.append(_select_continuous_margin(column, rows, predictors[strongest]))
        elif (
            column.type == "nominal"
            or index in recoded
            or (len(column.levels) == 2 and (strengths[is_continuous] > MAX_POINT_BISERIAL).any())
        ):
            order = np.argsort(-column.counts, kind="stable")
            margins.append(NominalMargin(tuple(column.levels[order].tolist())))
        else:
            thresholds = ndtri(column.counts.cumsum()[:-1] / column.counts.sum())
            margins.append(OrdinalMargin(tuple(column.levels.tolist()), tuple(thresholds.tolist())))
    return margins


class _Column:
    """A column's cells, ranked. A censored cell ranks just past its limit."""

    def __init__(
        self, lower: Array, upper: Array, sample_weight: Array, column_type: ColumnType
    ) -> None:
        self.lower, self.upper, self.sample_weight = lower, upper, sample_weight
        self.type = column_type
        observed = ~np.isnan(lower)
        keys = np.where(np.isinf(lower), np.nextafter(upper, lower), lower)
        keys = np.where(np.isinf(upper), np.nextafter(lower, upper), keys)
        self.levels, ranks = np.unique(keys[observed], return_inverse=True)
        self.counts = np.bincount(ranks, sample_weight[observed])
        self.is_exact = np.bincount(ranks, (lower == upper)[observed]) > 0
        self.scores = ndtri((self.counts.cumsum() - self.counts / 2) / self.counts.sum())
        self.keys = keys

    @property
    def is_discrete(self) -> bool:
        is_rating = has_few_levels(len(self.levels), self.counts.sum()) and self.is_exact.all()
        return self.type != "numeric" or bool(is_rating)

    def is_evidently_normal(self) -> bool:
        """Return whether the values lie too close to their normal scores for a transform to pay."""
        if not self.is_exact.all():
            return False
        covariance = np.cov(self.levels / abs(self.levels).max(), self.scores, aweights=self.counts)
        unexplained = 1 - covariance[0, 1] ** 2 / covariance.diagonal().prod()
        return bool(self.counts.sum() * unexplained < MAX_NORMAL_MISFIT)

    def compute_predictors(self, rows: Array) -> Array:
        """Return indicators if the column is nominal, else normal scores: (predictors, rows)."""
        keys = self.keys[rows]
        if self.type == "nominal":
            predictors = keys == np.delete(self.levels, self.counts.argmax())[:, None]
        else:
            predictors = self.scores.take(self.levels.searchsorted(keys), mode="clip")[None]
        return np.where(np.isnan(keys), np.nan, predictors)

    def find_point_mass(self, end: Literal[0, -1], required: bool = False) -> PointMass | None:
        """Return the smallest (`end=0`) or largest value if far more cells hold it than hold its
        neighbours, or if `required`."""
        step = 1 if end == 0 else -1
        levels, counts = self.levels[::step], self.counts[::step]
        neighbour_count = counts[1 : 1 + NEIGHBOUR_COUNT].mean()
        is_frequent = counts[0] >= max(MIN_POINT_MASS_COUNT, MIN_POINT_MASS_RATIO * neighbour_count)
        if not (self.is_exact[end] and (required or is_frequent)):
            return None
        return PointMass(float(levels[0]), float(levels[:2].mean()))


def _find_recoded_columns(
    columns: list[_Column], rows: Array, owners: Array, correlations: Array
) -> set[int]:
    """Return the indices of the discrete columns in each pair of which one determines the other.

    Thresholds on two latent normals agree only approximately, so such columns could be imputed with
    values that contradict each other. Indicators agree exactly. `correlations` are between
    predictors, and `owners` gives each predictor's column.
    """
    recoded: set[int] = set()
    pairs = owners[np.argwhere(abs(correlations) > MIN_RECODING_CORRELATION)]
    for first, second in np.unique(pairs, axis=0).tolist():
        if columns[first].is_discrete and columns[second].is_discrete:
            cells = np.c_[columns[first].keys[rows], columns[second].keys[rows]]
            cells = cells[~np.isnan(cells).any(axis=1)]
            combinations = np.unique(cells, axis=0)
            is_function = len(combinations) == len(np.unique(combinations[:, 0]))
            if is_function and len(cells) >= MIN_ROWS_PER_PREDICTOR * len(combinations):
                recoded |= {first, second}
    return recoded


def _correlate_pairwise(values: Array) -> Array:
    """Approximate the correlations of `values` (variables, rows) on pairwise complete rows."""
    observed = (~np.isnan(values)).astype(float)
    means = np.nansum(values, axis=1) / observed.sum(axis=1).clip(1)
    centred = np.nan_to_num(values - means[:, None])
    squares = centred**2 @ observed.T
    scales = np.sqrt(squares * squares.T)
    usable = (scales > 0) & (observed @ observed.T >= MIN_ROWS_PER_PREDICTOR)
    return np.divide(centred @ centred.T, scales, out=np.zeros_like(scales), where=usable)


def _select_continuous_margin(column: _Column, rows: Array, predictors: Array) -> ContinuousMargin:
    """`predictors` (predictors, len(rows)) are ordered from the strongest."""
    # Zeros are censored for every candidate, so that their likelihoods describe the same cells.
    floor = column.find_point_mass(0, required=column.levels[0] == 0)
    ceiling = column.find_point_mass(-1)
    candidates = _iterate_candidates(column, floor, ceiling)
    identity = next(candidates)
    if not (floor or ceiling) and column.is_evidently_normal():
        return identity
    return _compare_candidates(column, [identity, *candidates], rows, predictors)


def _compare_candidates(
    column: _Column, candidates: list[ContinuousMargin], rows: Array, predictors: Array
) -> ContinuousMargin:
    floor, ceiling = candidates[0].floor, candidates[0].ceiling
    used = ~np.isnan(column.lower[rows])
    if len(predictors):
        # Without its strongest predictor, a row's residual would pass for a heavy tail.
        predictable = used & ~np.isnan(predictors[0])
        used = predictable if 2 * predictable.sum() > used.sum() else used
    rows = rows[used]
    lower, upper = censor_point_masses(column.lower[rows], column.upper[rows], floor, ceiling)
    is_exact, weights = lower == upper, column.sample_weight[rows]
    if is_exact.sum() < MIN_ROWS_PER_PREDICTOR:
        return candidates[0]
    predictors = predictors[: is_exact.sum() // MIN_ROWS_PER_PREDICTOR - 1, used]
    means = np.nansum(predictors, axis=1) / (~np.isnan(predictors)).sum(axis=1).clip(1)
    design = np.c_[np.ones(len(rows)), np.nan_to_num(predictors.T - means)]

    values = np.where(np.isinf(lower), upper, lower)
    sides = np.isinf(lower).astype(int) - np.isinf(upper)
    responses = np.array([candidate.transform(values) for candidate in candidates])
    logliks = _fit_censored_regressions(responses, sides, design, weights)
    logliks += [
        each.compute_log_slopes(values[is_exact]) @ weights[is_exact] for each in candidates
    ]
    costs = np.array([*map(_count_parameters, candidates)])
    if np.isinf(column.lower).any() and candidates[0].transform(np.zeros(1))[0] > NEGLIGIBLE_SCORE:
        # Below a detection limit the margin extrapolates. An identity that reaches below zero there
        # biases the mean, so it is no safer a default than the logarithm.
        costs[[candidate.power == 1 for candidate in candidates]] += POWER_COSTS[0]
    penalties = np.log(weights.sum()) / 2 * costs
    best = candidates[np.nan_to_num(logliks - penalties, nan=-np.inf).argmax()]
    if best is candidates[0]:
        return ContinuousMargin(1, best.knots, best.scores, column.find_point_mass(0), ceiling)
    return best


def _count_parameters(margin: ContinuousMargin) -> float:
    return POWER_COSTS[margin.power] + KNOT_COST * (len(margin.knots) - 2)


def _iterate_candidates(
    column: _Column, floor: PointMass | None, ceiling: PointMass | None
) -> Iterator[ContinuousMargin]:
    """Yield the identity first, then powers if the column is positive, then polylines."""
    usable = column.is_exact.copy()
    usable[0] &= floor is None
    usable[-1] &= ceiling is None
    usable |= usable.sum() < 2
    levels, scores = column.levels[usable], column.scores[usable]

    def make_margin(power: float, targets: Array) -> ContinuousMargin:
        knots = np.unique(abs(scores - targets[:, None]).argmin(axis=1))
        knots = knots if len(knots) > 1 else np.array([0, -1])
        return ContinuousMargin(
            power, tuple(levels[knots].tolist()), tuple(scores[knots].tolist()), floor, ceiling
        )

    observed_count = column.counts.sum()
    reach = -ndtri(min(TAIL_ROWS / observed_count, MAX_TAIL_SHARE))
    ends = np.clip([-reach, reach], scores[0], scores[-1])
    is_positive = column.levels[0] >= 0 and levels[0] > 0
    powers = list(POWER_COSTS) if is_positive else [1]
    for power in powers:
        yield make_margin(power, ends)
    if observed_count >= MIN_SPLINE_ROWS:
        max_knots = int(min(MAX_SPLINE_KNOTS, observed_count ** (1 / 3) + 1))
        for knot_count, power in product(sorted({MIN_SPLINE_KNOTS, max_knots}), powers[:2]):
            yield make_margin(power, np.linspace(ends[0], ends[1], knot_count))


def _fit_censored_regressions(
    responses: Array, sides: Array, design: Array, weights: Array
) -> Array:
    """Return the maximised normal log-likelihood of each of `responses` (candidates, rows).

    `sides` (rows,) is 1 where the response is an upper bound, −1 a lower bound and 0 exact. In
    θ = (β, 1) / σ the log-likelihood is concave (Olsen 1978), so Newton's method needs few steps.
    """
    is_exact, roots = sides == 0, np.sqrt(weights)
    exact_count = weights[is_exact].sum()
    slopes = np.linalg.lstsq(design * roots[:, None], (responses * roots).T)[0].T
    variances = (responses - slopes @ design.T) ** 2 @ weights / weights.sum()
    theta = np.c_[slopes, np.ones(len(slopes))] / np.sqrt(variances + 1e-12)[:, None]
    terms = np.dstack([np.broadcast_to(-design, (len(responses), *design.shape)), responses])
    for _ in range(0 if is_exact.all() else NEWTON_ITERATIONS):
        residuals = np.matvec(terms, theta)
        hazards = np.exp(-(residuals**2) / 2 - log_ndtr(sides * residuals)) / np.sqrt(2 * np.pi)
        gradients = np.vecmat(weights * np.where(is_exact, -residuals, sides * hazards), terms)
        curvatures = weights * np.where(is_exact, 1, hazards * (hazards + sides * residuals))
        hessians = (terms.mT * curvatures[:, None]) @ terms + 1e-8 * np.eye(theta.shape[1])
        gradients[:, -1] += exact_count / theta[:, -1]
        hessians[:, -1, -1] += exact_count / theta[:, -1] ** 2
        theta = theta + np.linalg.solve(hessians, gradients[..., None])[..., 0]
    residuals = np.matvec(terms, theta)
    log_terms = -(residuals**2) / 2
    log_terms[:, ~is_exact] = log_ndtr((sides * residuals)[:, ~is_exact])
    return log_terms @ weights + exact_count * np.log(theta[:, -1])
