"""One way to write all the expressions that differ only in the order and grouping of their terms and factors."""

import math
from collections.abc import Sequence

from esib_fast.algebra.expression import (
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    chained,
    leaves,
    operands,
    rounding,
    unrounded,
)
from esib_fast.algebra.operators import OPERATOR_TABLE, ROUNDING

_FAMILY: dict[str, Sequence[str]] = {name: (name, name) for name, one in OPERATOR_TABLE.items() if one.commutes}
_FAMILY |= {"+": "+-", "-": "+-", "*": "*/", "/": "*/"}


def in_standard_order(expression: Expression) -> Expression:
    """`c - (b - a)` becomes `a + c - b`, and `c / b * a` becomes `a * c / b`.

    Terms and factors come by their first slots, and those without any slot last.
    """
    if not isinstance(expression, Operation):
        return expression
    if expression.operator in ROUNDING:
        return rounding(expression.operator, in_standard_order(unrounded(expression)))
    if (family := _FAMILY.get(expression.operator)) is None:
        return Operation(expression.operator, in_standard_order(expression.left), in_standard_order(expression.right))
    parts = [(operator, in_standard_order(part)) for operator, part in operands(expression, family, family[0])]
    (_, first), *rest = sorted(parts, key=lambda one: (family.index(one[0]), _place(one[1])))
    return chained(first, rest)


def standard_label(equations: Sequence[Equation]) -> tuple[Equation, ...]:
    return tuple(Equation(in_standard_order(one.left), in_standard_order(one.right)) for one in equations)


def _place(part: Expression) -> tuple[list[float], list[object]]:
    slots: list[float] = sorted(leaf.index for leaf in leaves(part) if isinstance(leaf, Slot))
    return slots or [math.inf], [leaf.value for leaf in leaves(part) if isinstance(leaf, Number)]
