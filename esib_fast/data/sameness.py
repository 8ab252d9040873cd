"""When two texts are the same problem, and when they have the same wording.

Both depend on the text alone, not on how a run reads its numbers. In doubt two texts count as alike: that costs a
training problem, where the opposite mistake flatters a score.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from esib_fast.data.augment.names import PEOPLE
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.errors import InputError

PERSONS = frozenset({name.lower() for names in PEOPLE for name in names} | {"he", "she", "him", "his", "her"})

_NUMBER, _PERSON = "#", "@"  # A text's own are punctuation.
_SPELLINGS = dict(zip("×·⋅∙∗÷⁄∕−–‐[]{}", "*****///---()()", strict=True)) | {sign: sign for sign in "*/-()^%"}
_FULL_WIDTH_LETTER = re.compile("[Ａ-Ｚａ-ｚ]")
_QUOTIENT = re.compile(r"\(?([0-9]+) ?/ ?([0-9]+)\)?")
_NUMBERS = re.compile(f"{_NUMBER}+")  # A list of any length, or a decimal comma.
_AGREEING = {"are": "is", "were": "was", "have": "has", "an": "a"}
_OPERATORS = frozenset("+-*/^=<>")


class Fingerprint(NamedTuple):
    problem: str
    """Equal for copies, which differ in case, punctuation, spacing, Unicode form or the spelling of their numbers."""
    wording: str
    """Equal for texts that are copies but for the values of their numbers."""
    nameless: str
    """The wording without its people and plurals. Names are partly told by capitals, so copies may differ in this."""


def fingerprint(text: str) -> Fingerprint:
    cased, numbers = _tokens(text)
    names = {token.casefold() for before, token in pairwise(cased) if token.istitle() and before.islower()}
    tokens = list(_without_punctuation([token.casefold() for token in cased if token != "."]))
    wording = "".join(tokens)
    nameless = "".join([_PERSON if token in PERSONS or token in names else _singular(token) for token in tokens])
    return Fingerprint(" ".join([wording, *numbers]), wording, _NUMBERS.sub(_NUMBER, nameless))


def _singular(word: str) -> str:
    """Alike for the forms that a number may call for: 1 penny is, 2 pennies are."""
    word = _AGREEING.get(word, word)
    return word.rstrip("eisy") or word


class Wordings:
    """`fingerprint in Wordings(others)` if one of the others is that text but for its numbers and its people."""

    def __init__(self, fingerprints: Iterable[Fingerprint]) -> None:
        self._known = {key for one in fingerprints for key in (one.wording, one.nameless)}

    def __contains__(self, one: Fingerprint) -> bool:
        return one.wording in self._known or one.nameless in self._known


def wording_groups(fingerprints: Sequence[Fingerprint]) -> list[int]:
    """A number for each text, such that none is in the `Wordings` of those with another number."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while (above := parent.setdefault(key, key)) != key:
            parent[key], key = parent[above], above
        return key

    for one in fingerprints:
        parent[root(one.wording)] = root(one.nameless)
    numbers: dict[str, int] = {}
    return [numbers.setdefault(root(one.wording), len(numbers)) for one in fingerprints]


class _Spaced(dict[int, str]):
    """A table for `str.translate` that sets signs apart, and turns punctuation into spaces and full stops."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in _SPELLINGS or category in ("Sm", "So"):
            spaced = f" {_SPELLINGS.get(character, character)} "
        elif category[0] in "LMN":
            spaced = character
        else:
            spaced = "" if category == "Cf" else " . " if character in ".!?。" else " "
        return self.setdefault(code, spaced)


_SPACED = _Spaced()


def _tokens(text: str) -> tuple[list[str], list[str]]:
    """The words, signs and full stops, with a mark for each number; and those numbers."""
    # Only the letters before the numbers are read: the compatibility form of 2² is 22.
    text = _FULL_WIDTH_LETTER.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), text)
    try:
        quantities = find_quantities(text, words=True, idioms=True)
    except InputError:  # Past the limits. Its digits then count as words.
        quantities = ()
    parts, numbers, position = [], [], 0
    for quantity in quantities:
        parts.append(text[position : quantity.start])
        quotient = _QUOTIENT.fullmatch(text, quantity.start, quantity.end)  # 8/2 is another question than 12/3.
        numbers.append("/".join(quotient.groups()) if quotient else str(quantity.value))
        position = quantity.end
    spaced = (unicodedata.normalize("NFKC", part).translate(_SPACED) for part in [*parts, text[position:]])
    return f" {_NUMBER} ".join(spaced).split(), numbers


def _without_punctuation(tokens: Sequence[str]) -> Iterator[str]:
    """A dash, a slash, a star or a bracket counts only in a formula."""
    padded = ["", "", *tokens, "", ""]
    for place, token in enumerate(tokens):
        if token not in ("*", "/", "-", "(", ")"):
            yield token
            continue
        second_last, last, _, following, second_next = padded[place : place + 5]
        if token == "(":
            counts = following in ("(", "-") or (_is_term(following) and second_next in _OPERATORS)
        elif token == ")":
            counts = last == ")" or (_is_term(last) and second_last in _OPERATORS)
        else:
            is_hyphen = token == "-" and last.isalpha() and len(last) > 1
            counts = (_is_term(following) or following in ("(", "-")) and not is_hyphen
        if counts:
            yield token


def _is_term(token: str) -> bool:
    return token == _NUMBER or (len(token) == 1 and "a" <= token <= "z")
