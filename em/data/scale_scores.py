"""Scale scores: the mean of several items, some of them reversed."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from em.data.series import HEAD_ROW_COUNT, is_numeric
from em.data.table import Table, cache_per_table
from em.errors import DataError
from em.rating_scales import rank_answers
from em.text import format_list

_MIN_ANSWERED_FRACTION = 0.5
_MIN_SUGGESTED_ITEMS = 3


@dataclass(frozen=True)
class ScaleScore:
    """A new column: the mean of the answered `items`, where at least half are answered.

    Attributes:
        reversed_items: The items that are scored as low + high - value.
        ends: The scale's (low, high). If None, the smallest and largest answer to any item.
        levels: For items in words, the answers from low to high, scored from 1. If empty,
            they are ranked by `rank_answers`.
    """

    name: str
    items: tuple[str, ...]
    reversed_items: tuple[str, ...] = ()
    ends: tuple[float, float] | None = None
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        text = f"“{self.name}” is the mean of {format_list(self.items, len(self.items))}"
        if not self.reversed_items:
            return text
        return f"{text}, with {format_list(self.reversed_items, len(self.items))} reversed"

    def resolve(self, frame: pd.DataFrame) -> ScaleScore:
        """Return the score with `levels` and `ends` taken from `frame`, so new rows score alike."""
        if not self.items or not set(self.reversed_items) <= set(self.items):
            message = f"“{self.name}” needs items, and can reverse only items of its own."
            raise DataError(message, parameter="scale_scores")
        score = self
        text_items = [name for name in self.items if not is_numeric(frame[name])]
        if text_items and not self.levels:
            answers = pd.concat([frame[name] for name in text_items]).dropna().astype("str")
            score = replace(self, levels=tuple(rank_answers(answers.unique().tolist())))
            if not score.levels:
                raise DataError(
                    f"The answers in {format_list(text_items)} have no known order, so they "
                    f"cannot be averaged into “{self.name}”. Export them as numbers.",
                    parameter="scale_scores",
                )
        if score.ends is None:
            values = score._get_item_values(frame)
            score = replace(score, ends=(float(values.min().min()), float(values.max().max())))
        return score

    def compute(self, frame: pd.DataFrame) -> pd.Series:
        """Return the score of each row of `frame`."""
        values = self.get_keyed_items(frame)
        return values.mean(axis=1).where(values.notna().mean(axis=1) >= _MIN_ANSWERED_FRACTION)

    def get_keyed_items(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the items as numbers, with `reversed_items` reversed."""
        score = self.resolve(frame)
        assert score.ends is not None
        values, reversed_items = score._get_item_values(frame), list(self.reversed_items)
        values[reversed_items] = sum(score.ends) - values[reversed_items]
        return values

    def _get_item_values(self, frame: pd.DataFrame) -> pd.DataFrame:
        ranks = {level.casefold(): rank for rank, level in enumerate(self.levels, 1)}
        columns = {
            name: frame[name]
            if is_numeric(frame[name])
            else frame[name].astype("str").str.casefold().map(ranks)
            for name in self.items
        }
        return pd.DataFrame(columns, dtype=float)


def compute_cronbach_alpha(items: pd.DataFrame) -> float:
    """Return k/(k-1) · (1 - tr(C)/sum(C)), with C the pairwise covariance matrix of k `items`."""
    covariance, item_count = items.cov().to_numpy(), items.shape[1]
    if item_count < 2 or not covariance.sum() > 0:
        return np.nan
    return float(item_count / (item_count - 1) * (1 - np.trace(covariance) / covariance.sum()))


def suggest_reversed_items(frame: pd.DataFrame, items: tuple[str, ...]) -> tuple[str, ...]:
    """Return the items that oppose the majority on the first principal component."""
    values = ScaleScore("the score", items).get_keyed_items(frame.head(HEAD_ROW_COUNT))
    loadings = np.linalg.eigh(values.corr().fillna(0).to_numpy()).eigenvectors[:, -1]
    loadings *= np.sign(np.sign(loadings).sum()) or np.sign(loadings[0])
    return tuple(name for name, loading in zip(items, loadings, strict=True) if loading < 0)


@cache_per_table
def suggest_scale_scores(table: Table, /) -> list[ScaleScore]:
    """Return a score for each set of ratings that share a stem, as in A1 to A5 or `Mood: calm`."""
    items_by_stem = defaultdict(list)
    for name, kind in table.kinds.items():
        match = re.fullmatch(r"(.+): .+|(.*?[^\W_])[ _.-]?\d+_?[rR]?", name)
        if match and kind == "rating" and not table.get_metadata(name).exclusion_reason:
            items_by_stem[match[1] or match[2]].append(name)
    return [
        ScaleScore(f"{stem} score", tuple(items), suggest_reversed_items(table.frame, tuple(items)))
        for stem, items in items_by_stem.items()
        if len(items) >= _MIN_SUGGESTED_ITEMS and f"{stem} score" not in table.frame
    ]
