"""Equations: parsing, exact evaluation, solving, scoring and rewriting. Nothing here imports torch or sympy.

`values[i]` always fills `Slot(i)`, and numbers are `Fraction`s. A text that cannot be read raises `ParseError`, and an
expression without a value `EvaluationError`; a system that cannot be solved gives a `Result` that says why.
"""

from esib_fast.algebra.arithmetic import evaluate
from esib_fast.algebra.binding import bind_slots, fill_slots
from esib_fast.algebra.errors import EvaluationError, ParseError
from esib_fast.algebra.expression import (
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
from esib_fast.algebra.gold import gold_value, is_right
from esib_fast.algebra.operators import OPERATOR_TABLE, OPERATORS
from esib_fast.algebra.parser import parse_equations, parse_number
from esib_fast.algebra.printing import exact_form, format_number, json_number, short_number, to_infix
from esib_fast.algebra.result import Result, Status
from esib_fast.algebra.rules import RULES, apply_rule, label_length
from esib_fast.algebra.scoring import gives_answers, gold_agrees, score_answers
from esib_fast.algebra.solving import solve_equations
from esib_fast.algebra.steps import working

__all__ = [
    "OPERATORS",
    "OPERATOR_TABLE",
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
    "gives_answers",
    "gold_agrees",
    "gold_value",
    "is_right",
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
