"""Pads a wave schedule to fixed sizes, so that every batch of a size class runs the same operators.

Each wave grows by itself. A padding operator reads row 0, its children belong to problem 0, and a padding merge reads
subtree 0, so all that they compute is finite. No real row reads them and they weigh nothing, so their gradient is 0.
"""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from esib_fast.runtime.transfer import extended, offsets_of

Vectors = dict[str, np.ndarray]
"""The fields of `csrc/tree/schedule.h`, and the rows' `weights`."""

_OPERATORS, _MERGES = "operators_at_depth_{}", "merges_of_wave_{}"


def _wave_sizes(offsets: np.ndarray) -> list[int]:
    return [size for size in (offsets[1:] - offsets[:-1]).tolist() if size]


def schedule_sizes(vectors: Vectors, slots: np.ndarray) -> dict[str, int]:
    """`slots` [B, N] has no gaps."""
    sizes = {
        "problems": len(slots),
        "numbers": int(slots.sum()),
        "slots": slots.shape[1],
        "longest_target": int(vectors["positions"].max()) + 1,
        "leaves": len(vectors["leaves"]),
        "means": len(vectors["mean_offsets"]) - 1,
        "mean_members": len(vectors["mean_members"]),
    }
    for name, waves in (_OPERATORS, "operator_waves"), (_MERGES, "merge_waves"):
        sizes |= {name.format(wave): size for wave, size in enumerate(_wave_sizes(vectors[waves]))}
    return sizes


class _Segments:
    """A list made of segments, each of which grows to its own capacity. Segments that the list lacks are empty."""

    def __init__(self, sizes: list[int], capacities: list[int]) -> None:
        self.offsets, used = offsets_of(np.array(capacities, int)), np.array(sizes, int)
        shifts = self.offsets[: len(used)] - offsets_of(used)[:-1]
        self.places = np.arange(sum(sizes)) + np.repeat(shifts, used)
        """Where each entry of the list comes to lie."""

    def spread(self, values: np.ndarray) -> np.ndarray:
        """With zeros in between."""
        result = np.zeros((self.offsets[-1], *values.shape[1:]), values.dtype)
        result[self.places] = values
        return result


def _left_and_right(operators: list[int]) -> list[int]:
    return [size for size in operators for _ in range(2)]


def padded_schedule(vectors: Vectors, slots: np.ndarray, constants: int, size_class: Mapping[str, int]) -> Vectors:
    """`slots` has the class's width already. The table of subtrees has room for the class's numbers and means."""

    def capacities(name: str) -> list[int]:
        return list(takewhile(bool, (size_class.get(name.format(wave), 0) for wave in count())))

    own_operators, own_merges = _wave_sizes(vectors["operator_waves"]), _wave_sizes(vectors["merge_waves"])
    operator_room, merge_room, problems = capacities(_OPERATORS), capacities(_MERGES), size_class["problems"]
    means, members = size_class.get("means", 0), size_class.get("mean_members", 0)
    operators, merges = _Segments(own_operators, operator_room), _Segments(own_merges, merge_room)
    row_room = [problems, *_left_and_right(operator_room)]
    rows = _Segments([len(slots), *_left_and_right(own_operators)], row_room)
    subtrees = _Segments(
        [constants + int(slots.sum()), len(vectors["mean_offsets"]) - 1, *own_merges],
        [constants + size_class["numbers"], means + 1 if means else 0, *merge_room],
    )

    nodes, total = len(rows.places), rows.offsets[-1]
    is_right = np.repeat([segment > 0 and segment % 2 == 0 for segment in range(len(row_room))], row_room)
    weights, gold = rows.spread(vectors["weights"]), rows.spread(vectors["gold"].reshape(nodes, -1))
    gold[weights == 0, 0] = 1  # Any symbol whose probability is not 0.
    # The last mean is a spare one, which takes the members that are left over.
    mean_offsets = np.r_[extended(vectors["mean_offsets"], means + 1, len(vectors["mean_members"])), members]
    return {
        "row_waves": np.r_[0, rows.offsets[1::2]],
        "operator_waves": np.r_[operators.offsets, operators.offsets[-1]],
        "merge_waves": merges.offsets,
        "problems": rows.spread(vectors["problems"]),
        "positions": rows.spread(vectors["positions"]),
        "gold": gold.ravel(),
        "weights": weights,
        "problem_offsets": extended(vectors["problem_offsets"], problems + 1, nodes),
        "problem_rows": extended(rows.places[vectors["problem_rows"]], total),
        "left_rows": np.flatnonzero(~is_right),
        "right_rows": np.flatnonzero(is_right),
        "operator_rows": operators.spread(rows.places[vectors["operator_rows"]]),
        "operators": operators.spread(vectors["operators"]),
        "siblings": operators.spread(subtrees.places[vectors["siblings"]]),
        "merge_operators": merges.spread(vectors["merge_operators"]),
        "merge_lefts": merges.spread(subtrees.places[vectors["merge_lefts"]]),
        "merge_rights": merges.spread(subtrees.places[vectors["merge_rights"]]),
        "mean_offsets": mean_offsets if means else vectors["mean_offsets"],
        "mean_members": extended(vectors["mean_members"], members),
        "leaf_offsets": offsets_of(rows.spread(np.diff(vectors["leaf_offsets"]))),
        "leaves": extended(vectors["leaves"], size_class["leaves"]),
    }
