"""Dropout, the residual sum and layer normalisation as one operator. `csrc/nn/norm.h` has the formulas."""

from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order
from esib_fast.ops.rows import Masks
from esib_fast.runtime.devices import is_native

_ROWS_IN_A_SHARE = 8  # Of the gradients of weight and bias. Fewer would fill a GPU better, and leave more to sum.


class _AddNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, epsilon: float, masks: Masks
    ) -> Tensor:
        out, normed, scales = torch.empty_like(x), torch.empty_like(x), weight.new_empty(len(x))
        kernels.add_norm(out, normed, scales, x, residual, weight, bias, epsilon, masks.seed, masks.p)
        ctx.save_for_backward(normed, scales, weight)
        ctx.masks = masks
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (normed, scales, weight), seed, p = ctx.saved_tensors, ctx.masks.seed, ctx.masks.p
        grad_residual = torch.empty_like(normed)
        grad_x = None if seed is None else torch.empty_like(normed)
        shares = weight.new_empty(len(grad) // _ROWS_IN_A_SHARE + 1, 2 * len(weight))
        kernels.add_norm_backward(grad_residual, grad_x, shares, grad.contiguous(), normed, scales, weight, seed, p)
        grad_weight, grad_bias = shares.sum(0).chunk(2)
        return grad_residual if grad_x is None else grad_x, grad_residual, grad_weight, grad_bias, None, None


def add_norm(x: Tensor, residual: Tensor, norm: nn.LayerNorm, masks: Masks) -> Tensor:
    """norm(residual + dropout(x)) for matrices, in the float type of x. The arithmetic is float32."""
    weight, bias = norm.weight.float(), norm.bias.float()
    if not is_native(x.device):
        total = nn.functional.dropout(x, masks.p).float() + residual
        return nn.functional.layer_norm(total, x.shape[1:], weight, bias, norm.eps).to(x.dtype)
    inputs = x.contiguous(), residual.to(x.dtype).contiguous(), weight, bias
    if torch.is_grad_enabled() and any(one.requires_grad for one in inputs):
        return _AddNorm.apply(*inputs, norm.eps, masks)
    out = x.new_empty(x.shape)
    kernels.add_norm(out, None, None, *inputs, norm.eps, masks.seed, masks.p)
    return out
