"""Excel workbooks (.xlsx): every sheet that has a header."""

import datetime
import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from esib_fast.algebra.signs import CALL
from esib_fast.data.formats.fields import FieldNames, Record
from esib_fast.data.formats.tables import (
    HEADER_SEARCH_ROWS,
    Header,
    header_by_content,
    header_strength,
    make_header,
    trim,
)
from esib_fast.data.limits import MAX_SHARED_TEXT_BYTES, MAX_WORKBOOK_BYTES
from esib_fast.errors import InputError

_logger = logging.getLogger(__name__)
_MAX_ROWS = 1_048_576  # Excel's own limit

Row = tuple[int, tuple[Any, ...], tuple[Any, ...]]  # its number, the values shown, and the cells as they were typed


def workbook_records(stream: io.BufferedIOBase, name: str, own_names: FieldNames) -> Iterator[Record]:
    try:
        _check_archive(stream, name)
        yield from _sheets_records(_load(stream, data_only=True), _load(stream, data_only=False), name, own_names)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own: a damaged file raises nearly anything
        raise InputError(f"{name}: the workbook is damaged ({type(error).__name__}: {str(error)[:200]})") from None


def _check_archive(stream: io.BufferedIOBase, name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        raise InputError(f"{name}: this is a zip archive but no .xlsx workbook; unpack it, or save it as .xlsx or CSV")
    if sum(sizes.values()) > MAX_WORKBOOK_BYTES or sizes.get("xl/sharedStrings.xml", 0) > MAX_SHARED_TEXT_BYTES:
        limits = f"{MAX_WORKBOOK_BYTES // 10**6} MB, or {MAX_SHARED_TEXT_BYTES // 10**6} MB of text"
        raise InputError(f"{name}: unpacked, the workbook is past the limit of {limits}; save it as CSV")


def _load(stream: io.BufferedIOBase, data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and other features that are not read
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only)


def _sheets_records(shown: Any, typed: Any, name: str, own_names: FieldNames) -> Iterator[Record]:
    tables: list[tuple[str, Header, Iterator[Row]]] = []
    others: list[tuple[str, list[Row], Iterator[Row]]] = []
    for sheet in shown.worksheets:
        rows = _filled_rows(sheet, typed[sheet.title])
        top = list(islice(rows, HEADER_SEARCH_ROWS))
        strengths = [header_strength(_texts(row), own_names) for row in top]
        if any(strengths):
            index = strengths.index(max(strengths))
            header = make_header(_texts(top[index]), own_names, f"{name} [{sheet.title}], row {top[index][0]}", index)
            tables.append((sheet.title, header, chain(top[index + 1 :], rows)))
        elif top:
            others.append((sheet.title, top, rows))
    if not tables and others:
        title, top, rows = others.pop(0)
        header = Header((), {"text": 0})
        if wide := [row for row in top if len(_texts(row)) > 1 or own_names]:
            place = f"{name} [{title}], row {wide[0][0]}"
            header = header_by_content([_texts(row) for row in wide], own_names, place)
            top = [row for row in top if row[0] >= wide[0][0] or "?" in "".join(_texts(row))]
        tables.append((title, header, chain(top, rows)))
    for title, _, _ in others:
        _logger.warning("%s: skipped the sheet %r, which has no header with a text column", name, title)
    for title, header, rows in tables:
        for row in rows:
            if record := _record(header, row):
                record.sheet = title if len(tables) > 1 else ""
                yield record


def _filled_rows(shown: Any, typed: Any) -> Iterator[Row]:
    # The size that a sheet declares is often wrong, and rows past it would be lost.
    shown.reset_dimensions()
    typed.reset_dimensions()
    pairs = zip(shown.iter_rows(values_only=True), typed.iter_rows(values_only=True), strict=True)
    for number, (values, cells) in enumerate(pairs, 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a row lies past row {_MAX_ROWS:,}")
        if any(cell is not None and str(cell).strip() for cell in cells):
            yield number, values, cells


def _texts(row: Row) -> tuple[str, ...]:
    """A formula that was never calculated has no value, and is given as typed."""
    cells = (cell if value is None else value for value, cell in zip(row[1], row[2], strict=True))
    return trim(["" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells])


def _record(header: Header, row: Row) -> Record | None:
    number, values, cells = row
    record = header.record(number, _texts(row))
    for role, index in header.roles.items():
        if record is None or role not in record.values:
            continue
        cell = cells[index]
        is_formula = isinstance(cell, str) and cell.startswith("=")
        rest = re.sub(CALL, "", cell) if is_formula and role == "equation" else cell
        if role in ("equation", "answer") and isinstance(values[index], datetime.date | datetime.time):
            del record.values[role]
            record.label_fault = f"{role}: Excel took it for a date or a time; format the cell as text"
        elif is_formula and role != "text" and not any(character.isalpha() for character in rest):
            record.values[role] = cell[1:]  # `=3*4` is the equation itself, not its result
        elif (
            role in ("equation", "answer")
            and isinstance(values[index], float)
            and record.values[role][-4:-3] == "."
            and "e" not in record.values[role]
        ):
            record.values[role] += "0"  # a numeric cell's point is a decimal mark, whatever the habits of its author
        elif is_formula and values[index] is None:
            record.fault = f"the {role} is a formula without a value; open the workbook in Excel and save it"
    return record
