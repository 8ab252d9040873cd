"""Mutual learning (Zhang et al., CVPR 2018): two networks take turns, and each is pulled towards the other's choices.

With p and q their distributions at one choice, the pull is the symmetric KL divergence

    SKL(p, q) = ½ (KL(p ‖ q) + KL(q ‖ p)) = ½ Σ (p − q)(ln p − ln q).
"""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn

from esib_fast.method import Learner
from esib_fast.ops.repeats import collecting
from esib_fast.ops.working import WorkingWeights
from esib_fast.runtime.branches import Branch

Pass = TypeVar("Pass")


def symmetric_kl(log_p: Tensor, log_q: Tensor, weights: Tensor) -> Tensor:
    """Σ_r weights_r SKL(p_r, q_r) over the rows of two matrices."""
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q) * weights[:, None]).sum() / 2


def mutual_kl(log_p: Tensor, peer: Tensor, weights: Tensor) -> Tensor:
    """`symmetric_kl` of rows that have -inf for what cannot be chosen. The peer gets no gradient."""
    absent = peer.isneginf()
    return symmetric_kl(log_p.masked_fill(absent, 0), peer.detach().masked_fill(absent, 0), weights)


def take_turns(
    networks: nn.ModuleDict,
    learner: Learner,
    forward: Callable[[str], Pass],
    learn: Callable[[str, Pass, Pass | None], dict[str, Tensor]],
    *,
    share_forward: bool,
    collects: Callable[[WorkingWeights], bool],
) -> dict[str, Tensor]:
    """The first network learns from the second, then the second from the updated first. A lone one has no peer.

    The second's weights do not change in between, so with `share_forward` its one pass serves in both roles.
    `learn(name, own pass, peer's pass)` updates that network and gives the terms to report.
    """

    def weights_of(name: str) -> WorkingWeights:
        with learner.autocast():
            return WorkingWeights(networks[name])

    def run(name: str, weights: WorkingWeights, learning: bool) -> Pass:
        repeats = collecting(learning and collects(weights), weights.late if learning else None)
        with learner.autocast(), weights.in_use(), repeats, torch.set_grad_enabled(learning):
            return forward(name)

    first, *others = networks
    if not others:
        return learn(first, run(first, weights_of(first), True), None)
    (second,) = others
    second_weights, beside = weights_of(second), Branch(next(networks.parameters()).device, "peer")
    with beside.forked():
        source = run(second, second_weights, share_forward)
    collaborator = run(first, weights_of(first), True)
    beside.join()
    reported = learn(first, collaborator, source)
    collaborator = run(first, weights_of(first), False)
    if not share_forward:
        with beside.continued():
            source = run(second, second_weights, True)
        beside.join()
    return reported | learn(second, source, collaborator)
