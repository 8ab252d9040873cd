"""A time limit for all that one thread computes, which long loops look at between their steps."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    token = _end.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _end.reset(token)


def seconds_left() -> float:
    """Raises `TimeoutError` if there are none."""
    if (left := _end.get() - time.monotonic()) <= 0:
        raise TimeoutError
    return left
