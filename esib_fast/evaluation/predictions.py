"""A line of a file of predictions: a solution beside the gold one."""

from typing import Any

from esib_fast.algebra import Operation, bind_slots, json_number, system_nodes, to_infix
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
        "right": outcome.right,
        "strategy": strategy,
        "template": "; ".join(map(to_infix, template)) or None,
        "size": sum(isinstance(node, Operation) for node in system_nodes(template)) if template else None,
    }
