"""Additive scores, w . tanh(query + key), over ragged groups of keys."""

from typing import Any

import torch
from torch import Tensor

from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order


def scores(queries: Tensor, keys: Tensor, weight: Tensor, groups: Tensor, offsets: Tensor, width: int) -> Tensor:
    """[R, width] float32, without gradient. Row r sees the keys of group `groups[r]`; later columns are -inf."""
    out = queries.new_empty(len(queries), width, dtype=torch.float32)
    kernels.scores(out, queries, keys, weight, groups, offsets)
    return out


class _OwnKeyScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, weight: Tensor, offsets: Tensor, width: int) -> Tensor:
        count = torch.arange(len(offsets), dtype=torch.int32, device=offsets.device)
        ctx.save_for_backward(queries, keys, weight, offsets, count)
        return scores(queries, keys, weight, count[:-1], offsets, width)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        queries, keys, weight, offsets, count = ctx.saved_tensors
        grad = grad.contiguous()
        grad_queries, grad_keys = torch.empty_like(queries), torch.empty_like(keys)
        grad_weight = torch.empty_like(queries, dtype=torch.float32)
        kernels.scores_query_backward(grad_queries, grad_weight, grad, queries, keys, weight, count[:-1], offsets)
        kernels.scores_key_backward(grad_keys, grad, queries, keys, weight, offsets, count, count[:-1])
        return grad_queries, grad_keys, grad_weight.sum(0), None, None


def own_key_scores(queries: Tensor, keys: Tensor, weight: Tensor, offsets: Tensor, width: int) -> Tensor:
    """`scores`, with gradient, where row r has the keys `offsets[r]:offsets[r + 1]` to itself."""
    return _OwnKeyScores.apply(queries, keys, weight, offsets, width)
