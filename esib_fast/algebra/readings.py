"""Equations that can be read in two ways. The parser knows one, and finds the other once the words are rewritten."""

import re
from collections.abc import Callable, Iterator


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
    # A time of day, which the parser refuses, or a division.
    (re.compile(r"(?<![\d.])(\d\d?)[:：]([0-5]\d)(?![\d.])"), r"\1÷\2"),
]
_SIGN = re.compile(r"[\d.] *[(（]|/ ?\d+/|[:：]\d\d")


def other_readings(text: str) -> Iterator[tuple[str, str]]:
    """For each kind of doubt that `text` may raise: the first such words, and the text in their other reading."""
    for pattern, rewritten in _KINDS if _SIGN.search(text) else ():
        if match := pattern.search(text):
            yield match[0], pattern.sub(rewritten, text)
