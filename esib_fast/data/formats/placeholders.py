"""Labels that point at numbers instead of writing them: `* number0 number1` (SVAMP), `N_0 X_0 * N_1 =` (EPT).

MathQA's `n0` is one too. Their indices follow another program's reading of the text, so each is tied to our
quantities by its span.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from esib_fast.algebra import (
    OPERATORS,
    Equation,
    EvaluationError,
    Expression,
    Number,
    Operation,
    Slot,
    Unknown,
    evaluate,
    explicit_expression,
    format_number,
    leaves,
    parse_equations,
    parse_number,
    unknowns,
)
from esib_fast.algebra.expression import chained, operands, substitute
from esib_fast.algebra.functions import FUNCTIONS
from esib_fast.algebra.limits import MAX_DEPTH
from esib_fast.data.formats.answers import read_answers
from esib_fast.data.limits import MAX_QUANTITIES, MAX_TEXT_LENGTH
from esib_fast.data.problem import Quantity
from esib_fast.errors import InputError

PLACEHOLDER = re.compile(r"\bnumber(\d{1,3})\b")
_NUMBERED = re.compile(r"(?:[nN]_?|number)(\d{1,3})")
_DIGITS = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|(?<!\w)\.\d+")
_OTHER_OPERATORS = frozenset([*FUNCTIONS, "//", "%"])
_HUNDRED = Number(Fraction(100))


def fill_text(text: str, numbers: str) -> tuple[str, dict[int, Quantity]]:
    """The text with its numbers put back, and where each placeholder's number now stands."""
    spellings = numbers.split()
    if len(spellings) > MAX_QUANTITIES or len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text is past the limit of {MAX_TEXT_LENGTH:,} characters or {MAX_QUANTITIES} numbers")
    values = [parse_number(spelling) for spelling in spellings]
    marks: dict[int, Quantity] = {}
    filled, position = "", 0
    for match in PLACEHOLDER.finditer(text):
        index = int(match[1])
        if index >= len(values):
            raise InputError(f"the text has {match[0]}, but only {len(values)} numbers are listed")
        filled += text[position : match.start()]
        spelling = format_number(values[index])
        marks.setdefault(index, Quantity(values[index], len(filled), len(filled) + len(spelling)))
        filled, position = filled + spelling, match.end()
    return filled + text[position:], marks


def read_prefix(label: str, marks: dict[int, Quantity], quantities: Sequence[Quantity]) -> tuple[Equation, ...]:
    """A label over `number0`, `number1`, ..., in prefix notation or else in infix."""
    tokens = label.split()
    if len(tokens) == 1 or tokens[0] not in OPERATORS or not _OTHER_OPERATORS.isdisjoint(map(str.lower, tokens)):
        equations = parse_equations(label)
    else:
        stack: list[Expression] = []
        for token in reversed(_bounded(tokens)):
            if token in OPERATORS:
                stack.append(Operation(token, *_pop_two(stack, label)[::-1]))
            else:
                stack.append(Unknown(token) if PLACEHOLDER.fullmatch(token) else Number(parse_number(token)))
        if len(stack) != 1:
            raise InputError(f"an operator is missing in {label[:80]!r}")
        equations = (Equation(Unknown("x"), stack[0]),)
    slots = {name: Slot(int(match[1])) for name in unknowns(equations) if (match := PLACEHOLDER.fullmatch(name))}
    return _Binder(marks, quantities).bind([substitute(equation, slots) for equation in equations])


def bind_numbered(
    equations: tuple[Equation, ...], listed: Any, text: str, quantities: Sequence[Quantity]
) -> tuple[Equation, ...]:
    """MathQA's `x = n0 * n1`, whose numbers are the `listed` ones, or else the text's runs of digits, from 0.

    In any other label, such as `n1 + n2 = 10; n1 = 4`, those names are unknowns.
    """
    if len(equations) != 1 or not isinstance(equations[0].left, Unknown) or explicit_expression(equations):
        return equations
    result, *names = unknowns(equations)
    indices = {name: int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name))}
    if not names or len(indices) < len(names) or Unknown(result) in leaves(equations[0].right):
        return equations
    if isinstance(listed, list | str) and listed:
        values = read_answers(listed if isinstance(listed, list) or "[" in listed else listed.split())
        if max(indices.values()) >= len(values):
            raise InputError(f"the label uses number {max(indices.values())}, but only {len(values)} are listed")
        return (substitute(equations[0], {name: Number(values[index]) for name, index in indices.items()}),)
    marks = [Quantity(parse_number(match[0]), *match.span()) for match in _DIGITS.finditer(text)]
    pointing = substitute(equations[0], {name: Slot(index) for name, index in indices.items()})
    return _Binder(dict(enumerate(marks)), quantities).bind([pointing])


def read_postfix(expr: Any, numbers: Any, text: str, quantities: Sequence[Quantity]) -> tuple[Equation, ...]:
    """EPT's `expr`, whose `N_i` is `numbers[i]`, located by the indices of its words in `text`."""
    words = [match.span() for match in re.finditer(r"[^\s⌒]+", text)]
    try:
        marks = {index: _mark(number, words) for index, number in enumerate(numbers[:MAX_QUANTITIES])}
        labels = [label for kind, label in expr if kind == "0"]
        _bounded(" ".join(labels).split())
        return _Binder(marks, quantities).bind([_postfix_equation(label) for label in labels])
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError("`expr` and `numbers` are not in the form that EPT writes") from None


def _mark(number: Any, words: list[tuple[int, int]]) -> Quantity:
    first, last = words[int(number["token"][0])], words[int(number["token"][-1])]
    return Quantity(parse_number(number["value"]), first[0], last[1])


