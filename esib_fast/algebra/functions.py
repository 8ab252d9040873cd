"""The functions that people, programs and spreadsheets write, each as a tree of the table's operators."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce

from esib_fast.algebra.arithmetic import evaluate
from esib_fast.algebra.expression import Expression, Number, Operation, has_unknown, rounding
from esib_fast.algebra.limits import MAX_DEPTH

_ONE, _TWO = Number(Fraction(1)), Number(Fraction(2))
_MOST_PLACES = 30
ANY_NUMBER = MAX_DEPTH
"""Of arguments. Each adds a level to the tree."""


@dataclass(frozen=True, slots=True)
class Function:
    """`build` takes from `least` to `most` arguments, and raises `ValueError` for one that it cannot take."""

    build: Callable[..., Expression]
    least: int
    most: int

    def takes(self, count: int) -> bool:
        return self.least <= count <= self.most


def _chain(operator: str, *arguments: Expression) -> Expression:
    return reduce(partial(Operation, operator), arguments)


def _to_multiple(operator: str, value: Expression, step: Expression = _ONE) -> Expression:
    if not isinstance(step, Number) or step.value <= 0:
        raise ValueError("the multiple to round to must be a positive number")
    return rounding(operator, value) if step == _ONE else Operation("*", Operation(operator, value, step), step)


def _step(places: Expression | None) -> Number:
    if places is None:
        return _ONE
    if not isinstance(places, Number) or places.value.denominator > 1 or abs(places.value) > _MOST_PLACES:
        raise ValueError(f"the places to round to must be a whole number from -{_MOST_PLACES} to {_MOST_PLACES}")
    return Number(Fraction(10) ** -places.value.numerator)


def _is_negative(value: Expression) -> bool:
    """A spreadsheet rounds away from zero or towards it. What holds an unknown is taken for an amount."""
    return not has_unknown(value) and evaluate(value) < 0


def _to_places(upwards: bool, value: Expression, places: Expression | None = None) -> Expression:
    return _to_multiple("ceil" if upwards != _is_negative(value) else "floor", value, _step(places))


def _to_nearest(value: Expression, places: Expression | None = None) -> Expression:
    """A half goes away from zero, as in school and in spreadsheets."""
    step, (operator, sign) = _step(places), ("ceil", "-") if _is_negative(value) else ("floor", "+")
    return _to_multiple(operator, Operation(sign, value, Number(step.value / 2)), step)


FUNCTIONS = {
    name: function
    for names, function in {
        "floor floor.math": Function(partial(_to_multiple, "floor"), 1, 2),
        "ceiling ceiling.math": Function(partial(_to_multiple, "ceil"), 1, 2),
        "int": Function(partial(rounding, "floor"), 1, 1),
        "ceil": Function(partial(rounding, "ceil"), 1, 1),
        "rounddown round_down trunc": Function(partial(_to_places, False), 1, 2),
        "roundup round_up": Function(partial(_to_places, True), 1, 2),
        "round": Function(_to_nearest, 1, 2),
        "quotient": Function(lambda a, b: _to_places(False, Operation("/", a, b)), 2, 2),
        "floordiv floor_div floor_divide": Function(partial(Operation, "floor"), 2, 2),
        "ceildiv ceil_div": Function(partial(Operation, "ceil"), 2, 2),
        "mod modulo remainder reminder": Function(partial(Operation, "mod"), 2, 2),  # The last is MathQA's spelling.
        "gcd gcf hcf h.c.f. h.c.f 最大公因数 最大公约数": Function(partial(_chain, "gcd"), 2, ANY_NUMBER),
        "lcm l.c.m. l.c.m 最小公倍数": Function(partial(_chain, "lcm"), 2, ANY_NUMBER),
        "min minimum": Function(partial(_chain, "min"), 2, ANY_NUMBER),
        "max maximum": Function(partial(_chain, "max"), 2, ANY_NUMBER),
        "sqrt": Function(lambda value: Operation("^", value, Operation("/", _ONE, _TWO)), 1, 1),
    }.items()
    for name in names.split()
}
"""By name, in lower case."""


def call(name: str, arguments: list[Expression]) -> Expression:
    function = FUNCTIONS[name]
    if not function.takes(len(arguments)):
        least, most = function.least, function.most
        count = str(least) if least == most else f"{least} or {most}" if most == least + 1 else f"{least} to {most}"
        raise ValueError(f"{name} takes {count} argument{'s' * (most > 1)}, not {len(arguments)}")
    return function.build(*arguments)
