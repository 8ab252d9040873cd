"""Beam search over trees, for all problems at once. The same driver serves every device.

A hypothesis is a prefix s_1 … s_t of a tree, and its score is Σ_i ln p(s_i | s_1 … s_(i−1)). It is a row of the arena,
which holds the [goal; context] of the node that it must write next, [2d]. A round gives the newest rows their logits,
[rows, O] and [rows, C + N], lets the arena choose the continuations that can still change the result, and makes those
the next rows. After an operator the next node is its left child. After a leaf it is the right child of the nearest
operator that lacks one, whose finished left subtree is merged first. `waves.py` and `forcing.py` have the formulas.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from esib_fast.decoders.arena import Beam, Hypothesis, SearchResult, free_rows, grown
from esib_fast.decoders.tree.arena import Round, TreeArena
from esib_fast.decoders.tree.grammar import Roles
from esib_fast.decoders.tree.inputs import Encoded
from esib_fast.decoders.tree.search_weights import SearchWeights
from esib_fast.ops import attention, kernels
from esib_fast.ops.rows import Masks, joined
from esib_fast.runtime.memory import empty
from esib_fast.runtime.transfer import upload

_SQUARES_A_ROW = 12  # A row meets about so many d × d matrices.
_ROUND_SECONDS = 5e-4


class SearchNetwork:
    """The float side of a search. Whatever does not depend on a hypothesis is computed once, here."""

    def __init__(self, w: SearchWeights, encoded: Encoded) -> None:
        self.w, self.encoded = w, encoded
        self.d, self.keys = encoded.root.shape[1], w.attention_key(encoded.tokens)

        self.leaf_offsets, rows, places = upload(encoded.leaf_layout(len(w.constants)), encoded.root.device)
        leaves = torch.cat([w.constants, encoded.numbers])
        self.leaves, self.leaf_keys = leaves.index_select(0, rows), w.leaf_key(leaves).index_select(0, rows)
        mask = pad(encoded.number_mask, (len(w.constants), 0), value=True)
        self.leaf_mask, self.most_leaves = mask.flatten().index_select(0, places), mask.shape[1]

    def root_goals(self, capacity: int, copies: int = 1) -> None:
        """The first rows: `copies` for each problem."""
        halves = self.w.left_goal(self.encoded.root)
        if copies > 1:
            halves = halves.repeat_interleave(copies, 0)
        self.states = empty(halves, capacity, 2 * self.d)  # [goal; context] of each row
        self.inputs = empty(halves, capacity, 2 * self.d)  # [left sibling, of a right child; raw goal]
        kernels.gate(self.states[: len(halves), : self.d], halves, None, None)

    def child_goals(self, new: Round) -> None:
        w, d, rows, lefts = self.w, self.d, new.rows, new.lefts
        self.states, self.inputs = (grown(x, rows.start, rows.stop) for x in (self.states, self.inputs))
        parents = joined([(self.states, new.parents)])
        halves, raw = empty(parents, *parents.shape), self.inputs[rows, d:]
        of_lefts, of_rights, rights = halves[:lefts], halves[lefts:], slice(rows.start + lefts, rows.stop)
        has_rights = rights.start < rights.stop
        if lefts:
            w.left_child(parents[:lefts], out=of_lefts)
        if has_rights:
            w.right_child(parents[lefts:], out=of_rights)
        kernels.gate(raw, halves, w.child_shares, new.child_gates)
        if lefts:
            w.left_goal(raw[:lefts], out=of_lefts)
        if has_rights:
            self._left_siblings(self.inputs[rights, :d], new)
            w.right_goal(self.inputs[rights], out=of_rights)
        kernels.gate(self.states[rows, :d], halves, None, None)

    def _left_siblings(self, out: Tensor, new: Round) -> None:
        Masks().gather(out, [(self.leaves, new.leaves)])
        for operands, operators in new.merges:
            merged = out[: len(operands)]
            pairs = joined([(self.inputs[:, : self.d], operands), (merged, None)])
            kernels.gate(merged, self.w.merge(pairs), self.w.merge_shares, operators)

    def logits(self, rows: slice, problems: Tensor) -> tuple[Tensor, Tensor]:
        """Of the operators and of the leaves, at rows whose goals are known."""
        w, encoded, states = self.w, self.encoded, self.states[rows]
        groups = problems, encoded.token_offsets
        queries = w.attention_query(states[:, : self.d])
        scores = attention.scores(queries, self.keys, w.attention_score, *groups, encoded.longest)
        kernels.pool(states[:, self.d :], torch.empty_like(scores), scores, encoded.tokens, *groups)
        queries = w.leaf_query(states)
        leaves = attention.scores(queries, self.leaf_keys, w.leaf_score, problems, self.leaf_offsets, self.most_leaves)
        return w.operator_head(states).float(), leaves


def search(w: SearchWeights, encoded: Encoded, beam: Beam, roles: Roles) -> SearchResult[Hypothesis]:
    if not len(encoded.root):
        return SearchResult([], 0, 0)
    network = SearchNetwork(w, encoded)
    arena = TreeArena(
        network.leaf_offsets,
        network.leaf_mask,
        beam,
        operators=w.operators,
        leaves=network.most_leaves,
        roles=roles,
    )
    free = free_rows(w.constants, _SQUARES_A_ROW * network.d**2, _ROUND_SECONDS)
    network.root_goals(arena.capacity)
    while True:
        arena.offer(*network.logits(arena.rows, arena.problems))
        if (new := arena.next_round(free)) is None:
            return arena.result()
        network.child_goals(new)
