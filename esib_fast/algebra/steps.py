"""The working of a solved system, one operation a line."""

from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.arithmetic import evaluate, fold
from esib_fast.algebra.binding import fill_slots
from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.expression import (
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    explicit_expression,
    has_unknown,
    substitute,
    system_nodes,
    unknowns,
)
from esib_fast.algebra.linear import linear_form
from esib_fast.algebra.printing import short_number, to_infix
from esib_fast.algebra.result import Result

_Terms = list[tuple[Fraction, str | None]]
"""Coefficients with their unknowns; None marks the constant."""


def working(
    equations: Sequence[Equation], values: Sequence[Fraction], result: Result, spellings: Sequence[str] = ()
) -> list[str]:
    """Arithmetic from the inside out, and linear systems by substitution. `result` is that of solving the equations.

    What is not linear is simplified, and its solutions are then stated. `spellings` are the text's own forms of the
    values; those that are used and look different, such as 25%, are explained first.
    """
    page = _Page()
    used = set(system_nodes(equations))
    for slot, (spelling, value) in enumerate(zip(spellings, values, strict=False)):
        if Slot(slot) in used and spelling != short_number(value):
            page.write(f"{spelling} = {short_number(value)}")
    try:
        solved = page.solve(list(fill_slots(equations, values)))
    except EvaluationError:  # This route may pass through numbers too large to hold.
        solved = False
    if not solved:
        named = (zip(result.unknowns, solution, strict=True) for solution in result.solutions)
        page.write(" or ".join(", ".join(f"{name} = {short_number(value)}" for name, value in one) for one in named))
    return page.lines


def _text(item: Expression | Equation) -> str:
    return to_infix(item, spell=short_number)


def _is_root(node: Expression) -> bool:
    is_constant_power = isinstance(node, Operation) and node.operator == "^" and not has_unknown(node)
    return is_constant_power and isinstance(fold(node, ()), Operation)


def _sum(terms: _Terms) -> Expression:
    total: Expression | None = None
    for coefficient, name in terms:
        if not coefficient:
            continue
        size = coefficient if total is None else abs(coefficient)
        term: Expression = Number(size)
        if name is not None:
            term = Unknown(name) if size == 1 else Operation("*", term, Unknown(name))
        total = term if total is None else Operation("+" if coefficient > 0 else "-", total, term)
    return total or Number(Fraction(0))


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def write(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    def solve(self, equations: list[Equation]) -> bool:
        """Whether every unknown got its value."""
        if explicit_expression(equations) is None and any(map(_is_root, system_nodes(equations))):
            for equation in equations:  # Elimination with a root's digits could go astray.
                self.write(_text(self._simplified(equation)))
            return False
        isolated: list[Equation] = []  # Each gives an unknown in terms of those that were still open.
        while equations or isolated:
            equations = equations or [isolated.pop()]
            equation = min(equations, key=lambda one: len(unknowns([one])))
            equations.remove(equation)
            if not unknowns([equation]):
                continue
            if (done := self._isolate(equation)) is None:
                for other in equations:
                    self.write(_text(self._simplified(other)))
                return False
            for name, expression in done.items():
                if isinstance(expression, Number):
                    isolated = [substitute(one, done) for one in isolated]
                else:
                    isolated.append(Equation(Unknown(name), expression))
            equations = [substitute(one, done) for one in equations]
        return True

    def _isolate(self, equation: Equation) -> dict[str, Expression] | None:
        """One unknown in terms of the others, none if all cancel, or None if the equation is not linear."""
        simple = self._simplified(equation)
        match simple:
            case Equation(Unknown(name), Number() as value) | Equation(Number() as value, Unknown(name)):
                self.write(_text(Equation(Unknown(name), value)))
                return {name: value}
        self.write(_text(simple))
        if (form := linear_form(simple, ())) is None:
            return None
        terms: _Terms = [(Fraction(factor, form[2]), name) for name, factor in form[0].items() if factor]
        if not terms:
            return {}
        constant, ((factor, first), *others) = Fraction(-form[1], form[2]), terms
        assert first is not None
        if (left := linear_form(Equation(simple.left, Number(Fraction(0))), ())) and left[1]:
            moved = Fraction(left[1], left[2])
            self._fold(Operation("-" if moved > 0 else "+", Number(constant + moved), Number(abs(moved))))
        self.write(_text(Equation(_sum(terms), Number(constant))))
        if others:
            expression = _sum([(constant / factor, None), *((-other / factor, name) for other, name in others)])
        else:
            expression = (
                Number(constant) if factor == 1 else self._fold(Operation("/", Number(constant), Number(factor)))
            )
        self.write(_text(Equation(Unknown(first), expression)))
        return {first: expression}

    def _simplified(self, equation: Equation) -> Equation:
        return Equation(self._fold(equation.left), self._fold(equation.right))

    def _fold(self, node: Expression) -> Expression:
        if not isinstance(node, Operation):
            return node
        left, right = self._fold(node.left), self._fold(node.right)
        step = Operation(node.operator, left, right)
        if not (isinstance(left, Number) and isinstance(right, Number)):
            return step
        value = Number(evaluate(node))  # Not of the step, whose numbers may be rounded roots.
        self.write(f"{_text(step)} = {_text(value)}")
        return value
