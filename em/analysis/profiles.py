"""What sets each group apart, read from the columns' marginals."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from em.engine.cells import SCALES, format_category
from em.engine.marginals import CategoricalMarginal, Marginal, NumericMarginal
from em.engine.params import Array
from em.engine.predictor import Predictor
from em.formatting import format_distinctly, format_percent, format_to_precision, quote_name
from em.text import format_list, make_unique_name, truncate, truncate_distinctly

MIN_MEAN_DIFFERENCE = 0.5  # in standard deviations within groups
MIN_OBSERVED_FRACTION = 0.25
MIN_SD_RATIO = 1.25
MAX_NAME_TRAITS, MAX_NAME_PART_LENGTH = 2, 24
CENTRE_LEVEL = "about"  # Where words for levels run out, the centre itself is given.
MAX_CONTRAST_ROUNDS = 3
LEVEL_BOUNDS = (0.25, 0.75)  # of the range of the groups' means


class Trait(NamedTuple):
    """How one group differs from the others in one column.

    `strength` is a standardized difference, `level` is "low", "middling", "high" or a category,
    and `value` is the group's centre, or its probability of that category.
    """

    strength: float
    column: Hashable
    level: str
    value: str
    is_categorical: bool = False

    def format_name(self, label: str) -> str:
        """Return the trait in a few words, with `label` for its column."""
        if self.is_categorical:
            return f"{label}: {truncate(self.level, MAX_NAME_PART_LENGTH)}"
        if self.level == CENTRE_LEVEL:
            return f"{label} {self.level} {self.value}"
        return f"{self.level} {label}"

    def format_phrase(self) -> str:
        name = quote_name(self.column)
        if self.is_categorical:
            return f"{name} = {self.level} ({self.value})"
        text = self.format_name(name)
        return text if self.level == CENTRE_LEVEL else f"{text} ({self.value})"


@dataclass(frozen=True, eq=False)
class Profiles:
    """The groups of `model`, whose shares of the rows are `shares` (groups,)."""

    model: Predictor
    shares: Array
    value_labels: Mapping[Hashable, Mapping[float, str]] = field(default_factory=dict)
    observed_fractions: Mapping[Hashable, Array] = field(default_factory=dict)
    """For a column with missing cells, the fraction (groups,) of each group's rows that have it."""

    def describe_groups(self, max_traits: int = 3) -> list[str]:
        """Return for each group a phrase that follows its name, such as "has low weight (3.1)"."""
        first, *others = self.model.marginals
        if not others and isinstance(first, NumericMarginal) and first.kind != "measurement":
            name = quote_name(self.model.columns[first.column])
            subject = "a rate" if first.kind == "rate" else f"average {name}"
            return [f"has {subject} of {mean}" for mean in format_distinctly(first.mean)]
        if len(self.shares) == 1:
            return [self._describe_whole(max_traits)]
        selected = self._select_traits(max_traits)
        return [self._describe_group(group, traits) for group, traits in enumerate(selected)]

    def suggest_names(self) -> list[str]:
        """Return a short name for each group, such as "high income, low spending". All differ."""
        columns = self.model.columns
        labels = dict(zip(columns, truncate_distinctly(columns, MAX_NAME_PART_LENGTH), strict=True))
        names: list[str] = []
        for traits in self._select_traits(MAX_NAME_TRAITS):
            parts = [trait.format_name(labels[trait.column]) for trait in traits]
            names.append(make_unique_name(", ".join(parts) or "near the average", names))
        return names

    def rank_columns(self) -> list[Hashable]:
        """Return the modelled columns, starting with the one in which the groups differ most."""
        marginals = sorted(self.model.marginals, key=self.compute_explained_fraction, reverse=True)
        return [self.model.columns[marginal.column] for marginal in marginals]

    def compute_explained_fraction(self, marginal: Marginal) -> float:
        """Return the fraction of a column's variance that lies between the groups."""
        if isinstance(marginal, NumericMarginal):
            means, variances = marginal.mean[:, None], marginal.sd[:, None] ** 2
        else:
            means = marginal.probabilities[:, marginal.is_informative]
            variances = means * (1 - means)
        between = (self.shares @ (means - self.shares @ means) ** 2).sum()
        return float(between / (between + (self.shares @ variances).sum() + 1e-300))

    def format_centre(self, column: Hashable, centre: float, sd: float) -> str:
        """Format a `centre` on the fitted scale in the table's units. A log mean gives a median."""
        ends = np.array([centre, centre + sd / 2])
        if column in self.model.scales:
            ends = SCALES[self.model.scales[column]].back(ends)
        return format_to_precision(float(ends[0]), float(ends[1] - ends[0]), 3)

    def format_heading(self, column: Hashable) -> str:
        """Return a column's name on the scale that it was fitted on."""
        scale = self.model.scales.get(column)
        return f"{scale}({column})" if scale else str(column)

    @cached_property
    def traits(self) -> list[list[Trait]]:
        """Each group's trait in every column, strongest first. With one group, in column order."""
        by_group = [
            [self._make_observed_trait(marginal, group) for marginal in self.model.marginals]
            for group in range(len(self.shares))
        ]
        if len(by_group) == 1:
            return by_group
        return [sorted(traits, key=lambda trait: -trait.strength) for traits in by_group]

    def is_described(self, column: Hashable) -> Array:
        """Return which groups (groups,) have `column` in enough rows for it to describe them."""
        fractions = self.observed_fractions.get(column, np.ones(len(self.shares)))
        return fractions >= MIN_OBSERVED_FRACTION

    def _make_observed_trait(self, marginal: Marginal, group: int) -> Trait:
        trait = self._make_trait(marginal, group)
        return trait if self.is_described(trait.column)[group] else trait._replace(strength=0)

    def _make_trait(self, marginal: Marginal, group: int) -> Trait:
        column = self.model.columns[marginal.column]
        if isinstance(marginal, CategoricalMarginal):
            return self._make_categorical_trait(marginal, group)
        means = marginal.mean
        value = self.format_centre(column, means[group], marginal.sd[group])
        if not np.ptp(means):
            return Trait(0, column, "middling", value)
        from_average = abs(means[group] - self._average_others(means, group))
        from_nearest = abs(np.delete(means, group) - means[group]).min()
        pooled_sd = np.sqrt(self.shares @ marginal.sd**2) + 1e-12 * np.ptp(means)
        relative = (means[group] - means.min()) / np.ptp(means)
        # One extreme group stretches the range, so a level must also agree with the overall mean.
        level, is_above = "middling", means[group] > self.shares @ means
        if relative < LEVEL_BOUNDS[0] and not is_above:
            level = "low"
        elif relative > LEVEL_BOUNDS[1] and is_above:
            level = "high"
        return Trait(max(from_average, from_nearest) / pooled_sd, column, level, value)

    def _make_categorical_trait(self, marginal: CategoricalMarginal, group: int) -> Trait:
        """Name the category that is most typical of `group`, or for a rating the range of them."""
        column = self.model.columns[marginal.column]
        categories = self.model.categories[column]
        words = self.value_labels.get(column, {})
        labels = [
            f"{format_category(each)} “{words[each]}”" if each in words else format_category(each)
            for each in categories
        ]
        candidates = np.eye(len(labels))
        if len(self.shares) > 1 and not any(isinstance(each, str) for each in categories):
            inner = labels[1:-1]
            labels += [f"{label} or {side}" for side in ("less", "more") for label in inner]
            at_most = np.tri(len(categories))[1:-1]
            candidates = np.vstack([candidates, at_most, np.tri(len(categories)).T[1:-1]])
        probabilities = (marginal.probabilities @ candidates.T).clip(0, 1)
        own, others = probabilities[group], self._average_others(probabilities, group).clip(0, 1)
        is_allowed = candidates @ ~marginal.is_informative == 0
        index = int(np.where(is_allowed, own - others, -np.inf).argmax())
        # Cohen's h is on about the same scale as a difference in standard deviations.
        strength = 2 * (np.arcsin(own[index] ** 0.5) - np.arcsin(others[index] ** 0.5))
        return Trait(strength, column, labels[index], format_percent(own[index]), True)

    def _average_others(self, values: Array, group: int) -> Array:
        """Return the average of `values` over the other groups; with no other group, zero."""
        if len(self.shares) == 1:
            return np.zeros_like(values[0])
        weights = np.delete(self.shares, group) + 1e-12
        return np.average(np.delete(values, group, axis=0), axis=0, weights=weights)

    def _select_traits(self, max_traits: int) -> list[list[Trait]]:
        """Return each group's strongest traits, extended until no two groups read alike."""
        selected = [
            [t for t in traits if t.is_categorical or t.strength > MIN_MEAN_DIFFERENCE][:max_traits]
            for traits in self.traits
        ]
        for _ in range(MAX_CONTRAST_ROUNDS):
            groups_by_wording = defaultdict(list)
            for group, traits in enumerate(selected):
                wording = frozenset(trait.format_name(str(trait.column)) for trait in traits)
                groups_by_wording[wording].append(group)
            for groups in groups_by_wording.values():
                for group, trait in zip(groups, self._find_contrast(groups), strict=False):
                    others = [each for each in selected[group] if each.column != trait.column]
                    selected[group] = [*others, trait]
        return selected

    def _find_contrast(self, groups: list[int]) -> list[Trait]:
        """Return a trait for each of `groups` in the column that best tells them apart."""
        if len(groups) == 1:
            return []
        weights = self.shares[groups] + 1e-12
        among = Profiles(self.model, weights / weights.sum(), self.value_labels)
        selector = np.eye(len(self.shares))[groups]
        marginal = max(
            (m.mix(selector) for m in self.model.marginals), key=among.compute_explained_fraction
        )
        traits = [among._make_trait(marginal, index) for index in range(len(groups))]
        if isinstance(marginal, CategoricalMarginal):
            return traits
        if max(trait.strength for trait in traits) <= MIN_MEAN_DIFFERENCE:
            return []  # Their centres coincide, so they are described by their spreads.
        return [trait._replace(level=CENTRE_LEVEL) for trait in traits]

    def _describe_whole(self, max_traits: int) -> str:
        centres = [
            f"{quote_name(t.column)} = {t.value}" for t in self.traits[0] if not t.is_categorical
        ]
        if centres:
            return f"centres on {format_list(centres, max_traits + 1)}"
        return f"most often has {_format_answers(self.traits[0][:max_traits])}"

    def _describe_group(self, group: int, traits: list[Trait]) -> str:
        phrases = []
        if numeric := [trait for trait in traits if not trait.is_categorical]:
            levels = (trait.format_phrase() for trait in numeric)
            phrases.append(f"has {format_list(levels)}")
        if categorical := [trait for trait in traits if trait.is_categorical]:
            phrases.append(f"leans to {_format_answers(categorical)}")
        return ", and ".join(phrases) or self._describe_spread(group)

    def _describe_spread(self, group: int) -> str:
        marginals = [each for each in self.model.marginals if isinstance(each, NumericMarginal)]
        sds = np.column_stack([marginal.sd for marginal in marginals]) + 1e-300
        log_ratios = np.log(sds[group] / self._average_others(sds, group))
        index = int(abs(log_ratios).argmax())
        if abs(log_ratios[index]) < np.log(MIN_SD_RATIO):
            return "is much like the others in its centre and spread"
        heading = quote_name(self.format_heading(self.model.columns[marginals[index].column]))
        sd = format_to_precision(sds[group, index], sds[group, index])
        return f"varies {'widely' if log_ratios[index] > 0 else 'little'} in {heading} (±{sd})"


def _format_answers(traits: list[Trait]) -> str:
    return format_list(trait.format_phrase() for trait in traits)
