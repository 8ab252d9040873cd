"""Targets that come as a padded tensor."""

import numpy as np
import torch
from torch import Tensor


def unpadded(targets: Tensor, operators: int) -> list[list[int]]:
    """Each row of [B, T] up to where its tree is complete.

    What follows may be any value, but the same throughout: a listing in another order than prefix would otherwise pass
    for its first leaf.
    """
    if targets.is_floating_point() or targets.is_complex() or targets.dtype == torch.bool:
        raise TypeError(f"targets must hold integers, not {targets.dtype}")
    if targets.dim() != 2:
        raise ValueError(f"targets must have shape [B, T], not {list(targets.shape)}")
    symbols = targets.cpu().numpy()
    missing_leaves = 1 + np.where(symbols < operators, 1, -1).cumsum(1)  # A negative symbol completes no tree.
    lengths = 1 + np.logical_and.accumulate(missing_leaves > 0, 1).sum(1)
    if len(unfinished := np.flatnonzero(lengths > symbols.shape[1])):
        b = unfinished[0]
        raise ValueError(f"targets[{b}] ends before its tree is complete: {symbols[b].tolist()}")

    is_padding = np.arange(symbols.shape[1]) >= lengths[:, None]
    padding, owners = symbols[is_padding], is_padding.nonzero()[0]
    if len(others := np.flatnonzero(padding != padding[:1])):
        raise ValueError(
            f"targets must be trees in prefix order, padded with one value, but {padding[0]} follows the complete tree "
            f"of targets[{owners[0]}] and {padding[others[0]]} that of targets[{owners[others[0]]}]"
        )
    return [row[:length] for row, length in zip(symbols.tolist(), lengths.tolist(), strict=True)]
