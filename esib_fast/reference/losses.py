"""ESIB's losses. Each argument is a list with an entry for each problem."""

from collections.abc import Sequence

import torch
from torch import Tensor

from esib_fast.reference.tree import Symbol


def _symmetric_kl(a: Tensor, b: Tensor) -> Tensor:
    """Between the softmaxes of two vectors."""
    p, q = a.softmax(0), b.softmax(0)
    return ((p * (p / q).log()).sum() + (q * (q / p).log()).sum()) / 2


def cross_entropy(logits: Sequence[Tensor], targets: Sequence[Sequence[Symbol]], smoothing: float = 0.0) -> Tensor:
    terms = [
        -(1 - smoothing) * step.softmax(0)[list(symbol) if isinstance(symbol, tuple) else [symbol]].sum().log()
        - smoothing * step.log_softmax(0).mean()
        for steps, target in zip(logits, targets, strict=True)
        for step, symbol in zip(steps, target, strict=True)
    ]
    return torch.stack(terms).mean()


def bottleneck_kl(means: Sequence[Tensor], log_variances: Sequence[Tensor]) -> Tensor:
    pairs = zip(means, log_variances, strict=True)
    return torch.stack([(mu**2 + rho.exp() - 1 - rho).sum() / 2 for mu, rho in pairs]).mean()


def mutual_kl(logits: Sequence[Tensor], peer_logits: Sequence[Tensor]) -> Tensor:
    terms = [
        _symmetric_kl(own, peer.detach())
        for own_steps, peer_steps in zip(logits, peer_logits, strict=True)
        for own, peer in zip(own_steps, peer_steps, strict=True)
    ]
    return torch.stack(terms).sum()


def self_distillation(goals: Sequence[Tensor], roots: Sequence[Tensor]) -> Tensor:
    return torch.stack([_symmetric_kl(steps.mean(0), root) for steps, root in zip(goals, roots, strict=True)]).mean()
