"""Keeps the control codes of users' texts, ids and file names from the terminal, which would obey them."""

import re
import sys
from collections.abc import Iterable
from typing import Any, TextIO

_CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069](?<!\r(?=\n))"
)
"""C0 and C1 but for tabs and the ends of lines, the separators of lines, and Unicode's `Bidi_Control`."""
_PROGRESS_BARS = ("rich.", "tqdm.", "esib_fast.training.outputs.terminal")  # The last passes on a run's bar.


def escaped(text: str) -> str:
    """In JSON's notation, so a line of JSON keeps its values."""
    return _CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


def on_one_line(text: str) -> str:
    """For a line that quotes ids or file names, which must not pass for further lines or columns."""
    return text.replace("\n", "\\n").replace("\t", "\\t")


class _Escaping:
    """A text stream that shows control codes. Only the libraries that draw progress bars with them get past it."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        draws = sys._getframe(1).f_globals.get("__name__", "").startswith(_PROGRESS_BARS)
        self.stream.write(text if draws else escaped(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.stream.writelines(map(escaped, lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def unescaped(stream: TextIO) -> TextIO:
    """The stream itself, for data that a file must hold as it is."""
    return stream.stream if isinstance(stream, _Escaping) else stream


def escape_standard_streams() -> None:
    """For the rest of the process, so that it holds for other libraries' messages and for a traceback too."""
    for name in "stdout", "stderr":
        if (stream := getattr(sys, name)) is not None:
            setattr(sys, name, _Escaping(unescaped(stream)))
