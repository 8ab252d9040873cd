"""Expressions and equations: parsing, printing and exact evaluation. Nothing here imports torch."""

from esib_fast.algebra.arithmetic import evaluate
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
    unknowns,
)
from esib_fast.algebra.parser import parse_equations, parse_number
from esib_fast.algebra.printing import format_number, json_number, to_infix

__all__ = [
    "OPERATORS",
    "Equation",
    "EvaluationError",
    "Expression",
    "Number",
    "Operation",
    "ParseError",
    "Slot",
    "Unknown",
    "evaluate",
    "explicit_expression",
    "format_number",
    "json_number",
    "leaves",
    "parse_equations",
    "parse_number",
    "to_infix",
    "unknowns",
]
