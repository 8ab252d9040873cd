"""Torch's number of threads, held for a while and then put back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_TURN = threading.RLock()  # Two threads that took turns unevenly would put back each other's setting.


@contextmanager
def fork_safe() -> Iterator[None]:
    """Torch computes on one thread, so OpenMP starts no pool. A process forked from one that has a pool hangs."""
    with _TURN:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
