"""Whether the results of two implementations agree."""

from collections.abc import Sequence

import torch
from torch import Tensor

from esib_fast.bench.baselines import Best
from esib_fast.bench.comparison import Figures

_TIE = 1e-3


def same_hypotheses(ours: Sequence[Best], theirs: Sequence[Best]) -> Figures:
    """Only a published search can stop at its length limit, with nothing finished."""
    counts = dict.fromkeys(["same", "near_ties", "at_length_limit", "different"], 0)
    for own, other in zip(ours, theirs, strict=True):
        if other is None:
            counts["at_length_limit"] += 1
        elif own is None or not abs(own[1] - other[1]) <= _TIE:
            counts["different"] += 1
        else:
            counts["same" if list(own[0]) == list(other[0]) else "near_ties"] += 1
    return {"agreement": counts["same"] / len(ours), **counts}


def same_numbers(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Figures:
    """Logits, losses or gradients, relative to the largest of a case. Masked logits are left out."""
    errors = []
    for own, other in zip(ours, theirs, strict=True):
        real = ~own.isneginf()
        errors.append(((own - other)[real].abs().max() / own[real].abs().max().clamp(min=1e-20)).item())
    different = sum(not error < 1e-4 for error in errors)
    largest = torch.tensor(errors).max().item()
    return {"agreement": 1 - different / len(errors), "different": different, "largest_error": largest}


def same_answers(ours: Sequence[object], theirs: Sequence[object]) -> Figures:
    """Near-ties cannot be told from the answers, so one problem in a hundred may differ."""
    same = sum(own == other for own, other in zip(ours, theirs, strict=True))
    different = len(ours) - same if same < 0.99 * len(ours) else 0
    return {"agreement": same / len(ours), "different": different}
