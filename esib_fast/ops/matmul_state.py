"""All that a linear layer depends on beside its input, its weights and torch's own modes. Each thread has its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from torch import Tensor

if TYPE_CHECKING:
    from esib_fast.ops.repeats import RepeatedMaps

Rounding = Literal["bfloat16", "int16", "int8"]


@dataclass(frozen=True)
class MatmulState:
    native: bool | None = None
    """Whether the CPU's float32 matmuls are the extension's. None leaves that to the processor's features."""
    rounding: Rounding | None = None
    """What the factors of native matmuls with many rows are rounded to."""
    copies: Mapping[tuple[int, ...], Tensor] = field(default_factory=dict)
    """The working copy of each stack of weights, by their `id`s."""
    repeats: RepeatedMaps | None = None
    """Collects the gradients of maps that are applied many times."""

    def copy_of(self, *stack: Tensor) -> Tensor | None:
        return self.copies.get(tuple(map(id, stack))) if self.copies else None

    def working(self, weight: Tensor) -> Tensor:
        return self.copies.get((id(weight),), weight)


_DEFAULT = MatmulState()
_state = ContextVar("matmul_state", default=_DEFAULT)
current = _state.get


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    token = _state.set(replace(current(), **fields))
    try:
        yield
    finally:
        _state.reset(token)
