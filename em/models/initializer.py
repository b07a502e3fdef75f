"""Starts and neighbouring solutions for a mixture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from em.engine.params import Params, concatenate_params
from em.engine.problem import Initializer
from em.models import initialization, split_merge
from em.models.mixing import MixingModel

if TYPE_CHECKING:
    from em.models.mixture import Mixture


@dataclass(frozen=True, eq=False)
class MixtureInitializer(Initializer):
    """Starts are made for `mixture`, which has constant weights, and completed by `mixing`."""

    mixture: Mixture
    mixing: MixingModel

    def make_starts(self, count: int, rng: Generator) -> Params:
        mixture = self.mixture
        components = initialization.initialize_diversely(
            mixture.distribution, mixture.rows, mixture.tables, count, mixture.k, rng
        )
        return self._add_equal_weights(components)

    def make_naive_start(self, rng: Generator) -> Params:
        mixture = self.mixture
        components = initialization.initialize_randomly(
            mixture.distribution, mixture.rows, mixture.k, rng
        )
        return self._add_equal_weights(components)

    def add_component(self, smaller: Params, rng: Generator) -> Params:
        k = self.mixture.k
        added = self.mixture.with_k(1).initializer.make_starts(smaller.runs, rng)
        weights = np.c_[smaller.weights * (k - 1), added.weights] / k
        start = concatenate_params([self._drop_covariates(smaller), added], axis=1)
        return self.mixing.initialize(self.mixture.step(start.replace(weights=weights))[1])

    def propose_splits(self, smaller: Params, count: int, rng: Generator) -> Params:
        solution = self._drop_covariates(smaller)
        mixture = self._get_mixture_of(solution)
        added_count = self.mixture.k - mixture.k
        splits = split_merge.propose_splits(mixture, solution, added_count, count, rng)
        return self.mixing.initialize(splits)

    def propose_merges(self, larger: Params, count: int) -> Params:
        solution = self._drop_covariates(larger)
        merges = split_merge.propose_merges(self._get_mixture_of(solution), solution, count)
        return self.mixing.initialize(merges)

    def propose_moves(self, params: Params, count: int, rng: Generator) -> Params:
        solution = self._drop_covariates(params)
        moves = split_merge.propose_split_merge(self.mixture, solution, count, rng)
        # Pieces of different fits need not share a tied covariance, but their M-step does.
        return self.mixing.initialize(self.mixture.step(moves)[1])

    def propose_rare_components(self, params: Params, rng: Generator) -> Params:
        solution = self._drop_covariates(params)
        mixture = self._get_mixture_of(solution)
        is_added = mixture.k < self.mixture.k
        proposals = split_merge.propose_rare_components(mixture, solution, is_added, rng)
        return self.mixing.initialize(proposals)

    def _get_mixture_of(self, solution: Params) -> Mixture:
        return self.mixture.with_k(solution.weights.shape[1])

    def _add_equal_weights(self, components: Params) -> Params:
        weights = np.full((components.runs, self.mixture.k), 1 / self.mixture.k)
        return self.mixing.initialize(Params(weights=weights) | components)

    def _drop_covariates(self, params: Params) -> Params:
        return params.only(self.mixture.layout)
