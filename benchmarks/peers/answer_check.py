"""The answer check against `sympy.solve`, on the 1,000 gold systems of DRAW-1K."""

import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy
from options import Options
from sympy.core.cache import clear_cache

from esib_fast.algebra import Expression, Operation, Unknown, evaluate, score_answers, solve_equations, unknowns
from esib_fast.bench.comparison import Comparison, Figures, Implementation
from esib_fast.data import Problem, load_dataset
from esib_fast.data.synthetic import synthetic_problems

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


def answer_check(options: Options) -> Comparison:
    """All gold systems of DRAW-1K, from trees to solutions. Ours also scores them against the gold answers.

    sympy gets exact rationals, its fast case. `agreement` is the share of systems with exactly equal solutions.
    """
    if options.synthetic:
        problems = synthetic_problems(1000)
    else:
        splits = load_dataset("draw1k")
        problems = [*splits.train, *splits.valid, *splits.test]
    problems = problems[: 20 if options.tiny else None]

    def with_sympy(cases: Sequence[Problem]) -> list[tuple]:
        clear_cache()  # or a repeat would find the last pass's results
        return list(map(_with_sympy, cases))

    def same_solutions(ours: list[tuple], theirs: list[tuple]) -> Figures:
        same = sum(map(operator.eq, ours, theirs))
        return {"agreement": same / len(ours), "different": len(ours) - same}

    ours = Implementation("esib_fast", lambda cases: lambda: list(map(_with_ours, cases)), 7)
    baseline = Implementation(f"sympy.solve {sympy.__version__}", lambda cases: lambda: with_sympy(cases), 3)
    return Comparison(problems, len(problems), ours, {"baseline": baseline}, same_solutions)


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
