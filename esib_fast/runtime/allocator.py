"""Memory that training on the CPU uses again at each step.

glibc hands large blocks back to the system when they are freed. A step frees all its activations and gradients, so the
next one has the system clear and map the same amount again, a page at a time. A run of ours tells glibc to keep them.
In someone else's loop the allocator is theirs, and only the tree decoder's large gradients keep their memory.
"""

import ctypes
import os
import platform
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from esib_fast.runtime.memory import HUGE_PAGE, empty
from esib_fast.runtime.uncompiled import is_watched

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From malloc.h.
_KEEPING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1}
# glibc raises both thresholds as a process frees large blocks, and any call of mallopt ends that. These are the values
# at which it would have stopped.
_USUAL = {_M_MMAP_MAX: 65536, _M_MMAP_THRESHOLD: 32 << 20, _M_TRIM_THRESHOLD: 64 << 20}
_VARIABLES = "MALLOC_MMAP_MAX_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_", "MALLOC_TOP_PAD_"

_lock = threading.Lock()
_users = 0
_spare: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[torch.Size, deque[Tensor]]] = weakref.WeakKeyDictionary()


def _is_ours_to_set() -> bool:
    """Not if the user has tuned it, as their settings could not be read and put back."""
    is_tuned = any(name in os.environ for name in _VARIABLES) or "glibc.malloc." in os.environ.get("GLIBC_TUNABLES", "")
    return platform.libc_ver()[0] == "glibc" and not is_tuned


def _set(options: dict[int, int]) -> None:
    libc = ctypes.CDLL(None)
    for option, value in options.items():
        libc.mallopt(option, value)
    libc.malloc_trim(ctypes.c_size_t(0))


@contextmanager
def reusing_memory(device: torch.device) -> Iterator[None]:
    """For work on the CPU, the process keeps what it frees. The last block to end gives that back to the system."""
    global _users
    if device.type != "cpu" or not _is_ours_to_set():
        yield
        return
    with _lock:
        if not _users:
            _set(_KEEPING)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _set(_USUAL)


def gradient_memory(weight: Tensor) -> Tensor | None:
    """Unwritten memory for this weight's gradient: that of an earlier one, once nothing refers to it any more.

    One such block is kept for as long as the weight lives. None where that would gain nothing, or would hide the
    allocation from whatever records or measures a step.
    """
    is_plain = type(weight) is nn.Parameter and weight.is_cpu and weight.dtype is torch.float32
    if not is_plain or weight.nbytes < HUGE_PAGE or _users or is_watched():
        return None
    spare = _spare.setdefault(weight.untyped_storage(), {}).setdefault(weight.shape, deque(maxlen=1))
    try:
        block = spare.pop()
    except IndexError:
        block = empty(weight, *weight.shape)
    lease = block.numpy()  # The storage made from it holds it until the last view of that is gone.
    weakref.finalize(lease, spare.append, block)
    return torch.from_numpy(lease)
