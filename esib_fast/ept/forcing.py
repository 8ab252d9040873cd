"""Teacher forcing. All steps of a batch are rows of one matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from esib_fast.encoder import PackedTokens
from esib_fast.encoder.attention import Keys, self_attention
from esib_fast.ept.labels import Target
from esib_fast.ept.layers import Memory, PointerDecoder, stacked
from esib_fast.ops.pointer_arena import BEGIN, END, EQUALS, Step, leaf_rows
from esib_fast.ops.products import linear
from esib_fast.ops.transfer import offsets_of, upload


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
    """[R, 3]: the step that each row predicts."""

    @staticmethod
    def build(targets: Sequence[Target], slots: np.ndarray, constants: int, device: torch.device) -> Plan:
        lengths = np.array([len(target) + 1 for target in targets])
        starts, leaves = offsets_of(lengths)[:-1], constants + slots.sum()
        owners = np.repeat(np.arange(len(targets)), lengths)
        positions = np.arange(len(owners)) - starts[owners]
        read = np.array([step for target in targets for step in (Step(BEGIN), *target)])
        gold = np.array([step for target in targets for step in (*target, Step(END))])

        # For each problem and operand: its step, which is negative for a leaf, and its row among the leaves.
        columns = np.arange((constants + slots + lengths - 1).max())
        steps = columns - constants - slots[:, None]
        as_leaves = leaf_rows(slots, constants, len(columns))
        step_rows = starts[:, None] + steps.clip(0, lengths[:, None] - 1)
        embeddings = np.where(steps < 0, as_leaves, leaves + steps)[owners[:, None], read[:, 1:]]
        operands = np.where(read[:, 1:] < 0, leaves + lengths.max(), embeddings)
        candidates = np.where(steps < 0, as_leaves, leaves + step_rows)
        is_equation = (steps >= 0) & (gold[step_rows, 0] == EQUALS)
        masked = (steps[owners] >= positions[:, None]) | is_equation[owners]

        reads, keys, flags, golds = upload([operands.ravel(), candidates.ravel(), masked.ravel(), gold.ravel()], device)
        rows = PackedTokens.build([[BEGIN, *(step.operator for step in target)] for target in targets], device)
        return Plan(rows, reads, keys, flags.view(len(owners), 1, -1).bool(), golds.view(-1, 3).long())


def teacher_force(decoder: PointerDecoder, memory: Memory, plan: Plan) -> tuple[Tensor, Tensor]:
    """The float32 logits of each row's operator, [R, O], and of its two operands, [R, 2, K], -inf where masked."""
    rows, width, p = plan.rows, decoder.width, decoder.dropout if decoder.training else 0.0
    length, heads = rows.mask.shape[1], decoder.heads

    operators, operands = decoder.input_tables(memory.numbers, length)
    read = operators.index_select(0, rows.ids * length + rows.positions), operands.index_select(0, plan.operands)
    y = decoder.input(torch.cat([read[0], read[1].view(-1, 2 * width)], 1))

    own, cross = decoder.own, decoder.cross
    own_maps, scale = stacked(own.query, own.key, own.value), (width // heads) ** -0.5
    keys, values = linear(memory.tokens, *stacked(cross.key, cross.value)).chunk(2, 1)
    texts = Keys(memory.packing, keys, values, heads)
    for _ in range(decoder.depth):
        y = own.residual(y, self_attention(rows, linear(y, *own_maps).chunk(3, 1), heads, p, scale, causal=True), p)
        y = decoder.feed_forward(cross.residual(y, texts.attend(rows, cross.query(y), p), p), p)

    queries = rows.pad(linear(y, *stacked(decoder.first_query, decoder.second_query))).unflatten(2, (2, width))
    keys = linear(torch.cat([decoder.constants, memory.numbers, y]), *stacked(decoder.first_key, decoder.second_key))
    keys = keys.index_select(0, plan.candidates).view(len(queries), -1, 2, width)
    logits = rows.unpad(torch.einsum("btjh,bkjh->btjk", queries * width**-0.5, keys))
    return decoder.operator_head(y).float(), logits.float().masked_fill(plan.masked, -torch.inf)


def smoothed_losses(operator_logits: Tensor, operand_logits: Tensor, plan: Plan, smoothing: float) -> dict[str, Tensor]:
    """Sums over the rows, divided by B (longest L + 2) as in the released EPT, whose divisor counts padding."""

    def losses(logits: Tensor, gold: Tensor, masked: Tensor) -> Tensor:
        log_p = logits.log_softmax(-1).masked_fill(masked, 0)
        own = log_p.gather(-1, gold[..., None]).squeeze(-1)
        return -(1 - smoothing) * own - smoothing * (log_p.sum(-1) - own) / (~masked).sum(-1)

    problems, length = plan.rows.mask.shape
    operator, operands = plan.gold[:, 0], plan.gold[:, 1:]
    sums = {
        "operator": losses(operator_logits, operator, plan.masked.new_zeros(operator_logits.shape[1])).sum(),
        "operands": (losses(operand_logits, operands.clamp(min=0), plan.masked) * (operands >= 0)).sum(),
    }
    return {name: total / (problems * (length + 1)) for name, total in sums.items()}
