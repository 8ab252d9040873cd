"""Large tensors on the CPU, where the first touch of fresh memory can cost more than the arithmetic that fills it."""

from typing import Any

import torch
from torch import Tensor, nn

from esib_fast.runtime.extension import native

HUGE_PAGE = 1 << 21


def empty(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty(shape)`, in huge pages where the system has them, as NumPy's large arrays are."""
    tensor = like.new_empty(shape)
    if type(tensor) is Tensor and tensor.is_cpu and tensor.nbytes >= HUGE_PAGE:
        native.advise_huge_pages(tensor.view(-1).view(torch.int8))
    return tensor


def allocate(module: nn.Module) -> None:
    """Gives unwritten memory on the CPU to the module's parameters that are on the meta device."""
    for layer in module.modules():
        for name, old in layer.named_parameters(recurse=False):
            if old.is_meta:
                weight = empty(torch.empty(0, dtype=old.dtype, device="cpu"), *old.shape)
                layer.register_parameter(name, nn.Parameter(weight, old.requires_grad))


def draw_normal(weight: Tensor, std: float = 1.0) -> Tensor:
    """In place. On the meta device torch would import its compiler for this, which takes longer than a model's load."""
    return weight if weight.is_meta else nn.init.normal_(weight, std=std)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: Tensor, padding: int | None) -> Tensor:
        ctx.save_for_backward(ids)
        ctx.shape, ctx.padding = table.shape, padding
        return nn.functional.embedding(ids, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (ids,) = ctx.saved_tensors
        total = empty(grad, *ctx.shape).zero_().index_add_(0, ids.flatten(), grad.reshape(-1, ctx.shape[1]))
        if ctx.padding is not None:
            total[ctx.padding] = 0
        return total, None, None


class Embedding(nn.Embedding):
    """Its gradient, as large as the vocabulary and new at each step, comes from `empty`."""

    def forward(self, input: Tensor) -> Tensor:
        plain = input.is_cpu and self.max_norm is None and not (self.sparse or self.scale_grad_by_freq)
        return _Lookup.apply(self.weight, input, self.padding_idx) if plain else super().forward(input)
