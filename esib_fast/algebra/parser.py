"""Infix text to trees, by operator precedence with explicit stacks. No text is ever run as a program."""

import re
from fractions import Fraction
from itertools import pairwise

from esib_fast.algebra.arithmetic import evaluate
from esib_fast.algebra.errors import EvaluationError, ParseError
from esib_fast.algebra.expression import (
    Equation,
    Expression,
    Number,
    Operation,
    Unknown,
    depth,
    explicit_expression,
    leaves,
    unknowns,
)
from esib_fast.algebra.functions import call
from esib_fast.algebra.limits import MAX_DEPTH
from esib_fast.algebra.lookalikes import refuse_lookalikes
from esib_fast.algebra.names import resolve_names
from esib_fast.algebra.notations.calls import from_calls
from esib_fast.algebra.notations.latex import from_latex
from esib_fast.algebra.notations.polish import ONLY_PREFIX, from_polish
from esib_fast.algebra.operators import ATOM, OPERATOR_TABLE, PRODUCT, SUM
from esib_fast.algebra.signs import CALL
from esib_fast.algebra.tokens import BRACKETS, Token, check_length, tokenize

_X = Unknown("x")
_ZERO, _HUNDRED = Number(Fraction(0)), Number(Fraction(100))
_NEGATE = "negate"
_TOO_DEEP = f"operations are chained or nested more than {MAX_DEPTH} deep"
_PRECEDENCE = {name: one.precedence for name, one in OPERATOR_TABLE.items() if one.precedence < ATOM}
_PRECEDENCE |= {"÷": PRODUCT, "floor": PRODUCT, _NEGATE: PRODUCT + 1}
_TIMES = re.compile(rf"(?<=[\d)%]) *[xXх] *(?=[$\d(]|{CALL})")
_MAY_BE_UNKNOWN = re.compile(r"[xX](?:[12]\b| ?\()")
_SCHOOLWORK = re.compile(rf"[xXх=＝](?:(?<![=＝]) *(?:[$\d(]|{CALL})|[\s?？□_(（）)]*\Z)")
_BLANK = re.compile(r"[=＝] *(?:[?？□_]*|[(（] *[)）])\s*\Z")


def parse_equations(text: str) -> tuple[Equation, ...]:
    """Read equations joined by `;`. A bare expression e is `x = e`, and `a = b = c` is `a = b; b = c`.

    They may also be in LaTeX, function calls, or prefix or postfix order.
    """
    check_length(text)
    refuse_lookalikes(text)
    text = from_latex(text)
    if ONLY_PREFIX.fullmatch(text):
        text = from_polish(text) or text
    if calculation := _as_schoolwork(text):
        return calculation
    try:
        return _equations(from_calls(text))
    except ParseError:
        # Infix comes first: `- 2 1/2` is a negative mixed number.
        if (infix := from_polish(text)) is None:
            raise
        return _equations(from_calls(infix))


def _as_schoolwork(text: str) -> tuple[Equation, ...]:
    """`3 x 4 = 12` and `6 * 4 =`, if that makes a plain calculation. `2x1 = 10` and `2x(3 + 4) = 28` have unknowns."""
    if not _SCHOOLWORK.search(text) or (rewritten := _BLANK.sub("", _TIMES.sub("*", text))) == text:
        return ()
    try:
        equations = _equations(rewritten)
        if unknowns(equations):
            return equations if explicit_expression(equations) else ()
        is_true = all(evaluate(equation.left) == evaluate(equation.right) for equation in equations)
    except (ParseError, EvaluationError):
        return ()
    return equations if is_true or not _MAY_BE_UNKNOWN.search(text) else ()


def _equations(text: str) -> tuple[Equation, ...]:
    statements = _statements(text)
    equations: list[Equation] = []
    for sides in statements:
        if len(sides) > 1:
            equations += [Equation(left, right) for left, right in pairwise(sides)]
        elif len(statements) > 1 or _X in leaves(sides[0]):
            raise ParseError.at(text, len(text), "an equation lacks its '='")
        else:
            equations.append(Equation(_X, sides[0]))
    return tuple(equations)


def parse_number(text: str) -> Fraction:
    """Read a stated answer: any expression without unknowns, such as `-3`, `25%`, `1e-05` or `7((2)/(3))`."""
    check_length(text)
    statements = _statements(from_latex(text))
    if len(statements) > 1 or len(statements[0]) > 1:
        raise ParseError.at(text, 0, "expected one number")
    try:
        return evaluate(statements[0][0])
    except EvaluationError as error:
        raise ParseError.at(text, 0, f"not a number: {error}") from None


