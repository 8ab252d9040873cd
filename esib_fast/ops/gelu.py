"""GELU and its gradient on the CPU.

Torch leaves them to oneDNN, which compiles and keeps a kernel for each shape. Nearly every batch without padding has
a shape of its own, so a run's memory would creep up by some hundred MB.
"""

from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order
from esib_fast.runtime.devices import is_native
from esib_fast.runtime.extension import native
from esib_fast.runtime.memory import empty

_operator = kernels.define_on_cpu("gelu", "Tensor(a!) out, Tensor x, Tensor? grad, bool tanh")


def _computed(x: Tensor, grad: Tensor | None, tanh: bool) -> Tensor:
    out = empty(x, *x.shape)
    _operator(out.view(-1), x.contiguous().view(-1), None if grad is None else grad.contiguous().view(-1), tanh)
    return out


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, tanh: bool) -> Tensor:
        ctx.save_for_backward(x)
        ctx.tanh = tanh
        return _computed(x, None, tanh)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _computed(ctx.saved_tensors[0], grad, ctx.tanh), None


def gelu(x: Tensor, tanh: bool = False) -> Tensor:
    """x Φ(x), or with `tanh` the approximation of it that ALBERT uses."""
    if x.is_cpu and x.dtype is torch.float32 and native.THREADED and is_native(x.device):
        return _Gelu.apply(x, tanh)
    return nn.functional.gelu(x, approximate="tanh" if tanh else "none")
