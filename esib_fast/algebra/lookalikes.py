"""What looks like arithmetic and is none."""

import re

from esib_fast.algebra.errors import ParseError

# English, and the abbreviations that spreadsheets write in German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH = (
    "(?:jan(?:uary|v)?|feb(?:ruary)?|mar(?:ch|s)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?|mrz|mär|mai|okt|dez|févr|avr|juin|juil|août|déc|ene|abr|ago|dic|gen|giu|lug|ott|fev"
    "|mrt|mei)"
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH_NUMBER = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"""\s* (?:
      {_DAY} (?:st|nd|rd|th)? (?:\ of\ |[-/ ]|\.\ ?)? {_MONTH}\.? (?:(?:[-/ ]|,\ )\d{{2,4}})?
    | {_MONTH}\.? [-/ ] \d{{1,4}} (?:st|nd|rd|th)? (?:(?:[-/ ]|,\ )\d{{2,4}})?
    | {_YEAR} (?P<a>[-/.]) {_MONTH_NUMBER} (?P=a) {_DAY}
    | (?: {_MONTH_NUMBER} (?P<b>[-/.]) {_DAY} (?P=b) | {_DAY} (?P<c>[-/.]) {_MONTH_NUMBER} (?P=c) ) {_YEAR}
    | (?=.*\b0\d) \d\d? (?P<d>[-/]) \d\d? (?P=d) \d\d
    | (?:{_YEAR}年)? {_MONTH_NUMBER}月{_DAY}[日号] | {_YEAR}年{_MONTH_NUMBER}月
    ) (?:[ T]\d\d?:\d\d[\d:.]*Z?(?:\ [ap]m)?)? \s*""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOCK = re.compile(r"\s*(?:\d\d?[:.]\d\d(?::\d\d)? ?[ap]\.?m\b\.?|\d\d?:[0-5]\d:00|0\d:[0-5]\d(?::\d\d)?)\s*", re.I)
_TIME = r"(?<![\d.:])([01]?\d|2[0-4])[:：]([0-5]\d)(?![\d.:])"
_TIME_IN_SUM = re.compile(rf"(?:\A|[-+−–=(]) *{_TIME}(?: ?[ap]\.?m\b\.?)? *(?=[-+−–=)]|\Z)", re.IGNORECASE)
REMAINDER = r"(?:[rR]\.?|(?i:(?:with (?:a )?)?rem(?:ainder|\.)?(?: of)?)|余数?|…+|\.{3,6}|·{3,6})"
WHICH_RESULT = "a division with a remainder has several results; state the answer, or write floor, ceil or mod"
_WITH_REMAINDER = re.compile(
    rf"(?:[\d)）] ?(?:[/÷:]|\\div)[^=;]{{1,80}}[=＝]|\A(?:x ?=)?(?=[^=+*/-]*\Z)) ?\d++ ?"
    rf"(?:[(（][^\W\d]{{1,20}}[)）] ?)?,? ?\(?(?P<rest>{REMAINDER} ?\d++)"
)
_PLAIN = re.compile(r"x ?=[\d\s+*/^%()\[\]-]*+(?:\.\d[\d\s+*/^%()\[\]-]*+)*")


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def refuse_lookalikes(text: str) -> None:
    """Raise `ParseError`, with what the text is, if it would otherwise be misread or refused for a lesser cause."""
    if _PLAIN.fullmatch(text):
        return
    refuse_times(text)
    # In `x/2 = 3 r2; r2 = 4` it is an unknown.
    if (division := _WITH_REMAINDER.search(text)) and not _stands_alone(division["rest"], text):
        raise ParseError.at(text, division.start("rest"), WHICH_RESULT)


def refuse_times(text: str) -> None:
    """A date, a time of day, or a sum of times."""
    if is_date(text) or _CLOCK.fullmatch(text):
        kind = "a date" if is_date(text) else "a time of day"
        raise ParseError(
            f"{text.strip()!r} is {kind}, which a spreadsheet may have made of a calculation;"
            " if it is one, write it again with 'x =' before it"
        )
    # `5:45-4:15`, but not `24:12+1`, which comes out even, nor the proportion `x+1=3:20`.
    if re.search(r"\d[ .apm]*[-+−–] *\d", text) and not re.search(r"[a-z](?<!\Ax)(?<![ap.]m)\b ?[-+*/:]", text):
        for time in _TIME_IN_SUM.finditer(text):
            if time[2][0] == "0" or int(time[1]) % int(time[2]):
                raise ParseError.at(text, time.start(1), "this may be a time of day; write minutes, or '/' to divide")


def _stands_alone(name: str, text: str) -> bool:
    return bool(re.search(rf"(?:\A|[-+*/=;(\n]) ?{re.escape(name)}\b", text)) and text.count(name) > 1
