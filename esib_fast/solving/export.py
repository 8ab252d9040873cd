"""Results beside the user's own columns, and as CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from esib_fast.data import Problem

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_SHORTENED = 10**15  # A spreadsheet keeps 15 digits of a number, so a longer one is quoted as a text.
_EQUATIONS, _ANSWERS = ("equations", "gold_equations"), ("answers", "gold_answers")
_OTHER_COLUMNS = "other_columns"


def with_own_columns(record: Mapping[str, Any], problem: str | Problem) -> dict[str, Any]:
    """The columns that the problem came with, then the record. One whose name is taken gets `input_` before it."""
    columns = {} if isinstance(problem, str) else problem.columns
    own = {}
    for name, value in columns.items():
        if name == "id" and name in record and (value in (None, "") or str(value) == record[name]):
            continue  # The record's id came from this column.
        free_name = name
        while free_name in record or free_name in own or (free_name != name and free_name in columns):
            free_name = f"input_{free_name}"
        own[free_name] = value
    return {**own, **record}


def _cell(name: str, value: Any) -> Any:
    """Other lists become JSON, since a spreadsheet would take the bare exact answer 7/3 for a date."""
    if isinstance(value, list) and name in _EQUATIONS:
        value = "; ".join(map(str, value))
    elif isinstance(value, list) and name in _ANSWERS and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int) and abs(value) >= _SHORTENED:
        return str(value)
    return _inert(value) if isinstance(value, str) else value


def _inert(text: str) -> str:
    """After an apostrophe, a spreadsheet shows what it would otherwise run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


class CsvWriter:
    """Writes records as they come, with every text in quotes.

    The columns are `names`, and then the others of the first call's records. If later records may have `more` fields,
    a last column holds those as JSON.
    """

    def __init__(self, stream: TextIO, names: Iterable[str] = (), more: bool = False) -> None:
        self._writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        self._names, self._more = dict.fromkeys(names), more
        self._has_header = False

    def write(self, records: Sequence[Mapping[str, Any]]) -> None:
        if records and not self._has_header:
            self._has_header = True
            self._names |= dict.fromkeys(name for record in records for name in record)
            if self._more:
                self._names.pop(_OTHER_COLUMNS, None)
            self._writer.writerow([*map(_inert, self._names), *([_OTHER_COLUMNS] if self._more else [])])
        for record in records:
            cells = [_cell(name, record.get(name)) for name in self._names]
            if self._more:
                others = {name: value for name, value in record.items() if name not in self._names}
                cells.append(_cell(_OTHER_COLUMNS, others or None))
            self._writer.writerow(cells)
