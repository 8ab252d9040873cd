"""CSV and TSV with any usual delimiter, told from plain text by their content.

The delimiter is the one that yields a header. `csv.Sniffer` cannot serve: it finds columns in prose, and gives up at
a title or a short row.
"""

import csv
import re
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from esib_fast.data.formats.answers import final_answer
from esib_fast.data.formats.fields import FieldNames, Record, is_vague, match_fields
from esib_fast.data.formats.lines import TOO_LONG, Line, is_blank
from esib_fast.data.formats.list_markers import Numbering
from esib_fast.data.formats.side_by_side import column_starts
from esib_fast.data.formats.tables import (
    HEADER_SEARCH_ROWS,
    Header,
    are_names,
    header_by_content,
    header_strength,
    make_header,
    no_header,
    trim,
)
from esib_fast.data.limits import MAX_RECORD_LENGTH, MAX_TEXT_LENGTH
from esib_fast.errors import InputError

_DELIMITERS = "\t,;|，"
_MAX_ROW_LINES = 200
_NAME = re.compile(r"(?:(?:[^\W\d]|[#(]){1,20}+[\d).]{0,3}+[ -]?){0,3}")
_OPENING_QUOTE = re.compile(r'(?:\A|[\t,;|])"\S')
_CUT_NUMBER = re.compile(r"\d,\d{3}\s*\Z")
_NUMBER = re.compile(r"[-$€£]{0,2}\d[\d.,/]*%?")
_EQUATION = re.compile(r"(?:[a-zA-Z] ?=)?[-\d.,()\[\] %]*\d[) %]*[-+*/×÷][-+*/×÷\d.,()\[\] %]*[\d)%]|[a-zA-Z] ?= ?\d+")


@dataclass(frozen=True, slots=True)
class Table:
    delimiter: str
    line: int
    width: int
    header: Header


def find_table(head: str, name: str, own_names: FieldNames) -> Table | None:
    """The table that begins in `head`; None for plain text. A table whose columns are unclear is an error."""
    lines = [item for item in enumerate(head.split("\n"), 1) if not is_blank(item[1].strip(" " + _DELIMITERS))]
    lines = [(number, line[:MAX_TEXT_LENGTH]) for number, line in lines[:HEADER_SEARCH_ROWS]]
    named_as_table = name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    candidates = []
    for above, (number, line) in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = _split(line, delimiter)
            if not (strength := header_strength(cells, own_names)):
                continue
            # Further down a text file, a lone "Question" is no header, nor are the "Input" and "Output" of a puzzle.
            is_sure = len(cells) > 1 and (own_names or not is_vague(cells[match_fields(trim(cells), ())["text"]]))
            if is_sure or not above or named_as_table:
                candidates.append((-strength, above, -len(cells), number, delimiter, cells))
    if candidates:
        _, above, _, number, delimiter, cells = min(candidates)
        header = make_header(cells, own_names, f"{name}, line {number}", above)
        return Table(delimiter if len(cells) > 1 else ",", number, len(cells), header)
    if table := _headerless_table(_with_quoted_lines_joined(lines), name, own_names, named_as_table):
        return table
    if lines and 1 < len(lines[0][1].split()) == header_strength(lines[0][1].split(), own_names):
        raise InputError(f"{name}, line {lines[0][0]}: the columns are set apart by spaces; use commas or tabs")
    if lines and "text" in dict(own_names):
        raise no_header(_split(lines[0][1], ","), own_names, f"{name}, line {lines[0][0]}")
    return None


def _headerless_table(
    lines: list[tuple[int, str]], name: str, own_names: FieldNames, named_as_table: bool
) -> Table | None:
    if 2 * sum(bool(column_starts(line)) for _, line in lines) >= len(lines):  # a worksheet in columns
        return None
    numbering = Numbering(line for _, line in lines)
    # A tab after a list's marker makes no column.
    unmarked = [line[marker.end :] if (marker := numbering.find(line)) else line for _, line in lines]
    for delimiter in _DELIMITERS[:-1]:
        start = _start_of_columns([trim(_split(line, delimiter)) for line in unmarked], delimiter, named_as_table)
        if start is None:
            continue
        rows = [trim(_split(line, delimiter)) for _, line in lines[start:]]
        width = statistics.mode(sorted(len(row) for row in rows if len(row) > 1))
        alike = [row for row in rows if len(row) == width]
        place = f"{name}, line {lines[start][0]}"
        if delimiter == "," and all(_CUT_NUMBER.search(line) for _, line in lines[start:]):
            raise no_header(alike[0], own_names, place)
        header = header_by_content(alike, own_names, place)
        # Above the first full row, a question is a problem that lacks its answer. Anything else is a title.
        first = next((number for number, line in lines[:start] if "?" in line), lines[start][0])
        return Table(delimiter, first - 1, width, header)
    return None


