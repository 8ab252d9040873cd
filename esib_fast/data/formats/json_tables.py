"""One JSON object that holds many records, in the shapes that programs write and pandas calls orients.

{"version": 1, "data": [{"text": ...}, ...]}          a list of records; pandas' "table"
{"columns": ["text", ...], "data": [[...], ...]}      "split"
{"0": {"text": ...}, "1": ...}                        "index"
{"text": {"0": ..., "1": ...}, "answer": ...}         "columns", pandas' default; a column may also be a list
{"0": "Add 3 and 4.", "1": ...}                       a single column
"""

from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from esib_fast.data.formats.fields import FieldNames, Record, describe_missing, is_vague, match_fields
from esib_fast.data.formats.json_scanner import Scanner
from esib_fast.data.limits import MAX_COLUMN_CELLS, MAX_COLUMN_CHARACTERS

Item = tuple[int, Any] | Record  # a line with its decoded value, or a record that is already known to be faulty
Cell = tuple[str, tuple[int, Any]]  # its row's label, its line and its value
Column = dict[str, tuple[int, Any]]

_MAX_FIELDS = 1000  # more keys than this are the labels of rows


def holds_records(value: dict[str, Any], own_names: FieldNames) -> bool:
    """Whether an object is a whole table, and not one record."""
    members = list(value.values())
    text = match_fields(tuple(value)[:_MAX_FIELDS], own_names).get("text")
    is_sure = text is not None and not is_vague(tuple(value)[text])  # A `prompt` may be that of all the records.
    lists = [member for member in members[: text if is_sure else None] if isinstance(member, list) and member]
    if any(_is_record(items[0], own_names) or (text is None and isinstance(items[0], dict)) for items in lists):
        return True
    if text is None and (isinstance(value.get("data"), list) or (value and all(map(str.isdecimal, value)))):
        return True
    return bool(members) and all(isinstance(member, dict | list) for member in members)


def table_items(scanner: Scanner, own_names: FieldNames) -> Iterator[Item]:
    """The records of the next object. All are streamed but columns, whose first row is whole only at the end."""
    table = _Table(scanner, own_names)
    for key in scanner.keys():  # noqa: SIM118 (no dict)
        if scanner.peek() == "[":
            yield from table.read_list(key)
        elif scanner.peek() == "{":
            yield from table.read_object(key)
        else:
            line, value = scanner.value()
            if key.isdecimal():
                yield table.labelled(key, line, {"text": value})
    if not table.has_rows:
        yield from table.rows_of_columns()


def _is_record(value: Any, own_names: FieldNames) -> bool:
    return isinstance(value, dict) and len(value) <= _MAX_FIELDS and "text" in match_fields(tuple(value), own_names)


def _members(scanner: Scanner) -> Iterator[Cell]:
    return ((label, scanner.value()) for label in scanner.keys())  # noqa: SIM118 (no dict)


def _numbered(items: Iterator[tuple[int, Any]], first: int) -> Iterator[Cell]:
    return zip(map(str, count(first)), items, strict=False)


class _Table:
    def __init__(self, scanner: Scanner, own_names: FieldNames) -> None:
        self.scanner, self.own_names = scanner, own_names
        self.columns: dict[str, Column] = {}
        self.unparsed: dict[str, Iterator[Cell]] = {}  # the rest of each long column
        self.lists: set[str] = set()  # the columns that have no labels
        self.cells = self.characters = 0
        self.has_rows = False
        self.labels_are_ids: bool | None = None

    def read_list(self, key: str) -> Iterator[Item]:
        items = self.scanner.list_items()
        if (first := next(items, None)) is None:
            return
        items = chain([first], items)
        holds_texts = key == "data" and type(first[1]) is str
        holds_cells = key == "data" and isinstance(first[1], list)
        if not (holds_texts or holds_cells or isinstance(first[1], dict)):
            self.lists.add(key)
            self.hold(key, _numbered(items, 0), is_list=True)
            return
        if self.has_rows:
            raise self.scanner.fault(f"{key!r} is a second list of records; give each list a file of its own")
        self.has_rows = True
        if not holds_cells:
            yield from items
            return
        if "columns" not in self.columns:
            raise self.scanner.fault('the rows of "data" have no names; put a list "columns" before it')
        names = [str(name) for _, name in self.column("columns").values()]
        labels = self.column("index") if "index" in self.columns else {}
        for position, (line, row) in enumerate(items):
            if isinstance(row, list) and len(row) == len(names):
                label = labels.get(str(position), (line, position))[1]
                yield self.labelled(str(label), line, dict(zip(names, row, strict=True)))
            else:
                yield Record(line, fault=f"the row is not a list of {len(names)} cells, one for each column")

    def read_object(self, key: str) -> Iterator[Item]:
        line, held = self.scanner.line, (self.cells, self.characters)
        self.hold(key, _members(self.scanner), is_list=False)
        if len(self.columns[key]) > _MAX_FIELDS or match_fields((key,), self.own_names):
            return
        row = {name: value for name, (_, value) in self.columns[key].items()}
        if _is_record(row, self.own_names) or key.isdecimal():
            del self.columns[key]
            self.cells, self.characters = held
            self.has_rows = True
            yield self.labelled(key, line, row)

    def hold(self, key: str, cells: Iterator[Cell], is_list: bool) -> None:
        """A long column is only counted for now, so that a file past the limit is refused without being parsed."""
        column = self.columns[key] = {}
        self.unparsed.pop(key, None)
        start = self.scanner.characters_read - self.characters

        def add(more: int) -> None:
            self.cells, self.characters = self.cells + more, self.scanner.characters_read - start
            if self.cells > MAX_COLUMN_CELLS or self.characters > MAX_COLUMN_CHARACTERS:
                limits = f"{MAX_COLUMN_CELLS:,} cells or {MAX_COLUMN_CHARACTERS:,} characters"
                raise self.scanner.fault(f"the columns are past the limit of {limits}; save them as JSON lines")

        add(1)
        for label, cell in cells:
            column[label] = cell
            add(1)
            if len(column) > _MAX_FIELDS:
                rest = self.scanner.set_aside(is_list, add)
                self.unparsed[key] = _numbered(rest.list_items(), len(column)) if is_list else _members(rest)
                return

    def column(self, key: str) -> Column:
        self.columns[key].update(self.unparsed.pop(key, ()))
        return self.columns[key]

    def rows_of_columns(self) -> Iterator[Item]:
        names = tuple(self.columns)[:_MAX_FIELDS]
        roles = match_fields(names, self.own_names)
        if not names:
            return
        if "text" not in roles:
            raise self.scanner.fault(describe_missing("text", names, self.own_names))
        used = [names[index] for index in roles.values()]
        columns = {name: self.column(name) for name in names}
        # A label ties a cell to its row. In lists only the position does, so a gap would shift all that follows.
        if len({len(columns[name]) for name in used if name in self.lists}) > 1:
            raise self.scanner.fault(f"the columns {' and '.join(map(repr, used))} differ in length")
        lines: dict[str, int] = {}
        for name in names[roles["text"]], *used:
            lines |= {label: line for label, (line, _) in columns[name].items() if label not in lines}
        for label, line in lines.items():
            yield self.labelled(label, line, {name: columns[name].get(label, (0, None))[1] for name in names})

    def labelled(self, label: str, line: int, row: dict[str, Any]) -> Item:
        """A row's label is its id, unless the labels only count from 0, as pandas' do by default."""
        if self.labels_are_ids is None:
            self.labels_are_ids = label != "0" and "id" not in match_fields(tuple(row), self.own_names)
        return line, row | {"id": label} if self.labels_are_ids else row
