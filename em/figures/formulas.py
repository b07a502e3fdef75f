"""Worked calculations whose printed operands give the printed result."""

from collections.abc import Callable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

from em.formatting import format_number

type Operand = float | Decimal

MAX_DIGITS = 12
_MIN_POSITIONAL_EXPONENT, _MAX_POSITIONAL_EXPONENT = -4, 11
# Likelihoods underflow a float. With no traps, an undefined quotient is NaN.
_CONTEXT = Context(prec=20, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


def compute_exp(log_value: float) -> Decimal:
    """Return exp(`log_value`), even where a float would underflow or overflow."""
    return _CONTEXT.exp(Decimal(float(log_value)))


def format_operand(value: Operand, digits: int) -> str:
    """Return `value` to at least `digits` significant digits, at any magnitude."""
    value = Decimal(value)
    is_extreme = not _MIN_POSITIONAL_EXPONENT <= value.adjusted() <= _MAX_POSITIONAL_EXPONENT
    if value and value.is_finite() and is_extreme:
        return f"{value:.{digits - 1}e}".replace("+", "").replace("-", "−")
    return format_number(float(value), digits)


def format_calculation(
    operands: Sequence[Operand],
    calculate: Callable[..., Decimal],
    format_result: Callable[[float], str] = "{:.2f}".format,
    min_digits: int = 2,
) -> tuple[list[str], str]:
    """Return the texts of `operands`, and of their result.

    The operands get the fewest significant digits, from `min_digits`, for which `calculate` gives
    the same text from the printed operands as from the exact ones. A Python int is printed whole.

    Args:
        calculate: Takes one Decimal for each operand.
        format_result: Rounds the result.
    """
    values = [each if isinstance(each, Decimal) else Decimal(float(each)) for each in operands]
    with localcontext(_CONTEXT):
        result = format_result(float(calculate(*values)))
        for digits in range(min_digits, MAX_DIGITS + 1):
            texts = [
                format_operand(value, 1 if isinstance(operand, int) else digits)
                for operand, value in zip(operands, values, strict=True)
            ]
            printed = [Decimal(text.replace(",", "").replace("−", "-")) for text in texts]
            if format_result(float(calculate(*printed))) == result:
                break
    return texts, result


def format_quotient(numerator: Operand, denominator: Operand, digits: int = 3) -> str:
    """Return “numerator ÷ denominator = result”, with the result to `digits` significant digits."""
    (top, bottom), result = format_calculation(
        [numerator, denominator], Decimal.__truediv__, lambda x: format_number(x, digits), digits
    )
    return f"{top} ÷ {bottom} = {result}"
