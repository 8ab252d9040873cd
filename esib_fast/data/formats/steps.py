"""A calculation in several steps, composed into one expression: `9+9+5=23; 23-7=16`, or GSM8K's worked solutions.

A step names an earlier one only by repeating its result, so a number that an earlier step gave is replaced by that
step. If the text has the number too, the step is used once and the text's number after that.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from esib_fast.algebra import Expression, Number, Operation, evaluate, gold_value, leaves, parse_equations, unknowns
from esib_fast.algebra.limits import MAX_DEPTH, MAX_EQUATION_LENGTH
from esib_fast.errors import InputError

_HUNDREDTH = Number(Fraction(1, 100))

_NOTE = re.compile(r"<<([^<>]*)>>")
_TIMES = re.compile(r"(?<=[\d\s)%])[xX×](?=[\s\d($])")
_UNIT = re.compile(r"(?<=[\d%])(?: ?[a-zA-Z][a-zA-Z']++(?:[-/][a-zA-Z]++)?){1,4}(?= ?[-+*/÷=)])")
_ARITHMETIC = re.compile(r"[\d(.](?:[\d.()+*/÷%= -]|,\d{3})*+")
_RESULT = re.compile(r" ?-?[\d.,]*\d(?: \d+/\d+|/\d+|%)?")


@dataclass(frozen=True, slots=True)
class Step:
    """`expression = result`. The first comes to `value` and the second to `stated`, which may be rounded."""

    expression: Expression
    result: Expression
    value: Fraction
    stated: Fraction
    repeats_operands: bool = False
    """Whether it is one more result of the step before, as a remainder is of a division."""


def read_step(text: str) -> Step | None:
    """`3 * 4 = 12`, if the text is such a calculation and its result is right to the decimals that it shows."""
    try:
        equations = parse_equations(text) if "=" in text else ()
        if not equations or unknowns(equations):
            return None
        left, right = equations[0].left, equations[-1].right
        value, stated = evaluate(left), evaluate(right)
    except InputError:
        return None
    decimals = len(shown[1]) if (shown := re.search(r"\.(\d{1,30})\s*\Z", text)) and isinstance(right, Number) else 0
    is_true = value == stated or (decimals and abs(value - stated) * 10**decimals < 1)
    return Step(left, right, value, gold_value(stated, decimals, text.rstrip().endswith("%"))) if is_true else None


def worked_steps(solution: str) -> list[Step]:
    """The steps of a worked solution: a line's `<<48/2=24>>`, or else the true sums that it has in its prose."""
    if len(solution) > MAX_EQUATION_LENGTH:
        return []
    texts = (text for line in solution.splitlines() for text in _NOTE.findall(line) or _sums_in_prose(line))
    return [step for text in texts if (step := read_step(text))]


def _sums_in_prose(line: str) -> Iterator[str]:
    if "=" in line:
        bare = _UNIT.sub("", _TIMES.sub("*", line).replace("$", "").replace("–", "-"))
        for match in _ARITHMETIC.finditer(bare):
            calculation, *sides = match[0].split("=")
            if sides and (result := _RESULT.match(sides[-1])):
                yield f"{calculation}={result[0]}"


def compose(steps: Sequence[Step], numbers: Collection[Fraction], answer: Fraction) -> Expression | None:
    """The last step that gives `answer`, written over the text's `numbers`; None if there is none.

    A step whose result was rounded is put in too, unless the answer depends on that rounding.
    """
    steps = [step for step in steps if isinstance(step.expression, Operation)]
    last = max((index for index, step in enumerate(steps) if answer in (step.value, step.stated)), default=None)
    if last is None:
        return None
    for with_rounded in True, False:
        composer = _Composer(numbers)
        for step in steps[: last + 1]:
            expression = composer.add(step, with_rounded)
        try:
            if evaluate(expression) in (answer, steps[last].value):
                return expression
        except InputError:
            continue
    return None


def solve_proportion(step: Step, answer: Fraction) -> Expression | None:
    """`2:3 = 12:18`, whose answer is one of its four terms, as the rule of three for that term."""
    match step.expression, step.result:
        case Operation("/", a, b), Operation("/", c, d) if answer not in (step.value, step.stated):
            solved = [(d, b, c, a), (c, a, d, b), (b, a, d, c), (a, b, c, d)]
            for term, first, second, divisor in solved:
                if term == Number(answer) and evaluate(divisor):
                    return Operation("/", Operation("*", first, second), divisor)
    return None


class _Composer:
    def __init__(self, numbers: Collection[Fraction]) -> None:
        self.numbers = numbers
        self.last: Expression | None = None
        self.latest: dict[Fraction, Expression] = {}
        self.unused: dict[Fraction, list[Expression]] = {}

    def add(self, step: Step, with_rounded: bool) -> Expression:
        if step.repeats_operands and isinstance(self.last, Operation) and isinstance(step.expression, Operation):
            expression: Expression = Operation(step.expression.operator, self.last.left, self.last.right)
        else:
            expression = self.expanded(step.expression)
        if sum(1 for _ in leaves(expression)) > MAX_DEPTH:
            raise InputError(f"written as one calculation, the steps have more than {MAX_DEPTH} numbers")
        result = step.stated if with_rounded else step.value
        self.last = self.latest[result] = expression
        self.unused.setdefault(result, []).append(expression)
        return expression

    def expanded(self, node: Expression) -> Expression:
        match node:
            # What would fill the last box, and one box more. A quotient or a remainder may equal the size, or 1.
            case Operation("-", Number(size), Number(rest)) if found := self.take(rest, "mod", size):
                return Operation("-", found.right, found)
            case Operation("+", Number(boxes), Number(1)) if found := self.take(boxes, "floor"):
                return Operation("+", found, node.right)
            case Number(value) if self.unused.get(value):
                return self.unused[value].pop()
            case Number(value) if value not in self.numbers:
                return self.latest.get(value, node)
            case Operation("*", Operation("*", factor, Number(percent)), last) if (
                last == _HUNDREDTH and percent / 100 in self.numbers
            ):
                return Operation("*", self.expanded(factor), Number(percent / 100))
            case Operation("/", Number(top), Number(bottom)) if bottom and self.is_one_number(top, bottom):
                return self.unused[top / bottom].pop() if self.unused.get(top / bottom) else node
            case Operation(operator, left, right):
                return Operation(operator, self.expanded(left), self.expanded(right))
        return node

    def take(self, value: Fraction, operator: str, divisor: Fraction | None = None) -> Operation | None:
        """An unused step that gave the value by this operator. It is then used."""
        for step in reversed(self.unused.get(value, ())):
            if isinstance(step, Operation) and step.operator == operator and divisor in (None, evaluate(step.right)):
                self.unused[value].remove(step)
                return step
        return None

    def is_one_number(self, top: Fraction, bottom: Fraction) -> bool:
        """Whether a quotient spells a fraction or a percentage of the text, as 3/4 and 20/100 do."""
        return top < bottom and top / bottom in self.numbers and not self.unused.get(top)
