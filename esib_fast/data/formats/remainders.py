"""A division with a remainder, `56/9=6 r2`. It is the label of three problems, whose answers are 6, 7 and 2.

The answer, or a later step, says which result is meant. Where two results are equal, the question does.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from esib_fast.algebra import Equation, Expression, Number, Operation, evaluate, explicit_expression, parse_equations
from esib_fast.algebra.expression import nth_unknown
from esib_fast.algebra.lookalikes import REMAINDER
from esib_fast.algebra.printing import short_number
from esib_fast.data.formats.steps import Step
from esib_fast.errors import InputError

_NUMBER = r"[$€£]?(\d{1,30}+(?:,\d{3}){0,9}+(?:\.\d{1,30}+)?)"
_UNIT = r"(?: ?[(（][^\W\d][^()（）\d]{0,30}[)）]| ?[^\W\d]{1,20}?(?: [^\W\d]{1,20}?)??)??"
_RESULT = re.compile(
    rf"{_NUMBER}{_UNIT} ?,? ?(?:\(?{REMAINDER}:? ?{_NUMBER}{_UNIT}\)?"
    rf"|(?i:(?:with|and) {_NUMBER}{_UNIT} (?:left ?over|left|over|remaining)))\.?"
)
_ASKS_FOR_REST = re.compile(
    r"\b(?:left|leftovers?|remain\w*|extra|spare|unused|last|rest|still|not|without)\b|n['’]t\b|[剩余]|最后",
    re.IGNORECASE,
)


def quotient_and_remainder(stated: Any) -> tuple[Fraction, ...]:
    """The two numbers of `3 r2`, `3 remainder 2` or `3 with 2 left over`; none of anything else."""
    match = _RESULT.fullmatch(" ".join(stated.split())) if isinstance(stated, str) and len(stated) < 200 else None
    return tuple(Fraction(number.replace(",", "")) for number in match.groups() if number) if match else ()


def asks_for_remainder(text: str) -> bool:
    """By the last question alone: a story may say that some are left, and ask how many boxes are full."""
    asks = [match.start() for match in re.finditer(r"\b(?:how|what|find)\b", text, re.IGNORECASE)]
    question = text[asks[-1] :] if asks else re.split("[，,。.]", text.rstrip("。.?？ "))[-1]
    return bool(_ASKS_FOR_REST.search(question))


@dataclass(frozen=True, slots=True)
class Division:
    dividend: Expression
    divisor: Expression

    @staticmethod
    def read(calculation: str, result: Sequence[Fraction]) -> "Division | None":
        """None unless the calculation is a division without unknowns. Its `result` must then be true."""
        try:
            division = Division.of(parse_equations(calculation))
        except InputError:
            return None
        if division and division.result != tuple(result):
            true, stated = (" r".join(map(short_number, pair)) for pair in (division.result, result))
            raise InputError(f"{calculation.strip()[:80]!r} is {true}, not {stated}")
        return division

    @staticmethod
    def of(equations: Sequence[Equation]) -> "Division | None":
        match explicit_expression(equations):
            case Operation("/", dividend, divisor):
                return Division(dividend, divisor)
        return None

    @property
    def result(self) -> tuple[Fraction, Fraction]:
        return self._step("floor").value, self._step("mod").value

    @property
    def both(self) -> tuple[Equation, ...]:
        """The label of a question that asks for the quotient and the remainder."""
        parts = enumerate(map(self._step, ("floor", "mod")))
        return tuple(Equation(nth_unknown(place), step.expression) for place, step in parts)

    def steps(self, used_later: Collection[Fraction], prefer_remainder: bool) -> list[Step]:
        """One for each result. Of two that are equal, the later one is taken."""
        quotient, remainder = self.result
        # Nobody writes the rounded-up quotient, so a number is taken for it only if nothing else uses the division.
        may_round_up = remainder and quotient not in used_later and remainder not in used_later
        names = ["/"] if not remainder else ["ceil", "floor"] if may_round_up else ["floor"]
        first, *others = map(self._step, [*names, "mod"] if prefer_remainder else ["mod", *names])
        return [first, *(replace(step, repeats_operands=True) for step in others)]

    def _step(self, operator: str) -> Step:
        expression = Operation(operator, self.dividend, self.divisor)
        value = evaluate(expression)
        return Step(expression, Number(value), value, value)
