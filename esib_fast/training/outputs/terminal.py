"""Output that a run can lose: once its terminal is gone, every write to it fails."""

import os
import select
from typing import Any, TextIO


def drop_lost_output() -> None:
    """Sends standard output and error nowhere if their terminal has hung up, or their pipe has lost its reader."""
    poll = select.poll()
    for descriptor in 1, 2:
        poll.register(descriptor, 0)
    for descriptor, events in poll.poll(0):
        if events & (select.POLLHUP | select.POLLERR):
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), descriptor)


class Losable:
    """A stream whose writes never raise. A terminal may be gone before its SIGHUP arrives, or send none."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            drop_lost_output()
        return len(text)

    def flush(self) -> None:
        """Every write has."""
