"""What a hidden Markov fit says about its states and switches. Rows are in the input's order."""

from typing import NamedTuple

import numpy as np

from em.engine.domains import BOUND_TOLERANCE
from em.engine.params import Array
from em.engine.result import Fit
from em.engine.threads import numerical_context
from em.errors import DataError
from em.formatting import format_percent
from em.models.markov_chain import MarkovChain

INTERVAL_TAIL = 0.025
MIN_SHOWN_PROBABILITY = 0.001


class Switch(NamedTuple):
    """A change of state on the most likely path.

    Attributes:
        row: The first row of the new state.
        probability: P(the new state begins at exactly `row` | data).
        earliest_row, latest_row: The ends of a 95% interval for `row`, which stops at the
            neighbouring switches.
    """

    row: int
    source: int
    target: int
    probability: float
    earliest_row: int
    latest_row: int


def most_likely_path(fit: Fit) -> Array:
    """Return the state (rows,) of each row along the single most likely path (Viterbi)."""
    get_chain(fit)
    return fit.labels.copy()


def find_switches(fit: Fit) -> Array:
    """Return the rows at which that path enters a new state within a sequence, in time order."""
    return get_chain(fit).time_order[_find_switch_steps(fit)]


def date_switches(fit: Fit, max_count: int | None = None) -> list[Switch]:
    """Return the first `max_count` switches with the uncertainty of their times.

    Near an isolated switch, P(state at t is the new one) is the distribution function of its time.
    """
    chain, steps = get_chain(fit), _find_switch_steps(fit)
    rows = chain.time_order
    path, memberships = fit.labels[rows], fit.memberships[rows]
    boundaries = np.union1d(steps, [*np.flatnonzero(chain.is_first), len(rows)])
    switches = []
    for step in steps[:max_count]:
        index = boundaries.searchsorted(step)
        begin, end = boundaries[index - 1], boundaries[index + 1]
        source, target = int(path[step - 1]), int(path[step])
        cumulative = memberships[:, target]
        before = np.flatnonzero(cumulative[begin:step] < INTERVAL_TAIL)
        after = np.flatnonzero(cumulative[step:end] > 1 - INTERVAL_TAIL)
        earliest = begin + (before[-1] if len(before) else 0) + 1
        latest = step + after[0] if len(after) else end - 1
        probability = max(0.0, float(cumulative[step] - cumulative[step - 1]))
        switches.append(
            Switch(int(rows[step]), source, target, probability, *rows[[earliest, latest]].tolist())
        )
    return switches


@numerical_context()
def compute_mean_durations(fit: Fit) -> Array:
    """Return the mean number of steps (k,) that each state lasts; infinite if it is never left."""
    exit_probabilities = 1 - get_transitions(fit).diagonal()
    return np.where(exit_probabilities < BOUND_TOLERANCE, np.inf, 1 / exit_probabilities)


def predict_next_state(fit: Fit) -> tuple[Array, Array]:
    """Return each sequence's last row (sequences,), and P(state of the next row) (sequences, k)."""
    chain = get_chain(fit)
    last_rows = chain.time_order[np.roll(chain.is_first, -1)]
    return last_rows, fit.memberships[last_rows] @ get_transitions(fit)


def format_transition(probability: float) -> str:
    """Return a percentage that reads 0% or 100% only for an estimate on its bound."""
    margin = min(probability, 1 - probability)
    if BOUND_TOLERANCE < margin < MIN_SHOWN_PROBABILITY:
        return (
            f"<{MIN_SHOWN_PROBABILITY:.1%}"
            if probability < 0.5
            else f">{1 - MIN_SHOWN_PROBABILITY:.1%}"
        )
    return format_percent(probability)


def get_transitions(fit: Fit) -> Array:
    """Return P(next state | state), shape (k, k)."""
    return get_chain(fit).get_transitions(fit.working_params)[0]


def get_chain(fit: Fit) -> MarkovChain:
    chain = fit.prepared.all_rows
    if not isinstance(chain, MarkovChain):
        raise DataError("This needs a hidden Markov fit.", parameter="fit")
    return chain


def _find_switch_steps(fit: Fit) -> Array:
    chain = get_chain(fit)
    path = fit.labels[chain.time_order]
    return np.flatnonzero((np.diff(path, prepend=-1) != 0) & ~chain.is_first)
