"""Linear maps that one pass applies many times, as ALBERT's layer and the pointer decoder's are.

Autograd would compute the gradient of such a weight once for each use, and add those up: four operators a use. Here
each use only notes its input x_i and the gradient g_i of its output, and at the end

    grad W = [g_1; g_2; …]ᵀ [x_1; x_2; …]        grad b = the sum of the rows of [g_1; g_2; …]

which also sums in float32 where the factors are narrower.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from esib_fast.ops.autograd import first_order
from esib_fast.ops.matmul_state import changed
from esib_fast.ops.working import LateGradients

_Uses = list[tuple[Tensor, Tensor]]


def _stacked(uses: _Uses) -> Iterator[Tensor]:
    return (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in zip(*uses, strict=True))


def _wide_gradients(uses: _Uses) -> tuple[Tensor, Tensor]:
    inputs, grads = _stacked(uses)
    # Torch has that matmul only on a GPU.
    of_weight = torch.mm(grads.T, inputs, torch.float32) if grads.is_cuda else grads.T.float() @ inputs.float()
    return of_weight, grads.sum(0, dtype=torch.float32)


class _Collect(torch.autograd.Function):
    """Stands between a map's weights and all its uses, so its backward pass comes after theirs."""

    @staticmethod
    def forward(ctx: Any, uses: _Uses, late: LateGradients | None, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
        ctx.uses, ctx.late = uses, late
        ctx.places = [late and late.places.get(id(one)) for one in (weight, bias)]
        ctx.set_materialize_grads(False)
        return weight.view_as(weight), bias.view_as(bias)

    @staticmethod
    def backward(ctx: Any, *_: Tensor | None) -> tuple[Tensor | None, ...]:
        uses = ctx.uses.copy()
        ctx.uses.clear()
        if None not in ctx.places:
            ctx.late.add(ctx.places, partial(_wide_gradients, uses))
            return None, None, None, None
        inputs, grads = _stacked(uses)
        return None, None, grads.T @ inputs, grads.sum(0)


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, uses: _Uses, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.uses = uses
        ctx.save_for_backward(x, weight)
        return torch.addmm(bias, x, weight.T)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        ctx.uses.append((x.detach(), grad))
        return None, grad @ weight if ctx.needs_input_grad[1] else None, None, None


class RepeatedMaps:
    def __init__(self, late: LateGradients | None) -> None:
        self._late = late
        self._maps: dict[Tensor, tuple[_Uses, Tensor, Tensor]] = {}

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """x @ weight.T + bias, for a matrix x of the weight's float type. A weight always has the same bias."""
        if weight not in self._maps:
            uses: _Uses = []
            collected_weight, collected_bias = _Collect.apply(uses, self._late, weight, bias)
            self._maps[weight] = uses, collected_weight, collected_bias
        uses, weight, bias = self._maps[weight]
        return _Use.apply(uses, x, weight, bias)


def collecting(enabled: bool = True, late: LateGradients | None = None) -> AbstractContextManager[None]:
    """Around a forward pass in this thread. Every use's gradient is then held until the end of the backward pass."""
    return changed(repeats=RepeatedMaps(late) if enabled else None)
