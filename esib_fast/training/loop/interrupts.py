"""Holds Ctrl-C, SIGTERM and SIGHUP back until a checkpoint is written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from esib_fast.training.outputs.terminal import drop_lost_output


class Interrupts:
    """Inside the block a signal only sets `pending`, unless it is a second Ctrl-C. Only the main thread has signals."""

    def __init__(self) -> None:
        self.pending = 0
        self._held = True
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # nohup ignores SIGHUP.
                    self._before[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if self.pending and error is None:
            self.deliver(self.pending)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGHUP:
            drop_lost_output()
        # A scheduler and a launcher may each send SIGTERM, so a second one means no more than the first.
        if not self._held or number == self.pending == signal.SIGINT:
            self.deliver(number)
        else:
            self.pending = number

    def deliver(self, number: int) -> None:
        """Calls the program's own handler, which for Ctrl-C raises `KeyboardInterrupt`, or else exits."""
        self.pending = 0
        if not callable(handler := self._before.get(number)):
            raise SystemExit(128 + number)
        handler(number, None)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """For work that may be lost."""
        self._held = False
        try:
            if self.pending:
                self.deliver(self.pending)
            yield
        finally:
            self._held = True
