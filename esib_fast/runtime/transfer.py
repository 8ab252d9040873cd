"""Moves host data to the device without waiting for it.

Torch's pinned allocator reuses a staging buffer only after the copy from it has finished, so each transfer takes a new
one and the host may run many steps ahead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

HOST = torch.device("cpu")
T = TypeVar("T")

_ALIGNMENT = 16


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda" and tensor.is_cpu:
        # Pinning copies into the same strides, and so fails where they overlap, as after `expand`.
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def upload(vectors: Sequence[np.ndarray], device: torch.device) -> tuple[Tensor, ...]:
    """The vectors as int32 tensors, in one transfer."""
    joined = torch.from_numpy(np.concatenate(vectors, dtype=np.int32))
    return to_device(joined, device).split([len(vector) for vector in vectors])


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each entry of a ragged list starts, and where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def host_tensor(values: np.ndarray) -> Tensor:
    """Integers become int32, as the kernels take them, and floats float32."""
    dtype = {"i": np.int32, "f": np.float32, "b": np.bool_}[values.dtype.kind]
    return torch.from_numpy(np.ascontiguousarray(values, dtype))


def extended(values: np.ndarray, length: int, filler: float = 0) -> np.ndarray:
    """With `filler` after them, up to that length."""
    result = np.full(length, filler, values.dtype)
    result[: len(values)] = values
    return result


def _is_list_of_parts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_dataclass(value[0])


def _tensors(batch: Any) -> Iterator[Tensor]:
    for value in vars(batch).values():
        if isinstance(value, Tensor):
            yield value
        elif is_dataclass(value):
            yield from _tensors(value)
        elif _is_list_of_parts(value):
            for part in value:
                yield from _tensors(part)


def _with_tensors(value: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(value, Tensor):
        return next(tensors)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _with_tensors(field, tensors) for name, field in vars(value).items()})
    return [_with_tensors(part, tensors) for part in value] if _is_list_of_parts(value) else value


class Staged(Generic[T]):
    """A batch whose tensors lie in one buffer on the device, where those of the next batch can take their place.

    A batch is a dataclass. Its tensors are found in its fields, in dataclasses there, and in lists of dataclasses.
    """

    def __init__(self, batch: T, device: torch.device) -> None:
        """`batch` is on the host."""
        tensors = list(_tensors(batch))
        self._layout = [(tensor.dtype, tensor.shape) for tensor in tensors]
        starts = offsets_of(np.array([-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in tensors])).tolist()
        self._places = [slice(start, start + tensor.nbytes) for start, tensor in zip(starts, tensors, strict=False)]
        self._buffer = torch.empty(starts[-1], dtype=torch.uint8, device=device)
        parts = zip(self._places, self._layout, strict=True)
        views = (self._buffer[place].view(dtype).view(shape) for place, (dtype, shape) in parts)
        self.batch: T = _with_tensors(batch, views)
        self.load(batch)

    def load(self, batch: T) -> None:
        """In one transfer, which the device takes in order with its other work. All but the tensors stays as it was."""
        tensors = list(_tensors(batch))
        if [(tensor.dtype, tensor.shape) for tensor in tensors] != self._layout:
            raise ValueError("its batches differ in the shapes of their tensors")
        staging = torch.empty(len(self._buffer), dtype=torch.uint8, pin_memory=self._buffer.is_cuda)
        target = staging.numpy()
        for place, tensor in zip(self._places, tensors, strict=True):
            target[place] = tensor.numpy().reshape(-1).view(np.uint8)
        # Only pinned memory outlives its tensor until the copy is done.
        self._buffer.copy_(staging, non_blocking=self._buffer.is_cuda)


def send(batch: T, device: torch.device) -> T:
    """A batch that is on the host, on the device."""
    return batch if device.type == "cpu" else Staged(batch, device).batch
