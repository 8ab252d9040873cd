"""Reading a file of problems, whatever its format: the format is recognised by content."""

import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import cast

from esib_fast.data.decoding import CHUNK, decode
from esib_fast.data.delimited import find_table, table_records
from esib_fast.data.fields import Record, check_fields
from esib_fast.data.json_records import is_json, json_records
from esib_fast.data.lines import TOO_LONG, split_lines
from esib_fast.data.problem import Problem
from esib_fast.data.records import from_record
from esib_fast.data.tables import Chosen
from esib_fast.errors import InputError

_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE)


def iter_problems(
    path: str | os.PathLike[str], *, words: bool = True, fields: Mapping[str, str] | None = None
) -> Iterator[Problem]:
    """The problems of a file, one at a time and in constant memory; `"-"` is standard input.

    `fields` maps `text`, `equation`, `answer` or `id` to the file's own name for it. A fault of the file raises
    `InputError`; a faulty record is yielded with its `error` set. A record without an id gets its number, from 1.
    """
    chosen = check_fields(fields)
    from_stdin = os.fspath(path) == "-"
    name = "standard input" if from_stdin else os.fspath(path)
    if not from_stdin and Path(path).is_dir():
        raise InputError(f"{name} is a folder; name a file in it")
    try:
        with nullcontext(sys.stdin.buffer) if from_stdin else open(path, "rb") as stream:
            for number, record in enumerate(_records(cast(io.BufferedIOBase, stream), name, chosen), 1):
                yield from_record(record, str(number), f"{name} [{record.sheet}]" if record.sheet else name, words)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


def read_problems(
    path: str | os.PathLike[str], *, words: bool = True, fields: Mapping[str, str] | None = None
) -> list[Problem]:
    """All that `iter_problems` yields. A file without a single record is an error."""
    problems = list(iter_problems(path, words=words, fields=fields))
    if not problems:
        raise no_problems(path)
    return problems


def no_problems(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{'standard input' if os.fspath(path) == '-' else os.fspath(path)} has no problems in it")


def _records(stream: io.BufferedIOBase, name: str, chosen: Chosen) -> Iterator[Record]:
    live = not stream.seekable()
    if not live:
        start, magic = stream.tell(), stream.read(4)
        stream.seek(start)
        if magic == b"PK\x03\x04":
            from esib_fast.data.workbook import workbook_records

            return workbook_records(stream, name, chosen)
    pieces = decode(stream, name, live)
    head = _read_head(pieces, live)
    pieces = chain([head], pieces)
    if head.strip() and is_json(head):
        return json_records(head, pieces, name, chosen)
    _refuse_other_content(head, name)
    if table := find_table(head, name, chosen):
        return table_records(split_lines(pieces), table)
    return (
        Record(number, fault=TOO_LONG) if line is None else Record(number, {"text": line.strip()})
        for number, line in split_lines(pieces)
        if line is None or line.strip()
    )


def _read_head(pieces: Iterator[str], live: bool) -> str:
    """Enough text to tell the format by. A pipe may be waiting for our answer, so its first full line must do."""
    head = ""
    for piece in pieces:
        head += piece
        if len(head) >= CHUNK or (live and "\n" in head.lstrip(" \t\n[{")):
            break
    return head


def _refuse_other_content(head: str, name: str) -> None:
    if _MARKUP.match(head):
        raise InputError(f"{name}: this is HTML or XML; save the problems as CSV, JSON or plain text")
    entries = head.split()
    if len(entries) > 1 and head.count("\n") >= len(entries) - 1 and all(entry.isdecimal() for entry in entries):
        raise InputError(f"{name}: this is a list of ids, one a line, not a file of problems; use the data set's name")
