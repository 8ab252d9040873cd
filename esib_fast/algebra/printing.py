"""Trees and numbers as text."""

from collections.abc import Callable, Sequence
from decimal import Context
from fractions import Fraction

from esib_fast.algebra.arithmetic import slot_value
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown, unrounded
from esib_fast.algebra.limits import PRECISION
from esib_fast.algebra.operators import ATOM, PRODUCT, operator_named

_LONG = 10 ** (PRECISION * 2 // 3)

_Spell = Callable[[Fraction], str]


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


def exact_form(value: Fraction) -> str | None:
    """`7` or `7/3`. None for a fraction so long that it may be the rounding of an irrational number."""
    return str(value) if value.denominator == 1 or abs(value.numerator) < _LONG else None


def short_number(value: Fraction) -> str:
    """As `format_number`, but ten digits and `...` where there is no exact form."""
    return format_number(value) if exact_form(value) else f"{Context(prec=10).divide(*value.as_integer_ratio()):f}..."


def to_infix(
    item: Expression | Equation, values: Sequence[Fraction] | None = None, spell: _Spell = format_number
) -> str:
    """ASCII infix with the fewest brackets that keep the tree. A slot is its value if given, else `N0`, `N1`, ..."""
    if isinstance(item, Equation):
        return f"{to_infix(item.left, values, spell)} = {to_infix(item.right, values, spell)}"
    return _write(item, values, spell)[0]


def _write(node: Expression, values: Sequence[Fraction] | None, spell: _Spell) -> tuple[str, int]:
    """The text of a node, and how tightly it binds."""
    if isinstance(node, Unknown):
        return node.name, ATOM
    if not isinstance(node, Operation):
        if isinstance(node, Number):
            text = spell(node.value)
        else:
            text = f"N{node.index}" if values is None else spell(slot_value(node, values))
        return text, PRODUCT if "/" in text else ATOM
    operator = operator_named(node.operator)
    if operator.rounds:
        return f"{operator.name}({_write(unrounded(node), values, spell)[0]})", ATOM
    precedence = operator.precedence
    (left, left_binds), (right, right_binds) = _write(node.left, values, spell), _write(node.right, values, spell)
    if precedence == ATOM:
        is_chain = isinstance(node.left, Operation) and node.left.operator == operator.name
        return f"{left[:-1]}, {right})" if is_chain else f"{operator.name}({left}, {right})", ATOM
    if node.operator == "^":
        left_bracketed, right_bracketed = left_binds <= precedence or left[0] == "-", right_binds < precedence
    else:
        left_bracketed, right_bracketed = left_binds < precedence, right_binds <= precedence
    if left_bracketed:
        left = f"({left})"
    if right_bracketed or right[0] == "-":
        right = f"({right})"
    return f"{left} {node.operator} {right}", precedence
