"""Teacher forcing. All steps of a batch are rows of one matrix, [R, H].

Row i of a problem reads step i − 1 and predicts step i. With h for the text's tokens:

    y = W_in [E(operator); E(first operand); E(second operand)]
    `depth` times:  y = norm(y + attention(y over the rows up to it));  y = norm(y + attention(y over h));
                    y = norm(y + feed-forward(y))
    operator logits = W_op y                                      [R, O]
    operand logits  = (W_q,j y) · (W_k,j candidate) / √H          [R, 2, K], for j = first, second

A candidate is a constant's vector, a number's, or the y of an earlier step that is no equation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from esib_fast.decoders.pointer.arena import BEGIN, END, EQUALS, Step, Target, leaf_rows
from esib_fast.decoders.pointer.layers import Memory, PointerLayers, stacked
from esib_fast.encoder import PackedShape, PackedTokens
from esib_fast.encoder.attention import Keys, self_attention
from esib_fast.ops.matmul import linear, narrow_linear
from esib_fast.runtime.transfer import extended, host_tensor, offsets_of


@dataclass(frozen=True)
class PlanShape:
    """The fixed sizes of a padded plan."""

    rows: PackedShape
    numbers: int
    operands: int


@dataclass(frozen=True)
class Plan:
    """The integers of a batch of targets. A problem with L steps has L + 1 of the R rows, and at most K operands."""

    rows: PackedTokens
    """Their ids are the operators that they read."""
    operands: Tensor
    """[R * 2]: what they read of the operand table."""
    candidates: Tensor
    """[B * K]: each operand's row in [constants; numbers; rows]."""
    masked: Tensor
    """[R, 1, K]"""
    gold: Tensor
    """[R, 3], int64: the step that each row predicts. An operand that it lacks is 0."""
    weights: Tensor
    """[R, 3]: what each of those choices weighs in the loss; 0 for an operand that is lacking, and for padding."""

    @staticmethod
    def build(targets: Sequence[Target], slots: np.ndarray, constants: int, shape: PlanShape | None = None) -> Plan:
        """On the host. The fillers of a `shape` have no numbers, and rows that read BEGIN and predict END."""
        lengths = np.array([len(target) + 1 for target in targets])
        real_rows, divisor = lengths.sum(), len(targets) * (lengths.max() + 1)
        longest, numbers, operand_count = lengths.max(), slots.sum(), (constants + slots + lengths - 1).max()
        if shape is not None:
            longest, numbers, operand_count = shape.rows.longest, shape.numbers, shape.operands
            lengths, slots = shape.rows.filled(lengths), extended(slots, shape.rows.texts)
        starts, leaves = offsets_of(lengths)[:-1], constants + numbers
        owners = np.repeat(np.arange(len(lengths)), lengths)
        positions = np.arange(len(owners)) - starts[owners]
        written = np.fromiter(chain.from_iterable(chain.from_iterable(targets)), int).reshape(-1, 3)
        after_a_step = np.flatnonzero(positions[:real_rows])
        read, gold = np.full((len(owners), 3), Step(BEGIN)), np.full((len(owners), 3), Step(END))
        read[after_a_step] = gold[after_a_step - 1] = written
        weights = (gold >= 0) / divisor
        weights[real_rows:] = 0

        # For each problem and operand: its step, which is negative for a leaf, and its row among the leaves.
        steps = np.arange(operand_count) - constants - slots[:, None]
        as_leaves = leaf_rows(slots, constants, operand_count)
        step_rows = starts[:, None] + steps.clip(0, lengths[:, None] - 1)
        embeddings = np.where(steps < 0, as_leaves, leaves + steps)[owners[:, None], read[:, 1:]]
        operands = np.where(read[:, 1:] < 0, leaves + longest, embeddings)
        candidates = np.where(steps < 0, as_leaves, leaves + step_rows)
        is_equation = (steps >= 0) & (gold[step_rows, 0] == EQUALS)
        last_masked_at = np.where(is_equation, longest, steps)
        masked = last_masked_at[owners] >= positions[:, None]

        return Plan(
            rows=PackedTokens.on_host(read[:, 0], lengths, longest),
            operands=host_tensor(operands.ravel()),
            candidates=host_tensor(candidates.ravel()),
            masked=host_tensor(masked[:, None]),
            gold=torch.from_numpy(gold.clip(0)),
            weights=host_tensor(weights),
        )


def row_states(decoder: PointerLayers, memory: Memory, plan: Plan) -> Tensor:
    """y, [R, H]."""
    rows, width, p = plan.rows, decoder.width, decoder.dropout if decoder.training else 0.0
    length, heads = rows.longest, decoder.heads

    operators, operands = decoder.input_tables(memory.numbers, length)
    read = operators.index_select(0, rows.ids * length + rows.positions), operands.index_select(0, plan.operands)
    y = decoder.input(torch.cat([read[0], read[1].view(-1, 2 * width)], 1))

    own, cross = decoder.own, decoder.cross
    own_maps, scale = stacked(own.query, own.key, own.value), (width // heads) ** -0.5
    keys, values = narrow_linear(memory.tokens, *stacked(cross.key, cross.value)).chunk(2, 1)
    texts = Keys(memory.packing, keys, values, heads)
    for _ in range(decoder.depth):
        attended = self_attention(rows, narrow_linear(y, *own_maps).chunk(3, 1), heads, p, scale, causal=True)
        y = own.residual(y, attended, p)
        y = decoder.feed_forward(cross.residual(y, texts.attend(rows, cross.query(y), p), p), p)
    return y


def row_logits(decoder: PointerLayers, memory: Memory, plan: Plan, y: Tensor) -> tuple[Tensor, Tensor]:
    """The float32 logits of each row's operator, [R, O], and of its two operands, [R, 2, K], -inf where masked."""
    rows, width = plan.rows, decoder.width
    queries = rows.pad(linear(y, *stacked(decoder.first_query, decoder.second_query))).unflatten(2, (2, width))
    candidates = torch.cat([torch.cat([decoder.constants, memory.numbers]).to(y.dtype), y])
    keys = linear(candidates, *stacked(decoder.first_key, decoder.second_key))
    keys = keys.index_select(0, plan.candidates).view(len(queries), -1, 2, width)
    logits = rows.unpad(torch.einsum("btjh,bkjh->btjk", queries * width**-0.5, keys))
    return decoder.operator_head(y).float(), logits.float().masked_fill(plan.masked, -torch.inf)


def smoothed_losses(operator_logits: Tensor, operand_logits: Tensor, plan: Plan, smoothing: float) -> dict[str, Tensor]:
    """A choice among the K symbols that are not masked costs, with ε = `smoothing`,

        −(1 − ε) ln p(gold) − ε / K · Σ_others ln p(other).

    These are summed and divided by B (longest L + 2), as in the released EPT, whose divisor counts padding.
    """

    def losses(log_p: Tensor, gold: Tensor, choices: Tensor | int) -> Tensor:
        own = log_p.gather(-1, gold[..., None]).squeeze(-1)
        return -(1 - smoothing) * own - smoothing * (log_p.sum(-1) - own) / choices

    operator = losses(operator_logits.log_softmax(-1), plan.gold[:, 0], operator_logits.shape[1])
    log_p = operand_logits.log_softmax(-1).masked_fill(plan.masked, 0)
    operands = losses(log_p, plan.gold[:, 1:], (~plan.masked).sum(-1))
    return {"operator": (operator * plan.weights[:, 0]).sum(), "operands": (operands * plan.weights[:, 1:]).sum()}
