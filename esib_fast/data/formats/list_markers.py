"""The number or bullet before a problem in a list. It is the problem's id, and none of its quantities."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from esib_fast.data.characters import HAN, HAN_DIGITS
from esib_fast.data.formats.fields import Record

_SAMPLE_RECORDS = 100
_MAX_SKIP = 5  # a list may leave out a few of its numbers

_WORD = (
    r"(?:(?i:(?:word )?problem|question|exercise|example|task|item|number|activity|puzzle|challenge"
    r"|aufgabe|exercice|ejercicio|problema|pregunta|ques|prob|qn|no|nr|ex)\.? ?#?"
    r"|[Qq]\.? ?-?|# ?|№ ?|(?:例题?|练习|习题|问题|题目?) ?)"
)
_NUMBER = r"(?P<id>\d{1,4}(?:\.\d{1,2})*(?:[a-z](?![a-z])| ?\([a-z]\))?)"
_WHOLE = r"(?P<id>\d{1,4})"
_SENTENCE = rf"(?=[\"“'‘¿]?(?:[A-ZÀ-ÖØ-ÞА-Я]['’]?[^\W\d]|[AIÀВУ] [\w$€£]|[{HAN}]{{2}}))"  # the start of one
_ANY_START = r"(?=[\w\"“'‘¿$€£¥₹(（½¼¾□○△]|[-−]\d)"
_LETTER = r"(?=[^\W\d]|[\"“‘¿$€£¥₹])"
_BOLD = r"(?:\*\*)?"


def _style(pattern: str) -> re.Pattern[str]:
    """A blank for the answer may come before a marker, and Markdown's bullet, quote, heading or bold type."""
    return re.compile(rf"\s*(?:#+ |> |_{{2,40}} ?|[-*•] (?=\*\*|\d{{1,4}}[.)] |Q))?{_BOLD}{pattern}")


# These can be nothing but markers.
_PLAIN_STYLES = [
    # Exercise 5: Ann    Q5 Ann    第5题
    _style(rf"{_WORD}{_NUMBER}(?: of \d+)?{_BOLD} ?(?:[):：、．]|\.\)|[.:](?!\d)| [-–—] ){_BOLD}\s*"),
    _style(rf"{_WORD}{_NUMBER}{_BOLD}(?:\s*{_SENTENCE}|\s+(?=[$€£¥₹\d])|\s*\Z)"),
    _style(rf"{_WORD}(?i:one|two|three|four|five|six|seven|eight|nine|ten)[.:]{_BOLD}\s+{_SENTENCE}"),
    _style(rf"第 ?(?P<id>\d{{1,4}}|[{HAN_DIGITS}]+) ?题[.:：、．\s]+"),
    # (5) Ann    [5] Ann    5) Ann    but not (5)班, a class, or (2017)年, a year
    _style(
        rf"[(（\[【] ?{_NUMBER} ?[)）\]】](?! ?[班年])[.:]?{_BOLD}(?:\s+{_ANY_START}|{_LETTER}|(?<=[）】])(?=\d)|\s*\Z)"
    ),
    _style(rf"{_NUMBER} ?(?:\.\)|\)\.?|）)(?! ?[班年]){_BOLD}\s*(?:{_ANY_START}|\Z)"),
    # 5. Ann    5.Ann    5: Ann    5 - Ann    5<tab>Ann    but not 2019: Ann
    _style(rf"{_NUMBER}(?:\\?\.-?|[．、]|\ufe0f?\u20e3){_BOLD}(?:\s+{_ANY_START}|{_LETTER}|(?=[(（]))"),
    _style(rf"(?!(?:19|20)\d\d){_NUMBER}(?:\s*[.:：]|\s+[-–—]|[–—]|(?<=\))){_BOLD}\s*{_SENTENCE}"),
    _style(rf"{_NUMBER}\t\s*{_SENTENCE}"),
    # ⑤    e) Ann    IV. Ann    五、    • Ann
    _style(r"(?P<id>[①-⒛❶-❿])[.、]?\s*"),
    _style(rf"(?:\(?(?P<id>[a-z]|[ivx]{{2,5}})\)|(?:[a-z]|[ivxIVX]{{2,5}})\.)\s+(?:{_SENTENCE}|(?=\d+ \w\w))"),
    _style(rf"(?P<id>[{HAN_DIGITS}]{{1,3}})、\s*(?![{HAN_DIGITS}]+[、年月两三]){_LETTER}"),
    re.compile(rf"\s*(?:[•◦▪‣·☐]\s*|[-*–—]\s+{_SENTENCE})"),
]
# These may be a problem's own start. They are markers only in a list that counts up in them.
_DOUBTFUL_STYLES = [
    _style(rf"{_NUMBER}{_BOLD}\s+{_SENTENCE}"),  # 12 Americans
    _style(rf"[{{<]?{_WHOLE}(?:st|nd|rd|th)? ?[-/,;.|>}}\]º°]\)?\s*{_SENTENCE}"),  # 5/ Ann    <5> Ann    5th. Ann
    _style(rf"(?P<id>\d\d?-\d\d?)[.):]?\s+{_SENTENCE}"),  # 2-5. Ann
    _style(rf"[A-Z][a-z]+ #?{_NUMBER}(?:[:)]| [-–—]){_BOLD}\s+(?=.*(?:[.?]|.{{40}}))"),  # Day 5: Ann has ...
    # 3: 4 is the ratio
    _style(rf"{_NUMBER}(?:\s*[:：] |\s+[-–—.] |、)\s*(?=[^\W\d]{{2}}|[$€£¥₹]|\d[\d.,/%]* ?[^\W\d]{{2}})"),
    _style(rf"{_NUMBER}\t\s*"),
    _style(rf"{_WHOLE}[.:]{_BOLD}\s*\Z"),  # the end of a wrapped sentence
    _style(rf"(?P<id>[A-Z])[.)]\s+{_ANY_START}"),  # A. Smith
]
# `5 - 3 is what?`: the second number opens no story, or too little follows it for a problem of its own.
_DRILL = re.compile(
    r"\s*\d+ ?[-–—:：] ?\d[\d.,/%]*+ ?"
    r"(?:(?i:is|equals?|makes?|gives?|leaves|comes|plus|minus|times|divided|multiplied)\b"
    r"|[等是得加减乘除]|[^\d.,，。]{0,30}\.?\Z)"
)
_BULLET = re.compile(r"\s*[-*–—]\s+")
_TIGHT = re.compile(rf"\s*{_WHOLE}[.．、](?=\d)")  # `3.12 boys` after `2.Ann`
_LAST_NUMBER = re.compile(r"(\d+)\D*\Z")


