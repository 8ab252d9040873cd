"""The one expression type: binary trees over exact numbers, slots and unknowns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Number:
    value: Fraction


@dataclass(frozen=True, slots=True)
class Slot:
    """The `index`-th quantity of a problem's text, in reading order."""

    index: int


@dataclass(frozen=True, slots=True)
class Unknown:
    name: str


@dataclass(frozen=True, slots=True)
class Operation:
    """`operator` is a name in `operators.OPERATOR_TABLE`."""

    operator: str
    left: Expression
    right: Expression


Expression = Number | Slot | Unknown | Operation


@dataclass(frozen=True, slots=True)
class Equation:
    left: Expression
    right: Expression


Leaf = Number | Slot | Unknown

_ONE = Number(Fraction(1))


def nodes(expression: Expression) -> Iterator[Expression]:
    """In prefix order."""
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Operation):
            pending += node.right, node.left


def system_nodes(equations: Sequence[Equation]) -> Iterator[Expression]:
    return (node for equation in equations for side in (equation.left, equation.right) for node in nodes(side))


def leaves(expression: Expression) -> Iterator[Leaf]:
    """The leaves in reading order. Checking data calls this often, so it does not filter `nodes`."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if isinstance(node, Operation):
            pending += node.right, node.left
        else:
            yield node


def system_leaves(equations: Iterable[Equation]) -> list[Leaf]:
    return [leaf for equation in equations for side in (equation.left, equation.right) for leaf in leaves(side)]


def depth(expression: Expression) -> int:
    """The number of operations on the longest path from the root to a leaf."""
    level, count = [expression], 0
    while level := [child for node in level if isinstance(node, Operation) for child in (node.left, node.right)]:
        count += 1
    return count


def operands(node: Expression, family: Sequence[str], operator: str) -> list[tuple[str, Expression]]:
    """A sum (`family` is "+-") or a product ("*/") taken apart, with the operator that applies each part.

    `operator` is the one that applies the whole.
    """
    if not isinstance(node, Operation) or node.operator not in family:
        return [(operator, node)]
    on_right = family[0] if node.operator == operator else family[1]
    return operands(node.left, family, operator) + operands(node.right, family, on_right)


def chained(result: Expression, parts: Iterable[tuple[str, Expression]]) -> Expression:
    """`result` with each part applied to it in turn."""
    for operator, part in parts:
        result = Operation(operator, result, part)
    return result


def rounding(operator: str, value: Expression) -> Operation:
    """`floor(a / b)` is the floor division of a by b, and any other `floor(e)` that of e by 1."""
    if isinstance(value, Operation) and value.operator == "/":
        return Operation(operator, value.left, value.right)
    return Operation(operator, value, _ONE)


def unrounded(node: Operation) -> Expression:
    """Undoes `rounding`."""
    is_quotient = isinstance(node.left, Operation) and node.left.operator == "/"
    return node.left if node.right == _ONE and not is_quotient else Operation("/", node.left, node.right)


def has_unknown(expression: Expression) -> bool:
    return any(isinstance(leaf, Unknown) for leaf in leaves(expression))


def unknowns(equations: Iterable[Equation]) -> tuple[str, ...]:
    """The names of the unknowns, in order of first appearance."""
    return tuple(dict.fromkeys(leaf.name for leaf in system_leaves(equations) if isinstance(leaf, Unknown)))


def nth_unknown(place: int) -> Unknown:
    """x, y, z, x4, ..."""
    return Unknown("xyz"[place] if place < 3 else f"x{place + 1}")


def replace_leaves(equation: Equation, replacement: Callable[[Leaf], Expression]) -> Equation:
    def visit(node: Expression) -> Expression:
        if isinstance(node, Operation):
            return Operation(node.operator, visit(node.left), visit(node.right))
        return replacement(node)

    return Equation(visit(equation.left), visit(equation.right))


def substitute(equation: Equation, by: Mapping[str, Expression]) -> Equation:
    """Replace the named unknowns, all at once."""
    return replace_leaves(equation, lambda leaf: by.get(leaf.name, leaf) if isinstance(leaf, Unknown) else leaf)


def explicit_expression(equations: Sequence[Equation]) -> Expression | None:
    """The e of a single `x = e` or `e = x` with no unknown in e, else None."""
    if len(equations) != 1:
        return None
    left, right = equations[0].left, equations[0].right
    if isinstance(left, Unknown) and not has_unknown(right):
        return right
    if isinstance(right, Unknown) and not has_unknown(left):
        return left
    return None
