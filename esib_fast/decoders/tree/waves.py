"""The two recurrences of teacher forcing, run a wave at a time over the whole batch.

Γ(x) = tanh(W x + b) ⊙ σ(W′ x + b′) is a gate, and M an operator's embedding, [e]. All other vectors are [d].

Subtrees, a wave for each height, from the leaves up:

    t = Γ_merge([M; t_left; t_right])

Goals, a wave for each depth, from the roots down. A root's raw goal q is the problem's vector, and h_j are its tokens:

    g = Γ_left(q)                               at a root or a left child
    g = Γ_right([t; q])                         at a right child, where t is the subtree of its left sibling
    c = Σ_j softmax_j(w · tanh(W_q g + k_j)) h_j    with the keys k_j = W_k h_j + b
    [q_left; q_right] = Γ_children([g; c; M])   at an operator: the raw goals of its children

Dropout acts on the input of each matmul but the keys'. Both recurrences have their own backward pass. The inputs of
all waves lie in one buffer, so each weight's gradient is one matmul rather than one for each wave. Gradients
that are summed into are float32.
"""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import torch
from torch import Tensor

from esib_fast.decoders.tree.inputs import Encoded, Weights
from esib_fast.decoders.tree.schedule import Schedule
from esib_fast.ops import attention, kernels
from esib_fast.ops.autograd import first_order
from esib_fast.ops.matmul import linear, matmul
from esib_fast.ops.rows import Masks, Part
from esib_fast.runtime.allocator import gradient_memory


class Site(IntEnum):
    """The occurrences of dropout, and what numbers the rows of each."""

    GOAL = auto()  # rows of the schedule
    QUERY = auto()  # rows
    HEADS = auto()  # rows
    LEAVES = auto()  # entries of `Schedule.leaves`
    CHILDREN = auto()  # operators
    MERGE = auto()  # merges


def _zeros(*likes: Tensor) -> list[Tensor]:
    """Cleared in one launch."""
    parts = likes[0].new_zeros(sum(map(torch.numel, likes)), dtype=torch.float32).split(list(map(torch.numel, likes)))
    return [part.view_as(like) for part, like in zip(parts, likes, strict=True)]


def _float_copy(grad: Tensor) -> Tensor:
    return grad.to(torch.float32, copy=True, memory_format=torch.contiguous_format)


def _weight_gradient(weight: Tensor, grad_outputs: Tensor, inputs: Tensor) -> Tensor:
    return matmul(grad_outputs.T, inputs, out=gradient_memory(weight))


def _softmax_backward(grad: Tensor, weights: Tensor) -> Tensor:
    return weights * (grad - (grad * weights).sum(1, keepdim=True))


def _merge_parts(schedule: Schedule, wave: slice, operators: Tensor, subtrees: Tensor) -> list[Part]:
    return [
        (operators, schedule.merge_operators[wave]),
        (subtrees, schedule.merge_lefts[wave]),
        (subtrees, schedule.merge_rights[wave]),
    ]


