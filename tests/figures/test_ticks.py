import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from em.figures.ticks import compute_scaled_ticks

TRANSFORMS = {"log": np.log, "arcsinh": np.arcsinh}


def parse_tick(text):
    for prefix, exponent in {"M": "e6", "B": "e9", "T": "e12", ",": "", "−": "-"}.items():
        text = text.replace(prefix, exponent)
    return float(text)


@pytest.mark.parametrize(
    ("scale", "limits", "expected"),
    [
        ("log", (0.8, 20_000), ["1", "10", "100", "1,000", "10,000"]),
        ("log", (15, 600), ["20", "50", "100", "200", "500"]),
        ("log", (95, 135), ["100", "110", "120", "130"]),
        ("arcsinh", (-20, 300), ["−10", "−1", "0", "1", "10", "100"]),
    ],
)
def test_ticks_are_round_values_in_table_units(scale, limits, expected):
    ticks = compute_scaled_ticks(tuple(TRANSFORMS[scale](limits)), scale)
    assert [ticks[position] for position in sorted(ticks)] == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(TRANSFORMS)), st.floats(-40, 40), st.floats(0.01, 60))
def test_every_tick_is_at_the_position_of_its_text(scale, low, width):
    ticks = compute_scaled_ticks((low, low + width), scale)
    assert 2 <= len(ticks) <= 20
    for position, text in ticks.items():
        assert low - 1e-9 <= position <= low + width + 1e-9
        assert TRANSFORMS[scale](parse_tick(text)) == pytest.approx(position, abs=1e-9)
