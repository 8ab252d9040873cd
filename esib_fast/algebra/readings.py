"""Equations that can be read in two ways. The parser knows one, and finds the other once the words are rewritten."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

from esib_fast.algebra.binding import bind_slots
from esib_fast.algebra.expression import Equation, Number, Slot, system_leaves
from esib_fast.algebra.scoring import gold_agrees
from esib_fast.errors import InputError

Reader = Callable[[str], tuple[tuple[Equation, ...], Sequence[Fraction]]]
"""From a text to its equations and the result that they state, if any."""


def _recurring(match: re.Match[str]) -> str:
    whole, decimals, period = match.groups()
    return f"({int(whole + decimals + period) - int(whole + decimals)}/{'9' * len(period)}{'0' * len(decimals)})"


_KINDS: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    # A mixed number, or a product. Nobody multiplies by 1.
    (re.compile(r"(?<![\w.])(?!1\b)(\d+) *([(（] *\d+ */ *\d+ *[)）])"), r"\1*\2"),
    # A product, or a recurring decimal.
    (re.compile(r"(?<![\w.])(\d{1,20})\.(\d{0,20})\((\d{1,20})\)"), _recurring),
    # A chain of divisions, or a division by a fraction.
    (re.compile(r"(?<![\w./])(\d+/\d+)/(\d+/\d+)(?![\d./])"), r"(\1)/(\2)"),
    (re.compile(r"(?<![\w./])([\d.]+) / (\d+/\d+)"), r"\1/\2"),
    # A remainder, or a percentage of a number.
    (re.compile(r"(?<=\d)(?:[%％]| [%％] )(?=\d)"), "%*"),
    # A percentage of a bracket, or a remainder.
    (re.compile(r"(?<=[\d)]) ?[%％] ?(?=\((?![^()]*[a-zA-Z]))"), " mod "),
    # A time of day, which the parser refuses, or a division.
    (re.compile(r"(?<![\d.])(\d\d?)[:：]([0-5]\d)(?![\d.])"), r"\1÷\2"),
]
_SIGN = re.compile(r"[\d.] *[(（]|/ ?\d+/|[:：]\d\d|[%％] ?[\d(]")


def settle_equation(
    text: str, read: Reader, numbers: Sequence[Fraction], answers: Sequence[Fraction]
) -> tuple[str, tuple[str, ...]]:
    """`text` in the reading that gives its answer, or else uses more of the problem's `numbers`; and its doubts."""

    def support(reading: str) -> tuple[bool, Counter[type], tuple[Equation, ...]]:
        try:
            equations, result = read(reading)
        except InputError:
            return False, Counter(), ()
        agrees = bool(answers or result) and gold_agrees(equations, numbers, answers or result)
        return agrees, Counter(map(type, system_leaves(bind_slots(equations, numbers)))), equations

    doubts = []
    for pattern, rewritten in _KINDS if _SIGN.search(text) else ():
        if not (words := pattern.search(text)):
            continue
        agrees, leaves, equations = support(text)
        if agrees:
            break
        agrees, others, other_equations = support(other := pattern.sub(rewritten, text))
        if agrees or (equations and others[Slot] > leaves[Slot] and others[Number] <= leaves[Number]):
            text = other
        elif equations and other_equations not in (equations, ()) and others[Slot] >= leaves[Slot]:
            doubts.append(f"{words[0]!r} in the equation can be read in two ways; write out its operators and brackets")
    return text, tuple(doubts)
