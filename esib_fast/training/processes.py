"""The processes that train one model: one, or those that `torchrun` or `accelerate launch` started."""

import atexit
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from esib_fast.errors import InputError
from esib_fast.runtime.devices import as_current, resolve_device

T = TypeVar("T")

_TIMEOUT = timedelta(days=1)  # The others wait while rank 0 validates. A process that dies is noticed at once.


@dataclass(frozen=True)
class World:
    """Rank 0 alone validates, logs and writes. Every process must call the methods in the same order."""

    rank: int = 0
    size: int = 1
    hosts: Any = None
    """A gloo group, so that agreeing on something never waits for a GPU."""

    def on_rank_zero(self, work: Callable[[], T]) -> T:
        """Rank 0 does the work. All get its result, or its `InputError`."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.rank == 0:
            try:
                outcome = [work()]
            except InputError as error:
                outcome = [error]
        dist.broadcast_object_list(outcome, 0, self.hosts)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        return outcome[0]

    def sum(self, values: Tensor) -> Tensor:
        """Over the processes, in place on the host."""
        if self.size > 1:
            dist.all_reduce(values, group=self.hosts)
        return values

    def maximum(self, value: int) -> int:
        if self.size == 1:
            return value
        values = torch.tensor(value)
        dist.all_reduce(values, dist.ReduceOp.MAX, self.hosts)
        return int(values)


@contextmanager
def joined(device: str | torch.device) -> Iterator[tuple[World, torch.device]]:
    """This process's world and device, which is the current one in the block. A process group that the caller has
    set up is used as it is."""
    is_set_up = dist.is_available() and dist.is_initialized()
    launched = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
    size = dist.get_world_size() if is_set_up else launched
    if size == 1:
        target = resolve_device(device)
        with as_current(target):
            yield World(), target
        return

    if str(device) == "auto" and not torch.cuda.is_available():
        device = "cpu"  # No other accelerator has a back end here to exchange gradients.
    elif str(device) in ("auto", "cuda") and torch.cuda.is_available():
        device = f"cuda:{os.environ['LOCAL_RANK']}" if "LOCAL_RANK" in os.environ else "cuda"
    elif str(device).startswith("cuda:") and not is_set_up:
        raise InputError(f"{size} processes cannot share {device}; choose their GPUs with CUDA_VISIBLE_DEVICES")
    target = resolve_device(device, make_current=True)
    if not is_set_up:
        dist.init_process_group("nccl" if target.type == "cuda" else "gloo")
        atexit.register(_leave)  # The group stays for the next run: a launcher's store serves one set-up only.
    world = World(dist.get_rank(), size, dist.new_group(backend="gloo", timeout=_TIMEOUT))
    logger = logging.getLogger("esib_fast")
    level = logger.level
    logger.setLevel(logging.ERROR if world.rank else level)
    try:
        yield world, target
    finally:
        logger.setLevel(level)
        dist.destroy_process_group(world.hosts)


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
