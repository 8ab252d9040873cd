"""The float types in which a trained model may compute. Its weights stay float32."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from esib_fast.errors import InputError
from esib_fast.ops.working import WorkingWeights
from esib_fast.runtime.devices import as_current

PRECISIONS = ("auto", "float32", "tf32", "bfloat16", "float16")

_lock = threading.Lock()
_tf32_users, _setting_before = 0, "none"


def choose_precision(precision: str, device: torch.device) -> str:
    """ "auto" is TF32 where the card has it, and else float32."""
    if precision not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    is_recent = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    if precision == "auto":
        return "tf32" if is_recent else "float32"
    if not is_recent and (precision == "tf32" or (precision == "bfloat16" and device.type == "cuda")):
        raise InputError(f"precision {precision} needs a GPU from sm_80 on, which {device} is not")
    return precision


@contextmanager
def _tf32() -> Iterator[None]:
    """Torch has one switch for the whole process. It is on from the first user's start to the last one's end."""
    global _tf32_users, _setting_before
    switch = torch.backends.cuda.matmul
    with _lock:
        if not _tf32_users:
            _setting_before = switch.fp32_precision
        is_ours = _setting_before != "tf32"
        if is_ours:  # Torch refuses to read its older switch, this one, while the two disagree.
            switch.allow_tf32 = True
        _tf32_users += 1
    try:
        yield
    finally:
        with _lock:
            _tf32_users -= 1
            if is_ours and not _tf32_users:
                switch.allow_tf32 = False
                switch.fp32_precision = _setting_before


@contextmanager
def computing_in(precision: str, model: nn.Module) -> Iterator[None]:
    """On the model's device. With "float32", the caller's own autocast and TF32 settings hold."""
    device = next(model.parameters()).device
    with as_current(device):
        if precision == "float32":
            yield
        elif precision == "tf32":
            with _tf32():
                yield
        else:
            dtype = getattr(torch, precision)
            with torch.autocast(device.type, dtype), torch.no_grad(), WorkingWeights(model).in_use():
                yield
