"""The answer check against `sympy.solve`, on the 1,000 gold systems of DRAW-1K."""

import operator
import statistics
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy
from sympy.core.cache import clear_cache

from esib_fast.algebra import Expression, Operation, Unknown, evaluate, score_answers, solve_equations, unknowns
from esib_fast.data import Problem, load_dataset

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_REPEATS = 3


def answer_check() -> dict[str, Any]:
    """Median seconds for all systems, from trees to solutions. Ours also scores them against the gold answers.

    sympy gets exact rationals, its fast case. `agreement` is the share of systems with exactly equal solutions.
    """
    splits = load_dataset("draw1k")
    problems = [*splits.train, *splits.valid, *splits.test]
    baseline_s, theirs = _timed(_with_sympy, problems)
    ours_s, ours = _timed(_with_ours, problems)
    return {
        "name": "answer-check",
        "device": "cpu",
        "baseline": f"sympy.solve {sympy.__version__}",
        "baseline_s": baseline_s,
        "ours_s": ours_s,
        "ratio": baseline_s / ours_s,
        "agreement": statistics.fmean(mine == other for mine, other in zip(ours, theirs, strict=True)),
    }


def _timed(check: Callable[[Problem], tuple], problems: list[Problem]) -> tuple[float, list[tuple]]:
    check(problems[0])
    seconds = []
    for _ in range(_REPEATS):
        clear_cache()  # or a repeat would find the last pass's results
        start = time.perf_counter()
        solutions = [check(problem) for problem in problems]
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), solutions


def _with_ours(problem: Problem) -> tuple:
    result = solve_equations(problem.equations, problem.values)
    score_answers(result, problem.answers, problem.equations)
    return result.solutions


def _with_sympy(problem: Problem) -> tuple:
    values = problem.values

    def convert(node: Expression) -> Any:
        if isinstance(node, Operation):
            return _OPERATIONS[node.operator](convert(node.left), convert(node.right))
        if isinstance(node, Unknown):
            return sympy.Symbol(node.name)
        return sympy.Rational(*evaluate(node, values).as_integer_ratio())

    symbols = [sympy.Symbol(name) for name in unknowns(problem.equations)]
    zeros = [convert(equation.left) - convert(equation.right) for equation in problem.equations]
    found = sympy.solve(zeros, symbols, dict=True)
    return tuple(tuple(Fraction(point[symbol].p, point[symbol].q) for symbol in symbols) for point in found)
