"""The choice of states for a series of low counts, among Poisson and negative binomial chains."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from em.engine.params import Array
from em.engine.prepare import prepare_data
from em.engine.progress import Progress
from em.inference.series.chain_scoring import ChainFit, fit_from_paths
from em.inference.series.structure_search import MAX_AUTOMATIC_STATES
from em.models.hidden_markov import COUNT_EMISSIONS, HiddenMarkov
from em.models.markov_chain import MarkovChain
from em.models.segmentations import propose_level_paths


class CountCandidate(NamedTuple):
    model: HiddenMarkov
    fit: ChainFit


def search_count_states(
    counts: pd.DataFrame, is_first: Array, state_count: int | None, progress: Progress
) -> list[CountCandidate]:
    """Return the sound fits to one complete column of `counts`, with the best first.

    `is_first` (steps,) marks where each series begins. If `state_count` is given, the best has
    that many states, and the result is empty if there is no such fit.
    """
    roots = np.sqrt(counts.to_numpy().T + 3 / 8)
    no_design = np.empty((0, len(counts)))
    candidates = []
    for emission in COUNT_EMISSIONS:
        model = HiddenMarkov(1, emission)
        chain = prepare_data(model, counts, sequences=is_first.cumsum(), keep_wild=True).problem
        assert isinstance(chain, MarkovChain)
        paths, previous_criterion = [np.zeros(len(counts), int)], np.inf
        for k in range(1, (state_count or MAX_AUTOMATIC_STATES) + 1):
            progress(1, "Trying states of counts")
            fit = fit_from_paths(chain.with_k(k), paths, requires_memory=state_count is None)
            if fit is None:
                break
            candidates.append(CountCandidate(model.with_options(k=k), fit))
            if fit.criterion > previous_criterion and state_count is None:
                break
            paths = propose_level_paths(roots, no_design, is_first, fit.path, k + 1)
            previous_criterion = fit.criterion
    candidates.sort(key=lambda each: (state_count not in (None, each.model.k), each.fit.criterion))
    return candidates if candidates and state_count in (None, candidates[0].model.k) else []
