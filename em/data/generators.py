"""Simulated tables, with the parameters that generated them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from em.data.coins import CoinLayout
from em.data.table import MODE_TITLES, MODES, Mode, Selection, Table
from em.errors import DataError

LABEL_COLUMN = "true_group"
RANGES: dict[str, tuple[float, float]] = {
    "rows": (5, 1_000_000),
    "groups": (1, 10),
    "overlap": (0.0, 1.0),
    "gaps": (0.0, 0.6),
    "seed": (0, 2**31 - 1),
    "columns": (1, 12),
    "tosses": (1, 1000),
    "outliers": (0.0, 0.2),
}
_CHOICES = {
    "mode": MODES,
    "values": ("measurements", "mixed"),
    "hide": ("random", "depends"),
    "emission": ("gaussian", "poisson", "categorical"),
}
_ANSWERS = np.array(["agree", "disagree", "unsure"])
_SELF_TRANSITION_PROBABILITY = 0.93

type TrueParams = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """Settings for a simulated table. A mode ignores those that do not apply to it.

    `overlap` runs from 0 (groups far apart) to 1 (hard to tell apart). `gaps` and `outliers`
    are fractions. With `hide="depends"`, values are likelier to be missing where the first column
    is high. Survey tables have four more questions than `columns`. With `values="mixed"`, a
    Clusters table also has a count, an amount with zeros and two categories.
    """

    mode: Mode
    rows: int = 300
    groups: int = 3
    overlap: float = 0.3
    gaps: float = 0.0
    seed: int = 0
    columns: int = 2
    tosses: int = 20
    outliers: float = 0.0
    hide: str = "random"
    emission: str = "gaussian"
    values: str = "measurements"

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise DataError(f"The generator’s {name} must be from {low:,} to {high:,}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise DataError(f"The generator’s {name} must be one of {', '.join(choices)}.")

    @property
    def link(self) -> dict[str, str]:
        """Query parameters for the mode and every setting that is not at its default."""
        changed = [f.name for f in fields(self)[1:] if getattr(self, f.name) != f.default]
        return {"generate": self.mode} | {f"gen_{n}": str(getattr(self, n)) for n in changed}

    @classmethod
    def from_link(cls, link: Mapping[str, str]) -> Self:
        """The inverse of `link`."""
        settings: dict[str, Any] = {"mode": link.get("generate")}
        for setting in fields(cls)[1:]:
            convert: Any = type(setting.default)
            try:
                settings[setting.name] = convert(link.get(f"gen_{setting.name}", setting.default))
            except ValueError:
                raise DataError(f"The link’s {setting.name} is not a valid number.") from None
        return cls(**settings)


@lru_cache(maxsize=2)
def generate(recipe: Recipe) -> Table:
    """Simulate a table. The same recipe always gives the same table."""
    rng = np.random.default_rng(recipe.seed)
    groups, truth = _draw_groups(recipe, rng)
    family = recipe.emission if recipe.mode == "sequences" else recipe.mode
    draw = {
        "coins": _draw_tosses,
        "counts": _draw_counts,
        "poisson": _draw_counts,
        "survey": _draw_answers,
        "categorical": _draw_answers,
        "missing": _draw_normal,
    }.get(family, _draw_measurements)
    frame, emission = draw(recipe, groups, rng)
    columns = tuple(frame.columns)
    labels = np.array(list("ABCDEFGHIJ"), dtype=object)[groups]
    if recipe.mode == "clusters" and recipe.outliers:
        labels[_scatter_outliers(frame, recipe.outliers, rng)] = "outlier"
    if recipe.mode == "clusters" and recipe.values == "mixed":
        frame = frame.assign(**_draw_mixed_columns(recipe, groups, rng))
        columns, emission = tuple(frame.columns), {}
    if recipe.mode not in ("coins", "counts") and recipe.gaps:
        frame = frame.mask(_draw_missing_mask(recipe, frame, rng))
    if recipe.mode == "sequences":
        frame.insert(0, "step", np.arange(1, recipe.rows + 1))
    if recipe.mode != "missing":
        frame[LABEL_COLUMN] = pd.array(labels, dtype="str")
    selection = Selection(
        columns,
        label=None if recipe.mode == "missing" else LABEL_COLUMN,
        time="step" if recipe.mode == "sequences" else None,
        coins=CoinLayout("heads_tosses", columns) if recipe.mode == "coins" else None,
        emission=recipe.emission,
    )
    source = "one normal distribution" if recipe.mode == "missing" else _describe_groups(recipe)
    return Table.of(
        frame,
        f"Generated {MODE_TITLES[recipe.mode].lower()}",
        "generated",
        description=f"{recipe.rows:,} rows simulated from {source}, with seed {recipe.seed}.",
        link=recipe.link,
        truth=truth | emission,
        selections={recipe.mode: selection},
    )


def _describe_groups(recipe: Recipe) -> str:
    noun = {"coins": "coin", "counts": "rate", "sequences": "state"}.get(recipe.mode, "group")
    return f"1 {noun}" if recipe.groups == 1 else f"{recipe.groups} {noun}s"


def _draw_groups(recipe: Recipe, rng: np.random.Generator) -> tuple[np.ndarray, TrueParams]:
    """Return each row's group, and the mixing weights or the Markov chain."""
    k, n = recipe.groups, recipe.rows
    if recipe.mode == "missing":
        return np.zeros(n, dtype=int), {}
    if recipe.mode != "sequences":
        weights = rng.uniform(1, 2, k)
        weights /= weights.sum()
        return rng.choice(k, n, p=weights), {"weights": weights}
    # Staying, or else advancing by a uniform number of states, is a symmetric Markov chain.
    moves = (rng.random(n) > _SELF_TRANSITION_PROBABILITY) * rng.integers(1, max(k, 2), n)
    transitions = np.where(
        np.eye(k),
        _SELF_TRANSITION_PROBABILITY if k > 1 else 1.0,
        (1 - _SELF_TRANSITION_PROBABILITY) / max(k - 1, 1),
    )
    states = (rng.integers(k) + moves.cumsum()) % k
    return states, {"start": np.full(k, 1 / k), "transitions": transitions}


