"""Answer accuracy, equation accuracy and diversity, in exact arithmetic."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from esib_fast.algebra import (
    Equation,
    Number,
    Slot,
    bind_slots,
    explicit_expression,
    gold_agrees,
    solve_equations,
)
from esib_fast.algebra.expression import replace_leaves
from esib_fast.data import Problem
from esib_fast.method import Prediction, Refusal


def gold_answers(problem: Problem) -> tuple[Fraction, ...]:
    """The stated answers, else those of the gold equations."""
    if problem.answers or not problem.equations:
        return problem.answers
    return tuple(solve_equations(problem.equations, problem.values).answers)


def _form(equations: Sequence[Equation], values: Sequence[Fraction]) -> object:
    """The equations with numbers for slots, and without the name and side of a lone unknown."""
    filled = [
        replace_leaves(equation, lambda leaf: Number(values[leaf.index]) if isinstance(leaf, Slot) else leaf)
        for equation in equations
    ]
    return explicit_expression(filled) or filled


def score(problems: Sequence[Problem], predictions: Sequence[Prediction | Refusal]) -> dict[str, Any]:
    """Every problem counts: one that the model refuses, or that has nothing to compare with, is wrong."""
    answers = equations = refused = unlabelled = 0
    for problem, prediction in zip(problems, predictions, strict=True):
        gold, values = gold_answers(problem), problem.values
        unlabelled += not gold
        if isinstance(prediction, Refusal):
            refused += 1
            continue
        answers += bool(gold) and gold_agrees(prediction.equations, values, gold)
        equations += _form(prediction.equations, values) == _form(bind_slots(problem.equations, values), values)
    total = len(problems)
    return {
        "problems": total,
        "answer_accuracy": answers / total,
        "equation_accuracy": equations / total,
        "diversity": (answers - equations) / total,
        "refused": refused,
        "without_answer": unlabelled,
    }