def _postfix_equation(label: str) -> Equation:
    *tokens, last = label.split()
    stack: list[Expression] = []
    for token in tokens:
        kind, _, rest = token.partition("_")
        if token in OPERATORS:
            stack.append(Operation(token, *_pop_two(stack, label)))
        elif kind == "C":
            value = parse_number(rest.removesuffix("_NEG").replace("_", "."))
            stack.append(Number(-value if rest.endswith("_NEG") else value))
        elif kind == "X":
            stack.append(Unknown("xyzuvw"[int(rest)]))
        else:
            stack.append(Slot(int(token.removeprefix("N_"))))
    if last != "=" or len(stack) != 2:
        raise InputError(f"{label[:80]!r} is not one equation in postfix notation")
    return Equation(*stack)


def _bounded(tokens: list[str]) -> list[str]:
    if len(tokens) > 2 * MAX_DEPTH:
        raise InputError(f"the label has {len(tokens):,} symbols; the limit is {2 * MAX_DEPTH}")
    return tokens


def _pop_two(stack: list[Expression], label: str) -> tuple[Expression, Expression]:
    if len(stack) < 2:
        raise InputError(f"an operand is missing in {label[:80]!r}")
    top = stack.pop()
    return stack.pop(), top


class _Binder:
    """Rewrites slots that index `marks` as slots that index `quantities`, keeping every value."""

    def __init__(self, marks: dict[int, Quantity], quantities: Sequence[Quantity]) -> None:
        self.marks, self.quantities = marks, quantities
        self.values = [marks[i].value if i in marks else Fraction(0) for i in range(max(marks, default=0) + 1)]
        self.owners = {
            index: next(
                (slot for slot, own in enumerate(quantities) if own.start < mark.end and mark.start < own.end), None
            )
            for index, mark in marks.items()
        }

    def bind(self, equations: Sequence[Equation]) -> tuple[Equation, ...]:
        """A factor of 100 that our percentages brought to every term of an equation is divided out."""
        bound = []
        for equation in equations:
            sides = self.visit(equation.left), self.visit(equation.right)
            left, right = map(_hundredth, sides)
            if left and right and _HUNDRED not in (*leaves(equation.left), *leaves(equation.right)):
                sides = left, right
            bound.append(Equation(*sides))
        return tuple(bound)

    def owner(self, slot: Slot) -> int | None:
        if slot.index not in self.marks:
            raise InputError(f"the label uses number {slot.index}, which is not in the text")
        return self.owners[slot.index]

    def visit(self, node: Expression) -> Expression:
        if (whole := self.whole_quantity(node)) is not None:
            return whole
        factors = operands(node, "*/", "*")
        if any(self.scale(factor) for _, factor in factors):
            return self.rescaled(factors)
        if isinstance(node, Operation):
            return Operation(node.operator, self.visit(node.left), self.visit(node.right))
        return Number(self.marks[node.index].value) if isinstance(node, Slot) else node

    def whole_quantity(self, node: Expression) -> Slot | None:
        """The slot that `node` spells out: a lone mark, or `N_0 * N_1 + N_2` for "two hundred six"."""
        parts = list(leaves(node))
        owners = {self.owner(part) if isinstance(part, Slot) else None for part in parts}
        if len(owners) > 1 or len(set(parts)) < len(parts) or (owner := owners.pop()) is None:
            return None
        try:
            value = evaluate(node, self.values)
        except EvaluationError:
            return None
        # The other program may have stored 1/3 as 0.333...
        return Slot(owner) if abs(value - self.quantities[owner].value) <= abs(value) / 10**9 else None

    def scale(self, node: Expression) -> tuple[Slot, Fraction] | None:
        """Our slot and its ratio to the mark, where we read `5 %` or `3 dozen` and the mark is only the 5 or the 3."""
        if isinstance(node, Slot) and (owner := self.owner(node)) is not None and self.marks[node.index].value:
            ratio = self.quantities[owner].value / self.marks[node.index].value
            if ratio in (Fraction(1, 100), 12, 100, 1000, 10**6, 10**9):
                return Slot(owner), ratio
        return None

    def rescaled(self, factors: list[tuple[str, Expression]]) -> Expression:
        """The product over our slots. The label's own 0.01 cancels against a percentage."""
        bound: list[tuple[str, Expression]] = []
        owed: list[Fraction] = []
        for operator, factor in factors:
            if scale := self.scale(factor):
                owed.append(1 / scale[1] if operator == "*" else scale[1])
            bound.append((operator, scale[0] if scale else self.visit(factor)))
        for ratio in owed:
            if ("*", Number(1 / ratio)) in bound:
                bound.remove(("*", Number(1 / ratio)))
            elif ("/", Number(ratio)) in bound:
                bound.remove(("/", Number(ratio)))
            else:
                bound.append(("*", Number(ratio)) if ratio > 1 else ("/", Number(1 / ratio)))
        first = next((item for item in bound if item[0] == "*"), None)
        if first:
            bound.remove(first)
        return chained(first[1] if first else Number(Fraction(1)), bound)


def _hundredth(node: Expression) -> Expression | None:
    """A sum without the last factor of its terms, if that is 100 in each."""
    if not isinstance(node, Operation):
        return node if node == Number(Fraction(0)) else None
    if node.operator in "+-":
        left, right = _hundredth(node.left), _hundredth(node.right)
        return Operation(node.operator, left, right) if left and right else None
    return node.left if node.operator == "*" and node.right == _HUNDRED else None