def _get_separation(recipe: Recipe) -> float:
    """Return the distance between neighbouring groups, in standard deviations."""
    return 7.0 - 5.5 * recipe.overlap


def _draw_tosses(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, TrueParams]:
    k = recipe.groups
    p = 0.5 + (0.9 - 0.7 * recipe.overlap) * (np.arange(k) - (k - 1) / 2) / max(k - 1, 1.25)
    heads = rng.binomial(recipe.tosses, p[groups])
    return pd.DataFrame({"heads": heads, "tosses": recipe.tosses}), {"p": p}


def _draw_counts(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, TrueParams]:
    # The square root of a Poisson count has standard deviation 1/2 at any rate.
    rates = (1.3 + np.arange(recipe.groups) * _get_separation(recipe) / 2.5) ** 2
    return pd.DataFrame({"count": rng.poisson(rates[groups])}), {"rates": rates}


def _draw_answers(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, TrueParams]:
    """Draw each answer as the group's mode, or uniformly with a probability set by `overlap`."""
    k, choices = recipe.groups, len(_ANSWERS)
    if recipe.mode == "sequences":
        choices = max(k, 3)
        answers, column_names = np.array(list("abcdefghij")[:choices]), ["symbol"]
        modes = np.arange(k)[:, None]
    else:
        answers, column_names = _ANSWERS, [f"q{j + 1}" for j in range(recipe.columns + 4)]
        shuffled = [rng.permutation(max(k, choices))[:k] % choices for _ in column_names]
        modes = np.column_stack(shuffled)
    noise_probability = 0.1 + 0.55 * recipe.overlap
    probabilities = noise_probability / choices + (1 - noise_probability) * np.eye(choices)[modes]
    cells = {}
    for j, column_name in enumerate(column_names):
        is_noise = rng.random(len(groups)) < noise_probability
        codes = np.where(is_noise, rng.integers(choices, size=len(groups)), modes[groups, j])
        cells[column_name] = pd.array(answers, dtype="str").take(codes)
    return pd.DataFrame(cells), {"probabilities": probabilities}


