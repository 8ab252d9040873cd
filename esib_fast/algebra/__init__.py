"""Equations: parsing, exact evaluation, solving, scoring and rewriting. Nothing here imports torch or sympy.

`values[i]` always fills `Slot(i)`, and numbers are `Fraction`s.

    parse_equations(text) -> tuple[Equation, ...]       infix, LaTeX, calls, prefix or postfix; raises ParseError
    parse_number(text) -> Fraction                      raises ParseError
    evaluate(expression, values) -> Fraction            raises EvaluationError
    explicit_expression(equations) -> Expression | None the e of a single x = e
    to_infix(item, values), format_number(value), json_number(value), exact_form(value), short_number(value)

    solve_equations(equations, values, time_limit) -> Result
        .status     Status.SOLVED, NO_SOLUTION, INFINITE, TIMEOUT or INVALID (cannot be evaluated)
        .unknowns   names, in order of first appearance
        .solutions  a tuple of values for each real solution; .answers lists them flat
        .error      None if solved, else the status and its cause in words
    working(equations, values, result) -> list[str]     one operation a line
    score_answers(result, answers, gold_equations) -> Score(lenient, strict)
    gold_agrees(equations, values, answers) -> bool     whether a label gives its stated answers within 1e-4

    bind_slots(equations, values) -> equations              literals become the slots of equal value
    fill_slots(equations, values) -> equations              slots become literals
    apply_rule(rule, equations, values, max_steps) -> equations
        rule 1 to 5 of RULES; the equations themselves where it does not apply. Number the unknowns of the result
        by `unknowns(equations)` of the original: numbering them afresh would undo rule 2.
    label_length(equations) -> int                      unknowns + operations + equations
"""

from esib_fast.algebra.arithmetic import evaluate
from esib_fast.algebra.binding import bind_slots, fill_slots
from esib_fast.algebra.errors import EvaluationError, ParseError
from esib_fast.algebra.expression import (
    OPERATORS,
    Equation,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    explicit_expression,
    leaves,
    nodes,
    substitute,
    system_nodes,
    unknowns,
)
from esib_fast.algebra.parser import parse_equations, parse_number
from esib_fast.algebra.printing import exact_form, format_number, json_number, short_number, to_infix
from esib_fast.algebra.result import Result, Status
from esib_fast.algebra.rules import RULES, apply_rule, label_length
from esib_fast.algebra.scoring import gold_agrees, score_answers
from esib_fast.algebra.solving import solve_equations
from esib_fast.algebra.steps import working

__all__ = [
    "OPERATORS",
    "RULES",
    "Equation",
    "EvaluationError",
    "Expression",
    "Number",
    "Operation",
    "ParseError",
    "Result",
    "Slot",
    "Status",
    "Unknown",
    "apply_rule",
    "bind_slots",
    "evaluate",
    "exact_form",
    "explicit_expression",
    "fill_slots",
    "format_number",
    "gold_agrees",
    "json_number",
    "label_length",
    "leaves",
    "nodes",
    "parse_equations",
    "parse_number",
    "score_answers",
    "short_number",
    "solve_equations",
    "substitute",
    "system_nodes",
    "to_infix",
    "unknowns",
    "working",
]
