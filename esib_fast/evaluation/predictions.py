"""A line of a file of predictions: a solution beside the gold one."""

from typing import Any

from esib_fast.algebra import Operation, bind_slots, json_number, solve_equations, system_nodes, to_infix
from esib_fast.data import Problem
from esib_fast.evaluation.outcomes import Outcome
from esib_fast.prediction.solution import Solution


def prediction_line(outcome: Outcome, solution: Solution, strategy: str, split: str) -> dict[str, Any]:
    problem = outcome.problem
    template = bind_slots(problem.equations, problem.values)
    return {
        "split": split,
        "id": problem.id,
        **solution.to_dict(),
        "gold_equations": [to_infix(equation, problem.values) for equation in problem.equations],
        "gold_answers": [json_number(answer) for answer in outcome.gold],
        "gold_error": _gold_error(outcome),
        "right": outcome.right,
        "strategy": strategy,
        "template": "; ".join(map(to_infix, template)) or None,
        "size": equation_size(problem),
    }


def equation_size(problem: Problem) -> int | None:
    """How many operators the gold equations have. A fraction that the text gives is one number."""
    template = bind_slots(problem.equations, problem.values)
    return sum(isinstance(node, Operation) for node in system_nodes(template)) if template else None


def _gold_error(outcome: Outcome) -> str | None:
    """What could not be read of the record's answer or equation, or else why there is nothing to compare with."""
    problem = outcome.problem
    if problem.error or outcome.has_gold:
        return problem.error
    if problem.equations:
        return f"equation: {solve_equations(problem.equations, problem.values).error}"
    return "the record has neither an answer nor an equation"
