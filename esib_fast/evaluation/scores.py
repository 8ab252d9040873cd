"""Answer accuracy, equation accuracy and diversity, in exact arithmetic."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from esib_fast.algebra import (
    Equation,
    Number,
    Result,
    Status,
    Unknown,
    bind_slots,
    explicit_expression,
    fill_slots,
    gold_agrees,
    score_answers,
    solve_equations,
    substitute,
    unknowns,
)
from esib_fast.data import Problem
from esib_fast.errors import InputError
from esib_fast.prediction import Prediction, Refusal

_NOTES = ("refused", "without_answer", "without_equation", "gold_disagrees")
_FAILURES = {
    Status.NO_SOLUTION: "no_solution",
    Status.INFINITE: "infinitely_many",
    Status.TIMEOUT: "timed_out",
    Status.INVALID: "invalid",
}


def gold_answers(problem: Problem) -> tuple[Fraction, ...]:
    """The stated answers, else those of the gold equations: a lone unknown's roots, or a system's first solution."""
    if problem.answers or not problem.equations:
        return problem.answers
    result = solve_equations(problem.equations, problem.values)
    if len(result.unknowns) > 1 and result.solutions:
        return result.solutions[0]
    return result.answers


def require_gold(problems: Sequence[Problem]) -> None:
    if not any(map(gold_answers, problems)):
        where = f"{problems[0].source}: " if problems and problems[0].source else ""
        raise InputError(f"{where}no problem has an answer or an equation to compare with")


def is_right(problem: Problem, prediction: Prediction, solved: Result | None) -> bool:
    """A system is judged by the result of solving it, and an expression, without `solved`, by its value."""
    if not (gold := gold_answers(problem)):
        return False
    if solved is None:
        return gold_agrees(prediction.equations, problem.values, gold)
    return score_answers(solved, gold).strict


def _form(equations: Sequence[Equation], values: Sequence[Fraction]) -> object:
    """The equations with numbers for slots, without the unknowns' names, and without the side of a lone unknown."""
    filled = fill_slots(equations, values)
    renamed = {name: Unknown(str(index)) for index, name in enumerate(unknowns(filled))}
    return explicit_expression(filled) or [substitute(equation, renamed) for equation in filled]


def _judge_system(problem: Problem, gold: Sequence[Fraction], prediction: Prediction) -> tuple[bool, Counter[str]]:
    """Whether it is right by the strict score, and what else there is to count of it."""

    @cache
    def solved(equations: tuple[Equation, ...]) -> Result:
        return solve_equations(equations, problem.values)

    def judged(one: Prediction) -> tuple[bool, bool]:
        as_published = one.equations + tuple(Equation(unused, Number(Fraction(0))) for unused in one.unused_results)
        strict = is_right(problem, one, solved(one.equations))
        lenient = bool(gold) and score_answers(solved(as_published), gold, problem.equations).lenient
        return strict, lenient

    strict, lenient = judged(prediction)
    counts = Counter({"lenient": int(lenient), f"wins {prediction.decoder}": 1})
    counts[_FAILURES.get(solved(prediction.equations).status, "solved")] = 1
    for best in prediction.decoder_bests:
        own_strict, own_lenient = judged(best)
        counts.update({f"strict {best.decoder}": int(own_strict), f"lenient {best.decoder}": int(own_lenient)})
    return strict, counts


def score(
    problems: Sequence[Problem], predictions: Sequence[Prediction | Refusal], systems: bool = False
) -> dict[str, Any]:
    """Every problem counts: one that the model refuses, or that has nothing to compare with, is wrong.

    An expression's value must be within 0.0001 of the answer. `systems` are judged by `algebra.score_answers`.
    """
    counts: Counter[str] = Counter()
    decoders = 0
    for problem, prediction in zip(problems, predictions, strict=True):
        gold, label, values = gold_answers(problem), problem.equations, problem.values
        counts["without_answer"] += not gold
        counts["without_equation"] += not label
        counts["gold_disagrees"] += bool(gold and label) and not gold_agrees(label, values, gold)
        if isinstance(prediction, Refusal):
            counts["refused"] += 1
            continue
        if systems:
            right, more = _judge_system(problem, gold, prediction)
            counts.update(more)
            decoders = len(prediction.decoder_bests)
        else:
            right = is_right(problem, prediction, None)
        counts["right"] += right
        if label:
            same = _form(prediction.equations, values) == _form(bind_slots(label, values), values)
            counts.update(same=same, diverse=right - same)

    total = len(problems)
    has_equations = counts["without_equation"] < total
    scores: dict[str, Any] = {
        "problems": total,
        "answer_accuracy": counts["right"] / total,
        "equation_accuracy": counts["same"] / total if has_equations else None,
        "diversity": counts["diverse"] / total if has_equations else None,
        **{name: counts[name] for name in _NOTES},
    }
    if systems:
        scores["lenient_accuracy"] = counts["lenient"] / total
        scores |= {name: counts[name] for name in _FAILURES.values()}
    if decoders:
        scores["decoders"] = [
            {
                "answer_accuracy": counts[f"strict {decoder}"] / total,
                "lenient_accuracy": counts[f"lenient {decoder}"] / total,
                "wins": counts[f"wins {decoder}"] / total,
            }
            for decoder in range(decoders)
        ]
    return scores
