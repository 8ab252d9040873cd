"""Bytes to text. chardet names the encoding, unless the user did."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from itertools import chain

from esib_fast.errors import InputError

CHUNK = 1 << 16

_CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp1252"]
# Offered only so that they are not taken for Chinese. Among themselves, a short file cannot tell them apart.
_OTHER_SCRIPTS = ["cp1251", "koi8-r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "cp949", "cp932", "euc-jp"]
_LOOK_AHEAD = 1 << 16
_NOT_ASCII = re.compile(rb"[\x80-\x9f\xa1-\xff]+")

_logger = logging.getLogger(__name__)


def blocks_of(stream: io.BufferedIOBase, size: int | None = None) -> Iterator[bytes]:
    """The next `size` bytes, or all, each block as soon as it has arrived."""
    while block := stream.read1(CHUNK if size is None else min(CHUNK, size)):
        size = size and size - len(block)
        yield block


def decode(blocks: Iterator[bytes], name: str, encoding: str | None, live: bool) -> Iterator[str]:
    """The text in pieces, with every line ending as `\\n`. The writer of a `live` stream may await our answer."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        "".encode(encoding or "ascii")  # refuses a codec that is not for text, such as zlib
        for piece in codecs.iterdecode(blocks, encoding) if encoding else _decode_unnamed(blocks, name, live):
            # A byte-order mark also turns up in the middle of files that were joined, and ^Z ends a DOS file.
            text = newlines.decode(piece).replace("\ufeff", "").replace("\x1a", "")
            line += text.count("\n")
            yield text
        yield newlines.decode("", final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        reason = f"byte {error.object[error.start]:#04x} is not {error.encoding}"
        raise InputError(f"{name}, line {line}: {reason}; save it all as UTF-8, or give --encoding") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name}: cannot be read as {encoding!r}: {error}") from None


def _decode_unnamed(blocks: Iterator[bytes], name: str, live: bool) -> Iterator[str]:
    """ASCII leaves nothing to choose, so the choice waits for the first other byte, however late that comes."""
    for block in blocks:
        if block.isascii() and b"\0" not in block:
            yield block.decode("ascii")
            continue
        enough = len(block) + _LOOK_AHEAD
        while len(block) < enough and not (live and block.endswith(b"\n")) and (more := next(blocks, b"")):
            block += more
        yield from codecs.iterdecode(chain([block], blocks), _detect(block, name))


def _detect(block: bytes, name: str) -> str:
    import chardet

    # chardet's statistics see 16 KB at most, which lines of ASCII would fill. Zero bytes mean UTF-16 or UTF-32.
    lines = block if b"\0" in block else b"".join(line for line in block.splitlines(True) if not line.isascii())
    runs = _NOT_ASCII.findall(lines)
    # Chinese has such bytes side by side, but `3×4×5` in Windows-1252 is valid GB18030 too.
    candidates = [one for one in _CANDIDATES if one != "gb18030" or any(len(run) > 1 for run in runs)]
    others = _OTHER_SCRIPTS if _is_another_script(runs) else []
    encoding = chardet.detect(lines, include_encodings=candidates + others, compat_names=False)["encoding"]
    if encoding is None or (others and not encoding.startswith(("utf", "gb", "big5"))):
        hint = f", perhaps {encoding}" if encoding not in (None, "cp1252") else ""
        known = "UTF-8, UTF-16, GB18030, Big5 or Windows-1252"
        raise InputError(f"{name}: not a text file in {known}; give --encoding{hint}")
    if encoding not in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        _logger.warning("%s: read as %s; if that is wrong, give --encoding", name, encoding)
    return encoding


def _is_another_script(runs: list[bytes]) -> bool:
    """Nearly any bytes are valid Windows-1252. But its accents stand between ASCII letters, and make no whole words."""
    words = [run for run in runs if len(set(run)) > 2 and max(run) >= 0xC0]
    return 2 * sum(map(len, words)) > sum(map(len, runs))
