"""Works on several chunks of problems at once, and hands their results out in order."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch

from esib_fast.errors import InputError
from esib_fast.runtime.turns import InterleavedStreams

_Chunk = TypeVar("_Chunk", bound=Sequence[Any])
_Result = TypeVar("_Result")

_MOST_WORKERS = 256
_OVERLAPPED = ("cuda",)  # On the CPU, the host's cores are the device's.
_work: Callable[[Any], Any]


def require_workers(workers: int) -> None:
    if not isinstance(workers, int) or not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"workers must be a whole number from 1 to {_MOST_WORKERS}, not {workers!r}")


def map_chunks(
    work: Callable[[_Chunk], _Result], chunks: Iterable[_Chunk], device: torch.device, workers: int = 1
) -> Generator[_Result, None, None]:
    """`work` on each chunk that is not empty. Only a few chunks are read ahead.

    An empty chunk says that the next may be long in coming, so all results so far are handed out first. They also are
    before an error of `chunks` is raised. Several `workers` are processes, each with its own copy of `work`.
    """
    if workers > 1:
        setup = pickle.dumps(work), max(1, torch.get_num_threads() // workers)
        processes = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, setup)
        try:
            yield from _in_order(lambda chunk: processes.submit(_run_in_worker, chunk), chunks, 2 * workers)
        except BrokenProcessPool as error:
            raise InputError("a worker process has died; each holds the whole model, so try fewer workers") from error
        finally:
            processes.shutdown(cancel_futures=True)
    elif device.type in _OVERLAPPED:
        turns = InterleavedStreams(device)

        def in_turn(chunk: _Chunk) -> _Result:
            with turns.taken():
                return work(chunk)

        if device.type == "cuda":
            torch.cuda.synchronize(device)  # The threads' streams do not wait for the one that wrote the weights.
        with ThreadPoolExecutor(2, initializer=turns.join) as threads:
            yield from _in_order(lambda chunk: threads.submit(in_turn, chunk), chunks, 2, turns.taken)
    else:
        yield from map(work, filter(len, chunks))


def _in_order(
    submit: Callable[[_Chunk], Future[_Result]],
    chunks: Iterable[_Chunk],
    ahead: int,
    turn: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Iterator[_Result]:
    """Reading a chunk is host work too, so it takes a `turn`."""
    pending: deque[Future[_Result]] = deque()
    source = iter(chunks)
    while True:
        try:
            with turn():
                chunk = next(source)
        except Exception as error:
            yield from (future.result() for future in pending)
            if isinstance(error, StopIteration):
                return
            raise
        if chunk:
            pending.append(submit(chunk))
        while len(pending) > (ahead if chunk else 0):
            yield pending.popleft().result()


def _start_worker(work: bytes, threads: int) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends it.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    _work = pickle.loads(work)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(chunk: Sequence[Any]) -> Any:
    return _work(chunk)
