"""A batch as one flat row of tokens."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from esib_fast.ops.transfer import offsets_of, upload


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
