"""Threads that share a GPU, of which only one at a time runs Python.

A search issues many short operators, and each gives up the interpreter's lock. Beside a thread that is busy on the
host, each would wait 5 ms to get it back. So a thread keeps its turn until it has a long wait for the device, which is
when it has issued a batch's encoder. Meanwhile the other does its host work.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import torch

from esib_fast.runtime.devices import side_stream

_own = threading.local()


class InterleavedStreams:
    def __init__(self, device: torch.device) -> None:
        self._lock, self._device, self._joined = threading.Lock(), device, count()

    def join(self) -> None:
        """Gives a new thread the GPU, and a stream on which it never waits for the other's batch.

        They stay the thread's until it ends. Going back to those that it began with would open GPU 0.
        """
        if self._device.type == "cuda":
            torch.cuda.set_device(self._device)
            torch.cuda.set_stream(side_stream(self._device, f"turn {next(self._joined)}"))

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._lock:
            _own.lock = self._lock
            try:
                yield
            finally:
                _own.lock = None


def wait_for(device: torch.device) -> None:
    """If this thread has a turn, another may take one until the device has done what this has issued."""
    if lock := getattr(_own, "lock", None):
        lock.release()
        try:
            _finish(device)
        finally:
            lock.acquire()


def _finish(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
