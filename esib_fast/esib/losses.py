"""The terms of ESIB's loss beside cross-entropy. All are float32.

The mutual term and self-distillation use the symmetric KL divergence,

    SKL(p, q) = ½ (KL(p ‖ q) + KL(q ‖ p)) = ½ Σ (p − q)(ln p − ln q).
"""

import torch
from torch import Tensor

from esib_fast.decoders.tree.output import TreeOutput


def _symmetric_kl(log_p: Tensor, log_q: Tensor, weights: Tensor) -> Tensor:
    """Σ_r weights_r SKL(p_r, q_r) over the rows of two matrices."""
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q) * weights[:, None]).sum() / 2


def above(kl: Tensor, free_nats: float) -> Tensor:
    """The KL term, with a gradient only while it exceeds `free_nats`: "free bits" (Kingma et al., NIPS 2016)."""
    return torch.where(kl > free_nats, kl, kl.detach()) if free_nats else kl


def mutual_kl(own: TreeOutput, peer: TreeOutput) -> Tensor:
    """Σ_nodes SKL(p, q), where p and q, [nodes, V], are the two networks' distributions. The peer gets no gradient."""
    log_p, log_q = own.node_log_probabilities, peer.node_log_probabilities.detach()
    absent, is_real = log_q.isneginf(), own.schedule.weights.sign()
    return _symmetric_kl(log_p.masked_fill(absent, 0), log_q.masked_fill(absent, 0), is_real)


def self_distillation(tree: TreeOutput, roots: Tensor, weights: Tensor) -> Tensor:
    """Σ_b weights_b SKL(softmax ḡ_b, softmax r_b), with a problem's mean goal ḡ and its root goal r, [B, d] each."""
    schedule = tree.schedule
    goals = tree.node_goals.float() * schedule.weights.sign()[:, None]
    sums = torch.zeros_like(roots, dtype=torch.float32).index_add(0, schedule.problems, goals)
    means = sums / schedule.problem_offsets.diff().clamp(min=1)[:, None]
    return _symmetric_kl(means.log_softmax(1), roots.float().log_softmax(1), weights)
