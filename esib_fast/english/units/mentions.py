"""The words and signs of a text that may be units. Every text that is solved passes through `may_mix`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from esib_fast.english.units.table import COINS, SPELLINGS, UNITS, Unit, is_exact

SPEEDS = {"mph": ("mile", "hour"), "mpg": ("mile", "gallon")}
SPEEDS |= dict.fromkeys(["kph", "kmph", "kmh"], ("kilometer", "hour"))
PERIODS = {"hourly": "hour", "daily": "day", "everyday": "day", "nightly": "day", "weekly": "week", "monthly": "month"}
PERIODS |= dict.fromkeys(["yearly", "annual", "annually", "annum"], "year")
OCCASIONS = ("night", "morning", "afternoon", "evening", "weekday")
"""There is one a day."""
ALSO_WORDS = {"in": "length", "s": "time", "c": "money"}
"""Spellings that are mostly no unit, with their dimension."""

CLOCK = re.compile(r"(?<![\d:.])([01]?\d|2[0-4])(?: ?: ?|\.(?=\d\d ?[ap]\.? ?m\b))([0-5]\d)(?!\d| ?: ?\d|\.\d)")
AFTER_CLOCK = re.compile(r" ?(?:[ap]\.? ?m\b|o ?['’] ?clock)")

_HOUR = re.compile(rf"\d{AFTER_CLOCK.pattern}")
_WEIGHED = re.compile(
    r"\bweigh\w* (?:\S+ ){1,2}pounds?\b|\b(?:per|\d\S* a) pound\b"
    r"|\bpounds? of (?!h[ie]|th|it\b|(?:\w+ )?(?:money|change|savings))"
)
_PAID = re.compile(r"\b(?:costs?|pays?|paid|spends?|spent|earns?|earned) \S+ pounds?\b")

_SIGNS = "$£€₹¢"
_MEANINGS = SPELLINGS | {word: (UNITS[name],) for word, name in PERIODS.items()}
_MEANINGS |= {f"{word}{plural}": (UNITS["day"],) for word in OCCASIONS for plural in ("", "s")}
_MEANINGS |= {word: (UNITS[first], UNITS[second]) for word, (first, second) in SPEEDS.items()}
_WORDS = {word.encode(): word for word in (*_MEANINGS, "am", "pm") if word not in ALSO_WORDS}
_SPELLED = frozenset(_WORDS)
_LETTERS = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalpha() else 32 for code in range(256))
_AFTER_NUMBER = {
    kind: re.compile(rf"{word}\b(?:(?<=[\d/]{word})|(?<=[\d/] {word}))") for word, kind in ALSO_WORDS.items()
}
_SHAPE = re.compile(r"\b(?:(?P<two>square|sq)|(?P<three>cubic|cu)|fluid|fl|metric)\.? \Z")
_POWER = re.compile(r"(?P<two>²| squared| ?\^ ?2|2(?![.,]?\d))|(?P<three>³| cubed| ?\^ ?3|3(?![.,]?\d))")
_HOURS_BEFORE = re.compile(r"\d ?h(?:rs?)? ?\d+ ?\Z")


class Mention(NamedTuple):
    unit: Unit
    exponent: int
    start: int
    end: int
    word: str = ""


def _words(text: str) -> list[str]:
    """Bytes are split and compared several times as fast as a pattern is searched for."""
    words = [_WORDS[word] for word in _SPELLED.intersection(text.encode(errors="replace").translate(_LETTERS).split())]
    if text.isascii():
        return [*words, "$"] if "$" in text else words
    return words + [sign for sign in _SIGNS if sign in text]


def may_mix(text: str) -> bool:
    """Whether it may hold two units of one dimension, coins to value or a clock time."""
    words = _words(text)
    may_tell_time = ":" in text or "m" in words or "am" in words or "pm" in words or "clock" in text
    if may_tell_time and (CLOCK.search(text) or _HOUR.search(text.lower())):
        return True
    first: dict[str, Unit] = {}
    for word in words:
        meanings = _MEANINGS.get(word, ())
        for unit in meanings:
            own = unit if word in SPEEDS else meanings[0]
            if own.name in COINS:
                if "ow many" not in text:
                    return True
                own = UNITS["dime"]  # Coins alone are then counted, whichever they are.
            if first.setdefault(unit.dimension, own) is not own:
                return True
    return any(dimension in _AFTER_NUMBER and _AFTER_NUMBER[dimension].search(text) for dimension in first)


@cache
def _pattern(word: str) -> re.Pattern[str]:
    return re.compile(re.escape(word) if word in _SIGNS else rf"{word}(?<![^\W\d]{word})(?![^\W\d²³])")


def find_mentions(text: str) -> Iterator[Mention]:
    """Those of a text in lower case, in order.

    A word has the meaning that has kin: pounds are money beside pence, unless something is weighed in them.
    """
    words = [word for word in _words(text) if word in _MEANINGS]
    plain = [_MEANINGS[word][0] for word in words if len(_MEANINGS[word]) == 1]
    if "p" in words and not any("rupee" in one.systems for one in plain) and re.search(r"\d ?p\b(?!\.m)", text):
        plain.append(UNITS["pence"])
    paid = []
    if "pound" in text:
        paid = [match.end() for match in _PAID.finditer(text)]
        plain += [UNITS["pound"]] if _WEIGHED.search(text) else [UNITS["sterling"]] if paid else []
    found = [(match.span(), word) for word in words for match in _pattern(word).finditer(text)]
    found += [(match.span(), match[0]) for pattern in _AFTER_NUMBER.values() for match in pattern.finditer(text)]
    for (start, end), word in sorted(found):
        meanings = _MEANINGS[word]
        if word in SPEEDS:
            yield from (Mention(unit, 1, start, end, word) for unit in meanings)
        elif word == "m" and _HOURS_BEFORE.search(text, max(start - 12, 0), start):
            yield Mention(UNITS["minute"], 1, start, end, word)
        elif meanings[0].dimension == "length" and meanings[0].power == 1:
            shape = _SHAPE.search(text, max(start - 8, 0), start) or _POWER.match(text, end)
            exponent = {"two": 2, "three": 3}.get(shape.lastgroup or "", 1) if shape else 1
            start, end = (min(start, shape.start()), max(end, shape.end())) if shape else (start, end)
            yield Mention(meanings[0], exponent, start, end, word)
        elif len(meanings) > 1 and (shape := _SHAPE.search(text, max(start - 8, 0), start)):  # A fluid ounce.
            yield Mention(meanings[-1], 1, shape.start(), end, word)
        elif end in paid:
            yield Mention(UNITS["sterling"], 1, start, end, word)
        elif word != "p" or not AFTER_CLOCK.match(text, start):
            kin = (one for one in meanings if len(meanings) > 1 and any(_are_kin(one, other) for other in plain))
            yield Mention(next(kin, meanings[0]), 1, start, end, word)


def _are_kin(first: Unit, second: Unit) -> bool:
    return (first.dimension, first.power) == (second.dimension, second.power) and is_exact(first.name, second.name)
