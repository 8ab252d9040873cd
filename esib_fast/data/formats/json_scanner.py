"""JSON a value at a time. The standard library parses each value; this only steps from one to the next.

`json.load` would hold a whole file in memory, lose the line of each record, and refuse Math23K's objects, which follow
one another with no list around them.
"""

import json
import re
import sys
from collections.abc import Iterator
from itertools import accumulate, repeat
from typing import Any

from esib_fast.data.formats.lines import TOO_LONG
from esib_fast.data.limits import MAX_RECORD_LENGTH
from esib_fast.errors import InputError


class JsonNumber(str):
    """A JSON number as it was written, so that 0.1 stays exact and no huge integer is ever built."""

    __slots__ = ()


class TooLongError(InputError):
    """A value is past the limit for one record. The scanner still stands before it."""


DECODER = json.JSONDecoder(
    parse_float=JsonNumber,
    parse_int=JsonNumber,
    parse_constant=lambda name: None if name == "NaN" else name,
    strict=False,
)
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# A value or a list of values, with its key if it has one, and the comma after it.
_ENTRY = re.compile(rf'(?:{_STRING}|[^",\[\]{{}}`]++|\[(?:{_STRING}|[^"\[\]{{}}]++)*+\])++,\s*+')
_RUN = re.compile(f"(?:{_ENTRY.pattern})++")
_SPACE = re.compile(r"\s*(?:```\s*)?")


class Scanner:
    """A window that slides over the pieces of a text."""

    def __init__(self, pieces: Iterator[str], name: str) -> None:
        self.pieces, self.name = pieces, name
        self.text, self.position, self.line = "", 0, 1
        self.characters_read = 0

    def value(self, advance: bool = True) -> tuple[int, Any]:
        """The next value, and the line on which it starts."""
        self.peek()
        line = self.line
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.position)
                # A number at the end of the window may go on, even after its `.` or `e-`.
                if end < len(self.text) - 2 or not isinstance(value, JsonNumber) or not self._extend():
                    self._advance(end if advance else self.position)
                    return line, value
            except RecursionError:
                raise self.fault("the JSON is nested too deeply") from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos >= len(self.text) - 12
                if not (cut_off and self._extend()):
                    self._advance(error.pos)
                    raise self.fault(f"invalid JSON: {error.msg.removesuffix(' at')}") from None

    def list_items(self) -> Iterator[tuple[int, Any]]:
        for _ in self._entries("[", "]", "list"):
            yield from zip(*self._run("[", "]"), strict=True)
            if self.peek() not in ("]", ""):
                yield self.value()

    def members(self) -> Iterator[tuple[str, tuple[int, Any]]]:
        """Each key of the next object, with its line and its value."""
        for _ in self._entries("{", "}", "object"):
            lines, run = self._run("{", "}")
            yield from zip(run, zip(lines, run.values(), strict=False), strict=False)
            if self.peek() not in ("}", ""):
                yield self._key(), self.value()

    def keys(self) -> Iterator[str]:
        """Each key of the next object. The caller reads the key's value before it asks for another."""
        for _ in self._entries("{", "}", "object"):
            yield self._key()

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if space := _SPACE.match(self.text, self.position):
                self._advance(space.end())
            if self.position < len(self.text) or not self._extend():
                return self.text[self.position : self.position + 1]

    def take(self, character: str) -> bool:
        """Step over `character` if it comes next."""
        found = self.peek() == character
        self.position += found
        return found

    def fault(self, reason: str) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {reason}")

    def _key(self) -> str:
        key = self.value()[1]
        if type(key) is not str or not self.take(":"):
            raise self.fault("invalid JSON: expected a name in quotes and ':'")
        return key

    def _run(self, opening: str, closing: str, end: int = sys.maxsize) -> tuple[list[int], Any]:
        """The flat entries that come next in the window, with their lines. One call parses them all."""
        run = match[0] if (match := _RUN.match(self.text, self.position, end)) else ""
        try:
            entries = DECODER.decode(opening + run.rstrip()[:-1] + closing)
        except json.JSONDecodeError as error:  # The entries before a fault still count. `value` will report it.
            return self._run(opening, closing, self.position + min(error.pos, len(run.rstrip())) - 1)
        lines = [self.line] * len(entries)
        if "\n" in run:
            breaks = map(str.count, _ENTRY.findall(run), repeat("\n"))
            lines = list(accumulate(breaks, initial=self.line))[: len(entries)]
        self._advance(self.position + len(run))
        return lines, entries

    def _entries(self, opening: str, closing: str, kind: str) -> Iterator[None]:
        if not self.take(opening):
            raise self.fault(f"expected a JSON {kind}")
        while not self.take(closing):
            if not self.peek():
                raise self.fault(f"the file ends before its {kind} is closed; it may have been cut short")
            yield
            if not self.take(",") and self.peek() not in (closing, ""):
                raise self.fault(f"invalid JSON: expected ',' or {closing!r} after a record")

    def _advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _extend(self) -> bool:
        if len(self.text) - self.position > MAX_RECORD_LENGTH:
            raise TooLongError(str(self.fault(TOO_LONG)))
        piece = next(self.pieces, None)
        if piece is not None:
            self.text, self.position = self.text[self.position :] + piece, 0
            self.characters_read += len(piece)
        return piece is not None
