"""A batch as one flat row of tokens, and the attention function that keeps its texts apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from esib_fast.ops import rows
from esib_fast.ops.transfer import offsets_of, upload

PACKED_ATTENTION = "esib_fast_packed"


@dataclass(frozen=True)
class PackedTokens:
    """B texts of M tokens in all, the longest with S."""

    ids: Tensor
    """[M]"""
    positions: Tensor
    """[M]: from 0 in each text."""
    offsets: Tensor
    """[B + 1]"""
    spread: Tensor
    """[B * S]: the token at each place of the padded batch. Padding repeats the text's first token."""
    places: Tensor
    """[M]: the inverse."""
    mask: Tensor
    """[B, S]: true where real."""

    @staticmethod
    def build(texts: Sequence[Sequence[int]], device: torch.device) -> PackedTokens:
        lengths = np.array([len(text) for text in texts])
        offsets, columns = offsets_of(lengths), np.arange(lengths.max())
        mask = columns < lengths[:, None]
        places = np.flatnonzero(mask)
        ids = np.fromiter(chain.from_iterable(texts), np.int32)
        spread = (offsets[:-1, None] + columns * mask).ravel()
        *vectors, flags = upload([ids, places % len(columns), offsets, spread, places, mask.ravel()], device)
        return PackedTokens(*vectors, mask=flags.view(mask.shape).bool())  # type: ignore[misc]

    def pad(self, packed: Tensor) -> Tensor:
        """[M, ...] to [B, S, ...]."""
        return packed.index_select(0, self.spread).unflatten(0, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)


def padded_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, dropout: float, scale: float) -> Tensor:
    """On [B, heads, length, size] each. `mask` is true where a query may see a key."""
    if dropout and query.is_cpu:  # Torch has no fused kernel for this case, and its dropout is the slowest part.
        scores = ((query * scale) @ key.mT).masked_fill_(~mask, -torch.inf)
        return rows.dropout(scores.softmax(-1), dropout) @ value
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)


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
    """[1, heads, M, size] each, to [1, M, heads, size]. Only here is the batch padded."""
    if sliding_window is not None:  # The short trial at load would not show the difference.
        raise ValueError("packed attention has no sliding window")
    query, key, value = (packing.pad(x.squeeze(0).transpose(0, 1)).transpose(1, 2) for x in (query, key, value))
    out = padded_attention(query, key, value, packing.mask[:, None, None, :], dropout, scaling)
    return packing.unpad(out.transpose(1, 2))[None], None


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
