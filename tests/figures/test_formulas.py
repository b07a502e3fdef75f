"""Every worked calculation gives its printed result from its printed operands."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from em.figures.formulas import compute_exp, format_calculation, format_operand, format_quotient
from tests.figures.cases import KINDS, build_case

NUMBER = r"−?\d[\d,]*(?:\.\d+)?(?:e[−+]?\d+)?"
TERM = rf"\(?{NUMBER}\)?"
CALCULATION = re.compile(rf"(?<![\w.,])({TERM}(?: [×÷+−] {TERM})+) = ({NUMBER})")


def parse_number(text):
    return Fraction(text.replace(",", "").replace("−", "-"))


def assert_calculations_hold(text):
    """Evaluate each calculation in `text` exactly, and return how many there are."""
    calculations = CALCULATION.findall(text)
    for expression, result in calculations:
        source = re.sub(NUMBER, lambda match: f"parse_number('{match[0]}')", expression)
        value = eval(source.replace("×", "*").replace("÷", "/").replace(" − ", " - "))
        last_digit = re.sub(r"\d(?=[^e]*$)" if "e" not in result else r"\d(?=.*e)", "0", result)
        unit = abs(parse_number(re.sub(r"0(?=e|$)", "1", last_digit, count=1)))
        assert abs(value - parse_number(result)) <= unit / 2, f"{expression} = {result}"
    return len(calculations)


def test_the_check_rejects_operands_with_too_few_digits():
    with pytest.raises(AssertionError):
        assert_calculations_hold("0.50 × 0.0008 ÷ (0.50 × 0.0008 + 0.50 × 0.0010) = 0.45")


@pytest.mark.parametrize("kind", KINDS)
def test_the_formulas_of_every_animation_hold(kind):
    count = sum(assert_calculations_hold(frame.formula) for frame in build_case(kind)[1].frames)
    assert count > 0 or "series" in kind


@settings(derandomize=True, deadline=None)
@given(
    st.floats(-1e9, 1e9).filter(lambda x: abs(x) > 1e-9), st.floats(1e-6, 1e9), st.integers(2, 4)
)
def test_quotients_hold(numerator, denominator, digits):
    assert assert_calculations_hold(format_quotient(numerator, denominator, digits)) == 1


def test_operands_get_no_more_digits_than_the_result_needs():
    operands = [0.6**5 * 0.4**5, 0.5**10]
    assert format_calculation(operands, lambda a, b: a / (a + b)) == (
        ["0.00080", "0.00098"],
        "0.45",
    )
    assert format_quotient(96.81, 272, 2) == "97 ÷ 272 = 0.36"


def test_likelihoods_beyond_the_range_of_floats_are_printed():
    assert format_operand(compute_exp(-5000 * np.log(10) + np.log(2.5)), 2) == "2.5e−5000"
    assert format_operand(compute_exp(np.log(9.96e-6)), 2) == "1.0e−5"
    assert format_operand(compute_exp(-np.inf), 2) == "0"
