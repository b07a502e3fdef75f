"""EM by hand for coins: the numbers behind each frame."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
from scipy.special import xlogy

from em.engine.params import Array
from em.figures.animation import Box, LiveTable
from em.figures.animations.distinct_rows import DistinctRows
from em.figures.formulas import compute_exp, format_calculation
from em.figures.frames import Captions, FrameSequence
from em.figures.panels import format_exp
from em.figures.style import get_colour
from em.formatting import format_number
from em.text import format_list, truncate, truncate_distinctly

MAX_TABLE_CELLS = 450
MAX_WORKED_COINS = 3
MAX_LISTED_GUESSES = 6
COLUMN_KINDS = ("Likelihood if", "Probability of", "Expected tosses of")


def build_coin_table(
    sequence: FrameSequence, rows: DistinctRows, names: Sequence[str], box: Box
) -> LiveTable:
    """Tabulate each row's likelihoods, probabilities and expected tosses, their sums, and the new
    biases."""
    k, expected = len(names), _compute_expected_tosses(rows)
    shown = rows.choose_evenly(max(3, MAX_TABLE_CELLS // (len(COLUMN_KINDS) * k + 1)))
    labels = [
        label if count == 1 else f"{label}  ×{count:,.10g}"
        for label, count in zip(rows.format_labels(shown), rows.counts[shown], strict=True)
    ]
    logliks, sums = _compute_logliks(sequence, rows.values[shown]), expected.sum(axis=1)
    summed = "sample" if rows.note else "all rows"
    sum_label = "Sum" if len(shown) == len(rows.values) else f"Sum of {summed}"

    def pad_row(label: str, last_cells: Sequence[str] = ()) -> list[str]:
        return [label, *[""] * (len(COLUMN_KINDS) * k - len(last_cells)), *last_cells]

    frames = [[*map(pad_row, labels), pad_row(sum_label), pad_row("New bias")]]
    for step in range(len(sequence.steps)):
        body = [
            [
                label,
                *map(format_exp, logliks[step, position].tolist()),
                *(f"{probability:.2f}" for probability in rows.memberships[step, row]),
                *map(_format_tosses, expected[step, row].tolist()),
            ]
            for position, (label, row) in enumerate(zip(labels, shown, strict=True))
        ]
        body.append(pad_row(sum_label, list(map(_format_tosses, sums[step]))))
        biases = sums[step, :, 0] / np.maximum(sums[step].sum(axis=1), 1e-300)
        if step + 1 < len(sequence.steps):
            frames.append([*body, pad_row("New bias")])
        frames.append([*body, pad_row("New bias", list(map(_format_bias, biases)))])
    short_names = truncate_distinctly(names, 14)
    header = ["Heads", *(f"{kind}\n{name}" for kind in COLUMN_KINDS for name in short_names)]
    colours = [get_colour(coin) for _ in COLUMN_KINDS for coin in range(k)]
    return LiveTable(header, frames, box, [None, *colours], footer=2)


def build_coin_captions(
    sequence: FrameSequence, rows: DistinctRows, names: Sequence[str]
) -> Captions:
    sums = _compute_expected_tosses(rows).sum(axis=1)
    logliks = _compute_logliks(sequence, rows.values[:1])[:, 0]
    weights, k = sequence.stack_param("weights"), len(names)

    def compute_responsibility(*operands: Decimal) -> Decimal:
        products = [a * b for a, b in zip(operands[:k], operands[k:], strict=True)]
        return products[0] / sum(products)

    def format_e_step(step: int) -> str:
        operands = [*weights[step], *map(compute_exp, logliks[step])]
        texts, result = format_calculation(operands, compute_responsibility)
        terms = [f"{a} × {b}" for a, b in zip(texts[:k], texts[k:], strict=True)]
        total = " + ".join(terms if k <= MAX_WORKED_COINS else [*terms[:2], "…"])
        return (
            "likelihood = bias^heads × (1 − bias)^tails;  P(coin | row) = share × likelihood ÷ the "
            f"sum of that over the coins\n{rows.format_labels(np.array([0]))[0]}: "
            f"P({truncate(names[0])}) = {terms[0]} ÷ ({total}) = {result}"
        )

    def format_m_step(step: int) -> str:
        coins = zip(names[:MAX_WORKED_COINS], sums[step], strict=False)
        parts = [f"{truncate(name)}: {_format_bias_calculation(tosses)}" for name, tosses in coins]
        return "new bias = expected heads ÷ (expected heads + expected tails)\n" + ";  ".join(parts)

    guesses = format_list(map(_format_bias, sequence.stack_param("p")[0]), MAX_LISTED_GUESSES)
    return Captions(
        f"Nobody recorded which coin made each row. EM begins by guessing the biases: {guesses}.",
        "The biases stay put, and each row’s tosses are split between the coins, by how well each "
        "coin explains them.",
        "The split stays put, and each coin’s bias becomes the share of heads among its tosses.",
        format_e_step,
        format_m_step,
    )


def _compute_expected_tosses(rows: DistinctRows) -> Array:
    """Return the expected heads and tails, shape (steps, rows, coins, 2)."""
    heads, tosses = rows.values.T
    outcomes = np.stack([heads, tosses - heads], axis=1) * rows.counts[:, None]
    return rows.memberships[..., None] * outcomes[:, None]


def _compute_logliks(sequence: FrameSequence, values: Array) -> Array:
    """Return log pʰ(1 − p)ᵗ, shape (steps, rows, coins). The binomial coefficient would cancel."""
    p, heads, tosses = sequence.stack_param("p")[:, None], values[:, :1], values[:, 1:]
    return xlogy(heads, p) + xlogy(tosses - heads, 1 - p)


def _format_tosses(pair: Sequence[float]) -> str:
    decimals = 1 if pair[0] + pair[1] < 1000 else 0
    return f"{pair[0]:,.{decimals}f} H, {pair[1]:,.{decimals}f} T"


def _format_bias(bias: float) -> str:
    return format_number(round(bias, 12), 2)


def _format_bias_calculation(tosses: Array) -> str:
    """Work from the table's figures, with one decimal, unless the result then needs more."""
    (heads, tails), bias = format_calculation(
        tosses.round(6).tolist(), lambda h, t: h / (h + t), _format_bias
    )
    rounded = tosses.round(1)
    if rounded.any() and _format_bias(rounded[0] / rounded.sum()) == bias:
        heads, tails = (f"{count:,.1f}" for count in rounded)
    return f"{heads} ÷ ({heads} + {tails}) = {bias}"
