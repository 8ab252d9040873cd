"""Linear systems, exactly. The work is in integers, since a `Fraction` pays for a gcd at every operation."""

import math
import time
from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.arithmetic import apply, slot_value
from esib_fast.algebra.errors import EvaluationError, Irrational, NonLinear
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown
from esib_fast.algebra.limits import MAX_BITS
from esib_fast.algebra.precision import TOO_LARGE

Form = tuple[dict[str, int], int, int]
"""(coefficients, constant, denominator) stands for (Σ coefficient · unknown + constant) / denominator."""

Row = list[int]
"""A coefficient for each unknown, then the constant; their sum is zero."""

_HUGE = 1 << MAX_BITS


def linear_form(equation: Equation, values: Sequence[Fraction]) -> Form | None:
    """Left side minus right side, or None if that is not linear with rational coefficients."""
    try:
        return _add(_form(equation.left, values), _form(equation.right, values), -1)
    except (NonLinear, Irrational):
        return None


def _form(node: Expression, values: Sequence[Fraction]) -> Form:
    if not isinstance(node, Operation):
        if isinstance(node, Unknown):
            return {node.name: 1}, 0, 1
        value = node.value if isinstance(node, Number) else slot_value(node, values)
        numerator, denominator = value.as_integer_ratio()
        return {}, numerator, denominator
    operator, left, right = node.operator, _form(node.left, values), _form(node.right, values)
    if operator == "+":
        return _add(left, right, 1)
    if operator == "-":
        return _add(left, right, -1)
    if operator == "*" and not left[0]:
        return _scale(right, left[1], left[2])
    if right[0]:
        raise NonLinear
    if operator == "*":
        return _scale(left, right[1], right[2])
    if operator == "/" and right[1]:
        return _scale(left, right[2], right[1])
    if left[0] and operator != "/":
        if operator != "^" or right[1] != right[2]:
            raise NonLinear
        return left
    value = apply(operator, Fraction(left[1], left[2]), Fraction(right[1], right[2]))
    return {}, value.numerator, value.denominator


def _add(left: Form, right: Form, sign: int) -> Form:
    """left ± right. Like `_scale`, it may overwrite its first argument."""
    if left[2] != right[2]:
        common = math.lcm(left[2], right[2])
        if common.bit_length() > 2 * MAX_BITS:
            raise EvaluationError(TOO_LARGE)
        factor, sign = common // left[2], sign * common // right[2]
        left = {name: value * factor for name, value in left[0].items()}, left[1] * factor, common
    coefficients = left[0]
    for name, value in right[0].items():
        coefficients[name] = coefficients.get(name, 0) + sign * value
    return coefficients, left[1] + sign * right[1], left[2]


def _scale(form: Form, numerator: int, divisor: int) -> Form:
    coefficients, constant, denominator = form[0], form[1] * numerator, form[2] * divisor
    size = abs(constant) | abs(denominator)
    for name in coefficients:
        coefficients[name] *= numerator
        size |= abs(coefficients[name])
    if size < _HUGE:
        return coefficients, constant, denominator
    *reduced, constant, denominator = _primitive([*coefficients.values(), constant, denominator])
    return dict(zip(coefficients, reduced, strict=True)), constant, denominator


def _primitive(row: Row) -> Row:
    """The row divided by its common factor."""
    if (divisor := math.gcd(*row)) > 1:
        row = [value // divisor for value in row]
    if max(row) >= _HUGE or -min(row) >= _HUGE:
        raise EvaluationError(TOO_LARGE)
    return row


def eliminate(forms: Sequence[Form], names: Sequence[str], deadline: float) -> dict[int, Row] | None:
    """Gauss-Jordan elimination: for each determined column the only row that uses it, or None on a contradiction."""
    pivots: dict[int, Row] = {}
    for coefficients, constant, _ in forms:
        row = [coefficients.get(name, 0) for name in names]
        row.append(constant)
        for column, pivot in pivots.items():
            if row[column]:
                row = _cancel(row, pivot, column, deadline)
        for column in range(len(names)):
            if row[column]:
                break
        else:
            if row[-1]:
                return None
            continue
        for other, pivot in pivots.items():
            if pivot[column]:
                pivots[other] = _cancel(pivot, row, column, deadline)
        pivots[column] = row
    return pivots


def _cancel(row: Row, pivot: Row, column: int, deadline: float) -> Row:
    if time.monotonic() > deadline:
        raise TimeoutError
    keep, take = pivot[column], row[column]
    return _primitive([keep * mine - take * theirs for mine, theirs in zip(row, pivot, strict=True)])
