"""Reading a file of problems, whatever its format: the format is recognised by content."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, zip_longest
from pathlib import Path

from esib_fast.data.formats.decimal_marks import with_decimal_points
from esib_fast.data.formats.decoding import CHUNK
from esib_fast.data.formats.delimited import find_table, table_records
from esib_fast.data.formats.fields import FieldNames, Record, check_fields
from esib_fast.data.formats.folders import SPLITS, UNDIVIDED, parallel_lists, split_files
from esib_fast.data.formats.json_records import json_head, json_records
from esib_fast.data.formats.json_scanner import Scanner
from esib_fast.data.formats.lines import split_lines
from esib_fast.data.formats.list_markers import without_markers
from esib_fast.data.formats.other_content import refuse_other_text
from esib_fast.data.formats.parquet import parquet_records
from esib_fast.data.formats.records import from_record
from esib_fast.data.formats.streams import first_bytes, is_live, opened, refuse_own_output, shown_name, text_of
from esib_fast.data.formats.worksheets import worksheet_records
from esib_fast.data.formats.xml_records import XML_START, xml_records
from esib_fast.data.problem import Problem
from esib_fast.errors import InputError

_logger = logging.getLogger(__name__)


def iter_problems(
    path: str | os.PathLike[str],
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    split: str | None = None,
) -> Iterator[Problem]:
    """The problems of a file or a folder, one at a time and in constant memory; `"-"` is standard input.

    `fields` maps `text`, `equation`, `answer` or `id` to the file's own name for it. Without an `encoding` it is
    detected. Of a folder with splits, `split` reads just that one. A fault of the file raises `InputError`; a faulty
    record is yielded with its `error` set. A record without an id gets its number, from 1.
    """
    check_fields(fields)
    if split not in (None, *SPLITS):
        raise InputError(f"the split must be train, valid or test, not {split!r}")
    is_folder = os.fspath(path) != "-" and Path(path).is_dir()
    parts: Sequence[Sequence[str | os.PathLike[str]]] = _parts(Path(path), split) if is_folder else [[path]]
    for file in chain(*parts):  # before anything is written
        refuse_own_output(file)
    if is_folder and (lists := parallel_lists(Path(path))):
        for number, record in enumerate(_paired_records(*lists, encoding), 1):
            yield from_record(record, str(number), str(lists[0]), words)
        return
    for files in parts:
        yield from shard_problems(files, words=words, fields=fields, encoding=encoding)


def read_problems(
    path: str | os.PathLike[str],
    *,
    words: bool = True,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    split: str | None = None,
) -> list[Problem]:
    """All that `iter_problems` yields. A file without a single record is an error."""
    problems = list(iter_problems(path, words=words, fields=fields, encoding=encoding, split=split))
    if not problems:
        raise no_problems(path)
    return problems


def shard_problems(
    files: Sequence[str | os.PathLike[str]], *, words: bool, fields: Mapping[str, str] | None, encoding: str | None
) -> Iterator[Problem]:
    """The problems of files that continue one another, and so are numbered throughout."""
    own_names, numbers = check_fields(fields), count(1)
    for file in files:
        name = shown_name(file)
        for record in _records(file, own_names, encoding):
            yield from_record(record, str(next(numbers)), f"{name} [{record.sheet}]" if record.sheet else name, words)


def no_problems(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{shown_name(path)} has no problems in it")


def _parts(folder: Path, split: str | None) -> list[list[Path]]:
    """The files of each split that is to be read."""
    found = split_files(folder)
    if split is None or UNDIVIDED in found:
        if len(found) > 1:
            _logger.warning("%s: read its splits together (%s)", folder, ", ".join(found))
        return list(found.values())
    if split not in found:
        raise InputError(f"{folder} has no {split} split, only {' and '.join(found)}; name a file to use it instead")
    return [found[split]]


def _records(path: str | os.PathLike[str], own_names: FieldNames, encoding: str | None) -> Iterator[Record]:
    name = shown_name(path)
    with opened(path) as stream:
        live = is_live(stream)
        if not live and first_bytes(stream).startswith(b"PK\x03\x04"):
            from esib_fast.data.formats.workbook import workbook_records

            records = without_markers(workbook_records(stream, name, own_names), live)
            yield from with_decimal_points(records, semicolons=False, live=False)
        elif not live and first_bytes(stream).startswith(b"PAR1"):
            yield from parquet_records(stream, name, own_names)
        else:
            yield from _text_records(text_of(stream, name, encoding), name, own_names, live)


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
        with opened(path) as stream:
            yield from Scanner(text_of(stream, str(path), encoding), str(path)).list_items()

    for number, (text, equation) in enumerate(zip_longest(items(texts), items(equations))):
        if text is None or equation is None:
            shorter, longer = (texts, equations) if text is None else (equations, texts)
            raise InputError(f"{shorter} ends after {number:,} entries, and {longer.name} goes on; they must pair up")
        yield Record(text[0], {"text": text[1], "equation": equation[1]})


def _read_head(pieces: Iterator[str], live: bool) -> str:
    """Enough text to tell the format by. A pipe may be waiting for our answer, so its first full line must do."""
    head = ""
    for piece in pieces:
        head += piece
        if len(head) >= CHUNK or (live and "\n" in head.lstrip(" \t\n[{")):
            break
    return head