def _draw_measurements(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, TrueParams]:
    """Draw scaled and rotated normal groups, on a zigzag so that neighbours are equidistant."""
    k, d = recipe.groups, recipe.columns
    means = np.zeros((k, d))
    means[:, 0] = np.arange(k) * (0.6 if d > 1 else 1.0)
    if d > 1:
        means[:, 1] = np.arange(k) % 2 * 0.8
        means[:, 2:] = rng.normal(0, 0.2, (k, d - 2))
    means = 10 + means * _get_separation(recipe)
    roots = np.linalg.qr(rng.normal(size=(k, d, d))).Q * rng.uniform(0.55, 1.35, (k, 1, d))
    values = rng.normal(size=(len(groups), d))
    for group in range(k):
        rows = groups == group
        values[rows] = means[group] + values[rows] @ roots[group].T
    return _build_frame(values), {"means": means, "covariances": roots @ roots.mT}


def _draw_mixed_columns(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    """Draw a count, a zero-inflated log-normal amount and two categories for each row."""
    position = (groups + 0.5) / recipe.groups
    amounts = rng.lognormal(3 + position * _get_separation(recipe) / 3, 0.5).round(2)
    answers, _ = _draw_answers(recipe, groups, rng)
    return {
        "visits": _draw_counts(recipe, groups, rng)[0]["count"],
        "spend": np.where(rng.random(len(groups)) < 0.5 * (1 - position), 0.0, amounts),
        "plan": answers["q1"].map(dict(zip(_ANSWERS, ("basic", "plus", "family"), strict=True))),
        "channel": answers["q2"].map(dict(zip(_ANSWERS, ("web", "shop", "phone"), strict=True))),
    }


def _draw_normal(
    recipe: Recipe, groups: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, TrueParams]:
    indices = np.arange(max(recipe.columns, 2))
    mean = 2.0 + 2 * indices
    covariance = 0.75 ** np.abs(indices[:, None] - indices)
    values = rng.multivariate_normal(mean, covariance, len(groups), method="cholesky")
    return _build_frame(values), {"mean": mean, "covariance": covariance}


def _build_frame(values: np.ndarray) -> pd.DataFrame:
    d = values.shape[1]
    column_names = list("xyz"[:d]) if d <= 3 else [f"x{j + 1}" for j in range(d)]
    return pd.DataFrame(values.round(4), columns=column_names)


def _scatter_outliers(frame: pd.DataFrame, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Move some rows to anywhere within five standard deviations, and return their indices."""
    rows = rng.choice(len(frame), round(fraction * len(frame)), replace=False)
    spread = rng.uniform(-5, 5, (len(rows), frame.shape[1])) * frame.std().to_numpy()
    frame.iloc[rows] = (frame.mean().to_numpy() + spread).round(4)
    return rows


def _draw_missing_mask(recipe: Recipe, frame: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Return the cells to remove. With several columns, every row keeps at least one."""
    n, d = frame.shape
    if recipe.hide == "depends" and d > 1:
        # The first column stays whole, so the values are missing at random in Rubin's sense.
        position = frame.iloc[:, 0].rank(pct=True).to_numpy()
        missing_mask = np.zeros((n, d), dtype=bool)
        propensity = position[:, None] + rng.normal(0, 0.15, (n, d - 1))
        missing_mask[:, 1:] = propensity > np.quantile(propensity, 1 - recipe.gaps)
        return missing_mask
    priorities = rng.random((n, d))
    if d > 1:
        priorities[np.arange(n), rng.integers(d, size=n)] = np.inf
    count = min(round(recipe.gaps * n * d), n * max(d - 1, 1))
    return priorities < np.append(np.sort(priorities, axis=None), np.inf)[count]
