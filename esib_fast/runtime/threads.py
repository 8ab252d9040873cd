"""Torch's OpenMP threads, which the extension shares, in a process that may fork.

A child inherits GNU OpenMP's pool without its threads, and would wait for them for good. So the thread that forks ends
its pool first. Parent and child each start a new one when they next need it.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch

_OMP_PAUSE_SOFT = 1
_turn = threading.RLock()  # Two threads that took turns unevenly would put back each other's setting.


@contextmanager
def fork_safe() -> Iterator[None]:
    """Torch computes on one thread, so OpenMP starts no pool. Then even C code may fork, without Python's hooks."""
    with _turn:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _forget_turn() -> None:
    """The thread that has it may not be in the child."""
    global _turn
    _turn = threading.RLock()


os.register_at_fork(after_in_child=_forget_turn)
# The search covers the libraries that torch links against. A torch without OpenMP has no pool to end.
if _pause := getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None):
    os.register_at_fork(before=partial(_pause, _OMP_PAUSE_SOFT))
