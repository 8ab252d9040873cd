"""Exact evaluation with bounded cost."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from esib_fast.algebra.errors import EvaluationError, Irrational
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Slot, Unknown
from esib_fast.algebra.limits import MAX_BITS, TIME_LIMIT
from esib_fast.algebra.operators import OPERATORS, operator_named
from esib_fast.algebra.precision import WORKING_DIGITS, bounded, rounded, rounded_power, simple_fraction
from esib_fast.algebra.sandbox import solve_in_worker

_ROUNDING, _LARGEST_ERROR = Fraction(10, 10**WORKING_DIGITS), Fraction(1, 10**75)


def evaluate(expression: Expression, values: Sequence[Fraction] = ()) -> Fraction:
    """The value of an expression without unknowns, where `values[i]` fills `Slot(i)`.

    It has `PRECISION` digits if it is irrational or holds a power with too many digits, and is exact otherwise.
    """
    try:
        return value_within(expression, values, TIME_LIMIT)
    except RecursionError:
        raise EvaluationError("the expression is nested too deeply") from None
    except TimeoutError:
        raise EvaluationError(f"its roots were not simplified in {TIME_LIMIT:g} s") from None


def value_within(expression: Expression, values: Sequence[Fraction], seconds: float) -> Fraction:
    """As `evaluate`. Roots that seem to cancel are left to sympy, for so many seconds."""
    try:
        return _evaluate(expression, values)
    except Irrational:
        folded = fold(expression, values)
    with suppress(Irrational):
        value, error = _estimate(folded)
        return rounded(value) if error else value
    result = solve_in_worker([Equation(Unknown("x"), folded)], ("x",), seconds)
    if not result.solutions:
        raise EvaluationError(result.reason)
    return result.answers[0]


def _evaluate(node: Expression, values: Sequence[Fraction]) -> Fraction:
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Operation):
        return apply(node.operator, _evaluate(node.left, values), _evaluate(node.right, values))
    if isinstance(node, Slot):
        return slot_value(node, values)
    raise EvaluationError(f"{node.name[:40]!r} has no value")


def _estimate(node: Expression) -> tuple[Fraction, Fraction]:
    """The value and a bound on its relative error; `Irrational` if a step may be 0, or another fraction, in disguise.

    Beams are full of roots that mean nothing, and nearly all are settled here, far sooner than by sympy.
    """
    if not isinstance(node, Operation):
        return _evaluate(node, ()), Fraction(0)
    operator, (left, left_error), (right, right_error) = node.operator, _estimate(node.left), _estimate(node.right)
    if operator not in OPERATORS and (left_error or right_error):  # The last digit may decide a rounding.
        raise Irrational
    try:
        value = apply(operator, left, right)
    except Irrational:
        value = rounded_power(left, right, WORKING_DIGITS)
        if not (left_error or right_error):
            return value, _ROUNDING
    is_absorbed = operator not in "+-" and (not left or not right or (operator, left, left_error) == ("^", 1, 0))
    if is_absorbed or not (left_error or right_error):
        return value, Fraction(0)
    if simple_fraction(value) is not None or (operator == "^" and left < 0 and right_error):
        raise Irrational
    if operator in "+-":
        error = (abs(left) * left_error + abs(right) * right_error) / abs(value)
    elif operator == "^":  # No base has a logarithm above MAX_BITS.
        error = abs(right) * (left_error + MAX_BITS * right_error)
    else:
        error = left_error + right_error
    if error > _LARGEST_ERROR:
        raise Irrational
    return rounded(value, WORKING_DIGITS), rounded(error + _ROUNDING, 2)


def fold(node: Expression, values: Sequence[Fraction]) -> Expression:
    """The same expression with each largest subtree without unknowns or irrational powers replaced by its value."""
    if isinstance(node, Slot):
        return Number(slot_value(node, values))
    if not isinstance(node, Operation):
        return node
    left, right = fold(node.left, values), fold(node.right, values)
    if isinstance(left, Number) and isinstance(right, Number):
        with suppress(Irrational):
            return Number(apply(node.operator, left.value, right.value))
    if operator_named(node.operator).divides and right == Number(Fraction(0)):
        raise EvaluationError("division by zero")
    return Operation(node.operator, left, right)


def slot_value(slot: Slot, values: Sequence[Fraction]) -> Fraction:
    if not 0 <= slot.index < len(values):
        raise EvaluationError(f"slot N{slot.index} has no value: there are {len(values)} values")
    value = values[slot.index]
    return bounded(value if type(value) is Fraction else Fraction(value))


def apply(name: str, left: Fraction, right: Fraction) -> Fraction:
    operator = operator_named(name)
    if operator.divides and not right:
        raise EvaluationError("division by zero")
    return bounded(operator.compute(left, right))
