"""The signs that mean something else elsewhere in an equation, and are told apart by what stands around them.

`%` is a remainder in `36%7`, and a percent sign in `36%*7`. `min` is a function in `min(3, 4)`, and a unit in `3 min`.
A comma joins arguments in `gcd(96,144)`, and groups thousands in `ceil(1,250/40)`.
"""

import re
from dataclasses import dataclass, field

from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.functions import ANY_NUMBER, FUNCTIONS

Sign = tuple[int, int, str]
"""Its start, its end and its token: `mod`, `,`, or a function's name with its opening bracket."""

_NAME = "|".join(map(re.escape, FUNCTIONS))
CALL = rf"(?i:(?<![^\W\d])(?:(?:math|np|numpy|_xlfn)\.)?(?P<name>{_NAME}) ?(?P<bracket>[(\[{{]))"
MOD = r"(?i:(?:(?<=[\d)\]}])|(?<=[\w)\]}%] )) *+mod(?:ulo)?(?= *+[\d(\[{$]| ++(?:\w|[-.]\d)))"
_PERCENT = r"(?:(?<=[\w)\]}])%|(?<=[\w)\]}] )%\x20)(?=\d[\d.]*+(?! ?%(?! ?\d)))"
_MAY_HAVE_SIGNS = re.compile(r"% ?\d|[a-zA-Z][a-zA-Z.]{2}|最")
_PART = re.compile(rf"(?P<mod>{MOD}|{_PERCENT})|(?P<unit>(?<=[\d)]) ?min\b)|{CALL}|[(\[{{⌊⌈]|(?P<end>[)\]}}⌋⌉])|[,;]")
_BARE_WORD = re.compile(r"[^\W\d]\w*+(?! ?[(\[{])")
_THOUSANDS = re.compile(r"(?:(?<=(?<![\w.])\d)|(?<=(?<![\w.])\d\d)|(?<=(?<![\w.])\d{3})),\d{3}(?!\d)")
_LAST_ARGUMENT = re.compile(r",\d{3} ?[)\]}]")


@dataclass(slots=True)
class _Bracket:
    opening: re.Match[str]
    marks: list[int] = field(default_factory=list)
    """The places of its own commas and semicolons."""


def find_signs(text: str) -> list[Sign]:
    """Of a `plain` text, in order."""
    if not _MAY_HAVE_SIGNS.search(text):
        return []
    signs: list[Sign] = []
    opened: list[_Bracket] = []
    closed: list[_Bracket] = []
    for part in _PART.finditer(text):
        if part["mod"]:
            signs.append((*part.span(), "mod"))
        elif part[0] in ",;":
            if opened:
                opened[-1].marks.append(part.start())
        elif part["end"]:
            closed += [opened.pop()] if opened else []
        elif not part["unit"]:
            opened.append(_Bracket(part))
    calls = [one for one in closed + opened if one.opening["name"]]
    words = set(_BARE_WORD.findall(text)) if calls else ()
    for bracket in calls:
        opening = bracket.opening
        name = opening["name"].casefold()
        # `max (a + b)` is a product with an unknown, and so is `floor (a + b)` beside `floor = 3`.
        is_product = opening[0][-2] == " " and (name in ("min", "max") or opening["name"] in words)
        if name in FUNCTIONS and (bracket.marks or not is_product):
            signs.append((*opening.span(), name + opening["bracket"]))
            signs += [(place, place + 1, ",") for place in _separators(text, name, bracket.marks)]
    return sorted(signs)


def _separators(text: str, name: str, marks: list[int]) -> list[int]:
    """The marks that part a call's arguments. The others are left to its numbers."""
    if semicolons := [place for place in marks if text[place] == ";"]:
        return semicolons
    function, grouping = FUNCTIONS[name], {place for place in marks if _THOUSANDS.match(text, place)}
    fewest = [place for place in marks if place not in grouping]
    most = [place for place in marks if place not in grouping or text[place + 1] != "0"]
    if not function.takes(len(fewest) + 1):
        return most
    if fewest == most or not function.takes(len(most) + 1) or any(text.startswith(", ", place) for place in marks):
        return fewest
    if function.most == ANY_NUMBER:
        return most
    if _LAST_ARGUMENT.match(text, most[-1]):
        raise ParseError.at(text, most[-1], "this comma may group thousands; remove it, or put a space after it")
    return fewest
