"""What teacher forcing returns, and its loss.

With p a node's softmax over the n symbols that its problem has, and ε the label smoothing, the node's loss is

    (1 − ε) · −ln Σ_(right s) p(s)  +  ε · −(1/n) Σ_(all s) ln p(s)

Only an ambiguous leaf has several right symbols. For every other node this is torch's `cross_entropy`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from esib_fast.decoders.arguments import Reduction, check_loss_options
from esib_fast.decoders.tree.schedule import Schedule
from esib_fast.runtime.transfer import to_device


@dataclass(frozen=True)
class TreeOutput:
    """The decoder's view of each node of the targets. R counts the nodes of all problems; V = O + C + N.

    The `node_` tensors have a row for each node, in the order of `schedule`. The padded tensors and the loss are
    computed from them each time that they are read, so those that are not read cost nothing. All carry gradient.
    """

    node_logits: Tensor
    """[R, V], float32; -inf for a slot that the problem lacks."""
    node_goals: Tensor
    """[R, d]"""
    schedule: Schedule
    node_attention: Tensor
    """[R, S], float32: the weights of the problem's real tokens, then zeros."""
    padding: Tensor | None = None
    """[B, S]: true where the caller has none of those tokens. None if they come first."""
    reduction: Reduction = "mean"
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        check_loss_options(self.reduction, self.label_smoothing)

    @property
    def logits(self) -> Tensor:
        """[B, T, V], in prefix order. Steps past the end of a target are 0."""
        return self._padded(self.node_logits)

    @property
    def goals(self) -> Tensor:
        """[B, T, d], laid out as `logits`."""
        return self._padded(self.node_goals)

    @property
    def attention(self) -> Tensor:
        """[B, T, S], laid out as `logits`: the weight of each of the caller's tokens, 0 where it is masked."""
        weights = self._padded(self.node_attention)
        if self.padding is None:
            return weights
        real = ~to_device(self.padding, weights.device)[:, None]
        ranks = (real.cumsum(2) - 1).clamp(min=0)
        return weights.gather(2, ranks.expand_as(weights)).masked_fill(~real, 0)

    @property
    def node_log_probabilities(self) -> Tensor:
        return self.node_logits.log_softmax(1)

    @property
    def loss(self) -> Tensor:
        """The nodes' losses: their mean, their sum, or for "none" the sum of each problem's, [B]. No nodes give 0."""
        losses = self._node_losses()
        if self.reduction == "none":
            return self._padded(losses).sum(1)
        weights = self.schedule.weights
        return (losses * (weights if self.reduction == "mean" else weights.sign())).sum()

    def _node_losses(self) -> Tensor:
        log_p = self.node_log_probabilities
        wrong = self.schedule.gold.view_as(log_p) == 0
        losses = -log_p.masked_fill(wrong, -torch.inf).logsumexp(1)
        if not self.label_smoothing:
            return losses
        absent = log_p.isneginf()
        uniform = -log_p.masked_fill(absent, 0).sum(1) / (~absent).sum(1)
        return losses.lerp(uniform, self.label_smoothing)

    def _padded(self, rows: Tensor) -> Tensor:
        """[R, ...] as [B, T, ...]"""
        schedule = self.schedule
        problems, length = len(schedule.problem_offsets) - 1, schedule.longest
        spare = problems * length  # The padding rows of a size class go there.
        places = torch.where(schedule.weights > 0, schedule.problems * length + schedule.positions, spare)
        table = rows.new_zeros(spare + 1, *rows.shape[1:])
        return table.index_put((places,), rows)[:spare].unflatten(0, (problems, length))
