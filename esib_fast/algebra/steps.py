"""The working of a solved system, one operation a line, as a pupil would write it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from esib_fast.algebra.arithmetic import evaluate, fold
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
    system_leaves,
    system_nodes,
    unknowns,
)
from esib_fast.algebra.handwriting import Hand, UnitName, Written, as_in_text, explanation
from esib_fast.algebra.linear import linear_form
from esib_fast.algebra.operators import OPERATOR_TABLE, OPERATORS
from esib_fast.algebra.printing import short_number
from esib_fast.algebra.result import Result

_Terms = list[tuple[Fraction, str | None]]
"""Coefficients with their unknowns; None marks the constant."""

_ONE = Number(Fraction(1))

Path = tuple[int, ...]
"""To a node: the index of its equation, and then 0 for each step to the left and 1 for each to the right."""


@dataclass(frozen=True)
class Labels:
    """The units of a system, as far as they are known."""

    units: Mapping[Path, UnitName] = field(default_factory=dict)
    conversions: Mapping[Path, tuple[int, UnitName, UnitName]] = field(default_factory=dict)
    """For an operation that only converts one of its operands: which, from what and to what."""
    answer: UnitName | None = None


@dataclass(frozen=True, slots=True)
class _Step(Operation):
    unit: UnitName | None
    conversion: tuple[int, UnitName, UnitName] | None


def working(
    equations: Sequence[Equation],
    values: Sequence[Fraction],
    result: Result,
    spellings: Sequence[str] = (),
    labels: Labels | None = None,
) -> list[str]:
    """Arithmetic from the inside out, and linear systems by substitution. `result` is that of solving the equations.

    What is not linear is simplified, and its solutions are then stated. `spellings` are the text's own forms of the
    values, which the lines keep.
    """
    page = _Page(equations, values, spellings, labels or Labels())
    try:
        solved = page.solve()
    except EvaluationError:  # This route may pass through numbers too large to hold.
        solved = False
    if not solved:
        page.write(page.solutions(result))
    return page.lines


def summary(
    equations: Sequence[Equation], values: Sequence[Fraction], result: Result, spellings: Sequence[str], labels: Labels
) -> str:
    """The equations and their answers on one line, in the same hand: `x = 3 × £6.50 = £19.50`."""
    page = _Page(equations, values, spellings, labels)
    if (expression := explicit_expression(page.equations)) is None:
        return f"{'; '.join(map(page.hand.write, page.equations))}  ->  {page.solutions(result)}"
    answer = page.hand.answer(Number(result.answers[0]), labels.answer)
    sides = [page.hand.write(expression, not labels.conversions)] if isinstance(expression, Operation) else []
    return " = ".join([result.unknowns[0], *sides, answer])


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
    def __init__(
        self, equations: Sequence[Equation], values: Sequence[Fraction], spellings: Sequence[str], labels: Labels
    ) -> None:
        self.lines: list[str] = []
        self._labels = labels

        def labelled(node: Expression, path: Path) -> Expression:
            unit = labels.units.get(path)
            if isinstance(node, Operation):
                left, right = labelled(node.left, (*path, 0)), labelled(node.right, (*path, 1))
                return _Step(node.operator, left, right, unit, labels.conversions.get(path))
            if not isinstance(node, Slot):
                return node
            value, spelling = values[node.index], spellings[node.index] if spellings else ""
            number = Written(value, as_in_text(value, spelling), unit)
            if line := explanation(spelling, number):
                self.write(line)
            return number

        self.equations = [
            Equation(labelled(one.left, (index, 0)), labelled(one.right, (index, 1)))
            for index, one in enumerate(equations)
        ]
        self._is_algebra = not all(explicit_expression([one]) for one in equations)
        self.hand = Hand([one for one in system_leaves(self.equations) if isinstance(one, Written)], self._is_algebra)

    def write(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    def solutions(self, result: Result) -> str:
        named = (zip(result.unknowns, solution, strict=True) for solution in result.solutions)
        return " or ".join(", ".join(self._answer(name, Number(value)) for name, value in one) for one in named)

    def _answer(self, name: str, value: Number) -> str:
        return f"{name} = {self.hand.answer(value, self._labels.answer)}"

    def solve(self) -> bool:
        """Whether every unknown got its value."""
        equations = list(self.equations)
        if explicit_expression(equations) is None and any(map(_is_root, system_nodes(equations))):
            for equation in equations:  # Elimination with a root's digits could go astray.
                self.write(self.hand.write(self._simplified(equation)))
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
                    self.write(self.hand.write(self._simplified(other)))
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
                self.write(self._answer(name, value))
                return {name: value}
        self.write(self.hand.write(simple))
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
        if others or factor != 1:
            self.write(self.hand.write(Equation(_sum(terms), Number(constant))))
        if others:
            expression = _sum([(constant / factor, None), *((-other / factor, name) for other, name in others)])
        else:
            expression = (
                Number(constant) if factor == 1 else self._fold(Operation("/", Number(constant), Number(factor)))
            )
        if isinstance(expression, Number):
            self.write(self._answer(first, expression))
        else:
            self.write(self.hand.write(Equation(Unknown(first), expression)))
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
        value = evaluate(node)  # Not of the step, whose numbers may be rounded roots.
        unit, conversion = (node.unit, node.conversion) if isinstance(node, _Step) else (None, None)
        is_percentage = node.operator in ("+", "-") and _are_percentages(left, right)
        digits = f"{short_number(value * 100)}%" if is_percentage else self.hand.digits(value, unit)
        if node.operator == "/" and left == _ONE and right.value.denominator == 1 and not (unit or conversion):
            digits = digits if self.hand.has_decimals else str(value)  # A label spells a half as 1 / 2.
        number = Written(value, digits, unit)
        if conversion:
            side, source, target = conversion
            amounts = f"{self.hand.amount((left, right)[side], source)} = {self.hand.amount(number, target)}"
            self.write(f"{self.hand.write(Equation(step, number))}, so {amounts}")
        else:
            for line in self._lines(step, left, right, number):
                self.write(line)
        return number

    def _lines(self, step: Operation, left: Number, right: Number, number: Written) -> Iterator[str]:
        """None for what only spells a number, as `1 ÷ 2 = 1/2` and `0 - 5 = -5` do."""
        operator, signs = OPERATOR_TABLE[step.operator], not self._is_algebra
        text, answer = self.hand.write(step, signs), self.hand.write(number, signs)
        if operator.divides and step.operator != "/" and left.value > 0 and right.value > 0 and right != _ONE:
            quotient, rest = divmod(left.value, right.value)
            division = f"{self.hand.write(Operation('/', left, right), signs)} = {quotient}"
            unit = left.unit if isinstance(left, Written) else None
            remainder = self.hand.write(Written(rest, self.hand.digits(rest, unit), unit), signs)
            if not operator.rounds:
                yield f"{division} remainder {remainder}"
            elif rest:
                yield f"{division} remainder {remainder}, so round {operator.spoken.split()[-1]} to {number.digits}"
            else:
                yield division
        elif answer not in (text.replace(" ÷ ", "/"), text.replace("0 - ", "-", 1)):
            yield f"{text} {'=' if step.operator in OPERATORS else 'is'} {answer}"


def _are_percentages(*numbers: Number) -> bool:
    """Or a percentage and the whole."""
    marked = [isinstance(one, Written) and one.digits.endswith("%") for one in numbers]
    return any(marked) and all(is_one or one == _ONE for is_one, one in zip(marked, numbers, strict=True))
