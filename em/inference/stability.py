"""How well each group survives resampling (Hennig's clusterwise Jaccard bootstrap)."""

from dataclasses import replace

import numpy as np

from em.engine.params import Array, Params
from em.engine.progress import Progress
from em.engine.result import Fit
from em.engine.seeds import make_rng
from em.engine.threads import numerical_context
from em.inference.fit_cache import cache_per_fit
from em.inference.replicates import fit_bootstrap_replicates
from em.inference.row_sample import sample_fitted_rows
from em.inference.uncertainty import prepare_bootstrap
from em.preprocessing.redundancy import count_pairs

REPLICATE_COUNT = 30
MAX_ROWS = 6000


@cache_per_fit
@numerical_context()
def estimate_stability(fit: Fit, progress: Progress) -> Array:
    """Return each group's mean Jaccard similarity (groups,) to its best match in bootstrap refits.

    The refits start at the estimate. A table of more than MAX_ROWS distinct rows is refitted on a
    sample, which understates its stability. Raises DataError if most refits are degenerate.
    """
    resampled = prepare_bootstrap(fit)
    if fit.problem.subsample().n_rows < 0.99 * fit.n_rows:
        resampled = replace(fit, prepared=replace(fit.prepared, problem=fit.problem.subsample()))
    replicates = fit_bootstrap_replicates(resampled, REPLICATE_COUNT, make_rng(fit.seed), progress)
    sample = sample_fitted_rows(fit, MAX_ROWS)

    def assign_groups(params: Params) -> Array:
        return fit.sum_by_group(sample.problem.compute_responsibilities(params)).argmax(axis=1)

    labels, shape = assign_groups(fit.working_params), (fit.group_count, fit.group_count)
    similarities = []
    for index in range(replicates.runs):
        shared = count_pairs(labels, assign_groups(replicates.take([index])), shape, sample.weights)
        union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        similarities.append((shared / np.where(union > 0, union, 1)).max(axis=1))
    return np.mean(similarities, axis=0)
