"""Opening a file or standard input, so that what a command writes never comes back to it as input."""

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import IO, Any, cast

from esib_fast.data.formats.decoding import blocks_of, decode
from esib_fast.data.formats.other_content import refuse_control_characters, refuse_other_kinds
from esib_fast.errors import InputError


def shown_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def refuse_own_output(path: str | os.PathLike[str]) -> None:
    """As `cat` does. Output that is added to a file of problems spoils its format, or its last line."""
    with suppress(OSError):  # Opening it will say what is wrong.
        source = _regular_file(sys.stdin) if os.fspath(path) == "-" else os.stat(path)
        if source and (output := _regular_file(sys.stdout)) and os.path.samestat(source, output):
            emptied = "" if source.st_size else ", and is empty, as `>` leaves a file"
            raise InputError(f"{shown_name(path)} is also standard output{emptied}; write to another file")


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    refuse_own_output(path)
    try:
        with nullcontext(sys.stdin.buffer) if os.fspath(path) == "-" else open(path, "rb") as stream:
            yield cast(io.BufferedReader, stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{shown_name(path)}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{shown_name(path)}: {error.strerror or error}") from None


def is_live(stream: io.BufferedReader) -> bool:
    return not stream.seekable() or stream.isatty()


def first_bytes(stream: io.BufferedReader) -> bytes:
    """They stay unread."""
    return stream.getvalue()[:32] if isinstance(stream, io.BytesIO) else stream.peek(32)


def text_of(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    """A file ends where it ends now. What is added later may be our own output, by way of `tee -a` or a loop."""
    live, status = is_live(stream), _regular_file(stream)
    size = status.st_size - stream.tell() if status and status.st_size else None
    if first_bytes(stream).startswith(b"\x1f\x8b"):
        stream, size = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream)), None
    refuse_other_kinds(first_bytes(stream), name)
    return refuse_control_characters(decode(blocks_of(stream, size), name, encoding, live), name)


def _regular_file(stream: IO[Any]) -> os.stat_result | None:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError, AttributeError):  # It is closed, missing, or lives in memory.
        return None
    return status if stat.S_ISREG(status.st_mode) else None
