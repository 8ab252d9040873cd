"""What the tree decoder reads: a batch of encoded problems without padding, and its weights in one float type."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from esib_fast.decoders.arguments import check_padded
from esib_fast.runtime.memory import draw_normal, empty
from esib_fast.runtime.transfer import offsets_of, to_device


class Weights(NamedTuple):
    """A gate's two matrices are stacked, tanh half first. The two score vectors stay float32."""

    constants: Tensor  # [C, d]
    operators: Tensor  # [O, e]
    left_goal: Tensor  # [2d, d]
    left_goal_bias: Tensor
    right_goal: Tensor  # [2d, 2d], on [sibling; raw goal]
    right_goal_bias: Tensor
    attention_query: Tensor  # [d, d]
    attention_key: Tensor  # [d, d]
    attention_bias: Tensor
    attention_score: Tensor  # [d]
    operator_head: Tensor  # [O, 2d]
    operator_bias: Tensor
    leaf_query: Tensor  # [d, 2d]
    leaf_key: Tensor  # [d, d]
    leaf_bias: Tensor
    leaf_score: Tensor  # [d]
    child_goals: Tensor  # [4d, 2d + e]: the left child's gate, then the right one's, on [goal; context; operator]
    child_goals_bias: Tensor
    merge: Tensor  # [2d, e + 2d], on [operator; left; right]
    merge_bias: Tensor


def initial_weights(d: int, e: int, operators: int, constants: int) -> Weights:
    """Embeddings are N(0, 1); the rest is uniform on ±1/√fan-in, that of the whole matrix where one is split."""

    def uniform(fan_in: int, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=torch.float32).uniform_(-(fan_in**-0.5), fan_in**-0.5)

    def normal(*shape: int) -> Tensor:
        return draw_normal(torch.empty(shape, dtype=torch.float32))

    return Weights(
        constants=normal(constants, d),
        operators=normal(operators, e),
        left_goal=uniform(d, 2 * d, d),
        left_goal_bias=uniform(d, 2 * d),
        right_goal=uniform(2 * d, 2 * d, 2 * d),
        right_goal_bias=uniform(2 * d, 2 * d),
        attention_query=uniform(2 * d, d, d),
        attention_key=uniform(2 * d, d, d),
        attention_bias=uniform(2 * d, d),
        attention_score=uniform(d, d),
        operator_head=uniform(2 * d, operators, 2 * d),
        operator_bias=uniform(2 * d, operators),
        leaf_query=uniform(3 * d, d, 2 * d),
        leaf_key=uniform(3 * d, d, d),
        leaf_bias=uniform(3 * d, d),
        leaf_score=uniform(d, d),
        child_goals=uniform(2 * d + e, 4 * d, 2 * d + e),
        child_goals_bias=uniform(2 * d + e, 4 * d),
        merge=uniform(e + 2 * d, 2 * d, e + 2 * d),
        merge_bias=uniform(e + 2 * d, 2 * d),
    )


def slot_counts(slots: np.ndarray) -> np.ndarray:
    """How many slots of each problem there are up to its last real one."""
    return (slots * np.arange(1, slots.shape[1] + 1)).max(axis=1, initial=0)


@dataclass(frozen=True)
class Encoded:
    root: Tensor
    """[B, d]"""
    tokens: Tensor
    """[M, d]: the problems' tokens, end to end."""
    token_offsets: Tensor
    """[B + 1], int32"""
    longest: int
    """No problem has more tokens."""
    numbers: Tensor
    """[Q, d]: the first `slot_counts(slots)` slots of each problem, end to end."""
    number_mask: Tensor
    """[B, N], on the device: true for a real slot."""
    slots: np.ndarray
    """[B, N]: what the host knows of `number_mask`; false only where that is."""
    has_gaps: bool = True
    """Whether `numbers` may hold a slot that is not real."""
    padding: Tensor | None = None
    """[B, S]: true where a padded batch had no token. It is ours, so the caller may refill the mask."""

    def to(self, dtype: torch.dtype) -> Encoded:
        root, tokens, numbers = (x.to(dtype).contiguous() for x in (self.root, self.tokens, self.numbers))
        return replace(self, root=root, tokens=tokens, numbers=numbers)

    @staticmethod
    def from_padded(root: Tensor, tokens: Tensor, token_mask: Tensor, numbers: Tensor, number_mask: Tensor) -> Encoded:
        """Padding is dropped where a mask is on the CPU. Reading one from a GPU would wait, so there it is zeroed."""
        check_padded(root=root, tokens=tokens, token_mask=token_mask, numbers=numbers, number_mask=number_mask)
        device = root.device
        token_mask, number_mask = token_mask.bool(), number_mask.bool()

        real, padding = token_mask.flatten(), ~token_mask
        order = torch.argsort(padding.flatten().to(torch.uint8), stable=True)
        if real.is_cpu:
            if not token_mask.any(1).all():
                raise ValueError(f"token_mask leaves problem {int(token_mask.any(1).int().argmin())} without tokens")
            order = order[: int(real.sum())]
        out = None if tokens.requires_grad else empty(tokens, len(order), tokens.shape[2])
        packed = torch.index_select(tokens.flatten(0, 1), 0, to_device(order, device), out=out)
        if not real.is_cpu:
            packed = packed.masked_fill(~real[order, None], 0)
        offsets = torch.nn.functional.pad(token_mask.sum(1).cumsum(0), (1, 0)).int()

        slots = number_mask.numpy() if number_mask.is_cpu else np.ones(number_mask.shape, dtype=bool)
        kept = np.flatnonzero(np.arange(slots.shape[1]) < slot_counts(slots)[:, None])
        has_gaps = not number_mask.is_cpu or len(kept) > int(slots.sum())
        if number_mask.device != device:  # If it is pinned, a GPU reads it only later.
            number_mask = number_mask.clone()
        offsets, number_mask = to_device(offsets, device), to_device(number_mask, device)
        if has_gaps:
            numbers = numbers.masked_fill(~number_mask[..., None], 0)
        numbers = numbers.flatten(0, 1).index_select(0, to_device(torch.from_numpy(kept), device))
        return Encoded(root, packed, offsets, tokens.shape[1], numbers, number_mask, slots, has_gaps, padding)

    def leaf_layout(self, constants: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each problem's leaves, constants first, as a ragged list.

        Returns its offsets, each leaf's row in [constants; numbers], and its place in a flat [B, C + N] matrix.
        """
        counts = slot_counts(self.slots)
        columns = np.arange(constants + self.slots.shape[1])
        present = columns < constants + counts[:, None]
        rows = np.where(columns < constants, columns, offsets_of(counts)[:-1, None] + columns)
        return offsets_of(constants + counts), rows[present], np.flatnonzero(present)
