"""Latent classes: a mixture of categorical columns that are independent within a class."""

from dataclasses import dataclass

from em.engine.encoding import Encoding
from em.engine.model import EncodedData, FitInput
from em.models.categorical import Categorical
from em.models.mixture import MixtureModel
from em.models.ordinal import Ordinal, list_rating_columns
from em.models.registry import register_model
from em.preprocessing.categories import encode_categorical_columns


@register_model
@dataclass(frozen=True)
class LatentClasses(MixtureModel):
    """`k` classes for categorical columns. `probabilities` is (k, columns, categories), 0-padded.

    With `ordinal`, the classes differ only by a shift in each column of ordered answers.
    """

    title = "a latent class model"
    group_noun = "class"

    k: int = 2
    ordinal: bool = False

    def encode_data(self, fit_input: FitInput) -> EncodedData:
        return encode_categorical_columns(fit_input)

    def make_distribution(self, encoding: Encoding) -> Categorical:
        rating_columns = list_rating_columns(encoding) if self.ordinal else []
        return Ordinal(encoding, rating_columns) if rating_columns else Categorical(encoding)

    def describe_options(self) -> list[str]:
        return ["an adjacent-category logit for each rating"] if self.ordinal else []
