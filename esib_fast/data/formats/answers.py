"""Stated answers: numbers, lists of numbers, and strings such as `25%`, `x = 3; y = 4` or `30 (dollars)`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from esib_fast.algebra import gold_value, json_number, parse_number
from esib_fast.algebra.characters import CURRENCY
from esib_fast.algebra.gold import Written, written_form
from esib_fast.algebra.limits import MAX_EQUATION_LENGTH
from esib_fast.algebra.lookalikes import REMAINDER, is_date
from esib_fast.algebra.notations.latex import from_latex
from esib_fast.algebra.units import changes_value, known_unit
from esib_fast.data.characters import HAN
from esib_fast.data.limits import MAX_ANSWERS
from esib_fast.data.numbers.markup import as_shown
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.errors import InputError

_MISSING = frozenset(["", "-", "—", "?", "n/a", "#n/a", "na", "nan", "none", "null", "[]", "\\n"])
_SEPARATOR = re.compile(r"[;；؛、，\n]|,(?!\d)|(?<!\d),|(?<=\d) (?:and|or) (?=[-\d]+(?![\d/])|\w ?=)| or (?=[-\d(])")
_SETS = re.compile(r"\{[^{}]*\}(?: ?(?:or|;|,) ?\{[^{}]*\})*")
_TUPLE = re.compile(r"\(([^()]*(?:;|, )[^()]*)\)")
_LATEX_BOX = re.compile(r"\\boxed ?\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}")
_ANNOUNCED = re.compile(
    r"(?:\banswers?(?: is| are|(?= ?:))|答案(?:[是为]|(?=[:：]))|答(?=[:：])) ?[:：]?", re.IGNORECASE
)
_EMPHASIS = re.compile(r"(?<![\d)*])(\*\*?|__|`)(?=\S)([^*\n]{1,200}?)(?<=\S)\1(?![\d(*])")
_NAME = re.compile(r"\A\s*[^\W\d]\w*\s*=")
_PLUS_OR_MINUS = re.compile(r"±|\+/-")
# Words after a number. A lone Latin or Greek letter may be an unknown or a constant, and is left to the parser.
_UNIT = re.compile(
    r"(?<=[\d)%½¼¾])(?:\s+[^\W\d_]{2}[^\d()]*| ?°\s?[CF]|p| ?¢| ?[cdkm]?m ?[23]"
    r"|\s*(?=\w)[\u0400-\u1cff\u3040-\ud7ff][^\d()]*)\Z"
)
_HARMLESS = re.compile(r"square \w+|(?<=\w) (?:squared|cubed)|pairs?|(?:grand|\w+-\w+) \w+s|\w+[- ]graders?", re.I)
_OPERATION = re.compile(r"\b(?:[xyz]{2,3}|abc?|or)\b|[万亿十百半πτ]|千(?![克米瓦])")
_BRACKETED_UNIT = re.compile(r"(?<=[\d)%½¼¾])\s*\( ?(?P<words>(?:\d+-(?=[a-z]{3}))?[^\W\d][^()]*)\)\.?\Z")
_BRACKETED_SCALE = re.compile(
    r"(?:in )?(?:hundred|thousand|[a-z]+illion|percent|lakh|crore|pi|π|squared|cubed)s?\b(?!-)"
    r"|[万亿十百]|千(?![克米瓦])",
    re.I,
)
_WORD = re.compile(rf"[a-zA-Z]{{3}}|[{HAN}]")
_LETTER = re.compile(rf"[a-zA-Z{HAN}]")
_STARTS_WITH_WORD = re.compile(r"[^\W\d]{2}|[^\W\d]\Z")
_CURRENCY_CODE = re.compile(r"\A(?:[Rr]s ?\.?|USD|EUR|GBP|INR) ?(?=\d)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:(?:[\s'’]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
# Spaces beside a number's commas, as a tokenizer leaves them. Without a tight comma or a leading 0 it is a list.
_LOOSE = re.compile(r"(?=.*(?:\d,\d|, 0))(?=.* ,|.*, 0)\D*[1-9]\d{0,2}(?: ?, ?\d{3})+(?:\.\d+)?\D*")
_BRACKETED = re.compile(r"\(([$€£]?[\d.,]+)\)")
_PLAIN = re.compile(r"(-?\d{1,30})(?:\.(\d{1,11}))?")
_FLOAT = re.compile(r"-?\d+\.\d{12,20}(?:e-\d\d)?")
_NUMERAL = re.compile(r"(?:\d+(?:\.\d+)?|(?<![^\W\d])\.\d+)(?:[eE][-+]?\d{1,3})?")
_PERCENT = re.compile(r"%[\s).]*\Z|%\s*\(?[^\W\d]|per ?cent|百分之", re.IGNORECASE)
_WRITTEN = "written_answers"
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")

_AMOUNT = r"[$€£¥₹]?(-?\d++(?:,\d{3})*+(?:\.\d++|(?: \d++)?/[1-9]\d*+)?) ?[^\d()+*/^=~～–—-]{0,20}?"
_RANGE = re.compile(rf"(?:from |between )?{_AMOUNT}(?:(?<!\de)[-–—~～至到]| to | and ) ?{_AMOUNT}", re.IGNORECASE)
# What would be worked out as arithmetic, or refused for a lesser cause: its pattern, and what it is.
_DOUBTFUL = tuple(
    (re.compile(pattern, re.IGNORECASE), kind)
    for pattern, kind in (
        (r"\d\d?(?:[:：.]\d\d){0,2} ?(?:[ap] ?\.? ?m|o ?['’] ?clock|noon|uhr)\b.*", "a time of day, not a number"),
        (r"\d\d?[点时]\d\d?分?|\d\d?h\d\d", "a time of day, not a number"),
        (r"\d+[:：]\d+[:：]\d+\D*", "a time or a ratio of three, not a number"),
        (r"\D{0,3}\d\d?[:：][0-5]\d\D*", "a time, not a number; if it is a ratio, write it with '/'"),
        (r"\d\d?/\d\d?/\d\d(?:\d\d)?|\d\d?-\d\d?-\d\d(?:\d\d)?", "a date, not a number"),
        (r"(?:1[89]|20)\d\d[-–]\d\d", "a date or a range of years, not a number"),
        (r"\d\d?:\d\d ?[-–] ?\d\d?:\d\d\D*", "a range of times, not a number"),
        (r"\d+-\d+/\d+\D*", "a mixed number or a subtraction; write a mixed number as in 1 1/2"),
        (r"[\d.]+(?-i:[kKMB成折打])", "a number with a letter that may be a factor or a unit; write it in full"),
        (rf"\d+ ?,? ?{REMAINDER} ?\d+", "a quotient with a remainder, not one number"),
    )
)


class DoubtfulAnswer(InputError):
    """An answer that is no number, such as a time or a range, though it may read as arithmetic."""


def read_answers(stated: Any, as_arithmetic: bool = False) -> tuple[Fraction, ...]:
    """The values of an answer. Only `as_arithmetic` is `3:45` a ratio and `4-6` a difference."""
    if isinstance(stated, str):
        stated = _result_of(stated)
    answers: list[Fraction] = []
    for item in _items(stated, 0, as_arithmetic):
        if len(answers) == MAX_ANSWERS:
            raise InputError(f"there are more than {MAX_ANSWERS} answers")
        answers.append(item if isinstance(item, Fraction) else _gold(item))
    return tuple(answers)


def written_answers(answers: Sequence[Fraction]) -> dict[str, list[str]]:
    """The field in which a converted record keeps `25%` or `33.30`, if its answers would lose that as numbers."""
    needed = any(isinstance(answer, Written) for answer in answers)
    return {_WRITTEN: [written_form(answer) for answer in answers]} if needed else {}


def as_written(answers: tuple[Fraction, ...], columns: Mapping[str, Any]) -> tuple[Fraction, ...]:
    """Undoes `written_answers`, unless the answers were edited since."""
    written = read_answers(columns.get(_WRITTEN)) if answers else ()
    return written if [*map(json_number, written)] == [*map(json_number, answers)] else answers


def final_answer(cell: str) -> str:
    """What follows the `####` of a worked solution. Any other cell is itself."""
    return cell.rpartition("####")[2].strip()


def _result_of(solution: str) -> str:
    """What a worked solution marks as its result: by `####`, a LaTeX box or "the answer is". Any other is itself."""
    _, marked, result = solution.rpartition("####")
    if marked:
        if not result.strip():
            raise InputError("nothing follows '####', which is also how a spreadsheet shows a number too wide for it")
        return result.strip().partition("\n")[0]
    boxes = {box[0]: box.start() for box in _LATEX_BOX.finditer(solution)}
    if boxes and _WORD.search(re.sub(r"\\[a-zA-Z]+|\b(?:and|or)\b", "", solution[: max(boxes.values())])):
        if len(boxes) > 1:
            raise InputError("it has several boxed results; list the answers, joined by ';'")
        return next(iter(boxes))
    *before, result = _ANNOUNCED.split(_EMPHASIS.sub(r"\2", solution))
    return (result.strip().partition("\n")[0].rstrip("。").removesuffix(".") or solution) if before else result


def _items(stated: Any, depth: int, as_arithmetic: bool) -> Iterator[str | Fraction]:
    if isinstance(stated, str):
        text = stated.strip()
        if _PLAIN.fullmatch(text):
            yield text
            return
        if len(text) <= MAX_EQUATION_LENGTH and text.lower() not in _MISSING:
            text = as_shown(from_latex(text.replace(r"\pm", "±").replace("\\! ", "\\!")))[0].strip()
        if not as_arithmetic:
            _refuse_doubtful(text)
        if len(text) < 200 and _LOOSE.fullmatch(text):
            text = re.sub(" ?, ?", ",", text)
        elif _SETS.fullmatch(text):
            text = re.sub("[{}]", "", text)
        elif listed := _TUPLE.fullmatch(text):
            text = listed[1]
        if text.startswith("[") and text.endswith("]") and not re.search(r"\d\s*[-+*]", text):
            text = re.sub(r"[\[\]'\"]", "", text).replace(",", ";")
        for part in map(str.strip, _SEPARATOR.split(text)):
            if part != text and not as_arithmetic:
                _refuse_doubtful(part)
            if len(_PLUS_OR_MINUS.findall(part)) == 1:
                yield from (_PLUS_OR_MINUS.sub(sign, part) for sign in "+-")
            elif part.lower() not in _MISSING:
                yield part
    elif isinstance(stated, list | tuple) and depth < 2:
        for item in stated:
            yield from _items(item, depth + 1, as_arithmetic)
    elif isinstance(stated, float | Decimal):
        yield from _items(str(stated), depth, True)
    elif isinstance(stated, int | Fraction) and not isinstance(stated, bool):
        yield stated if isinstance(stated, Fraction) else Fraction(stated)
    elif stated is not None:
        raise InputError("expected a number, a string or a list of them")


def _refuse_doubtful(text: str) -> None:
    if len(text) >= 200:
        return
    text = _BRACKETED_UNIT.sub("", _NAME.sub("", text)).strip()
    kind = next((kind for pattern, kind in _DOUBTFUL if pattern.fullmatch(text)), None)
    if is_date(text):
        kind = "a date, not a number"
    elif _is_compound(text):
        kind = "one amount in several units; convert it to one, or join several answers with ';'"
    elif (ends := _RANGE.fullmatch(text)) and (" and " not in text or text.lower().startswith("between")):
        low, high = (sum(map(Fraction, end.replace(",", "").split())) for end in ends.groups())
        kind = kind or ("a range, not a number" if low < high else None)  # some data sets state an answer as 808-432
    if kind:
        raise DoubtfulAnswer(f"{text!r} is {kind}")


def _is_compound(text: str) -> bool:
    """`2 hours, 15 minutes`. Coins are counted, not added up."""
    names = [name for name in re.findall(r"\d ?([^\W\d]+)", text) if not name.startswith(("dime", "nickel", "penn"))]
    units = set(filter(None, map(known_unit, names)))
    has_commas = re.search("[,，、]", text) and not re.search(r"[;；=\n]| or ", text)
    return bool(has_commas) and len(units) > len({dimension for dimension, _ in units})


@lru_cache(maxsize=4096)
def _gold(text: str) -> Fraction:
    """The value, with what the judge needs of its spelling. Only a lone numeral can be a rounding."""
    if _FLOAT.fullmatch(text) and (simple := _from_float(text)) != Fraction(text):
        return simple
    value, first_form = _number(text), text.partition("|")[0]
    percent = bool(_PERCENT.search(first_form))
    numeral = _NUMERAL.search(re.sub(r"(?<=\d)[,'’\s](?=\d)", "", _NAME.sub("", first_form)))
    is_lone = numeral and Decimal(numeral[0]) == abs(value) * (100 if percent else 1)
    return gold_value(value, -int(Decimal(numeral[0]).as_tuple().exponent) if numeral and is_lone else 0, percent)


def _number(text: str) -> Fraction:
    text = text.strip()
    if plain := _PLAIN.fullmatch(text):
        return Fraction(int(plain[1] + (plain[2] or "")), 10 ** len(plain[2] or ""))
    if len(text) < 200:
        text = _CURRENCY_CODE.sub("", _NAME.sub("", text).strip())
        if "|" in text:
            return _one_of_forms(text)
        if (unit := _BRACKETED_UNIT.search(text)) and _is_unit(unit["words"]):
            text = text[: unit.start()]
        if _LETTER.search(text):
            spelled = find_quantities(text)
            if spelled and spelled[0].end - spelled[0].start == len(text.lstrip(CURRENCY)):
                return spelled[0].value
            if ordinal := _ORDINAL.fullmatch(text):
                return Fraction(ordinal[1])
            if _STARTS_WITH_WORD.match(text):
                raise InputError(f"{text!r} is a name or other words, not a number")
        if bracketed := _BRACKETED.fullmatch(text):
            raise InputError(
                f"{text!r} may be an accountant's negative number; write {bracketed[1]} or -{bracketed[1]}"
            )
        if unit := _UNIT.search(text):
            words = _HARMLESS.sub("", unit[0])
            is_number = find_quantities(re.sub(r"[\d²³]", "", words))
            if is_number or _OPERATION.search(words) or any(map(changes_value, re.split(r"[\s.-]+", words))):
                raise InputError(f"{unit[0].strip()!r} in {text!r} may change the value; write the number in full")
            text = text[: unit.start()]
        if grouped := _GROUPED.fullmatch(text.lstrip(CURRENCY)):
            text = re.sub(r"[^-\d.]", "", grouped[0])
    return parse_number(text)


def _is_unit(words: str) -> bool:
    """In brackets, `quarters` and `dozens` are what is counted. `3 (million)` may mean 3 or 3,000,000."""
    return not _BRACKETED_SCALE.match(words) and not re.search(r"[-+*/] ?\d|\d ?[+*/]", words)


def _one_of_forms(text: str) -> Fraction:
    """Dolphin lists the forms of one value as `1/3|0.333`."""
    first, *others = (_number(form) for form in text.split("|"))
    if any(abs(other - first) * 100 > max(Fraction(1), abs(first)) for other in others):
        raise InputError(f"the forms in {text!r} are different numbers; join several answers with ';'")
    return first


def _from_float(text: str) -> Fraction:
    """A program writes 1/3 as 0.3333333333333333, and 2.21 / 100 as 0.022099999999999998: take the simple fraction."""
    exact = Fraction(text)
    if abs(exact) > 10**6:
        return exact
    simple = exact.limit_denominator(10**6)
    return simple if abs(float(simple) - float(text)) <= math.ulp(float(text)) else exact
