"""Problems from rows in memory: a list of dicts, or anything else that yields them, such as a `datasets.Dataset`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from esib_fast.data.formats.fields import FieldNames, Record, check_fields, match_fields, text_fields
from esib_fast.data.formats.json_records import object_records
from esib_fast.data.formats.json_scanner import DECODER
from esib_fast.data.formats.list_markers import without_markers
from esib_fast.data.formats.records import from_record, reread
from esib_fast.data.problem import Problem
from esib_fast.errors import InputError


def read_rows(
    rows: Iterable[Mapping[str, Any] | Problem],
    name: str = "the rows",
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
) -> list[Problem]:
    """Each dict is read as that line of a JSON lines file called `name` would be. A `Problem` is read again."""
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"{name} must be a file, a list of dicts or one split of a Dataset, not {type(rows).__name__}")
    items, own_names = list(rows), check_fields(fields)
    records = row_records(items, name, own_names)
    return [
        reread(item, words) if isinstance(item, Problem) else from_record(next(records), str(number), name, words)
        for number, item in enumerate(items, 1)
    ]


def row_records(rows: Iterable[Any], name: str, own_names: FieldNames) -> Iterator[Record]:
    """A record for each of `rows` that is not a `Problem` already."""
    return without_markers(object_records(_objects(rows, name, own_names), name, own_names), False, typed=False)


def _objects(items: Iterable[Any], name: str, own_names: FieldNames) -> Iterator[tuple[int, Any] | Record]:
    for line, item in enumerate(items, 1):
        if isinstance(item, Problem):
            continue
        if not isinstance(item, Mapping):
            raise InputError(
                f"{name}, line {line}: expected a dict with a text and an equation, not {type(item).__name__}"
            )
        keys = tuple(map(str, item))
        read = {*match_fields(keys, own_names).values(), *text_fields(keys)}
        # Other columns may hold anything, such as an image. Only their texts and numbers are kept.
        row = {
            key: value if i in read or isinstance(value, str | int | float) else None
            for i, (key, value) in enumerate(zip(keys, item.values(), strict=True))
        }
        try:
            yield line, DECODER.decode(json.dumps(row, default=_plain))
        except (TypeError, ValueError, RecursionError) as error:
            yield Record(line, fault=f"the record cannot be read: {error}")


def _plain(value: Any) -> Any:
    """Arrays and their scalars as Python's own; a `Fraction` or a `Decimal` as it prints."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "as_integer_ratio"):
        return str(value)
    raise TypeError(f"a field is of type {type(value).__name__}")
