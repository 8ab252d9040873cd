"""Moves host data to the device without waiting for it."""

from collections.abc import Sequence

import numpy as np
import torch


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Torch's pinned allocator reuses a staging buffer only after the copy from it has finished."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def upload(vectors: Sequence[np.ndarray], device: torch.device) -> tuple[torch.Tensor, ...]:
    """The vectors as int32 tensors, in one transfer."""
    joined = torch.from_numpy(np.concatenate(vectors, dtype=np.int32))
    return to_device(joined, device).split([len(vector) for vector in vectors])


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each entry of a ragged list starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
