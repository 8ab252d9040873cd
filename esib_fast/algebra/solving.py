"""Solving a system by the cheapest method that is exact for it."""

import math
import time
from collections.abc import Sequence
from fractions import Fraction

from esib_fast.algebra.arithmetic import fold, value_within
from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.expression import (
    Equation,
    Expression,
    Number,
    Operation,
    Unknown,
    explicit_expression,
    has_unknown,
    leaves,
    substitute,
    system_nodes,
    unknowns,
)
from esib_fast.algebra.limits import TIME_LIMIT
from esib_fast.algebra.linear import Row, eliminate, linear_form
from esib_fast.algebra.operators import OPERATORS
from esib_fast.algebra.precision import bounded
from esib_fast.algebra.quadratic import solve_quadratic
from esib_fast.algebra.result import Result, Status
from esib_fast.algebra.sandbox import solve_in_worker
from esib_fast.errors import InputError


def solve_equations(
    equations: Sequence[Equation],
    values: Sequence[Fraction] = (),
    time_limit: float = TIME_LIMIT,
    *,
    sympy_limit: float = math.inf,
) -> Result:
    """The real solutions, where `values[i]` fills `Slot(i)`. A faulty system gives a status, never an exception.

    Unknowns are listed in order of first appearance. `time_limit` is in seconds and holds in any thread. Of it,
    sympy gets at most `sympy_limit`, so that many systems can share a budget and the easy ones are still solved.
    """
    if not time_limit > 0:
        raise InputError(f"time_limit must be a positive number of seconds, not {time_limit}")
    try:
        return _solve(equations, values, time.monotonic() + time_limit, min(time_limit, sympy_limit))
    except EvaluationError as error:
        return Result(Status.INVALID, unknowns(equations), reason=str(error))
    except RecursionError:
        return Result(Status.INVALID, unknowns(equations), reason="an equation is nested too deeply")
    except TimeoutError:
        return Result(Status.TIMEOUT, unknowns(equations), reason=f"not solved in {time_limit:g} s")


def _solve(equations: Sequence[Equation], values: Sequence[Fraction], deadline: float, sympy_limit: float) -> Result:
    if (expression := explicit_expression(equations)) is not None:
        name = equations[0].left.name if isinstance(equations[0].left, Unknown) else unknowns(equations)[0]
        return Result(Status.SOLVED, (name,), ((bounded(value_within(expression, values, sympy_limit)),),))
    forms = [linear_form(equation, values) for equation in equations]
    linear = [form for form in forms if form is not None]
    if len(linear) < len(forms):
        folded = [Equation(fold(equation.left, values), fold(equation.right, values)) for equation in equations]
        names = unknowns(equations)
    else:
        folded = []
        names = tuple({name: None for form in linear for name in form[0]})
    if not names:
        raise EvaluationError("there is no unknown")
    pivots = eliminate(linear, names, deadline)
    if pivots is None:
        return Result(Status.NO_SOLUTION, names)
    if enclosing := _enclosing_unknowns(folded):
        if time.monotonic() > deadline:
            raise TimeoutError
        found = _solve(_with_known(folded, enclosing, _known(pivots, names)), (), deadline, sympy_limit)
        order = [found.unknowns.index(name) for name in names]
        solutions = sorted(tuple(solution[place] for place in order) for solution in found.solutions)
        return Result(found.status, names, tuple(solutions), found.reason)
    if folded:
        rest = [equation for equation, form in zip(folded, forms, strict=True) if form is None]
        if result := solve_quadratic(rest, names, pivots, deadline):
            return result
        known = _known(pivots, names)  # An exponent may be among them.
        system = [one if form else substitute(one, known) for one, form in zip(folded, forms, strict=True)]
        return solve_in_worker(system, names, min(sympy_limit, deadline - time.monotonic()))
    if len(pivots) < len(names):
        return Result(Status.INFINITE, names)
    solution = [bounded(Fraction(-pivots[column][-1], pivots[column][column])) for column in range(len(names))]
    return Result(Status.SOLVED, names, (tuple(solution),))


def _enclosing_unknowns(equations: Sequence[Equation]) -> list[Operation]:
    """The operations that cannot be undone, such as `x mod 3`."""
    operations = (node for node in system_nodes(equations) if isinstance(node, Operation))
    return [node for node in operations if node.operator not in OPERATORS and has_unknown(node)]


def _with_known(equations: list[Equation], enclosing: list[Operation], known: dict[str, Expression]) -> list[Equation]:
    """The same system with fewer unknowns inside those operations: the x of `x = 130/40; y = ceil(x)` is put in."""
    for equation in equations:
        if (expression := explicit_expression([equation])) is not None:
            known.setdefault(unknowns([equation])[0], expression)
    if not any(isinstance(leaf, Unknown) and leaf.name in known for node in enclosing for leaf in leaves(node)):
        raise EvaluationError(f"an unknown inside {enclosing[0].operator} cannot be solved for")
    stated = [Equation(Unknown(name), value) for name, value in known.items()]
    return stated + [substitute(equation, known) for equation in equations if equation not in stated]


def _known(pivots: dict[int, Row], names: Sequence[str]) -> dict[str, Expression]:
    """The unknowns that the linear equations alone determine."""
    alone = ((column, row) for column, row in pivots.items() if sum(map(bool, row[:-1])) == 1)
    return {names[column]: Number(Fraction(-row[-1], row[column])) for column, row in alone}
