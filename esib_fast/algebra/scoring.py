"""Comparing solutions with gold answers, in any order."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from esib_fast.algebra.expression import Equation, Number, substitute, unknowns
from esib_fast.algebra.gold import is_right
from esib_fast.algebra.result import Result, Status
from esib_fast.algebra.solving import solve_equations

_Close = Callable[[Fraction, Fraction], bool]
_ARBITRARY = Number(Fraction(101, 103)), Number(Fraction(100_003, 7))
_TRIED_UNKNOWNS = 4


class Score(NamedTuple):
    lenient: bool
    strict: bool


def score_answers(result: Result, answers: Sequence[Fraction], gold_equations: Sequence[Equation] = ()) -> Score:
    """Whether `result` gives the gold `answers`, by the published EPT check and by the judge's, `gives_answers`.

    Lenient: each value of one solution is within 0.1 of a gold value of its own, so too few unknowns pass and too
    many fail. If `gold_equations` have a single unknown the answers are its roots, and each must be found.
    """
    if len(answers) > 1 and len(unknowns(gold_equations)) == 1:
        golds: Sequence[Sequence[Fraction]] = [(answer,) for answer in answers]
    else:
        golds = [answers]
    lenient = all(any(_matches(solution, gold, _within_tenth) for solution in result.solutions) for gold in golds)
    return Score(lenient, gives_answers(result, answers))


def gold_agrees(equations: Sequence[Equation], values: Sequence[Fraction], answers: Sequence[Fraction]) -> bool:
    """Whether a label gives its stated answers, as `gives_answers` judges.

    A label may hold an unknown that cancels, like the price y in y(1 + x)^2 = 1.21y. It agrees if it gives the answers
    at two arbitrary values of that unknown.
    """

    def agrees_at(name: str, value: Number) -> bool:
        fixed = [substitute(equation, {name: value}) for equation in equations]
        return gives_answers(solve_equations(fixed, values), answers)

    result = solve_equations(equations, values)
    if result.status is Status.INFINITE and len(result.unknowns) == len(equations) + 1:
        return any(all(agrees_at(name, value) for value in _ARBITRARY) for name in result.unknowns[:_TRIED_UNKNOWNS])
    return gives_answers(result, answers)


def gives_answers(result: Result, answers: Sequence[Fraction], close: _Close = is_right) -> bool:
    """Whether each gold value has a right value of its own, in one solution or among the roots of a single unknown.

    The gold values may also list several whole solutions, one after another.
    """
    groups = [result.answers] if len(result.unknowns) == 1 else result.solutions
    size = len(result.unknowns)
    if 1 < size < len(answers) <= size * len(groups) and len(answers) % size == 0:  # 24; 26 or -26; -24
        listed = [answers[start : start + size] for start in range(0, len(answers), size)]
        return all(any(_matches(solution, group, close) for group in groups) for solution in listed)
    return bool(answers) and any(_matches(answers, group, close) for group in groups)


def within_ten_thousandth(value: Fraction, gold: Fraction) -> bool:
    """The check of ESIB's paper."""
    return value == gold or 10_000 * abs(value - gold) < 1


def _within_tenth(gold: Fraction, value: Fraction) -> bool:
    return value == gold or 10 * abs(value - gold) < 1


def _matches(wanted: Sequence[Fraction], offered: Sequence[Fraction], close: _Close) -> bool:
    """Whether each wanted value can have an offered one of its own, for which `close(offered, wanted)` holds.

    By augmenting paths: a pass in ascending order would not do, since `25%` takes values that lie far apart.
    """
    if len(wanted) == 1:
        return any(close(other, wanted[0]) for other in offered)
    takers: dict[int, Fraction] = {}

    def place(value: Fraction, tried: set[int]) -> bool:
        for index, other in enumerate(offered):
            if index not in tried and close(other, value):
                tried.add(index)
                if index not in takers or place(takers[index], tried):
                    takers[index] = value
                    return True
        return False

    return len(wanted) <= len(offered) and all(place(value, set()) for value in wanted)
