"""The recursions over time of a hidden Markov chain.

`order` (steps,) lists the row indices in time order, sequence by sequence, and `is_first` (steps,)
marks the positions in `order` at which a sequence begins.
"""

import numpy as np

from em.engine.compilation import Kernel
from em.engine.params import Array

# Added to every probability, so that no sequence has likelihood zero and no divisor is zero.
MIN_PROBABILITY = 1e-60
# The forward pass rescales only below this total, because each step would wait for the division.
RESCALE_THRESHOLD = 1e-20


@Kernel
def run_forward_backward(
    start: Array,
    transitions: Array,
    states: Array,
    pairs: Array | None,
    order: Array,
    is_first: Array,
) -> tuple[Array, Array, Array]:
    """Overwrite densities with posterior probabilities.

    The forward pass keeps a multiple of P(state | data so far). The backward pass reweights those,
    in which the multiple cancels, so nothing underflows however long the series is.

    Args:
        start: Initial probabilities (runs, k).
        transitions: P(next state | state), shape (runs, k, k).
        states: Densities (runs, k, rows), replaced by P(state | all data).
        pairs: None, or further factors (runs, k, k, rows) of the densities that depend on the
            previous state (axis 1), replaced by P(previous state, state | all data). The first
            row of a sequence is neither read nor written.
        order: See the module docstring.
        is_first: See the module docstring.

    Returns:
        The log-likelihoods (runs,), expected initial states (runs, k) and expected transition
        counts (runs, k, k).
    """
    run_count, k, _ = states.shape
    step_count = len(order)
    logliks, initial_counts = np.zeros(run_count), np.zeros((run_count, k))
    transition_counts = np.full((run_count, k, k), 1e-300)
    predicted, ratio = np.empty((step_count, k)), np.empty(k)
    for run in range(run_count):
        transition, probability = transitions[run] + MIN_PROBABILITY, states[run]
        for t in range(step_count):
            row, total = order[t], 0.0
            for j in range(k):
                if is_first[t]:
                    prior = start[run, j] + MIN_PROBABILITY
                else:
                    prior = 0.0
                    for i in range(k):
                        factor = transition[i, j]
                        if pairs is not None:
                            factor *= pairs[run, i, j, row]
                        prior += probability[i, order[t - 1]] * factor
                predicted[t, j] = prior
                probability[j, row] *= prior
                total += probability[j, row]
            if not total > RESCALE_THRESHOLD or t == step_count - 1 or is_first[t + 1]:
                logliks[run] += np.log(total)
                for j in range(k):
                    probability[j, row] /= total

        for t in range(step_count - 1, -1, -1):
            row = order[t]
            if is_first[t]:
                for j in range(k):
                    initial_counts[run, j] += probability[j, row]
                continue
            for j in range(k):
                ratio[j] = probability[j, row] * (1 / predicted[t, j])
            for i in range(k):
                filtered, smoothed = probability[i, order[t - 1]], 0.0
                for j in range(k):
                    joint = filtered * transition[i, j] * ratio[j]
                    if pairs is not None:
                        joint *= pairs[run, i, j, row]
                        pairs[run, i, j, row] = joint
                    transition_counts[run, i, j] += joint
                    smoothed += joint
                probability[i, order[t - 1]] = smoothed
    return logliks, initial_counts, transition_counts


@Kernel
def run_viterbi(
    start: Array, transitions: Array, log_densities: Array, order: Array, is_first: Array
) -> Array:
    """Return the state (rows,) of each row on the most likely path.

    `start` (k,) and `transitions` (k, k) are one run's. `log_densities` is (k or 1, k, rows), by
    previous state and state.
    """
    previous_count, k, row_count = log_densities.shape
    step_count = len(order)
    log_transitions = np.log(transitions + MIN_PROBABILITY)
    best, predecessor = np.full((step_count, k), -np.inf), np.zeros((step_count, k), np.int8)
    for t in range(step_count):
        for j in range(k):
            if is_first[t]:
                best[t, j] = np.log(start[j] + MIN_PROBABILITY) + log_densities[0, j, order[t]]
                continue
            for i in range(k):
                log_density = log_densities[min(i, previous_count - 1), j, order[t]]
                score = best[t - 1, i] + log_transitions[i, j] + log_density
                if score > best[t, j]:
                    best[t, j], predecessor[t, j] = score, i
    path = np.zeros(row_count, np.int64)
    for t in range(step_count - 1, -1, -1):
        is_last = t == step_count - 1 or is_first[t + 1]
        path[order[t]] = best[t].argmax() if is_last else predecessor[t + 1, path[order[t + 1]]]
    return path


@Kernel
def draw_paths(start: Array, transitions: Array, uniform: Array, is_first: Array) -> Array:
    """Return random paths (count, steps), one for each row of `uniform` (count, steps)."""
    paths = np.zeros(uniform.shape, np.int64)
    for path in range(len(paths)):
        state = 0
        for t in range(len(is_first)):
            probabilities = start if is_first[t] else transitions[state]
            state, remainder = 0, uniform[path, t] - probabilities[0]
            while remainder >= 0 and state < len(probabilities) - 1:
                state += 1
                remainder -= probabilities[state]
            paths[path, t] = state
    return paths
