"""Prefix and postfix order: `+ * 3 4 5`, `(+ (* 3 4) 5)`, `( Add 28 1 )` and `3 4 * 5 +`."""

import re

from esib_fast.algebra.functions import FUNCTIONS
from esib_fast.algebra.notations.calls import arity
from esib_fast.algebra.signs import CALL

_OPERATORS = frozenset(["+", "-", "−", "*", "×", "/", "÷", "^", "**", "=", "//", "%"])
_CALL = re.compile(CALL)
_OPERAND = re.compile(r"-?[\w.]+%?|\d+/\d+")
_SYMBOL = re.compile(r"\(\d+/\d+\)|[^\s(),]+(?:,\d{3}\b)*")
# `+ 1/2 1/4` and `- 1 n0`, which infix would take for a mixed number and a product that nobody writes so.
ONLY_PREFIX = re.compile(r"\s*[-+] (?:\d+/\d+ \d+/\d+|[\d.]+ (?:[nN]_?|number)\d+)\s*")
_NAMED = re.compile(r"\s*[^\W\d]\w*\s*=(?=.*[^\s=]\s*\Z)")


def from_polish(text: str) -> str | None:
    """The infix form, if each equation of the text is one whole tree in either order, with spaces between symbols."""
    statements = []
    for statement in filter(str.strip, re.split(r"[;\n]", text)):
        named = _NAMED.match(statement)
        symbols = _SYMBOL.findall(statement, named.end() if named else 0)
        # Only in a tree that begins with a function's name is a word such as `sum` or `speed` no unknown.
        may_call = len(symbols) > 1 and "," not in statement
        has_calls = may_call and arity(symbols[0]) > 0 and symbols[0].lower() not in FUNCTIONS
        tree = _tree(symbols, has_calls) if len(symbols) > 1 and (has_calls or not _CALL.search(statement)) else None
        if tree is None and may_call:  # `+ mod 36 7 1`
            tree = _tree(symbols, has_calls=True)
        if tree is None:
            return None
        statements.append(named[0] + tree if named else tree)
    return ";".join(statements) or None


def _tree(symbols: list[str], has_calls: bool) -> str | None:
    prefix = symbols[0] in _OPERATORS or (has_calls and arity(symbols[0]) > 0)
    stack: list[str] = []
    for symbol in reversed(symbols) if prefix else symbols:
        count = 2 if symbol in _OPERATORS else arity(symbol) if has_calls else 0
        if len(stack) < count or not (count or _OPERAND.fullmatch(symbol.strip("()").replace(",", ""))):
            return None
        operands = [stack.pop() for _ in range(count)]
        stack.append(_written(symbol, operands if prefix else operands[::-1]))
    return stack[0] if len(stack) == 1 else None


def _written(symbol: str, operands: list[str]) -> str:
    if symbol == "=":
        return symbol.join(operands)
    if symbol in _OPERATORS:
        return f"({(' mod ' if symbol == '%' else symbol).join(operands)})"
    return f"{symbol}({','.join(operands)})" if operands else f"({symbol})"
