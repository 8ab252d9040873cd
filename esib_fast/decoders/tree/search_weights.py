"""The decoder's weights in the form in which a search applies them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor

from esib_fast.decoders.tree.inputs import Weights
from esib_fast.ops.matmul import linear

Map = Callable[..., Tensor]
"""A linear map of rows, `map(x, out=None)`."""


def _unrounded(weight: Tensor, bias: Tensor | None = None) -> Map:
    return partial(linear, weight=weight, bias=bias)


class SearchWeights(NamedTuple):
    """Without dropout, an operator's share of a gate is one of a few vectors, so the gates' maps leave it out."""

    constants: Tensor  # [C, d]
    attention_score: Tensor
    leaf_score: Tensor
    child_shares: Tensor  # [2 O, 2d]: for a left child, then for a right one, with the bias
    merge_shares: Tensor  # [O, 2d], likewise
    operator_head: Map
    attention_key: Map
    attention_query: Map
    leaf_key: Map
    leaf_query: Map
    left_child: Map
    right_child: Map
    left_goal: Map
    right_goal: Map
    merge: Map

    @staticmethod
    def of(w: Weights, make_map: Callable[..., Map] = _unrounded) -> "SearchWeights":
        """`make_map(weight, bias=None)` makes each of the large maps. By default they read `w` where it lies."""
        (operators, e), d = w.operators.shape, w.constants.shape[1]
        shares = linear(w.operators, w.child_goals[:, 2 * d :], w.child_goals_bias)
        left_child, right_child = w.child_goals[:, : 2 * d].chunk(2)
        return SearchWeights(
            constants=w.constants,
            attention_score=w.attention_score,
            leaf_score=w.leaf_score,
            child_shares=shares.view(operators, 2, 2 * d).transpose(0, 1).reshape(-1, 2 * d),
            merge_shares=linear(w.operators, w.merge[:, :e], w.merge_bias),
            operator_head=_unrounded(w.operator_head, w.operator_bias),
            attention_key=make_map(w.attention_key, w.attention_bias),
            attention_query=make_map(w.attention_query),
            leaf_key=make_map(w.leaf_key),
            leaf_query=make_map(w.leaf_query, w.leaf_bias),
            left_child=make_map(left_child),
            right_child=make_map(right_child),
            left_goal=make_map(w.left_goal, w.left_goal_bias),
            right_goal=make_map(w.right_goal, w.right_goal_bias),
            merge=make_map(w.merge[:, e:]),
        )

    @property
    def operators(self) -> int:
        return len(self.merge_shares)
