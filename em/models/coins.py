"""`CoinMixture`: each row's successes come from one of k coins, which was not recorded."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import pandas as pd

from em.engine.cells import describe_column, parse_counts, raise_for_invalid_cells
from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.engine.params import Params
from em.errors import DataError
from em.models.beta_binomial import BetaBinomial
from em.models.binomial import Binomial, TrialDistribution
from em.models.mixing import ConstantWeights, MixingModel
from em.models.mixture import MixtureModel
from em.models.rates import round_vanishing_rates
from em.models.registry import register_model


@register_model
@dataclass(frozen=True)
class CoinMixture(MixtureModel):
    """`k` coins, for two columns: the successes and the trials.

    Attributes:
        equal_weights: Whether each mixing weight is held at 1 / k.
        overdispersed: Whether the probability also varies from row to row within each group, so
            that the components are beta-binomial.
    """

    title = "a binomial mixture"
    group_noun = "coin"

    k: int = 2
    equal_weights: bool = False
    overdispersed: bool = False

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        if fit_input.frame.shape[1] != 2:
            message = "Coins need two columns: the heads, then the tosses."
            raise DataError(message, parameter="data")
        return super().encode_data(fit_input)

    def validate(self, frame: pd.DataFrame) -> None:
        successes, trials = (column for _, column in frame.items())
        advice = (
            f"That is more than the total in {describe_column(trials.name)}. Correct one of them."
        )
        raise_for_invalid_cells(parse_counts(successes) > parse_counts(trials), successes, advice)

    def make_distribution(self, encoding: Encoding) -> TrialDistribution[Any]:
        return BetaBinomial() if self.overdispersed else Binomial()

    def make_mixing_model(self, encoding: Encoding) -> MixingModel:
        if self.equal_weights and encoding.design:
            message = "Covariates change the shares, so they cannot be held equal."
            raise DataError(message, parameter="equal_weights")
        return ConstantWeights(True) if self.equal_weights else super().make_mixing_model(encoding)

    def to_public(self, params: Params) -> Params:
        return round_vanishing_rates(params, "p")

    def describe_options(self) -> list[str]:
        options = {
            "equal shares": self.equal_weights,
            "beta-distributed rates (beta-binomial)": self.overdispersed,
        }
        return [phrase for phrase, is_chosen in options.items() if is_chosen]

    def make_group_names(self, count: int) -> list[str]:
        if count > len(ascii_uppercase):
            return super().make_group_names(count)
        return [f"Coin {letter}" for letter in ascii_uppercase[:count]]