class _Merges(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, schedule: Schedule, masks: Masks, leaves: Tensor, operators: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        merges = len(schedule.merge_operators)
        subtrees = leaves.new_empty(len(leaves) + merges, leaves.shape[1])
        subtrees[: len(leaves)] = leaves
        inputs, halves = leaves.new_empty(merges, weight.shape[1]), leaves.new_empty(merges, weight.shape[0])
        for wave in schedule.merge_waves:
            masks.gather(inputs[wave], _merge_parts(schedule, wave, operators, subtrees), Site.MERGE, wave.start)
            linear(inputs[wave], weight, bias, out=halves[wave])
            kernels.gate(subtrees[len(leaves) :][wave], halves[wave], None, None)
        ctx.schedule, ctx.masks = schedule, masks
        ctx.save_for_backward(operators, weight, inputs, halves)
        return subtrees

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        operators, weight, inputs, halves = ctx.saved_tensors
        leaves = len(grad) - len(halves)
        grad, (grad_operators,), grad_halves = _float_copy(grad), _zeros(operators), torch.empty_like(halves)
        for wave in reversed(ctx.schedule.merge_waves):
            kernels.gate_backward(grad_halves[wave], grad[leaves:][wave], halves[wave])
            parts = _merge_parts(ctx.schedule, wave, grad_operators, grad)
            ctx.masks.scatter(matmul(grad_halves[wave], weight), parts, Site.MERGE, wave.start)
        grad_weight = _weight_gradient(weight, grad_halves, inputs)
        return None, None, grad[:leaves], grad_operators, grad_weight, grad_halves.sum(0)


def merge_subtrees(schedule: Schedule, masks: Masks, leaves: Tensor, weights: Weights) -> Tensor:
    """The schedule's table of subtrees: `leaves`, then each merge's embedding."""
    return _Merges.apply(schedule, masks, leaves, weights.operators, weights.merge, weights.merge_bias)


class _Wave(NamedTuple):
    """The nodes of one depth."""

    rows: slice
    lefts: slice
    """The roots or left children among the rows. The `rights` follow them."""
    rights: slice
    operators: slice
    """Its operators, among all operators."""
    parents: slice
    """Those of the depth above."""


def _waves(schedule: Schedule) -> list[_Wave]:
    waves = []
    parents = slice(0, 0)
    for rows, operators in zip(schedule.row_waves, schedule.operator_waves, strict=True):
        middle = rows.stop - (parents.stop - parents.start)
        waves.append(_Wave(rows, slice(rows.start, middle), slice(middle, rows.stop), operators, parents))
        parents = operators
    return waves


class _Inputs(NamedTuple):
    """What the goals depend on. The weights are named as in `Weights`."""

    root: Tensor  # [B, d]
    tokens: Tensor  # [M, d]
    keys: Tensor  # [M, d]
    subtrees: Tensor  # [leaves + merges, d]
    operators: Tensor
    left_goal: Tensor
    left_goal_bias: Tensor
    right_goal: Tensor
    right_goal_bias: Tensor
    attention_query: Tensor
    attention_score: Tensor
    child_goals: Tensor
    child_goals_bias: Tensor


class _Kept(NamedTuple):
    """What the backward pass needs, for R rows of which P are operators. An `x_` is a matmul's input after dropout."""

    x_left: Tensor  # [B + P, d]
    x_right: Tensor  # [P, 2d]
    goal_halves: Tensor  # [R, 2d]: the gate's two matmuls
    x_query: Tensor  # [R, d]
    queries: Tensor  # [R, d]
    attention: Tensor  # [R, longest text], float32: the softmax
    x_child: Tensor  # [P, 2d + e]
    child_halves: Tensor  # [P, 4d]


class _Goals(torch.autograd.Function):
    """A row's `states` are [g; c]. An operator's `raw` goals are [q_left; q_right]."""

    @staticmethod
    def forward(
        ctx: Any, schedule: Schedule, masks: Masks, offsets: Tensor, longest: int, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        given = _Inputs(*tensors)
        (problems, d), rows, inner = given.root.shape, len(schedule.problems), len(schedule.operators)
        new = given.root.new_empty
        states, raw = new(rows, 2 * d), new(inner, 2 * d)
        kept = _Kept(
            x_left=new(problems + inner, d),
            x_right=new(inner, 2 * d),
            goal_halves=new(rows, 2 * d),
            x_query=new(rows, d),
            queries=new(rows, d),
            attention=new(rows, longest, dtype=torch.float32),
            x_child=new(inner, given.child_goals.shape[1]),
            child_halves=new(inner, 4 * d),
        )

        for wave, lefts, rights, own, parents in _waves(schedule):
            if wave.start == 0:
                x = masks.gather(kept.x_left[:problems], [(given.root, None)], Site.GOAL)
            else:
                parts: list[Part] = [(given.subtrees, schedule.siblings[parents]), (raw[parents, d:], None)]
                x = masks.gather(kept.x_right[parents], parts, Site.GOAL, rights.start)
                linear(x, given.right_goal, given.right_goal_bias, out=kept.goal_halves[rights])
                x = masks.gather(kept.x_left[problems:][parents], [(raw[parents, :d], None)], Site.GOAL, lefts.start)
            linear(x, given.left_goal, given.left_goal_bias, out=kept.goal_halves[lefts])
            kernels.gate(states[wave, :d], kept.goal_halves[wave], None, None)

            groups = schedule.problems[wave], offsets
            x = masks.gather(kept.x_query[wave], [(states[wave, :d], None)], Site.QUERY, wave.start)
            queries = linear(x, given.attention_query, out=kept.queries[wave])
            scores = attention.scores(queries, given.keys, given.attention_score, *groups, longest)
            kernels.pool(states[wave, d:], kept.attention[wave], scores, given.tokens, *groups)

            if own.stop > own.start:
                parts = [(states, schedule.operator_rows[own]), (given.operators, schedule.operators[own])]
                x = masks.gather(kept.x_child[own], parts, Site.CHILDREN, own.start)
                halves = linear(x, given.child_goals, given.child_goals_bias, out=kept.child_halves[own])
                kernels.gate(raw[own].view(-1, d), halves.view(-1, 2 * d), None, None)

        ctx.schedule, ctx.masks, ctx.offsets = schedule, masks, offsets
        ctx.save_for_backward(*kept, *given)
        ctx.set_materialize_grads(False)
        return states, kept.attention

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor | None, g_attention: Tensor | None) -> tuple[Tensor | None, ...]:
        """A `g_` is the gradient of what it names."""
        schedule, masks, offsets, saved = ctx.schedule, ctx.masks, ctx.offsets, ctx.saved_tensors
        kept, given = _Kept(*saved[: len(_Kept._fields)]), _Inputs(*saved[len(_Kept._fields) :])
        d = given.root.shape[1]
        grad = _zeros(kept.goal_halves)[0] if grad is None else _float_copy(grad)
        g_root, g_subtrees, g_raw, g_operators = _zeros(given.root, given.subtrees, kept.x_right, given.operators)
        g_goal, g_child = torch.empty_like(kept.goal_halves), torch.empty_like(kept.child_halves)
        g_queries, g_scores = torch.empty_like(kept.queries), torch.empty_like(kept.attention)
        g_score_weight = torch.empty_like(kept.queries, dtype=torch.float32)

        for wave, lefts, rights, own, parents in reversed(_waves(schedule)):
            if own.stop > own.start:
                halves = kept.child_halves[own].view(-1, 2 * d)
                kernels.gate_backward(g_child[own].view(-1, 2 * d), g_raw[own].view(-1, d), halves)
                parts: list[Part] = [(grad, schedule.operator_rows[own]), (g_operators, schedule.operators[own])]
                masks.scatter(matmul(g_child[own], given.child_goals), parts, Site.CHILDREN, own.start)

            groups = schedule.problems[wave], offsets
            kernels.pool_scores_backward(g_scores[wave], grad[wave, d:], kept.attention[wave], given.tokens, *groups)
            if g_attention is not None:
                g_scores[wave] += _softmax_backward(g_attention[wave], kept.attention[wave])
            scored = kept.queries[wave], given.keys, given.attention_score
            kernels.scores_query_backward(g_queries[wave], g_score_weight[wave], g_scores[wave], *scored, *groups)
            g_query = matmul(g_queries[wave], given.attention_query)
            masks.scatter(g_query, [(grad[wave, :d], None)], Site.QUERY, wave.start)

            kernels.gate_backward(g_goal[wave], grad[wave, :d], kept.goal_halves[wave])
            g_left = g_root if wave.start == 0 else g_raw[parents, :d]
            masks.scatter(matmul(g_goal[lefts], given.left_goal), [(g_left, None)], Site.GOAL, lefts.start)
            if wave.start > 0:
                parts = [(g_subtrees, schedule.siblings[parents]), (g_raw[parents, d:], None)]
                masks.scatter(matmul(g_goal[rights], given.right_goal), parts, Site.GOAL, rights.start)

        readers = offsets, schedule.problem_offsets, schedule.problem_rows
        g_tokens, g_keys = torch.empty_like(given.tokens), torch.empty_like(given.keys)
        kernels.pool_values_backward(g_tokens, grad[:, d:], kept.attention, *readers)
        kernels.scores_key_backward(g_keys, g_scores, kept.queries, given.keys, given.attention_score, *readers)
        g_lefts, g_rights = g_goal.index_select(0, schedule.left_rows), g_goal.index_select(0, schedule.right_rows)
        grads = _Inputs(
            root=g_root,
            tokens=g_tokens,
            keys=g_keys,
            subtrees=g_subtrees,
            operators=g_operators,
            left_goal=_weight_gradient(given.left_goal, g_lefts, kept.x_left),
            left_goal_bias=g_lefts.sum(0),
            right_goal=_weight_gradient(given.right_goal, g_rights, kept.x_right),
            right_goal_bias=g_rights.sum(0),
            attention_query=_weight_gradient(given.attention_query, g_queries, kept.x_query),
            attention_score=g_score_weight.sum(0),
            child_goals=_weight_gradient(given.child_goals, g_child, kept.x_child),
            child_goals_bias=g_child.sum(0),
        )
        return None, None, None, None, *grads


def descend_goals(
    schedule: Schedule, masks: Masks, encoded: Encoded, subtrees: Tensor, w: Weights
) -> tuple[Tensor, Tensor]:
    """The goal and the context of every node, [rows, 2d], and the softmax that made the context, [rows, longest]."""
    keys = linear(encoded.tokens, w.attention_key, w.attention_bias)
    weights = {name: weight for name, weight in w._asdict().items() if name in _Inputs._fields}
    inputs = _Inputs(root=encoded.root, tokens=encoded.tokens, keys=keys, subtrees=subtrees, **weights)
    return _Goals.apply(schedule, masks, encoded.token_offsets, encoded.longest, *inputs)
