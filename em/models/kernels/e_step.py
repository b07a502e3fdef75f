"""The E-step of every mixture, block by block. No array of rows × components ever exists."""

from collections.abc import Sequence

import numpy as np

from em.engine.params import Array
from em.engine.threads import map_in_threads
from em.models.distribution import BlockEvaluator, Terms
from em.models.kernels.posterior import run_softmax
from em.models.kernels.rows import Block, BlockIndex, Rows

TASK_CELLS = 2**16  # runs × components × rows that one task holds in cache
MIN_THREADED_COST = 6e5  # nanoseconds of work that repay starting a thread


def run_e_step[T: Terms](
    evaluator: BlockEvaluator[T], terms: T, rows: Rows, tables: Array | None
) -> tuple[Array, Array]:
    """Return each run's log-likelihood (runs,) and sufficient statistics (runs, k, any).

    `tables` (runs,) gives each run's table, if `rows` is a stack.
    """
    run_count, k = terms.log_weights.shape
    parts = rows.parts
    if run_count * k * rows.count * (1 if len(parts) == 1 else len(rows.values[0])) <= TASK_CELLS:
        loglik, sums = run_block_e_step(evaluator, terms, rows.get_block(parts[0], tables))
        for part in parts[1:]:
            block_loglik, block_sums = run_block_e_step(
                evaluator, terms, rows.get_block(part, tables)
            )
            loglik, sums = loglik + block_loglik, sums + block_sums
        return loglik, sums

    def run_tasks(tasks: Sequence[tuple[BlockIndex, slice]]) -> tuple[Array, Array]:
        loglik, sums = np.zeros(run_count), None
        for part, runs in tasks:
            block = rows.get_block(part, None if tables is None else tables[runs])
            task_terms = terms if runs.stop - runs.start >= run_count else terms.take(runs)
            block_loglik, block_sums = run_block_e_step(evaluator, task_terms, block)
            if sums is None:
                sums = np.zeros((run_count, *block_sums.shape[1:]))
            loglik[runs] += block_loglik
            sums[runs] += block_sums
        assert sums is not None
        return loglik, sums

    tasks = []
    for part in parts:
        if part.gaps and rows.has_correlations:
            size = max(1, TASK_CELLS // (k * part.size * rows.values.shape[1]))
        else:
            # With many features, runs that share them are worth more than a small footprint.
            size = max(1, TASK_CELLS // (k * part.size), rows.feature_count // (2 * k))
        tasks += [(part, slice(begin, begin + size)) for begin in range(0, run_count, size)]
    is_large = run_count * estimate_cost(rows, k) > MIN_THREADED_COST
    logliks, all_sums = zip(*map_in_threads(run_tasks, tasks, is_large), strict=True)
    return sum(logliks[1:], logliks[0]), sum(all_sums[1:], all_sums[0])


def run_block_e_step[T: Terms](
    evaluator: BlockEvaluator[T], terms: T, block: Block
) -> tuple[Array, Array]:
    weights = block.part.unit_weights if block.weights is None else block.weights
    if form := evaluator.linearize(terms, block):
        return form.run_e_step(weights)
    log_joint, compute_statistics = evaluator.evaluate(terms, block)
    responsibilities, row_logliks = compute_responsibilities(log_joint, weights)
    return np.vecdot(row_logliks, weights), compute_statistics(responsibilities)


def compute_responsibilities(log_joint: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the responsibilities (runs, k, rows) times the row `weights` (runs or 1, rows), and
    each row's log Σₖ joint (runs, rows). `log_joint` may be overwritten."""
    joint = np.require(log_joint, float, ("C", "W"))
    if weights is not None and len(weights) == 1:
        return joint, run_softmax(joint, np.ascontiguousarray(weights[0]))
    row_logliks = run_softmax(joint, np.ones(joint.shape[-1]))
    return joint if weights is None else joint * weights[:, None], row_logliks


def estimate_cost(rows: Rows, k: int) -> float:
    """Return the approximate nanoseconds of one run's E-step with `k` components."""
    d = rows.values.shape[1]
    total = 0.0
    for part in rows.parts:
        cell_cost = 2 + rows.feature_count / 8
        if part.gaps and rows.has_correlations:
            m, pattern_count = part.gaps.columns.shape
            cell_cost += 5 * d + 4 * m * m + (8 + m) * m * m * pattern_count / part.size
        total += part.size * (4 + k * cell_cost)
    return total
