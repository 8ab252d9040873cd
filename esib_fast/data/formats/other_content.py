"""Files that hold no problems but would pass for plain text, with nonsense for problems."""

import re
from collections.abc import Iterator

from esib_fast.errors import InputError

_KINDS = (
    (b"\xd0\xcf\x11\xe0", "an old (.xls) or password-protected Office file; save it as .xlsx or CSV"),
    (b"%PDF-", "a PDF; copy its problems into a text file"),
    (b"PAR1", "Parquet, which cannot be read from a pipe or from gzip; name the .parquet file itself"),
    (b"\xff\xff\xff\xff", "an Arrow file, as `save_to_disk` writes it; save the data set with `to_parquet`"),
    (b"{\\rtf", "a rich text (RTF) file; save it as plain text"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"BZh91AY", "compressed with bzip2; unpack it first"),
    (b"(\xb5/\xfd", "compressed with zstd; unpack it first"),
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or name the .xlsx file itself"),
    (b"version https://git-lfs", "a Git LFS pointer, not the data; run `git lfs pull`"),
)
_CONTROLS = [chr(code) for code in (*range(0x09), *range(0x0E, 0x1A))]
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|table>\s*(?:\Z|<t[rhb])|table\s)", re.IGNORECASE)


def refuse_other_kinds(start: bytes, name: str) -> None:
    for magic, kind in _KINDS:
        if start.startswith(magic):
            raise InputError(f"{name}: this is {kind}")


def refuse_control_characters(pieces: Iterator[str], name: str) -> Iterator[str]:
    line = 1
    for text in pieces:
        if control := next((character for character in _CONTROLS if character in text), None):
            line += text.count("\n", 0, text.index(control))
            raise InputError(f"{name}, line {line}: not a text file: it has the control character {control!r}")
        line += text.count("\n")
        yield text


def refuse_other_text(head: str, name: str) -> None:
    if _HTML.match(head):
        raise InputError(f"{name}: this is HTML; save the problems as CSV, JSON or plain text")
    entries = head.split()
    if len(entries) > 1 and head.count("\n") >= len(entries) - 1 and all(entry.isdecimal() for entry in entries):
        raise InputError(f"{name}: this is a list of ids, one a line, not a file of problems; use the data set's name")
