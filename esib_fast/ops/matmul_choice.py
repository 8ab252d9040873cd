"""Whether this processor computes float32 matmuls faster with the extension or with torch."""

import os
import timeit
from statistics import fmean

import torch

from esib_fast.errors import InputError
from esib_fast.runtime import devices
from esib_fast.runtime.extension import native
from esib_fast.runtime.threads import fork_safe

# Rows, terms and columns: a round of a search, and an encoder's layer on a few texts.
_SHAPES = ((16, 512, 512), (192, 384, 384))
_TRIALS = 4
# Where the two are close, chance would choose, and two runs would differ in their last bits.
_MARGIN = 1.3
_ROUNDS = 5  # On a busy machine either side can lose a round by more than the margin.


def forced_choice() -> bool | None:
    choice = os.environ.get("ESIB_FAST_PRODUCTS")
    if choice and choice not in ("native", "torch"):
        raise InputError(f"ESIB_FAST_PRODUCTS must be native or torch, not {choice!r}")
    if not devices.NATIVE:
        return False
    return choice == "native" if choice else None


def prefers_native() -> bool:
    """The extension's, unless torch's are clearly faster in every round. A round takes a few milliseconds."""
    if (choice := forced_choice()) is not None:
        return choice
    if not native.THREADED or native.cpu_kernels() == "portable":
        return False
    with fork_safe(), torch.autocast("cpu", enabled=False):
        return any(fmean(_time_ratio(*shape) for shape in _SHAPES) < _MARGIN for _ in range(_ROUNDS))


def _time_ratio(rows: int, terms: int, cols: int) -> float:
    """The extension's over torch's."""
    shapes = (rows, terms), (cols, terms), (rows, cols)
    x, weight, out = (torch.ones(shape, dtype=torch.float32, device="cpu") for shape in shapes)
    own = timeit.repeat(lambda: native.product(0, out, x, False, weight, True, None), number=1, repeat=_TRIALS)
    return min(own) / min(timeit.repeat(lambda: torch.mm(x, weight.T, out=out), number=1, repeat=_TRIALS))
