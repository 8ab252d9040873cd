"""Reading a file of problems, whatever its format: the format is recognised by content."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import chain, zip_longest
from pathlib import Path
from typing import cast

from esib_fast.data.formats.decimal_marks import with_decimal_points
from esib_fast.data.formats.decoding import CHUNK, decode, find_encoding
from esib_fast.data.formats.delimited import find_table, table_records
from esib_fast.data.formats.fields import FieldNames, Record, check_fields
from esib_fast.data.formats.folders import parallel_lists, split_files
from esib_fast.data.formats.json_records import json_head, json_records
from esib_fast.data.formats.json_scanner import Scanner
from esib_fast.data.formats.lines import split_lines
from esib_fast.data.formats.list_markers import without_markers
from esib_fast.data.formats.other_content import refuse_control_characters, refuse_other_kinds, refuse_other_text
from esib_fast.data.formats.records import from_record
from esib_fast.data.formats.worksheets import worksheet_records
from esib_fast.data.formats.xml_records import XML_START, xml_records
from esib_fast.data.problem import Problem
from esib_fast.errors import InputError


def iter_problems(
    path: str | os.PathLike[str],
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Iterator[Problem]:
    """The problems of a file, one at a time and in constant memory; `"-"` is standard input, a folder all its splits.

    `fields` maps `text`, `equation`, `answer` or `id` to the file's own name for it. Without an `encoding`, a file's is
    detected and a pipe is UTF-8. A fault of the file raises `InputError`; a faulty record is yielded with its `error`
    set. A record without an id gets its number, from 1.
    """
    own_names, name = check_fields(fields), _name(path)
    if os.fspath(path) == "-" or not Path(path).is_dir():
        records = _records(path, own_names, encoding)
    elif lists := parallel_lists(Path(path)):
        name, records = str(lists[0]), _paired_records(*lists, encoding)
    else:
        for file in split_files(Path(path)).values():
            yield from iter_problems(file, words=words, fields=fields, encoding=encoding)
        return
    for number, record in enumerate(records, 1):
        yield from_record(record, str(number), f"{name} [{record.sheet}]" if record.sheet else name, words)


def read_problems(
    path: str | os.PathLike[str],
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> list[Problem]:
    """All that `iter_problems` yields. A file without a single record is an error."""
    problems = list(iter_problems(path, words=words, fields=fields, encoding=encoding))
    if not problems:
        raise no_problems(path)
    return problems


def no_problems(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{_name(path)} has no problems in it")


def _name(path: str | os.PathLike[str]) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def _records(path: str | os.PathLike[str], own_names: FieldNames, encoding: str | None) -> Iterator[Record]:
    name = _name(path)
    with _opened(path) as stream:
        live = not stream.seekable() or stream.isatty()
        if live or os.fspath(path) == "-":
            encoding = encoding or "utf-8"
        if not live and _start(stream).startswith(b"PK\x03\x04"):
            from esib_fast.data.formats.workbook import workbook_records

            records = without_markers(workbook_records(stream, name, own_names), live)
            yield from with_decimal_points(records, semicolons=False, live=False)
        else:
            yield from _text_records(_text(stream, name, encoding), name, own_names, live)


def _text_records(pieces: Iterator[str], name: str, own_names: FieldNames, live: bool) -> Iterator[Record]:
    head = _read_head(pieces, live)
    if start_of_json := json_head(head):
        return without_markers(json_records(start_of_json, pieces, name, own_names), live, typed=False)
    refuse_other_text(head, name)
    if XML_START.match(head):
        return without_markers(xml_records(chain([head], pieces), name, own_names), live, typed=False)
    lines = split_lines(chain([head], pieces))
    if table := find_table(head, name, own_names):
        records = without_markers(table_records(lines, table), live)
        return with_decimal_points(records, table.delimiter == ";", live, one_author=bool(table.header.names))
    return worksheet_records(head, lines, name, live)


def _paired_records(texts: Path, equations: Path, encoding: str | None) -> Iterator[Record]:
    """The records of two JSON lists that belong together by position."""

    def items(path: Path) -> Iterator[tuple[int, object]]:
        with _opened(path) as stream:
            yield from Scanner(_text(stream, str(path), encoding), str(path)).list_items()

    for number, (text, equation) in enumerate(zip_longest(items(texts), items(equations))):
        if text is None or equation is None:
            shorter, longer = (texts, equations) if text is None else (equations, texts)
            raise InputError(f"{shorter} ends after {number:,} entries, and {longer.name} goes on; they must pair up")
        yield Record(text[0], {"text": text[1], "equation": equation[1]})


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    try:
        with nullcontext(sys.stdin.buffer) if os.fspath(path) == "-" else open(path, "rb") as stream:
            yield cast(io.BufferedReader, stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{_name(path)}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{_name(path)}: {error.strerror or error}") from None


def _text(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    if _start(stream).startswith(b"\x1f\x8b"):
        stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream))
    refuse_other_kinds(_start(stream), name)
    return refuse_control_characters(decode(stream, name, encoding or find_encoding(stream, name)), name)


def _start(stream: io.BufferedReader) -> bytes:
    """The first bytes, which stay unread."""
    return stream.getvalue()[:32] if isinstance(stream, io.BytesIO) else stream.peek(32)


def _read_head(pieces: Iterator[str], live: bool) -> str:
    """Enough text to tell the format by. A pipe may be waiting for our answer, so its first full line must do."""
    head = ""
    for piece in pieces:
        head += piece
        if len(head) >= CHUNK or (live and "\n" in head.lstrip(" \t\n[{")):
            break
    return head
