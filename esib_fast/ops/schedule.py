"""The wave schedule of a batch of target trees, built on the host and sent to the device in one transfer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from esib_fast.ops import extension
from esib_fast.ops.transfer import upload

Target = Sequence[int | tuple[int, ...]]
"""A prefix listing. Symbols are numbered operators, constants, slots; an ambiguous leaf is a tuple of slots."""


@dataclass(frozen=True)
class Schedule:
    """`csrc/tree/schedule.h` defines the fields. Waves are slices; tensors are int32 vectors on the device."""

    row_waves: list[slice]
    operator_waves: list[slice]
    merge_waves: list[slice]
    longest: int
    problems: Tensor
    steps: Tensor
    gold: Tensor
    problem_offsets: Tensor
    problem_rows: Tensor
    left_rows: Tensor
    right_rows: Tensor
    operator_rows: Tensor
    operators: Tensor
    siblings: Tensor
    merge_operators: Tensor
    merge_lefts: Tensor
    merge_rights: Tensor
    mean_offsets: Tensor
    mean_members: Tensor
    leaf_offsets: Tensor
    leaves: Tensor

    @staticmethod
    def build(
        targets: Sequence[Target], slots: np.ndarray, operators: int, constants: int, device: torch.device
    ) -> Schedule:
        """`slots` [B, N] is false where a problem lacks a slot."""
        vectors = extension.native.tree_schedule(targets, slots, operators, constants)

        def waves(name: str) -> list[slice]:
            return [slice(start, stop) for start, stop in pairwise(vectors.pop(name).tolist())]

        return Schedule(
            waves("row_waves"),
            waves("operator_waves"),
            waves("merge_waves"),
            int(vectors["steps"].max(initial=-1)) + 1,
            **dict(zip(vectors, upload(list(vectors.values()), device), strict=True)),
        )
