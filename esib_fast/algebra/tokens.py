"""Text to tokens: exact literals, names, and one spelling for each operator."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

from esib_fast.algebra.characters import CURRENCY, INVISIBLE, SHARES, SUPERSCRIPTS, Folding
from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.expression import Number, Unknown
from esib_fast.algebra.limits import MAX_DIGITS, MAX_EQUATION_LENGTH
from esib_fast.algebra.signs import find_signs

Token = tuple[Number | Unknown | str, int]
"""A literal, a name or a symbol, with its offset in the text. A call opens with one symbol, such as `gcd(`."""

BRACKETS = {"(": ")", "[": "]", "{": "}", "⌊": "⌋", "⌈": "⌉"}

_PLAIN = Folding({"×✕✖·⋅∙∗": "*", "—": "-", "∶": ":", "【〔": "[", "】〕": "]", "°℃℉\u00a0\u2009\u202f\u3000": " "})
_SYMBOLS = {symbol: symbol for symbol in "+-*/^%=;()[]{}÷⌋⌉"} | {"**": "^", ":": "÷", "\n": ";", "\r": ";"}
_SYMBOLS |= {"//": "floor", "⌊": "floor⌊", "⌈": "ceil⌈"}
_VULGAR = "¼-¾⅐-⅞"
_TOKEN = re.compile(
    rf"""
    (?P<over> (?<=\ ) / (?=\ \d++/\d) )
    | (?P<symbol> \*\* | // | [-+*/^=;()\[\]{{}}⌊⌋⌈⌉÷:\n\r] | %(?!\d) )
    | (?P<recurring> \d++ \. \(\d++\) )
    | (?P<mixed>
        \d++ (?: \ *+ 又? \( \ *+ (?: \d++ \ *+ / \ *+ \d++ | \(\d++\) / \(\d++\) ) \ *+ \)
               | (?: \ ++ | 又 ) \d++ / \d++ (?!\.)
               | \ ?[{_VULGAR}] )
        | [{_VULGAR}] )
    | (?P<decimal>
        %? (?: (?: [1-9] (?: \d?\d? (?:,\d{{3}})++ | \d? (?:,\d\d\b)++ ,\d{{3}} ) (?!\d) | \d++ ) (?:\.\d*+)? | \.\d++ )
        (?: [eE][-+]?\d++ )? (?: \ *+ [%‰‱] )? )
    | (?P<exponent> ⁻?[{SUPERSCRIPTS}]++ )
    | (?P<name> [^\W\d{SUPERSCRIPTS}{_VULGAR}] [^\W{SUPERSCRIPTS}{_VULGAR}]*+ )
    | (?P<other> [^\s{CURRENCY}] | ¢ )
    """,
    re.VERBOSE,
)


def check_length(text: str) -> None:
    if len(text) > MAX_EQUATION_LENGTH:
        raise ParseError(f"the equation has {len(text):,} characters; the limit is {MAX_EQUATION_LENGTH:,}")


def plain(text: str) -> str:
    """The text in ASCII digits and operators, whatever its script."""
    return text if text.isascii() else text.translate(_PLAIN).replace(INVISIBLE, "")


def argument_separators(text: str) -> set[int]:
    """The places of the commas and semicolons between a call's arguments."""
    return {start for start, _, token in find_signs(text.translate(_PLAIN)) if token == ","}


def _matches(text: str) -> Iterator[re.Match[str] | Token]:
    """The signs as tokens, and a match for each token between them."""
    position = 0
    for start, end, token in find_signs(text):
        yield from _TOKEN.finditer(text, position, start)
        yield token, start
        position = end
    yield from _TOKEN.finditer(text, position)


def tokenize(text: str) -> list[Token]:
    check_length(text)
    tokens: list[Token] = []
    for match in _matches(plain(text)):
        if isinstance(match, tuple):
            tokens.append(match)
            continue
        kind, spelling, position = match.lastgroup, match[0], match.start()
        try:
            if kind == "symbol":
                tokens.append((_SYMBOLS[spelling], position))
            elif kind == "decimal":
                tokens.append((_decimal(spelling), position))
            elif kind == "name":
                tokens.append((Unknown(spelling), position))
            elif kind == "mixed":
                tokens.append((_mixed(spelling), position))
            elif kind == "exponent":
                digits = unicodedata.normalize("NFKC", spelling).replace("−", "-")
                tokens += ("^", position), (_decimal(digits), position)
            elif kind == "over":  # the spaces of `3/4 / 1/8` make the fraction the whole divisor
                tokens.append(("÷", position))
            elif kind == "recurring":
                raise ValueError(f"{spelling!r} is a recurring decimal; write it as a fraction")
            elif spelling == ",":
                raise ValueError("a comma may only group thousands; write decimals with '.' and join equations by ';'")
            else:
                raise ValueError(f"unexpected {text[position]!r}")
        except ValueError as error:
            raise ParseError.at(text, position, str(error)) from None
    return tokens


def _check_digits(count: int) -> None:
    if count > MAX_DIGITS:
        raise ValueError(f"a number has more than {MAX_DIGITS:,} digits")


@lru_cache(maxsize=8192)
def _decimal(spelling: str) -> Number:
    shift = SHARES.get(spelling[-1], 0) + SHARES.get(spelling[0], 0)
    mantissa, _, exponent = spelling.strip("%‰‱ ").replace(",", "").lower().partition("e")
    whole, _, decimals = mantissa.partition(".")
    _check_digits(len(exponent))
    power = int(exponent or 0)
    _check_digits(len(whole) + len(decimals) + abs(power))
    shift += power - len(decimals)
    digits = int(whole + decimals)
    return Number(Fraction(digits * 10**shift) if shift >= 0 else Fraction(digits, 10**-shift))


def _mixed(spelling: str) -> Number:
    _check_digits(len(spelling))
    spelled_out = re.sub(f"[{_VULGAR}]", lambda glyph: " " + unicodedata.normalize("NFKC", glyph[0]), spelling)
    *whole, numerator, denominator = map(int, re.findall(r"\d+", spelled_out))
    if numerator >= denominator:
        raise ValueError(f"{spelling!r} is no mixed number, as its fraction is not below 1; write '*' or '+'")
    return Number(sum(whole) + Fraction(numerator, denominator))
