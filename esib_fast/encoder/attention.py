"""Attention that keeps the texts of a flat row apart. The CPU pads nothing; a GPU pads here and nowhere else."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from esib_fast.encoder.packing import PackedTokens
from esib_fast.ops import ragged, rows
from esib_fast.ops.autograd import first_order

PACKED_ATTENTION = "esib_fast_packed"

# Not cuDNN's, which plans anew for each shape: nearly every batch has its own.
_BACK_ENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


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
        self._texts, self._heads = texts, heads
        self._is_ragged = ragged.can_attend(keys, heads, texts.mask.shape[1])
        self._inputs: tuple[Tensor, ...] = (keys, values) if self._is_ragged else _Pad.apply(texts, heads, keys, values)

    def attend(self, own: PackedTokens, queries: Tensor, dropout: float) -> Tensor:
        """[R, H]. Text b of `own` reads text b of the keys."""
        scale = (queries.shape[1] // self._heads) ** -0.5
        if self._is_ragged:
            inputs, masks = (queries, *self._inputs), rows.Masks.draw(dropout, queries.device)
            return ragged.attend(inputs, (own.offsets, self._texts.offsets), self._heads, scale, False, masks)
        padded = *_Pad.apply(own, self._heads, queries), *self._inputs
        return _attend_padded(own, padded, self._texts.mask, dropout, scale)


def self_attention(
    texts: PackedTokens, inputs: tuple[Tensor, ...], heads: int, dropout: float, scale: float, causal: bool = False
) -> Tensor:
    """`inputs` are the queries, keys and values. They and the result are [M, H]."""
    queries, keys, values = map(_rows, inputs)
    if ragged.can_attend(queries, heads, texts.mask.shape[1]):
        masks = rows.Masks.draw(dropout, queries.device)
        return ragged.attend((queries, keys, values), (texts.offsets, texts.offsets), heads, scale, causal, masks)
    padded = _Pad.apply(texts, heads, queries, keys, values)
    return _attend_padded(texts, padded, None if causal else texts.mask, dropout, scale)


def _attend_padded(
    own: PackedTokens, inputs: tuple[Tensor, ...], seen: Tensor | None, dropout: float, scale: float
) -> Tensor:
    """Without `seen`, a query reads the keys up to itself, which are never padding."""
    (queries, keys, values), mask = inputs, None if seen is None else seen[:, None, None, :]
    with sdpa_kernel(_BACK_ENDS) if queries.is_cuda else nullcontext():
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


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
