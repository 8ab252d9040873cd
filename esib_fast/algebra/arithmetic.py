"""Exact evaluation with bounded cost."""

import decimal
import math
from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.expression import Expression, Number, Operation, Slot
from esib_fast.algebra.limits import MAX_BITS, PRECISION

_MAX_RESULT_DIGITS = int(MAX_BITS * math.log10(2))
TOO_LARGE = f"a result needs more than {_MAX_RESULT_DIGITS:,} digits"


def evaluate(expression: Expression, values: Sequence[Fraction] = ()) -> Fraction:
    """The value of an expression without unknowns, where `values[i]` fills `Slot(i)`.

    It is exact, except for powers that are irrational or have too many digits: see `power`.
    """
    try:
        return _evaluate(expression, values)
    except RecursionError:
        raise EvaluationError("the expression is nested too deeply") from None


def _evaluate(node: Expression, values: Sequence[Fraction]) -> Fraction:
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Operation):
        return apply(node.operator, _evaluate(node.left, values), _evaluate(node.right, values))
    if isinstance(node, Slot):
        return slot_value(node, values)
    raise EvaluationError(f"{node.name[:40]!r} has no value")


def fold(node: Expression, values: Sequence[Fraction]) -> Expression:
    """The same expression with each largest subtree without unknowns replaced by its value."""
    if isinstance(node, Slot):
        return Number(slot_value(node, values))
    if not isinstance(node, Operation):
        return node
    left, right = fold(node.left, values), fold(node.right, values)
    if isinstance(left, Number) and isinstance(right, Number):
        return Number(apply(node.operator, left.value, right.value))
    if node.operator == "/" and right == Number(Fraction(0)):
        raise EvaluationError("division by zero")
    return Operation(node.operator, left, right)


def slot_value(slot: Slot, values: Sequence[Fraction]) -> Fraction:
    if not 0 <= slot.index < len(values):
        raise EvaluationError(f"slot N{slot.index} has no value: there are {len(values)} values")
    value = values[slot.index]
    return bounded(value if type(value) is Fraction else Fraction(value))


def apply(operator: str, left: Fraction, right: Fraction) -> Fraction:
    if operator == "*":
        return bounded(left * right)
    if operator == "/":
        if not right:
            raise EvaluationError("division by zero")
        return bounded(left / right)
    if operator == "-":
        return bounded(left - right)
    if operator == "+":
        return bounded(left + right)
    if operator == "^":
        return bounded(power(left, right))
    raise EvaluationError(f"{operator!r} is not an operator")


def bounded(value: Fraction) -> Fraction:
    if _bits(value) > MAX_BITS:
        raise EvaluationError(TOO_LARGE)
    return value


def _bits(value: Fraction) -> int:
    numerator, denominator = value.as_integer_ratio()
    return (abs(numerator) | denominator).bit_length()


def power(base: Fraction, exponent: Fraction) -> Fraction:
    """The real power, so (-8)^(1/3) = -2: exact if it is rational and fits `MAX_BITS`, else to `PRECISION` digits."""
    if not base:
        if exponent < 0:
            raise EvaluationError("division by zero")
        return Fraction(0 if exponent else 1)
    if base < 0:
        if exponent.denominator % 2 == 0:
            raise EvaluationError("an even root of a negative number is not real")
        return -power(-base, exponent) if exponent.numerator % 2 else power(-base, exponent)
    if base == 1:
        return base
    root = exact_root(base, exponent.denominator)
    if root is not None and (_bits(root) - 1) * abs(exponent.numerator) <= MAX_BITS:
        result = root**exponent.numerator
        if _bits(result) <= MAX_BITS:
            return result
    return _rounded_power(base, exponent)


def _rounded_power(base: Fraction, exponent: Fraction) -> Fraction:
    # The exponent multiplies the base's rounding error, so its size must be covered by the guard digits.
    if abs(exponent) > 10**20:
        raise EvaluationError(TOO_LARGE)
    traps: list[type[decimal.DecimalException]] = [decimal.Overflow, decimal.Subnormal]
    working = decimal.Context(prec=PRECISION + 30, traps=traps)
    final = decimal.Context(prec=PRECISION, Emax=_MAX_RESULT_DIGITS, Emin=-_MAX_RESULT_DIGITS, traps=traps)
    try:
        result = working.power(working.divide(*base.as_integer_ratio()), working.divide(*exponent.as_integer_ratio()))
        return Fraction(final.plus(result))
    except decimal.DecimalException:
        raise EvaluationError(TOO_LARGE) from None


def rounded(value: Fraction) -> Fraction:
    """`value` to `PRECISION` significant digits."""
    return bounded(Fraction(decimal.Context(prec=PRECISION).divide(*value.as_integer_ratio())))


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
