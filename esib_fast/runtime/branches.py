"""Work on a further stream of a GPU. A step's kernels are small, so two chains of them take little longer than one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch

from esib_fast.runtime.devices import side_stream

_branching: ContextVar[bool] = ContextVar("branching", default=False)


@contextmanager
def branching() -> Iterator[None]:
    """Around the recording of a step. An eager step waits for the host, so more streams would only slow it."""
    token = _branching.set(True)
    try:
        yield
    finally:
        _branching.reset(token)


class Branch:
    """Outside `branching` it is false, and its work stays on the current stream.

    Torch's allocator reuses a stream's memory without regard to other streams. So whoever reads a tensor on another
    stream than the one that made it must hold it until they have joined.
    """

    def __init__(self, device: torch.device, purpose: str) -> None:
        self._is_open = _branching.get()
        self._stream = side_stream(device, purpose) if self._is_open and device.type == "cuda" else None

    def __bool__(self) -> bool:
        return self._is_open

    def forked(self) -> AbstractContextManager[Any]:
        """Work that needs what the current stream has been given so far."""
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))
        return self.continued()

    def continued(self) -> AbstractContextManager[Any]:
        """Work that needs nothing newer than the last fork."""
        return nullcontext() if self._stream is None else torch.cuda.stream(self._stream)

    def join(self) -> None:
        if self._stream is not None:
            torch.cuda.current_stream(self._stream.device).wait_stream(self._stream)