def _with_quoted_lines_joined(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """A quoted cell may run over several lines, which are then one row."""
    rows: list[tuple[int, str]] = []
    for number, line in lines:
        if rows and _OPENING_QUOTE.search(rows[-1][1]) and rows[-1][1].count('"') % 2:
            rows[-1] = (rows[-1][0], f"{rows[-1][1]} {line}"[:MAX_TEXT_LENGTH])
        else:
            rows.append((number, line))
    return rows


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _start_of_columns(rows: list[tuple[str, ...]], delimiter: str, named_as_table: bool) -> int | None:
    """The first row of what are plainly columns, and not sentences with commas in them."""
    start = next((index for index, cells in enumerate(rows) if len(cells) > 1), None)
    if start is None:
        return None
    rows = rows[start:]
    if 2 * sum(_ends_in_answer(cells, delimiter) for cells in rows) > len(rows) + start // 3:
        return start
    alike = [cells for cells in rows if len(cells) == len(rows[0])]
    if (named_as_table or 2 * len(alike) > len(rows)) and _has_unknown_header(alike, named_as_table):
        return start
    if len(alike) < 0.6 * len(rows) or start > len(alike):
        return None
    has_equations = sum(any(_EQUATION.fullmatch(cell[:200]) for cell in cells) for cells in alike) >= len(alike) / 2
    has_names = len(alike) > 1 and all(_NAME.fullmatch(cell) for cell in rows[0])
    has_numbers = named_as_table and all(any(re.fullmatch(r"[-\d.]+", cell) for cell in cells) for cells in alike)
    is_tabbed = delimiter == "\t" and all(sum(map(bool, cells)) > 1 for cells in alike) and len(alike) > 1
    has_ids = len(alike) > 1 and all(cells[0].isdecimal() and cells[1][:1].isupper() for cells in alike)
    return start if has_equations or has_names or has_numbers or is_tabbed or has_ids else None


def _has_unknown_header(rows: list[tuple[str, ...]], named_as_table: bool) -> bool:
    """Whether names stand above sentences, and above a column of values. In a `.csv`, a few words are a value too."""

    def is_value(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(final_answer(cell)[:200]) or _EQUATION.fullmatch(cell[:200]))

    def holds_values(name: str, *cells: str) -> bool:
        if named_as_table:
            return 2 * sum(is_value(cell) or are_names([cell]) for cell in cells) > len(cells)
        return not is_value(name) and 2 * sum(map(is_value, cells)) > len(cells)

    has_sentences = not all(map(are_names, rows[1:]))
    return are_names(rows[0]) and has_sentences and any(holds_values(*column) for column in zip(*rows, strict=True))


def _ends_in_answer(cells: tuple[str, ...], delimiter: str) -> bool:
    if len(cells) < 2 or not _NUMBER.fullmatch(final_answer(cells[-1])):
        return False
    return delimiter == "\t" or cells[-2].endswith(tuple("?？.。"))


def table_records(lines: Iterator[Line], table: Table) -> Iterator[Record]:
    rows = _Rows((line for line in lines if line[0] > table.line), table)
    while line := rows.next_line():
        cells = rows.cells(line)
        if isinstance(cells, str):
            yield Record(line[0], fault=cells)
        elif len(trim(cells)) > table.width:
            others = "the header" if table.header.names else "the others"
            count = f"the row has {len(trim(cells))} cells and {others} {table.width}"
            yield Record(line[0], fault=f"{count}; put quotes around a cell that contains {table.delimiter!r}")
        elif record := table.header.record(line[0], cells):
            yield record


class _Rows:
    """Joins lines into rows. A stray quote costs its own row, where `csv.reader` would swallow the rows after it."""

    def __init__(self, lines: Iterator[Line], table: Table) -> None:
        self.lines, self.table = lines, table
        self.put_back: deque[Line] = deque()

    def next_line(self) -> Line | None:
        return self.put_back.popleft() if self.put_back else next(self.lines, None)

    def cells(self, line: Line) -> list[str] | str:
        """The cells of the row that starts at `line`, or its fault."""
        text, delimiter, width = line[1], self.table.delimiter, self.table.width
        if text is None:
            return TOO_LONG
        if is_blank(text):
            return []
        if width == 1 and not text.startswith('"'):
            return [text]
        if '"' not in text:
            return text.split(delimiter)
        taken: list[Line] = []
        try:
            reader = csv.reader(self.row_lines(text, taken), delimiter=delimiter, skipinitialspace=True, strict=True)
            cells = next(reader)
            if not (taken and self.has_swallowed_rows(cells)):
                return cells
        except csv.Error as error:
            if not taken and "field limit" in str(error):
                return f"a cell is far longer than the limit of {MAX_TEXT_LENGTH:,} characters"
        self.put_back.extendleft(reversed(taken))
        # The quotes may be part of the text, as in a TSV file that was written without quoting.
        cells = text.split(delimiter) if width > 1 else [text]
        if len(cells) == width and (delimiter == "\t" or all(cell.count('"') % 2 == 0 for cell in cells)):
            return cells
        return 'a quote is not closed, or one inside a quoted cell is not doubled ("")'

    def row_lines(self, first: str, taken: list[Line]) -> Iterator[str]:
        yield first.rstrip(" ") + "\n"
        length = len(first)
        while len(taken) < _MAX_ROW_LINES and length <= MAX_RECORD_LENGTH and (line := self.next_line()):
            taken.append(line)
            if line[1] is None:
                return
            length += len(line[1])
            yield line[1] + "\n"

    def has_swallowed_rows(self, cells: list[str]) -> bool:
        """Whether the first line of a quoted cell holds the rest of a whole row, with an equation in its column."""
        index = next((index for index, cell in enumerate(cells) if "\n" in cell), 0)
        row = cells[:index] + cells[index].partition("\n")[0].split(self.table.delimiter)
        column = self.table.header.roles.get("equation", -1)
        return index < column and len(row) == self.table.width and bool(_EQUATION.fullmatch(row[column][:200]))
