"""Self-distillation: a tree's goals are pulled towards its root goal, which is meant to vary the equations."""

import torch
from torch import Tensor

from esib_fast.decoders.tree.output import TreeOutput
from esib_fast.ideas.mutual_learning import symmetric_kl


def self_distillation(tree: TreeOutput, roots: Tensor, weights: Tensor) -> Tensor:
    """Σ_b weights_b SKL(softmax ḡ_b, softmax r_b), with a problem's mean goal ḡ and its root goal r, [B, d] each."""
    schedule = tree.schedule
    goals = tree.node_goals.float() * schedule.weights.sign()[:, None]
    sums = torch.zeros_like(roots, dtype=torch.float32).index_add(0, schedule.problems, goals)
    means = sums / schedule.problem_offsets.diff().clamp(min=1)[:, None]
    return symmetric_kl(means.log_softmax(1), roots.float().log_softmax(1), weights)
