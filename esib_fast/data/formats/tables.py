"""Rows of cells to records: the header or its absence, a title above it, and rows that do not fit it."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from esib_fast.data.formats.answers import final_answer
from esib_fast.data.formats.columns import Columns
from esib_fast.data.formats.fields import FieldNames, Record, describe_missing, match_fields, named_record
from esib_fast.data.formats.texts import mask_fault
from esib_fast.errors import InputError

HEADER_SEARCH_ROWS = 30

_logger = logging.getLogger(__name__)
_RULE = re.compile(r"|:?-{3,}:?")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|average|mean|[合总小]计) ?[:：]?", re.IGNORECASE)
_SENTENCE = re.compile(r"[?？]|\d\s+\w+\s+\w|.{60}")
_WORDS = re.compile(r"[^\W\d]{3}.* \S+ \S|\S \S+ .*[^\W\d]{3}|[^\x00-\u07ff]{3}.*[^\x00-\u07ff]{3}|[^\W\d]{3}.*[?？]")
_CALCULATION = re.compile(r".*=.*[-+*/×÷].*|.*[-+*/×÷].*=.*|[-\d.,()\[\] %]*[\d)%] ?[-+*×÷^][-+*/×÷^\d.,()\[\] %]+")
_VALUE = re.compile(r"(?:[a-z] ?= ?)?[-−$€£¥]{0,2}\d[-\d.,;/ %]*(?:[eE][-+]?\d+)?(?:\(?[^\W\d]+\)?)?")
_NO_NAME = re.compile(r"[?？=。]|\d\s\D*\d|\s\S+\s.*[.!]\Z|\d ?[+*×÷]")
_ID = re.compile(r"[\w#().-]{1,40}")


@dataclass(frozen=True, slots=True)
class Header:
    """Which column has which role. `names` is empty if the table has no row of names."""

    names: tuple[str, ...]
    roles: dict[str, int]
    own_names: FieldNames = ()

    def record(self, line: int, cells: Sequence[str]) -> Record | None:
        """The record in a row; None for a blank row, a rule, a total, or the header again, as in joined files."""
        row = trim(cells)
        if row == self.names or all(_RULE.fullmatch(cell) for cell in row):
            return None
        if self.names:
            record = named_record(line, self.names, row, self.own_names)
        else:
            values = {role: row[index] for role, index in self.roles.items() if index < len(row)}
            record = Record(line, values, mask_fault(values), columns=Columns((), row, self.roles["text"]))
        return None if _TOTAL.fullmatch(record.values.get("text") or next(filter(None, row))) else record


def trim(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells without surrounding white space, up to the last that is filled."""
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return tuple(row)


def header_strength(cells: Sequence[str], own_names: FieldNames) -> int:
    """How many roles a row names, or 0 if it is no header: it lacks the text, or reads like a problem."""
    roles = match_fields(trim(cells), own_names)
    if "text" not in roles or (len(roles) == 1 and any(_SENTENCE.search(cell) for cell in cells)):
        return 0
    return len(roles)


def make_header(cells: Sequence[str], own_names: FieldNames, place: str, title_rows: int) -> Header:
    names = trim(cells)
    roles = match_fields(names, own_names)
    for role, _ in own_names:
        if role not in roles:
            raise InputError(f"{place}: {describe_missing(role, names, own_names)}")
    for index in roles.values():
        if names.count(names[index]) > 1:
            raise InputError(f"{place}: two columns are named {names[index]!r}; rename one of them")
    if title_rows:
        _logger.warning("%s: this is the header; took the %d filled row(s) above it as a title", place, title_rows)
    return Header(names, roles, own_names)


def header_by_content(rows: Sequence[Sequence[str]], own_names: FieldNames, place: str) -> Header:
    """The roles in a table without a header, such as MGSM's. Each column must fit one role, and no two the same."""
    roles: dict[str, int] = {}
    for index in range(len(rows[0])):
        cells = [final_answer(row[index])[:200] for row in rows if index < len(row) and row[index]]
        if not cells:
            continue
        role = _role_of(cells, is_after_text="text" in roles)
        if role is None or role in roles or own_names:
            raise no_header(rows[0], own_names, place)
        roles[role] = index
    if "text" not in roles or not _is_data(rows[0], roles):
        raise no_header(rows[0], own_names, place)
    _logger.warning("%s: the table has no header; took its columns as %s", place, ", ".join(roles))
    return Header((), roles)


def _role_of(cells: list[str], is_after_text: bool) -> str | None:
    def most(fits: Callable[[str], object]) -> bool:
        return 2 * sum(bool(fits(cell)) for cell in cells) > len(cells)

    if most(_WORDS.search) and not most(lambda cell: "=" in cell and not _SENTENCE.search(cell)):
        return "text"
    if not is_after_text:
        return "id" if most(_ID.fullmatch) and len(set(cells)) == len(cells) else None
    if any(map(_CALCULATION.fullmatch, cells)) and most(lambda cell: _CALCULATION.fullmatch(cell) or "/" in cell):
        return "equation"
    return "answer" if most(_VALUE.fullmatch) else None


def _is_data(row: Sequence[str], roles: dict[str, int]) -> bool:
    """A first row of unknown names may have numbers too: `Level 1`, a year, or pandas' own for its columns."""
    text = row[roles["text"]][:200]
    has_value = any(_VALUE.fullmatch(cell[:200]) or _CALCULATION.fullmatch(cell[:200]) for cell in row)
    if are_names(row):
        return has_value and bool(_WORDS.search(text) or re.search(r"\s\d", text))
    return has_value or bool(_SENTENCE.search(text))


def are_names(row: Sequence[str]) -> bool:
    """Whether the cells are short enough to be names, and none is a sentence or a calculation."""
    return all(len(cell) <= 40 and len(cell.split()) <= 5 and not _NO_NAME.search(cell) for cell in row)


def no_header(cells: Sequence[str], own_names: FieldNames, place: str) -> InputError:
    """The message for a table whose first row, `cells`, names no text column."""
    if not are_names(cells) and any(_SENTENCE.search(cell) or "=" in cell for cell in cells):
        return InputError(f"{place}: the table has no header; add a first row with the names text, equation, answer")
    return InputError(f"{place}: {describe_missing('text', trim(cells), own_names)}")
