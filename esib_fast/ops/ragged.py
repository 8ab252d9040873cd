"""Multi-head attention among texts that lie end to end, with no padding at all. Only the CPU has it, in float32."""

from typing import Any

import torch
from torch import Tensor

from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order
from esib_fast.ops.rows import Masks
from esib_fast.runtime.devices import is_native
from esib_fast.runtime.extension import native

_INPUTS = (
    "Tensor queries, Tensor keys, Tensor values, Tensor query_offsets, Tensor key_offsets, "
    "int heads, float scale, bool causal, Tensor? seed, float p"
)
_forward = kernels.define_on_cpu("attention", f"Tensor(a!) out, {_INPUTS}")
_backward = kernels.define_on_cpu(
    "attention_backward",
    f"Tensor(a!) grad_queries, Tensor(b!) grad_keys, Tensor(c!) grad_values, Tensor grad, {_INPUTS}",
)


def can_attend(queries: Tensor, heads: int, most_keys: int) -> bool:
    """A head's keys and values must fit a thread's scratch memory: 736 of them do, at the usual size of 64."""
    fits = most_keys <= native.attention_keys(queries.shape[1] // heads)
    return queries.is_cpu and queries.dtype is torch.float32 and fits and native.THREADED and is_native(queries.device)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, *settings: Any) -> Tensor:
        ctx.save_for_backward(queries, keys, values)
        ctx.settings, out = settings, queries.new_empty(queries.shape)
        _forward(out, queries, keys, values, *settings)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        grads = [x.new_empty(x.shape) for x in inputs]
        _backward(*grads, grad.contiguous(), *inputs, *ctx.settings)
        return *grads, *(None for _ in ctx.settings)


def attend(
    inputs: tuple[Tensor, ...],
    offsets: tuple[Tensor, Tensor],
    heads: int,
    scale: float,
    causal: bool,
    masks: Masks,
) -> Tensor:
    """`inputs` are queries [R, H], keys [M, H] and values [M, H]; `offsets` [B + 1] are of the queries and the keys."""
    arguments = *inputs, *offsets, heads, scale, causal, masks.seed, masks.p
    if torch.is_grad_enabled():
        return _Attention.apply(*arguments)
    out = inputs[0].new_empty(inputs[0].shape)
    _forward(out, *arguments)
    return out
