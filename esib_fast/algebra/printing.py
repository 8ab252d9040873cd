"""Trees and numbers as text."""

from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.arithmetic import slot_value
from esib_fast.algebra.expression import Equation, Expression, Number, Slot, Unknown

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_ATOM = 4


def to_infix(item: Expression | Equation, values: Sequence[Fraction] | None = None) -> str:
    """ASCII infix with the fewest brackets that keep the tree. A slot is its value if given, else `N0`, `N1`, ..."""
    if isinstance(item, Equation):
        return f"{to_infix(item.left, values)} = {to_infix(item.right, values)}"
    return _write(item, values)[0]


def _write(node: Expression, values: Sequence[Fraction] | None) -> tuple[str, int]:
    """The text of a node, and how tightly it binds."""
    if isinstance(node, Unknown):
        return node.name, _ATOM
    if isinstance(node, Slot):
        return (f"N{node.index}", _ATOM) if values is None else _write(Number(slot_value(node, values)), values)
    if isinstance(node, Number):
        text = format_number(node.value)
        return text, _PRECEDENCE["/"] if "/" in text else _ATOM
    precedence = _PRECEDENCE[node.operator]
    (left, left_binds), (right, right_binds) = _write(node.left, values), _write(node.right, values)
    if node.operator == "^":
        left_bracketed, right_bracketed = left_binds <= precedence or left[0] == "-", right_binds < precedence
    else:
        left_bracketed, right_bracketed = left_binds < precedence, right_binds <= precedence
    if left_bracketed:
        left = f"({left})"
    if right_bracketed or right[0] == "-":
        right = f"({right})"
    return f"{left} {node.operator} {right}", precedence


def format_number(value: Fraction) -> str:
    """An integer, else a terminating decimal, else `a/b`."""
    numerator, denominator = value.as_integer_ratio()
    if denominator == 1:
        return str(numerator)
    places = denominator.bit_length()
    scale, remainder = divmod(10**places, denominator)
    if remainder:
        return f"{numerator}/{denominator}"
    whole, rest = divmod(abs(numerator), denominator)
    return f"{'-' if numerator < 0 else ''}{whole}.{rest * scale:0{places}d}".rstrip("0")


def json_number(value: Fraction) -> int | float:
    """An integer exactly, a fraction as the nearest float, or as the nearest integer where floats have no decimals."""
    return round(value) if value.denominator == 1 or abs(value) >= 2**53 else float(value)
