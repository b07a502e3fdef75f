"""Ticks in the table's units for an axis whose coordinates are transformed."""

import math

import numpy as np

from em.engine.cells import SCALES

_MAX_TICK_COUNT = 8
_MIN_TICK_COUNT = 3
_MIN_POSITIONAL_VALUE = 1e-6
_MAGNITUDE_SUFFIXES = {12: "T", 9: "B", 6: "M"}


def compute_scaled_ticks(limits: tuple[float, float], scale: str) -> dict[float, str]:
    """Return {transformed position: text} for round values within `limits`, roundest first.

    `limits` are on the transformed scale. `scale` is "log" (natural) or "arcsinh".
    """
    transform = SCALES[scale]
    low, high = transform.back(np.clip(sorted(limits), -700, 700))
    max_exponent = math.floor(math.log10(max(abs(low), abs(high))))
    # arcsinh is linear within ±1, where smaller powers of ten would crowd around zero.
    min_exponent = math.floor(math.log10(low)) if scale == "log" else 0
    exponent_step = max(1, math.ceil((max_exponent - min_exponent) / _MAX_TICK_COUNT))
    exponents = [e for e in range(min_exponent, max_exponent + 1) if e % exponent_step == 0]
    values = [0.0] if low < 0 < high else []
    for mantissas in ([1], [5, 2]):
        if len(values) <= _MIN_TICK_COUNT:
            candidates = (
                sign * float(f"{mantissa}e{exponent}")
                for mantissa in mantissas
                for exponent in exponents
                for sign in (1, -1)
            )
            values += [value for value in candidates if low <= value <= high]
    if len(values) < _MIN_TICK_COUNT:
        values = _compute_linear_ticks(low, high)
    return {float(transform.forward(np.array(value))): _format_tick(value) for value in values}


def _compute_linear_ticks(low: float, high: float) -> list[float]:
    min_step = (high - low) / _MAX_TICK_COUNT
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= min_step)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _format_tick(value: float) -> str:
    text = f"{value:,.12g}"
    if _MIN_POSITIONAL_VALUE <= abs(value) < 1:
        text = np.format_float_positional(value, 12, fractional=False, trim="-")
    for exponent, suffix in _MAGNITUDE_SUFFIXES.items():
        if 10**exponent <= abs(value) < 10 ** (exponent + 3):
            text = f"{value / 10**exponent:.12g}{suffix}"
    return text.replace("-", "−")
