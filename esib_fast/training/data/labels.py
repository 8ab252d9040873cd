"""Finding the labels that contradict their own stated answers."""

from collections.abc import Iterable
from fractions import Fraction

from esib_fast.algebra import Status, gives_answers, is_right, short_number, solve_equations
from esib_fast.data import Problem


def contradiction(problem: Problem) -> str | None:
    """What the equations give in place of the answers. None also if that is not known, as after a time-out.

    A label that the judge would not score as right can still be sound: x + (x + 1) + (x + 2) = 24 gives only the first
    of the answers 7, 8 and 9, and an answer may have been written down roughly.
    """
    answers = problem.answers
    if problem.error or not problem.equations or not answers:
        return None
    result = solve_equations(problem.equations, problem.values)
    if result.status not in (Status.SOLVED, Status.NO_SOLUTION) or gives_answers(result, answers, _fits):
        return None
    for solution in result.solutions if len(result.answers) < len(answers) else ():
        if all(any(_fits(value, answer) for answer in answers) for value in solution):
            return None
    found = f"gives {_listed(result.answers)}" if result.answers else "has no solution"
    return f"the equation {found}, but the answer is {_listed(answers)}"


def _fits(value: Fraction, answer: Fraction) -> bool:
    """A whole answer is taken as exact: the 4 buses for 130/40 are no rounding that a model could learn."""
    if is_right(value, answer):
        return True
    if answer.denominator == 1:
        return False
    has_long_tail = 10_000 % answer.denominator > 0  # DRAW-1K worked out 24.00024 with 0.33333 for a third.
    return round(value, 1) == answer or (has_long_tail and 10_000 * abs(value - answer) < abs(answer))


def _listed(values: Iterable[Fraction]) -> str:
    return ", ".join(map(short_number, values))
