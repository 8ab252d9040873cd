"""Plain text: a problem a line, or a worksheet with list markers, wrapped lines and headings."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from esib_fast.data.characters import CHINESE, COLOUR_CODE, HAN_DIGITS
from esib_fast.data.formats.fields import Record
from esib_fast.data.formats.layout import FURNITURE, Layout, asks, has_digits, is_finished, is_question
from esib_fast.data.formats.lines import TOO_LONG, Line, is_blank
from esib_fast.data.formats.list_markers import Marker, Numbering
from esib_fast.data.formats.side_by_side import in_one_column
from esib_fast.data.formats.sub_questions import as_next_part, split_parts, without_labels
from esib_fast.data.formats.texts import mask_fault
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
    lines = in_one_column(lines)
    top = in_one_column(enumerate(head.split("\n")[:_SAMPLE_LINES]))
    sample = ["" if not line or is_blank(line) else line[:MAX_TEXT_LENGTH] for _, line in top]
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
    first_lines = {record.line for record in _Page(sample).records(enumerate(sample, 1))}
    return 0 < len(first_lines) < sum(map(bool, sample))


@dataclass(slots=True)
class _Draft:
    """A problem whose end has not been seen yet."""

    line: int
    marker: Marker | None
    first_line: str
    text: str
    last_line: str
    answers: dict[int, str] = field(default_factory=dict)  # by the length of the text above them
    has_parts: bool = False

    @property
    def id(self) -> str:
        return self.marker.id if self.marker else ""

    @property
    def answer(self) -> str | None:
        return self.answers.get(len(self.text))

    def add(self, line: str, is_part: bool = False) -> None:
        if len(self.text) <= MAX_TEXT_LENGTH:  # Past the limit it is refused, whatever follows.
            self.text = f"{self.text} {line}" if is_part else _joined(self.text, line)
        self.last_line, self.has_parts = line, self.has_parts or is_part

    def records(self) -> list[Record]:
        """One for each of its questions. A line without a marker stays one problem, whatever is in it."""
        may_split = (self.marker or self.has_parts) and len(self.text) <= MAX_TEXT_LENGTH
        story, parts = split_parts(self.text) if may_split else ("", [])
        if not parts:
            return [self._record("", without_labels(self.text) if self.has_parts else self.text, self.answer)]
        # A single answer below all the parts is that of none.
        answers = [self.answers.get(part.start - 1) for part in parts[1:]]
        answers.append(self.answer if len(self.answers) > 1 else None)
        pairs = zip(parts, answers, strict=True)
        return [self._record(part.label, _joined(story, part.text), answer) for part, answer in pairs]

    def _record(self, part: str, text: str, answer: str | None) -> Record:
        id = self.id and self.id + (f"({part})" if part.isdecimal() else part)
        values = {"id": id, "text": text, "answer": answer}
        return Record(self.line, values, mask_fault(values))


def _joined(text: str, line: str) -> str:
    return text + ("" if not text or _UNSPACED.match(line) or _UNSPACED.match(text[-1]) else " ") + line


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
                yield from self.begin(number, line, self.numbering.find(line)).records()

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
                draft.answers[len(draft.text)] = answer[1]
            elif draft and (part := as_next_part(draft.text, draft.id, text)) and self.takes_parts(draft, text):
                draft.add(part, is_part=True)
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

    def takes_parts(self, draft: _Draft, text: str) -> bool:
        """Whether a line is a sub-question. Below a title or a whole problem, `a)` begins a list of problems."""
        if draft.has_parts:
            return True
        if draft.marker and draft.marker.rank is not None and not _SECTION_NUMBER.match(draft.first_line):
            return not draft.first_line.lstrip().startswith(("(", "（")) or not has_digits(text[:3])
        is_story = (
            not draft.marker
            and has_digits(draft.text)
            and is_finished(draft.text.replace(":", "."))
            and not asks(draft.text)
        )
        return is_story and not self.layout.is_heading(draft.text)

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
        if is_section and not draft.has_parts and self.layout.is_heading(draft.text, self.is_list):
            self.skip(draft.line, draft.first_line)
        else:
            yield from draft.records()

    def skip(self, number: int, text: str) -> None:
        self.skipped += 1
        if self.skipped <= _SHOWN_HEADINGS:
            self.first_skipped.append((number, text.strip()))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
