"""What `PointerDecoder` returns from teacher forcing, and its loss.

With p the softmax over the n things that may be chosen at one place, and ε the label smoothing, a choice costs

    (1 − ε) · −ln p(right)  +  ε · −(1/n) Σ_(all s) ln p(s)

as in torch's `cross_entropy`. What the search rules out is masked here too, so a score is minus a target's loss. The
EPT method has the loss of its released code instead, `forcing.smoothed_losses`.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from esib_fast.decoders.arguments import Reduction
from esib_fast.decoders.pointer.arena import BEGIN, END, EQUALS
from esib_fast.decoders.pointer.forcing import Plan
from esib_fast.decoders.pointer.targets import Numbering
from esib_fast.runtime.transfer import to_device


@dataclass(frozen=True)
class PointerOutput:
    """The longest target has T steps, and each is followed by END. Rows past that are 0. All carry gradient."""

    loss: Tensor
    logits: Tensor
    """[B, T + 1, 4 + O], float32: of the operators, -inf where one cannot be chosen."""
    operand_logits: Tensor
    """[B, T + 1, 2, C + N + T], likewise, of both operands. Step j is column −1 − j."""
    states: Tensor
    """[B, T + 1, d]"""

    @staticmethod
    def from_rows(
        states: Tensor,
        logits: Tensor,
        operand_logits: Tensor,
        plan: Plan,
        numbering: Numbering,
        reduction: Reduction,
        label_smoothing: float,
    ) -> PointerOutput:
        rows, is_choice = plan.rows, plan.weights > 0

        def padded(values: Tensor) -> Tensor:
            whole = rows.pad(values)
            return whole.masked_fill(~rows.mask.view(*rows.mask.shape, *[1] * (values.dim() - 1)), 0)

        operators = torch.arange(logits.shape[1], device=logits.device)
        ruled_out = (operators == BEGIN) | ((operators == END) & (rows.ids != EQUALS)[:, None])
        logits = logits.masked_fill(ruled_out, -torch.inf)
        # A step without operands may have none to choose from, and the softmax of that has no gradient.
        pairs = operand_logits.masked_fill(~is_choice[:, 1:, None], 0)
        losses = _losses(logits, plan.gold[:, 0], label_smoothing)
        losses = losses + (_losses(pairs, plan.gold[:, 1:], label_smoothing) * is_choice[:, 1:]).sum(1)
        if reduction == "none":
            loss = padded(losses).sum(1)
        else:
            loss = losses.sum() / is_choice.sum() if reduction == "mean" else losses.sum()

        columns = torch.from_numpy(numbering.columns(rows.longest - 1, absent=operand_logits.shape[2]))
        columns = to_device(columns, logits.device).index_select(0, rows.places // rows.longest)
        operand_logits = pad(operand_logits, (0, 1), value=-torch.inf).gather(2, columns[:, None].expand(-1, 2, -1))
        return PointerOutput(loss, padded(logits), padded(operand_logits), padded(states))

    @staticmethod
    def empty(sources: list[Tensor], states: Tensor, numbering: Numbering, reduction: Reduction) -> PointerOutput:
        """Of no problems. The `sources` get gradients of zero, which several processes need to stay in step."""
        zero = torch.stack([source.flatten()[:0].float().sum() for source in sources]).sum()
        leaves = numbering.constants + numbering.number_mask.shape[1]
        logits = zero.expand(0, 1, numbering.operators), zero.expand(0, 1, 2, leaves)
        return PointerOutput(zero.expand(0) if reduction == "none" else zero, *logits, states[:, None])


def _losses(logits: Tensor, gold: Tensor, smoothing: float) -> Tensor:
    log_p = logits.log_softmax(-1)
    losses = -log_p.gather(-1, gold[..., None]).squeeze(-1)
    if not smoothing:
        return losses
    absent = log_p.isneginf()
    return losses.lerp(-log_p.masked_fill(absent, 0).sum(-1) / (~absent).sum(-1), float(smoothing))
