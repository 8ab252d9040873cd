"""Runs jobs on several devices at once, each job in a process of its own, so that none can take another down."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from esib_fast.errors import InputError
from esib_fast.training.loop.interrupts import Interrupts

_log = logging.getLogger(__name__)

Job = Callable[[str], Any]
"""Takes the name of a device. To run in another process, it and its result must pickle."""


@dataclass(frozen=True)
class Failure:
    """The result of a job that raised an exception, or whose process ended without a result."""

    cause: str


def attempt(job: Job, device: str) -> Any:
    """The job's result, or its `Failure`. Only a fault that is not the user's shows its traceback."""
    try:
        return job(device)
    except Exception as error:
        if isinstance(error, InputError):
            failure, trace = Failure(str(error)), ""
        else:
            failure, trace = Failure(f"{type(error).__name__}: {error}"), f"\n{traceback.format_exc().rstrip()}"
        _log.warning("It failed: %s%s", failure.cause, trace)
        return failure


def run_on_devices(jobs: Mapping[str, Job], devices: Sequence[str]) -> dict[str, Any]:
    """The result or `Failure` of each job, by its name. Each device takes the next job when it is free.

    After Ctrl-C, SIGTERM or SIGHUP, each running job gets SIGTERM and the time to save. Ctrl-C then kills them.
    """
    waiting, free, results = deque(jobs.items()), deque(devices), {}
    running: list[_Worker] = []
    try:
        with Interrupts() as interrupts:
            while waiting or running:
                while waiting and free:
                    running.append(_Worker(*waiting.popleft(), free.popleft()))
                with interrupts.allowed():
                    wait([worker.connection for worker in running])
                for worker in _ended(running):
                    results[worker.name] = worker.result()
                    free.append(worker.device)
    finally:
        _stop(running)
    return results


class _Worker:
    """The parent's side of one job's process."""

    def __init__(self, name: str, job: Job, device: str) -> None:
        self.name, self.device = name, device
        self._results: list[Any] = []
        pickled = pickle.dumps(job)
        context = multiprocessing.get_context("spawn")  # Neither CUDA nor OpenMP survives a fork.
        self.connection, other_end = context.Pipe()
        level = logging.getLogger("esib_fast").getEffectiveLevel()
        self.process = context.Process(target=_work, args=(other_end, device, level))
        # The process inherits the ignoring of Ctrl-C, which a terminal sends to all. It is told by its parent alone.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        other_end.close()
        with suppress(OSError):  # It has died already, which `result` reports.
            self.connection.send_bytes(pickled)

    def read(self) -> bool:
        """Logs what the process has logged, and keeps its result. Returns whether more may come."""
        try:
            while self.connection.poll():
                level, content = self.connection.recv()
                if level is None:
                    self._results.append(content)
                else:
                    _log.log(level, "[%s] %s", self.name, content)
        except (EOFError, OSError):
            self.connection.close()
            self.process.join()
            return False
        return True

    def result(self) -> Any:
        if self._results:
            return self._results[0]
        code = self.process.exitcode or 0
        end = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        _log.warning("[%s] It failed: its process %s", self.name, end)
        return Failure(f"its process {end}")


def _ended(running: list[_Worker]) -> list[_Worker]:
    """Reads from all, and takes out those that have ended."""
    ended = [worker for worker in running if not worker.read()]
    for worker in ended:
        running.remove(worker)
    return ended


def _stop(running: list[_Worker]) -> None:
    try:
        for worker in running:
            worker.process.terminate()
        while running:
            wait([worker.connection for worker in running])
            _ended(running)
    finally:
        for worker in running:
            worker.process.kill()


class _ToParent(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # The parent is gone.
            self._connection.send((record.levelno, record.getMessage()))


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _work(connection: Connection, device: str, log_level: int) -> None:
    """A job's process. It sends (level, line) for each line of its log, and at last (None, result)."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    os.environ["TTY_COMPATIBLE"] = "0"  # Log lines in place of progress bars, which would overwrite each other.
    logger = logging.getLogger("esib_fast")
    logger.setLevel(log_level)
    logger.addHandler(_ToParent(connection))
    logger.propagate = False
    result = attempt(connection.recv(), device)
    with suppress(OSError):
        connection.send((None, result))
