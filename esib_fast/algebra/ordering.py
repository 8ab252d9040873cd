"""One way to write all the expressions that differ only in the order and grouping of their terms and factors."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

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


def right_branching(expression: Expression) -> Expression:
    """`a + b + c - d - e` becomes `(a + (b + c)) - (d + e)`, and a product likewise.

    In prefix order, a chain that branches to the left starts with all its operators, so a decoder must count the terms
    before it has picked one. This way it picks a term, and then decides whether another follows.
    """

    def joined(family: Sequence[str], parts: list[tuple[str, Expression]]) -> Expression:
        def chain(sign: str) -> list[Expression]:
            own = [part for operator, part in reversed(parts) if operator == sign]
            return [reduce(lambda rest, part: Operation(family[0], part, rest), own)] if own else []

        first, *taken = (tree for sign in dict.fromkeys(family) for tree in chain(sign))
        return Operation(family[1], first, *taken) if taken else first

    return _regrouped(expression, joined)


def left_branching(expression: Expression) -> Expression:
    """Undoes `right_branching`, so that a sum or a product is written without brackets."""
    return _regrouped(expression, lambda _, parts: chained(parts[0][1], parts[1:]))


def _regrouped(
    node: Expression, join: Callable[[Sequence[str], list[tuple[str, Expression]]], Expression]
) -> Expression:
    if not isinstance(node, Operation):
        return node
    if (family := _FAMILY.get(node.operator)) is None:
        return Operation(node.operator, _regrouped(node.left, join), _regrouped(node.right, join))
    return join(family, [(operator, _regrouped(part, join)) for operator, part in operands(node, family, family[0])])
