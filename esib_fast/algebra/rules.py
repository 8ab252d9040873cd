"""The five rules of "Improving Equation Set Problems with Label Augmentation": other labels with the same solutions.

Rules rearrange slots and constants. The values of slots serve only to avoid a zero divisor and to verify the result.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import permutations

from esib_fast.algebra.arithmetic import evaluate
from esib_fast.algebra.cramer import Row, determinant, quotient, write
from esib_fast.algebra.errors import EvaluationError, NonLinear
from esib_fast.algebra.expression import Equation, Expression, Operation, Unknown, substitute, system_leaves, unknowns
from esib_fast.algebra.gaps import gap_of
from esib_fast.algebra.limits import MAX_CRAMER_UNKNOWNS, MAX_LABEL_LENGTH
from esib_fast.algebra.operators import operator_named
from esib_fast.algebra.solving import solve_equations
from esib_fast.errors import InputError

RULES = {1: "equation swapping", 2: "variable substitution", 3: "commutative law", 4: "substitution", 5: "closed form"}

Label = tuple[Equation, ...]


def apply_rule(
    rule: int, equations: Sequence[Equation], values: Sequence[Fraction] = (), max_steps: int = MAX_LABEL_LENGTH
) -> Label:
    """The label rewritten by `rule`; unchanged if the rule does not apply, or either label takes over `max_steps`.

    `equations` should have their slots bound (`bind_slots`), as the constants 0 and 1 are simplified away. Number the
    unknowns of the result by `unknowns(equations)` of the original: numbering them afresh would undo rule 2.
    """
    if rule not in RULES:
        raise InputError(f"rule must be 1, 2, 3, 4 or 5, not {rule!r}")
    label = tuple(equations)
    if gap_of(label) or label_length(label) > max_steps:
        return label
    if rule == 1:
        return label[::-1]
    if rule == 2:
        return _rename(label)
    if rule == 3:
        return tuple(Equation(_commute(equation.left), _commute(equation.right)) for equation in label)
    rewritten = _eliminate(label, values, closed_form=rule == 5)
    if rewritten and label_length(rewritten) <= max_steps and _same_solution(label, rewritten, values):
        return rewritten
    return label


def label_length(equations: Sequence[Equation]) -> int:
    """The steps that writing a label takes: one for each unknown, each operation and each equals sign."""
    found = system_leaves(equations)
    return len({leaf.name for leaf in found if isinstance(leaf, Unknown)}) + len(found) - len(equations)


def _rename(label: Label) -> Label:
    names = unknowns(label)
    successors = {name: Unknown(names[(index + 1) % len(names)]) for index, name in enumerate(names)}
    return tuple(substitute(equation, successors) for equation in label)


def _commute(node: Expression) -> Expression:
    if not isinstance(node, Operation):
        return node
    left, right = _commute(node.left), _commute(node.right)
    return Operation(node.operator, *((right, left) if operator_named(node.operator).commutes else (left, right)))


def _eliminate(label: Label, values: Sequence[Fraction], closed_form: bool) -> Label | None:
    """Rule 5 or rule 4, for n linear equations in n unknowns."""
    names = unknowns(label)
    if not 0 < len(names) == len(label) <= MAX_CRAMER_UNKNOWNS:
        return None
    try:
        rows = [Row.of(equation, names) for equation in label]
        if closed_form or len(names) == 1:
            solution = _cramer(rows, names, values)
            return tuple(Equation(Unknown(name), solution[name]) for name in names) if solution else None
        return _substitute_others(label, rows, names, values)
    except (NonLinear, EvaluationError):
        return None


def _substitute_others(label: Label, rows: list[Row], names: Sequence[str], values: Sequence[Fraction]) -> Label | None:
    """Each equation keeps one unknown; the others are solved for from the other equations and put in."""

    @cache
    def rewrite(index: int, kept: str) -> Equation | None:
        if unknowns([label[index]]) == (kept,):
            return label[index]
        others = [row.treating_as_known(kept) for row in rows[:index] + rows[index + 1 :]]
        solution = _cramer(others, [name for name in names if name != kept], values)
        return substitute(label[index], solution) if solution else None

    for assignment in permutations(names):
        rewritten = tuple(filter(None, (rewrite(index, kept) for index, kept in enumerate(assignment))))
        if len(rewritten) == len(label):
            return rewritten
    return None


def _cramer(rows: list[Row], names: Sequence[str], values: Sequence[Fraction]) -> dict[str, Expression] | None:
    divisor = determinant(rows, names)
    if not evaluate(write(divisor), values):
        return None
    return {name: quotient(determinant(rows, names, name), divisor) for name in names}


def _same_solution(label: Label, rewritten: Label, values: Sequence[Fraction]) -> bool:
    def solutions(equations: Label) -> list[dict[str, Fraction]]:
        result = solve_equations(equations, values)
        return [dict(zip(result.unknowns, solution, strict=True)) for solution in result.solutions]

    return [] != solutions(label) == solutions(rewritten)
