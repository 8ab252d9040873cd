"""Digits, separators and signs of any script, by their Unicode classes and names."""

import unicodedata

CURRENCY = "$€£¥₹₩₽₱¢¤"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
SHARES = {"%": -2, "‰": -3, "‱": -4}
"""The power of ten that each sign stands for."""
INVISIBLE = "\u200b"

_BY_NAME = {
    "PERCENT SIGN": "%",
    "PER MILLE SIGN": "‰",
    "PER TEN THOUSAND SIGN": "‱",
    "DECIMAL SEPARATOR": ".",
    "THOUSANDS SEPARATOR": ",",
    "ARABIC COMMA": ",",
    "FRACTION SLASH": "/",
    "DIVISION SLASH": "/",
    "EN DASH": "-",
    "FIGURE DASH": "-",
    "HYPHEN": "-",
}


class Folding(dict[int, str]):
    """A table for `str.translate`. It gives one character for one, so positions still point into the original."""

    def __init__(self, own: dict[str, str]) -> None:
        """`own` maps each character of a key to its value, whatever its class."""
        super().__init__({ord(character): plain for characters, plain in own.items() for character in characters})

    def __missing__(self, code: int) -> str:
        plain = _plain(chr(code))
        if code <= 0xFFFF:  # The other million are rare, and a long-running solver would only grow by them.
            self[code] = plain
        return plain


def _plain(character: str) -> str:
    if unicodedata.decomposition(character).startswith(("<wide>", "<small>")):
        character = unicodedata.normalize("NFKC", character)[0]
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "Cf":
        return INVISIBLE
    if category == "Zs" and character != " ":
        return "\u00a0"
    if category == "Sc" and character not in CURRENCY:
        return "¤"
    if name == "MINUS SIGN":  # many other signs' names end so
        return "-"
    return next(
        (plain for ending, plain in _BY_NAME.items() if name.endswith(ending) and category[0] in "PS"), character
    )
