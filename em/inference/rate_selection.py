"""The choice between groups with fixed rates and populations whose rate varies from row to row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import chdtrc, logsumexp

from em.engine.model import Model
from em.engine.params import Array
from em.engine.progress import Progress, scale_progress
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.inference.model_search import search_models
from em.inference.model_selection import Choice
from em.limits import MAX_GROUPS
from em.models.mixture import Mixture
from em.models.rates import RateDistribution

FIRST_FIXED_LIMIT = 6
MIN_RATE_DIFFERENCE = 0.1
SIGNIFICANCE_LEVEL = 0.001
VALLEY_GRID_SIZE = 200
MAX_VALLEY_HEIGHT = 0.75  # relative to the lower of the two peaks


def compare_rate_models(
    fixed: Model | None,
    varying: Model | None,
    group_count: int | None,
    arguments: Mapping[str, Any],
    progress: Progress,
) -> dict[bool, Choice]:
    """Return the fits of each given model, by whether its rate varies.

    Args:
        fixed: A binomial or Poisson mixture.
        varying: The same with `overdispersed=True`.
        group_count: The number of groups, or None to sweep.
        arguments: The data and options that `search_models` takes.
        progress: As for `search_models`.
    """
    ks = [group_count] if group_count else None
    choices: dict[bool, Choice] = {}

    def search(model: Model, max_k: int, begin: float, end: float) -> Choice:
        stage = scale_progress(progress, begin, end)
        return search_models([model], ks=ks, max_k=max_k, progress=stage, **arguments).to_choice()

    if fixed is None or varying is None:
        model = fixed or varying
        assert model is not None
        return {fixed is None: search(model, MAX_GROUPS, 0, 1)}
    # Fixed rates go on mimicking a varying one up to dozens of groups, so they get a first limit.
    limit = group_count or FIRST_FIXED_LIMIT
    choices[False] = search(fixed, limit, 0, 0.4)
    fixed_count = choices[False].best.model.k
    try:
        choices[True] = search(
            varying, fixed_count if fixed_count < limit else MAX_GROUPS, 0.4, 0.9
        )
    except DataError:  # The rows have too few trials to show a spread.
        return choices
    if (
        not group_count
        and fixed_count == limit
        and _may_overtake(choices[False], choices[True].best)
    ):
        choices[False] = search(fixed, MAX_GROUPS, 0.9, 1)
    return choices


def _may_overtake(fixed: Choice, varying: Fit) -> bool:
    """Return whether more groups with fixed rates could beat `varying`: it has nearly as many, or
    one more gain like the last would do."""
    best = fixed.best
    previous = fixed.fits.get(best.model.k - 1, best)
    return 2 * varying.model.k > best.model.k or 2 * best.bic - previous.bic < varying.bic


def do_rates_differ(successes: Array, trials: Array) -> bool:
    """Return whether `successes / trials` differ by a χ² test, and by enough to matter."""
    rates, pooled = successes / trials, successes.sum() / trials.sum()
    if np.ptp(rates) < MIN_RATE_DIFFERENCE:
        return False
    statistic = trials @ np.square(rates - pooled) / (pooled * (1 - pooled))
    return bool(chdtrc(len(rates) - 1, statistic) < SIGNIFICANCE_LEVEL)


def get_rate_distribution(fit: Fit) -> RateDistribution:
    problem = fit.problem
    assert isinstance(problem, Mixture) and isinstance(problem.distribution, RateDistribution)
    return problem.distribution


def split_rate_columns(fit: Fit) -> tuple[Array, Array]:
    """Return the counts and denominators (rows,) of `fit`. Without a second column, the
    denominators are 1."""
    values = fit.transform(fit.data).T
    return values[0], values[1] if len(values) == 2 else np.ones(len(fit.data))


@numerical_context()
def compute_shrunken_rates(fit: Fit) -> Array:
    """Return each row's posterior mean rate (rows,); NaN for a row that was not fitted."""
    distribution, params = get_rate_distribution(fit), fit.working_params
    by_component = distribution.compute_posterior_rates(params.take(0), *split_rate_columns(fit))
    rates = np.vecdot(fit.prepared.all_rows.compute_responsibilities(params), by_component.T)
    rates[fit.set_aside] = rates[fit.empty_rows] = np.nan
    return rates


@numerical_context()
def merge_unseparated_components(fit: Fit) -> Fit:
    """Return `fit` with neighbouring components in one group where the density of the true rates
    has no valley between them. Two gamma or beta curves often only mimic one of another shape."""
    distribution, params = get_rate_distribution(fit), fit.working_params.take(0)
    rates = distribution.get_rates(params).clip(1e-100)
    # Each component's true rates, as the log-normal with the same mean and variance.
    variances = np.log1p(distribution.compute_rate_variances(params) / rates**2).clip(1e-12)
    centres = np.log(rates) - variances / 2
    log_peaks = np.log(fit.mixing_weights + 1e-300) - np.log(variances) / 2
    groups = [0]
    for lower in range(fit.model.k - 1):
        grid = np.linspace(centres[lower], centres[lower + 1], VALLEY_GRID_SIZE)[:, None]
        heights = logsumexp(log_peaks - (grid - centres) ** 2 / (2 * variances), axis=1)
        peaks = np.minimum(
            np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
        )
        groups.append(groups[-1] + bool((heights - peaks).min() < np.log(MAX_VALLEY_HEIGHT)))
    return fit.with_groups(groups)


@numerical_context()
def compute_rate_range(fit: Fit, coverage: float) -> Array:
    """Return the central interval (2,) that holds `coverage` of all rows' true rates."""
    levels = (np.arange(1000) + 0.5) / 1000
    quantiles = get_rate_distribution(fit).compute_rate_quantiles(
        fit.working_params.take(0), levels
    )
    weights = np.repeat(fit.mixing_weights, len(levels))
    ends = [(1 - coverage) / 2, (1 + coverage) / 2]
    return np.quantile(quantiles.ravel(), ends, weights=weights, method="inverted_cdf")
