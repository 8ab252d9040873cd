"""Answer accuracy, equation accuracy and diversity, in exact arithmetic."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from esib_fast.algebra import Equation, bind_slots, explicit_expression, fill_slots, gold_agrees, solve_equations
from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.method import Prediction, Refusal


def _gold_answers(problem: Problem) -> tuple[Fraction, ...]:
    """The stated answers, else those of the gold equations."""
    if problem.answers or not problem.equations:
        return problem.answers
    return tuple(solve_equations(problem.equations, problem.values).answers)


def require_gold(problems: Sequence[Problem]) -> None:
    if not any(map(_gold_answers, problems)):
        where = f"{problems[0].source}: " if problems and problems[0].source else ""
        raise InputError(f"{where}no problem has an answer or an equation to compare with")


def _form(equations: Sequence[Equation], values: Sequence[Fraction]) -> object:
    """The equations with numbers for slots, and without the name and side of a lone unknown."""
    filled = fill_slots(equations, values)
    return explicit_expression(filled) or filled


def score(problems: Sequence[Problem], predictions: Sequence[Prediction | Refusal]) -> dict[str, Any]:
    """Every problem counts: one that the model refuses, or that has nothing to compare with, is wrong."""
    counts = dict.fromkeys(["refused", "without_answer", "without_equation", "gold_disagrees"], 0)
    answers = equations = diverse = 0
    for problem, prediction in zip(problems, predictions, strict=True):
        gold, label, values = _gold_answers(problem), problem.equations, problem.values
        counts["without_answer"] += not gold
        counts["without_equation"] += not label
        counts["gold_disagrees"] += bool(gold and label) and not gold_agrees(label, values, gold)
        if isinstance(prediction, Refusal):
            counts["refused"] += 1
            continue
        right = bool(gold) and gold_agrees(prediction.equations, values, gold)
        answers += right
        if label:
            same = _form(prediction.equations, values) == _form(bind_slots(label, values), values)
            equations, diverse = equations + same, diverse + right - same
    total = len(problems)
    has_equations = counts["without_equation"] < total
    return {
        "problems": total,
        "answer_accuracy": answers / total,
        "equation_accuracy": equations / total if has_equations else None,
        "diversity": diverse / total if has_equations else None,
        **counts,
    }
