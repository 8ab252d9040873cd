"""Tying the literals of a label to the quantities of its text."""

from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.expression import (
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    replace_leaves,
    rounding,
    system_leaves,
    unrounded,
)
from esib_fast.algebra.operators import operator_named

_ZERO = Number(Fraction(0))


def bind_slots(equations: Sequence[Equation], values: Sequence[Fraction]) -> tuple[Equation, ...]:
    """Replace each literal by the first slot of equal value; literals that match none stay, as constants.

    A quotient such as 2/5 becomes the slot that holds its value, unless both of its parts are slots themselves.
    So does the 20/100 of `e*20/100` if 20 is no slot, and a product such as 3*12 (three dozen) if neither part is.
    The 0 of `0 - e` spells a minus sign and stays a constant. A label that already has slots is left as it is:
    its source has said which numbers are constants.
    """
    if any(isinstance(leaf, Slot) for leaf in system_leaves(equations)):
        return tuple(equations)
    bound: dict[Fraction, Expression] = {}
    for index, value in enumerate(values):
        bound.setdefault(value, Slot(index))

    def visit(node: Expression) -> Expression:
        if isinstance(node, Number):
            return bound.get(node.value, node)
        if not isinstance(node, Operation):
            return node
        if operator_named(node.operator).rounds:
            return rounding(node.operator, visit(unrounded(node)))
        left, right = node.left, node.right
        if node.operator == "/" and isinstance(left, Number) and isinstance(right, Number) and right.value:
            quotient = left.value / right.value
            if quotient.denominator > 1 and quotient in bound and not (left.value in bound and right.value in bound):
                return bound[quotient]
        match node:
            case Operation("/", Operation("*", factor, Number(top)), Number(bottom)) if bottom and top not in bound:
                if (top / bottom).denominator > 1 and top / bottom in bound:
                    return Operation("*", visit(factor), bound[top / bottom])
            case Operation("*", Number(a), Number(b)) if a not in bound and b not in bound and a * b in bound:
                return bound[a * b]
        return Operation(node.operator, left if node.operator == "-" and left == _ZERO else visit(left), visit(right))

    return tuple(Equation(visit(equation.left), visit(equation.right)) for equation in equations)


def fill_slots(equations: Sequence[Equation], values: Sequence[Fraction]) -> tuple[Equation, ...]:
    """Replace each slot by its value."""
    return tuple(
        replace_leaves(equation, lambda leaf: Number(values[leaf.index]) if isinstance(leaf, Slot) else leaf)
        for equation in equations
    )
