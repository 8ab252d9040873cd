"""Plain text: a problem a line, or a worksheet with list markers, wrapped lines and headings."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from esib_fast.data.characters import CHINESE, COLOUR_CODE, HAN_DIGITS
from esib_fast.data.formats.fields import Record
from esib_fast.data.formats.layout import FURNITURE, Layout, asks, has_digits, is_finished, is_question
from esib_fast.data.formats.lines import TOO_LONG, Line, is_blank
from esib_fast.data.formats.list_markers import Marker, Numbering
from esib_fast.data.limits import MAX_TEXT_LENGTH

_SAMPLE_LINES = 200
_SHOWN_HEADINGS = 5
_ANSWER = re.compile(r"\**(?:(?i:answer|ans)\**\s*[:=]|A:|答案?[:：])\**[\s_]*(.*?)[_.。]*\Z")
_ANSWER_KEY = re.compile(r"[#*\s]*(?i:answers|answer key|solutions|(?:参考)?答案)[:：*]*")
_CHOICE = re.compile(r"\(?[A-Ea-e][.)]\s*[-$€£]?\d[^?？]*")
_SCORE = r"\s{0,9}[(（\[]\d+ ?(?:marks?|points?|pts?|分)[)）\]]"
_MARKS = re.compile(rf"(?<=[?？.。]){_SCORE}\Z|(?<=\d[.):．、]){_SCORE}")  # at the end, or after the marker
_SECTION_NUMBER = re.compile(rf"\s*(?:[IVX]+\.|[A-H][.)]|[{HAN_DIGITS}]+、)(?!.*[?？.．。]\Z)")
_UNSPACED = re.compile(f"[\u3000{CHINESE}]")

_logger = logging.getLogger(__name__)


def worksheet_records(head: str, lines: Iterator[Line], name: str, live: bool) -> Iterator[Record]:
    """`head` is the start of the text that `lines` holds in whole."""
    head = COLOUR_CODE.sub("", head)
    lines = ((number, line and COLOUR_CODE.sub("", line)) for number, line in lines)
    sample = ["" if is_blank(line) else line[:MAX_TEXT_LENGTH] for line in head.split("\n")[:_SAMPLE_LINES]]
    page = _Page(sample)
    # A program may be waiting for an answer to each line. So a pipe is a worksheet only if its start shows it.
    if live and not _is_worksheet(sample):
        yield from page.line_by_line(lines)
        return
    yield from page.records(lines)
    if page.skipped:
        shown = ", ".join(f"line {number} ({text[:40]!r})" for number, text in sorted(page.first_skipped))
        _logger.warning("%s: skipped %d line(s) that are no problems, such as titles: %s", name, page.skipped, shown)


def _is_worksheet(sample: list[str]) -> bool:
    problems = sum(1 for _ in _Page(sample).records(enumerate(sample, 1)))
    return 0 < problems < sum(map(bool, sample))


@dataclass(slots=True)
class _Draft:
    """A problem whose end has not been seen yet."""

    line: int
    marker: Marker | None
    first_line: str
    text: str
    last_line: str
    answer: str | None = None

    def add(self, line: str) -> None:
        joint = "" if not self.text or _UNSPACED.match(line) or _UNSPACED.match(self.text[-1]) else " "
        if len(self.text) <= MAX_TEXT_LENGTH:  # Past the limit it is refused, whatever follows.
            self.text += joint + line
        self.last_line = line

    def record(self) -> Record:
        return Record(self.line, {"id": self.marker and self.marker.id, "text": self.text, "answer": self.answer})


class _Page:
    def __init__(self, sample: list[str]) -> None:
        self.numbering, self.layout = Numbering(sample), Layout.of(sample)
        marked = sum(self.is_marked(line, above) for above, line in pairwise(["", *sample]))
        self.is_list = 2 * marked > sum(map(is_question, sample)) and 15 * marked >= sum(map(bool, sample))
        self.skipped = 0
        self.first_skipped: list[tuple[int, str]] = []

    def is_marked(self, line: str, above: str) -> bool:
        marker = self.numbering.find(line)
        return marker is not None and not (self.numbering.is_stray(marker) and above and not is_finished(above))

    def line_by_line(self, lines: Iterator[Line]) -> Iterator[Record]:
        for number, line in lines:
            if line is None:
                yield Record(number, fault=TOO_LONG)
            elif not is_blank(line):
                yield self.begin(number, line, self.numbering.find(line)).record()

    def records(self, lines: Iterator[Line]) -> Iterator[Record]:
        draft: _Draft | None = None
        after_blank = in_answer_key = False
        for number, line in lines:
            if line is None:
                yield from self.finish(draft)
                draft = None
                yield Record(number, fault=TOO_LONG)
                continue
            if is_blank(line):
                after_blank = True
                continue
            line = _MARKS.sub("", line.rstrip())
            marker, text = self.numbering.find(line), line.strip()
            in_answer_key = bool(draft and _ANSWER_KEY.fullmatch(text)) or (in_answer_key and not is_question(text))
            is_choice = draft and is_question(draft.last_line) and _CHOICE.fullmatch(text) and not is_finished(text)
            if in_answer_key or (len(text) < 200 and (is_choice or (FURNITURE.fullmatch(text) and not marker))):
                self.skip(number, text)
                continue
            if draft and draft.answer is None and len(text) < 200 and (answer := _ANSWER.match(text)):
                draft.answer = answer[1]
            elif draft and self.belongs_to(draft, line, marker, after_blank):
                draft.add(text)
            else:
                yield from self.finish(draft)
                draft = self.begin(number, line, marker)
            after_blank = False
        yield from self.finish(draft)

    def begin(self, number: int, line: str, marker: Marker | None) -> _Draft:
        text = self.numbering.accept(marker, line) if marker else line.strip()
        return _Draft(number, marker, line, text, text)

    def belongs_to(self, draft: _Draft, line: str, marker: Marker | None, after_blank: bool) -> bool:
        text, is_indented = line.strip(), _indent(line) > _indent(draft.first_line)
        if not draft.text:  # The marker stood on a line of its own.
            return not marker
        if draft.answer is not None:
            return False
        if marker:
            return not after_blank and self.is_false_marker(draft, marker, is_indented)
        if after_blank:  # Text copied from a PDF or saved with doubled line endings has a blank after every line.
            is_open_item = draft.marker and self.is_list and not asks(draft.text) and is_question(text)
            is_cut = not self.layout.paragraphs and self.layout.is_cut(draft.text, draft.last_line, text)
            return bool(is_open_item or is_cut)
        if not (draft.marker and self.is_list):
            is_hanging = is_indented and self.layout.punctuated and not asks(draft.text) and has_digits(draft.text)
            is_hanging = is_hanging and not self.layout.is_heading(draft.text)
            return is_hanging or self.layout.continues(draft.text, draft.last_line, text)
        if is_indented or text[0].islower() or (self.layout.punctuated and not is_finished(draft.last_line)):
            return True
        if asks(draft.text) and asks(text) and has_digits(text) and not self.layout.wrapped:
            return False
        if not is_finished(text) and asks(draft.text) and self.layout.is_heading(text):
            return False
        return not is_question(draft.last_line) or not has_digits(text) or self.layout.wrapped

    def is_false_marker(self, draft: _Draft, marker: Marker, is_indented: bool) -> bool:
        """Whether a line that seems to start a problem is a part of one, or a wrapped line such as `12. How many`."""
        is_open = self.layout.punctuated and not asks(draft.text) and not is_finished(draft.last_line)
        if not draft.marker or draft.marker.rank is None:
            return is_open and self.numbering.is_stray(marker) and not self.layout.is_heading(draft.text)
        if self.numbering.is_next(marker):
            return False
        if marker.rank is None:
            return True
        return is_open or (is_indented and not is_finished(draft.last_line))

    def finish(self, draft: _Draft | None) -> Iterator[Record]:
        if draft is None:
            return
        is_section = draft.marker is None or _SECTION_NUMBER.match(draft.first_line)
        if is_section and self.layout.is_heading(draft.text, self.is_list):
            self.skip(draft.line, draft.first_line)
        else:
            yield draft.record()

    def skip(self, number: int, text: str) -> None:
        self.skipped += 1
        if self.skipped <= _SHOWN_HEADINGS:
            self.first_skipped.append((number, text.strip()))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
