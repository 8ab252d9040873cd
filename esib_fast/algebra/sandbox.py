"""Runs sympy in a process that can be killed at the time limit.

Signals reach only the main thread and do not interrupt C code, and `multiprocessing` would either fork a threaded
caller or re-import its `__main__`; so this is a plain subprocess. A worker is kept for the next call, since importing
sympy takes longer than most systems do, and ends with the caller.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from esib_fast.algebra.expression import Equation
from esib_fast.algebra.result import Result, Status

_START_SECONDS = 120.0
_LONGEST_WAIT = 1e6  # timers overflow on an infinite limit


class _Worker:
    def __init__(self) -> None:
        # The caller's import path, less its script's folder, which could shadow a module, unless this package is there.
        root = str(Path(__file__).parents[2])
        path = sys.path[1:] if root in sys.path[1:] else [root, *sys.path[1:]]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "esib_fast.algebra.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, path)))},
        )
        self.expired = False
        self.exchange(b"", _START_SECONDS)

    def exchange(self, request: bytes, seconds: float) -> Result:
        """Send a request and wait for the reply. Any failure or interruption ends the process."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        timer = threading.Timer(seconds, self._expire)
        timer.daemon = True
        try:
            timer.start()
            self.process.stdin.write(request)
            self.process.stdin.flush()
            reply: Result = pickle.load(self.process.stdout)
        except BaseException:
            self.close()
            raise
        finally:
            timer.cancel()
        timer.join()
        return reply

    def _expire(self) -> None:
        self.expired = True
        self.process.kill()

    def close(self) -> None:
        self.process.kill()
        # Leaving the block closes the pipes and collects the exit status.
        with contextlib.suppress(OSError), self.process:
            pass
        self.process.wait()


_idle: list[_Worker] = []


def solve_in_worker(equations: Sequence[Equation], names: tuple[str, ...], seconds: float) -> Result:
    """Solve folded equations within `seconds`, not counting the start of a worker. Each thread gets its own worker."""
    if seconds <= 0:  # It would only be killed, and have to start again.
        raise TimeoutError
    seconds = min(seconds, _LONGEST_WAIT)
    request = pickle.dumps((equations, names, seconds))
    worker = None
    try:
        worker = _take_idle() or _Worker()
        result = worker.exchange(request, seconds)
    except (EOFError, OSError, pickle.UnpicklingError):
        if worker is None:
            return Result(Status.INVALID, names, reason="the sympy process did not start; is sympy installed?")
        if worker.expired:
            raise TimeoutError from None
        return Result(Status.INVALID, names, reason="the sympy process ended without an answer")
    _idle.append(worker)
    return result


def _take_idle() -> _Worker | None:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return None
        if not worker.expired and worker.process.poll() is None:
            return worker
        worker.close()


@atexit.register
def _close_idle() -> None:
    while worker := _take_idle():
        worker.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
