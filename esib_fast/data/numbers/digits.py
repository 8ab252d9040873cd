"""Numbers written in digits: separators, decimals, fractions, percentages and signs."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache

from esib_fast.algebra.characters import CURRENCY, SHARES, SUPERSCRIPTS
from esib_fast.algebra.limits import MAX_DIGITS
from esib_fast.data.characters import HAN
from esib_fast.data.problem import Quantity
from esib_fast.errors import InputError

_GLYPHS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_SPACE = "[ \u00a0]"
_US_UNIT = "(?:cup|t[a-z]*sp|inch|foot|feet|yard|mile|pound|lb|ounce|gallon|hour)"  # as in 1-1/2 cups
_LETTER = rf"[^\W\d_{HAN}]"
_LIST_GOES_ON = r"(?:and|or|are|respectively)\b|(?:und|oder|e[nt]?|ou?|y|i|ve|и|или) \d"
_GROUP_END = r"(?!\d|,\d)"

_FRACTION = re.compile(
    rf"""(?:(?P<whole>\d+)
        (?: {_SPACE}?又{_SPACE}? | (?<!\d{{4}}){_SPACE} | -(?=\d/\d\d?[ -]{_US_UNIT}) | (?=[({_GLYPHS}]) ))?
    (?: (?P<glyph>[{_GLYPHS}])
      | (?P<bracket>\(\ ?)? (?P<top>\d+) \ ?/\ ? (?P<bottom>\d+) (?!\d|\.\d|,\d{{3}}) (?(bracket)\ ?\)) )""",
    re.VERBOSE,
)
# Spellings with separators. The group `decimals` follows the decimal mark.
_SEPARATED = tuple(
    map(re.compile, (
        rf"[1-9]\d?(?:\d?(?:,\d{{3}})+|(?:,\d\d){{1,5}},\d{{3}}){_GROUP_END}(?:\.(?P<decimals>\d+))?",
        r"[1-9]\d{0,2}(?:\.\d{3})+(?:,(?P<decimals>\d\d?)(?![.,]?\d)|\.\d{3}(?!\.?\d))",
        r"[1-9]\d{0,2}(?:['’\u00a0]\d{3})+(?!\d)(?:[.,](?P<decimals>\d+))?",
        # No number of its own starts with 0, so `2 , 000` is one number where `2 , 500` may be two.
        r"[1-9]\d{0,2}(?=(?:[ ,]+\d{3}){0,5}?[ ,]+0\d\d(?!\d))(?:(?: ?, ?| )\d{3}(?!\d))+(?:[.,](?P<decimals>\d+))?",
        # `2,5 kg` and `€2,50` are decimals; `3,4 and 5` is a list.
        rf"(?:(?<=[{CURRENCY}])\d+(?=,\d\d?\b)|(?<![(\[])0),(?P<decimals>\d+){_GROUP_END}",
        rf"\d+,(?P<decimals>\d\d?)(?={_SPACE}?[⏨%°{CURRENCY}]|[ \u00a0-](?!{_LIST_GOES_ON}){_LETTER}"
        rf"|(?![A-Z]){_LETTER}+\b)",
        r"(?<!\d )[1-9]\d{0,2}(?: \d{3}){1,6}+(?!\d|,\d{3}| \d)(?:[.,](?P<decimals>\d+))?",
    ))
)  # fmt: skip
_START = re.compile(
    rf"[\d(.{_GLYPHS}{SUPERSCRIPTS}](?:(?<=[\d{_GLYPHS}])|(?<=\()(?= ?\d+ ?/)"  # a set first is searched for faster
    rf"|(?<=\.)(?<![\w.)%]\.)(?=\d+(?!\.?\d))|(?<=[\d)][{SUPERSCRIPTS}])[{SUPERSCRIPTS}]*)"
)
_PLAIN = re.compile(r"(?=\.?\d)(\d*)(?:\.(\d+))?(?:[eE]([-+]?\d{1,9})(?![\w.]\w|\w))?")
_INTEGER = re.compile(rf"\d++(?![\d.,'’/(eE又{_GLYPHS}]|-\d/|{_SPACE}[\d,/(又{_GLYPHS}])")
_SCALE = re.compile(rf"{_SPACE}?(?P<share>[{''.join(SHARES)}])|⏨(?:(?P<power>-?\d{{1,3}})|z)")
_LENGTH = "[kcdm]?m|ft|in|yd|s|米|(?:unit|met[er]{2}|inche?|feet|mile|yard)s?"
_EXPONENT_OF_UNIT = re.compile(rf"(?:[\d/{HAN}]|\b(?:in|per|many) ) ?(?:{_LENGTH}) ?\^ ?[({{]?\Z")
_LETTERS = re.compile(r"[A-Za-z]+\Z")
_NAME_REST = re.compile(r"[\dA-Za-z⏨]+")
_PREFIX = re.compile("R[sSMp]?|rs|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|AUD|CAD|PHP|Php|kr|x")
_MEASURE = re.compile("个|元|[毫千厘分]?[克米升]|吨|小时")
_BEFORE_DIVISION = re.compile(r"(?:/|\^ ?)\Z")
_SUBTRAHEND = re.compile(r"(?:[\d%)\]°]|\d[a-zA-Z]+|(?<![\w'’])[b-zB-HJ-Z])\Z")
_HAN_BEFORE_SIGN = re.compile("(?:[是为到至温于比与或从由在作成得约有达了加减乘以上去把将示]|(?<!的)和) ?\\Z")


def read_digits(text: str, chinese: bool, words: bool) -> list[Quantity]:
    """The numbers that `text`, already folded to ASCII forms, writes in digits."""
    found: list[Quantity] = []
    position, has_dash = 0, "-" in text
    reads_units = "^" in text and (words or not chinese)  # the published Chinese set-ups count the 2 of `cm^2`
    while match := _START.search(text, position):
        start = match.start()
        if text[start] in SUPERSCRIPTS:
            value, end = _value(unicodedata.normalize("NFKC", match[0])), match.end()
        elif match := _INTEGER.match(text, start):
            value, end = _value(match[0]), match.end()
        elif number := _fraction(text, start, chinese, words) or _decimal(text, start, chinese):
            value, end = number
        else:
            position = start + 1
            continue
        if (start and "A" <= text[start - 1] <= "z" and _is_in_name(text, start, end, found)) or (
            reads_units and _is_of_unit(text, start, end)
        ):
            position = name.end() if (name := _NAME_REST.match(text, start)) else end
            continue
        if scale := _SCALE.match(text, end):
            power = scale["power"] or SHARES.get(scale["share"])
            value, end = value * (Fraction(10) ** int(power) if power else 12), scale.end()
        elif start > position and text[start - 1] in SHARES and not text[max(start - 2, 0) : start - 1].isalnum():
            value, start = value * Fraction(10) ** SHARES[text[start - 1]], start - 1  # Turkish writes %25
        if has_dash and (sign := _sign_before(text, start)) >= position:
            value, start = -value, sign
        found.append(Quantity(value, start, end))
        position = end
    return found


@lru_cache(4096)
def _value(digits: str, exponent: int = 0) -> Fraction:
    if (count := len(digits) + max(exponent, -exponent - len(digits), 0)) > MAX_DIGITS:
        raise InputError(f"a number in the text has {count:,} digits; the limit is {MAX_DIGITS:,}")
    return int(digits) * Fraction(10) ** exponent


def _fraction(text: str, start: int, chinese: bool, words: bool) -> tuple[Fraction, int] | None:
    match = _FRACTION.match(text, start)
    if not match:
        return None
    parts = unicodedata.normalize("NFKC", match["glyph"]).split("⁄") if match["glyph"] else match.group("top", "bottom")
    top, bottom = (_value(part).numerator for part in parts)
    if not bottom or (match["whole"] and top >= bottom):
        return None
    if match["top"] and not match["bracket"]:
        end = match.end()
        if _BEFORE_DIVISION.search(text, max(start - 2, 0), start) or text.startswith("/", end):  # a date or a power
            return None
        # Chinese data sets write ÷ as a slash and put fractions in brackets; their published set-ups read no others.
        is_simple = top < bottom <= 100 or (top == 1 and bottom % 100 == 0)
        is_calculation = text.endswith("*", 0, start) or text.startswith(("*", "商", "的商", "，商", "所得", "="), end)
        if chinese and not (words and is_simple and not is_calculation):
            return None
    return Fraction(top, bottom) + _value(match["whole"] or "0"), match.end()


def _decimal(text: str, start: int, chinese: bool) -> tuple[Fraction, int] | None:
    in_list = start > 1 and text[start - 1] == "," and text[start - 2].isdigit()
    if text[start] == "." and start and unicodedata.category(text[start - 1])[0] == "M":  # a word ends in a vowel sign
        return None
    # The last pattern has plain spaces, which Chinese data sets put between any two words.
    for pattern in () if in_list else _SEPARATED[: -1 if chinese else None]:
        if match := pattern.match(text, start):
            return _value(re.sub(r"\D", "", match[0]), -len(match["decimals"] or "")), match.end()
    if not (match := _PLAIN.match(text, start)):
        return None
    return _value(match[1] + (match[2] or ""), int(match[3] or 0) - len(match[2] or "")), match.end()


def _is_of_unit(text: str, start: int, end: int) -> bool:
    """The exponent of `30 m^2`. In `5m^2 + 3`, m is an unknown."""
    is_power = text[start:end] in ("2", "3") and _EXPONENT_OF_UNIT.search(text, max(start - 16, 0), start)
    return bool(is_power) and not text[end:].lstrip().startswith(("+", "-", "="))


def _is_in_name(text: str, start: int, end: int, found: list[Quantity]) -> bool:
    """Whether the digits belong to a name or a unit (`mp3`, `H1N1`, `6m2`) and not to `Rs50`, `3x4` or `1h30`."""
    letters = _LETTERS.search(text, max(start - 12, 0), start)
    if not letters or not text[start:end].isdecimal():
        return False
    if letters[0] in ("m", "cm", "dm", "mm", "km", "ft", "in", "x") and text[start:end] in ("2", "3"):
        return letters[0] != "x" or not (found and letters.start() - found[-1].end <= 1)
    follows_number = bool(found) and found[-1].end == letters.start()
    return not (follows_number or _PREFIX.fullmatch(letters[0]) or _MEASURE.match(text, end))


def _sign_before(text: str, start: int) -> int:
    """Where the number's minus sign is, or -1. A dash after another operand is a range or a subtraction."""
    sign = start - (2 if start and text[start - 1] in CURRENCY else 1)
    spaced = sign > 0 and text[sign] == " "
    sign -= spaced
    if sign < 0 or text[sign] != "-":
        return -1
    before = text[max(sign - 12, 0) : sign]
    if _HAN_BEFORE_SIGN.search(before):
        return sign
    if spaced:  # { 4 , - 7 }, as tokenizers write it
        return sign if re.search(r"(?:\d ?,|[({\[=]) \Z", before) else -1
    if before[-1:].isspace():
        return -1 if _SUBTRAHEND.search(before.rstrip(" ")) else sign
    return sign if not before or before[-1] in f"([{{=<>≤≥+*/×÷^,;:~，；：、。\"“'‘{CURRENCY}" else -1
