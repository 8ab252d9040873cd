"""The integer state of a search over trees. `csrc/tree/arena.h` explains it."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from esib_fast.decoders.arena import Arena, Beam
from esib_fast.decoders.tree.grammar import Roles
from esib_fast.ops import kernels
from esib_fast.runtime import extension
from esib_fast.runtime.transfer import to_device


@dataclass(frozen=True)
class Round:
    """The rows that a round adds: left children, then right children by falling number of merges."""

    rows: slice
    lefts: int
    parents: Tensor
    child_gates: Tensor
    leaves: Tensor
    """For each right child, the leaf that ended its left sibling."""
    merges: list[tuple[Tensor, Tensor]]
    """For each step of merging, which involves the first right children: the left operands' rows, and the operators."""


class TreeArena(Arena):
    """`leaf_offsets` [B + 1] and `leaf_mask` give each problem's leaves, at most `leaves`."""

    def __init__(
        self, leaf_offsets: Tensor, leaf_mask: Tensor, beam: Beam, *, operators: int, leaves: int, roles: Roles = ()
    ) -> None:
        problems, fields = len(leaf_offsets) - 1, extension.native.TREE_NODE_FIELDS
        offers, kinds = min(beam.beam_size, operators + leaves), 2 + beam.max_length // 2
        super().__init__(problems, leaf_offsets.device, beam, node_fields=fields, offers=offers, kinds=kinds)
        (self._leaf_offsets, self._leaf_mask), self._operators = self._at_home(leaf_offsets, leaf_mask), operators
        self._roles = to_device(torch.tensor(roles, dtype=torch.int32), self._home) if roles else None

    def offer(self, operator_logits: Tensor, leaf_logits: Tensor) -> None:
        """Records what may follow each of the newest rows."""
        logits, leaves = self._at_home(operator_logits, leaf_logits), (self._leaf_offsets, self._leaf_mask, self._roles)
        kernels.tree_offers([*self._tables.values()], *logits, *leaves, self.rows.start, self._beam.max_length)

    def next_round(self, free_rows: int = 0) -> Round | None:
        """Adds rows for the best hypotheses of each open problem. None once all problems are solved."""
        if (selected := self._select(kernels.tree_select, free_rows, self._operators)) is None:
            return None
        chosen, tickets, (lefts, *by_merges) = selected
        rights, *merging = reversed(list(accumulate(reversed(by_merges))))
        merging = [count for count in merging if count]
        plan = chosen.new_empty(3 + 2 * len(merging), lefts + rights)
        selection = chosen, tickets, self._counts, self._leaf_offsets
        kernels.tree_append(
            [*self._tables.values()], plan, *selection, self.rows.start, self._operators, self._beam.max_length
        )
        plan = self._on_device(plan)
        merges = [
            (plan[3 + 2 * step, lefts : lefts + count], plan[4 + 2 * step, lefts : lefts + count])
            for step, count in enumerate(merging)
        ]
        return Round(self.rows, lefts, plan[0], plan[1], plan[2, lefts:], merges)


class Lanes(TreeArena):
    """Beams of one, `count` for each problem. The kernels take every lane for a problem, and so does `problems`.

    `has_leaf` [B, C + N] is false where a problem lacks a slot.
    """

    def __init__(self, has_leaf: Tensor, count: int, beam: Beam, *, operators: int, roles: Roles = ()) -> None:
        self._count, self._width = count, has_leaf.shape[1]
        offsets = self._width * torch.arange(len(has_leaf) * count + 1, dtype=torch.int32, device=has_leaf.device)
        mask = has_leaf.repeat_interleave(count, 0).flatten()
        super().__init__(offsets, mask, beam, operators=operators, leaves=self._width, roles=roles)

    def taken(self) -> Tensor:
        """[rows, 1], after `offer`: the symbol with which each of the newest rows goes on; 0 where it has none."""
        return self._on_device(self._tables["offer_symbols"][self.rows].clamp(min=0).long())

    def rescore(self, scores: Tensor) -> None:
        """Gives those symbols' prefixes other scores. A beam of one has no choice left that they could change."""
        self._tables["offer_scores"][self.rows, 0].copy_(scores)

    def shared_leaves(self, leaves: Tensor, leaf_offsets: Tensor) -> Tensor:
        """A round's `leaves`, as entries of a ragged list that has each problem's leaves once."""
        return leaf_offsets.index_select(0, leaves // (self._count * self._width)) + leaves % self._width

    def _problem_of(self, beam: int) -> int:
        return beam // self._count