def _statements(text: str) -> list[list[Expression]]:
    """For each part between semicolons, its expressions between equals signs."""
    tokens = resolve_names(text, tokenize(text))
    tokens.append((";", len(text)))
    statements: list[list[Expression]] = []
    index = 0
    while index < len(tokens):
        if tokens[index][0] != ";":
            sides: list[Expression] = []
            while not sides or tokens[index][0] == "=":
                side, index = _expression(text, tokens, index + bool(sides))
                sides.append(side)
            statements.append(sides)
        index += 1
    if not statements:
        raise ParseError("expected an equation or a number, found nothing")
    return statements


def _expression(text: str, tokens: list[Token], start: int) -> tuple[Expression, int]:
    """The expression that begins at `tokens[start]`, and the index of the `=` or `;` that ends it."""
    operands: list[Expression] = []
    operators: list[str] = []
    opened: list[tuple[str, int, int]] = []  # Each bracket, its position, and the count of operands before it.
    wants_operand = True
    for index in range(start, len(tokens)):
        token, position = tokens[index]
        if not wants_operand and (not isinstance(token, str) or token[-1] in BRACKETS):
            if isinstance(token, Number) or (token not in BRACKETS and isinstance(tokens[index - 1][0], Unknown)):
                raise ParseError.at(text, position, "an operator is missing")
            _push("*", operators, operands)
            wants_operand = True
        if not isinstance(token, str):
            operands.append(token)
            wants_operand = False
        elif wants_operand:
            if token[-1] in BRACKETS:
                operators.append(token)
                opened.append((token, position, len(operands)))
                if len(opened) > MAX_DEPTH:
                    raise ParseError.at(text, position, f"brackets are nested more than {MAX_DEPTH} deep")
            elif token == "-":
                operators.append(_NEGATE)
            elif token != "+":
                raise ParseError.at(text, position, "expected a number, an unknown or a bracket")
        elif token in _PRECEDENCE:
            _push(token, operators, operands)
            wants_operand = True
        elif token == "%":
            last = operands.pop()
            operands.append(Number(last.value / 100) if isinstance(last, Number) else Operation("/", last, _HUNDRED))
        elif token in "=;":
            break
        elif token == ",":
            _reduce(SUM, operators, operands)
            wants_operand = True
        else:
            _reduce(SUM, operators, operands)
            if not operators or BRACKETS[operators.pop()[-1]] != token:
                raise ParseError.at(text, position, f"{token!r} has no matching opening bracket")
            opening, position, count = opened.pop()
            if name := opening[:-1]:
                operands[count:] = [_call(text, position, name, operands[count:])]
    if opened:
        if token == "=":
            raise ParseError.at(text, position, "'=' stands inside brackets")
        raise ParseError.at(text, opened[-1][1], f"{opened[-1][0]!r} is never closed")
    _reduce(SUM, operators, operands)
    if index - start > MAX_DEPTH and depth(operands[0]) > MAX_DEPTH:
        raise ParseError.at(text, tokens[start][1], _TOO_DEEP)
    return operands[0], index


def _call(text: str, position: int, name: str, arguments: list[Expression]) -> Expression:
    try:
        tree = call(name, arguments) if max(map(depth, arguments)) < MAX_DEPTH else None
    except (ValueError, EvaluationError) as error:
        raise ParseError.at(text, position, str(error)) from None
    if tree is None or depth(tree) > MAX_DEPTH:
        raise ParseError.at(text, position, _TOO_DEEP)
    return tree


def _push(operator: str, operators: list[str], operands: list[Expression]) -> None:
    # ^ groups to the right, and a fraction after ÷ or : is the whole divisor: 12 ÷ 3/4 = 16.
    if operators and operator != "^":
        _reduce(_PRECEDENCE[_NEGATE], operators, operands)
        if not (operator == "/" and operators and operators[-1] == "÷"):
            _reduce(_PRECEDENCE[operator], operators, operands)
    operators.append(operator)


def _reduce(precedence: int, operators: list[str], operands: list[Expression]) -> None:
    """Apply the waiting operators that bind at least as tightly as `precedence`, back to the nearest bracket."""
    while operators and _PRECEDENCE.get(operators[-1], 0) >= precedence:
        operator, right = operators.pop(), operands.pop()
        if operator == _NEGATE:
            operands.append(Number(-right.value) if isinstance(right, Number) else Operation("-", _ZERO, right))
        else:
            operands[-1] = Operation("/" if operator == "÷" else operator, operands[-1], right)
