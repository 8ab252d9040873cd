"""Building the input rows of a matmul: gather, concatenate and drop out in one pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from esib_fast.ops import kernels
from esib_fast.ops.autograd import first_order
from esib_fast.runtime.devices import is_native
from esib_fast.runtime.memory import empty

Part = tuple[Tensor, Tensor | None]
"""A table and the int32 rows to take from it; None takes all in order."""


def _seeds(device: torch.device, *shape: int) -> Tensor:
    """Apple's generator draws 32-bit integers."""
    return torch.randint(2**31 - 1 if device.type == "mps" else 2**62, shape, device=device)


@dataclass(frozen=True)
class Masks:
    """All the dropout masks of one forward pass. A mask is a function of the seed, a site and a row's number there."""

    seed: Tensor | None = None
    p: float = 0.0

    @staticmethod
    def draw(p: float, device: torch.device) -> Masks:
        """Takes the seed from torch's generator for that device."""
        return Masks(_seeds(device, 1), p) if p > 0 else Masks()

    @staticmethod
    def draw_many(count: int, p: float, device: torch.device) -> list[Masks]:
        """All seeds come from one operator."""
        if p == 0:
            return [Masks()] * count
        return [Masks(seed, p) for seed in _seeds(device, count, 1)]

    def gather(self, out: Tensor, parts: Sequence[Part], site: int = 0, first_row: int = 0) -> Tensor:
        """out = dropout([table[rows] for each part, side by side])."""
        tables, indices = zip(*parts, strict=True)
        kernels.gather(out, tables, indices, self.seed, self.p, site, first_row)
        return out

    def scatter(self, grad: Tensor, parts: Sequence[Part], site: int = 0, first_row: int = 0) -> None:
        """The gradient of `gather`, added to the parts' tables, which are float32."""
        tables, indices = zip(*parts, strict=True)
        kernels.scatter(tables, grad, indices, self.seed, self.p, site, first_row)


def joined(parts: Sequence[Part]) -> Tensor:
    """[table[rows] for each part, side by side], without gradient."""
    table, index = parts[0]
    out = empty(table, len(table if index is None else index), sum(part.shape[1] for part, _ in parts))
    return Masks().gather(out, parts)


class _DropRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor | None, masks: Masks, site: int) -> Tensor:
        ctx.arguments = table.shape, index, masks, site
        rows = len(table if index is None else index)
        return masks.gather(empty(table, rows, table.shape[1]), [(table, index)], site)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        shape, index, masks, site = ctx.arguments
        total = grad.new_zeros(shape, dtype=torch.float32)
        masks.scatter(grad.contiguous(), [(total, index)], site)
        return total, None, None, None


def drop_rows(table: Tensor, index: Tensor | None, masks: Masks, site: int) -> Tensor:
    """dropout(table[index]), with gradient."""
    return _DropRows.apply(table, index, masks, site)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, masks: Masks) -> Tensor:
        ctx.masks = masks
        rows = x.contiguous().view(-1, x.shape[-1])
        out = empty(x, *x.shape)
        masks.gather(out.view_as(rows), [(rows, None)])
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Dropout.apply(grad, ctx.masks), None


def dropout(x: Tensor, p: float) -> Tensor:
    """Inverted dropout. The kernel stores no mask."""
    if not p:
        return x
    return _Dropout.apply(x, Masks.draw(p, x.device)) if is_native(x.device) else torch.nn.functional.dropout(x, p)
