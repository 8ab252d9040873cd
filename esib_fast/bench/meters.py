"""Time, memory and arithmetic of a job, and what the machine can do at best."""

import platform
import re
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from esib_fast.ops.matmul import matmul
from esib_fast.runtime.devices import device_name

Job = Callable[[], Any]


def timed(job: Job, device: torch.device) -> tuple[float, Any]:
    def now() -> float:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        return time.perf_counter()

    start = now()
    result = job()
    return now() - start, result


class Calls:
    """A job of several calls, each of which waits for its list of results. It notes how long each call takes."""

    def __init__(self, calls: Sequence[Job]) -> None:
        self._calls = calls
        self.seconds: list[float] = []

    def __call__(self) -> list[Any]:
        results = []
        for call in self._calls:
            start = time.perf_counter()
            results += call()
            self.seconds.append(time.perf_counter() - start)
        return results


def hardware(device: torch.device) -> str:
    if device.type != "cpu":
        return device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    threads = torch.get_num_threads()
    return f"{named[1] if named else platform.machine()}, {threads} thread{'s' * (threads > 1)}"


def machine(device: torch.device) -> dict[str, Any]:
    return {"device": str(device), "hardware": hardware(device), "torch": torch.__version__}


def precision_name(dtype: torch.dtype, rounding: str | None) -> str:
    """What a training step computes in."""
    return str(dtype).removeprefix("torch.") + (f" with {rounding} products" if rounding else "")


@cache
def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The best rate of a large square product, by torch or by the extension. It is measured once in a process."""
    size = 8192 if device.type == "cuda" else 1536
    x, out = (torch.randn(size, size, device=device, dtype=dtype) for _ in range(2))
    jobs = (lambda: torch.mm(x, x.T, out=out), lambda: matmul(x, x.T, out=out)) * 8
    return 2 * size**3 / min(timed(job, device)[0] for job in jobs)


def _flops(name: str, args: tuple[Any, ...], result: Any) -> int:
    """A product takes a multiplication and an addition for each term of each of its sums."""
    if name in ("product", "rounded_product", "scaled_product", "byte_product"):
        out, left, is_transposed = args[:3]
        return 2 * out.numel() * left.shape[0 if is_transposed else 1]
    if name == "int8_product":
        return 2 * args[0].numel() * args[1].shape[1]
    if name == "encoder_layer" and not args[6]:  # With centres, its weights are int8.
        return 2 * len(args[2]) * sum(weight.numel() for weight in args[4])
    left_factor = {"mm": 0, "bmm": 0, "linear": 0, "addmm": 1}.get(name)
    return 0 if left_factor is None else 2 * result.numel() * args[left_factor].shape[-1]


class Usage(TorchDispatchMode):
    """Counts the operations in matrix products, and the most bytes that tensors made meanwhile hold at once."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self._live: dict[int, int] = {}  # Where each storage's making is among the changes.
        self._changes = [0]

    @property
    def bytes(self) -> int:
        return sum(self._changes)

    @property
    def peak_bytes(self) -> int:
        return self.peak_without(())

    def peak_without(self, kept: Iterable[Tensor]) -> int:
        """As if these tensors, which still exist, had been there from the start."""
        left_out = {self._live.get(id(tensor.untyped_storage())) for tensor in kept}
        return max(accumulate(change for place, change in enumerate(self._changes) if place not in left_out))

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        self.flops += _flops(operator.overloadpacket.__name__, args, result)
        given = {id(x.untyped_storage()) for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)}
        for storage in (x.untyped_storage() for x in tree_leaves(result) if isinstance(x, Tensor)):
            if id(storage) not in given and id(storage) not in self._live:
                self._live[id(storage)] = len(self._changes)
                self._changes.append(storage.nbytes())
                weakref.finalize(storage, self._release, id(storage))
        return result

    def _release(self, key: int) -> None:
        self._changes.append(-self._changes[self._live.pop(key)])
