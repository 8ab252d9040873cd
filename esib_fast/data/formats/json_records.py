"""JSON as lines, as a list, as objects one after another, or as a table in one object."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from esib_fast.data.formats.fields import FieldNames, Record, describe_missing, match_fields, named_record
from esib_fast.data.formats.json_scanner import DECODER, Scanner, TooLongError
from esib_fast.data.formats.json_tables import Item, holds_records, table_items
from esib_fast.data.formats.lines import TOO_LONG, is_blank, split_lines
from esib_fast.data.formats.tables import HEADER_SEARCH_ROWS, header_by_content, header_strength, make_header, trim
from esib_fast.errors import InputError

_JSON_START = re.compile(r"""\s*(?:\[\s*(?:[{"]|\[\s*(?:["{\[]|\d+\s*,\s*")|\]?\s*\Z)|\{\s*(?:["']|\}|\Z))""")
_PREAMBLE = re.compile(r"(?:[ \t]*(?:(?://|#|```).*)?\n)*+")


def json_head(head: str) -> str | None:
    """`head` with any comments or Markdown fence at its top blanked, if what follows them is JSON."""
    start = preamble.end() if (preamble := _PREAMBLE.match(head)) else 0
    return "\n" * head.count("\n", 0, start) + head[start:] if _JSON_START.match(head, start) else None


def json_records(head: str, rest: Iterator[str], name: str, own_names: FieldNames) -> Iterator[Record]:
    """The records of a JSON file. Its text is `head` and then `rest`."""
    pieces = chain([head], rest)
    items = _lines(pieces) if _is_json_lines(head, own_names) else _items(Scanner(pieces, name), own_names)
    yield from object_records(items, name, own_names)


def object_records(items: Iterable[Item], name: str, own_names: FieldNames) -> Iterator[Record]:
    """A record for each item, which is a line with its decoded value, or already a faulty record."""
    first = True
    for item in items:
        if isinstance(item, Record):
            yield item
            continue
        line, value = item
        # The first object shows whether the file's field names are known at all.
        if first and isinstance(value, dict):
            first = False
            roles = match_fields(tuple(value), own_names)
            if "text" not in roles and not {"equation", "answer"} <= roles.keys():
                raise InputError(f"{name}, line {line}: {describe_missing('text', value, own_names)}")
            for role, _ in own_names:
                if role not in roles:
                    raise InputError(f"{name}, line {line}: {describe_missing(role, value, own_names)}")
        yield _record(line, value, own_names)


def _record(line: int, value: Any, own_names: FieldNames) -> Record:
    if type(value) is str:
        return Record(line, {"text": value})
    if not isinstance(value, dict):
        return Record(line, fault="the record is neither a JSON object nor a string")
    record = named_record(line, tuple(value), list(value.values()), own_names)
    values = record.values
    if "text" not in values:
        return Record(line, fault=describe_missing("text", value, own_names), columns=record.columns)
    if isinstance(values.get("numbers"), list):  # the canonical form of a faulty record carries its fault
        values["error"] = value.get("error")
    if isinstance(original := value.get("original"), dict) and "iIndex" in original:
        values["id"] = original["iIndex"]
    return record


def _is_json_lines(head: str, own_names: FieldNames) -> bool:
    first, _, rest = head.lstrip().partition("\n")
    if not first.startswith("{") or first.strip() == "{":
        return False
    try:
        return not holds_records(DECODER.decode(first), own_names)
    except (ValueError, RecursionError):
        return rest.lstrip().startswith("{") and not first.rstrip().endswith((",", "["))


def _items(scanner: Scanner, own_names: FieldNames) -> Iterator[Item]:
    if scanner.peek() == "{" and _is_table(scanner, own_names):
        yield from table_items(scanner, own_names)
    while character := scanner.peek():
        if character == "[":
            yield from _named_rows(scanner.list_items(), scanner.name, own_names)
        elif not scanner.take(","):
            yield scanner.value()


def _is_table(scanner: Scanner, own_names: FieldNames) -> bool:
    try:
        return holds_records(scanner.value(advance=False)[1], own_names)
    except TooLongError:
        return True


def _named_rows(items: Iterator[tuple[int, Any]], name: str, own_names: FieldNames) -> Iterator[Item]:
    """A list of lists is a table, with or without a header. Any other list is passed on."""
    top = list(islice(items, 1))
    if not top or not _is_row(top[0][1]):
        yield from chain(top, items)
        return
    top += islice(items, HEADER_SEARCH_ROWS)
    rows = [trim([cell or "" for cell in row]) for _, row in top if _is_row(row)]
    place = f"{name}, line {top[0][0]}"
    if header_strength(rows[0], own_names):
        header = make_header(rows[0], own_names, place, 0)
    else:
        header = header_by_content(rows, own_names, place)
    for line, row in chain(top, items):
        if not _is_row(row):
            yield Record(line, fault="the record is not a list of strings and numbers, as the first one is")
        elif record := header.record(line, [cell or "" for cell in row]):
            yield record


def _is_row(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(cell, str | None) for cell in value)


def _lines(pieces: Iterator[str]) -> Iterator[Item]:
    for number, line in split_lines(pieces):
        if line is None:
            yield Record(number, fault=TOO_LONG)
        elif not is_blank(line) and not line.startswith(("//", "#")):
            try:
                yield number, DECODER.decode(line.rstrip().removesuffix(","))
            except json.JSONDecodeError as error:
                yield Record(number, fault=f"invalid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
            except RecursionError:
                yield Record(number, fault="the JSON is nested too deeply")
