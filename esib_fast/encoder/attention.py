"""Attention that keeps the texts of a flat row apart.

The CPU in float32 has a kernel of ours for it, and a GPU in 16 bits has FlashAttention. All else is padded, here and
nowhere else. cuDNN's attention, which plans anew for each shape, serves only cases that FlashAttention takes first, so
no back end of torch needs switching off.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from esib_fast.encoder.packing import PackedTokens
from esib_fast.ops import flash, ragged, rows
from esib_fast.ops.autograd import first_order

PACKED_ATTENTION = "esib_fast_packed"
_FUSED_WITHOUT_DROPOUT = ("mps",)  # Its attention refuses dropout in a pass without gradient, such as a peer's.


class _Pad(torch.autograd.Function):
    """Up to three [M, H] to as many [B, heads, S, size], in one launch each way.

    The gradient at the padding is dropped. It is 0, since those keys are masked and those queries' results unused.
    """

    @staticmethod
    def forward(ctx: Any, packing: PackedTokens, heads: int, *packed: Tensor) -> tuple[Tensor, ...]:
        ctx.places = packing.places
        padded = rows.joined([(x, packing.spread) for x in packed])
        return padded.view(*packing.mask.shape, len(packed), heads, -1).permute(2, 0, 3, 1, 4).unbind()

    @staticmethod
    @first_order
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        tables = (_rows(grad.transpose(1, 2).flatten(2).flatten(0, 1)) for grad in grads)
        return None, None, *rows.joined([(table, ctx.places) for table in tables]).chunk(len(grads), 1)


def _rows(x: Tensor) -> Tensor:
    return x if x.stride(1) == 1 and x.stride(0) >= x.shape[1] else x.contiguous()


class Keys:
    """The keys and values, [M, H] each, of a batch of texts, ready for any number of queries."""

    def __init__(self, texts: PackedTokens, keys: Tensor, values: Tensor, heads: int) -> None:
        self._texts, self._keys, self._values, self._heads = texts, keys, values, heads
        self._padded: tuple[Tensor, ...] = ()  # `cached_property` has one lock for all, which a fork could leave taken.

    def attend(self, own: PackedTokens, queries: Tensor, dropout: float) -> Tensor:
        """[R, H]. Text b of `own` reads text b of the keys."""
        inputs, scale = (queries, self._keys, self._values), (queries.shape[1] // self._heads) ** -0.5
        if (out := _attend_flat(own, self._texts, inputs, self._heads, dropout, scale, False)) is not None:
            return out
        self._padded = self._padded or _Pad.apply(self._texts, self._heads, self._keys, self._values)
        padded = *_Pad.apply(own, self._heads, queries), *self._padded
        return _attend_padded(own, padded, self._texts.mask, dropout, scale)


def self_attention(
    texts: PackedTokens, inputs: tuple[Tensor, ...], heads: int, dropout: float, scale: float, causal: bool = False
) -> Tensor:
    """`inputs` are the queries, keys and values. They and the result are [M, H]."""
    inputs = tuple(map(_rows, inputs))
    if (out := _attend_flat(texts, texts, inputs, heads, dropout, scale, causal)) is not None:
        return out
    return _attend_padded(texts, _Pad.apply(texts, heads, *inputs), None if causal else texts.mask, dropout, scale)


def _attend_flat(
    own: PackedTokens,
    read: PackedTokens,
    inputs: tuple[Tensor, ...],
    heads: int,
    dropout: float,
    scale: float,
    causal: bool,
) -> Tensor | None:
    """None if no kernel takes these inputs without padding."""
    queries, offsets = inputs[0], (own.offsets, read.offsets)
    if ragged.can_attend(queries, heads, read.longest):
        return ragged.attend(inputs, offsets, heads, scale, causal, rows.Masks.draw(dropout, queries.device))
    if flash.can_attend(queries, heads):
        return flash.attend(inputs, offsets, (own.longest, read.longest), heads, scale, causal, dropout)
    return None


def _attend_padded(
    own: PackedTokens, inputs: tuple[Tensor, ...], seen: Tensor | None, dropout: float, scale: float
) -> Tensor:
    """Without `seen`, a query reads the keys up to itself, which are never padding."""
    (queries, keys, values), mask = inputs, None if seen is None else seen[:, None, None, :]
    if dropout and queries.device.type in _FUSED_WITHOUT_DROPOUT:
        scores = scale * queries @ keys.mT
        mask = torch.ones_like(scores, dtype=torch.bool).tril() if mask is None else mask
        out = torch.nn.functional.dropout(scores.masked_fill(~mask, -torch.inf).softmax(3), dropout) @ values
    else:
        out = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, mask, dropout, is_causal=seen is None, scale=scale
        )
    return own.unpad(out.transpose(1, 2)).flatten(1)


def _packed_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: PackedTokens,
    scaling: float,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """[1, heads, M, size] each, to [1, M, heads, size]."""
    if sliding_window is not None:  # The short trial at load would not show the difference.
        raise ValueError("packed attention has no sliding window")
    heads = query.shape[1]
    inputs = tuple(x.squeeze(0).transpose(0, 1).flatten(1).to(value.dtype) for x in (query, key, value))
    return self_attention(packing, inputs, heads, dropout, scaling).unflatten(1, (heads, -1))[None], None


@cache
def offer_to_transformers() -> None:
    """Under the name `PACKED_ATTENTION`."""
    from transformers import AttentionInterface

    AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
