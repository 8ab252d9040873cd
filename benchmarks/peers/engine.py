"""What the inference engines that run an encoder have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

Texts = Sequence[list[int]]


@dataclass(frozen=True)
class Engine:
    name: str
    encode: Callable[[Sequence[Texts]], list[torch.Tensor]]
    """Takes batches, which it may work on side by side, and gives each text's states."""
    encode_one: Callable[[list[int]], torch.Tensor]
    """On all threads."""

    @staticmethod
    def of(name: str, encode: Callable[[Texts], Sequence[torch.Tensor]]) -> "Engine":
        """One that takes a batch at a time."""
        return Engine(name, lambda batches: [x for one in batches for x in encode(one)], lambda text: encode([text])[0])


def padded(texts: Texts, first_position: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ids, the mask and positions."""
    lengths = np.array([len(text) for text in texts])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int32)
    ids[mask] = np.concatenate(texts)
    return ids, mask, (mask.cumsum(1) - 1 + first_position).astype(np.int32)


def unpadded(states: np.ndarray, texts: Texts) -> list[torch.Tensor]:
    return [torch.from_numpy(own[: len(text)]) for own, text in zip(states, texts, strict=True)]
