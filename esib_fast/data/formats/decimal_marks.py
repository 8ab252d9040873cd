"""Decimal commas in tables, as people and spreadsheets write them in much of the world.

`2,5` can only be a decimal, but `1,250` and `1.250` can each be read two ways. The reading in which the row's equation
gives its answer wins; if that does not decide, the mark that the file uses elsewhere; else the row is refused.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from esib_fast.algebra import gold_agrees, parse_equations
from esib_fast.data.formats.answers import final_answer, read_answers
from esib_fast.data.formats.fields import Record
from esib_fast.data.limits import MAX_TEXT_LENGTH
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.errors import InputError

_SAMPLE_ROWS = 100
_ROLES = ("text", "equation", "answer")

_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,]\d+)+")
_CALL = re.compile(r"[a-zA-Z]{2}\w* ?[(\[{]|最[大小]公")
_POWER_OF_UNKNOWN = re.compile(r"[a-zA-Z)] ?(?:\^|\*\*|²)")
_SPELLINGS = {
    ".": re.compile(r"(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)\.\d+|[1-9]\d{0,2}(?:,\d{3})+"),
    ",": re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+|[1-9]\d{0,2}(?:\.\d{3})+"),
}


def with_decimal_points(
    records: Iterator[Record], semicolons: bool, live: bool, one_author: bool = True
) -> Iterator[Record]:
    """The records with every decimal comma turned into a point.

    Without `one_author`, the texts' marks say nothing of the answers': MGSM's texts are translated and its answers not.
    """
    habits = _Habits(semicolons, one_author)
    sample = [] if live else list(islice(records, _SAMPLE_ROWS))
    for record in sample:
        habits.observe(record.values)
    for record in chain(sample, records):
        if habits.observe(record.values):
            habits.rewrite(record)
        yield record


@dataclass(slots=True)
class _Habits:
    """The decimal marks seen so far. A spreadsheet localises the answers but leaves typed text, so they may differ."""

    semicolons: bool
    one_author: bool
    typed: set[str] = field(default_factory=set)
    answers: set[str] = field(default_factory=set)

    def observe(self, values: dict[str, str]) -> bool:
        """Note the marks of a row; return whether it may need rewriting."""
        text, equation, answer = (values.get(role, "") for role in _ROLES)
        whole_row = f"{text} {equation} {answer}"
        if len(whole_row) > 2 * MAX_TEXT_LENGTH or not _NUMBER.search(whole_row):
            return False
        self.typed |= _shown_marks(_equation_numbers(equation) + _text_numbers(text))
        self.answers |= _shown_marks(_answer_numbers(answer) if not _has_several_answers(equation) else [])
        may_be_list = "," in answer and _has_several_answers(equation)
        return self.semicolons or may_be_list or "," in self.typed | self.answers

    def rewrite(self, record: Record) -> None:
        values = record.values
        text, equation, answer = (values.get(role, "") for role in _ROLES)
        labels = _readings(equation, _equation_numbers(equation))
        stated = _readings(answer, _answer_numbers(answer))
        if "," in answer and _has_several_answers(equation):  # `15,5` may be two answers
            stated.setdefault(answer.replace(",", ";"), ";")
        pairs = [(label, result) for label in labels for result in stated]
        if len(pairs) > 1:
            pairs = [pair for pair in pairs if _agrees(*pair)] or pairs
        answer_marks = self.answers or (self.typed if self.one_author else set())
        for side, readings, marks in (1, stated, answer_marks), (0, labels, self.typed or self.answers):
            if len(marks) == 1:
                pairs = [pair for pair in pairs if readings[pair[side]] in marks] or pairs
        if len(pairs) > 1:
            record.label_fault = _describe_doubt(f"{equation} {answer}")
            values["equation"] = values["answer"] = ""
            return
        values["equation"], values["answer"] = pairs[0]
        mark = labels[pairs[0][0]] if len(labels) > 1 else "," if self.typed == {","} else "."
        if mark == "," or "," in self.typed:
            values["text"] = _pointed(text, _text_numbers(text) + _equation_numbers(equation), mark)


def _has_several_answers(equation: str) -> bool:
    """Whether the label may be a system, or have several roots."""
    return equation.count("=") > 1 or bool(_POWER_OF_UNKNOWN.search(equation))


def _equation_numbers(equation: str) -> list[str]:
    """None where a comma may join equations, as in `x+y=20,2x=y`, or the arguments of a call, as in `add(8,4)`."""
    if "," in equation:
        is_joined = any(part.count("=") > 1 for part in equation.split(";"))
        if is_joined or (_CALL.search(equation) and not _needs_points(equation)):
            return []
    return _NUMBER.findall(equation)


def _needs_points(equation: str) -> bool:
    """Whether it can be read only with decimal commas, as `sqrt(2,25)` and `add(2,5, 3)`."""

    def parses(label: str) -> bool:
        try:
            return bool(parse_equations(label.removeprefix("=")))
        except InputError:
            return False

    return not parses(equation) and parses(_pointed(equation, _NUMBER.findall(equation), ","))


def _answer_numbers(answer: str) -> list[str]:
    return [] if "[" in answer else _NUMBER.findall(final_answer(answer))


def _text_numbers(text: str) -> list[str]:
    """Those with marks, less lists such as `3,4 and 5`."""
    numbers = _NUMBER.findall(text)
    if not any("," in number for number in numbers):
        return numbers
    try:
        return _NUMBER.findall(" ".join(text[found.start : found.end] for found in find_quantities(text, words=False)))
    except InputError:
        return []


def _possible_marks(number: str) -> list[str]:
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(number)]


def _shown_marks(numbers: Iterable[str]) -> set[str]:
    return {marks[0] for marks in map(_possible_marks, numbers) if len(marks) == 1}


def _readings(cell: str, numbers: list[str]) -> dict[str, str]:
    """The one or two ways to write a cell with points, each with the decimal mark that it assumes."""
    return {_pointed(cell, numbers, mark): mark for mark in _SPELLINGS}


def _pointed(cell: str, numbers: list[str], mark: str) -> str:
    """`cell` with those of `numbers` rewritten that have a decimal comma, taking `mark` where both are possible."""

    def rewrite(match: re.Match[str]) -> str:
        marks = _possible_marks(match[0]) if match[0] in numbers else []
        if marks == [","] or (len(marks) == 2 and mark == ","):
            return match[0].replace(".", "").replace(",", ".")
        return match[0]

    return _NUMBER.sub(rewrite, cell)


def _describe_doubt(cells: str) -> str:
    number = next((number for number in _NUMBER.findall(cells) if len(_possible_marks(number)) == 2), None)
    if number is None:
        return "a comma in the answer may mark decimals or join two answers; write '.' or ';'"
    return f"{number} may mean {re.sub('[.,]', '', number)} or {number.replace(',', '.')}0; write one of those"


def _agrees(equation: str, answer: str) -> bool:
    try:
        return gold_agrees(parse_equations(equation), (), read_answers(answer))
    except InputError:
        return False
