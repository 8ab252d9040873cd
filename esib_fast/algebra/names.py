"""What a word in an equation is: an unknown, a product of unknowns, a unit, or a mistake."""

import re
from collections import Counter

from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.expression import Number, Unknown
from esib_fast.algebra.tokens import Token
from esib_fast.algebra.units import changes_value, drop_counted, drop_units

_CHINESE = re.compile("[\u3400-\u9fff]")
_TIMES = re.compile(r"[xX]\d+")


def resolve_names(text: str, tokens: list[Token]) -> list[Token]:
    """Drop units, read `xy` as `x*y` where x and y are unknowns, and refuse words that would be misread as unknowns."""
    words = [word.name for word, _ in tokens if isinstance(word, Unknown)]
    if not words or words == ["x"]:
        return tokens
    tokens = drop_units(text, tokens)
    if "pi" not in words:
        tokens = drop_counted(text, tokens)
    counts = Counter(word.name for word, _ in tokens if isinstance(word, Unknown))
    surplus = len(counts) > sum(symbol == "=" for symbol, _ in tokens)
    resolved: list[Token] = []
    for index, (word, position) in enumerate(tokens):
        if not isinstance(word, Unknown):
            resolved.append((word, position))
            continue
        name = word.name
        if len(name) > 1 and len(set(name)) > 1 and all(letter in counts for letter in name):
            resolved += [(Unknown(part) if part != "*" else part, position) for part in "*".join(name)]
            continue
        if name == "pi" or "π" in name:
            raise ParseError.at(text, position, "write π as a number, such as 3.14")
        if len(name) > 1 and text.startswith(("(", "（"), position + len(name)):
            reason = f"the function {name[:30]!r} is not supported; if it is an unknown, write '*' after it"
            raise ParseError.at(text, position, reason)
        if changes_value(name) and name[-1] != "s" and counts[name] == len(re.findall(rf"\d *{name}", text)):
            raise ParseError.at(text, position, f"{name!r} is not a known unit; write the number in full")
        if surplus and index and isinstance(tokens[index - 1][0], Number):
            if _CHINESE.match(name):
                raise ParseError.at(text, position, f"{name!r} is not a known unit; remove it, or write '*' before it")
            if _TIMES.fullmatch(name) and counts[name] == 1:
                raise ParseError.at(text, position, "write '*' or '×' for a product, not the letter x")
        resolved.append((word, position))
    if "e" in counts and (clash := re.search(r"(?<![^\W\d])\d[eE][-+]\d", text)):
        raise ParseError.at(text, clash.start(), "this may be an exponent or the unknown e; write '*' or add spaces")
    return resolved
