"""The wave schedule of a batch of target trees, built on the host and sent to the device in one transfer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from esib_fast.decoders.tree.schedule_padding import padded_schedule, schedule_sizes
from esib_fast.runtime import extension
from esib_fast.runtime.transfer import host_tensor, send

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
    positions: Tensor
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
    weights: Tensor
    """[rows], float32: each row's share in a mean over the nodes, which is 0 for padding."""

    @staticmethod
    def sizes(targets: Sequence[Target], slots: np.ndarray, operators: int, constants: int) -> dict[str, int]:
        """All that the shapes of a schedule depend on."""
        return schedule_sizes(extension.native.tree_schedule(targets, slots, operators, constants), slots)

    @staticmethod
    def build(
        targets: Sequence[Target],
        slots: np.ndarray,
        operators: int,
        constants: int,
        device: torch.device,
        size_class: Mapping[str, int] | None = None,
    ) -> Schedule:
        """`slots` [B, N] is false where a problem lacks a slot. A `size_class` has each of the `sizes` or more."""
        vectors: dict[str, np.ndarray] = extension.native.tree_schedule(targets, slots, operators, constants)
        nodes, longest = len(vectors["problems"]), int(vectors["positions"].max(initial=-1)) + 1
        vectors["weights"] = np.full(nodes, 1 / max(nodes, 1))
        if size_class is not None:
            vectors, longest = padded_schedule(vectors, slots, constants, size_class), size_class["longest_target"]

        def waves(name: str) -> list[slice]:
            return [slice(start, stop) for start, stop in pairwise(vectors.pop(name).tolist())]

        rows, operator_waves, merges = waves("row_waves"), waves("operator_waves"), waves("merge_waves")
        tensors = {name: host_tensor(vector) for name, vector in vectors.items()}
        return send(Schedule(rows, operator_waves, merges, longest, **tensors), device)
