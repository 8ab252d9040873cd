"""A record's equation field: equations among legends, units and results, or a calculation in several steps."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

from esib_fast.algebra import (
    OPERATOR_TABLE,
    OPERATORS,
    evaluate,
    explicit_expression,
    is_right,
    leaves,
    nodes,
    parse_equations,
    unknowns,
)
from esib_fast.algebra.expression import Equation, Expression, Number, Operation, Unknown, nth_unknown
from esib_fast.algebra.lookalikes import WHICH_RESULT, refuse_lookalikes, refuse_times
from esib_fast.algebra.notations.polish import from_polish
from esib_fast.algebra.signs import MOD
from esib_fast.algebra.tokens import argument_separators, check_length
from esib_fast.algebra.units import changes_value
from esib_fast.data.formats.remainders import Division, quotient_and_remainder
from esib_fast.data.formats.steps import Step, compose, read_step, solve_proportion, worked_steps
from esib_fast.errors import InputError

Label = tuple[tuple[Equation, ...], tuple[Fraction, ...]]  # equations, and the result that they state, if any

_X = Unknown("x")
_NO_EQUATION = frozenset(["", "-", "n/a", "#n/a", "nan", "none", "null", "[]"])
_QUOTED_LIST = re.compile(r"""\[\s*["'](.*)["']\s*\]""", re.DOTALL)
_STATEMENTS = re.compile(r"[;；\r\n]| (?=equ ?:)")
# What only names the unknowns: Dolphin's `unkn: x,y` and `equ:`, and ASDiv's `x:The first number`.
_LEGEND = re.compile(r"\A\s*(?:unkn ?:[^=]*\Z|equ ?:|[a-zA-Z]\w? ?: ?[a-zA-Z][a-zA-Z'’ ][^=]*\Z)")
_UNIT = re.compile(
    rf"(?<=[\d)])(?!{MOD})"
    r"(?:\s*+\((?![xyzn]\))[^\W\d][^()\d+*=-]*+\)|(?: +(?![xXyzn]\b|(?i:mod(?:ulo)?)\b)[a-zA-Z]+\b)+|[a-zA-Z]{3,}\s*\Z)"
)
_STATED_SUM = re.compile(r"[^=\d]*+\d[^=]*+=\s*[-$\d.(]")
_COMPARISON = re.compile(r"[<>≤≥]|\bequals\b")
_SEQUENCE = re.compile(r"\s*\d+(?:[,.] \d+){2,}\s*")


def label_text(label: Any) -> str | None:
    """The field as one string, or None if it holds no equation."""
    if isinstance(label, list | tuple) and all(isinstance(part, str) for part in label):
        label = _joined(label)
    if label is not None and not isinstance(label, str):
        raise InputError("expected a string or a list of strings")
    if label is None or label.strip().lower() in _NO_EQUATION:
        return None
    check_length(label)
    if quoted := _QUOTED_LIST.fullmatch(label):  # a list as pandas writes it into a cell
        label = _joined(re.split(r"""["'],\s?["']""", quoted[1]))
    return str(label).strip()


def _joined(parts: Sequence[str]) -> str:
    """A list holds equations, or else the symbols of one."""
    return (" " if any(part in OPERATOR_TABLE for part in parts) else ";").join(parts)


def read_label(
    label: str, numbers: Sequence[Fraction], answers: Sequence[Fraction], asks_for_remainder: Callable[[], bool]
) -> Label:
    """The equations of a record whose text has these `numbers`, and that states these `answers`, if any."""
    if ":" in label:
        label = ";".join(_LEGEND.sub("", statement) for statement in _statements(label))
    if label.startswith("=") and from_polish(label) is None:
        label = label.removeprefix("=")  # a spreadsheet's formula
    if steps := _steps(label, len(answers) > 1):
        refuse_times(label)
        match steps:
            case [Division() as division] if division.result == tuple(answers):
                return division.both, ()
            case [*_, Division()] if not answers:
                raise InputError(WHICH_RESULT)
        return _composed(_with_results(steps, asks_for_remainder), numbers, answers)
    try:
        return without_result(parse_equations(label))
    except InputError:
        refuse_lookalikes(label)
        if _SEQUENCE.fullmatch(label):
            raise InputError(f"{label[:80]!r} is a sequence of numbers, not a calculation") from None
        if _COMPARISON.search(label):
            raise InputError(f"{label[:80]!r} is a comparison or an inequality, not an equation") from None
        raise


def from_solution(solution: Any, numbers: Sequence[Fraction], answers: Sequence[Fraction]) -> tuple[Equation, ...]:
    """The equation that the steps of a worked solution add up to, if they do."""
    if not isinstance(solution, str) or "####" not in solution or len(answers) != 1:
        return ()
    try:
        steps = worked_steps(solution)
        # A note is Python, whose `//` is also typed for a plain division. So it counts only if the answer needs it.
        plain = [step for step in steps if _is_plain(step.expression)]
        expression = compose(plain, numbers, answers[0]) or compose(steps, numbers, answers[0])
    except InputError:
        return ()
    return (Equation(_X, expression),) if expression and is_right(evaluate(expression), answers[0]) else ()


def _is_plain(expression: Expression) -> bool:
    return all(node.operator in OPERATORS for node in nodes(expression) if isinstance(node, Operation))


def _statements(label: str) -> list[str]:
    """The `;` of a spreadsheet's `MOD(36;7)` parts none."""
    inner = argument_separators(label) if ";" in label or "；" in label else ()
    cuts = [match.span() for match in _STATEMENTS.finditer(label) if match.start() not in inner]
    return [label[start:end] for (_, start), (end, _) in pairwise([(0, 0), *cuts, (len(label), 0)])]


def _steps(label: str, has_parts: bool) -> list[Step | Division] | None:
    """The steps of a label that is true arithmetic throughout, once its units are dropped."""
    statements = list(filter(str.strip, _statements(label)))
    for place, statement in enumerate(statements if len(statements) > 1 else ()):
        if "=" not in statement and (has_parts or place == len(statements) - 1):  # an answer's step need not state it
            statements[place] += f"={statement}"
    steps = []
    for statement in statements:
        if (step := _step(statement)) is None:
            return None
        steps.append(step)
    return steps if any(isinstance(one, Division) or isinstance(one.expression, Operation) for one in steps) else None


def _step(statement: str) -> Step | Division | None:
    calculation, _, stated = statement.replace("＝", "=").rpartition("=")
    if result := quotient_and_remainder(stated):
        return Division.read(_UNIT.sub(_unless_part_of_number, calculation), result)
    return read_step(_UNIT.sub(_unless_part_of_number, statement)) if _STATED_SUM.match(statement) else None


def _with_results(steps: list[Step | Division], asks_for_remainder: Callable[[], bool]) -> list[Step]:
    """Each division with a remainder as the steps that give its results."""
    later: set[Fraction] = set()
    written: list[Step] = []
    for step in reversed(steps):
        # What a further step goes on with is more often what is left.
        own = step.steps(later, bool(written) or asks_for_remainder()) if isinstance(step, Division) else [step]
        later |= {leaf.value for leaf in leaves(own[0].expression) if isinstance(leaf, Number)}
        written[:0] = own
    return written


def _unless_part_of_number(unit: re.Match[str]) -> str:
    """A true calculation shows that the word after its result is only a unit, be it `dozen`."""
    word, is_last = unit[0].strip(), unit.end() == len(unit.string.rstrip())
    return unit[0] if word.strip("()") == "pi" or (changes_value(word) and word[-1] != "s" and not is_last) else ""


def _composed(steps: list[Step], numbers: Sequence[Fraction], answers: Sequence[Fraction]) -> Label:
    if len(steps) > 1 < len(answers):  # a question in several parts
        parts = [compose(steps, numbers, answer) for answer in answers]
        if all(parts):
            return tuple(Equation(nth_unknown(place), part) for place, part in enumerate(parts) if part), ()
    result = steps[-1].stated
    expression: Expression | None = steps[0].expression
    if len(steps) > 1:
        result = answers[0] if len(answers) == 1 else result
        expression = compose(steps, numbers, result)
    elif len(answers) == 1 and (term := solve_proportion(steps[0], answers[0])):
        expression, result = term, answers[0]
    if expression is None:
        raise InputError("none of its steps gives the answer; write one calculation, such as x = (3 + 4) * 2")
    return (Equation(_X, expression),), (result,)


def without_result(equations: tuple[Equation, ...]) -> Label:
    """Take `14 + 16 = 30` and `x = 14 + 16 = 30` as the equation `x = 14 + 16` and its answer."""
    if not equations or isinstance(equations[-1].left, Unknown) or unknowns(equations[-1:]):
        return equations, ()
    first, result = equations[0], equations[-1].right
    if not unknowns(equations):
        if len(equations) > 1 or not isinstance(result, Number):
            raise InputError("it has no unknown and is not true; write one calculation, such as x = (3 + 4) * 2")
        return (Equation(_X, first.left),), (result.value,)
    if isinstance(result, Number) and explicit_expression([first]) == equations[1].left and not unknowns(equations[1:]):
        return (first,), (result.value,)
    return equations, ()
