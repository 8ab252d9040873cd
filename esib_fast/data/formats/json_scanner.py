"""JSON a value at a time. The standard library parses each value; this only steps from one to the next.

`json.load` would hold a whole file in memory, lose the line of each record, and refuse Math23K's objects, which follow
one another with no list around them.
"""

import json
import re
from collections.abc import Callable, Iterator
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
_FLAT_ENTRY = re.compile(rf'(?:{_STRING}|[^",\[\]{{}}]++|\[(?:{_STRING}|[^"\[\]{{}}]++)*+\])++,')
_FLAT_ENTRIES = re.compile(f"(?:{_FLAT_ENTRY.pattern})++")
_SPACE = re.compile(r"\s*(?:```\s*)?")


class Scanner:
    """A window that slides over the pieces of a text."""

    def __init__(self, pieces: Iterator[str], name: str, line: int = 1) -> None:
        self.pieces, self.name = pieces, name
        self.text, self.position, self.line = "", 0, line
        self.characters_read = 0
        self._kept: list[str] | None = None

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
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Each key of the next object. The caller reads the key's value before it asks for another."""
        for _ in self._entries("{", "}", "object"):
            yield self._key()

    def set_aside(self, is_list: bool, count: Callable[[int], None]) -> "Scanner":
        """Steps over the rest of the list or object of which an entry was just read, far faster than parsing it.

        `count` is told how many entries go by. The scanner that is returned has them as a list or object of their own.
        """
        opening, closing, kind = ("[", "]", "list") if is_list else ("{", "}", "object")
        self._end_entry(closing)
        self.text, self.position = opening + self.text[self.position :], 0
        self._kept = [self.text]
        rest = Scanner(iter(self._kept), self.name, self.line)
        for _ in self._entries(opening, closing, kind):
            if flat := _FLAT_ENTRIES.match(self.text, self.position):
                count(len(_FLAT_ENTRY.findall(flat[0])))
                self._advance(flat.end())
            if self.peek() not in (closing, ""):
                if not is_list:
                    self._key()
                self.value()
                count(1)
        self._kept = None
        return rest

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

    def _entries(self, opening: str, closing: str, kind: str) -> Iterator[None]:
        if not self.take(opening):
            raise self.fault(f"expected a JSON {kind}")
        while not self.take(closing):
            if not self.peek():
                raise self.fault(f"the file ends before its {kind} is closed; it may have been cut short")
            yield
            self._end_entry(closing)

    def _end_entry(self, closing: str) -> None:
        if not self.take(",") and self.peek() not in (closing, ""):
            raise self.fault(f"invalid JSON: expected ',' or {closing!r} after a record")

    def _key(self) -> str:
        key = self.value()[1]
        if type(key) is not str or not self.take(":"):
            raise self.fault("invalid JSON: expected a name in quotes and ':'")
        return key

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
            if self._kept is not None:
                self._kept.append(piece)
        return piece is not None