@dataclass(frozen=True, slots=True)
class Marker:
    """`id` is empty for a bullet, and `rank` is the place in the list where the marker tells it."""

    id: str
    rank: int | None
    end: int


class Numbering:
    """Finds the marker of each text of a list in turn. `sample`, the first of them, shows how the list is marked."""

    def __init__(self, sample: Iterable[str]) -> None:
        texts = [text for text in sample if text.strip()]
        self.last: int | None = None
        self.tight = False
        self.styles = [style for style in _DOUBTFUL_STYLES if _counts_up(style, texts)]
        marked = [(marker, text) for text in texts if (marker := plain_marker(text))]
        self.ranks = {marker.rank for marker, _ in marked}
        if marked and marked[0][0].rank == 2 and _is_tight(*marked[0]):  # `1.12 boys` may come before it
            self.last, self.tight = 0, True
        self.bulleted = any(_BULLET.match(text) and plain_marker(text) for text in texts)

    def find(self, text: str) -> Marker | None:
        if marker := plain_marker(text):
            return marker
        if self.tight and (marker := _marker(_TIGHT, text)) and self.is_next(marker):
            return marker
        for style in self.styles:
            if (marker := _marker(style, text)) and self.may_follow(marker):
                return marker
        return _marker(_BULLET, text) if self.bulleted else None

    def may_follow(self, marker: Marker) -> bool:
        return self.last is None or marker.rank in (1, *range(self.last + 1, self.last + _MAX_SKIP + 1))

    def is_next(self, marker: Marker) -> bool:
        return self.last is not None and marker.rank == self.last + 1

    def is_stray(self, marker: Marker) -> bool:
        """Whether a number neither begins a list nor has a neighbour in one."""
        return marker.rank is not None and marker.rank != 1 and not self.ranks & {marker.rank - 1, marker.rank + 1}

    def accept(self, marker: Marker, text: str) -> str:
        """The text without its marker."""
        if marker.rank is not None:
            self.last, self.tight = marker.rank, _is_tight(marker, text)
        return text[marker.end :].strip()


def plain_marker(text: str) -> Marker | None:
    """A marker that needs no list around it."""
    return next(filter(None, (_marker(style, text) for style in _PLAIN_STYLES)), None)


def without_markers(records: Iterator[Record], live: bool, typed: bool = True) -> Iterator[Record]:
    """Records with the markers taken off their texts. In a file that was not `typed`, most texts must have one."""
    sample = list(islice(records, 1 if live else _SAMPLE_RECORDS))
    texts = [record.values[role] for record in sample if (role := _opening(record))]
    numbering = Numbering(texts)
    is_list = typed or 2 * sum(numbering.find(text) is not None for text in texts) > len(texts)
    for record in chain(sample, records):
        role = _opening(record) if is_list else None
        text = record.values[role] if role else ""
        if role and (marker := numbering.find(text)) and text[marker.end :].strip():
            record.values[role] = numbering.accept(marker, text)
            record.values["id"] = record.values.get("id") or marker.id
        yield record


def _is_tight(marker: Marker, text: str) -> bool:
    return text[marker.end - 1] in ".．、"


def _opening(record: Record) -> str | None:
    """The role with which the problem's text begins. None if the record has its numbers found already."""
    if record.values.get("numbers"):
        return None
    return next((role for role in ("body", "text") if isinstance(record.values.get(role), str)), None)


def _marker(style: re.Pattern[str], text: str) -> Marker | None:
    if not (match := style.match(text[:80].replace("\xa0", " "))):
        return None
    id = match.groupdict().get("id") or ""
    if number := _LAST_NUMBER.search(id):
        return Marker(id, int(number[1]), match.end())
    return Marker(id, ord(id) - ord("A") + 1 if "A" <= id <= "Z" else None, match.end())


def _counts_up(style: re.Pattern[str], texts: list[str]) -> bool:
    """Whether the markers of this style, with the plain ones between them, mostly follow one another."""
    ranks: list[int] = []
    is_used, is_drill = False, True
    for text in texts:
        plain = plain_marker(text)
        if (marker := plain or _marker(style, text)) and marker.rank is not None:
            ranks.append(marker.rank)
            is_used = is_used or not plain
            is_drill = is_drill and bool(_DRILL.match(text))
    steps = sum(second == first + 1 for first, second in pairwise(ranks))
    return is_used and not is_drill and steps > 0 and 2 * steps >= len(ranks) - 1 and 10 * len(ranks) >= len(texts)
