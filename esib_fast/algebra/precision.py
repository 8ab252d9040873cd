"""Numbers of bounded size: a result is exact if it fits, and a power that does not counts as irrational."""

import decimal
import math
from fractions import Fraction

from esib_fast.algebra.errors import EvaluationError, Irrational
from esib_fast.algebra.limits import MAX_BITS, PRECISION

_MAX_RESULT_DIGITS = int(MAX_BITS * math.log10(2))
TOO_LARGE = f"a result needs more than {_MAX_RESULT_DIGITS:,} digits"
NOT_REAL = "an even root of a negative number is not real"
WORKING_DIGITS = PRECISION + 40
"""Of the steps towards an irrational result."""


def bounded(value: Fraction) -> Fraction:
    if _bits(value) > MAX_BITS:
        raise EvaluationError(TOO_LARGE)
    return value


def _bits(value: Fraction) -> int:
    numerator, denominator = value.as_integer_ratio()
    return (abs(numerator) | denominator).bit_length()


def power(base: Fraction, exponent: Fraction) -> Fraction:
    """The real power, so (-8)^(1/3) = -2. `Irrational` unless a fraction of `MAX_BITS` holds it exactly."""
    if not base:
        if exponent < 0:
            raise EvaluationError("division by zero")
        return Fraction(0 if exponent else 1)
    if base < 0:
        if exponent.denominator % 2 == 0:
            raise EvaluationError(NOT_REAL)
        return power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    if base == 1:
        return base
    if (root := exact_root(base, exponent.denominator)) is None:
        raise Irrational
    if (_bits(root) - 1) * abs(exponent.numerator) <= MAX_BITS:
        result = root**exponent.numerator
        if _bits(result) <= MAX_BITS:
            return result
    rounded_power(base, exponent, 1)  # Refuses what is too large or too small even to be rounded.
    raise Irrational


def rounded_power(base: Fraction, exponent: Fraction, digits: int) -> Fraction:
    """Of a base other than 0. If that is negative, the exponent's denominator must be odd."""
    if base < 0:
        return rounded_power(-base, exponent, digits) * (-1 if exponent.numerator % 2 else 1)
    # The exponent multiplies the base's rounding error, so its size must be covered by the guard digits.
    if abs(exponent) > 10**20:
        raise EvaluationError(TOO_LARGE)
    traps: list[type[decimal.DecimalException]] = [decimal.Overflow, decimal.Subnormal]
    working = decimal.Context(prec=digits + 30, traps=traps)
    final = decimal.Context(prec=digits, Emax=_MAX_RESULT_DIGITS, Emin=-_MAX_RESULT_DIGITS, traps=traps)
    try:
        result = working.power(working.divide(*base.as_integer_ratio()), working.divide(*exponent.as_integer_ratio()))
        return Fraction(final.plus(result))
    except decimal.DecimalException:
        raise EvaluationError(TOO_LARGE) from None


def rounded(value: Fraction, digits: int = PRECISION) -> Fraction:
    """`value` to so many significant digits."""
    return bounded(Fraction(decimal.Context(prec=digits).divide(*value.as_integer_ratio())))


def simple_fraction(value: Fraction) -> Fraction | None:
    """The fraction with parts of up to 30 digits that `value` matches in 70, as an irrational number hardly will."""
    if abs(value) > 1:
        return 1 / inverse if (inverse := simple_fraction(1 / value)) else None
    simple = value.limit_denominator(10**30)
    return simple if abs(simple - value) * 10**70 <= abs(value) else None


def exact_root(value: Fraction, degree: int) -> Fraction | None:
    """The `degree`-th root of `value` ≥ 0, if it is rational."""
    if degree == 1:
        return value
    numerator, denominator = (_integer_root(part, degree) for part in value.as_integer_ratio())
    return None if numerator is None or denominator is None else Fraction(numerator, denominator)


def _integer_root(number: int, degree: int) -> int | None:
    if number < 2:
        return number
    if degree >= number.bit_length():
        return None
    # Newton's method, from a floating-point estimate just above the root.
    bits = math.log2(number) / degree
    shift = max(0, int(bits) - 40)
    root = (int(2 ** (bits - shift) * (1 + 1e-9)) + 1) << shift
    while (better := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = better
    return root if root**degree == number else None
