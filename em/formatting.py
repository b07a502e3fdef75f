"""Numbers and names as they read in a sentence."""

import math
from collections.abc import Sequence

import numpy as np

_NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def pluralize(noun: str) -> str:
    return noun + ("es" if noun.endswith(("s", "ch")) else "s")


def spell_number(count: int) -> str:
    return _NUMBER_WORDS[count] if count < len(_NUMBER_WORDS) else f"{count:,}"


def format_count(count: float, noun: str) -> str:
    """Return, for example, “one group”, “three classes” or “1,096 rows”."""
    whole = round(count)
    return f"{spell_number(whole)} {noun if whole == 1 else pluralize(noun)}"


def quote_name(column: object) -> str:
    """Return a column's name, in quotes if its spaces would run into the surrounding words."""
    return f"“{column}”" if " " in str(column) else str(column)


def capitalize_first(text: str) -> str:
    """Capitalize the first letter only, since the rest may be a user's name."""
    return text[:1].upper() + text[1:]


def format_number(value: float, digits: int = 3) -> str:
    """Return `value` to at least `digits` significant digits, with no exponent at usual sizes."""
    if not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    if -5 < exponent < 12:
        text = f"{value:,.{max(0, digits - 1 - exponent)}f}"
    else:
        text = f"{value:.{digits - 1}e}"
    return text.replace("-", "−")


def format_percent(fraction: float) -> str:
    """Return a percentage that reads 0% or 100% only within a thousandth of a percent of it."""
    if not math.isfinite(fraction):
        return "–"
    margin = min(fraction, 1 - fraction)
    decimals = min(3, -math.floor(math.log10(margin)) - 2) if 1e-5 <= margin < 0.01 else 0
    return f"{100 * fraction:.{decimals}f}%"


def format_to_precision(value: float, spread: float, digits: int = 0) -> str:
    """Round `value` at the second digit of `spread`, or at its third to reach `digits` digits."""
    if not (math.isfinite(value) and 0 < spread < math.inf):
        return format_number(value, 4)
    decimals = 1 - math.floor(math.log10(spread))
    exponent = math.floor(math.log10(abs(value))) if value else -decimals
    if 0 < decimals + exponent + 1 < digits:
        decimals += 1
    if decimals > 8 or exponent > 11:
        significant_digits = decimals + exponent + 1
        return format_number(value, min(significant_digits, 15)) if significant_digits > 0 else "0"
    return f"{value:z,.{max(decimals, 0)}f}".replace("-", "−")


def format_distinctly(values: Sequence[float] | np.ndarray) -> list[str]:
    """Format `values` with the fewest digits, from two, that tell them apart and from 1."""
    rounded = [*np.round(values, 12), 1.0]  # EM approaches a rate of zero but never reaches it.
    versions = [[format_number(float(each), digits) for each in rounded] for digits in range(2, 6)]
    return max(versions, key=lambda texts: len(set(texts)))[:-1]


def format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
