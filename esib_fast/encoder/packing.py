"""A batch as one flat row of tokens, and the fillers that bring it to a fixed size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from esib_fast.runtime.transfer import extended, host_tensor, offsets_of, send


@dataclass(frozen=True)
class PackedShape:
    """The fixed size of a flat row: it holds `texts` texts, none longer than `longest`.

    A smaller batch is followed by fillers, which are texts like any other but count for nothing in a loss. So no text
    is empty and no token is outside a text, and attention needs no special case.
    """

    texts: int
    later_tokens: int
    """Of all texts, leaving out the first of each. A batch of fewer texts thus always has tokens for its fillers."""
    longest: int

    @staticmethod
    def fillers_needed(later_tokens: int, longest: int) -> int:
        """So many beyond the batch's own texts can take up the tokens that any batch leaves over."""
        return -(-later_tokens // (longest - 1))

    def filled(self, lengths: np.ndarray) -> np.ndarray:
        """These lengths, then those of the fillers."""
        fillers, spare = self.texts - len(lengths), self.later_tokens - (int(lengths.sum()) - len(lengths))
        return np.concatenate([lengths, 1 + (spare + np.arange(fillers)) // fillers])


@dataclass(frozen=True)
class PackedTokens:
    """B texts of M tokens in all, none with more than S."""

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
    def build(texts: Sequence[Sequence[int]], device: torch.device, shape: PackedShape | None = None) -> PackedTokens:
        """Fillers repeat the batch's first token."""
        ids, lengths = np.fromiter(chain.from_iterable(texts), np.int32), np.array([len(text) for text in texts])
        if shape is None:
            return send(PackedTokens.on_host(ids, lengths, lengths.max()), device)
        lengths = shape.filled(lengths)
        return send(PackedTokens.on_host(extended(ids, lengths.sum(), ids[0]), lengths, shape.longest), device)

    @staticmethod
    def on_host(ids: np.ndarray, lengths: np.ndarray, longest: int) -> PackedTokens:
        offsets, columns = offsets_of(lengths), np.arange(longest)
        mask = columns < lengths[:, None]
        places = np.flatnonzero(mask)
        spread = (offsets[:-1, None] + columns * mask).ravel()
        return PackedTokens(*map(host_tensor, (ids, places % longest, offsets, spread, places, mask)))

    @property
    def longest(self) -> int:
        return self.mask.shape[1]

    def pad(self, packed: Tensor) -> Tensor:
        """[M, ...] to [B, S, ...]."""
        return packed.index_select(0, self.spread).unflatten(0, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)
