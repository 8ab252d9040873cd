"""Real numbers as sympy's exact expressions. Only the worker process imports this module."""

from fractions import Fraction
from typing import Any

import sympy
from sympy.core.evalf import PrecisionExhausted

from esib_fast.algebra.errors import EvaluationError, Irrational
from esib_fast.algebra.limits import MAX_BITS, PRECISION
from esib_fast.algebra.operators import operator_named
from esib_fast.algebra.precision import (
    NOT_REAL,
    WORKING_DIGITS,
    power,
    rounded,
    rounded_power,
    simple_fraction,
)

_MOST_DIGITS = 3_000  # Twice those of the largest number, and the working ones.
_MOST_POWER_BITS = 40 * MAX_BITS  # Daily interest for 30 years. Sums of longer fractions take many seconds.


def is_zero(number: Any) -> bool:
    """Digits prove that a number is not zero, and only algebra that it is."""
    if number.is_Rational:
        return bool(number == 0)
    try:
        return bool(number.evalf(2, strict=True, maxn=_MOST_DIGITS) == 0)
    except PrecisionExhausted:
        if sympy.expand(number) == 0 or number.equals(0):
            return True
    raise EvaluationError("sympy cannot tell whether a number is zero")


def settled(number: Any) -> Any:
    """The number, as a rational one if it is that in disguise."""
    if number.is_Rational or is_zero(number):
        return number if number.is_Rational else sympy.S.Zero
    simple = simple_fraction(_digits(number, WORKING_DIGITS))
    return sympy.Rational(simple) if simple is not None and is_zero(number - sympy.Rational(simple)) else number


def real_power(base: Any, exponent: Any) -> Any:
    """Of settled numbers, by the rules of `precision.power`."""
    if base < 0:
        if not exponent.is_Rational or exponent.q % 2 == 0:
            raise EvaluationError(NOT_REAL)
        return real_power(-base, exponent) * (-1) ** (exponent.p % 2)
    near = _digits(base, WORKING_DIGITS), _digits(exponent, WORKING_DIGITS)
    try:
        value = power(*near)
    except Irrational:
        value = rounded_power(*near, WORKING_DIGITS)  # Refuses what is too large, before sympy sets out to compute it.
        if base.is_Rational and abs(exponent) * (base.p | base.q).bit_length() > _MOST_POWER_BITS:
            return sympy.Rational(value)
    else:
        if base == 0 or (base.is_Rational and exponent.is_Rational):
            return sympy.Rational(value)
    return settled(base**exponent)


def apply_to_reals(name: str, left: Any, right: Any) -> Any:
    """An operator beyond the five, of settled numbers."""
    operator = operator_named(name)
    if not (left.is_number and right.is_number):
        raise EvaluationError(f"an unknown inside {name} cannot be solved for")
    if name in ("min", "max"):
        excess = _digits(settled(left - right), WORKING_DIGITS)
        return left if operator.compute(excess, Fraction(0)) == excess else right
    if not operator.divides:
        # A longer fraction may be the rounding of a power.
        if not all(one.is_Rational and abs(one.p) | one.q < 10**PRECISION for one in (left, right)):
            raise EvaluationError(f"{name} takes only whole numbers and fractions")
        return sympy.Rational(operator.compute(to_fraction(left), to_fraction(right)))
    if right == 0:
        raise EvaluationError("division by zero")
    exact = settled(left / right)
    quotient = _digits(exact, WORKING_DIGITS)
    is_nearly_whole = abs(quotient - round(quotient)) * 10**PRECISION < abs(quotient) and not exact.is_Integer
    if is_nearly_whole or abs(quotient) > 10**PRECISION:
        raise EvaluationError(f"{PRECISION} digits of a power or a root do not decide {name}")
    value = operator.compute(quotient, Fraction(1))
    return sympy.Rational(value) if operator.rounds else settled(left - right * sympy.Rational(quotient - value))


def to_fraction(number: Any) -> Fraction:
    is_exact = number.is_Rational and (abs(number.p) | number.q).bit_length() <= MAX_BITS
    value = _digits(number, PRECISION + 10)
    return value if is_exact else rounded(value)


def _digits(number: Any, count: int) -> Fraction:
    exact = sympy.Rational(number if number.is_Number else number.evalf(count, maxn=_MOST_DIGITS))
    return Fraction(int(exact.p), int(exact.q))
