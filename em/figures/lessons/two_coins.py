"""Two coins: counting when the labels are known, guessing when they are not, and then EM."""

from dataclasses import replace
from itertools import product

import numpy as np

import em
from em.data import example
from em.figures.animation import Animation, Axis, Frame, Labels, LiveTable, Panel, ScatterLayer
from em.figures.animations.coins import animate_coins
from em.figures.panels import build_group_legend
from em.figures.style import get_colour

NAMES = ("Coin A", "Coin B")
TEXTBOOK_START = (0.6, 0.5)


def fit_two_coins(start: tuple[float, ...], iterations: int = 10) -> em.Fit:
    return em.fit(
        em.CoinMixture(2, equal_weights=True),
        example("two_coins").frame[["heads", "tosses"]],
        start={"p": start},
        accelerate=None,
        max_iter=iterations,
        tol=0,
    )


def animate_em_by_hand(start: tuple[float, ...] = TEXTBOOK_START) -> Animation:
    return animate_coins(fit_two_coins(start))


def animate_known_labels() -> Animation:
    table = example("two_coins").frame
    coins = (table["coin"] == "B").to_numpy(int)
    counted = np.arange(len(table)) < np.arange(len(table) + 1)[:, None]
    frames = [Frame("Start", "Five times, one of two coins was picked and tossed ten times.")]
    frames += [
        Frame(f"Row {i + 1}", f"{NAMES[coin]} made this row, so its tosses go in that column.")
        for i, coin in enumerate(coins.tolist())
    ]
    labels = np.where(counted, coins, -1)
    a, b = _compute_biases(coins)
    frames.append(
        Frame("Answer", f"Each bias is heads ÷ tosses: {a:.2f} for coin A and {b:.2f} for coin B.")
    )
    return _animate_counting(frames, np.vstack([labels, coins]), first_bias_frame=len(labels))


def animate_guessed_labels() -> Animation:
    row_count = len(example("two_coins").frame)
    assignments = [coins for coins in product((0, 1), repeat=row_count) if len(set(coins)) == 2]
    guesses = np.random.default_rng(3).permutation(assignments)[:4]
    unknown = np.full(row_count, -1)
    frames = [Frame("Start", "The same tosses, but nobody wrote down which coin made each row.")]
    for i, guess in enumerate(guesses):
        a, b = _compute_biases(guess)
        caption = f"If these were the labels, the biases would be {a:.2f} and {b:.2f}."
        frames.append(Frame(f"Guess {i + 1}", caption, seconds=2.2))
    last_caption = (
        f"There are {len(assignments)} ways to share the rows between two coins. The labels would "
        "give the biases, and the biases would hint at the labels, but we have neither."
    )
    labels = np.vstack([unknown, guesses, unknown])
    return _animate_counting([*frames, Frame("Stuck", last_caption)], labels, first_bias_frame=0)


def _sum_by_coin(coins: np.ndarray) -> np.ndarray:
    """Return each coin's heads and tosses (2, 2), given each row's coin (rows,)."""
    return (coins == np.arange(2)[:, None]) @ example("two_coins").frame[["heads", "tosses"]].values


def _compute_biases(coins: np.ndarray) -> np.ndarray:
    heads, tosses = _sum_by_coin(coins).T
    return heads / tosses


def _animate_counting(frames: list[Frame], labels: np.ndarray, first_bias_frame: int) -> Animation:
    """`labels` (frames, rows) gives each row's coin, or −1 where it has none."""
    heads, tosses = example("two_coins").frame[["heads", "tosses"]].to_numpy().T
    row, toss = np.divmod(np.arange(tosses.sum()), tosses[0])
    percents = (100 * (labels[:, row, None] == np.arange(2))).astype(np.uint8)
    letters = np.where(toss < heads[row], "H", "T").tolist()
    panel = Panel(
        Axis((-0.7, tosses[0] - 0.3), ticks={}),
        Axis((len(heads) - 0.4, -0.6), ticks={i: f"Row {i + 1}" for i in range(len(heads))}),
        [
            ScatterLayer(toss, row, responsibilities=percents, radius=12, opacity=0.55),
            Labels(toss, row, letters),
        ],
        (0, 0.05, 0.6, 0.9),
        "The tosses, heads first",
    )
    cells = []
    for frame, coins in enumerate(labels):
        body = [
            [f"Row {i + 1}", *(f"{h} H, {n - h} T" if coin == g else "" for g in range(2))]
            for i, (h, n, coin) in enumerate(zip(heads, tosses, coins, strict=True))
        ]
        sums = _sum_by_coin(coins)
        totals = [f"{h} H, {n - h} T" if n else "" for h, n in sums]
        biases = [
            f"{h} ÷ {n} = {h / n:.2f}" if n and frame >= first_bias_frame else "?" for h, n in sums
        ]
        cells.append([*body, ["Sum", *totals], ["Bias", *biases]])
    table = LiveTable(
        ["", *NAMES], cells, (0.61, 0.22, 1, 0.9), [None, get_colour(0), get_colour(1)], footer=2
    )
    frames = [replace(frame, seconds=max(frame.seconds, 1.4)) for frame in frames]
    return Animation("Two coins", frames, [panel], table, build_group_legend(NAMES), zoom=1.55)
